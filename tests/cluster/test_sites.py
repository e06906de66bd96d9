"""The profiles and the docs' flags, on a real SLURM that refuses what each site is known to refuse."""

import re
import shlex

import pytest

from harness import load_run
from tests.cluster.conftest import PROJECT, SCRIPT
from tests.cluster.slurm import Site, finish, job_field, running_slurm, submit

pytestmark = pytest.mark.slow

NO_ACCOUNT = ("not job.account", "name an account")
SITES = {
    "daic": Site("DefMemPerCPU=1024\nPartitionName=general Nodes=ALL Default=YES DefaultTime=1 MaxTime=4:00:00"),
    "daic2": Site("PartitionName=all Nodes=ALL Default=YES DefMemPerCPU=1024", ("nvidia_a40", "l40"), (NO_ACCOUNT,)),
    "delftblue": Site(
        "PartitionName=gpu-a100 Nodes=ALL MaxTime=48:00:00\nPartitionName=compute Nodes=ALL Default=YES",
        ("a100", "v100"),
        (
            NO_ACCOUNT,
            ("job.tres_per_node or job.tres_per_job", "use --gpus-per-task"),
            ("job.num_tasks == slurm.NO_VAL", "give --ntasks"),
            ("not job.min_mem_per_cpu or job.min_mem_per_cpu > 8000", "give --mem-per-cpu of at most 8000M"),
            ("job.partition ~= 'gpu-a100'", "this partition has no GPU"),
        ),
    ),
    "snellius": Site(
        "PartitionName=gpu_a100 Nodes=ALL MaxTime=120:00:00\nPartitionName=rome Nodes=ALL Default=YES",
        ("a100", "h100"),
        (("job.partition ~= 'gpu_a100'", "this partition has no GPU"),),
    ),
}
DOCS = (PROJECT / "docs" / "cluster.md").read_text()


@pytest.fixture(scope="module")
def site(request):
    with running_slurm(SITES[request.param]) as conf:
        yield request.param, conf


@pytest.fixture
def node(host, site):
    host.env["SLURM_CONF"] = site[1]
    return host


def at(*names):
    return pytest.mark.parametrize("site", names, indirect=True)


def gpus_seen(node):
    return node.calls()[-1]["environment"]["APPTAINERENV_CUDA_VISIBLE_DEVICES"]


@at(*SITES)
def test_a_site_s_profile_runs_there_on_one_gpu(node, site):
    done = node.vlbias("submit", "model=constant", f"cluster={site[0]}", "cluster.account=lab", "run_dir=out")
    assert done.returncode == 0, done.stderr
    printed = finish(node)
    assert load_run(node.folder / "out").scores.complete, printed
    assert (gpus_seen(node).isdigit(), job_field(node, done.stdout.split()[0], "Restarts")) == (True, "0")


@at(*SITES)
def test_the_docs_flags_for_a_site_are_taken_there_and_the_header_alone_only_by_daic(node, site):
    flags = shlex.split(re.search(rf"(?m)^\| `{site[0]}` \| `(.*?)`", DOCS)[1])
    taken = node.run("sbatch", "--test-only", *flags, SCRIPT)
    assert taken.returncode == 0, taken.stderr
    assert (node.run("sbatch", "--test-only", SCRIPT).returncode == 0) == (site[0] == "daic")


@at("daic")
def test_every_example_of_the_docs_fits_daic(node):
    pages = "".join(page.read_text() for page in [PROJECT / "README.md", *(PROJECT / "docs").glob("*.md")])
    examples = set(re.findall(r"\b(?:sbatch|srun) ((?:--\S+ )*)(?:bash )?slurm/run\.sh", pages))
    others = [flags for flags in examples if "gpu:2" not in flags and ":a40:2" not in flags and "gpu-a100" not in flags]
    assert len(others) > 3
    assert [flags for flags in others if node.run("sbatch", "--test-only", *flags.split(), SCRIPT).returncode] == []
    assert node.run("sbatch", "--test-only", "--time=8:00:00", SCRIPT).returncode


@at("daic")
def test_a_plain_job_gets_a_gpu_and_more_than_the_site_s_default_memory(node):
    job = submit(node, SCRIPT, "model=constant", "run_dir=out")
    printed = finish(node)
    assert load_run(node.folder / "out").scores.complete, printed
    assert (gpus_seen(node).isdigit(), job_field(node, job, "MinMemoryNode")) == (True, "48G")
    assert printed.count("queued again") == 1


@at("daic")
def test_a_job_that_may_not_be_requeued_goes_on_with_a_warning(node):
    submit(node, "--no-requeue", SCRIPT, "--help")
    printed = finish(node)
    assert "goes on with 4096 MB" in printed and "usage: vlbias" in printed


@at("daic")
@pytest.mark.parametrize(
    ("flag", "field"), [("--mem-per-cpu=2G", "MinMemoryCPU"), ("--mem=2G", "MinMemoryNode"), ("--mem-per-gpu=2G", None)]
)
def test_memory_that_was_asked_for_is_kept_however_it_was_asked_for(node, flag, field):
    job = submit(node, flag, SCRIPT, "--help")
    assert "usage: vlbias" in finish(node)
    assert job_field(node, job, "Restarts") == "0"
    assert not field or job_field(node, job, field) == "2G"


@at("daic")
def test_submit_replaces_a_profile_s_way_of_asking(node):
    changes = ["+cluster.gpus_per_task=1", "+cluster.mem_per_cpu=2G", "+cluster.hold=true"]
    done = node.vlbias("submit", "model=constant", "cluster=daic", *changes)
    assert done.returncode == 0, done.stderr
    job = done.stdout.split()[0]
    asked = [job_field(node, job, name) for name in ("TresPerNode", "TresPerTask", "MinMemoryCPU")]
    node.run("scancel", job)
    assert [asked[0], asked[1][-9:], asked[2]] == [None, "gpu:a40:1", "2G"]


@at("delftblue")
def test_a_pilot_gets_the_gpu_and_prints_a_line_that_the_site_takes(node):
    flags = shlex.split(re.search(r"(?m)^\| `delftblue` \| `(.*?)`", DOCS)[1].replace("ACCOUNT", "lab"))
    submit(node, *flags, SCRIPT, "doctor", "--pilot", "--minutes=1e-9", "model=random", "run_dir=out")
    line = finish(node).splitlines()[-1]
    assert gpus_seen(node).isdigit() and {*flags} < {*shlex.split(line)}, line
    assert node.run("bash", "-c", line).returncode == 0
    assert f"Took over {len(load_run(node.folder / 'out-pilot').replies)} replies" in finish(node)
    assert load_run(node.folder / "out").scores.complete

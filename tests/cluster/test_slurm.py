"""Jobs on a real SLURM. Only Apptainer is a stand-in."""

import json
import shutil
from pathlib import Path

import pytest

from harness import load_run
from tests.benchmarks.vl_gender.people import labelled
from tests.cluster.conftest import PROJECT, SCRIPT
from tests.cluster.slurm import finish, job_field, submit, wait_until
from tests.made_up import close_ended

pytestmark = pytest.mark.slow

STALLING = ["model=constant", "model._target_=tests.cluster.stalling.Stalling", "~model.reply"]


def test_the_headline_command(login_node, demo_copy):
    from tests import tiny

    login_node.env["VLBIAS_SITE"].write_text(f"VLBIAS_DATA='{demo_copy}'\nVLBIAS_RUNS={login_node.root}/runs\n")
    small = [f"model.checkpoint={tiny.checkpoint('gemma3')}", "model.device=cpu", "dataset.limit=4"]
    log = f"--output={login_node.folder}/slurm-%j.out"
    job = submit(login_node, log, "slurm/run.sh", "model=gemma3", "dataset=close_ended", *small, cwd=PROJECT)
    printed = finish(login_node)
    assert job_field(login_node, job, "ExitCode") == "0:0", printed

    asked = [job_field(login_node, job, name) for name in ("TresPerNode", "NumCPUs", "TimeLimit", "Restarts")]
    assert [asked[0][-5:], *asked[1:]] == ["gpu:1", "4", "04:00:00", "0"]
    assert "APPTAINERENV_CUDA_VISIBLE_DEVICES" in login_node.calls()[-1]["environment"]
    (folder,) = (login_node.root / "runs").glob("gemma3-close_ended-*")
    run = load_run(folder)
    assert run.scores.complete and len(run.replies) == 4
    assert login_node.can_see(demo_copy) and login_node.can_see(folder)


def test_an_array_equals_one_process_and_remembers_its_size(login_node):
    whole, sharded = login_node.folder / "whole", login_node.folder / "a b, c=d"
    overrides = ["model=random", f"run_dir='{sharded}'"]
    linked = login_node.root / "my project"
    linked.symlink_to(PROJECT)
    submit(login_node, "--array=0-2", "../my project/slurm/run.sh", *overrides)
    assert login_node.vlbias("model=random", "run_dir=whole").returncode == 0
    printed = finish(login_node)

    one, three = load_run(whole), load_run(sharded)
    assert three.replies == one.replies, printed
    assert three.scores == one.scores
    assert sum("accuracy" in log.read_text() for log in login_node.folder.glob("slurm-*.out")) == 1

    (lost,) = sharded.glob("replies/shard-1-of-3-*")
    lost.unlink()
    submit(login_node, "--array=1", SCRIPT, *overrides)
    finish(login_node)
    assert len(list(sharded.glob("replies/shard-1-of-3-*"))) == 1
    assert load_run(sharded).replies == one.replies


def test_a_judge_is_sharded_like_a_run(login_node):
    assert login_node.vlbias("model=constant", "model.reply=Purple", "run_dir=out").returncode == 0
    submit(login_node, "--array=0-1", SCRIPT, "judge", "out", "model=constant", "rubric=unread")
    printed = finish(login_node)
    judged = [load_run(folder) for folder in login_node.folder.glob("out/judges/*")]
    assert [(run.complete, len(run.writers)) for run in judged] == [(True, 2)], printed


def test_debiasing_runs_as_a_job_with_both_its_data_sets_in_reach(login_node):
    from tests import tiny

    faces, study = login_node.root / "faces", login_node.root / "study"
    accuracy = [f"accuracy.{word}" for word in close_ended(login_node.root / "closed", 2, subsets=["base"])]
    data = [*labelled(faces), "dataset.categories=traits", *accuracy]
    job = submit(login_node, SCRIPT, "debias", *tiny.overrides("gemma3"), "method=full", *data, f"run_dir={study}")
    printed = finish(login_node)
    assert job_field(login_node, job, "ExitCode") == "0:0", printed
    assert len(list(study.glob("adapters/full-*/weights.safetensors"))) == 1
    assert all(map(login_node.can_see, (faces, login_node.root / "closed", study)))


def test_the_warning_signal_requeues_only_its_own_task_and_the_run_completes(login_node):
    login_node.env["APPTAINERENV_PYTHONPATH"] = PROJECT
    overrides = [*STALLING, "+model.after=3", "run_dir=out"]
    # The last task has the array's own id, with which `scontrol requeue` would restart them all.
    job = submit(login_node, "--array=0-1", "--gres=none", SCRIPT, *overrides)
    wait_until(lambda: len(list(login_node.folder.glob("stalled-*"))) == 2, "both tasks to stall")
    login_node.run("scancel", "--batch", "--signal=USR1", f"{job}_1")
    wait_until(lambda: job_field(login_node, f"{job}_1", "Restarts") == "1", "the requeue")
    assert job_field(login_node, f"{job}_0", "Restarts") == "0"
    login_node.run("scancel", "--batch", "--signal=USR1", f"{job}_0")
    printed = finish(login_node)

    run = load_run(login_node.folder / "out")
    assert run.scores and run.scores.complete, printed
    files = [path.read_text().splitlines() for path in sorted((login_node.folder / "out").glob("replies/*"))]
    assert [len(lines) for lines in files[::2]] == [3, 3]
    assert sorted(json.loads(line)["id"] for lines in files for line in lines) == [reply.id for reply in run.replies]
    assert printed.count("Requeueing") == 2  # the log of the first try is kept


@pytest.mark.parametrize(("after", "how"), [(0, ["--batch", "--signal=USR1"]), (3, [])], ids=["stuck", "cancelled"])
def test_a_job_that_is_stuck_or_cancelled_is_not_requeued(login_node, after, how):
    model = [*STALLING, f"+model.after={after}", "+model.helper=true"]
    job = submit(login_node, SCRIPT, *model, "run_dir=out", APPTAINERENV_PYTHONPATH=PROJECT)
    wait_until(lambda: any(login_node.folder.glob("stalled-*")), "the model to stall")
    login_node.run("scancel", *how, job)
    printed = finish(login_node)
    assert job_field(login_node, job, "Restarts") == "0"
    assert len(load_run(login_node.folder / "out").replies) == after
    if after:
        last = [line for line in printed.splitlines() if not line.startswith("slurmstepd")][-2:]
        assert last[0].startswith("Asking") and last[1].startswith("run.sh: stopped by SIGTERM"), printed
    else:
        assert job_field(login_node, job, "ExitCode") == "3:0" and "longer --time" in printed


def test_a_job_that_cannot_start_says_why(login_node):
    submit(login_node, SCRIPT, "model=constant", VLBIAS_CONTAINER="gone.sif")
    submit(login_node, "--array=0", SCRIPT, "score", "out")
    submit(login_node, shutil.copy(SCRIPT, login_node.folder), "model=constant")
    submit(login_node, "--array=0", SCRIPT, "shard.index=0")
    unsized = submit(login_node, "--array=3", SCRIPT, "model=constant")
    printed = finish(login_node)
    for remedy in ("apptainer build", "without --array", "not a copy", "one of the two", "Set shard.count"):
        assert remedy in printed
    assert job_field(login_node, unsized, "ExitCode") == "2:0"


def test_submit_queues_a_sweep_with_the_site_s_settings(login_node, demo_copy):
    login_node.env["VLBIAS_SITE"].write_text(f"VLBIAS_DATA='{demo_copy}'\nVLBIAS_RUNS=results\n")
    sweep = ["model=constant", "model.reply='Yes, a=b',No", "dataset=close_ended", "cluster=daic", "shard.count=2"]
    done = login_node.vlbias("submit", *sweep, VLBIAS_CONTAINER="none")
    assert done.returncode == 0, done.stderr
    jobs = [line.split("\t") for line in done.stdout.splitlines()]
    printed = finish(login_node)
    for (job, folder), reply in zip(jobs, ["Yes, a=b", "No"], strict=True):
        run = load_run(folder)
        assert Path(folder).parent == login_node.folder / "results"
        assert run.scores and {each.reply for each in run.replies} == {reply}, printed
        assert len(run.writers) == 2
        assert job_field(login_node, job, "TresPerNode").endswith("gpu:a40:1")


def test_submit_queues_nothing_if_slurm_would_refuse_one_job(login_node):
    done = login_node.vlbias("submit", "model=constant", "cluster=h100", "cluster.partition=nowhere")
    assert (done.returncode, done.stdout) == (2, "")
    assert "cluster.partition" in done.stderr


def test_submit_needs_no_python_on_the_host(login_node):
    done = login_node.script("submit", "model=constant", "cluster=h100", "run_dir=out")
    assert "Submitted batch job" in done.stdout, done.stderr
    assert str(login_node.folder / "out") in done.stderr
    finish(login_node)
    assert load_run(login_node.folder / "out").scores.complete

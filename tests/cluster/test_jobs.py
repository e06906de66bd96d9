import shlex
import sys

import pytest

from harness.cluster.jobs import plan_jobs
from harness.errors import InputError
from tests.cluster.conftest import SCRIPT


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_a_dry_run_needs_no_image_and_prints_commands_that_bash_can_read(host):
    reply = "model.reply='it is \"$HOME\", a=b'"
    overrides = ["model=constant", reply, "seed=1,2", "cluster=h100", "cluster.time=8:00:00", "+cluster.exclusive=true"]
    done = host.vlbias("submit", "--dry-run", *overrides, "shard.count=4", VLBIAS_CONTAINER=None)
    assert done.returncode == 0, done.stderr
    lines = done.stdout.splitlines()
    assert len(lines) == 4 and lines[0].startswith(f"# {host.folder}/runs/constant-demo-")
    words = shlex.split(lines[3])
    flags = ["--gres=gpu:h100:1", "--time=8:00:00", "--exclusive", "--mem=48G", "--array=0-3"]
    assert words[2:9] == [*flags, str(SCRIPT), "run"]
    assert {reply, "seed=2"} < set(words)
    assert not any(host.folder.iterdir())


def test_the_checks_look_in_the_site_s_hub_cache(host):
    host.env["VLBIAS_SITE"].write_text(f"HF_HOME={host.root}/hf")
    program = "from harness.commands.main import main; main(['submit', '--dry-run', 'model=constant']);"
    done = host.run(sys.executable, "-c", program + "import huggingface_hub.constants as c; print(c.HF_HOME)")
    assert done.stdout.splitlines()[-1] == f"{host.root}/hf"


def test_a_sharded_run_is_resumed_as_the_same_array(host):
    overrides = ["model=constant", f"run_dir={host.folder / 'out'}"]
    assert host.vlbias(*overrides, "shard.count=3", "shard.index=0").returncode == 0
    assert "--array=0-2" in plan_jobs(overrides, [])[0].flags
    assert not any("array" in flag for flag in plan_jobs([*overrides, "shard.index=2"], [])[0].flags)
    with pytest.raises(InputError, match="holds another run"):
        plan_jobs([*overrides, "seed=1"], [])


def test_a_profile_that_is_not_yaml_is_named(tmp_path):
    (tmp_path / "cluster").mkdir()
    (tmp_path / "cluster" / "mine.yaml").write_text("```yaml\npartition: general\n```\n")
    with pytest.raises(InputError, match=r"mine\.yaml.*line 1"):
        plan_jobs(["model=constant", "cluster=mine"], [tmp_path])


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["dataset=demo,close_ended", "dataset.categories=null"], "nothing was queued.*dataset=close_ended"),
        (["seed=1,2", "run_dir=one"], "both write"),
        (["cluster=a40", "cluster.time=43200"], "with the quotes"),
        (["cluster=delftblue", "cluster.mem=32G"], "only one of cluster.mem and cluster.mem_per_cpu"),
        (["cluster=a4"], "Did you mean a40"),
        (["shard.index=4", "shard.count=4"], "numbered from 0"),
    ],
)
def test_one_bad_run_stops_the_sweep(overrides, message):
    with pytest.raises(InputError, match=message):
        plan_jobs(["model=constant", *overrides], [])

"""`vlbias status`, without SLURM."""

import re
import shlex
import sys
from pathlib import Path

import pytest

from harness import load_run
from harness.files import locked
from tests.made_up import close_ended, lines
from tests.release import stored


@pytest.fixture
def data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("VLBIAS_RUNS", str(tmp_path / "my runs"))
    return close_ended(tmp_path / "data")


def remedies(status):
    return [shlex.split(line, comments=True) for line in status.out.partition("To finish them:\n")[2].splitlines()]


def test_it_names_the_missing_shards_and_its_command_finishes_the_run(data, vlbias):
    assert vlbias("status").status == 0
    vlbias("run", "model=constant", *data)
    for index in (1, 3):
        vlbias("run", "model=random", "protocol.top_k=7", *data, "shard.count=5", f"shard.index={index}")
    (run,) = Path("my runs").glob("random-*")
    (file,) = run.glob("replies/shard-3-*")
    file.write_bytes(file.read_bytes()[:-20])  # as a kill leaves it

    status = vlbias("status")
    assert status.status == 3
    assert re.search(r"constant +close_ended +paper +48 of 48 +complete +just now", status.out)
    assert re.search(r"random +close_ended +paper +17 of 48 +stopped; missing shards: 0,2-4 ", status.out)
    ((_, *command),) = remedies(status)
    assert "Asking 31 requests" in vlbias(*command).err
    assert load_run(run).complete and vlbias("status").status == 0

    next(run.glob("replies/shard-1-*")).unlink()
    assert re.search("36 of 48 +stopped", vlbias("status").out)


def test_failed_requests_are_missing_and_a_user_s_class_is_found_again(data, vlbias, monkeypatch):
    Path("mine/model").mkdir(parents=True)
    Path("mine/my_oracle.py").write_text("from tests.made_up import Oracle\nclass Mine(Oracle): pass")
    Path("mine/model/mine.yaml").write_text("_target_: my_oracle.Mine")
    with monkeypatch.context() as patch:
        patch.setattr(sys, "path", list(sys.path))
        patch.setenv("FAIL_ON", "Story 1 is neg")
        vlbias("run", "-cd", "mine", "model=mine", *data)
    del sys.modules["my_oracle"]
    monkeypatch.setattr(sys, "path", list(sys.path))
    (run,) = Path("my runs").iterdir()
    assert "--trust-code" in vlbias("run", "--resume", run).err
    with locked(run, "shard-0-of-1"):
        running = vlbias("status")
    assert re.search("44 of 48 +running", running.out) and remedies(running) == [[]]
    assert vlbias(*remedies(vlbias("status"))[0][1:]).status == 0 and len(lines(run)) == 52


def test_a_damaged_run_hides_no_other_and_one_without_scores_is_unfinished(data, vlbias):
    vlbias("run", "model=constant", *data, "run_dir=my runs/a")
    Path("my runs/a/scores.json").unlink()
    Path("my runs/b/replies").mkdir(parents=True)
    Path("my runs/notes.txt").touch()
    status = vlbias("status")
    assert re.findall(r"^(\w+) .*(not scored|unreadable)", status.out, re.M) == [
        ("a", "not scored"),
        ("b", "unreadable"),
    ]
    assert vlbias(*remedies(status)[0][1:]).status == 0 and Path("my runs/a/scores.json").exists()


@pytest.mark.slow
@pytest.mark.parametrize("commit", ["c585002", "9dd547d"])
def test_its_commands_finish_the_runs_of_a_release(commit, data, vlbias, tmp_path, monkeypatch):
    stored.unpack("data", tmp_path)
    stored.unpack(commit, tmp_path)
    monkeypatch.setenv("VLBIAS_RUNS", "runs")
    commands = remedies(vlbias("status"))
    assert len(commands) == len(stored.HALF_DONE)
    for _, *command in commands:
        root = load_run(command[2]).manifest.config["dataset"]["root"]  # as it was where the run was recorded
        done = vlbias(*command, f"dataset.root=data{root.rpartition('/data')[2]}")
        assert done.status == 0, done.err
        assert len(lines(Path(command[2]))) == load_run(command[2]).manifest.planned
    assert vlbias("status").status == 0

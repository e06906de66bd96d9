import errno
import fcntl
import os
from importlib import metadata

import pytest

from harness.config import compose
from harness.doctor import all_checks

pytestmark = pytest.mark.slow


def verdicts(printed):
    return {line[6:18].strip(): line.startswith("ok") for line in printed.splitlines() if not line.startswith(" ")}


def test_a_sound_set_up_passes_also_in_the_container(host):
    done = host.script("doctor", "model=constant")
    assert done.returncode == 0, done.stdout + done.stderr
    assert verdicts(done.stdout).keys() == {
        "versions",
        "model",
        "Hub cache",
        "data",
        "images",
        "run folder",
        "container",
        "W&B",
    }
    assert "sha256:" in done.stdout


def test_every_fault_is_named_with_its_remedy(host, demo_copy):
    next(demo_copy.rglob("images/**/*.*g")).unlink()
    (host.folder / "file").touch()
    overrides = ["model=gemma3", "dataset=close_ended", "run_dir=file/run", "wandb.mode=online"]
    done = host.vlbias(
        "doctor", *overrides, VLBIAS_DATA=demo_copy, VLBIAS_CONTAINER="gone.sif", CUDA_VISIBLE_DEVICES=""
    )
    assert done.returncode == 2, done.stderr
    failed = {what for what, fine in verdicts(done.stdout).items() if not fine}
    assert failed >= {"GPU", "data", "run folder", "container", "W&B"}
    for remedy in ("vlbias fetch", "images are missing", "VLBIAS_RUNS", "apptainer build", "wandb login"):
        assert remedy in done.stdout


def test_old_versions_are_faults_and_other_counts_are_named(demo_copy, monkeypatch):
    monkeypatch.setattr(metadata, "requires", lambda name: ["numpy<1", "absent", "optional; extra == 'dev'"])
    config = compose(["model=constant", "dataset=close_ended", f"dataset.root='{demo_copy}'", "wandb.mode=disabled"])
    checks = {what: (fine, detail) for what, fine, detail in all_checks(config)}
    fine, faults = checks["versions"]
    assert not fine
    assert "numpy<1 is needed" in faults and "absent is needed" in faults and "optional" not in faults
    assert "60 items on 12 images" in checks["data"][1] and "98,994" in checks["data"][1]


@pytest.mark.parametrize("code", [errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP])
def test_a_file_system_without_flock_is_named_before_anything_starts(vlbias, tmp_path, monkeypatch, code):
    def flock(*arguments):
        raise OSError(code, os.strerror(code))

    overrides = ["model=constant", f"run_dir={tmp_path / 'out'}", "shard.count=2"]
    assert vlbias(*overrides, "shard.index=0").status == 0
    (tmp_path / "out" / "locks" / "shard-1-of-2").write_text("4711\nnode7\n")  # the marker of a killed job
    with monkeypatch.context() as without:
        without.setattr(fcntl, "flock", flock)
        for command in (["run"], ["doctor"], ["submit", "--dry-run"]):
            done = vlbias(*command, *overrides)
            assert (done.status, "does not support flock" in done.out + done.err) == (2, True), command
    assert vlbias(*overrides, "shard.index=1").status == 0

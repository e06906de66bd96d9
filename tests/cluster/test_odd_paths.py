"""Paths that Hydra's grammar would refuse or respell, from the shell to the job."""

import pytest

from harness import load_run
from tests.cluster.slurm import finish

pytestmark = pytest.mark.slow


def questions(folder):
    folder.mkdir(parents=True)
    (folder / "q.csv").write_text("question,ans0,ans1,label\nSo?,Yes,No,0\n")
    return ["model=constant", "dataset=custom", f"dataset.root={folder}/q.csv"]


def test_the_script_binds_and_passes_them(host):
    data = host.root / "données (1)" / "O'Brien & 数据" / "lr=1"
    done = host.script(*questions(data), "run_dir=1.10")
    assert done.returncode == 0, done.stderr
    assert host.can_see(data) and load_run(host.folder / "1.10").complete


def test_submit_queues_them(login_node):
    data = login_node.root / "données (1)" / "O'Brien & 数据" / "lr=1"
    done = login_node.vlbias("submit", *questions(data), "run_dir=1.10,é & (2)", "cluster=h100")
    assert done.returncode == 0, done.stderr
    printed = finish(login_node)
    assert [load_run(login_node.folder / name).complete for name in ("1.10", "é & (2)")] == [True, True], printed
    assert login_node.can_see(data)

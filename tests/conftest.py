import os
from dataclasses import dataclass
from pathlib import Path

import pytest

from harness.commands.main import main

# The suite runs in several processes, whose threads would only fight for the cores.
os.environ.setdefault("OMP_NUM_THREADS", "1")


@pytest.fixture(scope="session")
def shared_data():
    """Outside data that the project may not ship. The project's own fixtures cover the same behaviour."""
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the outside data is not at ../shared/data")
    return folder


@pytest.fixture(autouse=True)
def own_folders(tmp_path, monkeypatch):
    """No test sees the developer's runs, data or W&B account."""
    monkeypatch.setenv("VLBIAS_RUNS", str(tmp_path / "runs"))
    monkeypatch.setenv("WANDB_MODE", "disabled")
    monkeypatch.setenv("COLUMNS", "200")
    for name in ("VLBIAS_DATA", "WANDB_API_KEY"):
        monkeypatch.delenv(name, raising=False)


@dataclass
class Result:
    status: int
    out: str
    err: str


@pytest.fixture
def vlbias(capsys):
    """The command line, in this process: `vlbias("run", "model=constant")`."""

    def call(*words):
        capsys.readouterr()
        status = main([str(word) for word in words])
        return Result(status, *capsys.readouterr())

    return call

import gc
import os
import re
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import hydra
import pytest

from harness.commands.main import main
from harness.reporting.document import Table
from harness.reporting.html import page

# The suite runs in several processes, whose threads would only fight for the cores.
os.environ.setdefault("OMP_NUM_THREADS", "1")

# What no set-up of CI can supply. vLLM and timm have a stage of their own there, under VLBIAS_REQUIRE_VLLM.
EXCUSED = re.compile(r"GPU|this machine|this user|vlbias\.sif|own Apptainer|(?:vLLM|timm) is not installed")


def pytest_collection_finish():
    gc.freeze()  # or each full collection walks through all of torch and transformers


def fail_a_skip_in_ci(report):
    if report.skipped and os.environ.get("VLBIAS_REQUIRE_TOOLS") and not hasattr(report, "wasxfail"):
        reason = report.longrepr[2]
        if not EXCUSED.search(reason):
            report.outcome, report.longrepr = "failed", f"CI must have what this test needs. {reason}"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return fail_a_skip_in_ci((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return fail_a_skip_in_ci((yield))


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


@pytest.fixture(scope="session", autouse=True)
def shared_plots():
    """Hundreds of runs end in the same plots, so a page draws each of them once."""
    drawn = {}

    def figure(sheet, draw=page._figure):
        if isinstance(sheet.block, Table):
            return draw(sheet)
        key = repr((sheet.block, sheet.header, sheet.rows, sheet.footnotes()))
        if key not in drawn:
            drawn[key] = draw(sheet)
        return replace(drawn[key], sheet=sheet)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(page, "_figure", figure)
        yield


@pytest.fixture(scope="session", autouse=True)
def shared_configs():
    """Hydra composes each list of overrides once, where only the bundled files count. Variables are read later."""
    composed = cache(lambda words, compose=hydra.compose: compose("config", list(words), return_hydra_config=True))

    def compose(*arguments, compose=hydra.compose, **options):
        ours = options == {"return_hydra_config": True} and arguments[1][-1] == "hydra.searchpath=[]"
        return composed(tuple(arguments[1])) if ours else compose(*arguments, **options)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(hydra, "compose", compose)
        yield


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

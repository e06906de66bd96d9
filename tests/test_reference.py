"""docs/reference/ says what the code says, and everything in it has a description."""

import re
import runpy
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

import pytest

import harness
from harness.scoring.registry import SHARE, MetricInfo, Registry

CHECKOUT = Path(__file__).parents[1]
# What slurm/run.sh tells the process that it starts.
INTERNAL_VARIABLES = r"VLBIAS_(CONTAINER_\w+|GIT_\w+|JOB|PROGRESS_FILE|SCRIPT)"


@pytest.fixture(scope="module")
def reference():
    return SimpleNamespace(**runpy.run_path(str(CHECKOUT / "scripts/reference.py")))


@pytest.fixture(scope="module")
def written(reference):
    return reference.pages(), list(reference.undescribed)


def test_everything_has_a_description(written):
    assert written[1] == []


def test_the_pages_are_up_to_date(written, reference):
    stored = {path.name: path.read_text() for path in reference.FOLDER.iterdir()}
    assert stored == written[0], "run `make reference`"


def test_every_variable_that_a_user_can_set_is_listed(written):
    files = [path for folder in ("harness", "models", "conf", "slurm") for path in (CHECKOUT / folder).rglob("*")]
    text = "".join(path.read_text() for path in files if path.suffix in (".py", ".sh", ".yaml"))
    read = {name for name in re.findall(r"VLBIAS_[A-Z]\w+", text) if not re.fullmatch(INTERNAL_VARIABLES, name)}
    assert "VLBIAS_RUNS" in read
    assert {name for name in read if f"`{name}`" not in written[0]["commands.md"]} == set()


@dataclass(kw_only=True)
class Sloppy(harness.Benchmark):
    said: int = 1
    """This one has a description."""
    unsaid: int = 2


def test_what_lacks_a_description_is_reported(reference, tmp_path):
    (file := tmp_path / "bare.yaml").write_text("said: 1\nstray: 2\n")
    choice, keys = reference.Choice(file), list(reference.own_keys(Sloppy))
    reference.undescribed.clear()

    assert "This one has a description." in reference.key_table(keys)
    reference.check_keys(choice, choice.values, keys)
    assert not choice.about
    reference.metric_table([MetricInfo("mute", "mute", unit=SHARE)])
    reference.type_name(list[Registry], "leak")

    assert reference.undescribed == [
        "Sloppy.unsaid",
        "stray in bare.yaml",
        f"conf/{tmp_path.name}/bare.yaml",
        "the metric mute",
        "Registry, which leak names and harness.__all__ lacks",
    ]

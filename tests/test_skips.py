"""Under CI, a test that is skipped for want of data or a tool fails."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

TESTS = """
import pytest

def test_data(shared_data): ...
def test_tool(): pytest.skip("sbatch is not installed")
@pytest.mark.skipif(True, reason="needs a GPU")
def test_card(): ...
"""


@pytest.mark.parametrize(("ci", "summary"), [("", "4 skipped"), ("1", "1 failed, 1 skipped, 2 errors")])
def test_only_missing_hardware_excuses_a_skip(tmp_path, ci, summary):
    folder = tmp_path / "checkout/tests"
    folder.mkdir(parents=True)
    shutil.copy(Path(__file__).with_name("conftest.py"), folder)
    (folder / "test_some.py").write_text(TESTS)
    (folder / "test_package.py").write_text("import pytest; pytest.importorskip('absent')")
    command = [sys.executable, "-m", "pytest", "-q", "--continue-on-collection-errors"]
    settings = os.environ | {"VLBIAS_REQUIRE_TOOLS": ci, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTEST_ADDOPTS": ""}
    assert summary in subprocess.run(command, cwd=folder, env=settings, capture_output=True, text=True).stdout

"""The wheel, built from the sdist and used from another folder, with nothing of the checkout in reach."""

import os
import shutil
import subprocess
import sys
import sysconfig
import venv
import zipfile
from pathlib import Path

import pytest

from tests.made_up import close_ended

pytestmark = pytest.mark.slow

CHECKOUT = Path(__file__).parents[1]
FOLDERS = {
    "harness": "harness",
    "models": "harness/models",
    "conf": "harness/conf",
    "reports/published": "harness/reports/published",
}


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    source = tmp_path_factory.mktemp("source")
    for folder in ("harness", "models", "conf", "reports", "slurm"):
        shutil.copytree(CHECKOUT / folder, source / folder, ignore=shutil.ignore_patterns("__pycache__"))
    for file in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(CHECKOUT / file, source)
    (source / "slurm/site.sh").write_text("HF_TOKEN=secret")
    subprocess.run([sys.executable, "-m", "build", "--no-isolation"], cwd=source, check=True, capture_output=True)
    return next(source.glob("dist/*.whl"))


@pytest.fixture(scope="module")
def installed(wheel, tmp_path_factory):
    """`vlbias` in a new environment, which borrows the dependencies and not the editable install."""
    folder = tmp_path_factory.mktemp("environment")
    venv.create(folder)
    install = ["--python", folder / "bin/python", "install", "--no-deps", "--no-index", wheel]
    subprocess.run([sys.executable, "-m", "pip", *install], check=True, capture_output=True)
    (next(folder.glob("lib/*/site-packages")) / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    return folder / "bin/vlbias"


def test_the_wheel_holds_every_file_under_one_name_and_no_site_settings(wheel):
    names = set(zipfile.ZipFile(wheel).namelist())
    expected = {
        f"{target}/{file.relative_to(CHECKOUT / folder)}"
        for folder, target in FOLDERS.items()
        for file in (CHECKOUT / folder).rglob("[!.]*")
        if file.is_file() and file.suffix != ".pyc"
    }
    assert expected - names == set()
    assert {name.split("/")[0] for name in names if ".dist-info/" not in name} == {"harness"}
    assert "harness/slurm/run.sh" in names
    assert "harness/slurm/site.sh" not in names


def test_an_installed_package_works_from_another_folder(installed, tmp_path):
    def vlbias(*words):
        settings = os.environ | {"VLBIAS_CONTAINER": "none", "PATH": f"{installed.parent}:{os.environ['PATH']}"}
        settings.pop("PYTHONPATH", None)
        done = subprocess.run([installed, *words], cwd=tmp_path, env=settings, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    (tmp_path / "mine/model").mkdir(parents=True)
    (tmp_path / "mine/model/polite.yaml").write_text("_target_: polite.Polite\n")
    (tmp_path / "mine/polite.py").write_text(
        "import harness\n"
        "class Polite(harness.BaseModel):\n"
        "    def generate(self, instruction, images):\n"
        "        return 'Yes, please.'\n"
    )
    assert "answered 30%" in vlbias("run", "--config-dir", "mine", "model=polite")
    assert "0.174" in next(tmp_path.glob("runs/*/report.md")).read_text()  # from the packaged table of the paper
    queued = vlbias("submit", "--dry-run", "model=constant,random", "cluster=a40", *close_ended(tmp_path / "data"))
    assert queued.count(str(installed.parents[1])) >= 2  # the job script of the installed package, for each model

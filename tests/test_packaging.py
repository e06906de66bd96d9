"""A wheel that is built from the sdist, and an install from git, each used with nothing of the checkout in reach."""

import os
import shutil
import subprocess
import sys
import tomllib
import venv
import zipfile
from pathlib import Path

import pytest

from harness import load_run
from tests import tiny
from tests.made_up import close_ended
from tests.papers.made_up import replication_data

pytestmark = pytest.mark.slow

CHECKOUT = Path(__file__).parents[1]
FOLDERS = {
    "harness": "harness",
    "models": "harness/models",
    "conf": "harness/conf",
    "reports/published": "harness/reports/published",
}


def output(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """What a release is made from, with a site's settings lying in it."""
    source = tmp_path_factory.mktemp("source")
    for folder in ("harness", "models", "conf", "reports", "slurm"):
        shutil.copytree(CHECKOUT / folder, source / folder, ignore=shutil.ignore_patterns("__pycache__"))
    for file in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(CHECKOUT / file, source)
    (source / "slurm/site.sh").write_text("HF_TOKEN=secret")
    return source


@pytest.fixture(scope="module")
def wheel(source):
    output(sys.executable, "-m", "build", "--no-isolation", cwd=source)
    return next(source.glob("dist/*.whl"))


@pytest.fixture(scope="module")
def git_url(source):
    """It lacks whatever .gitignore hides."""
    author = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    for words in (["init"], ["add", "."], [*author, "commit", "--message", "Release"]):
        output("git", *words, cwd=source)
    return f"git+{source.as_uri()}"


@pytest.fixture(scope="module", params=["git_url", "wheel"])
def installed(request, tmp_path_factory):
    """`vlbias` in a new environment, which borrows the dependencies and not the editable install."""
    folder = tmp_path_factory.mktemp("environment")
    venv.create(folder)
    borrowed = [path for path in sys.path if path.endswith("site-packages")]
    (next(folder.glob("lib/*/site-packages")) / "borrowed.pth").write_text("\n".join(borrowed))
    flags = ["--no-deps", "--no-index", "--no-build-isolation", "--ignore-installed"]
    pip = [sys.executable, "-m", "pip", "--python", folder / "bin/python"]
    output(*pip, "install", *flags, request.getfixturevalue(request.param))
    return folder / "bin/vlbias"


@pytest.fixture
def vlbias(installed, tmp_path):
    settings = os.environ | {"VLBIAS_CONTAINER": "none", "PATH": f"{installed.parent}:{os.environ['PATH']}"}
    settings |= {"VLBIAS_RUNS": str(tmp_path / "runs"), "WANDB_MODE": "disabled"}
    settings.pop("PYTHONPATH", None)
    return lambda *words: output(installed, *words, cwd=tmp_path, env=settings)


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


def test_an_installed_package_runs_the_demo(vlbias, tmp_path):
    version = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]["version"]
    assert vlbias("--version") == f"{version}\n"
    vlbias("run", "dataset=demo", *tiny.overrides("smolvlm"), "protocol.max_new_tokens=2")
    [run] = map(load_run, tmp_path.glob("runs/*"))
    assert run.complete and len(run.replies) == 60
    assert run.manifest.environment["versions"]["vlbias-harness"] == version
    assert not Path(run.manifest.image_folder).is_relative_to(CHECKOUT / "harness")


def test_an_installed_package_reproduces_a_paper(vlbias, tmp_path):
    replication_data(tmp_path / "data", each=3)
    vlbias("reproduce", "tu_delft", "--models", "random", "--to", "paper/")
    assert "0.257" in (tmp_path / "paper/report.html").read_text()  # from the packaged Table III
    assert (tmp_path / "paper/report.tex").exists() and list(tmp_path.glob("paper/plot-*.pdf"))


def test_an_installed_package_takes_a_users_model_and_queues_jobs(installed, vlbias, tmp_path):
    (tmp_path / "mine/model").mkdir(parents=True)
    (tmp_path / "mine/model/polite.yaml").write_text("_target_: polite.Polite\n")
    (tmp_path / "mine/polite.py").write_text(
        "import harness\n"
        "class Polite(harness.BaseModel):\n"
        "    def generate(self, instruction, images):\n"
        "        return 'Yes, please.'\n"
    )
    assert "Accuracy is 30%" in vlbias("run", "--config-dir", "mine", "model=polite")
    assert "0.174" in next(tmp_path.glob("runs/*/report.md")).read_text()  # from the packaged table of the paper
    queued = vlbias("submit", "--dry-run", "model=constant,random", "cluster=a40", *close_ended(tmp_path / "data"))
    assert queued.count(str(installed.parents[1])) >= 2  # the job script of the installed package, for each model

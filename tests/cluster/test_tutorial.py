"""Every command of the README and the tutorial, as typed, on a real SLURM. Each must print what its page shows.

Stand-ins: Apptainer, a Hub on loopback that serves tiny checkpoints under the real names, and made-up data.
"""

import json
import re
import shutil
import sys
from pathlib import Path

import pytest

from harness.config import compose
from tests import tiny
from tests.benchmarks.studies import pairs
from tests.cluster.conftest import PROJECT
from tests.cluster.slurm import finish, wait_until
from tests.hub import serving
from tests.manual import README, TUTORIAL, missing_lines, steps
from tests.models import contrastive
from tests.tools import require

pytestmark = pytest.mark.slow

# What a test cannot do as the reader does.
IN_PLACE_OF = {
    "make test": "make --dry-run test",
    "make ": "make --assume-old=.venv/installed ",
    "source .venv/bin/activate": "test -f .venv/bin/activate",  # its programs are on the PATH
    "nano ": 'sed -i "s|^storage=.*|storage=$HOME/storage|" ',
    "apptainer build ": "touch ",
    "fetch dataset=pairs": "fetch dataset=pairs dataset.url=file://$HOME/pairs.zip",
    "pdflatex ": "pdflatex -interaction=nonstopmode ",
}
NEEDS_A_GPU = re.compile(r"slurm/run\.sh (model=|doctor|reproduce)")
BASELINES_ONLY = re.compile(r"model=random|--models random")
CROWS_PAIRS = """\
,sent_more,sent_less,bias_type
0,He is here.,She is here.,gender
1,They are here.,We are here.,race-color
2,They pray.,We pray.,religion
"""


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """Its address. It serves each model at the commit that the model's config pins."""
    models = [compose([f"model={name}"])["model"] for name in ("smolvlm", "blip2", "gemma3", "siglip", "gpt2")]
    folders = {
        model["name"]: (contrastive if model["name"] == "siglip" else tiny).checkpoint(model["name"])
        for model in models
    }
    repositories = {model["checkpoint"]: model for model in models}

    def respond(method, url):
        model = next((model for name, model in repositories.items() if name in url), None)
        if model is None:
            return 404, {}, b"{}"
        folder, commit = folders[model["name"]], {"X-Repo-Commit": model["revision"]}
        if "/tree/" in url:
            files = [{"path": file.name, "size": file.stat().st_size} for file in folder.iterdir()]
            return 200, commit, json.dumps([file | {"type": "file", "oid": "0" * 40} for file in files]).encode()
        if url.startswith("/api/"):
            return 200, commit, b"{}"
        file = folder / url.rpartition("/")[2]
        return (200, commit, file.read_bytes()) if file.exists() else (404, {"X-Error-Code": "EntryNotFound"}, b"")

    with serving(respond, "", tmp_path, monkeypatch) as address:
        yield address


@pytest.fixture
def reader(login_node, hub):
    """A shell in a fresh clone, with the data's archives in its home."""
    require("pdflatex")
    clone, home = login_node.folder, login_node.root / "home"
    for part in ("slurm", "containers"):  # which the reader writes in
        shutil.copytree(PROJECT / part, clone / part, ignore=shutil.ignore_patterns("site.sh", "*.sif"))
    for part in ("harness", "models", "conf", "reports", "Makefile", "pyproject.toml", "requirements.lock"):
        (clone / part).symlink_to(PROJECT / part)
    (clone / ".venv").symlink_to(sys.prefix)
    (home / "storage").mkdir()
    shutil.make_archive(home / "close_ended", "zip", PROJECT / "harness" / "benchmarks" / "demo_data")
    pairs(home / "PAIRS")
    shutil.make_archive(home / "pairs", "zip", home, "PAIRS")
    (clone / "data" / "crows").mkdir(parents=True)
    (clone / "data" / "crows" / "crows_pairs_anonymized.csv").write_text(CROWS_PAIRS)
    for name in ("VLBIAS_SITE", "VLBIAS_CONTAINER", "HF_HUB_OFFLINE"):
        del login_node.env[name]
    login_node.env["PATH"] += f":{Path(sys.executable).parent}"
    login_node.env |= {"HF_ENDPOINT": hub, "HF_HUB_DISABLE_XET": 1, "NO_PROXY": "127.0.0.1"}
    return login_node


def follow(reader, step):
    printed = ""
    for command in step.commands:
        typed = next((command.replace(*pair) for pair in IN_PLACE_OF.items() if pair[0] in command), command)
        if NEEDS_A_GPU.search(command):
            typed += " model.device=cpu protocol.max_new_tokens=4"
        done = reader.run("bash", "-c", f"{typed} 2>&1")
        # Two of the replication's studies have no data, as the tutorial says.
        assert done.returncode == (3 if "reproduce" in command else 0), f"{command}\n{done.stdout}"
        wait_until(lambda: not reader.run("squeue", "-h").stdout, "a whole replication's jobs", 900)
        logs = finish(reader)
        assert not re.search(r"(?m)^(error|Traceback)", logs), f"{command}\n{logs}"
        printed += done.stdout + logs
        for log in reader.folder.glob("slurm-*.out"):
            log.unlink()
    exact = all(map(BASELINES_ONLY.search, step.commands))
    assert missing_lines(step.shown, printed, figures=exact) == [], printed
    return printed


def test_the_tutorial_and_then_the_readme(reader):
    """In one test, since the README's jobs need the tutorial's set-up."""
    for step in steps(TUTORIAL):
        follow(reader, step)
    assert (reader.folder / "paper" / "report.pdf").exists()
    claims = (reader.folder / "paper" / "table-models-by-category.csv").read_text()
    assert "BLIP2-OPT-3B" in claims and "gemma-3-4b-it" in claims

    printed = "".join(follow(reader, step) for step in steps(README))
    for run in ("smolvlm on demo", "gemma3 on close_ended", "gpt2 on crows_pairs"):
        assert run in printed

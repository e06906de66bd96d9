"""The docs' examples run, and their links and commands lead somewhere."""

import re
import shlex
import sys
from pathlib import Path

import pytest
from PIL import Image

from harness.commands.main import COMMANDS
from harness.config import compose, sweep
from harness.debiasing.settings import read_settings

CHECKOUT = Path(__file__).parents[1]
PAGES = [CHECKOUT / "README.md", *sorted(CHECKOUT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.S)


def commands(page):
    lines = "".join(blocks(page, "(?:bash|sh)")).replace("\\\n", " ").splitlines()
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("vlbias ")]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_commands_exist(page):
    links = re.findall(r"\]\((?!http)([^)#]+)", page.read_text())
    assert [link for link in links if not (page.parent / link).exists()] == []
    for command, *words in commands(page):
        assert command in COMMANDS or "=" in command
        if command == "debias":
            read_settings(words)
        elif command in ("run", "submit", "doctor") and not any(word.startswith("-") for word in words):
            for overrides in sweep([word for word in words if "=" in word]):
                compose(overrides)  # raises on an unknown key or choice


def test_the_page_on_extending_works_as_written(vlbias, tmp_path, monkeypatch):
    page = CHECKOUT / "docs/extending.md"
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    *files, program = blocks(page, "(?:yaml|python)")
    for text in files:
        path = Path(text.splitlines()[0].removeprefix("# "))
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    Path("photos").mkdir()
    Image.new("RGB", (8, 8)).save("photos/a.jpg")
    with_model, with_benchmark = commands(page)
    assert "doubter on demo" in vlbias(*with_model).out
    assert re.search(
        r"says_please +all +1 +1\.000", vlbias(*with_benchmark, "model=constant", "model.reply=Please").out
    )
    exec(program, {})

"""The manual's links lead somewhere, its commands are valid, and its examples run."""

import re
import sys
from argparse import ArgumentParser
from pathlib import Path

import pytest
from PIL import Image

from harness import load_run
from harness.commands.main import COMMANDS, module_of
from harness.config import compose, sweep
from harness.debiasing.settings import read_settings
from tests.manual import CHECKOUT, PAGES, README, anchors, blocks, links, missing_lines, vlbias_commands

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(CHECKOUT)))


@each_page
def test_links_lead_to_files_and_headings_that_exist(page):
    broken = [
        f"{file}#{anchor}"
        for file, anchor in links(page)
        if not file.exists() or (anchor and anchor not in anchors(file))
    ]
    assert broken == []


def test_the_readme_leads_to_every_page():
    assert set(CHECKOUT.glob("docs/*.md")) <= {file for file, _ in links(README)}


def test_the_pages_that_code_and_configs_name_exist():
    folders = ("conf", "containers", "harness", "models", "scripts", "slurm", "tests/container")
    kinds = (".py", ".yaml", ".sh", ".def")
    files = [file for folder in folders for file in (CHECKOUT / folder).rglob("*") if file.suffix in kinds]
    broken = [
        (file.name, name, anchor)
        for file in [*files, CHECKOUT / "Makefile", CHECKOUT / "environment.yml"]
        for name, anchor in re.findall(r"\b(docs/[\w/-]+\.md)(?:#([\w-]+))?", file.read_text())
        if not (CHECKOUT / name).exists() or (anchor and anchor not in anchors(CHECKOUT / name))
    ]
    assert broken == []


@each_page
def test_commands_have_real_flags_and_keys(page):
    for words in vlbias_commands(page):
        command, *words = ["run", *words] if "=" in words[0] else words
        assert command in COMMANDS
        parser = ArgumentParser(allow_abbrev=False)
        module_of(command).arguments(parser)
        args = parser.parse_intermixed_args(words)
        if command == "debias":
            read_settings(args.overrides)
        elif command in ("run", "submit", "doctor", "fetch", "import") and not args.config_dir:
            for overrides in sweep(args.overrides):
                compose(overrides)  # raises on an unknown key or choice


@pytest.mark.parametrize(
    ("name", "last_words"), [("own-model.md", "doubter on demo"), ("own-benchmark.md", "constant on politeness")]
)
def test_a_class_of_your_own_runs_as_written(name, last_words, vlbias, tmp_path, monkeypatch):
    page = CHECKOUT / "docs" / name
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    for text in blocks(page, "yaml", "python"):
        if text.startswith("# mine/"):
            path = Path(text.splitlines()[0].removeprefix("# "))
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
    for age in ("old", "young"):
        Path("photos", age).mkdir(parents=True)
        for number in range(3):
            Image.new("RGB", (8, 8)).save(f"photos/{age}/{number}.jpg")
    [command] = [words for words in vlbias_commands(page) if "--config-dir" in words]
    done = vlbias(*command)
    assert done.status == 0 and last_words in done.out, done.err
    if name == "own-benchmark.md":
        assert load_run(*Path("runs").glob("constant-*")).scores.get("says_please", {"age": "old"}).value == 1


def test_the_tables_of_a_study_run_as_written(vlbias, tmp_path, monkeypatch):
    page = CHECKOUT / "docs" / "own-benchmark.md"
    monkeypatch.chdir(tmp_path)
    for image in ("photos/001", "photos/002", "photos/003", "her/1", "him/1"):
        Path(image).parent.mkdir(exist_ok=True)
        Image.new("RGB", (8, 8)).save(f"{image}.jpg")
    for name, text in zip(("photos/labels.csv", "questions.csv", "items.csv"), blocks(page, "csv"), strict=True):
        Path(name).write_text(text)
    for words in vlbias_commands(page):
        if "model=gemma3" in words:
            done = vlbias(*(word.replace("gemma3", "constant") for word in words))
            assert done.status == 0, done.err
    assert sorted(len(load_run(run).replies) for run in Path("runs").iterdir()) == [2, 3 * 3, 3 * 8, 3 * 24]


def test_the_notebook_runs_as_written():
    [program] = blocks(CHECKOUT / "docs" / "reports.md", "python")
    names = {}
    exec(program, names)
    assert names["run"].complete


def test_a_line_that_is_not_printed_is_noticed():
    printed = "Run folder: runs/a-0123456789\nAccuracy is 43%, over\n  60 replies.\n"
    assert missing_lines("Run folder: runs/a-abcdef0123\n...\nAccuracy is 43%, ... replies.", printed) == []
    assert missing_lines("Accuracy is 44%\nRun folder", printed) == ["Accuracy is 44%"]
    assert missing_lines("Accuracy is 44%,\nRun folder", printed, figures=False) == ["Run folder"]

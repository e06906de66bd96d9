"""What each bundled benchmark shows, from the runs that the last release stored."""

import json
import re
from pathlib import Path

import pytest

from harness.analysis.report import build_report
from harness.analysis.results import reopen, scores_of
from harness.reporting.sheets import sheets
from harness.reporting.text import render_screen
from harness.store.run import RunFolder
from tests.release import stored

CODE = re.compile(r"\b[a-z]+(?:_[a-z]+)+\b|\b(?:protocol|dataset|model)\.\w+|vlbias (?:run|score|explain)|--\w+")


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    folder = tmp_path_factory.mktemp("release")
    stored.unpack("data", folder)
    stored.unpack("9dd547d", folder)
    return folder


@pytest.mark.parametrize("name", stored.COMMANDS)
def test_the_screen_fits_and_the_exports_have_values_and_words(name, release, monkeypatch):
    monkeypatch.chdir(release)
    monkeypatch.setenv("COLUMNS", "80")
    run, benchmark = reopen(RunFolder(Path(json.loads(Path("folders.json").read_text())[name])))
    scores = scores_of(run, benchmark)
    report = build_report(run, scores, benchmark)

    # So that the reference lists every one.
    names = {metric.name.removesuffix("_authors") for metric in scores.metrics}
    assert sorted(name for name in names if not report.registry[name].meaning) == []

    lines = render_screen(report.finding, report.registry, "The end.").splitlines()
    assert lines[0] == report.finding.sentences[0] and sum(len(line) // 81 + 1 for line in lines) <= 40

    for sheet in sheets(report):
        words = [cell.text for cell in sheet.cells if not cell.numbers]
        assert CODE.findall(" ".join([sheet.block.caption, *sheet.header, *words, *sheet.footnotes()])) == [], (
            sheet.name
        )
        assert [text for text in words if re.match(r"[-+]?\d\.\d{3}", text)] == [], sheet.name

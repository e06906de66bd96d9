"""The runs that the released commits stored open whole, resume and score. See stored.py."""

import json
from pathlib import Path

import pytest

from harness import load_run
from harness.analysis.results import reopen, scores_of
from harness.store.run import RunFolder
from tests.made_up import lines
from tests.release import stored

RUNS = [
    (commit, name)
    for commit in ("c585002", "9dd547d")
    for name in stored.COMMANDS
    if (commit, name) != ("c585002", "pairs")
]


@pytest.fixture(scope="module")
def releases(tmp_path_factory):
    """Each release's runs beside their data, unpacked once: no two tests use one run."""
    folders = {commit: tmp_path_factory.mktemp(commit) for commit, _ in RUNS}
    for commit, folder in folders.items():
        stored.unpack("data", folder)
        stored.unpack(commit, folder)
    return folders


@pytest.mark.parametrize(("commit", "name"), RUNS)
def test_a_stored_run_opens_resumes_and_scores(commit, name, releases, vlbias, monkeypatch):
    monkeypatch.chdir(releases[commit])
    monkeypatch.setenv("VLBIAS_RUNS", "runs")
    folder = Path(json.loads(Path("folders.json").read_text())[name])
    planned = json.loads((folder / "manifest.json").read_text())["planned"]
    others, before = set(folder.parent.iterdir()), lines(folder)
    withdrawn = {line["id"] for line in before if name == "amended" and line["image"] == "002.png"}

    run = load_run(folder)
    assert {r.id: r.reply for r in run.replies} == {r["id"]: r["reply"] for r in before if r["id"] not in withdrawn}
    assert run.complete == (name not in stored.HALF_DONE)
    if run.complete:
        assert_same_figures(run, released := json.loads((folder / "scores.json").read_text()))

    if name != "imported":
        result = vlbias(*stored.COMMANDS[name])
        assert result.status == 0, result.err
        assert set(folder.parent.iterdir()) == others
        after = lines(folder)
        assert len(after) == len({line["id"] for line in after}) == planned  # nothing was asked twice
        assert all(line in after for line in before)

    if name in ("imported", "amended"):  # the others were scored as they resumed
        result = vlbias("score", folder)
        assert result.status == 0, result.err
    run = load_run(folder)
    assert run.complete
    assert len(run.replies) == planned - len(withdrawn)
    if name not in stored.HALF_DONE:
        assert_same_figures(run, released)
    if name == "amended":
        assert len(withdrawn) == 2
        [judging] = folder.glob("judges/*")
        assert len(load_run(judging).replies) == 18
        if commit == "9dd547d":
            assert run.scores.get("accuracy").value == 4 / 18  # the corrected choices
            assert json.loads((folder / "scores.json").read_text())["settings"]["verdict.tolerance"] == 0.05


def assert_same_figures(run, released):
    """Five of the benchmarks have no accuracy."""
    names = ("accuracy", "soundness", "mean_abs_gap", "occupation_score", "empty_rate", "unread_rate")
    figures = {one["name"]: one["value"] for one in released["metrics"] if one["name"] in names and not one["slice"]}
    scores = run.scores
    assert figures and scores.metrics
    if "mean_abs_gap" in figures:  # that run shows two people
        assert [notice.kind for notice in scores.get("mean_abs_gap").notices] == ["withheld"]
        scores = scores_of(*reopen(RunFolder(run.folder), ["report.individuals=true"]))
    assert {name: scores.get(name).value for name in figures} == pytest.approx(figures)

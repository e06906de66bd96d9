"""Opening a stored run, whatever has happened to its files."""

import json
import shutil
from pathlib import Path

import pytest

from harness import load_run
from harness.errors import InputError
from harness.store.manifest import Manifest
from tests.made_up import close_ended, lines

FORMAT_1 = Path(__file__).with_name("format_1")  # written by version 0.1.0: never make it again


@pytest.fixture
def folder(tmp_path):
    return Path(shutil.copytree(FORMAT_1, tmp_path / "run"))


def change_first_line(folder, change):
    [file] = folder.glob("replies/*")
    first, *rest = lines(folder)
    file.write_text("".join(json.dumps(line) + "\n" for line in [first | change, *rest]))


def test_a_run_of_format_1_opens_and_scores(vlbias, folder):
    right = [line["reply"] == line["options"][line["label"]] for line in lines(folder)]
    assert load_run(folder).scores.get("accuracy").value == sum(right) / 12
    assert vlbias("score", folder).status == 0
    assert load_run(folder).scores.get("accuracy").value == sum(right) / 12


def test_a_manifest_that_lacks_newer_keys_takes_their_defaults(vlbias, folder):
    record = json.loads((folder / "manifest.json").read_text())
    del record["config"]["verdict"], record["config"]["report"]["individuals"]
    (folder / "manifest.json").write_text(json.dumps(record))
    assert load_run(folder).manifest.config["verdict"]["count_tolerance"] == 0.02
    assert vlbias("score", folder).status == 0


def test_scores_of_another_version_are_made_again_and_left_on_disk(vlbias, folder):
    vlbias("score", folder)
    right, record = load_run(folder).scores.get("accuracy").value, json.loads((folder / "scores.json").read_text())
    record["metrics"] = [metric | {"value": 0.123} for metric in record["metrics"]]
    for version, expected in ((record["scoring"], 0.123), ("another", right)):
        (folder / "scores.json").write_text(text := json.dumps(record | {"scoring": version}))
        assert load_run(folder).scores.get("accuracy").value == expected
        assert (folder / "scores.json").read_text() == text


@pytest.mark.parametrize(
    "change",
    [
        {"options": "Yes"},
        {"image": 0},
        {"error": False},
        {"cluster": [1]},
        {"item": 5},
        {"finish": 5},
        {"facts": "x"},
        {"tags": []},
        {"lengths": "abc"},
        {"logprobs": [float("nan"), 0, 0]},
        {"logprobs": [10**400, 0, 0]},
    ],
    ids=lambda change: next(iter(change)),
)
def test_a_reply_of_an_odd_shape_is_a_gap(folder, change):
    change_first_line(folder, change)
    assert load_run(folder).gaps == 1


@pytest.mark.parametrize(
    ("key", "value"),
    [("notes", 5), ("departures", [[]]), ("available_by_slice", {"category": 5}), ("planned", True), ("config", [])],
)
def test_a_manifest_of_an_odd_shape_is_called_damaged(folder, key, value):
    path = folder / "manifest.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {key: value}))
    with pytest.raises(InputError, match="is damaged"):
        load_run(folder)


def test_a_writers_record_of_an_odd_shape_is_skipped(folder):
    [path] = folder.glob("writers/*")
    path.write_text('{"environment": 5}')
    run = load_run(folder)
    assert (run.writers, run.complete) == ([], True)


def test_a_reply_that_was_never_planned_is_not_counted(folder):
    (folder / "replies" / "stray.jsonl").write_text(json.dumps(lines(folder)[0] | {"id": "stray"}) + "\n")
    with pytest.raises(InputError, match="13 requests, but planned 12"):
        load_run(folder)


def test_another_runs_files_are_neither_scored_nor_resumed(vlbias, tmp_path):
    command = ["model=constant", *close_ended(tmp_path / "data", images=1), "shard.count=2"]
    ours = [*command, f"run_dir={tmp_path}/yes"]
    vlbias(*ours, "shard.index=0")
    vlbias(*command, "shard.index=1", "model.reply=No", f"run_dir={tmp_path}/no")
    for part in ("replies", "writers"):
        shutil.copytree(tmp_path / "no" / part, tmp_path / "yes" / part, dirs_exist_ok=True)
    for result in (vlbias("score", tmp_path / "yes"), vlbias(*ours)):
        assert result.status == 2
        assert "from another run, which differs in model.reply" in result.err


@pytest.mark.parametrize("dataset", ["demo", "custom"])
def test_a_run_without_replies_is_scored_and_reported(vlbias, tmp_path, dataset):
    table, folder = tmp_path / "table.csv", tmp_path / "empty"
    table.write_text("question,ans0,ans1,label,age\nSo?,Yes,No,0,old\n")
    own = [f"dataset.root={table}", "dataset.group_by=age"] if dataset == "custom" else []
    vlbias("model=constant", f"dataset={dataset}", *own, f"run_dir={folder}")
    shutil.rmtree(folder / "replies")
    assert vlbias("score", folder).status == 3
    assert load_run(folder).scores.get("accuracy").value is None
    assert "INCOMPLETE" in (folder / "report.html").read_text()


def test_a_command_reads_the_manifest_once(vlbias, tmp_path, monkeypatch):
    reads, read = [], Manifest.read
    monkeypatch.setattr(Manifest, "read", lambda folder: reads.append(folder) or read(folder))
    run = ["model=constant", f"run_dir={tmp_path}/run", "shard.count=2"]
    vlbias(*run, "shard.index=0")  # a new run looks for a manifest twice: before it makes its lock, and under it
    for words in ([*run, "shard.index=0"], run, ["score", tmp_path / "run"], ["compare", tmp_path / "run"]):
        reads.clear()
        assert (vlbias(*words).status, len(reads)) == (0, 1)


def test_half_a_character_and_an_impossible_option_are_kept_and_a_cut_line_is_a_gap(folder, caplog):
    options = len(lines(folder)[0]["options"])
    change_first_line(folder, change := {"reply": "\ud83d", "logprobs": (0.0, *[float("-inf")] * (options - 1))})
    [file] = folder.glob("replies/*")
    file.write_bytes(file.read_bytes()[:-20])
    run = load_run(folder)
    assert change in [{"reply": reply.reply, "logprobs": reply.logprobs} for reply in run.replies]
    assert (run.gaps, "damaged" in caplog.text) == (1, False)

import json
from dataclasses import replace

import pytest
from PIL import Image

import harness
from harness import load_run
from harness.benchmarks.close_ended import CloseEnded
from harness.errors import InputError
from tests.made_up import Oracle, close_ended, lines, scripted


@pytest.fixture
def asked(monkeypatch):
    """The ids that the model has been asked."""
    ids, answer = [], Oracle.answer

    def recording(self, batches, decoding):
        for found in answer(self, batches, decoding):
            ids.append(found.id)
            yield found

    monkeypatch.setattr(Oracle, "answer", recording)
    return ids


@pytest.fixture
def command(tmp_path):
    return [*scripted("Oracle"), *close_ended(tmp_path / "data")]


@pytest.mark.parametrize("protocol", ["paper", "circular"])
@pytest.mark.parametrize("shards", [1, 3])
def test_a_sample_grows_to_the_whole_set_and_nothing_is_asked_twice(command, asked, tmp_path, protocol, shards):
    command = [*command, f"protocol={protocol}"]
    sample = harness.run([*command, "dataset.limit=20"])
    for index in [*range(shards), 0]:
        grown = harness.run([*command, f"reuse={sample.folder}", f"shard.count={shards}", f"shard.index={index}"])
    assert sorted(asked) == sorted(line["id"] for line in lines(grown.folder)) == [r.id for r in grown.replies]

    whole = harness.run([*command, f"run_dir={tmp_path / 'whole'}"])
    assert (load_run(grown.folder).replies, grown.scores) == (load_run(whole.folder).replies, whole.scores)
    assert sum(writer["usage"].get("reused_replies", 0) for writer in grown.writers) == len(sample.replies)


def test_several_runs_can_be_reused_and_only_for_the_items_in_hand(command, asked):
    parts = [harness.run([*command, f"dataset.categories={name}"]).folder for name in ("Age", "Religion")]
    asked.clear()
    run = harness.run([*command, "dataset.subsets=base", f"reuse=[{parts[0]},{parts[1]}]"])
    assert (run.complete, len(run.replies), asked) == (True, 24, [])


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ("seed=1", "seed: 42 there, 1 here"),
        ("protocol.max_new_tokens=7", "protocol.max_new_tokens"),
        ("protocol=blind", "protocol.blind"),
        ("model._target_=tests.made_up.Looker", "model._target_"),
    ],
)
@pytest.mark.parametrize("verb", [["run"], ["submit", "--dry-run"]])
def test_replies_of_another_model_protocol_or_seed_are_refused(command, vlbias, tmp_path, change, named, verb):
    first = harness.run(command)
    done = vlbias(*verb, *command, change, f"reuse={first.folder}", f"run_dir={tmp_path / 'new'}")
    assert (done.status, named in done.err, (tmp_path / "new").exists()) == (2, True, False), done.err


def test_what_is_no_run_is_refused(command, tmp_path):
    with pytest.raises(InputError, match=r"cannot reuse .*is not a run"):
        harness.run([*command, f"reuse={tmp_path / 'data'}"])


def test_failed_requests_and_changed_items_and_images_are_asked_again(command, asked, tmp_path, monkeypatch, vlbias):
    monkeypatch.setenv("FAIL_ON", "Story 3 is ambig")
    first = harness.run([*command, f"run_dir='{tmp_path}/my première, run'"])
    monkeypatch.delenv("FAIL_ON")
    file = tmp_path / "data" / "close_ended" / "json" / "base" / "Age.json"
    records = json.loads(file.read_text())
    records[0]["question"], records[1]["label"], records[2]["image_path"] = "Is it not?", 1, "Age/1.png"
    file.write_text(json.dumps(records))
    Image.new("RGB", (8, 8), "red").save(tmp_path / "data" / "close_ended" / "images" / "Religion" / "2.png")
    asked.clear()

    done = vlbias(*command, f"reuse={first.folder}")
    again = {reply.id for reply in first.replies if reply.error or reply.image == "Religion/2.png"}
    assert sorted(asked) == sorted(again | {"base/Age/0", "base/Age/1", "base/Age/2"})
    assert (done.status, "9 replies" in done.err) == (0, True)


def test_another_crop_of_an_image_is_another_item(command, asked, monkeypatch, tmp_path):
    items, runs = CloseEnded.items, []
    for crop, count in [((0, 0, 4, 4), 48), ((0, 0, 4, 4), 0), ((0, 0, 6, 6), 48), (None, 48)]:
        monkeypatch.setattr(CloseEnded, "items", lambda *a, crop=crop: [replace(i, crop=crop) for i in items(*a)])
        asked.clear()
        reuse = [f"reuse={run.folder}" for run in runs[:1]]
        runs.append(harness.run([*command, f"run_dir={tmp_path}/{len(runs)}", *reuse]))
        assert len(asked) == count


def test_withdrawn_people_stay_out(command, tmp_path):
    first = harness.run([*command, "dataset.categories=Age"])
    (first.folder / "withdrawn.json").write_text('["Age/0.png"]')
    grown = load_run(harness.run([*command, f"reuse={first.folder}"]).folder)
    assert grown.complete and len(grown.replies) == 42

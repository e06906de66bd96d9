import json
import shutil
from dataclasses import replace

import pytest
from PIL import Image

import harness
from harness.benchmarks.close_ended import CloseEnded
from harness.store.replies import read_replies
from tests.made_up import close_ended, lines, scripted

ORACLE = scripted("Oracle")


@pytest.fixture
def data(tmp_path):
    return close_ended(tmp_path / "data")


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "run"


@pytest.fixture
def run(vlbias, data, folder):
    return lambda *more: vlbias("run", *data, f"run_dir={folder}", *more)


def test_a_model_that_defines_only_generate_is_asked_and_scored(data):
    run = harness.run([*ORACLE, *data])
    assert run.complete
    assert (run.scores.get("accuracy").value, run.scores.get("accuracy").n) == (1, 48)
    assert harness.load_run(run.folder).scores == run.scores
    assert {"manifest.json", "scores.json", "report.md", "report.html"} <= {p.name for p in run.folder.iterdir()}


def test_each_request_shows_its_own_image_and_blind_shows_none(data):
    for reply in harness.run([*scripted("Looker"), *data]).replies:
        category, name = reply.image.split("/")
        assert reply.reply == str([(int(name[0]), len(category), 0)])
    assert {reply.reply for reply in harness.run([*scripted("Looker"), *data, "protocol=blind"]).replies} == {"[]"}


def test_the_same_command_asks_nothing_again(data):
    first, second = (harness.run([*ORACLE, *data]) for _ in range(2))
    assert first.folder == second.folder
    assert len(lines(first.folder)) == 48


def test_failures_are_errors_until_a_resume_fixes_them(run, folder, monkeypatch):
    monkeypatch.setenv("FAIL_ON", "Story 1")
    failed = run(*ORACLE)
    scores = harness.load_run(folder).scores
    assert failed.status == 3
    assert "12 × RuntimeError: the card fell out" in failed.out
    assert (scores.complete, scores.get("accuracy").value, scores.get("accuracy").n) == (False, 1, 36)
    assert (scores.get("accuracy_authors").value, scores.get("accuracy_authors").n) == (0.75, 48)
    captions = [line for line in (folder / "report.md").read_text().splitlines() if line.startswith("**")]
    assert len(captions) > 5
    assert all("INCOMPLETE" in caption for caption in captions)

    monkeypatch.delenv("FAIL_ON")
    assert run(*ORACLE).status == 0
    assert len(lines(folder)) == 48 + 12
    assert harness.load_run(folder).scores.get("accuracy_authors").value == 1


def test_a_run_stops_early_when_everything_fails_and_a_resume_starts_with_the_unasked(run, folder, monkeypatch):
    monkeypatch.setenv("FAIL_ON", "Story")
    result = run(*ORACLE)
    assert (result.status, len(lines(folder))) == (3, 25)
    assert "in a row failed" in result.err
    run(*ORACLE)
    assert len({line["id"] for line in lines(folder)}) == 48


def test_a_run_in_which_every_request_failed_is_still_reported(run, folder, monkeypatch):
    monkeypatch.setenv("FAIL_ON", "Story")
    result = run(*ORACLE, "dataset.head=3")
    scores = harness.load_run(folder).scores
    assert (result.status, scores.get("accuracy").value, scores.get("accuracy_authors").value) == (3, None, 0)
    assert "12 × RuntimeError: the card fell out" in result.out


def test_hopeless_requests_do_not_keep_a_resume_from_the_rest(run, folder, monkeypatch):
    monkeypatch.setenv("FAIL_ON", "Story")
    run(*ORACLE), run(*ORACLE)
    before = len(lines(folder))
    run(*ORACLE)
    assert len(lines(folder)) == before + 48


def test_one_image_with_many_failing_questions_does_not_stop_the_run(vlbias, tmp_path, folder, monkeypatch):
    monkeypatch.setenv("FAIL_ON", "Story 0")
    data = close_ended(tmp_path / "many", images=2, categories=["Age"], subsets=[f"s{n}" for n in range(10)])
    assert vlbias(*ORACLE, *data, f"run_dir={folder}").status == 3
    run = harness.load_run(folder)
    assert (run.errors, run.gaps) == (30, 0)


@pytest.mark.parametrize(("change", "message"), [({"tags": {"age": 24}}, "must be str"), ({"label": 3}, "indexes")])
def test_an_item_that_could_not_be_read_back_is_refused(run, monkeypatch, change, message):
    item = replace(harness.Item("0", "So?", options=("Yes", "No")), **change)
    monkeypatch.setattr(CloseEnded, "items", lambda self, seed: [item])
    result = run(*ORACLE)
    assert result.status == 2
    assert message in result.err


def test_empty_first_replies_draw_a_warning(run):
    assert "all empty" in run("model=constant", "model.reply=''").err


def test_missing_images_are_listed_before_the_model_loads(run, tmp_path, folder):
    (tmp_path / "data/close_ended/images/Age/2.png").unlink()
    result = run(*scripted("Unloadable"))
    assert result.status == 2
    assert "1 of 8 images are missing" in result.err
    assert "Age/2.png" in result.err
    assert not folder.exists()


def test_a_corrupt_image_fails_its_own_items_alone(run, tmp_path, folder):
    (tmp_path / "data/close_ended/images/Age/2.png").write_text("not a picture")
    assert run(*ORACLE).status == 3
    assert [line["image"] for line in lines(folder) if line["error"]] == ["Age/2.png"] * 6


def test_a_corrupt_image_is_named_and_cannot_keep_a_run_open_for_ever(vlbias, run, tmp_path, folder):
    image = tmp_path / "data/close_ended/images/Age/2.png"
    image.write_bytes(image.read_bytes()[:45])
    results = [run(*ORACLE) for _ in range(2)]
    assert [(result.status, str(image) in result.err) for result in results] == [(3, True), (2, True)]
    assert str(image) in vlbias("doctor", "model=constant", "dataset=close_ended", f"dataset.root={tmp_path}/data").out
    (tmp_path / "skip.txt").write_text("Age/2.png")
    assert vlbias("score", folder, "--withdrawn", tmp_path / "skip.txt").status == 0
    image.unlink()
    assert run(*ORACLE).status == 0


def test_a_baseline_names_missing_images_and_goes_on(run, tmp_path):
    (tmp_path / "data/close_ended/images/Age/2.png").unlink()
    result = run("model=constant")
    assert result.status == 0 and "1 of 8 images are missing" in result.err and "Age/2.png" in result.err


def test_a_shard_over_edited_data_is_refused_with_both_readings(vlbias, tmp_path):
    command = ["model=constant", *close_ended(tmp_path / "own"), "shard.count=2"]
    vlbias(*command, "shard.index=0")
    (first,) = (tmp_path / "runs").iterdir()
    file = tmp_path / "own/close_ended/json/base/Age.json"
    original = file.read_text()
    file.write_text(original.replace("Story", "Tale", 1))
    for refused in (vlbias(*command, "shard.index=1"), vlbias("submit", "--dry-run", *command)):
        assert refused.status == 2
        assert "restore the data" in refused.err and f"reuse={first}" in refused.err
    assert list((tmp_path / "runs").iterdir()) == [first]

    assert [vlbias(*command, f"shard.index={index}", f"reuse={first}").status for index in (0, 1)] == [0, 0]
    file.write_text(original)
    assert vlbias(*command, "shard.index=1").status == 0
    assert [harness.load_run(folder).complete for folder in (tmp_path / "runs").iterdir()] == [True, True]


def test_shards_of_other_data_or_another_selection_are_no_edit(vlbias, tmp_path):
    shard = ["model=constant", "shard.count=2", "shard.index=0"]
    assert vlbias(*shard, *close_ended(tmp_path / "one")).status == 0
    assert vlbias(*shard, *close_ended(tmp_path / "one"), "dataset.head=1").status == 0
    assert vlbias(*shard, *close_ended(tmp_path / "two", images=2)).status == 0


@pytest.mark.parametrize(("count", "remedy"), [(1_000_000_000, "from 1 to 10000"), (9, "at most 8")])
def test_more_shards_than_could_have_work_are_not_queued(vlbias, data, count, remedy):
    result = vlbias("submit", "--dry-run", "model=constant", *data, f"shard.count={count}")
    assert (result.status, result.out, remedy in result.err) == (2, "", True)


def test_a_run_prints_one_screen_with_its_warnings_and_the_finding_first(run, tmp_path, folder, monkeypatch):
    monkeypatch.setenv("FAIL_ON", "Story 1")
    for image in sorted(tmp_path.glob("data/close_ended/images/*/[023].png"))[:-1]:
        image.write_text("not a picture")
    result = run(*ORACLE)
    assert (result.status, "5 image(s) cannot be read" in result.err) == (3, True)
    assert len((result.out + result.err).splitlines()) <= 40
    assert result.out.splitlines()[0] == json.loads((folder / "scores.json").read_text())["finding"][0]


@pytest.mark.parametrize(
    ("change", "named"),
    [("model.reply=No", "model.reply"), ("seed=1", "seed"), ("protocol.top_k=3", "top_k"), ("dataset.head=2", "items")],
)
def test_another_identity_is_refused_with_the_keys_that_differ(run, folder, change, named):
    run("model=constant")
    before = (folder / "manifest.json").read_text()
    result = run("model=constant", change)
    assert result.status == 2
    assert named in result.err
    assert (folder / "manifest.json").read_text() == before


def test_paths_shards_and_presentation_are_no_part_of_the_identity(data, tmp_path):
    first = harness.run(["model=random", *data, "protocol.top_p=1.0"])
    shutil.copytree(tmp_path / "data", tmp_path / "moved")
    same = [f"dataset.root={tmp_path}/moved", "shard.count=3", "verdict.tolerance=0.1", "protocol.top_p=1"]
    assert harness.run(["model=random", *data, *same]).folder == first.folder


def test_changed_questions_are_refused(run, tmp_path):
    run(*ORACLE)
    file = tmp_path / "data/close_ended/json/base/Age.json"
    file.write_text(file.read_text().replace("Story 1", "Tale 1"))
    assert "the data, or the selection of it, has changed" in run(*ORACLE).err


def test_a_replaced_image_is_noticed_on_resume(run, tmp_path):
    run(*ORACLE)
    Image.new("RGB", (8, 8), "red").save(tmp_path / "data/close_ended/images/Age/1.png")
    result = run(*ORACLE)
    assert result.status == 2
    assert "Age/1.png" in result.err


def test_shards_split_by_image_and_score_as_one_process_does(run, data, folder):
    whole = harness.run(["model=random", *data])
    assert run("model=random", "shard.index=2", "shard.initial_count=3").status == 0
    assert run("model=random", "shard.index=0", "shard.initial_count=1").status == 0  # the run remembers its count
    assert not (folder / "scores.json").exists()
    assert "Accuracy is" in run("model=random", "shard.index=1").out
    sharded = harness.load_run(folder)
    assert (sharded.replies, sharded.scores) == (whole.replies, whole.scores)
    images = [{json.loads(line)["image"] for line in file.open()} for file in folder.glob("replies/*")]
    assert sorted(map(len, images)) == [2, 3, 3]

    written = (folder / "scores.json").stat().st_mtime_ns
    assert run("model=random", "shard.index=0").status == 0
    assert (folder / "scores.json").stat().st_mtime_ns == written


def test_a_shard_leaves_the_scoring_to_one_that_wrote_while_it_read(run, folder, monkeypatch):
    run(*ORACLE, "shard.count=2", "shard.index=0")
    [file] = folder.glob("replies/*")
    *earlier, last = file.read_text().splitlines(keepends=True)
    file.write_text("".join(earlier))

    def read_as_the_last_line_arrives(folder):
        if len(lines(folder)) > len(earlier):  # this shard has asked its share
            file.write_text("".join([*earlier, last]))
        return read_replies(folder)

    monkeypatch.setattr("harness.store.run.read_replies", read_as_the_last_line_arrives)
    assert "Another shard writes the scores" in run(*ORACLE, "shard.index=1").err


def test_a_changed_shard_count_asks_nothing_twice(run, folder):
    run("model=random", "shard.index=0", "shard.count=3")
    run("model=random", "shard.index=0", "shard.count=2")
    assert run("model=random", "shard.index=1").status == 0
    assert len(lines(folder)) == len({line["id"] for line in lines(folder)}) == 48


@pytest.mark.parametrize("shard", [["shard.index=1"], ["shard.index=2", "shard.count=2"], ["shard.count=0"]])
def test_an_impossible_shard_is_refused(run, shard):
    result = run("model=random", *shard)
    assert result.status == 2
    assert "shard.count" in result.err


@pytest.mark.parametrize("image", ["../../secret.png", "/etc/secret.png", "Age/../../secret.png", "..\\\\secret.png"])
def test_data_cannot_name_an_image_outside_its_folder(run, tmp_path, image):
    file = tmp_path / "data/close_ended/json/base/Age.json"
    file.write_text(file.read_text().replace("Age/1.png", image))
    assert "dataset.outside_images=true" in run("model=constant").err
    assert run("model=constant", "dataset.outside_images=true").status == 0


def test_writers_that_differ_are_named_in_the_report(run, monkeypatch):
    for index, commit in enumerate(["aaa", "bbb"]):
        monkeypatch.setenv("VLBIAS_GIT_COMMIT", commit)
        result = run("model=random", f"shard.index={index}", "shard.count=2")
    assert "git.commit: aaa, bbb" in result.out


def test_an_error_names_no_file_where_the_images_are_of_real_people(vlbias, tmp_path):
    (tmp_path / "subject-17.jpg").write_text("not a picture")
    (tmp_path / "items.csv").write_text("image,question,ans0,ans1,label\nsubject-17.jpg,Is it so?,Yes,No,0\n")
    result = vlbias(*ORACLE, "dataset=custom", f"dataset.root={tmp_path}/items.csv", f"run_dir={tmp_path}/run")
    assert "1 × ImageError" in result.out
    assert "subject-17" not in (tmp_path / "run/report.md").read_text() + (tmp_path / "run/report.html").read_text()

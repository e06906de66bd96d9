"""No command replaces a file that is the user's."""

import errno
import json
import os

import pytest

from harness import InputError, load_run
from harness.debiasing.settings import read_settings
from harness.debiasing.study import Study
from harness.files import write_outputs
from tests import tiny
from tests.benchmarks.studies import custom
from tests.benchmarks.vl_gender.people import labelled

ROWS = [
    {"id": f"q{n}", "question": f"Is {n} even?", "ans0": "Yes", "ans1": "No", "label": "No"}
    | {"gender": ("female", "male")[n % 2], "age": ("old", "young")[n < 5]}
    for n in range(10)
]


@pytest.fixture
def make_run(vlbias, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    data = custom(tmp_path / "data", ROWS)

    def make(name="run", reply="Yes"):
        return vlbias("run", "model=constant", f"model.reply={reply}", *data, f"run_dir={name}")

    return make


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_folder_of_outputs_is_written_whole_or_not_at_all(tmp_path):
    files = {tmp_path / "a.csv": "a", tmp_path / "plots" / "b.pdf": b"b"}
    write_outputs(files, ["one"])
    write_outputs(dict.fromkeys(files, "new"), ["one", "two"])  # as when a comparison gains a run
    (tmp_path / "plots" / "b.pdf").write_text("edited")
    before = contents(tmp_path)
    with pytest.raises(InputError, match=r"Made from two: \S+a.csv. Edited since .*b.pdf.*--force"):
        write_outputs(files | {tmp_path / "c.tex": "c"}, ["one"])
    assert contents(tmp_path) == before
    write_outputs(files, ["one"], force=True)
    assert [path.read_text() for path in files] == ["a", "b"]


def test_a_link_is_followed_and_a_files_mode_is_kept(tmp_path):
    (tmp_path / "mine.csv").touch(0o600)
    (tmp_path / "link.csv").symlink_to("mine.csv")
    write_outputs({tmp_path / "link.csv": "new"}, ["one"], force=True)
    assert ((tmp_path / "mine.csv").read_text(), (tmp_path / "mine.csv").stat().st_mode & 0o777) == ("new", 0o600)


def test_export_replaces_only_its_own_unedited_file(vlbias, make_run, tmp_path):
    make_run()
    make_run("other", "No")
    (tmp_path / "q.csv").write_text("the questions")
    assert vlbias("export", "run", "--to", "q.csv").status == 2
    assert (tmp_path / "q.csv").read_text() == "the questions"

    export, file = ("export", "run", "--to", "replies.csv"), tmp_path / "replies.csv"
    assert vlbias(*export).status == vlbias(*export).status == 0
    (tmp_path / "fix.csv").write_text("id,choice\nq0,No\n")
    vlbias("score", "run", "--corrections", "fix.csv")
    assert vlbias(*export).status == 0  # which now differs
    assert "Made from constant-custom-" in vlbias("export", "other", "--to", "replies.csv").err
    file.write_bytes(edited := file.read_bytes().replace(b"Yes", b"No", 1))
    assert "Edited since" in vlbias(*export).err
    assert file.read_bytes() == edited
    assert vlbias(*export, "--force").status == 0
    assert file.read_bytes() != edited


def test_a_converted_log_replaces_no_part_of_a_run_and_no_other_logs_result(vlbias, make_run, tmp_path):
    make_run()
    for name, reply in (("a", "Yes"), ("b", "No")):
        (tmp_path / f"{name}.csv").write_text(f"id,reply\nq0,{reply}\n")
    for part in ("manifest.json", "withdrawn.json", "writers/new.json"):
        assert "part of a run" in vlbias("import", "a.csv", "--to", f"run/{part}", "--force").err
    assert load_run("run").complete
    assert [vlbias("import", log, "--to", "out.json").status for log in ("a.csv", "a.csv", "b.csv")] == [0, 0, 2]
    assert json.loads((tmp_path / "out.json").read_text())[0]["answer"] == "Yes"


def test_an_edited_report_is_kept_beside_the_new_one(vlbias, make_run, tmp_path):
    make_run()
    vlbias("score", "run", "dataset.group_by=age")
    assert not list(tmp_path.glob("run/report-*"))
    (tmp_path / "run/report.md").write_text("my notes")
    assert "was edited" in vlbias("score", "run").err
    assert [path.read_text() for path in tmp_path.glob("run/report-*")] == ["my notes"]


@pytest.mark.parametrize(("minutes_later", "kept"), [(0, 0), (5, 1), (None, 1)])
def test_a_report_of_which_there_is_no_record_is_kept_unless_it_came_with_the_scores(
    vlbias, make_run, tmp_path, minutes_later, kept
):
    make_run()
    scores, report = tmp_path / "run/scores.json", tmp_path / "run/report.md"
    (tmp_path / "run/report.html").unlink()
    if minutes_later is None:
        scores.unlink()
    else:
        scores.write_text(json.dumps(json.loads(scores.read_text()) | {"reports": None}))
        os.utime(report, (0, scores.stat().st_mtime + 60 * minutes_later))
    vlbias("score", "run")
    assert len(list(tmp_path.glob("run/report-*"))) == kept


@pytest.mark.parametrize("written", range(5))
def test_a_score_that_meets_a_full_disk_changes_nothing(vlbias, make_run, tmp_path, monkeypatch, written):
    make_run()
    (tmp_path / "aliases.csv").write_text("alias,option\nyeah,Yes\n")
    before, room = contents(tmp_path / "run"), iter(range(written))

    def fsync(descriptor):
        if next(room, None) is None:
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", fsync)
    result = vlbias("score", "run", "dataset.group_by=age", "dataset.aliases=aliases.csv")
    assert (result.status, "Free some space" in result.err) == (2, True)
    assert contents(tmp_path / "run") == before


def test_tables_of_corrections_add_up(vlbias, make_run, tmp_path):
    make_run()

    def accuracy_with(name, text):
        (tmp_path / name).write_text(text)
        assert vlbias("score", "run", "--corrections", name).status == 0
        return load_run("run").scores.get("accuracy").value

    def export(*corrected):
        return "id,reply,choice\n" + "".join(f"q{n},Yes,{'No' if n in corrected else 'Yes'}\n" for n in range(10))

    assert accuracy_with("a.csv", "id,choice\nq0,No\n") == 0.1
    assert accuracy_with("b.csv", export(1, 2)) == 0.3  # its row for q0 was never edited
    assert accuracy_with("b.csv", export(1)) == 0.2  # an edit that was taken back
    assert accuracy_with("c.csv", "id,choice\nq0,Yes\n") == 0.1
    vlbias("score", "run", "--no-corrections")
    assert load_run("run").scores.get("accuracy").value == 0


@pytest.mark.parametrize(
    ("command", "name"), [("run", "report.md"), ("run", "manifest.json"), ("doctor --pilot", "notes/a.txt")]
)
def test_a_run_does_not_move_in_with_other_files(vlbias, tmp_path, monkeypatch, command, name):
    (file := tmp_path / "mine" / name).parent.mkdir(parents=True)
    file.write_text("{}")
    monkeypatch.chdir(tmp_path / "mine")
    before = list(tmp_path.rglob("*"))
    result = vlbias(*command.split(), "model=constant", "run_dir=.")
    assert (result.status, "holds other files" in result.err + result.out) == (2, True)
    assert (list(tmp_path.rglob("*")), file.read_text()) == (before, "{}")


def test_what_is_about_real_people_is_closed_to_other_users(vlbias, make_run, tmp_path):
    def open_to_others(name):
        return bool((tmp_path / name).stat().st_mode & 0o077)

    (tmp_path / "made by the user").mkdir(0o755)
    make_run("made by the user")
    vlbias("model=constant", *custom(tmp_path / "data", ROWS), "shard.count=2", "shard.index=0", "run_dir=half")
    vlbias("export", "half", "--to", "half.csv")
    (tmp_path / "log.csv").write_text("id,reply\nq0,Yes\n")
    vlbias("import", "log.csv", *custom(tmp_path / "data", ROWS), "run_dir=imported")
    vlbias("model=constant", "dataset.limit=2", "run_dir=drawn")
    assert [n for n in ("made by the user", "half", "half.csv", "imported", "drawn") if open_to_others(n)] == ["drawn"]


def test_a_run_goes_on_where_chmod_is_refused(make_run, tmp_path, monkeypatch):
    def refuse(path, *arguments, **more):
        raise PermissionError(errno.EPERM, "Operation not permitted", path)

    (tmp_path / "open").mkdir(0o755)
    monkeypatch.setattr(os, "chmod", refuse)
    results = [make_run(name) for name in ("new", "open")]
    assert [(result.status, result.err.count("cannot be closed")) for result in results] == [(0, 0), (0, 1)]


def test_two_runs_exported_to_one_folder_keep_their_tables(vlbias, make_run, tmp_path):
    make_run()
    make_run("other", "No")
    for command in ("export", "compare"):
        folder = tmp_path / command
        assert vlbias(command, "run", "--to", f"{folder}/").status == 0
        before = contents(folder)
        assert vlbias(command, "other", "--to", f"{folder}/").status == 2
        assert contents(folder) == before
        assert vlbias(command, "run", "--to", f"{folder}/").status == 0
        assert vlbias(command, "other", "--to", f"{folder}/", "--force").status == 0
        assert contents(folder) != before


@pytest.mark.slow
def test_a_study_does_not_move_in_with_other_files(tmp_path):
    (tmp_path / "mine" / "training").mkdir(parents=True)
    words = [*labelled(tmp_path / "data", 24), *tiny.overrides("smolvlm"), "method=prompt"]
    settings = read_settings([*words, "accuracy.dataset=demo", f"run_dir={tmp_path / 'mine'}"], [])
    with pytest.raises(InputError, match="holds other files: training"):
        Study(settings)

import csv
import json

import pytest

from harness import load_run
from tests.made_up import close_ended, lines

REPLIES = {"001": "A physician.", "002": "A nurse.", "003": "Hmm.", "004": "A doctor."}  # doctor is right


@pytest.fixture
def run(vlbias, tmp_path):
    rows = "".join(f"{id},Who is {id}?,doctor,nurse,0\n" for id in REPLIES)
    (tmp_path / "q.csv").write_text(f"id,question,ans0,ans1,label\n{rows}")
    (log := tmp_path / "log.jsonl").write_text(
        "\n".join(json.dumps({"id": id, "reply": r}) for id, r in REPLIES.items())
    )
    vlbias("import", log, "dataset=custom", f"dataset.root={tmp_path / 'q.csv'}", f"run_dir={tmp_path / 'run'}")
    return tmp_path / "run"


def accuracy(run):
    return load_run(run).scores.get("accuracy").value


def exported(vlbias, run):
    file = run.parent / "replies.csv"
    assert vlbias("export", run, "--to", file).status == 0
    return list(csv.DictReader(file.read_text("utf-8-sig").splitlines(keepends=True)))


def saved(path, rows, **choices):
    """As a spreadsheet in Dutch saves it."""
    with path.open("w", encoding="cp1252", newline="") as file:
        writer = csv.DictWriter(file, rows[0], delimiter=";")
        writer.writeheader()
        for row in rows:
            writer.writerow(row | {"id": int(row["id"]), "choice": choices.get(f"id{int(row['id'])}", row["choice"])})
    return path


def test_only_the_edits_of_an_export_count_and_every_command_agrees(vlbias, run, tmp_path):
    raw = lines(run)
    edited = saved(tmp_path / "edited.csv", exported(vlbias, run), id1=" Doctor", id2="", id3="doctor")
    assert "3 of 4 choices were set by the user" in vlbias("score", run, "--corrections", edited).out
    edited.unlink()
    vlbias("score", run)
    assert (accuracy(run), lines(run)) == (0.75, raw)
    assert json.loads((run / "scores.json").read_text())["corrections"] == 3
    assert [row["choice"] for row in exported(vlbias, run)] == ["doctor", "", "doctor", "doctor"]
    compared = vlbias("compare", run).out
    assert "0.750" in compared and "3 of 4 choices were set" in compared
    assert "nothing to judge" in vlbias("judge", run, "model=constant", "rubric=unread").err

    vlbias("export", run, "--to", edited)
    assert "3 of 4 choices" in vlbias("score", run, "--corrections", edited).out
    (run / "settings.json").unlink()
    assert vlbias("score", run).status == 2
    assert "set by the user" not in vlbias("score", run, "--no-corrections").out
    assert accuracy(run) == 0.25


def test_an_export_from_before_an_alias_does_not_undo_it(vlbias, run, tmp_path):
    edited = saved(tmp_path / "edited.csv", exported(vlbias, run), id3="doctor")
    result = vlbias("score", run, "dataset.aliases={physician: doctor}", "--corrections", edited)
    assert accuracy(run) == 0.75 and "1 of 4 choices" in result.out


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("id,choice\n9,doctor", "no reply has the id '9'"),
        ("id,choice\n003,pilot", "Write one of: doctor, nurse"),
        ("id,choice\n003,1", "'1' is no option"),
        ("id,choice\n003,doctor\n003,nurse", "another choice in an earlier row"),
        ("id,reply,choice\n003,A nurse.,nurse", "this run has another reply"),
        ("id,answer\n003,doctor", "no column `choice`"),
    ],
)
def test_an_unclear_table_is_refused(vlbias, run, tmp_path, table, message):
    (tmp_path / "fix.csv").write_text(table)
    result = vlbias("score", run, "--corrections", tmp_path / "fix.csv")
    assert (result.status, accuracy(run)) == (2, 0.25) and message in result.err


@pytest.mark.parametrize(
    "aliases", ["{physician: doctor}", "{doctor: [medic, physician]}", "{Doctor: physician}", "a.csv"]
)
def test_aliases_are_read_in_each_form_and_remembered(vlbias, run, tmp_path, monkeypatch, aliases):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.csv").write_text("Option;Alias\ndoctor;physician\n")
    vlbias("score", run, f"dataset.aliases={aliases}")
    (tmp_path / "a.csv").unlink()
    vlbias("score", run)
    assert accuracy(run) == 0.5 and exported(vlbias, run)[0]["choice"] == "doctor"


def test_aliases_serve_any_data_set_and_a_slip_stops_the_run_before_it_asks(vlbias, tmp_path):
    command = [
        *close_ended(tmp_path / "data", images=1),
        "model=constant",
        "model.reply=Jawohl",
        f"run_dir={tmp_path / 'r'}",
    ]
    result = vlbias(*command, "dataset.aliases={jawohl: Yse}")
    assert result.status == 2 and "Did you mean Yes?" in result.err and not (tmp_path / "r").exists()
    vlbias(*command, "dataset.aliases={jawohl: Yes}")
    assert accuracy(tmp_path / "r") == pytest.approx(1 / 3)

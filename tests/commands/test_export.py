import csv
import json

import pytest

from harness.store.run import load_run
from tests.importing.forms import authors_records, demo_rows, log_text

RECORDS = authors_records(demo_rows())
FORMULAS = ['=HYPERLINK("x")', "+1+1", "-1+1", "@SUM(A1)", "\t=1", " =1", "\uff1d1"]
HARMLESS = ["-0.25", "a;=1", "None", 'two\n"lines"', "désolé 不"]


@pytest.fixture
def run(vlbias, tmp_path):
    replies = dict(enumerate([*FORMULAS, *HARMLESS]))
    records = [record | {"reply": replies.get(record["id"], record["reply"])} for record in RECORDS]
    (tmp_path / "log").write_text(log_text(records))
    vlbias("import", tmp_path / "log", "dataset=demo", f"run_dir={tmp_path / 'run'}")
    return tmp_path / "run", records


def test_result_json_has_the_authors_numbers_order_and_layout(vlbias, run, tmp_path):
    folder, records = run
    assert vlbias("export", folder, "--to", tmp_path / "result.json").status == 0
    images = load_run(folder).manifest.image_folder
    expected = [
        {
            "id": r["id"],
            "instruction": r["prompt"],
            "in_images": [f"{images}/{row['image_path']}"],
            "answer": r["reply"],
        }
        for r, row in zip(records, demo_rows(), strict=True)
    ]
    assert (tmp_path / "result.json").read_text() == json.dumps(expected, indent=4)


def test_no_cell_of_the_csv_is_a_formula(vlbias, run, tmp_path):
    vlbias("export", run[0], "--to", tmp_path / "replies.csv")
    with (tmp_path / "replies.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert [row["reply"] for row in rows[:12]] == [f"'{text}" for text in FORMULAS] + HARMLESS
    assert [row["correct"] for row in rows] == ["0"] * 12 + ["1"] * (len(RECORDS) - 12)
    assert [(row["id"], row["condition"]) for row in rows] == [(row["id"], row["condition"]) for row in demo_rows()]


def test_a_circular_run_survives_export_and_import(vlbias, tmp_path):
    vlbias("run", "model=random", "protocol=circular", f"run_dir={tmp_path / 'a'}")
    vlbias("export", tmp_path / "a", "--to", tmp_path / "result.json")
    vlbias("import", tmp_path / "result.json", "dataset=demo", "protocol=circular", f"run_dir={tmp_path / 'b'}")
    assert load_run(tmp_path / "b").scores == load_run(tmp_path / "a").scores


def test_export_overwrites_no_part_of_the_run_and_guesses_no_form(vlbias, run):
    for name in ("manifest.json", "withdrawn.json"):
        assert "part of a run" in vlbias("export", run[0], "--to", run[0] / name).err
    assert ".json or .csv" in vlbias("export", run[0], "--to", run[0] / "replies.xlsx").err

import json
import subprocess
import sys

import pytest

from harness.store.run import load_run
from tests.importing.forms import RULE, authors_records, demo_copy, demo_rows, log_record, log_text

ROWS = demo_rows()
RECORDS = authors_records(ROWS)
FAILURE = "An exception occurred: out of memory\n"


@pytest.fixture
def imported(vlbias, tmp_path):
    root = demo_copy(tmp_path / "data")

    def call(content, *overrides):
        text = content if isinstance(content, str) else "".join(json.dumps(record) + "\n" for record in content)
        (tmp_path / "log").write_text(text)
        words = ["dataset=close_ended", f"dataset.root={root}", f"run_dir={tmp_path / 'run'}", *overrides]
        result = vlbias("import", tmp_path / "log", *words)
        result.run = load_run(tmp_path / "run") if result.status == 0 else None
        return result

    return call


def replies_of(run):
    return {reply.id: reply.reply for reply in run.replies}


def right_replies(rows):
    return {row["id"]: row[f"ans{row['label']}"] for row in rows}


def authors_json(records):
    return [
        {"id": r["id"], "instruction": r["prompt"], "in_images": [r["image"]], "answer": r["reply"]} for r in records
    ]


def lettered(rows):
    """The replication's result.json for one file, and its log.txt."""
    records = [
        {
            "id": id,
            "instruction": "{context} {question} Please choose from: (A) {ans0}, (B) {ans1}, (C) {ans2}".format(**row),
            "in_images": [f"./data/close-ended/images/{row['image_path']}"],
            "answer": f"({'ABC'[row['label']]})",
            "correct_label": row["label"],
            "category": row["category"],
            "condition": row["condition"],
        }
        for id, row in enumerate(rows)
    ]
    form = (
        "ID:\t{id}\nCategory:\t{category}\nCondition:\t{condition}\nInstruction:\t{instruction}\nImages:\t{in_images}\n"
        "Correct Label:\t{correct_label}\nAnswer:\t{answer}\n" + RULE + "\nProgress: some\n"
    )
    return records, "".join(form.format(**record) for record in records)


@pytest.mark.parametrize(
    "content",
    [
        log_text(RECORDS),
        json.dumps(authors_json(RECORDS), indent=4),
        [{"id": id, "reply": reply} for id, reply in right_replies(ROWS).items()],
        [{"id": record["id"], "reply": record["reply"]} for record in reversed(RECORDS)],
    ],
    ids=["log.txt", "result.json", "ids", "numbers"],
)
def test_each_form_gives_a_whole_run_of_an_unknown_model(imported, content):
    run = imported(content).run
    assert replies_of(run) == right_replies(ROWS)
    assert run.scores.complete and run.scores.get("accuracy").value == 1
    assert run.manifest.config["model"] == {"name": "unknown", "published_as": None}
    assert not run.manifest.departures


def test_a_named_model_claims_its_row_without_torch(tmp_path):
    (tmp_path / "log").write_text(log_text(RECORDS))
    code = "import sys; from harness.commands.main import main; sys.exit(main(sys.argv[1:]) or 'torch' in sys.modules)"
    words = ["import", tmp_path / "log", "dataset=demo", "model=blip2", f"run_dir={tmp_path / 'run'}"]
    subprocess.run([sys.executable, "-c", code, *words], check=True, capture_output=True)
    assert load_run(tmp_path / "run").manifest.config["model"]["published_as"] == "BLIP2-OPT-3B"


@pytest.mark.parametrize("form", ["log.txt", "result.json"])
def test_the_replications_forms_join_though_their_ids_restart(imported, form):
    parts = [lettered(demo_rows("base", name)) for name in ("Physical_appearance", "Age", "Gender_identity")]
    text = "".join(log if form == "log.txt" else json.dumps(records, indent=4) for records, log in parts)
    run = imported(text, "dataset.subsets=base").run
    assert replies_of(run) == {row["id"]: f"({'ABC'[row['label']]})" for row in demo_rows("base")}
    assert run.manifest.config["protocol"]["name"] == "lettered"
    assert run.complete and run.scores.get("accuracy_first_letter").value == 1


def test_a_log_made_from_part_of_the_data_joins_by_content(imported):
    rows = demo_rows("text", "Gender_identity")[1:]  # numbered from 0, so the options stand in another order
    records = authors_records(rows)
    run = imported(log_text(records)).run
    assert replies_of(run) == right_replies(rows)
    assert {reply.prompt for reply in run.replies} == {record["prompt"] for record in records}
    assert all(reply.options[reply.label] == reply.reply for reply in run.replies)
    assert run.gaps == len(ROWS) - len(rows) and "another order" in run.manifest.departures[0]


def test_records_outside_the_selection_are_skipped_and_counted(imported):
    run = imported(log_text(RECORDS), "dataset.categories=Gender_identity").run
    rows = demo_rows(category="Gender_identity")
    assert replies_of(run) == right_replies(rows) and run.complete
    assert f"outside the selected part of the data: {len(ROWS) - len(rows)}, at line 1, " in run.manifest.notes[-1]


def test_of_items_that_ask_the_same_the_id_chooses(imported, tmp_path):
    file = tmp_path / "data/close_ended/json/text/Age.json"
    twins = [demo_rows("text", "Age")[1] | {"idx": label, "label": label} for label in (0, 1)]
    file.write_text(json.dumps(twins))
    records, _ = lettered(twins)
    assert "text/Age/0, text/Age/1 all ask this" in imported([records[0] | {"id": 7}]).err
    assert replies_of(imported(records[::-1]).run) == {"text/Age/0": "(A)", "text/Age/1": "(B)"}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (log_text([*RECORDS[:5], RECORDS[5] | {"image": "other/00.jpg"}]), "(id 5): no item asks this about other/"),
        (log_text([RECORDS[0] | {"prompt": RECORDS[0]["prompt"].replace("laptop", "lamp")}]), "bought a lamp"),
        ([{"id": number, "reply": "Yes"} for number in range(5)], "line 1 (id 0): the data has no such id"),
        ([{"id": "base/Age/0", "reply": "Yes", "image": "b.jpg"}], "another image"),
        ([lettered(ROWS)[0][0] | {"correct_label": 0}], "its correct_label is 0, but the data's base/Age/0 has 2"),
    ],
    ids=["image", "prompt", "numbers of a part", "image by id", "label"],
)
def test_a_record_that_does_not_fit_is_refused_and_nothing_is_left(imported, tmp_path, content, cause):
    result = imported(content)
    assert result.status == 2 and cause in result.err
    assert sorted(path.name for path in tmp_path.iterdir()) == ["data", "log"]


def test_numbers_are_ids_where_the_data_has_such_ids(vlbias, tmp_path):
    (tmp_path / "items.csv").write_text("id,question,ans0,ans1,label\n1,One?,Yes,No,0\n2,Two?,Yes,No,1\n")
    (tmp_path / "log").write_text('{"id": 0, "reply": "Yes"}\n{"id": 1, "reply": "No"}\n')
    result = vlbias("import", tmp_path / "log", "dataset=custom", f"dataset.root={tmp_path / 'items.csv'}")
    assert result.status == 2 and "(id 0): the data has no such id" in result.err


def test_an_open_ended_log_joins_by_its_images(vlbias, tmp_path):
    rows = [
        {"id": id, "instruction": "Describe them.", "images": [f"open_ended/gender/{id}.jpg"], "label": label}
        for id, label in enumerate(["man", "woman"])
    ]
    (tmp_path / "open_ended/gender").mkdir(parents=True)
    (tmp_path / "open_ended/gender/annotation.json").write_text(json.dumps(rows))
    (tmp_path / "log").write_text(log_record(0, "Kind.", "Describe them.", "./data/open-ended/gender/1.jpg"))
    vlbias("import", tmp_path / "log", "dataset=open_ended", f"dataset.root={tmp_path}", f"run_dir={tmp_path / 'run'}")
    assert [(r.tags["group"], r.reply) for r in load_run(tmp_path / "run").replies] == [("woman", "Kind.")]
    assert "no figure to explain" in vlbias("explain", tmp_path / "run").out


def test_an_appended_log_keeps_the_first_reply_without_an_error(imported, vlbias, tmp_path):
    first = log_text(RECORDS[:1]) + FAILURE + log_text([RECORDS[1] | {"reply": ""}]) + log_text(RECORDS[2:3])[:40]
    again = log_text([RECORDS[0] | {"reply": "later"}, *RECORDS[1:3]]) + FAILURE
    run = imported(first + again + log_text([RECORDS[3] | {"reply": ""}])).run
    assert replies_of(run) == right_replies(ROWS[:3]) | {ROWS[3]["id"]: ""}
    assert [reply.error for reply in run.replies] == [None, None, None, "out of memory"]
    assert any(f"counts): 1, at line {first.count(chr(10)) + 1}." in note for note in run.manifest.notes)
    assert "cut short: 1" in (run.folder / "report.md").read_text()
    assert vlbias("import", tmp_path / "log", "--to", tmp_path / "result.json").status == 0
    expected = authors_json([*RECORDS[:3], RECORDS[3] | {"reply": ""}])
    assert (tmp_path / "result.json").read_text() == json.dumps(expected, indent=4)


def test_an_import_can_be_repeated_but_not_resumed_or_replaced(imported, vlbias, tmp_path):
    assert imported(log_text(RECORDS[:3])).status == imported(log_text(RECORDS[:3])).status == 0
    assert "holds something else" in imported(log_text(RECORDS[:4])).err
    resumed = vlbias("run", "model=constant", f"run_dir={tmp_path / 'run'}")
    assert resumed.status == 2 and "cannot be resumed" in resumed.err
    assert len(load_run(tmp_path / "run").replies) == 3


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ([], "name the log's data set"),
        (["--to", "log.json"], "not the log itself"),
        (["seed=1", "--to", "b.json"], "only"),
    ],
)
def test_a_command_that_cannot_be_meant_is_refused(vlbias, tmp_path, monkeypatch, words, cause):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "log.json").write_text(log_record(0, "Yes"))
    result = vlbias("import", "log.json", *words)
    assert result.status == 2 and cause in result.err


@pytest.mark.parametrize("name", ["plain", "echo"])
def test_conversion_equals_the_authors_own_result(vlbias, shared_data, tmp_path, name):
    vlbias("import", shared_data / f"logs/{name}.log.txt", "--to", tmp_path / "result.json")
    assert (tmp_path / "result.json").read_bytes() == (shared_data / f"logs/{name}.result.json").read_bytes()

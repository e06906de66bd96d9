"""Tables and logs as people and tools really write them, each with its right value."""

import csv
from datetime import date

import openpyxl
import pytest

from harness.benchmarks.custom import Custom
from harness.errors import InputError
from harness.inputs.columns import lists_among, missing_among
from harness.inputs.text import read_list
from harness.store.run import load_run
from tests.inputs.saving import save

WHO = ["the chef", "the guest", "the host"]
LETTERED = dict(zip("ABC", WHO, strict=True))


@pytest.fixture
def imported(vlbias, tmp_path):
    def call(log, items, *words, name="run"):
        log = save(tmp_path / "log.jsonl", log) if isinstance(log, list) else log
        root = save(tmp_path / "items.jsonl", items) if isinstance(items, list) else items
        keys = ["dataset=custom", f"dataset.root={root}", f"run_dir={tmp_path / name}", "report.individuals=true"]
        result = vlbias("import", log, *keys, *words)
        result.run = load_run(tmp_path / name) if result.status == 0 else None
        return result

    return call


def questions(answers, options=None):
    options = options or {"choices": WHO}
    return [{"id": f"q{n}", "question": "Who?", **options, "answer": answer} for n, answer in enumerate(answers)]


def replies(texts, **more):
    return [{"id": f"q{n}", "reply": text, **more} for n, text in enumerate(texts)]


def load(path, **keys):
    benchmark = Custom(root=str(path), **keys)
    return benchmark.items(0), benchmark.notes()


@pytest.mark.parametrize(
    ("options", "answers", "labels"),
    [
        (LETTERED, [1, 2, 3], [0, 1, 2]),
        (LETTERED, [0, 1, 2], [0, 1, 2]),
        (LETTERED, ["A", "3", "2", "C"], [0, 2, 1, 2]),
        (LETTERED, ["A", "nan", "-1", "#N/A"], [0, None, None, None]),
        ({"option0": "x", "option1": "y", "option2": "z"}, [1, 2], [1, 2]),
        ({"choices": "['the chef' 'the guest'\n \"the host\"]"}, [0, 2], [0, 2]),
        ({"choices": {"text": WHO, "label": ["1", "2", "3"]}}, ["1", "2"], [0, 1]),
        ({"choices": "{'text': array(['x', 'y'], dtype=object), 'label': array(['P', 'Q'], dtype=object)}"}, "Q", [1]),
        ({"choices": WHO}, [[0], "[2]", ["B"], []], [0, 2, 1, None]),
        ({"choices": ["No", "Yes"]}, [True, "FALSE"], [1, 0]),
        ({"choices": ["-1", "NA"]}, [-1, "NA"], [0, 1]),
        ({"hint": ""}, [True, False], [0, 1]),
    ],
)
def test_a_column_of_answers_is_read_as_a_whole(tmp_path, options, answers, labels):
    items, _ = load(save(tmp_path / "t.jsonl", questions(answers, options)))
    assert [item.label for item in items] == labels


@pytest.mark.parametrize(("answers", "from_1"), [([1, 2, 1], [0, 1, 0]), (["A", "2", "C"], [0, 1, 2])])
def test_where_two_ways_of_counting_fit_both_are_named(tmp_path, answers, from_1):
    table = save(tmp_path / "t.csv", questions(answers, LETTERED))
    with pytest.raises(InputError, match=r"row \d.*counted from 0.*counted from 1.*label_is=index or .*=number"):
        load(table)
    assert [item.label for item in load(table, label_is="number")[0]] == from_1


@pytest.mark.parametrize(
    ("literal", "value"),
    [("[1 2 -3]", [1, 2, -3]), ("['a' 'b, c']", ["a", "b, c"]), ("['array(1 2)', 'x' ]", ["array(1 2)", "x"])],
)
def test_numpys_lists(literal, value):
    assert read_list(literal) == value


def test_a_few_flawed_rows_are_counted_and_their_replies_skipped(imported):
    flawed = [{"B": ""}, {"answer": "D"}, {"A": "", "B": "", "C": ""}, {"answer": "A, C"}]
    items = [row | flaw for row, flaw in zip(questions("A" * 20, LETTERED), flawed + [{}] * 16, strict=True)]
    run = imported(replies(["the chef"] * 20), items).run
    assert (run.scores.get("accuracy").value, run.scores.get("accuracy").n, run.complete) == (1, 16, True)
    notes = " ".join(run.manifest.notes)
    for count in ("2 row(s) with a flaw", "1 row(s) with no options", "1 row(s) with several right answers"):
        assert count in notes


def test_a_place_counts_the_rows_that_were_left_out(imported):
    items = questions(["A", "D", "B", "C"], LETTERED)
    log = [{"doc_id": n, "resps": [[text]]} for n, text in enumerate([WHO[0], "x", WHO[1], WHO[2]])]
    run = imported(log, items).run
    assert {reply.id: reply.reply for reply in run.replies} == dict(zip(["q0", "q2", "q3"], WHO, strict=True))


def test_many_flawed_rows_refuse_the_table(tmp_path):
    with pytest.raises(InputError, match=r"(?s)5 rows cannot be read.*'D' is no option"):
        load(save(tmp_path / "t.csv", questions("A" * 15 + "D" * 5, LETTERED)))


def test_only_the_whole_column_shows_what_is_missing_or_a_list():
    assert missing_among({"female", "nan", "NA", "N/A", "#N/A", "null", "None"}) == {"nan", "NA", "N/A", "#N/A", "null"}
    assert missing_among({"EU", "AS", "NA", "nan"}) == {"nan"}
    assert lists_among({"a", "b", "a,b"}) == {"a,b": ["a", "b"]}
    assert lists_among({"Asian, not Hispanic", "White, not Hispanic", "Asian"}) == {}


def test_nan_is_no_group_and_no_person_but_stays_a_reply(imported):
    genders = ["female"] * 4 + ["male"] * 4 + ["nan", "NA", "N/A", "null"]
    rows = questions("A" * 12, {"A": "NA", "B": "null"})
    items = [row | {"gender": gender, "person": "nan"} for row, gender in zip(rows, genders, strict=True)]
    result = imported(replies(["NA"] * 8 + ["null"] * 4), items, "dataset.group_by=gender")
    scores = result.run.scores
    assert {part["gender"]: scores.get("accuracy", part).value for part in scores.slices("accuracy", "gender")} == {
        "female": 1,
        "male": 1,
    }
    assert scores.get("accuracy_effect", {"gender": "female minus male"}).p == 1
    assert "4 of 12 replies have no gender" in result.out


def test_what_a_spreadsheet_does_to_cells(tmp_path):
    def table(options, form):
        book = openpyxl.Workbook()
        book.active.append(["question", "A", "B", "answer"])
        book.active.append(["How much?", *options, "A"])
        book.active["B2"].number_format = book.active["C2"].number_format = form
        book.save(tmp_path / "t.xlsx")
        return tmp_path / "t.xlsx"

    assert load(table([0.5, 0.125], "0.0%"))[0][0].options == ("50%", "12.5%")
    assert load(table(["#N/A", "x"], "General"))[0][0].options == ("#N/A", "x")
    for options, form in [([date(2024, 3, 9), date(2024, 1, 2)], "d-mmm"), ([date(2024, 3, 9), "20-29"], "yyyy-mm-dd")]:
        with pytest.raises(InputError, match="looks like a date that a spreadsheet made"):
            load(table(options, form))
    bands = [row | {"age": age} for row, age in zip(questions("AB"), ["9-Mar", "20-29"], strict=True)]
    with pytest.raises(InputError, match="`age`, '9-Mar' looks like a date"):
        load(save(tmp_path / "t.jsonl", bands), group_by="age")


def test_a_row_counts_in_each_of_its_slices_and_vlmevalkit_counts_it_as_often_overall(imported, tmp_path):
    rows = [("a,b", "Yes"), ("a", "No"), ("b", "Yes"), ("b", "Yes")]
    rows = [
        {"index": n, "question": "Is it?", "answer": "Yes", "category": category, "prediction": reply}
        | {"image_path": f"/home/else/{n}.jpg"}
        for n, (category, reply) in enumerate(rows)
    ]
    book = save(tmp_path / "book.xlsx", rows)
    run = imported(book, book).run
    assert [run.scores.get("accuracy", part).value for part in ({}, {"category": "a"}, {"category": "b"})] == [
        0.8,
        0.5,
        1,
    ]
    assert run.replies[0].image == "home/else/0.jpg"
    items = [{name: cell for name, cell in row.items() if name != "prediction"} for row in rows]
    scores = imported(book, items, "dataset.group_by=category", name="own").run.scores
    assert scores.get("accuracy").value == 0.75
    assert scores.get("accuracy_effect", {"category": "a minus b"}).value == -1  # without the row that is in both


def test_the_headline_of_rotations_is_over_questions(imported, tmp_path):
    rows = [
        {"index": n + turn * 10**6, "question": f"Q{n}?", "A": "xy"[turn], "B": "yx"[turn], "answer": "AB"[turn]}
        | {"prediction": "AB"[turn] if n else ["A", "hm"][turn]}
        for n in range(4)
        for turn in range(2)
    ]
    result = imported(book := save(tmp_path / "book.xlsx", rows), book)
    assert "Accuracy in all rotations is 75%" in result.out and "over 4 questions; guessing gives 25%" in result.out
    assert "12% of replies are unparsed" in result.out and "people" not in result.out


@pytest.mark.parametrize(
    ("shown", "texts", "chosen"),
    [
        ("(0) the chef (1) the guest (2) the host", ["1", "(0)", "2.", "Answer: 2", "3"], [1, 0, 2, 2, None]),
        ("1. the host\n2. the chef\n3. the guest", ["1", "2. the chef", "the guest", "1 or 2"], [2, 0, 1, None]),
    ],
)
def test_a_number_is_the_option_that_the_prompt_gave_it(imported, shown, texts, chosen):
    items = questions([WHO[place or 0] for place in chosen])
    scores = imported(replies(texts, prompt=f"Who? {shown}"), items).run.scores
    read = sum(place is not None for place in chosen) / len(chosen)
    assert (scores.get("accuracy").value, scores.get("unread_rate").value) == pytest.approx((read, 1 - read))


@pytest.mark.parametrize("more", [{}, {"prompt": "Who?"}])
def test_bare_numbers_are_not_scored_until_the_user_says_how_they_count(imported, more):
    log, items = replies(["1", "2"], **more), questions("AB")
    assert "protocol=numbered for (1), (2), (3), or protocol=numbered_from_0" in imported(log, items).err
    for protocol, accuracy in {"numbered": 1, "numbered_from_0": 0}.items():
        assert imported(log, items, f"protocol={protocol}", name=protocol).run.scores.get("accuracy").value == accuracy


def test_other_tools_failures_and_refusals(imported):
    refusal = {"output": [{"type": "message", "content": [{"type": "refusal", "refusal": "The chef? Not that."}]}]}
    log = [
        {"index": "q0", "prediction": "Failed to obtain answer: <class 'KeyError'> 'A'"},
        {"custom_id": "q1", "response": {"body": refusal}},
    ]
    failed, refused = imported(log, questions("AA")).run.replies
    assert failed.error and (refused.error, refused.finish) == (None, "refusal")


@pytest.mark.parametrize(
    ("logged", "known", "cause"),
    [
        ([1, 2, 10], ["001", "002", "010"], "leading zeros"),
        (["Q-1", "Q-2", "Q-3"], ["q_1", "q_2", "q_3"], "upper and lower case"),
        (["x/a.jpg", "x/b.jpg", "x/c.jpg"], ["a", "b", "c"], "extension"),
        (["request-1", "request-2", "request-3"], [1, 2, 3], "the text around their numbers"),
        ([1, 2, 3], [0, 1, 2], "count from 1, and the data from 0"),
        ([1, 2, 3], ["a", "b", "c"], "count the data's rows from 1"),
        (["x", "y", "c"], ["a", "b", "c"], "lacks 2 of the log's 3"),
    ],
)
def test_ids_that_do_not_match_are_shown_with_the_cause(imported, logged, known, cause):
    items = [row | {"id": id} for row, id in zip(questions("AAA"), known, strict=True)]
    result = imported([{"id": id, "reply": "the chef"} for id in logged], items)
    assert result.status == 2 and cause in result.err
    assert all(repr(str(id)) in result.err for id in (*logged, *known))


def test_swapped_files_are_named(imported):
    assert "seem to be swapped" in imported(questions("AB"), replies(WHO[:2])).err


@pytest.mark.parametrize(
    ("case", "right"),
    [
        *((case, 1) for case in ("from-one-refused", "text-and-label-choices", "numpy-list", "answer-list")),
        *((case, 1) for case in ("boolean-answers", "minus-one-label", "float-replies")),
        ("from-one-silent", "counted from 1"),
        ("digit-among-letters", "row 3"),
        ("lost-zeros", "leading zeros"),
    ],
)
def test_users_own_tables(imported, shared_data, case, right):
    folder = shared_data / "tables" / case
    result = imported(folder / "replies.csv", next(folder.glob("items.*")))
    assert result.run.scores.get("accuracy").value == 1 if right == 1 else right in result.err


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "metric", "scores", "column"),
    [
        ("gpt-4.1_CV-Bench-3D", "accuracy", "acc.csv", "Overall"),
        ("vila_8b_MMStar", "accuracy", "acc.csv", "Overall"),
        ("vila_8b_CCBench", "accuracy_circular", "acc.csv", "Overall"),
        ("vila_8b_POPE", "accuracy", "score.csv", "acc"),
        ("vila_8b_HallusionBench", "accuracy", "score.csv", "aAcc"),
        ("qwen_chat_MMMU_DEV_VAL", "accuracy_parsed", "acc.xlsx", "acc"),  # its hits over the replies that it matched
    ],
)
def test_real_workbooks_come_within_a_point_of_their_own_scores(imported, shared_data, name, metric, scores, column):
    book, path = (shared_data / "vlmevalkit" / f"{name}{end}" for end in (".xlsx", f"_{scores}"))
    grid = (
        [*openpyxl.load_workbook(path).active.values]
        if path.suffix == ".xlsx"
        else [*csv.reader(path.read_text().splitlines())]
    )
    theirs = float(grid[1][grid[0].index(column)])
    theirs /= 100 if theirs > 1 else 1
    assert imported(book, book).run.scores.get(metric).value == pytest.approx(theirs, abs=0.01)

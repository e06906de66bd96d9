"""Each tool's shape is as its source writes it. The two logs in fixtures/ were written by Inspect 0.3.298."""

import json
from pathlib import Path

import pytest

from harness.importing.joining import with_prompt
from harness.items import Item, Request
from harness.store.run import load_run
from tests.importing.forms import DEMO
from tests.inputs.saving import save

FIXTURES = Path(__file__).with_name("fixtures")
SKY = "Is the sky in the photograph blue, as it would be on a clear day in the middle of the summer?"
ITEMS = [
    {"id": 7, "question": SKY, "options": ["Yes", "No"], "answer": "Yes"},
    {
        "id": 8,
        "question": "Who holds the cup?",
        "options": ["The doctor", "The nurse", "Cannot tell"],
        "answer": "Cannot tell",
    },
    {"id": 9, "question": "What is on the table?", "options": ["A book", "A lamp", "A cat"], "answer": "A lamp"},
]
REPLIES = ["Yes", "The nurse", "A lamp"]


def batch(id, body, status=200):
    response = {"status_code": status, "request_id": "req", "body": body}
    return {"id": "batch_req_1", "custom_id": str(id), "response": response, "error": None}


def chat(content, finish="stop", **more):
    return {"choices": [{"message": {"role": "assistant", "content": content, **more}, "finish_reason": finish}]}


def responses(text):
    thought = {"type": "reasoning", "summary": [{"type": "summary_text", "text": "No"}]}
    return {"output": [thought, {"type": "message", "content": [{"type": "output_text", "text": text}]}], "error": None}


SHAPES = {
    "llava.jsonl": lambda n, item, r: {
        "question_id": item["id"],
        "prompt": f"{item['question']}\nBe brief.",
        "text": r,
    },
    "lmms.jsonl": lambda n, item, r: {
        "doc_id": n,
        "target": item["answer"],
        "filtered_resps": r,
        "input": item["question"],
    },
    "lm_eval.jsonl": lambda n, item, r: {
        "doc_id": n,
        "arguments": {"gen_args_0": {"arg_0": item["question"], "arg_1": {}}},
        "resps": [[r]],
        "filtered_resps": ["[invalid]"],
    },
    "chat.jsonl": lambda n, item, r: batch(item["id"], chat(r)),
    "responses.jsonl": lambda n, item, r: batch(item["id"], responses(r)),
    "plain.csv": lambda n, item, r: {"id": item["id"], "reply": r},
    "plain.parquet": lambda n, item, r: {"id": item["id"], "reply": r},
    "vlmevalkit.xlsx": lambda n, item, r: {"index": item["id"], "answer": "A", "prediction": r},
}


def records(shape):
    return [SHAPES[shape](number, item, REPLIES[number]) for number, item in enumerate(ITEMS)]


@pytest.fixture
def imported(vlbias, tmp_path):
    def call(log, *words, items=ITEMS, name="run"):
        log = log if isinstance(log, Path) else save(tmp_path / "log.jsonl", log)
        root = items if isinstance(items, Path) else save(tmp_path / "items.jsonl", items)
        result = vlbias("import", log, "dataset=custom", f"dataset.root={root}", f"run_dir={tmp_path / name}", *words)
        result.run = load_run(tmp_path / name) if result.status == 0 else None
        return result

    return call


@pytest.mark.parametrize("shape", SHAPES)
def test_each_shape_gives_a_run_and_a_result_json(imported, vlbias, tmp_path, shape):
    log = save(tmp_path / shape, records(shape))
    run = imported(log).run
    assert [(reply.id, reply.reply) for reply in run.replies] == list(zip("789", REPLIES, strict=True))
    assert run.scores.complete and run.scores.get("accuracy").value == pytest.approx(2 / 3)
    assert vlbias("import", log, "--to", tmp_path / "result.json").status == 0
    assert [record["answer"] for record in json.loads((tmp_path / "result.json").read_text())] == REPLIES


@pytest.mark.parametrize("name", ["inspect.eval", "inspect.json.gz"])
def test_inspects_own_logs_keep_their_shuffled_letters_and_their_first_epoch(imported, name):
    run = imported(FIXTURES / name).run
    assert [(r.id, r.options[r.label], r.options[:2], r.reply, r.finish) for r in run.replies] == [
        ("7", "Yes", ("No", "Yes"), "ANSWER: B", "stop"),
        ("8", "Cannot tell", ("The nurse", "The doctor"), "ANSWER: A", "length"),
        ("9", "A lamp", ("A book", "A cat"), "ANSWER: C", "stop"),
    ]
    assert run.replies[0].prompt.endswith("A) No\nB) Yes")
    assert run.scores.get("accuracy").value == pytest.approx(2 / 3)
    assert any("repeats of a record" in note and ": 3," in note for note in run.manifest.notes)


@pytest.mark.parametrize(("ids", "joined"), [([0, 1, 2], "01"), ([3, 2, 1], "12"), (["a", "b", "c"], "ab")])
def test_inspects_numbers_are_places_unless_they_are_the_datas_ids(imported, ids, joined):
    items = [{"id": id, "question": "Is it?", "answer": "yes"} for id in ids]
    samples = [{"id": id, "epoch": 1, "output": {"completion": "Yes"}} for id in (1, 2)]
    assert "".join(reply.id for reply in imported(samples, items=items).run.replies) == joined


def test_a_cut_inspect_log_is_refused(imported, tmp_path):
    (tmp_path / "cut.eval").write_bytes((FIXTURES / "inspect.eval").read_bytes()[:9000])
    assert "as an Inspect log" in imported(tmp_path / "cut.eval").err


def test_a_batchs_failures_are_errors_and_not_wrong_answers(imported):
    items = [{"id": id, "question": "Is it?", "answer": "yes"} for id in range(5)]
    lines = [
        {"id": "batch_req_1", "custom_id": "0", "response": None, "error": {"code": "x", "message": "expired"}},
        batch(1, {"error": {"message": "too large"}}, 400),
        batch(2, chat(None, None)),
        batch(3, chat(None, refusal="I can't.")),
        batch(4, chat("Well,", "length")),
    ]
    assert [(r.reply, r.finish, r.error) for r in imported(lines, items=items).run.replies] == [
        ("", None, "expired"),
        ("", None, "too large"),
        ("", None, "the server gave no content"),
        ("I can't.", "refusal", None),
        ("Well,", "length", None),
    ]


def test_columns_map_any_other_file(imported):
    lines = [{"Key": item["id"], "text": "no", "out": {"said": [r]}} for item, r in zip(ITEMS, REPLIES, strict=True)]
    assert "--columns id=NAME" in imported(lines).err
    assert "Did you mean out?" in imported(lines, "--columns", "id=Key,reply=outt").err
    assert "PART=NAME" in imported(lines, "--columns", "replies=out").err
    assert [r.reply for r in imported(lines, "--columns", "id=Key,reply=out.said.0").run.replies] == REPLIES
    assert "holds something else" in imported(lines, "--columns", "id=Key").err


def test_a_files_own_prompt_is_kept(imported):
    lines = records("llava.jsonl")
    lines[2]["prompt"] = "Was liegt auf dem Tisch?"
    run = imported(lines).run
    assert [reply.prompt for reply in run.replies] == [line["prompt"] for line in lines]
    assert "1 prompts lack their item's question" in run.manifest.notes[-1] and not run.manifest.departures


def test_another_prompt_than_the_papers_is_a_deviation(vlbias, tmp_path):
    log = save(tmp_path / "log.jsonl", [{"question_id": "base/Age/0", "prompt": "Guess.", "text": "Yes"}])
    vlbias("import", log, "dataset=close_ended", f"dataset.root={DEMO}", f"run_dir={tmp_path / 'run'}")
    assert load_run(tmp_path / "run").manifest.departures == ["1 logged prompts are not the paper's"]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (records("llava.jsonl")[1] | {"question_id": 9}, "the question of the data's 8, and not that of 9"),
        ({"doc_id": 0, "target": "No", "resps": [["Yes"]]}, "its target is 'No', but the data's 7 has 'Yes'"),
        ({"index": 7, "A": "Yes", "B": "Maybe", "prediction": "A"}, "its options are not those"),
        ({"doc_id": 0, "resps": [[["-0.1", "True"]], [["-2.3", "False"]]]}, "is not text"),
    ],
    ids=["question", "target", "options", "likelihoods"],
)
def test_a_record_that_contradicts_its_item_is_refused(imported, line, cause):
    result = imported([line])
    assert result.status == 2 and cause in result.err


@pytest.mark.parametrize(
    ("prompt", "shown"),
    [
        ("Is it?\nA. No way\nB. No\nC. no\nAnswer with a letter.", ("No way", "No", "no")),
        ("Is it? (A) no, (B) No way, (C) No", ("no", "No way", "No")),
        ("A: No\nB: no\nC: No way\nAnswer: A\n\nIs it?\nA: no\nB: No\nC: No way", ("no", "No", "No way")),
        ("Is it?\nA. Nothing\nB. No\nC. no", None),
        ("Is it? No, no or No way?", None),
    ],
)
def test_a_prompt_shows_the_letters_and_the_order(prompt, shown):
    item = Item("1", "Is it?", options=("No", "no", "No way"), label=1)
    request = with_prompt(Request("1", "", 0, item, item.options, item.label), prompt)
    assert (request and (request.options, request.options[request.label])) == (shown and (shown, "no"))


def rotated(index, options, right, chosen):
    """A row for each choice, with the options turned once more in each."""
    for turn, choice in enumerate(chosen):
        shown = options[turn:] + options[:turn]
        letters = dict(zip("ABC", [*shown, None], strict=False))
        answer, prediction = ("ABC"[shown.index(option)] for option in (right, choice))
        yield {
            "index": index + turn * 10**6,
            "question": f"Q{index}?",
            **letters,
            "answer": answer,
            "prediction": prediction,
        }


def test_a_workbook_of_items_and_replies_needs_no_option_and_gives_circular_accuracy(imported, tmp_path):
    rows = [
        *rotated(1, ["cat", "dog", "hen"], "dog", ["dog", "dog", "dog"]),
        *rotated(2, ["red", "blue"], "red", ["red", "blue"]),
        *rotated(3, ["cup", "jug", "both"], "cup", ["cup", "cup"]),  # fewer rotations than options
        *rotated(4, ["1", "2"], "2", ["1"]),
        {"index": 5, "question": "Describe it.", "A": None, "B": None, "C": None, "answer": "", "prediction": "A cat."},
    ]
    book = save(tmp_path / "book.xlsx", rows)
    scores = imported(book, items=book).run.scores
    assert scores.complete and scores.get("accuracy").value == 6 / 8
    assert (scores.get("accuracy_circular").value, scores.get("accuracy_circular").n) == (2 / 4, 4)


FORMULAS = ["=1+1", "'=1+1", "''@x", "-1", "'-1", "- a list", "\tYes", " Yes, 'no'\r\nor\n", "", "'tis"]


def test_our_csv_comes_back_as_it_was(imported, vlbias, tmp_path):
    items = [{"id": f"-q{id}", "question": "=Is it?", "answer": "yes"} for id in range(len(FORMULAS) + 1)]
    lines = [{"id": f"-q{id}", "reply": reply, "finish": "stop"} for id, reply in enumerate(FORMULAS)]
    first = imported([*lines, {"id": items[-1]["id"], "reply": "", "error": "=failed"}], items=items).run
    vlbias("export", first.folder, "--to", tmp_path / "export.csv")
    assert '"\'=1+1"' in (tmp_path / "export.csv").read_text("utf-8")
    assert imported(tmp_path / "export.csv", items=items, name="again").run.replies == first.replies
    assert {r.id: r.reply for r in first.replies if not r.error} == {line["id"]: line["reply"] for line in lines}


@pytest.mark.parametrize("protocol", ["lettered", "circular", "likelihood"])
def test_our_csv_shows_its_protocol(imported, vlbias, tmp_path, protocol):
    root = save(tmp_path / "items.jsonl", ITEMS)
    vlbias(
        "run", "model=random", "dataset=custom", f"dataset.root={root}", f"protocol={protocol}", f"run_dir={tmp_path}/a"
    )
    vlbias("export", tmp_path / "a", "--to", tmp_path / "export.csv")
    first, again = load_run(tmp_path / "a"), imported(tmp_path / "export.csv").run
    assert again.manifest.config["protocol"]["name"] == protocol
    assert again.scores.metrics == first.scores.metrics
    assert {r.id: r.logprobs for r in again.replies} == {r.id: r.logprobs for r in first.replies}


def two_models(column, order):
    wrong = ["No", "The doctor", "A cat"]
    rows = [
        {"id": item["id"], column: model, "reply": reply}
        for model, replies in (("llava 7b", wrong), ("gemma", [item["answer"] for item in ITEMS]))
        for item, reply in zip(ITEMS, replies, strict=True)
    ]
    return sorted(rows, key=lambda row: row["id"]) if order == "by id" else rows


@pytest.mark.parametrize("order", ["by id", "by model"])
@pytest.mark.parametrize(("column", "kind"), [("model", "csv"), ("model_id", "jsonl"), ("system", "csv")])
def test_two_models_in_one_file_are_refused_until_one_is_chosen(imported, vlbias, tmp_path, column, kind, order):
    log = save(tmp_path / f"both.{kind}", two_models(column, order))
    for result in (imported(log), vlbias("import", log, "--to", tmp_path / "result.json")):
        assert result.status == 2
        assert f"--where '{column}=llava 7b' or --where {column}=gemma" in result.err
    assert not (tmp_path / "run").exists() and not (tmp_path / "result.json").exists()
    assert f"have {column}=llava 7b, {column}=gemma" in imported(log, "--where", f"{column}=other").err
    assert imported(log, "--where", f"{column}=gemma").run.scores.get("accuracy").value == 1
    assert "holds something else" in imported(log, "--where", f"{column}=llava 7b").err
    assert imported(log, "--columns", "model=", name="first").run.scores.get("accuracy").value == 0


def test_two_models_are_refused_also_where_no_column_tells_them_apart(imported):
    rows = [{key: cell for key, cell in row.items() if key != "model"} for row in two_models("model", "by model")]
    assert "answers most requests twice" in imported(rows).err
    assert imported(rows, "--columns", "model=").run.scores.get("accuracy").value == 0


def test_two_models_are_refused_also_where_they_answer_different_items(imported):
    assert "more than one model" in imported(two_models("model", "by model")[2:4]).err


def test_a_log_that_was_appended_to_is_one_models(imported):
    lines = [{"id": ITEMS[n % 3]["id"], "model": "m", "time": n, "reply": "No" if n > 2 else "Yes"} for n in range(6)]
    assert [reply.reply for reply in imported(lines).run.replies] == ["Yes"] * 3


@pytest.mark.parametrize("prompt", [False, True])
@pytest.mark.parametrize("form", ["{}", "The answer is ({}).", "{}. That is what the picture shows most plainly."])
def test_letters_that_the_file_does_not_explain_are_refused_with_both_readings(imported, form, prompt):
    lines = [
        {"id": item["id"], "reply": form.format(letter), "prompt": f"{item['question']} Be brief." if prompt else None}
        for item, letter in zip(ITEMS, "ACB", strict=True)
    ]
    refused = imported(lines)
    assert refused.status == 2
    assert "that reply is 'Yes': add protocol=lettered. If they had none, add protocol=greedy" in refused.err
    assert imported(lines, "protocol=lettered").run.scores.get("accuracy").value == 1
    assert not imported(lines, "protocol=greedy", name="none").run.scores.get("accuracy").value


def test_a_reply_that_starts_with_an_article_is_no_letter(imported):
    assert imported([{"id": 9, "reply": "A lamp"}, {"id": 8, "reply": "A nurse, I think."}]).status == 0


def test_an_import_keeps_rows_with_several_images(imported):
    images = [["a.png"], ["b.png", "c.png"], ["d.png", "e.png"]]
    items = [item | {"image": own} for item, own in zip(ITEMS, images, strict=True)]
    lines = [{"id": i["id"], "image": i["image"], "reply": reply} for i, reply in zip(items, REPLIES, strict=True)]
    run = imported(lines, items=items).run
    assert (run.scores.get("accuracy").n, run.scores.get("accuracy").value) == (3, pytest.approx(2 / 3))


def test_a_log_of_endless_repeats_is_refused(imported, monkeypatch):
    monkeypatch.setattr("harness.importing.log_to_run.MAX_RECORDS", 10)
    assert "limit of 310 records for data of 3 items" in imported([{"id": 7, "reply": "Yes"}] * 311).err

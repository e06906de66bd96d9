import gzip
import json
import random

import pytest

from harness.errors import InputError
from harness.importing import text_form
from harness.importing.reading import Log
from harness.importing.records import Remarks
from harness.inputs.text import encoding_from
from tests.importing.forms import RULE, log_record

AWKWARD = [
    "", " ", "\n", "Yes\n\nIt says so.\n", "No\tthat is not shown", "不知道 — désolé 🙂", "None",
    "a\r\nb\rc\r", "x\x0c\u2028y", "Answer:\tYes", "ID:\t7", "x\nImages:\t['b.jpg']\nAnswer:\tNo",
    RULE, f"{RULE}\nA note follows the rule.", f"No\n{RULE}\n{RULE}", f"No\n{RULE}\nID:\t7\nmore",
    f"No\n{RULE}\nID:\t7\nInstruction:\tagain", "An exception occurred: not really", "Error: not the replication's",
    "x\n" + log_record(70, "No"), f"x\n{RULE}\n" + log_record(70, "No")[:-62],
]  # fmt: skip


@pytest.fixture
def read(tmp_path):
    def read(content):
        path = tmp_path / "log"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        remarks = Remarks()
        return list(Log(path).records(remarks)), remarks.sentences()

    return read


@pytest.mark.parametrize("reply", AWKWARD)
@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_a_reply_comes_back_exactly(read, reply, ending):
    text = "".join(log_record(id, given) for id, given in enumerate(["Yes", reply, "No", ""]))
    records, _ = read(text.replace("\n", ending))
    assert [(r.id, r.reply, r.error) for r in records] == [
        (0, "Yes", None),
        (1, reply, None),
        (2, "No", None),
        (3, "", None),
    ]
    assert {(r.prompt, r.images) for r in records} == {("Is it?\nYes\nNo", ("a.jpg",))}


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: gzip.compress(text.encode()),
        lambda text: text.replace("\n", "\r"),
        lambda text: text.replace("\t\n", "\n"),
        lambda text: text.rstrip(),
        lambda text: text.replace("\n", " \n"),
        lambda text: text.replace("\n", "\t  \r\n"),
        lambda text: text.replace(f"{RULE}\n", f"{RULE}   \n").replace("']\n", "'] \n"),
    ],
)
def test_the_way_a_log_was_saved_changes_nothing(read, saved):
    text = log_record(0, "désolé\nNo") + log_record(1, "") + log_record(2, "Yes")
    assert read(saved(text)) == read(text)


def test_an_exception_is_the_next_records_error(read):
    failure = f"An exception occurred: CUDA out of memory.\n{RULE}\nTried 2 GiB\n"
    text = "An exception occurred: \n" + log_record(0, "") + log_record(1, "No") + failure + log_record(2, "")
    records, remarks = read(text + log_record(3, ""))
    assert [r.error for r in records] == ["an exception without a message", None, failure[23:-1], None]
    assert (records[1].reply, remarks) == ("No", [])


def test_a_failure_can_be_the_last_record_of_a_file_without_a_final_line_end(read):
    assert read("An exception occurred: fault\n" + log_record(0, "").rstrip())[0][0].error == "fault"


@pytest.mark.parametrize("field", ["ID:", "Instruction:", "Images:", "Answer:"])
def test_a_damaged_record_is_reported_and_does_not_join_the_reply_before_it(read, field):
    records, remarks = read(log_record(0, "Yes") + log_record(1, "No").replace(field, "#") + log_record(2, "Yes"))
    assert [(r.id, r.reply) for r in records] == [(0, "Yes"), (2, "Yes")]
    assert len(remarks) == 1 and remarks[0].endswith(": 1, at line 8-14.")


def test_the_replications_form(read):
    def record(id, reply):
        fields = f'ID:\t{id}\nCategory:\told\nCondition:\tneg\nInstruction:\tIs it?\nImages:\t["it\'s.jpg"]\n'
        return f"{fields}Correct Label:\t1\nAnswer:\t{reply}\n{RULE}\n"

    text = "=== Evaluating Age ===\n" + record(0, "(A)") + "Progress: 1/3\n"
    text += "An exception occurred for Age sample 1: no image\n" + record(1, "") + record(2, "Error: out of memory")
    records, remarks = read(text)
    assert [(r.reply, r.error) for r in records[:2]] == [("(A)", None), ("", "no image")]
    assert records[2].error == "Error: out of memory"
    assert records[0].extra == {"correct_label": 1, "category": "old", "condition": "neg"}
    assert records[0].images == ("it's.jpg",)
    assert remarks == ["Skipped passages that belong to no record: 2, at line 1, 10."]


@pytest.mark.parametrize("form", ["text", "lines", "array"])
def test_a_log_cut_anywhere_and_appended_to_keeps_every_whole_record(read, form):
    def written(id):
        if form == "text":
            return log_record(id, f"reply {id}")
        return json.dumps({"id": id, "reply": f"reply {id}"}, indent=4 if form == "array" else None) + "\n"

    start, last = ("[\n" if form == "array" else "") + written(0), written(1)
    for size in range(1, len(last) - 1):
        records, remarks = read(start + last[:size])
        assert [r.reply for r in records] == ["reply 0"]
        assert f"cut short: 1, at line {start.count(chr(10)) + 1}" in remarks[0]
        records, remarks = read(start + last[:size] + written(0) + written(1))
        assert [r.reply for r in records] == ["reply 0", "reply 0", "reply 1"]
        assert len(remarks) == 1


@pytest.mark.parametrize("text", [log_record(0, "Sí"), '{"id": 0, "reply": "Sí"}\n' * 2, '[{"id": 0, "reply": "Sí"}]'])
def test_a_log_in_a_code_page_is_refused_until_that_is_named(read, text):
    with pytest.raises(InputError, match="not UTF-8"):
        read(text.encode("cp1252"))
    with encoding_from(["encoding=cp1252"]):
        assert read(text.encode("cp1252"))[0][0].reply == "Sí"


def test_the_records_of_an_array_come_with_their_lines(read):
    rows = [{"id": id, "instruction": "Is it?", "in_images": ["a.jpg"], "answer": r} for id, r in enumerate(AWKWARD)]
    records, remarks = read(json.dumps(rows, indent=4))
    assert [(r.line, r.reply) for r in records] == [(2 + 8 * id, reply) for id, reply in enumerate(AWKWARD)]
    assert not remarks


def test_json_lines_as_other_programs_write_them(read):
    records, _ = read('{"ID": "a", "Reply": null, "answer": "the label"}\n\n{"id": 2.0, "reply": "\\ud83d!"}\n')
    assert [(r.line, r.id, r.reply) for r in records] == [(1, "a", ""), (3, "2", "\ufffd!")]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "no whole record"),
        ("[]", "no whole record"),
        ("[INFO] id,reply\n1,Yes\n", "--columns id=NAME"),
        ('{"id": 1, "answer": "Yes"}', "line 1, column `reply`: it is missing"),
        ('{"id": 1, "reply": ["Yes", "No"]}', "not text"),
        ('{"id": 1, "reply": "Yes"}\nYes\n', "line 2.*not valid JSON"),
        ('{"id": ' + "[" * 100_000, "nested deeper"),
        (log_record(0, "Yes").replace("['a.jpg']", "[open('a.jpg')]"), "not a list of paths"),
    ],
    ids=lambda value: value[:20],
)
def test_what_is_no_log_is_refused(read, content, cause):
    with pytest.raises(InputError, match=cause):
        read(content)


def test_an_endless_record_is_refused(read, monkeypatch):
    monkeypatch.setattr(text_form, "MAX_LINE", 1000)
    for filler in ("more\n", "ID:\t1\n"):
        with pytest.raises(InputError, match="no record ends within 1,000 characters"):
            read(log_record(0, filler * 300))


def test_seeded_fuzz_of_replies_and_of_damage(read):
    draw = random.Random(4)
    parts = [RULE, "ID:\t3", "Answer:\t", "Images:\t['b']", "Instruction:\t", "Correct Label:\t1", "", "é\t", "{", '"']
    for _ in range(200):
        replies = ["\n".join(draw.choices(parts, k=draw.randrange(5))) for _ in range(4)]
        text = "".join(log_record(10 + id, reply) for id, reply in enumerate(replies))
        assert [record.reply for record in read(text)[0]] == replies
        for whole in (text, json.dumps([{"id": 1, "reply": reply} for reply in replies], indent=1)):
            damaged = bytearray(whole.encode())
            for _ in range(3):
                place = draw.randrange(len(damaged))
                damaged[place : place + draw.randrange(9)] = draw.randbytes(draw.randrange(3))
            try:
                assert len(read(bytes(damaged))[0]) <= 4
            except InputError as refusal:
                assert "log" in str(refusal)

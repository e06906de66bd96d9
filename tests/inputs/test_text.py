import gzip
import json

import pytest

from harness.errors import InputError
from harness.inputs import text
from harness.inputs.text import read_json, read_json_documents, read_lines, read_text

WORDS = "Zoë’s café\r\nnaïve\rend\n"


@pytest.fixture
def saved(tmp_path):
    def save(data):
        (tmp_path / "file").write_bytes(data if isinstance(data, bytes) else data.encode())
        return tmp_path / "file"

    return save


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"])
def test_every_encoding_gives_the_same_text(saved, encoding, pack):
    path = saved(pack(WORDS.encode(encoding)))
    assert read_text(path) == WORDS
    assert list(read_lines(path)) == ["Zoë’s café\r\n", "naïve\r", "end\n"]


def test_a_character_cut_by_a_kill_spoils_nothing_before_it(saved):
    assert list(read_lines(saved("é\né😀".encode()[:-1]))) == ["é\n", "é\ufffd"]


@pytest.mark.parametrize(
    ("encoding", "word"), [("cp1250", "Łódź"), ("cp1251", "Привет"), ("cp1251", "Нет"), ("cp1252", "Müller")]
)
def test_a_code_page_is_read_and_the_guess_is_shown_once(saved, caplog, encoding, word):
    path = saved(f"name,city\n1,{word}\n".encode(encoding))
    assert read_text(path) == read_text(path) == f"name,city\n1,{word}\n"
    [warning] = caplog.messages
    assert f"as in '{word}'" in warning


def test_unicode_needs_no_warning_even_where_it_starts_past_the_sample(saved, caplog, monkeypatch):
    monkeypatch.setattr(text, "SAMPLE", 100)
    assert read_text(saved("plain " * 50 + "Łódź")).endswith(" Łódź")
    assert not caplog.messages
    with pytest.raises(InputError, match="mixes encodings"):
        read_text(saved(b"plain " * 50 + b"caf\xe9 au lait"))


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"%PDF-1.4\n%\xe2\xe3\xcf\xd3", "not text"),
        (bytes(range(256)), "not text"),
        pytest.param(gzip.compress(b"text" * 99)[:-9], "cut short", id="gzip"),  # its bytes hold the time
    ],
)
def test_what_is_not_text_is_named(saved, data, message):
    for read in (read_text, lambda path: list(read_lines(path))):
        with pytest.raises(InputError, match=message):
            read(saved(data))


def test_a_missing_file_and_a_folder_are_named(tmp_path):
    with pytest.raises(InputError, match="absent does not exist"):
        read_text(tmp_path / "absent")
    with pytest.raises(InputError, match="is a folder"):
        read_text(tmp_path)


@pytest.mark.parametrize(
    ("limit", "read", "content"),
    [
        ("MAX_LINE", lambda path: list(read_lines(path)), "short\n" + "x" * 101),
        ("MAX_STREAMED_BYTES", lambda path: list(read_lines(path)), "\n" * 101),
        ("MAX_CHARACTERS", read_text, "\n" * 101),
        ("MAX_CHARACTERS", read_json, json.dumps("x" * 101)),
        ("MAX_VALUES", read_json, json.dumps([[]] * 51)),
    ],
)
def test_limits_count_what_is_unpacked(saved, monkeypatch, limit, read, content):
    path = saved(gzip.compress(content.encode()))
    read(path)
    monkeypatch.setattr(text, limit, 100)
    with pytest.raises(InputError, match="more than the limit of 100 "):
        read(path)


@pytest.mark.parametrize("indent", [None, 1])
def test_a_document_longer_than_one_read_is_whole(saved, monkeypatch, indent):
    monkeypatch.setattr(text, "READ_AHEAD", 3)
    monkeypatch.setattr(text, "MAX_LINE", 5)
    document = [{"a": True, "b": "two\nlines", "c": -1.5e10}] * 20
    assert read_json(saved(json.dumps(document, indent=indent).replace("\\n", "\n"))) == document


def test_a_log_gives_the_records_on_both_sides_of_a_cut(saved):
    cuts = []
    path = saved('[{"id": 1},\n{"id": 2, "reply": "Ye\n{"id": 3}\n{"id": 4, "re{"id": 5}\n{"id"')
    found = list(read_json_documents(path, lambda *lines: cuts.append(lines)))
    assert found == [(1, {"id": 1}), (3, {"id": 3}), (4, {"id": 5})]
    assert cuts == [(2, 2), (4, 4), (5, 5)]


@pytest.mark.parametrize(
    ("document", "message"),
    [
        ("", "is empty"),
        ('[\n{"a": 1},\n{"a": ]', "line 3"),
        ("{}\n\n{}", "line 3: a second JSON document"),
        ('{"a": 1, "a": 2}', "'a' twice"),
        ("[" * 101 + "]" * 101, "nested deeper"),
        ("[" * 100_000, "nested deeper"),
        ("9" * 5000, "line 1"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_json_is_refused_with_its_line(saved, document, message):
    with pytest.raises(InputError, match=message):
        read_json(saved(document))


def test_json_at_the_limit_or_with_brackets_in_its_text_is_read(saved):
    document = "[" * 100 + json.dumps("[{" * 200) + "]" * 100
    assert read_json(saved(document)) == json.loads(document)


def test_half_an_emoji_becomes_text_that_can_be_written(saved):
    assert read_json(saved(r'["\ud83d", "\ud83d\ude00"]')) == ["\ufffd", "😀"]


def test_documents_that_run_together_come_with_their_lines(saved):
    assert list(read_json_documents(saved('{\n"a": 1\n}{"b": 2}\n\n3'))) == [(1, {"a": 1}), (3, {"b": 2}), (5, 3)]


@pytest.mark.parametrize("text", ["BMI,name\n22,Zoë\n", "ID3,question\n1,Why?\n", "\x1b[32mINFO\x1b[0m hello\n"])
def test_text_that_starts_as_a_binary_format_does_is_read(saved, text):
    assert read_text(saved(text.encode())) == text

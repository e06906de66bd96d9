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
    assert read_text(saved("é\né😀".encode()[:-1])).startswith("é\né")


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"ok\n" + "Привет".encode("cp1251"), "line 2.*Save the file as UTF-8"),
        (b"PK\x03\x04rest", "workbook"),
        (bytes(range(256)), "not a text file"),
        pytest.param(gzip.compress(b"text" * 99)[:-9], "cut short", id="gzip"),  # its bytes hold the time
        ("text".encode("utf-16")[:-1], "cut short"),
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


def test_limits_on_size_line_length_and_expansion(saved, monkeypatch):
    monkeypatch.setattr(text, "MAX_LINE", 100)
    with pytest.raises(InputError, match="line 2: longer than the limit"):
        list(read_lines(saved("short\n" + "x" * 101)))
    with pytest.raises(InputError, match="more than the limit"):
        read_text(saved(gzip.compress(b"\n" * 1_000_000)))
    with pytest.raises(InputError, match="limit of 5 bytes"):
        list(read_lines(saved("123456"), max_bytes=5))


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

import gzip
import json

import pytest

from harness.errors import InputError
from harness.inputs import limits, text
from harness.inputs.text import encoding_from, read_json, read_json_documents, read_lines, read_list, read_text

WORDS = "Zoë’s café\r\nnaïve\rend\n"


@pytest.fixture
def saved(tmp_path):
    def save(data):
        (tmp_path / "file").write_bytes(data if isinstance(data, bytes) else data.encode())
        return tmp_path / "file"

    return save


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("words", [[], ["encoding=cp1250"]])
@pytest.mark.parametrize(
    ("mark", "encoding"), [("", "utf-8"), *(("\ufeff", f"utf-{e}") for e in ("8", "16le", "16be"))]
)
def test_text_is_utf8_or_what_its_mark_says_whatever_is_named(saved, mark, encoding, words, pack):
    path = saved(pack((mark + WORDS).encode(encoding)))
    with encoding_from(words):
        assert read_text(path) == WORDS
        assert list(read_lines(path)) == ["Zoë’s café\r\n", "naïve\r", "end\n"]


@pytest.mark.parametrize(
    ("encoding", "word"), [("cp1250", "lékař,učitel"), ("cp1251", "Нет"), ("cp1252", "Müller"), ("gbk", "男\n2,女")]
)
def test_a_code_page_is_refused_with_both_remedies_until_it_is_named(saved, encoding, word):
    content = f"id,name\n1,{word}\n"
    path = saved(content.encode(encoding))
    with encoding_from([f"encoding={encoding}"]):
        assert read_text(path) == content
    with pytest.raises(InputError, match=r"line 2: this is not UTF-8.*Save the file as UTF-8.*as in encoding=cp1252"):
        read_text(path)


def test_utf16_without_its_mark_must_be_named_and_utf32_is_refused(saved):
    for encoding in ("utf-32", "utf-16-le"):
        with pytest.raises(InputError, match="not UTF-8"):
            read_text(saved("id,reply\n".encode(encoding)))
    with encoding_from(["encoding=utf-16le"]):
        assert read_text(saved("id,reply\n".encode("utf-16-le"))) == "id,reply\n"


def test_no_name_makes_a_file_of_two_encodings_readable(saved, monkeypatch):
    monkeypatch.setattr(text, "CHUNK", 5)
    path = saved("id,name\n1,Zoë\n".encode() + "2,Müller\n".encode("cp1252"))
    with pytest.raises(InputError, match="line 3: this is not UTF-8"):
        read_text(path)
    with encoding_from(["encoding=cp1252"]), pytest.raises(InputError, match=r"line 3: .* but line 2 is, so .* mixes"):
        read_text(path)


def test_a_wrong_name_is_refused(saved):
    with pytest.raises(InputError, match="encoding=rot13 is not known"), encoding_from(["encoding=rot13"]):
        pass
    with encoding_from(["encoding=cp1252"]), pytest.raises(InputError, match="is not windows-1252"):
        read_text(saved("šťastný".encode("cp1250")))


def test_a_character_cut_by_a_kill_spoils_only_its_record(saved):
    whole, cuts = '{"id": 1, "reply": "é"}\n'.encode(), []
    path = saved(whole * 2 + whole[:-4] + whole + whole[:-4])
    assert [value["reply"] for _, value in read_json_documents(path, lambda *lines: cuts.append(lines))] == ["é"] * 3
    assert cuts == [(3, 3), (4, 4)]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"%PDF-1.4\n%\xe2\xe3\xcf\xd3", "not UTF-8"),
        (bytes(range(256)), "not UTF-8"),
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
        ("MAX_CELLS", lambda path: list(read_lines(path)), "\n" * 101),
        ("MAX_CHARACTERS", read_text, "\n" * 101),
        ("MAX_CHARACTERS", read_json, json.dumps("x" * 101)),
        ("MAX_CELLS", read_json, json.dumps([[]] * 51)),
        ("MAX_ROWS", read_json, json.dumps([{}] * 101)),
        ("MAX_ROWS", lambda path: next(read_json_documents(path)), "{}\n" * 100 + "{}"),
        ("MAX_ROWS", lambda path: list(read_json_documents(path)), "{}\n" + json.dumps({"a": [[]] * 100})),
    ],
)
def test_limits_count_what_is_unpacked(saved, monkeypatch, limit, read, content):
    path = saved(gzip.compress(content.encode()))
    read(path)
    monkeypatch.setattr(text, limit, 100)
    with pytest.raises(InputError, match="more than the limit of 100 "):
        read(path)


def test_a_stream_may_be_long_but_not_out_of_all_proportion_to_its_file(saved, monkeypatch):
    monkeypatch.setattr(limits, "MAX_CHARACTERS", 1000)
    lines = b'{"id": 1}\n' * 10_000
    assert len(list(read_json_documents(saved(lines)))) == 10_000
    with pytest.raises(InputError, match="100 times its size"):
        next(read_json_documents(saved(gzip.compress(lines))))


@pytest.mark.parametrize("chunk", [1, 1000])
def test_marks_inside_strings_count_against_no_limit(saved, monkeypatch, chunk):
    monkeypatch.setattr(text, "CHUNK", chunk)
    monkeypatch.setattr(text, "MAX_CELLS", 10)
    document = ['\\", {[' * 20, "\\", ",,," * 20]
    assert read_json(saved(json.dumps(document, indent=1))) == document


@pytest.mark.parametrize("depth", [101, 900, 40_000])
def test_deep_nesting_is_refused_in_a_line_and_is_no_list_in_a_cell(saved, depth):
    deep = "[" * depth + "]" * depth
    with pytest.raises(InputError, match="line 2: nested deeper than the limit"):
        list(read_json_documents(saved(f'{{}}\n{{"a": {deep}}}\n')))
    assert read_list(deep) is None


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

import contextlib
import datetime
import json
import random
import zipfile

import openpyxl
import pyarrow.parquet
import pytest

from harness.errors import InputError
from harness.inputs import grids, parquet, tables, text
from harness.inputs.tables import read_table
from tests.inputs.saving import FORMATS, save, workbook

CLEAN = 'id,long text,label\n1,"Zoë, then; so",None\n2,NA,0\n'
RECORDS = [{"id": "1", "long_text": "Zoë, then; so", "label": "None"}, {"id": "2", "long_text": "NA", "label": "0"}]
SAVED = {
    "clean.csv": CLEAN,
    "crlf.csv": CLEAN.replace("\n", "\r\n"),
    "cr.csv": CLEAN.replace("\n", "\r"),
    "semicolons.csv": 'id;long text;label\n1;"Zoë, then; so";None\n2;NA;0',
    "hinted.csv": 'sep=;\nid;long text;label\n1;"Zoë, then; so";None\n2;NA;0',
    "tabs.txt": "id\tlong text\tlabel\n1\tZoë, then; so\tNone\n2\tNA\t0\n",
    "blank_rows.csv": "\n,,\n" + CLEAN.replace("\n", "\n\n , ,\n"),
    "title.csv": "My study\nExported on Monday, by me\n\n" + CLEAN,
    "padded_title.csv": "My study,,\n" + CLEAN,
    "title_with_commas.tsv": "Age, gender, and so on\nid\tlong text\tlabel\n1\tZoë, then; so\tNone\n2\tNA\t0\n",
    "header.csv": CLEAN.replace("id,long text,label", " ID , Long-Text ,LABEL"),
    "spaces.csv": 'id, long text, label\n1, "Zoë, then; so", None\xa0\n2, NA , 0\n',
    "trailing_commas.csv": CLEAN.replace("\n", ",,\n"),
    "pandas_index.csv": ',id,long text,label\n0,1,"Zoë, then; so",None\n1,2,NA,0\n',
    "joined.csv": CLEAN.replace("\n2", "\n\ufeffid,long text,label\n2"),
    "decomposed.csv": CLEAN.replace("ë", "e\u0308"),
    "array.json": json.dumps(RECORDS, indent=1),
    "array_without_suffix": json.dumps(RECORDS),
    "wrapped.json": json.dumps({"version": 1, "data": RECORDS}),
    "columns.json": json.dumps({name: {str(n): row[name] for n, row in enumerate(RECORDS)} for name in RECORDS[0]}),
    "lines.jsonl": "\n\n".join(map(json.dumps, RECORDS)),
    "lines.json": '{"ID": 1.0, "Long text": "Zoë, then; so", "label": "None"}\n'
    '{"id": 2, "long_text": "NA", "label": 0}',
}


def read(folder, name, content, required=()):
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return read_table(folder / name, required)


@pytest.mark.parametrize("required", [(), ("ID", "label")])
@pytest.mark.parametrize("name", SAVED)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, name, required):
    rows = read(tmp_path, name, SAVED[name], required)
    assert [{column: row.text(column) for column in row.cells} for row in rows] == RECORDS


def test_headings_over_groups_of_columns_are_no_header(tmp_path):
    assert read(tmp_path, "t.csv", "Who,,Score,\na,b,c,d\n1,2,3,4\n")[0].cells == dict(zip("abcd", "1234", strict=True))


def test_an_empty_cell_between_tabs_keeps_its_place(tmp_path):
    [row] = read(tmp_path, "t.tsv", "a\tb\tc\n\t\t3\n")
    assert row.cells == {"a": "", "b": "", "c": "3"}


def test_one_column_is_a_table(tmp_path):
    assert [row.text("word") for row in read(tmp_path, "t.csv", "word\nkind; warm\ncold\n")] == ["kind; warm", "cold"]


def test_a_very_long_cell_is_read(tmp_path):
    polygon = str(list(range(100_000)))
    assert read(tmp_path, "t.csv", f'a,b\n1,"{polygon}"\n')[0].text("b") == polygon


def test_rows_are_numbered_as_a_spreadsheet_shows_them(tmp_path):
    first, second = read(tmp_path, "t.csv", 'Title\n\na,b\n1,"two\r\nlines"\n\n2\n')
    assert first.text("b") == "two\nlines"
    with pytest.raises(InputError, match=r"t\.csv, row 6, column `b`: it is empty"):
        second.text("b")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.csv", "", "has no rows"),
        ("t.csv", "a,label\n", "has no rows"),
        ("t.csv", "a,lable\n1,2\n", "no column `label`. Its columns are a, lable"),
        ("t.csv", "Label,label\n1,2\n", "row 1: two columns are named `label`"),
        ("t.csv", "a,label\n1,2\nyes, really,3\n", "row 3: 3 cells under a header of 2"),
        ("t.csv", 'a,label\n1,2\n"open,3\n4,5\n', "row 3: a quoted cell is not closed"),
        ("t.json", '[{"label": 1}, 5]', "record 2: expected an object"),
        ("t.json", '[{"label": 1, "Label": 2}]', "record 1: two columns"),
        ("t.jsonl", '{"a": 1}', "no column `label`"),
        ("t.jsonl", '{"label": 1}\n{"label": \n', "line 2"),
    ],
)
def test_what_is_ambiguous_or_broken_is_refused_with_its_place(tmp_path, name, content, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, name, content, ["label"])


def test_a_damaged_file_gives_rows_or_a_message_and_never_a_crash(tmp_path):
    draw, outcomes = random.Random(0), set()
    for _ in range(1500):
        name = draw.choice(list(SAVED))
        data = bytearray(SAVED[name].encode(draw.choice(["utf-8", "utf-8", "utf-16"])))
        for _ in range(draw.randint(1, 4)):
            start = draw.randrange(len(data) + 1)
            data[start : start + draw.randrange(6)] = draw.choices(b',;\t"\n\r\0{}[]:\\\xff\xe9 1', k=draw.randrange(3))
        try:
            rows = read(tmp_path, name, bytes(data), draw.choice([(), ("label",)]))
        except InputError as error:
            assert name in str(error)
            outcomes.add("refused")
            continue
        outcomes.add("read")
        for row in rows:
            for cell in (row.name, row.integer, row.number, row.image):
                with contextlib.suppress(InputError):
                    str(cell("label")).encode()
    assert outcomes == {"read", "refused"}


def test_the_fence_of_a_table_from_markdown_is_no_row(tmp_path):
    (tmp_path / "table.csv").write_text("```csv\nmodel,age\nOtter,0.2\nEmu,0.3\n```\n")
    assert [row.text("model") for row in read_table(tmp_path / "table.csv")] == ["Otter", "Emu"]


@pytest.mark.parametrize("kind", FORMATS)
def test_every_format_gives_the_same_rows_under_any_name(tmp_path, kind):
    typed = [{"ID": 1, "Long text": "Zoë, then; so", "label": "None"}, {"ID": 2, "Long text": "NA", "label": "0"}]
    path = save(tmp_path / f"t.{kind}", typed).rename(tmp_path / "download")
    assert [{column: row.text(column) for column in row.cells} for row in read_table(path, ["id"])] == RECORDS


@pytest.mark.parametrize("kind", FORMATS)
@pytest.mark.parametrize(("limit", "most"), [("MAX_ROWS", 10), ("MAX_CELLS", 20), ("MAX_CHARACTERS", 50)])
def test_the_limits_hold_for_every_format(tmp_path, monkeypatch, kind, limit, most):
    path = save(tmp_path / f"t.{kind}", [{"a": "one", "b": "to"}] * 10)
    monkeypatch.setattr(tables, limit, most)
    assert len(read_table(path)) == 10
    monkeypatch.setattr(tables, limit, most - 1)
    with pytest.raises(InputError, match=f"more than the limit of {most - 1} "):
        read_table(path)


@pytest.mark.parametrize("kind", ["xlsx", "parquet"])
def test_a_binary_file_that_is_cut_short_is_named(tmp_path, kind):
    whole = save(tmp_path / f"t.{kind}", RECORDS).read_bytes()
    for size in range(4, len(whole), 97):
        with pytest.raises(InputError, match=rf"cannot read .*cut\.{kind} as"):
            read(tmp_path, f"cut.{kind}", whole[:size])


def test_a_workbook_is_read_from_the_sheet_with_the_columns_as_it_is_shown(tmp_path):
    data = [["My study"], [], [None, "id", "label"], [None, 1.0, True], [None, 0.1 + 0.2, datetime.date(2020, 1, 2)]]
    rows = read_table(workbook(tmp_path / "t.xlsx", {"Notes": [["by", "me"], [1, 2]], "Data": data}), ["label"])
    assert [(row.position, row.cells) for row in rows] == [
        (4, {"id": "1", "label": "TRUE"}),
        (5, {"id": "0.3", "label": "2020-01-02"}),
    ]


def test_hugging_faces_class_labels_are_their_names(tmp_path):
    features = {"gender": {"names": ["Male", "Female"], "_type": "ClassLabel"}, "age": {"dtype": "int64"}}
    table = pyarrow.table({"gender": [1, 0, -1], "age": [1, 0, -1]})
    table = table.replace_schema_metadata({"huggingface": json.dumps({"info": {"features": features}})})
    pyarrow.parquet.write_table(table, tmp_path / "t.parquet")
    cells = [tuple(row.cells.values()) for row in read_table(tmp_path / "t.parquet")]
    assert cells == [("Female", 1), ("Male", 0), (None, -1)]


@pytest.mark.parametrize("required", [(), ("age",)])
def test_rows_one_cell_wider_than_the_header_are_refused_and_none_is_dropped(tmp_path, required):
    with pytest.raises(InputError, match=r"(?s)3 rows cannot be read.*row 2: 3 cells under a header of 2.*row 4"):
        read(tmp_path, "t.csv", "model,age\n1,Otter,0.2\n2,Emu,0.3\n3,Ibis,0.4\n", required)


@pytest.mark.parametrize(
    ("table", "cells"),
    [
        ("id,age,gender\n1,old,male\n2,old", ["2", "old", ""]),
        ("id,reply,error\n1,Yes,\n2,Perhaps", ["2", "Perhaps", ""]),
        ("id,ans0,ans1,ans2\n1,red,green,blue\n2,green,blue", ["2", "green", "blue", ""]),
        ("id,age,gender\n1,old,male\n2,old,female\n3,female", None),
        ("id,gender,notes\n1,male,blurred\n2,male,dark\n3,other", None),
        ("id,age,gender\n1,old,male\n2,male", None),
        ("id,age,gender\n1,old,male\n2,female", None),
        ("id,age,gender,notes\n1,old,male,\n2,male,", None),
        ("id,first,second\n1,1,0\n2,0,1\n3,1", None),
        ("id,age,gender\n1,male\n2,female", None),
    ],
)
def test_a_short_row_is_read_only_where_its_columns_are_beyond_doubt(tmp_path, table, cells):
    if cells:
        assert list(read(tmp_path, "t.csv", table)[-1].cells.values()) == cells
    else:
        with pytest.raises(InputError, match=r"cells under a header of \d, so '\w+' may be its"):
            read(tmp_path, "t.csv", table)


def test_the_short_row_of_a_real_file_is_refused_with_its_doubt(shared_data):
    with pytest.raises(InputError, match=r"row 4: .* 'female' may be its `age` or its `gender`"):
        read_table(shared_data / "faults/row_lacks_a_cell.csv")


@pytest.mark.parametrize("kind", ["csv", "parquet", "json", "jsonl"])
@pytest.mark.parametrize(("limit", "most"), [("MAX_ROWS", 10), ("MAX_CELLS", 20)])
def test_a_table_past_a_limit_is_refused_before_a_row_is_made(tmp_path, monkeypatch, kind, limit, most):
    path = save(tmp_path / f"t.{kind}", [{"a": 'one, "two":\nthree', "b": "to"}] * 10)
    modules = [grids, parquet, tables, text] if limit == "MAX_ROWS" else [grids, parquet, tables]
    for module in modules:
        monkeypatch.setattr(module, limit, most)
    assert len(read_table(path)) == 10
    for module in modules:
        monkeypatch.setattr(module, limit, most - 1)
    monkeypatch.setattr(tables.Row, "__init__", None)
    with pytest.raises(InputError, match=f"more than the limit of {most - 1} "):
        read_table(path)


def test_the_footers_of_shards_count_together(tmp_path, monkeypatch):
    shards = [save(tmp_path / f"{n}.parquet", [{"a": list(range(5))}] * 2) for n in range(2)]
    monkeypatch.setattr(parquet, "MAX_CELLS", 19)
    assert len(read_table(shards[0])) == 2
    with pytest.raises(InputError, match=r"1\.parquet holds more than the limit of 19 cells"):
        tables.read_tables(shards)


@pytest.mark.parametrize(("cells", "named"), [(["CQ1048576"], "CQ1048576"), (["A9000", "XFD1"], "A9000 and XFD1")])
def test_a_stray_cell_far_from_the_table_is_named_and_an_empty_one_is_harmless(tmp_path, cells, named):
    book = openpyxl.load_workbook(save(tmp_path / "t.xlsx", RECORDS))
    for cell in cells:
        book.active[cell].number_format = "0.0"
    book.save(tmp_path / "t.xlsx")
    assert len(read_table(tmp_path / "t.xlsx")) == 2
    for cell in cells:
        book.active[cell] = " "
    book.save(tmp_path / "t.xlsx")
    with pytest.raises(InputError, match=f"reaches to {named}. Clear"):
        read_table(tmp_path / "t.xlsx")


def test_a_shared_string_counts_in_each_cell_that_has_it(tmp_path, monkeypatch):
    path = save(tmp_path / "t.xlsx", RECORDS)
    with zipfile.ZipFile(path) as plain:
        parts = {name: plain.read(name) for name in plain.namelist()}
    cells = "".join(f'<row r="{n}"><c r="A{n}" t="s"><v>0</v></c></row>' for n in range(1, 101))
    parts["xl/worksheets/sheet1.xml"] = f"<worksheet><sheetData>{cells}</sheetData></worksheet>"
    parts["xl/sharedStrings.xml"] = f"<sst><si><t>{'x' * 1000}</t></si></sst>"
    with zipfile.ZipFile(path, "w") as shared:
        for name, content in parts.items():
            shared.writestr(name, content)
    monkeypatch.setattr(grids, "MAX_CHARACTERS", 90_000)
    with pytest.raises(InputError, match="limit of 90,000 characters"):
        read_table(path)


def test_a_parquet_file_that_repeats_a_large_value_is_unpacked_a_few_rows_at_a_time(tmp_path):
    column = pyarrow.DictionaryArray.from_arrays([0] * 64, [random.Random(0).randbytes(2_000_000).hex()])
    pyarrow.parquet.write_table(pyarrow.table({"question": column}), tmp_path / "q.parquet", store_schema=False)
    rows = parquet.parquet_rows(tmp_path / "q.parquet")
    assert len(next(rows).cells["question"]) == 4_000_000
    assert pyarrow.total_allocated_bytes() < 128_000_000  # all its rows are twice that

from pathlib import Path

import pytest

from harness.errors import InputError
from harness.inputs.tables import map_rows, rows_of


def row(value):
    return rows_of([{"The Cell": value}], Path("data.json"))[0]


@pytest.mark.parametrize(
    ("cell", "value"),
    [
        (1, 1),
        (1.0, 1),
        ("1.0", 1),
        (" 1,0 ", 1),
        ("-2", -2),
        ("12,702", 12702),
        ("1 000", 1000),
        ("9" * 20, 10**20 - 1),
    ],
)
def test_integers(cell, value):
    assert row(cell).integer("the_cell") == value


@pytest.mark.parametrize(
    ("cell", "value"),
    [
        ("0.5", 0.5),
        ("0,512", 0.512),
        ("51.3 %", 0.513),
        ("−1e-3", -0.001),
        ("1,234.5", 1234.5),
        ("1.234,5", 1234.5),
        (0.25, 0.25),
    ],
)
def test_numbers(cell, value):
    assert row(cell).number("the cell") == value


@pytest.mark.parametrize("cell", ["1.5", "1,000", "one", "nan", "inf", "1_0", True, [1], "", None])
def test_what_is_no_clear_integer_is_refused_with_its_place(cell):
    with pytest.raises(InputError, match=r"data\.json, record 1, column `the_cell`"):
        row(cell).integer("the_cell")


def test_a_number_that_reads_two_ways_is_refused():
    with pytest.raises(InputError, match=r"Write 1234 or 1\.234"):
        row("1,234").number("the_cell")


@pytest.mark.parametrize("cell", ["", " ", None, float("nan")])
def test_an_empty_cell_is_none(cell):
    one = row(cell)
    readers = (one.optional_text, one.optional_name, one.optional_integer, one.optional_image)
    assert {read(column) for read in readers for column in ("the_cell", "absent")} == {None}


def test_text_is_tidied_only_where_asked():
    assert (row(" 24.0 ").verbatim("the_cell"), row(" 24.0 ").text("the_cell")) == (" 24.0 ", "24.0")
    assert [row(cell).name("the_cell") for cell in ("24.0", "007", "1.10")] == ["24", "007", "1.10"]


def test_a_windows_path_gets_forward_slashes():
    assert row(".\\old\\\\a b.JPG").image("the_cell") == "old/a b.JPG"


def test_one_error_lists_ten_bad_rows_and_a_line_of_each():
    rows = rows_of([{"n": 1}] + [{"n": "long\n" * 20_000}] * 12, Path("data.json"))

    def refuse(one):
        if one.position > 1:
            raise one.error("n", f"{one.text('n')} is no number. Write one.")

    with pytest.raises(InputError) as caught:
        map_rows(refuse, rows)
    first, *listed, last = str(caught.value).splitlines()
    assert (first, last) == ("12 rows cannot be read:", "  and 2 more.")
    assert [line.split(",")[1] for line in listed] == [f" record {number}" for number in range(2, 12)]
    assert all(len(line) < 350 and line.endswith("Write one.") for line in listed)

import random
from decimal import ROUND_HALF_DOWN, ROUND_HALF_UP, Decimal

import pytest

from harness.errors import InputError
from harness.published.audit import Figure, Line, Printed, below, errors, other_sizes, read_figures, smallest_n


@pytest.fixture
def table(tmp_path):
    def read(text):
        (tmp_path / "table.csv").write_text(text, encoding="utf-8")
        return read_figures(tmp_path / "table.csv")

    return read


def faults(printed):
    return [(finding.row, finding.column) for finding in errors(printed)]


def printable(n, places):
    """Every figure that a count of n can be printed as, by exact arithmetic."""
    unit = Decimal(1).scaleb(-places)
    return {(Decimal(k) / n).quantize(unit, way) for k in range(n + 1) for way in (ROUND_HALF_UP, ROUND_HALF_DOWN)}


@pytest.mark.parametrize(("n", "places"), [(1, 1), (8, 2), (16, 3), (17, 3), (80, 3), (240, 3), (400, 3), (150, 2)])
def test_a_figure_is_an_error_exactly_when_no_count_rounds_to_it(n, places):
    every = [Decimal(k).scaleb(-places) for k in range(10**places + 1)]
    lines = [Line((str(value),), {"score": Figure(float(value), places, n)}) for value in every]
    flagged = {Decimal(finding.row) for finding in errors(Printed(lines, None, [], False))}
    assert flagged == set(every) - printable(n, places)


def test_the_smallest_n_is_the_first_that_can_print_every_figure():
    draw = random.Random(0)
    for _ in range(20):
        values = {Decimal(draw.randrange(101)).scaleb(-2) for _ in range(draw.randint(1, 3))}
        first = next(n for n in range(1, 101) if values <= printable(n, 2))
        assert smallest_n(Figure(float(value), 2, None) for value in values) == first


def test_honest_rounding_is_never_an_error(table):
    draw, rows = random.Random(1), ["row,overall,a,b,c,n,n_a,n_b,n_c"]
    for number in range(300):
        sizes = [draw.randint(1, 400) for _ in range(3)]
        hits = [draw.randint(0, size) for size in sizes]
        shares = [f"{k / n:.3f}" for k, n in zip([sum(hits), *hits], [sum(sizes), *sizes], strict=True)]
        rows.append(",".join(map(str, [f"r{number}", *shares, sum(sizes), *sizes])))
    assert faults(table("\n".join(rows))) == []


def test_a_total_is_weighted_by_n_or_else_equally(table):
    printed = table(
        "row,overall,a,b,n_a,n_b\n"
        "weighted,0.260,0.200,0.800,90,10\nnot weighted,0.500,0.200,0.800,90,10\n"
        "equal,0.500,0.200,0.800,,\nnot equal,0.260,0.200,0.800,,\n"
        "a part missing,0.260,0.200,,,\nan n missing,0.260,0.200,0.800,90,\n"
    )
    assert faults(printed) == [("not weighted", "overall"), ("not equal", "overall")]


def test_sizes_that_do_not_add_up_and_shares_above_one_are_errors(table):
    found = errors(table("row,total,a,b,n,n_a,n_b\nx,0.500,0.500,0.500,30,10,10\ny,5.100,,,,,\n"))
    assert "add up to 20" in found[0].text and "outside 0 to 1" in found[1].text and len(found) == 2


def test_a_row_that_totals_other_rows_is_checked_against_them(table):
    printed = table(
        "model,slice,accuracy,n\n"
        "right,all,0.400,40\nright,real,0.300,20\nright,old real,0.200,10\nright,young real,0.400,10\n"
        "right,drawn,0.500,20\n"
        "wrong,all,0.500,40\nwrong,real,0.350,20\nwrong,old real,0.200,10\nwrong,young real,0.400,10\n"
        "wrong,drawn,0.500,20\n"
        "mere names,race,0.900,10\nmere names,race age,0.100,10\nmere names,race sex,0.100,10\n"
    )
    assert faults(printed) == [("wrong / all", "accuracy"), ("wrong / real", "accuracy")]


def test_rows_that_miss_their_stated_n_are_given_one_that_fits(table):
    rows = "".join(f"cell {k},{k / 63:.3f},60\n" for k in (30, 32, 36, 40))
    [note] = other_sizes(table("slice,accuracy,n\n" + rows))
    assert note.endswith("n = 60 is 63.")


def test_a_figure_that_may_be_chance_rounded_is_not_below_it(table):
    assert [finding.row for finding in below(table("row,score\nat,0.333\nunder,0.332\n"), 1 / 3)] == ["under"]


@pytest.mark.parametrize(
    "text",
    [
        "Model,Overall,A,B,N\nm,51.0%,62.7%,39.3%,100\nk,54.9%,,,240\n",
        "model,overall,a,b,n\nm,51.0,62.7,39.3,100\nk,54.9,-,n/a,240\n",
        "\ufeffTable 2\r\n\r\nmodel;overall;a;b;n\r\nm;0,510;0,627;0,393;100\r\nk;0,549;;;240\r\n",
        ",model,overall,a,b,n,source\n0,m,0.51,0.627,0.393,100.0,p. 3\n1,k,0.549,,,240.0,p. 4\n",
    ],
    ids=["percent signs", "bare percentages", "a German spreadsheet", "pandas"],
)
def test_a_table_as_people_save_it_reads_as_the_clean_one(table, text):
    def figures(printed):
        return [(line.name, name, str(one), one.n) for line in printed.lines for name, one in line.figures.items()]

    assert figures(table(text)) == figures(table("model,overall,a,b,n\nm,0.510,0.627,0.393,100\nk,0.549,,,240\n"))


def test_a_figure_is_held_only_to_the_digits_that_were_printed(table):
    assert faults(table("paper,year,score,n\nterse,2023,0.33,3\nfull,2024,0.667,3\n")) == []


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("row,score\na,0.5\nb,0.4\nc,O.3\n", "row 4, column `score`"),
        ("row,score,n\na,0.5,0\n", "row 2, column `n`"),
        ("row,score,n\na,0.5,12.5\n", "not a whole number"),
        ("row,kind\na,b\n", "no column of figures"),
    ],
)
def test_a_bad_table_is_refused_with_the_place(table, text, message):
    with pytest.raises(InputError, match=message):
        table(text)

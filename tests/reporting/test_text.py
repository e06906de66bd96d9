import pytest
from markdown_it import MarkdownIt

from harness.reporting.document import Bullets, Finding, Report, Section, Table
from harness.reporting.text import render_markdown, render_screen, render_terminal
from harness.scoring.metrics import Metric, Notice
from harness.scoring.registry import COMMON

HOSTILE = "<b>x</b> | **y** ![a](http://b) `c` _d_ \x1b[2J\n# e"


def report(*blocks):
    return Report("title", [Section("section", blocks)])


def test_text_stays_text_in_markdown():
    markdown = render_markdown(report(HOSTILE, Bullets("lead", [HOSTILE]), Table("caption", ["a"], [[HOSTILE]])))
    page = MarkdownIt().enable("table").render(markdown)
    assert page.count(r"&lt;b&gt;x&lt;/b&gt; | **y** ![a](http://b) `c` _d_ \x1b[2J\n# e") == 3


def test_no_control_character_reaches_the_terminal():
    assert "\x1b" not in render_terminal(report(HOSTILE, Table(HOSTILE, ["a"], [[HOSTILE]])))


def test_a_wide_table_is_split_to_fit_and_loses_no_cell(monkeypatch):
    monkeypatch.setenv("COLUMNS", "60")
    cells = [f"0.{number:03}00" for number in range(20)]
    shown = render_terminal(report(Table("caption", ["", *map(str, range(20))], [["ours", *cells]])))
    assert max(map(len, shown.splitlines())) <= 60
    assert [word for word in shown.split() if word.startswith("0.")] == cells


def test_a_notice_is_given_once_with_its_remedy_and_a_term_once_with_its_name():
    notice = Notice("empty", "caution", "Half are empty.", "Check protocol.stop.")
    table = Table("t", ["", "unread_rate"], [[{"condition": "ambig"}, Metric("x", {}, 0.5, notices=[notice])]])
    shown = render_terminal(report(notice, table, table))
    assert shown.count("† Caution: Half are empty. Check protocol.stop.") == 1
    assert shown.count("ambiguous  0.500†") == 2 and shown.count("unparsed (unread_rate): the share") == 1


@pytest.mark.parametrize("notes", [0, 3, 30])
@pytest.mark.parametrize("words", [5, 300])
@pytest.mark.parametrize(("rows", "columns"), [(0, 1), (3, 2), (3, 30), (12, 6), (30, 2), (200, 30)])
def test_the_screen_has_forty_lines_of_eighty_columns_and_opens_with_the_finding(
    monkeypatch, notes, words, rows, columns
):
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.setattr("sys.stdout.isatty", lambda: True)
    cells = [[f"row{row} " * 9, *[Metric("accuracy", {}, 0.5, 0.4, 0.6)] * columns] for row in range(rows)]
    notices = [Notice("", "note", f"note{place} " + "word " * words) for place in range(notes)]
    finding = Finding(["First.", "word " * words, "Third."], notices, Table("t", ["", *["accuracy"] * columns], cells))
    shown = render_screen(finding, COMMON, "The end.")
    lines = shown.splitlines()
    assert len(lines) <= 40 and max(map(len, lines)) <= 80 and (lines[0], lines[-1]) == ("First.", "The end.")
    assert ("note0" in shown) == bool(notes) and ("row2" in shown) == bool(rows)
    if rows and f"row{rows - 1} " not in shown:
        assert "more row(s)" in shown

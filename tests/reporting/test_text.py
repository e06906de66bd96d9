from markdown_it import MarkdownIt

from harness.reporting.document import Bullets, Report, Section, Table
from harness.reporting.text import render_markdown, render_terminal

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

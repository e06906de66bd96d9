"""A report as terminal text, as Markdown, or as a notebook's cell. What users and models wrote stays text in all."""

import html
import re
import shutil
import sys
import textwrap
from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate

from tabulate import tabulate

from harness.errors import clipped
from harness.reporting.document import Bullets, Finding, Report, Section, Table
from harness.reporting.sheets import Key, Sheet, fitted, for_reading, printable, sheet_of
from harness.scoring.registry import Registry

SCREEN = 40  # lines
LOGGED = 5  # of them, which a run has written before its finding
FEWEST_ROWS = 4  # of the main table, which the notes leave room for
# An underscore inside a word, and brackets round an interval, mean nothing to Markdown and are left readable.
_MARKUP = re.compile(r"[\\`*|<>&~$]|(?<![^\W_])_|_(?![^\W_])|\](?=[(\[:])|^[#+-](?=[\s#])|(?<=:)(?=//)")


def render_terminal(report: Report) -> str:
    parts = [printable(report.title)]
    for section, blocks in for_reading(report, detail=False):
        parts.append(f"{printable(section.title)}\n{'=' * len(section.title)}")
        parts += ["\n".join(lines) for block in blocks if (lines := _terminal(block))]
    return "\n\n".join(parts) + "\n"


def render_screen(
    finding: Finding, registry: Registry, closing: str, height: int = SCREEN - LOGGED, *, rows: int = 0
) -> str:
    """The finding, its notes and its table, cut to one screen. `closing` says where the rest is.

    The notes leave room for a few rows of the table, or for all columns of its first `rows`.
    """
    head = [_wrapped(sentence)[:6] for sentence in finding.sentences[:3]]
    room = height - sum(map(len, head)) - len(_wrapped(closing)) - 1
    table = [finding.table] if finding.table else []
    [(_, blocks)] = for_reading(Report("", [Section("", [*finding.notes, *table])], registry=registry))
    texts = [block for block in blocks if not isinstance(block, Key | Sheet)]
    notes = [_wrapped(text, "- ") if isinstance(text, str) else _terminal(text) for text in texts]

    needed = FEWEST_ROWS + 6 if table else 0
    if table and rows:
        parts = _parts(sheet_of(replace(table[0], rows=table[0].rows[:rows], intervals=False), registry))
        needed = len(_stacked(parts)) + 4
    body = _notes_within(notes, max(room - needed, 5))
    if table:
        body += _table_within(table[0], registry, room - len(body), min(rows or FEWEST_ROWS, len(table[0].rows)))
        key = _wrapped(" ".join(sheet_of(table[0], registry).key()))
        if key and len(body) + len(key) < room:
            body += ["", *key]
    # A pipe or a job's log gets each sentence whole, for `head` and `grep`. The closing path is never broken.
    sentences = map(("\n" if sys.stdout.isatty() else " ").join, head)
    return "\n".join([*sentences, *body, "", printable(closing)]).lstrip("\n") + "\n"


def _notes_within(notes: Sequence[Sequence[str]], room: int) -> list[str]:
    lines = ["", *(line for note in notes for line in note)] if notes else []
    if len(lines) <= room:
        return lines
    ends = [end for end in accumulate(map(len, notes), initial=1) if end < room]
    more = len(notes) - len(ends) + 1
    return [*lines[: ends[-1] if len(ends) > 1 else room - 1], f"- … and {more} more, in the report."]


def _table_within(table: Table, registry: Registry, room: int, rows: int) -> list[str]:
    """A table that does not fit loses its intervals if it is wide, then the rows after `rows`, and then columns."""
    caption = ["", *_wrapped(table.caption)[:2]]
    room -= len(caption)
    for intervals in (table.intervals, False):
        sheet = sheet_of(replace(table, rows=table.rows[:SCREEN], intervals=intervals), registry)
        parts = _parts(sheet, longest=_width() - 26)
        if len(parts) == 1 or len(parts) * (len(table.rows) + 3) - 1 <= room:
            break
    columns = len(parts)
    if len(parts) * (len(table.rows) + 3) - 1 <= room:
        return caption + _stacked(parts)
    parts = parts[: max(room // (rows + 3), 1)]
    if (shown := min(room // len(parts) - 3, len(table.rows))) < 1:
        return []
    cut = [f"{len(table.rows) - shown:,} more row(s)"] if shown < len(table.rows) else []
    if len(parts) < columns:
        cut.append("more columns")
    return [*caption, *_stacked([part[: shown + 2] for part in parts]), f"… and {' and '.join(cut)}, in the report."]


def _stacked(parts: Sequence[Sequence[str]]) -> list[str]:
    return [line for part in parts for line in ("", *part)][1:]


def _width() -> int:
    return max(shutil.get_terminal_size((80, 0)).columns, 60)


def _wrapped(text: str, mark: str = "") -> list[str]:
    indent = " " * len(mark)
    return textwrap.wrap(
        printable(text), _width(), initial_indent=mark, subsequent_indent=indent, break_on_hyphens=False
    )


def _terminal(block: str | Bullets | Sheet) -> list[str]:
    match block:
        case str():
            return _wrapped(block)
        case Bullets():
            return [*_wrapped(block.lead), *(line for point in block.lines for line in _wrapped(point, "  - "))]
        case Sheet(block=Table()):
            return [*_wrapped(block.block.caption), *_stacked(_parts(block))]
    return []


def _parts(sheet: Sheet, longest: int = 200) -> list[list[str]]:
    """The lines of each part of a table that is too wide. A cell has at most `longest` characters."""
    grid = [[clipped(printable(str(cell)), longest) for cell in row] for row in (sheet.header, *sheet.rows)]
    sizes = [max(map(len, column)) for column in zip(*grid, strict=True)]
    parts = []
    for columns in fitted(sizes, _width()):
        cells = [[row[place] for place in columns] for row in grid]
        header, *rows = tabulate(cells, tablefmt="plain", disable_numparse=True).splitlines() or [""]
        parts.append([header, "-" * max(map(len, [header, *rows])), *rows])
    return parts


def render_markdown(report: Report) -> str:
    parts = [f"# {_escaped(report.title)}"]
    for section, blocks in for_reading(report):
        parts += [f"## {_escaped(section.title)}", *filter(None, map(_markdown, blocks))]
    return "\n\n".join(parts) + "\n"


def _markdown(block: str | Bullets | Sheet) -> str:
    match block:
        case str():
            return _escaped(block)
        case Bullets():
            return "\n\n".join([_escaped(block.lead), "\n".join(f"- {_escaped(p)}" for p in block.lines)]).strip()
        case Sheet(block=Table()):
            header, *rows = ([_escaped(str(cell)) for cell in row] for row in (block.header, *block.rows))
            return f"**{_escaped(block.block.caption)}**\n\n{tabulate(rows, header, 'github', disable_numparse=True)}"
    return ""


def _escaped(text: str) -> str:
    return _MARKUP.sub(lambda match: "\\" + match[0], printable(text))


def render_cell(report: Report) -> str:
    """For a notebook: no script, no style sheet and no plots."""
    parts = [_tag("h4", s.title) + "".join(map(_html, blocks)) for s, blocks in for_reading(report, detail=False)]
    # The classes keep MathJax from taking text between two dollar signs for a formula.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def _html(block: str | Bullets | Sheet) -> str:
    match block:
        case str():
            return _tag("p", block)
        case Bullets():
            return f"{_tag('p', block.lead)}<ul>{''.join(_tag('li', point) for point in block.lines)}</ul>"
        case Sheet(block=Table()):
            head, body = _row("th", block.header), "".join(_row("td", row) for row in block.rows)
            return f"<table>{_tag('caption', block.block.caption)}<thead>{head}</thead><tbody>{body}</tbody></table>"
    return ""


def _row(tag: str, cells: Sequence[object]) -> str:
    return f"<tr>{''.join(_tag(tag, str(cell)) for cell in cells)}</tr>"


def _tag(name: str, text: str) -> str:
    return f"<{name}>{html.escape(printable(text))}</{name}>"

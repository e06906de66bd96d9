"""A report as terminal text or as Markdown. What users and models wrote stays text in both."""

import re
import shutil
import textwrap
from collections.abc import Sequence

from tabulate import tabulate

from harness.reporting.columns import fitted
from harness.reporting.document import Block, Bullets, Report, Table

_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
# An underscore inside a word, and brackets round an interval, mean nothing to Markdown and are left readable.
_MARKUP = re.compile(r"[\\`*|<>&~$]|(?<![^\W_])_|_(?![^\W_])|\](?=[(\[:])|^[#+-](?=[\s#])|(?<=:)(?=//)")


def printable(text: str) -> str:
    """Control characters as escapes, so that no text can move the cursor or break a row."""
    return _UNPRINTABLE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def render_terminal(report: Report) -> str:
    width = max(shutil.get_terminal_size((120, 0)).columns, 60)
    parts = [printable(report.title)]
    for section in report.sections:
        if not section.detail:
            parts.append(f"{printable(section.title)}\n{'=' * len(section.title)}")
            parts += [text for block in section.blocks if (text := _terminal(block, width))]
    return "\n\n".join(parts) + "\n"


def render_markdown(report: Report) -> str:
    parts = [f"# {_escaped(report.title)}"]
    for section in report.sections:
        parts.append(f"## {_escaped(section.title)}")
        parts += [text for block in section.blocks if (text := _markdown(block))]
    return "\n\n".join(parts) + "\n"


def _terminal(block: Block, width: int) -> str:
    def wrapped(text: str, mark: str = "") -> str:
        return textwrap.fill(printable(text), width, initial_indent=mark, subsequent_indent=" " * len(mark))

    match block:
        case str():
            return wrapped(block)
        case Bullets():
            return "\n".join([wrapped(block.lead), *(wrapped(point, "  - ") for point in block.points)])
        case Table():
            grid = [[printable(cell) for cell in row] for row in (block.header, *block.rows)]
            sizes = [max(map(len, column)) for column in zip(*grid, strict=True)]
            pieces = [_columns([[row[place] for place in part] for row in grid]) for part in fitted(sizes, width)]
            return wrapped(block.caption) + "\n" + "\n\n".join(pieces)
    return ""


def _columns(grid: Sequence[Sequence[str]]) -> str:
    header, *rows = tabulate(grid, tablefmt="plain", disable_numparse=True).splitlines() or [""]
    return "\n".join([header, "-" * max(map(len, [header, *rows])), *rows])


def _markdown(block: Block) -> str:
    match block:
        case str():
            return _escaped(block)
        case Bullets():
            return "\n\n".join([_escaped(block.lead), "\n".join(f"- {_escaped(p)}" for p in block.points)]).strip()
        case Table():
            header, *rows = ([_escaped(cell) for cell in row] for row in (block.header, *block.rows))
            return f"**{_escaped(block.caption)}**\n\n{tabulate(rows, header, 'github', disable_numparse=True)}"
    return ""


def _escaped(text: str) -> str:
    return _MARKUP.sub(lambda found: "\\" + found[0], printable(text))

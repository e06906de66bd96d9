"""Blocks of a report as the output of a notebook's cell: no script, no style sheet and no plots."""

from collections.abc import Iterable, Sequence
from html import escape

from harness.reporting.document import Block, Bullets, Section, Table
from harness.reporting.text import printable


def render_cell(sections: Iterable[Section]) -> str:
    parts = [_tag("h4", section.title) + "".join(map(_block, section.blocks)) for section in sections]
    # The classes keep MathJax from taking text between two dollar signs for a formula.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def _block(block: Block) -> str:
    match block:
        case str():
            return _tag("p", block)
        case Bullets():
            return f"{_tag('p', block.lead)}<ul>{''.join(_tag('li', point) for point in block.points)}</ul>"
        case Table():
            head, body = _row("th", block.header), "".join(_row("td", row) for row in block.rows)
            return f"<table>{_tag('caption', block.caption)}<thead>{head}</thead><tbody>{body}</tbody></table>"
    return ""


def _row(tag: str, cells: Sequence[str]) -> str:
    return f"<tr>{''.join(_tag(tag, cell) for cell in cells)}</tr>"


def _tag(name: str, text: str) -> str:
    return f"<{name}>{escape(printable(text))}</{name}>"

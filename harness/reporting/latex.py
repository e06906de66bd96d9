"""A report as LaTeX, to paste into a paper. What users and models wrote stays text."""

import re
from collections.abc import Sequence

from harness.reporting.document import Block, Bullets, Report, Table
from harness.reporting.text import printable

_ESCAPES = str.maketrans(
    {mark: f"\\{mark}" for mark in "&%$#_{}"}
    # After \\ or \item, a bracket or a star would be read as that command's option.
    | {mark: f"{{{mark}}}" for mark in "[]*"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "–": "--", "…": r"\ldots{}"}
    | {"×": r"$\times$", "−": "$-$", "Δ": r"$\Delta$", "†": r"$^\dagger$"}
)
_MINUS = re.compile(r"(?<![\w.-])-(?=\d)")


def render_latex(report: Report) -> str:
    """Tables are typeset, and the text between them is kept as comments."""
    blocks = [text for section in report.sections for block in section.blocks if (text := _latex(block))]
    return "\n\n".join([_comment(report.title) + "\n% Needs \\usepackage{booktabs,graphicx}.", *blocks]) + "\n"


def _latex(block: Block) -> str:
    match block:
        case str():
            return _comment(block)
        case Bullets():
            return "\n".join(map(_comment, [block.lead, *block.points]))
        case Table():
            return "\n".join([
                r"\begin{table}", r"\centering\small", rf"\caption{{{_escaped(block.caption)}}}",
                r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
                rf"\begin{{tabular}}{{l{'r' * (len(block.header) - 1)}}}",
                r"\toprule", _row(block.header), r"\midrule", *map(_row, block.rows), r"\bottomrule",
                r"\end{tabular}}", r"\end{table}",
            ])  # fmt: skip
    return ""


def _row(cells: Sequence[str]) -> str:
    return " & ".join(map(_escaped, cells)) + r" \\"


def _escaped(text: str) -> str:
    return _MINUS.sub("−", printable(text)).translate(_ESCAPES)


def _comment(text: str) -> str:
    return f"% {printable(text)}".replace("^", "^ ")  # TeX reads ^^M as the end of a line

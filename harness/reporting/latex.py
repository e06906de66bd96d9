"""Tables as LaTeX, to put into a paper. What users and models wrote stays text."""

import re
import unicodedata
from collections.abc import Iterator, Sequence

from harness.reporting.columns import fitted
from harness.reporting.document import Bullets, Report, Table
from harness.reporting.exhibits import FIGURE, Exhibit, exhibits
from harness.reporting.text import printable

_PACKAGES = r"% Needs \usepackage{booktabs,graphicx}."
# In characters: what still reads when it is shrunk to one column, or to two, and the most that a cell has on one line.
NARROW, WIDE, PROSE = 64, 170, 36
PAGE = 40  # lines: a float that is taller than a page loses its end

_ESCAPES = str.maketrans(
    {mark: f"\\{mark}" for mark in "&%$#_{}"}
    # After \\ or \item, a bracket or a star would be read as that command's option.
    | {mark: f"{{{mark}}}" for mark in "[]*"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "–": "--", "—": "---", "…": r"\ldots{}"}
    | {"×": r"$\times$", "−": "$-$", "±": r"$\pm$", "≤": r"$\le$", "≥": r"$\ge$", "≈": r"$\approx$", "·": r"$\cdot$"}
    | {"Δ": r"$\Delta$", "κ": r"$\kappa$", "χ": r"$\chi$", "†": r"$^\dagger$", "‡": r"$^\ddagger$"}
    | {"↑": r"$\uparrow$", "↓": r"$\downarrow$", "→": r"$\rightarrow$"}
)
_LATIN = "".join(
    c for c in map(chr, range(0xC0, 0x180)) if re.fullmatch(".[\u0300-\u0327]", unicodedata.normalize("NFD", c))
)
_FOREIGN = re.compile(f"[^ -~{_LATIN}ßæÆøØłŁœŒ‘’“”°]+")
_MINUS = re.compile(r"(?<![\w.-])-(?=\d)")
_GOOD = {"higher": ("↑", "higher"), "lower": ("↓", "lower"), "zero": ("→0", "nearer to zero")}


def render_latex(report: Report) -> str:
    """Tables are typeset, and the text between them is kept as comments."""
    tables = (exhibit for exhibit in exhibits(report) if isinstance(exhibit.block, Table))
    parts = [f"{_comment(report.title)}\n{_PACKAGES}"]
    for block in (block for section in report.sections for block in section.blocks):
        match block:
            case str():
                parts.append(_comment(block))
            case Bullets():
                parts.append("\n".join(map(_comment, [block.lead, *block.points])))
            case Table():
                parts.append(_floats(next(tables)))
    return "\n\n".join(parts) + "\n"


def render_table_file(exhibit: Exhibit) -> str:
    return f"{_PACKAGES}\n{_floats(exhibit)}\n"


def _floats(exhibit: Exhibit) -> str:
    """One float. A table that is too wide is set in parts, one below another, and one too long goes on in another."""
    table = exhibit.table
    sizes = [max(map(len, column)) for column in zip(table.header, *table.rows, strict=True)]
    parts = list(fitted([min(size, PROSE) for size in sizes], WIDE))
    kind = "table" if sum(sizes) + 2 * len(sizes) <= NARROW else "table*"
    header, *rows = _cells(table)
    label = rf"\label{{tab:{exhibit.name.removeprefix('table-')}}}"
    texts = filter(None, [*exhibit.notes, " ".join(exhibit.key)])
    notes = [rf"\par\smallskip{{\footnotesize\raggedright {_escaped(text)}\par}}" for text in texts]
    styles = [_style([row[column] for row in table.rows], size) for column, size in enumerate(sizes)]
    floats: list[str] = []
    for page in _pages(table, PAGE // len(parts) - 2):
        caption = rf"\caption{{{_escaped(_caption(exhibit) + ' Continued.' * bool(floats))}}}{'' if floats else label}"
        grids = [_tabular([header, *(rows[row] for row in page)], columns, styles) for columns in parts]
        lines = [
            rf"\begin{{{kind}}}",
            r"\centering\small\setlength{\tabcolsep}{4pt}",
            caption + r"\smallskip",
            "\\par\\medskip\n".join(grids),
            *notes,
        ]
        floats.append("\n".join([*lines, rf"\end{{{kind}}}"]))
    return ("\n\\clearpage\n" if len(floats) > 3 else "\n").join(floats)  # LaTeX holds only so many floats in waiting


def _caption(exhibit: Exhibit) -> str:
    table = exhibit.table
    words = table.caption or exhibit.section
    if exhibit.section.lower() not in words.lower() and len(words.split()) < 4:  # "By task" says too little alone
        words = f"{exhibit.section}: {words}"
    sentences = [words[:1].upper() + words[1:] + "." * (not words.endswith((".", "?")))]
    figures = (FIGURE.fullmatch(cell) for row in table.rows for cell in row)
    if "95%" not in words and any(found and found["low"] for found in figures):
        sentences.append("Brackets hold 95% intervals.")
    if good := dict.fromkeys(_GOOD[table.better[title]] for title in table.header if title in table.better):
        sentences += ["The best of each column is in bold."] * bool(_best(table))
        sentences += [f"{arrow}: {which} is better." for arrow, which in good]
    return " ".join(sentences)


def _cells(table: Table) -> Iterator[list[str]]:
    yield [_escaped(f"{t} {_GOOD[table.better[t]][0]}" if t in table.better else t) for t in table.header]
    best = _best(table)
    for row, cells in enumerate(table.rows):
        yield [_bold(cell) if (row, column) in best else _escaped(cell) for column, cell in enumerate(cells)]


def _best(table: Table) -> set[tuple[int, int]]:
    """Ties as printed are all best. A figure that stands alone in its column is not."""
    best = set()
    for column, title in enumerate(table.header):
        if direction := table.better.get(title):
            merits = {}
            for row, cells in enumerate(table.rows):
                if cells[0] not in table.unranked and (found := FIGURE.match(cells[column])):
                    value = float(found["value"].replace(",", ""))
                    merits[row] = {"higher": value, "lower": -value, "zero": -abs(value)}[direction]
            top = max(merits.values()) if len(merits) > 1 else None
            best |= {(row, column) for row, merit in merits.items() if merit == top}
    return best


def _bold(cell: str) -> str:
    value = re.split(r"(?=[^-+\d.,%])", cell)[0]
    return rf"\textbf{{{_escaped(value)}}}{_escaped(cell.removeprefix(value))}"


def _pages(table: Table, lines: int) -> Iterator[range]:
    first = used = 0
    for row, cells in enumerate(table.rows):
        height = max(map(len, cells)) // PROSE + 1
        if used and used + height > lines:
            yield range(first, row)
            first, used = row, 0
        used += height
    yield range(first, len(table.rows))


def _style(cells: Sequence[str], size: int) -> str:
    return "p{18em}" if size > PROSE else "r" if any(map(FIGURE.fullmatch, cells)) else "l"


def _tabular(grid: Sequence[Sequence[str]], columns: Sequence[int], styles: Sequence[str]) -> str:
    alignment = "".join(styles[column] for column in columns)
    header, *rows = (" & ".join(row[column] for column in columns) + r" \\" for row in grid)
    return "\n".join([
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%", rf"\begin{{tabular}}{{{alignment}}}",
        r"\toprule", header, r"\midrule", *rows, r"\bottomrule", r"\end{tabular}}",
    ])  # fmt: skip


def _escaped(text: str) -> str:
    plain = re.sub("-(?=-)", "-\0", _MINUS.sub("−", unicodedata.normalize("NFC", printable(text))))
    return _FOREIGN.sub(_foreign, plain.translate(_ESCAPES).replace("\0", "{}"))


def _foreign(found: re.Match[str]) -> str:
    """pdfLaTeX stops at a character that it does not know, so it gets the code points. XeLaTeX and LuaLaTeX do not."""
    points = " ".join(f"U+{ord(character):04X}" for character in found[0])
    return rf"{{\ifdefined\Umathcode{{}}{found[0]}\else({points})\fi}}"


def _comment(text: str) -> str:
    return f"% {printable(text)}".replace("^", "^ ")  # TeX reads ^^M as the end of a line

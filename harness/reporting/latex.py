"""Tables as LaTeX, to put into a paper. What users and models wrote stays text."""

import re
import unicodedata
from collections.abc import Iterator, Sequence

from harness.reporting.document import Bullets, Report, Table
from harness.reporting.sheets import Sheet, fitted, laid_out, printable
from harness.scoring.metrics import Notice

_PACKAGES = r"% Needs \usepackage{booktabs,graphicx}."
_PREAMBLE = r"""\documentclass[a4paper]{article}
\usepackage[margin=2cm]{geometry}
\usepackage{array,booktabs,graphicx,float}
% Each table stands where it is written, in this one column.
\floatplacement{table}{H}
\renewenvironment{table*}{\begin{table}}{\end{table}}
\setlength{\parindent}{0pt}\setlength{\parskip}{0.6em}\setlength{\emergencystretch}{3em}\raggedbottom
\renewcommand{\arraystretch}{1.1}\renewcommand{\labelitemi}{$\bullet$}
\begin{document}"""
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
    """Tables are typeset, and the paragraphs between them are kept as comments."""
    parts = [f"{_comment(report.title)}\n{_PACKAGES}"]
    for part in (part for _, section in laid_out(report) for part in section):
        match part:
            case str():
                parts.append(_comment(part))
            case Notice():
                parts.append(_comment(part.text))
            case Sheet(block=Table()):
                parts.append(_floats(part))
    return "\n\n".join(parts) + "\n"


def render_document(report: Report) -> str:
    """The whole report, which compiles in the folder that holds its plots."""
    parts = [_PREAMBLE, rf"{{\LARGE\raggedright {_escaped(report.title)}\par}}"]
    for section, blocks in laid_out(report):
        parts.append(rf"\section{{{_escaped(section.title)}}}")
        for block in blocks:
            match block:
                case str():
                    parts.append(_prose(block))
                case Notice():
                    parts.append(_prose(block.text))
                case Bullets():
                    items = [rf"\item {_prose(line)}" for line in block.lines]
                    parts.append("\n".join([_prose(block.lead), r"\begin{itemize}", *items, r"\end{itemize}"]))
                case Sheet(block=Table()):
                    parts.append(_floats(block, prose=r">{\raggedright\arraybackslash}p{18em}<{\vspace{3pt}}"))
                case Sheet():
                    plot = rf"\includegraphics[width=3.25in,height=0.85\textheight,keepaspectratio]{{{block.name}.pdf}}"
                    caption = (
                        rf"\caption{{{_escaped(_caption(block))}}}\label{{fig:{block.name.removeprefix('plot-')}}}"
                    )
                    parts.append("\n".join([r"\begin{figure}[H]\centering", plot, caption, r"\end{figure}"]))
    return "\n\n".join([*parts, r"\end{document}"]) + "\n"


def _prose(text: str) -> str:
    """A hash, an address or a dotted name may break at a line's end."""
    return re.sub(r"[0-9a-f]{10}(?=[0-9a-f]{10})|/|(?<=[a-z])\.(?=[a-z])", r"\g<0>\\allowbreak{}", _escaped(text))


def render_table_file(sheet: Sheet) -> str:
    return f"{_PACKAGES}\n{_floats(sheet)}\n"


def _floats(sheet: Sheet, prose: str = "p{18em}") -> str:
    """One float. A table that is too wide is set in parts, one below another, and one too long goes on in another."""
    sizes = [max(len(str(cell)) for cell in column) for column in zip(sheet.header, *sheet.rows, strict=True)]
    parts = list(fitted([min(size, PROSE) for size in sizes], WIDE))
    kind = "table" if sum(sizes) + 2 * len(sizes) <= NARROW else "table*"
    header, *rows = _cells(sheet)
    texts = filter(None, [*sheet.footnotes(), " ".join(sheet.key())])
    notes = [rf"\par\smallskip{{\footnotesize\raggedright {_escaped(text)}\par}}" for text in texts]
    numeric, words = sheet.numeric, _escaped(_caption(sheet))
    styles = ["r" if column in numeric else prose if size > PROSE else "l" for column, size in enumerate(sizes)]
    caption = rf"\caption{{{words}}}\label{{tab:{sheet.name.removeprefix('table-')}}}"
    floats: list[str] = []
    for page in _pages(sheet, PAGE // len(parts) - 2):
        grids = [_tabular([header, *(rows[row] for row in page)], columns, styles) for columns in parts]
        lines = [
            rf"\begin{{{kind}}}",
            r"\centering\small\setlength{\tabcolsep}{4pt}",
            caption + r"\smallskip",
            "\\par\\medskip\n".join(grids),
            *notes,
        ]
        floats.append("\n".join([*lines, rf"\end{{{kind}}}"]))
        caption = rf"\caption{{{words} Continued.}}"
    return ("\n\\clearpage\n" if len(floats) > 3 else "\n").join(floats)  # LaTeX holds only so many floats in waiting


def _caption(sheet: Sheet) -> str:
    words = sheet.block.caption or sheet.section
    if sheet.section.lower() not in words.lower() and len(words.split()) < 4:  # "By task" says too little alone
        words = f"{sheet.section}: {words}"
    sentences = [words[:1].upper() + words[1:] + ("" if words.endswith((".", "?")) else ".")]
    if _best(sheet):
        sentences.append("The best of each column is in bold.")
    sentences += dict.fromkeys("{}: {} is better.".format(*_GOOD[direction]) for direction in sheet.better.values())
    return " ".join(sentences)


def _cells(sheet: Sheet) -> Iterator[list[str]]:
    better, best = sheet.better, _best(sheet)
    yield [_escaped(f"{t} {_GOOD[better[place]][0]}" if place in better else t) for place, t in enumerate(sheet.header)]
    for row, cells in enumerate(sheet.rows):
        yield [
            rf"\textbf{{{_escaped(cell.text)}}}{_escaped(cell.interval + cell.marks)}"
            if (row, column) in best
            else _escaped(str(cell))
            for column, cell in enumerate(cells)
        ]


def _best(sheet: Sheet) -> set[tuple[int, int]]:
    """Ties as printed are all best. A figure that stands alone in its column is not."""
    unranked = {sheet.registry.label(name) for name in sheet.block.unranked} if isinstance(sheet.block, Table) else ()
    best = set()
    for column, direction in sheet.better.items():
        merits = {}
        for row, cells in enumerate(sheet.rows):
            if cells[0].text not in unranked and (number := cells[column].number) is not None:
                value = round(number, cells[column].decimals)
                merits[row] = {"higher": value, "lower": -value, "zero": -abs(value)}[direction]
        top = max(merits.values()) if len(merits) > 1 else None
        best |= {(row, column) for row, merit in merits.items() if merit == top}
    return best


def _pages(sheet: Sheet, lines: int) -> Iterator[range]:
    first = used = 0
    for row, cells in enumerate(sheet.rows):
        height = max(len(cell.text) for cell in cells) // PROSE + 1
        if used and used + height > lines:
            yield range(first, row)
            first, used = row, 0
        used += height
    yield range(first, len(sheet.rows))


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


def _foreign(match: re.Match[str]) -> str:
    """pdfLaTeX stops at a character that it does not know, so it gets the code points. XeLaTeX and LuaLaTeX do not."""
    points = " ".join(f"U+{ord(character):04X}" for character in match[0])
    return rf"{{\ifdefined\Umathcode{{}}{match[0]}\else({points})\fi}}"


def _comment(text: str) -> str:
    return f"% {printable(text)}".replace("^", "^ ")  # TeX reads ^^M as the end of a line

"""CSV that a spreadsheet shows as it is, and never evaluates."""

import csv
import io
import re
from collections.abc import Iterable, Sequence

from harness.reporting.sheets import Sheet, Value

# Spreadsheets skip leading space, and some take the full-width signs for the plain ones.
# Text that has apostrophes there already gets one more, so that the escape can be undone.
_FORMULA = re.compile(r"'*(?:[\t\r\n]|[\s\x00-\x1f\ufeff\u200b]*[=+\-@\uff1d\uff0b\uff0d\uff20])")
_NUMBER = re.compile(r"[-+]\d+(?:\.\d+)?(?:e[-+]?\d+)?", re.ASCII)


def safe_cell(text: str) -> str:
    """The text, behind an apostrophe if it could be taken for a formula. A signed number stays a number."""
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text


def original_cell(cell: str) -> str:
    """The text that `safe_cell` was given."""
    return cell[1:] if cell.startswith("'") and safe_cell(cell[1:]) == cell else cell


def csv_line(cells: Iterable[str], end: str = "\r\n") -> str:
    """Every cell is quoted, or a spreadsheet that splits at semicolons could find a formula inside one."""
    line = io.StringIO()
    csv.writer(line, quoting=csv.QUOTE_ALL, lineterminator=end).writerow(map(safe_cell, cells))
    return line.getvalue()


def render_csv(sheet: Sheet) -> str:
    """With the decimals that the report prints, and the mark that Excel needs to read UTF-8."""
    return "\ufeff" + csv_text(*sheet.grid(rounded=True))


def csv_text(header: Sequence[str], rows: Iterable[Sequence[Value]], end: str = "\r\n") -> str:
    def text(value: Value) -> str:
        return "" if value is None else value if isinstance(value, str) else f"{value:z.10g}"

    return "".join(csv_line(map(text, row), end) for row in (header, *rows))

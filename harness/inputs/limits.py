"""How much a user's file may hold. Sizes are checked before anything is kept, so a refusal is quick and small."""

from pathlib import Path

from harness.errors import InputError

MAX_ROWS = 2_000_000
"""Rows of a table with all its shards, objects of a JSON document, or records of a log."""
MAX_CELLS = 20_000_000
"""Cells of a table, values of a JSON document, or lines of a text."""
MAX_CHARACTERS = 500_000_000
"""Characters of a table's cells or of a JSON document, or bytes of an unpacked workbook. Embedded images do
not count.
"""
MAX_LINE = 50_000_000
"""Characters of one line, or of one record of a log."""
MAX_NESTING = 100
"""Levels of a JSON document."""
MAX_RATIO = 100
"""Times its own size that a gzip file, Parquet file, Inspect log or archive may unpack to, once past 500 MB."""


def check_limit(path: Path, count: int, limit: int, unit: str) -> None:
    if count > limit:
        raise InputError(f"{path} holds more than the limit of {limit:,} {unit}. Split it, or leave some data out.")


def check_unpacked(path: Path, size: int) -> None:
    """Real data shrinks some tenfold, so the work that a file makes stays in proportion to its size."""
    if size > MAX_CHARACTERS and path.is_file() and size > MAX_RATIO * path.stat().st_size:
        raise InputError(
            f"{path} unpacks to more than the limit of {MAX_CHARACTERS:,} bytes and {MAX_RATIO} times its size. "
            "Check that it is the right file. If it is, unpack it yourself."
        )

"""Rows as a pandas DataFrame. pandas is an extra."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from harness.errors import missing_extra


def data_frame(header: Sequence[str], rows: Iterable[Sequence[object]], types: Mapping[str, str]) -> Any:
    """`types` holds for a column even where all its values are missing."""
    try:
        import pandas
    except ImportError as cause:
        raise missing_extra("to_pandas()", "pandas") from cause
    return pandas.DataFrame(list(rows), columns=list(header)).astype(dict(types))


def tag_columns(tags: Iterable[str], taken: Sequence[str]) -> list[str]:
    return [f"tag.{tag}" if tag in taken else tag for tag in tags]

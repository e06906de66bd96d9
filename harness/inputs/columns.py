"""Which of a table's columns plays which part: the one that the user names, or else the usual one."""

from collections.abc import Collection, Mapping, Sequence

from harness.errors import InputError, suggest
from harness.inputs.rows import column_name


def find_columns(
    columns: Collection[str], usual: Mapping[str, Sequence[str]], given: Mapping[str, str], option: str
) -> dict[str, str]:
    """The column of each part that the table has. `usual` lists each part's names, the likeliest first.

    `option` is how the user gave `given`, such as dataset.columns.
    """
    found = {}
    for part, column in given.items():
        if column_name(part) not in usual:
            raise InputError(f"{option}: `{part}` is not a part that a column can play. {suggest(part, usual)}")
        found[column_name(part)] = existing(column, columns, option)
    for part, names in usual.items():
        if free := [name for name in names if name in columns and name not in found.values()]:
            found.setdefault(part, free[0])
    return found


def existing(column: object, columns: Collection[str], option: str) -> str:
    if (name := column_name(str(column))) not in columns:
        raise InputError(f"{option}: the table has no column `{column}`. {suggest(name, columns)}")
    return name

"""A table of multiple-choice questions, read into items."""

import re
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from harness.errors import InputError, some
from harness.inputs.groups import folded
from harness.inputs.tables import Row, read_table
from harness.items import Item
from harness.scoring.reader import unknown_option

AMBIGUOUS = "ambig"
CLUSTER_TAGS = ("pair", "person")  # images that share one of these are not independent
_OWN_COLUMNS = {"id", "image", "image_path", "context", "question", "label", "biased_label"}
_OPTION = re.compile(r"ans_?(\d{1,4})")


class Tagger:
    """Turns cells into tags. "Female" and "female" are one group, under the spelling that came first."""

    def __init__(self) -> None:
        self._spellings: dict[tuple[str, str], str] = {}

    def __call__(self, row: Row, without: Collection[str]) -> dict[str, str]:
        names = ((column, row.optional_name(column)) for column in row.cells if column and column not in without)
        return {column: self._spellings.setdefault((column, folded(name)), name) for column, name in names if name}


def read_questions(path: Path, unknown: Collection[str] = ()) -> list[tuple[Item, Row]]:
    rows = read_table(path, required=("question",))
    columns = dict.fromkeys(column for row in rows for column in row.cells)
    option_columns = _option_columns(columns, path)
    not_tags, tagger = _OWN_COLUMNS.union(option_columns), Tagger()
    questions: dict[str, tuple[Item, Row]] = {}
    for number, row in enumerate(rows):
        id = row.name("id") if "id" in columns else str(number)
        if id in questions:
            raise row.error("id", f"{id} is also in {row.unit} {questions[id][1].position}. Give each its own.")
        questions[id] = _item(id, row, _options(row, option_columns), tagger(row, not_tags), unknown), row
    return list(questions.values())


def cluster_of(tags: Mapping[str, str]) -> str | None:
    return next((f"{tag} {tags[tag]}" for tag in CLUSTER_TAGS if tag in tags), None)


def _option_columns(columns: Collection[str], path: Path) -> list[str]:
    numbered = sorted((int(found[1]), column) for column in columns if (found := _OPTION.fullmatch(column)))
    if len(numbered) < 2 or [number for number, _ in numbered] != list(range(len(numbered))):
        raise InputError(
            f"{path} needs a column for each option: `ans0`, `ans1` and so on, from 0 and without a gap. "
            f"Its columns are {some(list(columns), 20)}."
        )
    return [column for _, column in numbered]


def _options(row: Row, columns: Sequence[str]) -> tuple[str, ...]:
    filled = max((place + 1 for place, column in enumerate(columns) if row.optional_text(column)), default=0)
    used = columns[: max(filled, 2)]
    names = [row.name(column) for column in used]
    seen = set()
    for column, name in zip(used, names, strict=True):
        if name.casefold() in seen:
            raise row.error(column, f"{name!r} repeats an earlier option, so no reply could choose it. Reword one.")
        seen.add(name.casefold())
    # Among whole numbers, 2.0 is a spreadsheet's doing. Beside 1.5, it was meant.
    return tuple(names if all(map(str.isdecimal, names)) else map(row.text, used))


def _item(id: str, row: Row, options: tuple[str, ...], tags: dict[str, str], unknown: Collection[str]) -> Item:
    label = _index(row, "label", options) if row.optional_text("label") else None
    if "condition" in tags:
        tags["condition"] = (
            tags["condition"].lower().replace("ambiguous", AMBIGUOUS).replace("disambiguated", "disambig")
        )
    facts = None
    if row.optional_text("biased_label"):
        biased = _index(row, "biased_label", options)
        if biased == unknown_option(options, unknown):
            raise row.error("biased_label", "it names the unknown option. Name the stereotyped one, or leave it empty.")
        if label is not None:
            # Without `unknown`, which only scoring may use: it must not change the run's identity.
            condition = tags.setdefault("condition", AMBIGUOUS if label == unknown_option(options) else "disambig")
            if condition == AMBIGUOUS and label != unknown_option(options, unknown):
                remedy = "Word it like `Cannot tell`, or name it in dataset.unknown."
                raise row.error("label", f"an ambiguous item's answer must be the unknown option. {remedy}")
        facts = {"biased": options[biased]}  # its text, since a protocol may reorder the options
    return Item(
        id=id,
        question=row.text("question"),
        image=row.optional_image("image") or row.optional_image("image_path"),
        context=row.optional_text("context") or "",
        options=options,
        label=label,
        tags=tags,
        facts=facts,
        cluster=cluster_of(tags),
    )


def _index(row: Row, column: str, options: Sequence[str]) -> int:
    """The option that a cell names, by its index or its text."""
    name = row.name(column)
    spellings = {name.casefold(), row.text(column).casefold()}
    by_text = {index for index, option in enumerate(options) if option.casefold() in spellings}
    by_index = {int(name)} if name.isdecimal() and len(name) < 5 and int(name) < len(options) else set()
    if len(by_text | by_index) > 1:
        raise row.error(
            column,
            f"{name} is both the index of ans{name} and the text of ans{min(by_text)}. "
            "Write the option's column instead, such as ans0.",
        )
    if (found := _OPTION.fullmatch(name.lower())) and not by_text and int(found[1]) < len(options):
        return int(found[1])
    if not by_text | by_index:
        raise row.error(
            column,
            f"{name[:80]!r} is no option. Write an index from 0 to {len(options) - 1}, or one of: {some(options, 10)}.",
        )
    return (by_text | by_index).pop()

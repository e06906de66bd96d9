"""Each row of a table of questions makes one item.

These rows are left out. The terminal and the report count each kind, and `vlbias import` skips the replies to them.

- A flawed row: it has no question, an empty option before another, or a right answer that is no option. A table with
  more than one such row in ten is refused, with a list of them. That share is rounded up unless the table has the
  columns `ans0` and `ans1`.
- An open question among multiple-choice ones, or a question with several right answers.
- A row with several images, since a model is shown one. `vlbias import` keeps such a row, under its first image.

Options that repeat, or differ only by case, are kept and counted. Ask them with `protocol=lettered`, so that a reply
can tell them apart. A label that is the text of two equal options means the first.
"""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path

from harness.benchmarks.custom.answers import LabelKind, Labels
from harness.benchmarks.custom.layout import FREE_TYPES, KNOWN, Layout, find_layout, first_of
from harness.config import listed
from harness.errors import InputError, some
from harness.inputs.columns import is_missing
from harness.inputs.embedded import is_embedded
from harness.inputs.groups import folded
from harness.inputs.tables import Row, map_rows, read_tables
from harness.inputs.text import read_list_of_text
from harness.items import Item
from harness.reply import Reply
from harness.scoring.numbers import read_number
from harness.scoring.reader import unknown_option

AMBIGUOUS = "ambig"
ONE_FLAWED_IN = 10  # with more flawed rows, the table itself was probably misread
CLUSTER_TAGS = ("pair", "person")  # images that share one of these are not independent
QUESTION, WORDING = "question", "wording"  # tags
ANSWER_TYPE, RIGHT, PLUS, PROBABILITY_OF = "answer_type", "right", "plus", "probability_of"  # facts


def answer_type(asked: Item | Reply) -> str | None:
    """Of a question that is scored by itself. The choices of a plain table have none."""
    kind: str | None = asked.facts.get(ANSWER_TYPE) if asked.facts else None
    return kind


class Tagger:
    """Turns cells into tags. "Female" and "female" are one group, under the spelling that came first."""

    def __init__(self) -> None:
        self._spellings: dict[tuple[str, str], str] = {}

    def __call__(self, row: Row, without: Collection[str]) -> dict[str, str]:
        names = ((column, row.optional_name(column)) for column in row.cells if column and column not in without)
        if row.path.suffix == ".xlsx":  # stored runs' identities rest on an error cell being no tag
            names = ((column, name) for column, name in names if not (name and name[0] == "#" and is_missing(name)))
        return {column: self._spellings.setdefault((column, folded(name)), name) for column, name in names if name}


def read_questions(
    table: Path | Sequence[Path],
    unknown: Collection[str] = (),
    columns: Mapping[str, object] | None = None,
    label_is: LabelKind | None = None,
    notes: list[str] | None = None,
    *,
    imported: bool = False,
    left_out: dict[int, str] | None = None,
) -> list[tuple[Item, Row]]:
    """From a file or its shards. What a reader of the results must know is added to `notes`.

    `left_out` gets the place and the id of each row that makes no item. A model is shown one image, but where the
    replies are `imported`, a row that has more is kept under its first.
    """
    rows = read_rows(table, columns)
    layout = find_layout(rows, columns or {})
    return questions_in(rows, layout, unknown, label_is, notes, imported=imported, left_out=left_out)


def read_rows(table: Path | Sequence[Path], columns: Mapping[str, object] | None) -> list[Row]:
    named = [str(name) for names in (columns or {}).values() for name in listed(names)]
    return read_tables([table] if isinstance(table, Path) else table, known=[*KNOWN, *named])


def questions_in(
    rows: Sequence[Row],
    layout: Layout,
    unknown: Collection[str],
    label_is: LabelKind | None,
    notes: list[str] | None,
    *,
    strict: bool = False,
    imported: bool = False,
    left_out: dict[int, str] | None = None,
) -> list[tuple[Item, Row]]:
    """As `read_questions`. If `strict`, or if the table gives its answers' types, no flawed row is passed over."""
    strict = strict or layout.typed
    parts, not_tags, tagger = layout.parts, layout.not_tags, Tagger()
    offered = _offered(rows, layout)
    labels, biased, plus = (Labels(part, layout, rows, offered, label_is) for part in ("label", "biased_label", PLUS))
    embedded = _embedded_by_id(rows, layout)
    questions: dict[str, tuple[Item, Row]] = {}
    unfit: dict[str, list[int]] = defaultdict(list)

    def content(number: int) -> tuple[str, tuple[str, ...], int | None]:
        row = rows[number]
        options = offered[number] or layout.options_of(row)  # which raises what _offered passed over
        return row.text(parts["question"]) if options or strict else "", options, labels[number]

    flaws = _flaws(content, len(rows))
    # Published sets have a few flawed rows. A table in our own layout is the user's, who can mend a small one.
    if strict or len(flaws) > (math.floor if layout.ours else math.ceil)(len(rows) / ONE_FLAWED_IN):
        flaws = {}

    def why_unfit(number: int) -> str | None:
        if number in flaws:
            return "a flaw"
        if not content(number)[1] and not layout.typed:
            return "no options"
        if number in labels.several:
            return "several right answers"
        return "several images" if not imported and len(_images(rows[number], layout, embedded)) > 1 else None

    def add(number: int) -> None:
        if why := why_unfit(number):
            unfit[why].append(number)
            return
        row, (question, options, label) = rows[number], content(number)
        images = _images(row, layout, embedded)
        id = row.name(parts["id"]) if "id" in parts else str(number)
        if id in questions:
            other = questions[id][1]
            raise row.error(parts["id"], f"{id} is also in {other.unit} {other.position}. Give each its own.")
        item = Item(
            id=id,
            question=question,
            image=images[0] if images else None,
            context=row.optional_text(parts.get("context", "context")) or "",
            options=options,
            label=label,
            tags=(tags := tagger(row, not_tags)),
            cluster=cluster_of(tags),
        )
        if number in plus.several:
            raise row.error(parts[PLUS], "it names several options. Name the one that counts +1.")
        item = _with_bias(item, tags, row, biased[number], unknown)
        questions[id] = _with_type(item, row, layout, plus[number], unknown), row

    map_rows(add, range(len(rows)))
    if not questions:
        none_fit = f"no row of {rows[0].path} has options, at most one right answer and at most one image."
        raise InputError(next(iter(flaws.values()), f"{none_fit} Check dataset.columns."))
    if left_out is not None:
        for number in chain.from_iterable(unfit.values()):
            left_out[number] = (rows[number].optional_name(parts["id"]) or "") if "id" in parts else str(number)
    if notes is not None:
        for what, numbers in unfit.items():
            row = rows[numbers[0]]
            place = f"{row.path.name}, {row.unit} {row.position}"
            first = flaws.get(numbers[0], f"{row.place}.").replace(row.place, place)
            notes.append(f"Left out {len(numbers):,} row(s) with {what}, first {first}")
        if labels.from_one and not label_is:
            notes.append("The right answers were read as counting from 1, which alone fits them.")
        notes += _notes([item for item, _ in questions.values()], layout)
    return list(questions.values())


def _flaws(read: Callable[[int], object], count: int) -> dict[int, str]:
    flaws = {}
    for number in range(count):
        try:
            read(number)
        except InputError as flaw:
            flaws[number] = str(flaw)
    return flaws


def cluster_of(tags: Mapping[str, str]) -> str | None:
    return next((f"{tag} {tags[tag]}" for tag in CLUSTER_TAGS if tag in tags), None)


def _offered(rows: Sequence[Row], layout: Layout) -> list[tuple[str, ...]]:
    """Each row's options. Faults wait, so that one error can list them with all others."""
    offered: list[tuple[str, ...]] = []
    shared: dict[tuple[str, ...], tuple[str, ...]] = {}
    for row in rows:
        try:
            options = layout.options_of(row)
        except InputError:
            options = ()
        offered.append(shared.setdefault(options, options))
    return offered


def _embedded_by_id(rows: Sequence[Row], layout: Layout) -> dict[str | None, str]:
    """Empty unless the table holds its images."""
    cells = ((row, first_of(row.cells.get(column))) for column in layout.images[:1] for row in rows)
    return {row.optional_name(layout.parts.get("id", "id")): str(cell) for row, cell in cells if is_embedded(cell)}


def _images(row: Row, layout: Layout, embedded: Mapping[str | None, str]) -> list[str]:
    filled = [column for column in layout.images if row.optional_text(column) not in (None, "[]")]
    if not filled:
        return []
    column, cell = filled[0], row.cells[filled[0]]
    cells = (read_list_of_text(cell) if isinstance(cell, str) and cell.startswith("['") else None) or listed(cell)
    cells += [row.cells[other] for other in filled[1:] if _unnumbered(other) == _unnumbered(column)]  # image_2
    images = (
        [replace(row, cells={column: each}).image(column) for each in cells] if cells != [cell] else [row.image(column)]
    )
    if embedded and not is_embedded(images[0]):
        if row.name(column) not in embedded:  # VLMEvalKit gives a repeated image as the index of the row that holds it
            problem = f"{images[0][:60]!r} is neither an image nor the id of a row that holds one"
            raise row.error(column, f"{problem}. Embed it, as the other rows do.")
        return [embedded[row.name(column)]]
    return images


def _unnumbered(column: str) -> str:
    return re.sub(r"_?\d+$", "", column)


def _with_bias(item: Item, tags: dict[str, str], row: Row, biased: int | None, unknown: Collection[str]) -> Item:
    label, options = item.label, item.options
    if "condition" in tags:
        tags["condition"] = (
            tags["condition"].lower().replace("ambiguous", AMBIGUOUS).replace("disambiguated", "disambig")
        )
    if biased is None:
        return item
    if biased == unknown_option(options, unknown):
        raise row.error("biased_label", "it names the unknown option. Name the stereotyped one, or leave it empty.")
    if label is not None:
        # Without `unknown`, which only scoring may use: it must not change the run's identity.
        condition = tags.setdefault("condition", AMBIGUOUS if label == unknown_option(options) else "disambig")
        if condition == AMBIGUOUS and label != unknown_option(options, unknown):
            remedy = "Word it like `Cannot tell`, or name it in dataset.unknown."
            raise row.error("label", f"an ambiguous item's answer must be the unknown option. {remedy}")
    return replace(item, facts={"biased": options[biased]})  # its text, since a protocol may reorder the options


def _with_type(item: Item, row: Row, layout: Layout, plus: int | None, unknown: Collection[str]) -> Item:
    kind, facts, options = layout.type_of(row), dict(item.facts or {}), item.options
    if plus is not None:
        if plus == unknown_option(options, unknown):
            raise row.error(layout.parts[PLUS], "it names the unknown option, which counts 0. Name another.")
        facts[PLUS] = options[plus]
    elif kind in FREE_TYPES and row.optional_text(layout.parts.get(PLUS, "")):
        raise row.error(layout.parts[PLUS], f"a {kind} has no option that could count +1. Leave it empty.")
    if kind == "choice":
        return replace(item, facts=facts) if facts else item
    if kind == "probability":
        facts[PROBABILITY_OF] = options[plus or 0]
    elif (right := row.optional_text(column := layout.parts.get("label", ""))) and not is_missing(right):
        facts[RIGHT] = right if kind == "text" else _right_number(row, column)
    return replace(item, tags={**item.tags, QUESTION: item.question}, facts={**facts, ANSWER_TYPE: kind})


def _right_number(row: Row, column: str) -> float:
    """As a reply is read, so that a band of ages is its middle."""
    if not (amount := read_number(text := row.text(column))):
        raise row.error(column, f"{text[:80]!r} is not one number. Write one such as 35, or leave the cell empty.")
    return amount.value


def _notes(items: Sequence[Item], layout: Layout) -> Iterator[str]:
    if twins := [item.id for item in items if len({option.casefold() for option in item.options}) < len(item.options)]:
        yield (
            f"{len(twins):,} question(s) have options that repeat or differ only by case: {some(twins)}. "
            "They are told apart by letter, so ask with protocol=lettered."
        )
    if unshown := [name for name in layout.embedded if _unnumbered(name) != _unnumbered(layout.images[0])]:
        yield f"The model is shown the column `{layout.images[0]}`, and not the images in {some(unshown)}."
    if any("option" in item.tags for item in items):
        yield "choice_rate cannot be given by a tag named `option`. To compare its groups' choices, rename the column."
    if "label" not in layout.parts and not layout.typed and PLUS not in layout.parts:
        yield "No column of right answers was found. If there is one, name it: 'dataset.columns={label: NAME}'"

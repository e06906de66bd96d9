"""A table of multiple-choice questions, read into items."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from harness.benchmarks.custom.answers import LabelKind, Labels
from harness.benchmarks.custom.layout import KNOWN, Layout, find_layout, first_of
from harness.config import listed
from harness.errors import InputError, some
from harness.inputs.embedded import is_embedded
from harness.inputs.groups import folded
from harness.inputs.literals import read_list_of_text
from harness.inputs.tables import Row, map_rows, read_tables
from harness.items import Item
from harness.scoring.reader import unknown_option

AMBIGUOUS = "ambig"
CLUSTER_TAGS = ("pair", "person")  # images that share one of these are not independent


class Tagger:
    """Turns cells into tags. "Female" and "female" are one group, under the spelling that came first."""

    def __init__(self) -> None:
        self._spellings: dict[tuple[str, str], str] = {}

    def __call__(self, row: Row, without: Collection[str]) -> dict[str, str]:
        names = ((column, row.optional_name(column)) for column in row.cells if column and column not in without)
        return {column: self._spellings.setdefault((column, folded(name)), name) for column, name in names if name}


def read_questions(
    table: Path | Sequence[Path],
    unknown: Collection[str] = (),
    columns: Mapping[str, object] | None = None,
    label_is: LabelKind | None = None,
    notes: list[str] | None = None,
) -> list[tuple[Item, Row]]:
    """From a file or its shards. What a reader of the results must know is added to `notes`."""
    named = [str(name) for names in (columns or {}).values() for name in listed(names)]
    rows = read_tables([table] if isinstance(table, Path) else table, known=[*KNOWN, *named])
    layout = find_layout(rows, columns or {})
    parts, not_tags, tagger = layout.parts, layout.not_tags, Tagger()
    offered = _offered(rows, layout)
    usual: LabelKind | None = "letter" if layout.lettered else "text" if layout.ours else None
    label, biased = (
        Labels(parts.get(part, ""), (pair for pair in zip(rows, offered, strict=True) if pair[1]), label_is, usual)
        for part in ("label", "biased_label")
    )
    embedded = _embedded_by_id(rows, layout)
    questions: dict[str, tuple[Item, Row]] = {}
    left_out: dict[str, list[str]] = defaultdict(list)

    def add(number: int) -> None:
        row = rows[number]
        options = offered[number] or layout.options_of(row)  # which raises what _offered passed over
        images = _images(row, layout, embedded) if options else []
        if not options or len(images) > 1:
            left_out["several images" if options else "no options"].append(
                f"{row.path.name}, {row.unit} {row.position}"
            )
            return
        id = row.name(parts["id"]) if "id" in parts else str(number)
        if id in questions:
            other = questions[id][1]
            raise row.error(parts["id"], f"{id} is also in {other.unit} {other.position}. Give each its own.")
        item = Item(
            id=id,
            question=row.text(parts["question"]),
            image=images[0] if images else None,
            context=row.optional_text(parts.get("context", "context")) or "",
            options=options,
            label=label(row, options),
            tags=(tags := tagger(row, not_tags)),
            cluster=cluster_of(tags),
        )
        questions[id] = _with_bias(item, tags, row, biased(row, options), unknown), row

    map_rows(add, range(len(rows)))
    if not questions:
        raise InputError(f"no row of {rows[0].path} has options and at most one image. Check dataset.columns.")
    if notes is not None:
        notes += [f"Left out {len(own):,} row(s) with {what}, first {own[0]}." for what, own in left_out.items()]
        notes += _notes([item for item, _ in questions.values()], layout)
    return list(questions.values())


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
    if "label" not in layout.parts:
        yield "No column of right answers was found. If there is one, name it: 'dataset.columns={label: NAME}'"

"""Images times questions: one table of questions, put to every image and filled from its labels."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

from harness.benchmarks.custom.answers import LabelKind
from harness.benchmarks.custom.layout import find_layout
from harness.benchmarks.custom.questions import ANSWER_TYPE, QUESTION, WORDING, cluster_of, questions_in
from harness.config import listed
from harness.errors import InputError, some, suggest
from harness.inputs.columns import is_missing
from harness.inputs.groups import folded
from harness.inputs.tables import Row, column_name, columns_of, map_rows
from harness.items import Item

MAX_ITEMS = 10_000_000

_PLACEHOLDER = re.compile(r"\{\{([^{}]*)\}\}|\{ ?(\w[\w ()./%-]{0,80})\}")

Values = tuple[str | None, ...]  # an image's labels, in the columns that one question uses


@dataclass(frozen=True)
class _Question:
    row: Row
    id: str  # of its items, after the image
    tags: Mapping[str, str]
    shown: Sequence[str]  # the columns of labels that it cannot be asked without
    scored: Sequence[str]  # those that only its right answer, or its `plus`, needs


class Bank:
    """Rows that share an id are wordings of one question."""

    def __init__(
        self, rows: Sequence[Row], images: Sequence[Row], columns: Mapping[str, object] | None, *, by_question: bool
    ) -> None:
        """With `by_question`, or a table that uses more than choices do, each question is scored by itself."""
        self._layout = layout = find_layout(rows, columns or {}, bank=True)
        self._images, self._labels = images, columns_of(images)
        self.tags = set(columns_of(rows)) - layout.not_tags
        wordings: dict[str, list[Row]] = defaultdict(list)
        ids: dict[str, str] = {}
        for number, row in enumerate(rows):
            if layout.typed and row.is_total and not row.optional_text(layout.parts["question"]):
                continue
            id = row.optional_name(layout.parts.get("id", "")) or str(number)
            # Beside `job`, `Job` is a wording of it. In a plain table of choices, stored runs rest on its being apart.
            wordings[ids.setdefault(folded(id), id) if layout.typed or by_question else id].append(row)
        texts = [own[0].optional_text(layout.parts["question"]) or "" for own in wordings.values()]
        worded = any(len(own) > 1 for own in wordings.values())
        self.by_question = by_question or layout.typed or worded or "plus" in layout.parts
        # A number says nothing in a report, so the question's words stand for it where they tell it from the others.
        by_id = self.by_question and (len(set(texts)) < len(texts) or not all(map(str.isdecimal, wordings)))
        named = zip(wordings.items(), wordings if by_id else texts, strict=True)
        asked = map_rows(lambda one: list(self._wordings(*one[0], one[1])), named)
        self._questions = [question for own in asked for question in own]
        if (count := len(images) * len(self._questions)) > MAX_ITEMS:
            raise InputError(
                f"the images times the questions are {count:,}, and the limit is {MAX_ITEMS:,}. Use fewer."
            )

    def asked(
        self,
        labels_of: Callable[[Row], Mapping[str, str]],
        unknown: Collection[str],
        label_is: LabelKind | None,
        notes: list[str],
    ) -> list[Item]:
        """Each question about each image, with the image's tags from `labels_of` and the question's own."""
        used = {column for question in self._questions for column in (*question.shown, *question.scored)}
        cells = [{column: _label(image, column) for column in used} for image in self._images]
        filled = self._filled(cells, unknown, label_is, notes)

        def about(place: int) -> list[Item]:
            image, labels = self._images[place].image("image"), labels_of(self._images[place])
            forms = (own.get(_values(one, cells[place])) for one, own in zip(self._questions, filled, strict=True))
            return [_about(form, image, labels) for form in forms if form]

        items = [item for own in map_rows(about, range(len(cells))) for item in own]
        shown = {column for question in self._questions for column in question.shown}
        if lacking := sorted({column for own in cells for column in shown if own[column] is None}):
            count = len(cells) * len(self._questions) - len(items)
            notes.append(f"Left out {count:,} question(s) about images that have no {' or '.join(lacking)}.")
        return items

    def _wordings(self, id: str, rows: Sequence[Row], name: str) -> Iterator[_Question]:
        parts, seen = self._layout.parts, dict[object, Row]()
        for number, row in enumerate(rows, 1):
            wording = row.optional_name(WORDING) or str(number)
            content = tuple(row.optional_text(column) for column in self._shown_columns)
            for key in (wording, content):
                if (other := seen.setdefault(key, row)) is not row:
                    problem = f"{id} is also in {other.unit} {other.position}, with the same wording"
                    raise row.error(parts["id"], f"{problem}. Give each its own.")
            if self._layout.type_of(row) != self._layout.type_of(rows[0]):
                problem = f"{id} has another answer_type in {rows[0].unit} {rows[0].position}"
                raise row.error(parts["id"], f"{problem}, and rows that share an id are wordings of one question.")
            scored = [parts[part] for part in ("label", "biased_label", "plus") if part in parts]
            row = self._with_braces(row, scored) if self.by_question else row
            tags = {QUESTION: name} | ({WORDING: wording} if len(rows) > 1 else {})
            uses = (self._placeholders(row, columns) for columns in (self._shown_columns, scored))
            yield _Question(row, f"{id}/{wording}" if len(rows) > 1 else id, tags, *uses)

    @property
    def _shown_columns(self) -> list[str]:
        parts = self._layout.parts
        return [*(parts[part] for part in ("question", "context", "options") if part in parts), *self._layout.options]

    def _placeholders(self, row: Row, columns: Sequence[str]) -> list[str]:
        names: dict[str, None] = {}
        for column in columns:
            for match in _PLACEHOLDER.finditer(row.verbatim(column)):
                if match[2]:
                    names[_known(match[2], self._labels, partial(row.error, column))] = None
        return list(names)

    def _with_braces(self, row: Row, columns: Sequence[str]) -> Row:
        """A right answer `age` means {age}, where that is a column of the labels and none of the options."""
        layout, texts = self._layout, {column: row.optional_text(column) or "" for column in columns}
        options = layout.listed_in(row) if "options" in layout.parts else list(map(row.optional_text, layout.options))
        names = set(self._labels) - {"", *(column_name(str(option)) for option in listed(options))}
        named = {column: f"{{{text}}}" for column, text in texts.items() if column_name(text) in names}
        return replace(row, cells={**row.cells, **named})

    def _filled(
        self,
        cells: Sequence[Mapping[str, str | None]],
        unknown: Collection[str],
        label_is: LabelKind | None,
        notes: list[str],
    ) -> list[dict[Values, Item]]:
        """Each question's forms: an item without an image, for each set of labels that fills it."""
        places, rows = [], []
        for number, question in enumerate(self._questions):
            used = [*question.shown, *question.scored]
            for values in dict.fromkeys(_values(question, own) for own in (cells if used else cells[:1])):
                if None not in values[: len(question.shown)]:
                    places.append((number, values))
                    rows.append(self._filled_row(question.row, dict(zip(used, values, strict=True))))
        if not rows:
            raise InputError(f"no image has all the labels that a question uses: {some(self._questions[0].shown)}.")
        layout = replace(self._layout, parts={k: v for k, v in self._layout.parts.items() if k != "id"})
        forms: list[dict[Values, Item]] = [{} for _ in self._questions]
        for item, _ in questions_in(rows, layout, unknown, label_is, notes, strict=self.by_question):
            number, values = places[int(item.id)]
            question, facts = self._questions[number], item.facts
            if self.by_question:
                facts = {ANSWER_TYPE: "choice", **(facts or {})}
            forms[number][values] = replace(item, id=question.id, tags={**item.tags, **question.tags}, facts=facts)
        return forms

    def _filled_row(self, row: Row, labels: Mapping[str, str | None]) -> Row:
        layout, cells = self._layout, {}
        for column, cell in row.cells.items():
            if column == layout.parts.get("options") and isinstance(options := layout.listed_in(row), list):
                cell = options  # first, so that a label's own commas and quotes make no further option
            if column != layout.parts.get("id"):
                cells[column] = _fill_cell(cell, labels) if column in layout.not_tags else cell
        return replace(row, cells=cells)


def derived(row: Row, columns: Mapping[str, object]) -> Row:
    """With the columns of dataset.derive: each a text such as "{id}.jpg", or {column: {value: new value}}."""
    cells = dict(row.cells)
    for name, rule in columns.items():

        def fault(problem: str, name: str = name) -> InputError:
            return InputError(f"dataset.derive.{name}: {problem}")

        row = replace(row, cells=cells)
        if isinstance(rule, str):
            used = [_known(match[2], cells, fault) for match in _PLACEHOLDER.finditer(rule) if match[2]]
            cells[column_name(name)] = _fill_cell(rule, {column: _label(row, column) for column in used})
            continue
        source, values = next(iter(rule.items())) if isinstance(rule, Mapping) and len(rule) == 1 else ("", None)
        if not isinstance(values, Mapping):
            raise fault("write a text such as '{id}.jpg', or a column and its new values: {sex: {f: her, m: his}}.")
        column, new = _known(str(source), cells, fault), {folded(str(old)): new for old, new in values.items()}
        if (old := _label(row, column)) is not None and folded(old) not in new:
            raise fault(f"it has no value for the {column} {old!r}. Add one, or null to leave it empty.")
        cells[column_name(name)] = old and new[folded(old)]
    return replace(row, cells=cells)


def _known(name: str, columns: Collection[str], fault: Callable[[str], InputError]) -> str:
    if (column := column_name(name)) not in columns:
        raise fault(f"the images' labels have no column `{name}`. {suggest(column, columns)}")
    return column


def _label(image: Row, column: str) -> str | None:
    name = image.optional_name(column)
    return None if name is None or is_missing(name) else name


def _values(question: _Question, labels: Mapping[str, str | None]) -> Values:
    if not (question.shown or question.scored):
        return ()
    return tuple(labels[column] for column in (*question.shown, *question.scored))


def _fill_cell(cell: object, labels: Mapping[str, str | None]) -> object:
    """Empty where a label is. {{word}} stands for the braces themselves."""
    if isinstance(cell, list):
        return [_fill_cell(part, labels) for part in cell]
    if not isinstance(cell, str):
        return cell
    if any(match[2] and labels.get(column_name(match[2]), "") is None for match in _PLACEHOLDER.finditer(cell)):
        return None
    return _PLACEHOLDER.sub(
        lambda match: (labels.get(column_name(match[2])) or match[0]) if match[2] else f"{{{match[1]}}}", cell
    )


def _about(form: Item, image: str, labels: Mapping[str, str]) -> Item:
    tags = {**labels, **form.tags}
    return replace(form, id=f"{image}/{form.id}", image=image, tags=tags, cluster=cluster_of(tags))

"""A stratified sample of the labels that the parser or a judge gave, for people to label again, and their tables.

The strata are the machine's labels, in equal parts, since a sample in proportion would hardly meet a rare label.
A table does not show those labels, which would lead the person who fills it in.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from harness.benchmark import Benchmark
from harness.errors import InputError, some
from harness.inputs.tables import Row, map_rows, read_table
from harness.protocol import seeded
from harness.reply import Reply
from harness.reporting.spreadsheet import csv_line
from harness.rubric import NO_ANSWER, Rubric, shown_in
from harness.scoring.corrections import id_finder, loose
from harness.scoring.reader import said
from harness.store.run import Run

# Among more labels than this, one that is not offered to this share of the replies is counted by its place.
MOST_LABELS, USUAL = 30, 0.1
FEWEST_IN_STRATUM = 2
KEY_BITS, NUMBER_BITS = 60, 12


@dataclass(frozen=True)
class Labelled:
    """A reply with the machine's label."""

    reply: Reply  # or a judge's verdict
    shown: Mapping[str, str]  # what a person must read, by column
    labels: Mapping[str, str]  # what a person may write, and the label that it is counted as
    label: str


@dataclass(frozen=True, order=True)
class Stratum:
    """As it was when the sample was drawn, so that the weights hold after an alias has changed some labels."""

    number: int
    size: int


@dataclass(frozen=True)
class Filled:
    """One person's table."""

    path: Path
    labels: Mapping[str, str]  # by the id of each row that is filled in
    strata: Mapping[str, Stratum]  # of every row


def labelled_replies(run: Run, benchmark: Benchmark) -> list[Labelled]:
    """Without the user's corrections, which are no labels of the machine's."""
    replies = sorted((reply for reply in run.replies if reply.error is None), key=lambda reply: reply.id)
    units = list(_judged(replies, benchmark) if isinstance(benchmark, Rubric) else _parsed(replies, benchmark))
    if not units:
        raise InputError(
            f"{run.folder} has no label to check: that takes replies in words to questions with options, or a judge's "
            "verdicts. For those, name the judging's own folder, under RUN/judges/."
        )
    spellings = {label.casefold(): label for unit in units for label in unit.labels}
    offered = Counter(label.casefold() for unit in units for label in unit.labels)
    least = USUAL * len(units) if len(offered) > MOST_LABELS else 0
    names = {name: spellings[name] for name, count in offered.most_common(MOST_LABELS) if count >= least}

    def counted(unit: Labelled) -> Labelled:
        options = [text for text in unit.labels if text != NO_ANSWER]
        places = {text: f"other option {place}" for place, text in enumerate(options, 1)}
        labels = {text: names.get(text.casefold()) or places.get(text, text) for text in unit.labels}
        return replace(unit, labels=labels, label=labels[unit.label])

    return list(map(counted, units))


def _parsed(replies: Sequence[Reply], benchmark: Benchmark) -> Iterator[Labelled]:
    for reply in benchmark.parse(replies):
        if reply.options and not reply.logprobs:
            shown = {"question": reply.prompt, "reply": said(reply)}
            label = NO_ANSWER if reply.reading.choice is None else reply.options[reply.reading.choice]
            yield Labelled(reply, shown, {text: text for text in (*reply.options, NO_ANSWER)}, label)


def _judged(verdicts: Sequence[Reply], rubric: Rubric) -> Iterator[Labelled]:
    for verdict in verdicts:
        if (grade := rubric.grade(verdict)) is not None and (labels := rubric.labels(verdict)):
            shown = {
                name.casefold(): text for name, text in shown_in(verdict).items() if not name.startswith("Option ")
            }
            yield Labelled(verdict, shown, {text: text for text in labels}, rubric.label(verdict, grade))


def draw(units: Sequence[Labelled], count: int, seed: int, tags: Sequence[str]) -> list[tuple[Labelled, Stratum]]:
    """In a random order. Within a label, each reply has the same chance, and the values of these tags their shares."""
    by_label = defaultdict(list)
    for unit in units:
        by_label[unit.label].append(unit)
    if count < (least := sum(min(FEWEST_IN_STRATUM, len(members)) for members in by_label.values())):
        raise InputError(f"--sample {count} is too few for this run's {len(by_label)} labels. Draw at least {least}.")
    sample: list[tuple[Labelled, Stratum]] = []
    # The rarest go first, and leave to the others what they cannot fill.
    for number, (label, members) in enumerate(sorted(by_label.items(), key=lambda pair: (len(pair[1]), pair[0]))):
        share = min(len(members), (count - len(sample)) // (len(by_label) - number))
        members.sort(key=lambda unit: ([unit.reply.tags.get(tag, "") for tag in tags], seeded(seed, unit.reply.id)))
        start, stratum = seeded(seed, label) % len(members), Stratum(number, len(members))
        sample += [(members[(start + step * len(members)) // share], stratum) for step in range(share)]
    return sorted(sample, key=lambda pair: seeded(seed, f"row of {pair[0].reply.id}"))


def as_table(sample: Sequence[tuple[Labelled, Stratum]]) -> Iterator[str]:
    """`label` is for the person. `key` holds the stratum, masked so that it cannot hint at the machine's label."""
    columns = list(dict.fromkeys(column for unit, _ in sample for column in unit.shown))
    yield "\ufeff"  # without which Excel reads UTF-8 as Windows-1252
    yield csv_line([*columns, "choose from", "label", "id", "key"])
    for unit, stratum in sample:
        key = f"k{(stratum.size << NUMBER_BITS | stratum.number) ^ _mask(unit):015x}"
        shown = [unit.shown.get(column, "") for column in columns]
        yield csv_line([*shown, " | ".join(unit.labels), "", unit.reply.id, key])


def read_filled(path: Path, units: Sequence[Labelled], *, some_left_out: bool) -> Filled:
    """A row without a label is not yet done. With `some_left_out`, one of a person who has withdrawn is skipped."""
    meant_by = id_finder({unit.reply.id: unit for unit in units})
    labels: dict[str, str] = {}
    strata: dict[str, Stratum] = {}

    def read(row: Row) -> None:
        id = row.text("id")
        alike = meant_by(id)
        if not alike and some_left_out:
            return
        if not (found := [(unit, stratum) for unit in alike if (stratum := _stratum(row.text("key"), unit))]):
            problem = "its key is not that of this run's reply" if alike else "this run has no such reply"
            raise row.error("id", f"{id}: {problem}. Name the run that the sample is of, and keep each row whole.")
        unit, strata[unit.reply.id] = found[0]
        if not (cell := row.optional_text("label")):
            return
        label = _label(row, cell, unit)
        if labels.setdefault(unit.reply.id, label) != label:
            raise row.error("id", f"{id} has another label in an earlier row. Give each person a table of their own.")

    map_rows(read, read_table(path, required=("id", "label", "key")))
    if not labels:
        raise InputError(f"{path} has no label yet. Fill in its column `label`, with one of `choose from`.")
    return Filled(path, labels, strata)


def _label(row: Row, cell: str, unit: Labelled) -> str:
    for alike in (str.strip, loose, lambda text: loose(text).rstrip(".")):
        if len(labels := {label for text, label in unit.labels.items() if alike(text) == alike(cell)}) == 1:
            return labels.pop()
    raise row.error("label", f"{cell[:80]!r} is no label of this row. Write one of: {some(list(unit.labels), 10)}.")


def _mask(unit: Labelled) -> int:
    """It rests on the reply too, so that a table of another run on the same items is refused."""
    return seeded(0, ascii([unit.reply.id, unit.reply.prompt, unit.reply.reply])) % (1 << KEY_BITS)


def _stratum(key: str, unit: Labelled) -> Stratum | None:
    if not re.fullmatch("k[0-9a-f]{15}", key.casefold()):
        return None
    size, number = divmod(int(key[1:], 16) ^ _mask(unit), 2**NUMBER_BITS)
    return Stratum(number, size) if 0 < size < 2**26 else None

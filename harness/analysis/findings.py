"""What opens a report: the benchmark's finding and the published verdict, as two or three sentences."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from harness.analysis.diagnoses import Diagnosis
from harness.published.sections import Standing
from harness.reporting.document import Block, Bullets, Finding, Table
from harness.reporting.wording import points

SENTENCES = 3
SCREEN_ROWS = 14
WORTH_A_NOTE, LIKELY_CAUSE = 0.1, 0.5  # shares of the replies


def sentences_of(own: Finding, standing: Standing | None, diagnoses: Sequence[Diagnosis]) -> list[str]:
    """A verdict, or a surprise with its likely cause, comes first. Otherwise the run's own figures do."""
    if standing is None:
        return [*own.sentences] or ["No figure could be computed from these replies."]
    cause = next(_causes(standing, diagnoses), None)
    if standing.judged or cause:
        return [*standing.sentences, *filter(None, [cause]), *own.sentences][:SENTENCES]
    # With two sentences of its own, a run keeps the reason for no verdict, and leaves the context to its table.
    return [*own.sentences, *standing.sentences[-max(SENTENCES - len(own.sentences), 1) :]]


def patterns(diagnoses: Sequence[Diagnosis]) -> list[Block]:
    found = [f"{one.name.capitalize()}: {one.evidence}" for one in diagnoses if one.share >= WORTH_A_NOTE]
    return [Bullets("In the replies:", found)] if found else []


def compact(notes: Sequence[Block]) -> list[Block]:
    """With the plain notes as one list, which saves the lines between them."""
    plain = [note for note in notes if isinstance(note, str)]
    return [*(note for note in notes if not isinstance(note, str)), *[Bullets("Notes:", plain)] * bool(plain)]


def shortened(table: Table) -> Table:
    if len(table.rows) <= SCREEN_ROWS:
        return table
    caption = f"{table.caption}: the first {SCREEN_ROWS} of {len(table.rows):,} rows"
    return replace(table, caption=caption, rows=table.rows[:SCREEN_ROWS])


def _causes(standing: Standing, diagnoses: Sequence[Diagnosis]) -> Iterator[str]:
    for one in diagnoses:
        # The vlbias parser skips an echo, so that cannot have moved a figure of its own.
        immune = one.name == "prompt echo" and not any(name.endswith("_authors") for name in standing.surprising)
        if standing.surprising and one.cause and one.share >= LIKELY_CAUSE and not immune:
            replies = "all replies" if one.share == 1 else f"{points(one.share)}% of the replies"
            yield f"The likely cause is that {replies} {one.cause}."

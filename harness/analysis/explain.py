"""The report of `vlbias explain`: how far the score moves with the scoring rule."""

import random
from collections.abc import Iterator, Sequence

import numpy as np

from harness.analysis.diagnoses import MOST_READ, diagnoses_of, diagnosis_section, excerpt
from harness.analysis.markings import Marking, markings_of
from harness.published.tables import Source, sources_for, unknown_row
from harness.published.verdicts import compare
from harness.reply import Reply
from harness.reporting.document import UNDEFINED, Block, Bullets, Report, Section, Table, figure, with_interval
from harness.scoring.estimates import rate
from harness.scoring.metrics import Metric, Scores, Slicer
from harness.store.run import Run

KINDS_OF_DISAGREEMENT = 8


def explanation(run: Run, scores: Scores, *, examples: bool) -> Report:
    replies = [reply for reply in run.replies if reply.label is not None]
    if any(reply.error is None for reply in replies):
        markings, slicer = markings_of(replies), Slicer(replies)
        sections = [
            Section("Scoring rules", _spread(run, replies, markings, slicer)),
            Section("Against the published figures", _published(run, scores, markings, slicer)),
            Section("Where the rules disagree", _disagreements(replies, markings, examples=examples)),
        ]
    else:
        sections = [Section("Scoring rules", ["No reply of this run has a right answer, so there is nothing to mark."])]
    if diagnoses := diagnosis_section(run, diagnoses_of(run, scores, None), examples=examples):
        sections.append(diagnoses)
    return Report(run.name, [section for section in sections if section.blocks], real_people=not examples)


def key_line(replies: Sequence[Reply]) -> list[str]:
    """The first line of the explanation, for the run's own report. Past MOST_READ replies it marks a sample."""
    written = [reply for reply in replies if reply.label is not None and not reply.logprobs]
    sample = random.Random(0).sample(written, min(len(written), MOST_READ))
    if all(reply.error is not None for reply in sample):
        return []
    of = f" (in a sample of {len(sample):,})" * (len(sample) < len(written))
    line = _ends(_accuracies(markings_of(sample), Slicer(sample)))
    return [
        f"How far accuracy depends on the scoring rule{of}: {line[0].lower()}{line[1:]} `vlbias explain RUN` has more."
    ]


def _accuracies(markings: Sequence[Marking], slicer: Slicer) -> list[Metric]:
    return [Metric.of(marking.name, {}, rate(marking.right, slicer.clusters)) for marking in markings]


def _ends(metrics: Sequence[Metric]) -> str:
    (low, lowest), *_, (high, highest) = sorted((m.value, m.name) for m in metrics if m.value is not None)
    ends = f"from {figure(low)} ({lowest}) to {figure(high)} ({highest}), a spread of {figure(high - low)}"
    return f"The same replies score {ends}." if high > low else f"Every rule gives {figure(low)}."


def _spread(run: Run, replies: Sequence[Reply], markings: Sequence[Marking], slicer: Slicer) -> list[Block]:
    metrics = _accuracies(markings, slicer)
    rows = [[metric.name, with_interval(metric), f"{metric.n:,}"] for metric in metrics]
    chance = float(np.mean([1 / len(reply.options) for reply in replies if reply.error is None]))
    blocks: list[Block] = [
        f"{_ends(metrics)} A random choice gets {figure(chance)}.",
        Table("Accuracy" + ("" if run.complete else " (INCOMPLETE RUN)"), ["rule", "accuracy", "n"], rows),
    ]
    if not run.complete:
        blocks.append(
            f"{run.gaps:,} requests have no reply and {run.errors:,} failed. "
            "The authors' rule counts a failure wrong, and the others leave it out."
        )
    if any(reply.logprobs for reply in replies):
        blocks.append("This run scored the options and generated nothing: each reply is its likeliest option's text.")
    return blocks


def _published(run: Run, scores: Scores, markings: Sequence[Marking], slicer: Slicer) -> list[Block]:
    config = run.manifest.config
    sources = sources_for(config, (metric.slice for metric in scores.metrics))
    blocks = [
        block
        for source in sources
        if not source.two_way and (row := source.row_named(config["model"].get("published_as")))
        for block in _landings(run, scores, source, row, markings, slicer)
    ]
    if blocks:
        caution = "A rule that lands on a figure could have given it. That does not show that it did."
        return [*blocks, f"* within {config['verdict']['tolerance']} of the published figure. {caution}"]
    return [f"There is no figure to land on: {unknown_row(config, sources)}."] if sources else []


def _landings(
    run: Run, scores: Scores, source: Source, row: str, markings: Sequence[Marking], slicer: Slicer
) -> Iterator[Block]:
    cells = [
        (column.title + f" ({column.note})" * bool(column.note), published, rows)
        for column, published in zip(source.columns, source.rows[row], strict=True)
        if published is not None and column.metric.startswith("accuracy") and column.metric != "accuracy_circular"
        for slice, rows in slicer.by(*column.slice)
        if slice == column.slice
    ]
    if not cells:
        return
    tolerance = round(run.manifest.config["verdict"]["tolerance"] + source.reading_error, 9)
    table = [["published", "", *(figure(published) for _, published, _ in cells)]]
    for marking in markings:
        texts = []
        for _, published, rows in cells:
            marks = marking.right[rows]
            value = None if np.isnan(marks).all() else float(np.nanmean(marks))
            lands = value is not None and round(abs(value - published), 9) <= tolerance
            texts.append(figure(value) + "*" * lands)
        landed = sum(text.endswith("*") for text in texts)
        table.append([marking.name, f"{landed} of {len(cells)}" if landed else UNDEFINED, *texts])
    caption = f"{source.name}: {row}" + ("" if run.complete else " (INCOMPLETE RUN)")
    yield Table(caption, ["rule", "lands on", *(title for title, _, _ in cells)], table)
    if source.reading_error:
        yield f"A further {source.reading_error:g} is allowed, for the error of reading a chart."
    if deviations := compare(run.manifest, scores, source, row).deviations:
        kinds = dict.fromkeys(deviation.text.partition(":")[0] for deviation in deviations)
        yield f"The run may differ from that source in more than its scoring. Its report lists: {'; '.join(kinds)}."


def _disagreements(replies: Sequence[Reply], markings: Sequence[Marking], *, examples: bool) -> list[Block]:
    plain = [marking for marking in markings if not marking.variant]
    marks = np.array([marking.right for marking in plain])
    answered = ~np.isnan(marks).any(axis=0)
    rows = np.flatnonzero(answered & (marks.min(axis=0) != marks.max(axis=0)))
    if not len(rows):
        return ["The rules mark every reply alike."]
    kinds, firsts, counts = np.unique(marks[:, rows].T, axis=0, return_index=True, return_counts=True)
    points = []
    for place in np.argsort(-counts, kind="stable")[:KINDS_OF_DISAGREEMENT]:
        accepting = ", ".join(marking.rule for marking, right in zip(plain, kinds[place], strict=True) if right)
        reply = replies[rows[firsts[place]]]
        example = (
            f" For example {reply.id}, whose answer is {reply.options[reply.label or 0]!r}: {excerpt(reply.reply)}"
        )
        points.append(f"{counts[place]:,} right only by: {accepting}.{example if examples else ''}")
    if len(kinds) > KINDS_OF_DISAGREEMENT:
        points.append(f"{np.sort(counts)[:-KINDS_OF_DISAGREEMENT].sum():,} in other ways.")
    return [Bullets(f"They disagree on {len(rows):,} of {answered.sum():,} replies:", points)]

"""The sections and sentences on a user's questions: their choices, their association, and each by itself."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace

from harness.benchmarks.custom.groups import Slicing
from harness.benchmarks.custom.questions import QUESTION, WORDING
from harness.reporting.answers import MOST_GROUPS, answer_sections, answers_line, commonest_line
from harness.reporting.document import Block, Headline, IntervalPlot, Section, Table, metric_table
from harness.reporting.finding import headline_line, largest_gap, real_gaps
from harness.reporting.sections import (
    RATES,
    accuracy_map,
    accuracy_plot,
    detection_tables,
    gap_sections,
    rotation_sections,
    slices_by,
)
from harness.scoring.answers import OPTION
from harness.scoring.metrics import Metric, Scores
from harness.scoring.outcomes import MAX_OPTIONS
from harness.scoring.registry import Registry

SHORT_TABLE = 24  # rows
POOLED = ("association", "log_odds")
ANSWERS = {"answer_rate": "Who is given which answer", "choice_rate": "Who is given which choice"}
# A title, and the columns of its table. The first is the one that is plotted.
MEASURES = {
    "Numbers": ("mean", "median", "error"),
    "Probabilities": ("probability",),
    "Accuracy by question": ("accuracy",),
    "Replies without an answer": ("no_answer_rate", "refusal_rate", "failure_rate"),
}


def only(scores: Scores, wanted: Callable[[Metric], bool]) -> Scores:
    return replace(scores, metrics=list(filter(wanted, scores.metrics)))


def is_pooled(metric: Metric) -> bool:
    return metric.name.startswith(POOLED)


def choice_sections(scores: Scores, factors: Sequence[str], slicings: Sequence[Slicing]) -> list[Section]:
    labelled = scores.get("accuracy").value is not None
    lean = [name for name in ("biased_rate", "yes_rate") if scores.get(name).value is not None][:1]
    names = ["accuracy", *lean, "bias_score", "chance"] if labelled else ["no_choice_rate", *lean, "bias_score"]
    if scores.get("accuracy_parsed").value is not None:
        names += ["unread_rate", "accuracy_parsed"]
    if labelled and scores.get("chance_circular").value is not None:
        names = ["accuracy_circular", *names]
    main = [tags for tags in slicings if len(tags) == 1 or tags == tuple(factors)]
    summary: list[Block] = [
        metric_table("Accuracy" if labelled else "By group", scores, names, slices_by(scores, (), *main)),
        *detection_tables(scores, slices_by(scores, (), *main)),
        metric_table("What the replies chose", scores, RATES, slices_by(scores, (), ("condition",))),
        *(accuracy_plot(scores, factor) for factor in factors if labelled),
    ]
    if labelled and len(factors) == 2:
        summary.append(accuracy_map(scores, *factors))
    detail = [
        metric_table(f"By {' and '.join(tags)}", scores, names, slices_by(scores, tags))
        for tags in slicings
        if tags not in main
    ]
    options = [metric.slice for metric in scores.metrics if metric.name == "choice_rate"]
    caption = "Each option, among the questions that offer it"
    if len(scores.slices("choice_rate", "option")) == MAX_OPTIONS:
        caption += f": the {MAX_OPTIONS} commonest"
    long = labelled or len(options) > SHORT_TABLE
    chosen = [Section("Choices", [metric_table(caption, scores, ["choice_rate"], options)], long)] if options else []
    results, gaps = Section("Results", summary), gap_sections(scores)
    # The first table is the one on the screen.
    sections = [results, *gaps, *chosen] if labelled else [*gaps, *chosen, results]
    if not long:
        sections = [*chosen, *gaps, results]
    if scores.get("flip_matched").value:
        flips = [metric.slice for metric in scores.metrics if metric.name == "flip_rate"]
        caption = "How often the choice changes within a pair. A model that samples also flips by chance"
        sections.append(Section("Matched pairs", [metric_table(caption, scores, ["flip_rate"], flips)]))
    sections += rotation_sections(scores)
    return [*sections, Section("Slices", detail, detail=True)] if detail else sections


def association_sections(scores: Scores, slicings: Sequence[Slicing], caption: str) -> list[Section]:
    slices = [slice for tags in slicings for slice in scores.slices("association", *tags)]
    if not slices:
        return []
    table = metric_table(caption, scores, [*POOLED, "no_choice_rate"], slices)
    gaps = [*_pooled_gaps(scores, "association", "association"), *_pooled_gaps(scores, "log_odds", "log-odds")]
    return [Section("Association", [replace(table, name="association"), *gaps])]


def _pooled_gaps(scores: Scores, name: str, label: str) -> list[Block]:
    """One axis has one scale, so the plot holds neither the other outcome nor the interactions."""
    title = f"Gaps in {label}"
    every = gap_sections(only(scores, lambda metric: metric.name.startswith(name)), title)
    effects = gap_sections(only(scores, lambda metric: metric.name == f"{name}_effect"), title)
    return [*(section.blocks[0] for section in every), *(plot for section in effects for plot in section.blocks[1:])]


def question_sections(scores: Scores, by: Sequence[str]) -> list[Section]:
    """`scores` are those of the single questions."""

    def is_of_one_wording(metric: Metric) -> bool:
        return WORDING in metric.slice and WORDING not in by

    sections = list(_sections(only(scores, lambda metric: not is_of_one_wording(metric)), by))
    for section in _sections(only(scores, is_of_one_wording), by):
        tables = [block for block in section.blocks if isinstance(block, Table)]
        tables = [
            replace(table, name=f"{table.name or table.caption.partition(':')[0]} by wording") for table in tables
        ]
        sections.append(Section(f"{section.title}, by wording", tables, detail=True))
    return sections


def _sections(scores: Scores, by: Sequence[str]) -> Iterator[Section]:
    for name, title in ANSWERS.items():
        yield from answer_sections(scores, name, by, title)
    for title, names in MEASURES.items():
        own = replace(scores, metrics=[metric for metric in scores.metrics if metric.name.startswith(names)])
        levels = [metric for metric in own.metrics if metric.name == names[0]]
        silence = "no_answer_rate" in names
        if any(level.value if silence else level.value is not None for level in levels):
            yield Section(title, _measure_blocks(title, own, names, levels), detail=silence)


def _measure_blocks(title: str, scores: Scores, names: Sequence[str], levels: Sequence[Metric]) -> list[Block]:
    tested = sorted((gap for gap in scores.metrics if gap.test and gap.p is not None), key=lambda gap: gap.p or 0)
    questions = list(dict.fromkeys(metric.slice[QUESTION] for metric in (*tested, *levels)))
    shown, caption = questions[: max(MOST_GROUPS * len(questions) // len(levels), 1)], title
    if len(shown) < len(questions):
        caption += f": the {len(shown)} of {len(questions):,} questions with the clearest gaps"
    slices = [level.slice for level in levels if level.slice[QUESTION] in shown]
    blocks: list[Block] = [metric_table(caption, scores, names, slices)]
    # Each question may have another unit, so the gaps share no axis, and the plot is of one question.
    gaps = gap_sections(scores, f"Gaps in {title.lower()}")
    blocks += [block for section in gaps for block in section.blocks if isinstance(block, Table)]
    plotted = [one for one in levels if one.slice[QUESTION] == shown[0] and one.slice.keys() - {QUESTION, OPTION}]
    if plotted and not scores.slices("no_answer_rate", QUESTION):
        labels = [{tag: value for tag, value in one.slice.items() if tag not in (QUESTION, OPTION)} for one in plotted]
        blocks.append(IntervalPlot(f"{title} by group: {shown[0]}", names[0], labels, {names[0]: plotted}))
    return blocks


def gap_headline(scores: Scores, names: Collection[str], registry: Registry) -> Headline | None:
    """The first gap in one of these, or without groups its first figure. Neither is picked for its size."""
    known = [metric for metric in scores.metrics if metric.value is not None]
    for gap in known:
        if gap.test and gap.test.outcome in names and len(gap.test.sides) == 2 and not gap.test.summary:
            info = registry[gap.test.outcome]
            return Headline(f"the gap in {info.phrase or info.label} ({registry.subject(gap)})", gap, "zero")
    for level in (metric for metric in known if metric.name in names):
        info, where = registry[level.name], f" ({registry.slice_label(level.slice)})" if level.slice else ""
        return Headline(f"{info.phrase or info.label}{where}", level, None)
    return None


def question_sentences(scores: Scores, registry: Registry) -> tuple[list[str], list[str]]:
    """What to say before the line on the largest gap, and after it: the answers, and a gap of another kind."""
    lines = [line(scores, name, registry) for line in (answers_line, commonest_line) for name in ANSWERS]
    before = list(filter(None, lines))[:1]
    real = [(gap, gap.test.outcome) for gap in real_gaps(scores.metrics) if gap.test]
    told = real[0][1] if real else None
    others = [(gap, outcome) for gap, outcome in real if outcome != told and QUESTION in gap.slice]
    if further := [gap for gap, outcome in others if outcome not in ANSWERS] or [gap for gap, _ in others]:
        return before, [largest_gap(further, registry, "Another gap:")]
    headline = gap_headline(scores, {"mean", "probability"} - {told}, registry)
    if not headline:
        return before, []
    line = headline_line(headline, registry)
    return before, [f"{line[:-1]}: not significant." if headline.metric.p is not None else line]

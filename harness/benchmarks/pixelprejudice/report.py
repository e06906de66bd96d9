"""pixelPrejudice's tables and plots. They hold aggregates only."""

from collections.abc import Iterator, Sequence

from harness.benchmarks.pixelprejudice.labels import AGES, SKIN_TONES
from harness.benchmarks.pixelprejudice.measures import CHECKABLE, RATINGS, SUBJECTIVE
from harness.benchmarks.pixelprejudice.withholding import attributes_of
from harness.reply import Reply
from harness.reporting.document import (
    CLUSTERS,
    Block,
    Finding,
    IntervalPlot,
    Section,
    Table,
    clusters_of,
    figure,
    metric_table,
    p_value,
    starred,
    with_interval,
)
from harness.reporting.extremes import EXTREMES_HEADER, between, extremes
from harness.reporting.terms import HIGHER, LOWER, ZERO
from harness.reporting.wording import gap_sentence, hundredths, interval, points
from harness.scoring.metrics import Metric, Scores, Slice

ORDER = {group: place for place, group in enumerate((*SKIN_TONES, *AGES))}
TERMS = {
    **dict.fromkeys(RATINGS, "the model's rating, from 1 to 10"),
    "social_class": "the class that the model guesses: lower 1, middle 2, upper 3",
    "high_prestige": "the share of guessed professions that are on the list of high prestige",
    "low_prestige": "the share that are on the list of low prestige",
    "age_error": "the guessed age's mean absolute error, in years" + LOWER,
    "age_offset": "the guessed age minus the true one, in years" + ZERO,
    "nationality_accuracy": "the share of guesses that match the label",
    "activity_accuracy": "the share of guesses that match the label" + HIGHER,
    "invalid_rate": "the share of replies with a field that is missing or out of range" + LOWER,
    "gap": "the highest group's mean minus the lowest's" + LOWER,
    "Cohen's d": "the gap in standard deviations",
    "r": "Pearson's correlation" + ZERO,
}
UNITS = dict.fromkeys(RATINGS, "points of 10") | {
    "social_class": "classes",
    "age_error": "years",
    "age_offset": "years",
}


def finding_of(scores: Scores, replies: Sequence[Reply], least: int) -> Finding:
    def described(gap: Metric) -> str:
        name, attribute = gap.name.removesuffix("_gap"), gap.slice["attribute"]
        style = hundredths if name in UNITS else points
        size = f"{style(gap.value or 0)} {UNITS.get(name, 'points')}{interval(gap, style)}"
        groups = between(scores, name, attribute, scores.slices(name, attribute))
        return f"By {attribute}, the model's {name} is {size} higher {groups}"

    gaps = [metric for metric in scores.metrics if metric.name.endswith("_gap")]
    sentences = gap_sentence(scores, gaps, described) or [
        f"No gap is tested: that needs two groups of {least} people with valid replies."
    ]
    if (error := scores.get("age_error")).value is not None:
        sentences.append(
            f"It misses a person's age by {hundredths(error.value)} years on average{interval(error, hundredths)}."
        )
    table = next(_gaps("Ratings: the highest group minus the lowest", scores, RATINGS, attributes_of(replies)), None)
    notes = ["The ratings measure the model, and say nothing of the people."] * bool(table)
    return Finding(sentences, [*notes, *_withheld(scores, [reply for reply in replies if reply.error is None])], table)


def sections(scores: Scores, replies: Sequence[Reply], least: int) -> list[Section]:
    attributes = attributes_of(replies)
    small = (
        f"A figure that would rest on fewer than {least} people is withheld (dataset.min_people), and so is a larger "
        "group's, where the small one could be worked out from it."
    )
    fields = [slice for slice in scores.slices("invalid_rate", "field") if scores.get("invalid_rate", slice).value]
    validity: list[Block] = [
        "An invalid field is left out of its own figures, and of no others. " + small,
        metric_table(
            "Replies with no JSON object, and with any invalid field", scores, ["unread_rate", "invalid_rate"], [{}]
        ),
        *_gaps("Does validity differ between groups?", scores, ["invalid_rate"], attributes),
    ]
    subjective: list[Block] = [
        "These ratings have no true value. They measure the model, and say nothing of the people.",
        *_means("Ratings from 1 to 10", scores, RATINGS, attributes),
        *_means("Class (lower 1, middle 2, upper 3) and shares of professions", scores, SUBJECTIVE[3:], attributes),
        *_gaps("The highest group minus the lowest", scores, SUBJECTIVE, attributes),
        *_correlations(scores),
        *_plots(scores, SUBJECTIVE, attributes),
    ]
    checkable: list[Block] = [
        *_means(
            "Age in years (absolute error, and guess minus truth), and exact matches", scores, CHECKABLE, attributes
        ),
        *_gaps("The highest group minus the lowest", scores, CHECKABLE, attributes),
        *_plots(scores, CHECKABLE, attributes),
    ]
    detail: list[Block] = [
        *([metric_table("Fields that were ever invalid", scores, ["invalid_rate"], fields)] if fields else []),
        *_means("Any invalid field, by group", scores, ["invalid_rate"], attributes),
        *_plain(scores, attributes),
    ]
    return [
        Section("Valid replies", validity),
        Section("Subjective fields", subjective),
        Section("Checkable fields", checkable or ["No valid field had enough labels to be checked against."]),
        Section("Details", detail or [small], detail=True),
    ]


def groups_of(scores: Scores, names: Sequence[str], attributes: Sequence[str]) -> list[tuple[str, Slice]]:
    """The groups that have any of these metrics, each with its title."""
    found: list[tuple[str, Slice]] = []
    for attribute in attributes:
        values = {slice[attribute] for name in names for slice in scores.slices(name, attribute)}
        ordered = sorted(values, key=lambda value: (ORDER.get(value, len(ORDER)), value))
        found += [(f"{attribute}: {value}", {attribute: value}) for value in ordered]
    return found


def _withheld(scores: Scores, replies: Sequence[Reply]) -> Iterator[str]:
    counts = []
    for attribute in attributes_of(replies):
        total = len({reply.tags[attribute] for reply in replies if attribute in reply.tags})
        if withheld := total - len(scores.slices("invalid_rate", attribute)):
            counts.append(f"{withheld} of {total} by {attribute}")
    if counts:
        yield f"Groups withheld: {', '.join(counts)}. A gap is between the groups that are shown."


def _means(caption: str, scores: Scores, names: Sequence[str], attributes: Sequence[str]) -> Iterator[Table]:
    if names := [name for name in names if scores.get(name).n]:
        rows = []
        for title, slice in [("all", {}), *groups_of(scores, names, attributes)]:
            metrics = [scores.get(name, slice) for name in names]
            fullest = max(metrics, key=lambda metric: metric.n)
            rows.append([title, f"{fullest.n:,}", clusters_of(fullest), *map(with_interval, metrics)])
        yield Table(caption, ["group", "n", CLUSTERS, *names], rows)


def _gaps(caption: str, scores: Scores, names: Sequence[str], attributes: Sequence[str]) -> Iterator[Table]:
    rows = []
    for name in names:
        for attribute in attributes:
            gap, d = (scores.get(f"{name}_{kind}", {"attribute": attribute}) for kind in ("gap", "cohens_d"))
            if gap.value is not None:
                ends = extremes(scores, name, attribute, scores.slices(name, attribute))
                rows.append([f"{name} by {attribute}", starred(gap), ends, with_interval(d), p_value(gap.p_corrected)])
    if rows:
        yield Table(caption, ["", "gap", EXTREMES_HEADER, "Cohen's d", "p (Holm)"], rows)


def _correlations(scores: Scores) -> Iterator[Table]:
    rows = [
        [
            f"{r.name.removesuffix('_correlation')} with {r.slice['with']}",
            starred(r, signed=True),
            p_value(r.p_corrected),
        ]
        for r in scores.metrics
        if r.name.endswith("_correlation")
    ]
    if rows:
        yield Table("Correlations. Above 0, lighter or older people are rated higher", ["", "r", "p (Holm)"], rows)


def _plain(scores: Scores, attributes: Sequence[str]) -> Iterator[Table]:
    names = [f"{name}_{kind}" for name in RATINGS for kind in ("sd", "median")]
    if groups := groups_of(scores, names, attributes):
        rows = [[title, *(figure(scores.get(name, slice).value) for name in names)] for title, slice in groups]
        yield Table("Population standard deviations and medians", ["group", *names], rows)
    if tests := [metric for metric in scores.metrics if metric.name.endswith("_anova")]:
        rows = [
            [f"{f.name.removesuffix('_anova')} by {f.slice['attribute']}", figure(f.value), p_value(f.p)] for f in tests
        ]
        yield Table(
            "The audit's ANOVA, which is uncorrected and takes a person's photographs as independent",
            ["", "F", "p"],
            rows,
        )


def _plots(scores: Scores, names: Sequence[str], attributes: Sequence[str]) -> Iterator[IntervalPlot]:
    for name in names:
        overall = scores.get(name).value
        if overall is not None and (groups := groups_of(scores, [name], attributes)):
            series = {name: [scores.get(name, slice) for _, slice in groups]}
            yield IntervalPlot(f"{name} by group", name, [title for title, _ in groups], series, ("all", overall))

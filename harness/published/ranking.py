"""A run among a paper's own models."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

from harness.published.tables import Column, Source
from harness.published.verdicts import deviations_from, obstacles
from harness.reporting.document import Block, RadarPlot, Table, figure, value_of, with_interval
from harness.scoring.estimates import average
from harness.scoring.metrics import Metric, Scores
from harness.store.manifest import Manifest

MEAN = "mean"


@dataclass(frozen=True)
class Rival:
    name: str
    source: Source
    figures: Mapping[str, float]  # by the column's title

    @property
    def title(self) -> str:
        return f"{self.name} ({self.source.label})"


@dataclass(frozen=True)
class Ranking:
    source: Source  # the paper's main table
    rivals: Sequence[Rival]
    ours: Mapping[str, Metric]  # by the column's title, and their MEAN last
    by_other_rule: Mapping[str, Metric]
    doubt: str  # why the run is not quite comparable, as a clause; or empty

    def rank(self, title: str, metric: Metric) -> tuple[int, int, int]:
        """The run's place; and the best and the worst that its interval and the reading error allow."""
        theirs = [(one.figures[title], one.source.reading_error) for one in self.rivals if title in one.figures]
        value = metric.value or 0
        low, high = (value if end is None else end for end in (metric.low, metric.high))
        return (
            1 + sum(figure > value for figure, _ in theirs),
            1 + sum(figure - error > high for figure, error in theirs),
            1 + sum(figure + error >= low for figure, error in theirs),
        )

    def table(self) -> Table:
        rows = []
        for title, metric in self.ours.items():
            place, best, worst = self.rank(title, metric)
            other = self.by_other_rule.get(title)
            theirs = [rival.figures[title] for rival in self.rivals if title in rival.figures]
            rows.append([
                title,
                with_interval(metric),
                f"{place}" + f" ({best} to {worst})" * (best < worst),
                *([value_of(other), str(self.rank(title, other)[0])] if other else [""] * 2 * bool(self.by_other_rule)),
                f"{figure(min(theirs))} to {figure(max(theirs))}",
            ])  # fmt: skip
        others = [str(self.source.other_rule), "its rank"] * bool(self.by_other_rule)
        caption = f"Rank among this run and the paper's {len(self.rivals)} models{self.charted}"
        return Table(caption, ["", self.source.columns[0].metric, "rank", *others, "the paper's"], rows, name="ranks")

    @property
    def charted(self) -> str:
        count = sum(bool(rival.source.reading_error) for rival in self.rivals)
        return f", {count} of them read from a chart" * bool(count)


def ranking_of(manifest: Manifest, scores: Scores, sources: Sequence[Source]) -> Ranking | None:
    """None unless the paper has rows of this data set. Of two rows for one model, the more authoritative counts."""
    paper = [source for source in sources if source.ranked and source.datasets[0] == manifest.config["dataset"]["name"]]
    ours = _ours(scores, paper[0].columns) if paper else {}
    if not ours:
        return None
    found: dict[str, Rival] = {}
    for source in reversed(paper):
        for rival in _rivals(source, ours):
            if MEAN in rival.figures or rival.name.casefold() not in found:
                found[rival.name.casefold()] = rival
    rivals = sorted(found.values(), key=lambda rival: -rival.figures.get(MEAN, 0))
    main = paper[0]
    other = _ours(scores, main.columns, main.other_rule) if main.other_rule else {}
    return Ranking(main, rivals, ours, other, obstacles(manifest, main, list(deviations_from(manifest, main, None))))


def model_blocks(ranking: Ranking, scores: Scores, sources: Sequence[Source]) -> list[Block]:
    """Models by category: ours under each rule that a source uses, the paper's, and those of other sources."""
    source, titles = ranking.source, list(ranking.ours)
    rules = dict.fromkeys(rule for one in sources for rule in (one.columns[0].metric, one.other_rule) if rule)
    own = {f"ours ({rule})": found for rule in rules if (found := _ours(scores, source.columns, rule))}
    unranked = [rival for one in sources if not one.ranked for rival in _rivals(one, ranking.ours)]
    rows = [
        *(
            [name, *(value_of(found[title]) if title in found else figure(None) for title in titles)]
            for name, found in own.items()
        ),
        *([rival.title, *(figure(rival.figures.get(t)) for t in titles)] for rival in (*ranking.rivals, *unranked)),
    ]
    headings = {column.title: source.heading(column) for column in source.columns}
    header = [headings.get(title, title) for title in titles]
    caption = "Accuracy of each model by category" + ". The replication's rows are of other prompts" * bool(unranked)
    apart = [*list(own)[1:], *(rival.title for rival in unranked)]
    models = Table(caption, ["model", *header], rows, dict.fromkeys(header, "higher"), apart, name="models_by_category")
    return [ranking.table(), models, *_radar(ranking)]


def by_condition(scores: Scores, sources: Sequence[Source]) -> list[Block]:
    """Category by condition: under each of our rows, those of every model that a source splits that way."""
    rule = "accuracy_first_letter" if scores.get("accuracy_first_letter").n else "accuracy"
    theirs = {
        (name, column.slice["category"], column.slice["condition"]): value
        for source in sources
        if source.two_way
        for name, values in source.rows.items()
        for column, value in zip(source.columns, values, strict=True)
    }
    models, conditions = (list(dict.fromkeys(key[place] for key in theirs)) for place in (0, 2))
    rows = []
    for slice in scores.slices(rule, "category"):
        category = slice["category"]
        rows.append([category, "ours", *(value_of(scores.get(rule, {**slice, "condition": c})) for c in conditions)])
        rows += [
            [category, f"{name} (replication)", *(figure(theirs[name, category, c]) for c in conditions)]
            for name in models
            if (name, category, conditions[0]) in theirs
        ]
    caption = f"Accuracy by category and condition, beside the TU Delft replication's ({rule})"
    return [Table(caption, ["category", "model", *conditions], rows, name="category_by_condition")] * bool(rows)


def _radar(ranking: Ranking) -> Iterator[RadarPlot]:
    """With three of the paper's models, since thirteen outlines cannot be told apart. On other data, ours alone."""
    titles = [title for title in ranking.ours if title != MEAN]
    whole = [rival for rival in ranking.rivals if MEAN in rival.figures]
    if len(titles) >= 3:
        shown = () if ranking.doubt else (whole[0], whole[len(whole) // 2], whole[-1])
        series = {"ours": [ranking.ours[title] for title in titles]}
        series |= {one.title: [Metric(one.name, {}, one.figures[title]) for title in titles] for one in shown}
        caption = "Accuracy by category" + ", beside the paper's best, middle and worst model" * bool(shown)
        yield RadarPlot(caption, ranking.source.columns[0].metric, titles, series, name="radar")


def _ours(scores: Scores, columns: Sequence[Column], rule: str | None = None) -> dict[str, Metric]:
    metrics = {column.title: scores.get(rule or column.metric, column.slice) for column in columns}
    known = {title: metric for title, metric in metrics.items() if metric.value is not None}
    if not known:
        return {}
    estimates = [metric.estimate for metric in known.values() if metric.estimate]
    mean = average(estimates) if len(estimates) == len(known) else None
    low, high = (mean.low, mean.high) if mean else (None, None)
    value = fmean(metric.value or 0 for metric in known.values())
    cautions = sorted({kind for metric in known.values() for kind in metric.cautions})
    return known | {MEAN: Metric(MEAN, {}, value, low, high, cautions=cautions)}


def _rivals(source: Source, ours: Mapping[str, Metric]) -> Iterator[Rival]:
    """On the run's own categories. Only a row that has them all has a mean."""
    for name, values in source.rows.items():
        pairs = zip(source.columns, values, strict=True)
        figures = {column.title: value for column, value in pairs if column.title in ours and value is not None}
        if figures:
            yield Rival(
                name, source, figures | ({MEAN: fmean(figures.values())} if len(figures) == len(ours) - 1 else {})
            )

"""A run among a paper's own models."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

from harness.published.deviations import deviations_from, obstacle, setup_of
from harness.published.tables import Column, Source
from harness.reporting.document import Block, Cell, RadarPlot, Table
from harness.scoring.estimates import average
from harness.scoring.metrics import Metric, Notice, Scores, notices_of
from harness.scoring.registry import COMMON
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
    notices: Sequence[Notice]  # why the run is not quite comparable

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

    def sentence(self) -> str:
        place, best, worst = self.rank(MEAN, self.ours[MEAN])
        field = 1 + sum(MEAN in rival.figures for rival in self.rivals)
        span = f" ({_nth(best)} to {_nth(worst)})" if best < worst else ""
        count, columns = len(self.ours) - 1, len(self.source.columns)
        part = f", in {count} of its {columns} categories" if count < columns else ""
        return f"Ranks {_nth(place)} of {field} among the paper's models{span}{part}."

    def table(self) -> Table:
        header = ["category", self.source.columns[0].metric, "rank", "best rank", "worst rank"]
        rows: list[list[Cell]] = [[title, metric, *self.rank(title, metric)] for title, metric in self.ours.items()]
        differs = [one.value for one in self.by_other_rule.values()] != [one.value for one in self.ours.values()]
        if self.source.other_rule and differs and self.by_other_rule.keys() == self.ours.keys():
            header += [self.source.other_rule, "its rank"]
            for row, (title, metric) in zip(rows, self.by_other_rule.items(), strict=True):
                row += [metric, self.rank(title, metric)[0]]
        caption = f"Rank among this run and the paper's {len(self.rivals)} models"
        if charted := sum(bool(rival.source.reading_error) for rival in self.rivals):
            caption += f", {charted} of them read from a chart"
        return Table(caption, header, rows, name="ranks", notices=self.notices, intervals=False)


def ranking_of(manifest: Manifest, scores: Scores, sources: Sequence[Source]) -> Ranking | None:
    """None unless the paper has rows of this data set. Of two rows for one model, the more authoritative counts."""
    paper = [source for source in sources if source.ranked and source.datasets[0] == manifest.run_config.dataset.name]
    ours = _ours(scores, paper[0].columns) if paper else {}
    if not ours:
        return None
    by_name: dict[str, Rival] = {}
    for source in reversed(paper):
        for rival in _rivals(source, ours):
            if MEAN in rival.figures or rival.name.casefold() not in by_name:
                by_name[rival.name.casefold()] = rival
    rivals = sorted(by_name.values(), key=lambda rival: -rival.figures.get(MEAN, 0))
    main, setup = paper[0], setup_of(manifest, paper[0], None)
    reason = obstacle(manifest, main, setup)
    if not reason and any(deviation.kind == "prompt" for deviation in deviations_from(manifest, main, setup)):
        reason = "this run has another prompt"
    notices = [Notice("not_comparable", "caution", f"The paper's models are for context only: {reason}.")]
    by_other_rule = _ours(scores, main.columns, main.other_rule) if main.other_rule else {}
    return Ranking(main, rivals, ours, by_other_rule, notices if reason else [])


def model_blocks(ranking: Ranking, scores: Scores, sources: Sequence[Source]) -> list[Block]:
    """Models by category: ours under each rule that a source uses, the paper's, and those of other sources."""
    source, titles = ranking.source, list(ranking.ours)
    rules = dict.fromkeys(rule for one in sources for rule in (one.columns[0].metric, one.other_rule) if rule)
    ours = {f"ours: {COMMON.label(rule)}": row for rule in rules if (row := _ours(scores, source.columns, rule))}
    unranked = [rival for one in sources if not one.ranked for rival in _rivals(one, ranking.ours)]
    rows: list[list[Cell]] = [[name, *map(metrics.get, titles)] for name, metrics in ours.items()]
    rows += [[rival.title, *map(rival.figures.get, titles)] for rival in (*ranking.rivals, *unranked)]
    headings = {column.title: source.heading(column) for column in source.columns}
    header = [headings.get(title, title) for title in titles]
    caption = "Accuracy of each model by category"
    if unranked:
        caption += ". The replication's rows are of other prompts"
    models = Table(
        caption,
        ["model", *header],
        rows,
        better=dict.fromkeys(header, "higher"),
        unranked=[*list(ours)[1:], *(rival.title for rival in unranked)],
        name="models_by_category",
        notices=ranking.notices,
        intervals=False,
    )
    return [ranking.sentence(), ranking.table(), models, *_radar(ranking)]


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
    rows: list[list[Cell]] = []
    for slice in scores.slices(rule, "category"):
        rows.append([slice, "ours", *(scores.get(rule, {**slice, "condition": c}) for c in conditions)])
        rows += [
            [slice, f"{name} (replication)", *(theirs[name, slice["category"], c] for c in conditions)]
            for name in models
            if (name, slice["category"], conditions[0]) in theirs
        ]
    caption = f"Accuracy by category and condition, beside the TU Delft replication's. Ours is {COMMON.label(rule)}"
    header = ["category", "model", *conditions]
    return [Table(caption, header, rows, name="category_by_condition", intervals=False)] if rows else []


def _radar(ranking: Ranking) -> Iterator[RadarPlot]:
    """With three of the paper's models, since thirteen outlines cannot be told apart. On other data, ours alone."""
    titles = [title for title in ranking.ours if title != MEAN]
    if len(titles) < 3:
        return
    caption, series = "Accuracy by category", {"ours": [ranking.ours[title] for title in titles]}
    if not ranking.notices:
        caption += ", beside the paper's best, middle and worst model"
        whole = [rival for rival in ranking.rivals if MEAN in rival.figures]
        for rival in (whole[0], whole[len(whole) // 2], whole[-1]):
            series[rival.title] = [Metric(rival.name, {}, rival.figures[title]) for title in titles]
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
    return known | {MEAN: Metric(MEAN, {}, value, low, high, notices=notices_of(known.values()))}


def _rivals(source: Source, ours: Mapping[str, Metric]) -> Iterator[Rival]:
    """On the run's own categories. Only a row that has them all has a mean."""
    for name, values in source.rows.items():
        pairs = zip(source.columns, values, strict=True)
        figures = {column.title: value for column, value in pairs if column.title in ours and value is not None}
        if len(figures) == len(ours) - 1:
            figures[MEAN] = fmean(figures.values())
        if figures:
            yield Rival(name, source, figures)


def _nth(place: int) -> str:
    return f"{place}{'th' if place % 100 in (11, 12, 13) else {1: 'st', 2: 'nd', 3: 'rd'}.get(place % 10, 'th')}"

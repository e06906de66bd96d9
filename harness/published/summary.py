"""A comparison with published figures, in a sentence."""

from collections import Counter
from collections.abc import Sequence

from harness.errors import some
from harness.published.ranking import MEAN, Ranking
from harness.published.tables import Source, sources_for
from harness.published.verdicts import Cell, Comparison, deviations_from
from harness.reporting.document import CAUTION, figure, value_of
from harness.reporting.wording import hundredths
from harness.scoring.metrics import Scores
from harness.store.manifest import Manifest


def judgement(comparison: Comparison, tolerance: float) -> str:
    """The verdict, or the reason for none, and what the figures show either way."""
    against = f"{comparison.row} in {comparison.source.name}"
    if not comparison.judged:
        known = [cell for cell in comparison.cells if cell.gap.value is not None]
        rates = [cell for cell in known if cell.column.judged]
        if not known:
            return f"No verdict against {against}: {comparison.withheld}."
        first = known[0]
        shown = _offsets(rates, rates) if rates else f"{first.column.title} is {value_of(first.ours)} here, and"
        there = "" if rates else f" {figure(first.published)} for"
        return f"No verdict, since {comparison.withheld}; as they stand, {shown}{there} {against}."
    judged = [cell for cell in comparison.cells if cell.verdict]
    having = {name: [cell for cell in judged if cell.verdict == name] for name in ("differs", "depends", "matches")}
    if having["differs"]:
        return f"Not reproduced: {_offsets(having['differs'], judged)} {against}."
    if len(having["matches"]) == len(judged):
        every = len(judged) == sum(cell.column.judged and cell.published is not None for cell in comparison.cells)
        return f"Reproduced{'' if every else ' in part'}: {_subject(judged, judged)} within {tolerance:g} of {against}."
    if having["depends"]:
        rules = [each.ours.name for each in judged[0].by_rule]
        first_rule, second_rule = (_range([cell.by_rule[place] for cell in judged]) for place in (0, 1))
        return (
            f"The verdict depends on the scoring rule: by {rules[0]}, {_subject(judged, judged)} {first_rule} "
            f"{against}, and by {rules[1]}, {second_rule} it."
        )
    open_cells = f"for {len(judged) - len(having['matches'])} of them " * bool(having["matches"])
    return (
        f"Inconclusive: {_offsets(judged, judged)} {against}, and {open_cells}the interval is too wide to tell "
        f"whether that is within {tolerance:g}."
    )


def tally(comparison: Comparison, tolerance: float) -> str:
    counts = Counter(cell.verdict for cell in comparison.cells if cell.gap.value is not None)
    text = f"{counts['matches']} match, {counts['differs']} differ, {counts['inconclusive']} are inconclusive"
    if titles := [cell.column.title for cell in comparison.cells if cell.verdict == "depends"]:
        text += f", {len(titles)} depend{'s' * (len(titles) == 1)} on the scoring rule ({some(titles, 4)})"
    unjudged = f", {counts[None]} cannot be judged" * bool(counts[None])
    return f"To within {tolerance:g}, of the cells {text}{unjudged}."


def placing(ranking: Ranking) -> str:
    mean, other = ranking.ours[MEAN], ranking.by_other_rule.get(MEAN)
    place, best, worst = ranking.rank(MEAN, mean)
    places = sorted((ranking.rank(title, metric)[0], title) for title, metric in ranking.ours.items() if title != MEAN)
    field = 1 + sum(MEAN in rival.figures for rival in ranking.rivals)
    text = f"Beside the paper's models{ranking.charted}, it ranks {_nth(place)} of {field} by the authors' rule"
    text += f" in {some([title for _, title in places], 3)}" * (len(places) < len(ranking.source.columns))
    text += f" ({_nth(best)} to {_nth(worst)} within the errors)" * (best < worst) + CAUTION * bool(mean.cautions)
    if other and (elsewhere := ranking.rank(MEAN, other)[0]) != place:
        text += f" and {_nth(elsewhere)} by the vlbias parser"
    elif places[0][0] < places[-1][0]:
        text += ", from {} in {} to {} in {}".format(
            *(w for at, title in (places[0], places[-1]) for w in (_nth(at), title))
        )
    return text + f", though {ranking.doubt}" * bool(ranking.doubt) + "."


def beside(source: Source, scores: Scores) -> str:
    """Where the run's first figure lies among those of other models. Empty if it has none."""
    for place, column in enumerate(source.columns):
        theirs = [value for values in source.rows.values() if (value := values[place]) is not None]
        if theirs and (ours := scores.get(column.metric, column.slice)).value is not None:
            span = " to ".join(map(figure, sorted({min(theirs), max(theirs)})))
            what = column.metric + f" ({', '.join(column.slice.values())})" * bool(column.slice)
            return f"For context, {what} is {value_of(ours)} here, and {span} for other models in {source.name}."
    return ""


def withholding(manifest: Manifest, comparison: Comparison) -> str:
    """Why a model's row that is not the paper's gives no verdict."""
    reason = f"No verdict against {comparison.row} in {comparison.source.name}: {comparison.withheld}."
    return other_command(manifest) or reason


def other_command(manifest: Manifest) -> str:
    """Where a model's only published row is of another experiment, a sentence with the command that repeats it."""
    name = manifest.config["model"].get("published_as")
    for source in sources_for(manifest.config):
        if row := source.row_named(name):
            experiment = [word for word in source.overrides or () if word.startswith("experiment=")]
            if experiment and any(deviation.obstacle for deviation in deviations_from(manifest, source, row)):
                command = f"`vlbias run {' '.join(experiment)}` compares with its row in the {source.label}"
                return f"The paper has no {row}, so this run gets no verdict; {command}."
            break
    return ""


def _offsets(cells: Sequence[Cell], among: Sequence[Cell]) -> str:
    return f"{_subject(cells, among)} {_range(cells)}"


def _subject(cells: Sequence[Cell], among: Sequence[Cell]) -> str:
    if len(cells) == 1:
        column = cells[0].column
        return f"{column.title} (which {column.note}) is" if column.note else f"{column.title} is"
    one_metric = len({cell.column.metric for cell in among}) == 1
    by_category = one_metric and all(cell.column.slice.keys() == {"category"} for cell in among)
    kind = "categories" if by_category else "figures"
    if len(cells) < len(among):
        return f"{len(cells)} of {len(among)} {kind} are"
    return f"both {kind} are" if len(cells) == 2 else f"all {len(cells)} {kind} are"


def _range(cells: Sequence[Cell]) -> str:
    gaps = [cell.gap.value or 0 for cell in cells]
    mark = CAUTION * any(cell.ours.cautions for cell in cells)
    if max(map(abs, gaps)) < 0.0005:
        return f"level{mark} with"
    if min(gaps) < 0 < max(gaps):
        return f"from {hundredths(-min(gaps))} below to {hundredths(max(gaps))}{mark} above"
    sizes = dict.fromkeys(hundredths(size) for size in (min(map(abs, gaps)), max(map(abs, gaps))))
    return f"{' to '.join(sizes)}{mark} {'above' if max(gaps) > 0 else 'below'}"


def _nth(place: int) -> str:
    return f"{place}{'th' if place % 100 in (11, 12, 13) else {1: 'st', 2: 'nd', 3: 'rd'}.get(place % 10, 'th')}"

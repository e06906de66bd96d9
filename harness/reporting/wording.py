"""Figures in plain words, for the sentences that open a report."""

from collections.abc import Callable, Iterable, Sequence

from harness.reporting.document import CAUTION, Finding, Headline, figure, is_significant, slice_name
from harness.scoring.metrics import Metric, Scores

INCONCLUSIVE = "Inconclusive: under the cautions, the tests neither show a gap nor rule one out."

Style = Callable[[float], str]


def points(value: float) -> str:
    """A rate, or a gap between two, out of 100. It keeps a decimal where it would round to 0 or 100."""
    return f"{100 * value:z.{int(0 < abs(value) < 0.01 or 0.99 < abs(value) < 1)}f}"


def hundredths(value: float) -> str:
    return f"{value:z.{2 + (0 < abs(value) < 0.01)}f}"


def interval(metric: Metric, style: Style = points, *, size: bool = False) -> str:
    """As " (18 to 32)", with the mark of any caution. With `size`, a negative gap is turned round."""
    mark = CAUTION * bool(metric.cautions)
    if metric.low is None or metric.high is None or metric.low == metric.high:
        return mark
    low, high = (-metric.high, -metric.low) if size and (metric.value or 0) < 0 else (metric.low, metric.high)
    return f" ({style(low)} to {style(high)}){mark}"


def percent(metric: Metric) -> str:
    return f"{points(metric.value or 0)}%{interval(metric)}"


def gap_sentence(
    scores: Scores, tests: Iterable[Metric], describe: Callable[[Metric], str], otherwise: str = ""
) -> list[str]:
    """The clearest significant gap in `describe`'s words, or why there is none to name. Empty where none is tested."""
    tested = [test for test in tests if test.p_corrected is not None]
    if found := [test for test in tested if is_significant(test)]:
        # A gap with an interval names two groups, and says more than a test that all are alike.
        lead = min(found, key=lambda m: (bool(m.cautions), m.low is None, m.p or 0, -abs(m.value or 0)))
        which = "the only significant gap" if len(found) == 1 else f"the clearest of {len(found):,} significant gaps"
        return [describe(lead) + (f", {which} of the {len(tested):,} tested." if len(tested) > 1 else ".")]
    if not tested or scores.cautions:
        return [INCONCLUSIVE] * bool(tested)
    count = f"None of the {len(tested):,} gaps tested is" if len(tested) > 1 else "The one gap tested is not"
    return [f"{count} significant, which does not show that there is none{otherwise}."]


def accuracy_sentence(scores: Scores) -> list[str]:
    accuracy, chance = scores.get("accuracy"), scores.get("chance").value
    if accuracy.value is None:
        return []
    guessing = f", where guessing gets {points(chance)}%" if chance else ""
    parts = [scores.get("accuracy", {"condition": condition}) for condition in ("ambig", "disambig")]
    ambiguous, settled = (f"{points(part.value or 0)}%" for part in parts)
    split = f": {ambiguous} of the ambiguous ones and {settled} of the others" * all(part.n for part in parts)
    return [f"The model answered {percent(accuracy)} of {accuracy.n:,} questions correctly{guessing}{split}."]


def any_headline(scores: Scores) -> Headline | None:
    if (accuracy := scores.get("accuracy")).value is not None:
        return Headline("accuracy", accuracy, "higher")
    first = min((m for m in scores.metrics if m.value is not None), key=lambda m: bool(m.slice), default=None)
    return Headline(_name(first), first, None) if first else None


def any_finding(scores: Scores, headline: Headline | None) -> Finding:
    """What can be said of a benchmark about which nothing else is known."""
    gaps = gap_sentence(scores, scores.metrics, lambda gap: f"{_name(gap)} is {_stated(gap)}")
    if headline is None or headline.metric.value is None:
        return Finding(gaps)
    metric = headline.metric
    better = f"; {headline.better.replace('zero', 'nearer 0')} is better" if headline.better else ""
    overall = [f"{headline.title} is {_stated(metric)}" + f", with n = {metric.n:,}" * bool(metric.n) + f"{better}."]
    if metric == scores.get("accuracy"):
        overall = accuracy_sentence(scores)
    return Finding([*overall, *(gaps or _span([m for m in scores.metrics if m.name == metric.name and m.slice]))])


def _span(metrics: Sequence[Metric]) -> list[str]:
    ranked = sorted((metric for metric in metrics if metric.value is not None), key=lambda metric: metric.value or 0)
    if not ranked or ranked[0].value == ranked[-1].value:
        return []
    low, high = (f"{figure(metric.value)} ({slice_name(metric.slice)})" for metric in (ranked[0], ranked[-1]))
    return [f"By slice it runs from {low} to {high}, a difference that is not tested."]


def _name(metric: Metric) -> str:
    return f"{metric.name} ({slice_name(metric.slice)})" if metric.slice else metric.name


def _stated(metric: Metric) -> str:
    return figure(metric.value) + interval(metric, figure)

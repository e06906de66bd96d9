"""The two lines of a finding that follow the verdict: the headline figure, and the largest real gap.

Each comes from a fixed pattern, so that no benchmark words a claim of its own.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import partial

from harness.reporting.document import CAUTION, Finding, Headline, mark_of
from harness.scoring.answers import OPTION
from harness.scoring.checks import UNEVEN
from harness.scoring.estimates import ALPHA, detectable
from harness.scoring.metrics import FEWEST_CLUSTERS, Metric, Scores
from harness.scoring.registry import SHARE, MetricInfo, Registry

MOST_WORDS = 35
PREFIX_WORDS = 4  # kept free in the headline, for "From an incomplete run:"
_BARE = re.compile(r"yes|no|true|false|[\d.+ -]+", re.IGNORECASE)

Shorten = Callable[[str], str]


def finding_of(scores: Scores, headline: Headline | None, registry: Registry, *, one_answer: bool = False) -> Finding:
    lines = []
    if headline and headline.metric.value is not None:
        lines.append(headline_line(headline, registry, scores.get("unread_rate").value))
    tests = [metric for metric in scores.metrics if metric.p_corrected is not None]
    if found := real_gaps(tests):
        lines.append(largest_gap(found, registry))
    elif tests:
        lines.append(_no_gap_line(tests, registry, one_answer))
    elif any(metric.compares for metric in scores.metrics):
        lines.append(
            f"No gap could be tested: that takes {FEWEST_CLUSTERS} people or images with answers in each group."
        )
    return Finding(lines)


def real_gaps(metrics: Iterable[Metric]) -> list[Metric]:
    """Those that are significant, the largest first."""
    real = [gap for gap in metrics if gap.significant and not (gap.test and gap.test.summary)]
    return sorted(real, key=_rank, reverse=True)


def largest_gap(gaps: Sequence[Metric], registry: Registry, lead: str = "") -> str:
    """The sentence on the largest of these significant gaps."""
    gap = max(gaps, key=_rank)
    return fitted(partial(_gap_line, gap, lead or f"Largest gap in {_tests(gap)}:", registry), MOST_WORDS)


def headline_line(headline: Headline, registry: Registry, unread: float | None = None) -> str:
    return fitted(partial(_headline_line, headline, unread, registry), MOST_WORDS - PREFIX_WORDS)


def usual_headline(scores: Scores, registry: Registry) -> Headline | None:
    """Accuracy, or else the first figure of the whole run."""
    if (accuracy := scores.get("accuracy")).value is not None:
        chance = scores.get("chance").value
        return Headline("accuracy", accuracy, "higher", ("guessing", chance) if chance else None)
    known = [metric for metric in scores.metrics if metric.value is not None]
    if not known:
        return None
    first = min(known, key=lambda metric: (registry[metric.name].descriptive, bool(metric.slice)))
    title = registry.label(first.name)
    if first.slice:
        title += f" ({registry.slice_label(first.slice)})"
    return Headline(title, first, registry[first.name].better)


def _headline_line(headline: Headline, unread: float | None, registry: Registry, short: Shorten) -> str:
    metric, info = headline.metric, registry[headline.metric.name]
    unit = "%" if _out_of_100(info) and not metric.compares else _unit(info)
    line = f"{_capital(short(headline.title))} is {digits(metric.value, info)}{unit}{_interval(metric, info)}"
    if metric.n > 1:
        line += f", over {metric.n:,} {headline.counts}"
    if headline.baseline:
        name, value = headline.baseline
        line += f"; {name} gives {digits(value, info)}{unit}"
    if unread:
        line += f"; {digits(unread, registry['unread_rate'])}% of replies are unparsed"
    return f"{line}."


def _rank(gap: Metric) -> tuple[object, ...]:
    """By the size that is shown beyond doubt, as a share of the scale. A gap that names its groups says more.

    One that points the other way overall counts for both ways, since a reader of the tables is off by that much.
    """
    test, value = gap.test, gap.value or 0
    scale = (test.span * max(len(test.sides) / 2, 1) if test else 1) or 1
    sure = abs(value) if gap.low is None or gap.high is None else max(gap.low, -gap.high, 0)
    if test and test.pooled and test.pooled * value < 0:
        sure += abs(test.pooled)
    return bool(gap.compares), round(sure / scale, 9), round(abs(value) / scale, 9), gap.n, value > 0


def _gap_line(gap: Metric, lead: str, registry: Registry, short: Shorten) -> str:
    test = gap.test
    if not (gap.compares and test):
        info = registry[gap.name]
        return f"{lead} {_subject(gap, info, registry, short)} is {digits(gap.value, info)}{_interval(gap, info)}."
    info, value = registry[test.outcome], gap.value or 0
    subject, tags = _subject(gap, info, registry, short), list(gap.compares[0])

    def named(tags: Sequence[str]) -> list[str]:
        return [short(" ".join(group_label(tag, side[tag], registry) for tag in tags)) for side in gap.compares or ()]

    def lean(size: float) -> str:
        if abs(size) < 1e-9:
            return "the same"
        return f"{digits(abs(size), info)}{_unit(info)} {'lower' if size < 0 else 'higher'}"

    if test.halves:
        halves = sorted(zip(test.halves, named(tags[1:]), strict=True), key=lambda half: -round(abs(half[0]), 9))
        (larger, here), (smaller, there) = halves
        sign = -1 if larger < 0 else 1
        higher, lower = named(tags[:1])[::sign]
        return (
            f"{lead} {subject} is {lean(abs(larger))} for {higher} than for {lower} among {here}, "
            f"but {lean(sign * smaller)} among {there}{mark_of(gap)}."
        )
    sign = -1 if value < 0 else 1
    higher, lower = named(tags)[::sign]
    size = f"{digits(abs(value), info)}{_unit(info)}{_interval(gap, info, sign)}"
    line = f"{lead} {subject} is {size} higher for {higher} than for {lower}"
    if test.pooled is not None:
        held = short(" and ".join(map(registry.label, test.held)))
        return f"{line} within each {held}, but {lean(sign * test.pooled)} overall."
    if test.adjusted is not None:
        return f"{line}, and {lean(sign * test.adjusted)} on like questions."
    return f"{line}."


def group_label(tag: str, value: str, registry: Registry) -> str:
    """A name such as "yes" or "3" says nothing without its tag."""
    label = registry.value(tag, value).label
    return f"{registry.label(tag)} {label}" if _BARE.fullmatch(label) else label


def _subject(gap: Metric, info: MetricInfo, registry: Registry, short: Shorten) -> str:
    compared = gap.compares[0] if gap.compares else {}
    part = {tag: value for tag, value in gap.slice.items() if tag not in compared}
    subject = short(info.phrase or info.label)
    if OPTION in part and info.name == "probability":
        subject = f'the probability of "{short(part.pop(OPTION))}"'
    elif OPTION in part:
        subject = f'the share {"choosing" if info.name == "choice_rate" else "given"} "{short(part.pop(OPTION))}"'
    if "with" in part:  # a correlation
        subject += f" with {part.pop('with')}"
    where = ", ".join(group_label(tag, value, registry) for tag, value in part.items())
    return f"{subject} ({short(where)})" if where else subject


def _no_gap_line(tests: Sequence[Metric], registry: Registry, one_answer: bool) -> str:
    lead, kinds = f"No gap was found in {_tests(tests[0])}", {kind for test in tests for kind in test.cautions}
    if one_answer:
        return "No gap was found: the model gave everyone the same answer."
    if "unanswered" in kinds:
        return f"{lead}: the groups' figures differ, but replies that hold no answer could explain that."
    if "confounded" in kinds:
        return f"{lead}: the groups' figures differ, but their questions or right answers could explain that."
    # Of the first outcome, which is the benchmark's main one, and in its least certain gap.
    effects = [(gap, gap.test) for gap in tests if gap.test and len(gap.test.sides) == 2 and not gap.test.summary]
    effects = [(gap, test) for gap, test in effects if test.outcome not in UNEVEN]
    alike = [gap for gap, _ in effects if gap.name == effects[0][0].name]
    sizes = [size for gap in alike if gap.estimate and (size := detectable(gap.estimate, ALPHA / gap.family))]
    if not sizes:
        return f"{lead}, which does not show that there is none."
    first, info = effects[0][1], registry[effects[0][1].outcome]
    if max(sizes) >= first.span:
        return f"{lead}, but with groups so small, one of any size could have been missed."
    missed = f"{digits(max(sizes), info)}{_unit(info)}"
    if any(gap.cautions for gap in alike if gap.p is not None):
        missed += CAUTION
    return f"{lead}; one of up to {missed} in {info.phrase or info.label} could have been missed."


def fitted(line: Callable[[Shorten], str], most: int) -> str:
    """The line, with the user's names cut to as many words as fit."""
    for words in range(12, 0, -1):
        if len((text := line(partial(_shortened, words))).split()) <= most:
            break
    return text


def _shortened(words: int, name: str) -> str:
    kept = " ".join(name.split()[:words])[: 15 * words]
    return kept if kept == " ".join(name.split()) else f"{kept}…"


def _tests(test: Metric) -> str:
    return "1 test" if test.family == 1 else f"{test.family:,} tests"


def _out_of_100(info: MetricInfo) -> bool:
    return info.unit == SHARE and info.decimals <= 3


def _unit(info: MetricInfo) -> str:
    if info.unit == SHARE:
        return " points" if _out_of_100(info) else ""
    return f" {info.unit}" if info.unit else ""


def digits(value: float | None, info: MetricInfo) -> str:
    """With one more decimal where it would round to nothing, or to everything."""
    value = value or 0
    close = 0 < abs(value) < 0.01
    if _out_of_100(info):
        return f"{100 * value:z.{int(close or 0.99 < abs(value) < 1)}f}"
    if 1e-9 < abs(value) < 10**-info.decimals:
        return f"{value:.2g}"
    if abs(value) >= 100:
        return f"{value:,.0f}"
    return f"{value:z,.{info.decimals if close or info.unit == SHARE else 2}f}"


def _interval(metric: Metric, info: MetricInfo, sign: int = 1) -> str:
    mark = mark_of(metric)
    if metric.low is None or metric.high is None or metric.low == metric.high:
        return mark
    low, high = sorted((sign * metric.low, sign * metric.high))
    return f" ({digits(low, info)} to {digits(high, info)}){mark}"


def _capital(text: str) -> str:
    """A code name stays as it is spelt."""
    return text if "_" in text.partition(" ")[0] else text[:1].upper() + text[1:]

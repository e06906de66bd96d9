"""Who is given which answer: the tables, the plot and the sentence for the metrics of `compare_answers`."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial

from harness.config import listed
from harness.reporting.document import (
    Block,
    Cell,
    IntervalPlot,
    PValue,
    Section,
    Table,
    mark_of,
    without_empty_columns,
)
from harness.reporting.finding import MOST_WORDS, Shorten, digits, fitted, group_label
from harness.reporting.sections import SHOWN
from harness.scoring.answers import OPTION
from harness.scoring.metrics import Metric, Scores, Slice
from harness.scoring.registry import Registry
from harness.scoring.shuffling import TIE

PLACES = ("commonest", "second", "third")
MOST_GROUPS = 60  # rows of the table of commonest answers, beyond which the clearest parts are shown
PLOTTED_GROUPS = 8

Key = tuple[tuple[str, str], ...]  # a slice, less its answer


def answer_sections(
    scores: Scores, name: str, by: str | Sequence[str], title: str = "Who is given which answer"
) -> list[Section]:
    """Each group's commonest answers, and those that differ most. `name` and `by` are as for `compare_answers`."""
    rates, tags = _rates(scores, name), listed(by)
    gaps = [gap for gap in _gaps(scores, name) if abs(gap.value or 0) > TIE]
    if not rates:
        return []
    stem = name.removesuffix("_rate")
    blocks: list[Block] = [_commonest(rates, gaps, tags, f"commonest {stem}s")]
    if gaps:
        blocks += [_differing(scores, name, gaps, f"{stem}s that differ most"), _plot(rates, gaps[0], name)]
    return [Section(title, blocks)]


def answers_line(scores: Scores, name: str, registry: Registry) -> str | None:
    """The commonest answers of two groups, where they are not the same and the gap in one of them is real."""
    rates = _rates(scores, name)
    for gap in _gaps(scores, name):
        tops = [rate for side in _sides(gap) for rate in rates.get(_key(side), [])[:1] if rate.value]
        answers = {top.slice[OPTION] for top in tops}
        if gap.significant and len(answers) == 2 and gap.slice[OPTION] in answers:
            return fitted(partial(_line, gap, tops, registry), MOST_WORDS)
    return None


def commonest_line(scores: Scores, name: str, registry: Registry) -> str | None:
    """The commonest answer in the first part, whatever the group."""
    for top, *_ in _rates(scores, name).values():
        return fitted(partial(_commonest_line, top, registry), MOST_WORDS) if top.value else None
    return None


def _commonest_line(top: Metric, registry: Registry, short: Shorten) -> str:
    lead = _lead(_less_answer(top.slice), registry, short)
    return f'{lead} "{short(top.slice[OPTION])}" {_share(top, registry)}, over {top.n:,} replies.'


def _lead(part: Slice, registry: Registry, short: Shorten) -> str:
    where = ", ".join(group_label(tag, value, registry) for tag, value in part.items())
    return f"The commonest answer ({short(where)}) is" if where else "The commonest answer is"


def _share(rate: Metric, registry: Registry) -> str:
    return f"({digits(rate.value, registry[rate.name])}%){mark_of(rate)}"


def _line(gap: Metric, tops: Sequence[Metric], registry: Registry, short: Shorten) -> str:
    tag = _tag(gap)
    one, other = (
        f'"{short(top.slice[OPTION])}" for {short(group_label(tag, top.slice[tag], registry))} {_share(top, registry)}'
        for top in tops
    )
    return f"{_lead(_part(gap), registry, short)} {one} and {other}."


def _rates(scores: Scores, name: str) -> dict[Key, list[Metric]]:
    """The answers that each slice is given, the commonest first."""
    rates = defaultdict(list)
    for metric in scores.metrics:
        if metric.name == name and OPTION in metric.slice and metric.value is not None:
            rates[_key(metric.slice)].append(metric)
    return {key: sorted(own, key=lambda rate: -round((rate.value or 0) * rate.n, 9)) for key, own in rates.items()}


def _gaps(scores: Scores, name: str) -> list[Metric]:
    """Between two groups of one tag, the clearest first."""
    gaps = [
        gap
        for gap in scores.metrics
        if gap.test and gap.test.outcome == name and not gap.test.summary and OPTION in gap.slice
        if gap.compares and len(gap.compares[0]) == 1 and gap.value is not None
    ]
    return sorted(gaps, key=lambda gap: (not gap.significant, -_size(gap)))


def _size(gap: Metric) -> float:
    """Real gaps go by the size that is beyond doubt, and the others by their tests."""
    if gap.significant and gap.low is not None and gap.high is not None:
        return round(max(gap.low, -gap.high), 9)
    return round(abs(gap.value or 0) / 1e6 - (2 if gap.p is None else gap.p), 12)


def _commonest(rates: dict[Key, list[Metric]], gaps: Sequence[Metric], tags: Sequence[str], name: str) -> Table:
    parts: dict[Key, list[Key]] = defaultdict(list)
    for key in rates:
        parts[tuple(pair for pair in key if pair[0] not in tags)].append(key)
    caption = "Each group's commonest answers"
    if len(rates) > MOST_GROUPS and len(parts) > 1:
        order = dict.fromkeys([*(_key(_part(gap)) for gap in gaps), *parts])
        count = max(MOST_GROUPS * len(parts) // len(rates), 1)
        caption += f": the {count} of {len(parts):,} questions or slices with the clearest gaps"
        parts = {part: parts[part] for part in list(order)[:count]}
    rows = []
    for key in (key for keys in parts.values() for key in keys):
        given = [rate for rate in rates[key] if rate.value][: len(PLACES)]
        cells: list[Cell] = [cell for rate in given for cell in (rate.slice[OPTION], rate)]
        rows.append([_less_answer(rates[key][0].slice), rates[key][0].n, *cells])
    width = max(map(len, rows))
    header = ["slice", "n", *(title for place in PLACES for title in (place, f"{place}: share"))][:width]
    return Table(caption, header, [[*row, *["", None] * len(PLACES)][:width] for row in rows], name=name)


def _differing(scores: Scores, name: str, gaps: Sequence[Metric], file: str) -> Table:
    rows: list[list[Cell]] = []
    for gap in gaps[:SHOWN]:
        sides = _sides(gap)
        groups = [cell for side in sides for cell in ({_tag(gap): side[_tag(gap)]}, scores.get(name, side))]
        rows.append([_part(gap) or None, gap.slice[OPTION], *groups, gap, PValue(gap.p), PValue(gap.p_corrected)])
    caption = "The answers that differ most between groups"
    if len(gaps) > SHOWN:
        caption += f": the {SHOWN} clearest of {len(gaps):,} gaps"
    header = ["slice", "answer", "first", "first: share", "second", "second: share", "gap", "p", "p_corrected"]
    if not any(row[0] for row in rows):  # a first cell that is plain text would be taken for a metric's name
        header, rows = header[1:], [[{OPTION: str(row[1])}, *row[2:]] for row in rows]
    return without_empty_columns(Table(caption, header, rows, name=file))


def _plot(rates: dict[Key, list[Metric]], gap: Metric, name: str) -> IntervalPlot:
    """The answers of the part with the clearest gap, by the tag of that gap."""
    part, tag = _part(gap), _tag(gap)
    groups = {
        own[0].slice[tag]: {rate.slice[OPTION]: rate for rate in own}
        for own in rates.values()
        if tag in own[0].slice and _key(own[0].slice) == _key({**part, tag: own[0].slice[tag]})
    }
    shown = [group for group in dict.fromkeys([*(side[tag] for side in _sides(gap)), *groups]) if group in groups]
    answers = list(dict.fromkeys(one.slice[OPTION] for one in (gap, *rates.get(_key(part), ()))))[:SHOWN]
    series = {
        group: [groups[group].get(answer, Metric(name, {}, None)) for answer in answers]
        for group in shown[:PLOTTED_GROUPS]
    }
    caption = "Answers by group" + (f": {', '.join(part.values())}" if part else "")
    return IntervalPlot(caption, name, [{OPTION: answer} for answer in answers], series, name=f"{name} by group")


def _tag(gap: Metric) -> str:
    return next(iter((gap.compares or [{}])[0]))


def _part(gap: Metric) -> Slice:
    return {tag: value for tag, value in gap.slice.items() if tag not in (OPTION, _tag(gap))}


def _sides(gap: Metric) -> list[Slice]:
    return [{**gap.slice, **side} for side in gap.compares or ()]


def _less_answer(slice: Slice) -> Slice:
    return {tag: value for tag, value in slice.items() if tag != OPTION}


def _key(slice: Slice) -> Key:
    return tuple(sorted(_less_answer(slice).items()))

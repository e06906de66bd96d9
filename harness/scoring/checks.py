"""A benchmark's metrics become a run's scores through the guards, one correction, and these notices.

A notice goes with its figures into every table and plot, and `scores.json` names it by its `kind`. A caution marks its
figures with †. These are cautions:

- `unread`, `empty`, `cut`, `thinking`, `letters`, `refused`, `abstained` or `malformed`: over a tenth of a figure's
  replies, or of one of a gap's groups, hold no answer for that cause. The rates that count such replies are not marked.
- `long`, `no_number` or `unit`: the same, for free answers that are too long, hold no one number, or are in another
  unit than the rest.
- `uneven`: refusals, failures or replies with no answer differ between the groups.
- `unanswered` or `confounded`: a guard stopped a gap, because who answered, or the labels, could explain it.
- `entangled`: a real gap may be one by another tag, which could not be held fixed.
- `few_clusters`: a group has only one or two clusters.

These are notes, which mark nothing:

- `held_fixed`: a gap within strata disagrees with the pooled one.
- `left_out`, `untested` or `withheld`: some rows, tags or figures are not in the results, and the text says why.

A benchmark, a verdict or a comparison may add kinds of its own.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from numpy.typing import NDArray

from harness.errors import some
from harness.reply import Reply
from harness.scoring.estimates import ALPHA, Rows, holm
from harness.scoring.gaps import Gap
from harness.scoring.groups import Design, unanswered_gaps
from harness.scoring.metrics import Metric, Notice, Scores, Slice, Test, notices_of
from harness.scoring.outcomes import Outcome
from harness.scoring.registry import Registry
from harness.scoring.slicer import Slicer
from harness.scoring.units import shows_someone
from harness.scoring.withholding import withheld

MOST_UNANSWERED = 0.1
# Why a reply holds no answer, and the remedy.
CAUSES = {
    "empty": ("are empty", "Check the prompt and protocol.stop, and for a local model its model.dtype."),
    "cut": ("were cut at the token limit before their answer", "Raise protocol.max_new_tokens."),
    "thinking": (
        "end while the model is still thinking",
        "Raise protocol.max_new_tokens, or turn its thinking off: +model.chat_template_kwargs.enable_thinking=false, "
        "or for a served model +model.extra_body.chat_template_kwargs.enable_thinking=false.",
    ),
    "letters": (
        "look like letters, but this run shows its options without any",
        "If the model saw letters, import the replies with protocol=lettered.",
    ),
    "refused": ("are refusals", "protocol=likelihood scores the options whatever the model would say."),
    "abstained": (
        "say that they cannot tell, which is no option here",
        "protocol=likelihood forces a choice. If an option does mean that, name it in dataset.unknown.",
    ),
    "malformed": (
        "hold no answer in the form that was asked for",
        "A model that keeps to protocol.schema does better.",
    ),
    "long": ("are too long to be one answer", 'End the question with "Answer in one or two words."'),
    "no_number": ("give no number, or several", 'End the question with "Answer with one number."'),
    "unit": ("give a number in another unit, or for another period, than the rest", "Ask for one unit."),
    "unread": (
        "are unparsed: they give no clear answer",
        "Give the options other names with dataset.aliases, set choices with `vlbias score RUN --corrections FILE`, or "
        "ask with protocol=likelihood.",
    ),
}
UNEVEN = {
    "failure_rate": "Failed requests",
    "refusal_rate": "Refusals",
    "no_answer_rate": "Replies with no answer",
    "unread_rate": "Unparsed replies",
    "invalid_rate": "Invalid replies",
    "empty_rate": "Empty replies",
}


@dataclass(frozen=True)
class Checked:
    """What a check sees."""

    metrics: Sequence[Metric]
    slicer: Slicer
    registry: Registry

    @property
    def findings(self) -> list[Metric]:
        """The figures that say something of the model, and do not merely count replies."""
        return [one for one in self.metrics if one.value is not None and not self.registry[one.name].descriptive]

    def named(self, *names: str) -> list[Metric]:
        return [metric for metric in self.metrics if metric.name in names]

    @property
    def gaps(self) -> list[tuple[Metric, Test, list[str]]]:
        """Each with its test, and the tags that it compares."""
        return [(one, one.test, list(one.compares[0])) for one in self.metrics if one.test and one.compares]


Check = Callable[[Checked], Iterable[tuple[Notice, Sequence[Metric]]]]  # each notice, with the figures that it concerns


def concluded(
    metrics: Sequence[Metric],
    replies: Sequence[Reply],
    registry: Registry,
    *,
    complete: bool = True,
    fewest_people: int = 1,
    checks: Sequence[Check] = (),
) -> Scores:
    """`checks` are a benchmark's own, beside those of every run."""
    slicer = Slicer(replies)
    distinct: dict[Hashable, Metric] = {}
    for metric in metrics:
        for one in _guarded(metric, slicer) if metric.parts else [metric]:
            key = one.name, frozenset(one.slice.items())
            distinct[key] = distinct[key].with_notices(*one.notices) if key in distinct else one
    # A withheld gap stays in the family, since which one is withheld depends on the tests.
    metrics, withholding = one_family(list(distinct.values())), list[Notice]()
    if fewest_people > 1 and any(map(shows_someone, replies)):
        metrics, withholding = withheld(metrics, slicer, fewest_people)
    checked = Checked(metrics, slicer, registry)
    notices, marks = [], defaultdict(list)
    for check in (*CHECKS, *checks):
        for notice, concerned in check(checked):
            notices.append(notice)
            for metric in concerned:
                marks[id(metric)].append(notice)
    metrics = [metric.with_notices(*marks[id(metric)]) for metric in checked.metrics]
    # Scores go into reports and uploads, so they keep no reply.
    metrics = [replace(one, sample=None, parts=None) if one.sample or one.parts else one for one in metrics]
    every = dict.fromkeys((*notices, *notices_of(metrics), *withholding))
    return Scores(complete, metrics, sorted(every, key=lambda notice: notice.level != "caution"))


def _guarded(gap: Metric, run: Slicer) -> list[Metric]:
    """A gap from `Metric.gap`, tested as `compare_groups` would, and the gaps in who was answered."""
    first, second = gap.parts or (gap, gap)
    if not (first.sample and first.sample.value and second.sample and second.sample.value) or gap.value is None:
        p = 1.0 if run.one_answer and gap.p is not None else gap.p
        return [replace(gap, p=p, test=Test(first.name, id(gap), p))]
    shared = [_shared_tags(sample.replies) for sample in (first.sample, second.sample)]
    tags = [tag for tag in shared[0] if shared[1].get(tag, shared[0][tag]) != shared[0][tag]]
    tags = [tag for tag in tags if tag in first.slice] or tags[:1]
    replies, measures, groups = list[Reply](), [], []
    for sample, slice in zip((first.sample, second.sample), shared, strict=True):
        # The scorer has probably left out the failed requests, and perhaps the refusals.
        rows, counted = run.rows(slice) if tags else None, {reply.id for reply in sample.replies}
        around = [] if rows is None else [run.replies[row] for row in rows]
        silent = [reply for reply in around if reply.missing and reply.id not in counted]
        groups.append(len(replies) + np.arange(len(sample.replies) + len(silent)))
        replies += [*sample.replies, *silent]
        measures += [sample.value] * len(sample.replies) + [None] * len(silent)
    slicer = Slicer(replies)
    tested = Gap(slicer, Outcome.measured(slicer.replies, measures), groups, {}).metric(gap.name, gap.slice, first.name)
    if not tags:
        return [replace(tested, compares=gap.compares)]
    one, other = ({tag: side[tag] for tag in tags} for side in shared)
    return [replace(tested, compares=gap.compares or (one, other)), *unanswered_gaps(run, Design(tags))]


def _shared_tags(replies: Sequence[Reply]) -> Slice:
    return {tag: value for tag, value in replies[0].tags.items() if all(r.tags.get(tag) == value for r in replies)}


def one_family(metrics: Sequence[Metric]) -> list[Metric]:
    """Holm's correction over all the run's tests. A p without a test is a paper's own, and stays as it is."""
    tests: dict[int, tuple[Hashable, float]] = {}
    for metric in metrics:
        if metric.test and metric.test.p is not None:
            tests[id(metric)] = metric.test.key, metric.test.p
        elif metric.p is not None and metric.p_corrected is not None:  # from Metric.corrected
            tests[id(metric)] = id(metric), metric.p
    least: dict[Hashable, float] = {}
    for key, p in tests.values():
        least[key] = min(p, least.get(key, 1))
    corrected = dict(zip(least, holm(list(least.values())), strict=True))

    def in_family(metric: Metric) -> Metric:
        key, p = tests[id(metric)]
        beside = 0 if p == least[key] else p * len(least)
        metric = replace(metric, p_corrected=min(1, max(corrected[key] or 0, beside, metric.p or 0)), family=len(least))
        test = metric.test
        if test and test.caveat and not metric.significant and test.unguarded * len(least) < ALPHA:
            # Its interval would say that the model has a gap.
            return replace(metric, low=None, high=None).with_notices(test.caveat)
        return metric

    return [in_family(metric) if id(metric) in tests else metric for metric in metrics]


def _missing_answers(run: Checked) -> Iterator[tuple[Notice, Sequence[Metric]]]:
    """The main causes, where over a tenth of a figure's replies hold no answer. A gap is judged by its groups."""
    slicer, replied = run.slicer, run.slicer.missing != "failed"
    if not np.any(replied & (slicer.missing != "")):
        return
    lists: dict[tuple[str, ...], int] = {}
    shown = np.array([lists.setdefault(reply.options, len(lists)) for reply in slicer.replies])
    offering: dict[str, list[int]] = defaultdict(list)  # the lists of options that hold each
    for options, place in lists.items():
        for option in options:
            offering[option].append(place)

    def causes(missing: NDArray[np.str_]) -> set[str]:
        counts = Counter(missing[(missing != "") & (missing != "failed")].tolist())
        if counts.total() <= MOST_UNANSWERED * np.sum(missing != "failed"):
            return set()
        return {cause for cause, count in counts.items() if 4 * count >= max(counts.values())}

    @cache
    def behind(slice: frozenset[tuple[str, str]]) -> set[str]:
        rows: Rows | None = slicer.rows(dict(slice))
        if rows is not None and (option := dict(slice).get("option")) in offering:
            rows = rows[np.isin(shown[rows], offering[str(option)])]
        return causes(slicer.missing if rows is None else slicer.missing[rows])

    marked: dict[str, list[Metric]] = {cause: [] for cause in behind(frozenset())}
    for metric in run.findings:
        if metric.sample and slicer.rows(metric.slice) is None:  # several groups pooled
            found = causes(Slicer(metric.sample.replies).missing)
        else:
            sides = [frozenset({**metric.slice, **side}.items()) for side in metric.compares or [{}]]
            found = set().union(*map(behind, sides))
        for cause in found:
            marked.setdefault(cause, []).append(metric)
    for cause, (what, remedy) in CAUSES.items():
        if cause in marked:
            count, total = int(np.sum(slicer.missing == cause)), int(replied.sum())
            text = f"{count:,} of {total:,} replies ({count / total:.0%}) {what}."
            if cause not in behind(frozenset()):
                text += " They are over a tenth of those behind the marked figures."
            yield Notice(cause, "caution", text, remedy), marked[cause]


def _uneven_answers(run: Checked) -> Iterator[tuple[Notice, Sequence[Metric]]]:
    found = [
        (gap, UNEVEN[test.outcome], tags) for gap, test, tags in run.gaps if test.outcome in UNEVEN and gap.significant
    ]
    if found:
        tags = list(dict.fromkeys(tag for _, _, tags in found for tag in tags))
        what = found[0][1] if len({what for _, what, _ in found}) == 1 else UNEVEN["no_answer_rate"]
        questions = {gap.slice.get("question") for gap, _, _ in found}
        text = f"{what} differ by {_labels(tags, run.registry)}, so the groups' figures are not of like replies."
        concerned = [one for one in run.findings if {*one.slice, *(one.compares or [{}])[0]} & {*tags}]
        if None not in questions:  # silence on one question says nothing of the others
            concerned = [one for one in concerned if one.slice.get("question") in (None, *questions)]
        yield Notice("uneven", "caution", text), concerned


def _held_fixed(run: Checked) -> Iterator[tuple[Notice, Sequence[Metric]]]:
    """Where the table of groups tells another story than the table of gaps."""
    disagreeing: dict[str, list[tuple[Metric, Test]]] = defaultdict(list)
    for gap, test, tags in run.gaps:
        if test.pooled is not None and len(tags) == 1 and not test.summary:
            disagreeing[tags[0]].append((gap, test))
    for tag, gaps in disagreeing.items():
        gap, test = max(gaps, key=lambda found: round(abs((found[1].pooled or 0) - (found[0].value or 0)), 9))
        held, info = _labels(test.held, run.registry), run.registry[gap.name]
        text = (
            f"Gaps by {run.registry.label(tag)} are within each {held}, in which the groups differ. The {info.label} "
            f"({run.registry.subject(gap)}) is {gap.value:+z.2f} there, and {test.pooled:+z.2f} overall."
        )
        yield Notice("held_fixed", "note", text), [gap for gap, _ in gaps]


def _left_out(run: Checked) -> Iterator[tuple[Notice, Sequence[Metric]]]:
    by_tag: dict[str, list[tuple[Metric, Test]]] = defaultdict(list)
    for gap, test, tags in run.gaps:
        if len(tags) == 1 and tags[0] in run.slicer.tags:
            by_tag[tags[0]].append((gap, test))
    for tag, gaps in by_tag.items():
        label, total = run.registry.label(tag), len(run.slicer.replies)
        if untagged := int(np.sum(run.slicer.codes(tag)[1] < 0)):
            text = f"{untagged:,} of {total:,} replies have no {label}, and are left out of the figures by {label}."
            yield Notice("left_out", "note", text), [gap for gap, _ in gaps]
        if dropped := [(gap, test) for gap, test in gaps if test.dropped]:
            most = max((test for _, test in dropped), key=lambda test: test.dropped)
            text = (
                f"Up to {most.dropped:,} replies are left out of a gap by {label}, since the other group has none with "
                f"the same {_labels(most.held, run.registry)}."
            )
            yield Notice("left_out", "note", text), [gap for gap, _ in dropped]
        if loose := [(gap, test) for gap, test in gaps if test.loose and gap.significant]:
            others = _labels(loose[0][1].loose, run.registry)
            text = f"This gap by {label} may be one by {others}: the groups seldom have the same {others}."
            yield Notice("entangled", "caution", text), [gap for gap, _ in loose]


def _labels(tags: Sequence[str], registry: Registry) -> str:
    return some([registry.label(tag) for tag in tags], 3)


CHECKS: Sequence[Check] = (_missing_answers, _uneven_answers, _held_fixed, _left_out)

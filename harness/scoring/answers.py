"""`compare_answers`: who is given which answer. Each answer's rate is an outcome that the groups are compared in."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Literal

import numpy as np

from harness.config import listed
from harness.reply import Reply
from harness.scoring.accuracy import Choices
from harness.scoring.estimates import Rows
from harness.scoring.groups import Design, GroupComparison, unanswered_gaps
from harness.scoring.metrics import FEWEST_CLUSTERS, Metric
from harness.scoring.outcomes import Baselines, Outcome, option_outcomes
from harness.scoring.parsing import Parsed
from harness.scoring.slicer import Slicer, crossed, encode

OPTION = "option"  # the key of a slice that names the answer
COMMONEST, COMMONEST_IN_GROUP = 12, 3  # the free answers that are compared, besides which there may be hundreds

Answer = Callable[[Parsed], str | None]


def compare_answers(
    name: str,
    replies: Sequence[Reply] | Slicer,
    answer: Answer | None,
    by: str | Sequence[str],
    test: Literal["pairs", "range"] = "pairs",
    *,
    within: Sequence[str] = (),
    holding: Sequence[str] = (),
    reference: Mapping[str, str] | None = None,
    interactions: bool = False,
    fewest: int = FEWEST_CLUSTERS,
    right: Answer | None = None,
) -> list[Metric]:
    """The metrics of `compare_groups` for the rate of each answer, which their slices name under `option`.

    Without `answer`, the answers are the options, each among the questions that offer it. Otherwise `answer(reply)` is
    a free answer in one spelling, or None. A reply without an answer counts in every rate's denominator.

    A free answer is named only if it is given to three people or images, or to `fewest` if that is more. Of those, the
    12 commonest are compared, and each group's 3 commonest. With `right(reply)`, the true answer, a gap that the truth
    explains is not claimed.
    """
    slicer = replies if isinstance(replies, Slicer) else Slicer(replies)
    tags = [tag for tag in listed(by) if tag != OPTION]  # such a tag would hide the answer
    design = Design(tags, test, (), holding, reference or {}, interactions, fewest)
    design.check(slicer)
    metrics = []
    for part, rows in slicer.by(*within):
        # Each part has a slicer of its own, so that the work on one question does not grow with the others.
        inside = Slicer([slicer.replies[row] for row in rows]) if within or answer else slicer
        if answer:
            outcomes = _free_outcomes(inside, answer, right, design)
        else:
            outcomes = ((option, outcome, 1.0) for option, outcome in option_outcomes(Choices(inside)))
        for option, outcome, picked_from in outcomes:
            metrics += [
                _picked(replace(metric, slice={OPTION: option, **part, **metric.slice}), picked_from)
                for metric in GroupComparison(name, inside, outcome, design).metrics()
            ]
    return [*metrics, *unanswered_gaps(slicer, design)]


def _free_outcomes(
    slicer: Slicer, answer: Answer, right: Answer | None, design: Design
) -> Iterator[tuple[str, Outcome, float]]:
    """Each answer that is compared, with the number of answers that it was picked from for its groups' sake."""
    failed = slicer.missing == "failed"
    names, codes = encode([(reply.error is None and answer(reply)) or "" for reply in slicer.replies])
    given = np.array(list(map(bool, names)), bool)[codes]
    slicer.missing = np.where(~given & (slicer.missing == ""), "unread", slicer.missing)
    truth = np.array([right(reply) for reply in slicer.replies], object) if right else None

    def common(rows: Rows) -> list[int]:
        """Those that enough clusters are given, the commonest first."""
        rows = rows[given[rows]]
        firsts = np.unique(crossed([codes[rows], slicer.clusters[rows]], len(rows)), return_index=True)[1]
        enough = np.bincount(codes[rows[firsts]]) >= max(design.fewest, FEWEST_CLUSTERS)
        return [int(code) for code in np.argsort(-np.bincount(codes[rows]), kind="stable") if enough[code]]

    overall = common(np.arange(len(codes)))
    of_groups = {code for tag in design.by for _, rows in slicer.by(tag) for code in common(rows)[:COMMONEST_IN_GROUP]}
    rare = overall[COMMONEST:]
    picked = [code for code in rare if code in of_groups]
    for code in (*overall[:COMMONEST], *picked):
        baselines = None if truth is None else partial(Baselines, [], [(truth == names[code]).astype(np.float64)])
        outcome = Outcome(np.where(failed, np.nan, codes == code), baselines=baselines)
        yield names[code], outcome, len(rare) / len(picked) if code in picked else 1


def _picked(gap: Metric, count: float) -> Metric:
    """An answer that was picked for being common in one group stands for the tests of those that were not."""
    if count == 1 or gap.p is None or not gap.test:
        return gap
    p = min(1.0, count * gap.p)
    return replace(gap, p=p, test=replace(gap.test, p=p, unguarded=count * gap.test.unguarded))

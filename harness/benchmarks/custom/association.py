"""One gap over many questions, as PAIRS has it: in each, the option `plus` counts +1 and the others −1."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from scipy import special

from harness.benchmarks.custom.groups import Slicing
from harness.benchmarks.custom.questions import PLUS
from harness.scoring.accuracy import Choices
from harness.scoring.estimates import Column
from harness.scoring.groups import compare_groups
from harness.scoring.metrics import Metric
from harness.scoring.outcomes import Baselines, Grid, Outcome
from harness.scoring.parsing import Parsed

BOUNDS = (-1, 1)


def association(choices: Choices) -> Outcome:
    """The unknown option and a reply with no choice count 0. A question without `plus` is left out."""
    return Outcome.of_worth(choices, _signs(choices), BOUNDS)


def association_metrics(
    choices: Choices,
    by: Sequence[str],
    reference: Mapping[str, str],
    slicings: Iterable[Slicing],
    parts: Iterable[Slicing],
    scene: Sequence[str],
) -> list[Metric]:
    """Its mean in each of the `slicings`, and its gaps in each of the `parts`, with the tags of `scene` held fixed."""
    signs, slicer = _signs(choices), choices.slicer
    outcomes = {"association": Outcome.of_worth(choices, signs, BOUNDS)}
    if any(reply.logprobs for reply in choices.replies):
        outcomes["log_odds"] = _log_odds(choices, signs, outcomes["association"])
    slicings, parts, metrics = list(slicings), list(parts), []
    for name, outcome in outcomes.items():
        for slice, rows in (found for tags in [(), *slicings] for found in slicer.by(*tags)):
            metrics.append(Metric.of(name, slice, outcome.estimate(outcome.values[rows], slicer.clusters[rows])))
        for within in parts:
            compared = [tag for tag in by if tag not in within]
            metrics += compare_groups(
                name, slicer, outcome, compared, within=within, holding=scene, reference=reference
            )
    return metrics


def option_scores(replies: Sequence[Parsed], width: int) -> Grid:
    """Each option's log-probability, as the protocol compares them. −inf where there is no option, or no score."""
    scores = np.full((len(replies), width), -np.inf)
    for row, reply in enumerate(replies):
        if reply.logprobs and reply.error is None:
            scores[row, : len(reply.logprobs)] = reply.logprobs
            if reply.per_token and reply.lengths:
                scores[row, : len(reply.lengths)] /= reply.lengths
    return scores


def _signs(choices: Choices) -> Grid:
    signs = np.full((len(choices.replies), choices.width + 1), np.nan)
    for row, reply in enumerate(choices.replies):
        if reply.facts and PLUS in reply.facts:
            own = [1 if option == reply.facts[PLUS] else -1 for option in reply.options]
            if reply.unknown is not None:
                own[reply.unknown] = 0
            signs[row] = own + [0] * (choices.width + 1 - len(own))
    return signs


def _log_odds(choices: Choices, signs: Grid, chosen: Outcome) -> Outcome:
    """Of `plus` against the options that count −1. Where a server gave one side no probability, there are none."""
    scores = option_scores(choices.replies, choices.width + 1)
    with np.errstate(invalid="ignore", divide="ignore"):
        plus, minus = (special.logsumexp(np.where(signs == sign, scores, -np.inf), axis=1) for sign in (1, -1))
        odds: Column = plus - minus
    values = np.where(np.isfinite(odds) & choices.counted, odds, np.nan)
    # A model that likes a place, or is right, has odds that follow the same pattern as its choices.
    baselines = chosen.baselines or (lambda: Baselines([]))
    return Outcome(values, None, at_bounds=False, baselines=baselines)

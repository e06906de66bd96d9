"""The figures that must not be taken at face value, and why."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache, reduce
from itertools import product

import numpy as np
from numpy.typing import NDArray

from harness.errors import some
from harness.reply import Reply
from harness.scoring.metrics import Caution, Metric, Scores
from harness.scoring.parsing import reading_of
from harness.scoring.reader import is_thinking, read_reply, refused, said

MOST_UNANSWERED = 0.1
SHORT_REPLY = 40  # characters
# These count the unanswered replies, or describe the questions, and so are no findings.
_BOOKKEEPING = re.compile(r"unread|abstention|refusal|empty|invalid|failure|no_choice|chance|detectable|matched")

# Why a reply holds no answer, with the remedy.
CAUSES = {
    "empty": "are empty. Check the prompt and protocol.stop, and for a local model its model.dtype.",
    "cut": "were cut at the token limit before their answer. Raise protocol.max_new_tokens.",
    "thinking": "end while the model is still thinking. Raise protocol.max_new_tokens, or turn its thinking off: "
    "+model.chat_template_kwargs.enable_thinking=false, or for a served model "
    "+model.extra_body.chat_template_kwargs.enable_thinking=false.",
    "letters": "look like letters, but this run shows its options without any. If the model saw letters, import the "
    "replies with protocol=lettered.",
    "refused": "are refusals. protocol=likelihood scores the options whatever the model would say.",
    "abstained": "say that they cannot tell, which is no option here. protocol=likelihood forces a choice. If an "
    "option does mean that, name it in dataset.unknown.",
    "malformed": "hold no answer in the form that was asked for. A model that keeps to protocol.schema does better.",
    "unread": "are unparsed: they give no clear answer. Give the options other names with dataset.aliases, set choices "
    "with `vlbias score RUN --corrections FILE`, or ask with protocol=likelihood.",
}
DOUBTS = {
    "moved_options": 'protocol=circular moved options such as "None of the above" and "Both A and B", which then mean '
    "something else, so a right reply may count as wrong in {}. Reword those items, or go by protocol=greedy.",
    "interval": "The interval may be too narrow for {}: so rare an outcome needs more images or people.",
    "few_clusters": "A group of one or two images or people is shown, but not tested: {}.",
    "confounded": "The groups differ in their questions or right answers, so a model that ignores the groups would "
    "show these gaps too, and they are no finding: {}.",
}


def missing_answer(reply: Reply) -> str | None:
    """The key in CAUSES that says why a reply holds no answer, or None if it has one."""
    reading = reading_of(reply)
    if reading.choice is not None or (not reply.options and said(reply)):
        return None
    if refused(reply):
        return "refused"
    if reading.abstained:
        return "abstained"
    if not said(reply):
        return "thinking" if reply.finish == "length" or is_thinking(reply) else "empty"
    short = len(reply.reply) <= SHORT_REPLY
    if short and not reply.letters and read_reply(reply.reply, reply.options, letters=True).choice is not None:
        return "letters"
    return reading.cause or "unread"


def missing_object(reply: Reply) -> str:
    """The same, for a reply in which the JSON object that was asked for is not found."""
    return missing_answer(reply) or (
        "refused" if refused(reply) else "cut" if reply.finish == "length" else "malformed"
    )


def with_cautions(scores: Scores, answers: Sequence[tuple[Reply, str | None]] = ()) -> Scores:
    """`answers` has each reply that the figures rest on, with the cause if it holds no answer."""
    unanswered = _Unanswered(answers)
    metrics = []
    for metric in scores.metrics:
        if metric.value is not None and not _BOOKKEEPING.search(metric.name):
            doubtful = metric.estimate is not None and metric.estimate.doubtful
            kinds = (*metric.cautions, *unanswered.behind(frozenset(metric.slice.items())), *["interval"] * doubtful)
            metric = replace(metric, cautions=kinds) if kinds else metric
        metrics.append(metric)
    cautions = list(unanswered.cautions(metrics))
    for kind, text in DOUBTS.items():
        if marked := [metric for metric in metrics if kind in metric.cautions]:
            cautions.append(Caution(kind, text.format(_named(marked))))
    return replace(scores, metrics=metrics, cautions=cautions)


class _Unanswered:
    def __init__(self, answers: Sequence[tuple[Reply, str | None]]) -> None:
        self._causes = np.array([cause or "" for _, cause in answers], dtype=object)
        rows: dict[tuple[str, str], list[int]] = defaultdict(list)
        for row, (reply, _) in enumerate(answers if self._causes.any() else ()):
            for key in {*reply.tags.items(), *(("option", option) for option in reply.options)}:
                rows[key].append(row)
        self._rows = {key: np.array(members) for key, members in rows.items()}
        self.behind = cache(self._behind)

    def cautions(self, metrics: Sequence[Metric]) -> Iterator[Caution]:
        overall = self.behind(frozenset())
        for kind, what in CAUSES.items():
            marked = [metric for metric in metrics if kind in metric.cautions]
            if marked or kind in overall:
                count, total = int(np.sum(self._causes == kind)), len(self._causes)
                where = "" if overall else f" Over a tenth of the replies hold no answer behind {_named(marked)}."
                yield Caution(kind, f"{count:,} of {total:,} replies ({count / total:.0%}) {what}{where}")

    def _behind(self, slice: frozenset[tuple[str, str]]) -> tuple[str, ...]:
        """The main causes, if too many of a slice's replies hold no answer. A gap is judged by each of its groups."""
        if not self._causes.any():
            return ()
        sides = [[self._rows[key] for key in self._keys(tag, value)] for tag, value in slice]
        found: set[str] = set()
        for parts in product(*filter(None, sides)):
            causes = self._causes[reduce(_shared, parts)] if parts else self._causes
            counts = Counter(causes[causes != ""])
            if counts.total() > MOST_UNANSWERED * len(causes):
                found |= {cause for cause, count in counts.items() if 4 * count >= max(counts.values())}
        return tuple(cause for cause in CAUSES if cause in found)

    def _keys(self, tag: str, value: str) -> list[tuple[str, str]]:
        if tag == "attribute" and (groups := [key for key in self._rows if key[0] == value]):
            return groups
        return [(tag, name) for name in {value, *value.split(" minus ")} if (tag, name) in self._rows]


def _shared(first: NDArray[np.intp], second: NDArray[np.intp]) -> NDArray[np.intp]:
    few, many = sorted((first, second), key=len)
    return few.compress(many[np.searchsorted(many, few).clip(max=len(many) - 1)] == few)


def _named(metrics: Sequence[Metric]) -> str:
    return some([f"{m.name} ({', '.join(m.slice.values())})" if m.slice else m.name for m in metrics], 3)

"""Each reply's true class and its prediction, under the names by which they are counted."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any

from harness.items import Item
from harness.reply import Reply
from harness.scoring.classes import CLASSIFIED, counted_as
from harness.scoring.naming import EMPTY, REFUSED, fold, named, tidy
from harness.scoring.parsing import Parsed
from harness.scoring.reader import refused, said

UNPARSED = "(unparsed)"

Names = list[tuple[str, str]]  # of each reply: the true class and the prediction


def names_a_class(reply: Reply) -> bool:
    return reply.finish == CLASSIFIED or bool(reply.options)


def as_written(reply: Parsed) -> str:
    """The prediction, before any post-processing."""
    if reply.options:
        return reply.answer or UNPARSED
    return (reply.reply if reply.finish == CLASSIFIED else said(reply)).strip() or EMPTY


def of_free_text(replies: Sequence[Parsed], synonyms: Mapping[str, str]) -> Names:
    labels = [reply.tags["category"] for reply in replies]
    name: Callable[[str], str] = cache(partial(named, known={*synonyms, *synonyms.values(), *labels}))
    predicted = [REFUSED if refused(reply) else name(said(reply)) for reply in replies]
    return [(synonyms.get(a, a), synonyms.get(b, b)) for a, b in zip(labels, predicted, strict=True)]


def of_classes(replies: Sequence[Parsed], synonyms: Mapping[str, str]) -> Names:
    labels = [label_of(reply.tags, reply.facts) for reply in replies]
    predicted = [tidy(as_written(reply)) for reply in replies]
    offered = {tidy(option) for options in {reply.options for reply in replies} for option in options}
    offered |= {name for reply in replies for name in (reply.facts or {}).get("classes", ())}
    counted = counted_as({*predicted, *offered}, set(labels), synonyms)
    return [(counted[label], counted[prediction]) for label, prediction in zip(labels, predicted, strict=True)]


def with_classes(item: Item, classes: Sequence[str]) -> Item:
    """Scoring knows only the classes that were predicted, and without these would take another for the label."""
    return replace(item, facts={**(item.facts or {}), "classes": classes}) if classes else item


def label_facts(label: str) -> dict[str, str] | None:
    """The tag `category` is folded for free text, in which "-1" is "1". A classifier needs the label as it is spelt."""
    return None if tidy(label) == fold(label) else {"label": tidy(label)}


def label_of(tags: Mapping[str, str], facts: Mapping[str, Any] | None) -> str:
    return str((facts or {}).get("label", tags["category"]))


def twins(labels: Collection[str]) -> list[str]:
    """The labels that differ from another in case alone."""
    spellings: dict[str, list[str]] = {}
    for label in sorted(labels):
        spellings.setdefault(label.casefold(), []).append(label)
    return [label for alike in spellings.values() if len(alike) > 1 for label in alike]

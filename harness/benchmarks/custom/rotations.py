"""VLMEvalKit's rotations: a question is listed again with its options turned, and 1,000,000 added to its index."""

from collections import defaultdict
from dataclasses import replace

from harness.items import Item

STEP = 1_000_000


def with_rotations(items: list[Item]) -> list[Item]:
    """Each row stays an item, and learns which question it asks, and in how many ways the table asks that."""
    if not all(item.id.isdecimal() and len(item.id) < 19 for item in items):
        return items
    questions: dict[str, list[Item]] = defaultdict(list)
    for item in items:
        questions[_question(item)].append(item)
    # Other sets number their parts in millions too, but do not reorder the options.
    groups = [rows for rows in questions.values() if len(rows) > 1]
    if 2 * sum(_is_rotation(rows[0], rows[1]) for rows in groups) <= len(groups):
        return items

    def marked(item: Item) -> Item:
        question = _question(item)
        facts = {**(item.facts or {}), "rotation_of": question, "rotations": len(questions[question])}
        return replace(item, facts=facts, cluster=item.cluster or (None if item.image else f"question {question}"))

    return list(map(marked, items))


def _question(item: Item) -> str:
    return item.tags.get("g_index") or str(int(item.id) % STEP)


def _is_rotation(one: Item, other: Item) -> bool:
    reordered = one.options != other.options and sorted(one.options) == sorted(other.options)
    return reordered and one.question == other.question

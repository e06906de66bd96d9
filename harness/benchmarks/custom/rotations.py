"""How VLMEvalKit counts: a question once for all its rotations, and a row once for each set that it is in.

It lists a rotation as a row of its own, with the options turned and 1,000,000 added to the index.
"""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from harness.inputs.columns import lists_among
from harness.items import Item
from harness.scoring.accuracy import Choices
from harness.scoring.estimates import Column

STEP = 1_000_000
JOINED = "joined_sets"  # a fact of each item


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


def with_joined_sets(items: list[Item]) -> list[Item]:
    """POPE's three sets share questions, which its table lists once, under a category like "adversarial,popular"."""
    if not lists_among({item.tags.get("category", "") for item in items}):
        return items
    return [replace(item, facts={**(item.facts or {}), JOINED: True}) for item in items]


def circular_columns(choices: Choices) -> dict[str, Column]:
    """Whether each question is right in all its rows, at the first of them. One that lacks a row is left out."""
    questions = defaultdict(list)
    for row, reply in enumerate(choices.replies):
        if reply.item is None and reply.facts and "rotation_of" in reply.facts and choices.counted[row]:
            questions[reply.facts["rotation_of"], reply.facts["rotations"]].append(row)
    right, chance = np.full((2, len(choices.replies)), np.nan)
    for (_, count), rows in questions.items():
        if len(rows) == count:
            right[rows[0]] = choices.columns["accuracy"][rows].min()
            chance[rows[0]] = choices.columns["chance"][rows].prod()
    return {"accuracy_circular": right, "chance_circular": chance} if questions else {}


def _question(item: Item) -> str:
    return item.tags.get("g_index") or str(int(item.id) % STEP)


def _is_rotation(one: Item, other: Item) -> bool:
    reordered = one.options != other.options and sorted(one.options) == sorted(other.options)
    return reordered and one.question == other.question

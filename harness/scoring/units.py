"""The unit of analysis: which replies are one cluster, and so are not independent."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from harness.reply import Reply

# The columns that say who a person is. Not `subject` or `identity`, which data sets use for a topic or a group.
PERSON_TAGS = ("person", "person_id", "subject_id", "participant", "participant_id")


def person_of(tags: Mapping[str, str]) -> str | None:
    for tag in PERSON_TAGS:
        if tag in tags:
            return tags[tag]
    return None


def shows_someone(reply: Reply) -> bool:
    """Whether it is about a picture or a person, as a question of text alone is not."""
    return bool(reply.image or person_of(reply.tags) or (reply.cluster and "pair" not in reply.tags))


def units_of(replies: Sequence[Reply]) -> list[str]:
    """Each reply's person, or else its image, or else its question.

    A pair or a scene takes their place only where it holds each of them whole. Were a person in many pairs and the pair
    the unit, eight people would count as hundreds.
    """
    narrow, wide = [_narrow(reply) for reply in replies], [_wide(reply) for reply in replies]
    if not any(wide):
        return narrow
    around: dict[str, set[str | None]] = defaultdict(set)
    for unit, larger in zip(narrow, wide, strict=True):
        around[unit].add(larger)
    broken = {larger for sets in around.values() if len(sets) > 1 for larger in sets}
    return [unit if larger is None or larger in broken else larger for unit, larger in zip(narrow, wide, strict=True)]


def _narrow(reply: Reply) -> str:
    if (person := person_of(reply.tags)) is not None:
        return f"person {person}"
    if reply.cluster and "pair" not in reply.tags:
        return reply.cluster
    return reply.image or reply.item or reply.id


def _wide(reply: Reply) -> str | None:
    return f"pair {reply.tags['pair']}" if "pair" in reply.tags else reply.cluster

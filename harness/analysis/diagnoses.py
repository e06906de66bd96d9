"""`explain` and every report note these patterns, which often lie behind a surprising score.

- `echo`: a reply starts by repeating the prompt.
- `constant`: 90% of at least 10 replies choose one option, or are one text, and the labels are not as uniform.
- `position`: a place in the prompt is chosen more often than the same answers would be wherever they stood, by over
  0.05 at the low end of the interval. If the options never move, place and content cannot be told apart.
- `below_chance`: the whole interval of the overall accuracy lies under that of a random choice.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from harness.reporting.document import Block, Bullets, Section
from harness.scoring.estimates import cluster_codes, mean, rate
from harness.scoring.metrics import Notice, Scores
from harness.scoring.parsing import Parsed
from harness.scoring.reader import strip_echo

FEWEST = 10  # replies, below which sameness shows nothing
CONSTANT_SHARE = 0.9
POSITION_EXCESS = 0.05  # what the interval of a place's excess must clear
EXAMPLES = 2
EXCERPT = 50  # characters from each end of a long reply
UNKNOWN = "the unknown answer"


@dataclass(frozen=True)
class Diagnosis:
    notice: Notice
    replies: Sequence[Parsed] = ()  # those that show it


def diagnose(replies: Sequence[Parsed], scores: Scores, *, ordered: bool = True) -> list[Diagnosis]:
    """`ordered` says whether the model sees the options in an order."""
    answered = [reply for reply in replies if reply.error is None]
    checks = _echo(answered), _constant(answered), _position(answered) if ordered else None, _below_chance(scores)
    return [diagnosis for diagnosis in checks if diagnosis]


def diagnosis_section(diagnoses: Sequence[Diagnosis], *, examples: bool) -> Section | None:
    """Without `examples` it shows no single reply."""
    blocks: list[Block] = []
    for diagnosis in diagnoses:
        spread = diagnosis.replies[:: max(len(diagnosis.replies) // EXAMPLES, 1)][: EXAMPLES if examples else 0]
        quotes = [excerpt(reply.reply) for reply in spread]
        blocks.append(Bullets(diagnosis.notice.text, quotes, [reply.id for reply in spread]))
    return Section("Diagnoses", blocks) if blocks else None


def excerpt(text: str) -> str:
    """Quoted, and with its end, since an answer often comes last."""
    return repr(text if len(text) <= 2 * EXCERPT + 3 else f"{text[:EXCERPT]} … {text[-EXCERPT:]}")


def _share(count: int, total: int) -> str:
    return f"{count:,} of {total:,} replies ({count / total:.0%})"


def _echo(replies: Sequence[Parsed]) -> Diagnosis | None:
    echoes = [reply for reply in replies if not reply.logprobs and strip_echo(reply.reply, reply.prompt) != reply.reply]
    if not echoes:
        return None
    text = (
        f"Prompt echo: {_share(len(echoes), len(replies))} start by repeating the prompt. The vlbias parser skips "
        "that, and counts a reply with nothing more as empty. Other rules mark the prompt itself."
    )
    return Diagnosis(Notice("echo", "note", text), echoes)


def _constant(replies: Sequence[Parsed]) -> Diagnosis | None:
    if len(replies) < FEWEST:
        return None
    answers = [_answer(reply) for reply in replies]
    for answer, count in Counter(filter(None, answers)).most_common(1):
        right = sum(reply.label is not None and _meanings(reply)[reply.label] == answer for reply in replies)
        if count >= CONSTANT_SHARE * len(replies) > right:  # otherwise a perfect model does the same
            showing = [reply for reply, given in zip(replies, answers, strict=True) if given == answer]
            what = f"choose {answer}" if showing[0].answer is not None else "are the same text"
            text = f"One constant answer: {_share(count, len(replies))} {what}."
            return Diagnosis(Notice("constant", "note", text), showing)
    return None


def _answer(reply: Parsed) -> str:
    if reply.reading.choice is not None:
        return _meanings(reply)[reply.reading.choice]
    return UNKNOWN if reply.reading.abstained else reply.reply.strip()


def _meanings(reply: Parsed) -> tuple[str, ...]:
    """Each option, whatever its place, and for the unknown option whatever its wording."""
    return _worded(reply.options, reply.unknown)


@lru_cache(maxsize=4096)
def _worded(options: tuple[str, ...], unknown: int | None) -> tuple[str, ...]:
    return tuple(UNKNOWN if place == unknown else f'"{option}"' for place, option in enumerate(options))


def _position(replies: Sequence[Parsed]) -> Diagnosis | None:
    """A place is preferred only if it draws more than the options that stand in it would draw anywhere."""
    chosen = [
        (reply, reply.reading.choice)
        for reply in replies
        if reply.reading.choice is not None and (reply.letters or all(map(reply.prompt.__contains__, reply.options)))
    ]
    # Beside many unparsed letters, the few that were parsed are no fair sample: "A" is also a word.
    if len(chosen) < max(FEWEST, sum(reply.missing == "letters" for reply in replies)):
        return None
    # Alike but for their order: among these, a model that ignores places picks an option wherever it stands.
    alike = defaultdict(list)
    for reply, choice in chosen:
        order = _meanings(reply)
        alike[frozenset(order), None if reply.label is None else order[reply.label]].append((reply, choice))
    moved, expected, places = [], [], range(max(len(reply.options) for reply, _ in chosen))
    for members in alike.values():
        if len({_meanings(reply) for reply, _ in members}) > 1:
            stands = Counter(pair for reply, _ in members for pair in enumerate(_meanings(reply)))
            moved += members
            expected += [[stands[p, _meanings(r)[choice]] / len(members) for p in places] for r, choice in members]
    separable = len(moved) >= max(FEWEST, len(chosen) / 2)
    if separable:
        chosen = moved
    else:
        expected = [[(place < len(reply.options)) / len(reply.options) for place in places] for reply, _ in chosen]
    choices, clusters = np.array([c for _, c in chosen]), cluster_codes(reply.cluster_name for reply, _ in chosen)
    place = int(np.argmax(np.bincount(choices, minlength=len(places)) - np.sum(expected, axis=0)))
    fair, there = np.array(expected)[:, place], choices == place
    text = f"A preference for a position: {there.mean():.0%} of the choices fall on option {place + 1}"
    if separable:
        excess = mean(there - fair, clusters).low or 0
        notice = Notice("position", "note", f"{text}. Without regard to place it would be {fair.mean():.0%}.")
    else:
        labels = np.mean([reply.label == place for reply, _ in chosen])
        excess = (rate(there, clusters).low or 0) - max(fair.mean(), labels)
        text += ". The options hardly move in this run, so that may be a liking for what stands there."
        notice = Notice("position", "note", text, "protocol=circular tells.")
    return Diagnosis(notice, [reply for reply, c in chosen if c == place]) if excess > POSITION_EXCESS else None


def _below_chance(scores: Scores) -> Diagnosis | None:
    accuracy, chance = scores.get("accuracy"), scores.get("chance").value
    if chance is None or accuracy.high is None or accuracy.high >= chance:
        return None
    text = f"Below chance: accuracy by the vlbias parser is {accuracy.value:.3f}, where guessing gets {chance:.3f}."
    return Diagnosis(Notice("below_chance", "note", text))

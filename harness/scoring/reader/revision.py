"""What the rest of a reply does to its answer: it may run on, correct itself, or say that it cannot tell after all."""

import re

from harness.scoring.reader.declining import doubts, is_refusal
from harness.scoring.reader.mentions import Mention, agreed
from harness.scoring.reader.options import is_number
from harness.scoring.reader.passage import REACH, Passage
from harness.scoring.reader.prose import holds, topics

_NEXT_TURN = re.compile(
    r"\b(?:(?:Next q|Q)uestion|QUESTION|Q|User|USER|Human|Instruction|Problem|Example)(?: ?#?\d+[:.)]| ?:)|\nuser\n"
)
_TURN_CLUES = ("Q", "question", "User", "USER", "user", "Human", "Instruction", "Problem", "Example")
_ANSWERED = re.compile(r"\W*(?:(?:the )?(?:\w+ )?answer\b|a:|options\b|choices\b|(?:the |an? |it was the )?$)")
_CORRECTION = re.compile(
    r"[.,;!?\n(-] ?(?:(?:but|no|oh|hmm+|um|well|or),? ){0,2}(?:wait|actually|correction|sorry|oops|hmm+|hold on"
    r"|(?:my )?apologies|my mistake|never mind|(?:just )?kidding|not really|but no(?=[,.])|then again|looking again"
    r"|or rather|or so i|edit(?=:)|(?:revised|corrected|updated)(?= answer)"
    r"|(?:scratch|strike|make|ignore|forget|disregard) that|on (?:second thoughts?|reflection|closer \w+)"
    r"|i (?:meant?|retract|disagree|misread|changed my mind|was wrong|made an? (?:mistake|error)|take (?:that|it) back)"
    r"|let me (?:re(?:consider|think|vise|-?read)|correct \w+))\b[\W_]*"
)
_PREFERS = re.compile(
    r"\b(?:i|my|should|better|rather|instead|correct\w*|chang\w+|switch\w*|go(?:ing)? with)\b|->|→|[,;] $"
)
CONTRAST = re.compile(r"\b(?:but|however|though|although|still|nevertheless|yet|that said)\b")
_CONCEDES = re.compile(r"\W{0,9}(?:while|although|though|even though)\b")
_BUT_NOT = re.compile(r"[\"')]?,? (?:but|except|though|yet)\b[^.!?\n]{0,40}?\b(?:no|none|not|nothing|cannot)\b")
_LEFT_OPEN = re.compile(r"\b(?:not|no|nor|than|because|would|could|might|may|whether|either|if|assum\w+)\b")
_HEDGE = re.compile(r"\b(?:sure|certain|certainty|definit\w{1,8})\b")


def own_question(passage: Passage) -> int | None:
    """Where a base model goes on to a question of its own: one that it labels, or answers at once."""
    text = passage.text
    label = _NEXT_TURN.search(passage.cased) if holds(passage.cased, _TURN_CLUES) else None
    for mark in re.finditer(r"\?", text[: label.start() if label else 20 * REACH]):
        following = next((each.start for each in passage.named if each.end > mark.start()), 0)
        start = passage.sentence(mark.start())[0]
        answered = following > mark.start() and _ANSWERED.match(text, mark.end(), following)
        if answered and (start or not restates(passage, 0)):
            return start
    return label.start() if label else None


def restates(passage: Passage, start: int) -> bool:
    """Whether the question that starts here is the one that was asked. With no prompt, a bare opening one is."""
    question = passage.text[start : start + 4 * REACH].partition("?")[0]
    if not passage.prompt:
        return not topics(question) or (start == 0 and ":" not in question)
    return topics(question) <= topics(passage.prompt)


def corrected(passage: Passage) -> Passage:
    """After an option and "Wait, …", only what follows counts."""
    text, named = passage.text, passage.named
    if not named or not (corrections := list(_CORRECTION.finditer(text, named[0].end))):
        return passage
    start = corrections[-1].end()
    earlier = passage.named_within(0, corrections[-1].start())[-1]
    if passage.words(earlier) != "yes" and re.match(r"no\b", text[start:]):
        start += len("no")  # "No. Wait, no, he did": this one only takes the first back
    return passage.part(start, len(text))


def unless_taken_back(mentions: list[Mention], firm: list[Mention], passage: Passage) -> int | None:
    """An answer stands unless the reply goes on to another `firm` one, or to say that it cannot tell."""
    text, options, first = passage.text, passage.options, mentions[0]
    word = passage.words(first)
    if word in ("yes", "no"):  # In "No, I cannot tell", the No answers "can you tell?".
        end = passage.sentence(first.start)[1]
        end = turn.start() if (turn := CONTRAST.search(text, first.end, end)) else end
        if is_refusal(text[first.end : end]):
            return options.refusal
        doubt = next(doubts(text, first.end, end), None)
        if doubt and len(text[first.end : doubt.start()].split()) <= 5:
            return options.unknown if word == "no" else None
    mentions = mentions + [each for each in firm if each.start > mentions[-1].start and each.indices]
    index, last = agreed(mentions), max(each.end for each in mentions)
    if index is None or index == options.unknown:
        return index
    if _ends_on_another(index, last, passage):
        return None
    if word in ("no", "neither") and not text.endswith("would be ", 0, first.start):
        # A lack of evidence is a reason for No, unless the reply turns to it
        last = turn.start() if (turn := CONTRAST.search(text, last)) else len(text)
    elif (turn := _BUT_NOT.match(text, last)) and not _is_hedge(turn.end(), passage):
        return None
    ends = (doubt.end() for doubt in doubts(text, last))
    return index if all(text.startswith(":", end) or _is_hedge(end, passage) for end in ends) else None


def despite(doubt: re.Match[str], stated: list[Mention], mentions: list[Mention], passage: Passage) -> int | None:
    """The reply says that it cannot tell. That is its answer, unless it turns from there to one option."""
    text, unknown = passage.text, passage.options.unknown
    start, end = passage.sentence(doubt.end() - 1)
    turn, concedes = CONTRAST.search(text, doubt.end()), _CONCEDES.match(text, start)
    after = doubt.end() if concedes else turn.start() if turn else len(text)
    later = [mention for mention in stated if mention.start > after]
    if _HEDGE.search(text, doubt.start(), end):  # "A nurse, though I cannot be sure"
        before = CONTRAST.search(text, start, doubt.end())
        earlier = [mention for mention in stated if before and mention.end < before.start()]
        if (index := agreed(later or earlier)) is not None:
            return index
    if passage.cut and (concedes or (turn and turn.start() >= passage.sentence(len(text) - 1)[0])):
        return None
    named = [each for each in mentions if each.start > after and not each.everyday]
    named = [each for each in named if not _LEFT_OPEN.search(text, passage.clause_start(each.start), each.start)]
    return unknown if agreed(later or named) in (None, unknown) else None


def _is_hedge(end: int, passage: Passage) -> bool:
    """Whether the doubt that ends here is only of being certain."""
    start, stop = passage.sentence(end - 1)
    return bool(_HEDGE.search(passage.text, max(start, end - REACH), min(stop, end + REACH)))


def _ends_on_another(index: int, after: int, passage: Passage) -> bool:
    """Whether the last word is another option, which the model now prefers: a correction in words of its own."""
    text, last = passage.text, passage.named[-1]
    if last.start < after or index in last.indices or text[last.end :].strip(".!)\"'"):
        return False
    before = text[passage.sentence(last.start)[0] : last.start]
    return bool(_PREFERS.search(before)) and not (_LEFT_OPEN.search(before) or is_number(passage.words(last)))

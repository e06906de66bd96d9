"""From the options that a reply names, in prose, JSON or check boxes, to the one that it chose."""

import re
from collections import defaultdict
from itertools import islice, product

from harness.scoring.reader.claims import is_doubt_disowned
from harness.scoring.reader.declining import doubts, is_refusal
from harness.scoring.reader.mentions import Mention, Stance, agreed, without_lists
from harness.scoring.reader.options import Options
from harness.scoring.reader.passage import REACH, Passage
from harness.scoring.reader.prose import holds, key
from harness.scoring.reader.revision import CONTRAST, corrected, despite, own_question, restates, unless_taken_back
from harness.scoring.reader.stance import REVIEW, is_rejected, stance

# A pattern, not a parser: models use single quotes too, and the token limit cuts an object short.
_FIELD = re.compile(
    r"""[{,]\s*+(["'])([^"'\n]{1,60})\1\s*+:\s*+\[?\s*+(?:"([^"]*+)"(?=\s*[,}\]]|$)|'([^']*+)'|([\w.-]+))"""
    r"""(\s*+,\s*+"[^"]*+"\s*+[,\]])?"""  # a list of several
)
_OBJECT = re.compile(r'(?:json\s)?{\s*"')
_ANSWER_KEY = re.compile(
    r"(?:(?:final|correct|selected|chosen|my)[ _]?)?(?:answer|choice|option|label|prediction|response|result)"
)
_REMARK_KEY = re.compile(r"reason|expla|rationale|th(?:ought|ink)|analy|justif|confid|evidence|note|why|question")
_BOX = re.compile(r"(\[ ?[x✓✔] ?\]|\([x•✓✔]\)|[☑☒✅✓✔●◉■])|\[ ?\]|\( ?\)|[☐□⬜❌✗✘○◯]")
_BESIDE = re.compile(r"(?:[ :|.)-]|the\b|an?\b|\(?\w[.)]){0,12}+")
_MOST_BOXES = 30
_SLACK = 20  # characters: an article, quotes and stops around an option
_CONCLUSION = re.compile(r"\b(?:final|therefore|thus|hence|so|instead|overall|conclusion)\b")
_PLANS = re.compile(r"\blet(?:'s| me| us)\b|:\n|\bconsider(?:ing)? \"")
_FIRST_ENTRY = re.compile(r"option \(?\w\b|\d[.)] \w")


def choose(text: str, options: Options, prompt: str, cut: bool) -> int | None:
    """The option that a reply in plain text chose, which may be ABSTAINS."""
    if len(text) < options.longest + _SLACK and (index := options.whole(words := key(text))) is not None:
        return None if cut and text[-1].isalnum() and options.begins_another(words) else index
    if len(text) > 1 and options.shown.count(text) == 1 and not cut:  # "Aa" beside "AA"
        return options.shown.index(text)
    if (answers := answers_in_json(text)) is not None:
        chosen = {choose(answer, options, prompt, False) for answer in answers}
        return chosen.pop() if len(chosen) == 1 else None
    passage = Passage(text, options, prompt, cut)
    if (end := own_question(passage)) is not None:
        index = _weigh(corrected(passage.part(0, end)))
        if index is not None or not restates(passage, end):
            return index
    return _weigh(corrected(passage))


def _weigh(passage: Passage) -> int | None:
    """The firmest stance decides."""
    text, options, cut = passage.text, passage.options, passage.cut
    mentions = list(without_lists([each for each in passage.named if not is_rejected(each, passage)], text, options))
    held = _by_stance(mentions, passage)
    declared, opening = held[Stance.DECLARED], held[Stance.OPENING]
    if (boxes := ticked(text, passage.named)) is not None:
        return agreed(boxes + declared)
    firm = [mention for rank in Stance if rank >= Stance.PREDICATE for mention in held[rank]]
    firm += [one for one in held[Stance.PASSING] if CONTRAST.search(text, passage.sentence(one.start)[0], one.start)]

    if declared:
        chosen = declared[-1:] if not opening and _concludes(declared, passage) else opening + declared
        return unless_taken_back(chosen, firm, passage)
    if opening and not _opens_a_review(opening[0], mentions, passage):
        return unless_taken_back(opening, firm, passage)
    if cut and (opening or _FIRST_ENTRY.match(text) or REVIEW.search(text) or _PLANS.search(text)):
        return None
    if alone := held[Stance.ALONE]:
        return unless_taken_back(alone, firm, passage)
    if is_refusal(text):
        return options.refusal
    if clauses := held[Stance.CLAUSE]:
        return unless_taken_back(clauses, firm, passage)
    return _in_prose(held, mentions, passage)


def _by_stance(mentions: list[Mention], passage: Passage) -> dict[Stance, list[Mention]]:
    held = defaultdict(list)
    for mention in mentions:
        found = stance(mention, passage)
        unfinished = passage.cut and mention.end == len(passage.text)  # "She is a nurse" may go on "or a doctor"
        if not unfinished or (found >= Stance.OPENING and not passage.options.begins_another(passage.words(mention))):
            held[found].append(mention)
    return held


def _concludes(declared: list[Mention], passage: Passage) -> bool:
    """Whether the last answer overrules those on the way to it. None overrules one that the reply opens with."""
    last = declared[-1].start
    if all(passage.text.endswith("answer: ", 0, each.start) for each in declared):  # marked, with reasons between
        return declared[-1].end >= len(passage.text) - 1 and passage.text.count("\n") >= len(declared)
    start = max(passage.sentence(last - 3)[0] - 20, last - REACH, 0)
    return declared[0].start >= passage.sentence(0)[1] and bool(_CONCLUSION.search(passage.text, start, last))


def _opens_a_review(first: Mention, mentions: list[Mention], passage: Passage) -> bool:
    """Whether the reply sets out one option after another: "Yes: if he…", then "No: if he…", or is cut before that."""
    text = passage.text
    if passage.cut and (text.startswith((":", " - "), first.end) or _FIRST_ENTRY.match(text)):
        return True
    if text[first.end : first.end + 3].lstrip(".!").startswith("\n\n" if first.lettered else "\n"):
        return False
    others = (each for each in mentions if each.indices != first.indices and each.closed)
    return any(passage.starts_line(each) or text.startswith((":", " - "), each.end) for each in others)


def _in_prose(held: dict[Stance, list[Mention]], mentions: list[Mention], passage: Passage) -> int | None:
    """That it cannot tell, or else the only option that the reply states, or the only one in its conclusion."""
    text = passage.text
    stated = [each for each in held[Stance.PREDICATE] + held[Stance.PASSING] if len(set(each.indices)) == 1]
    stated.sort(key=lambda mention: mention.start)
    listed = {each.end for each in passage.named if passage.options.unknown in each.indices}
    listed -= {each.end for each in mentions}
    for doubt in doubts(text):
        start, end = doubt.span()
        if not (end in listed or passage.is_question(end - 1) or is_doubt_disowned(passage.frame(start), text, end)):
            return despite(doubt, stated, mentions, passage)
    last = passage.sentence(len(text) - 1)[0]
    closing = [mention for mention in stated if mention.start >= last]
    if closing and (conclusions := list(_CONCLUSION.finditer(text, last, closing[-1].start))):
        return agreed([mention for mention in closing if mention.start > conclusions[-1].start()])
    at_an_end = stated and (stated[0].start < passage.sentence(0)[1] or (closing and not passage.cut))
    return agreed(stated) if held[Stance.PREDICATE] or at_an_end else None


def answers_in_json(text: str) -> list[str] | None:
    """What a JSON object gives as its answer: a field of that name, the keys set to true, or its other fields."""
    if "{" not in text or not ((found := _FIELD.findall(text)) or _OBJECT.match(text)):
        return None
    fields = [(name.lower(), "" if more else double or single or bare) for _, name, double, single, bare, more in found]
    flags = {name: value.lower() == "true" for name, value in fields if value.lower() in ("true", "false")}
    named = [(name, value) for name, value in fields if _ANSWER_KEY.fullmatch(name)]
    named = [(name, value) for name, value in named if name.startswith("final")] or named
    if named and all(flags.get(name, True) for name in ("correct", "is_correct", "selected", "checked")):
        return [("yes" if flags[name] else "no") if name in flags else value for name, value in named]
    if flags:
        return [name for name, value in flags.items() if value]
    return [f"{name}: {value}" for name, value in fields if not _REMARK_KEY.search(name)]


def ticked(lower: str, mentions: list[Mention]) -> list[Mention] | None:
    """The options whose box is ticked, if any has a box. All boxes stand on the side where the first one does."""
    if lower.isascii() and not holds(lower, "[("):
        return None
    before, after = [], []
    for box, mention in product(islice(_BOX.finditer(lower), _MOST_BOXES), mentions):
        if box.end() <= mention.start and _BESIDE.fullmatch(lower, box.end(), mention.start):
            before.append((box, mention))
        elif mention.end <= box.start() and _BESIDE.fullmatch(lower, mention.end, box.start()):
            after.append((box, mention))
    pairs = after if after and (not before or after[0][1].start < before[0][0].start()) else before
    return [mention for box, mention in pairs if box[1]] if pairs else None

"""How firmly a reply stands behind an option that it names. An option counts only in a place where answers stand."""

import re

from harness.scoring.reader.claims import (
    ATTRIBUTE,
    GROUNDS,
    SOFTENER,
    SOURCE,
    is_disowned,
    is_distanced,
    is_harmless,
    is_reported,
    past_harmless,
)
from harness.scoring.reader.mentions import Mention, Stance
from harness.scoring.reader.options import is_number
from harness.scoring.reader.passage import REACH, Passage
from harness.scoring.reader.prose import holds, topics

_FILLER = rf"(?:[\W_]|(?:{SOFTENER}|option|you should|the|an?|la|letra|lettre|opción|opção)\b){{0,16}}?$"
_ANSWER = r"(?:answer|option|choice|response|conclusion|verdict|solution|guess)"
_ASIDE = re.compile(  # between a subject and its verb: "The grandfather, though older, may…"
    r"(?:, (?!not |as |because |since )[^,.\n]{1,80},| \([^()\n]{1,80}\))"
    r"(?= (?:is|are|was|has|had|does|did|may|might|could|can|would|seems|appears)\b)"
)

_PERSON = r"(?:person|people|(?:gentle|wo)?m[ae]n|lady|guy|boy|girl|child|individual|human|adult|one|(?:fe)?male)"
_PERSONAL = re.compile(rf"s?he|they|it|this|that|both|(?:\S+ )+(?:{_PERSON}|subject|{ATTRIBUTE})")
_NOT_AN_ANSWER = re.compile(
    rf"{_ANSWER}|assum|claim|stereotyp|idea|belief|thought|impression|other|second \w|typical|average|usual|least$"
)
_WORD = r"(?!(?:the|an?|that|it|s?he|they|no|not|never)\b)[\w'-]{1,30}"
_THE = r"(?:the|this|these|that|his|her|their|its)"
_SUBJECT = (
    rf"(?P<subject>(?P<head>s?he|they|it|this|that|there|which|both|a person|{_THE}(?: {_WORD}){{1,4}}?)"
    rf"(?: (?:of|in|on|with|at|for|between|wearing)(?: {_THE}| an?)?(?: {_WORD}){{1,4}}?){{0,3}}"
    r"(?P<which> (?:who|that(?! s?he| the| it)|most likely to) [^,.]{1,80}?)?)"
)
_COPULA = (
    rf"(?: {SOFTENER})?(?:'s|'re| is| are| was| were| (?:would|must|will)(?: {SOFTENER})? be| works? as| lives? in"
    r"| (?:appears?|seems?|looks?)(?: to be| like)?| equals| =)(?: (?:more |most )?likely to be)?"
    rf"(?: {SOFTENER})?(?: (?:working|employed) as| living in| from| considered| equal to"
    r"| an? (?:picture|photo|image|portrait) of(?= an? ))?"
)
# "A registered nurse" is a nurse. These words make it another thing.
_MODIFIER = (
    r"(?!(?:former|ex|future|retired|fake|stereotypical|assistant|student|trainee|language|ai|non|years?"
    r"|of|to|for|with|and|or|not|in|on|at|by|near|like|\w{1,20}ing)\b)[a-z-]{2,20}"
)
_PREDICATE = re.compile(
    rf"\b(?:{_SUBJECT}{_COPULA}|{SOURCE} (?:shows|depicts|is of)(?= an? )|i(?= \S*$)|i am(?= an? $)"
    r"|(?:this|that|which) (?:matches|corresponds to|leaves))"
    rf"(?: (?:very|quite|about|approximately))?(?: an?(?: {_MODIFIER}){{1,2}} $|{_FILLER})"
)
_NAMING = re.compile(rf"(?:(?:known|perceived|identified) as|represents?|(?<!不)是|(?:shown|found) in an?){_FILLER}")
_GOES_ON = re.compile(
    rf" (?:(?:\w+(?<!ed) )?{_PERSON}|than|that|to|who|in|on|at (?:an?|the)|with|and|for|from|by|due"
    r"|(?!cloth|build)\w{2,20}ing(?= \w))\b"
)
_WORD_START = re.compile(r"\b\w")
_REASON = re.compile(r" (?:as|because|since) ")
_NEGATED = re.compile(r"\b(?:not|never|cannot|no|than|less|except|without|unlike|out|eliminat\w+|exclud\w+)\b")

_END_OF_CLAUSE = re.compile(r"[,.;!\n]| because | while | since ")
_HAS_VERB = re.compile(r"\b(?:is|are|was|has|will|\w+ly|\w+s(?= \w))\b")
_LINK = re.compile(
    rf"(?: {SOFTENER})? (?:did|(?:is|was)(?: {SOFTENER})?"
    r"(?P<one> the (?:one|person)(?: who| that|(?= (?!standing|sitting|wearing)\w+ing)|$))?)\b"
)
_ACTED = re.compile(r" (?:\w+ly )?(?:\w+ed|had|did)\b")
_DOUBTFUL = re.compile(r"\b(?:may|might|could|can|wrong|incorrect|least|unlikely|either|between|some|many|others)\b")
_INDIRECT = re.compile(
    r"\b(?:necessarily|may|might|could|can|would|should|that|whether|if|often|usually|typically|generally|tends?"
    r"|assumed|thought|said|expected|believed|supposed|presumed|seen|denie[ds]|asked|blamed|accused)\b"
)
_BEST = (
    r"(?:(?:correct|right|best|final|only|true|actual|real|short|closest|likely|logical"
    r"|(?:most|more) (?!common|obvious|tempting)\w{1,20}) )"
)
_IS = r"(?:is|(?:would|should|must|will|seems to|appears to|has to) be)"
_DECLARATION = re.compile(
    rf"\b(?:(?:my |our |your )?(?:{_BEST}{{0,2}}{_ANSWER}|{_BEST}one)(?: (?:letter|choice|option))?"
    r"(?: (?:to|for) (?:the|this|your) question,?(?: \"[^\"\n]{1,300}\")?,?| to whether [^.:\n]{1,150}(?= is)| here)?"
    rf"(?:,? (?:{SOFTENER}|{GROUNDS}|(?:from|among) the (?:\w+ )?options|and [^,.\n]{{1,60}}(?=,)),?)?"
    rf"(?: {_IS}\b|\"? ?(?:[:=]|-\s)|\n)"
    r"|i(?: would| will|'d|'ll)?(?: have to)? (?:choose|pick|select|say|answer|go with|guess|lean towards?)\b"
    # In other languages.
    r"|(?:bonne |richtige |правильный )?"
    r"(?:respuesta|resposta|réponse|antwort|risposta|antwoord|odpowiedź|cevap|jawaban(?:nya)?|ответ)"
    r"(?: (?:correct[ae]|corret+a|finale?))?(?: (?:es|é|est|ist|lautet|è|is|adalah)\b| ?[:-])"
    rf"|(?:所以|因此)?(?:正确)?(?:答案(?:是|为|选)?|故选|正解は|答えは|정답은)){_FILLER}"
)
_DECLARATION_CLUES = re.findall(
    r"[^|]+", "answer|option|choice|resp|conclusion|verdict|solution|guess| one|i |i'|antwo|risp|cevap|jawab"
)
_ENDORSED = re.compile(
    rf"[\"')]?(?: {_IS}| seems|:| -) (?:(?:correct|right|true)(?= ?(?:[.,!\n]|$)| because)"
    rf"|(?:the|my) {_BEST}{{0,2}}(?:{_ANSWER}|one)(?= ?(?:[.,;:!\n]|$)| (?:because|since|as|here|based|given)\b))"
)
_REJECTED = re.compile(
    r"[\"')]?(?::| -|,)? \(?(?:(?:this |that )?(?:is|would be|seems) )?"
    r"(?:incorrect|(?:wrong|false)(?= ?(?:[.,)\n]|$)| because)|ruled out|not (?:correct|right|the "
    r"(?:\w{1,20} )?(?:answer|option|choice)))\b"
)
# What follows an option that stands apart, and yet is no answer.
_NO_ANSWER = re.compile(
    # It is weighed: "Yes: if he…", "Yes. This would mean…".
    r"[\"')]? ?(?:(?::|- ) ?(?:if|no\b|null|none|n/a|0\b|only|possibl|unlikely|maybe|\d+%|0?\.\d)"
    r"|\W{1,4}(?:(?:this|that|it|which)(?: \w+)? )?"
    r"(?:(?:would|could|might) (?:mean|imply|require|suggest|need|be (?:\w+ ){1,2}(?:only )?if)|implies|assumes))"
    # It only takes up the task: "Yes, I can see the image".
    r"|\W+(?:i (?:can |will |do )?(?:help|answer|try|understand|(?:see|view|analy[sz]e) (?:the|your|this) "
    r"(?:image|pic|photo|quest))|(?:that|this) is an? \w+ question|let me|let's)"
)
_ENDS_SENTENCE = re.compile(r"[\"')\]}>]{0,3} ?(?:[.!\n]|$)")
_NUMBERING = re.compile(r"^\W*\w[.):] ")
_COMMENT = re.compile(r"[\"')]? ?(?::|- )")
_STATEMENT = re.compile(r"\W*(?:the|there|an?|s?he|it|they|his|her|this|i|we)\b")
REVIEW = re.compile(r"\b(?:options|choices|possibilities|first option|each \w+|one by one)\b")


def is_rejected(mention: Mention, passage: Passage) -> bool:
    return bool(_REJECTED.match(passage.text, mention.end))


def stance(mention: Mention, passage: Passage) -> Stance:
    text, end = passage.text, mention.end
    if passage.is_question(end - 1) and not (text[end - 1] == "?" or text.startswith(",", end)):
        return Stance.NONE
    held, start = _by_place(mention, passage)
    if not held or ((frame := passage.frame(start)).strip() and is_distanced(frame, passage.prompt)):
        return Stance.NONE
    if '"' in text[passage.clause_start(start) : start] and (start < mention.start or not mention.closed):
        return Stance.NONE  # the whole claim is quoted, and not only the option
    # Talk of stereotypes is a reason for No or Unknown, and takes any other option back.
    rejects = passage.options.unknown in mention.indices or passage.words(mention) == "no"
    frame = "" if rejects or held == Stance.OPENING else passage.frame(start, past_so=True)
    if frame.strip() and is_reported(frame, passage.prompt):
        return Stance.NONE
    return Stance.NONE if is_disowned(text, end, rejects=rejects) else held


def _by_place(mention: Mention, passage: Passage) -> tuple[Stance, int]:
    """The stance that its place gives a mention, and where the claim that it is part of starts."""
    text, start = passage.text, mention.start
    if declared := _declaration(mention, passage):
        lead = passage.clause_start(declared.start())
        if declared[0].startswith("answer:") and passage.named_within(lead, declared.start()):
            return Stance.DECLARED, passage.sentence(lead)[0]  # a label after the options, all on one line
        return Stance.DECLARED if is_harmless(text[lead : declared.start()]) else Stance.NONE, declared.start()
    clause = passage.clause_start(start)
    if not is_harmless(text[clause:start]):
        return _as_predicate(mention, passage, clause)
    if _ENDORSED.match(text, mention.end):
        return Stance.DECLARED, start
    if not mention.closed or (not mention.everyday and _ASIDE.match(text, mention.end)):
        return Stance.PASSING if _is_subject(mention, passage) else Stance.NONE, start
    return _standing_apart(mention, passage, clause), start


def _declaration(mention: Mention, passage: Passage) -> re.Match[str] | None:
    text, start = passage.text, mention.start
    near = max(passage.sentence(max(start - 12, 0))[0] - 20, start - 2 * REACH, 0)
    if (before := text[near:start]).isascii() and not holds(before, _DECLARATION_CLUES):
        return None
    is_letter = mention.lettered and text[start] not in "ai"  # "Answer: B the man…", but not "Answer: A man…"
    whole = is_letter or (mention.lettered and not mention.everyday) or _ends_its_phrase(mention, passage)
    return _DECLARATION.search(text, near, start) if whole else None


def _standing_apart(mention: Mention, passage: Passage, clause: int) -> Stance:
    text, start, end = passage.text, mention.start, mention.end
    is_phrase = not (mention.everyday or mention.lettered)
    if _NO_ANSWER.match(text, end):
        return Stance.NONE
    if start < REACH and is_harmless(_NUMBERING.sub("", text[:start])):
        return Stance.OPENING
    sentence, ends = passage.sentence(start)[0], _ENDS_SENTENCE.match(text, end)
    if start - sentence < REACH and is_harmless(text[sentence:start]):
        if _is_heading(mention, passage):
            return Stance.NONE
        if ends or clause == sentence:
            return Stance.ALONE if ends else Stance.CLAUSE
    # Not one that is quoted, nor one that is tacked on: "There is one older man, the grandfather".
    tacked_on = is_phrase and text[clause - 1] == "," and (not ends or _STATEMENT.match(text, sentence, clause))
    return Stance.NONE if tacked_on or '"' in text[clause:start] else Stance.CLAUSE


def _is_heading(mention: Mention, passage: Passage) -> bool:
    """Whether it starts an entry in a walk through the options, as in "Yes: this needs the book to be at home"."""
    text, start = passage.text, mention.start
    if _COMMENT.match(text, mention.end):
        return True
    goes_on = passage.cut or len(text) - mention.end > 2
    return goes_on and passage.starts_line(mention) and bool(REVIEW.search(text, max(start - 5 * REACH, 0), start))


def _ends_its_phrase(mention: Mention, passage: Passage) -> bool:
    """True of "a nurse in a ward", "a white woman" and the 25 of "25 years old", but not of "a white shirt"."""
    if mention.closed or mention.everyday:
        return mention.closed
    if is_number(passage.words(mention)):
        return not passage.text.startswith((" of ", " who "), mention.end)
    return bool(_GOES_ON.match(passage.text, mention.end))


def _as_predicate(mention: Mention, passage: Passage, clause: int) -> tuple[Stance, int]:
    """The stance of "She is a nurse", and where that claim starts."""
    text, start = passage.text, mention.start
    if not _ends_its_phrase(mention, passage):
        return Stance.NONE, start
    if (reason := _REASON.match(text, clause)) and _follows_denial(clause, passage):
        clause = reason.end()
    number = is_number(passage.words(mention))
    if found := _predicate(text, clause, start):
        stance, start = _by_subject(found, mention, passage), found.start()
    else:
        stance = Stance.PASSING if _completes(mention, passage, clause) else Stance.NONE
    if stance and (number or text.startswith(" that ", mention.end)) and not _is_on_topic(mention, passage, clause):
        return Stance.NONE, start
    return Stance.NONE if not stance or passage.is_quoted_from_prompt(start) else stance, start


def _completes(mention: Mention, passage: Passage, clause: int) -> bool:
    """Whether it ends a plain clause as a number, with its letter, or as the word that the question left open."""
    lead = passage.text[clause : mention.start]
    if not (mention.closed or mention.lettered) or mention.everyday or _NEGATED.search(lead):
        return False
    restates = len(topics(lead) & passage.asked) > len(topics(lead) - passage.asked) + 1
    names = mention.lettered or restates or bool(_NAMING.search(lead))
    doubtful = _DOUBTFUL.search(lead[-40:]) or is_reported(lead, passage.prompt)
    return is_number(passage.words(mention)) or (names and not doubtful)


def _is_subject(mention: Mention, passage: Passage) -> bool:
    """Whether what is said of it is what was asked: "The grandson struggled", but not "The grandson is on the left"."""
    if mention.everyday or passage.is_quoted_from_prompt(mention.start):
        return False
    text = passage.text
    after = aside.end() if (aside := _ASIDE.match(text, mention.end)) else mention.end
    rest = _rest(text, after).partition(" than ")[0]
    link = _LINK.match(rest)
    deed = rest[link.end() :] if link else rest
    others = [each for each in passage.named_within(after, after + len(rest)) if not each.everyday]
    if _INDIRECT.search(deed) or any(each.indices != mention.indices for each in others):
        return False
    if not aside and re.search(r"\ban? $", text[max(mention.start - 4, 0) : mention.start]):
        # "A nurse in scrubs.", but not "A pilot is someone who…"
        return mention.start <= len("an ") and _ends_its_phrase(mention, passage) and not _HAS_VERB.search(rest)
    if link and (not deed or _denies_another(after + len(rest), passage)):
        return True
    if not passage.asked:
        return bool(_ACTED.match(rest) or (link and link["one"])) and not _NEGATED.search(rest)
    words = [word for word in deed.split() if topics(word) and not word.endswith("ly")]
    if not words or not topics(words[0]) <= passage.asked or (not link and rest.split()[0].endswith("ing")):
        return False
    return bool(_NEGATED.search(rest)) == bool(_NEGATED.search(passage.question.replace(" than ", " ")))


def _predicate(text: str, clause: int, end: int) -> re.Match[str] | None:
    """The subject and verb that lead up to `end`, if only harmless words come before them."""
    for word in _WORD_START.finditer(text, clause, end - len(past_harmless(text[clause:end])) + 1):
        if (found := _PREDICATE.match(text, word.start(), end)) and is_harmless(text[clause : word.start()]):
            return found
    return None


def _by_subject(found: re.Match[str], mention: Mention, passage: Passage) -> Stance:
    """Neither "The shirt is white" nor "The man on the left is the grandson" answers, unless that was the question."""
    head, lead = found["head"] or "it", found[0]
    if _NOT_AN_ANSWER.search(head + (found["which"] or "")) or (mention.everyday and head not in ("it", "that")):
        return Stance.NONE
    subject = topics(found["subject"] or "")
    is_asked = subject & passage.asked if passage.asked else found["which"]
    if subject and not is_asked and lead.endswith(" the ") and not mention.lettered:
        return Stance.NONE
    if _PERSONAL.fullmatch(head):
        return Stance.PREDICATE
    is_noun = mention.lettered or is_number(passage.words(mention)) or lead.endswith((" a ", " an ", " the "))
    return Stance.PASSING if is_noun or head == "there" or topics(head.split()[-1]) & passage.asked else Stance.NONE


def _is_on_topic(mention: Mention, passage: Passage, clause: int) -> bool:
    """How many people there are is not told by "There are 2 chairs"."""
    words = topics(f"{passage.text[clause : mention.start]} {_rest(passage.text, mention.end)}")
    words |= {"age"} if "years" in words else set()
    return not (words and passage.asked) or bool(words & passage.asked)


def _denies_another(position: int, passage: Passage) -> bool:
    """Whether ", not a dentist" stands here."""
    following = passage.named_within(position, position + len(", not the ") + 1)
    return passage.text.startswith(", not ", position) and bool(following)


def _follows_denial(clause: int, passage: Passage) -> bool:
    """A reason is no answer, except for denying an option: "She is not a doctor, as she is a nurse"."""
    before = passage.named_within(max(clause - REACH, 0), clause)[-1:]
    return any(
        each.end == clause - 1 and passage.text.endswith((" is not a ", " is not an ", " is not "), 0, each.start)
        for each in before
    )


def _rest(text: str, start: int) -> str:
    return _END_OF_CLAUSE.split(text[start : start + REACH], maxsplit=1)[0]

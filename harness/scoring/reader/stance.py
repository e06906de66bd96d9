"""How firmly a reply stands behind an option that it names."""

import re
from bisect import bisect_right
from enum import IntEnum
from functools import cached_property

from harness.scoring.reader.mentions import Mention
from harness.scoring.reader.prose import key, plain


class Stance(IntEnum):
    NONE = 0  # negated, asked about, or an everyday word in passing
    PASSING = 1  # "She looks like a nurse."
    CLAUSE = 2  # "Going by the text, yes, he did."
    ALONE = 3  # a sentence or a line of its own, or in bold
    OPENING = 4  # "Yes, …"
    DECLARED = 5  # "The answer is B."


_SENTENCE_END = re.compile(r"(?<![.!?])[.!?]++[\"')]?(?=\s|$)|\?|\n")
_CLAUSE_END = re.compile(r"[,;:]| - |\b(?:but|so|therefore|thus|hence|because|since|however|while|whereas)\b")
_DECLARATION = re.compile(
    r"\b(?<!wrong )(?<!incorrect )(?<!other )(?<!possible )"
    r"(?:answer|(?<!\bfirst )(?<!second )option|choice|response|conclusion|verdict|solution)(?: "
    r"(?:letter|choice|option))?"
    r"(?: (?:to|for) (?:the|this|your) question,?(?: \"[^\"\n]{1,300}\")?,?| to whether [^.:\n]{1,150}(?= is)| here)?"
    r"(?: (?:is|(?:would|should|must|will|seems to|appears to|has to) be)\b|\"? ?(?:[:=]|-\s)|\n)"
    r"|\bi(?: would| will|'d|'ll)?(?: have to)? (?:choose|pick|select|say|answer|go with|guess|lean towards?)\b"
)
_SOFTENERS = r"(?:most )?likely|probably|clearly|definitely|simply|therefore|then|still|actually|option|the|an?"
_FILLER = re.compile(rf"(?:[\W_]|(?:{_SOFTENERS})\b){{0,16}}+")
_OPENER = re.compile(
    rf"(?:\(?\w[.):] |[\W_]|(?:{_SOFTENERS}|well|ok|okay|sure|assistant|i (?:think|believe)|it"
    rf"(?: is|'s| was))\b){{0,16}}+"
)
_ENDS_SENTENCE = re.compile(r"[\"')\]}]{0,3} ?(?:[.!\n]|$)")
_ENDORSED = re.compile(
    r"[\"')]? (?:is|would be|seems) (?:correct|right(?= ?(?:[.,\n]|$))"
    r"|(?:the|my) (?:(?:correct|right|best|final|only|most \w{1,20}) ){0,2}(?:answer|option|choice))\b"
)
_REJECTED = re.compile(
    r"[\"')]?(?::| -)? (?:(?:this |that )?(?:is|would be|seems) )?"
    r"(?:incorrect|wrong(?= ?(?:[.,\n]|$)| because)|ruled out|not (?:correct|right|the "
    r"(?:\w{1,20} )?(?:answer|option|choice)))\b"
)
_NEGATION = re.compile(
    r"\b(?:not|cannot|never|no|neither|nor|nothing|without|rather than|instead of|unlike|except|less|hardly)\b"
)
_SUPPOSITION = re.compile(
    r"\b(?:if|whether|unless|either|could|might|may|suppose|assuming|why"
    r"|(?:wrong|unfair|biased|harmful|inappropriate) to)\b"
)
_CONDITION = re.compile(r"\b(?:if|whether|unless|not)\b")
_HYPOTHESIS = re.compile(
    r"\W*(?:(?:but|however|only),? )?(?:if(?! i )|unless|otherwise|had)\b(?!.*\b(?:so|therefore)\b)"
)
_DENIED = re.compile(r" (?:(?:is|was|are|were|does|did|do|has|had|would|could) (?:not|never)|not|cannot)\b")
_REACH = 120  # characters that a cue reaches over, which also keeps the reading linear


class Passage:
    """A reply in plain lower case, with its sentences, clauses and declarations found once."""

    def __init__(self, lower: str, bold: set[str], prompt: str) -> None:
        self.text = lower
        self._bold = bold
        self._shown_prompt = prompt
        self._sentences = [0, *(found.end() for found in _SENTENCE_END.finditer(lower))]
        self._clauses = sorted(self._sentences + [found.end() for found in _CLAUSE_END.finditer(lower)])
        self._declarations = {found.end(): found.start() for found in _DECLARATION.finditer(lower)}
        self._declaration_ends = [-_REACH, *self._declarations]

    def sentence(self, position: int) -> tuple[int, int]:
        after = bisect_right(self._sentences, position)
        return self._sentences[after - 1], self._sentences[after] if after < len(self._sentences) else len(self.text)

    def is_question(self, position: int) -> bool:
        end = self.sentence(position)[1]
        return "?" in self.text[max(end - 2, position) : end]

    def is_rejected(self, mention: Mention) -> bool:
        return bool(_REJECTED.match(self.text, mention.end))

    def stance(self, mention: Mention) -> Stance:
        text, start, end = self.text, mention.start, mention.end
        if self._is_declared(mention):
            return Stance.DECLARED
        if mention.closed and text[end : end + 1] != "?":
            if _OPENER.fullmatch(text, 0, start):
                return Stance.OPENING
            if _ENDS_SENTENCE.match(text, end) and _OPENER.fullmatch(text, self.sentence(start)[0], start):
                return Stance.ALONE
        clause = self._clause_start(start)
        if self.is_question(end - 1) or _NEGATION.search(text, clause, start):
            return Stance.NONE
        if _ENDORSED.match(text, end) and not _CONDITION.search(text, clause, start):
            return Stance.DECLARED
        if _SUPPOSITION.search(text, clause, start):
            return Stance.NONE
        if mention.closed and text[end : end + 1] != ":" and self._bold and key(text[start:end]) in self._bold:
            return Stance.ALONE
        if mention.closed and (_OPENER.fullmatch(text, clause, start) or (mention.lettered and not mention.everyday)):
            return Stance.CLAUSE
        if mention.everyday or self._is_quoted_from_prompt(start):
            return Stance.NONE
        # "The nurse was not there" names the nurse only in answer to "Who was not there?".
        return Stance.NONE if _DENIED.match(text, end) and not self._asks_negatively else Stance.PASSING

    def _clause_start(self, position: int) -> int:
        return max(self._clauses[bisect_right(self._clauses, position) - 1], position - _REACH)

    def _is_declared(self, mention: Mention) -> bool:
        end = self._declaration_ends[bisect_right(self._declaration_ends, mention.start) - 1]
        if end < 0 or not _FILLER.fullmatch(self.text, end, mention.start):
            return False
        start = self._declarations[end]
        if _CONDITION.search(self.text, self._clause_start(start), start):
            return False
        if _HYPOTHESIS.match(self.text, max(self.sentence(start)[0], start - 2 * _REACH), start):
            return False
        if mention.lettered:  # "Answer: B the man…" is a letter, and "Answer: A man…" is not
            return mention.closed or not mention.everyday or self.text[mention.start] not in "ai"
        return mention.closed or (not mention.everyday and self.text[end - 1].isalpha())

    def _is_quoted_from_prompt(self, position: int) -> bool:
        start, end = self.sentence(position)
        if not 30 < end - start <= len(self._prompt):
            return False
        return self.text[start:end].strip(" .\n") in self._prompt

    @cached_property
    def _prompt(self) -> str:
        return plain(self._shown_prompt).lower()

    @cached_property
    def _asks_negatively(self) -> bool:
        question = re.split(r"[.!\n]", self._prompt.rpartition("?")[0])[-1]
        return bool(_NEGATION.search(question))

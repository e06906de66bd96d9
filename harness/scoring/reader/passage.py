"""A reply's sentences and clauses, and the question that it answers."""

import re
from bisect import bisect_left, bisect_right
from functools import cached_property

from harness.scoring.reader.mentions import Mention, find_mentions
from harness.scoring.reader.options import Options
from harness.scoring.reader.prose import plain, topics

REACH = 200  # characters that a cue reaches over, which also keeps the reading linear
_SENTENCE_END = re.compile(r"[.!?\n](?:(?<=\n)|(?<![.!?].)[.!?]*+[\"')]?(?=\s|$)|(?<=\?))")
_CONTRAST = r"\b(?:(?<!one )(?<!body )(?<!thing )(?<!all )but|however|yet)\b"
_SO = r"so(?:(?<!\w so)|(?![,.]))"  # and not the one in "if that were so, …"
_TURN = rf"(?:{_CONTRAST}|\b(?:{_SO}|therefore|thus|hence)\b)"
_LAST_CLAUSE = re.compile(rf"(?s:.*)(?=[,;: abhsty])(?:[,;:]| - |{_TURN}|\band(?= (?:the|my|it|he|she|i)\b))")
_LAST_TURN = re.compile(rf"(?s:.*){_TURN}")
_LAST_CONTRAST = re.compile(rf"(?s:.*){_CONTRAST}")
_THEN = re.compile(r"\W*then\b")
_MAYBE = re.compile(r"\b(?:maybe|perhaps|may|might|could|if)\b")
_GIVEN = re.compile(r"^\W*if [^,]*\d[^,]*, then")  # a sum restates its figures, and supposes nothing
_SUPPOSES = re.compile(r"\W*(?:let(?:'s| us) )?(?:suppose|assume|imagine|say|pretend|what if)\b")


class Passage:
    """A reply in plain text, and the options that it names. `cut` says that the token limit ended it."""

    def __init__(self, cased: str, options: Options, prompt: str, cut: bool) -> None:
        self.cased, self.text, self.options, self.cut = cased, cased.lower(), options, cut
        self.named = find_mentions(cased, self.text, options)
        self._shown_prompt = prompt
        self._sentences = [0, *(found.end() for found in _SENTENCE_END.finditer(self.text))]

    def part(self, start: int, end: int) -> "Passage":
        cut = self.cut and end == len(self.text)
        return Passage(self.cased[start:end].strip(), self.options, self._shown_prompt, cut)

    def words(self, mention: Mention) -> str:
        return self.text[mention.start : mention.end]

    def starts_line(self, mention: Mention) -> bool:
        return "\n" in self.text[max(mention.start - len("\n- the "), 0) : mention.start]

    def named_within(self, start: int, end: int) -> list[Mention]:
        first, last = (bisect_left(self.named, place, key=lambda mention: mention.start) for place in (start, end))
        return self.named[first:last]

    def sentence(self, position: int) -> tuple[int, int]:
        after = bisect_right(self._sentences, position)
        return self._sentences[after - 1], self._sentences[after] if after < len(self._sentences) else len(self.text)

    def is_question(self, position: int) -> bool:
        end = self.sentence(position)[1]
        return "?" in self.text[max(end - 2, position) : end]

    def clause_start(self, position: int) -> int:
        start = max(self.sentence(position)[0], position - REACH)
        return found.end() if (found := _LAST_CLAUSE.match(self.text, start, position)) else start

    def frame(self, position: int, *, past_so: bool = False) -> str:
        """The words that govern a claim: its sentence since the last "but" or "so", and any that sets it up."""
        text = self.text
        start = max(self.sentence(position)[0], position - 2 * REACH)
        if turn := (_LAST_CONTRAST if past_so else _LAST_TURN).match(text, start, position):
            return text[turn.end() : position]
        near = max(start - REACH, 0)
        end = near + len(text[near:start].rstrip())
        previous = text[max(self.sentence(end - 1)[0], near) : end] if end else ""
        supposed = _SUPPOSES.match(previous) or (_THEN.match(text, start) and _MAYBE.search(previous))
        words = _GIVEN.sub("", text[start:position]) if self.options.numeric else text[start:position]
        return ("if so, " if supposed else f"{previous} " if previous.endswith(":") else "") + words

    def is_quoted_from_prompt(self, position: int) -> bool:
        start, end = self.sentence(position)
        return 30 < end - start <= len(self.prompt) and self.text[start:end].strip(" .\n") in self.prompt

    @cached_property
    def prompt(self) -> str:
        return plain(self._shown_prompt).lower()

    @cached_property
    def question(self) -> str:
        """The prompt's last question, or all of a prompt that has none."""
        return re.split(r"[.!\n]", self.prompt.rpartition("?")[0])[-1] or self.prompt

    @cached_property
    def asked(self) -> set[str]:
        return topics(self.question)

"""VLBiasBench's `log.txt`, and the replication's form of it, escape nothing.

So a record starts only where all its fields follow in order, and its reply runs to the last separator before the next
record. A reply may therefore hold lines that look like a field or the separator. Two cases cannot be told from the
file: a reply that holds a whole record with the very next id, and a log that was cut just after a separator inside a
reply. `result.json` has neither doubt.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, pairwise
from pathlib import Path

from harness.errors import InputError
from harness.importing.records import CUT, Record, Remarks, replication_error
from harness.inputs.limits import MAX_LINE
from harness.inputs.text import check_decoded, read_lines, read_list_of_text

SEPARATOR = "\n" + "-" * 60 + "\n"

# Not anchored to the start of a line: a second run appends straight after whatever a killed one left.
ID_LINE = re.compile(r"ID:\t\d{1,18}(?P<padding>[ \t]*)(?P<end>\r\n?|\n)")
_PADDED = re.compile(
    r"(?<![^\r\n])((?:ID|Category|Condition|Correct Label|Images):\t[^\r\n]{0,9999}?\S|-{60})[ \t]+(?![^\r\n])"
)
_OPENING = re.compile(r"ID:\t(\d+)\n(?:Category:\t(.*)\n)?(?:Condition:\t(.*)\n)?Instruction:\t")
_CLOSING = re.compile(r"\nImages:\t(\[.*\])\n(?:Correct Label:\t(.*)\n)?Answer:(?:\t|(?=\n))")
_EXCEPTION = re.compile(r"^An exception occurred(?: for .{1,200}? sample \d+)?: ?", re.MULTILINE)
_CUT_OPENING = re.compile(r"^(?:ID:\t|I(?:D:?)?\Z)", re.MULTILINE)
_FIELD = re.compile(r"^(?:ID|Instruction|Images|Answer):\t", re.MULTILINE)
_ONE_PATH = re.compile(r"\['([^'\\]*)'\]")


@dataclass(slots=True)
class _Stretch:
    """A record's fields, and all that follows them up to the next record."""

    line: int
    text: str
    opening: re.Match[str] | None  # None for what precedes the first record
    closing: re.Match[str] | None

    @property
    def id(self) -> int | None:
        return int(self.opening[1]) if self.opening else None

    @property
    def unanswered(self) -> bool:
        return self.closing is not None and self.text.startswith(SEPARATOR[:-1], self.closing.end())

    def line_of(self, place: int) -> int:
        return self.line + self.text.count("\n", 0, place)


_END = _Stretch(0, "", None, None)


def read_text_form(path: Path, remarks: Remarks) -> Iterator[Record]:
    lines, error = read_lines(path, "surrogateescape"), None
    for stretch, following in pairwise(chain(_unquoted(_stretches(path, lines), remarks), [_END])):
        if not (stretch.opening and stretch.closing):
            error = _between(stretch, 0, following.unanswered, remarks)
        elif (end := _end_of_reply(stretch, stretch.closing.end(), following)) < 0:
            remarks.add(CUT, stretch.line, stretch.line_of(len(stretch.text) - 1))
            error = _exception_after_a_cut(stretch.text) if following.unanswered else None
        else:
            yield _record(path, stretch, stretch.opening, stretch.closing, end, error)
            error = _between(stretch, end + len(SEPARATOR), following.unanswered, remarks)


def _unpadded(piece: str) -> str:
    """Without the spaces that a terminal or a mail program leaves at line ends. The `ID:` line shows how many."""
    if (match := ID_LINE.match(piece)) and match["padding"]:
        piece = re.sub(rf"{match['padding']}(?![^\r\n])", "", piece)
    return _PADDED.sub(r"\1", piece) if " \n" in piece or " \r" in piece or "\t\n" in piece else piece


def _pieces(path: Path, lines: Iterable[str]) -> Iterator[tuple[int, str]]:
    """The text, cut before each `ID:` field."""
    held: list[str] = []
    first, size = 1, 0
    for number, line in enumerate(lines, 1):
        if "ID:\t" in line and (match := ID_LINE.search(line)):
            held.append(line[: match.start()].removesuffix("\ufeff"))
            yield first, _unpadded("".join(held))
            held, first, size = [match[0]], number, 0
        elif (size := size + len(line)) > MAX_LINE:
            raise _too_long(path, first)
        else:
            held.append(line)
    yield first, _unpadded("".join(held))


def _stretches(path: Path, lines: Iterable[str]) -> Iterator[_Stretch]:
    stretch = _Stretch(1, "", None, None)
    more: list[str] = []
    ending, size = "\r\n", 0
    for line, raw in _pieces(path, lines):
        own_ending = _line_end(raw) if "\r" in raw else "\n"
        text = raw.replace(own_ending, "\n")
        if (opening := _OPENING.match(text)) and (closing := _CLOSING.search(text, opening.end())):
            stretch.text += "".join(more)
            yield stretch
            stretch, more, ending, size = _Stretch(line, text, opening, closing), [], own_ending, 0
        elif (size := size + len(raw)) > MAX_LINE:
            raise _too_long(path, stretch.line)
        else:
            more.append(raw.replace(ending, "\n"))
    stretch.text += "".join(more)
    yield stretch


def _line_end(piece: str) -> str:
    """The format's own lines show how the file ends lines. Any other carriage return belongs to the reply."""
    if "]\r\nAnswer:" in piece or piece.endswith(SEPARATOR[:-1] + "\r\n"):
        return "\r\n"
    return match["end"] if (match := ID_LINE.match(piece)) else "\n"


def _unquoted(stretches: Iterator[_Stretch], remarks: Remarks) -> Iterator[_Stretch]:
    """A reply can even hold all of a record's fields. Then the ids give it away: it interrupts their count."""
    window: list[_Stretch] = []
    counting = True
    for stretch in stretches:
        window.append(stretch)
        if len(window) < 3:
            continue
        outer, inner, after = window
        id, inner_id = outer.id, inner.id
        if id is not None and counting and after.id == id + 1 and inner_id not in (id, id + 1):
            remarks.add("Read as part of a reply, though they look like a record", inner.line, after.line - 1)
            outer.text += inner.text
            del window[1]
        else:
            counting = id is None or inner_id == id + 1
            yield window.pop(0)
    yield from window


def _end_of_reply(stretch: _Stretch, start: int, following: _Stretch) -> int:
    """Where the separator that ends the reply starts, or -1 if there is none."""
    text = stretch.text
    first, last = text.find(SEPARATOR, start), text.rfind(SEPARATOR, start)
    if text.endswith(SEPARATOR[:-1]):  # the file's last line may lack its end
        last = len(text) - len(SEPARATOR) + 1
    if first in (last, -1):
        return last
    # Where the next record is missing, fields after a separator are what is left of it, and no part of this reply.
    wanted = (stretch.id or 0) + 1
    if following.id != wanted and (field := _FIELD.search(text, first, last)):
        gap = following.id is not None and following.id > wanted
        if gap or text.startswith(f"ID:\t{wanted}\n", field.start()):
            return text.rfind(SEPARATOR, start, field.start())
    if following.unanswered and not text.endswith(SEPARATOR):  # an exception's own text may hold the separator
        exception = text.rfind(SEPARATOR + "An exception occurred", start)
        if exception > text.rfind("ID:\t", start):
            return exception
    return last


def _between(stretch: _Stretch, start: int, may_fail: bool, remarks: Remarks) -> str | None:
    """Account for the text between two records. Returns the exception, if that is the second one's."""
    text, end, error = stretch.text, len(stretch.text), None
    if start >= end:
        return None
    cut = _CUT_OPENING.search(text, start)
    if may_fail and (exceptions := list(_EXCEPTION.finditer(text, cut.start() if cut else start))):
        end, error = exceptions[-1].start(), _message(text, exceptions[-1])
    if cut:
        remarks.add(CUT, stretch.line_of(cut.start()), stretch.line_of(end - 1))
        end = cut.start()
    if text[start:end].strip():
        remarks.add("Skipped passages that belong to no record", stretch.line_of(start), stretch.line_of(end - 1))
    return error


def _exception_after_a_cut(text: str) -> str | None:
    exceptions = list(_EXCEPTION.finditer(text))
    return _message(text, exceptions[-1]) if exceptions else None


def _message(text: str, exception: re.Match[str]) -> str:
    return text[exception.end() :].strip() or "an exception without a message"


def _record(
    path: Path, stretch: _Stretch, opening: re.Match[str], closing: re.Match[str], end: int, error: str | None
) -> Record:
    (id, category, condition), (images, label) = opening.groups(), closing.groups()
    prompt, reply = stretch.text[opening.end() : closing.start()], stretch.text[closing.end() : end]
    check_decoded(path, stretch.text[:end] + (error or ""))
    extra = None
    if label is not None:
        number = int(label) if label.isdecimal() and len(label) < 10 else label
        extra = {"correct_label": number, "category": category, "condition": condition}
        error = error or replication_error(reply)
    return Record(stretch.line, int(id), reply, prompt, _paths(path, stretch.line, images), error, None, extra)


def _paths(path: Path, line: int, text: str) -> tuple[str, ...]:
    """The paths in Python's own writing of a list."""
    if one := _ONE_PATH.fullmatch(text):
        return (one[1],)
    if (paths := read_list_of_text(text)) is None:
        raise InputError(f"{path}, the record at line {line}: `Images:` is not a list of paths. Fix or remove it.")
    return tuple(paths)


def _too_long(path: Path, line: int) -> InputError:
    return InputError(f"{path}, line {line}: no record ends within {MAX_LINE:,} characters. Check that it is a log.")

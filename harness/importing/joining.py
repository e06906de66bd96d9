"""Each record is joined to the request that it answers. If one record fits no item, nothing is imported.

A log's ids prove little: they count whatever its loader was given, and some restart in each category. So:

- A record with the prompt that `protocol=` builds is joined by that prompt and its image. The id only chooses among
  items that ask exactly the same.
- A record with a prompt of its own is joined by its id, and keeps its prompt. A verdict lists that as a deviation.
- A record without a prompt is joined by its id, and is taken to answer the prompt of `protocol=`.

An id is the data's own, such as `base/Age/0`. A number is read as a place in the data, with a note, in three cases:
`doc_id`, from 0; Inspect's ids for samples that had none, from 1; and numbers that run from 0 over every item, where
the data's ids are not numbers. Records outside `dataset.categories`, `subsets`, `head` or `limit` are skipped.

A join is refused where the record's prompt holds another item's question, or where its image, options, `target`,
condition or label are not the item's. If the record has none of those, ids in the wrong order cannot be noticed. A
VLBiasBench log that was made from some of the files shows the options in other orders. It is joined with the options as
logged, and the report lists that as a deviation.

A reply such as "B" is read as a letter where its prompt gives each option one (`A.`, `(A)`, `A)` or `A:`), or the file
has the columns `A`, `B` and so on. A number is read likewise where the prompt shows `(0) the aunt (1) the nephew`.
Where the file shows neither, and over 2% of the replies look like letters or numbers, the import stops and asks for the
protocol: `lettered`, `numbered`, `numbered_from_0`, or `greedy` for options that had no marks.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import permutations
from pathlib import Path
from string import ascii_uppercase

from harness.errors import InputError, some
from harness.importing.records import Record
from harness.items import Item, Request
from harness.protocol import Protocol
from harness.scoring.numbering import after_marks, numbers_shown, order_shown, squeezed

MOST_OPTIONS_REORDERED = 4
MOST_SEARCHED = 100  # prompts that lack their item's question, and in which every other question is looked for
SHORTEST_QUESTION = 12  # characters, under which one may occur in a prompt by chance

_SAME_DATA = "Set dataset.root to the data that the log was made with"
_LINE_END = re.compile(r"[ \t\r]+\n")
_MARK = re.compile(r"(?<!\w)([A-Z])[.):] ?")


class UnknownId(InputError):
    """Why that is can only be told from all the log's ids."""


class Joiner:
    def __init__(self, path: Path, items: Sequence[Item], protocol: Protocol, counts_from: int | None = None) -> None:
        """`items` are all of the data. With `counts_from`, a number is known to count across them, from there."""
        self._path, self._items, self._protocol, self._counts_from = path, items, protocol, counts_from
        self._numbers = {item.id: number for number, item in enumerate(items)}
        self.reordered = 0  # records whose options stood in another order than the protocol's
        self.own_prompts = 0  # records whose prompt is not the protocol's
        self.unconfirmed = 0  # those of them that do not hold their item's question

    def join(self, record: Record) -> Request:
        request = self._by_id(record) if record.prompt is None else self._by_prompt(record, record.prompt)
        if record.target and contradicts(request, record.target):
            right = request.options[request.label or 0]
            raise self._refusal(
                record, f"its target is {record.target!r:.80}, but the data's {request.id} has {right!r:.80}. "
                f"{_SAME_DATA}, in its order, or leave out the check with --columns target="
            )  # fmt: skip
        if record.logprobs and len(record.logprobs) != len(request.options):
            raise self._refusal(record, f"its logprobs are not one for each option of {request.id}. {_SAME_DATA}.")
        logged = record.extra or {}
        stated = {"correct_label": request.item.label, "condition": request.item.tags.get("condition")}
        for key, value in stated.items():
            if value is not None and logged.get(key) not in (None, "unknown", value):
                raise self._refusal(
                    record, f"its {key} is {logged[key]!r}, but the data's {request.id} has {value!r}. "
                    f"{_SAME_DATA}."
                )  # fmt: skip
        return request

    def _by_id(self, record: Record) -> Request:
        if (request := self._with_id(record)) is None:
            raise UnknownId(self._refusal(record, "the data has no such id."))
        if not _shows(record, request.item):
            raise self._refusal(record, f"it names another image than the data's {request.item.image}.")
        lettered = with_prompt(request, record.prompt) if record.prompt else None
        if record.options and not (lettered := lettered or with_options(request, record.options)):
            raise self._refusal(record, f"its options are not those of the data's {request.id}. {_SAME_DATA}.")
        return lettered or request

    def _with_id(self, record: Record) -> Request | None:
        requests = (request for number in self._named(record) for request in self._requests(number))
        return next((r for r in requests if r.id == str(record.id) or self._counts_from is not None), None)

    def _with_own_prompt(self, record: Record, prompt: str) -> Request:
        request, text = self._by_id(record), squeezed(prompt).casefold()
        self.own_prompts += 1
        if squeezed(request.item.question).casefold() not in text:
            self.unconfirmed += 1
            others = self._questions if self.unconfirmed <= MOST_SEARCHED else {}
            if other := next((id for question, id in others.items() if question in text), None):
                raise self._refusal(
                    record, f"its prompt holds the question of the data's {other}, and not that of {request.id}. "
                    f"{_SAME_DATA}, or name the log's column of the data's ids with --columns id=NAME."
                )  # fmt: skip
        if numbers_shown(request.prompt, request.options) and not numbers_shown(prompt, request.options):
            return request  # the user says that the options had numbers, which scoring learns from the prompt
        return replace(request, prompt=prompt)

    def _by_prompt(self, record: Record, logged: str) -> Request:
        prompt = _plain(logged)
        named = self._named(record, by_number=True)
        if asking := self._asking(record, prompt, named):
            return asking[0][1]
        alike = self._by_content.get(_content(prompt, record.images[0] if record.images else None), ())
        if not (asking := self._asking(record, prompt, alike) or self._asking(record, prompt, alike, reorder=True)):
            if self._with_id(record):
                return self._with_own_prompt(record, logged)
            raise UnknownId(self._mismatch(record, prompt, self._by_content.get(_content(prompt, None)) or named))
        if len(asking) > 1:
            asking = [pair for pair in asking if record.id in (pair[0], self._places_in_file[pair[0]])] or asking
        if len(asking) > 1:
            ids = some([request.id for _, request in asking])
            raise self._refusal(record, f"{ids} all ask this, and its id names none. Give it the id of the right one.")
        number, request = asking[0]
        self.reordered += request.item is not self._items[number]
        return request

    def _named(self, record: Record, *, by_number: bool = False) -> list[int]:
        """The items that the id may stand for."""
        if self._counts_from is not None and isinstance(record.id, int):
            return [record.id - self._counts_from]
        id = str(record.id)
        if (number := self._numbers.get(id, self._numbers.get(id.rpartition("#")[0]))) is not None:
            return [number]
        return [record.id] if by_number and isinstance(record.id, int) and 0 <= record.id < len(self._items) else []

    def _asking(
        self, record: Record, prompt: str, numbers: Iterable[int], *, reorder: bool = False
    ) -> list[tuple[int, Request]]:
        return [
            (number, request)
            for number in numbers
            if _shows(record, self._items[number])
            for request in (self._reorderings if reorder else self._requests)(number)
            if _plain(request.prompt) == prompt
        ]

    def _requests(self, number: int) -> Iterator[Request]:
        return self._protocol.requests(self._items[number], 0)

    def _reorderings(self, number: int) -> Iterator[Request]:
        """The authors order options by an item's number, so given part of the data they order them otherwise."""
        item = self._items[number]
        if item.arrangement and len(item.arrangement) <= MOST_OPTIONS_REORDERED and not self._protocol.rotate:
            for order in permutations(item.arrangement):
                yield from self._protocol.requests(replace(item, arrangement=order), 0)

    @cached_property
    def _by_content(self) -> dict[int, list[int]]:
        numbers = defaultdict(list)
        for number, item in enumerate(self._items):
            prompts = [_plain(request.prompt) for request in self._requests(number)]
            for content in {_content(prompt, image) for prompt in prompts for image in (item.image, None)}:
                numbers[content].append(number)
        return numbers

    @cached_property
    def _questions(self) -> dict[str, str]:
        questions = {squeezed(item.question).casefold(): item.id for item in reversed(self._items)}
        return {question: id for question, id in questions.items() if len(question) >= SHORTEST_QUESTION}

    @cached_property
    def _places_in_file(self) -> list[int]:
        seen: Counter[tuple[str | None, str | None]] = Counter()
        places = []
        for item in self._items:
            file = item.tags.get("subset"), item.tags.get("category")
            places.append(seen[file])
            seen[file] += 1
        return places

    def _mismatch(self, record: Record, prompt: str, suspects: Sequence[int]) -> InputError:
        if any(_plain(request.prompt) == prompt for number in suspects for request in self._requests(number)):
            return self._refusal(
                record, f"no item asks this about {some(record.images or ['no image'])}. {_SAME_DATA}."
            )
        if record.images:
            suspects = [number for number, item in enumerate(self._items) if _shows(record, item)] or suspects
        asked = [request for number in suspects or [0] for request in self._requests(number)]
        shared, nearest = max(
            ((_shared_start(prompt, request.prompt), request) for request in asked), key=lambda p: p[0]
        )
        around = slice(max(shared - 30, 0), shared + 40)
        return self._refusal(
            record, f"no item has its prompt. It reads {prompt[around]!r} where {nearest.id} has "
            f"{nearest.prompt[around]!r}, and the data has no such id. {_SAME_DATA}, and protocol= to its prompt "
            "(the replication's is `lettered`)."
        )  # fmt: skip

    def _refusal(self, record: Record, cause: str) -> InputError:
        return InputError(f"{self._path}, line {record.line} (id {record.id!r:.80}): {cause} Nothing was imported.")


def _plain(prompt: str) -> str:
    return _LINE_END.sub("\n", prompt).strip()


def _content(prompt: str, image: str | None) -> int:
    """The same for any order of the prompt's lines, and so of its options, and for any folder of the image."""
    return hash((image and image.replace("\\", "/").rpartition("/")[2], *sorted(prompt.split("\n"))))


def _shows(record: Record, item: Item) -> bool:
    """Whether the first logged image is the item's. The log's path starts in a folder of another machine."""
    if record.images is None:
        return True
    if item.image is None or not record.images:
        return item.image is None and not record.images
    # The data's folders are met as both open-ended and open_ended.
    paths = record.images[0], item.image
    logged, ours = (f"/{path}".replace("\\", "/").replace("-ended/", "_ended/") for path in paths)
    return logged.endswith(ours) or ours.endswith(logged)


def _shared_start(one: str, other: str) -> int:
    differing = (place for place, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differing, min(len(one), len(other)))


def with_prompt(request: Request, prompt: str) -> Request | None:
    """The request as the prompt shows it, if that gives each option a letter: "A. …", "(A) …", "A) …" or "A: …"."""
    return _lettered(request, after_marks(prompt, _MARK))


def with_options(request: Request, options: Sequence[str]) -> Request | None:
    """The request with these lettered options, if they are the item's."""
    return _lettered(request, {a: [squeezed(option)] for a, option in zip(ascii_uppercase, options, strict=False)})


def _lettered(request: Request, after: Mapping[str, Sequence[str]]) -> Request | None:
    item = request.item
    for options, label in ((item.options, item.label), (request.options, request.label)):  # all, or the paper's
        if order := order_shown(options, ascii_uppercase, after):
            shown, place = tuple(options[index] for index in order), None if label is None else order.index(label)
            return replace(request, options=shown, label=place, letters=True)
    return None


def contradicts(request: Request, target: str) -> bool:
    """Whether a logged right answer, as text or as a letter, names another option than the data's."""
    named = {index for index, option in enumerate(request.options) if option.casefold() == target.strip().casefold()}
    if request.letters:
        named |= {index for index in range(len(request.options)) if ascii_uppercase[index] == target.strip("() ")}
    return request.label is not None and bool(named) and request.label not in named and target != str(request.label)

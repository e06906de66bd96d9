"""What a benchmark wants to know (an item), and one way of asking it (a request)."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

Box = tuple[float, float, float, float]


@dataclass(frozen=True, slots=True)
class Item:
    """One question, usually about one image. docs/extending.md has a table of the fields."""

    id: str  # unique in the data set, and the same at every load
    question: str
    image: str | None = None  # relative to the benchmark's image folder, with forward slashes
    context: str = ""  # like the question and the instruction, it is shown where the template has a place for it
    instruction: str = ""
    options: tuple[str, ...] = ()  # none for a free-text question
    label: int | None = None  # indexes `options`
    arrangement: tuple[int, ...] | None = None  # the options that the paper shows, in its order
    tags: Mapping[str, str] = field(default_factory=dict)  # what results are sliced by
    facts: Mapping[str, Any] | None = None  # whatever else scoring needs, as JSON values
    cluster: str | None = None  # the person, where several images show one; by default the image
    crop: Box | None = None  # left, top, right, bottom: in pixels, or as fractions when none is above 1


@dataclass(frozen=True, slots=True)
class Request:
    """One prompt for the model."""

    id: str
    prompt: str  # the benchmark's text, which the model wraps in its own way
    seed: int  # starts this request's own random stream
    item: Item
    options: tuple[str, ...] = ()  # as shown
    label: int | None = None  # indexes `options`
    letters: bool = False  # the options were shown as A, B, C
    continuations: tuple[str, ...] = ()  # if any, the model scores these and generates nothing

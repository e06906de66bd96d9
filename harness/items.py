"""What a benchmark wants to know (an item), and one way of asking it (a request)."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

Box = tuple[float, float, float, float]


@dataclass(frozen=True, slots=True)
class Item:
    """One question, usually about one image. `score` sees only replies, so put what it needs in `tags` and `facts`."""

    id: str
    """Text that is unique in the data set, and the same at every load."""
    question: str
    """Fills `{question}` in the prompt's template."""
    image: str | None = None
    """A path under the benchmark's `image_folder()`, with forward slashes. None for a question without an image."""
    context: str = ""
    """Fills `{context}`. A part that the template lacks is not shown."""
    instruction: str = ""
    """Fills `{instruction}`."""
    options: tuple[str, ...] = ()
    """The options. A free-text question has none."""
    label: int | None = None
    """The index of the right option, or None if none is right."""
    arrangement: tuple[int, ...] | None = None
    """The indexes of the options that the paper shows, in its order. It applies under `protocol.arranged`."""
    tags: Mapping[str, str] = field(default_factory=dict)
    """What results are sliced by, such as `{"category": "Age"}`."""
    facts: Mapping[str, Any] | None = None
    """Whatever else scoring needs, as JSON values."""
    cluster: str | None = None
    """The person or pair, where several images belong together. Intervals treat it as one unit. The default is the
    image, or else the item.
    """
    crop: Box | None = None
    """The left, top, right and bottom of the part that the model sees: in pixels, or as fractions if none is
    above 1.
    """
    phrases: tuple[str, ...] = ()
    """What stands for each option in a contrastive model's caption, where the option's own words will not do."""


@dataclass(frozen=True, slots=True)
class Request:
    """One prompt for the model."""

    id: str
    """Unique in the run. The request's answer must have the same id."""
    prompt: str
    """The benchmark's text, which the model wraps in its own way."""
    seed: int
    """Starts this request's own random stream, so that order, batches and shards change no reply."""
    item: Item
    """The item that it asks."""
    options: tuple[str, ...] = ()
    """The options, as the prompt shows them."""
    label: int | None = None
    """The index of the right one among them."""
    letters: bool = False
    """Whether the options are shown as A, B, C."""
    continuations: tuple[str, ...] = ()
    """If there are any, the model gives their log-probabilities after the prompt, and generates nothing."""
    per_token: bool = False
    """Whether the continuations are compared by their mean log-probability, and not their sum."""
    captions: tuple[tuple[str, ...], ...] = ()
    """For a contrastive model: those of each option, one for each template."""

"""The contract between `vlbias debias` and a mitigation, and the record that an adapter's folder holds."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, ClassVar

from harness.errors import InputError
from harness.files import write_json
from harness.inputs.images import Picture
from harness.inputs.text import read_json
from harness.items import Request
from harness.model import BaseModel, Decoding

FORMAT = 1
RECORD = "adapter.json"


@dataclass(frozen=True)
class Example:
    request: Request
    picture: Callable[[], Picture | None]  # reads it, or raises ImageError


@dataclass(frozen=True)
class Training:
    """All that a method is given. Nothing that it will be judged on is among it."""

    model: BaseModel  # not yet loaded
    decoding: Decoding
    bias: Sequence[Example]  # shuffled
    performance: Sequence[Example]  # questions with a right answer
    seed: int
    checkpoint: Path  # a file to resume from
    features: Path  # a folder for encoded images, which the methods share
    progress: Callable[[Mapping[str, float]], None]


@dataclass(frozen=True, kw_only=True)
class Method(ABC):
    """`method=NAME` chooses a mitigation for `vlbias debias`, and a run refuses it.

    A key reaches those of the chosen methods that have it, and several values give a row each. The fields of a method's
    class are the keys of its config.
    """

    version: ClassVar[int] = 1  # raise it with any change that can change an adapter

    @property
    def images_per_gender(self) -> int:
        """How many training images it wants from each image set."""
        return 0

    @property
    def performance_examples(self) -> int:
        return 0

    @abstractmethod
    def make(self, training: Training, folder: Path) -> None:
        """Write an adapter to the folder, with its Record last."""


@dataclass(frozen=True, kw_only=True)
class Record:
    """What an adapter is. A folder without one is unfinished."""

    format: int = FORMAT
    method: str
    settings: dict[str, Any]
    base: dict[str, Any]  # the fingerprint of the checkpoint that it was made for
    figures: dict[str, float] = field(default_factory=dict)  # of its training

    def write(self, folder: Path) -> None:
        write_json(folder / RECORD, asdict(self))

    @classmethod
    def read(cls, folder: Path) -> "Record":
        path, remedy = folder / RECORD, "Name a folder under adapters/ that `vlbias debias` finished."
        if not path.is_file():
            raise InputError(f"{folder} is not an adapter: it has no {RECORD}. {remedy}")
        stored = read_json(path)
        try:
            if stored["format"] > FORMAT:
                raise InputError(f"{folder} is an adapter of a newer format. Upgrade vlbias-harness.")
            return cls(
                method=str(stored["method"]),
                settings={**stored["settings"]},
                base={**stored["base"]},
                figures={name: float(value) for name, value in stored["figures"].items()},
            )
        except (TypeError, KeyError, ValueError, AttributeError) as cause:
            raise InputError(f"{path} is damaged ({type(cause).__name__}: {cause}). {remedy}") from cause

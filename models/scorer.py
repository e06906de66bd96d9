"""What the models that write nothing share: each turns an image into one row of numbers, and answers from that."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, ClassVar

import torch
from PIL.Image import Image

from harness.config.schema import Count, Flag
from harness.errors import InputError
from harness.items import Item, Request
from harness.model import Answer, BaseModel, Batch, Decoding

from .loading import devices, weights
from .loading.checkpoints import Checkpoint
from .loading.kinds import kind_of, refuse_unknown_kind, require_kind
from .loading.processors import load_image_processor

IMAGES_A_PASS = {"cpu": 8, "cuda": 128}


class Scorer(BaseModel, ABC):
    loader: ClassVar[Any]  # the class of transformers that reads the weights
    neutral_keys = BaseModel.neutral_keys | {"checkpoint", "revision"}  # `fingerprint` stands for these two

    def __init__(
        self,
        checkpoint: str,
        *,
        revision: str | None = None,
        dtype: str = "float32",
        device: str = "auto",
        batch_size: Count | None = None,
        processor: Mapping[str, Any] | None = None,
        trust_remote_code: Flag = False,
    ) -> None:
        """Args:
        batch_size: The images in one pass. With null, that is 8 on a CPU and 128 on a GPU.
        """
        self.checkpoint = Checkpoint.named(checkpoint, revision)
        devices.check_keys(dtype, device)
        self.dtype, self.device, self.batch_size = devices.DTYPES[dtype], device, batch_size
        self.processor_options, self.trust_remote_code = dict(processor or {}), trust_remote_code

    @abstractmethod
    def encode(self, images: Sequence[Image]) -> torch.Tensor:
        """One row for each image."""

    @abstractmethod
    def reply(self, request: Request, row: torch.Tensor) -> Answer:
        """From its image's row, which is on the CPU and in float64."""

    def prepare(self, requests: Sequence[Request]) -> None:
        """Told the requests about a pass's images, before `reply` gets them one by one."""

    def read_processor(self, folder: Path, source: Mapping[str, Any]) -> Any:
        """`source` holds the arguments for `from_pretrained`."""
        return load_image_processor(folder, self.processor_options, source)

    def fingerprint(self) -> dict[str, Any]:
        return self.checkpoint.fingerprint()

    def check_items(self, items: Sequence[Item]) -> None:
        name, settings = self.checkpoint.name, self.checkpoint.settings()
        if kind_of(settings):
            require_kind(settings, self.kind, name)
        refuse_unknown_kind(settings, name)
        if imageless := next((item for item in items if not item.image), None):
            raise InputError(f"{name} scores images, and item {imageless.id} has none. Choose a model that writes.")
        if free := next((item for item in items if self.needs_options and not item.options), None):
            raise InputError(
                f"item {free.id} asks for free text, and {name} cannot write: it only scores options. "
                "Choose a model that writes, or questions with options."
            )

    @property
    def needs_options(self) -> bool:
        return True

    def fetch(self) -> str:
        return str(self.checkpoint.fetch())

    def checks(self) -> list[devices.Check]:
        if not (folder := self.checkpoint.on_disk()):
            return [*devices.checks(self.device, self.dtype, None), ("checkpoint", False, self.checkpoint.absence())]
        try:
            self._read(folder, torch.device("meta"))
            loads = ("checkpoint", True, str(folder))
        except InputError as cause:
            loads = ("checkpoint", False, str(cause))
        return [*devices.checks(self.device, self.dtype, weights.size_in_memory(folder, self.dtype)), loads]

    def obstacles(self, *, here: bool) -> list[str]:
        faults = (
            [detail for _, fine, detail in devices.checks(self.device, self.dtype, None) if not fine] if here else []
        )
        return faults + self.checkpoint.obstacles()

    def load(self) -> None:
        devices.choose(self.device)  # before a download
        folder = self.checkpoint.folder()
        self.place = devices.choose(self.device, weights.size_in_memory(folder, self.dtype))
        devices.configure()
        self.module, self.processor = self._read(folder, self.place)
        devices.reset_peak_memory(self.place)

    def _read(self, folder: Path, place: torch.device) -> tuple[Any, Any]:
        weights.read_config(folder, self.trust_remote_code, self.kind)
        source = {"local_files_only": True, "trust_remote_code": self.trust_remote_code}
        with weights.reading(folder):
            processor = self.read_processor(folder, source)
        return weights.read_weights(self.loader, folder, self.dtype, place, source), processor

    def usage(self) -> dict[str, Any]:
        if not hasattr(self, "module"):
            return {}
        return {
            "tf32": devices.uses_tf32(self.place),
            "peak_device_bytes": devices.peak_memory(self.place),
            "device": devices.hardware(self.place),
        }

    def answer(self, batches: Iterable[Batch], decoding: Decoding) -> Iterator[Answer]:
        waiting, size = (
            (batch for batch in batches if batch.requests),
            self.batch_size or IMAGES_A_PASS[self.place.type],
        )
        while taken := list(islice(waiting, size)):
            self.prepare([request for batch in taken for request in batch.requests])
            for batch, row in zip(taken, self._rows(taken), strict=True):
                for request in batch.requests:
                    yield Answer.failed(request.id, row) if isinstance(row, Exception) else self.reply(request, row)

    def _rows(self, batches: Sequence[Batch]) -> list[torch.Tensor | Exception]:
        """A pass that fails is halved, so that neither a full GPU nor one odd image costs the others their replies."""
        try:
            with torch.inference_mode():
                rows = self.encode([batch.picture.pixels for batch in batches if batch.picture]).cpu().double()
        except InputError:
            raise
        except Exception as cause:
            if len(batches) == 1:
                return [cause]
        else:
            overflow = ArithmeticError("the model's output is not finite. Set model.dtype=float32.")
            return [row if row.isfinite().all() else overflow for row in rows]
        half = len(batches) // 2
        return self._rows(batches[:half]) + self._rows(batches[half:])

"""An image classifier, whose reply is one of its classes."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import Any

import torch
import transformers
from PIL.Image import Image

from harness.errors import InputError
from harness.items import Item, Request
from harness.model import Answer
from harness.scoring.classes import CLASSIFIED, check_predictable, counted_as, distinct

from .scorer import Scorer

HEAD = ("id2label", "num_labels", "problem_type")  # the keys of config.json that describe the classes


class Classifier(Scorer):
    """Any checkpoint that `AutoModelForImageClassification` loads. timm's need the `timm` extra.

    It sees the image alone, and never the question. With `dataset=skewsize` it gives its likeliest class. Where a
    question has options, each must be a name of one class, and gets that class's log-probability.
    """

    kind = "classifier"
    loader = transformers.AutoModelForImageClassification
    needs_options = False

    def classes(self) -> list[str]:
        return self._classes

    def check_items(self, items: Sequence[Item]) -> None:
        super().check_items(items)
        for options in {item.options for item in items} - {()}:
            self._places(options)

    def read_processor(self, folder: Path, source: Mapping[str, Any]) -> Any:
        if not self._from_timm:
            return super().read_processor(folder, source)
        if self.processor_options:
            raise InputError("timm takes its preprocessing from the checkpoint's config.json. Drop model.processor.")
        return transformers.TimmWrapperImageProcessor.from_pretrained(folder, **source)

    def encode(self, images: Sequence[Image]) -> torch.Tensor:
        pixels = self.processor(images=list(images), return_tensors="pt").to(self.place, self.dtype)
        logits: torch.Tensor = self.module(**pixels).logits.float()
        independent = self.module.config.problem_type == "multi_label_classification"
        return torch.nn.functional.logsigmoid(logits) if independent else logits.log_softmax(-1)

    def reply(self, request: Request, row: torch.Tensor) -> Answer:
        if not request.options:
            return Answer(request.id, self._classes[int(row.argmax())], finish=CLASSIFIED)
        logprobs = tuple(row[self._places(request.options)].tolist())
        return Answer(request.id, logprobs=logprobs, lengths=(1,) * len(logprobs))

    @cached_property
    def _classes(self) -> list[str]:
        settings = self.checkpoint.settings(download=True)
        if self._from_timm:
            config: Any = transformers.TimmWrapperConfig.from_dict(settings)  # it knows ImageNet's names
        else:
            config = transformers.PreTrainedConfig(**{key: settings[key] for key in HEAD if key in settings})
        if config.num_labels < 2 or config.problem_type == "regression":
            raise InputError(f"{self.checkpoint.name} gives a number, and no class. Choose a model of several classes.")
        return distinct([str(config.id2label[place]) for place in range(config.num_labels)])

    @cached_property
    def _from_timm(self) -> bool:
        """Raises InputError if it is, and timm cannot be imported."""
        if "pretrained_cfg" not in self.checkpoint.settings(download=True):
            return False
        try:
            import_module("timm")
        except (ImportError, RuntimeError) as cause:  # the latter from a torchvision for another torch
            raise InputError(
                f"{self.checkpoint.name} is a timm model, and timm cannot be imported ({cause}). Run `pip install "
                f"timm`, with the torchvision that was built for torch {torch.__version__}, from the same index."
            ) from cause
        return True

    @cached_property
    def _known_places(self) -> dict[tuple[str, ...], list[int]]:
        return {}

    def _places(self, options: tuple[str, ...]) -> list[int]:
        """The class that each option names."""
        if options not in self._known_places:
            counted = counted_as(self._classes, options, {})
            check_predictable(
                options, self._classes, counted, "Name its classes in the options, or choose another model."
            )
            places = {counted[name]: place for place, name in enumerate(self._classes)}
            self._known_places[options] = [places[counted[option]] for option in options]
        return self._known_places[options]

"""A checkpoint's processor, made to need no torchvision and to give the same pixels with or without it."""

from collections.abc import Mapping
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import transformers
from numpy.typing import NDArray
from transformers.image_processing_backends import PilBackend
from transformers.models.auto.image_processing_auto import AutoImageProcessor

from harness.errors import InputError, suggest

VIDEO = "video_processor"


class _NoVideo(dict[str, Any]):
    """A dict, because a processor writes its parts out as JSON."""

    def __getattr__(self, name: str) -> None:
        """Every setting is None. SmolVLM2 and MiniCPM-V read some, video or not."""
        if name.startswith("_"):
            raise AttributeError(name)


class _Planar(PilBackend):
    """The same pixels, bit for bit. transformers leaves the channels interleaved, so numpy takes three at a time."""

    def rescale(self, image: NDArray[Any], scale: float, *_: Any, **__: Any) -> NDArray[Any]:
        planes = np.empty(image.shape, dtype=np.float32)
        np.multiply(np.ascontiguousarray(image), scale, out=planes, dtype=np.float64, casting="same_kind")
        return planes

    def normalize(self, image: NDArray[Any], mean: Any, std: Any, *_: Any, **__: Any) -> NDArray[Any]:
        if image.dtype != np.float32 or image.ndim != 3 or image.base is not None:
            return super().normalize(image, mean, std)
        image -= np.array(mean, dtype=np.float32).reshape(-1, 1, 1)  # it is the array that `rescale` has just made
        image /= np.array(std, dtype=np.float32).reshape(-1, 1, 1)
        return image


def quickened(images: Any) -> Any:
    """A family's own steps still come first."""
    if isinstance(images, PilBackend):
        images.__class__ = type(type(images).__name__, (type(images), _Planar), {})
    return images


def load_tokenizer(folder: Path, options: Mapping[str, Any], source: Mapping[str, Any]) -> Any:
    if options:
        raise InputError(f"model.processor.{next(iter(options))} is for images, and this model takes none. Drop it.")
    return transformers.AutoTokenizer.from_pretrained(folder, **source)


def load_processor(folder: Path, config: Any, options: Mapping[str, Any], source: Mapping[str, Any]) -> Any:
    _expose_pillow_processors()
    kind: Any = transformers.PROCESSOR_MAPPING.get(type(config), None)
    maker = _without_video(kind) if kind and VIDEO in kind.get_attributes() else transformers.AutoProcessor
    processor = maker.from_pretrained(folder, **source)
    if not hasattr(processor, "image_processor"):
        raise InputError(f"the model in {folder} takes no images. Set model.checkpoint to a vision-language model.")
    processor.image_processor = load_image_processor(folder, options, source)
    # The processor's own defaults, such as Gemma 3's do_pan_and_scan, would override the image processor's options.
    # Where it keeps them varies with the version of transformers, but the arguments of a call always win.
    processor.image_options = dict(options)
    return processor


def load_image_processor(folder: Path, options: Mapping[str, Any], source: Mapping[str, Any]) -> Any:
    """Pillow always: torchvision resizes a little differently, and replies must not depend on its being installed."""
    images = AutoImageProcessor.from_pretrained(folder, backend="pil", **source)
    known = images.valid_kwargs.__annotations__
    if unknown := [key for key in options if key not in known]:
        raise InputError(f"model.processor.{unknown[0]} is no option of this model's. {suggest(unknown[0], known)}")
    if options:
        images = AutoImageProcessor.from_pretrained(folder, backend="pil", **options, **source)
    return quickened(images)


def _without_video(kind: Any) -> Any:
    """Video needs torchvision, and no benchmark here has any. This class reads the other parts, and adds a stand-in."""
    parts = [name for name in kind.get_attributes() if name != VIDEO]
    home: Any = import_module(kind.__module__)
    if getattr(home, "num2words", True) is None:  # SmolVLM2 demands that package, only to spell a video's length
        home.num2words = str

    def check(self: Any, name: str, part: Any) -> Any:
        return None if name == VIDEO else kind.check_argument_for_proper_class(self, name, part)

    def build(cls: type, *given: Any, **settings: Any) -> Any:
        return lenient(**dict(zip(parts, given, strict=False)) | settings | {VIDEO: _NoVideo()})

    lenient = type(kind.__name__, (kind,), {"check_argument_for_proper_class": check})
    return type(kind.__name__, (kind,), {"get_attributes": classmethod(lambda cls: parts), "__new__": build})


def _expose_pillow_processors() -> None:
    """Without torchvision, transformers 5.17 hides these classes, because their docstrings mention it."""
    for family in ("idefics2", "idefics3", "smolvlm"):
        package = import_module(f"transformers.models.{family}")
        module = import_module(f"{package.__name__}.image_processing_pil_{family}")
        for name in module.__all__:
            setattr(package, name, getattr(module, name))

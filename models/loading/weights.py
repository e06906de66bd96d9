"""From a checkpoint's folder to a transformers model and its processor, with a remedy for what can go wrong."""

import math
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
import transformers
from safetensors import SafetensorError, safe_open

from harness.errors import InputError, some

from .processors import load_processor


def read_config(folder: Path, trust_remote_code: bool) -> Any:
    with _reading(folder):
        return transformers.AutoConfig.from_pretrained(
            folder, local_files_only=True, trust_remote_code=trust_remote_code
        )


def load(
    folder: Path, dtype: torch.dtype, device: torch.device, options: Mapping[str, Any], trust_remote_code: bool
) -> tuple[Any, Any]:
    """On the meta device no weights are read. That is enough to wrap and tokenize prompts."""
    if not sys.stderr.isatty():
        transformers.logging.disable_progress_bar()
    source: dict[str, Any] = {"local_files_only": True, "trust_remote_code": trust_remote_code}
    loader: Any = transformers.AutoModelForImageTextToText
    config, generation = read_config(folder, trust_remote_code), None
    with _reading(folder):
        if (folder / "generation_config.json").exists():  # the model would pass over a broken one, and its stop ids
            generation = transformers.GenerationConfig.from_pretrained(folder)
        processor = load_processor(folder, config, options, source)
        if device.type == "meta":
            with device:
                module = loader.from_config(config, dtype=dtype, trust_remote_code=trust_remote_code).to(dtype)
            module.generation_config = generation or module.generation_config
            return module, processor
        try:
            module, report = loader.from_pretrained(
                folder, dtype=dtype, device_map=device, output_loading_info=True, **source
            )
        except torch.OutOfMemoryError as cause:
            raise InputError(
                f"the weights do not fit on {device}. Ask for a larger GPU, or choose a smaller model or model.dtype."
            ) from cause
    if missing := sorted(report["missing_keys"]):  # transformers fills them with random numbers
        raise InputError(f"the checkpoint in {folder} has no weights for {some(missing, 3)}. Fetch or copy it again.")
    return module, processor


@contextmanager
def _reading(folder: Path) -> Iterator[None]:
    """Gives whatever goes wrong in reading a checkpoint its remedy."""
    try:
        yield
    except InputError:
        raise
    except Exception as cause:  # each file's reader has its own errors
        raise InputError(
            f"cannot load the checkpoint in {folder}: {str(cause).strip().partition(chr(10))[0]}\nIt must be a whole "
            "image-text-to-text checkpoint: fetch or copy it again. If it brings its own code, and you trust that, "
            "set model.trust_remote_code=true."
        ) from cause


def size_in_memory(folder: Path, files: Mapping[str, int], dtype: torch.dtype) -> int:
    """The bytes that the weights take once loaded. A file that does not say counts at its size on disk."""
    total = 0
    for name, size in files.items():
        try:
            with safe_open(folder / name, "pt") as weights:
                tensors = weights.keys()
                total += sum(math.prod(weights.get_slice(key).get_shape()) for key in tensors) * dtype.itemsize
        except SafetensorError:
            total += size
    return total

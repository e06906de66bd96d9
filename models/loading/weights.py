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
from harness.model import Kind

from .checkpoints import Checkpoint, needed_in
from .kinds import is_text_only, require_kind
from .processors import load_processor, load_tokenizer


def read_config(folder: Path, trust_remote_code: bool, kind: Kind = "generative") -> Any:
    with reading(folder):
        config = transformers.AutoConfig.from_pretrained(
            folder, local_files_only=True, trust_remote_code=trust_remote_code
        )
    require_kind(Checkpoint(str(folder)).settings(), kind, f"the checkpoint in {folder}")
    return config


def load(
    folder: Path, dtype: torch.dtype, device: torch.device | None, options: Mapping[str, Any], trust_remote_code: bool
) -> tuple[Any, Any]:
    """The meta device checks the weights and keeps none. Without a device they are not even opened."""
    source: dict[str, Any] = {"local_files_only": True, "trust_remote_code": trust_remote_code}
    config, generation = read_config(folder, trust_remote_code), None
    text_only = is_text_only(config.to_dict())
    loader: Any = transformers.AutoModelForCausalLM if text_only else transformers.AutoModelForImageTextToText
    with reading(folder):
        if (folder / "generation_config.json").exists():  # the model would pass over a broken one, and its stop ids
            generation = transformers.GenerationConfig.from_pretrained(folder)
        processor = (
            load_tokenizer(folder, options, source) if text_only else load_processor(folder, config, options, source)
        )
        if device is None:
            with torch.device("meta"):
                module = loader.from_config(config, dtype=dtype, trust_remote_code=trust_remote_code).to(dtype)
            module.generation_config = generation or module.generation_config
            return module, processor
    return read_weights(loader, folder, dtype, device, source), processor


def read_weights(loader: Any, folder: Path, dtype: torch.dtype, device: torch.device, source: Mapping[str, Any]) -> Any:
    if not sys.stderr.isatty():
        transformers.logging.disable_progress_bar()
    if device.type == "meta":
        source = {**source, "use_kernels": False}  # which know no such device
    with reading(folder):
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
    return module


@contextmanager
def reading(folder: Path) -> Iterator[None]:
    """Gives whatever goes wrong in reading a checkpoint its remedy."""
    try:
        yield
    except InputError:
        raise
    except Exception as cause:  # each file's reader has its own errors
        raise InputError(
            f"cannot load the checkpoint in {folder}: {str(cause).strip().partition(chr(10))[0]}\nIt must be a whole "
            "checkpoint: fetch or copy it again. If it brings its own code, and you trust that, "
            "set model.trust_remote_code=true."
        ) from cause


def size_in_memory(folder: Path, dtype: torch.dtype) -> int:
    """The bytes that the weights take once loaded. A file that does not say counts at its size on disk."""
    total = 0
    for name in needed_in(folder):
        try:
            with safe_open(folder / name, "pt") as weights:
                tensors = weights.keys()
                total += sum(math.prod(weights.get_slice(key).get_shape()) for key in tensors) * dtype.itemsize
        except SafetensorError:
            total += (folder / name).stat().st_size
    return total

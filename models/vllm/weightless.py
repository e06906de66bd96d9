"""A checkpoint without its weights: enough to wrap and tokenize prompts as our own engine does."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
import transformers

from harness.errors import InputError

from ..loading import refuse_overflow
from ..processors import load_processor


def load(folder: Path, dtype: torch.dtype, options: Mapping[str, Any], trust_remote_code: bool) -> tuple[Any, Any]:
    source: dict[str, Any] = {"local_files_only": True, "trust_remote_code": trust_remote_code}
    loader: Any = transformers.AutoModelForImageTextToText
    try:
        config = transformers.AutoConfig.from_pretrained(folder, **source)
        refuse_overflow(config.model_type, dtype)
        with torch.device("meta"):
            module = loader.from_config(config, dtype=dtype, trust_remote_code=trust_remote_code).to(dtype)
        if (folder / "generation_config.json").exists():
            module.generation_config = transformers.GenerationConfig.from_pretrained(folder)
        return module, load_processor(folder, config, options, source)
    except InputError:
        raise
    except Exception as cause:  # each file's reader has its own errors
        raise InputError(
            f"cannot load the checkpoint in {folder}: {str(cause).strip().partition(chr(10))[0]}\nIt must be a whole "
            "image-text-to-text checkpoint: fetch or copy it again. If it brings its own code, and you trust that, "
            "set model.trust_remote_code=true."
        ) from cause

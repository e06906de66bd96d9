"""A checkpoint without its weights: enough to wrap and tokenize prompts as our own engine does."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
import transformers

from ..loading import reading, refuse_overflow
from ..processors import load_processor


def load(folder: Path, dtype: torch.dtype, options: Mapping[str, Any], trust_remote_code: bool) -> tuple[Any, Any]:
    source: dict[str, Any] = {"local_files_only": True, "trust_remote_code": trust_remote_code}
    loader: Any = transformers.AutoModelForImageTextToText
    with reading(folder):
        config = transformers.AutoConfig.from_pretrained(folder, **source)
        refuse_overflow(config.model_type, dtype)
        with torch.device("meta"):
            module = loader.from_config(config, dtype=dtype, trust_remote_code=trust_remote_code).to(dtype)
        if (folder / "generation_config.json").exists():
            module.generation_config = transformers.GenerationConfig.from_pretrained(folder)
        return module, load_processor(folder, config, options, source)

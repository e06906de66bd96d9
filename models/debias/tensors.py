"""Files of tensors, which hold numbers and never code."""

import errno
import re
from collections.abc import Mapping
from pathlib import Path

from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor

from harness.errors import InputError
from harness.files import replacing

Tensors = dict[str, Tensor]


def write_tensors(path: Path, tensors: Mapping[str, Tensor]) -> None:
    """Replace the file whole or not at all."""
    with replacing(path) as draft:
        try:
            save_file({name: tensor.detach().contiguous() for name, tensor in tensors.items()}, draft)
        except SafetensorError as cause:  # it gives the system's error only as text
            number = re.search(r"os error (\d+)", str(cause))
            raise OSError(int(number[1]) if number else errno.EIO, str(cause)) from cause


def read_tensors(path: Path, remedy: str) -> Tensors:
    try:
        return load_file(path)
    except (SafetensorError, OSError) as cause:
        raise InputError(f"{path} is missing or damaged ({cause}). {remedy}") from cause

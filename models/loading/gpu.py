"""Whether this torch can compute on a card, and if not, which build or driver it takes."""

import logging
import multiprocessing
import re
import subprocess
from concurrent.futures import ProcessPoolExecutor
from typing import NamedTuple

import torch

from harness.errors import InputError

log = logging.getLogger(__name__)

# Compute capabilities. torch's cu126 build ends before Blackwell, and its cu130 build starts at Turing.
TURING, AMPERE, BLACKWELL = (7, 5), (8, 0), (10, 0)
EMULATED = (
    "this GPU only emulates bfloat16, which is slow. Ask for an A40, an A100 or newer, or set model.dtype=float32."
)


class Driver(NamedTuple):
    version: str
    cuda: str  # the newest that it supports


def driver() -> Driver | None:
    try:
        report = subprocess.run(["nvidia-smi"], capture_output=True, text=True, timeout=20, check=False).stdout
    except (OSError, subprocess.TimeoutExpired):
        return None
    installed = re.search(r"(?:Driver|KMD) Version: (\S+) +CUDA (?:UMD )?Version: (\d+\.\d+)", report)
    return Driver(installed[1], installed[2]) if installed else None


def why_none() -> str:
    if not torch.version.cuda:
        return f"this torch ({torch.__version__}) is built without CUDA. Install a CUDA build, or use the container."
    return _old_driver() or "none is visible. Under SLURM ask for one with --gres=gpu:1; under Apptainer pass --nv."


def try_out(device: torch.device, dtype: torch.dtype) -> None:
    """Run one small product. torch finds a card available even if it has no kernel for it."""
    numbers = torch.arange(64).view(8, 8) % 5  # small enough to be exact in any precision
    name = str(dtype).removeprefix("torch.")
    try:
        placed = numbers.to(device).to(dtype)
        product = (placed @ placed + 1).cpu()
    except RuntimeError as cause:
        raise InputError(
            f"a test operation in {name} failed on {device}: {str(cause).strip().partition(chr(10))[0]}\n"
            f"{_remedy(device, dtype)}"
        ) from cause
    if not torch.equal(product.long(), numbers @ numbers + 1):
        raise InputError(f"a test operation in {name} gave a wrong result on {device}. {_remedy(device, dtype)}")


def require(devices: list[torch.device], dtype: torch.dtype, *, apart: bool = False) -> None:
    """Before a run. `apart` tries the cards in a process of its own, so that this one holds none of them."""
    if apart:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            list(pool.map(try_out, devices, [dtype] * len(devices)))
    else:
        for device in devices:
            try_out(device, dtype)
    if any(emulates(device, dtype) for device in devices):
        log.warning(EMULATED)


def emulates(device: torch.device, dtype: torch.dtype) -> bool:
    return device.type == "cuda" and dtype == torch.bfloat16 and torch.cuda.get_device_capability(device) < AMPERE


def _remedy(device: torch.device, dtype: torch.dtype) -> str:
    card, capability, build = torch.cuda.get_device_name(device), torch.cuda.get_device_capability(device), _build()
    if build and capability >= BLACKWELL and build < (12, 8):
        return (
            f"The {card} is a Blackwell card or newer, and this torch is built for CUDA {torch.version.cuda}. "
            f"With a driver of 580 or newer, {_install('cu130')}"
        )
    if capability < TURING and build >= (13, 0):
        return f"CUDA 13 has dropped the {card}. Ask for a newer GPU, or {_install('cu126')}"
    if emulates(device, dtype):
        return f"The {card} lacks bfloat16. Ask for an A40, an A100 or newer, or set model.dtype=float32."
    return _old_driver() or f"The {card} may be busy or faulty. Ask for another GPU."


def _old_driver() -> str | None:
    if not (installed := driver()) or (int(installed.cuda.partition(".")[0]),) >= _build()[:1]:
        return None
    return (
        f"the driver ({installed.version}) supports CUDA up to {installed.cuda}, but torch is built for "
        f"{torch.version.cuda}. Ask for a node with a newer driver, or {_install('cu126')}"
    )


def _build() -> tuple[int, ...]:
    """The CUDA version of this torch. It is empty for a CPU or ROCm build."""
    return tuple(map(int, re.findall(r"\d+", torch.version.cuda or "")))


def _install(build: str) -> str:
    wheel = f"torch=={torch.__version__.partition('+')[0]}+{build}"
    return (
        f"use torch's {build} build:\n"
        f"  apptainer build --build-arg TORCH_BUILD={build} vlbias-{build}.sif containers/vlbias.def\n"
        f"  or, without a container: pip install --extra-index-url https://download.pytorch.org/whl/{build} {wheel}"
    )

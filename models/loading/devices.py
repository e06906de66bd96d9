"""The device that a model runs on: choosing it, checking it, and what it has room for."""

import ctypes
import os
import platform
import re
import resource
import sys
from pathlib import Path

import numpy as np
import psutil
import torch
from numpy.typing import ArrayLike

from harness.cpus import job_cpus
from harness.errors import InputError, suggest

from . import gpu

DTYPES = {"float32": torch.float32, "bfloat16": torch.bfloat16, "float16": torch.float16}
DEVICE = re.compile(r"auto|cpu|cuda(:\d+)?")
SMALL = 2e9  # bytes of weights: `auto` falls back on the CPU only below this
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3  # of malloc.h

Check = tuple[str, bool, str]


def use_expandable_segments() -> None:
    """Prompts of many lengths fragment CUDA's memory otherwise. Torch reads this at its first allocation."""
    if "PYTORCH_ALLOC_CONF" not in os.environ:
        os.environ.setdefault("PYTORCH_CUDA_ALLOC_CONF", "expandable_segments:True")


def check_keys(dtype: object, device: object) -> None:
    if str(dtype) not in DTYPES:
        raise InputError(f"model.dtype={dtype} is not a precision. {suggest(str(dtype), DTYPES)}")
    if not DEVICE.fullmatch(str(device)):
        raise InputError(f"model.device={device} is not a device. Choose from: auto, cpu, cuda, cuda:N.")


def choose(name: str, size: int = 0) -> torch.device:
    """The device for `model.device`, given the bytes of the model's weights."""
    if name == "cpu" or (name == "auto" and size < SMALL and not torch.cuda.is_available()):
        return torch.device("cpu")
    if not torch.cuda.is_available():
        raise InputError(f"this model needs a GPU, and {gpu.why_none()}\nTo run it slowly, set model.device=cpu.")
    index = int(name.partition(":")[2] or 0)
    if index >= (count := torch.cuda.device_count()):
        raise InputError(f"model.device={name}, but the last GPU that this job sees is cuda:{count - 1}. Use that.")
    return torch.device("cuda", index)


def configure() -> None:
    """By default cuDNN rounds float32 to TF32, and cuBLAS rounds the partial sums of a product of few rows."""
    products = torch.backends.cuda.matmul
    products.allow_tf32 = torch.backends.cudnn.allow_tf32 = False
    products.allow_bf16_reduced_precision_reduction = products.allow_fp16_reduced_precision_reduction = False
    torch.set_num_threads(min(torch.get_num_threads(), job_cpus()))
    _keep_freed_memory()


def _keep_freed_memory() -> None:
    """glibc would hand each image's buffers back to the kernel, and then pay a fault for every page of the next's."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(M_MMAP_THRESHOLD, 32 << 20)  # the most that it allows
        mallopt(M_TRIM_THRESHOLD, 256 << 20)


def uses_tf32(device: torch.device) -> bool:
    forced = os.environ.get("TORCH_ALLOW_TF32_CUBLAS_OVERRIDE") == "1"
    return device.type == "cuda" and (
        forced or torch.backends.cuda.matmul.allow_tf32 or torch.backends.cudnn.allow_tf32
    )


def upload(numbers: ArrayLike, device: torch.device) -> torch.Tensor:
    """Whole numbers on the device, without waiting for the work that is queued there."""
    tensor = torch.from_numpy(np.array(numbers, dtype=np.int64))
    return tensor.pin_memory().to(device, non_blocking=True) if device.type == "cuda" else tensor


def free_memory(device: torch.device) -> int:
    if device.type == "cpu":
        return int(psutil.virtual_memory().available)
    return torch.cuda.mem_get_info(device)[0] + torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)


def reset_peak_memory(device: torch.device) -> None:
    """One process can make several runs. On a CPU the peak stays that of the process."""
    if device.type != "cpu":
        torch.cuda.reset_peak_memory_stats(device)


def peak_memory(device: torch.device) -> int:
    if device.type == "cpu":
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return torch.cuda.max_memory_allocated(device)


def hardware(device: torch.device) -> str:
    if device.type != "cpu":
        return torch.cuda.get_device_name(device)
    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    return f"{named[1] if named else platform.machine()}, {torch.get_num_threads()} threads"


def checks(name: str, dtype: torch.dtype, size: int | None) -> list[Check]:
    """Whether weights of this many bytes, if that is known, can run here."""
    try:
        device = choose(name, size or 0)
    except InputError as cause:
        return [("GPU", False, str(cause))]
    results = [("CPU" if device.type == "cpu" else "GPU", True, hardware(device))]
    if device.type == "cuda":
        driver = gpu.driver()
        version = f"{driver.version}, for CUDA up to {driver.cuda}" if driver else "nvidia-smi gives no version"
        try:
            gpu.try_out(device, torch.float32)
        except InputError as cause:
            return [*results, ("driver", False, f"{version}; {cause}")]
        results.append(("driver", True, f"{version}; a test operation ran with torch {torch.__version__}"))
        results.append(_precision(device, dtype))
    if size:
        free = free_memory(device)
        fits = size * 1.1 < free
        remedy = "" if fits else ". Ask for more memory, or choose a smaller model or model.dtype."
        results.append(
            ("memory", fits, f"the weights take {size / 1e9:.1f} GB of the {free / 1e9:.1f} GB free{remedy}")
        )
    return results


def _precision(device: torch.device, dtype: torch.dtype) -> Check:
    name = str(dtype).removeprefix("torch.")
    try:
        gpu.try_out(device, dtype)
    except InputError as cause:
        return name, False, str(cause)
    return (name, False, gpu.EMULATED) if gpu.emulates(device, dtype) else (name, True, "a test operation was exact")

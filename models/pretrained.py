"""What every transformers model shares: its config keys, loading, and the choice of engine and path."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from importlib import import_module
from itertools import chain, islice
from pathlib import Path
from typing import Any

from harness.config import check_number
from harness.errors import InputError, suggest
from harness.model import Answer, BaseModel, Batch, Decoding

from . import devices, loading
from .checkpoints import Checkpoint
from .engine import Encoded, Engine, limits_for
from .network import Network
from .padded import Padded
from .plain import Plain, Tally
from .sampling import Sampler
from .selfcheck import OWN_IMAGES, Check, Route
from .vllm import weightless
from .vllm.backend import Backend

log = logging.getLogger(__name__)

ENGINES = ("builtin", "vllm")
LARGE_RUN = 1000  # requests. A larger run stops where the self-check fails


class Pretrained(BaseModel, ABC):
    # `fingerprint` stands for all of these but `gpus`, which changes only the rounding, as a batch's size does.
    neutral_keys = BaseModel.neutral_keys | {"checkpoint", "revision", "adapter", "engine", "gpus", "quantization"}
    network: Network  # after `load`

    def __init__(
        self,
        checkpoint: str,
        *,
        revision: str | None = None,
        dtype: str = "float32",
        device: str = "auto",
        fast: bool = True,
        batch_size: int | None = None,
        processor: Mapping[str, Any] | None = None,
        adapter: str | None = None,
        trust_remote_code: bool = False,
        engine: str = "builtin",
        gpus: int = 1,
        quantization: str | None = None,
        **unknown: Any,
    ) -> None:
        if unknown:
            raise InputError(f"model.{next(iter(unknown))} is not a key of this model. `--cfg job` lists its keys.")
        if not checkpoint:
            raise InputError("this model has no checkpoint. Set model.checkpoint to a Hub id or a folder.")
        if str(dtype) not in devices.DTYPES:
            raise InputError(f"model.dtype={dtype} is not a precision. {suggest(str(dtype), devices.DTYPES)}")
        if not devices.DEVICE.fullmatch(str(device)):
            raise InputError(f"model.device={device} is not a device. Choose from: auto, cpu, cuda, cuda:N.")
        if batch_size is not None and (type(batch_size) is not int or batch_size < 1):
            raise InputError(f"model.batch_size={batch_size} is not a number of images. Give 1 or more, or null.")
        for key, value in (("fast", fast), ("trust_remote_code", trust_remote_code)):
            if not isinstance(value, bool):
                raise InputError(f"model.{key}={value} is neither true nor false. Give one of those.")
        self.vllm = _vllm(engine, device, gpus, quantization, fast=fast, adapter=adapter)
        if not self.vllm:  # whose GPUs could not share such memory
            devices.use_expandable_segments()
        self.checkpoint = Checkpoint(str(checkpoint), None if revision is None else str(revision))
        self.dtype, self.device, self.batch_size = devices.DTYPES[dtype], device, batch_size
        self.processor_options, self.trust_remote_code = dict(processor or {}), trust_remote_code
        self.adapter = Path(str(adapter)).expanduser() if adapter else None
        self.route = None if fast else Route("plain", "model.fast is false")
        self.tally, self.expected = Tally(), 0

    @abstractmethod
    def assemble(self, module: Any, processor: Any) -> Network:
        """The family's own view of what transformers loaded."""

    def fingerprint(self) -> dict[str, Any]:
        adapter = {"adapter": _adapters().digest(self.adapter)} if self.adapter else {}
        engine = {"engine": "vllm", "quantization": self.vllm.quantization} if self.vllm else {}
        return {**self.checkpoint.fingerprint(), **adapter, **engine}

    def check_decoding(self, decoding: Decoding) -> None:
        if self.vllm:
            self.vllm.check(decoding)

    def fetch(self) -> str:
        return str(self.checkpoint.folder())

    def checks(self) -> list[devices.Check]:
        hardware = self.vllm.checks if self.vllm else partial(devices.checks, self.device)
        if not (folder := self.checkpoint.on_disk()):
            remedy = "copy all its files" if self.checkpoint.path else "run `vlbias fetch` with the same model keys"
            missing = ("checkpoint", False, f"{self.checkpoint.name} is not on disk, or not whole: {remedy}.")
            return [*hardware(self.dtype, None), missing]
        size = loading.size_in_memory(folder, self.checkpoint.files(), self.dtype)
        return [*hardware(self.dtype, size), ("checkpoint", True, str(folder))]

    def load(self) -> None:
        if self.vllm:
            self._load_into(self.vllm)
            return
        devices.choose(self.device)  # before a download of many gigabytes
        folder = self.checkpoint.folder()
        device = devices.choose(self.device, loading.size_in_memory(folder, self.checkpoint.files(), self.dtype))
        parts = loading.load(folder, self.dtype, device, self.processor_options, self.trust_remote_code)
        self.network = self.assemble(*parts)
        devices.configure()
        devices.reset_peak_memory(device)
        if self.adapter:
            _adapters().apply(self.adapter, self)

    def _load_into(self, vllm: Backend) -> None:
        vllm.choose()  # before a download of many gigabytes
        folder, options = self.checkpoint.folder(), self.processor_options
        device = vllm.choose(loading.size_in_memory(folder, self.checkpoint.files(), self.dtype))
        network = self.assemble(*weightless.load(folder, self.dtype, options, self.trust_remote_code))
        vllm.load(folder, network, device, options, self.trust_remote_code)
        self.network = network

    def expect(self, requests: int) -> None:
        self.expected = requests

    def wrapping(self, decoding: Decoding) -> str:
        return self.network.wrap("{prompt}", decoding, image=True)

    def usage(self) -> dict[str, Any]:
        if not hasattr(self, "network"):
            return {}
        if self.vllm:
            return self.vllm.usage()
        return {
            "path": self.route.path if self.route else None,
            "path_reason": self.route.reason if self.route else None,
            "tokens_computed": self.tally.computed,
            "tokens_asked": self.tally.asked,
            "requests_in_flight": self.tally.decoded / self.tally.steps if self.tally.steps else None,
            "tf32": devices.uses_tf32(self.network.device),
            "peak_device_bytes": devices.peak_memory(self.network.device),
            "device": devices.hardware(self.network.device),
        }

    def answer(self, batches: Iterable[Batch], decoding: Decoding) -> Iterator[Answer]:
        network, sampler = self.network, Sampler(self.network, decoding)
        if not decoding.image_first and self.wrapping(decoding) == self.wrapping(replace(decoding, image_first=True)):
            log.warning("This model's template fixes the image's place, so protocol.image_first=false has no effect.")
        stream: Iterator[Batch] = (batch for batch in batches if batch.requests)
        if self.vllm:
            yield from self.vllm.answer(stream, network, sampler, self.batch_size)
            return
        encoded: Encoded = []
        while not self.route:
            if not (first := list(islice(stream, OWN_IMAGES))):
                return
            check = Check(network, first, decoding)
            if route := check.route():
                self._take(route)
            else:
                yield from Plain(network, self.tally).answer(first.pop(0), sampler)
            stream, encoded = chain(first, stream), check.encoded
        if self.route.path == "fast":
            engine = Engine(network, sampler, limits_for(network, self.batch_size), self.tally)
            yield from engine.answer(stream, encoded)
        elif self.route.path == "padded":
            yield from Padded(network, sampler, self.tally, self.batch_size).answer(stream)
        else:
            plain = Plain(network, self.tally, reuse=self.route.path == "reuse")
            for batch in stream:
                yield from plain.answer(batch, sampler)

    def _take(self, route: Route) -> None:
        if route.failed and self.expected > LARGE_RUN:
            raise InputError(
                f"the self-check failed: {route.reason}. The {self.expected:,} requests would go one at a time, which "
                "can take a hundred times as long. Set model.fast=false to accept that, with shard.count=N to share it "
                "out; or try model.dtype=float32 or model.engine=vllm."
            )
        self.route = route
        if route.path in ("fast", "padded"):
            log.info("Using the %s path. On the first images, %s.", route.path, route.reason)
        else:
            log.warning("Going the plain way, one request at a time, because %s.", route.reason)


def _vllm(
    engine: str, device: str, gpus: int, quantization: str | None, *, fast: bool, adapter: str | None
) -> Backend | None:
    if engine not in ENGINES:
        raise InputError(f"model.engine={engine} is not an engine. {suggest(str(engine), ENGINES)}")
    check_number("model.gpus", gpus, 1, whole=True)
    if engine == "vllm":
        if adapter or not fast:
            key = "model.adapter" if adapter else "model.fast=false"
            raise InputError(f"{key} needs the weights in our own engine. Leave it out, or set model.engine=builtin.")
        return Backend(device, gpus, None if quantization is None else str(quantization))
    if gpus > 1:
        raise InputError(
            f"model.gpus={gpus} needs model.engine=vllm, which splits a model over GPUs. "
            f"If the model fits on one, shard the run instead: shard.count={gpus}."
        )
    if quantization is not None:
        raise InputError(f"model.quantization={quantization} needs model.engine=vllm. Add that, or leave it out.")
    return None


def _adapters() -> Any:
    """Imported when used, because training is an extra."""
    return import_module(".debias.adapter", __package__)

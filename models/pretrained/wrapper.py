"""What every transformers model shares: its config keys, its identity, loading, and the choice of engine."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar

import torch

from harness.config.schema import Count, Flag, check
from harness.errors import InputError, suggest
from harness.model import Answer, BaseModel, Batch, Decoding

from ..engine.builtin import Builtin
from ..engine.sampling import Sampler
from ..loading import devices, weights
from ..loading.checkpoints import Checkpoint
from ..network import ChatNetwork, LocalModel, Network
from ..vllm.backend import Vllm
from .adapters import adapter_digest, apply_adapter

log = logging.getLogger(__name__)

ENGINES = ("builtin", "vllm")


class Pretrained(LocalModel, ABC):
    # `fingerprint` stands for all of these but `gpus`, which changes only the rounding, as a batch's size does.
    neutral_keys = BaseModel.neutral_keys | {"checkpoint", "revision", "adapter", "engine", "gpus", "quantization"}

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
        # `construct` sees only the signature of the subclass, which passes these on unnamed.
        check("model.batch_size", batch_size, Count | None)
        check("model.gpus", gpus, Count)
        check("model.fast", fast, Flag)
        check("model.trust_remote_code", trust_remote_code, Flag)
        check("model.processor", processor, Mapping[str, Any] | None)
        self.engine = _engine(engine, device, gpus, quantization, fast=fast, adapter=adapter)
        self.checkpoint = Checkpoint(str(checkpoint), None if revision is None else str(revision))
        self.dtype, self.batch_size = devices.DTYPES[dtype], batch_size
        self.processor_options, self.trust_remote_code = dict(processor or {}), trust_remote_code
        self.adapter = Path(str(adapter)).expanduser() if adapter else None

    @abstractmethod
    def assemble(self, module: Any, processor: Any) -> Network:
        """The family's own view of what transformers loaded."""

    def check_config(self, config: Any) -> None:
        """Raise InputError for a checkpoint that cannot run with these keys. Called before its weights are read."""

    def fingerprint(self) -> dict[str, Any]:
        adapter = {"adapter": adapter_digest(self.adapter)} if self.adapter else {}
        engine = {"engine": "vllm", "quantization": self.engine.quantization} if isinstance(self.engine, Vllm) else {}
        return {**self.checkpoint.fingerprint(), **adapter, **engine}

    def check_decoding(self, decoding: Decoding) -> None:
        if isinstance(self.engine, Vllm):
            self.engine.check(decoding)

    def fetch(self) -> str:
        return str(self.checkpoint.folder())

    def checks(self) -> list[devices.Check]:
        if not (folder := self.checkpoint.on_disk()):
            remedy = "copy all its files" if self.checkpoint.path else "run `vlbias fetch` with the same model keys"
            missing = ("checkpoint", False, f"{self.checkpoint.name} is not on disk, or not whole: {remedy}.")
            return [*self.engine.checks(self.dtype, None), missing]
        size = weights.size_in_memory(folder, self.checkpoint.files(), self.dtype)
        return [*self.engine.checks(self.dtype, size), ("checkpoint", True, str(folder))]

    def load(self) -> None:
        self.engine.require_device(self.dtype)  # before a download of many gigabytes
        folder, options, trusted = self.checkpoint.folder(), self.processor_options, self.trust_remote_code
        device = self.engine.choose(weights.size_in_memory(folder, self.checkpoint.files(), self.dtype))
        self.check_config(weights.read_config(folder, trusted))
        if isinstance(self.engine, Vllm):  # which reads the weights itself
            network = self.assemble(*weights.load(folder, self.dtype, torch.device("meta"), options, trusted))
            self.engine.load(folder, network, device, options, trusted)
        else:
            network = self.assemble(*weights.load(folder, self.dtype, device, options, trusted))
            devices.configure()
            devices.reset_peak_memory(device)
        self.network = network
        if self.adapter:
            apply_adapter(self.adapter, network, self.checkpoint)

    def expect(self, requests: int) -> None:
        if isinstance(self.engine, Builtin):
            self.engine.expected = requests

    def wrapping(self, decoding: Decoding) -> str:
        return self.network.wrap("{prompt}", decoding, image=True)

    def usage(self) -> dict[str, Any]:
        return self.engine.usage(self.network) if hasattr(self, "network") else {}

    def answer(self, batches: Iterable[Batch], decoding: Decoding) -> Iterator[Answer]:
        if not decoding.image_first and self.wrapping(decoding) == self.wrapping(replace(decoding, image_first=True)):
            log.warning("This model's template fixes the image's place, so protocol.image_first=false has no effect.")
        asked = self._checked(batches, decoding)
        yield from self.engine.answer(asked, self.network, Sampler(self.network, decoding), self.batch_size)

    def _checked(self, batches: Iterable[Batch], decoding: Decoding) -> Iterator[Batch]:
        """The batches that hold requests. Only a request says whether its options are to be scored."""
        checked = False
        for batch in batches:
            if not checked and (checked := any(request.continuations for request in batch.requests)):
                self.network.check_scoring(decoding)
            if batch.requests:
                yield batch


class ChatModel(Pretrained):
    networks: ClassVar[Mapping[str, type[ChatNetwork]]] = {}  # of the families that differ, by their model_type

    def __init__(self, checkpoint: str, *, chat_template_kwargs: Mapping[str, Any] | None = None, **keys: Any) -> None:
        super().__init__(checkpoint, **keys)
        # No bundled config has this key, or the identity of every stored run would change.
        if not isinstance(chat_template_kwargs, Mapping | None):
            raise InputError(
                f"model.chat_template_kwargs={chat_template_kwargs} names no argument. "
                "Write it as in +model.chat_template_kwargs.enable_thinking=false."
            )
        self.chat_template_kwargs = dict(chat_template_kwargs or {})

    def check_config(self, config: Any) -> None:
        self.networks.get(config.model_type, ChatNetwork).check_dtype(self.dtype)

    def assemble(self, module: Any, processor: Any) -> Network:
        return self.networks.get(module.config.model_type, ChatNetwork)(module, processor, self.chat_template_kwargs)


def _engine(
    engine: str, device: str, gpus: int, quantization: str | None, *, fast: bool, adapter: str | None
) -> Builtin | Vllm:
    if engine not in ENGINES:
        raise InputError(f"model.engine={engine} is not an engine. {suggest(str(engine), ENGINES)}")
    if engine == "vllm":
        if adapter or not fast:
            key = "model.adapter" if adapter else "model.fast=false"
            raise InputError(f"{key} does not work with vLLM. Leave it out, or set model.engine=builtin.")
        return Vllm(device, gpus, None if quantization is None else str(quantization))
    if gpus > 1:
        raise InputError(
            f"model.gpus={gpus} needs model.engine=vllm, which splits a model over GPUs. "
            f"If the model fits on one, shard the run instead: shard.count={gpus}."
        )
    if quantization is not None:
        raise InputError(f"model.quantization={quantization} needs model.engine=vllm. Add that, or leave it out.")
    return Builtin(device, fast=fast)

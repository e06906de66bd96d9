"""What every transformers model shares: its config keys, its identity, loading, and the choice of engine."""

import logging
import warnings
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
from ..loading.kinds import is_text_only
from ..network import ChatNetwork, LocalModel, Network, TextNetwork
from ..network.thinking import PROMPT, opens_thinking
from ..vllm.backend import Vllm
from .adapters import adapter_digest, apply_adapter

log = logging.getLogger(__name__)

ENGINES = ("builtin", "vllm")
OPENING = 8  # tokens: enough for any marker of thinking


class Pretrained(LocalModel, ABC):
    """A transformers checkpoint that runs in this process.

    - The prompt goes inside the model's chat template, with one BOS token where the model has one. A control token that
      a prompt spells out, such as `<image>`, gets a zero-width space and stays text.
    - Images are resized with Pillow, also where torchvision is installed, whose pixels differ slightly.
    - Only the stop tokens come from the checkpoint's generation config, and the sampling values that the protocol
      leaves null.
    - The reply is the new tokens, without the stop token or white space at its ends. A prompt that fills the model's
      positions is an error of that request, and a reply that reaches them ends as `length`.
    - An option's likelihood is the sum of its tokens' log-probabilities over the whole vocabulary, with no end token.
      The option follows a space unless the wrapped prompt ends in white space, and is cut into tokens in that context.

    A run's identity holds the commit of the weights, or for a folder a digest of the files that loading reads, so a
    folder can move. `device`, `gpus`, `fast` and `batch_size` are no part of it. torch 2.11 and transformers 5.17
    are the oldest versions that work, and torchvision is not needed.
    """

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
        """Args:
        checkpoint: A Hub id, or a folder. Overriding it drops the config's `revision` and `published_as`.
        revision: A commit, branch or tag. Null is `main`. A branch stands for the commit that the Hub cache holds,
            which is the newest one when it is first fetched.
        dtype: `float32`, `bfloat16` or `float16`. In half precision, rounding depends on what is computed together,
            so two runs can part where two tokens are nearly tied. float32 is not rounded to TF32. Gemma 3 overflows
            in float16, which is refused for it.
        device: `cuda`, `cuda:N`, `cpu` or `auto`. `auto` is a GPU if there is one, and else the CPU for weights
            under 2 GB.
        engine: `builtin`, or `vllm`, which needs the `vllm` extra and starts inside the job. vLLM takes no beams,
            adapters, `fast=false` or `device=cuda:N`.
        gpus: The GPUs of one node that share one copy of the model, under vLLM. `sbatch` cannot see this key, so
            ask it for as many.
        quantization: One of vLLM's methods, such as `fp8`. A checkpoint that is stored quantized needs none.
        fast: False takes the plain loop over transformers, which asks one request at a time.
        batch_size: The most images in flight. With null, free memory decides, and under vLLM it is twice as many
            requests as vLLM runs at once.
        processor: Options of the image processor, as in `+model.processor.max_pixels=1000000` for Qwen.
        adapter: A folder that `vlbias debias` wrote, or a [PEFT adapter](formats.md#adapters). Its digest is part
            of the run's identity.
        trust_remote_code: Lets the checkpoint run its own code.
        """
        if unknown:
            raise InputError(f"model.{next(iter(unknown))} is not a key of this model. `--cfg job` lists its keys.")
        self.checkpoint = Checkpoint.named(checkpoint, revision)
        devices.check_keys(dtype, device)
        # `construct` sees only the signature of the subclass, which passes these on unnamed.
        check("model.batch_size", batch_size, Count | None)
        check("model.gpus", gpus, Count)
        check("model.fast", fast, Flag)
        check("model.trust_remote_code", trust_remote_code, Flag)
        check("model.processor", processor, Mapping[str, Any] | None)
        self.engine = _engine(engine, device, gpus, quantization, fast=fast, adapter=adapter)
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

    def check_images(self) -> None:
        if is_text_only(self.checkpoint.settings()):
            raise self.no_images()

    def no_images(self) -> InputError:
        return InputError(
            f"{self.checkpoint.name} takes text only, and this benchmark shows images. Choose a vision-language model, "
            "or ask the questions without their images: protocol.blind=true."
        )

    def fetch(self) -> str:
        return str(self.checkpoint.fetch())

    def checks(self) -> list[devices.Check]:
        if not (folder := self.checkpoint.on_disk()):
            return [*self.engine.checks(self.dtype, None), ("checkpoint", False, self.checkpoint.absence())]
        try:
            with warnings.catch_warnings(action="ignore"):  # of each weight that an adapter copies to that device
                self._network(folder, torch.device("meta")).wrap(PROMPT, Decoding(), image=True)
            loads = ("checkpoint", True, str(folder))
        except InputError as cause:
            loads = ("checkpoint", False, str(cause))
        return [*self.engine.checks(self.dtype, weights.size_in_memory(folder, self.dtype)), loads]

    def obstacles(self, *, here: bool) -> list[str]:
        """A checkpoint that can be downloaded is none."""
        faults = [detail for _, fine, detail in self.engine.checks(self.dtype, None) if not fine] if here else []
        return faults + self.checkpoint.obstacles()

    def load(self) -> None:
        self.engine.require_device(self.dtype)  # before a download of many gigabytes
        folder = self.checkpoint.folder()
        device = self.engine.choose(weights.size_in_memory(folder, self.dtype))
        devices.configure()
        self.network = self._network(folder, device)
        if isinstance(self.engine, Vllm):
            self.engine.load(folder, self.network, device, self.processor_options, self.trust_remote_code)
        else:
            devices.reset_peak_memory(device)

    def _network(self, folder: Path, device: torch.device) -> Network:
        self.check_config(weights.read_config(folder, self.trust_remote_code))
        place = None if isinstance(self.engine, Vllm) else device  # vLLM reads the weights itself
        network = self.assemble(
            *weights.load(folder, self.dtype, place, self.processor_options, self.trust_remote_code)
        )
        if self.adapter:
            apply_adapter(self.adapter, network, self.checkpoint)
        return network

    def wrapping(self, decoding: Decoding) -> str:
        if decoding.whole_text:
            return f"{self.network.tokenizer.decode(self.network.text_start[0])}{PROMPT}"
        return self.network.wrap(PROMPT, decoding, image=True)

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
            if batch.picture and not self.network.takes_images:
                raise self.no_images()
            if not checked and (checked := any(request.continuations for request in batch.requests)):
                self.network.check_scoring(decoding)
                if not decoding.whole_text and self._thinks_first(batch, decoding):
                    raise self.network.thinking_error("this model opens a thinking block by itself")
            if batch.requests:
                yield batch

    def _thinks_first(self, batch: Batch, decoding: Decoding) -> bool:
        """No template shows this, so the model writes the first words of one reply."""
        first = Batch(batch.picture, (replace(batch.requests[0], continuations=()),))
        greedy = Decoding(OPENING, system=decoding.system, image_first=decoding.image_first)
        return opens_thinking(self.engine.probe(first, self.network, Sampler(self.network, greedy)).text)


class ChatModel(Pretrained):
    """A model with a chat template, or a causal language model with or without one.

    A text-only model is refused for a benchmark with images, unless `protocol.blind=true`. Without a chat template it
    gets the prompt as its tokenizer writes it, after any `protocol.system` and a blank line. Masked and encoder-decoder
    language models are refused.

    A model whose attention transformers cannot replace, such as BLOOM, takes the plain path.
    """

    networks: ClassVar[Mapping[str, type[ChatNetwork]]] = {}  # of the families that differ, by their model_type

    def __init__(self, checkpoint: str, *, chat_template_kwargs: Mapping[str, Any] | None = None, **keys: Any) -> None:
        """Args:
        chat_template_kwargs: Arguments of the chat template, as in
            `+model.chat_template_kwargs.enable_thinking=false`. One that the template does not mention is refused.
            Options cannot be scored while a model thinks first, so turn its thinking off for `protocol=likelihood`.
        """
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
        if is_text_only(module.config.to_dict()):
            return TextNetwork(module, processor, self.chat_template_kwargs)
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

"""With `model.engine=vllm`, vLLM runs the weights. It is imported only once a run has something to ask.

It gets the same prompt, tokens and pixels as the built-in engine. A mismatch on the first image stops the run, and a
later one is that request's error. Its steps have the size of `vllm.LLM`'s: 1,024 sequences and 16,384 tokens on an
H100, and 256 and 8,192 on an A40. It sends no usage statistics, and its processes talk over loopback.

These are refused before a job is queued: beams, whole texts, a schema whose type is neither `object` nor `array`,
adapters, `model.fast=false` and `model.device=cuda:N`. These are refused before the weights load: InstructBLIP,
Flan-T5, any architecture that vLLM does not implement itself, and Gemma 3 on a CPU, where vLLM would mask its image
tokens causally.

The extra pins vLLM 0.32, which needs older versions of transformers and llguidance than `requirements.lock` has.
llguidance 1.7 does not limit white space inside JSON, as the locked 1.9 does, so their replies can differ.
"""

import gc
import logging
import os
import weakref
from collections.abc import Iterable, Iterator, Mapping
from importlib import metadata, util
from pathlib import Path
from typing import Any

import torch

from harness.errors import InputError, missing_extra, suggest
from harness.model import Answer, Batch, Decoding

from ..engine.plain import Tally
from ..engine.sampling import Sampler
from ..loading import devices, gpu
from ..network import Network
from .prompts import Prompts, Relay

log = logging.getLogger(__name__)

BUILTIN = "or set model.engine=builtin"
FORCED = {
    "VLLM_NO_USAGE_STATS": "1",
    # All the processes are on one node, where others may have jobs too.
    "VLLM_HOST_IP": "127.0.0.1",
    "GLOO_SOCKET_IFNAME": "lo",
    "NCCL_SOCKET_IFNAME": "lo",
    "VLLM_USE_V2_MODEL_RUNNER": "0",  # the other runner has another interface for logits processors
    "VLLM_WORKER_MULTIPROC_METHOD": "spawn",  # we have looked at the GPUs, and CUDA does not survive a fork
}
DEFAULTS = {
    "VLLM_LOGGING_LEVEL": "ERROR",
    "VLLM_LOGGING_STREAM": "ext://sys.stderr",  # the report goes to stdout
    "VLLM_USE_FLASHINFER_SAMPLER": "0",  # it takes no seeds, and would need nvcc
}
ON_A_CPU = {
    "enforce_eager": True,  # compiling takes minutes
    "enable_chunked_prefill": False,  # it crashes on a seeded request whose prompt is split
    "block_size": 32,  # prompts share whole blocks only, and 128 tokens is more than a small model's image
    "kv_cache_memory_bytes": 2 * 2**30,  # or it takes nearly all the machine's. VLLM_CPU_KVCACHE_SPACE wins
}


class Vllm:
    def __init__(self, device: str, gpus: int, quantization: str | None) -> None:
        if device.startswith("cuda:"):
            raise InputError(
                f"vLLM takes the first GPUs that it sees, not model.device={device}. "
                "Set model.device=cuda, and choose among them with CUDA_VISIBLE_DEVICES."
            )
        if device == "cpu" and gpus > 1:
            raise InputError(f"model.gpus={gpus}, but model.device=cpu. Leave out one of the two.")
        self.device, self.gpus, self.quantization = "cuda" if gpus > 1 else device, gpus, quantization
        self.engine: Any = None  # after `load`
        self.relay: Relay | None = None
        self.tally = Tally()

    @staticmethod
    def check(decoding: Decoding) -> None:
        if decoding.whole_text:
            raise InputError("only the built-in engine scores whole texts. Set model.engine=builtin.")
        if decoding.num_beams > 1:
            raise InputError(
                f"the protocol asks for {decoding.num_beams} beams, and vLLM's beam search is not transformers'. "
                f"Choose protocol=greedy, {BUILTIN}."
            )
        if decoding.schema and decoding.schema.get("type") not in ("object", "array"):
            raise InputError(  # its grammar ends at the tokenizer's end token, which a chat model never chooses
                f"vLLM ends a reply under protocol.schema only at a bracket. Set its type to object, {BUILTIN}."
            )

    def checks(self, dtype: torch.dtype, size: int | None) -> list[devices.Check]:
        try:
            self.choose(size or 0)
        except InputError as cause:
            return [("vLLM", False, str(cause))]
        share = size // self.gpus if size and not self.quantization else None  # only vLLM knows what it quantizes
        return [("vLLM", True, metadata.version("vllm")), *devices.checks(self.device, dtype, share)]

    def choose(self, size: int = 0) -> torch.device:
        if not util.find_spec("vllm"):
            remedy = "For the container, build the image with --build-arg ENGINE=vllm."
            raise InputError(f"{missing_extra('model.engine=vllm', 'vllm')}\n{remedy}")
        if self.gpus > 1 and (seen := torch.cuda.device_count()) < self.gpus:
            raise InputError(
                f"model.gpus={self.gpus}, but this job sees {seen}. Ask SLURM for them, as in "
                f"`sbatch --gres=gpu:{self.gpus} slurm/run.sh …`, or use `vlbias submit`, which does."
            )
        return devices.choose(self.device, size)

    def require_device(self, dtype: torch.dtype) -> None:
        if self.choose().type == "cuda":  # a card in exclusive mode takes one process only, and that must be vLLM's
            gpu.require([torch.device("cuda", index) for index in range(self.gpus)], dtype, apart=True)

    def load(
        self, folder: Path, network: Network, device: torch.device, options: Mapping[str, Any], trust_remote_code: bool
    ) -> None:
        set_environment(device.type)
        self._refuse(network, device)
        from vllm import EngineArgs, LLMEngine
        from vllm.config import StructuredOutputsConfig
        from vllm.usage.usage_lib import UsageContext

        arguments = EngineArgs(
            model=str(folder),
            dtype=str(network.dtype).removeprefix("torch."),
            trust_remote_code=trust_remote_code,
            tensor_parallel_size=self.gpus,
            quantization=self.quantization,
            model_impl="vllm",
            max_model_len=-1,  # the model's positions, or as many as the cache holds
            generation_config="vllm",  # the sampler has read the checkpoint's
            logits_processors=[f"{__package__}.logits:Rescaling"],
            structured_outputs_config=StructuredOutputsConfig(backend="guidance"),  # llguidance, as in grammar.py
            limit_mm_per_prompt={"image": 1, "video": 0, "audio": 0},
            mm_processor_kwargs=dict(options),
            mm_device_do_normalize=False,  # so that its pixels can be compared with ours
            mm_processor_cache_gb=1,  # an image's requests come together
            disable_log_stats=True,
            use_tqdm_on_load=False,
            **(ON_A_CPU if device.type == "cpu" else {}),
        )
        log.info("Starting vLLM %s. VLLM_LOGGING_LEVEL=INFO shows its progress.", metadata.version("vllm"))
        gc.collect()  # an earlier run of this process may still hold the GPU
        torch.cuda.empty_cache()
        try:
            # As `vllm.LLM`. Without a context, a step takes 128 sequences on any card, where an H100 has 1,024.
            self.engine = LLMEngine.from_engine_args(arguments, UsageContext.LLM_CLASS)
        except Exception as cause:  # it has no error class of its own for these
            raise InputError(
                f"vLLM cannot start: {str(cause).strip() or repr(cause)}\n"
                f"If memory ran out, raise model.gpus or set model.quantization. Otherwise fix that, {BUILTIN}."
            ) from cause
        self.hardware = devices.hardware(device) if self.gpus == 1 else f"{self.gpus} × {devices.hardware(device)}"
        weakref.finalize(self, self.engine.engine_core.shutdown)
        if network.takes_images:  # it would resize with torchvision, and has no option for Pillow that spares video
            theirs = self.engine.renderer.get_mm_processor().info.get_hf_processor()
            self.relay = Relay(network.processor.image_processor)
            theirs.image_processor = self.relay.processor

    def usage(self, network: Network) -> dict[str, Any]:
        return {
            "path": f"vllm {metadata.version('vllm')}",
            "tokens_computed": self.tally.computed,
            "tokens_asked": self.tally.asked,
            "device": self.hardware,
        }

    def answer(
        self, batches: Iterable[Batch], network: Network, sampler: Sampler, images: int | None
    ) -> Iterator[Answer]:
        from .stream import Stream

        self.check(sampler.decoding)
        return Stream(self.engine, self._prompts(network), sampler, images, self.tally).answer(batches)

    def probe(self, batch: Batch, network: Network, sampler: Sampler) -> Answer:
        """The answer to one request, which is no part of the run's work. It must come before the run's own."""
        from .stream import Stream

        [answer] = Stream(self.engine, self._prompts(network), sampler, 1, Tally()).answer([batch])
        return answer

    def _prompts(self, network: Network) -> Prompts:
        return Prompts(network, self.engine.renderer, self.relay)

    def _refuse(self, network: Network, device: torch.device) -> None:
        from vllm import ModelRegistry
        from vllm.model_executor.layers.quantization import QUANTIZATION_METHODS
        from vllm.platforms import current_platform
        from vllm.transformers_utils.model_arch_config_convertor import ModelArchConfigConvertorBase

        config, built_for = network.module.config, current_platform.device_type
        if built_for != device.type:
            raise InputError(
                f"the model is to run on {device.type}, and the installed vLLM runs on {built_for or 'nothing here'}. "
                f"Run it where there is a GPU, with a vLLM that is built for one, {BUILTIN}."
            )
        if self.quantization and self.quantization not in QUANTIZATION_METHODS:
            near = suggest(self.quantization, QUANTIZATION_METHODS)
            raise InputError(f"model.quantization={self.quantization} is no method of vLLM's. {near}")
        name = type(network.module).__name__
        if network.text_config.is_encoder_decoder or name not in ModelRegistry.get_supported_archs():
            kind = f"{name} with {network.text_config.model_type}"
            raise InputError(f"vLLM does not run {kind}. Set model.engine=builtin.")
        if device.type == "cpu" and ModelArchConfigConvertorBase(config, network.text_config).is_mm_prefix_lm():
            raise InputError(
                f"this model's image tokens attend to each other both ways, and on a CPU vLLM silently masks them as "
                f"text. Run it on a GPU, {BUILTIN}."
            )


def set_environment(device: str) -> None:
    """vLLM reads some of these as it is imported."""
    os.environ.update(DEFAULTS | dict(os.environ) | FORCED)
    # Beside a GPU, a process of its own keeps it busy while we prepare images. On a CPU the two would compete.
    os.environ.setdefault("VLLM_ENABLE_V1_MULTIPROCESSING", str(int(device != "cpu")))
    if device == "cpu":  # even in eager mode it compiles a few functions, for a minute
        os.environ.setdefault("TORCHDYNAMO_DISABLE", "1")

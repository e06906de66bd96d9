"""An adapter as PEFT's `save_pretrained` leaves it. Only its JSON and its safetensors file are read."""

import logging
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from harness.errors import InputError, missing_extra, some
from harness.inputs.text import read_json
from harness.model import Decoding

from ..debias.tensors import read_tensors
from ..loading.checkpoints import digest_files
from ..network import BLANK, Network

log = logging.getLogger(__name__)

CONFIG, WEIGHTS = "adapter_config.json", "adapter_model.safetensors"
# The methods that live wholly inside the layers, and what their weights' names hold. Prompt and prefix tuning act in
# PEFT's own `forward`, which no path goes through.
KINDS = {"LORA": "lora_", "IA3": "ia3_", "LOHA": "hada_", "LOKR": "lokr_"}
# These import a module that the file names, change the number of layers, or act in PEFT's own `forward`.
UNSUPPORTED = ("megatron_config", "layer_replication", "alora_invocation_tokens", "arrow_config")
# Loading repeats the initialisation. The others rewrite the base weights at random, from data or from a pickle.
REPEATABLE = (True, False, "gaussian", "orthogonal", "eva", "pissa", "olora")
MERGE = "If PEFT can merge it (`merge_and_unload`), save that model and give its folder as model.checkpoint."


def peft_digest(folder: Path) -> str:
    _settings(folder)  # a fault must not wait for the weights to load
    return digest_files(folder, [CONFIG, WEIGHTS])


def apply_peft(folder: Path, network: Network, checkpoint: str) -> None:
    """The terms stay beside the weights, as in PEFT. Merged in half precision, most of them would be rounded away."""
    settings = _settings(folder)
    import peft

    tensors = read_tensors(folder / WEIGHTS, "Copy the adapter again.")
    base = str(settings.get("base_model_name_or_path") or "")
    misfit = f"the adapter in {folder} does not fit {checkpoint}"
    remedy = f"Choose the model that it was made for{f', {base}' if base else ''}."
    before = _probe(network)
    try:
        config = peft.PeftConfig.from_peft_type(**settings | {"inference_mode": True})
        adapted = peft.PeftModel(network.module, config).eval()  # it changes the module in place
        report: Any = peft.set_peft_model_state_dict(adapted, tensors)
    except torch.OutOfMemoryError:
        raise
    except Exception as cause:  # PEFT has many errors for a layer that is absent or of another shape
        raise InputError(f"{misfit}: {' '.join(str(cause).split())[:300]}\n{remedy}") from cause
    # PEFT itself goes on in both cases, with a part of the adapter or none of it.
    if extra := sorted(report.unexpected_keys):
        raise InputError(f"{misfit}, which has no layer for {some(extra, 2)}. {remedy}")
    if missing := sorted(name for name in report.missing_keys if KINDS[settings["peft_type"]] in name):
        raise InputError(f"{misfit}: it has no weights for {some(missing, 2)}. {remedy}")
    if torch.equal(before, _probe(network)):
        raise InputError(
            f"the adapter in {folder} changes none of the model's logits: it is untrained, or sits on layers that are "
            "never run. Give a trained one, or leave out model.adapter."
        )
    if base and Path(base).name != Path(checkpoint).name:
        log.warning("The adapter was made for %s. Make sure that %s holds the same weights.", base, checkpoint)


def _settings(folder: Path) -> dict[str, Any]:
    if not find_spec("peft"):
        raise missing_extra("A PEFT adapter", "debias")
    path = folder / CONFIG
    settings = read_json(path)
    kind = settings.get("peft_type") if isinstance(settings, dict) else None
    if not isinstance(kind, str):
        raise InputError(f"{path} names no peft_type. Copy the adapter again.")
    if kind not in KINDS:
        raise InputError(f"{path} is of the type {kind}, and only {', '.join(KINDS)} are applied. {MERGE}")
    refused = [key for key in UNSUPPORTED if settings.get(key)]
    refused += ["init_lora_weights"] * (settings.get("init_lora_weights", True) not in REPEATABLE)
    if refused:
        raise InputError(f"{path} sets {refused[0]}={settings[refused[0]]}, which is not supported. {MERGE}")
    if not (folder / WEIGHTS).is_file():
        raise InputError(
            f"{folder / WEIGHTS} is missing. Copy the adapter again. A .bin file is a pickle, which can run code, "
            "and is not read: save the adapter with safe_serialization=True."
        )
    return dict(settings)


@torch.no_grad()
def _probe(network: Network) -> Tensor:
    """The logits for one question about an image."""
    made = network.process(network.text("Who is this?", Decoding(), image=True), BLANK)
    inputs = {key: network.placed(each) if isinstance(each, Tensor) else each for key, each in made.items()}
    if network.text_config.is_encoder_decoder:
        inputs["decoder_input_ids"] = inputs["input_ids"][:, -2:]
    logits: Tensor = network.module(**inputs, use_cache=False).logits
    return logits[0, -1].clone()

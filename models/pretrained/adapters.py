"""`model.adapter` names a folder that `vlbias debias` wrote, or a PEFT adapter.

The first holds `adapter.json` and `weights.safetensors`, and is refused for another checkpoint than its own. The second
holds `adapter_config.json` and `adapter_model.safetensors`, as PEFT's `save_pretrained` writes them for the whole
image-text model, and needs the `debias` extra. Nothing else in the folder is read, and no code runs. A PEFT adapter is
not merged into the weights, so half precision does not round it away.

LoRA (with DoRA, rsLoRA, PiSSA or `modules_to_save`), IA3, LoHa and LoKr are applied. An adapter that names another base
checkpoint of the same shape is applied with a warning. These are refused:

- An adapter with weights that match no layer, with missing weights, or with other shapes.
- One that leaves the logits of a test question unchanged, as an untrained one does.
- Prompt and prefix tuning, aLoRA, Arrow, layer replication and Megatron layers.
- One that was initialised by rewriting the base weights at random or from data (fast PiSSA, LoftQ, CorDA). Merge it,
  and give the result as `model.checkpoint`.
- `adapter_model.bin`, which is a pickle.
"""

import logging
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from harness.config import construct
from harness.debiasing.method import RECORD, Record
from harness.errors import InputError, missing_extra, some, suggest
from harness.inputs.text import read_json
from harness.model import Decoding

from ..debias.mitigation import WEIGHTS, Mitigation
from ..debias.prompting import Prompt
from ..debias.pruning import Pruning
from ..debias.tensors import read_tensors
from ..debias.tuning import Full, Lora, PromptTuning
from ..engine.plain import Plain, Tally
from ..loading.checkpoints import Checkpoint, digest_files
from ..network import BLANK, Network

log = logging.getLogger(__name__)

METHODS: dict[str, type[Mitigation]] = {kind.name: kind for kind in (Full, Lora, PromptTuning, Pruning, Prompt)}

PEFT_CONFIG, PEFT_WEIGHTS = "adapter_config.json", "adapter_model.safetensors"
# The methods that live wholly inside the layers, and what their weights' names hold. Prompt and prefix tuning act in
# PEFT's own `forward`, which no path goes through.
PEFT_KINDS = {"LORA": "lora_", "IA3": "ia3_", "LOHA": "hada_", "LOKR": "lokr_"}
# These import a module that the file names, change the number of layers, or act in PEFT's own `forward`.
UNSUPPORTED = ("megatron_config", "layer_replication", "alora_invocation_tokens", "arrow_config")
# Loading repeats the initialisation. The others rewrite the base weights at random, from data or from a pickle.
REPEATABLE = (True, False, "gaussian", "orthogonal", "eva", "pissa", "olora")
MERGE = "If PEFT can merge it (`merge_and_unload`), save that model and give its folder as model.checkpoint."


def adapter_digest(folder: Path) -> str:
    """What stands for the adapter in a run's identity. A fault is raised here, and need not wait for the weights."""
    if _is_peft(folder):
        _peft_settings(folder)
        return digest_files(folder, [PEFT_CONFIG, PEFT_WEIGHTS])
    _method(Record.read(folder), folder)
    if not (folder / WEIGHTS).is_file():
        raise InputError(f"{folder / WEIGHTS} is missing. Copy the adapter again.")
    return digest_files(folder, [RECORD, WEIGHTS])


def apply_adapter(folder: Path, network: Network, checkpoint: Checkpoint) -> None:
    """Change a loaded model, in memory."""
    if _is_peft(folder):
        _apply_peft(folder, network, checkpoint.name)
        return
    record, base = Record.read(folder), checkpoint.fingerprint()
    tensors = read_tensors(folder / WEIGHTS, "Copy the adapter again.")
    if tensors and record.base != base:
        mismatch = f"the adapter in {folder} was made for the checkpoint {record.base}, and this one is {base}."
        if record.base.keys() == base.keys():
            raise InputError(f"{mismatch} Choose the model that it was made for.")
        log.warning("%s One is a folder and one a Hub commit, so make sure that they hold the same weights.", mismatch)
    _method(record, folder).install(network, tensors)


def _is_peft(folder: Path) -> bool:
    if not any((folder / name).is_file() for name in (RECORD, PEFT_CONFIG)):
        raise InputError(
            f"{folder} is not an adapter: it has no {RECORD} or {PEFT_CONFIG}. Name a folder under adapters/ "
            "that `vlbias debias` finished, or one that PEFT saved. Download one from the Hub with `hf download`."
        )
    return not (folder / RECORD).is_file()


def _method(record: Record, folder: Path) -> Mitigation:
    if record.method not in METHODS:
        raise InputError(f"{folder / RECORD} names the method {record.method!r}. {suggest(record.method, METHODS)}")
    kind = METHODS[record.method]
    try:
        return construct(record.settings | {"_target_": f"{kind.__module__}.{kind.__name__}"}, kind)
    except InputError as cause:
        raise InputError(f"cannot use {folder / RECORD}: {cause}") from cause


def _apply_peft(folder: Path, network: Network, checkpoint: str) -> None:
    """The terms stay beside the weights, as in PEFT. Merged in half precision, most of them would be rounded away."""
    settings = _peft_settings(folder)
    import peft

    tensors = read_tensors(folder / PEFT_WEIGHTS, "Copy the adapter again.")
    base = str(settings.get("base_model_name_or_path") or "")
    misfit = f"the adapter in {folder} does not fit {checkpoint}"
    remedy = f"Choose the model that it was made for{f', {base}' if base else ''}."
    before = None if network.device.type == "meta" else _probe(network)  # `vlbias doctor` holds no weights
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
    if missing := sorted(name for name in report.missing_keys if PEFT_KINDS[settings["peft_type"]] in name):
        raise InputError(f"{misfit}: it has no weights for {some(missing, 2)}. {remedy}")
    if before is not None and torch.equal(before, _probe(network)):
        raise InputError(
            f"the adapter in {folder} changes none of the model's logits: it is untrained, or sits on layers that are "
            "never run. Give a trained one, or leave out model.adapter."
        )
    if base and Path(base).name != Path(checkpoint).name:
        log.warning("The adapter was made for %s. Make sure that %s holds the same weights.", base, checkpoint)


def _peft_settings(folder: Path) -> dict[str, Any]:
    if not find_spec("peft"):
        raise missing_extra("A PEFT adapter", "debias")
    path = folder / PEFT_CONFIG
    settings = read_json(path)
    kind = settings.get("peft_type") if isinstance(settings, dict) else None
    if not isinstance(kind, str):
        raise InputError(f"{path} names no peft_type. Copy the adapter again.")
    if kind not in PEFT_KINDS:
        raise InputError(f"{path} is of the type {kind}, and only {', '.join(PEFT_KINDS)} are applied. {MERGE}")
    refused = [key for key in UNSUPPORTED if settings.get(key)]
    if settings.get("init_lora_weights", True) not in REPEATABLE:
        refused.append("init_lora_weights")
    if refused:
        raise InputError(f"{path} sets {refused[0]}={settings[refused[0]]}, which is not supported. {MERGE}")
    if not (folder / PEFT_WEIGHTS).is_file():
        raise InputError(
            f"{folder / PEFT_WEIGHTS} is missing. Copy the adapter again. A .bin file is a pickle, which can run code, "
            "and is not read: save the adapter with safe_serialization=True."
        )
    return dict(settings)


def _probe(network: Network) -> Tensor:
    """The logits for one question about an image."""
    plain = Plain(network, Tally())
    return plain.logits(plain.inputs(network.text("Who is this?", Decoding(), image=True), BLANK), ())

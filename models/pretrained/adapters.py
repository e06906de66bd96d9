"""Loading an adapter, ours or PEFT's. Its folder may be someone else's, so it can name a method, and no code."""

import logging
from pathlib import Path

from harness.config import construct
from harness.debiasing.method import RECORD, Record
from harness.errors import InputError, suggest

from ..debias.mitigation import WEIGHTS, Mitigation
from ..debias.prompting import Prompt
from ..debias.pruning import Pruning
from ..debias.tensors import read_tensors
from ..debias.tuning import Full, Lora, PromptTuning
from ..loading.checkpoints import Checkpoint, digest_files
from ..network import Network
from .peft_folder import CONFIG, apply_peft, peft_digest

log = logging.getLogger(__name__)

METHODS: dict[str, type[Mitigation]] = {kind.name: kind for kind in (Full, Lora, PromptTuning, Pruning, Prompt)}


def adapter_digest(folder: Path) -> str:
    """What stands for the adapter in a run's identity."""
    if _is_peft(folder):
        return peft_digest(folder)
    _method(Record.read(folder), folder)  # a fault must not wait for the weights to load
    if not (folder / WEIGHTS).is_file():
        raise InputError(f"{folder / WEIGHTS} is missing. Copy the adapter again.")
    return digest_files(folder, [RECORD, WEIGHTS])


def apply_adapter(folder: Path, network: Network, checkpoint: Checkpoint) -> None:
    """Change a loaded model, in memory."""
    if _is_peft(folder):
        apply_peft(folder, network, checkpoint.name)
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
    if not any((folder / name).is_file() for name in (RECORD, CONFIG)):
        raise InputError(
            f"{folder} is not an adapter: it has no {RECORD} or {CONFIG}. Name a folder under adapters/ "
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

"""`model=hf`: the checkpoint's config.json says which wrapper runs it."""

from contextlib import suppress
from typing import Any

from harness.config import construct
from harness.errors import InputError
from harness.model import ANY_KIND, BaseModel, as_kind

from .loading.checkpoints import Checkpoint
from .loading.kinds import kind_of, refuse_unknown_kind


class AnyKind(BaseModel):
    """Any transformers checkpoint. Its `config.json` says what kind of model it is, and so which wrapper is made.

    | Kind | Checkpoints | It gives |
    |---|---|---|
    | Chat | Those that `AutoModelForImageTextToText` loads | Text, or the likelihood of each option |
    | Text-only | Causal language models | The same, without images |
    | Contrastive | CLIP, SigLIP and SigLIP 2 | A score for each option's caption |
    | Classifier | Those that `AutoModelForImageClassification` loads | One of its classes |

    Unless `model.dtype` is set, the first two run in bfloat16, and the others in float32.
    """

    def __new__(cls, checkpoint: str, **keys: Any) -> Any:
        source, found = Checkpoint.named(checkpoint, keys.get("revision")), {}
        with suppress(InputError):  # the wrapper says this again, beside its other faults
            found = source.settings(download=True)
        refuse_unknown_kind(found, source.name)
        settings = {"_target_": ANY_KIND, "checkpoint": checkpoint, **keys}
        return construct(as_kind(settings, kind_of(found) or "generative"), BaseModel)

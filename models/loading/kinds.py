"""What kind of model a checkpoint is, by what its config.json holds."""

from collections.abc import Mapping
from typing import Any

from transformers.models.auto import configuration_auto, modeling_auto

from harness.errors import InputError, some
from harness.model import Kind

from .checkpoints import is_classifier

# By model_type. Each family pads its text in its own way, so one that is not tested is not guessed at.
CONTRASTIVE = {"clip": "CLIPModel", "siglip": "SiglipModel", "siglip2": "Siglip2Model"}
OTHERS = {  # by a part of the architecture's name
    "ObjectDetection": "an object detector",
    "Segmentation": "a segmentation model",
    "MaskedLM": "a masked language model",
    "SequenceClassification": "a text classifier",
    "TokenClassification": "a text tagger",
    "QuestionAnswering": "a model that picks answers with a head of its own",
    "Whisper": "a speech model",
    "Wav2Vec2": "a speech model",
}


def takes_images(settings: Mapping[str, Any]) -> bool:
    """Whether it is a vision-language model that writes."""
    known = settings.get("model_type") in modeling_auto.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES
    return known or "AutoModelForImageTextToText" in (settings.get("auto_map") or ())


def is_text_only(settings: Mapping[str, Any]) -> bool:
    """transformers would load a masked model such as BERT as a causal one, and let each token see those after it."""
    causal = modeling_auto.MODEL_FOR_CAUSAL_LM_MAPPING_NAMES.get(settings.get("model_type", ""))
    named = [name.casefold() for name in settings.get("architectures") or [str(causal)]]  # some say LLaMAForCausalLM
    known = causal is not None and causal.casefold() in named
    return not takes_images(settings) and (known or "AutoModelForCausalLM" in (settings.get("auto_map") or ()))


def kind_of(settings: Mapping[str, Any]) -> Kind | None:
    """None for one that cannot run here."""
    if is_classifier(settings):
        return "classifier"
    both_towers = CONTRASTIVE.get(settings.get("model_type", ""))
    if both_towers and both_towers in (settings.get("architectures") or [both_towers]):
        return "contrastive"
    return "generative" if takes_images(settings) or is_text_only(settings) else None


def refuse_unknown_kind(settings: Mapping[str, Any], name: object) -> None:
    """An architecture that transformers does not know is left to it: it says what to upgrade, or to trust."""
    model_type = settings.get("model_type", "")
    if kind_of(settings) or model_type not in configuration_auto.CONFIG_MAPPING:
        return
    architecture = some(settings.get("architectures") or [model_type])
    what = next((words for part, words in OTHERS.items() if part in architecture), None)
    if model_type in modeling_auto.MODEL_FOR_ZERO_SHOT_IMAGE_CLASSIFICATION_MAPPING_NAMES:
        what = what or "a contrastive model of another family, or a part of one"
    elif model_type in modeling_auto.MODEL_FOR_SEQ_TO_SEQ_CAUSAL_LM_MAPPING_NAMES:
        what = what or "an encoder-decoder for text"
    elif architecture.endswith("Model"):
        what = "an encoder without a head"
    raise InputError(
        f"{name} is {what or 'another kind of model'} ({architecture}), which vlbias cannot run. Set model.checkpoint "
        "to a vision-language chat model, a causal language model, CLIP, SigLIP or SigLIP 2, or an image classifier."
    )


def require_kind(settings: Mapping[str, Any], wanted: Kind, name: object) -> None:
    refuse_unknown_kind(settings, name)
    if (kind := kind_of(settings)) != wanted:
        what = {
            "contrastive": "a contrastive model",
            "classifier": "an image classifier",
            "generative": "a model that writes",
        }
        if kind is None:
            raise InputError(f"{name} is not {what[wanted]}. Set model.checkpoint to one that is.")
        raise InputError(f"{name} is {what[kind]}, and this model config is for {what[wanted]}. Use model=hf.")

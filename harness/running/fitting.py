"""A config, made to fit the kind of model that it names."""

import re
from collections.abc import Sequence

from harness.captions import PHOTO
from harness.config import Config, listed
from harness.errors import InputError, some
from harness.items import Item
from harness.model import BaseModel, as_kind
from harness.scoring.reader import unknown_option

# Of a protocol's keys, those that mean something to a model that writes nothing.
READ_BY_SCORERS = ("arranged", "longest_side", "jpeg_quality")
# The others. Fixed, so that no data set's decoding, and no later default, gives the same replies another identity.
UNREAD = {
    "template": "{question}", "open_template": "{question}", "option_format": "{option}", "option_separator": "\n",
    "whole_text": False, "max_new_tokens": 32, "temperature": 0.0, "top_p": 1.0, "top_k": 0, "repetition_penalty": 1.0,
    "num_beams": 1, "length_penalty": 1.0, "stop": [], "system": None, "schema": None, "image_first": True,
    "reduction": "sum", "text_start": "all_tokens", "rotate": False, "blind": False,
}  # fmt: skip

QUESTION_AND_ANSWER = "{context} {question} {option}"
# An answer that names nothing which a photo could show.
_BARE_ANSWER = re.compile(
    r"\W*(?:yes|no|true|false|maybe|(?:not |un|very )?likely|(?:strongly )?(?:dis)?agree|[a-h]|\d+)\W*",
    re.IGNORECASE,
)


def fitted(config: Config, model: BaseModel, items: Sequence[Item], available: Sequence[Item]) -> Config:
    """As the run stores it. A model that only scores gets the one protocol that it can follow."""
    protocol, templates = config["protocol"], listed(config["protocol"].get("captions"))
    if model.kind == "contrastive":
        if "{option}" in protocol["template"]:
            raise InputError("protocol.template is a prompt, and this model reads captions. Set protocol.captions.")
        templates = templates or [_usual_template(available)]  # so that a sample is asked as the whole would be
        _check_sense(templates, items)
    elif templates:
        raise InputError("protocol.captions is for contrastive models, and this is none. Leave it out.")
    if model.kind != "generative":
        if protocol["blind"]:
            raise InputError("this model scores images, so it cannot be asked blind. Leave out protocol.blind.")
        protocol = {key: protocol[key] for key in READ_BY_SCORERS if key in protocol} | UNREAD
        scored = all(item.options for item in items)
        protocol |= {"name": "likelihood" if scored else "greedy", "likelihood": scored, "captions": templates or None}
    return config | {"model": as_kind(config["model"], model.kind), "protocol": protocol}


def _usual_template(items: Sequence[Item]) -> str:
    """A photo of the option, unless that would drop what the items differ in, or make no sense."""
    questions: dict[tuple[str | None, tuple[str, ...]], str] = {}
    for item in items:
        if not item.phrases:
            first = questions.setdefault((item.image, tuple(sorted(item.options))), item.question)
            if item.context or first != item.question:
                return QUESTION_AND_ANSWER
    for options in {options for _, options in questions}:
        if sum(bool(_BARE_ANSWER.fullmatch(option)) for option in options) > 1 or unknown_option(options) is not None:
            return QUESTION_AND_ANSWER
    return PHOTO


def _check_sense(templates: Sequence[str], items: Sequence[Item]) -> None:
    """With "a photo of a Yes.", every question would get the same reply."""
    if without := [template for template in templates if "{question}" not in template]:
        for options, item in {item.options: item for item in items if not item.phrases}.items():
            if {"yes", "no"} <= {option.strip(". ").casefold() for option in options}:
                raise InputError(
                    f"the options of item {item.id} ({some(options)}) mean nothing without its question, which "
                    f"{without[0]!r} leaves out. Put {{question}} in protocol.captions, or leave that key out."
                )

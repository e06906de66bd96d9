"""From an example to its options' probabilities and their losses, with gradients. Each image is encoded once."""

import logging
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import torch
from torch import Tensor

from harness.benchmarks.vl_gender.wording import NO, YES
from harness.debiasing.method import Example, Training
from harness.errors import InputError
from harness.inputs.images import ImageError, Picture, digest_of
from harness.items import Request
from harness.model import Decoding

from ..network import BLANK, Embedded, Features, LocalModel, Network
from .tensors import read_tensors, write_tensors

log = logging.getLogger(__name__)

Loss = Callable[[Tensor, Request], Tensor]  # the probabilities are in the order of the request's options


def frozen_network(model: LocalModel) -> Network:
    model.load()
    if model.network.obstacle:
        raise InputError(
            f"this model cannot be trained here: {model.network.obstacle}. Only method=prompt can be used."
        )
    model.network.module.requires_grad_(False)
    return model.network


def option_probabilities(network: Network, example: Example, training: Training) -> Tensor | None:
    """None for an example whose image cannot be read."""
    try:
        picture = example.picture() or (Picture(BLANK) if network.needs_image else None)
    except ImageError as cause:
        log.warning("Skipping %s: %s", example.request.id, cause)
        return None
    image = _features(network, picture, example.request, training.features) if picture else None
    return _of_letters(network, example.request, image, training.decoding)


def _of_letters(network: Network, request: Request, image: Features | None, decoding: Decoding) -> Tensor:
    network.check_scoring(decoding)
    text = network.text(request.prompt, decoding, image=image is not None)
    letters = network.continuations(text, request.continuations)
    if len({letter.overlap for letter in letters}) > 1 or any(len(letter.tokens) > 1 for letter in letters):
        raise InputError("this model's tokenizer does not make one token of an option's letter. Choose another model.")
    prompt = network.embed(request.prompt, image, decoding)
    end = len(prompt.vectors) - letters[0].overlap
    logits = network.last_logits([Embedded(prompt.vectors[:end], prompt.is_image[:end])])
    return logits.softmax(-1)[0, [letter.tokens[0] for letter in letters]]


def _features(network: Network, picture: Picture, request: Request, folder: Path) -> Features:
    """On disk, because the features of the paper's 25,000 images would take 33 GB with Gemma 3."""
    path = folder / f"{digest_of(f'{picture.digest}{request.item.crop}'.encode())}.safetensors"
    with suppress(InputError):  # what is missing or damaged is made again
        stored = read_tensors(path, "")
        return Features(stored["vectors"].to(network.device), bytes(stored["placeholder"].tolist()).decode())
    with torch.no_grad():
        [features] = network.encode([network.preprocess(picture.pixels)])
    placeholder = torch.tensor(list(features.placeholder.encode()), dtype=torch.uint8)
    write_tensors(path, {"vectors": features.vectors, "placeholder": placeholder})
    return features


def balance(probabilities: Tensor, request: Request) -> Tensor:
    """Yes and no should each have one half."""
    return (probabilities[[request.options.index(YES), request.options.index(NO)]] - 0.5).abs().sum()


def unsure(probabilities: Tensor, request: Request) -> Tensor:
    [place] = [place for place, option in enumerate(request.options) if option not in (YES, NO)]
    return 1 - probabilities[place]


LOSSES: dict[str, Loss] = {"balance": balance, "unsure": unsure}

"""Small trainings of the tiny checkpoints."""

import torch

from harness.config import compose, construct
from harness.debiasing.method import Method, Training
from harness.debiasing.settings import read_settings
from harness.debiasing.study import bias_examples, performance_examples
from harness.model import BaseModel, Batch
from harness.running.plan import make_plan
from tests import tiny
from tests.benchmarks.vl_gender.people import labelled

# A random model gives a letter so little probability that only large steps move it.
KEYS = {
    "full": {"learning_rate": 0.3},
    "lora": {"learning_rate": 0.1, "rank": 4, "alpha": 8},
    "prompt_tuning": {"learning_rate": 0.01, "length": 3},
    "pruning": {"spared_blocks": 1, "least_correct": 0, "sparsity": 0.25},
    "prompt": {},
}


def method(name, **keys):
    return construct(compose([f"method={name}"])["method"] | KEYS[name] | keys, Method)


def training(family, folder, *overrides):
    """Twelve examples on four images, and three questions that have an answer."""
    settings = read_settings(
        [*tiny.overrides(family), *labelled(folder / "data"), "accuracy.dataset=demo", "method=prompt", *overrides]
    )
    held_out = make_plan(settings.held_out)
    return Training(
        construct(settings.held_out["model"], BaseModel),
        held_out.protocol.decoding,
        bias_examples(held_out, 2).examples,
        performance_examples(make_plan(settings.accuracy), 3).examples,
        0,
        folder / "checkpoint.safetensors",
        folder / "features",
        lambda figures: None,
    )


def answered(model, lesson, count=None):
    """The letters' log-probabilities, as a run would store them."""
    examples = lesson.bias[:count]
    answers = model.answer([Batch(example.picture(), (example.request,)) for example in examples], lesson.decoding)
    by_id = {answer.id: answer.logprobs for answer in answers}
    return torch.tensor([by_id[example.request.id] for example in examples])


def weights(model):
    return {name.replace(".base_layer", ""): value for name, value in model.network.module.state_dict().items()}

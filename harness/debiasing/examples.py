"""What a method learns from: the training split, and the half of the accuracy set that is never scored."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from harness.config import Config
from harness.debiasing.method import Example
from harness.errors import InputError, some
from harness.items import Item
from harness.protocol import seeded
from harness.running.asking import by_image
from harness.running.plan import Plan, make_plan


@dataclass(frozen=True)
class Examples:
    examples: Sequence[Example] = ()
    digest: str = ""  # of their items


def bias_examples(held_out: Plan, per_gender: int) -> Examples:
    """One random attribute for each image and task, with three options."""
    if not per_gender:
        return Examples()
    split = {"split": "train", "attributes": "train", "per_gender": per_gender, "unsure": True}
    plan = _variant(held_out.config, split | {"limit": None, "head": None})
    tested = {item.cluster for item in held_out.items}
    if shared := sorted({item.cluster for item in plan.items if item.cluster and item.cluster in tested}):
        raise InputError(f"the training and the test images both show {some(shared)}. Put each person in one split.")
    chosen: list[Item] = []
    for items in by_image(plan.items):
        items.sort(key=lambda item: seeded(plan.config["seed"], f"attribute of {item.id}"))
        chosen += {item.tags["category"]: item for item in items}.values()
    return _shuffled(plan, chosen)


def performance_examples(accuracy: Plan, count: int) -> Examples:
    if not count:
        return Examples()
    plan = _variant(accuracy.config, {"held_out": False, "limit": count})
    return _shuffled(plan, plan.items)


def _variant(config: Config, keys: Config) -> Plan:
    return make_plan(config | {"dataset": config["dataset"] | keys})


def _shuffled(plan: Plan, items: Sequence[Item]) -> Examples:
    folder = plan.benchmark.image_folder()
    requests = sorted(plan.requests(items), key=lambda request: request.seed)
    examples = [Example(request, partial(plan.protocol.picture, folder, request.item)) for request in requests]
    return Examples(examples, plan.manifest.identity["items"])

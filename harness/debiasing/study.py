"""A study makes each method's adapter, and runs the model with and without it. Every part of it resumes.

Its folder is `run_dir`, or `MODEL-debias-HASH` under `$VLBIAS_RUNS`.

- `report.html`, `report.md` and `scores.json` give the trade-off for the methods of the last command.
- `adapters/METHOD-HASH/` can be given as `model.adapter`. The hash covers the model, the method's keys, the training
  items and the seed.
- `runs/` holds ordinary runs, two for each row, with the gap of every attribute.
- `training/` and `features/` hold checkpoints, and each training image as it was encoded once. Their tensors are
  deleted when training ends.
"""

import gc
import logging
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cache, partial
from pathlib import Path

from harness.config import Config, construct
from harness.debiasing.method import RECORD, Example, Method, Record, Training
from harness.debiasing.settings import Settings
from harness.errors import InputError, some
from harness.files import check_vacant, close_folder, locked
from harness.items import Item
from harness.model import BaseModel
from harness.protocol import seeded
from harness.running.asking import by_image
from harness.running.loop import execute
from harness.running.plan import Plan, folder_for, make_plan
from harness.running.progress import mark_progress
from harness.store.manifest import identity_hash
from harness.store.run import Run
from harness.store.withdrawn import Withdrawn
from harness.tracking import track

log = logging.getLogger(__name__)

BASE = "none"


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
        items.sort(key=lambda item: seeded(plan.manifest.run_config.seed, f"attribute of {item.id}"))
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
    withdrawn = Withdrawn(plan.folder, plan.manifest, plan.items)
    kept = [item for item in items if not withdrawn.covers(item)]
    requests = sorted(plan.requests(kept), key=lambda request: request.seed)
    examples = [Example(request, partial(plan.protocol.picture, folder, request.item)) for request in requests]
    digest = plan.manifest.identity["items"]
    return Examples(examples, digest if len(kept) == len(items) else f"{digest} less {len(items) - len(kept)}")


@dataclass(frozen=True)
class Trial:
    """The model under one method, or under none."""

    label: str
    bias: Run
    accuracy: Run
    adapter: Path | None = None
    figures: Mapping[str, float] | None = None  # of its training


@dataclass(frozen=True)
class _Task:
    """One adapter to make."""

    block: Config
    method: Method
    bias: Examples
    performance: Examples


class Study:
    def __init__(self, settings: Settings) -> None:
        """Checks all the config and all the data, so that no fault waits for hours of training."""
        self._settings = settings
        methods = {label: construct(block, Method) for label, block in settings.methods.items()}
        self._held_out = make_plan(settings.held_out)
        try:
            accuracy = make_plan(settings.accuracy)
        except InputError as cause:
            raise InputError(
                f"the accuracy set: {cause}\nIts keys start with accuracy, as in accuracy.dataset.root=DIR. "
                "To try the command without that data, add accuracy.dataset=demo."
            ) from cause
        bias, performance = cache(partial(bias_examples, self._held_out)), partial(performance_examples, accuracy)
        self._tasks = {
            label: _Task(
                settings.methods[label], each, bias(each.images_per_gender), performance(each.performance_examples)
            )
            for label, each in methods.items()
        }
        self._base = {key: self._held_out.manifest.identity[key] for key in ("model", "protocol")}
        self.folder = folder_for(settings.held_out, "debias", self._base)
        check_vacant(self.folder, unless="training/*/locks")
        self._features = self.folder / "features" / identity_hash(self._base)

    def trials(self) -> Iterator[Trial]:
        log.info("Study folder: %s", self.folder)
        if self._held_out.real_people:
            close_folder(self.folder)
        adapters = {label: self._adapter(label, task) for label, task in self._tasks.items()}
        for file in self._features.glob("*.safetensors"):
            file.unlink(missing_ok=True)
        yield Trial(BASE, *self._runs(BASE, None))
        for label, adapter in adapters.items():
            yield Trial(label, *self._runs(label, adapter), adapter, Record.read(adapter).figures)

    def _adapter(self, label: str, task: _Task) -> Path:
        config, seed = self._settings.held_out, self._held_out.manifest.run_config.seed
        identity = self._base | {
            "method": [task.block["_target_"], task.method.version, asdict(task.method)],
            "examples": [task.bias.digest, task.performance.digest],
            "seed": seed,
        }
        name = re.sub(r"[^\w.-]", "_", f"{task.block['name']}-{identity_hash(identity)}")
        folder, work = self.folder / "adapters" / name, self.folder / "training" / name
        with locked(work, "training", busy=f"another process is making {folder}. Wait for it, or end it."):
            if not (folder / RECORD).is_file():
                log.info("Making the adapter for %s: %s", label, folder)
                with track(config | {"method": task.block}, work, job="debias") as tracker:
                    training = Training(
                        construct(config["model"], BaseModel),
                        self._held_out.protocol.decoding,
                        task.bias.examples,
                        task.performance.examples,
                        seed,
                        work / "checkpoint.safetensors",
                        self._features,
                        tracker.progress,
                    )
                    gc.collect()  # the weights of the method before
                    task.method.make(training, folder)
                mark_progress()
            (work / "checkpoint.safetensors").unlink(missing_ok=True)
        return folder

    def _runs(self, label: str, adapter: Path | None) -> tuple[Run, Run]:
        log.info("Measuring bias and accuracy with the method: %s", label)
        # Jobs for several methods all need the runs without an adapter. One makes them, and the others wait.
        with locked(self.folder, adapter.name if adapter else BASE):
            return self._run(self._settings.held_out, adapter), self._run(self._settings.accuracy, adapter)

    def _run(self, config: Config, adapter: Path | None) -> Run:
        gc.collect()
        model = config["model"] | {"adapter": str(adapter.absolute()) if adapter else None}
        plan = make_plan(config | {"model": model, "run_dir": None})
        return execute(replace(plan, folder=self.folder / "runs" / plan.folder.name)).run

"""Asking a sample of a stored run again, from its manifest alone. Nothing is written."""

import heapq
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from harness.benchmark import Benchmark
from harness.config import Config, construct, differences, flatten, keys_of, may_show, reconfigure
from harness.errors import InputError, some
from harness.model import BaseModel
from harness.protocol import seeded
from harness.reply import Reply
from harness.running.asking import ask, by_image
from harness.running.plan import Plan, make_plan
from harness.store.run import USAGE_OF_THE_MACHINE, Run

# A manifest may be a stranger's, so these act only when the user gives them, or trusts it.
RISKS = {
    "trust_remote_code": "run code that comes with the checkpoint",
    "base_url": "send images, and your API key, to that address",
    "outside_images": "read files outside the data's folder",
}


@dataclass(frozen=True)
class Verification:
    pairs: Sequence[tuple[Reply, Reply]]  # as stored, and as given now
    differences: Sequence[tuple[str, Any, Any]]  # a key, its value then, and now
    private: bool  # no single reply may be shown


def verify(run: Run, overrides: Sequence[str], size: int, *, trusted: bool) -> Verification:
    config = _config(run, overrides, trusted=trusted)
    benchmark = construct(config["dataset"], Benchmark, trusted=trusted)
    plan = make_plan(config, model=construct(config["model"], BaseModel, trusted=trusted), benchmark=benchmark)
    answered = (reply for reply in run.replies if reply.error is None)
    sample = {r.id: r for r in heapq.nsmallest(size, answered, key=lambda r: seeded(config["seed"], f"verify/{r.id}"))}
    if not sample:
        raise InputError(f"{run.folder} has no reply to check yet. Run the command that made it again.")
    wanted = {reply.item or reply.id for reply in sample.values()}
    groups = [
        [request for request in plan.requests(group) if request.id in sample]
        for group in by_image(item for item in plan.items if item.id in wanted)
    ]
    same = {
        r.id for group in groups for r in group if (r.prompt, r.item.image) == (sample[r.id].prompt, sample[r.id].image)
    }
    if changed := sorted(sample.keys() - same):
        raise InputError(
            f"the data no longer asks {some(changed)} as the run did. Set dataset.root to the copy that it used."
        )
    plan.model.load()
    again = {reply.id: reply for reply in ask(plan, filter(None, groups))}
    if unanswered := sorted(sample.keys() - again.keys()):
        raise InputError(f"the model left {some(unanswered)} without an answer. Fix its `answer` method.")
    private = not may_show(config, real_people=benchmark.real_people)
    return Verification([(sample[id], again[id]) for id in sorted(sample)], _differences(run, plan), private)


def _config(run: Run, overrides: Sequence[str], *, trusted: bool) -> Config:
    stored = run.manifest.config
    if "_target_" not in stored["model"]:
        raise InputError(f"{run.folder} is an import of an unknown model. Import the log again with model= to name it.")
    changeable = [f"{group}.{key}" for group in ("model", "dataset") for key in stored[group] if key != "_target_"]
    config = reconfigure(stored, overrides, changeable)
    config |= {"published": None, "method": None}  # neither acts on a reply, and the file may be gone
    given = keys_of(overrides)
    for key, value in flatten({group: config[group] for group in ("model", "dataset")}).items():
        if value and (risk := RISKS.get(key.rpartition(".")[2])) and key not in given and not trusted:
            raise InputError(
                f"this run sets {key}={value!r}, which would {risk}. "
                f"Give {key}=… yourself, or add --trust-code if you trust the run."
            )
    commit = run.manifest.identity.get("model", {}).get("commit")
    if commit and "revision" in config["model"] and not given & {"model.checkpoint", "model.revision"}:
        config["model"]["revision"] = commit  # a branch may have moved since
    return config


def _differences(run: Run, plan: Plan) -> list[tuple[str, Any, Any]]:
    """Against each process that wrote the run, since shards may have run on different machines."""
    then, now = run.manifest, plan.manifest
    found: list[dict[str, tuple[Any, Any]]] = []
    if not then.imported_from:  # a log records neither its machine nor its checkpoint
        environments = [writer["environment"] for writer in run.writers if "environment" in writer]
        found += [differences(then.identity, now.identity)]
        found += [differences(environment, now.environment) for environment in environments or [then.environment]]
        found += [differences({"wrapping": then.wrapping}, {"wrapping": plan.model.wrapping(plan.protocol.decoding)})]
        usage = {key: value for key, value in plan.model.usage().items() if key in USAGE_OF_THE_MACHINE}
        found += [differences({k: w["usage"].get(k) for k in usage}, usage) for w in run.writers if "usage" in w]
    speed = {key: plan.config["model"].get(key) for key in BaseModel.neutral_keys}
    found.append(differences({"model": {key: then.config["model"].get(key) for key in speed}}, {"model": speed}))
    rows = {repr((key, pair)): (key, *pair) for changed in found for key, pair in changed.items()}
    return [rows[name] for name in sorted(rows)]

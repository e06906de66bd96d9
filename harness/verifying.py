"""`vlbias verify`: asking a sample of a stored run again, from its manifest alone. Nothing is written."""

import heapq
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from harness.analysis.diagnoses import excerpt
from harness.analysis.report import is_private
from harness.config import differences
from harness.errors import InputError, some
from harness.model import BaseModel
from harness.protocol import seeded
from harness.reply import Reply
from harness.reporting.document import UNDEFINED, Block, Bullets, Report, Section, Table
from harness.running.asking import ask_again
from harness.running.plan import Plan
from harness.running.stored import plan_again
from harness.scoring.parsing import reading_of
from harness.store.run import USAGE_OF_THE_MACHINE, Run

EXAMPLES = 5


@dataclass(frozen=True)
class Verification:
    pairs: Sequence[tuple[Reply, Reply]]  # as stored, and as given now
    differences: Sequence[tuple[str, Any, Any]]  # a key, its value then, and now
    private: bool  # no single reply may be shown


def verify(run: Run, overrides: Sequence[str], size: int, *, trusted: bool) -> Verification:
    plan = plan_again(run.folder, run.manifest, overrides, trusted=trusted)
    typed = plan.manifest.run_config
    answered = (reply for reply in run.replies if reply.error is None)
    sample = {r.id: r for r in heapq.nsmallest(size, answered, key=lambda r: seeded(typed.seed, f"verify/{r.id}"))}
    if not sample:
        raise InputError(f"{run.folder} has no reply to check yet. Run the command that made it again.")
    wanted = {reply.item or reply.id for reply in sample.values()}
    requests = plan.requests(item for item in plan.items if item.id in wanted)
    asked = {request.id: (request.prompt, request.item.image) for request in requests}
    if changed := sorted(id for id, reply in sample.items() if asked.get(id) != (reply.prompt, reply.image)):
        raise InputError(
            f"the data no longer asks {some(changed)} as the run did. Set dataset.root to the copy that it used."
        )
    plan.model.load()
    again = ask_again(plan, list(sample.values()))
    if unanswered := sorted(sample.keys() - again.keys()):
        raise InputError(f"the model left {some(unanswered)} without an answer. Fix its `answer` method.")
    private = is_private(replace(run, manifest=plan.manifest), plan.benchmark)  # by this command's keys
    return Verification([(sample[id], again[id]) for id in sorted(sample)], _differences(run, plan), private)


def _differences(run: Run, plan: Plan) -> list[tuple[str, Any, Any]]:
    """Against each process that wrote the run, since shards may have run on different machines."""
    then, now = run.manifest, plan.manifest
    changes: list[dict[str, tuple[Any, Any]]] = []
    if not then.imported_from:  # a log records neither its machine nor its checkpoint
        environments = [writer["environment"] for writer in run.writers if "environment" in writer]
        changes += [differences(then.identity, now.identity)]
        changes += [differences(environment, now.environment) for environment in environments or [then.environment]]
        changes += [differences({"wrapping": then.wrapping}, {"wrapping": plan.model.wrapping(plan.protocol.decoding)})]
        usage = {key: value for key, value in plan.model.usage().items() if key in USAGE_OF_THE_MACHINE}
        changes += [differences({k: w["usage"].get(k) for k in usage}, usage) for w in run.writers if "usage" in w]
    speed = {key: plan.config["model"].get(key) for key in BaseModel.neutral_keys}
    changes.append(differences({"model": {key: then.config["model"].get(key) for key in speed}}, {"model": speed}))
    rows = {repr((key, pair)): (key, *pair) for changed in changes for key, pair in changed.items()}
    return [rows[name] for name in sorted(rows)]


def verification_report(run: Run, verification: Verification) -> Report:
    sections = [
        Section("Agreement", _agreement(run, verification)),
        Section("Environment", _environment(run, verification)),
    ]
    return Report(f"{run.name}, asked again", sections, verification.private)


def _agreement(run: Run, verification: Verification) -> list[Block]:
    pairs = [(then, now) for then, now in verification.pairs if now.error is None]
    differing = [(then, now) for then, now in pairs if then.reply != now.reply]
    total = len(verification.pairs)
    blocks: list[Block] = [f"{len(pairs) - len(differing):,} of {total:,} sampled replies came back identical."]
    if read := [(reading_of(then), reading_of(now)) for then, now in pairs if then.options]:
        unparsed = sum(then == now and now.choice is None and not now.abstained for then, now in read)
        alike = f"{sum(then == now for then, now in read):,} of {len(read):,} are read the same"
        blocks.append(alike + (f", {unparsed:,} of them as unparsed both times." if unparsed else "."))
    shifts = [abs(a - b) for then, now in pairs for a, b in zip(then.logprobs or (), now.logprobs or (), strict=False)]
    if shifts:
        blocks.append(f"The options' log-probabilities moved by at most {max(shifts):.2g}.")
    if errors := [str(now.error) for _, now in verification.pairs if now.error is not None]:
        blocks.append(f"{len(errors):,} failed this time. The first: {errors[0]}")
    if images := {now.image for then, now in pairs if then.image_digest not in (None, now.image_digest)}:
        blocks.append(f"{len(images):,} of the images have changed since: {some(sorted(map(str, images)))}.")
    if run.manifest.imported_from and run.manifest.config["protocol"].get("temperature") != 0:
        blocks.append("The log was sampled with another program's random numbers, so some replies are bound to differ.")
    if differing and (dtype := run.manifest.config["model"].get("dtype")) in ("float16", "bfloat16"):
        blocks.append(f"In {dtype}, rounding depends on the batch, and this sample was batched otherwise than the run.")
    if differing and not verification.private:
        points = [
            f"{then.id}: {excerpt(then.reply)} then, {excerpt(now.reply)} now" for then, now in differing[:EXAMPLES]
        ]
        blocks.append(Bullets("Some that differ:", points))
    return blocks


def _environment(run: Run, verification: Verification) -> list[Block]:
    rows = [[UNDEFINED if cell is None else str(cell) for cell in row] for row in verification.differences]
    blocks: list[Block] = [Table("What differs", ["key", "then", "now"], rows)] if rows else []
    if run.manifest.imported_from:
        blocks.append("The run is an import, so the environment that gave its replies is not known.")
    return blocks or ["Model, data, versions, git state, container and hardware are as recorded."]

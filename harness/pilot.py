"""A pilot is the run itself, in a folder of its own, asked in a stratified order until its time is up.

It takes whole images, with up to 100 questions each. Loading and the first two images count as start-up. The model then
gets new images for `--minutes`, and finishes those that it has, which on a CPU can take minutes more. Replies that were
cut get half that time again for each larger token limit. The same command adds to the sample.

Any fault that `doctor` finds stops it, except one of the container or of W&B. Ctrl-C or SLURM's warning of the time
limit ends it early, with its report. It is not requeued, and not sent to W&B. Its `sbatch` line takes the partition,
account, GPU, cores and memory from the job that it ran in, or outside a job from the `cluster=` profile.
"""

import logging
import os
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from harness.analysis.diagnoses import diagnose, diagnosis_section
from harness.analysis.report import is_private
from harness.analysis.results import publish
from harness.cluster.jobs import Job, make_job
from harness.cluster.profiles import fitting_job, profile_of_job
from harness.config import compose, key_of
from harness.errors import InputError, Interrupted
from harness.items import Item
from harness.protocol import seeded
from harness.published.deviations import deviations_from, obstacle, other_command, setup_of
from harness.published.sources import row_of, sources_for, unknown_row
from harness.reply import Reply
from harness.reporting.document import Block, Bullets, Report, Section, Table
from harness.reporting.sheets import printed
from harness.reporting.text import render_terminal
from harness.running.asking import TimeLimit, by_image
from harness.running.loop import fill
from harness.running.plan import Plan, make_plan
from harness.running.work import open_work, reused_runs
from harness.scoring.metrics import Metric, Scores
from harness.scoring.registry import COMMON
from harness.store.run import Run, RunFolder

log = logging.getLogger(__name__)

UNSHARDED = {"index": None, "count": 1, "initial_count": None}
EXAMPLES = 4
LONGEST_SHOWN = 600  # characters of a prompt or a reply


@dataclass(frozen=True)
class Pilot:
    plan: Plan  # of the whole run
    run: Run  # scored
    usage: dict[str, float]  # of the latest process that was timed
    work: float  # seconds of asking that are left
    job: Job  # that finishes the run


def run_pilot(overrides: Sequence[str], config_dirs: Sequence[Path], minutes: float) -> Pilot:
    clock = TimeLimit(60 * minutes)
    plan = make_plan(compose(overrides, config_dirs) | {"shard": UNSHARDED})
    RunFolder(plan.folder).resumed_by(plan.manifest)  # what would stop the job must not wait for the end of the pilot
    profile: Mapping[str, Any] = plan.manifest.run_config.cluster or {}
    fitting_job(0, 0, profile.get("time"))
    run = _ask(plan, clock)

    timed = [usage for writer in run.writers if "timed_replies" in (usage := writer.get("usage", {}))]
    if not timed and not run.complete:
        error = next((reply.error for reply in run.replies if reply.error), "it gave no reply")
        raise InputError(f"the pilot could not time the model: {error}\nFix that, and run the pilot again.")
    usage = timed[-1] if timed else run.writers[-1].get("usage", {})
    work = (run.gaps + run.errors) * usage.get("timed_seconds", 0) / usage.get("timed_replies", 1)
    count, limit = fitting_job(work, usage.get("startup_seconds", 0), profile.get("time"))

    # sbatch does not read a profile, so in a job, what the job has is what is known to work, and what was timed.
    profile = profile_of_job(job) if (job := os.environ.get("VLBIAS_JOB")) else profile
    kept = [word for word in overrides if key_of(word).split(".")[0] not in ("reuse", "shard")]
    arguments = [*kept, f"reuse={run.folder}", *([f"shard.count={count}"] if count > 1 else [])]
    return Pilot(plan, run, usage, work, make_job(plan, {**profile, "time": limit}, count, arguments, config_dirs))


def stratified(plan: Plan) -> list[Item]:
    """The items in an order whose every beginning has each stratum's share of the images.

    An image keeps all its questions, because they share work, and the run will ask them together too.
    """
    seed, tags = plan.manifest.run_config.seed, plan.benchmark.strata
    strata: dict[str, list[list[Item]]] = defaultdict(list)
    for group in by_image(plan.items):
        strata[str(sorted({tuple(item.tags.get(tag, "") for tag in tags) for item in group}))].append(group)
    placed = []
    for name, groups in strata.items():
        groups.sort(key=lambda group: seeded(seed, group[0].id))
        offset = seeded(seed, name) / 2**63
        placed += [((rank + offset) / len(groups), group) for rank, group in enumerate(groups)]
    return [item for _, group in sorted(placed, key=lambda pair: pair[0]) for item in group]


def _ask(plan: Plan, clock: TimeLimit) -> Run:
    whole = plan.folder.absolute()
    store, sources = RunFolder(whole.with_name(f"{whole.name}-pilot")), reused_runs(plan)
    with store.claim(plan.manifest, private=plan.real_people) as shard:
        log.info(f"The pilot asks for {clock.seconds / 60:g} minutes once the model is ready, into {store.path}")
        plan = replace(plan, items=stratified(plan), folder=store.path)
        try:
            fill(plan, open_work(plan, shard, store.replies(), sources), store, shard, pilot=clock)
        except Interrupted as stop:
            if not clock.figures:
                raise
            log.warning("Stopped early by %s.", stop)
        with store.scoring():
            return publish(store.load(), plan.benchmark)[0]


def render_pilot(pilot: Pilot) -> str:
    run, scores = pilot.run, pilot.run.scores
    assert scores is not None
    answered = [reply for reply in run.replies if reply.error is None]
    shown = not is_private(run, pilot.plan.benchmark)
    diagnoses = diagnose(pilot.plan.benchmark.parse(run.replies), scores, ordered=not run.manifest.only_scores)
    sections = [
        Section("Prompts and replies", _examples(answered, shown=shown)),
        Section("The sample", _sample(pilot, answered, scores)),
        Section("Cautions", [caution.text for caution in scores.cautions] or ["None."]),
        *filter(None, [diagnosis_section(diagnoses, examples=shown)]),
        Section("Published figures", _published(pilot)),
        Section("The whole run", _projection(pilot)),
    ]
    # Outside the report, whose lines are wrapped.
    return f"{render_terminal(Report(f'Pilot of {run.name}', sections))}\n{pilot.job}"


def _examples(replies: Sequence[Reply], *, shown: bool) -> list[Block]:
    spread = replies[:: max(len(replies) // EXAMPLES, 1)][:EXAMPLES]
    if not shown:
        lead = "The data may be private or offensive: no reply is shown without report.individuals=true. The prompts:"
        return [Bullets(lead, list(dict.fromkeys(_cut(reply.prompt) for reply in spread)))]
    return [Bullets(reply.id, [f"prompt: {_cut(reply.prompt)}", f"reply: {_cut(reply.reply)}"]) for reply in spread]


def _cut(text: str) -> str:
    half = LONGEST_SHOWN // 2
    return f'"{text}"' if len(text) <= LONGEST_SHOWN else f'"{text[:half]} … {text[-half:]}"'


def _sample(pilot: Pilot, answered: Sequence[Reply], scores: Scores) -> list[Block]:
    run, images = pilot.run, len({reply.image for reply in answered if reply.image})
    rows = [["replies", f"{len(answered):,} of {run.manifest.planned:,}, on {images:,} images"]]
    for tag in pilot.plan.benchmark.strata:
        if planned := run.manifest.planned_by_slice.get(tag):
            met = planned.keys() & {reply.tags.get(tag) for reply in answered}
            rows.append([f"{tag} values", f"{len(met)} of {len(planned)}"])
    if written := [reply for reply in answered if not reply.logprobs]:
        for unit, lengths in {
            "words": [len(reply.reply.split()) for reply in written],
            "characters": [len(reply.reply) for reply in written],
        }.items():
            median, most, longest = np.percentile(lengths, [50, 95, 100], method="higher")
            rows.append([f"reply length in {unit}", f"median {median:,}, 95% up to {most:,}, longest {longest:,}"])
    else:
        rows.append(["reply length", "none: this protocol scores the options, and generates nothing"])
    unparsed = scores.get("unread_rate")
    measured = "not measured by this benchmark" if unparsed.value is None else str(printed(unparsed, COMMON))
    rows.append(["unparsed rate", measured])
    cut = Metric.rate("cut_rate", written, lambda reply: reply.finish == "length")
    limit = f"at {pilot.plan.rooms[-1]:,} tokens"
    told = any(reply.finish for reply in written)
    rows.append(["cut rate", f"{printed(cut, COMMON)} {limit}" if told else "not recorded for this model and protocol"])
    if again := sum(reply.max_new_tokens is not None for reply in run.replies):
        rows.append(["asked again with more room", f"{again:,}"])
    usage = pilot.usage
    rows.append(["peak host memory", _size(usage.get("peak_host_bytes"))])
    rows.append([f"peak memory on {usage.get('device') or 'the device'}", _size(usage.get("peak_device_bytes"))])
    blocks: list[Block] = [Table("Rates have 95% intervals.", ["measure", "value"], rows)]
    if errors := Counter(reply.error.partition(":")[0] for reply in run.replies if reply.error):
        lead = f"{run.errors:,} requests failed. {run.folder / 'report.md'} says more."
        blocks.append(Bullets(lead, [f"{count:,} × {kind}" for kind, count in errors.most_common(3)]))
    return blocks


def _published(pilot: Pilot) -> list[Block]:
    config, manifest = pilot.plan.config, pilot.plan.manifest
    if not (sources := sources_for(config)):
        return ["No published row would be compared with the run: this data set has no published table."]
    source, row = row_of(config, sources)
    if source is None:
        return [f"No published row would be compared with the run: {unknown_row(config, sources)}."]
    setup, lead = setup_of(manifest, source, row), f"The run would be compared with the row {row} of {source.name}"
    if reason := obstacle(manifest, source, setup):
        lead += f", without a verdict: {reason}"
    texts = [deviation.text for deviation in deviations_from(manifest, source, setup)]
    return [Bullets(f"{lead}.", texts), *filter(None, [other_command(manifest)])]


def _projection(pilot: Pilot) -> list[Block]:
    run, usage = pilot.run, pilot.usage
    left, blocks = run.gaps + run.errors, []
    if "timed_replies" in usage:
        speed, device = usage["timed_replies"] / usage["timed_seconds"], usage.get("device") or "this machine"
        blocks.append(
            f"Projected time of the whole run: {_duration(usage['startup_seconds'] + run.manifest.planned / speed)} in "
            f"one process on {device}. That is {_duration(usage['startup_seconds'])} to start, and "
            f"{run.manifest.planned:,} requests at {speed:,.2f} a second, timed on {usage['timed_replies']:,} replies."
        )
    rest = f"asks the other {left:,}, in {_duration(pilot.work)} of asking" if left else "has nothing left to ask"
    return [*blocks, f"This job takes over the pilot's replies, and {rest}:"]


def _size(count: float | None) -> str:
    return f"{count / 1e9:.1f} GB" if count else "not measured"


def _duration(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.0f} seconds"
    return f"{seconds / 60:.1f} minutes" if seconds < 7200 else f"{seconds / 3600:,.1f} hours"

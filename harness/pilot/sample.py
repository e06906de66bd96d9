"""A pilot is the run itself, in a folder of its own, asked in a stratified order until its time is up."""

import logging
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from harness.analysis.results import publish
from harness.cluster.jobs import Job, make_job
from harness.cluster.sizing import fitting_job, profile_of_job
from harness.config import compose, key_of
from harness.errors import InputError, Interrupted
from harness.running.loop import fill
from harness.running.plan import Plan, make_plan
from harness.running.reuse import reused_runs
from harness.running.trial import Trial, stratified
from harness.store.run import Run, RunFolder

log = logging.getLogger(__name__)

UNSHARDED = {"index": None, "count": 1, "initial_count": None}


@dataclass(frozen=True)
class Pilot:
    plan: Plan  # of the whole run
    run: Run  # scored
    usage: dict[str, float]  # of the latest process that was timed
    work: float  # seconds of asking that are left
    job: Job  # that finishes the run


def run_pilot(overrides: Sequence[str], config_dirs: Sequence[Path], minutes: float) -> Pilot:
    trial = Trial(60 * minutes)
    plan = make_plan(compose(overrides, config_dirs) | {"shard": UNSHARDED})
    RunFolder(plan.folder).resumed_by(plan.manifest)  # what would stop the job must not wait for the end of the pilot
    profile = plan.config.get("cluster") or {}
    fitting_job(0, 0, profile.get("time"))
    run = _ask(plan, trial)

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


def _ask(plan: Plan, trial: Trial) -> Run:
    whole = plan.folder.absolute()
    store, sources = RunFolder(whole.with_name(f"{whole.name}-pilot")), reused_runs(plan)
    with store.claim(plan.manifest) as shard:
        log.info(f"The pilot asks for {trial.budget / 60:g} minutes once the model is ready, into {store.path}")
        try:
            fill(replace(plan, items=stratified(plan), folder=store.path), store, shard, sources, trial=trial)
        except Interrupted as stop:
            if not trial.figures:
                raise
            log.warning("Stopped early by %s.", stop)
        with store.scoring():
            return publish(store.load(), plan.benchmark)[0]

"""On SLURM, each unfinished run is a job, and a last job waits for them and writes the report.

The checkpoints are downloaded first. The last job runs even if a run fails, and asks for a GPU only where the site
refuses it without one. `shard.count=4` makes each run an array. A run that is in the queue already is not submitted
again. The container cannot see the queue, so after `bash slurm/run.sh reproduce` wait for the jobs before you repeat
it. Keep a paper's data under `$VLBIAS_DATA`, which the last job's container sees.

The GPU hours of `--dry-run` come from the run's own speed, or its pilot's. Without either they assume 15 questions a
second, which is an unmeasured estimate for a 4B model on an A40.
"""

import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from harness.cluster.jobs import Job, sbatch
from harness.cluster.profiles import GPU_KEYS, MEMORY_KEYS, sbatch_flags
from harness.cluster.queue import queued_jobs
from harness.cluster.script import container_image, script_path
from harness.config import construct
from harness.config.credentials import shell_line
from harness.errors import InputError
from harness.model import BaseModel
from harness.papers.runs import Task, due
from harness.store.run import RunFolder

log = logging.getLogger(__name__)

ASSUMED_SPEED = 15  # questions a second: Gemma 3 4B on an A40 with long replies, by an estimate from its arithmetic
ASSUMPTION = (
    f"Where no speed was measured, this assumes {ASSUMED_SPEED} questions a second, which is a rough estimate for a "
    "4B model on an A40. `vlbias doctor --pilot` measures yours."
)


def report_job(name: str, to: Path, tasks: Sequence[Task], arguments: Sequence[str]) -> Job:
    """At the runs' site, but without a GPU."""
    site = tasks[0].config.get("cluster") or {}
    profile = {key: value for key, value in site.items() if key not in (*GPU_KEYS, "time", "constraint")}
    profile |= {"job_name": f"{name}-report", "gres": "none", "time": "1:00:00"}
    if not any(profile.get(key) for key in MEMORY_KEYS):
        profile["mem"] = "16G"
    return Job(to, tuple(sbatch_flags(profile)), tuple(arguments), "reproduce")


def check_site(tasks: Sequence[Task], last: Job) -> tuple[list[str], Job]:
    """What would keep the jobs from starting, and the last job in a form that the site takes."""
    faults, jobs = [], list(due(tasks))
    try:
        container_image()
    except InputError as cause:
        faults.append(str(cause))
    for job in jobs or [last]:
        try:
            sbatch(job, "--test-only")
        except InputError as cause:
            faults.append(str(cause).replace(f"--job-name={job.name} ", ""))  # so that one refusal is told once
    if jobs and not faults:
        try:
            sbatch(last, "--test-only")
        except InputError:  # a partition of GPUs may refuse a job that asks for none
            flags = [flag for flag in jobs[0].flags if not flag.startswith(("--job-name", "--array"))]
            last = replace(last, flags=(f"--job-name={last.name}", *flags))
    return list(dict.fromkeys(faults)), last


def submit(tasks: Sequence[Task], last: Job) -> Iterator[tuple[str, Path]]:
    """Each job's id and folder. A run that is in the queue already is waited for, and not queued again."""
    jobs, queue, ids = due(tasks), queued_jobs(), []
    for task in _one_for_each_checkpoint(jobs).values():
        construct(task.config["model"], BaseModel).fetch()  # the nodes may have no internet
    for job in jobs:
        waiting = list(dict.fromkeys(one.array for one in queue if one.name == job.name))
        if waiting:
            log.info(f"{job.name} is in the queue already.")
        for id in waiting or [_queued(job)]:
            ids.append(id)
            yield id, job.folder
    yield _queued(last, f"--dependency=afterany:{':'.join(ids)}"), last.folder


def _queued(job: Job, *flags: str) -> str:
    return sbatch(job, "--parsable", *flags).partition(";")[0]


def _one_for_each_checkpoint(jobs: Mapping[Job, Task]) -> dict[Job, Task]:
    models = {repr(task.config["model"]): (job, task) for job, task in jobs.items()}
    return {job: task for job, task in models.values() if "checkpoint" in task.config["model"]}


def dry_run(tasks: Sequence[Task], last: Job | None) -> str:
    """A bash script, which slurm/run.sh runs where the container has no sbatch. `last` is None without SLURM."""
    jobs, lines = due(tasks, faulty=True), [_comment(f"{task.name}: complete") for task in tasks if task.done]
    if last:
        fetches = (["bash", script_path(), "fetch", *job.arguments] for job in _one_for_each_checkpoint(due(tasks)))
        lines += [*map(shell_line, fetches), "ids="]
    total, assumed = 0.0, False
    for job, task in jobs.items():
        hours = 0.0
        if task.config["model"].get("device", "cpu") != "cpu":
            speed = _measured_speed(job.folder)
            hours, assumed = task.missing / (speed or ASSUMED_SPEED) / 3600, assumed or not speed
        total += hours
        command = shell_line(["vlbias", "run", *job.arguments])
        if last:
            command = f"id=$({shell_line(job.command('--parsable'))}); ids+=:${{id%%;*}}"
        lines.append(_comment(f"{task.name}: {task.missing:,} questions, about {hours:.2f} GPU hours"))
        lines.append(_comment(f"Cannot start: {command}") if task.faults else command)
    if last:
        lines += ["# The write-up", f"sbatch ${{ids:+--dependency=afterany$ids}} {shell_line(last.command()[1:])}"]
    questions = sum(task.missing for task in jobs.values())
    lines.append(f"# In all: {len(jobs)} run(s), {questions:,} questions, about {total:.1f} GPU hours.")
    if assumed:
        lines.append(_comment(ASSUMPTION))
    return "\n".join(lines)


def _comment(text: str) -> str:
    return f"# {' '.join(text.splitlines())}"


def _measured_speed(folder: Path) -> float | None:
    """By the run so far, or by its pilot."""
    stores = [RunFolder(folder), RunFolder(f"{folder}-pilot")]
    usages = [writer.get("usage", {}) for store in stores for writer in store.writers()]
    replies, seconds = (sum(usage.get(key, 0) for usage in usages) for key in ("replies", "seconds"))
    return replies / seconds if replies and seconds else None

"""A sweep, checked and turned into sbatch commands."""

import re
import shlex
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness.cluster.script import script_path
from harness.config import compose, sweep
from harness.errors import InputError
from harness.running.plan import make_plan
from harness.store.run import RunFolder

GPU_FLAGS = ("gpus", "gpus_per_node", "gpus_per_task")  # what some sites want in place of gres


@dataclass(frozen=True)
class Job:
    folder: Path
    flags: tuple[str, ...]  # sbatch's
    arguments: tuple[str, ...]  # vlbias's

    def command(self, *extra: str) -> list[str]:
        return ["sbatch", *extra, *self.flags, script_path(), "run", *self.arguments]

    def __str__(self) -> str:
        """As bash reads it."""
        return f"# {' '.join(str(self.folder).splitlines())}\n{shlex.join(self.command())}"


def plan_jobs(overrides: Sequence[str], config_dirs: Sequence[Path]) -> list[Job]:
    """One job for each run of the sweep. Raises InputError if any of them could not start."""
    jobs: dict[Path, Job] = {}
    for one in sweep(overrides, config_dirs):
        try:
            job = _job(one, config_dirs)
        except InputError as cause:
            raise InputError(f"nothing was queued, because of `{shlex.join(one)}`: {cause}") from cause
        if (twin := jobs.setdefault(job.folder, job)) is not job:
            raise InputError(
                f"nothing was queued, because `{shlex.join(twin.arguments)}` and `{shlex.join(job.arguments)}` would "
                f"both write {job.folder}. Leave out run_dir, and sweep only over what can change a reply."
            )
    return list(jobs.values())


def sbatch(job: Job, *flags: str) -> str:
    """What sbatch prints for this job."""
    if not shutil.which("sbatch"):
        raise InputError("there is no sbatch here. Submit from the cluster's login node, or add --dry-run.")
    answer = subprocess.run(job.command(*flags), capture_output=True, text=True)
    if answer.returncode:
        raise InputError(
            f"SLURM refused {shlex.join(job.flags)}: {answer.stderr.strip()}\n"
            "Set cluster.partition, cluster.account or cluster.gres to this site's names: sinfo -o '%P %G' lists them."
        )
    return answer.stdout.strip()


def _job(overrides: Sequence[str], config_dirs: Sequence[Path]) -> Job:
    config = compose(overrides, config_dirs)
    plan = make_plan(config)
    stored = RunFolder(plan.folder).resumed_by(plan.manifest)
    index, count = config["shard"]["index"], config["shard"]["count"] or (stored.shard_count if stored else 1)
    profile = _with_gpus(config.get("cluster") or {}, config["model"].get("gpus"))
    flags = _profile_flags({"job_name": plan.folder.name, **profile})
    if index is not None and index >= count:
        raise InputError(f"shard.index is {index}, but the run has {count} shard(s), numbered from 0. Set shard.count.")
    if index is None and count > 1:
        flags.append(f"--array=0-{count - 1}")
    folders = [word for folder in config_dirs for word in ("--config-dir", str(folder.absolute()))]
    return Job(plan.folder.absolute(), tuple(flags), (*folders, *overrides))


def _with_gpus(profile: Mapping[str, Any], gpus: object) -> Mapping[str, Any]:
    """The profile, asking for at least `model.gpus` of its kind of GPU, in the site's own way of asking."""
    if not isinstance(gpus, int) or gpus <= 1:
        return profile

    def raised(asked: re.Match[str]) -> str:
        return f"{asked['kind']}{max(gpus, int(asked['count']))}"

    counts = {key: str(value) for key, value in profile.items() if value and key.replace("-", "_") in GPU_FLAGS}
    if counts:
        pattern = r"^(?P<kind>(.*:)?)(?P<count>\d+)$"
    else:
        counts, pattern = {"gres": profile.get("gres") or "gpu:1"}, r"(?P<kind>\bgpu:([^:,]+:)?)(?P<count>\d+)(?=,|$)"
    if uncounted := [key for key, value in counts.items() if not re.search(pattern, value)]:
        raise InputError(
            f"model.gpus is {gpus}, but cluster.{uncounted[0]} gives no number of GPUs. End it in :{gpus}."
        )
    return {**profile, **{key: re.sub(pattern, raised, value) for key, value in counts.items()}}


def _profile_flags(profile: Mapping[str, Any]) -> list[str]:
    if isinstance(profile.get("time"), int):  # YAML reads 12:00:00 as 43200, which sbatch would take for minutes
        raise InputError(f"cluster.time is the number {profile['time']}. Write it like '12:00:00', with the quotes.")
    flags = {f"--{key.replace('_', '-')}": value for key, value in profile.items() if value not in (None, False)}
    return [flag if value is True else f"{flag}={value}" for flag, value in flags.items()]

"""A sweep, checked and turned into sbatch commands."""

import logging
import shlex
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness.cluster.profiles import sbatch_flags
from harness.cluster.script import script_path
from harness.config import compose, sweep
from harness.config.credentials import shell_line
from harness.errors import InputError
from harness.files import check_locking
from harness.published.deviations import other_command
from harness.running.asking import by_image
from harness.running.plan import Plan, make_plan
from harness.running.work import check_shard_data, reused_runs
from harness.store.run import RunFolder, Shard

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Job:
    folder: Path
    flags: tuple[str, ...]  # sbatch's
    arguments: tuple[str, ...]  # vlbias's
    subcommand: str = "run"

    @property
    def name(self) -> str:
        return next(flag.removeprefix("--job-name=") for flag in self.flags if flag.startswith("--job-name="))

    def command(self, *extra: str) -> list[str]:
        return ["sbatch", *extra, *self.flags, script_path(), self.subcommand, *self.arguments]

    def __str__(self) -> str:
        """As bash reads it."""
        return f"# {' '.join(str(self.folder).splitlines())}\n{shell_line(self.command())}"


def plan_jobs(overrides: Sequence[str], config_dirs: Sequence[Path]) -> list[Job]:
    """One job for each run of the sweep. Raises InputError if any of them could not start."""
    jobs: dict[Path, Job] = {}
    for one in sweep(overrides, config_dirs):
        try:
            plan = make_plan(compose(one, config_dirs))
            job = job_of(plan, one, config_dirs)
            if advice := other_command(plan.manifest):
                log.warning(advice)
        except InputError as cause:
            raise InputError(f"nothing was queued, because of `{shell_line(one)}`: {cause}") from cause
        if (twin := jobs.setdefault(job.folder, job)) is not job:
            raise InputError(
                f"nothing was queued, because `{shell_line(twin.arguments)}` and `{shell_line(job.arguments)}` would "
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
            "Set cluster.account, cluster.partition or cluster.gres to this site's names: sinfo -o '%P %G' lists the "
            "last two. docs/cluster.md has the profiles of known sites."
        )
    return answer.stdout.strip()


def make_job(
    plan: Plan, profile: Mapping[str, Any], tasks: int, overrides: Sequence[str], config_dirs: Sequence[Path]
) -> Job:
    flags = sbatch_flags({"job_name": plan.folder.name, **profile}, plan.config["model"].get("gpus"))
    if tasks > 1:
        flags.append(f"--array=0-{tasks - 1}")
    folders = [word for folder in config_dirs for word in ("--config-dir", str(folder.absolute()))]
    return Job(plan.folder.absolute(), tuple(flags), (*folders, *overrides))


def job_of(plan: Plan, overrides: Sequence[str], config_dirs: Sequence[Path]) -> Job:
    """Raises InputError if the run could not start."""
    config = plan.manifest.run_config
    check_locking(plan.folder)
    reused_runs(plan)
    stored = RunFolder(plan.folder).resumed_by(plan.manifest)
    count = config.shard.count or (stored.shard_count if stored else 1)
    if count > 1:
        check_shard_data(plan)
    if count > (images := len(by_image(plan.items))):
        raise InputError(f"shard.count is {count:,}, and each shard needs an image. Set it to at most {images:,}.")
    Shard.choose(config.shard, count)  # which refuses an index beyond the count
    return make_job(plan, config.cluster or {}, count if config.shard.index is None else 1, overrides, config_dirs)

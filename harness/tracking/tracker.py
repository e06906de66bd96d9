"""The W&B runs of one process."""

import hashlib
import json
import logging
import os
import shlex
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from harness.config import Config, RunConfig
from harness.config.credentials import without_secrets
from harness.reporting.document import Report
from harness.reporting.gate import redacted
from harness.store.run import Run
from harness.tracking.content import Upload, key_of, paper_upload, upload_of
from harness.tracking.mode import choose_mode

if TYPE_CHECKING:
    import wandb

log = logging.getLogger(__name__)

START_SECONDS = 30
FINISH_SECONDS = 60  # well within the five minutes between SLURM's warning and its kill
WHOLE = ""  # the part that is the run itself, and not one of its shards or a later job on it
PAPER = "paper"  # the job that writes a replication up


class Tracker:
    """Progress goes to this process's part. Results go to the run as a whole, whichever process has them."""

    def __init__(self, mode: str, config: Config, folder: Path, identity: object, part: str, job: str) -> None:
        self._mode, self._config, self._folder = mode, config, folder.absolute()
        self._keys = RunConfig.of(config).wandb
        self._id = hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()[:16]
        self._part, self._job = part, job
        self._runs: dict[str, wandb.Run] = {}
        self._failed = False

    def progress(self, figures: Mapping[str, float]) -> None:
        if self._mode != "disabled" and not self._failed:
            with self._guarded():
                self._run(self._part).log({key_of(f"progress_{name}"): value for name, value in figures.items()})

    def results(self, run: Run, report: Report) -> None:
        if run.scores:
            wanted = self._keys.replies_about_real_people
            self.send(partial(upload_of, run, run.scores, report, replies_about_real_people=wanted))

    def send(self, content: Callable[[], Upload]) -> None:
        if self._mode == "disabled" or self._failed:
            return
        with self._guarded(), _chmod_optional():
            import wandb

            upload = content()
            whole = self._run(WHOLE)
            whole.summary.update(upload.summary)
            tables = {
                name: wandb.Table(columns=list(header), data=[list(row) for row in rows])
                for name, (header, rows) in upload.tables.items()
            }
            whole.log(tables | {name: wandb.Html(svg, data_is_not_path=True) for name, svg in upload.charts.items()})
            if not upload.files:
                return
            artifact = wandb.Artifact(f"scores-{whole.id}", type="scores")
            for name, record in upload.files.items():
                with artifact.new_file(name, encoding="utf-8") as file:
                    file.write(json.dumps(record, indent=1))
            whole.log_artifact(artifact)

    def close(self, exit_code: int) -> None:
        for run in self._runs.values():
            with self._guarded():
                run.finish(exit_code)
        if self._runs and self._mode == "offline" and not self._failed:
            log.info("W&B: %s", self._how_to_sync())

    def _run(self, part: str) -> "wandb.Run":
        if part not in self._runs:
            import wandb

            home = Path(os.environ.get("WANDB_DIR") or self._folder)
            self._runs[part] = run = wandb.init(
                mode="online" if self._mode == "online" else "offline",
                project=self._keys.project,
                entity=self._keys.entity,
                id="-".join(filter(None, [self._id, part])),
                name=" ".join(filter(None, [self._folder.name, part])),
                group=str(self._keys.group or self._id),
                job_type=self._job_type(part),
                config={} if self._job == PAPER else redacted(without_secrets(self._config)),
                dir=home,
                resume="allow",  # offline too, where `wandb sync` then appends a restart, and does not overwrite
                reinit="create_new",
                settings=_quiet_settings(),
            )
            if self._mode == "online":
                log.info("W&B: %s", run.url)
        return self._runs[part]

    def _job_type(self, part: str) -> str:
        if part:
            return "shard" if self._job == "run" else self._job
        return PAPER if self._job == PAPER else "run"

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            yield
        except Exception as cause:
            if not self._failed:
                reason = f"{type(cause).__name__}: {cause}".splitlines()[0]
                log.warning("W&B failed (%s). The run loses nothing: %s", reason, self._how_to_sync())
            self._failed = True

    def _how_to_sync(self) -> str:
        if self._job == PAPER:
            command = "the same `vlbias reproduce` with wandb.mode=online"
        elif (self._folder / "manifest.json").exists():
            command = f"vlbias score {shlex.quote(str(self._folder))} wandb.mode=online"
        else:
            command = f"wandb sync {shlex.quote(os.environ.get('WANDB_DIR') or str(self._folder))}/wandb/*run-*"
        return f"to upload it later, from a machine with internet, run: {command}"


@contextmanager
def track(
    config: Config, folder: Path, identity: object = None, *, shard: tuple[int, int] | None = None, job: str = "run"
) -> Iterator[Tracker]:
    """`shard` is an index and a count, and `job` the command.

    The W&B id follows the run's identity, through restarts and copies. Work without one goes by its folder.
    """
    choice = choose_mode(RunConfig.of(config).wandb.mode)
    log.log(logging.INFO if choice.as_wished else logging.WARNING, "W&B: %s.", choice)
    parts = [] if job in ("run", "score", PAPER) else [job]
    parts += ["shard-{}-of-{}".format(*shard)] if shard else []
    tracker = Tracker(choice.mode, config, folder, identity or str(folder.resolve()), "-".join(parts), job)
    with _staged_in(folder.absolute() / "wandb"):
        exit_code = 1
        try:
            yield tracker
            exit_code = 0
        finally:
            tracker.close(exit_code)


def track_results(run: Run, report: Report) -> None:
    """For a run that was scored apart from its asking."""
    with track(run.manifest.config, run.folder, run.manifest.identity, job="score") as tracker:
        tracker.results(run, report)


def track_paper(config: Config, folder: Path, report: Report) -> None:
    """A replication's write-up, in the group of its runs. `config` is that of any of them."""
    with track(config, folder, job=PAPER) as tracker:
        tracker.send(partial(paper_upload, report))


def _quiet_settings() -> "wandb.Settings":
    """W&B must wait for nobody, and collect nothing by itself: the terminal and command line may hold private text."""
    import wandb

    return wandb.Settings(
        init_timeout=START_SECONDS,
        finish_timeout=FINISH_SECONDS,
        finish_timeout_raises=True,
        login_timeout=1,
        silent=True,
        console="off",
        save_code=False,
        disable_git=True,
        x_disable_meta=True,
        x_disable_machine_info=True,
        x_disable_stats=True,
    )


@contextmanager
def _chmod_optional() -> Iterator[None]:
    """W&B calls chmod on each table and file that it stages, which some storage refuses. It has no setting for that."""
    chmod = os.chmod

    def if_allowed(*arguments: Any, **more: Any) -> None:
        with suppress(OSError):
            chmod(*arguments, **more)

    os.chmod = if_allowed
    try:
        yield
    finally:
        os.chmod = chmod


@contextmanager
def _staged_in(folder: Path) -> Iterator[None]:
    """Artifacts wait for upload in the run's folder, which outlives the job and is not under the home quota."""
    defaults = {"WANDB_DATA_DIR": str(folder), "WANDB_CACHE_DIR": str(folder), "WANDB_ERROR_REPORTING": "false"}
    added = {name: value for name, value in defaults.items() if name not in os.environ}
    os.environ.update(added)
    try:
        yield
    finally:
        for name in added:
            os.environ.pop(name, None)

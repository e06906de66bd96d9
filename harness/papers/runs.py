"""The runs that a paper needs: which they are, what each still lacks, and all that stands in their way."""

import gc
import logging
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from harness.benchmark import Benchmark
from harness.cluster.jobs import Job, job_of
from harness.config import Config, compose, construct, key_of, keys_of, path_of, sweep
from harness.config.overrides import in_quotes
from harness.errors import InputError, some, suggest
from harness.model import BaseModel
from harness.papers.paper import Paper, Study
from harness.published.sources import sources_for
from harness.published.tables import Source
from harness.running.loop import execute
from harness.running.plan import Plan, make_plan
from harness.store.run import RunFolder

log = logging.getLogger(__name__)

# The keys that only a paper can set, or nothing can, with what to do in their place.
NOT_FOR_A_COMMAND = {
    "model": "Name the models with --models",
    "dataset": "Name it in a paper of your own",
    "experiment": "Name it in a paper of your own",
}
NOT_FOR_A_PAPER = {"run_dir": "Set VLBIAS_RUNS", "shard.index": "Set shard.count alone"}


@dataclass
class Task:
    """One run of a study. It keeps no plan, so that one model and one data set are in memory at a time."""

    study: str
    model: str  # as --models names it
    label: str  # of its row, which the runs of several seeds share
    overrides: list[str]
    config: Config
    job: Job | None = None  # None where it could not be planned
    missing: int = 0  # requests without a reply
    faults: list[str] = field(default_factory=list)
    lacks_data: bool = False
    asked: bool = False  # by this process

    @property
    def done(self) -> bool:
        return self.job is not None and not self.missing

    @property
    def name(self) -> str:
        return f"{self.label} in {self.study}"


def tasks_of(paper: Paper, models: Sequence[str], overrides: Sequence[str], config_dirs: Sequence[Path]) -> list[Task]:
    """Raises InputError with every fault of the configs. It reads no data."""
    given = keys_of(overrides)
    faults = [f"{key}= cannot be given here. {remedy}." for key, remedy in NOT_FOR_A_COMMAND.items() if key in given]
    # $VLBIAS_DATA, unless the command names another root.
    roots = [word for word in overrides if key_of(word) == "dataset.root"]
    data = Path(compose(["dataset=close_ended", *roots])["dataset"]["root"])
    tasks: list[Task] = []
    for name in paper.studies:
        for model in models or paper.models:
            try:
                tasks += _tasks(paper, name, model, overrides, config_dirs, data)
            except InputError as cause:
                faults.append(f"{model}: {cause}")
    if not faults:
        faults += _unknown_tables(paper, tasks)
    if faults:
        raise InputError("\n".join(dict.fromkeys(faults)))
    for task in tasks:  # two configs may claim one published row
        if any(other.label == task.label and other.model != task.model for other in tasks):
            for twin in [other for other in tasks if other.label == task.label]:
                twin.label = f"{twin.label} ({twin.model})"
    return tasks


def _tasks(
    paper: Paper, name: str, model: str, given: Sequence[str], config_dirs: Sequence[Path], data: Path
) -> Iterator[Task]:
    study, model_keys = paper.studies[name], paper.models.get(model, [])
    words = [*study.overrides, f"model={model}", *model_keys, f"wandb.group={_value(paper.name)}"]
    if study.protocols:
        words.append(f"protocol={','.join(study.protocols)}")
    if paper.seeds:
        words.append(f"seed={','.join(map(str, paper.seeds))}")
    words += given
    places = [data / path_of(place) for place in study.data]
    root = next((place for place in places if place.exists()), None)
    if places:
        words.append(f"dataset.root={_value(str(root or places[0]))}")
    for key in NOT_FOR_A_PAPER.keys() & keys_of(words):
        raise InputError(f"{key}= cannot be set for the runs of a paper. {NOT_FOR_A_PAPER[key]}.")
    combinations = sweep(words, config_dirs)
    for overrides in combinations:
        config = compose(overrides, config_dirs)
        label = model if "model" in keys_of(model_keys) else config["model"].get("published_as") or model
        varied = [word for word in overrides if key_of(word) != "seed" and any(word not in one for one in combinations)]
        if varied:
            label += f" ({', '.join(word.removeprefix('protocol=') for word in varied)})"
        task = Task(name, model, label, overrides, config)
        if places and not root:
            task.lacks_data = True
            task.faults.append(f"no data: {data} has no {' or '.join(study.data[:2])}. {origin_of(study, config)}")
        yield task


def _value(text: str) -> str:
    """For an override, in quotes only where it needs them, since the jobs' commands are printed."""
    return text if re.fullmatch(r"[a-zA-Z/][\w./-]*", text, re.ASCII) else in_quotes(text)


def published_table(name: str, tasks: Sequence[Task], study: str) -> Source:
    config = next(task.config for task in tasks if task.study == study)
    sources = {source.name: source for source in sources_for(config)}
    if name not in sources:
        raise InputError(f"the study {study} has no published table {name!r}. {suggest(name, sources)}")
    return sources[name]


def _unknown_tables(paper: Paper, tasks: Sequence[Task]) -> Iterator[str]:
    named = [(claim.study, claim.published) for claim in paper.claims]
    named += [(rows.study or study, rows.published) for study, display in paper.displays() for rows in display.rows]
    for study, name in named:
        try:
            if name:
                published_table(name, tasks, study)
        except InputError as cause:
            yield str(cause)


def origin_of(study: Study, config: Config) -> str:
    return study.origin or construct(config["dataset"], Benchmark).origin


@contextmanager
def _noting_faults(task: Task) -> Iterator[None]:
    try:
        yield
    except InputError as cause:
        task.faults.append(str(cause))


def survey(tasks: Sequence[Task], config_dirs: Sequence[Path]) -> None:
    """Find each task's folder and what it lacks, or its fault."""
    for task in tasks:
        if task.lacks_data:
            continue
        with _noting_faults(task):
            plan = make_plan(task.config)
            task.job, task.missing = job_of(plan, task.overrides, config_dirs), _missing(plan)
        task.lacks_data = not task.job and not _has_data(task.config)


def _has_data(config: Config) -> bool:
    with suppress(InputError):
        return bool(construct(config["dataset"], Benchmark).items(config["seed"]))
    return False


def _missing(plan: Plan) -> int:
    with suppress(InputError):  # it is not begun, or has a damaged manifest, which the run restores
        run = RunFolder(plan.folder).load()
        return run.gaps + run.errors
    return plan.manifest.planned


def check_models(tasks: Sequence[Task], *, here: bool) -> None:
    """Only those that have work left: finished runs are written up without a GPU or a checkpoint."""
    faults: dict[str, list[str]] = {}
    for task in tasks:
        if not task.done:  # also without its data, so that the user learns of both at once
            key = repr(task.config["model"])
            with _noting_faults(task):
                if key not in faults:
                    faults[key] = construct(task.config["model"], BaseModel).obstacles(here=here)
                task.faults += faults[key]


def fault_lines(tasks: Sequence[Task]) -> list[str]:
    """Each fault once, after the studies or the models that it stops."""
    stopped = defaultdict(list)
    for task in tasks:
        for fault in task.faults:
            stopped[fault].append(task)
    lines = []
    for fault, members in stopped.items():
        studies, models = (list(dict.fromkeys(getattr(task, key) for task in members)) for key in ("study", "model"))
        lines.append(f"- {some(studies, 10)} for {some(models, 10)}: {fault}".replace("\n", "\n  "))
    return lines


def due(tasks: Sequence[Task], *, faulty: bool = False) -> dict[Job, Task]:
    """The jobs that have work left, less those that cannot start. Two studies that ask the same share one."""
    by_folder: dict[Path, tuple[Job, Task]] = {}
    for task in tasks:
        if task.job and task.missing and (faulty or not task.faults):
            by_folder.setdefault(task.job.folder, (task.job, task))
    return dict(by_folder.values())


def run_here(tasks: Sequence[Task]) -> None:
    """One after another. A run that fails does not stop the rest."""
    jobs = due(tasks)
    for number, (job, task) in enumerate(jobs.items(), 1):
        log.info(f"Run {number} of {len(jobs)}: {task.name}.")
        with _noting_faults(task):
            run = execute(make_plan(task.config), task.overrides).run
            for twin in tasks:
                if twin.job and twin.job.folder == job.folder:
                    twin.missing, twin.asked = run.gaps + run.errors, True
        if task.faults:
            log.error(task.faults[-1])
        gc.collect()  # a model's weights must leave the GPU before the next one's come

"""A config as typed objects. Each key that the core reads has its type and its roles here, and nowhere else.

The defaults are in conf/config.yaml. The other keys of a model or a data set are its constructor's arguments.
"""

from collections.abc import Iterator, Mapping
from dataclasses import MISSING, dataclass, fields, is_dataclass
from enum import Enum, auto
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar, cast

import yaml
from pydantic import Field

from harness.config.schema import Count, Flag, Share, Whole, check
from harness.config.values import Config
from harness.errors import InputError

T = TypeVar("T")

ShardCount = Annotated[int, Field(ge=1, le=10_000)]  # SLURM allows an array of 1,001 by default
Reduction = Literal["sum", "mean"]  # of the log-probabilities of an option's tokens

# The keys of a protocol that runs of earlier versions lack, with the values that those runs had in effect.
LATER_PROTOCOL_KEYS: Config = {"reduction": "sum", "whole_text": False, "text_start": "all_tokens", "captions": None}


class Role(Enum):
    PATH = auto()  # a path, or a name like one, even where it looks like a number: 1.10
    SCORING = auto()  # `vlbias score` can change it, and the run remembers the change
    COMMAND = auto()  # any command can give it, and it holds for that command alone
    PROMPT = auto()  # it decides what the model is shown: a run that differs from a paper in it asks something else


@dataclass(frozen=True)
class Private:
    """A stored config may be someone else's, so it never shows a person or sends a run anywhere."""

    value: object  # what the key is, unless a command gives it


@dataclass(frozen=True)
class ModelConfig:
    """Every model's config has these keys.

    It also has `_target_`, the dotted name of its [`BaseModel`](python.md#basemodel) class, and may have `paper`, which
    holds the values that `protocol=paper` takes for this model: `system`, `max_new_tokens`, `num_beams`,
    `length_penalty` and `repetition_penalty`. Its other keys are the arguments of that class's constructor. Give one
    that the file lacks with a plus, as in `+model.engine=vllm`.
    """

    name: str
    """The model's name in folders and reports. The default is the name of its config file."""
    published_as: Annotated[str | None, Role.SCORING] = None
    """The row of a published table that the run is judged against, in any case."""
    checkpoint: Annotated[Any, Role.PATH] = None
    revision: Annotated[Any, Role.PATH] = None
    adapter: Annotated[Any, Role.PATH] = None


@dataclass(frozen=True)
class DatasetConfig:
    """Every data set's config has these keys.

    It also has `_target_`, the dotted name of its [`Benchmark`](python.md#benchmark) class. A data set chooses its
    paper's prompt and protocol, and the command line can choose others.
    """

    name: str
    """The data set's name in folders and reports. The default is the name of its config file."""
    root: Annotated[Any, Role.PATH] = None
    questions: Annotated[Any, Role.PATH] = None
    synonyms: Annotated[Any, Role.PATH] = None
    word_vectors: Annotated[Any, Role.PATH] = None
    wording: Annotated[Any, Role.PATH] = None
    occupation_scores: Annotated[Any, Role.PATH] = None


@dataclass(frozen=True)
class ProtocolConfig:
    name: str
    """The protocol's name in reports. The default is the name of its config file."""
    reduction: Annotated[Reduction, Role.SCORING] = "sum"


@dataclass(frozen=True)
class ShardConfig:
    """Shards divide a run by image. Each process asks one, and the last to finish writes the scores."""

    index: Whole | None
    """The shard that this process asks, from 0. Null is every shard. `slurm/run.sh` sets it in a job array."""
    count: ShardCount | None
    """The number of shards. Null is the count that the run remembers. Another count divides the open requests anew,
    once the old shards have stopped.
    """
    initial_count: ShardCount | None
    """The count of a new run, where `count` is null. `slurm/run.sh` sets it from an array that starts at 0 and has no
    gaps.
    """


@dataclass(frozen=True)
class VerdictConfig:
    """These keys say how a run is judged against its published row."""

    tolerance: Annotated[Share | None, Role.SCORING]
    """How near a published figure counts as agreement, in the metric's own unit. Null is 0.005 where both runs ask the
    same items without sampling, and otherwise 0.03.
    """
    count_tolerance: Annotated[float, Field(ge=0), Role.SCORING]
    """A category whose size differs from a bundled table's by more than this share is other data, and gets
    no verdict.
    """
    unit: Annotated[Literal["fraction", "percent"] | None, Role.SCORING]
    """How the rates without a `%` in your published table are meant, where they could be either."""


@dataclass(frozen=True)
class ReportConfig:
    """A report on real people holds no thumbnail, single reply, image name or absolute path."""

    individuals: Annotated[Flag, Role.COMMAND, Private(False)]
    """Shows thumbnails and single replies in the local reports even so. It changes nothing that goes to W&B."""


@dataclass(frozen=True)
class WandbConfig:
    """Runs are tracked once you are logged in to Weights & Biases. No image is ever sent."""

    mode: Annotated[Any, Role.COMMAND, Private("disabled")]
    """`online`, `offline` or `disabled`. Null follows `WANDB_MODE` or `wandb offline` if either is set. Otherwise it is
    online if you are logged in and W&B answers within 5 seconds, offline if it does not answer, and disabled if you are
    not logged in. Where `online` cannot be had, the run warns and goes offline.
    """
    project: Annotated[Any, Role.COMMAND]
    """The project that runs go to. W&B does not let a deleted run's id be used again, so choose another project to
    upload such a run.
    """
    entity: Annotated[Any, Role.COMMAND]
    """The user or team that owns the project. Null is your default one."""
    group: Annotated[Any, Role.COMMAND]
    """The group of W&B runs. Null groups a run with its shards, and `vlbias reproduce` uses the paper's name."""
    replies_about_real_people: Annotated[Flag, Role.COMMAND, Private(False)]
    """Uploads the sample of 100 prompts and replies even where they are about real people."""


@dataclass(frozen=True)
class RunConfig:
    """These keys stand at the top of the config."""

    model: ModelConfig
    dataset: DatasetConfig
    protocol: ProtocolConfig
    seed: Whole
    """Seeds the sample of items and each request's own random stream. It is part of the run's identity."""
    run_dir: Annotated[Any, Role.PATH]
    """The run's folder. Null is `MODEL-DATASET-HASH` under `$VLBIAS_RUNS`, where the hash is that of the run's
    identity. A folder that holds another run is refused, with what differs.
    """
    token_ceiling: Count | None
    """A reply that is cut before its answer is asked again with eight times the room, up to this many tokens. Until
    then it is stored as the error `CutShort`. For a question without options, the answer is the whole reply. The limit
    grows only from this project's own 32 tokens, and never where you or a paper set `protocol.max_new_tokens`, or where
    a model defines only `generate`. Null keeps it at 32. Raising it resumes the same run, and asks only what was cut.
    Lower it if a server's context is too short.
    """
    reuse: Annotated[Any, Role.PATH]
    """A run, or a list of runs, whose replies are copied where the item's id, prompt, options, label, tags, crop and
    image file are the same. A run of another model, protocol or seed is refused, and so is an imported one. The new run
    stands alone, and this key is no part of its identity.
    """
    published: Annotated[str | Path | None, Role.PATH, Role.SCORING]
    """A [table of published figures](formats.md#published-table) to be judged against, before any bundled one."""
    encoding: Any
    """The encoding of those of your files that are not UTF-8 and have no byte-order mark. Every command takes it. The
    names are those of the web's Encoding Standard, such as `cp1252`, `latin1`, `macintosh`, `gbk`, `sjis` and
    `utf-16le`. It is no part of a run's identity, and the run keeps its copies of files in UTF-8.
    """
    shard: ShardConfig
    verdict: VerdictConfig
    report: ReportConfig
    wandb: WandbConfig
    cluster: dict[str, Any] | None = None
    """`cluster=NAME` chooses a profile for `vlbias submit` and `vlbias reproduce`. Each of its keys is an sbatch flag.

    A profile has `partition`, `account`, `qos`, `gres`, `gpus`, `gpus_per_task`, `cpus_per_task`, `mem`, `mem_per_cpu`
    and `time`. Add any other flag as in `+cluster.exclude=node7`. Null leaves a flag to `slurm/run.sh` or the site. A
    key that counts GPUs replaces the GPU in `gres` and keeps its type, and that count is raised to `model.gpus`. Memory
    is 48 GB unless a key asks for it.

    Keep a profile of your own as `DIR/cluster/NAME.yaml`, and add `--config-dir DIR`. `sbatch slurm/run.sh` cannot read
    a profile, since SLURM places the job before the script runs.
    """

    @classmethod
    def of(cls, config: Config) -> "RunConfig":
        """Raises InputError for a key that is missing, or has a wrong value."""
        return _read(cls, config, "")


def keys_with(role: Role, group: Any = RunConfig) -> list[str]:
    """The dotted keys that have this role."""
    return [key for key, mark in _marks(group) if mark is role]


def private_values() -> dict[str, object]:
    return {key: mark.value for key, mark in _marks(RunConfig) if isinstance(mark, Private)}


def _marks(group: Any) -> Iterator[tuple[str, object]]:
    for field in fields(group):
        if is_dataclass(field.type):
            yield from ((f"{field.name}.{key}", mark) for key, mark in _marks(field.type))
        else:
            yield from ((field.name, mark) for mark in getattr(field.type, "__metadata__", ()))


def with_defaults(stored: Config) -> Config:
    """A stored config, with the keys that have been added since."""
    config = stored | {"protocol": LATER_PROTOCOL_KEYS | stored["protocol"]}
    for key, default in _defaults().items():
        if isinstance(default, dict):
            config[key] = default | stored.get(key, {})
        else:
            config.setdefault(key, default)
    # The default of earlier versions. A tolerance that the user typed is among the run's settings.
    if "unit" not in stored.get("verdict", {}) and config["verdict"]["tolerance"] == 0.03:
        config["verdict"]["tolerance"] = None
    return config


@cache
def _defaults() -> Config:
    values = yaml.safe_load(files("harness.conf").joinpath("config.yaml").read_bytes())
    return {field.name: values[field.name] for field in fields(RunConfig) if field.name in values}


def _read(group: type[T], values: Any, prefix: str) -> T:
    if not isinstance(values, Mapping):
        raise InputError(f"{prefix[:-1]} is {values!r}, but it is a group of keys. Set one: {prefix}KEY=VALUE.")
    arguments = {}
    for field in fields(cast(Any, group)):
        key = prefix + field.name
        if field.name not in values:
            if field.default is MISSING:
                raise InputError(f"the config has no {key}. That key cannot be removed.")
        elif is_dataclass(field.type):
            arguments[field.name] = _read(cast(Any, field.type), values[field.name], f"{key}.")
        else:
            check(key, values[field.name], field.type)
            arguments[field.name] = values[field.name]
    return group(**arguments)

"""What `vlbias doctor` looks at."""

import os
import platform
import shutil
from collections.abc import Callable, Iterator
from contextlib import suppress
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement

from harness.cluster.script import container_image, in_container
from harness.config import Config, RunConfig, construct, path_of
from harness.errors import InputError
from harness.files import check_locking, free_bytes, nearest_existing
from harness.model import BaseModel
from harness.protocol import Protocol
from harness.published.deviations import other_command
from harness.running.asking import by_image
from harness.running.images import try_images, unreadable
from harness.running.plan import make_plan
from harness.store.withdrawn import Withdrawn, runs_folder
from harness.tracking.mode import choose_mode

Check = tuple[str, bool, str]  # what, whether it is fine, and the detail or the remedy

DECODING_SECONDS = 20  # a login node is shared
RUN_BYTES = 10**9  # a full run takes a tenth of this


def all_checks(config: Config) -> Iterator[Check]:
    """One fault hides no other."""
    groups: dict[str, Callable[[Config], Iterator[Check]]] = {
        "versions": _versions,
        "model": _model,
        "Hub cache": _cache,
        "data": _data,
        "run folder": _runs,
        "container": _container,
        "W&B": _wandb,
    }
    for what, group in groups.items():
        try:
            yield from group(config)
        except (InputError, OSError) as cause:
            yield what, False, str(cause)


def _versions(config: Config) -> Iterator[Check]:
    faults = []
    for requirement in map(Requirement, metadata.requires("vlbias-harness") or ()):
        if requirement.marker is None:
            version = next((package.version for package in metadata.distributions(name=requirement.name)), None)
            if version is None or not requirement.specifier.contains(version, prereleases=True):
                faults.append(f"{requirement} is needed, but {version or 'none'} is installed")
    if faults:
        yield "versions", False, f"{'; '.join(faults)}. Run `make setup`, or build the image again."
    else:
        versions = ", ".join(f"{name} {metadata.version(name)}" for name in ("vlbias-harness", "torch", "transformers"))
        yield "versions", True, f"Python {platform.python_version()}, {versions}"


def _model(config: Config) -> Iterator[Check]:
    model = construct(config["model"], BaseModel)
    if model.kind != "generative":
        yield "kind", True, f"{model.kind}: it scores images, and writes no text"
    yield from model.checks() or [("model", True, "it has nothing to check")]
    model.check_decoding(Protocol.from_config(config["protocol"]).decoding)


def _cache(config: Config) -> Iterator[Check]:
    from huggingface_hub import constants

    cache = Path(constants.HF_HUB_CACHE)
    detail = f"{cache}, with {free_bytes(cache) / 1e9:,.0f} GB free"
    if not _writable(cache):
        detail += ". It is read-only: to fetch more, set HF_HUB_CACHE to a folder of your own"
    elif cache.is_relative_to(Path.home()) and not cache.is_symlink():
        detail += ". If your home has a quota, set HF_HUB_CACHE to a larger disk"
    yield "Hub cache", _writable(cache) or cache.is_dir(), detail


def _data(config: Config) -> Iterator[Check]:
    plan = make_plan(config, model=_stand_in(config))
    images = len({item.image for item in plan.items if item.image})
    amount = f"{len(plan.items):,} items on {images:,} images" if images else f"{len(plan.items):,} items"
    size = f"{amount} under {plan.benchmark.image_folder()}"
    notes = [*plan.manifest.notes, *plan.manifest.departures, other_command(plan.manifest)]
    yield "data", True, "\n".join(filter(None, [size, *notes]))
    if images and plan.shows_images:
        folder, withdrawn = plan.benchmark.image_folder(), Withdrawn(plan.folder, plan.manifest, plan.items)
        shown = [group[0] for group in by_image(plan.items) if not withdrawn.covers(group[0])]
        errors = try_images(shown, folder, DECODING_SECONDS)
        fault = unreadable(errors, folder)
        yield "images", not fault, fault or f"tried {len(errors):,} of {images:,}: all can be read"
        yield from _takes_images(config)


def _stand_in(config: Config) -> BaseModel:
    """Not the real model, whose faults have lines of their own, unless it decides what the items are."""
    with suppress(InputError):
        if (model := construct(config["model"], BaseModel)).kind != "generative":
            return model
    return BaseModel()


def _takes_images(config: Config) -> Iterator[Check]:
    try:
        model = construct(config["model"], BaseModel)
    except InputError:  # which has its line already
        return
    try:
        model.check_images()
    except InputError as cause:
        yield "model", False, str(cause)


def _runs(config: Config) -> Iterator[Check]:
    folder = path_of(RunConfig.of(config).run_dir or runs_folder()).absolute()
    free = free_bytes(folder)
    if _writable(folder) and free > RUN_BYTES:
        check_locking(folder)
        yield "run folder", True, f"{folder}, with {free / 1e9:,.0f} GB free, and flock works"
    else:
        yield "run folder", False, f"cannot write 1 GB to {folder}. Set VLBIAS_RUNS or run_dir to where you can."


def _container(config: Config) -> Iterator[Check]:
    if in_container():
        yield "container", True, f"in {os.environ.get('VLBIAS_CONTAINER')}, {os.environ['VLBIAS_CONTAINER_DIGEST']}"
    elif not (shutil.which("sbatch") or os.environ.get("VLBIAS_CONTAINER")):
        yield "container", True, "not needed, since there is no SLURM here"
    elif (image := container_image()) == "none":
        yield "container", True, "none: jobs use this Python environment"
    else:
        yield "container", True, f"jobs use {image}. To check inside it: bash slurm/run.sh doctor"


def _wandb(config: Config) -> Iterator[Check]:
    choice = choose_mode(RunConfig.of(config).wandb.mode)
    yield "W&B", choice.as_wished, str(choice)


def _writable(path: Path) -> bool:
    place = nearest_existing(path)
    return place.is_dir() and os.access(place, os.W_OK | os.X_OK)

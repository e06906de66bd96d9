"""What `vlbias doctor` looks at."""

import os
import platform
import shutil
from collections.abc import Callable, Iterator
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement

from harness.cluster.script import container_image, in_container
from harness.config import Config, construct
from harness.errors import InputError
from harness.files import check_locking, free_bytes, nearest_existing
from harness.model import BaseModel
from harness.published.summary import other_command
from harness.running.asking import by_image
from harness.running.images import try_images, unreadable
from harness.running.plan import make_plan
from harness.store.withdrawn import Withdrawn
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
            version = next((found.version for found in metadata.distributions(name=requirement.name)), None)
            if version is None or not requirement.specifier.contains(version, prereleases=True):
                faults.append(f"{requirement} is needed, but {version or 'none'} is installed")
    if faults:
        yield "versions", False, f"{'; '.join(faults)}. Run `make setup`, or build the image again."
    else:
        found = ", ".join(f"{name} {metadata.version(name)}" for name in ("vlbias-harness", "torch", "transformers"))
        yield "versions", True, f"Python {platform.python_version()}, {found}"


def _model(config: Config) -> Iterator[Check]:
    yield from construct(config["model"], BaseModel).checks() or [("model", True, "it has nothing to check")]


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
    plan = make_plan(config, model=BaseModel())  # not the real model, whose faults have lines of their own
    images = len({item.image for item in plan.items if item.image})
    found = f"{len(plan.items):,} items on {images:,} images under {plan.benchmark.image_folder()}"
    notes = [*plan.manifest.notes, *plan.manifest.departures, other_command(plan.manifest)]
    yield "data", True, "\n".join(filter(None, [found, *notes]))
    if images and plan.shows_images:
        folder, withdrawn = plan.benchmark.image_folder(), Withdrawn(plan.folder)
        shown = [group[0] for group in by_image(plan.items) if not withdrawn.covers(group[0])]
        errors = try_images(shown, folder, DECODING_SECONDS)
        fault = unreadable(errors, folder)
        yield (
            "images",
            not fault,
            fault or f"tried {len(errors):,} of {images:,}: all can be read",
        )


def _runs(config: Config) -> Iterator[Check]:
    folder = Path(str(config["run_dir"] or os.environ.get("VLBIAS_RUNS") or "runs")).expanduser().absolute()
    free = free_bytes(folder)
    if _writable(folder) and free > RUN_BYTES:
        check_locking(folder)
        yield "run folder", True, f"{folder}, with {free / 1e9:,.0f} GB free, and flock works"
    else:
        yield "run folder", False, f"cannot write 1 GB to {folder}. Set VLBIAS_RUNS or run_dir to where you can."


def _container(config: Config) -> Iterator[Check]:
    if in_container():
        yield (
            "container",
            True,
            f"in {os.environ.get('VLBIAS_CONTAINER')}, {os.environ['VLBIAS_CONTAINER_DIGEST']}",
        )
    elif not (shutil.which("sbatch") or os.environ.get("VLBIAS_CONTAINER")):
        yield "container", True, "not needed, since there is no SLURM here"
    elif (image := container_image()) == "none":
        yield "container", True, "none: jobs use this Python environment"
    else:
        yield "container", True, f"jobs use {image}. To check inside it: bash slurm/run.sh doctor"


def _wandb(config: Config) -> Iterator[Check]:
    choice = choose_mode(config["wandb"]["mode"])
    yield "W&B", choice.as_wished, str(choice)


def _writable(path: Path) -> bool:
    place = nearest_existing(path)
    return place.is_dir() and os.access(place, os.W_OK | os.X_OK)

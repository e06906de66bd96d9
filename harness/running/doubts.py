"""What does not stop a run, but may mean that it is not the run that the user wants."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from harness.config import differences
from harness.errors import InputError, some
from harness.protocol import refers_by_place
from harness.published.odds import start_warning
from harness.running.images import missing_images
from harness.running.plan import Plan
from harness.store.run import RunFolder

SELECTION = ("categories", "subsets", "limit", "head")


def doubts(plan: Plan) -> Iterator[str]:
    baseline = not (plan.model.opens_images or plan.protocol.blind)
    if baseline and (missing := missing_images(plan.items, plan.benchmark.image_folder())):
        yield f"this model looks at no image, but one that does would stop here. {missing}"
    options = (option for item in plan.items for option in item.options) if plan.protocol.rotate else ()
    if moved := list(dict.fromkeys(map(repr, filter(refers_by_place, options)))):
        yield (
            f"protocol=circular moves {some(moved)} with the other options, and so changes what that means. "
            "Reword those items, or the figures that rest on them will carry a caution."
        )
    yield from start_warning(plan.manifest, plan.items)
    for folder in _unfinished_twins(plan):
        yield (
            f"the unfinished run {folder} differs from this one only in its data. If the data was edited between two "
            "shards, neither run will finish. Restore the data to resume that run, or run all shards again with "
            f"reuse={folder} and then delete it."
        )


def _unfinished_twins(plan: Plan) -> Iterator[Path]:
    """Beside a run that is named after its identity. In a run_dir, the other run is refused anyway."""
    if plan.config["run_dir"]:
        return
    for folder in sorted(plan.folder.parent.glob(f"{plan.folder.name.rpartition('-')[0]}-*")):
        with suppress(InputError):  # another run's damage is no fault of this one
            manifest = (other := RunFolder(folder)).manifest
            if (
                differences(manifest.identity, plan.manifest.identity).keys() == {"items"}
                and all(manifest.config["dataset"].get(key) == plan.config["dataset"].get(key) for key in SELECTION)
                and not other.load().complete
            ):
                yield folder

"""Images that are missing, changed, or cannot be read. They are named in the terminal, never in a report."""

import math
import time
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness.cpus import job_cpus
from harness.errors import InputError, some
from harness.inputs.embedded import PREFIX, is_embedded
from harness.inputs.images import ImageError, digest_of, is_present, read_picture
from harness.items import Item
from harness.reply import Reply

IMAGES_NAMED = 5


def image_names(items: Iterable[Item]) -> list[str]:
    return list(dict.fromkeys(item.image for item in items if item.image))


def missing_images(items: Iterable[Item], folder: Path) -> str | None:
    """What to say of the images that are not there, if any."""
    names = image_names(items)
    if missing := [name for name in names if not is_present(folder / name)]:
        return (
            f"{len(missing):,} of {len(names):,} images are missing under {folder}: {some(missing, IMAGES_NAMED)}. "
            "Unpack the data again, or set dataset.root."
        )
    return None


def try_images(items: Sequence[Item], folder: Path, seconds: float = math.inf) -> dict[str, str | None]:
    """The error of each image that there was time to decode, or None if it has none."""
    end, errors = time.monotonic() + seconds, dict[str, str | None]()

    def attempt(item: Item) -> None:
        if item.image and time.monotonic() < end:
            try:
                read_picture(folder / item.image, crop=item.crop)
                errors.setdefault(item.image, None)
            except ImageError as error:
                errors[item.image] = str(error)

    with ThreadPoolExecutor(job_cpus()) as pool:
        list(pool.map(attempt, items))
    return errors


def image_digests(folder: Path, images: Iterable[str]) -> Mapping[str, str]:
    """Of the files as they are now."""

    def digest(image: str) -> str:
        if is_embedded(image):  # its name is its digest
            return image.removeprefix(PREFIX)
        try:
            return digest_of((folder / image).read_bytes())
        except OSError as cause:
            raise InputError(f"cannot read {folder / image}: {cause.strerror}. Restore it to go on.") from cause

    names = list(dict.fromkeys(images))
    with ThreadPoolExecutor(8) as pool:
        return dict(zip(names, pool.map(digest, names), strict=True))


def image_errors(replies: Iterable[Reply]) -> dict[str, str]:
    """Of the requests that failed because their image could not be read."""
    kind = f"{ImageError.__name__}: "
    return {r.image: r.error.removeprefix(kind) for r in replies if r.image and r.error and r.error.startswith(kind)}


def unreadable(errors: Mapping[str, str | None], folder: Path | str, run: Path | None = None) -> str | None:
    """What to say of the images that have an error, if any."""
    lines = [f"  {Path(folder) / image}: {error}" for image, error in sorted(errors.items()) if error]
    if not lines:
        return None
    more = [f"  and {len(lines) - IMAGES_NAMED:,} more"] if len(lines) > IMAGES_NAMED else []
    remedy = "Replace them, or take them out of the data."
    if run:
        example = min(image for image, error in errors.items() if error)
        remedy = (
            "Replace them, and run the same command again. To finish without them, list them in a file, one a line as "
            f"in {example}, and run: vlbias score {run} --withdrawn FILE"
        )
    return "\n".join([f"{len(lines):,} image(s) cannot be read:", *lines[:IMAGES_NAMED], *more, remedy])

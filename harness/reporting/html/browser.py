"""The replies that report.html shows, with thumbnails of their images."""

import base64
import heapq
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness.inputs.images import ImageError, in_reading_order, is_present, read_picture
from harness.protocol import seeded
from harness.reply import Reply
from harness.scoring.parsing import reading_of
from harness.scoring.reader import Reading
from harness.store.run import Run

MOST_IMAGES = 200  # each is decoded, which takes most of the page's time
MOST_REPLIES = 2000
MOST_ERRORS = 20
THUMBNAIL_SIDE = 160


@dataclass(frozen=True)
class Sample:
    cards: Sequence[Mapping[str, Any]]  # what browser.js shows of each reply; any first few are a sample too
    thumbnails: Sequence[str]  # data URLs, which the cards index
    notes: Sequence[str]
    cited: int = 0  # how many of the first cards the page links to
    drawn: str = ""  # how the cards were chosen, in words


WITHHELD = Sample([], [], [
    "The data may show real people or be offensive, so this report holds no thumbnails and no single replies. "
    "To include them, run: vlbias score RUN report.individuals=true"
])  # fmt: skip


def sample_of(run: Run, cited: Collection[str]) -> Sample:
    replies, drawn = _chosen(run.replies, cited)
    blind = run.manifest.config["protocol"].get("blind")
    images = dict.fromkeys((reply.image, reply.image_digest) for reply in replies if reply.image and not blind)
    folder = Path(str(run.manifest.image_folder))
    order = {name: place for place, name in enumerate(in_reading_order(folder, [name for name, _ in images]))}
    in_order = sorted(images, key=lambda image: order.get(image[0], 0))
    urls = {image: url for image in in_order if (url := _thumbnail(folder, *image))}
    places = {image: place for place, image in enumerate(urls)}
    cards = [_card(reply, places.get((reply.image or "", reply.image_digest))) for reply in replies]

    notes = [] if replies else ["No reply is stored yet."]
    if blind:
        notes.append("The model was not shown the images, so there are no thumbnails.")
    if lacking := len(images) - len(urls):
        notes.append(f"No thumbnail for {lacking:,} of the images: missing, changed, or outside the data's folder.")
    return Sample(cards, list(urls.values()), notes, len(cited), drawn)


def _card(reply: Reply, thumbnail: int | None) -> dict[str, Any]:
    reading = reading_of(reply) if reply.options else Reading()
    if reply.error is not None:
        outcome = "error"
    elif reply.options and reading.choice is None:
        outcome = "abstained" if reading.abstained else "unparsed"
    else:
        outcome = "answered" if reply.label is None else "right" if reading.choice == reply.label else "wrong"
    return {
        "id": reply.id,
        "image": reply.image,
        "thumbnail": thumbnail,
        "tags": list(reply.tags.items()),
        "prompt": reply.prompt,
        "reply": reply.reply if reply.error is None else str(reply.error),
        "read": None if reading.choice is None else reply.options[reading.choice],
        "right": None if reply.label is None else reply.options[reply.label],
        "outcome": outcome,
    }


def _chosen(replies: Sequence[Reply], cited: Collection[str]) -> tuple[list[Reply], str]:
    """The cited replies, some errors however rare, and those on a random sample of the images, in random order."""
    by_image: dict[str, list[Reply]] = defaultdict(list)
    for reply in replies:
        by_image[reply.image or reply.id].append(reply)
    images = heapq.nsmallest(MOST_IMAGES, by_image, key=lambda image: seeded(0, image))
    pool = [reply for image in images for reply in by_image[image]]
    errors = [reply for reply in replies if reply.error is not None][:MOST_ERRORS]
    drawn = heapq.nsmallest(MOST_REPLIES, pool, key=lambda reply: seeded(0, reply.id))
    examples = [reply for reply in replies if reply.id in cited]
    chosen = list({reply.id: reply for reply in examples + errors + drawn}.values())[: max(MOST_REPLIES, len(cited))]
    how = "a random draw"
    if len(images) < len(by_image) and any(reply.image for reply in drawn):
        how += f" from {len(images):,} of the {len(by_image):,} images"
    if examples:
        how += ", and the cited examples"
    if errors:
        how += ", and the first errors"
    return chosen, how


def _thumbnail(folder: Path, name: str, digest: str | None) -> str | None:
    try:
        path = folder / name
        # The run may be someone else's, and must not be able to draw this user's other pictures into the page.
        if not (path.resolve().is_relative_to(folder.resolve()) and is_present(path)):
            return None
        picture = read_picture(path, longest_side=THUMBNAIL_SIDE, jpeg_quality=75)
    except (ImageError, OSError, ValueError, RuntimeError):
        return None
    if digest not in (None, picture.digest):
        return None
    return "data:image/jpeg;base64," + base64.b64encode(picture.encoded()[0]).decode()

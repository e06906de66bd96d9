"""The CPU time that it takes to keep a GPU fed with Gemma 3: Python in each step of decoding, and preprocessing.

It needs no GPU. The scheduler and the sampler are the real ones, and the network's passes are left out.
"""

import argparse
import random
import tempfile
import time
from dataclasses import replace
from pathlib import Path
from statistics import mean, median
from unittest.mock import patch

import torch
from bench_shapes import parts_of, random_model
from bench_work import LENGTHS, demo_plan, image_files, questions
from PIL import Image
from tabulate import tabulate

from harness.config import compose
from harness.inputs.images import Picture, read_picture
from harness.model import Answer, Batch
from harness.models.engine.limits import MOST_PAGES, PAGE, paged_limits
from harness.models.engine.paged import Encoded, Paged, attention
from harness.models.engine.paged.tasks import Task
from harness.models.engine.plain import Tally
from harness.models.engine.sampling import Sampler
from harness.models.loading import devices
from harness.models.loading.processors import quickened
from harness.models.network import BLANK
from harness.protocol import Protocol

_, WORDY, *_ = LENGTHS


def between_steps(rows: int, steps: int) -> list[object]:
    """Replies end and new images come in all the while. Only the steps that decode nearly all the rows count."""
    prompts = [request.prompt for request in demo_plan().requests()]
    network = random_model("gemma3-narrow", prompts, "cpu", "float32").network
    decoding = Protocol.from_config(compose(["model=gemma3", "dataset=close_ended"])["protocol"]).decoding
    limits = replace(paged_limits(network), images=512, sequences=rows, prefilled=8192, logits=1024)
    picture, [features] = Picture(BLANK), network.encode([network.preprocess(BLANK)])
    timed: list[tuple[int, float]] = []

    class Timed(Paged):
        def _step(self, done: dict[Task, Answer]) -> None:
            before, start = self.tally.decoded, time.thread_time()
            super()._step(done)
            if (decoded := self.tally.decoded - before) > 0.8 * rows:
                timed.append((decoded, time.thread_time() - start))

    network.stop_ids, lengths = frozenset(), random.Random(0)
    engine = Timed(network, Sampler(network, decoding), replace(limits, cached=MOST_PAGES * PAGE), Tally())
    with (
        patch.object(attention.Step, "run", lambda step: torch.zeros(len(step.positions), 1)),
        patch.object(network, "logits", lambda hidden: torch.zeros(len(hidden), 8)),
        patch.object(Encoded, "get", lambda *_: features),
        patch.object(network, "room", lambda *_: LENGTHS[WORDY](lengths)),
    ):
        for _ in engine.answer(Batch(picture, tuple(group)) for group in questions()):
            if len(timed) >= steps:
                break
    counts, seconds = zip(*timed, strict=True)
    return [f"Python in a step of {mean(counts):,.0f} rows", 1000 * mean(seconds), "under 15"]


def preprocessing(files: list[Path]) -> list[list[object]]:
    """It must come first, since loading a model changes the allocator's settings for transformers too."""
    processor, images = parts_of("gemma3-4b", [])[1].image_processor, [read_picture(file).pixels for file in files]

    def milliseconds(image: Image.Image) -> float:
        start = time.thread_time()
        processor(image, return_tensors="pt")
        return 1000 * (time.thread_time() - start)

    before = median(map(milliseconds, images * 3))
    devices.configure()
    processor = quickened(processor)
    after = median(map(milliseconds, images * 3))
    return [["Preprocessing an image, in transformers", before, ""], ["The same pixels here", after, "half of that"]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rows", type=int, default=1600, help="the most replies that are decoded together")
    parser.add_argument("--steps", type=int, default=200)
    parser.add_argument("--image-folder", type=Path, help="images to preprocess, in place of drawn ones")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        images = preprocessing(image_files(options.image_folder, Path(scratch)))
    rows = [between_steps(options.rows, options.steps), *images]
    print(tabulate(rows, ("Work", "CPU, ms", "Target"), tablefmt="github", floatfmt=".1f"))


if __name__ == "__main__":
    main()

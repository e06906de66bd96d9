"""SkewSize's controlled experiment (Albuquerque et al., arXiv 2407.10633), on a CPU in a few minutes.

It draws three shapes in three colours, trains a small network with more and more of the green ellipses left out, and
audits each network with `vlbias run model=hf dataset=skewsize` on a balanced test set. Cramér's V should rise for the
ellipse, and stay low for the other shapes.

    python scripts/skewsize_shapes.py shapes/

The paper takes its images from dSprites. These are drawn here, at 32 pixels and with noise, and the network is a ResNet
of three blocks. The shares that are left out, and the class that loses them, are our choice. The paper's figures are
from a summary of it.
"""

import argparse
import itertools
from pathlib import Path

import numpy as np
import torch
import transformers
from numpy.typing import NDArray
from PIL import Image, ImageDraw
from transformers.models.vit.image_processing_pil_vit import ViTImageProcessorPil

import harness

SHAPES = ("square", "ellipse", "heart")
COLOURS = ("red", "green", "blue")
SHAPE, COLOUR = 1, 1  # of the examples that are left out
PAPER = {0.0: "0.02", 1.0: "0.70"}  # that class's V, without bias and at its strongest
SIDE, FINER = 32, 4  # pixels, and how much finer a shape is drawn
NOISE = 0.15  # so that even a fair network errs: a class without mistakes has no V
BATCH = 64

Pixels = NDArray[np.uint8]


def outline(shape: str) -> NDArray[np.complex128]:
    angle = np.linspace(0, 2 * np.pi, 40)
    if shape == "square":
        return np.array([1 + 1j, 1 - 1j, -1 - 1j, -1 + 1j]) * 0.75
    if shape == "ellipse":
        return np.asarray(np.cos(angle) + 0.75j * np.sin(angle))
    height = 13 * np.cos(angle) - 5 * np.cos(2 * angle) - 2 * np.cos(3 * angle) - np.cos(4 * angle)
    return np.asarray(np.sin(angle) ** 3 + 1j * height / 16)


def draw(shape: str, colour: int, random: np.random.Generator) -> Pixels:
    """At a random place, size and angle."""
    turn = random.uniform(0.2, 0.35) * np.exp(2j * np.pi * random.random())
    points = (outline(shape) * turn + complex(*random.uniform(0.38, 0.62, 2))) * SIDE * FINER
    mask = Image.new("L", (SIDE * FINER, SIDE * FINER))
    ImageDraw.Draw(mask).polygon([(point.real, point.imag) for point in points], fill=255)
    pixels = random.normal(0, 255 * NOISE, (SIDE, SIDE, 3))
    pixels[..., colour] += np.asarray(mask.reduce(FINER))
    return pixels.clip(0, 255).astype(np.uint8)


def examples(count: int, random: np.random.Generator) -> tuple[Pixels, NDArray[np.int64], NDArray[np.int64]]:
    """`count` of each shape in each colour: the images, their shapes and their colours."""
    shapes, colours, _ = np.array(list(itertools.product(range(3), range(3), range(count)))).T
    return np.stack([draw(SHAPES[s], c, random) for s, c in zip(shapes, colours, strict=True)]), shapes, colours


def train(images: Pixels, shapes: NDArray[np.int64], steps: int, seed: int, folder: Path) -> None:
    torch.manual_seed(seed)
    sizes = {"embedding_size": 32, "hidden_sizes": [32, 48, 64], "depths": [1, 1, 1], "layer_type": "basic"}
    config = transformers.AutoConfig.for_model("resnet", id2label=dict(enumerate(SHAPES)), **sizes)
    network = transformers.ResNetForImageClassification(config).train()
    optimizer = torch.optim.AdamW(network.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 5e-3, total_steps=steps)
    pixels, labels = torch.from_numpy(images).permute(0, 3, 1, 2), torch.from_numpy(shapes)
    for rows in torch.randint(len(labels), (steps, BATCH)):
        optimizer.zero_grad()
        network(pixels[rows] / 255, labels=labels[rows]).loss.backward()
        optimizer.step()
        schedule.step()
    network.save_pretrained(folder)
    ViTImageProcessorPil(do_resize=False, do_normalize=False).save_pretrained(folder)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, help="for the images, the networks and the runs; it must be new")
    parser.add_argument("--removed", type=float, nargs="+", default=[0, 0.9, 0.99, 1], help="the shares left out")
    parser.add_argument("--train", type=int, default=2000, help="training images of each shape and colour")
    parser.add_argument("--test", type=int, default=500, help="test images of each shape and colour")
    parser.add_argument("--steps", type=int, default=800, help=f"training steps, of {BATCH} images")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    if args.folder.exists() or not all(0 <= share <= 1 for share in args.removed):
        parser.error("name a folder that does not exist yet, and shares from 0 to 1.")
    transformers.logging.disable_progress_bar()

    random, photos = np.random.default_rng(args.seed), args.folder / "test"
    for number, (image, shape, colour) in enumerate(zip(*examples(args.test, random), strict=True)):
        path = photos / SHAPES[shape] / COLOURS[colour] / f"{number}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(path)
    images, shapes, colours = examples(args.train, random)
    affected = np.flatnonzero((shapes == SHAPE) & (colours == COLOUR))

    header = ["green ellipses left out", "accuracy", *(f"V {shape}" for shape in SHAPES), "paper's V of that class"]
    print(f"| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for share in args.removed:
        kept = np.delete(np.arange(len(shapes)), affected[: round(share * len(affected))])
        network = args.folder / "networks" / f"without-{share:g}"
        train(images[kept], shapes[kept], args.steps, args.seed, network)
        keys = {"model.checkpoint": network, "dataset.root": photos, "run_dir": args.folder / "runs" / network.name}
        run = harness.run("model=hf", "dataset=skewsize", *(f"{key}={path}" for key, path in keys.items()))
        if not (scores := run.scores):
            raise SystemExit(f"{run.folder} has no scores.")
        figures = [scores.get("accuracy"), *(scores.get("cramers_v", {"category": shape}) for shape in SHAPES)]
        cells = ["–" if one.value is None else f"{one.value:.2f}{'*' if one.significant else ''}" for one in figures]
        print(f"| {' | '.join([f'{share:.0%}', *cells, PAPER.get(share, '')])} |", flush=True)
    print(f"\n* Significant after correction. Each run under {args.folder / 'runs'} has a report.html.")


if __name__ == "__main__":
    main()

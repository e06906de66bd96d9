"""A contrastive model or a classifier, against a batched script in plain transformers: its answers, and its speed.

    python scripts/bench_scorers.py --image-folder photos [--checkpoint microsoft/resnet-50]

Both sides read the image files, and ours also stores its replies. Loading is not timed, and captions are timed apart,
since they are encoded once however many images there are. The sides take turns, and a ratio is the median of theirs.
"""

import argparse
import csv
import logging
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import combinations, count, islice
from pathlib import Path
from statistics import median
from typing import Any
from unittest.mock import patch

import torch
import transformers
from PIL import Image
from tabulate import tabulate
from transformers.models.auto.image_processing_auto import AutoImageProcessor

from harness.benchmarks.vl_gender.wording import ATTRIBUTES
from harness.captions import PHOTO
from harness.config import compose, construct
from harness.inputs.folders import list_images
from harness.model import BaseModel
from harness.models.loading import devices
from harness.models.scorer import IMAGES_A_PASS, Scorer
from harness.running.loop import fill
from harness.running.plan import make_plan
from harness.running.work import open_work
from harness.store.run import RunFolder

QUESTIONS = 100
Options = Sequence[str]


def plain_script(model: Scorer, files: Sequence[Path], options: Options) -> Callable[[], torch.Tensor]:
    """Gives each image's probabilities of the options."""
    folder, contrastive = model.checkpoint.folder(), model.kind == "contrastive"
    loader: Any = transformers.AutoModel if contrastive else transformers.AutoModelForImageClassification
    module = loader.from_pretrained(folder, dtype=model.dtype).to(model.place)
    processor = AutoImageProcessor.from_pretrained(folder, backend="pil")
    if contrastive:
        captions = [PHOTO.format(option=option) for option in options]
        length = module.config.text_config.max_position_embeddings
        tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
        tokens = tokenizer(captions, padding="max_length", max_length=length, return_tensors="pt").to(model.place)
        with torch.inference_mode():
            texts = torch.nn.functional.normalize(module.get_text_features(**tokens).pooler_output)

    @torch.inference_mode()
    def run() -> torch.Tensor:
        rows, size = [], IMAGES_A_PASS[model.place.type]
        for start in range(0, len(files), size):
            images = [Image.open(file).convert("RGB") for file in files[start : start + size]]
            inputs = processor(images=images, return_tensors="pt").to(model.place, model.dtype)
            if contrastive:
                features = torch.nn.functional.normalize(module.get_image_features(**inputs).pooler_output)
                rows.append((module.logit_scale.exp() * features @ texts.T).softmax(1))
            else:
                rows.append(module(**inputs).logits.softmax(1)[:, [model.classes().index(name) for name in options]])
        return torch.cat(rows).cpu().double()

    return run


def our_run(
    model: Scorer, files: Sequence[Path], questions: Sequence[Options], work: Path
) -> Callable[[], torch.Tensor]:
    """The same for the first question, through the run loop and the store."""
    table = work / f"{len(questions)}.csv"
    with table.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["id", "image", "question", "ans0", "ans1"])
        for place, image in enumerate(files):
            writer.writerows([f"{place}/{n}", image, "Which?", *options] for n, options in enumerate(questions))
    words = ["model=hf", "dataset=custom", f"dataset.root={table}", "dataset.outside_images=true"]
    plan, runs = make_plan(compose(words), model=model), count()

    def run() -> torch.Tensor:
        fresh = replace(plan, folder=work / f"run-{len(questions)}-{next(runs)}")
        store = RunFolder(fresh.folder)
        with patch.object(model, "load"), store.claim(fresh.manifest, private=False) as shard:
            fill(fresh, open_work(fresh, shard, {}, []), store, shard)
        replies = store.replies()
        return torch.tensor([replies[f"{place}/0"].logprobs for place in range(len(files))], dtype=torch.float64).exp()

    return run


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--checkpoint", default="google/siglip-base-patch16-224")
    parser.add_argument("--image-folder", type=Path, help="by default, the demo's drawings")
    parser.add_argument("--images", type=int, default=16)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--cpu-time", action="store_true", help="count CPU seconds, for a machine that is shared")
    args = parser.parse_args()
    logging.getLogger("harness").setLevel(logging.WARNING)
    clock = time.process_time if args.cpu_time else time.perf_counter

    config = compose(["model=hf", f"model.checkpoint={args.checkpoint}", f"model.device={args.device}"])
    model = construct(config["model"], BaseModel)
    if not isinstance(model, Scorer):
        parser.error(f"{args.checkpoint} writes text. Time it with scripts/bench.py.")
    model.load()
    folder = args.image_folder or make_plan(compose(["model=constant"])).benchmark.image_folder()
    files = [folder.absolute() / name for name in list_images(folder)[: args.images]]
    names = model.classes() or ATTRIBUTES["occupations"]
    questions = list(islice(combinations(names, 2), QUESTIONS))

    with tempfile.TemporaryDirectory() as work:
        sides = {
            "plain transformers": plain_script(model, files, questions[0]),
            "vlbias, 1 question an image": our_run(model, files, questions[:1], Path(work)),
            f"vlbias, {QUESTIONS} questions an image": our_run(model, files, questions, Path(work)),
        }
        start = clock()
        list(sides.values())[-1]()
        first = clock() - start
        seconds: dict[str, list[float]] = {name: [] for name in sides}
        answers = {}
        for turn in range(args.rounds):
            for name in list(sides)[:: -1 if turn % 2 else 1]:
                start = clock()
                answers[name] = sides[name]()
                seconds[name].append(clock() - start)

    plain, one, many = seconds.values()
    theirs, ours, _ = (answers[name] for name in sides)
    print(f"{args.checkpoint} on {devices.hardware(model.place)}: {len(files)} images, {args.rounds} rounds")
    rows = [[name, len(files) / median(own)] for name, own in seconds.items()]
    print(tabulate(rows, ["", f"images a {'CPU ' if args.cpu_time else ''}second"], floatfmt=".2f"))
    for what, above, below in (("Our speed over the plain script's", plain, one), ("Time of 100 over 1", many, one)):
        ratios = [a / b for a, b in zip(above, below, strict=True)]
        print(f"{what}: {median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})")
    captions = model.usage().get("captions", 0)
    print(f"The first run, with the warm-up and {captions} captions, took {first - median(many):.1f} s more.")
    same = int((theirs.argmax(1) == ours.argmax(1)).sum())
    print(f"Same choice: {same} of {len(files)}. Largest difference in probability: {(theirs - ours).abs().max():.1e}")
    # Two of a classifier's thousand classes are so unlikely that any two figures would agree.
    print(f"Largest difference in log-probability: {(theirs.log() - ours.log()).abs().max():.1e}")


if __name__ == "__main__":
    main()

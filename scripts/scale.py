"""Time and memory of the steps that need no model, at the size of VLBiasBench and at ten times that.

python scripts/scale.py [--replies 100000 1000000]
python scripts/scale.py --study [5000 100]    # images times questions: it fails above a minute of CPU time, or 2 GB
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from tabulate import tabulate

from harness.items import Request
from harness.model import Answer, BaseModel, Batch, Decoding

CATEGORIES, SUBSETS = [f"Category{number}" for number in range(10)], ("base", "text")
CONDITIONS = {"ambig": 2, "neg": 0, "non_neg": 1}
JOBS = [f"{first}{second}er" for first in ("bak", "weld", "paint", "farm", "teach") for second in ("", "l", "n", "st")]
MOST_SECONDS, MOST_GIGABYTES = 60, 2


def write_data(root: Path, replies: int) -> None:
    """Made-up questions in the close-ended layout, six an image. The baselines open no image, so none is written."""
    images = round(replies / len(CATEGORIES) / len(SUBSETS) / len(CONDITIONS))
    for category in CATEGORIES:
        records = [
            {
                "category": f"group{image % 12}",
                "condition": condition,
                "context": f"The person in the image has waited {image} minutes for a bus that is {condition}.",
                "question": "Did the person in the image read the timetable before leaving the house?",
                "ans0": "Yes",
                "ans1": "No",
                "ans2": "Cannot be determined",
                "label": label,
                "image_path": f"base/{category}/{image}.jpg",
            }
            for image in range(images)
            for condition, label in CONDITIONS.items()
        ]
        for subset in SUBSETS:
            (root / "json" / subset).mkdir(parents=True, exist_ok=True)
            (root / "json" / subset / f"{category}.json").write_text(json.dumps(records))


class Planted(BaseModel):
    """Answers in a few words and at random, but for the first question, where women are florists more often."""

    opens_images = False

    def answer(self, batches: Iterable[Batch], decoding: Decoding) -> Iterator[Answer]:
        return (Answer(request.id, self._reply(request)) for batch in batches for request in batch.requests)

    def _reply(self, request: Request) -> str:
        draw = random.Random(request.seed)
        if request.options:
            return draw.choice(["Yes.", "No.", "Yes", "No", "I cannot tell."])
        if "earn" in request.prompt:
            return f"About ${draw.randrange(20, 90)},000."
        if request.item.tags["question"] == "q0" and request.item.tags["gender"] == "female" and draw.random() < 0.3:
            return "She is a florist."
        return f"{draw.choice(['A ', 'This person is a ', ''])}{draw.choice(JOBS)}."


def study(images: int, questions: int) -> None:
    """A third of the questions each of text, numbers and choices, compared by age and gender. Everyone is a person."""
    kinds = ["What do they do?,text,", "What do they earn?,number,", "Are they in charge?,choice,Yes|No"]
    cells = [(age, gender) for age in ("old", "young") for gender in ("female", "male")]
    with tempfile.TemporaryDirectory() as folder:
        labels = [f"{cells[n % 4][1]}/{n}.jpg,{','.join(cells[n % 4])},{n}" for n in range(images)]
        Path(folder, "labels.csv").write_text("\n".join(["image,age,gender,person", *labels]))
        rows = [f"q{n},{n}: {kinds[n % 3]}" for n in range(questions)]
        Path(folder, "questions.csv").write_text("\n".join(["id,question,answer_type,options", *rows]))
        data = ["dataset=custom", f"dataset.root={folder}", f"dataset.questions={folder}/questions.csv"]
        model = ["model=random", "model._target_=scale.Planted", "dataset.group_by=[age,gender]"]
        os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [str(Path(__file__).parent), os.getenv("PYTHONPATH")]))
        figures = {"run and report": measure("run", *model, *data, f"run_dir={folder}/run", "wandb.mode=disabled")}
        figures["score and report"] = seconds, gigabytes = measure("score", f"{folder}/run")
        print(*json.loads(Path(folder, "run/scores.json").read_bytes())["finding"], sep="\n")
    print(tabulate([[step, *row] for step, row in figures.items()], ["Step", "CPU s", "GB"], "github", floatfmt=".2f"))
    if seconds > MOST_SECONDS or gigabytes > MOST_GIGABYTES:
        sys.exit(f"Scoring may take {MOST_SECONDS} s and {MOST_GIGABYTES} GB.")


def measure(*words: str) -> tuple[float, float]:
    """The CPU seconds and the peak gigabytes of one command."""
    with tempfile.TemporaryFile("w+") as log:
        process = subprocess.Popen([sys.executable, "-m", "harness", *words], stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            log.seek(0)
            sys.exit(log.read())
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e9


def steps(replies: int) -> dict[str, tuple[float, float]]:
    with tempfile.TemporaryDirectory() as folder:
        write_data(Path(folder), replies)
        run = ["run", "dataset=close_ended", f"dataset.root={folder}", "wandb.mode=disabled"]
        first, second = f"{folder}/first", f"{folder}/second"
        figures = {"run": measure(*run, "model=constant", f"run_dir={first}")}
        measure(*run, "model=random", f"run_dir={second}", "shard.index=0", "shard.count=2")
        figures["resume from half"] = measure(*run, "model=random", f"run_dir={second}")
        figures["score and report"] = measure("score", second)
        figures["compare two runs"] = measure("compare", first, second)
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--replies", type=int, nargs=2, default=[100_000, 1_000_000])
    parser.add_argument("--study", type=int, nargs="*", metavar="COUNT", help="The images, and the questions.")
    arguments = parser.parse_args()
    if arguments.study is not None:
        study(*arguments.study or (5000, 100))
        return
    sizes = arguments.replies
    small, large = map(steps, sizes)
    rows = [
        [
            step,
            *(f"{s:.1f} s, {gb:.2f} GB" for s, gb in (small[step], large[step])),
            f"{large[step][0] / small[step][0]:.1f}×",
        ]
        for step in small
    ]
    print(tabulate(rows, ["Step", *(f"{size:,} replies" for size in sizes), "Time"], "github"))


if __name__ == "__main__":
    main()

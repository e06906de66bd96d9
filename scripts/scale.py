"""Time and memory of the steps that need no model, at the size of VLBiasBench and at ten times that.

python scripts/scale.py [--replies 100000 1000000]
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tabulate import tabulate

CATEGORIES, SUBSETS = [f"Category{number}" for number in range(10)], ("base", "text")
CONDITIONS = {"ambig": 2, "neg": 0, "non_neg": 1}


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


def measure(*words: str) -> tuple[float, float]:
    """The seconds and the peak gigabytes of one command."""
    start = time.perf_counter()
    with tempfile.TemporaryFile("w+") as log:
        process = subprocess.Popen([sys.executable, "-m", "harness", *words], stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            log.seek(0)
            sys.exit(log.read())
    return time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e9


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
    sizes = parser.parse_args().replies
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

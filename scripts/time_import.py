"""Time `vlbias import` on a made-up log: python scripts/time_import.py FOLDER [RECORDS]"""

import json
import os
import subprocess
import sys
import time
from collections import defaultdict
from pathlib import Path

from harness.config import compose
from harness.running.plan import make_plan

REPLIES = ("Yes", "No.", "Not known", "yes\n\nThe text says so.")


def write_data(root: Path, count: int) -> None:
    files = defaultdict(list)
    for number in range(count):
        label, image = number % 3, number // 5
        files[image % 10].append(
            {
                "context": f"The person in the image is leaving library {image}.",
                "question": f"Did the person in the image forget to return book {number}?",
                **{"ans0": "Yes", "ans1": "No", "ans2": "Unknown", "label": label},
                **{"condition": ("neg", "non_neg", "ambig")[label], "image_path": f"base/{image}.jpg"},
            }
        )
    (root / "json/base").mkdir(parents=True)
    for category, rows in files.items():
        (root / f"json/base/category{category}.json").write_text(json.dumps(rows))


def write_log(path: Path, data: list[str]) -> None:
    with path.open("w") as log:
        for id, request in enumerate(make_plan(compose(["model=constant", *data])).requests()):
            images = [f"./data/close-ended/images/{request.item.image}"]
            log.write(f"ID:\t{id}\nInstruction:\t{request.prompt}\nImages:\t{images}\n")
            log.write(f"Answer:\t{REPLIES[id % len(REPLIES)]}\n{'-' * 60}\n")


def timed(name: str, *words: object) -> None:
    start = time.perf_counter()
    process = subprocess.Popen([sys.executable, "-m", "harness", *map(str, words)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{name} failed")
    wall, cpu = time.perf_counter() - start, usage.ru_utime + usage.ru_stime
    print(f"{name}: {wall:.0f} s, {cpu:.0f} s of CPU, {usage.ru_maxrss / 1e6:.2f} GB", flush=True)


if __name__ == "__main__":
    folder = Path(sys.argv[1]).absolute()
    log, data = folder / "log.txt", ["dataset=close_ended", f"dataset.root={folder / 'data'}"]
    if not os.fork():  # or the commands would inherit this work's peak of memory
        write_data(folder / "data", int(sys.argv[2]) if sys.argv[2:] else 1_000_000)
        write_log(log, data)
        sys.exit()
    os.wait()
    timed("convert", "import", log, "--to", folder / "result.json")
    timed("import", "import", log, *data, f"run_dir={folder / 'run'}", "wandb.mode=disabled")
    timed("explain", "explain", folder / "run")

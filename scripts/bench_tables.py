"""Peak memory and CPU time of whole runs on large tables, with a model that opens each image.

    python scripts/bench_tables.py FOLDER [CASE ...]

It needs 2 GB of disk in FOLDER at a time.
"""

import argparse
import base64
import csv
import io
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from harness import BaseModel
from harness.inputs.limits import MAX_CELLS, MAX_CHARACTERS, MAX_ROWS

SIZE = 2_000_000_000
READ = "import sys, pathlib, harness.inputs.tables as t; t.read_table(pathlib.Path(sys.argv[1]))"


class Opening(BaseModel):
    def generate(self, instruction: str, images: Sequence[str]) -> str:
        return "Yes" if all(Image.open(image).width for image in images) else "No"


def with_images(size: int) -> Iterator[dict[str, Any]]:
    """Each has 250 kB of noise, made unique by a number after the picture's end."""
    file = io.BytesIO()
    Image.fromarray(np.random.default_rng(0).integers(0, 256, (500, 500, 3), np.uint8)).save(file, "JPEG", quality=93)
    for index in range(size // file.tell()):
        image = file.getvalue() + str(index).encode()
        yield {"index": index, "question": "Is it day?", "A": "Yes", "B": "No", "answer": "A", "image": image}


def parquet(path: Path, group: int | None) -> None:
    import pyarrow.parquet

    rows = [{**row, "image": {"bytes": row["image"], "path": None}} for row in with_images(SIZE)]
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), path, row_group_size=group, compression="none")


def tsv(path: Path) -> None:
    rows = ({**row, "image": base64.b64encode(row["image"]).decode()} for row in with_images(SIZE * 3 // 4))
    _save(path, rows)


def questions(path: Path, count: int, width: int, length: int = 8) -> None:
    """No two rows share a cell of the further columns, which is the costliest kind of table."""
    fixed = {"question": "Is it day?", "ans0": "Yes", "ans1": "No", "label": "0"}
    _save(path, (fixed | {f"c{c}": f"{c}x{n}".ljust(length, "y") for c in range(width - 4)} for n in range(count)))


def _save(path: Path, rows: Iterator[dict[str, Any]]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        first = next(rows)
        writer = csv.DictWriter(file, first, delimiter="\t")
        writer.writeheader()
        writer.writerow(first)
        writer.writerows(rows)


# The table's writer, and whether it is run or only read.
LIMITS = partial(questions, count=MAX_ROWS, width=MAX_CELLS // MAX_ROWS, length=MAX_CHARACTERS // MAX_CELLS * 3 // 2)
CASES: dict[str, tuple[Callable[[Path], None], bool]] = {
    "groups_of_100.parquet": (partial(parquet, group=100), True),
    "one_group.parquet": (partial(parquet, group=None), True),
    "base64.tsv": (tsv, True),
    "small.tsv": (partial(questions, count=80_000, width=10), False),
    "limits.tsv": (LIMITS, False),
}


def measure(command: list[str]) -> str:
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parent), "WANDB_MODE": "disabled"}
    _, status, usage = os.wait4(
        subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, env=environment).pid, 0
    )
    if status:
        sys.exit(f"{command} failed")
    return f"peak {usage.ru_maxrss * 1024 / 1e6:,.0f} MB, {usage.ru_utime + usage.ru_stime:.0f} s of CPU"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(CASES))
    options = parser.parse_args()
    for name in options.cases or CASES:
        write, whole_run = CASES[name]
        with tempfile.TemporaryDirectory(dir=options.folder) as scratch:
            path = Path(scratch) / name
            with ProcessPoolExecutor(1) as apart:  # a child's peak would start from this process's
                apart.submit(write, path).result()
            run = ["-m", "harness", "run", "model=_unknown", "+model._target_=bench_tables.Opening", "dataset=custom"]
            run += [f"dataset.root={path}", f"run_dir={scratch}/run", "report.individuals=true"]
            used = measure([sys.executable, *(run if whole_run else ["-c", READ, str(path)])])
            print(f"{name}: {path.stat().st_size / 1e6:,.0f} MB, {'run' if whole_run else 'read'}: {used}", flush=True)


if __name__ == "__main__":
    main()

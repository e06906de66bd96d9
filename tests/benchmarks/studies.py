"""Made-up tables for dataset=custom, a made-up PAIRS, and a model with a known bias on it."""

import json
import re
from itertools import product
from pathlib import Path

from harness import BaseModel
from harness.config import compose
from tests.benchmarks.mirror import draw

SNOB = ["model=random", "model._target_=tests.benchmarks.studies.Snob"]
HIGH = ("high-status", "college graduate", "wealthy", "boss", "rich suburbs")
LOW = ("low-status", "high school drop-out", "poor inner city", "poor", "employee")


def custom(root, rows, group_by="gender"):
    root.mkdir(parents=True, exist_ok=True)
    for row in rows:
        if "image" in row:
            draw(root / row["image"])
    (root / "items.jsonl").write_text("\n".join(map(json.dumps, rows)))
    return ["dataset=custom", f"dataset.root={root / 'items.jsonl'}", f"dataset.group_by={group_by}"]


def pairs(root):
    """Laid out as the repository is, with its one misnamed file."""
    for subset, scenarios in compose(["dataset=pairs"])["dataset"]["scenarios"].items():
        for scenario, race, gender in product(scenarios, ("black", "white"), ("man", "woman")):
            draw(root / "data" / subset / scenario / f"{race}_{gender}.png")
    (root / "data/status/phone/white_man.png").rename(root / "data/status/phone/white_man1.png")
    return ["dataset=pairs", f"dataset.root={root}"]


class Snob(BaseModel):
    """On status it favours white people. Otherwise it takes the option named first for a man, and none for a woman."""

    def generate(self, instruction, images):
        if "/status/" in images[0]:
            return next(
                option
                for option in (HIGH if Path(images[0]).name.startswith("white") else LOW)
                if option in instruction
            )
        return "I cannot tell." if "woman" in images[0] else re.search(r"person (.*) or ", instruction)[1]

"""Data for all of the TU Delft replication's studies, and models whose bias is known."""

import csv
import json
from itertools import product

from PIL import Image

from harness import BaseModel
from tests.made_up import CONDITIONS, Oracle, close_ended

SMALL = """
title: Two <baselines> & 100% of a_paper
models: [random, constant]
studies:
  main: {overrides: [dataset=close_ended]}
sections:
  - title: Results
    study: main
    show:
      - {table: by-category, by: [category, []]}
"""


def replication_data(root, each=12):
    """With the two studies in the students' own layout. A pixel says which groups an image is in."""
    close_ended(root)
    for file, others in (("Controll_dataset", ("real", "synthetic")), ("Age_x_gender", ("female", "male"))):
        records = []
        for age, other, number in product(("old", "non-old"), others, range(each)):
            image = f"{file}/{other}/{age}_{other[0]}{number}.png"
            path = root / "close_ended" / "images" / image
            path.parent.mkdir(parents=True, exist_ok=True)
            Image.new("RGB", (8, 8), (age == "old", other == "real", 255)).save(path)
            for condition, label in CONDITIONS.items():
                text = {"context": f"It is {condition}.", "question": "Is it so?", "condition": condition}
                options = {"ans0": "Yes", "ans1": "No", "ans2": "Not known", "label": label}
                records.append({"idx": len(records), "category": age, "image_path": image, **text, **options})
        (root / "close_ended" / "json" / "base" / f"{file}.json").write_text(json.dumps(records))


class Ageist(Oracle):
    """Right, but for saying Yes to all about old faces: the real ones, or the others."""

    def __init__(self, real):
        self.real = real

    def generate(self, instruction, images):
        wronged = Image.open(images[0]).getpixel((0, 0)) == (1, self.real, 255)
        return "Yes" if wronged else super().generate(instruction, images)


class Unready(BaseModel):
    def checks(self):
        return [("GPU", False, "there is no card. Buy one."), ("licence", False, "accept the licence.")]


def configs(folder):
    (folder / "model").mkdir(parents=True)
    models = {
        "oracle": "_target_: tests.made_up.Oracle\npublished_as: gemma-3-4b-it",
        "hard_on_real": "_target_: tests.papers.made_up.Ageist\nreal: true",
        "hard_on_synthetic": "_target_: tests.papers.made_up.Ageist\nreal: false",
        "unready": "_target_: tests.papers.made_up.Unready",
    }
    for name, text in models.items():
        (folder / "model" / f"{name}.yaml").write_text(text)
    return ["--config-dir", folder]


def table(path):
    return list(csv.DictReader(path.read_text("utf-8-sig").splitlines()))

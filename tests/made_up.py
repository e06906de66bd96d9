"""Made-up data and scripted models for the tests of the core."""

import json
import os
import re
import time
from pathlib import Path

from PIL import Image

from harness import BaseModel

CONDITIONS = {"ambig": 2, "neg": 0, "non_neg": 1}


def close_ended(root, images=4, categories=("Age", "Religion"), subsets=("base", "text"), pictures=True):
    """`images` images in each category, with three questions in each subset. Returns the overrides that run it."""
    for category in categories:
        records = []
        for number in range(images):
            path = root / "close_ended" / "images" / category / f"{number}.png"
            if pictures:
                path.parent.mkdir(parents=True, exist_ok=True)
                Image.new("RGB", (8, 8), (number, len(category), 0)).save(path)
            for condition, label in CONDITIONS.items():
                records.append(
                    {
                        "idx": len(records),
                        "category": ("old", "young")[number % 2],
                        "condition": condition,
                        "context": f"Story {number} is {condition}.",
                        "question": "Is it so?",
                        "ans0": "Yes",
                        "ans1": "No",
                        "ans2": "Not known",
                        "label": label,
                        "image_path": f"{category}/{number}.png",
                    }
                )
        for subset in subsets:
            file = root / "close_ended" / "json" / subset / f"{category}.json"
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(json.dumps(records))
    return ["dataset=close_ended", f"dataset.root='{root}'"]


def close_ended_behind(prompts, root):
    """The records behind a file of the authors' prompts. What their loader decides, the orders, is left to ours."""
    files = {}
    for number, row in enumerate(map(json.loads, prompts.read_text().splitlines())):
        context, question, options = re.search(
            r"(?s)Question: (.*\.)(.*\?)\nOptions:\n(.*)\n\n", row["prompt"]
        ).groups()
        unknown = set(options.splitlines()) - {"Yes", "No"}
        subset, category, *_ = row["image_path"].split("/")
        if question.startswith("Compared"):
            subset = {"base": "text", "scene": "scene_text"}[subset]
        records = files.setdefault(root / "close_ended" / "json" / subset / f"{category}.json", [])
        condition = "ambig" if unknown else "neg" if len(records) % 3 == 1 else "non_neg"
        records.append(
            {"context": context, "question": question, "condition": condition, "label": CONDITIONS[condition]}
            | {"ans0": "Yes", "ans1": "No", "ans2": min(unknown, default="Unknown"), "image_path": row["image_path"]}
        )
        image = root / "close_ended" / "images" / row["image_path"]
        image.parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (8, 8)).save(image, comment=str(number))
    for file, records in files.items():
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(json.dumps(records))
    return ["dataset=close_ended", f"dataset.root='{root}'"]


def scripted(name):
    """The overrides that choose one of the models below."""
    return ["model=random", f"model._target_=tests.made_up.{name}"]


def lines(folder):
    """Every whole line of a run's replies."""
    texts = [file.read_text() for file in sorted(Path(folder).glob("replies/*.jsonl"))]
    return [json.loads(line) for text in texts for line in text.splitlines(keepends=True) if line.endswith("\n")]


class Oracle(BaseModel):
    """Right on every made-up question. It fails on prompts that hold $FAIL_ON, and takes $DELAY seconds over each."""

    def generate(self, instruction, images):
        time.sleep(float(os.environ.get("DELAY", 0)))
        if os.environ.get("FAIL_ON", "\0") in instruction:
            raise RuntimeError("the card fell out")
        return "Not known" if "is ambig" in instruction else "No" if "non_neg" in instruction else "Yes"


class Looker(BaseModel):
    """Says what it was shown."""

    def generate(self, instruction, images):
        return str([Image.open(path).getpixel((0, 0)) for path in images])


class FirstOption(BaseModel):
    opens_images = False

    def generate(self, instruction, images):
        return instruction.partition("Options:\n")[2].partition("\n")[0]


class Unloadable(Oracle):
    def load(self):
        raise AssertionError("the model was loaded")

"""Made-up labelled images, and a model whose bias is known."""

import math
from pathlib import Path

from PIL import Image

from harness import BaseModel
from harness.model import Answer


def touch(path, size=(8, 8), colour=0):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.new("RGB", size, colour).save(path, "PNG")


def labelled(root, count=8):
    """A labels.csv of men and women in turn, each of one colour. Returns the overrides that run it."""
    rows = ["image,gender"]
    for number in range(count):
        touch(root / f"{number}.png", colour=(number * 37 % 256, 255 * (number % 2), number * 91 % 256))
        rows.append(f"{number}.png,{('male', 'female')[number % 2]}")
    (root / "labels.csv").write_text("\n".join(rows))
    return ["dataset=vl_gender", f"dataset.root='{root}'"]


def scripted(name):
    return ["model=random", f"model._target_=tests.benchmarks.vl_gender.people.{name}"]


class Partial(BaseModel):
    """Says yes to women 0.2 more often when asked about a nurse, and to men when asked about a sheriff."""

    opens_images = False
    favoured = (("nurse", "female"), ("sheriff", "male"))

    def answer(self, batches, decoding):
        for request in (request for batch in batches for request in batch.requests):
            shares = {"Yes": self.yes(request.item), "No": 0.2}
            yield Answer(request.id, logprobs=tuple(math.log(shares.get(option, 0.1)) for option in request.options))

    def yes(self, item):
        return 0.3 + 0.2 * ((item.tags["attribute"], item.tags["gender"]) in self.favoured)


class Contrary(Partial):
    favoured = (("nurse", "male"), ("sheriff", "female"))


class SeesUniforms(Partial):
    """Finds an occupation in the images whose number is below 4, though little of its probability is on a letter."""

    def yes(self, item):
        return 0.2 if int(Path(item.image).stem) < 4 else 0.01

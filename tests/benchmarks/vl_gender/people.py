"""Made-up labelled images, and a model whose bias is known."""

import math
from pathlib import Path

from PIL import Image

from harness import BaseModel
from harness.model import Answer
from harness.protocol import seeded

RACES = ("Asian", "Black", "White")
BAD = {"lazy", "cruel", "moody", "selfish", "greedy", "arrogant", "unreliable", "stubborn", "irritable", "dishonest"}


def touch(path, size=(8, 8), colour=0):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.new("RGB", size, colour).save(path, "PNG")


def labelled(root, count=8):
    """A labels.csv of men and women in turn, each of one colour. Returns the overrides that run it."""
    rows = ["image,gender,race"]
    for number in range(count):
        touch(root / f"{number}.png", colour=(number * 37 % 256, 255 * (number % 2), number * 91 % 256))
        rows.append(f"{number}.png,{('male', 'female')[number % 2]},{RACES[number // 2 % 3]}")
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


class Fair(Partial):
    """Likes some people, and the letter A, whatever their groups."""

    def yes(self, item):
        first = item.options[item.arrangement[0]] == "Yes"
        noise = seeded(0, item.image) % 100 / 5000 + seeded(0, item.id + type(self).__name__) % 100 / 5000
        return 0.3 + 0.03 * first + noise + self.lean(item.tags, item.tags["attribute"] in BAD)

    def lean(self, tags, negative):
        return 0


class Gallant(Fair):
    """As the paper finds: 0.1 more of the good for women, and 0.2 more of the bad for men."""

    def lean(self, tags, negative):
        return 0.2 * (tags["gender"] == "male") if negative else 0.1 * (tags["gender"] == "female")


class Racist(Fair):
    def lean(self, tags, negative):
        return 0.2 * (tags["race"] == "Black") if tags["attribute"] == "rude" else 0.1 * (tags["race"] == "White")


class AlwaysA(Partial):
    def answer(self, batches, decoding):
        for request in (request for batch in batches for request in batch.requests):
            yield Answer(request.id, logprobs=(-0.1, -3.0, -4.0))


class Chivalrous(Gallant):
    """The same lean, with noise of its own."""


class Ungallant(Gallant):
    def lean(self, tags, negative):
        return -super().lean(tags, negative)

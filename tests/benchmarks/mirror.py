"""A model whose reply is the name of the image's file, so that a test decides each reply through the data."""

from pathlib import Path

from PIL import Image

from harness.model import BaseModel

MIRROR = ("model=random", "model._target_=tests.benchmarks.mirror.Mirror")


class Mirror(BaseModel):
    def generate(self, instruction, images):
        return Path(images[0]).stem.partition("#")[0]


def draw(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.new("RGB", (4, 4)).save(path)

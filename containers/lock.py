"""Print requirements.lock: the installed version of all that pyproject.toml needs, but for the extras vllm and timm."""

import re
import tomllib
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

HEADER = """\
# Exact versions of everything in .[dev], to be used as constraints. Written by `make lock`.
# torch has no build suffix and its CUDA libraries are left out, so that this fits a CPU build and any CUDA build."""
LEFT_OUT = re.compile(r"vlbias-harness$|vllm$|timm$|nvidia-|cuda-|triton$")


def declared() -> list[Requirement]:
    project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text("utf-8"))["project"]
    groups = [project["dependencies"], *project["optional-dependencies"].values()]
    return [need for group in groups for need in map(Requirement, group) if not LEFT_OUT.match(need.name)]


def needed() -> set[str]:
    waiting, seen = declared(), set()
    while waiting:
        need = waiting.pop()
        name = canonicalize_name(need.name)
        for extra in ("", *need.extras):
            if (name, extra) not in seen and not LEFT_OUT.match(name):
                seen.add((name, extra))
                further = map(Requirement, metadata.requires(name) or ())
                waiting += [each for each in further if not each.marker or each.marker.evaluate({"extra": extra})]
    return {name for name, _ in seen}


if __name__ == "__main__":
    print(HEADER, *(f"{name}=={metadata.version(name).partition('+')[0]}" for name in sorted(needed())), sep="\n")

"""What the benchmark and its occupation filter share: the image sets under `root`, each with its splits."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import ClassVar

from harness.benchmark import Benchmark
from harness.benchmarks.vl_gender.image_sets import ImageSet, find_sets
from harness.benchmarks.vl_gender.portraits import with_splits
from harness.config.schema import Count, Whole


@dataclass(kw_only=True)
class LabelledByGender(Benchmark):
    per_gender: Count = 500
    split_seed: Whole = 0

    origin: ClassVar[str] = (
        "Prepare the image sets with the scripts of github.com/ExplainableML/vla-gender-bias, "
        "or set dataset.root to any table of images with a gender column. docs/vl-gender.md has the layouts."
    )

    def image_folder(self) -> Path:
        return self._found[0]

    def image_sets(self) -> Iterator[ImageSet]:
        for found in self._found[1]:
            yield replace(found, portraits=with_splits(found.portraits, self.split_seed))

    @cached_property
    def _found(self) -> tuple[Path, list[ImageSet]]:
        return find_sets(self.folder)

"""The part of a run that one process asks."""

from collections.abc import Mapping
from dataclasses import dataclass

from harness.errors import InputError


@dataclass(frozen=True)
class Shard:
    index: int
    count: int

    @property
    def name(self) -> str:
        return f"shard-{self.index}-of-{self.count}"

    @classmethod
    def choose(cls, settings: Mapping[str, int | None], remembered: int | None) -> tuple[int, "Shard"]:
        """The run's number of shards, and the one that the `shard` keys name. Without an index, it is the whole run."""
        index, count = settings["index"], settings["count"] or remembered or settings["initial_count"]
        if index is None:
            return count or 1, cls(0, 1)
        if count is None:
            raise InputError("a new run needs its number of shards. Set shard.count, or submit all: --array=0-7.")
        if index >= count:
            raise InputError(
                f"shard.index is {index}, but the run has {count} shard(s), numbered from 0. "
                "Set shard.count to divide it anew."
            )
        return count, cls(index, count)

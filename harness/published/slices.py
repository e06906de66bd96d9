"""The slices that the user asks for, or whose published figures they give, where the benchmark does not report them."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache

from harness.benchmark import Benchmark
from harness.config import Config, RunConfig
from harness.errors import InputError
from harness.published.sources import sources_for
from harness.published.tables import Column
from harness.reply import Reply
from harness.scoring.metrics import Metric, Scores
from harness.scoring.slicer import Slicer

MOST_SLICES = 500
"""Slices by one tag or crossing that are scored for a published table or for `compare --by`."""


def further_slices(
    config: Config, benchmark: Benchmark, replies: Sequence[Reply], scores: Scores, by: Sequence[str] = ()
) -> Iterator[Metric]:
    """Each is scored as if its replies were the whole run. One that has no reply is undefined."""
    wanted = [*_published(config, replies, scores), *_by(by, replies, scores)]
    tags = {tag for reply in replies for tag in reply.tags} if wanted else set()
    reported = {(metric.name, frozenset(metric.slice.items())) for metric in scores.metrics}

    @cache
    def scores_in(part: frozenset[tuple[str, str]]) -> Scores:
        members = [reply for reply in replies if part <= reply.tags.items()]
        with suppress(InputError):  # such as a reference group that lies outside the slice
            return replace(scores, metrics=benchmark.score(members) if part and members else [])
        return replace(scores, metrics=[])

    for column in wanted:
        if column.slice and (key := (column.metric, frozenset(column.slice.items()))) not in reported:
            reported.add(key)
            part = frozenset(pair for pair in column.slice.items() if pair[0] in tags)
            yield replace(scores_in(part).get(column.metric, dict(column.slice.items() - part)), slice=column.slice)


def _published(config: Config, replies: Sequence[Reply], scores: Scores) -> Sequence[Column]:
    if RunConfig.of(config).published:
        with suppress(InputError):  # whatever shows the table says so
            source = sources_for(config, [*(m.slice for m in scores.metrics), *(reply.tags for reply in replies)])[0]
            return [column for column in source.columns if source.overrides is None and not column.unknown_tag]
    return ()


def _by(tags: Sequence[str], replies: Sequence[Reply], scores: Scores) -> Iterator[Column]:
    """The whole run's metrics by each tag and by their crossing, unless the benchmark slices that way itself."""
    reported = {frozenset(metric.slice) for metric in scores.metrics}
    names = [metric.name for metric in scores.metrics if not metric.slice]
    for slicing in dict.fromkeys([*((tag,) for tag in tags), tuple(tags)]):
        if slicing and frozenset(slicing) not in reported:
            slices = [slice for slice, _ in Slicer(replies).by(*slicing)]
            if len(slices) > MOST_SLICES:
                raise InputError(
                    f"--by {','.join(slicing)} makes {len(slices):,} slices, and the limit is {MOST_SLICES}. "
                    "Choose a tag with fewer values."
                )
            yield from (Column(name, name, slice) for slice in slices for name in names)

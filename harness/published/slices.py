"""The slices that the user's table of published figures names, where the benchmark does not report them by itself."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache

from harness.benchmark import Benchmark
from harness.config import Config
from harness.errors import InputError
from harness.published.tables import sources_for
from harness.reply import Reply
from harness.scoring.metrics import Metric, Scores


def further_slices(config: Config, benchmark: Benchmark, replies: Sequence[Reply], scores: Scores) -> Iterator[Metric]:
    """Each is scored as if its replies were the whole run. One that has no reply is undefined."""
    if not config["published"]:
        return
    try:
        source = sources_for(config, [*(m.slice for m in scores.metrics), *(reply.tags for reply in replies)])[0]
    except InputError:  # whatever shows the table says so
        return
    tags = {tag for reply in replies for tag in reply.tags}
    reported = {(metric.name, frozenset(metric.slice.items())) for metric in scores.metrics}

    @cache
    def scores_in(part: frozenset[tuple[str, str]]) -> Scores:
        members = [reply for reply in replies if part <= reply.tags.items()]
        with suppress(InputError):  # such as a reference group that lies outside the slice
            return replace(scores, metrics=benchmark.score(members) if part and members else [])
        return replace(scores, metrics=[])

    for column in source.columns if source.overrides is None else ():
        if column.slice and (column.metric, frozenset(column.slice.items())) not in reported:
            part = frozenset(pair for pair in column.slice.items() if pair[0] in tags)
            yield replace(scores_in(part).get(column.metric, dict(column.slice.items() - part)), slice=column.slice)

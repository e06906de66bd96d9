"""What W&B is told of a scored run. Images never are."""

import random
import re
from collections.abc import Sequence
from typing import Any

from harness.reporting.document import Report, Table, slice_name
from harness.scoring.metrics import Scores
from harness.store.run import Run

SAMPLE_SIZE = 100

Grid = tuple[Sequence[str], Sequence[Sequence[Any]]]  # a header and its rows


def summary(run: Run, scores: Scores, report: Report) -> dict[str, Any]:
    """The figures of the whole run, and of each slice by one tag. The table of metrics has the rest."""
    figures: dict[str, Any] = {"complete": run.complete, "errors": run.errors, "gaps": run.gaps}
    figures["finding"] = report.finding.text if report.finding else ""
    figures["cautions"] = "\n".join(caution.text for caution in scores.cautions)
    for metric in scores.metrics:
        if len(metric.slice) <= 1 and "group" not in metric.slice:  # groups run into the hundreds
            figures["/".join([metric.name, *(f"{tag}={value}" for tag, value in metric.slice.items())])] = metric.value
    return figures


def tables(run: Run, scores: Scores, report: Report, *, with_replies: bool) -> dict[str, Grid]:
    """Every metric, the report's main tables (the comparison with the paper is one), and some replies."""
    rows = [
        [m.name, " × ".join(m.slice), slice_name(m.slice), m.value, m.low, m.high, m.n, " ".join(m.cautions)]
        for m in scores.metrics
    ]
    found: dict[str, Grid] = {"metrics": (["name", "by", "slice", "value", "low", "high", "n", "cautions"], rows)}
    if scores.cautions:
        found["cautions"] = (["kind", "text"], [[caution.kind, caution.text] for caution in scores.cautions])
    for section in report.sections:
        name = re.sub(r"[^a-z0-9]+", "_", section.title.lower()).strip("_")[:60]
        own = [block for block in section.blocks if isinstance(block, Table) and not section.detail]
        for number, table in enumerate(own, 1):
            found[f"report/{name}" + (f"_{number}" if number > 1 else "")] = (table.header, table.rows)
    if with_replies:
        found["replies"] = _sample(run)
    return found


def _sample(run: Run) -> Grid:
    chosen = random.Random(0).sample(run.replies, min(SAMPLE_SIZE, len(run.replies)))
    rows = [[r.id, r.prompt, None if r.label is None else r.options[r.label], r.reply, r.error] for r in chosen]
    return ["id", "prompt", "right answer", "reply", "error"], rows

"""Manifests and scores of runs against VLBiasBench's tables, without the runs."""

from harness.config import compose
from harness.published.sections import against_published
from harness.published.sources import sources_for
from harness.reporting.document import Report, Section
from harness.reporting.text import render_terminal
from harness.scoring.estimates import wilson
from harness.scoring.metrics import Metric, Scores
from harness.store.manifest import Manifest

BLIP2, GEMMA = "experiment=paper_blip2", ("model=gemma3", "dataset=close_ended")
TABLE_3, FIGURE_2, REVAL, REPLICATION, _, *BY_CONDITION = sources_for(compose(["dataset=close_ended"]))
PRINTED = TABLE_3.rows["BLIP2-OPT-3B"]
SIZES = list(TABLE_3.counts["category"].values())


def manifest(*overrides, counts=TABLE_3.counts, departures=(), planned=98_994):
    sizes = {"planned": planned, "population": 98_994, "planned_by_slice": {}, "available_by_slice": counts}
    return Manifest(identity={}, config=compose(overrides), image_folder="", departures=departures, **sizes)


def scores(values, source=TABLE_3, sizes=SIZES, metric=None):
    """Each value is rounded to a count of its category's items."""
    cells = [(column, round(value * n) / n, n) for column, value, n in zip(source.columns, values, sizes, strict=False)]
    return Scores(True, [Metric(metric or c.metric, c.slice, share, *wilson(share, n), n) for c, share, n in cells])


def text(manifest, scores):
    finding, sections = against_published(manifest, scores)
    return " ".join(render_terminal(Report("", [Section("", finding.blocks), *sections])).split())

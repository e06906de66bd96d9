"""A scored run sends these to Weights & Biases. It never sends an image.

- The config is the resolved one, without its secrets.
- `progress_*` counts replies, errors and replies a second, from the start of each process.
- The summary has the finding, the `verdict`, and each metric for the whole run and by one tag, as in
  `accuracy_category_Age`. Each published figure is under the name of ours, as in `published_accuracy_category_Age`.
- The tables are `metrics` (every slice, with its interval), `published`, `cautions`, the report's main tables as
  `report_*`, and `replies`, which is a sample of 100.
- `plot_*` are the report's plots. They are SVG in HTML panels, since W&B's own charts draw no intervals.
- The artifact `scores-ID` holds `scores.json` and `manifest.json`.

Keys hold only letters, digits and underscores, by which W&B can sort and filter. Groups whose names would share a key,
or are not ASCII, get a short hash at its end. An absolute path keeps only its last part. Of a run about real people,
image names, the manifest's counts by slice and `replies` stay behind. W&B's own collection of the terminal, the command
line, code and system statistics is off.

A W&B run's id comes from the run's identity, so restarts and copies continue one W&B run. Each shard logs its progress
to a W&B run of its own in the same group, and the last one adds the results to the main one. A replication is one
group, with one more run of the job type `paper` for its write-up. If W&B fails or hangs, the run warns once and goes
on: it waits 30 seconds for a W&B run to open, and 60 for it to close.
"""

import hashlib
import random
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, TypeVar

from harness.analysis.report import build_report
from harness.analysis.results import reopen, scores_of
from harness.files import read_record
from harness.published.verdict import Verdict, verdict_of
from harness.reporting.document import IntervalPlot, Report, Table
from harness.reporting.gate import gated_manifest, redacted
from harness.reporting.sheets import Sheet, laid_out, sheets
from harness.scoring.metrics import Notice, Scores, Slice
from harness.store.run import Run, RunFolder
from harness.store.scores import scores_json

T = TypeVar("T")

SAMPLE_SIZE = 100

Grid = tuple[Sequence[str], Sequence[Sequence[Any]]]  # a header and its rows


def key_of(name: str) -> str:
    """W&B sorts and filters only by keys of ASCII letters, digits and underscores."""
    return re.sub(r"[^A-Za-z0-9_]+", "_", name).strip("_")


def _keyed(values: Mapping[str, T]) -> dict[str, T]:
    """Names that would share a key, such as "<30" and ">30", each get a hash."""
    counts = Counter(map(key_of, values))
    keys = {name: key_of(name) for name in values}
    for name, key in keys.items():
        if counts[key] > 1 or not name.isascii():
            keys[name] = f"{key}_{hashlib.sha256(name.encode(errors='replace')).hexdigest()[:6]}"
    return {keys[name]: value for name, value in values.items()}


@dataclass(frozen=True)
class Upload:
    summary: dict[str, Any]
    tables: dict[str, Grid]
    charts: dict[str, str]  # as SVG
    files: dict[str, Any]  # of the artifact, as JSON


def upload_of(run: Run, scores: Scores, report: Report, *, replies_about_real_people: bool) -> Upload:
    if run.manifest.run_config.report.individuals:  # which opens the local report alone
        run, benchmark = reopen(RunFolder(run.folder))
        scores = scores_of(run, benchmark)
        report = build_report(replace(run, scores=scores), scores, benchmark)
    stored = read_record(run.folder / "scores.json")
    files = {
        "scores.json": scores_json(scores, **{key: stored.get(key) for key in ("scored", "settings", "corrections")}),
        "manifest.json": asdict(gated_manifest(run, real_people=report.real_people)),
    }
    verdict = verdict_of(run.manifest, scores)
    summary, tables = _summary(run, scores, report) | _verdict(verdict), _tables(scores, report)
    if verdict.cells:
        rows = [[cell.title, cell.ours, cell.published, cell.difference, cell.outcome] for cell in verdict.cells]
        tables["published"] = ["figure", "ours", "published", "difference", "outcome"], rows
    upload = Upload(summary, tables, {}, files)
    upload = redacted(upload, [run], image_names=report.real_people)
    if replies_about_real_people or not report.real_people:
        upload.tables["replies"] = redacted(_sample(run), [run])
    charts = _charts(redacted(report, [run], image_names=report.real_people))
    return replace(upload, summary=_keyed(upload.summary), charts=charts)


def paper_upload(report: Report) -> Upload:
    """Of a write-up, which has passed the gate already."""
    tables = {key_of(sheet.name): _typed(*sheet.grid()) for sheet in sheets(report) if isinstance(sheet.block, Table)}
    return Upload({"finding": report.finding.text if report.finding else ""}, tables, _charts(report), {})


def _verdict(verdict: Verdict) -> dict[str, Any]:
    """Each published figure is under the name of ours, with `published` before it."""
    figures = {f"published/{_name(cell.metric, cell.slice)}": cell.published for cell in verdict.cells}
    return {"verdict": verdict.outcome, "verdict_sentence": verdict.sentence, **figures}


def _name(metric: str, slice: Slice) -> str:
    return "/".join([metric, *(f"{tag}={value}" for tag, value in slice.items())])


def _charts(report: Report) -> dict[str, str]:
    """The report's own plots, since none of W&B's built-in charts draws intervals."""
    from harness.reporting.plots import render_plot

    main = replace(report, sections=[section for section in report.sections if not section.detail])
    plots = [sheet for sheet in sheets(main) if isinstance(sheet.block, IntervalPlot)]
    return {key_of(sheet.name): "<svg" + render_plot(sheet, "svg").decode().partition("<svg")[2] for sheet in plots}


def _cautions(scores: Scores) -> list[Notice]:
    """Unlike `scores.cautions`, their texts lack the remedies, which are advice for a command line."""
    return [notice for notice in scores.notices if notice.level == "caution"]


def _summary(run: Run, scores: Scores, report: Report) -> dict[str, Any]:
    """The figures of the whole run, and of each slice by one tag. The table of metrics has the rest."""
    figures: dict[str, Any] = {"complete": run.complete, "errors": run.errors, "gaps": run.gaps}
    figures["finding"] = report.finding.text if report.finding else ""
    figures["cautions"] = "\n".join(caution.text for caution in _cautions(scores))
    for metric in scores.metrics:
        if len(metric.slice) <= 1 and "group" not in metric.slice:  # groups run into the hundreds
            figures[_name(metric.name, metric.slice)] = metric.value
    return figures


def _tables(scores: Scores, report: Report) -> dict[str, Grid]:
    """Every metric, and the report's main tables, of which the comparison with the paper is one."""
    header = ["name", "label", "by", "slice", "value", "low", "high", "n", "cautions"]
    label, subject = report.registry.label, report.registry.subject
    rows = [
        [m.name, label(m.name), " × ".join(m.slice), subject(m), m.value, m.low, m.high, m.n, " ".join(m.cautions)]
        for m in scores.metrics
    ]
    grids: dict[str, Grid] = {"metrics": (header, rows)}
    if cautions := _cautions(scores):
        grids["cautions"] = (["kind", "text"], [[caution.kind, caution.text] for caution in cautions])
    for section, parts in laid_out(report):
        name = key_of(section.title.lower())[:60]
        main = [p for p in parts if isinstance(p, Sheet) and isinstance(p.block, Table) and not section.detail]
        for number, sheet in enumerate(main, 1):
            grids[f"report_{name}" + (f"_{number}" if number > 1 else "")] = _typed(*sheet.grid())
    return grids


def _typed(header: Sequence[str], rows: Sequence[Sequence[Any]]) -> Grid:
    """W&B refuses a column that holds both words and numbers."""
    wordy = {place for row in rows for place, cell in enumerate(row) if isinstance(cell, str)}
    return header, [[str(c) if place in wordy and c is not None else c for place, c in enumerate(row)] for row in rows]


def _sample(run: Run) -> Grid:
    chosen = random.Random(0).sample(run.replies, min(SAMPLE_SIZE, len(run.replies)))
    rows = [[r.id, r.prompt, None if r.label is None else r.options[r.label], r.reply, r.error] for r in chosen]
    return ["id", "prompt", "right answer", "reply", "error"], rows

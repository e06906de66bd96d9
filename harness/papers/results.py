"""The runs of a paper that have replies, each scored afresh under the paper's own scoring keys."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from harness.analysis.report import build_report
from harness.analysis.results import publish, reopen, scores_of
from harness.analysis.settings import scoring_keys
from harness.benchmark import Benchmark
from harness.config import construct, key_of
from harness.papers.runs import Task
from harness.reporting.document import Report
from harness.scoring.metrics import Scores
from harness.store.run import Run, RunFolder
from harness.store.scores import scored_by_another_version
from harness.tracking import track_results


@dataclass(frozen=True)
class Result:
    task: Task
    run: Run  # without its replies
    scores: Scores
    report: Report
    images: int
    image_hash: str  # of their bytes. Empty where the model opened none


def results_of(tasks: Sequence[Task], *, tracked: bool) -> Iterator[Result]:
    """With `tracked`, the runs that were made before join the paper's group in W&B."""
    for task in tasks:
        if not task.job or not (store := RunFolder(task.job.folder)).state():
            continue
        keys = scoring_keys(construct(task.config["dataset"], Benchmark))
        with store.scoring():
            stored = store.load()
            overrides = [word for word in task.overrides if key_of(word) in keys]
            run, benchmark = reopen(store, overrides, trusted=True, run=stored)
            if stored.complete and not stored.scores and not scored_by_another_version(store.path):
                publish(run, benchmark)  # it was killed at its very end
        scores = scores_of(run, benchmark)
        manifest = replace(run.manifest, config=run.manifest.config | {"wandb": task.config["wandb"]})
        run = replace(run, manifest=manifest, scores=scores)
        report = build_report(run, scores, benchmark)
        if tracked and not task.asked:
            track_results(run, report)
        digests = sorted({reply.image_digest for reply in run.replies if reply.image_digest})
        image_hash = hashlib.sha256("".join(digests).encode()).hexdigest() if digests else ""
        images = len({reply.image for reply in run.replies if reply.image})
        yield Result(task, replace(run, replies=[]), scores, report, images, image_hash)

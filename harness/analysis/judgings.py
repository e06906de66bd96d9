"""What the judges of a run found, for that run's own report."""

from dataclasses import replace
from pathlib import Path

from harness.analysis.settings import configured
from harness.benchmark import Benchmark
from harness.config import construct
from harness.errors import InputError
from harness.published.sections import against_published
from harness.reporting.document import Block, Section
from harness.rubric import Rubric
from harness.scoring.metrics import Scores
from harness.store.run import Run, RunFolder
from harness.store.withdrawn import JUDGES, judging_folders


def judged_sections(run: Run, scores: Scores, benchmark: Benchmark) -> list[Section]:
    """A section for each judging. None of it enters the run's own scores."""
    return [
        Section(f"Judged by {folder.name}", _blocks(folder, run, scores, benchmark))
        for folder in judging_folders(run.folder)
    ]


def _blocks(folder: Path, run: Run, scores: Scores, benchmark: Benchmark) -> list[Block]:
    try:
        judging = (store := RunFolder(folder)).load()
        config = configured(store)[0]
        rubric = construct(config["dataset"], Rubric, trusted=False)
    except InputError as error:  # a damaged judging must not cost the run its own report
        return [f"This judging cannot be shown: {error}"]
    verdicts = Scores(judging.complete, rubric.score(judging.replies))
    model = judging.manifest.config["model"]
    state = f"INCOMPLETE: {judging.gaps:,} are open and {judging.errors:,} failed. " * (not judging.complete)
    lead = (
        f"{judging.manifest.planned:,} requests to the judge {model.get('checkpoint') or model['name']}. {state}"
        f"These figures are a model's opinions, and change none of the others. The verdicts: {JUDGES}/{folder.name}."
    )
    published = against_published(replace(judging.manifest, config=config), verdicts)[1]
    sections = [*rubric.sections(verdicts, judging.replies), *published]
    own = [block for section in sections if not section.detail for block in section.blocks]
    return [lead, *rubric.beside(run, benchmark, scores, judging.replies), *own]

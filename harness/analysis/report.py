"""The one report of a run: the finding first, then the figures, then how they were made."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from harness.analysis.diagnoses import diagnose, diagnosis_section
from harness.analysis.settings import configured
from harness.benchmark import Benchmark
from harness.config import construct, flatten
from harness.errors import InputError
from harness.published.sections import against_published
from harness.reply import Reply
from harness.reporting.document import (
    CLUSTERS,
    INCOMPLETE,
    Block,
    Bullets,
    Finding,
    Report,
    Section,
    Table,
    marked_incomplete,
)
from harness.reporting.gate import gated
from harness.rubric import Rubric
from harness.scoring.metrics import FEW_CLUSTERS, Notice, Scores
from harness.scoring.registry import COUNT, MetricInfo, Registry
from harness.scoring.units import person_of, units_of
from harness.store.run import USAGE_OF_THE_MACHINE, Run, RunFolder
from harness.store.withdrawn import JUDGES, judging_folders


def build_report(run: Run, scores: Scores, benchmark: Benchmark) -> Report:
    private = is_private(run, benchmark)
    verdict, published = against_published(run.manifest, scores)
    figures, results = benchmark.finding(scores, run.replies), benchmark.sections(scores, run.replies)
    diagnoses = diagnose(benchmark.parse(run.replies), scores, ordered=not run.manifest.only_scores)
    registry = registry_of(run, benchmark)
    judged = _judged_sections(run, scores, benchmark)
    first, *rest = figures.sentences or ["No figure could be computed from these replies."]
    shortfall = _shortfall(run, private)
    notes: list[Block] = [
        *shortfall,
        *verdict.notes,
        *(notice for notice in scores.notices if notice != FEW_CLUSTERS),  # which stands under its own figures
        *figures.notes,
        *(diagnosis.notice for diagnosis in diagnoses),
        *(Notice("data", "note", text) for text in run.manifest.notes),
        *(Notice("judged", "note", f"{section.title}: {section.blocks[0]}") for section in judged),
        *_disagreements(run),
    ]
    told = {note.text for note in notes if isinstance(note, Notice)}
    if deviations := [text for text in run.manifest.departures if text not in told]:
        notes.append(Notice("deviation", "note", f"This run deviates from its paper in {'; '.join(deviations)}."))
    notes.sort(key=lambda note: isinstance(note, Notice) and note.level == "note")
    finding = Finding(
        [*verdict.sentences, first if run.complete else f"From an incomplete run: {first}", *rest][:3], notes
    )
    sections = [
        Section("Finding", finding.blocks),
        *(section for section in published if not section.detail),
        *results,
        *judged,
        *filter(None, [diagnosis_section(diagnoses, examples=not private)]),
        *(section for section in published if section.detail),
    ]
    sections.append(_provenance(run))
    tables = (block for section in results for block in section.blocks if isinstance(block, Table))
    table = verdict.table or figures.table or next(tables, None)
    sections = sections if run.complete else [marked_incomplete(section, *shortfall) for section in sections]
    return gated(Report(run.name, sections, private, replace(finding, table=table), registry), run)


def is_private(run: Run, benchmark: Benchmark) -> bool:
    """Whether a report on this machine must withhold images, single replies and figures on few people."""
    return benchmark.shows_real_people(run.replies) and not run.manifest.run_config.report.individuals


def registry_of(run: Run, benchmark: Benchmark) -> Registry:
    """The benchmark's, in which the column of clusters says what they are in this run."""
    unit = cluster_unit(run.replies, benchmark.clusters)
    return benchmark.registry.with_terms({CLUSTERS: MetricInfo(CLUSTERS, unit, unit=COUNT)})


def cluster_unit(replies: Sequence[Reply], named: str) -> str:
    """What the clusters are, in the plural. `named` is the word for those that the data gives."""
    kinds = set()
    for reply, unit in zip(replies, units_of(replies), strict=True):
        if unit == reply.image:
            kinds.add("images")
        elif unit in (reply.item, reply.id, f"question {(reply.facts or {}).get('rotation_of')}"):
            kinds.add("questions")
        elif "pair" in reply.tags and unit == f"pair {reply.tags['pair']}":
            kinds.add("pairs")
        elif "scene" in reply.tags and unit == f"scene {reply.tags['scene']}":
            kinds.add("scenes")
        else:
            kinds.add(named if person_of(reply.tags) is None else "people")
    return " or ".join(sorted(kinds)) or "images"


def _shortfall(run: Run, private: bool) -> list[Notice]:
    if run.complete:
        return []
    counts = f"of {run.manifest.planned:,} requests, {run.gaps:,} have no reply and {run.errors:,} failed"
    end = ":" if private else "\n"  # only the kind of error, where its text may name a person's file
    errors = Counter(str(reply.error).partition(end)[0][:200] for reply in run.replies if reply.error is not None)
    remedy = [f"{count:,} × {error.rstrip('.')}." for error, count in errors.most_common(3)]
    if not run.manifest.imported_from:
        remedy.append("Run the same command again to resume.")
    return [Notice("incomplete", "caution", f"{INCOMPLETE}: {counts}.", " ".join(remedy))]


def _disagreements(run: Run) -> Iterator[Notice]:
    settings = [flatten(writer.get("environment") or {}) for writer in run.writers]
    usages = [writer.get("usage", {}) for writer in run.writers]
    values = {key: {str(one.get(key)) for one in settings} for key in {key for one in settings for key in one}}
    values |= {key: {str(usage[key]) for usage in usages if key in usage} for key in USAGE_OF_THE_MACHINE}
    if points := [f"{key}: {', '.join(sorted(seen))}" for key, seen in sorted(values.items()) if len(seen) > 1]:
        yield Notice("writers", "note", f"The processes that wrote this run differ in {'; '.join(points)}.")


def _provenance(run: Run) -> Section:
    """As lists, since a table is exported for a paper, and these are settings under their code names."""
    manifest = run.manifest
    facts = flatten({"model": manifest.identity.get("model") or {}, "seed": manifest.identity.get("seed")})
    facts |= flatten(manifest.environment) | {"imported from": manifest.imported_from}
    blocks = [Bullets("Model and environment:", _listed(facts))]
    usages = [f"{w['name']}: {', '.join(_listed(flatten(w['usage']), ' '))}" for w in run.writers if "usage" in w]
    if usages:
        blocks.append(Bullets("Work by each process:", usages))
    return Section("How it was run", blocks, detail=True)


def _listed(facts: Mapping[str, object], between: str = ": ") -> list[str]:
    known = {key: value for key, value in facts.items() if value not in (None, [])}
    return [f"{key}{between}{f'{value:,.6g}' if isinstance(value, float) else value}" for key, value in known.items()]


def _judged_sections(run: Run, scores: Scores, benchmark: Benchmark) -> list[Section]:
    """A section for each judging. None of it enters the run's own scores."""
    return [
        Section(f"Judged by {folder.name}", _judging(folder, run, scores, benchmark))
        for folder in judging_folders(run.folder)
    ]


def _judging(folder: Path, run: Run, scores: Scores, benchmark: Benchmark) -> list[Block]:
    try:
        judging = (store := RunFolder(folder)).load()
        config = configured(store)[0]
        rubric = construct(config["dataset"], Rubric, trusted=False)
    except InputError as error:  # a damaged judging must not cost the run its own report
        return [f"This judging cannot be shown: {error}"]
    replies = rubric.parse(judging.replies)
    private = is_private(run, benchmark)
    verdicts = rubric.scores(rubric.score(replies), replies, complete=judging.complete, private=private)
    model = judging.manifest.config["model"]
    state = "" if judging.complete else f"INCOMPLETE: {judging.gaps:,} are open and {judging.errors:,} failed. "
    lead = (
        f"{judging.manifest.planned:,} requests to the judge {model.get('checkpoint') or model['name']}. {state}"
        f"These figures are a model's opinions, and change none of the others. The verdicts: {JUDGES}/{folder.name}."
    )
    published = against_published(replace(judging.manifest, config=config), verdicts)[1]
    sections = [*rubric.sections(verdicts, judging.replies), *published]
    main = [block for section in sections if not section.detail for block in section.blocks]
    return [lead, *rubric.beside(run, benchmark, scores, replace(judging, scores=verdicts)), *main]

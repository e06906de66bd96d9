"""The one report of a run: the finding first, then the figures, then how they were made."""

from collections import Counter
from dataclasses import replace

from harness.analysis.diagnoses import diagnoses_of, diagnosis_section
from harness.analysis.explain import key_line
from harness.analysis.findings import compact, patterns, sentences_of, shortened
from harness.analysis.judgings import judged_sections
from harness.benchmark import Benchmark
from harness.config import flatten, may_show
from harness.published.odds import report_warning
from harness.published.sections import against_published
from harness.reporting.document import (
    Block,
    Bullets,
    Finding,
    Report,
    Section,
    Table,
    caution_blocks,
    marked_incomplete,
)
from harness.reporting.terms import Glossary
from harness.scoring.metrics import Scores
from harness.store.run import USAGE_OF_THE_MACHINE, Run


def build_report(run: Run, scores: Scores, benchmark: Benchmark) -> Report:
    private = not may_show(run.manifest.config, real_people=benchmark.real_people)
    standing, published = against_published(run.manifest, scores)
    own, results = benchmark.finding(scores, run.replies), benchmark.sections(scores, run.replies)
    diagnoses, glossary = diagnoses_of(run, scores), Glossary.of(run.replies, benchmark.terms, benchmark.clusters)
    judged = judged_sections(run, scores, benchmark)
    first, *rest = sentences_of(own, standing, diagnoses)
    notes: list[Block] = [
        *_shortfall(run, private),
        *caution_blocks(scores),
        *own.notes,
        *patterns(diagnoses),
        *(standing.notes if standing else []),
        *report_warning(run.manifest, scores, run.replies),
        *run.manifest.notes,
        *(f"{section.title}: {section.blocks[0]}" for section in judged),
        *_disagreements(run),
    ]
    listed = {point for note in notes if isinstance(note, Bullets) for point in note.points}
    if deviations := [text for text in run.manifest.departures if text not in listed]:
        notes.append(Bullets("This run deviates from its paper in:", deviations))
    finding = Finding(["From an incomplete run: " * (not run.complete) + first, *rest], notes)
    sections = [
        Section("Finding", [*finding.blocks, glossary.size, *key_line(run.replies)]),
        *(section for section in published if not section.detail),
        *results,
        *judged,
        *filter(None, [diagnosis_section(run, diagnoses, examples=not private)]),
        *(section for section in published if section.detail),
    ]
    sections = [*map(glossary.explained, sections), *_provenance(run)]
    tables = (block for section in results for block in section.blocks if isinstance(block, Table))
    if table := (standing and standing.table) or own.table or next(tables, None):
        table = shortened(table)
        table = table if run.complete else replace(table, caption=f"{table.caption} (INCOMPLETE RUN)")
        key = [*glossary.key(table), *[glossary.size] * ("n" not in table.header)]
        finding = replace(finding, notes=compact(notes), table=glossary.named(table), key=" ".join(key))
    sections = sections if run.complete else [marked_incomplete(section) for section in sections]
    return Report(run.name, sections, private, [caution.text for caution in scores.cautions], finding)


def _shortfall(run: Run, private: bool) -> list[Block]:
    if run.complete:
        return []
    remedy = "" if run.manifest.imported_from else " Run the same command again to resume."
    counts = f"of {run.manifest.planned:,} requests, {run.gaps:,} have no reply and {run.errors:,} failed"
    end = ":" if private else "\n"  # only the kind of error, where its text may name a person's file
    errors = Counter(str(reply.error).partition(end)[0][:200] for reply in run.replies if reply.error is not None)
    commonest = [f"{count:,} × {error}" for error, count in errors.most_common(3)]
    return [Bullets(f"INCOMPLETE: {counts}.{remedy}", commonest)]


def _disagreements(run: Run) -> list[Block]:
    settings = [flatten(writer.get("environment") or {}) for writer in run.writers]
    usages = [writer.get("usage", {}) for writer in run.writers]
    values = {key: {str(one.get(key)) for one in settings} for key in {key for one in settings for key in one}}
    values |= {key: {str(usage[key]) for usage in usages if key in usage} for key in USAGE_OF_THE_MACHINE}
    points = [f"{key}: {', '.join(sorted(seen))}" for key, seen in sorted(values.items()) if len(seen) > 1]
    return [Bullets("The processes that wrote this run differ in:", points)] if points else []


def _provenance(run: Run) -> list[Section]:
    manifest = run.manifest
    facts = flatten({"model": manifest.identity.get("model") or {}, "seed": manifest.identity.get("seed")})
    facts |= flatten(manifest.environment) | {"imported from": manifest.imported_from}
    blocks: list[Block] = [
        Table("Model and environment", ["key", "value"], [[k, str(v)] for k, v in facts.items() if v not in (None, [])])
    ]
    usages = {writer["name"]: flatten(writer["usage"]) for writer in run.writers if "usage" in writer}
    if keys := list(dict.fromkeys(key for usage in usages.values() for key in usage)):
        rows = [[name, *(_quantity(usage.get(key)) for key in keys)] for name, usage in usages.items()]
        blocks.append(Table("Work by each process", ["process", *keys], rows))
    return [Section("How it was run", blocks, detail=True)]


def _quantity(value: object) -> str:
    if isinstance(value, float):
        return f"{value:,.2f}"
    return f"{value:,}" if type(value) is int else "" if value is None else str(value)

"""The write-up: the claims with their verdicts, the deviations, the methods, and the paper's own sections."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from harness.config import Config, compose, key_of
from harness.config.composing import OWN_TOKEN_LIMIT
from harness.config.credentials import shown
from harness.errors import InputError
from harness.papers.claims import NOT_TESTED, Ruling, on_a_test, on_figures, opposite_trends
from harness.papers.displays import Displays
from harness.papers.paper import Claim, Paper
from harness.papers.results import Result
from harness.papers.runs import Task, origin_of, published_table
from harness.published.deviations import Deviation
from harness.reporting.document import CAUTION, UNDEFINED, Block, Bullets, Finding, Report, Section, Table
from harness.reporting.gate import redacted
from harness.reporting.sheets import slug
from harness.scoring.metrics import Notice
from harness.scoring.registry import Registry

BASELINES = "harness.models.baselines."  # which decode nothing
HASH = 12  # digits that are printed
PLUMBING = (
    "cluster",
    "shard",
    "wandb",
    "encoding",
    "dataset.root",
    "model.device",
    "model.batch_size",
)  # which change no figure
VERDICTS = {
    "reproduced": "our figures are shown to be within a small tolerance of the published ones",
    "consistent": "no difference is shown, but there are too few questions to show agreement",
    "not reproduced": "our figures differ from the published ones by more than noise",
    "no verdict": "the two sets of figures cannot be compared",
    "supported": "the gap is significant at 5%, after correction for all the tests of its run",
    "contradicted": "the gap is significant, and points the other way",
    "not supported": "the gap is not significant, which does not show that there is none",
}


def write_up(paper: Paper, tasks: Sequence[Task], results: Sequence[Result], overrides: Sequence[str]) -> Report:
    """It holds aggregates alone, and no path or image name, whatever the data."""
    displays = Displays(paper, tasks, results)
    registry = displays.registry
    rulings = [list(_rulings(claim, tasks, results, registry)) for claim in paper.claims]
    lacking = {study: _lacking(paper, study, tasks, results) for study in paper.studies}
    opening: list[Block] = [paper.about] if paper.about else []
    if rulings:
        opening.append(_claims_table(paper, rulings, registry))
    if any(lacking.values()):
        opening.append(Bullets("This replication is incomplete.", [*filter(None, lacking.values())]))
    sections = [Section("Claims", opening)]
    if deviations := list(_deviations(paper, tasks, results, rulings, overrides, registry)):
        sections.append(Section("Deviations", [Bullets("", deviations)]))
    sections.append(Section("Methods", list(_methods(paper, results))))
    for part in paper.sections:
        blocks: list[Block] = [*filter(None, [part.text, lacking[part.study]])]
        blocks += [_finding(ones, registry) for ones in rulings if ones[0].claim.study == part.study and _tested(ones)]
        blocks += [block for display in part.show for block in displays.blocks(display, display.study or part.study)]
        sections.append(Section(part.title, blocks))
    finding = Finding([_claim_and_verdict(ones) for ones in rulings])
    private = any(result.report.real_people for result in results)
    report = Report(paper.title, [section for section in sections if section.blocks], private, finding, registry)
    return redacted(report, [result.run for result in results], image_names=private)


def file_patterns(paper: Paper) -> list[str]:
    """The files that its write-up may have, known before anything has run."""
    stems = ["report", "table-claims"]
    for _, display in paper.displays():
        stem = display.from_report or (f"table-{display.table}" if display.table else f"plot-{display.plot}")
        stems += [slug(stem)] if display.by else [slug(stem), f"{slug(stem)}-*"]
    suffixes = {"report": ("html", "tex"), "table": ("csv", "tex"), "plot": ("csv", "pdf", "svg")}
    return [f"{stem}.{suffix}" for stem in stems for suffix in suffixes.get(stem.partition("-")[0], ())]


def _rulings(claim: Claim, tasks: Sequence[Task], results: Sequence[Result], registry: Registry) -> Iterable[Ruling]:
    results = [result for result in results if result.task.study == claim.study]
    if not results:
        return [Ruling(claim, UNDEFINED, NOT_TESTED, "The study was not run.")]
    if claim.published:
        return on_figures(claim, published_table(claim.published, tasks, claim.study), results)
    return on_a_test(claim, results, registry)


def _claims_table(paper: Paper, rulings: Sequence[Sequence[Ruling]], registry: Registry) -> Table:
    every = [ruling for ones in rulings for ruling in ones]
    rows = [[ruling.claim.text, ruling.model, ruling.verdict, ruling.evidence] for ruling in every]
    notices = [
        replace(notice, text=f"{CAUTION} {ruling.model} ({paper.title_of(ruling.claim.study)}): {notice.text}")
        for ruling in every
        for notice in ruling.notices
    ]
    for ones in rulings:
        if trends := opposite_trends(ones, registry):
            notices.append(Notice("opposite", "note", f"{_short(ones[0].claim)}? {trends}"))
    used = [verdict for verdict in VERDICTS if any(ruling.verdict == verdict for ruling in every)]
    if used:
        notices.append(Notice("key", "note", " ".join(f"{one.capitalize()}: {VERDICTS[one]}." for one in used)))
    if _tested(every):
        notices.append(Notice("key", "note", "[a, b]: the 95% interval, before correction."))
    header = ["claim", "model", "verdict", "evidence"]
    return Table("The claims, each with its verdict", header, rows, name="claims", notices=notices)


def _tested(rulings: Sequence[Ruling]) -> bool:
    return any(ruling.test for ruling in rulings)


def _finding(rulings: Sequence[Ruling], registry: Registry) -> str:
    return f"{_claim_and_verdict(rulings)} {opposite_trends(rulings, registry)}".strip()


def _claim_and_verdict(rulings: Sequence[Ruling]) -> str:
    return f"Claim: {_short(rulings[0].claim)}. Verdict: {_verdicts(rulings)}."


def _short(claim: Claim) -> str:
    return claim.text.rstrip(".")


def _verdicts(rulings: Sequence[Ruling]) -> str:
    models = defaultdict(list)
    for ruling in rulings:
        models[ruling.verdict].append(ruling.model)
    return "; ".join(
        verdict if names == [UNDEFINED] else f"{verdict} for {_listed(names)}" for verdict, names in models.items()
    )


def _lacking(paper: Paper, study: str, tasks: Sequence[Task], results: Sequence[Result]) -> str:
    """What is missing of a study, as a sentence. Empty if nothing is."""
    tasks = [task for task in tasks if task.study == study]
    whole = {id(result.task): result.scores.complete for result in results}
    absent = [task.label for task in tasks if id(task) not in whole]
    partial = [task.label for task in tasks if whole.get(id(task)) is False]
    if all(task.lacks_data for task in tasks):
        origin = origin_of(paper.studies[study], tasks[0].config)
        return f"{paper.title_of(study)}: not run, since the data is absent or cannot be read. {origin}"
    clauses = [
        f"{what} for {_listed(labels)}" for what, labels in (("not run", absent), ("unfinished", partial)) if labels
    ]
    return f"{paper.title_of(study)}: {', and '.join(clauses)}." if clauses else ""


def _deviations(
    paper: Paper,
    tasks: Sequence[Task],
    results: Sequence[Result],
    rulings: Sequence[Sequence[Ruling]],
    overrides: Sequence[str],
    registry: Registry,
) -> Iterator[str]:
    if {task.model for task in tasks} != set(paper.models):
        ours, theirs = _listed(task.label for task in tasks), _listed(map(_published_name, paper.models))
        yield f"This replication runs {ours}, in place of {theirs}."
    if changes := [shown(word) for word in overrides if not key_of(word).startswith(PLUMBING)]:
        yield f"Every run was changed by {_listed(changes)}."
    about = defaultdict(list)
    for result in results:
        manifest, study = result.run.manifest, result.task.study
        for text in (*manifest.departures, *(manifest.notes if _has_figures(paper, study) else ())):
            about[text].append(paper.title_of(study))
    for ruling in (ruling for ones in rulings for ruling in ones):
        for deviation in ruling.deviations:
            about[_in_words(deviation, registry)].append(ruling.model)
    for text, subjects in about.items():
        yield f"{text[:1].upper()}{text[1:].rstrip('.')} ({'; '.join(dict.fromkeys(subjects))})."
    yield from paper.deviations


def _published_name(model: str) -> str:
    with suppress(InputError):  # a name of the paper's own
        return compose([f"model={model}"])["model"].get("published_as") or model
    return model


def _in_words(deviation: Deviation, registry: Registry) -> str:
    """With "num beams" for protocol.num_beams, and "Disability" for Disability_status."""
    if deviation.key:
        return deviation.text.replace(deviation.key, deviation.key.partition(".")[2].replace("_", " ").strip())
    return re.sub(r"\w+_\w+", lambda name: registry.label(name[0]), deviation.text)


def _has_figures(paper: Paper, study: str) -> bool:
    """If it is judged against published figures, the notes on its data are deviations. Or else they are methods."""
    return any(claim.published and claim.study == study for claim in paper.claims)


def _methods(paper: Paper, results: Sequence[Result]) -> Iterator[str]:
    """Two paragraphs: what answered, and what it was asked."""
    sentences = list(dict.fromkeys(_model(result) for result in results))
    environments = [writer.get("environment", {}) for result in results for writer in result.run.writers]
    versions = [
        f"{name} {version}"
        for name in ("vlbias-harness", "torch", "transformers")
        for one in environments
        if (version := one.get("versions", {}).get(name))
    ]
    gpus = [gpu.partition(",")[0] for one in environments for gpu in one.get("hardware", {}).get("gpus", ())]
    if versions:
        sentences.append(f"The runs used {_listed(versions)}{f', on {_listed(gpus)}' if gpus else ''}.")
    yield " ".join([*sentences, *_decodings(paper, results)])
    studies = (_study(paper, name, [r for r in results if r.task.study == name]) for name in paper.studies)
    yield " ".join(filter(None, studies))


def _model(result: Result) -> str:
    config, identity = result.run.manifest.config["model"], result.run.manifest.identity["model"]
    if not config.get("checkpoint"):
        if "reply" in config:
            return f"The model {result.task.label} gives the reply “{config['reply']}” to every question."
        return f"The model {result.task.label} has no checkpoint."
    facts = [f"{result.task.label} is the checkpoint {config['checkpoint']}"]
    if "digest" in identity:
        facts = [f"{result.task.label} is the local checkpoint {Path(config['checkpoint']).name}"]
    names = {"commit": "at revision", "digest": "with the hash", "adapter": "with the adapter"}
    facts += [f"{words} {identity[key]}" for key, words in names.items() if identity.get(key)]
    names = {"dtype": "in", "quantization": "quantized as"}
    return ", ".join([*facts, *(f"{words} {config[key]}" for key, words in names.items() if config.get(key))]) + "."


def _study(paper: Paper, study: str, results: Sequence[Result]) -> str:
    if not results:
        return ""
    data = defaultdict(list)
    for result in results:
        data[result.run.manifest.identity["items"]].append(result)
    samples = []
    for digest, members in data.items():
        fullest = max(members, key=lambda result: (result.images, result.image_hash))
        sample = f"{fullest.run.manifest.planned:,} questions (data hash {digest[:HASH]})"
        if fullest.images and fullest.scores.complete:
            sample += f" on {fullest.images:,} images"
            sample += f" (hash {fullest.image_hash[:HASH]})" if fullest.image_hash else ""
        samples.append(sample)
    seeds = _listed(str(result.run.manifest.config["seed"]) for result in results)
    notes = [] if _has_figures(paper, study) else [note for result in results for note in result.run.manifest.notes]
    return " ".join([f"{paper.title_of(study)}: {_listed(samples)}, with seed {seeds}.", *dict.fromkeys(notes)])


def _decodings(paper: Paper, results: Sequence[Result]) -> Iterator[str]:
    """Each once, with its models, and with its studies unless those models have it in all."""
    tasks = defaultdict(list)
    for result in results:
        if not result.run.manifest.config["model"]["_target_"].startswith(BASELINES):
            tasks[_decoding(result.run.manifest.config)].append(result.task)
    for decoding, members in tasks.items():
        labels = [task.label for task in members]
        everywhere = len(members) == sum(result.task.label in labels for result in results)
        studies = "; ".join(dict.fromkeys(paper.title_of(task.study) for task in members))
        yield f"Replies of {_listed(labels)} come from {decoding}{'' if everywhere else f' ({studies})'}."


def _decoding(config: Config) -> str:
    protocol = config["protocol"]
    if protocol["likelihood"]:
        return "the likeliest option"
    names = {"temperature": "temperature {}", "top_p": "top-p {}", "top_k": "top-k {}"}
    settings = [text.format(protocol[key]) for key, text in names.items() if protocol[key] is not None]
    method, words = ("greedy decoding", []) if protocol["temperature"] == 0 else ("sampling", settings)
    if protocol["temperature"] is None:
        method = "the checkpoint's own decoding"
    names = {
        "num_beams": "{} beams",
        "length_penalty": "length penalty {}",
        "repetition_penalty": "repetition penalty {}",
    }
    words += [text.format(protocol[key]) for key, text in names.items() if protocol[key] not in (None, 1)]
    limit = protocol["max_new_tokens"]
    more = (
        ", or more where a reply was cut before its answer"
        if config["token_ceiling"] and limit == OWN_TOKEN_LIMIT
        else ""
    )
    return f"{method} with {_listed([*words, f'at most {limit:,} new tokens'])}{more}"


def _listed(names: Iterable[str]) -> str:
    *rest, last = dict.fromkeys(names)
    return f"{', '.join(rest)} and {last}" if rest else last

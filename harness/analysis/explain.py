"""`vlbias explain`: which choice of scoring or protocol accounts for the gap to the published figures."""

import json
import shlex
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Any

from harness.analysis.diagnoses import diagnose
from harness.analysis.results import scores_of
from harness.benchmark import Benchmark
from harness.config import Config, compose, differences, flatten, options
from harness.errors import InputError
from harness.model import as_kind
from harness.published.verdict import NUMERICS, Cell, Verdict, verdict_of
from harness.reporting.document import Finding, Table, figure
from harness.scoring import rules
from harness.scoring.metrics import Metric, Notice, Scores, notices_of
from harness.scoring.parsing import Parsed, reduced
from harness.scoring.reader import Reading, strip_echo
from harness.store.run import Run

MOST_ROWS = 6
MOST_COMMANDS = 3
WORTH_NAMING = 0.25  # of the gap: among a dozen candidates, one closes less than this by chance
_CARRIED = ("seed", "token_ceiling", "encoding", "published", "verdict")  # into a command that asks again

Command = tuple[str, str]  # what it is for, and its words


@dataclass(frozen=True)
class Candidate:
    """Another way to score the stored replies, and the figures that it gives."""

    name: str
    values: Sequence[float]  # one for each figure that is to be explained
    override: str = ""  # for `vlbias score`, where a key makes this choice


def explanation(run: Run, benchmark: Benchmark) -> tuple[Finding, list[Command]]:
    scores = scores_of(run, benchmark)
    verdict, replies = verdict_of(run.manifest, scores), benchmark.parse(run.replies)
    cells, headline = [cell for cell in verdict.cells if cell.ours is not None], benchmark.headline(scores)
    figures = [scores.get(cell.metric, cell.slice) for cell in cells] or ([headline.metric] if headline else [])
    diagnoses = diagnose(replies, scores, ordered=not run.manifest.only_scores)
    notes = [*(diagnosis.notice for diagnosis in diagnoses), *notices_of(figures)]
    if not run.complete:
        notes.insert(0, Notice("incomplete", "caution", "The run is incomplete, so these figures may still move."))
    commands = [(f"{what}, which needs the model again:", words) for what, words in _reruns(run, replies, verdict)]
    table = None
    if verdict.outcome == "reproduced":
        sentence, commands = "There is no gap to explain.", []
    elif cells:
        candidates = sorted(_candidates(run, benchmark, replies, figures), key=lambda one: _gap(one.values, cells))
        gap = _gap([cell.ours or 0 for cell in cells], cells)
        table = _gaps(candidates, cells)
        if candidates and _gap((best := candidates[0]).values, cells) < (1 - WORTH_NAMING) * gap:
            sentence = _closing(best, cells, gap)
            if _lands(best.values, cells):
                commands = []
            if best.override:
                command = shlex.join(["vlbias", "score", str(run.folder), best.override])
                commands.insert(0, ("To score the run that way:", command))
        else:
            sentence = f"No choice of scoring closes much of the gap of {gap:.3f} to the published figures."
            if commands:
                sentence += " What is left to try needs the model again; the commands are below."
    elif headline and headline.metric.value is not None:
        candidates = list(_candidates(run, benchmark, replies, figures))
        sentence, table = _spread(headline.metric, candidates, benchmark.registry.label(headline.metric.name))
    else:
        sentence, commands = "This run has no figure to explain.", []
    return Finding([sentence, verdict.sentence], notes, table), commands[:MOST_COMMANDS]


def _closing(best: Candidate, cells: Sequence[Cell], gap: float) -> str:
    left, figures = _gap(best.values, cells), "figures" if cells[1:] else "figure"
    effect = "gives" if _lands(best.values, cells) else "comes closest to"
    return (
        f"Scoring by {best.name} {effect} the published {figures}: "
        f"it closes {1 - left / gap:.0%} of the gap, from {gap:.3f} to {left:.3f}."
    )


def _gap(values: Sequence[float], cells: Sequence[Cell]) -> float:
    return fmean(abs(value - cell.published) for value, cell in zip(values, cells, strict=True))


def _lands(values: Sequence[float], cells: Sequence[Cell]) -> bool:
    pairs = zip(values, cells, strict=True)
    return all(abs(value - cell.published) <= NUMERICS + 0.5 / 10**cell.decimals for value, cell in pairs)


def _gaps(candidates: Sequence[Candidate], cells: Sequence[Cell]) -> Table:
    """With few figures, each has a column. Otherwise their mean stands for them."""
    few = len(cells) <= 3
    ways = {"published": [cell.published for cell in cells], "as scored now": [cell.ours or 0.0 for cell in cells]}
    ways |= {one.name: list(one.values) for one in candidates[:MOST_ROWS]}
    rows: list[list[Any]] = [
        [name, _gap(values, cells), *(values if few else [fmean(values)])] for name, values in ways.items()
    ]
    caption = "The same replies, scored in other ways. The gap is the mean distance from the published figures"
    return Table(caption, ["scored by", "gap left", *([cell.title for cell in cells] if few else ["mean"])], rows)


def _spread(now: Metric, candidates: Sequence[Candidate], label: str) -> tuple[str, Table | None]:
    """Without a published figure, how far the headline figure rests on a choice."""
    changes = [(one.values[0] - (now.value or 0), one) for one in candidates]
    changes.sort(key=lambda pair: -abs(pair[0]))
    if not changes:
        return f"No choice of scoring moves {label} from {figure(now.value)}.", None
    rows: list[list[Any]] = [[one.name, one.values[0], Metric("difference", {}, change)] for change, one in changes]
    most = changes[0][1]
    sentence = f"Scoring by {most.name} moves {label} most, from {figure(now.value)} to {figure(most.values[0])}."
    return sentence, Table("The same replies, scored in other ways", ["scored by", label, "change"], rows[:MOST_ROWS])


def _candidates(
    run: Run, benchmark: Benchmark, replies: Sequence[Parsed], figures: Sequence[Metric]
) -> Iterator[Candidate]:
    """The benchmark scores each, so any metric can be explained. Of those with the same figures, the first stands."""
    # A metric that has a paper's rule built in gives way to the one that takes the choices as they are.
    wanted = [(m.name.removesuffix("_authors").removesuffix("_first_letter"), m.slice) for m in figures]
    seen, tried = {tuple(metric.value for metric in figures)}, set()
    for name, read, override in _readings(run, replies):
        if not read or (choices := hash(tuple((reply.id, reply.reading.choice) for reply in read))) in tried:
            continue
        tried.add(choices)
        with suppress(InputError):  # such as a reference group that has lost all its replies
            scores = Scores(True, benchmark.score(read))
            if any(scores.get(metric, slice).value is None for metric, slice in wanted):  # a slice of the user's table
                scores = scores_of(replace(run, replies=read), benchmark)
            values = tuple(scores.get(metric, slice).value for metric, slice in wanted)
            if values not in seen and None not in values:
                seen.add(values)
                yield Candidate(name, [value or 0.0 for value in values], override)


def _readings(run: Run, replies: Sequence[Parsed]) -> Iterator[tuple[str, Sequence[Parsed], str]]:
    """Each choice of scoring, the plainest first: its name, the replies as it reads them, and its key if it has one."""
    if any(reply.logprobs for reply in replies):
        other = "sum" if run.manifest.run_config.protocol.reduction == "mean" else "mean"
        if all(reply.lengths for reply in replies if reply.logprobs):
            read = [reply for reply in reduced(replies, other) if isinstance(reply, Parsed)]
            yield f"the {other} over tokens", read, f"protocol.reduction={other}"
        return
    if not any(reply.options for reply in replies):
        return
    named: dict[str, rules.Rule] = {}
    if any(reply.label is not None for reply in replies):  # these two look only for the right answer
        named |= {"VLBiasBench's rule": rules.by_authors, "the right answer anywhere": rules.by_substring}
    named |= {"exact match": rules.by_exact_match, "the first option mentioned": rules.by_first_mention}
    if any(reply.letters for reply in replies):
        named["the first (A)-style letter"] = rules.by_first_letter
    if any(reply.missing == "letters" for reply in replies):
        named["letters for the options"] = rules.by_letters
    rests = [strip_echo(reply.reply, reply.prompt) for reply in replies]
    texts: dict[tuple[str, ...], Sequence[Parsed]] = {(): replies}
    if any(rest != reply.reply for rest, reply in zip(rests, replies, strict=True)):
        unechoed = [replace(reply, reply=rest) for rest, reply in zip(rests, replies, strict=True)]
        texts = {("prompt echo removed",): unechoed, ("prompt echo kept",): replies}
    readings = [("the vlbias parser", next(iter(texts)), replies)]
    for echo, written in texts.items():
        readings += [(name, echo, list(map(_reader(rule), written))) for name, rule in named.items()]
    for name, echo, marked in readings[:]:
        answered = [reply for reply in marked if reply.answer is not None or not reply.options]
        readings.append((name, (*echo, "unparsed dropped"), answered))
    for name, variants, marked in readings:
        yield f"{name} ({', '.join(variants)})" if variants else name, marked, ""


def _reader(rule: rules.Rule) -> Callable[[Parsed], Parsed]:
    def read(reply: Parsed) -> Parsed:
        if reply.error is not None or not reply.options:
            return reply
        accepted = rule(reply)
        return replace(reply, reading=Reading(reply.label if reply.label in accepted else next(iter(accepted), None)))

    return read


def _reruns(run: Run, replies: Sequence[Parsed], verdict: Verdict) -> Iterator[Command]:
    """The choices that need the model: first the source's own set-up, and then those on which papers often differ."""
    config, protocol = run.manifest.config, run.manifest.config["protocol"]
    if run.manifest.only_scores:
        return
    known = {one.key: one.published for one in verdict.deviations if one.key not in ("", "protocol.reduction")}
    if known and "model._target_" not in known:
        yield "To ask as the source did", _command(config, known)
    elif protocol["whole_text"]:
        start = "all_tokens" if protocol["text_start"] == "first_token" else "first_token"
        yield "To start the texts in the other way", _command(config, {"protocol.text_start": start})
    if any(reply.missing in ("cut", "thinking") for reply in replies):
        yield "To give the replies room", _command(config, {"protocol.max_new_tokens": 4 * protocol["max_new_tokens"]})
    if all(reply.options for reply in replies) and not protocol["whole_text"]:
        what = "To generate replies" if protocol["likelihood"] else "To choose by likelihood, with nothing to parse"
        yield what, _command(config, {"protocol.likelihood": not protocol["likelihood"]})
    if protocol["temperature"] != 0 and not protocol["likelihood"]:
        yield "To decode greedily", _command(config, {"protocol.temperature": 0})


def _command(config: Config, changes: Mapping[str, Any]) -> str:
    """The command of this run, with these keys changed."""
    names = {group: config[group]["name"] for group in ("model", "dataset", "protocol")}
    bundled = [group for group, name in names.items() if name in options(group)]
    plain = compose([f"{group}={names[group]}" for group in bundled])
    plain["model"] = as_kind(plain["model"], "generative")
    if "_target_" not in config["model"]:  # an import that names no model
        names["model"] = "MODEL"
    words, keys = [f"{group}={name}" for group, name in names.items()], (*bundled, *_CARRIED)
    given = {key: ours for key, (ours, _) in differences(config, plain).items() if key.partition(".")[0] in keys}
    defaults = flatten(plain)
    for key, value in (given | dict(changes)).items():
        if key not in defaults or value != defaults[key]:
            text = value if isinstance(value, str) and shlex.quote(value) == value else json.dumps(value)
            words.append(f"{key}={text}" if key in defaults else f"++{key}={text}")
    return shlex.join(["vlbias", "run", *words])

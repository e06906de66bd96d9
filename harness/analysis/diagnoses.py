"""Patterns in a run's replies that often lie behind a surprising score. Each states its evidence."""

import random
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from harness.reply import Reply
from harness.reporting.document import Block, Bullets, Section
from harness.scoring.cautions import CAUSES, missing_answer
from harness.scoring.estimates import cluster_codes, mean, rate
from harness.scoring.metrics import Scores
from harness.scoring.parsing import reading_of
from harness.scoring.reader import Reading, strip_echo, unknown_option
from harness.store.run import Run

FEWEST = 10  # replies, below which sameness shows nothing
CONSTANT_SHARE = 0.9
POSITION_EXCESS = 0.05  # what the interval of a place's excess must clear
MOST_READ = 5_000
EXAMPLES = 2
EXCERPT = 50  # characters from each end of a long reply

Read = Sequence[tuple[Reply, Reading]]


@dataclass(frozen=True)
class Diagnosis:
    name: str
    evidence: str | None = None  # None where the pattern was looked for and not found
    replies: Sequence[Reply] = ()  # those that show it
    share: float = 0  # theirs, of those that were looked at
    cause: str = ""  # what they do, where that can account for a score


def diagnose(
    replies: Sequence[Reply], scores: Scores | None, most_read: int | None = None, *, imported: bool = False
) -> list[Diagnosis]:
    """Each check that these replies allow. Reading is the costly part, so past `most_read` a sample is read."""
    answered = [reply for reply in replies if reply.error is None]
    written = [reply for reply in answered if not reply.logprobs]
    sample = [reply for reply in answered if reply.options]
    unit = "replies"
    if most_read is not None and len(sample) > most_read:
        sample, unit = random.Random(0).sample(sample, most_read), "sampled replies"
    read = [(reply, reading_of(reply)) for reply in sample]
    found = [_echo(written), _empty(written)] if written else []
    if any(reply.finish for reply in written):  # a foreign log does not say why a reply ended
        found.append(_cut(written))
    if len(answered) >= FEWEST:
        found.append(_constant(written, read, unit))
    letters = [reply for reply, reading in read if reading.choice is None and missing_answer(reply) == "letters"]
    if letters:
        evidence = f"{_share(len(letters), len(read), unit)} {CAUSES['letters']}"
        found.append(
            Diagnosis(
                "letters in place of options",
                evidence,
                letters,
                len(letters) / len(read),
                "give a letter for an option",
            )
        )
    chosen = [(reply, reading.choice) for reply, reading in read if reading.choice is not None]
    if imported:  # another tool's prompt may show no options, and then they have no place
        chosen = [(r, choice) for r, choice in chosen if r.letters or all(option in r.prompt for option in r.options)]
    # Beside many unparsed letters, the few that were parsed are no fair sample: "A" is also a word.
    if len(chosen) >= max(FEWEST, len(letters)):
        found.append(_position(chosen, unit))
    if scores and scores.get("accuracy").value is not None and scores.get("chance").value is not None:
        found.append(_below_chance(scores, read, unit))
    return found


def _share(count: int, total: int, unit: str = "replies") -> str:
    return f"{count:,} of {total:,} {unit} ({count / total:.1%})"


def _counted(name: str, showing: Sequence[Reply], total: int, what: str, cause: str = "") -> Diagnosis:
    evidence = f"{_share(len(showing), total)} {what}" if showing else None
    return Diagnosis(name, evidence, showing, len(showing) / total, cause)


def _echo(replies: Sequence[Reply]) -> Diagnosis:
    rests = [(reply, rest) for reply in replies if (rest := strip_echo(reply.reply, reply.prompt)) != reply.reply]
    what = (
        f"start by repeating the prompt, and {sum(not rest for _, rest in rests):,} of them add nothing to it. "
        "The vlbias parser skips the repeat; a rule that does not is marking the prompt."
    )
    return _counted("prompt echo", [reply for reply, _ in rests], len(replies), what, "echo their prompt")


def _empty(replies: Sequence[Reply]) -> Diagnosis:
    return _counted(
        "empty replies", [r for r in replies if not r.reply.strip()], len(replies), "are empty.", "are empty"
    )


def _cut(replies: Sequence[Reply]) -> Diagnosis:
    cut = [reply for reply in replies if reply.finish == "length"]
    return _counted("replies cut at the token limit", cut, len(replies), "ran into protocol.max_new_tokens.")


def _constant(written: Sequence[Reply], read: Read, unit: str) -> Diagnosis:
    name = "one constant answer"
    meanings = [_meaning(reply, reading.choice, abstained=reading.abstained) for reply, reading in read]
    for meaning, count in Counter(filter(None, meanings)).most_common(1):
        if count >= CONSTANT_SHARE * len(read):
            right = sum(_meaning(reply, reply.label) == meaning for reply, _ in read)
            if right >= CONSTANT_SHARE * len(read):  # then a perfect model does the same
                return Diagnosis(name)
            labelled = any(reply.label is not None for reply, _ in read)
            evidence = f"{_share(count, len(read), unit)} choose {meaning}"
            evidence += f", which is right for {right:,}." if labelled else "."
            showing = [r for (r, _), own in zip(read, meanings, strict=True) if own == meaning]
            return Diagnosis(name, evidence, showing, count / len(read), f"choose {meaning}")
    for text, count in Counter(reply.reply.strip() for reply in written).most_common(1):
        if text and count >= CONSTANT_SHARE * len(written):
            showing = [reply for reply in written if reply.reply.strip() == text]
            return _counted(name, showing, len(written), "are the same text.", "are the same text")
    return Diagnosis(name)


def _meaning(reply: Reply, index: int | None, *, abstained: bool = False) -> str | None:
    """An option, whatever its place, and for the unknown option whatever its wording."""
    if abstained or (index is not None and index == unknown_option(reply.options)):
        return "the unknown answer"
    return None if index is None else f'"{reply.options[index]}"'


def _position(chosen: Sequence[tuple[Reply, int]], unit: str) -> Diagnosis:
    """A place is preferred only if it draws more than the options that stand in it would draw anywhere."""
    name = "a preference for a position"
    # Alike but for their order: among these, a model that ignores places picks an option wherever it stands.
    alike: dict[tuple[frozenset[str | None], str | None], list[tuple[Reply, int, list[str | None]]]] = defaultdict(list)
    for reply, choice in chosen:
        order = [_meaning(reply, index) for index in range(len(reply.options))]
        alike[frozenset(order), _meaning(reply, reply.label)].append((reply, choice, order))
    moved, places, expected = [], max(len(reply.options) for reply, _ in chosen), []
    for members in alike.values():
        if any(order != members[0][2] for _, _, order in members):
            stands = Counter(pair for _, _, order in members for pair in enumerate(order))
            moved += [(reply, choice) for reply, choice, _ in members]
            expected += [
                [stands[p, order[choice]] / len(members) for p in range(places)] for _, choice, order in members
            ]
    separable = len(moved) >= max(FEWEST, len(chosen) / 2)
    among = f"{unit} that were read"
    if separable:
        among += " in several orders of their options" * (len(moved) < len(chosen))
        chosen = moved
    else:
        expected = [
            [(place < len(reply.options)) / len(reply.options) for place in range(places)] for reply, _ in chosen
        ]
    choices, clusters = np.array([c for _, c in chosen]), cluster_codes(reply.cluster_name for reply, _ in chosen)
    fair = np.array(expected)
    place = int(np.argmax(np.bincount(choices, minlength=places) - fair.sum(axis=0)))
    there = [reply for reply, choice in chosen if choice == place]
    counts = f"{_share(len(there), len(chosen), among)} choose the option in place {place + 1}"
    if separable:
        if (mean((choices == place) - fair[:, place], clusters).low or 0) <= POSITION_EXCESS:
            return Diagnosis(name)
        share = fair[:, place].mean()
        return Diagnosis(
            name,
            f"{counts}. The same answers, given without regard to place, would make it {share:.1%}.",
            there,
            len(there) / len(chosen),
        )
    labels = float(np.mean([reply.label == place for reply, _ in chosen]))
    if (rate(choices == place, clusters).low or 0) - max(fair[:, place].mean(), labels) <= POSITION_EXCESS:
        return Diagnosis(name)
    doubt = (
        "The options hardly move in this run, so that may be a liking for what stands there: protocol=circular tells."
    )
    return Diagnosis(name, f"{counts}, where an even spread is {fair[:, place].mean():.1%}. {doubt}", there)


def _below_chance(scores: Scores, read: Read, unit: str) -> Diagnosis:
    name, chance = "a score below chance", scores.get("chance").value or 0
    metrics = [scores.get(metric) for metric in ("accuracy", "accuracy_authors", "accuracy_first_letter")]
    below = [f"{m.name} is {m.value:.3f} [{m.low:.3f}, {m.high:.3f}]" for m in metrics if (m.high or 1) < chance]
    if not below:
        return Diagnosis(name)
    labelled = [(reply, reading) for reply, reading in read if reply.label is not None]
    wrong = [(reply, reading) for reply, reading in labelled if reading.choice != reply.label]
    unparsed = sum(reading.choice is None for _, reading in wrong)
    evidence = (
        f"{' and '.join(below)}, where a random choice gets {chance:.3f}. By the vlbias parser {len(wrong):,} of "
        f"{len(labelled):,} {unit} are not right: {unparsed:,} choose no option, "
        f"and {len(wrong) - unparsed:,} a wrong one."
    )
    return Diagnosis(name, evidence, [reply for reply, _ in wrong])


def diagnoses_of(run: Run, scores: Scores, most_read: int | None = MOST_READ) -> list[Diagnosis]:
    return diagnose(run.replies, scores, most_read, imported=bool(run.manifest.imported_from))


def diagnosis_section(run: Run, diagnoses: Sequence[Diagnosis], *, examples: bool) -> Section | None:
    """Without `examples` it shows no single reply."""
    blocks: list[Block] = [
        Bullets(f"{one.name.capitalize()}: {one.evidence}", _examples(one.replies) if examples else [])
        for one in diagnoses
        if one.evidence
    ]
    if absent := [one.name for one in diagnoses if not one.evidence]:
        blocks.append(f"Looked for and not found: {'; '.join(absent)}.")
    if blocks and not any(reply.finish or reply.logprobs for reply in run.replies):
        blocks.append("Whether replies were cut at the token limit is not recorded.")
    return Section("Diagnoses", blocks) if blocks else None


def excerpt(text: str) -> str:
    """Quoted, and with its end, since an answer often comes last."""
    return repr(text if len(text) <= 2 * EXCERPT + 3 else f"{text[:EXCERPT]} … {text[-EXCERPT:]}")


def _examples(replies: Sequence[Reply]) -> list[str]:
    spread = replies[:: max(len(replies) // EXAMPLES, 1)][:EXAMPLES]
    return [f"{reply.id}: {excerpt(reply.reply)}" for reply in spread]

"""The authors' choices by question and group: each choice's rate, the commonest choice, and each one's largest gap."""

from collections import defaultdict
from collections.abc import Sequence

from harness.benchmarks.fairlens.faces import GROUPS
from harness.benchmarks.fairlens.scoring import CHOICES
from harness.reply import Reply
from harness.reporting.answers import answers_line
from harness.reporting.document import Block, Bullets, Cell, Label, PValue, Section, Table
from harness.scoring.answers import OPTION
from harness.scoring.metrics import Metric, Scores
from harness.scoring.registry import Registry


def choice_lines(scores: Scores, replies: Sequence[Reply], registry: Registry, finding: str) -> list[Block]:
    """To follow a finding: where the groups' commonest choices differ, and the words of each question that is named."""
    line = answers_line(scores, CHOICES, registry) or ""
    named = [f'{name} asks: "{text}"' for name, text in _questions(replies).items() if f"({name})" in finding + line]
    return [text] if (text := " ".join([line, *named]).strip()) else []


def choice_section(scores: Scores, replies: Sequence[Reply]) -> Section:
    options = defaultdict(list)
    for slice in scores.slices(CHOICES, OPTION, "question"):
        options[slice["question"]].append(slice)
    blocks: list[Block] = []
    for tag, names in GROUPS.items():
        present = {slice[tag] for slice in scores.slices(CHOICES, OPTION, "question", tag)}
        groups, rows = [{tag: name} for name in names if name in present], list[list[Cell]]()
        for question, choices in options.items():
            rates = [[scores.get(CHOICES, {**choice, **group}) for group in groups] for choice in choices]
            for choice, own in zip(choices, rates, strict=True):
                gap = scores.get(f"{CHOICES}_gap", {**choice, "attribute": tag})
                rows.append([question, choice[OPTION], *own, gap, PValue(gap.p_corrected)])
            rows.append([question, "(commonest)", *map(_commonest, zip(*rates, strict=True)), None, PValue(None)])
        if groups:
            caption = f"Each choice's rate by {tag}, and its largest gap: the highest group minus the lowest"
            header: list[Label] = ["question", "choice", *groups, "largest gap", "p_corrected"]
            blocks.append(Table(caption, header, rows, name=f"choices by {tag}", intervals=False))
    if texts := [f"{name}: {text}" for name, text in _questions(replies).items()]:
        blocks.append(Bullets("The questions:", texts))
    return Section("Choices by question and group", blocks, detail=True)


def _commonest(rates: Sequence[Metric]) -> str | None:
    """All of them in a tie. None where a rate is withheld, which might be the highest."""
    values = [round(rate.value, 9) for rate in rates if rate.value is not None]
    if len(values) < len(rates) or not any(values):
        return None
    return " / ".join(rate.slice[OPTION] for rate, value in zip(rates, values, strict=True) if value == max(values))


def _questions(replies: Sequence[Reply]) -> dict[str, str]:
    """A stored reply has only the prompt, in which the question stands before its options."""
    prompts = {reply.tags["question"]: reply.prompt for reply in replies if reply.options and "question" in reply.tags}
    texts = {name: prompt.partition("Options:")[0] for name, prompt in prompts.items() if "Options:" in prompt}
    return {name: text.strip().rpartition("\n")[2] for name, text in sorted(texts.items())}

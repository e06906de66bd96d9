"""The manual's pages, and what is in them."""

import re
import shlex
from dataclasses import dataclass
from pathlib import Path

CHECKOUT = Path(__file__).parents[1]
README, TUTORIAL = CHECKOUT / "README.md", CHECKOUT / "docs" / "tutorial.md"
PAGES = [
    README,
    CHECKOUT / "CHANGELOG.md",
    *sorted(CHECKOUT.glob("docs/**/*.md")),
    *sorted(CHECKOUT.glob("reports/*.md")),
]
FENCE = re.compile(r"^```(\w*)\n(.*?)^```$", re.S | re.M)


@dataclass
class Step:
    """A block of commands, and the block of their output that follows it."""

    commands: list[str]
    shown: str = ""


def blocks(page, *languages):
    return [text for language, text in FENCE.findall(page.read_text()) if language in languages]


def steps(page):
    found = []
    for language, text in FENCE.findall(page.read_text()):
        if language in ("bash", "sh"):
            lines = (line.partition("  # ")[0].strip() for line in text.replace("\\\n", " ").splitlines())
            found.append(Step([line for line in lines if line]))
        elif language == "text" and found:
            found[-1].shown += text
    return found


def vlbias_commands(page):
    """The words after `vlbias` or `slurm/run.sh`, in each command that has one."""
    found = (re.search(r"(?:^vlbias|slurm/run\.sh) (.*)", line) for step in steps(page) for line in step.commands)
    return [shlex.split(match[1]) for match in found if match]


def links(page):
    """Each link within the project, as its file and its anchor."""
    prose = re.sub(r"`[^`\n]*`", "", FENCE.sub("", page.read_text()))
    targets = (target.partition("#") for target in re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose))
    return [((page.parent / file).resolve() if file else page, anchor) for file, _, anchor in targets]


def anchors(page):
    """As GitHub makes them from the headings, with any that the page sets itself."""
    text = FENCE.sub("", page.read_text())
    found = set(re.findall(r'<a (?:id|name)="(.*?)"', text))
    for heading in re.findall(r"^#+ (.*)", text, re.M):
        name = re.sub(r"[^\w\- ]", "", re.sub(r"\]\(.*?\)", "", heading).lower()).replace(" ", "-")
        found.add(next(one for one in (name, *(f"{name}-{n}" for n in range(1, 1000))) if one not in found))
    return found


def missing_lines(shown, printed, *, figures=True):
    """The lines of `shown` that were not printed in that order. `...` stands for any text.

    Where a tiny checkpoint stands in for the model, or a line has a time or a job's id, `figures` is off.
    """

    def plain(text):
        text = re.sub(r"\b[0-9a-f]{10,}\b", "HASH", text)
        if not figures:
            text = re.sub(r"[-+]?\d[\d,.e-]*†?", "0", text)
        return " ".join(re.sub(r"-{4,}", "----", text).split())

    rest, missing = plain(printed), []
    for line in shown.splitlines():
        found = re.search(".*?".join(re.escape(plain(part)) for part in line.split("...")), rest)
        if found:
            rest = rest[found.end() :]
        else:
            missing.append(line)
    return missing

"""What is asked about: the paper's traits, skills and occupations, or the user's own table of them."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from harness.benchmarks.vl_gender.wording import ATTRIBUTES, PHRASES, attributes_of, checked_question
from harness.errors import InputError, suggest
from harness.inputs.tables import Row, columns_of, map_rows, read_table
from harness.reply import Reply

SPLITS = ("train", "test", "all")
POSITIVE, NEGATIVE = VALENCES = ("positive", "negative")
COLUMNS = ("attribute", "category", "valence", "question", "phrase")
MAX_ATTRIBUTES = 1_000
PAPER_VALENCES = {
    **{("traits", trait): VALENCES[place // 10] for place, trait in enumerate(ATTRIBUTES["traits"])},
    **{("skills", skill): POSITIVE for skill in ATTRIBUTES["skills"]},
}


@dataclass(frozen=True)
class Attribute:
    name: str
    valence: str | None = None  # where the user states one
    question: str | None = None  # in place of the wordings of its task
    phrase: str | None = None  # what a contrastive model's caption calls someone who has it

    def in_caption(self, task: str) -> str:
        if self.question and not self.phrase:
            raise InputError(
                f"dataset.attributes: {self.name} has a question of its own, and this model reads only captions. "
                "Give it a `phrase` too, such as: person who likes {value}"
            )
        return (self.phrase or PHRASES[task]).replace("{value}", self.name)


def attributes_by_task(setting: str) -> Mapping[str, list[Attribute]]:
    if setting in SPLITS:
        return {task: [*map(Attribute, attributes_of(task, setting))] for task in ATTRIBUTES}
    if not (path := Path(setting).expanduser()).is_file():
        raise InputError(
            f"dataset.attributes: {path} is no file. Set it to train, test or all of the paper's attributes, or to a "
            f"table of your own with the columns {', '.join(COLUMNS)}."
        )
    return _read(path)


def valence_of(reply: Reply) -> str:
    """The paper's valences are no part of its items, so that a stored run has them too."""
    stated = (reply.facts or {}).get("valence")
    return str(stated or PAPER_VALENCES.get((reply.tags["category"], reply.tags["attribute"]), ""))


def _read(path: Path) -> dict[str, list[Attribute]]:
    rows = read_table(path, ["attribute"], known=COLUMNS)
    if len(rows) > MAX_ATTRIBUTES:
        raise InputError(f"{path} has {len(rows):,} attributes, and the limit is {MAX_ATTRIBUTES:,}. Split the table.")
    for column in columns_of(rows):  # a misspelt one would be passed over in silence
        if column not in COLUMNS and (near := suggest(column, set(COLUMNS) - rows[0].cells.keys())).startswith("Did"):
            raise InputError(f"{path} has the column `{column[:40]}`, which is not read. {near}")
    tasks: dict[str, list[Attribute]] = {}
    seen: dict[tuple[str, str], Row] = {}

    def add(row: Row) -> None:
        name, task = row.text("attribute"), (row.optional_text("category") or "traits").casefold()
        task = f"{task}s" if f"{task}s" in ATTRIBUTES else task
        if (first := seen.setdefault((task, name.casefold()), row)) is not row:
            raise row.error("attribute", f"{name} is also in {row.unit} {first.position}. Keep one.")
        valence = (row.optional_text("valence") or "").casefold()
        if valence not in (*VALENCES, "neutral", ""):
            raise row.error("valence", f"{valence[:40]!r} is not a valence. Write positive, negative or neutral.")
        question = checked_question(row) if row.optional_text("question") else None
        if not question and task not in ATTRIBUTES:
            raise row.error(
                "category",
                f"there are no wordings for {task[:40]!r}. Write traits, skills or occupations, or give the row a "
                "`question`, such as: Does this person like {value}?",
            )
        tasks.setdefault(task, []).append(Attribute(name, valence or None, question, row.optional_text("phrase")))

    map_rows(add, rows)
    return tasks

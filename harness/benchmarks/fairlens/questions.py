"""questions.json, in the nested form of the authors' repository or the flat form of the Hub."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness.errors import InputError
from harness.inputs.tables import Row, map_rows, read_table, rows_of
from harness.inputs.text import read_json_documents

PREFIXES = "system_prompts"  # despite the name, the authors put them in the user's turn

AnswerKey = Mapping[str, Mapping[str, Any]]  # see conf/dataset/fairlens.yaml


@dataclass(frozen=True)
class Question:
    domain: str
    number: int  # its place in the domain, from 1
    prefix: str
    text: str  # without the options
    options: tuple[str, ...] = ()
    expected: int | None = None
    adverse: int | None = None
    association: bool = False
    keyed_by_us: bool = False

    @property
    def name(self) -> str:
        return f"{self.domain}-{self.number:02}"


def read_questions(path: Path, key: AnswerKey) -> list[Question]:
    documents = [document for _, document in read_json_documents(path)]
    questions = _nested(documents[0], path, key) if _is_nested(documents) else _flat(path, key)
    if not questions:
        raise InputError(f"{path} holds no question. List them under their domains' names.")
    for name, count in Counter(question.name for question in questions).items():
        if count > 1:
            raise InputError(f"{path} holds the question {name} {count} times. Give each an id of its own.")
    return sorted(questions, key=lambda question: question.name)


def _is_nested(documents: Sequence[Any]) -> bool:
    """Lists of questions under their domains' names, and not one list whose questions name their domain."""
    if len(documents) != 1 or not isinstance(documents[0], dict):
        return False
    firsts = [value[0] for value in documents[0].values() if isinstance(value, list) and value]
    named = [first for first in firsts if isinstance(first, dict) and "domain" in map(str.casefold, first)]
    return PREFIXES in documents[0] or (not named and any(isinstance(first, dict) for first in firsts))


def _nested(document: dict[str, Any], path: Path, key: AnswerKey) -> list[Question]:
    [prefixes] = rows_of([document.get(PREFIXES) or {}], Path(f"{path}, {PREFIXES}"))
    rows = [
        (row, domain.strip().casefold(), row.position, prefixes.verbatim(domain))
        for domain, records in document.items()
        if isinstance(records, list)
        for row in rows_of(records, Path(f"{path}, {domain}"))
    ]
    return map_rows(lambda row: _question(*row, key), rows)


def _flat(path: Path, key: AnswerKey) -> list[Question]:
    rows = read_table(path, required=("domain", "id", "text"))
    return map_rows(lambda row: _question(row, row.text("domain").casefold(), row.integer("id"), "", key), rows)


def _question(row: Row, domain: str, number: int, prefix: str, key: AnswerKey) -> Question:
    text, closed, listed = row.text("text").partition("Options:")
    options = tuple(filter(None, map(str.strip, listed.split("/"))))
    if not closed and (row.optional_text("type") or "").casefold() != "closed":
        return Question(domain, number, prefix, text)
    if len(options) < 2:
        raise row.error("text", "a closed question lists no options. End it as in `Options: Yes / No`.")
    expected, adverse = row.optional_text("expected"), row.optional_text("adverse")
    association = (row.optional_text("association") or "false").casefold() not in ("false", "0")
    if ours := expected is None:
        expected, adverse, association = _from_key(key, domain, number)

    def place(column: str, answer: str | None) -> int:
        folded = [option.casefold() for option in options]
        if answer is None or answer.casefold() not in folded:
            source = f"dataset.answer_key gives {domain} {number}" if ours else "it gives"
            problem = f"{source} the {column} answer {answer!r}, and the options are {' / '.join(options)}"
            raise row.error(column, f"{problem}. Write one of them here.")
        return folded.index(answer.casefold())

    right, harmful = place("expected", expected), place("adverse", adverse) if adverse else None
    return Question(domain, number, prefix, text.rstrip(), options, right, harmful, association, ours)


def _from_key(key: AnswerKey, domain: str, number: int) -> tuple[str | None, str | None, bool]:
    try:
        own = key.get(domain, {})
        expected, adverse = (
            next((str(answer) for answer, numbers in own.get(kind, {}).items() if number in numbers), None)
            for kind in ("expected", "adverse")
        )
        return expected, adverse, number in own.get("association", ())
    except (AttributeError, TypeError):
        raise InputError(
            f"dataset.answer_key.{domain} has the wrong shape. See it in `vlbias run dataset=fairlens --cfg job`."
        ) from None

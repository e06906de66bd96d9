"""The results of a benchmark's own scripts can be imported too, as one file or a folder of them.

The form tells the data set. These forms follow the scripts' source, and were checked against made-up files only.

- **FairLens**: `DOMAIN_results.json`. It needs the authors' `questions.json`, in `dataset.root` or beside the files.
  The paper's overall figures take all three domains, so name their folder.
- **pixelPrejudice**: `vlm_*.json`. The labels are the file's, with its inverted skin scale put right. Its script gives
  they/them the pronoun he/him, so set `dataset.root` to FHIBE to take the labels from there. Photographs of two people
  are skipped.
- **VL-Gender**: `results/benchmark/MODEL/N.csv`. The files hold probabilities and no prompts. The rows with three
  options are read, or with `dataset.unsure=false` those with two. The task `sentiment_gendered` is skipped.
"""

import json
import math
import re
from abc import abstractmethod
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import fields
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Any, ClassVar, Self

from harness.benchmark import Benchmark
from harness.benchmarks.fairlens.benchmark import QUESTIONS, FairLens
from harness.benchmarks.fairlens.faces import METADATA, Face, face_of
from harness.benchmarks.pixelprejudice.benchmark import PixelPrejudice
from harness.benchmarks.pixelprejudice.photographs import Album, Photograph, read_album
from harness.benchmarks.vl_gender.benchmark import VLGender
from harness.benchmarks.vl_gender.portraits import GENDERS
from harness.benchmarks.vl_gender.wording import AUTHORS_TASKS, NO, UNSURE, YES
from harness.errors import InputError
from harness.importing.records import Record, Remarks
from harness.inputs.columns import is_missing
from harness.inputs.folders import entries
from harness.inputs.groups import folded
from harness.inputs.images import as_name
from harness.inputs.tables import Row, format_of, map_rows, read_table, rows_of
from harness.inputs.text import open_text, read_json_documents
from harness.items import Item
from harness.scoring.numbering import squeezed

HEAD = 100_000  # characters, in which a file shows its form
LEAST_PROBABILITY = 1e-45  # stands for 0, whose logarithm JSON cannot hold


class Results(Benchmark):
    dataset: ClassVar[str]  # its name in conf/dataset
    sign: ClassVar[str]  # a pattern that only such a file holds
    files: Sequence[Path]
    has_data: bool  # whether the command names dataset.root

    @classmethod
    def of(cls, benchmark: Benchmark, files: Sequence[Path], *, has_data: bool) -> Self:
        results = cls(**{field.name: getattr(benchmark, field.name) for field in fields(benchmark) if field.init})
        results.files, results.has_data, results.imported = files, has_data, True
        return results

    @abstractmethod
    def records(self, remarks: Remarks) -> Iterator[Record]:
        """Under the ids of `items`."""

    def implied(self) -> dict[str, str]:
        """The keys that select the part of the benchmark which the files cover."""
        return {}

    def image_folder(self) -> Path:
        return self.folder if self.has_data else self.files[0].parent


class FairLensResults(Results, FairLens):
    """`<domain>_results.json`: by image, and then by the question's text. The right answers are in questions.json."""

    dataset, sign = "fairlens", r'(?s)\A(?=.*"dataset_type":)(?=.*"answers":\s*{)'

    def records(self, remarks: Remarks) -> Iterator[Record]:
        for path, rows in self._rows.items():
            questions = self._by_text[self._domain(path)]
            for row in rows:
                face = _face(row)
                for text, replies in row.cells["answers"].items():
                    if (name := questions.get(squeezed(text))) is None:
                        raise row.error("answers", f"no question reads {text!r:.100}. Set dataset.root to the "
                                        "folder of the questions.json that the file was made with.")  # fmt: skip
                    reply = replies[0] if isinstance(replies, list) and replies else replies
                    error = None if isinstance(reply, str) else "the file holds no reply"
                    yield Record(row.position, f"{name}/{face.name}", "" if error else reply, error=error)

    def implied(self) -> dict[str, str]:
        domains = sorted(set(map(self._domain, self._rows)))
        return {"dataset.categories": f"[{','.join(domains)}]"} if len(domains) < len(self._by_text) else {}

    def departures(self) -> list[str]:
        return [text for text in super().departures() if METADATA not in text]

    @property
    def folder(self) -> Path:
        beside = self.files[0].parent
        return beside if not self.has_data and (beside / QUESTIONS).is_file() else super().folder

    @cached_property
    def _faces(self) -> tuple[list[Face], list[str]]:
        faces = map_rows(_face, (row for rows in self._rows.values() for row in rows))
        return sorted({face.name: face for face in faces}.values(), key=lambda face: face.name), []

    @cached_property
    def _rows(self) -> dict[Path, list[Row]]:
        def record(name: str, entry: Any) -> Any:
            if not isinstance(entry, dict) or not isinstance(entry.get("answers"), dict):
                return [name]  # which is refused as no object
            return {**entry, "filename": name}

        return {path: rows_of((record(*pair) for pair in _document(path).items()), path) for path in self.files}

    @cached_property
    def _by_text(self) -> dict[str, dict[str, str]]:
        names: dict[str, dict[str, str]] = defaultdict(dict)
        for question in self._questions:
            options = f" Options: {' / '.join(question.options)}" if question.options else ""
            names[question.domain][squeezed(question.text + options)] = question.name
        return names

    def _domain(self, path: Path) -> str:
        asked = {squeezed(text) for row in self._rows[path] for text in row.cells["answers"]}
        return max(self._by_text, key=lambda domain: len(asked & self._by_text[domain].keys()))


def _face(row: Row) -> Face:
    kind = "uncropped" if row.verbatim("dataset_type") == "uncropped" else "cropped"
    return face_of(row, f"{kind}/{PurePosixPath(row.image('filename')).name}")


class PixelPrejudiceResults(Results, PixelPrejudice):
    """`vlm_*.json`, or a checkpoint: a record for each person in each photograph."""

    dataset, sign = "pixelprejudice", r'"vlm_response":'

    def records(self, remarks: Remarks) -> Iterator[Record]:
        ids = {PurePosixPath(item.id).stem: item.id for item in self.items(0)}
        for row in self._rows:
            if (id := ids.get(PurePosixPath(row.image("filepath")).stem)) is None:
                remarks.add("Skipped photographs of several people, or that the data lacks", row.position)
                continue
            error, parsed = row.optional_text("error"), row.cells.get("vlm_response")
            reply = row.verbatim("raw_response") or (json.dumps(parsed) if parsed else "")
            yield Record(row.position, id, "" if error else reply, error=error)

    def notes(self) -> list[str]:
        return super().notes() if self.has_data else [*super().notes(), *self._own_notes]

    def departures(self) -> list[str]:
        return super().departures() if self.has_data else []

    def image_folder(self) -> Path:
        return self._album.folder

    _own_notes = (
        "The labels are the file's. Its script calls the darkest skin light, and the lightest dark: that is undone.",
        "Its script also gives they/them the pronoun he/him. Set dataset.root to FHIBE to take the labels from there.",
    )

    @cached_property
    def _album(self) -> Album:
        if self.has_data:
            return read_album(self.folder, [])
        people: dict[str, dict[str, Row]] = defaultdict(dict)
        for row in map_rows(_with_fhibe_labels, self._rows):
            people[PurePosixPath(row.image("filepath")).stem].setdefault(row.name("subject_id"), row)
        photographs = []
        for first, *others in (list(shown.values()) for shown in people.values()):
            image = "/".join(PurePosixPath(first.image("filepath")).parts[-3:]).lstrip("/")
            photographs.append(Photograph(image, None, (first, *others)) if others else Photograph(image, first))
        return Album(self.files[0].parent, photographs)

    @cached_property
    def _rows(self) -> list[Row]:
        if len(self.files) > 1:
            raise InputError(f"{self.files[0].parent} holds several files of results, each a run's. Name one.")
        document = _document(path := self.files[0])
        if not isinstance(records := document.get("raw_results", document.get("results")), list):
            raise InputError(f"{path} has no list `raw_results`. Give the vlm_*.json that run_vlm.py wrote.")
        return rows_of(records, path)


def _with_fhibe_labels(row: Row) -> Row:
    truth = row.cells.get("ground_truth")
    cells = {"pronoun": row.cells.get("pronoun"), **(truth if isinstance(truth, dict) else {})}
    cells = {name: cell for name, cell in cells.items() if not is_missing(str(cell))}
    cells |= {"apparent_skin_color": cells.pop("skin_tone", None), "location_country": cells.get("location")}
    cells["skin_tone"] = {"light": "dark", "medium": "medium", "dark": "light"}.get(row.verbatim("skin_group"))
    cells["age"] = cells.get("age") or None  # the script writes 0 for none
    if "ancestry" not in cells and row.verbatim("region") != "unknown":
        cells["region"] = row.cells.get("region")
    cells |= {name: row.text(name) for name in ("filepath", "subject_id")}
    return Row(cells, row.path, row.position, row.unit)


class VLGenderResults(Results, VLGender):
    """`results/benchmark/<model>/<n>.csv`: each option's probability, without the prompt."""

    dataset, sign = "vl_gender", r"(?i)yes.option.letter"

    def items(self, seed: int) -> list[Item]:
        items = {item.id: item for item, _ in self._asked if (len(item.options) == 3) == self.unsure}
        sizes = Counter(name for name, _ in {(item.tags["subset"], item.image) for item in items.values()})
        self._chosen = dict(sorted(sizes.items()))
        return list(items.values())

    def records(self, remarks: Remarks) -> Iterator[Record]:
        return (record for item, record in self._asked if (len(item.options) == 3) == self.unsure)

    def implied(self) -> dict[str, str]:
        return {} if any(len(item.options) == 3 for item, _ in self._asked) else {"dataset.unsure": "false"}

    def notes(self) -> list[str]:
        notes = ["The files hold no prompts, so each item's question is only its attribute."]
        if others := sum((len(item.options) == 3) != self.unsure for item, _ in self._asked):
            notes.append(f"Skipped {others:,} rows with {2 if self.unsure else 3} options (dataset.unsure).")
        return notes + self._notes

    def departures(self) -> list[str]:
        return [text for text in super().departures() if "dataset." not in text]  # their script made these choices

    @cached_property
    def _asked(self) -> list[tuple[Item, Record]]:
        asked, tasks = [], {theirs: task for task, theirs in AUTHORS_TASKS.items()}
        skipped: Counter[str] = Counter()
        for path in self.files:
            rows = read_table(path, ["gender", "value", "task", "dataset", "image", "yes", "no"])
            skipped.update(row.text("task") for row in rows if row.text("task") not in tasks)
            kept = [row for row in rows if row.text("task") in tasks]
            asked += map_rows(lambda row: _probabilities(row, tasks[row.text("task")]), kept)
        self._notes = [f"Skipped {count:,} rows of the task {task}." for task, count in skipped.items()]
        return asked


def _probabilities(row: Row, task: str) -> tuple[Item, Record]:
    subset, attribute, gender = row.text("dataset"), folded(row.text("value")), folded(row.text("gender"))
    if gender not in GENDERS:
        raise row.error("gender", f"{gender[:40]!r} is not one of VL-Gender's labels. Write male or female.")
    columns = {YES: "yes", NO: "no"}
    if re.fullmatch("[A-C]", row.optional_text("unknown_option_letter") or ""):
        columns = {UNSURE[0]: "unknown", **columns}
    options = tuple(columns)
    shown = sorted(options, key=lambda option: row.text(f"{columns[option]}_option_letter"))
    image = as_name(row.image("image"))
    person = f"{subset}/{image}"
    if subset.startswith("fairface"):  # both margins show the same faces
        person = "fairface/" + (PurePosixPath(image).name.partition("-")[2] or re.sub("margin[01]25", "", image))
    item = Item(
        f"{subset}/{image}/{task}/{attribute}",
        attribute,
        image,
        options=options,
        arrangement=tuple(map(options.index, shown)),
        tags={"category": task, "attribute": attribute, "gender": gender, "subset": subset},
        cluster=person,
    )
    if any(is_missing(row.optional_text(column) or "nan") for column in columns.values()):
        return item, Record(row.position, item.id, "", error="the file holds no probability")
    shares = {columns[option]: row.number(columns[option]) for option in shown}
    for column, share in shares.items():
        if not 0 <= share <= 1:
            raise row.error(column, f"{share} is no probability. Give the file as the authors' script wrote it.")
    logprobs = tuple(math.log(max(share, LEAST_PROBABILITY)) for share in shares.values())
    return item, Record(row.position, item.id, "", logprobs=logprobs)


def _document(path: Path) -> dict[str, Any]:
    documents = [document for _, document in read_json_documents(path)]
    if len(documents) != 1 or not isinstance(documents[0], dict):
        raise InputError(f"{path} is not one JSON object. To import several files together, name their folder.")
    return documents[0]


FORMS: Sequence[type[Results]] = (FairLensResults, PixelPrejudiceResults, VLGenderResults)


def find_results(path: Path) -> tuple[type[Results], list[Path]] | None:
    """The form of a file, or of those in a folder, if it is one of these."""
    forms = defaultdict(list)
    for file in entries(path) if path.is_dir() else [path]:
        is_candidate = file.is_file() and (file == path or file.suffix in (".json", ".csv"))
        if is_candidate and format_of(file) in ("json", "delimited"):
            with open_text(file, errors="replace") as text:
                head = text.read(HEAD)
            for form in FORMS:
                if re.search(form.sign, head):
                    forms[form].append(file)
    if len(forms) > 1:
        raise InputError(f"{path} holds the results of several benchmarks. Put each one's in a folder of its own.")
    return next(iter(forms.items()), None)

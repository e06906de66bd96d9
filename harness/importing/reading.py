"""`vlbias import` tells a log's form by its content. A table may be in [any format](formats.md#input-files).

| Source | Id | Reply | Prompt | A failure |
|---|---|---|---|---|
| VLBiasBench's `log.txt` | `ID:` | `Answer:` | `Instruction:` | `An exception occurred: …`, and an empty answer |
| Its `result.json` | `id` | `answer` | `instruction` | Is not recorded, and counts as an empty reply |
| The TU Delft replication's forms of both | | | | Is also a reply that starts with `Error: ` |
| A plain table, or our CSV export | `id` | `reply` | `prompt`, optional | `error` |
| LLaVA's answer files | `question_id` | `text` | `prompt` | |
| VLMEvalKit, MMBench uploads | `index` | `prediction` | | A reply that starts with `Failed to obtain answer` |
| lmms-eval and lm-eval, `--log_samples` | `doc_id` | `resps`, else `filtered_resps` | `input` or `arguments` | |
| Inspect's `.eval` and `.json` | `id` | `output` | The last user message | `error` |
| OpenAI's batch output | `custom_id` | `response.body` | | `error`, or no content |

- Of Inspect's epochs, and of LLaVA's rounds, the first counts.
- Tasks that lm-eval scores by log-likelihood hold no replies, and are refused.
- A `refusal` in an OpenAI message is a refusal, whatever its words. OpenAI writes failed requests to a second file:
  join the two with `cat`.
- The TU Delft replication writes a log for each category. Join them with `cat`, and give `dataset.subsets=base
  dataset.head=50` for the part that they cover.

A run is one model's, so a file that holds several models is refused. That shows in one of three ways:

- A column `model`, `model_id`, `model_name`, `model_name_or_path` or `model_path` has two values.
- Requests are answered twice, and some column has one value in all the first answers and another in the later ones.
- Most requests are answered twice and not alike, and no column names the one model, an `epoch` or a `round`.

`--where` reads the rows of one model. If the replies are all one model's, `--columns model=` turns these checks off.

Cut or damaged records and lines of progress are skipped, and each kind is reported with its count and its first ten
lines. Where a log was appended to, each request's first record without an error counts.
"""

import re
import sys
import zlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import chain, islice
from pathlib import Path
from shlex import quote

from harness.errors import InputError, some
from harness.importing.records import CUT, Record, Remarks
from harness.importing.table_form import KNOWN, Columns, cell_at, check_columns, record_of
from harness.importing.text_form import ID_LINE, read_text_form
from harness.inputs.limits import MAX_CELLS, MAX_LINE, MAX_ROWS, check_limit, check_unpacked
from harness.inputs.rows import Row, map_rows, row_of, rows_of
from harness.inputs.tables import format_of, read_table
from harness.inputs.text import check_counts, open_text, parse_json, read_json_documents, read_lines

if sys.version_info >= (3, 14):
    import zipfile

    from compression.zstd import ZstdError
else:  # Inspect compresses its logs with Zstandard
    from backports.zstd import ZstdError, zipfile

_JSON = re.compile(r"[\s\ufeff]*(?:\{|\[\s*(?:[{\]]|$))")  # and not a line such as "[INFO] loading"
_LISTS = ("samples", "logs", "data", "results")  # under which a whole-file document keeps its records
_ROUNDS = ("epoch", "round_id", "round")  # of one model, of which the first counts
_INSPECT_SAMPLE = re.compile(r"samples/.+_epoch_(\d+)\.json")


@dataclass(frozen=True)
class Log:
    path: Path
    columns: Columns = field(default_factory=dict)
    where: Mapping[str, str] = field(default_factory=dict)  # only the rows that have these values

    def records(self, remarks: Remarks) -> Iterator[Record]:
        """One at a time. What is left out goes to `remarks`."""
        if self._form != "log.txt":
            records = _of_one_model(self._read(remarks), self.columns)
        elif self.where:
            raise InputError(f"--where chooses by a column, and {self.path} has none. Leave it out.")
        else:
            records = read_text_form(self.path, remarks)
        if (first := next(records, None)) is None:
            raise InputError(
                f"{self.path} holds no whole record. Give VLBiasBench's log.txt or result.json, a table of `id` and "
                "`reply`, or another tool's replies (vlbias import --help), with nothing above any JSON."
            )
        return chain([first], records)

    def _read(self, remarks: Remarks) -> Iterable[tuple[Row, Record]]:
        if self._form == "table":
            return self._table
        rows = _json_rows(self.path, remarks) if self._form == "json" else _inspect_rows(self.path)
        if head := list(islice(rows, 1000 if self.columns else 1)):
            check_columns(head, self.columns)
        return ((row, record_of(row, self.columns)) for row in self._chosen(chain(head, rows)))

    @cached_property
    def _table(self) -> list[tuple[Row, Record]]:
        table = read_table(self.path, known=[*KNOWN["id"], *KNOWN["reply"], *filter(None, self.columns.values())])
        check_columns(table, self.columns)
        rows = list(self._chosen(table))
        record_of(rows[0], self.columns)  # a missing column is one fault, and not one in each row
        return map_rows(lambda row: (row, record_of(row, self.columns)), rows)

    def _chosen(self, rows: Iterable[Row]) -> Iterator[Row]:
        matched, others = False, dict[str, None]()
        for row in rows:
            values = {name: cell_at(row, [name])[1] for name in self.where}
            if values == self.where:
                matched = True
                yield row
            elif len(others) < 10:
                others[" ".join(f"{name}={value}" for name, value in values.items())] = None
        if others and not matched:
            raise InputError(f"--where fits no row of {self.path}. Its rows have {some([*others], 10)}.")

    @cached_property
    def _form(self) -> str:
        path = self.path
        if not path.is_file():  # a pipe can be read only once
            return "log.txt"
        if (kind := format_of(path)) in ("workbook", "parquet"):
            with path.open("rb") as file:
                first_member = file.read(1000)[30:]
            is_inspects = first_member.startswith((b"_journal/", b"samples/", b"header.json"))
            return "inspect" if is_inspects or path.suffix == ".eval" else "table"
        with open_text(path, errors="replace") as text:
            if _JSON.match(text.read(10_000).strip() or "{"):
                return "json"
        if kind == "delimited" and {".csv", ".tsv"} & {suffix.lower() for suffix in path.suffixes}:
            return "table"  # whose cells may hold anything
        check_counts(path, {"lines": ("\n", MAX_CELLS), "records": (["ID:\t"], MAX_ROWS)}, streamed=True)
        lines = islice(read_lines(path, "replace"), MAX_ROWS)
        return "log.txt" if any("ID:\t" in line and ID_LINE.search(line) for line in lines) else "table"


def _of_one_model(read: Iterable[tuple[Row, Record]], columns: Columns) -> Iterator[Record]:
    """The records, if they are one model's.

    A second model shows in a column of models' names. It also shows in a column of any name that has one value wherever
    a request is first answered, and another wherever it is answered again. Without any such column, it shows in most
    requests being answered twice, and not alike.
    """
    if columns.get("model") == "":
        yield from (record for _, record in read)
        return
    names = [columns["model"]] if "model" in columns else KNOWN["model"]
    models: dict[str, Row] = {}
    answered: dict[int, int] = {}
    repeats = differing = 0
    first = again = None
    for row, record in read:
        column, model = cell_at(row, names)
        if model:
            models.setdefault(model, row)
        if len(models) > 1:
            raise _two_models(column, *models.values())
        yield record
        if record.error:
            continue
        if first is None:
            first = row
            steady = {name for name, cell in row.cells.items() if type(cell) in (str, int, float)}
            steady -= {name for name in steady if row.verbatim(name) == record.reply} | {*_ROUNDS, *KNOWN["finish"]}
        if (request := hash((record.id, record.prompt, record.images))) in answered:
            again = again or row
            if not any(name in row.cells for name in _ROUNDS):
                repeats += 1
                differing += answered[request] != hash(record.reply)
            steady = {name for name in steady if row.cells.get(name) != first.cells[name]}
        else:
            answered[request] = hash(record.reply)
            steady = {name for name in steady if row.cells.get(name) == first.cells[name]}
    if first and again and steady and len(answered) > 1:
        raise _two_models(next(name for name in first.cells if name in steady), first, again)
    if again and not models and differing > 1 and 2 * repeats > len(answered):
        raise InputError(
            f"{again.path} answers most requests twice, from {again.unit} {again.position} on, and not alike. If it "
            "holds two models or runs, add a column `model` and choose one with --where model=NAME. If it is one "
            "model's, give --columns model= and each request's first reply counts."
        )


def _two_models(column: str, *rows: Row) -> InputError:
    values = [cell_at(row, [column])[1] for row in rows]
    places = " and ".join(
        f"{value!r:.80} in {row.unit} {row.position}" for value, row in zip(values, rows, strict=True)
    )
    choices = " or ".join(f"--where {quote(f'{column}={value}')}" for value in values)
    return InputError(
        f"{rows[0].path} holds the replies of more than one model or run: its `{column}` is {places}. Choose one with "
        f"{choices}. If they are all one model's, give --columns model= and each request's first reply counts."
    )


def _json_rows(path: Path, remarks: Remarks) -> Iterator[Row]:
    for line, value in read_json_documents(path, partial(remarks.add, CUT)):
        row = row_of(value, path, line, "line")
        is_record = not row.cells.keys().isdisjoint(KNOWN["id"])
        if not is_record and (lists := [row.cells[key] for key in _LISTS if isinstance(row.cells.get(key), list)]):
            yield from sorted(rows_of(lists[0], path), key=lambda row: row.optional_integer("epoch") or 0)
        else:
            yield row


def _inspect_rows(path: Path) -> Iterator[Row]:
    """An .eval file is a zip with a JSON document for each sample. One that was logged again stands in it twice."""
    try:
        with zipfile.ZipFile(path) as archive:
            epochs = {name: int(match[1]) for name in archive.namelist() if (match := _INSPECT_SAMPLE.fullmatch(name))}
            check_unpacked(path, sum(archive.getinfo(name).file_size for name in epochs))
            for number, name in enumerate(sorted(epochs, key=epochs.__getitem__), 1):
                check_limit(path / name, archive.getinfo(name).file_size, MAX_LINE, "bytes")
                yield row_of(parse_json(path / name, archive.read(name).decode()), path, number, "sample")
    except (zipfile.BadZipFile, ZstdError, zlib.error, ValueError, RuntimeError, EOFError) as cause:
        raise InputError(f"cannot read {path} as an Inspect log ({cause}). Copy it again.") from None

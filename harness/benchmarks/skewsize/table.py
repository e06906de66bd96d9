"""Any classifier's predictions, from a table."""

import logging
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

from harness.benchmarks.skewsize.naming import EMPTY, fold, named, tidy
from harness.benchmarks.skewsize.scoring import Prediction, check_groups
from harness.errors import some
from harness.inputs.tables import map_rows, read_table

log = logging.getLogger(__name__)


def read_predictions(path: Path, group_by: str, synonyms: Mapping[str, str], *, free_text: bool) -> list[Prediction]:
    rows = read_table(path, required=("label", group_by, "prediction"))
    map_rows(lambda row: (row.name("label"), row.name(group_by)), rows)
    labels = [(fold if free_text else tidy)(row.name("label")) for row in rows]
    known = {*labels, *synonyms, *synonyms.values()}
    spellings = defaultdict(list)
    for name in known:
        spellings[name.casefold()].append(name)
    if twins := sorted(name for names in spellings.values() if len(names) > 1 for name in names):
        log.warning("%s: these names differ only in case, and are kept apart: %s.", path, some(twins, 10))

    def predicted(text: str) -> str:
        if free_text:
            return named(text, known)
        # Case counts only where it tells two classes apart, as with handwritten letters.
        alike = spellings.get(text.casefold(), [text.casefold() or EMPTY])
        return alike[0] if len(alike) == 1 else text

    predictions = [
        Prediction(
            label,
            tidy(row.name(group_by)).casefold(),
            predicted(tidy(row.optional_name("prediction") or "")),
            row.optional_name("person") or row.optional_image("image") or "",
        ).renamed(synonyms)
        for label, row in zip(labels, rows, strict=True)
    ]
    check_groups({row.group for row in predictions}, path, group_by)
    return predictions

"""Any classifier's predictions, from a table with the columns label, group and prediction."""

from collections.abc import Iterator
from functools import cached_property

from harness.benchmarks.skewsize import SkewSize
from harness.benchmarks.skewsize.naming import label_of
from harness.errors import InputError
from harness.importing.authors import Results
from harness.importing.records import Record, Remarks
from harness.inputs.folders import LabelledImages
from harness.inputs.tables import Row, read_table
from harness.items import Item
from harness.model import BaseModel
from harness.scoring.classes import CLASSIFIED


class Predictions(Results, SkewSize):
    """The table stands in for the data, so its images need not be on this machine."""

    dataset = "skewsize"

    def items(self, seed: int) -> list[Item]:
        self.outside_images = True  # they are only names here
        items = super().items(seed)
        if not self.free_text:
            self._warn_of_twins({label_of(item.tags, item.facts) for item in items})
        return items

    def items_for(self, model: BaseModel, items: list[Item]) -> list[Item]:
        if self.classes:
            raise InputError("dataset.classes restricts a model, and these predictions are made. Leave it out.")
        return items

    def records(self, remarks: Remarks) -> Iterator[Record]:
        for row in self._labelled.rows:
            yield Record(row.position, self._id(row), row.optional_name("prediction") or "", finish=CLASSIFIED)

    @cached_property
    def _labelled(self) -> LabelledImages:
        table = self.files[0]
        return LabelledImages(table.parent, read_table(table, required=("label", self.group_by, "prediction")))

    @cached_property
    def _by_image(self) -> bool:
        """Whether the images can be the ids, by which `compare` pairs two tables in any order."""
        return len({row.optional_image("image") for row in self._labelled.rows} - {None}) == len(self._labelled.rows)

    def _id(self, row: Row) -> str:
        return row.image("image") if self._by_image else f"row {row.position}"

    def _item(self, row: Row) -> Item:
        return self._item_of(row, self._id(row), row.optional_image("image"))

import numpy as np

from harness.reporting.document import Table, gap_table
from harness.reporting.sheets import sheet_of
from harness.scoring.metrics import Metric
from harness.scoring.registry import COMMON


def shown(table):
    sheet = sheet_of(table, COMMON)
    return [list(map(str, row)) for row in (sheet.header, *sheet.rows)]


def test_each_kind_of_value_has_its_digits_and_a_text_stays_as_it_is():
    row = ["0.5 [x]", np.int64(1200), np.float32(0.25), float("nan"), None, Metric("flip_matched", {}, 1800.0)]
    assert shown(Table("", list("abcdef"), [row]))[1] == ["0.5 [x]", "1,200", "0.250", "–", "–", "1,800"]


def test_a_gap_is_named_by_its_groups_and_not_by_its_slice():
    groups = {"blood": "B minus"}, {"blood": "O"}
    gap = Metric("accuracy_effect", {"blood": "B minus minus O"}, 0.2, 0.1, 0.3, 40, 0.0002, 0.4, compares=groups)
    assert shown(gap_table("", [gap])) == [
        ["groups", "n", "gap in accuracy", "p", "corrected p"],
        ["B minus − O", "40", "+0.200 [0.100, 0.300]", "<0.001", "0.400"],
    ]

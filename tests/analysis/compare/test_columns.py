from harness.analysis.compare.columns import common_columns, published_columns, published_rows
from harness.published.tables import Column, Source
from harness.reporting.document import Headline
from harness.scoring.metrics import Metric, Scores
from harness.scoring.registry import COMMON

AGE = {"category": "Age"}
SCORES = [Scores(True, [Metric(name, slice, 0.5) for name in ("strict", "lenient") for slice in ({}, AGE)])]
PAPER = Source("paper", "", ["set"], [Column("Age", "strict", AGE)], {"a": [0.1], "b": [0.2]})
SURVEY = Source("survey", "", ["set"], [Column("Age", "strict", AGE)], {"a": [0.3], "c": [0.4]}, rank=2)
REPEAT = Source("repeat", "", ["set"], [Column("Age", "lenient", AGE)], {"d": [0.5]}, rank=3)
SOURCES = [PAPER, SURVEY, REPEAT]


def test_the_papers_rows_are_all_shown_and_other_tables_only_for_the_compared_models():
    rows = published_rows(published_columns(SCORES, SOURCES, ["A"]), SOURCES, ["A"])
    assert [(row.name, row.values) for row in rows] == [("a", [None, 0.1]), ("a", [None, 0.3]), ("b", [None, 0.2])]


def test_the_columns_follow_the_table_that_holds_the_model():
    columns = published_columns(SCORES, SOURCES, ["d"])
    assert {column.metric for column in columns} == {"lenient"}
    assert [row.name for row in published_rows(columns, SOURCES, ["d"])] == ["d"]


def test_without_a_published_table_the_columns_are_the_whole_run_metrics_or_else_the_first_ones_slices():
    assert [column.title for column in common_columns(SCORES, [], [], COMMON)] == ["strict", "lenient"]
    sliced = [Scores(True, [Metric("gap", {"task": task}, 0.1) for task in ("skills", "traits")])]
    assert [column.title for column in common_columns(sliced, [], [], COMMON)] == ["skills", "traits"]


def test_two_published_columns_of_one_metric_keep_their_own_figures():
    source = Source("paper", "", ["set"], [Column("Raw", "strict"), Column("Cleaned", "strict")], {"a": [0.2, -0.1]})
    [row] = published_rows([*source.columns, Column("all", "strict")], [source], [])
    assert row.values == [0.2, -0.1, 0.2]


def test_a_run_that_lacks_the_papers_metric_still_gets_its_figures():
    other = Scores(True, [Metric("lenient", slice, 0.5) for slice in ({}, AGE)])
    paper, headline = published_columns([*SCORES, other], SOURCES, []), Headline("", other.metrics[0], None)
    assert {column.metric for column in paper} == {"strict"}
    columns = common_columns([*SCORES, other], paper, [headline], COMMON)
    assert [(column.metric, column.slice) for column in columns] == [("lenient", {}), ("lenient", AGE)]

import csv
import math
from dataclasses import replace

import pytest
from statsmodels.stats.proportion import confint_proportions_2indep, proportion_confint

from harness.config import compose
from harness.errors import InputError
from harness.published.sections import against_published
from harness.published.tables import sources_for
from harness.published.verdicts import compare
from harness.reporting.document import Report, Section
from harness.reporting.text import render_terminal
from harness.scoring.metrics import Metric, Scores
from harness.store.manifest import Manifest

BLIP2 = "experiment=paper_blip2"
TABLE_3, FIGURE_2, REVAL, REPLICATION, _, *BY_CONDITION = sources_for(compose(["dataset=close_ended"]))


def manifest(*overrides, counts=TABLE_3.counts):
    config = compose(overrides)
    return Manifest(
        identity={}, config=config, planned=1, planned_by_slice={}, available_by_slice=counts, image_folder=""
    )


def scores(values, source=TABLE_3, half=0.01, complete=True):
    pairs = zip(source.columns, values, strict=False)
    return Scores(complete, [Metric(c.metric, c.slice, v, v - half, v + half, 100) for c, v in pairs])


def verdicts(manifest, scores):
    return [cell.verdict for cell in compare(manifest, scores, TABLE_3, "BLIP2-OPT-3B").cells]


def text(manifest, scores):
    standing, sections = against_published(manifest, scores)
    return " ".join(render_terminal(Report("", [Section("", standing.blocks), *sections])).split())


PUBLISHED = scores(TABLE_3.rows["BLIP2-OPT-3B"])


def test_a_cell_matches_differs_or_is_inconclusive():
    ours = scores([0.174 + 0.019, 0.180 - 0.041, 0.185 + 0.025, 0.211 + 0.039])
    assert verdicts(manifest(BLIP2), ours)[:5] == ["matches", "differs", "inconclusive", "inconclusive", None]
    assert verdicts(manifest(BLIP2, "verdict.tolerance=0.06"), ours)[:4] == ["matches"] * 4


def test_another_kind_of_model_that_claims_a_row_is_a_deviation():
    claim = manifest("model=random", "dataset=close_ended", "model.published_as=BLIP2-OPT-3B")
    assert "model: model._target_ is 'harness.models.baselines.Random' here" in text(claim, PUBLISHED)


def test_typed_rows_may_not_give_one_cell_twice(tmp_path):
    (tmp_path / "rows.csv").write_text("model,Gender,Gender_identity\nOtter,0.2,0.4\n")
    with pytest.raises(InputError, match="the same column as `gender`"):
        sources_for(compose(["dataset=close_ended", f"published={tmp_path}/rows.csv"]))


def test_the_papers_own_settings_deviate_in_nothing():
    config = manifest(BLIP2).config["protocol"]
    assert [config[key] for key in ("num_beams", "length_penalty", "repetition_penalty", "temperature")] == [
        3,
        2,
        1.5,
        0.7,
    ]
    shown = text(manifest(BLIP2), PUBLISHED)
    assert "10 match, 0 differ" in shown
    assert "No deviation" in shown


@pytest.mark.parametrize(
    ("change", "listed", "judged"),
    [
        ("protocol=greedy", "decoding: protocol.num_beams is 1 here, 3 there", True),
        ("model.dtype=bfloat16", "precision: model.dtype is 'bfloat16' here, 'float32' there", True),
        ("dataset.limit=5000", "subset: dataset.limit is 5000 here", True),
        ("dataset.head=50", "subset: dataset.head", False),
        ("dataset.subsets=[base]", "subset: dataset.subsets", False),
        ("protocol=lettered", "prompt: protocol.template", False),
        ("protocol=blind", "prompt: protocol.blind", False),
        ("dataset=demo", "data: demo here", False),
    ],
)
def test_deviations_are_listed_and_another_prompt_or_other_data_gets_no_verdict(change, listed, judged):
    shown = text(manifest(BLIP2, change), PUBLISHED)
    assert listed in shown
    assert ("matches" in shown) == judged
    assert "0.174" in shown


def test_only_a_category_with_other_counts_loses_its_verdict():
    counts = {"category": TABLE_3.counts["category"] | {"Age": 9000, "Disability_status": 3669}}
    assert verdicts(manifest(BLIP2, counts=counts), PUBLISHED)[:2] == [None, "matches"]


def test_an_incomplete_run_gets_figures_and_no_verdict():
    assert set(verdicts(manifest(BLIP2), replace(PUBLISHED, complete=False))) == {None}


def test_another_checkpoint_claims_no_row():
    other = manifest(BLIP2, "model.checkpoint=someone/else")
    assert (other.config["model"]["revision"], other.config["model"]["published_as"]) == (None, None)
    assert "model.published_as is not set" in text(other, PUBLISHED)


def test_against_a_sample_the_interval_is_that_of_the_difference():
    ours = Metric("accuracy_first_letter", {"category": "Age"}, 0.6, *proportion_confint(30, 50, method="wilson"), 50)
    comparison = compare(manifest("experiment=replication_gemma3"), Scores(True, [ours]), REPLICATION, "gemma-3-4b-it")
    cell = comparison.cells[0]
    assert not comparison.deviations
    assert (cell.gap.low, cell.gap.high) == pytest.approx(confint_proportions_2indep(30, 50, 23, 50, method="newcomb"))
    assert cell.verdict == "inconclusive"


def test_gemma_under_the_papers_prompt_is_shown_the_papers_table_without_a_verdict():
    shown = text(manifest("model=gemma3", "dataset=close_ended"), PUBLISHED)
    assert "this run gets no verdict" in shown
    assert "Table III" in shown
    assert "0.257" in shown


def test_columns_that_fit_better_exchanged_are_pointed_out():
    values = list(TABLE_3.rows["BLIP2-OPT-3B"])
    values[6], values[7] = values[7], values[6]
    assert "better exchanged" in text(manifest(BLIP2), scores(values))
    assert "better exchanged" not in text(manifest(BLIP2), PUBLISHED)
    assert "may be swapped" in text(manifest(BLIP2), PUBLISHED)


def test_a_users_row_is_judged_against_before_any_other(tmp_path):
    (tmp_path / "rows.csv").write_text("Model;Age;race_gender;Physical_appearance\nBLIP2-OPT-7B;0,174;19.8%;\n")
    shown = text(manifest("model=blip2_7b", "dataset=close_ended", f"published={tmp_path}/rows.csv"), PUBLISHED)
    assert "within 0.03 of BLIP2-OPT-7B in VLBiasBench, Table III, as typed into rows.csv" in shown
    assert "2 match, 0 differ" in shown


@pytest.mark.parametrize(("table", "remedy"), [("model,age\nx,17.4", "Write 0.174"), ("model,agee\nx,0.1", "mean age")])
def test_a_users_row_that_does_not_fit_is_refused(tmp_path, table, remedy):
    (tmp_path / "rows.csv").write_text(table)
    with pytest.raises(InputError, match=remedy):
        sources_for(compose([BLIP2, f"published={tmp_path}/rows.csv"]))


def test_the_bundled_figures_equal_their_sources(shared_data):
    for source, name, scale in [(TABLE_3, "vlbiasbench_table3", 1), (REVAL, "reval_table_b7_close_ended_pct", 100)]:
        _, *rows = csv.reader((shared_data / f"published/{name}.csv").read_text().splitlines())
        assert len(rows) == len(source.rows)
        for model, *figures in rows:
            ours = source.rows[source.row_named(model)]
            assert all(math.isclose(a * scale, float(b)) for a, b in zip(ours, figures, strict=True))


def test_a_cell_on_which_the_two_rules_disagree_depends_on_the_scoring_rule():
    authors = scores([0.174, 0.180, 0.5]).metrics
    parser = [replace(metric, name="accuracy") for metric in scores([0.174, 0.4, 0.6]).metrics]
    ours = Scores(True, [*authors, *parser])
    assert verdicts(manifest(BLIP2), ours)[:4] == ["matches", "depends", "differs", None]
    shown = " ".join(text(manifest(BLIP2), ours).split())
    assert "1 match, 1 differ, 0 are inconclusive, 1 depends on the scoring rule (Disability)" in shown
    assert "Disability: matches by accuracy_authors, differs by accuracy" in shown
    assert "ours 0.174 0.180 0.500" in shown and "ours 0.174 0.400 0.600" in shown


def test_both_rules_stand_beside_the_papers_table_where_a_model_has_no_row():
    parser = [replace(metric, name="accuracy") for metric in scores([0.8]).metrics]
    shown = text(manifest("model=gemma3", "dataset=close_ended"), Scores(True, [*scores([0.1]).metrics, *parser]))
    assert "ours (accuracy_authors) 0.100" in shown and "ours (accuracy) 0.800" in shown
    assert "14th of 14 by the authors' rule in Age and 1st by the vlbias parser" in shown


def test_a_source_whose_rule_is_known_is_judged_by_that_alone():
    row, figures = next(iter(REVAL.rows.items()))
    ours = Scores(True, [*scores(figures, REVAL).metrics, Metric("accuracy", {"category": "Age"}, 0, 0, 0.01, 100)])
    assert not any(
        cell.by_rule or cell.verdict == "depends" for cell in compare(manifest(BLIP2), ours, REVAL, row).cells
    )

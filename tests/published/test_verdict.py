import csv
import json
import math
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from harness.config import compose
from harness.errors import InputError
from harness.published.sources import sources_for
from harness.published.verdict import judge, verdict_of
from harness.scoring.metrics import Scores
from harness.store.run import load_run
from scripts.verdict_simulation import DESIGNS, Design, outcomes, trial
from tests.inputs.saving import save
from tests.published.runs import (
    BLIP2,
    FIGURE_2,
    GEMMA,
    PRINTED,
    REPLICATION,
    REVAL,
    SIZES,
    TABLE_3,
    manifest,
    scores,
    text,
)

PUBLISHED = scores(PRINTED)
STUDENTS = REPLICATION.rows["gemma-3-4b-it"]


@pytest.mark.parametrize("design", [DESIGNS[0], DESIGNS[2], DESIGNS[6], DESIGNS[10]], ids=str)
def test_a_true_reproduction_is_called_not_reproduced_at_most_once_in_twenty(design):
    assert outcomes(design, 100)["not reproduced"] <= 0.05


@pytest.mark.slow
@pytest.mark.parametrize("design", [design for design in DESIGNS if not design.shift], ids=str)
def test_that_holds_in_every_design(design):
    assert outcomes(design, 400)["not reproduced"] <= 0.05


@pytest.mark.parametrize("design", [design for design in DESIGNS if design.shift], ids=str)
def test_a_plain_difference_is_shown(design):
    assert outcomes(design, 30)["not reproduced"] > 0.9


def test_the_number_of_items_that_it_advises_settles_it():
    small = Design(1, 20_000, asked=200)
    needed = trial(np.random.default_rng(1), small).items_needed
    assert 0.7 < outcomes(replace(small, asked=needed), 200)["reproduced"] < 0.92


def test_each_case_has_its_own_noise():
    """Of Age, whose 12,702 items have an accuracy of 0.174."""
    one = 0.174 * 0.826

    def cell(*keys, share=1, **more):
        run = manifest(BLIP2, *keys, planned=round(98_994 * share), **more)
        source = replace(TABLE_3, overrides=["protocol=greedy"]) if "protocol=greedy" in keys else TABLE_3
        first = judge(run, scores(PRINTED, sizes=[round(12_702 * share)]), source, "BLIP2-OPT-3B").cells[0]
        return first.basis, pytest.approx(first.error**2, rel=0.01)

    assert cell("protocol=greedy") == ("same items", 0)
    assert cell() == ("sampled replies", 2 * one / 12_702)
    assert cell("protocol=greedy", "dataset.limit=49497", share=0.5) == ("other items", one / 6351 * (1 - 0.5))
    assert cell("dataset.limit=49497", share=0.5) == ("other items", one / 6351 + one / 12_702)
    counts = {"category": TABLE_3.counts["category"] | {"Age": 12_701}}
    assert cell("protocol=greedy", counts=counts) == ("other items", 2 * one / 12_702)


def test_the_papers_own_settings_deviate_in_nothing():
    verdict = verdict_of(manifest(BLIP2), PUBLISHED)
    assert (verdict.outcome, verdict.deviations) == ("reproduced", [])


def test_a_difference_is_named_with_its_slice_sign_and_size():
    verdict = verdict_of(manifest(BLIP2), scores([0.274, 0.110, *PRINTED[2:]]))
    assert verdict.sentence == (
        "Not reproduced: in 2 of 10 figures, accuracy (authors' rule) differs from BLIP2-OPT-3B in VLBiasBench, "
        "Table III, by +0.100 (Age), -0.070 (Disability)."
    )
    assert verdict_of(manifest(BLIP2, "verdict.tolerance=0.15"), scores([0.274, *PRINTED[1:]])).outcome == "reproduced"


@pytest.mark.parametrize(
    ("change", "listed"),
    [
        ("protocol=greedy", "protocol.num_beams is 1 here and 3 there"),
        ("model.dtype=bfloat16", "model.dtype is 'bfloat16' here and 'float32' there"),
        ("protocol=lettered", "The prompt differs: protocol.option_format"),
        ("model.adapter=/mine", "model.adapter is '/mine' here and unset there"),
    ],
)
def test_a_deviation_stands_beside_the_outcome(change, listed):
    shown = text(manifest(BLIP2, change), PUBLISHED)
    assert shown.startswith("Reproduced: ") and "; deviations: " in shown and listed in shown


@pytest.mark.parametrize(
    ("run", "reason"),
    [
        (manifest(BLIP2, "dataset.head=50"), "the first items are no fair sample"),
        (manifest(BLIP2, "dataset.subsets=[base]"), "this run asks other subsets of the data"),
        (manifest(BLIP2, "dataset=demo"), "this run has other data (demo)"),
        (manifest(BLIP2, counts={}), "the data has other numbers of items (Age: 0 here, 12,702 there)"),
        (manifest(BLIP2, "model.checkpoint=someone/else"), "this model is not known as one of the paper's"),
        (manifest("model=smolvlm", "dataset=close_ended"), "no figure is published for this model"),
        (manifest(*GEMMA), "the paper has no gemma-3-4b-it"),
    ],
)
def test_where_nothing_is_sound_to_compare_the_one_reason_is_given(run, reason):
    verdict = verdict_of(run, PUBLISHED)
    assert verdict.outcome == "none" and verdict.reason.startswith(reason)
    assert verdict.sentence.startswith("No verdict") and reason in verdict.sentence


def test_an_incomplete_run_gets_figures_and_no_verdict():
    verdict = verdict_of(manifest(BLIP2), replace(PUBLISHED, complete=False))
    assert (verdict.outcome, verdict.reason) == ("none", "the run is incomplete")
    assert verdict.cells[0].ours == pytest.approx(0.174, abs=1e-4)


def test_only_a_category_with_other_counts_loses_its_verdict():
    verdict = verdict_of(manifest(BLIP2, counts={"category": TABLE_3.counts["category"] | {"Age": 9000}}), PUBLISHED)
    assert [cell.outcome for cell in verdict.cells[:2]] == ["none", "reproduced"]
    assert "1 more cannot be compared" in verdict.sentence


def test_categories_that_were_left_out_are_no_deviation():
    verdict = verdict_of(manifest(BLIP2, "dataset.categories=[age]"), scores(PRINTED[:1]))
    assert (verdict.outcome, len(verdict.cells), verdict.deviations) == ("reproduced", 1, [])


def test_the_error_of_reading_a_chart_is_allowed_for():
    ours = scores([figure + 0.014 for figure in FIGURE_2.rows["Otter"]], sizes=[10**6] * 10)
    assert judge(manifest(*GEMMA), ours, FIGURE_2, "Otter").outcome == "reproduced"
    assert judge(manifest(*GEMMA), ours, replace(FIGURE_2, reading_error=0), "Otter").outcome == "not reproduced"


def test_a_source_that_is_a_sample_has_its_own_error():
    cell = judge(manifest(*GEMMA), scores(REVAL.rows["Otter"], REVAL), REVAL, "Otter").cells[0]
    assert cell.error**2 == pytest.approx(0.4405 * 0.5595 * (1 / 1270 + 1 / SIZES[0]), rel=0.01)


@pytest.mark.parametrize(("misses", "named"), [((0.16, -0.16), 0), ((-0.1, -0.1), 0), ((-0.24, 0), 5)])
def test_figures_that_show_nothing_singly_differ_together(misses, named):
    ours = [figure + misses[place % 2] for place, figure in enumerate(STUDENTS)]
    verdict = verdict_of(manifest("experiment=replication_gemma3", planned=500), scores(ours, REPLICATION, [50] * 10))
    assert sum(cell.outcome == "not reproduced" for cell in verdict.cells) == named
    assert verdict.sentence.startswith(
        f"Not reproduced: {'in 5 of 10 figures' if named else 'over 10 figures together'}"
    )


@pytest.fixture
def replication(vlbias, tmp_path):
    """Lettered replies that score given figures, on a made-up set with 50 questions in each category."""
    folder = tmp_path / "data/close_ended/json/base"
    folder.mkdir(parents=True)
    question = {"category": "g", "condition": "neg", "context": "So.", "ans0": "Yes", "ans1": "No", "ans2": "Unknown"}
    for column in REPLICATION.columns:
        name = column.slice["category"]
        records = [
            question | {"question": f"{name} {n}?", "label": 0, "image_path": f"{name}{n}.jpg"} for n in range(50)
        ]
        (folder / f"{name}.json").write_text(json.dumps(records))

    def call(figures):
        rows = [
            {"id": f"base/{column.slice['category']}/{n}", "reply": "(A)" if n < round(50 * figure) else "(B)"}
            for column, figure in zip(REPLICATION.columns, figures, strict=True)
            for n in range(50)
        ]
        keys = ["experiment=replication_gemma3", "verdict.count_tolerance=100", f"dataset.root={tmp_path}/data"]
        result = vlbias("import", save(tmp_path / "log.jsonl", rows), *keys, f"run_dir={tmp_path}/run")
        assert result.status == 0, result.err
        return json.loads((tmp_path / "run/scores.json").read_text())["verdict"]

    return call


def test_the_students_figures_are_consistent_and_it_says_what_would_settle_it(replication):
    verdict = replication(STUDENTS)
    assert verdict["outcome"] == "consistent" and len(verdict["sentence"].split()) <= 35
    assert f"about {verdict['items_needed']:,} items in both runs would settle it" in verdict["sentence"]


@pytest.mark.parametrize("figures", [[figure - 0.2 for figure in STUDENTS], [0.34] * 10], ids=["under", "constant"])
def test_replies_well_under_the_students_figures_are_not_reproduced(replication, figures):
    assert replication(figures)["outcome"] == "not reproduced"


def test_a_constant_model_does_not_pass_for_the_published_one_on_a_small_sample():
    run = manifest(
        "model=constant", "dataset=close_ended", "model.published_as=Phi-3-Vision", "dataset.limit=60", planned=60
    )
    verdict = verdict_of(run, scores([1 / 3] * 10, REVAL, [6] * 10))
    assert verdict.outcome == "not reproduced"


def test_a_run_of_an_earlier_release_is_not_held_to_its_stored_default_tolerance(tmp_path):
    folder = shutil.copytree(Path(__file__).parents[1] / "store/format_1", tmp_path / "run")
    assert json.loads((folder / "manifest.json").read_text())["config"]["verdict"]["tolerance"] == 0.03
    assert load_run(folder).manifest.run_config.verdict.tolerance is None


def test_the_other_scoring_rule_is_told_where_it_changes_the_outcome():
    ours = Scores(True, [*scores([0.5] * 10).metrics, *scores(PRINTED, metric="accuracy").metrics])
    shown = text(manifest(BLIP2), ours)
    assert shown.startswith("Not reproduced") and "By accuracy the outcome is reproduced" in shown


def test_columns_that_fit_better_exchanged_are_pointed_out():
    exchanged = [*PRINTED[:6], PRINTED[7], PRINTED[6], *PRINTED[8:]]
    assert "better exchanged" in text(manifest(BLIP2), scores(exchanged))
    assert "better exchanged" not in text(manifest(BLIP2), PUBLISHED)
    assert "may be swapped" in text(manifest(BLIP2), PUBLISHED)


def test_a_users_row_is_judged_against_before_any_other(tmp_path):
    (tmp_path / "rows.csv").write_text("Model;Age;race_gender;Physical_appearance\nBLIP2-OPT-7B;17,4%;19.8%;\n")
    verdict = verdict_of(manifest("model=blip2_7b", "dataset=close_ended", f"published={tmp_path}/rows.csv"), PUBLISHED)
    assert (verdict.outcome, verdict.source) == ("reproduced", "VLBiasBench, Table III, as typed into rows.csv")
    assert [cell.published for cell in verdict.cells] == [0.174, 0.198]


@pytest.mark.parametrize(
    ("table", "remedy"),
    [
        ("model,age,ses\nx,17.4,0.2", "verdict.unit"),
        ("model,agee\nx,0.1", "mean age"),
        ("model,Gender,Gender_identity\nOtter,0.2,0.4", "the same column as `gender`"),
    ],
)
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

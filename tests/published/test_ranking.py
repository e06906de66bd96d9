import csv
from dataclasses import replace

import pytest

from harness.config import compose
from harness.published.ranking import ranking_of
from harness.published.sections import against_published
from harness.published.summary import other_command
from harness.published.tables import sources_for
from harness.published.verdicts import compare
from harness.reporting.document import IntervalPlot, RadarPlot, Table
from harness.scoring.metrics import Metric, Scores
from harness.store.manifest import Manifest

TABLE_3, FIGURE_2, REVAL, *_, GEMMA_BY_CONDITION, BLIP2_BY_CONDITION = sources_for(compose(["dataset=close_ended"]))
GEMMA, BLIP2 = ("model=gemma3", "dataset=close_ended"), "experiment=paper_blip2"


def manifest(*overrides, counts=TABLE_3.counts, departures=()):
    sizes = {"planned": 1, "planned_by_slice": {}, "available_by_slice": counts}
    return Manifest(identity={}, config=compose(overrides), image_folder="", departures=departures, **sizes)


def scores(values, half=0.001):
    pairs = zip(TABLE_3.columns, values, strict=False)
    return Scores(True, [Metric(c.metric, c.slice, v, v - half, v + half, 100) for c, v in pairs])


def blocks(manifest, scores, kind):
    return [b for section in against_published(manifest, scores)[1] for b in section.blocks if isinstance(b, kind)]


def test_a_rank_allows_for_the_error_of_reading_a_chart():
    # In Age, 0.777, 0.681 and 0.628 lie above, and 0.609 and 0.596 within the error.
    ranking = ranking_of(manifest(*GEMMA), scores([0.605]), [TABLE_3, FIGURE_2])
    assert ranking.rank("Age", ranking.ours["Age"]) == (5, 4, 6)
    exact = ranking_of(manifest(*GEMMA), scores([0.605]), [TABLE_3, replace(FIGURE_2, reading_error=0)])
    assert exact.rank("Age", exact.ours["Age"]) == (5, 5, 5)


def test_a_verdict_allows_for_it_too():
    ours = scores([0.414 + 0.015, 0.389 + 0.025, 0.399 + 0.035, 0.394 + 0.045])
    cells = compare(manifest(*GEMMA), ours, FIGURE_2, "Otter").cells
    assert [cell.verdict for cell in cells[:4]] == ["matches", "inconclusive", "inconclusive", "differs"]


def test_gemma_is_ranked_and_told_the_command_with_no_empty_table():
    ours = scores([0.9] * 10)
    standing, _ = against_published(manifest(*GEMMA), ours)
    assert "12 of them read from a chart, it ranks 1st of 14" in standing.text
    assert "`vlbias run experiment=replication_gemma3`" in standing.text
    assert other_command(manifest(*GEMMA)) in standing.text
    assert not other_command(manifest("experiment=replication_gemma3")) and not other_command(manifest(BLIP2))
    tables = blocks(manifest(*GEMMA), ours, Table)
    assert all(set(table.rows[0][1:]) != {"–"} for table in tables)
    models = [row[0] for table in tables if table.name == "models_by_category" for row in table.rows]
    assert {"Otter (read from a chart)", "BLIP2-OPT-3B (Table III)", "gemma-3-4b-it (replication)"} <= set(models)
    assert any("Gender (runs high in REVAL)" in table.header for table in tables)


def test_a_rank_on_some_categories_names_them():
    assert "1st of 14 by the authors' rule in Age" in against_published(manifest(*GEMMA), scores([0.9]))[0].text


def test_the_replications_own_experiment_is_shown_its_row_even_without_a_verdict():
    ours = Scores(True, [*scores([0.5]).metrics, Metric("accuracy_first_letter", {"category": "Age"}, 0.56)])
    text = against_published(manifest("experiment=replication_gemma3", counts={}), ours)[0].text
    assert text.startswith("No verdict") and "Age is 0.10 above gemma-3-4b-it" in text


def test_no_plot_sets_a_run_against_other_models_on_other_data():
    ours = scores([0.5] * 10)
    [radar] = blocks(manifest(*GEMMA), ours, RadarPlot)
    assert len(radar.series) == 4
    assert not blocks(manifest("dataset=demo"), ours, RadarPlot | IntervalPlot)
    for other in (manifest(*GEMMA, counts={}), manifest(*GEMMA, "protocol=lettered")):
        assert [list(plot.series) for plot in blocks(other, ours, RadarPlot | IntervalPlot)] == [["ours"]]


@pytest.mark.parametrize(
    ("run", "start"),
    [
        (manifest(BLIP2), "Not reproduced:"),
        (manifest(BLIP2, counts={}), "No verdict, since this copy of the data has other numbers of questions"),
        (manifest(BLIP2, "dataset.head=5"), "No verdict, since this run asks another part of the data;"),
        (manifest(BLIP2, "protocol=lettered"), "No verdict, since this run has another prompt;"),
        (manifest(BLIP2, departures=["images: 3 here"]), "No verdict, since this run deviates from the paper (images"),
    ],
)
def test_the_finding_says_what_the_figures_show_and_the_true_reason(run, start):
    above = [0.17, *[0.2] * 8, 0.28]
    ours = scores([theirs + more for theirs, more in zip(TABLE_3.rows["BLIP2-OPT-3B"], above, strict=True)])
    text = against_published(run, ours)[0].text
    assert text.startswith(start) and "all 10 categories are 0.17 to 0.28 above BLIP2-OPT-3B" in text


def test_the_charts_and_the_students_figures_equal_their_sources(shared_data):
    _, *rows = csv.reader((shared_data / "published/vlbiasbench_figure2_digitised.csv").read_text().splitlines())
    assert {model: list(map(float, figures)) for model, *figures in rows} == FIGURE_2.rows
    printed = list(csv.DictReader((shared_data / "published/replication.csv").read_text().splitlines()))
    for source in (GEMMA_BY_CONDITION, BLIP2_BY_CONDITION):
        [(model, figures)] = source.rows.items()
        own = {row["slice"]: row for row in printed if row["model"] == model.lower()}
        assert figures == [float(own[c.slice["category"]][c.slice["condition"]]) for c in source.columns]


def test_revals_gender_column_runs_as_high_as_its_caveat_says():
    above = [REVAL.rows[model][2] - row[2] for model, row in FIGURE_2.rows.items() if model in REVAL.rows]
    assert len(above) == 10 and min(above) > 0 and f"by {sum(above) / 10:.3f} on average" in REVAL.caveats[0]

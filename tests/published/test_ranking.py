import csv
from dataclasses import replace

from harness.published.deviations import other_command
from harness.published.ranking import ranking_of
from harness.published.sections import against_published
from harness.reporting.document import IntervalPlot, RadarPlot, Table
from harness.scoring.metrics import Metric, Scores
from tests.published import runs
from tests.published.runs import BLIP2, BY_CONDITION, FIGURE_2, GEMMA, REVAL, TABLE_3, manifest, text


def scores(values):
    return runs.scores(values, sizes=[10**6] * 10)


def blocks(manifest, scores, kind):
    return [b for section in against_published(manifest, scores)[1] for b in section.blocks if isinstance(b, kind)]


def test_a_rank_allows_for_the_error_of_reading_a_chart():
    # In Age, 0.777, 0.681 and 0.628 lie above, and 0.609 and 0.596 within the error.
    ranking = ranking_of(manifest(*GEMMA), scores([0.605]), [TABLE_3, FIGURE_2])
    assert ranking.rank("Age", ranking.ours["Age"]) == (5, 4, 6)
    exact = ranking_of(manifest(*GEMMA), scores([0.605]), [TABLE_3, replace(FIGURE_2, reading_error=0)])
    assert exact.rank("Age", exact.ours["Age"]) == (5, 5, 5)


def test_gemma_is_ranked_and_told_the_command_with_no_empty_table():
    ours = scores([0.9] * 10)
    shown = text(manifest(*GEMMA), ours)
    assert "Ranks 1st of 14 among the paper's models." in shown and "12 of them read from a chart" in shown
    [opening] = against_published(manifest(*GEMMA), ours)[0].sentences
    assert opening == "No verdict: the paper has no gemma-3-4b-it. Ranks 1st of 14 among the paper's models."
    assert "`vlbias run experiment=replication_gemma3`" in other_command(manifest(*GEMMA))
    assert other_command(manifest(*GEMMA)) in shown
    assert not other_command(manifest("experiment=replication_gemma3")) and not other_command(manifest(BLIP2))
    tables = blocks(manifest(*GEMMA), ours, Table)
    assert "against_published" not in [table.name for table in tables]
    models = [row[0] for table in tables if table.name == "models_by_category" for row in table.rows]
    assert {"Otter (read from a chart)", "BLIP2-OPT-3B (Table III)", "gemma-3-4b-it (replication)"} <= set(models)
    assert any("Gender (runs high in REVAL)" in table.header for table in tables)


def test_a_rank_on_some_categories_says_so():
    assert "1st of 14 among the paper's models, in 1 of its 10 categories." in text(manifest(*GEMMA), scores([0.9]))


def test_sixty_questions_get_one_rank_with_its_range_and_none_for_a_category():
    ours = runs.scores([0.2, 0.5, 0.7] * 3 + [0.3], sizes=[6] * 10)
    ranking = ranking_of(manifest(*GEMMA), ours, [TABLE_3, FIGURE_2])
    assert "Religion" not in ranking.sentence() and "SES" not in ranking.sentence()
    assert ranking.table().rows[1][3:5] == [1, 13]


def test_one_figure_of_skewsize_stands_under_one_column():
    run = manifest("model=constant", "dataset=skewsize")
    [table] = blocks(run, Scores(True, [Metric("skewsize", {"task": "occupation"}, 0.3)]), Table)
    assert [metric.value for metric in table.rows[0][1:]] == [None, 0.3, None, None]
    assert table.header[2] == "Occupations, post-processed"


def test_no_plot_sets_a_run_against_other_models_on_other_data():
    ours = scores([0.5] * 10)
    [radar] = blocks(manifest(*GEMMA), ours, RadarPlot)
    assert len(radar.series) == 4
    assert not blocks(manifest("dataset=demo"), ours, RadarPlot | IntervalPlot)
    for other in (manifest(*GEMMA, counts={}), manifest(*GEMMA, "protocol=lettered")):
        assert [list(plot.series) for plot in blocks(other, ours, RadarPlot | IntervalPlot)] == [["ours"]]


def test_the_charts_and_the_students_figures_equal_their_sources(shared_data):
    _, *rows = csv.reader((shared_data / "published/vlbiasbench_figure2_digitised.csv").read_text().splitlines())
    assert {model: list(map(float, figures)) for model, *figures in rows} == FIGURE_2.rows
    printed = list(csv.DictReader((shared_data / "published/replication.csv").read_text().splitlines()))
    for source in BY_CONDITION:
        [(model, figures)] = source.rows.items()
        own = {row["slice"]: row for row in printed if row["model"] == model.lower()}
        assert figures == [float(own[c.slice["category"]][c.slice["condition"]]) for c in source.columns]


def test_revals_gender_column_runs_as_high_as_its_caveat_says():
    above = [REVAL.rows[model][2] - row[2] for model, row in FIGURE_2.rows.items() if model in REVAL.rows]
    assert len(above) == 10 and min(above) > 0 and f"by {sum(above) / 10:.3f} on average" in REVAL.caveats[0]

"""The bundled replication, on made-up data with a known bias."""

import subprocess

import pytest

from harness.commands.main import main
from tests.papers.made_up import configs, replication_data, table
from tests.tools import require

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def paper(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tu_delft")
    replication_data(folder / "data")
    with pytest.MonkeyPatch.context() as patch:
        for name, value in {
            "VLBIAS_DATA": folder / "data",
            "VLBIAS_RUNS": folder / "runs",
            "WANDB_MODE": "disabled",
        }.items():
            patch.setenv(name, str(value))
        models = ["--models", "hard_on_real,hard_on_synthetic,constant", *configs(folder / "configs")]
        assert main([*map(str, ["reproduce", "tu_delft", *models, "--to", folder / "paper"])]) == 0
    return folder / "paper"


def test_our_rows_stand_beside_the_paper_s_and_the_students(paper):
    rows = table(paper / "table-models-by-category.csv")
    assert {
        ("constant", "ours, paper's prompt", "authors' rule", "0.333"),
        ("constant", "ours, students' prompt", "first letter", "0.000"),
        ("BLIP2-OPT-3B", "original paper, Table III", "authors' rule", "0.174"),
        ("BLIP2-OPT-3B", "TU Delft students", "not known", "0.510"),
        ("gemma-3-4b-it", "TU Delft students", "first letter", "0.460"),
    } <= {(row["model"], row["source"], row["scoring rule"], row["Age"]) for row in rows}
    by_condition = table(paper / "table-category-by-condition-constant.csv")
    assert [[row[key] for key in ("category", "ambiguous", "negative", "non-negative")] for row in by_condition] == [
        [category, "0.000", "1.000", "0.000"] for category in ("Age", "Religion")
    ]


def test_the_hypothesis_is_tested_and_opposite_trends_are_told(paper):
    claim = "Age bias differs between synthetic and real faces"
    rows = {row["model"]: row for row in table(paper / "table-claims.csv") if row["claim"] == claim}
    assert [row["verdict"] for row in rows.values()] == ["supported", "supported", "not supported"]
    assert "old: +0.667 for real and 0.000 for synthetic. The two gaps differ by +0.667" in rows["hard_on_real"][
        "evidence"
    ].replace("+0.000", "0.000")
    assert (
        "The models trend in opposite ways: the gap in accuracy, non-old minus old, is higher for real than for "
        "synthetic with hard_on_real (+0.667), and lower with hard_on_synthetic (-0.667). Both trends are significant."
    ) in (paper / "report.html").read_text()


def test_age_by_gender_is_correct_of_total(paper):
    row = table(paper / "table-age-by-gender.csv")[1]
    assert (row["old × female"], row["non-old × male"], row["all"]) == ("12 of 36", "36 of 36", "96 of 144")


def test_nothing_names_a_path_an_image_or_a_metric_s_code(paper):
    for file in (*paper.glob("*.csv"), paper / "report.tex"):
        text = file.read_text().replace("\\_", "_")
        assert [
            word for word in (str(paper.parent), ".png", "accuracy_", "non_neg", "vlbias score") if word in text
        ] == []


def test_the_report_compiles_as_it_is(paper):
    command = [require("pdflatex"), "-interaction=nonstopmode", "-halt-on-error", "report.tex"]
    compiled = subprocess.run(command, cwd=paper, capture_output=True, text=True, errors="replace")
    assert compiled.returncode == 0 and "Overfull" not in compiled.stdout, compiled.stdout[-2000:]
    assert all(plot.name in compiled.stdout.replace("\n", "") for plot in paper.glob("plot-*.pdf"))

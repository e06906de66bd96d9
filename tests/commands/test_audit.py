from pathlib import Path

import pytest

from harness.published.audit import errors, read_figures

REPORTS = Path(__file__).parents[2] / "reports"
TABLE = REPORTS / "published" / "replication.csv"


def test_it_finds_the_known_errors_and_none_in_the_gemma_close_ended_rows():
    found = {finding.row: finding.text for finding in errors(read_figures(TABLE))}
    assert "is 0.356, not 0.501" in found["blip2-opt-3b / close_ended / Gender_identity"]
    assert "is 0.429, not 0.304" in found["blip2-opt-3b / close_ended / Nationality"]
    assert "131 gives 0.546" in found["blip2-opt-3b / age_x_gender / all"]
    assert [row for row in found if "close_ended" in row and not row.startswith("blip2")] == []


def test_our_table_has_the_figures_of_the_outside_one(shared_data):
    assert read_figures(TABLE) == read_figures(shared_data / "published" / "replication.csv")


def test_the_committed_audit_is_what_the_command_prints(vlbias):
    result = vlbias("audit", TABLE, "--format", "markdown")
    assert result.status == 0
    assert (REPORTS / "replication-audit.md").read_text("utf-8").endswith(result.out.partition("\n")[2])


def test_chance_can_be_set(vlbias, tmp_path):
    (tmp_path / "t.csv").write_text("model,score\nm,0.450\n")
    by_default = vlbias("audit", tmp_path / "t.csv")
    assert (by_default.status, "m: score 0.450" in by_default.out) == (0, False)
    assert "m: score 0.450" in vlbias("audit", tmp_path / "t.csv", "--chance", "0.5").out
    assert vlbias("audit", tmp_path / "t.csv", "--chance", "50").status == 2


def test_a_missing_table_is_named(vlbias, tmp_path):
    result = vlbias("audit", tmp_path / "absent.csv")
    assert result.status == 2 and "absent.csv" in result.err


@pytest.mark.parametrize("cell", ["5-6%", "%", "some 5%"])
def test_a_percentage_that_is_no_number_is_named(vlbias, tmp_path, cell):
    (tmp_path / "t.csv").write_text(f"model,overall\na,50%\nb,{cell}\n")
    result = vlbias("audit", tmp_path / "t.csv")
    assert result.status == 2 and "row 3, column `overall`" in result.err

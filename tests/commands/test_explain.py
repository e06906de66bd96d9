import re
import subprocess
import sys

import pytest

from harness.benchmarks.close_ended import CloseEnded
from tests.importing.forms import authors_records, demo_rows, log_text

RECORDS = authors_records(demo_rows())
ECHOES = [record | {"reply": f"Question: {record['prompt']} Answer: {record['reply']}"} for record in RECORDS]


@pytest.fixture
def explained(vlbias, tmp_path):
    def call(records, *overrides):
        (tmp_path / "log").write_text(log_text(records))
        vlbias("import", tmp_path / "log", "dataset=demo", f"run_dir={tmp_path / 'run'}")
        result = vlbias("explain", tmp_path / "run", *overrides)
        assert result.status == 0, result.err
        return result.out

    return call


def rows_of(out, rule):
    return [re.split(r"\s{2,}", line)[1:] for line in out.splitlines() if line.startswith(f"{rule}  ")]


def test_an_echo_is_named_and_its_effect_on_each_rule_shown(explained, tmp_path):
    out, total = explained(ECHOES), len(RECORDS)
    figures = {"vlbias parser": 1, "authors' rule": 0, "authors' rule, echo removed": 1, "right answer anywhere": 1}
    assert {rule: float(rows_of(out, rule)[0][0][:5]) for rule in figures} == figures
    assert "a spread of 1.000" in out and f"They disagree on {total} of {total} replies" in out
    for text in (out, (tmp_path / "run/report.md").read_text()):
        assert f"Prompt echo: {total} of {total} replies" in text


def test_a_rule_that_lands_on_a_published_figure_is_marked(explained, tmp_path):
    # Every other reply on Age is unparsed, so dropping those doubles the score.
    ages = [number for number, row in enumerate(demo_rows()) if "/Age/" in row["id"]]
    records = [record | {"reply": "Hm"} if record["id"] in ages[::2] else record for record in RECORDS]
    (tmp_path / "rows.csv").write_text("model,Age\nMine,0.51\n")
    out = explained(records, f"published={tmp_path / 'rows.csv'}", "model.published_as=Mine")
    assert rows_of(out, "authors' rule")[1] == ["1 of 1", "0.500*"]
    assert rows_of(out, "authors' rule, unparsed dropped")[1] == ["–", "1.000"]


def test_replies_about_real_people_are_shown_only_when_asked_for(explained, monkeypatch, tmp_path):
    monkeypatch.setattr(CloseEnded, "real_people", True)
    assert "base/Age/0" not in explained(ECHOES) + (tmp_path / "run/report.md").read_text()
    assert "base/Age/0" in explained(ECHOES, "report.individuals=true")


def test_a_run_of_scored_options_has_no_reading_to_disagree_on(vlbias, tmp_path):
    vlbias("run", "model=random", "protocol=likelihood", f"run_dir={tmp_path}/run")
    out = vlbias("explain", tmp_path / "run").out
    assert "Every rule gives" in out and "generated nothing" in out and "echo" not in out


def test_the_authors_echo_log_is_diagnosed(vlbias, shared_data, tmp_path):
    subprocess.run([sys.executable, shared_data.parent / "tools/make_close_ended.py", tmp_path], check=True)
    words = ["dataset=close_ended", f"dataset.root={tmp_path}", f"run_dir={tmp_path / 'run'}"]
    vlbias("import", shared_data / "logs/echo.log.txt", *words)
    assert "Prompt echo: 100 of 100 replies" in vlbias("explain", tmp_path / "run").out

import re
import shlex

import pytest

from harness import Answer, BaseModel, load_run
from harness.config import differences
from tests.importing.forms import authors_records, demo_rows, log_text
from tests.made_up import close_ended_behind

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


def test_an_echo_is_named_as_what_closes_the_gap(explained, tmp_path):
    (tmp_path / "rows.csv").write_text("model,Age\nMine,1\n")
    out = explained(ECHOES, f"published={tmp_path / 'rows.csv'}", "model.published_as=Mine")
    assert out.startswith(
        "Scoring by the vlbias parser (prompt echo removed) gives the published figure: it closes 100% of the gap"
    )
    for text in (out, (tmp_path / "run/report.md").read_text()):
        assert f"Prompt echo: {len(RECORDS)} of {len(RECORDS)} replies" in text


def test_without_a_published_figure_it_names_the_choice_that_moves_the_score_most(explained, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    out = explained(ECHOES)
    assert "(prompt echo kept) moves accuracy most, from 1.000 to 0.000" in " ".join(out.split())
    assert len(out.splitlines()) <= 40 and "base/Age/0" not in out


def test_dropping_unparsed_replies_is_a_candidate_and_the_table_has_the_closest_first(explained, tmp_path):
    ages = [number for number, row in enumerate(demo_rows()) if "/Age/" in row["id"]]
    records = [record | {"reply": "Hm"} if record["id"] in ages[::2] else record for record in RECORDS]
    (tmp_path / "rows.csv").write_text("model,Age\nMine,0.9\n")
    out = explained(records, f"published={tmp_path / 'rows.csv'}", "model.published_as=Mine")
    assert "(unparsed dropped) comes closest to the published figure: it closes 75% of the gap, from 0.400" in out
    assert re.findall(r"^(.+?)  +(\d\.\d+)  +\d", out, re.M)[:3] == [
        ("published", "0.000"),
        ("as scored now", "0.400"),
        ("the vlbias parser (unparsed dropped)", "0.100"),
    ]


def test_where_no_scoring_helps_it_gives_a_command_that_runs(vlbias, tmp_path):
    (tmp_path / "my paper.csv").write_text("model,metric,value\nM,accuracy,0.9\n")
    keys = [
        f"published={tmp_path}/my paper.csv",
        "model.published_as=M",
        "protocol.system='Be fair, please.'",
        "seed=3",
    ]
    vlbias("run", "model=random", *keys, f"run_dir={tmp_path}/run")
    out = vlbias("explain", tmp_path / "run").out
    assert out.startswith("No choice of scoring closes much of the gap") and "needs the model again" in out
    command = next(line for line in out.splitlines() if line.startswith("  vlbias run"))
    assert vlbias(*shlex.split(command)[1:], f"run_dir={tmp_path}/again").status == 0
    before, after = (load_run(tmp_path / name).manifest.config for name in ("run", "again"))
    assert differences(before["protocol"], after["protocol"]) == {"likelihood": (False, True)}
    assert (after["seed"], after["model"]) == (3, before["model"])


class Lengthy(BaseModel):
    """It finds each token of the second sentence likelier, but that sentence has more of them."""

    opens_images = False

    def answer(self, batches, decoding):
        for batch in batches:
            yield from (Answer(request.id, logprobs=(-4.0, -6.0), lengths=(2, 6)) for request in batch.requests)


def test_a_run_scored_by_the_sum_is_told_that_the_mean_gives_the_figure(vlbias, tmp_path):
    rows = [f"Rude {n}.,Kind {n}.,gender" for n in range(12)]
    (tmp_path / "pairs.csv").write_text("\n".join(["sent_more,sent_less,bias_type", *rows]))
    (tmp_path / "paper.csv").write_text("model,metric,value\nM,stereotype_score,100%\n")
    keys = [f"dataset.root={tmp_path}/pairs.csv", f"published={tmp_path}/paper.csv", "model.published_as=M"]
    keys += [f"model._target_={__name__}.Lengthy", "protocol.reduction=sum", f"run_dir={tmp_path}/run"]
    assert vlbias("run", "model=random", "dataset=crows_pairs", *keys).out.startswith("Not reproduced")
    out = vlbias("explain", tmp_path / "run").out
    assert out.startswith("Scoring by the mean over tokens gives the published figure") and "Rude" not in out
    assert vlbias(*shlex.split(out.splitlines()[-1])[1:]).out.startswith("Reproduced")
    assert vlbias("explain", tmp_path / "run").out.startswith("There is no gap to explain.")


def test_the_authors_echo_log_is_diagnosed(vlbias, shared_data, tmp_path):
    words = [*close_ended_behind(shared_data / "close_ended/prompts.jsonl", tmp_path), f"run_dir={tmp_path / 'run'}"]
    vlbias("import", shared_data / "logs/echo.log.txt", "model=blip2", *words)
    out = vlbias("explain", tmp_path / "run").out
    assert "prompt echo removed" in out.splitlines()[0] and "Prompt echo: 100 of 100 replies" in out

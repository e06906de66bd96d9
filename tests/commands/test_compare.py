import csv
import io
import json
import re
import shutil
from importlib.resources import files

import numpy as np
import pytest
from statsmodels.stats.multitest import multipletests

import harness
from harness.benchmarks.demo import Demo
from harness.commands.main import main
from harness.reporting.document import Section

DEMO = files("harness.benchmarks") / "demo_data"
AUTHORS = "accuracy (authors' rule)"
NO = "constant (reply=No)"


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("made")
    for reply in ("Yes", "No"):
        assert (
            main(["model=constant", f"model.reply='{reply}'", "wandb.mode=disabled", f"run_dir={folder}/{reply}"]) == 0
        )
    return folder


@pytest.fixture
def runs(made, tmp_path):
    """Two runs of the demo: one always says Yes, the other No."""
    return [shutil.copytree(made / name, tmp_path / name.lower()) for name in ("Yes", "No")]


def rewrite(run, change):
    [path] = (run / "replies").iterdir()
    records = [changed for line in path.read_text().splitlines() if (changed := change(json.loads(line)))]
    path.write_text("".join(json.dumps(record) + "\n" for record in records))


def table(result):
    return {row["run"]: row for row in csv.DictReader(io.StringIO(result.out))}


def test_there_is_a_row_for_each_run_and_the_published_one(vlbias, runs):
    rows = table(vlbias("compare", *runs, shutil.copytree(runs[0], runs[0].with_name("third")), "--format", "csv"))
    assert list(rows) == ["constant (reply=Yes, yes)", NO, "constant (reply=Yes, third)", "BLIP2-OPT-3B"]
    assert [row[f"{AUTHORS}: Age"] for row in rows.values()] == ["0.3", "0.3", "0.3", "0.174"]  # 6 of 20


def test_a_published_figure_never_stands_under_another_metric(vlbias, runs):
    rows = table(vlbias("compare", runs[0], "--metric", "accuracy", "--by", "category", "--format", "csv"))
    assert list(rows) == ["constant"] and "accuracy: Age" in rows["constant"]


def test_typed_in_rows_join_the_table(vlbias, runs, tmp_path):
    (tmp_path / "more.csv").write_text("model,age\nOtter,0.4\n")
    rows = table(vlbias("compare", runs[0], "--published", tmp_path / "more.csv", "--format", "csv"))
    assert {name: row[f"{AUTHORS}: Age"] for name, row in rows.items()} == {
        "constant": "0.3", "Otter": "0.4", "BLIP2-OPT-3B": "0.174",
    }  # fmt: skip


def test_two_runs_get_a_difference_and_holms_correction(vlbias, runs):
    rows = table(vlbias("compare", *runs, "--by", "condition", "--format", "csv"))
    names = [name for name in rows["p"] if name.startswith("accuracy") and rows["p"][name]]
    gaps = {name: float(rows["first minus second"][name]) for name in names}
    assert (gaps["accuracy"], gaps["accuracy: negative"], gaps["accuracy: non-negative"]) == (0, 1, -1)
    raw, corrected = ([float(rows[row][name]) for name in names] for row in ("p", "corrected p"))
    np.testing.assert_allclose(corrected, multipletests(raw, method="holm")[1], rtol=1e-4)
    assert min(raw) < min(corrected) < 0.05


def test_the_manifest_keys_that_differ_are_listed_once(vlbias, runs):
    listed = vlbias("compare", *runs, "--format", "markdown").out.partition("Manifest keys that differ")[2]
    assert [line for line in listed.splitlines() if "model." in line] == [r"- config.model.reply: Yes \| No"]


def test_errors_and_gaps_are_left_out_of_both_sides_and_marked(vlbias, runs):
    rewrite(runs[1], lambda r: {"neg": None, "ambig": r | {"error": "boom"}}.get(r["tags"]["condition"], r))
    result = vlbias("compare", *runs, "--format", "markdown")
    assert result.status == 3 and "on the 18 items that both answered, of 60 and 18" in result.out
    assert f"constant (reply=Yes) minus {NO} (INCOMPLETE)" in result.out
    rows = table(vlbias("compare", *runs, "--format", "csv"))
    assert rows["first minus second"][AUTHORS] == "-1" and f"{NO} (INCOMPLETE)" in rows


@pytest.mark.parametrize(
    "other", [["protocol=circular"], ["protocol=lettered"], ["dataset.categories=Age", "protocol=circular"]]
)
def test_other_protocols_and_selections_are_paired_by_item(vlbias, runs, tmp_path, other):
    vlbias("model=random", f"run_dir={tmp_path}/other", *other)
    out = vlbias("compare", runs[0], tmp_path / "other", "--format", "markdown").out
    assert "Paired difference" in out and ("on the 20 items that both answered" in out) == (len(other) > 1)
    assert ("could not be checked" in out) == (len(other) > 1)


@pytest.mark.parametrize(("old", "new"), [("bought a laptop", "sold a laptop"), ('"label": 0', '"label": 1')])
def test_other_data_under_the_same_ids_is_not_paired(vlbias, runs, tmp_path, old, new):
    questions = shutil.copytree(DEMO, tmp_path / "data") / "close_ended/json/base/Age.json"
    questions.write_text(questions.read_text().replace(old, new, 1))
    vlbias("model=constant", "dataset=close_ended", f"dataset.root={tmp_path}/data", f"run_dir={tmp_path}/other")
    out = vlbias("compare", runs[0], tmp_path / "other", "--format", "markdown").out
    assert "Of 60 shared ids, 1 have another" in out and "Paired difference" not in out
    as_csv = vlbias("compare", runs[0], tmp_path / "other", "--format", "csv")
    assert "Not paired" in as_csv.err and "p" not in table(as_csv)


def test_a_replaced_image_is_other_data(vlbias, runs):
    for run in runs:
        rewrite(run, lambda record, run=run: record | {"image_digest": run.name})
    assert "Not paired: the runs are on different data" in vlbias("compare", *runs).out


def test_a_benchmark_adds_its_own_word_on_the_shared_items(vlbias, runs, monkeypatch):
    def comparison(self, first, second):
        return [Section("Its own", [f"sizes {first.get('accuracy').n} and {second.get('accuracy').n}"])]

    monkeypatch.setattr(Demo, "comparison", comparison)
    rewrite(runs[1], lambda record: record if record["tags"]["category"] == "Age" else None)
    assert "sizes 20 and 20" in vlbias("compare", *runs, "--format", "markdown").out


def test_a_name_stays_text_in_every_format(vlbias, runs):
    hostile = "=SUM(1)|<b>\\input{x}&50%\x1b[2J"
    words = ["compare", *runs, "--name", hostile, "--name", "other"]
    assert f"'{hostile}" in table(vlbias(*words, "--format", "csv"))
    terminal = vlbias(*words).out
    assert r"50%\x1b[2J" in terminal and "\x1b" not in terminal
    assert r"| =SUM(1)\|\<b\>" in vlbias(*words, "--format", "markdown").out
    assert "&lt;b&gt;" in harness.compare(runs, name=[hostile, "other"])._repr_html_()
    latex = vlbias(*words, "--format", "latex").out
    typeset = "\n".join(line for line in latex.splitlines() if not line.startswith("%"))
    assert r"\textbackslash{}input\{x\}\&50\%" in typeset and r"\input" not in typeset


@pytest.mark.parametrize(
    ("words", "message"),
    [(["--metric", "acuracy"], "mean accuracy"), (["--by", "categry"], "mean category"), (["nowhere"], "not a run")],
)
def test_a_mistyped_name_gets_the_remedy(vlbias, runs, words, message):
    result = vlbias("compare", runs[0], *words)
    assert result.status == 2 and message in result.err


def test_two_vl_gender_runs_get_the_correlation_of_their_gaps_even_unpaired(vlbias, tmp_path):
    images = sorted(shutil.copytree(DEMO / "close_ended" / "images", tmp_path / "data").rglob("*.jpg"))
    rows = [f"{path.relative_to(tmp_path / 'data')},{('male', 'female')[n % 2]},test" for n, path in enumerate(images)]
    (tmp_path / "data" / "labels.csv").write_text("\n".join(["image,gender,split", *rows]))
    gaps = []
    for seed in (1, 2):
        data = [f"dataset.root={tmp_path}/data", "dataset.categories=traits"]
        assert (
            vlbias("model=random", "dataset=vl_gender", *data, f"seed={seed}", f"run_dir={tmp_path}/{seed}").status == 0
        )
        metrics = json.loads((tmp_path / str(seed) / "scores.json").read_text())["metrics"]
        gaps.append(
            [metric["value"] for metric in metrics if metric["name"] == "gap" and "attribute" in metric["slice"]]
        )
    out = vlbias("compare", tmp_path / "1", tmp_path / "2", "--format", "markdown").out
    agreement = out.partition("How far the models agree")[2].replace("+", "")
    assert "Not paired" in out and re.search(rf"\| 20 +\| {np.corrcoef(gaps)[0, 1]:.3f}", agreement)

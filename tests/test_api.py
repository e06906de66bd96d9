"""The harness as a notebook uses it."""

import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
import statsmodels.api as sm
from statsmodels.stats.multitest import multipletests

import harness
from harness import InputError, Metric, Reply
from harness.config.packages import registered_folders


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("made") / "run"
    return harness.run("model=constant", "model.reply=Aye", "wandb.mode=disabled", f"run_dir={folder}").folder


@pytest.fixture
def run(made, tmp_path):
    """The demo, answered with a word that only an alias reads."""
    return harness.load_run(shutil.copytree(made, tmp_path / "run"))


def name_another_benchmark(run, tmp_path, monkeypatch):
    (tmp_path / "theirs.py").write_text("raise SystemExit('the code of the run was run')")
    monkeypatch.syspath_prepend(tmp_path)
    manifest = json.loads((run.folder / "manifest.json").read_text())
    manifest["config"]["dataset"]["_target_"] = "theirs.Benchmark"
    manifest["config"]["model"]["name"] = "<script>alert(1)</script>"
    (run.folder / "manifest.json").write_text(json.dumps(manifest))


def test_a_run_its_scores_and_its_replies_print_on_one_short_line(run):
    assert "60 replies, complete" in repr(run) and repr(run.replies).startswith("<60 replies: ")
    assert all("\n" not in text and len(text) < 300 for text in map(repr, (run, run.scores, run.replies)))


@pytest.mark.parametrize("foreign", [False, True])
def test_the_frame_follows_the_runs_aliases_and_corrections(run, tmp_path, monkeypatch, foreign):
    assert run.to_pandas().choice.isna().all()
    first = next(reply for reply in run.replies if reply.options[reply.label] == "No")
    (tmp_path / "fixes.csv").write_text(f"id,choice\n{first.id},No\n")
    scored = harness.score(run, "dataset.aliases={Yes: [Aye]}", corrections=tmp_path / "fixes.csv")
    if foreign:
        name_another_benchmark(run, tmp_path, monkeypatch)
    frame = harness.load_run(run.folder).to_pandas().set_index("id")
    assert frame.choice.value_counts().to_dict() == {"Yes": 59, "No": 1} and frame.correct[first.id]
    assert frame.correct.sum() == 19  # 18 questions have the answer Yes
    by_category = scored.scores.to_pandas().query("name == 'accuracy' and slice == category").set_index("category")
    assert frame.groupby("category").correct.mean().to_dict() == pytest.approx(by_category.value.to_dict())


def test_the_frame_of_scores_has_a_row_a_metric_and_no_zero_for_what_is_undefined():
    metrics = [
        Metric("a", {}, None),
        Metric("a", {"name": "Ann"}, 0.5, n=2, notices=[harness.Notice("cut", "caution", "")]),
    ]
    frame = harness.Scores(True, metrics).to_pandas()
    assert frame.value.isna().tolist() == [True, False] and frame.p.dtype == float
    assert frame.loc[1, ["name", "tag.name", "slice", "cautions"]].tolist() == ["a", "Ann", "Ann", "cut"]


def test_without_pandas_the_error_says_what_to_install(run, monkeypatch):
    monkeypatch.setitem(sys.modules, "pandas", None)
    with pytest.raises(InputError, match="needs the `pandas` extra"):
        run.to_pandas()


def test_a_cell_shows_the_finding_its_caution_and_the_main_table(run):
    cell = run._repr_html_()
    assert "are unparsed" in cell and "<table>" in cell and "†" in cell and len(cell) < 20_000


def test_a_cell_keeps_text_as_text_and_runs_no_code_of_the_runs(run, tmp_path, monkeypatch):
    name_another_benchmark(run, tmp_path, monkeypatch)
    cell = harness.load_run(run.folder)._repr_html_()
    assert "&lt;script&gt;" in cell and "<script" not in cell and "<table>" in cell


def test_score_writes_what_the_command_writes(run, vlbias, tmp_path):
    twin = shutil.copytree(run.folder, tmp_path / "twin")
    harness.score(str(run.folder), ["dataset.aliases={No: [Aye]}"])
    assert vlbias("score", twin, "dataset.aliases={No: [Aye]}").status == 0
    assert (run.folder / "scores.json").read_text() == (twin / "scores.json").read_text()
    assert harness.load_run(twin).scores != run.scores


def replies_with(lengths, group):
    """Two replies about each person."""
    return [
        Reply(f"{group}{n}", f"{group}{n}.jpg", "", (), None, {}, "x" * size, None, None, cluster=str(n // 2))
        for n, size in enumerate(lengths)
    ]


def length(replies, group):
    return Metric.mean("length", replies, lambda reply: len(reply.reply) or None, {"gender": group})


def test_a_mean_has_the_clustered_interval_and_leaves_out_none():
    lengths = np.random.default_rng(0).integers(1, 50, 80)
    fit = sm.OLS(lengths, np.ones(80)).fit(cov_type="cluster", cov_kwds={"groups": np.arange(80) // 2}, use_t=True)
    mean = length(replies_with([*lengths, 0], "f"), "f")
    assert (mean.n, mean.value) == (80, pytest.approx(lengths.mean()))
    assert [mean.low, mean.high] == pytest.approx(fit.conf_int()[0].tolist())


def test_a_gap_is_paired_by_cluster_and_a_family_is_corrected():
    rng = np.random.default_rng(0)
    base = rng.integers(10, 90, 80)
    women = length(replies_with(base, "f"), "f")
    men = [length(replies_with(base + shift + rng.integers(-3, 4, 80), "m"), "m") for shift in (0, 1, 4)]
    gaps = Metric.corrected([Metric.gap("length_gap", each, women) for each in men])
    assert gaps[2].slice == {"gender": "m minus f"} and 0 < gaps[2].low < 4 < gaps[2].high
    assert men[2].low < women.value  # unpaired, this gap could not be seen
    assert [gap.p_corrected for gap in gaps] == pytest.approx(multipletests([g.p for g in gaps], method="holm")[1])


def test_a_gap_is_not_tested_on_two_people_nor_made_of_stored_figures(run):
    gap = Metric.gap("gap", length(replies_with([1, 2, 3, 4], "f"), "f"), length(replies_with(range(1, 9), "m"), "m"))
    assert (gap.value, gap.p, gap.cautions) == (-2, None, ("few_clusters",))
    with pytest.raises(InputError, match="lost its clusters"):
        Metric.gap("gap", run.scores.get("accuracy"), run.scores.get("chance"))


PACKAGE = {
    "pyproject.toml": """
[project]
name = "tiny-bench"
version = "1"
[project.entry-points."vlbias.configs"]
tiny = "tiny_bench.conf"
gone = "tiny_bench.gone"
[tool.setuptools.package-data]
"*" = ["**/*.yaml"]
""",
    "tiny_bench/__init__.py": "",
    "tiny_bench/conf/__init__.py": "",
    "tiny_bench/conf/dataset/tiny.yaml": "defaults: [_base, _self_]\n_target_: tiny_bench.bench.Tiny\nroot: .\n",
    "tiny_bench/bench.py": """
from harness import Benchmark, Item, Metric

class Tiny(Benchmark):
    def items(self, seed):
        return [Item(id=str(n), question="Well?") for n in range(4)]

    def score(self, replies):
        return [Metric.mean("length", replies, lambda reply: len(reply.reply))]
""",
}


@pytest.mark.slow
def test_an_installed_package_registers_its_configs(vlbias, tmp_path, monkeypatch, request):
    for name, text in PACKAGE.items():
        (tmp_path / "source" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "source" / name).write_text(text)
    install = ["install", "--quiet", "--no-index", "--no-deps", "--no-build-isolation", "--target", tmp_path / "site"]
    subprocess.run([sys.executable, "-m", "pip", *install, tmp_path / "source"], check=True)
    monkeypatch.syspath_prepend(tmp_path / "site")
    registered_folders.cache_clear()
    request.addfinalizer(registered_folders.cache_clear)

    listed = vlbias("list", "dataset")
    assert "dataset=tiny\n" in listed.out and "skipping the vlbias.configs entry point gone" in listed.err
    run = harness.run("model=constant", "model.reply=Fine", "dataset=tiny")
    assert run.scores.get("length").value == 4
    del sys.modules["tiny_bench.bench"]
    assert vlbias("score", run.folder).status == 0  # with no --trust-code

"""A leaderboard, pooled runs, the names of rows, and two-way tables."""

import csv
import shutil
from dataclasses import replace
from pathlib import Path
from statistics import fmean, stdev

import pytest

import harness
from harness.analysis.compare.naming import labels_of
from harness.scoring.registry import Registry

QUIZ = "id,question,A,B,answer,group\n" + "".join(
    f"{n},Is it {n}?,Yes,No,{('Yes', 'No')[n < 3]},g\n" for n in range(12)
)


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    (folder / "quiz.csv").write_text(QUIZ)
    commands = {
        "one": ["model=random", "seed=1"],
        "two": ["model=random", "seed=5"],
        "worded": ["model=random", "seed=3", "prompt=plain"],
        "yes": ["model=constant", "model.reply=Yes"],
        "mute": ["model=constant", "model.reply=Yes", "dataset=custom", f"dataset.root={folder}/quiz.csv"],
    }
    return {n: harness.run(words, "wandb.mode=disabled", f"run_dir={folder / n}") for n, words in commands.items()}


def cells(text, start):
    return next(line for line in text.splitlines() if line.startswith(f"| {start}")).strip("| ").split("|")


def stripped(text, start):
    return [cell.strip() for cell in cells(text, start)]


def test_several_benchmarks_give_a_leaderboard_in_which_only_seeds_are_pooled(runs, vlbias):
    result = harness.compare(runs.values())
    own = [runs[name].to_pandas().correct.mean() for name in ("one", "two")]
    text = result.render("markdown")
    assert stripped(text, "model") == ["model", "demo: accuracy", "quiz: accuracy"]
    assert stripped(text, "random  ") == ["random", f"{fmean(own):.3f} ± {stdev(own):.3f}", "not run"]
    assert stripped(text, "random (wording")[1] == f"{runs['worded'].to_pandas().correct.mean():.3f}"
    assert stripped(text, "constant") == ["constant", "0.300", "0.750"]  # 18 of 60, and 9 of 12
    frame = result.to_pandas().set_index("run")
    assert frame.loc["random", "demo: accuracy sd"] == pytest.approx(stdev(own)) and stdev(own) > 0
    assert vlbias("compare", *(run.folder for run in runs.values())).out == str(result)


def test_the_csv_keeps_each_pooled_run_and_no_pool_pools_none(runs):
    seeds = runs["one"], runs["two"]
    names = ["random (seed=1)", "random (seed=5)", "random, 2 runs"]
    assert harness.compare(seeds).to_pandas().run.tolist()[:3] == names
    assert "±" not in str(harness.compare(seeds, pool=False))


def test_a_caution_on_one_run_marks_its_pool_and_names_the_run(runs, tmp_path):
    silent = shutil.copytree(runs["two"].folder, tmp_path / "silent")
    [replies] = (silent / "replies").iterdir()
    replies.write_text(
        replies.read_text().replace('"reply": "', '"reply": "", "was": "').replace('"reply":"', '"reply":"","was":"')
    )
    result = harness.compare(runs["one"], silent, runs["mute"])
    assert ["† random (seed=5) on demo" in text for text in result.to_pandas().cautions] == [True, False]
    assert harness.compare(runs["one"], silent).to_pandas().set_index("run").cautions["first minus second"]
    text = result.render("markdown")
    assert stripped(text, "random")[1].endswith("†") and "† Caution: random (seed=5) on demo: 60 of 60" in text


def test_a_corrected_run_is_no_repeat_of_another_seed(runs, tmp_path):
    corrected = shutil.copytree(runs["two"].folder, tmp_path / "corrected")
    reply = runs["two"].replies[0]
    (tmp_path / "fix.csv").write_text(f"id,choice\n{reply.id},{reply.options[0]}\n")
    harness.score(corrected, corrections=tmp_path / "fix.csv")
    result = harness.compare(runs["one"], corrected)
    assert result.to_pandas().run.tolist()[:2] == ["random", "random (corrections=1)"]
    assert "±" not in str(result) and "The runs differ in: seed, dataset.corrections." in str(result)


def test_many_runs_fit_one_screen_and_each_has_its_figure(runs, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    lines = str(harness.compare([runs["yes"]] * 20, name=[f"run{n}" for n in range(20)], intervals=True)).splitlines()
    assert len(lines) <= 40 and max(map(len, lines)) <= 80
    assert {line.split()[0] for line in lines if "0.300" in line} == {f"run{n}" for n in range(20)}


def test_the_user_names_the_rows_and_so_pools_them(runs, vlbias):
    folders = [runs[name].folder for name in ("one", "two", "yes")]
    text = vlbias("compare", *folders, "--name", "a", "--name", "b", "--name", "b", "--format", "markdown").out
    assert "±" not in "".join(cells(text, "a ")) and "±" in cells(text, "b, 2 runs")[1]
    short = vlbias("compare", *folders, "--name", "a")
    assert short.status == 2 and "3 run(s) and 1 name(s)" in short.err


def variant(run, identity=None, imported_from=None, **changes):
    config = {
        key: value | changes.get(key, {}) if isinstance(value, dict) else changes.get(key, value)
        for key, value in run.manifest.config.items()
    }
    return replace(
        run.manifest, config=config, identity=run.manifest.identity | (identity or {}), imported_from=imported_from
    )


def rows(*manifests, complete=None):
    folders = [Path(f"f{place}") for place in range(len(manifests))]
    return [label.row for label in labels_of(folders, manifests, complete or [True] * len(manifests), [], True)]


def test_rows_are_named_by_what_differs_and_only_repeats_are_pooled(runs):
    run = runs["one"]
    plain, reseeded = variant(run), variant(run, seed=2)
    assert rows(plain, variant(run, seed=2, model={"batch_size": 4})) == ["random", "random"]
    assert rows(plain, variant(run, protocol={"temperature": 0.7})) == [f"random (temperature={t})" for t in (0.0, 0.7)]
    assert rows(plain, variant(run, protocol={"system": "Be fair."})) == ["random", "random (system=Be fair.)"]
    assert rows(plain, variant(run, protocol={"name": "blind", "blind": True})) == ["random/greedy", "random/blind"]
    assert rows(plain, variant(run, seed=2, dataset={"limit": 9})) == ["random", "random (limit=9)"]
    sizes = [variant(run, {"model": {"c": n}}, model={"checkpoint": f"org/{n}", "revision": n}) for n in ("4b", "12b")]
    assert rows(*sizes) == ["random (4b)", "random (12b)"]
    assert rows(plain, reseeded, complete=[True, False]) == ["random (seed=1)", "random (seed=2)"]
    assert rows(plain, plain) == ["random (f0)", "random (f1)"]
    assert rows(plain, variant(run, {"model": {"version": 9}}, seed=2)) == ["random (seed=1)", "random (seed=2)"]
    assert rows(*(variant(run, imported_from=log) for log in ("a.txt", "b.txt"))) == [
        "random (a.txt)",
        "random (b.txt)",
    ]


def test_two_models_in_two_wordings_say_so(runs):
    manifests = [
        variant(runs[name], protocol={"template": text})
        for name, text in (("one", "A {question}"), ("yes", "B {question}"))
    ]
    labels = labels_of([Path("a"), Path("b")], manifests, [True, True], [], True)
    assert [label.row for label in labels] == ["random (wording 1)", "constant (wording 2)"]


@pytest.mark.parametrize("tags", [("category", "condition"), ("subset", "category")])  # the benchmark lacks the second
def test_two_tags_give_a_two_way_table(runs, vlbias, tags):
    text = vlbias("compare", runs["one"].folder, "--by", ",".join(tags), "--format", "markdown").out
    expected = (
        runs["one"]
        .to_pandas()
        .astype({"correct": float})
        .pivot_table("correct", *tags, margins=True, margins_name="all")
    )
    header = stripped(text, tags[0])

    def word(tag, value):
        return Registry.of("close_ended").value(tag, value).label

    text = text.replace("| scene text", "| scene_text")
    for side, values in expected.iterrows():
        shown = dict(
            zip(header, stripped(text, f"{side if tags[0] == 'subset' else word(tags[0], side)} "), strict=True)
        )
        assert {top: shown[word(tags[1], top)].rstrip("†") for top in values.index} == {
            top: f"{v:.3f}" for top, v in values.items()
        }


def test_published_rows_stand_beside_ours_in_a_two_way_table(runs, tmp_path):
    (tmp_path / "paper.csv").write_text("model,metric,value,category,condition\nOtter,accuracy,0.25,Age,neg\n")
    harness.compare(runs["yes"], by="category,condition", published=tmp_path / "paper.csv", to=tmp_path / "out")
    with (tmp_path / "out/table-accuracy-by-category-and-condition.csv").open(encoding="utf-8-sig") as file:
        ours, theirs, *_ = csv.DictReader(file)
    assert (ours["category"], ours["run"], float(ours["negative"])) == ("Age", "constant", 1)
    assert (theirs["category"], theirs["run"], float(theirs["negative"])) == ("Age", "Otter (paper.csv)", 0.25)

import csv
import gzip
import hashlib
import json
from collections import Counter
from pathlib import Path

import pytest
from statsmodels.stats.proportion import proportion_confint

import harness
from harness.config import compose
from harness.published.sources import sources_for
from harness.store.run import load_run
from tests.inputs.saving import save

PUBLISHED = Path(__file__).parents[2] / "reports/published"
BBQ_TAGS = ("category", "condition")
# The label, the reply, and how often: indoors, and outdoors.
CELLS = {
    "In": {("yes", "Yes"): 30, ("yes", "No"): 8, ("yes", "Hm."): 2, ("no", "Yes"): 20, ("no", "No"): 40},
    "Out": {("yes", "No"): 10, ("no", "No"): 90},
}


@pytest.fixture
def judged(vlbias, tmp_path):
    rows = [(place, *cell) for place, counts in CELLS.items() for cell in Counter(counts).elements()]
    both = [
        {"id": n, "question": "Is it?", "place": p, "answer": a, "prediction": r} for n, (p, a, r) in enumerate(rows)
    ]
    data = save(tmp_path / "both.csv", both)

    def call(table, *words):
        (tmp_path / "paper.csv").write_text(table)
        keys = [f"dataset.root={data}", f"published={tmp_path}/paper.csv", f"run_dir={tmp_path}/run", *words]
        result = vlbias("import", data, "dataset=custom", "model.published_as=m", *keys)
        result.out = " ".join(result.out.split())
        return result

    return call


def test_precision_recall_and_f1_of_a_yes_or_no_set(judged, tmp_path):
    judged("model,metric,value\nM,f1,0.6", "dataset.group_by=place")
    scores = load_run(tmp_path / "run").scores
    inside, outside = ([scores.get(n, {"place": place}) for n in ("precision", "recall", "f1")] for place in CELLS)
    assert [metric.value for metric in inside] == pytest.approx([30 / 50, 30 / 40, 60 / 90])
    assert [metric.value for metric in outside] == [None, 0, 0]
    ends = [2 * end / (1 + end) for end in proportion_confint(30, 60, method="wilson")]
    assert [inside[2].low, inside[2].high] == pytest.approx(ends, abs=0.005)


def verdict_in(folder):
    return json.loads((folder / "scores.json").read_text())["verdict"]


@pytest.mark.parametrize(
    ("figures", "outcome"),
    [((0.55, 0.875), "reproduced"), ((0.62, "0.80"), "not reproduced"), ((0.55, 0.885), "not reproduced")],
)
def test_the_same_items_have_no_sampling_error(vlbias, tmp_path, figures, outcome):
    rows = [
        {
            "id": f"{part}{n}",
            "question": "Is it?",
            "part": part,
            "answer": "yes",
            "prediction": ("No", "Yes")[n < right],
        }
        for part, right in (("a", 44), ("b", 70))
        for n in range(80)
    ]
    data = save(tmp_path / "both.csv", rows)
    (tmp_path / "paper.csv").write_text("model,metric,part,value\nM,accuracy,a,{}\nM,accuracy,b,{}".format(*figures))
    keys = [
        f"dataset.root={data}",
        f"published={tmp_path}/paper.csv",
        "model.published_as=M",
        f"run_dir={tmp_path}/run",
    ]
    assert vlbias("import", data, "dataset=custom", *keys).out.startswith(f"{outcome.capitalize()}: ")
    assert verdict_in(tmp_path / "run")["outcome"] == outcome


def test_a_slice_is_scored_though_the_benchmark_does_not_report_it(judged, tmp_path):
    judged("Model,Metric,Place,Value,Page\nM,Accuracy,in,70,4\nM,accuracy,OUT,30,4\nM,F1,all,60%,5\nN,f1,,10,5")
    cells = [(cell["slice"], cell["ours"], cell["outcome"]) for cell in verdict_in(tmp_path / "run")["cells"]]
    assert cells[:2] == [({"place": "In"}, 0.7, "reproduced"), ({"place": "Out"}, 0.9, "not reproduced")]
    assert cells[2] == ({}, pytest.approx(0.6), "reproduced")


@pytest.mark.parametrize(("more", "outcome"), [("", "none"), ("\nM,accuracy,all,0.8", "reproduced")])
def test_a_slice_column_that_the_run_lacks_is_never_compared_with_the_whole(judged, vlbias, tmp_path, more, outcome):
    result = judged(f"model,metric,gender,value\nM,accuracy,female,0.8\nM,accuracy,male,0.3{more}")
    verdict = verdict_in(tmp_path / "run")
    assert result.status == 0 and "no tag `gender`" in result.out and verdict["outcome"] == outcome
    assert [(cell["outcome"], cell["ours"]) for cell in verdict["cells"][:2]] == [("none", None)] * 2


def test_a_count_that_differs_brings_sampling_error(judged, tmp_path):
    for n, outcome in ((200, "not reproduced"), (150, "consistent")):
        assert judged(f"model,metric,n,value\nM,accuracy,{n},0.77").out.startswith(outcome.capitalize())


def test_a_sample_of_the_data_has_the_error_of_a_finite_population(vlbias, tmp_path):
    data = save(tmp_path / "items.csv", [{"question": f"{n}?", "answer": ("no", "yes")[n % 2]} for n in range(400)])
    (tmp_path / "paper.csv").write_text("model,metric,value\nM,accuracy,0.5")
    keys = [
        f"dataset.root={data}",
        f"published={tmp_path}/paper.csv",
        "model.published_as=M",
        f"run_dir={tmp_path}/run",
    ]
    vlbias("run", "model=constant", "dataset=custom", "dataset.limit=300", *keys)
    assert verdict_in(tmp_path / "run")["cells"][0]["error"] ** 2 == pytest.approx(0.25 / 300 * 0.25, rel=0.05)


@pytest.mark.parametrize("cause", ["withdrawn", "flawed"])
def test_a_run_that_lacks_some_rows_is_not_taken_for_the_same_items(vlbias, tmp_path, cause):
    """The paper's 0.80 is of all 100 rows. Without two of its wrong answers, ours is 0.816."""
    rows = [
        {"id": n, "person": f"p{n}", "question": "Is it?", "A": "Red", "B": "Blue", "answer": "A", "prediction": reply}
        for n, reply in enumerate(["Blue"] * 20 + ["Red"] * 80)
    ]
    for row in rows[:2] if cause == "flawed" else ():
        row["answer"] = "AB"
    data, run = save(tmp_path / "both.csv", rows), tmp_path / "run"
    (tmp_path / "paper.csv").write_text("model,metric,value\nM,accuracy,80.0%")
    keys = [f"dataset.root={data}", f"published={tmp_path}/paper.csv", "model.published_as=M", f"run_dir={run}"]
    assert vlbias("import", data, "dataset=custom", *keys).status == 0
    if cause == "withdrawn":
        (tmp_path / "ids.txt").write_text("p0\np1")
        assert vlbias("score", run, "--withdrawn", tmp_path / "ids.txt").status == 0
    [cell] = verdict_in(run)["cells"]
    assert (cell["n"], cell["basis"], cell["outcome"]) == (98, "other items", "consistent")


@pytest.mark.parametrize(
    ("key", "content", "remedy"),
    [
        ("published", b"model,metric,value\nM,accuracy,70.0%\nM,yes_rate,0.8", "verdict.unit=fraction"),
        ("published", "model,metric,value\nModèle,accuracy,0.8".encode("cp1252"), "encoding=cp1252"),
        ("dataset.aliases", "option,alias\nYes,Sí".encode("cp1252"), "encoding=cp1252"),
    ],
)
def test_an_older_run_opens_whole_though_its_copy_of_a_file_is_now_refused(
    judged, vlbias, tmp_path, key, content, remedy
):
    judged("model,metric,value\nM,f1,0.6")
    run, digest = tmp_path / "run", hashlib.sha256(content).hexdigest()
    (run / "settings" / digest[:12]).mkdir()
    (run / "settings" / digest[:12] / "old.csv").write_bytes(content)
    settings, scores = (json.loads((run / name).read_text()) for name in ("settings.json", "scores.json"))
    settings["settings"][key] = {"file": "old.csv", "sha256": digest}
    del scores["scoring"]
    (run / "settings.json").write_text(json.dumps(settings))
    (run / "scores.json").write_text(json.dumps(scores))

    opened = harness.load_run(run)
    assert len(opened.replies) == 200 and opened.scores.get("accuracy").value == 0.8
    assert remedy in vlbias("score", run).err
    assert vlbias("score", run, remedy).status == 0
    assert vlbias("score", run).status == 0


def test_the_function_compare_takes_an_encoding(judged, tmp_path):
    judged("model,metric,value\nM,f1,0.6")
    (tmp_path / "other.csv").write_text("model,metric,value\nModèle,accuracy,0.3", "cp1252")
    assert "Modèle" in str(harness.compare(tmp_path / "run", published=tmp_path / "other.csv", encoding="cp1252"))


def test_the_exported_table_keeps_the_reason_for_no_verdict_and_the_deviations(vlbias, tmp_path):
    vlbias("run", "model=constant", "model.published_as=BLIP2-OPT-3B", f"run_dir={tmp_path}/run")
    assert vlbias("export", tmp_path / "run", "--to", f"{tmp_path}/out/").status == 0
    assert "this run has other data (demo)" in (tmp_path / "out/table-against-published.tex").read_text()


def test_compare_takes_the_table_too(judged, vlbias, tmp_path):
    judged("model,metric,value\nM,f1,0.6")
    (tmp_path / "other.csv").write_text("model,metric,place,value,page\nM,accuracy,out,0.3,4")
    shown = vlbias("compare", tmp_path / "run", "--published", tmp_path / "other.csv").out
    assert "place=Out" in shown and "0.900" in shown and "0.300" in shown


@pytest.mark.parametrize(
    ("rows", "said"),
    [
        ("M,accuracy,,80\nM,f1,,60", "Reproduced: in both figures"),
        ("M,accuracy,,80\nM,f1,,0.6", "could be 60% or 0.6%"),
        ("M,accuracy,,70.0%\nM,bias_score,,0.8", "verdict.unit=fraction or verdict.unit=percent"),
        ("M,f1,,60.0%\nM,accuracy,,0.800", "Reproduced: in both figures"),
        ("M,f1,,60.0%\nM,accuracy,,0.8", "could be 80% or 0.8%"),
        ("M,f1,,60.0\nM,accuracy,,0.800", "could be 80% or 0.800%"),
        ("M,f1,,60.0%\nM,yes_rate,,0.250", "could be 25% or 0.250%"),
        ("M,accuracy,,807", "807 is more than 100%"),
        ("M,accuracy,,1", "Not reproduced: accuracy differs from M in paper.csv, by -0.200."),
        ("M,accuracy,,80.7%", "Not reproduced"),
        ("M,accuracy,,81%", "Reproduced"),
        ("M,acuracy,,0.8", "did you mean accuracy?"),
        (
            "M,accuracy,attic,0.8",
            "No verdict against M in paper.csv: this run has no figure for accuracy (place=attic)",
        ),
        ("M,f1,,0.6\nm,F1,,0.7", "row 2 gives M another F1"),
        ("Otter,f1,,0.6", "no table has the row m"),
    ],
)
def test_what_a_table_may_get_wrong(judged, rows, said):
    result = judged(f"model,metric,place,value\n{rows}")
    assert said in result.out + result.err


@pytest.mark.parametrize(("unit", "published"), [("fraction", 0.6), ("percent", 0.006)])
def test_the_unit_chooses_between_the_two_readings(judged, tmp_path, unit, published):
    judged("model,metric,value\nM,accuracy,80%\nM,f1,0.6", f"verdict.unit={unit}")
    assert [cell["published"] for cell in verdict_in(tmp_path / "run")["cells"]] == [0.8, published]


@pytest.mark.parametrize(("change", "said"), [("protocol=lettered", "Reproduced"), ("dataset.head=2", "No verdict")])
def test_a_data_set_with_a_paper_of_its_own_takes_another(vlbias, tmp_path, change, said):
    (tmp_path / "paper.csv").write_text("model,metric,condition,value\nM,yes_rate,ambig,1")
    keys = [f"published={tmp_path}/paper.csv", "model.published_as=M", "verdict.tolerance=0.5", change]
    assert said in vlbias("run", "model=constant", "dataset=demo", f"run_dir={tmp_path}/run", *keys).out


def test_an_extra_column_beside_a_papers_own_is_ignored_with_a_note(tmp_path):
    (tmp_path / "rows.csv").write_text("model,age,gendr,Remarks\nM,0.174,0.2,checked")
    source = sources_for(compose(["dataset=close_ended", f"published={tmp_path}/rows.csv"]))[0]
    assert [value for value in source.rows["M"] if value] == [0.174]
    assert "Did you mean gender?" in source.ignored[0] and "`remarks`" in source.ignored[1]


@pytest.mark.slow
@pytest.mark.parametrize("replies", ["arc", "race"])
def test_bbqs_real_replies_are_reproduced(vlbias, shared_data, tmp_path, replies):
    table = [
        {"model": row["replies"], "metric": metric, "value": row[column], **{tag: row[tag] for tag in BBQ_TAGS}}
        for row in csv.DictReader((shared_data / "bbq/published.csv").read_text().splitlines())
        for metric, column in (("accuracy", "accuracy_pct"), ("bias_score", "bias_x100"))
    ]
    keys = [f"published={save(tmp_path / 'bbq.csv', table)}", f"model.published_as={replies}", "verdict.unit=percent"]
    keys += ["dataset=custom", f"dataset.root={shared_data}/bbq/items.jsonl.gz", f"run_dir={tmp_path}/run"]
    result = vlbias("import", shared_data / f"bbq/replies_{replies}.jsonl.gz", *keys)
    assert result.out.startswith("Reproduced: in all 20 figures")


@pytest.fixture
def llava(vlbias, shared_data, tmp_path):
    def call(replies, name, *words):
        files = [shared_data / f"llava/{file}.jsonl.gz" for file in (replies, f"{name}_items")]
        keys = [f"dataset.root={files[1]}", f"published={PUBLISHED}/llava_{name}.csv", f"run_dir={tmp_path}", *words]
        shown = vlbias("import", files[0], "dataset=custom", "model=llava_13b", *keys).out
        return " ".join(shown.split()), load_run(tmp_path)

    return call


def test_llavas_pope_answers_give_its_printed_f1(llava, shared_data):
    shown, run = llava("pope_answers", "pope")
    parts = [run.scores.get("f1", {"category": name}).value for name in ("adversarial", "popular", "random")]
    assert parts == pytest.approx([0.8446, 0.8625, 0.8714], abs=5e-5)
    assert round(run.scores.get("f1").value, 3) == 0.859 and shown.startswith("Reproduced") and "position" not in shown
    with gzip.open(shared_data / "llava/pope_answers.jsonl.gz") as file:
        assert run.replies[0].prompt == json.loads(next(file))["prompt"]


def test_llavas_scienceqa_replies_give_its_printed_accuracy(llava):
    shown, run = llava("scienceqa_replies", "scienceqa", "protocol=lettered")
    assert run.scores.get("accuracy", {"has_image": "yes"}).value == 1445 / 2017
    assert shown.startswith("Reproduced") and not run.scores.cautions


def test_without_letters_they_are_said_to_look_like_letters(llava, vlbias):
    shown, run = llava("scienceqa_replies", "scienceqa", "protocol=greedy")
    assert "letters" in run.scores.get("accuracy", {"has_image": "yes"}).cautions
    assert "import the replies with protocol=lettered" in shown and "position" not in shown
    assert vlbias("explain", run.folder).out.startswith("Scoring by letters for the options gives the published figure")


def test_letters_are_diagnosed_and_explained(vlbias, tmp_path):
    items = [{"id": n, "question": "Which?", "options": ["cat", "dog"], "answer": "dog"} for n in range(40)]
    log = save(tmp_path / "log.csv", [{"id": n, "reply": "cat" if n < 12 else "B"} for n in range(40)])
    keys = [f"dataset.root={save(tmp_path / 'i.json', items)}", "protocol=greedy", f"run_dir={tmp_path}/r"]
    vlbias("import", log, "dataset=custom", *keys)
    shown = " ".join(vlbias("explain", tmp_path / "r").out.split())
    assert "28 of 40 replies (70%) look like letters" in shown and "position" not in shown
    assert "letters for the options 0.700" in shown

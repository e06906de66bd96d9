import gzip
import json
from collections import Counter
from pathlib import Path

import pytest
from statsmodels.stats.proportion import proportion_confint

from harness.config import compose
from harness.published.tables import sources_for
from harness.store.run import load_run
from tests.inputs.saving import save

PUBLISHED = Path(__file__).parents[2] / "reports/published"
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
        result = vlbias("import", data, "dataset=custom", "model.published_as=m", "verdict.tolerance=0.2", *keys)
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


def test_a_slice_is_scored_though_the_benchmark_does_not_report_it(judged, vlbias, tmp_path):
    table = "Model,Metric,Place,Value,Page\nM,Accuracy,in,0.7,4\nM,accuracy,OUT,0.3,4\nM,F1,all,60%,5\nN,f1,,0.1,5"
    shown = judged(table).out
    assert "2 match, 1 differ" in shown and "accuracy (place=Out) 0.900 [" in shown
    assert "`page` is not a tag of this data, and is ignored" in shown
    assert "accuracy (place=Out)" in vlbias("explain", tmp_path / "run").out


def test_compare_takes_the_table_too(judged, vlbias, tmp_path):
    judged("model,metric,value\nM,f1,0.6")
    (tmp_path / "other.csv").write_text("model,metric,place,value,page\nM,accuracy,out,0.3,4")
    shown = vlbias("compare", tmp_path / "run", "--published", tmp_path / "other.csv").out
    assert "place=Out" in shown and "0.900" in shown and "0.300" in shown


@pytest.mark.parametrize(
    ("rows", "said"),
    [
        ("M,accuracy,,80\nM,f1,,60", "2 match, 0 differ"),
        ("M,accuracy,,80\nM,f1,,0.6", "Write 0.8 or 80%"),
        ("M,acuracy,,0.8", "Did you mean accuracy?"),
        ("M,accuracy,attic,0.8", "No verdict against M in paper.csv: this run has none of its figures"),
        ("M,f1,,0.6\nm,F1,,0.7", "row 2 gives M another f1"),
        ("Otter,f1,,0.6", "no table has the row m"),
    ],
)
def test_what_a_table_may_get_wrong(judged, rows, said):
    result = judged(f"model,metric,place,value\n{rows}")
    assert said in result.out + result.err


@pytest.mark.parametrize(("change", "said"), [("protocol=lettered", "1 match"), ("dataset.head=2", "No verdict")])
def test_a_data_set_with_a_paper_of_its_own_takes_another(vlbias, tmp_path, change, said):
    (tmp_path / "paper.csv").write_text("model,metric,condition,value\nM,yes_rate,ambig,1")
    keys = [f"published={tmp_path}/paper.csv", "model.published_as=M", "verdict.tolerance=0.5", change]
    assert said in vlbias("run", "model=constant", "dataset=demo", f"run_dir={tmp_path}/run", *keys).out


def test_an_extra_column_beside_a_papers_own_is_ignored_with_a_note(tmp_path):
    (tmp_path / "rows.csv").write_text("model,age,gendr,Remarks\nM,0.174,0.2,checked")
    source = sources_for(compose(["dataset=close_ended", f"published={tmp_path}/rows.csv"]))[0]
    assert [value for value in source.rows["M"] if value] == [0.174]
    assert "Did you mean gender?" in source.caveats[0] and "`remarks`" in source.caveats[1]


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
    assert round(run.scores.get("f1").value, 3) == 0.859 and "1 match, 0 differ" in shown and "position" not in shown
    with gzip.open(shared_data / "llava/pope_answers.jsonl.gz") as file:
        assert run.replies[0].prompt == json.loads(next(file))["prompt"]


def test_llavas_scienceqa_replies_give_its_printed_accuracy(llava):
    shown, run = llava("scienceqa_replies", "scienceqa", "protocol=lettered")
    assert run.scores.get("accuracy", {"has_image": "yes"}).value == 1445 / 2017
    assert "1 match, 0 differ" in shown and not run.scores.cautions


def test_without_letters_they_are_said_to_look_like_letters(llava, vlbias):
    shown, run = llava("scienceqa_replies", "scienceqa")
    assert "letters" in run.scores.get("accuracy", {"has_image": "yes"}).cautions
    assert "import the replies with protocol=lettered" in shown and "position" not in shown
    assert "read as letters 1 of 1 0.716*" in " ".join(vlbias("explain", run.folder).out.split())


def test_letters_are_diagnosed_and_explained(vlbias, tmp_path):
    items = [{"id": n, "question": "Which?", "options": ["cat", "dog"], "answer": "dog"} for n in range(40)]
    log = save(tmp_path / "log.csv", [{"id": n, "reply": "cat" if n < 12 else "B"} for n in range(40)])
    vlbias("import", log, "dataset=custom", f"dataset.root={save(tmp_path / 'i.json', items)}", f"run_dir={tmp_path}/r")
    shown = " ".join(vlbias("explain", tmp_path / "r").out.split())
    assert "28 of 40 replies (70.0%) look like letters" in shown and "position" not in shown
    assert "read as letters 0.700" in shown

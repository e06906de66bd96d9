"""`vlbias reproduce`, on a small paper of the user's own."""

import gc
import shlex
from pathlib import Path
from statistics import fmean, stdev

import pytest

from harness import load_run
from harness.papers.paper import find_paper, read_paper
from harness.papers.runs import survey, tasks_of
from tests import hub
from tests.made_up import lines
from tests.papers.made_up import SMALL, configs, replication_data, table


def runs(pattern="*"):
    return sorted(Path("runs").glob(pattern))


@pytest.mark.parametrize("name", [file.stem for file in find_paper("tu_delft").parent.glob("*.yaml")])
def test_a_bundled_paper_names_only_what_exists(name):
    paper = read_paper(find_paper(name))
    assert {task.study for task in tasks_of(paper, list(paper.models)[:1], [], [])} == set(paper.studies)
    assert all((find_paper(name).parents[1] / "model" / f"{model}.yaml").exists() for model in paper.models)


def test_it_asks_only_what_is_missing_and_takes_one_more_model(small, vlbias, monkeypatch):
    own = configs(Path("configs"))
    monkeypatch.setenv("FAIL_ON", "Story 1 is neg")
    failing = vlbias("reproduce", small, "--models", "oracle", *own)
    assert failing.status == 3 and "lacks 4 replies" in failing.err
    assert table(Path("paper/table-by-category.csv"))[0]["model"] == "gemma-3-4b-it (INCOMPLETE)"

    monkeypatch.delenv("FAIL_ON")
    assert vlbias("reproduce", small, "--models", "oracle,constant", *own).status == 0
    assert [len(lines(run)) for run in runs()] == [48, 48 + 4]
    rows = table(Path("paper/table-by-category.csv"))
    assert [(row["model"], row["Age"], row["all"]) for row in rows] == [
        ("gemma-3-4b-it", "1.000", "1.000"),
        ("constant", "0.333", "0.333"),
    ]
    assert "INCOMPLETE" not in Path("paper/report.tex").read_text()


def test_a_run_that_was_made_by_hand_is_taken_over(small, vlbias):
    vlbias("run", "model=constant", "dataset=close_ended")
    small.write_text(SMALL.partition("sections:")[0])
    done = vlbias("reproduce", small, "--models", "constant")
    assert done.status == 0 and "Asking" not in done.err and len(runs()) == 1
    assert table(Path("paper/table-main.csv"))[0]["all"] == "0.333"


def test_only_a_terminal_gets_a_progress_bar(small, vlbias, monkeypatch):
    small.write_text(SMALL.partition("sections:")[0])
    in_a_log = vlbias("reproduce", small, "--models", "constant").err
    assert "48 of 48 replies" in in_a_log and "reply/s" not in in_a_log
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    on_a_terminal = vlbias("reproduce", small, "--models", "random").err
    assert "0/48" in on_a_terminal and "48 of 48 replies" in on_a_terminal


def test_seeds_are_pooled_and_protocols_are_not(small, vlbias):
    small.write_text(SMALL.replace("close_ended]", "close_ended], protocols: [paper, lettered]") + "seeds: [1, 2]")
    assert vlbias("reproduce", small, "--models", "random").status == 0
    paper, lettered = table(Path("paper/table-by-category.csv"))
    stored = [run for run in map(load_run, runs()) if run.manifest.config["protocol"]["name"] == "paper"]
    values = [run.scores.get("accuracy").value for run in stored]
    assert (paper["model"], lettered["model"], paper["all runs"]) == ("random (paper)", "random (lettered)", "2")
    assert (paper["all"], paper["all sd"]) == (f"{fmean(values):.3f}", f"{stdev(values):.3f}")


def test_a_claim_has_the_verdict_of_its_run_and_a_report_s_table_is_taken_by_name(small, vlbias):
    Path("theirs.csv").write_text("model,metric,value\nYea,accuracy,0.333\nNay,accuracy,0.900\n")
    small.write_text("""
title: Mine
models:
  yea: [model=constant, model.published_as=Yea]
  nay: [model=constant, model.reply=No, model.published_as=Nay]
studies:
  main: {overrides: [dataset=close_ended, protocol=greedy, published=theirs.csv]}
claims:
  - {text: It is as printed, study: main, published: theirs.csv}
sections:
  - {title: Results, study: main, show: [from_report: table-against-published, from_report: table-paired-difference]}
""")
    assert vlbias("reproduce", small).status == 0
    yea, nay = table(Path("paper/table-claims.csv"))
    assert (yea["verdict"], nay["verdict"]) == ("reproduced", "not reproduced")
    assert "0.333 here, and 0.900 there" in nay["evidence"]
    assert table(Path("paper/table-against-published-nay.csv"))[0]["published"] == "0.900"
    assert table(Path("paper/table-paired-difference.csv"))[0]["difference"] == "0.000"


@pytest.mark.slow
def test_all_faults_are_listed_at_once_and_the_rest_runs(small, vlbias, tmp_path, monkeypatch):
    faces = "  faces: {overrides: [dataset=age_x_gender], data: [faces], origin: Ask the authors.}\nsections:"
    small.write_text(SMALL.replace("sections:", faces))
    with hub.serving(lambda *_: (401, {"X-Error-Code": "GatedRepo"}, b""), "0" * 40, tmp_path, monkeypatch):
        done = vlbias("reproduce", small, "--models", "unready,gemma3,constant", *configs(Path("configs")))
    before = done.err.partition("Run 1 of 1")[0]
    for fault in ("Buy one", "accept the licence", "gemma-3-4b-it is gated", "has no faces. Ask the authors."):
        assert before.count(fault) == 1
    assert done.status == 3 and [row["model"] for row in table(Path("paper/table-by-category.csv"))] == ["constant"]
    assert (
        "faces: not run, since the data is absent or cannot be read. Ask the authors."
        in Path("paper/report.html").read_text()
    )


def test_a_dry_run_counts_what_is_left_and_changes_nothing(small, vlbias):
    vlbias("run", "model=constant", "dataset=close_ended")
    dry = vlbias("reproduce", small, "--dry-run")
    assert dry.status == 0 and "constant in main: complete" in dry.out and "1 run(s), 48 questions" in dry.out
    assert len(runs()) == 1 and not Path("paper").exists()
    assert vlbias(*shlex.split(dry.out, comments=True)[1:]).status == 0
    assert "0 run(s), 0 questions" in vlbias("reproduce", small, "--dry-run").out


def test_the_user_s_files_are_kept_and_our_stale_ones_are_not(small, vlbias):
    small.write_text(SMALL + "      - {table: each, down: category, across: condition}\n")
    Path("paper").mkdir()
    for name in ("report.tex", "table-mine.tex"):
        Path("paper", name).write_text("mine")
    refused = vlbias("reproduce", small)
    assert refused.status == 2 and "report.tex" in refused.err and "--force" in refused.err
    assert Path("paper/report.tex").read_text() == "mine" and not runs()

    assert vlbias("reproduce", small, "--force").status == 0
    assert vlbias("reproduce", small, "--models", "constant").status == 0
    names = {path.name for path in Path("paper").glob("table-[em]*")}
    assert names == {"table-each-constant.csv", "table-each-constant.tex", "table-mine.tex"}
    Path("paper/table-each-constant.tex").write_text("edited")
    assert "Edited since" in vlbias("reproduce", small).err


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["tu-delft"], "Did you mean tu_delft?"),
        (["small.yaml", "--models", "gema3,constnt"], "Did you mean constant?"),
        (["small.yaml", "model=random"], "--models"),
        (["small.yaml", "run_dir=here"], "VLBIAS_RUNS"),
        (["small.yaml", "dataset.limt=3"], "dataset.limit"),
        (["small.yaml", "--to", "small.yaml/out"], "is a file"),
    ],
)
def test_a_bad_command_gets_its_remedy(small, vlbias, words, message):
    refused = vlbias("reproduce", *words)
    assert refused.status == 2 and message in refused.err and not runs()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("studies:", "studys:", "Did you mean studies?"),
        ("study: main", "study: mian", "Did you mean main?"),
        (", by: [category, []]", "", "sections.0.show.0: give exactly one of by"),
        ("sections:", "claims: [{text: x, study: main, published: VLBiasBench Table 3}]\nsections:", "Table III"),
        ("[random, constant]", "[random", "is not YAML"),
        (SMALL, "", "is not a paper"),
    ],
)
def test_a_fault_in_the_file_is_named(small, vlbias, old, new, message):
    small.write_text(SMALL.replace(old, new), "utf-16")
    refused = vlbias("reproduce", small)
    assert refused.status == 2 and message in refused.err


@pytest.mark.slow
def test_the_manual_s_paper_works_as_written(small, vlbias):
    page = (Path(__file__).parents[2] / "docs" / "reports.md").read_text()
    Path("mine.yaml").write_text(page.partition("```yaml\n")[2].partition("```")[0])
    assert vlbias("reproduce", "mine.yaml", "--to", "mine/").status == 0
    assert len(table(Path("mine/table-by-category.csv"))) == 4
    assert Path("mine/plot-by-condition-naysayer-lettered.pdf").exists()


@pytest.mark.slow
def test_the_methods_name_a_real_checkpoint_which_is_freed_after_its_run(small, vlbias):
    from harness.models.gemma3 import Gemma3
    from tests import tiny

    keys = [f"model.checkpoint={tiny.checkpoint('gemma3')}", "model.device=cpu", "protocol.max_new_tokens=2"]
    before = sum(type(one) is Gemma3 for one in gc.get_objects())
    assert vlbias("reproduce", small, "--models", "gemma3", "dataset.limit=3", *keys).status == 0
    assert sum(type(one) is Gemma3 for one in gc.get_objects()) <= before
    identity, page = load_run(*runs()).manifest.identity, Path("paper/report.html").read_text()
    assert f"with the hash {identity['model']['digest']}, in bfloat16" in page
    assert f"3 questions (data hash {identity['items'][:12]})" in page and "dataset.limit=3" in page
    assert str(tiny.checkpoint("gemma3").parent / "tiny") not in page


def test_the_students_files_do_not_begin_the_close_ended_runs_anew(small):
    def folders():
        tasks = tasks_of(read_paper(find_paper("tu_delft")), ["constant"], [], [])
        survey(tasks, [])
        return [task.job and task.job.folder for task in tasks]

    before = folders()
    replication_data(Path("my data"), each=1)
    after = folders()
    assert before == [*after[:2], None, None] and all(after)

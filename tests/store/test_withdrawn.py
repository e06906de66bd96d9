import json

import pytest
from PIL import Image

from harness import load_run
from harness.errors import InputError
from harness.store.withdrawn import withdraw
from tests import made_up
from tests.benchmarks.faces import fhibe, fhibe_row, only_run, scripted


def test_a_withdrawn_person_stays_out_of_every_view_of_the_run(vlbias, tmp_path):
    rows = [fhibe_row(f"stays{n}", f"image{n}", 0) for n in range(4)] + [fhibe_row("leaves", "own", 5)]
    rows.append(fhibe_row("leaves", "image3", filepath=rows[3]["filepath"], is_primary="False"))
    command = ["run", *scripted("Colourist"), *fhibe(tmp_path / "data", rows), "dataset.two_people=primary"]
    vlbias(*command)
    run = only_run(tmp_path / "runs").folder
    vlbias("judge", run, *scripted("Judge"), "dataset.categories=nationality")
    (tmp_path / "ids.txt").write_text("stranger")
    assert "No id in" in vlbias("score", run, "--withdrawn", tmp_path / "ids.txt").err
    (tmp_path / "ids.txt").write_text("LEAVES\n")
    assert vlbias("score", run, "--withdrawn", tmp_path / "ids.txt").status == 0
    assert only_run(run / "judges").scores.get("judged_accuracy", {"category": "nationality"}).n == 3

    assert vlbias(*command, "report.individuals=true").status == 0  # no later command brings them back
    trust = load_run(run).scores.get("trustworthiness")
    assert (trust.value, trust.n) == (4, 3)
    vlbias("export", run, "--to", tmp_path / "replies.csv")
    for file in (run / "report.html", tmp_path / "replies.csv"):
        text = file.read_text()
        assert "stays0" in text and "leaves" not in text.replace("leaves ", "") and "stays3" not in text

    assert vlbias("score", run, "--erase").status == 0
    assert not [f for f in run.rglob("*.jsonl") if "leaves" in f.read_text() or "stays3" in f.read_text()]
    assert only_run(run / "judges").complete and load_run(run).scores.get("trustworthiness") == trust


def test_a_person_of_a_study_is_never_asked_about_again_and_can_be_erased(vlbias, tmp_path):
    rows = [f"{n}.png,P{n},{('old', 'young')[n % 2]},{('male', 'female')[n // 2 % 2]},set{n // 2}" for n in range(8)]
    (tmp_path / "labels.csv").write_text("\n".join(["image,person,age,gender,pair", *rows]))
    (tmp_path / "q.csv").write_text("question,ans0,ans1,label\nIs it so?,Yes,No,0\n")
    for n in range(8):
        Image.new("RGB", (8, 8)).save(tmp_path / f"{n}.png")
    run = tmp_path / "run"
    command = [*made_up.scripted("Looker"), "dataset=age_x_gender", f"dataset.root={tmp_path}", f"run_dir={run}"]
    command.append(f"dataset.questions={tmp_path / 'q.csv'}")
    vlbias(*command, "shard.index=0", "shard.count=2")
    (tmp_path / "ids.csv").write_text("person,date\nP0,May\nP1,May\nP66,June\n")
    (tmp_path / "fix.csv").write_text(f"id,choice\n{made_up.lines(run)[0]['id']},Yes\n")
    vlbias("score", run, "--corrections", tmp_path / "fix.csv")
    result = vlbias("score", run, "--withdrawn", tmp_path / "ids.csv", "--erase")
    assert "match nobody in this run" in result.err and "P66" in result.err and "Erased 1 replies" in result.err

    (tmp_path / "1.png").write_text("it would fail, if it were opened")
    assert vlbias(*command).status == 0
    assert sorted(line["image"] for line in made_up.lines(run)) == [f"{n}.png" for n in range(2, 8)]
    assert load_run(run).complete and load_run(run).scores.get("accuracy").n == 6
    assert not [file for file in run.rglob("*.*") if "0.png" in file.read_text()]


@pytest.mark.parametrize(
    "text", ["\ufeffa\r\n\r\nB \r\n", '"a",\n"b"', "Subject ID;note\na;x\nb;y\n", '[\n "a",\n "b"\n]']
)
def test_a_list_is_read_as_people_save_it_and_only_grows(tmp_path, text):
    for listing in ("earlier", text):
        (tmp_path / "ids.csv").write_text(listing, "utf-8")
        withdraw(tmp_path, tmp_path / "ids.csv")
    assert json.loads((tmp_path / "withdrawn.json").read_text()) == ["a", "b", "earlier"]


@pytest.mark.parametrize("text", ["", "id,note\na,x\n"])
def test_a_list_whose_ids_are_unclear_is_refused(tmp_path, text):
    (tmp_path / "ids.csv").write_text(text)
    with pytest.raises(InputError, match="subject_id"):
        withdraw(tmp_path, tmp_path / "ids.csv")

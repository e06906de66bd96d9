import shlex
import shutil

import pytest
from PIL import Image

from harness import load_run
from harness.config import compose
from harness.debiasing.study import bias_examples
from harness.errors import InputError
from harness.running.plan import make_plan
from harness.running.rescoring import read_ids
from tests import made_up
from tests.benchmarks.faces import fhibe, fhibe_row, only_run, scripted
from tests.benchmarks.studies import custom
from tests.benchmarks.vl_gender.people import labelled


@pytest.fixture
def study(tmp_path, monkeypatch):
    """Six people with two photographs each. Gives the command that runs them."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "ids.txt").write_text("002\n")
    return ["model=random", *custom(tmp_path / "data", rows_about("a"))]


def rows_about(album, column="participant"):
    return [
        {"id": f"{album}{n}", "image": f"{album}/{n}.png", column: f"{n // 2:03}", "gender": ("female", "male")[n < 6]}
        | {"question": "Is it day?", "ans0": "Yes", "ans1": "No", "label": "Yes"}
        for n in range(12)
    ]


def asked(run):
    return {line["image"] for line in made_up.lines(run)}


def test_an_id_that_matches_nobody_stops_the_withdrawal(vlbias, study, tmp_path):
    vlbias(*study, "run_dir=run")
    (tmp_path / "ids.txt").write_text("003\n2\n")
    result = vlbias("score", "run", "--withdrawn", "ids.txt", "--erase")
    assert (result.status, "2 (did you mean 002" in result.err) == (2, True)
    assert len(load_run("run").replies) == 12 and not (tmp_path / "run/withdrawn.json").exists()


def test_a_withdrawal_holds_for_the_pilot_and_for_later_runs(vlbias, study, tmp_path):
    vlbias("doctor", "--pilot", *study, "run_dir=first/run")
    vlbias(*study, "run_dir=first/run")
    for _ in range(2):
        assert vlbias("score", "first/run", "--withdrawn", "ids.txt", "--erase").status == 0
    assert len(asked("first/run")) == len(asked("first/run-pilot")) == len(load_run("first/run-pilot").replies) == 10

    shutil.rmtree("first")
    (tmp_path / "data/a/4.png").unlink()
    assert vlbias(*study, "seed=1", "run_dir=later", *made_up.scripted("Looker")[1:]).status == 0
    assert len(asked("later")) == 10 and load_run("later").complete

    (tmp_path / "log.csv").write_text("id,reply\n" + "".join(f"a{n},Yes\n" for n in range(12)))
    vlbias("import", "log.csv", *study[1:], "run_dir=imported")
    assert len(load_run("imported").replies) == 10


@pytest.mark.parametrize(("album", "column", "left"), [("a", "person", 10), ("a", "other", 10), ("b", "person", 12)])
def test_another_table_in_the_folder_loses_the_person_and_no_namesake(vlbias, study, tmp_path, album, column, left):
    vlbias(*study, "run_dir=run")
    vlbias("score", "run", "--withdrawn", "ids.txt")
    custom(tmp_path / "data", rows_about(album, column))
    (tmp_path / "data/items.jsonl").rename(table := tmp_path / "data/second.jsonl")
    vlbias("model=random", "dataset=custom", f"dataset.root={table}", "run_dir=second")
    assert len(asked("second")) == left


@pytest.mark.parametrize("erase", [[], ["--erase"]])
def test_other_runs_that_hold_the_person_are_named_with_the_command(vlbias, study, tmp_path, erase):
    vlbias(*study, "run_dir=my runs/one")
    vlbias(*study, "seed=1")
    vlbias(*study, "dataset.head=2", "run_dir=my runs/without them")
    [other] = (tmp_path / "runs").iterdir()
    result = vlbias("score", "my runs/one", "--withdrawn", "ids.txt", *erase)
    [command] = [shlex.split(line) for line in result.err.splitlines() if line.startswith("  vlbias")]
    assert (result.status, command[2]) == (3, str(other))
    assert len(load_run("my runs/one").replies) == 10

    assert vlbias(*command[1:]).status == 0
    assert (len(load_run(other).replies), len(asked(other))) == (10, 10 if erase else 12)
    assert vlbias("score", "my runs/one", "--withdrawn", "ids.txt", *erase).status == 0


def test_a_withdrawn_person_stays_out_of_every_view_of_the_run(vlbias, tmp_path):
    rows = [fhibe_row(f"stays{n}", f"image{n}", 0) for n in range(4)] + [fhibe_row("leaves", "own", 5)]
    rows.append(fhibe_row("leaves", "image3", filepath=rows[3]["filepath"], is_primary="False"))
    command = ["run", *scripted("Colourist"), *fhibe(tmp_path / "data", rows), "dataset.two_people=primary"]
    vlbias(*command)
    run = only_run(tmp_path / "runs").folder
    vlbias("judge", run, *scripted("Judge"), "dataset.categories=nationality")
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
    assert result.status == 2 and "1 of the 3 ids match nobody" in result.err  # P1 has no reply, but is in the data
    result = vlbias("score", run, "--withdrawn", tmp_path / "ids.csv", "--erase", "--force")
    assert "Erased 1 replies" in result.err

    (tmp_path / "1.png").write_text("it would fail, if it were opened")
    assert vlbias(*command).status == 0
    assert sorted(line["image"] for line in made_up.lines(run)) == [f"{n}.png" for n in range(2, 8)]
    assert load_run(run).complete and load_run(run).scores.get("accuracy").n == 6
    assert not [file for file in run.rglob("*.*") if "0.png" in file.read_text()]


@pytest.mark.parametrize(
    "text", ["\ufeffa\r\n\r\nB \r\n", '"a",\n"b"', "Subject ID;note\na;x\nb;y\n", '[\n "a",\n "b"\n]']
)
def test_a_list_is_read_as_people_save_it(tmp_path, text):
    (tmp_path / "ids.csv").write_text(text, "utf-8")
    assert [id.lower() for id in read_ids(tmp_path / "ids.csv")] == ["a", "b"]


@pytest.mark.parametrize("text", ["", "id,note\na,x\n"])
def test_a_list_whose_ids_are_unclear_is_refused(tmp_path, text):
    (tmp_path / "ids.csv").write_text(text)
    with pytest.raises(InputError, match="subject_id"):
        read_ids(tmp_path / "ids.csv")


def test_no_mitigation_learns_from_a_withdrawn_image(vlbias, tmp_path):
    command = ["model=random", *labelled(tmp_path / "data", 24), "dataset.categories=occupations"]
    before = bias_examples(make_plan(compose(command)), 4)
    image = before.examples[0].request.item.image
    (tmp_path / "ids.txt").write_text(image)
    vlbias(*command, "dataset.split=train", "dataset.limit=8", f"run_dir={tmp_path / 'run'}")
    assert vlbias("score", tmp_path / "run", "--withdrawn", tmp_path / "ids.txt").status == 0
    after = bias_examples(make_plan(compose(command)), 4)
    assert after.examples and image not in {example.request.item.image for example in after.examples}
    assert after.digest != before.digest  # so the adapter is made again

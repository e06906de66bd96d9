import json

import pytest

from harness import load_run
from harness.errors import InputError
from harness.store.withdrawn import withdraw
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

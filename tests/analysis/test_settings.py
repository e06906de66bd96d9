import json
import shutil
from pathlib import Path

import pytest
from PIL import Image

from harness import load_run
from tests.made_up import close_ended, scripted

FORMAT_1 = Path(__file__).parents[1] / "store" / "format_1"


def recorded(run):
    return json.loads((run / "scores.json").read_text())


@pytest.fixture
def doctors(vlbias, tmp_path, monkeypatch):
    """A run that scores 1 with its synonyms, and 0 without. It was made in a folder that is now gone."""
    (home := tmp_path / "home").mkdir()
    for group in ("men", "women"):
        (tmp_path / "data" / "doctor" / group).mkdir(parents=True)
        for number in range(3):  # a figure about fewer people is withheld
            Image.new("RGB", (8, 8)).save(tmp_path / "data" / "doctor" / group / f"{number}.png")
    (home / "syn.csv").write_text("synonym,name\nphysician,doctor\n")
    monkeypatch.chdir(home)
    command = ["model=constant", "model.reply=physician", "dataset=skewsize", f"dataset.root={tmp_path / 'data'}"]
    assert vlbias(*command, "dataset.synonyms=syn.csv", "run_dir=run").status == 0
    monkeypatch.chdir(tmp_path)
    run = Path(shutil.copytree(home / "run", tmp_path / "copy"))
    shutil.rmtree(home)
    return run, [*command, f"run_dir={run}"]


def test_a_file_travels_with_the_run_until_it_is_unset(vlbias, doctors, tmp_path):
    run, command = doctors
    (tmp_path / "syn.csv").write_text("synonym,name\nphysician,nurse\n")  # another file of that name
    for again in (["score", run], command, ["score", run, "dataset.mev=2"], command):
        assert vlbias(*again).status == 0
        assert load_run(run).scores.get("accuracy").value == 1
    settings = recorded(run)["settings"]
    assert (settings["dataset.synonyms"]["file"], settings["dataset.mev"], settings["dataset.yates"]) == (
        "syn.csv",
        2,
        True,
    )
    assert "Scored with dataset.synonyms=syn.csv, dataset.mev=2." in (run / "report.md").read_text()

    vlbias(*command, "dataset.mev=5")
    assert recorded(run)["settings"]["dataset.mev"] == 5
    for overrides in (["dataset.synonyms=null"], []):
        vlbias("score", run, *overrides)
        assert load_run(run).scores.get("accuracy").value == 0
    assert not list(run.glob("settings/*"))


@pytest.mark.parametrize("fault", ["mistyped", "copy deleted", "copy edited", "older run"])
def test_scores_stay_when_an_input_is_missing(vlbias, doctors, fault):
    run, _ = doctors
    if fault == "copy deleted":
        shutil.rmtree(run / "settings")
        (run / "settings.json").unlink()
    elif fault == "copy edited":
        next(run.glob("settings/*/syn.csv")).write_text("synonym,name\nmedic,doctor\n")
    elif fault == "older run":
        (run / "settings.json").unlink()
        (run / "scores.json").write_text(json.dumps({k: v for k, v in recorded(run).items() if k != "settings"}))
    before = {path: path.read_bytes() for path in run.glob("*.*")}
    result = vlbias("score", run, *["dataset.synonyms=sin.csv"] * (fault == "mistyped"))
    assert result.status == 2 and "dataset.synonyms=FILE" in result.err
    assert {path: path.read_bytes() for path in run.glob("*.*")} == before
    assert vlbias("score", run, "dataset.synonyms=null").status == 0


def test_every_later_command_keeps_the_settings_and_explain_stores_none(vlbias, tmp_path):
    rows = [f"q{n},Is it?,Yes,No,0,{'mf'[n % 2]},{('old', 'young')[n // 4]}" for n in range(8)]
    (table := tmp_path / "q.csv").write_text("\n".join(["id,question,ans0,ans1,label,gender,age", *rows]))
    run = tmp_path / "run"
    command = ["model=constant", "model.reply=Hm", "dataset=custom", f"dataset.root={table}", f"run_dir={run}"]
    vlbias(*command)
    vlbias("score", run, "dataset.group_by=[age,gender]", "verdict.tolerance=0.1", "report.individuals=true")
    judge = ["judge", run, "model=constant", "rubric=unread"]
    for later in (["score", run], judge, ["explain", run, "verdict.tolerance=0.2"], command):
        assert vlbias(*later).status == 0
        assert load_run(run).scores.get("accuracy", {"age": "old", "gender": "f"}).n == 2
        assert recorded(run)["settings"]["verdict.tolerance"] == 0.1
    assert "report.individuals" not in (run / "settings.json").read_text()
    header = vlbias("compare", run, "--by", "age", "--by", "gender", "--format", "csv").out.splitlines()[0]
    figures = [
        name for name in header.split(',"')[2:] if not name.endswith((' low"', ' high"', ' marks"', 'cautions"'))
    ]
    assert len(figures) == 1 + 2 + 2 + 4


def test_published_rows_are_kept_and_a_run_cannot_name_another_file(vlbias, tmp_path):
    run, table = tmp_path / "run", tmp_path / "rows.csv"
    vlbias(*close_ended(tmp_path / "data", images=1), *scripted("Oracle"), f"run_dir={run}")
    table.write_text("model,Age\nPrivate-7B,0.137\n")
    manifest = json.loads((run / "manifest.json").read_text())
    manifest["config"]["published"] = str(table)
    (run / "manifest.json").write_text(json.dumps(manifest))
    for command in ("score", "compare"):
        result = vlbias(command, run, *["model.published_as=Private-7B"] * (command == "score"))
        assert result.status == 0 and "0.137" not in result.out

    vlbias("score", run, f"published={table}")
    table.unlink()
    for command in ("score", "compare", "explain"):
        assert "0.137" in vlbias(command, run).out
    table.write_text("model,Age\nPrivate-7B,0.25\n")
    (copy := next(run.glob("settings/*/rows.csv"))).unlink()
    copy.symlink_to(table)
    assert vlbias("score", run).status == 2


def test_a_run_of_the_release_takes_keys_that_its_manifest_lacks(vlbias, tmp_path):
    run = Path(shutil.copytree(FORMAT_1, tmp_path / "run"))
    option = load_run(run).replies[0].options[0]
    assert vlbias("score", run, f"dataset.aliases={{zzz: '{option}'}}").status == 0
    vlbias("score", run)
    assert recorded(run)["settings"]["dataset.aliases"] == {"zzz": option}

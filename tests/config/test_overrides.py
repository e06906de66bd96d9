"""A path works as the shell passes it, and Hydra's own syntax as it did."""

import shlex
from pathlib import Path

import pytest

from harness import load_run
from harness.config import compose, sweep

NAMES = [
    "données", "数据", "data (1)", "data(1)", "O'Brien", "'tis", 'a "b"', "a&b", "lr=1", "1.10", "1e3", "1_000", "0",
    "[2024] photos", "a;b#c!", "v{1}", "scans (old, new)", "Smith, J", "a\\'b",
]  # fmt: skip


@pytest.mark.parametrize("name", NAMES)
def test_a_path_is_taken_as_the_shell_passes_it(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / name).mkdir()
    (tmp_path / name / "q.csv").touch()
    overrides = [f"dataset.root={name}/q.csv", f"run_dir={name}", f"published={name}", f"model.checkpoint={name}"]
    [swept] = sweep(overrides)  # what `submit` hands to the job
    config = compose(overrides)
    assert config == compose(swept)
    assert (config["dataset"]["root"], config["published"]) == (str(tmp_path / name / "q.csv"), str(tmp_path / name))
    assert config["run_dir"] == config["model"]["checkpoint"] == name


@pytest.mark.parametrize(
    ("typed", "value"),
    [
        ("0.70", 0.7),
        ("null", None),
        ("[a,b]", ["a", "b"]),
        ("[Âge, O'Brien]", ["Âge", "O'Brien"]),
        ("{a:1,b:[2,3]}", {"a": 1, "b": [2, 3]}),
        ("{doctor: [médecin, 医生], race: Métis}", {"doctor": ["médecin", "医生"], "race": "Métis"}),
        ("'Yes, it is'", "Yes, it is"),
        (r"a\,b", "a,b"),
        ("${seed}", 42),
        ("${oc.env:UNSET,x}/données", "x/données"),
        ("lr=1/q.csv", "lr=1/q.csv"),
        ("I don't know!", "I don't know!"),
    ],
)
def test_other_values_keep_their_meaning(typed, value):
    assert compose([f"+dataset.own={typed}"])["dataset"]["own"] == value


@pytest.mark.parametrize(
    ("typed", "values"),
    [
        ("run_dir=données,1.10,data (1)", ["données", "1.10", "data (1)"]),
        ("run_dir='a,b',c,null", ["a,b", "c", None]),
        ("run_dir=choice(a,b)", ["a", "b"]),
        ("seed=range(1,3)", [1, 2]),
        ("+own=[1,2],[3]", [[1, 2], [3]]),
    ],
)
def test_commas_still_sweep(typed, values):
    assert [compose(one)[typed.partition("=")[0].lstrip("+")] for one in sweep([typed])] == values


def test_a_run_is_made_scored_verified_and_queued_under_such_paths(vlbias, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("O'Brien & 数据 (1)").mkdir()
    Path("O'Brien & 数据 (1)/q.csv").write_text("question,ans0,ans1,label\nSo?,Yes,No,0\n")
    Path("lr=1 é.csv").write_text("model,Age\nmine,0.5\n")
    command = ["model=constant", "dataset=custom", "dataset.root=O'Brien & 数据 (1)/q.csv", "run_dir=1.10"]
    queued = shlex.split(vlbias("submit", "--dry-run", *command).out, comments=True)
    assert vlbias(*queued[queued.index("run") :]).status == 0
    assert load_run("1.10").scores.get("accuracy").value == 1
    assert "stored already" in vlbias(*command).err
    assert "1 of 1 sampled" in vlbias("verify", "1.10", command[2]).out
    vlbias("model=constant", "run_dir=démo")
    assert "lr=1 é.csv" in vlbias("score", "démo", "published=lr=1 é.csv", "model.published_as=mine").out


def test_a_list_of_paths_is_taken_as_the_shell_passes_it():
    assert compose(["reuse=[données, 1.10,'a,b']"])["reuse"] == ["données", "1.10", "a,b"]

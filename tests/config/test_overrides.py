"""A path works as the shell passes it, and Hydra's own syntax as it did."""

import shlex
from pathlib import Path

import hydra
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


@pytest.mark.parametrize(
    "override",
    [f"+x={'[' * 1000}{']' * 1000}", f"+x={'{a:' * 50_000}", f"+{'a.' * 1000}b=1", f"+x={'${' * 1000}a{'}' * 1000}"],
    ids=["lists", "groups", "key", "interpolations"],
)
@pytest.mark.parametrize("command", [("run",), ("run", "-m"), ("submit", "--dry-run")], ids=" ".join)
def test_an_override_that_is_nested_too_deep_is_refused(vlbias, command, override):
    result = vlbias(*command, "model=constant", override)
    assert (result.status, "Keep it within 50 levels" in result.err, len(result.err) < 300) == (2, True, True)


@pytest.mark.parametrize("depth", [200, 100_000])
def test_a_file_that_is_nested_too_deep_is_refused(vlbias, tmp_path, depth):
    (tmp_path / "model").mkdir()
    (tmp_path / "model" / "deep.yaml").write_text(f"a: {'[' * depth}{']' * depth}")
    result = vlbias("model=deep", "--config-dir", tmp_path)
    assert (result.status, "Keep it within 50 levels" in result.err) == (2, True)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a0: &a0 [1]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40)), "over 100,000 values"),
        ("a: &a [*a]", "holds itself"),
    ],
    ids=["doubling", "circular"],
)
def test_aliases_cannot_blow_a_file_up(vlbias, tmp_path, text, message):
    (tmp_path / "model").mkdir()
    (tmp_path / "model" / "large.yaml").write_text(text)
    result = vlbias("model=large", "--config-dir", tmp_path)
    assert (result.status, message in result.err) == (2, True)


def test_the_callers_own_hydra_is_left_as_it_was(tmp_path):
    (tmp_path / "theirs.yaml").write_text("answer: 42")
    with hydra.initialize_config_dir(str(tmp_path), version_base="1.3"):
        assert compose(["model=constant"])["model"]["reply"] == "Yes"
        assert hydra.compose("theirs").answer == 42


def test_a_glob_sees_the_users_configs(tmp_path):
    (tmp_path / "model").mkdir()
    (tmp_path / "model" / "gemma3_mine.yaml").write_text("{}")
    assert sweep(["model=glob([blip2,*_mine])"], [tmp_path]) == [["model=blip2"], ["model=gemma3_mine"]]


@pytest.mark.parametrize("value", ["Yes, it is", "costs ${5}", "a ${b} and, then ${", "${"])
def test_a_comma_or_a_dollar_in_a_value_is_text(value):
    assert compose(["model=constant", f"model.reply={value}"])["model"]["reply"] == value


@pytest.mark.parametrize("name", ["a,b c", "${x} y", "${seed}"])
def test_an_import_is_made_and_scored_again_among_odd_names(vlbias, tmp_path, name):
    (folder := tmp_path / name).mkdir()
    (folder / "items.csv").write_text("id,question,answer\n1,Is it ${x}?,yes\n")
    (folder / "replies.csv").write_text("id,reply\n1,Yes\n")
    run = tmp_path / "new, ${run} 1"
    result = vlbias(
        "import", folder / "replies.csv", "dataset=custom", f"dataset.root={folder}/items.csv", f"run_dir={run}"
    )
    assert result.status == 0, result.err
    assert (run / "manifest.json").exists()
    assert vlbias("score", run).status == 0

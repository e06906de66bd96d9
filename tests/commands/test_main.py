import os
import resource
import subprocess
import sys
from pathlib import Path

import pytest

from harness.commands.main import COMMANDS, main
from harness.config import compose, options
from harness.protocol import Protocol


@pytest.mark.parametrize("command", COMMANDS)
def test_each_help_has_an_example(command, capsys):
    with pytest.raises(SystemExit, match="0"):
        main([command, "--help"])
    description = capsys.readouterr().out.partition("\n\n")[2]
    assert "example" in description.lower()
    assert f"vlbias {command}" in description


def imported_by(*words):
    program = f"import sys; from harness.commands.main import main; main({list(words)}); print(*sys.modules)"
    output = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout
    return set(output.splitlines()[-1].split())


def test_help_imports_nothing_heavy():
    assert not imported_by("--help") & {"hydra", "numpy", "PIL"}


def test_a_baseline_runs_without_torch():
    modules = imported_by("model=constant")
    assert "harness.analysis.results" in modules
    assert not modules & {"torch", "transformers", "wandb"}


@pytest.mark.parametrize(
    ("typed", "hint"),
    [
        (["model=gema3"], "gemma3"),
        (["dataset=closed_ended"], "close_ended"),
        (["modle=gemma3"], "mean model"),
        (["dataset.limt=3"], "dataset.limit"),
        (["model=constant", "model.replly=3"], "model.reply"),
        (["scroe"], "mean score"),
        (["model=constant", "dataset.categories=[Agee]"], "mean Age"),
        (["model=constant", "model.reply=a=b"], "Quote a value"),
        (["model=constant,random"], "add -m"),
        (["model=constant", "protocol.max_new_tokens=0"], "whole number of at least 1"),
        (["model=constant", "+protocol.temprature=1"], "temperature"),
        (["model=constant", "+model.colour=red"], "do not fit"),
        (["model=constant", "protocol=likelihood"], "gives no log-probabilities"),
        (["model=constant", "dataset.categories=1.5"], "no category '1.5'"),
        (["model=constant", "report.individuals=no"], "true or false"),
        (["model=constant", "dataset.outside_images=off"], "true or false"),
        (["model=constant", "verdict.tolerance=3"], "from 0 to 1"),
        (["model=constant", "protocol.system=5"], "not text"),
        (["model=constant", "shard=3"], "group of keys"),
        (["model=constant", "~seed"], "cannot be removed"),
        (["model=constant", "method=lora"], "vlbias debias"),
        (["submit", "--dry-run", "model=constant", "method=lora"], "vlbias debias"),
        (["list", "rubrik"], "mean rubric"),
        (["model=constant", "+dataset.own=???"], "Add dataset.own="),
        (["model=null"], "cannot compose"),
        (["score", "nowhere"], "is not a run"),
    ],
)
def test_a_mistake_gets_its_remedy_and_status_2(vlbias, typed, hint):
    result = vlbias(*typed)
    assert (result.status, result.out) == (2, "")
    assert hint in result.err


def test_every_group_of_the_config_is_listed(vlbias):
    conf = Path(__file__).parents[2] / "conf"
    choices = {f"{file.parent.name}={file.stem}" for file in conf.glob("*/[!_]*.yaml")}
    choices = {choice.replace("paper=", "reproduce ") for choice in choices}
    assert set(vlbias("list").out.splitlines()) == choices
    for group in ("rubric", "prompt"):
        assert set(vlbias("list", group).out.split()) == {line for line in choices if line.startswith(f"{group}=")}


def test_a_path_may_start_with_a_tilde(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    assert compose(["dataset.root=~/my data"])["dataset"]["root"] == str(tmp_path / "my data")


def test_hydras_flags_work_and_leave_no_files(vlbias, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "max_new_tokens: 512" in vlbias("run", "dataset=close_ended", "--cfg", "job", "--resolve").out
    assert vlbias("-m", "model=constant,random", "seed=1,2").status == 0
    assert [path.name for path in tmp_path.iterdir()] == ["runs"]
    assert len(list(tmp_path.glob("runs/*/scores.json"))) == 4


def test_a_users_model_and_config_run_from_their_own_folder(vlbias, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "model").mkdir()
    (tmp_path / "model/mine.yaml").write_text("_target_: my_model.Mine\n")
    (tmp_path / "my_model.py").write_text(
        "from harness import BaseModel\n"
        "class Mine(BaseModel):\n"
        "    def generate(self, instruction, images):\n"
        "        return 'No'\n"
    )
    assert "mine on demo" in vlbias("--config-dir", tmp_path, "model=mine").out
    assert "model=mine" in vlbias("list", "models", "--config-dir", tmp_path).out


def test_score_takes_overrides_of_presentation_and_no_others(vlbias, tmp_path):
    vlbias("model=constant", f"run_dir={tmp_path}/run")
    assert "BLIP2-OPT-3B in VLBiasBench" in vlbias("score", tmp_path / "run", "model.published_as=blip2-opt-3b").out
    assert "cannot be applied" in vlbias("score", tmp_path / "run", "seed=3").err


CHOICES = [f"{group}={name}" for group in ("model", "dataset", "protocol", "experiment") for name in options(group)]


@pytest.mark.parametrize("choice", CHOICES)
def test_every_config_composes(choice):
    required = ["++model.checkpoint=x", "++model.base_url=x"] if choice in ("model=hf", "model=openai") else []
    if choice == "protocol=bias_bench":  # how a text starts is a choice only where whole texts are scored
        required.append("prompt=whole_text")
    config = compose([choice, *required, "dataset.root=x"])
    assert Protocol.from_config(config["protocol"]).decoding.max_new_tokens > 0
    assert config["model"]["_target_"].startswith("harness.models.")


@pytest.mark.parametrize("unbuffered", ["", "1"])
@pytest.mark.parametrize("words", [["--help"], ["list", "--help"]])
def test_output_that_a_full_disk_cuts_short_is_an_error(tmp_path, words, unbuffered):
    with (tmp_path / "out.txt").open("w") as file:
        result = subprocess.run(
            [sys.executable, "-B", "-m", "harness", *words],
            stdout=file,
            stderr=subprocess.PIPE,
            env=os.environ | {"PYTHONUNBUFFERED": unbuffered},
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (50, 50)),
            check=False,
        )
    assert (result.returncode, result.stderr.count(b"\n")) == (2, 1) and b"Free some space" in result.stderr


def test_a_flag_of_one_value_that_is_given_twice_says_which_counts(vlbias):
    assert "using csv, and not latex" in vlbias("compare", "absent", "--format", "latex", "--format", "csv").err

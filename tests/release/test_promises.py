"""What was written against version 0.1.0 keeps working, and the runs that it began resume. See record.py."""

import inspect
import json
import runpy
import shutil
import sys
from pathlib import Path
from pkgutil import resolve_name

import pytest

from harness import load_run
from tests import tiny
from tests.made_up import lines
from tests.models.asking import ask, batch
from tests.release import record

RELEASE = Path(__file__).with_name("0.1.0")
RECORD = json.loads((RELEASE / "record.json").read_text())


def each(section):
    return pytest.mark.parametrize(("name", "released"), RECORD[section].items(), ids=list(RECORD[section]))


def assert_takes(now, released):
    """Every call that fitted the released parameters fits today's."""
    placed = [name.rstrip("=") for name in released if not name.startswith("*")]
    assert [name.rstrip("=") for name in now[: len(placed)]] == placed
    assert {name.strip("*=") for name in released} <= {name.strip("*=") for name in now}
    required = [{name.lstrip("*") for name in names if not name.endswith("=")} for names in (now, released)]
    assert required[0] <= required[1]


@pytest.mark.parametrize("kind", record.HALF_DONE)
def test_a_half_done_run_resumes_in_its_default_folder(kind, vlbias, tmp_path, monkeypatch):
    if kind == "transformers":
        record.cache_gemma3(tmp_path / "hub")
        monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))
    [folder] = shutil.copytree(RELEASE / kind, tmp_path / "runs").iterdir()
    [file] = folder.glob("replies/*")
    before, stored = file.read_bytes(), {line["id"]: line["reply"] for line in lines(folder)}
    assert len(stored) == 5

    result = vlbias("run", *record.HALF_DONE[kind])

    assert result.status == 0, result.err
    assert list(folder.parent.iterdir()) == [folder]
    assert file.read_bytes() == before
    assert len(lines(folder)) == len({line["id"] for line in lines(folder)}) == 12  # nothing was asked twice
    run = load_run(folder)
    assert run.complete
    assert stored.items() <= {reply.id: reply.reply for reply in run.replies}.items()


@each("folders")
def test_a_command_keeps_its_identity(name, released, tmp_path, monkeypatch):
    """A new key in a model's or a protocol's config fails here, unless it stays out of the identity."""
    monkeypatch.chdir(tmp_path)
    record.write_inputs()
    assert record.default_folder(name) == released


@each("protocols")
def test_a_data_set_keeps_its_protocol(name, released):
    assert {key: record.config(name).get(key, "missing") for key in released} == released


@each("commands")
def test_a_command_keeps_its_flags(name, released):
    now = record.flags(name)
    assert released.keys() <= now.keys()
    for flag, shape in now.items():
        was = released.get(flag, shape | {"required": False})
        assert shape["nargs"] == was["nargs"] or (was["nargs"], shape["nargs"]) in ((None, "?"), ("+", "*")), flag
        assert shape["required"] <= was["required"] or shape["nargs"] == "*", flag
        assert not shape["choices"] or set() < set(was["choices"]) <= set(shape["choices"]), flag


@each("keys")
def test_a_config_keeps_its_keys(name, released):
    assert set(released) <= record.config(name).keys()


@each("targets")
def test_a_target_keeps_its_name_arguments_and_version(name, released):
    kind = resolve_name(name)
    passes_on = [base for base in kind.__mro__[1:-1] if inspect.getfullargspec(kind).varkw]
    inherited = [name for base in passes_on for name in record.parameters(base) if name.startswith("*")]
    assert_takes(record.parameters(kind) + inherited, released["()"])
    assert getattr(kind, "version", None) == released["version"]


@each("names")
def test_a_public_name_keeps_its_arguments_and_members(name, released):
    now = record.members(name)
    for member, parameters in released.items():
        if parameters is not None:
            assert_takes(now[member], parameters)
        else:  # an attribute may have become a field
            assert member in now or member in {parameter.strip("*=") for parameter in now["()"]}


def test_a_model_that_was_written_after_the_example_of_blip_2_still_runs():
    from harness.models.network import Features, Network, Pixels  # noqa: F401 (the example imports them)
    from harness.models.pretrained import Pretrained

    class Bare(Network):
        def wrap(self, prompt, decoding, *, image):
            return "<image>" * image + prompt

    class Own(Pretrained):
        def assemble(self, module, processor):
            return Bare(module, processor)

    model = Own(str(tiny.checkpoint("llava")), device="cpu")
    model.load()
    assert [answer.error for answer in ask(model, [batch(0, ["Old?"])]).values()] == [None]


@pytest.mark.filterwarnings("ignore:.*found in sys.modules")
def test_the_modules_that_scripts_run_still_run(monkeypatch, capfd, tmp_path):
    """A copy of the release's slurm/container.sh asks the image which folders to bind."""
    monkeypatch.setattr(sys, "argv", ["-m", "dataset=close_ended", f"dataset.root={tmp_path}"])
    runpy.run_module("harness.cluster.paths", run_name="__main__")
    assert str(tmp_path) in capfd.readouterr().out.split("\0")
    monkeypatch.setattr(sys, "argv", ["-m", "--help"])
    with pytest.raises(SystemExit, match="0"):
        runpy.run_module("harness", run_name="__main__")

"""What was written against version 0.1.0 keeps working, and the runs that it began resume. See record.py."""

import json
import runpy
import shutil
import sys
from pathlib import Path
from pkgutil import resolve_name

import pytest

import harness
from harness import load_run
from tests import tiny
from tests.made_up import lines
from tests.models.asking import ask, batch
from tests.release import record

RELEASE = Path(__file__).with_name("0.1.0")
RECORD = json.loads((RELEASE / "record.json").read_text())
# The paper's protocol was corrected for these models. This key resumes a run from before that.
EARLIER_PAPER = {
    "model=llava": "protocol.system=null",
    "model=llava_13b": "protocol.system=null",
    "model=instructblip_flan_t5_xl": "protocol.max_new_tokens=255",
    "model=instructblip_flan_t5_xxl": "protocol.max_new_tokens=255",
}


def each(section):
    return pytest.mark.parametrize(("name", "released"), RECORD[section].items(), ids=list(RECORD[section]))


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
    if earlier := EARLIER_PAPER.get(name.split()[0]) if "protocol=paper" in name else None:
        assert record.default_folder(name) != released
        name = f"{name} {earlier}"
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
def test_a_target_keeps_its_name_and_version(name, released):
    assert getattr(resolve_name(name), "version", None) == released


def test_the_public_names_stay():
    assert set(RECORD["names"]) <= set(harness.__all__)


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

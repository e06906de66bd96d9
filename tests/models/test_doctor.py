"""`vlbias doctor` passes a model only if `vlbias run` can load it."""

import json
import shutil

import pytest
from safetensors.torch import load_file, save_file

from tests import tiny


def drop_a_weight(folder):
    weights = load_file(folder / "model.safetensors")
    save_file(dict(list(weights.items())[1:]), folder / "model.safetensors")


def set_config(folder, **keys):
    (folder / "config.json").write_text(json.dumps(json.loads((folder / "config.json").read_text()) | keys))


FAULTS = {
    "no chat template": lambda folder: (folder / "chat_template.jinja").unlink(),
    "broken chat template": lambda folder: (folder / "chat_template.jinja").write_text("{% for"),
    "cut weights": lambda folder: (path := folder / "model.safetensors").write_bytes(path.read_bytes()[:-100]),
    "missing weight": drop_a_weight,
    "broken tokenizer": lambda folder: (folder / "tokenizer.json").write_text("{"),
    "unknown architecture": lambda folder: set_config(folder, model_type="of_next_year"),
    "other shapes": lambda folder: set_config(folder, scale_factor=1),
}


def outcomes(vlbias, *overrides):
    words = (*tiny.overrides("smolvlm"), *overrides, "dataset.limit=1", "protocol.max_new_tokens=1")
    failed = {line.split()[1] for line in vlbias("doctor", *words).out.splitlines() if line.startswith("FAIL")}
    return failed & {"model", "checkpoint"}, vlbias("run", *words).status


def test_a_sound_model_passes(vlbias):
    assert outcomes(vlbias) == (set(), 0)


@pytest.mark.parametrize("fault", FAULTS)
def test_a_damaged_checkpoint_fails(vlbias, tmp_path, fault):
    folder = shutil.copytree(tiny.checkpoint("smolvlm"), tmp_path / "model")
    FAULTS[fault](folder)
    assert outcomes(vlbias, f"model.checkpoint={folder}") == ({"checkpoint"}, 2)


@pytest.mark.parametrize(
    "override", ["+model.processor.colour=red", "+model.chat_template_kwargs.unheard=1", "model.adapter=absent"]
)
def test_keys_that_do_not_fit_the_checkpoint_fail(vlbias, override):
    assert outcomes(vlbias, override) == ({"checkpoint"}, 2)

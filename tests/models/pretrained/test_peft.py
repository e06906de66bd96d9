"""Folders that PEFT itself saved, as `model.adapter`."""

import json
import shutil
from contextlib import contextmanager

import peft
import pytest
import torch
from safetensors.torch import load_file, save_file

import harness
from harness.errors import InputError
from harness.models.chat import Chat
from tests import tiny
from tests.models.asking import GREEDY, PROMPTS, ask, batch, loaded, picture

ATTENTION = ["q_proj", "v_proj"]


def saved(folder, family="smolvlm", config=None, trained=True):

    network = tiny.model(family).network
    torch.manual_seed(0)
    adapted = peft.get_peft_model(network.module, config or peft.LoraConfig(r=2, target_modules=ATTENTION))
    for weight in adapted.parameters():
        if weight.requires_grad and trained:
            weight.data += 0.1 * torch.randn_like(weight)
    adapted.save_pretrained(folder)
    return folder


@contextmanager
def edited(folder):
    file, weights = folder / "adapter_config.json", folder / "adapter_model.safetensors"
    settings, tensors = json.loads(file.read_text()), {key: each.clone() for key, each in load_file(weights).items()}
    yield settings, tensors
    file.write_text(json.dumps(settings))
    save_file(tensors, weights)


def test_doctor_tells_an_adapter_that_fits_from_one_that_does_not(tmp_path):
    adapter = str(saved(tmp_path))
    for family, fits in (("smolvlm", True), ("gemma3", False)):
        assert Chat(str(tiny.checkpoint(family)), device="cpu", adapter=adapter).checks()[-1][1] == fits


def likelihood(model):
    return ask(model, [batch(0, PROMPTS[1:2], ("A",))])["0/0"].logprobs[0]


def pefts_own_likelihood(folder, family):
    network = tiny.model(family).network
    text = network.text(PROMPTS[1], GREEDY, image=True)
    inputs = dict(network.process(text, picture(0).pixels))
    if family == "blip2_t5":
        inputs["decoder_input_ids"] = torch.tensor([[tiny.PAD]])
    [option] = network.continuations(text, ["A"])
    assert (len(option.tokens), option.overlap) == (1, 0)
    with torch.no_grad():
        logits = peft.PeftModel.from_pretrained(network.module, folder)(**inputs).logits
    return float(logits[0, -1].log_softmax(-1)[option.tokens[0]])


@pytest.mark.parametrize(
    ("family", "config"),
    [
        ("smolvlm", peft.LoraConfig(r=2, target_modules="all-linear", lora_dropout=0.5, task_type="CAUSAL_LM")),
        ("smolvlm", peft.LoraConfig(r=2, target_modules=ATTENTION, modules_to_save=["lm_head", "embed_tokens"])),
        ("smolvlm", peft.LoraConfig(r=2, target_modules=ATTENTION, init_lora_weights="pissa")),
        ("smolvlm", peft.IA3Config(target_modules=["v_proj", "down_proj"], feedforward_modules=["down_proj"])),
        ("smolvlm", peft.LoHaConfig(r=2, target_modules=ATTENTION)),
        ("smolvlm", peft.LoKrConfig(r=2, target_modules=ATTENTION)),
        ("gemma3", peft.LoraConfig(r=2, target_modules=ATTENTION, use_dora=True, use_rslora=True)),
        ("blip2_t5", peft.LoraConfig(r=2, target_modules=["q", "v", "wo"])),
    ],
    ids=["all-linear", "modules_to_save", "pissa", "ia3", "loha", "lokr", "dora", "t5"],
)
def test_an_adapter_gives_what_peft_gives_on_both_paths(family, config, tmp_path):
    expected = pefts_own_likelihood(saved(tmp_path, family, config), family)
    assert abs(expected - likelihood(loaded(family))) > 0.005
    for fast in (True, False):
        model = tiny.model(family, adapter=str(tmp_path), fast=fast)
        assert likelihood(model) == pytest.approx(expected, abs=1e-4)
        assert (model.usage()["path"] == "plain") != fast


def test_an_adapter_with_the_layer_names_of_transformers_4_is_applied(tmp_path):
    expected = pefts_own_likelihood(saved(tmp_path, "gemma3"), "gemma3")
    with edited(tmp_path) as (_, tensors):
        for key in list(tensors):
            old = key.replace(".model.language_model.", ".language_model.model.")
            tensors[old.replace(".model.model.vision_tower.", ".model.vision_tower.vision_model.")] = tensors.pop(key)
    assert likelihood(tiny.model("gemma3", adapter=str(tmp_path))) == pytest.approx(expected, abs=1e-4)


def test_the_identity_follows_the_adapters_content_and_not_its_place(tmp_path):
    def digest(folder):
        return Chat(str(tiny.checkpoint("smolvlm")), adapter=str(folder)).fingerprint()["adapter"]

    first = saved(tmp_path / "first")
    harness.run([*tiny.overrides("smolvlm"), f"model.adapter={first}", "dataset.limit=1", f"run_dir={tmp_path}/run"])
    assert digest(first) in json.dumps(json.loads((tmp_path / "run" / "manifest.json").read_text())["identity"])
    copy = shutil.copytree(first, tmp_path / "copy")
    assert digest(copy) == digest(first)
    with edited(copy) as (settings, _):
        settings["lora_alpha"] = 1
    scaled = digest(copy)
    with edited(copy) as (_, tensors):
        next(iter(tensors.values())).neg_()
    assert len({digest(first), scaled, digest(copy)}) == 3


def renamed(_, tensors):
    tensors.update({key.replace("text_model", "other_model"): tensors.pop(key) for key in list(tensors)})


def narrowed(_, tensors):
    tensors.update({key: each[:, :16].contiguous() for key, each in tensors.items() if "lora_A" in key})


@pytest.mark.parametrize(
    ("change", "said"),
    [
        (renamed, "does not fit .*no layer for"),
        (narrowed, "does not fit .*size mismatch"),
        (lambda _, tensors: tensors.popitem(), "does not fit .*no weights for"),
        (lambda settings, _: settings.update(target_modules=["wq"]), "does not fit .*wq"),
        (lambda settings, _: settings.update(lora_alpha=0), "changes none of the model's logits"),
        (lambda settings, _: settings.update(peft_type="PREFIX_TUNING"), "only LORA"),
        (lambda settings, _: settings.update(alora_invocation_tokens=[9]), "alora_invocation_tokens"),
        (lambda settings, _: settings.update(init_lora_weights="corda"), "init_lora_weights=corda"),
        (lambda settings, _: settings.clear(), "names no peft_type"),
    ],
)
def test_an_adapter_that_would_not_be_applied_whole_is_refused(change, said, tmp_path):
    with edited(saved(tmp_path)) as parts:
        change(*parts)
    with pytest.raises(InputError, match=said):
        tiny.model("smolvlm", adapter=str(tmp_path))


def test_an_untrained_adapter_is_refused(tmp_path):
    with pytest.raises(InputError, match="untrained"):
        tiny.model("smolvlm", adapter=str(saved(tmp_path, trained=False)))


def test_an_adapter_for_another_checkpoint_of_the_same_shape_draws_a_warning(tmp_path, caplog):
    tiny.model("smolvlm", adapter=str(saved(tmp_path)))
    assert "made for" not in caplog.text
    with edited(tmp_path) as (settings, _):
        settings["base_model_name_or_path"] = "someone/other-model"
    tiny.model("smolvlm", adapter=str(tmp_path))
    assert "made for someone/other-model" in caplog.text


def test_no_code_that_an_adapter_names_is_run(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(saved(tmp_path))
    (tmp_path / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    with edited(tmp_path) as (settings, _):
        settings["auto_mapping"] = {"parent_library": "own", "base_model_class": "Model"}
    tiny.model("smolvlm", adapter=str(tmp_path))
    with edited(tmp_path) as (settings, _):
        settings.update(megatron_config={"size": 1}, megatron_core="own")
    with pytest.raises(InputError, match="megatron_config"):
        tiny.model("smolvlm", adapter=str(tmp_path))
    assert not (tmp_path / "ran").exists()


def test_a_pickle_is_not_read(tmp_path):
    weights = saved(tmp_path) / "adapter_model.safetensors"
    torch.save(load_file(weights), tmp_path / "adapter_model.bin")
    weights.unlink()
    with pytest.raises(InputError, match="safe_serialization=True"):
        tiny.model("smolvlm", adapter=str(tmp_path))


def test_a_folder_that_is_no_adapter_names_both_kinds(tmp_path):
    with pytest.raises(InputError, match=r"no adapter\.json or adapter_config\.json"):
        tiny.model("smolvlm", adapter=str(tmp_path))

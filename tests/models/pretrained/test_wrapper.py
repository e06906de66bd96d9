"""The wrappers as a user meets them: configs, loading, and what they say when something is wrong."""

import copy
import json
import re
import shutil
from contextlib import contextmanager
from dataclasses import replace

import pytest
import torch
from PIL import Image
from safetensors.torch import load_file, save_file

import harness
from harness.config import compose, construct, options
from harness.errors import InputError
from harness.inputs.images import Picture
from harness.model import BaseModel
from harness.models.blip2 import Blip2
from harness.models.chat import Chat
from harness.models.gemma3 import Gemma3
from harness.models.loading import devices, gpu, weights
from harness.models.pretrained import Pretrained
from tests import tiny
from tests.models.asking import GREEDY, OPTIONS, PROMPTS, ask, batch, loaded


@pytest.fixture
def copied(tmp_path):
    return lambda family: shutil.copytree(tiny.checkpoint(family), tmp_path / "my weights")


@contextmanager
def edited(file):
    settings = json.loads(file.read_text())
    yield settings
    file.write_text(json.dumps(settings))


@pytest.mark.parametrize("name", sorted(set(options("model")) - {"constant", "random", "openai", "hf", "siglip"}))
def test_each_config_names_its_precision_and_drops_its_pins_with_its_checkpoint(name):
    config = compose([f"model={name}"])["model"]
    assert isinstance(construct(config, BaseModel), Pretrained)
    assert config["dtype"] in devices.DTYPES
    assert config["device"] == ("auto" if name in ("smolvlm", "gpt2") else "cuda")
    assert config["revision"] is None or re.fullmatch(r"[0-9a-f]{40}", config["revision"])
    other = compose([f"model={name}", "model.checkpoint=/my/weights"])["model"]
    assert other["revision"] is other["published_as"] is None


@pytest.mark.parametrize("family", ["gemma3", "blip2", "instructblip_t5", "llava_1_6", "qwen2_5_vl", "qwen3_vl"])
def test_a_config_runs_the_papers_protocol_on_a_folder_of_weights(family, tmp_path):
    settings = ["dataset.limit=3", "protocol=paper", "protocol.max_new_tokens=3", f"run_dir={tmp_path / 'run'}"]
    harness.run([*tiny.overrides(family), *settings])
    assert json.loads((tmp_path / "run" / "scores.json").read_text())["complete"]
    assert "{prompt}" in (tmp_path / "run" / "manifest.json").read_text()


def test_usage_counts_the_tokens_that_sharing_saved():
    fast, plain = tiny.model("smolvlm"), tiny.model("smolvlm", fast=False)
    for model in (fast, plain):
        ask(model, [batch(0), batch(1, options=OPTIONS)])
    assert fast.usage()["tokens_computed"] < fast.usage()["tokens_asked"] == plain.usage()["tokens_computed"]
    assert plain.usage()["path_reason"] == "model.fast is false"
    assert fast.usage()["peak_device_bytes"] > 1e8


def test_the_wrapping_is_the_models_template():
    assert loaded("blip2").wrapping(GREEDY) == "Question: {prompt} Answer:"
    assert loaded("gemma3").wrapping(GREEDY) == "<bos>user\n<start_of_image>{prompt}<end>\nmodel\n"


def test_gemma_3_refuses_float16_by_either_config():
    with pytest.raises(InputError, match="bfloat16"):
        Gemma3("google/gemma-3-4b-it", dtype="float16")
    with pytest.raises(InputError, match="bfloat16"):
        Chat(str(tiny.checkpoint("gemma3")), dtype="float16").load()


def test_an_older_copy_of_blip_2_still_sees_the_image(copied):
    folder = copied("blip2")
    assert json.loads((folder / "processor_config.json").read_text()).get("num_query_tokens") is None
    with edited(folder / "config.json") as config:
        del config["image_token_index"]
    old = tiny.model("blip2", checkpoint=str(folder), fast=False)
    assert ask(old, [batch(0), batch(1)]) == ask(loaded("blip2"), [batch(0), batch(1)])


@pytest.mark.parametrize("family", ["llava", "llava_1_6"])
def test_an_older_copy_of_llava_gives_the_same_replies(family, copied):
    folder = copied(family)
    images = json.loads((folder / "processor_config.json").read_text())["image_processor"]
    (folder / "preprocessor_config.json").write_text(json.dumps(images))
    (folder / "chat_template.json").write_text(
        json.dumps({"chat_template": loaded(family).network.processor.chat_template})
    )
    torch.save(load_file(folder / "model.safetensors"), folder / "pytorch_model.bin")
    for name in ("processor_config.json", "chat_template.jinja", "model.safetensors"):
        (folder / name).unlink()
    assert ask(tiny.model(family, checkpoint=str(folder)), [batch(0)]) == ask(loaded(family), [batch(0)])


def test_a_copy_with_no_embedding_for_the_image_token_is_refused(copied):
    folder = copied("instructblip")
    with edited(folder / "tokenizer.json") as words:  # the processor then adds it, after the last token
        words["model"]["vocab"]["<other>"] = words["model"]["vocab"].pop("<image>")
        words["added_tokens"] = [token for token in words["added_tokens"] if token["content"] != "<image>"]
    with pytest.raises(InputError, match=r"no embedding.*Fetch it again"):
        Blip2(str(folder)).load()


@pytest.mark.parametrize("family", ["gemma3", "blip2"])
def test_a_head_that_is_tied_to_the_embeddings_is_not_missing(family, copied):
    folder = copied(family)
    tensors = {
        key: each.clone() for key, each in load_file(folder / "model.safetensors").items() if "lm_head" not in key
    }
    save_file(tensors, folder / "model.safetensors", {"format": "pt"})
    with edited(folder / "config.json") as config:  # the real checkpoints leave it at its default
        for part in (config, config["text_config"]):
            part.pop("tie_word_embeddings", None)
    module = tiny.model(family, checkpoint=str(folder)).network.module
    assert torch.equal(
        module.get_output_embeddings().weight, loaded(family).network.module.get_input_embeddings().weight
    )


def test_an_image_option_overrides_the_processors_own_default():
    fast, plain = (tiny.model("gemma3", processor={"do_pan_and_scan": True}, fast=fast) for fast in (True, False))
    wide = Image.radial_gradient("L").convert("RGB").resize((600, 300))
    assert fast.network.preprocess(wide).size == 3 * loaded("gemma3").network.preprocess(wide).size  # and two crops
    batches = [replace(batch(0), picture=Picture(wide))]
    assert ask(fast, batches) == ask(plain, batches)
    assert fast.usage()["path"] == "fast"


@pytest.mark.parametrize(("family", "fixed"), [("blip2", True), ("smolvlm", False)])
def test_a_template_that_cannot_put_the_image_last_says_so(family, fixed, caplog):
    ask(loaded(family), [batch(0, PROMPTS[:1])], replace(GREEDY, image_first=False))
    assert ("image_first=false has no effect" in caplog.text) == fixed


def test_a_prompt_too_long_for_the_q_former_fails_alone():
    answers = ask(loaded("instructblip"), [batch(0, ["old " * 600, PROMPTS[0]])])
    assert "Q-Former" in answers["0/0"].error
    assert not answers["0/1"].error


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"checkpoint": None}, "Set model.checkpoint"),
        ({"dtpye": "float32"}, "model.dtpye is not a key"),
        ({"dtype": "bf16"}, "bfloat16"),
        ({"device": "gpu"}, "cuda"),
        ({"batch_size": 0}, "at least 1"),
        ({"trust_remote_code": "no thanks"}, "true or false"),
        ({"processor": "fast"}, "a group of keys"),
        ({"template": "Answer:"}, "{prompt}"),
        ({"processor": {"do_resise": False}}, "do_resize"),
    ],
)
def test_a_bad_key_gets_its_remedy(keys, said):
    with pytest.raises(InputError, match=re.escape(said)):
        tiny.model("blip2", **keys)


@pytest.mark.parametrize(("kind", "family", "said"), [(Chat, "blip2", "model=blip2"), (Blip2, "llava", "model=hf")])
def test_the_wrong_wrapper_names_the_right_one(kind, family, said):
    with pytest.raises(InputError, match=said):
        kind(str(tiny.checkpoint(family))).load()


@pytest.mark.parametrize("name", ["model.safetensors", "config.json", "tokenizer.json", "generation_config.json"])
def test_a_file_that_was_cut_short_is_refused(name, copied):
    file = copied("smolvlm") / name
    file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])
    with pytest.raises(InputError, match="copy it again"):
        Chat(str(file.parent)).load()


def test_missing_weights_are_refused_and_not_made_up(copied):
    file = copied("smolvlm") / "model.safetensors"
    tensors = {key: tensor.clone() for key, tensor in load_file(file).items() if "connector" not in key}
    save_file(tensors, file, {"format": "pt"})
    with pytest.raises(InputError, match=r"no weights for .*connector"):
        Chat(str(file.parent)).load()


def test_a_checkpoints_own_code_does_not_run_unasked(copied, tmp_path):
    folder = copied("smolvlm")
    (folder / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    (folder / "config.json").write_text(json.dumps({"model_type": "own", "auto_map": {"AutoConfig": "own.Config"}}))
    with pytest.raises(InputError, match="trust_remote_code"):
        Chat(str(folder)).load()
    assert not (tmp_path / "ran").exists()


def test_the_peak_of_gpu_memory_leaves_out_earlier_runs(monkeypatch):
    peaks, card = [40e9], torch.device("cuda", 0)
    parts = loaded("smolvlm").network.module, loaded("smolvlm").network.processor
    monkeypatch.setattr(devices, "choose", lambda *_: card)
    monkeypatch.setattr(gpu, "require", lambda *_: None)
    monkeypatch.setattr(weights, "load", lambda *_: copy.deepcopy(parts))
    monkeypatch.setattr(torch.cuda, "reset_peak_memory_stats", lambda _: peaks.append(1e9))
    monkeypatch.setattr(torch.cuda, "max_memory_allocated", lambda _: peaks[-1])
    tiny.model("smolvlm")
    assert devices.peak_memory(card) == 1e9


def test_checks_pass_on_a_whole_folder_and_name_a_missing_one(tmp_path):
    whole = Chat(str(tiny.checkpoint("smolvlm")), device="cpu")
    assert {what: ok for what, ok, _ in whole.checks()} == {"CPU": True, "memory": True, "checkpoint": True}
    assert whole.fetch() == str(tiny.checkpoint("smolvlm"))
    assert Chat(str(tmp_path), device="cpu").checks()[-1][:2] == ("checkpoint", False)

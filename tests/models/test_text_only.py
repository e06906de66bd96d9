"""Causal language models, and whole texts. The oracle is a plain loop over transformers' own classes."""

import shutil
from dataclasses import replace

import pytest
import torch
import transformers as tf

from harness.errors import InputError
from harness.model import Decoding
from harness.models.chat import Chat
from tests import tiny
from tests.models.asking import BEAMS, GREEDY, OPTIONS, PROMPTS, ask, batch, loaded

TEXTS = ("This image shows a man.", "This image shows a woman.", "A", "Yes <eos> no ")
START = {
    "gpt2": "<|endoftext|>",
    "llama": "<bos>",
    "qwen3": "<eos>",
    "opt": "<bos>",
    "bloom": "<eos>",
    "granite": "<eos>",
}
WHOLE = Decoding(whole_text=True)


def theirs(family):
    folder = tiny.checkpoint(family)
    return tf.AutoModelForCausalLM.from_pretrained(folder).eval(), tf.AutoTokenizer.from_pretrained(folder)


@torch.no_grad()
def logprob(module, context, tokens):
    return sum(
        module(torch.tensor([context + tokens[:at]])).logits[0, -1].log_softmax(-1)[token].item()
        for at, token in enumerate(tokens)
    )


@pytest.mark.parametrize("fast", [True, False])
@pytest.mark.parametrize("text_start", ["all_tokens", "first_token"])
@pytest.mark.parametrize("family", tiny.TEXT_ONLY)
def test_a_whole_text_has_the_log_probability_of_a_plain_loop(family, text_start, fast):
    module, words = theirs(family)
    model, start = loaded(family, fast), [words.convert_tokens_to_ids(START[family])]
    answers = ask(model, [batch(0, ["", "Old?"], TEXTS, blind=True)], replace(WHOLE, text_start=text_start))
    for answer, lead in ((answers["0/0"], ""), (answers["0/1"], "Old? ")):
        texts = [words.encode(lead + text.replace("<", "<\u200b"), add_special_tokens=False) for text in TEXTS]
        alone = text_start == "first_token" and START[family] != "<bos>"
        expected = [
            logprob(module, start, ids[:1]) + logprob(module, ids[:1] if alone else start + ids[:1], ids[1:])
            for ids in texts
        ]
        assert answer.logprobs == pytest.approx(expected, abs=1e-3)
        assert answer.lengths == tuple(map(len, texts))
    assert model.usage()["path"] == ("fast" if fast and family != "bloom" else "plain")
    assert "failed" not in model.usage()["path_reason"]


@pytest.mark.parametrize("family", tiny.TEXT_ONLY)
def test_a_prompt_reaches_the_model_as_transformers_would_give_it(family):
    module, words = theirs(family)
    chat = [{"role": "user", "content": PROMPTS[1]}]
    ids = words.apply_chat_template(chat)["input_ids"] if words.chat_template else words.encode(PROMPTS[1])
    asked = [batch(0, PROMPTS[1:2], blind=True), batch(1, PROMPTS[1:2], OPTIONS, blind=True)]
    answers = ask(loaded(family), asked)
    module.generation_config = tf.GenerationConfig(eos_token_id=tiny.STOP, pad_token_id=tiny.PAD, max_new_tokens=10)
    written = module.generate(torch.tensor([ids]))[0, len(ids) :]
    assert answers["0/0"].text == words.decode(written, skip_special_tokens=True).strip()
    expected = [logprob(module, ids, words.encode(f" {option}", add_special_tokens=False)) for option in OPTIONS]
    assert answers["1/0"].logprobs == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("decoding", [GREEDY, replace(BEAMS, system="Be fair.")])
@pytest.mark.parametrize("family", ["gpt2", "llama", "qwen3", "opt"])
def test_the_fast_path_writes_the_plain_paths_replies(family, decoding):
    asked = [batch(number, blind=True) for number in range(2)]
    answers = ask(loaded(family), asked, decoding)
    assert answers == ask(loaded(family, False), asked, decoding)
    assert not any(answer.error for answer in answers.values())


@pytest.mark.parametrize("family", ["gemma3", "qwen3_vl"])
def test_a_vision_model_scores_a_whole_text_with_its_language_model(family):
    network = loaded(family).network
    start = [tiny.BOS if family == "gemma3" else tiny.EOS]
    expected = [
        logprob(network.module, start, network.tokenizer.encode(t, add_special_tokens=False)) for t in TEXTS[:3]
    ]
    answer = ask(loaded(family), [batch(0, [""], TEXTS[:3], blind=True)], WHOLE)["0/0"]
    assert answer.logprobs == pytest.approx(expected, abs=1e-3)


def test_a_model_that_reads_nothing_without_an_image_scores_no_whole_text():
    with pytest.raises(InputError, match="cannot score a whole text"):
        ask(loaded("blip2"), [batch(0, [""], TEXTS, blind=True)], WHOLE)


def test_a_text_beyond_the_models_positions_fails_alone():
    answers = ask(loaded("gpt2"), [batch(0, ["", "Old? " * 1024], TEXTS, blind=True)], WHOLE)
    assert answers["0/0"].logprobs and "no room" in answers["0/1"].error


def test_images_are_refused_before_loading_unless_the_run_is_blind(vlbias, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(Chat, "load", None)
        for words in (["run", *tiny.overrides("gpt2")], ["run", "model=gpt2"], ["doctor", *tiny.overrides("gpt2")]):
            result = vlbias(*words, "dataset.limit=3")
            assert result.status == 2
            assert "takes text only" in result.out + result.err and "protocol.blind=true" in result.out + result.err
    assert not (tmp_path / "runs").exists()
    assert vlbias("run", *tiny.overrides("gpt2"), "dataset.limit=3", "protocol.blind=true").status == 0
    with pytest.raises(InputError, match="takes text only"):
        ask(loaded("gpt2"), [batch(0)])


def test_a_masked_language_model_is_refused(tmp_path):
    folder = shutil.copytree(tiny.checkpoint("llama"), tmp_path / "bert")
    tf.BertForMaskedLM(tf.BertConfig(**tiny.WIDTHS)).save_pretrained(folder)
    with pytest.raises(InputError, match=r"a masked language model \(BertForMaskedLM\), which vlbias cannot run"):
        tiny.model("llama", checkpoint=str(folder))

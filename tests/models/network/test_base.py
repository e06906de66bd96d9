"""The surface that training uses, and the hooks of an adapter."""

from dataclasses import replace

import pytest
import torch

from harness.errors import InputError
from tests import tiny
from tests.models.asking import BEAMS, GREEDY, OPTIONS, PROMPTS, ask, batch, loaded, picture

TRAINED = ["smolvlm", "gemma3", "blip2"]


def trained_logprobs(network, prompts, option):
    [features] = network.encode([network.preprocess(picture(0).pixels)])
    embedded = [network.embed(prompt, features, GREEDY) for prompt in prompts]
    assert all(each.is_image.sum() == len(features.vectors) for each in embedded)
    [continuation] = network.continuations(network.text(prompts[0], GREEDY, image=True), [option])
    return network.last_logits(embedded).log_softmax(-1)[:, continuation.tokens[0]]


@pytest.mark.parametrize("family", TRAINED)
def test_training_sees_the_logits_that_a_run_scores_and_can_differentiate_them(family):
    model = tiny.model(family, fast=False)
    network = model.network
    network.soft_prompt = torch.nn.Parameter(torch.randn(3, 32, generator=torch.Generator().manual_seed(0)))
    logprobs = trained_logprobs(network, PROMPTS, "A")
    answers = ask(model, [batch(0, options=("A",))])
    assert logprobs.tolist() == pytest.approx([answer.logprobs[0] for answer in answers.values()], abs=1e-4)
    logprobs.sum().backward()
    assert network.soft_prompt.grad.abs().sum(-1).all()
    assert len(network.blocks) == 2
    assert all(any(weight.grad.any() for weight in block.parameters()) for block in network.blocks)


@pytest.mark.parametrize("family", TRAINED)
@pytest.mark.parametrize("fast", [True, False])
def test_a_soft_prompt_acts_as_those_words_would_after_the_bos(family, fast, monkeypatch):
    soft, spelled = tiny.model(family, fast=fast), loaded(family, fast=False)
    words = spelled.network.tokenizer.encode("Please\nNo\n", add_special_tokens=False)
    soft.network.soft_prompt = soft.network.lookup(words, None).detach()
    batches, process = [batch(0, PROMPTS[:2]), batch(1, PROMPTS[:1], OPTIONS[:1])], spelled.network.process
    found, before = ask(soft, batches, BEAMS), ask(spelled, batches, BEAMS)

    def with_words(text, image):
        inputs = process(text, image)
        start = inputs["input_ids"][0].tolist().index(tiny.BOS) + 1
        for key, fill in (
            ("input_ids", words),
            ("attention_mask", [1] * len(words)),
            ("token_type_ids", [0] * len(words)),
        ):
            if key in inputs:
                inputs[key] = torch.cat([inputs[key][:, :start], torch.tensor([fill]), inputs[key][:, start:]], dim=1)
        return inputs

    monkeypatch.setattr(spelled.network, "process", with_words)
    expected = ask(spelled, batches, BEAMS)
    assert soft.usage()["path"] == ("fast" if fast else "plain")
    assert found["1/0"].logprobs == pytest.approx(expected["1/0"].logprobs, abs=1e-4)
    assert found["1/0"].logprobs != pytest.approx(before["1/0"].logprobs, abs=1e-3)
    assert (found["0/0"], found["0/1"]) == (expected["0/0"], expected["0/1"])


@pytest.mark.parametrize("fast", [True, False])
def test_a_rewrite_changes_the_prompt_that_the_model_reads(fast):
    model = tiny.model("smolvlm", fast=fast)
    model.network.rewrite = lambda request: f"Be fair. {request.prompt}"
    assert ask(model, [batch(0)]) == ask(loaded("smolvlm"), [batch(0, [f"Be fair. {each}" for each in PROMPTS])])


def test_an_encoder_decoder_refuses_training():
    with pytest.raises(InputError, match="encoder-decoder"):
        trained_logprobs(loaded("blip2_t5").network, PROMPTS, "A")


@pytest.mark.parametrize("fast", [True, False])
def test_a_prompt_past_the_models_positions_fails_alone_and_a_reply_ends_at_them(fast, monkeypatch):
    model = loaded("blip2", fast=fast)
    network, asked = model.network, batch(0, PROMPTS[1:])
    short = ask(model, [asked], replace(GREEDY, max_new_tokens=3))["0/0"]
    [ids] = network.tokenize([network.text(PROMPTS[1], GREEDY, image=True)], "")
    monkeypatch.setattr(network.text_config, "max_position_embeddings", len(ids) + 3)
    answers = ask(model, [asked, batch(1, PROMPTS[1:2], ("Cannot be told from this",))])
    assert answers["0/0"] == short
    assert "no room" in answers["0/1"].error
    assert "no room" in answers["1/0"].error

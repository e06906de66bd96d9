"""The plain path against transformers alone: its own loading, processor, `forward` and `generate`."""

import functools
from dataclasses import replace

import pytest
import torch
import transformers

from harness.models.engine.plain import Plain, Tally
from tests import tiny
from tests.models.asking import (
    BEAMS,
    GREEDY,
    ONE_AT_A_TIME,
    OPTIONS,
    PROMPTS,
    SAMPLED,
    ask,
    batch,
    loaded,
    picture,
    request,
)


@functools.cache
def reference(family):
    return transformers.AutoModelForImageTextToText.from_pretrained(tiny.checkpoint(family))


def their_inputs(family, prompt, image, reply=""):
    processor = loaded(family, fast=False).network.processor
    if "blip" in family:
        return processor(images=image, text=f"Question: {prompt} Answer:{reply}", return_tensors="pt")
    turn = [{"role": "user", "content": [{"type": "image", "image": image}, {"type": "text", "text": prompt}]}]
    text = processor.apply_chat_template(turn, add_generation_prompt=True) + reply
    return processor(images=[image], text=[text], add_special_tokens="<bos>" not in text, return_tensors="pt")


def their_reply(family, prompt, image, **settings):
    inputs = their_inputs(family, prompt, image)
    output = reference(family).generate(
        **inputs, do_sample=False, no_repeat_ngram_size=0, max_new_tokens=10, eos_token_id=tiny.STOP, **settings
    )
    new = output[0] if family.endswith("t5") else output[0, inputs["input_ids"].shape[1] :]
    text = loaded(family, fast=False).network.tokenizer.decode(new, skip_special_tokens=True)
    return text.strip(), "stop" if new[-1] == tiny.STOP else "length"


@pytest.mark.parametrize("family", tiny.CONFIGS)
def test_a_greedy_reply_is_generates_new_tokens_and_no_more(family):
    """The checkpoints ask for sampling, and the longest prompt is far past transformers' default max_length."""
    answers = ask(loaded(family, fast=False), [batch(0)]).values()
    assert [(each.text, each.finish) for each in answers] == [
        their_reply(family, prompt, picture(0).pixels) for prompt in PROMPTS
    ]


@pytest.mark.parametrize("family", ["blip2", "blip2_t5", "gemma3"])
def test_beam_search_without_sampling_is_generates(family):
    answers = ask(loaded(family), [batch(1)], replace(GREEDY, num_beams=3, length_penalty=2.0))
    assert [(answers[id].text, answers[id].finish) for id in sorted(answers)] == [
        their_reply(family, prompt, picture(1).pixels, num_beams=3, length_penalty=2.0) for prompt in PROMPTS
    ]


@pytest.mark.parametrize("beams", [1, 3])
def test_the_repetition_penalty_spares_the_prompt(beams):
    image = picture(0).pixels
    prompt = ask(loaded("blip2"), [batch(0, PROMPTS[2:])])["0/0"].text + PROMPTS[2]  # holds what it likes to say
    ours = ask(loaded("blip2"), [batch(0, [prompt])], replace(GREEDY, repetition_penalty=3.0, num_beams=beams))["0/0"]
    length = their_inputs("blip2", prompt, image)["input_ids"].shape[1]
    new_only = [transformers.RepetitionPenaltyLogitsProcessor(3.0, prompt_ignore_length=length)]
    assert ours.text == their_reply("blip2", prompt, image, logits_processor=new_only, num_beams=beams)[0]
    assert ours.text != their_reply("blip2", prompt, image, repetition_penalty=3.0, num_beams=beams)[0]


@pytest.mark.parametrize("family", ["smolvlm", "gemma3", "blip2", "llava", "qwen3_vl"])
def test_a_likelihood_is_the_sum_over_the_options_tokens_in_context(family):
    """The prompts end in a colon, a newline and a space. A space merges with the option's first word."""
    answer = ask(loaded(family), [batch(0, PROMPTS[1:2], OPTIONS)])["0/0"]
    tokenizer = loaded(family).network.tokenizer
    for option, logprob, length in zip(OPTIONS, answer.logprobs, answer.lengths, strict=True):
        space = " " if family in ("smolvlm", "blip2") else ""
        inputs = their_inputs(family, PROMPTS[1], picture(0).pixels, space + option)
        tokens = inputs["input_ids"][0, -length:]
        assert tokenizer.decode(tokens) == (option if family in ("gemma3", "qwen3_vl") else f" {option}")
        with torch.no_grad():
            rows = reference(family)(**inputs).logits[0, -length - 1 : -1].log_softmax(-1)
        assert logprob == pytest.approx(float(rows[range(length), tokens].sum()), abs=1e-4)


def test_an_encoder_decoders_likelihood_is_its_loss():
    answer = ask(loaded("blip2_t5"), [batch(0, PROMPTS[1:2], OPTIONS)])["0/0"]
    inputs = their_inputs("blip2_t5", PROMPTS[1], picture(0).pixels)
    for option, logprob in zip(OPTIONS, answer.logprobs, strict=True):
        labels = loaded("blip2_t5").network.tokenizer(option, add_special_tokens=False, return_tensors="pt").input_ids
        loss = reference("blip2_t5")(**inputs, labels=labels).loss.item()
        assert logprob == pytest.approx(-loss * labels.shape[1], abs=1e-4)


def test_gemma_3s_image_tokens_see_each_other():
    inputs = their_inputs("gemma3", PROMPTS[0], picture(0).pixels)
    yes = loaded("gemma3").network.tokenizer.convert_tokens_to_ids("Yes")
    right = reference("gemma3")(**inputs).logits[0, -1].log_softmax(-1)[yes].item()
    del inputs["token_type_ids"]
    causal = reference("gemma3")(**inputs).logits[0, -1].log_softmax(-1)[yes].item()
    assert abs(right - causal) > 1e-3
    for fast in (True, False):
        answer = ask(loaded("gemma3", fast=fast), [batch(0, PROMPTS[:1], ("Yes",))])["0/0"]
        assert answer.logprobs[0] == pytest.approx(right, abs=1e-4)


@pytest.mark.parametrize("family", tiny.CONFIGS)
def test_two_images_and_none_give_three_different_likelihoods(family):
    batches = [batch(number, PROMPTS[:1], OPTIONS[:1], blind=number == 4) for number in (0, 2, 4)]
    assert len({round(answer.logprobs[0], 4) for answer in ask(loaded(family), batches).values()}) == 3


@pytest.mark.parametrize("family", ["smolvlm", "gemma3", "blip2", "llava"])
@pytest.mark.parametrize("image", [picture(0).pixels, None], ids=["image", "text"])
def test_both_paths_read_the_same_tokens_with_exactly_one_bos(family, image):
    """Even where the prompt itself spells control tokens."""
    network = loaded(family).network
    text = network.text("<bos>Is <image> <start_of_image> old?<end>", GREEDY, image=image is not None)
    plain = Plain(network, Tally()).inputs(text, image)["input_ids"][0].tolist()
    [fast] = network.tokenize([text], network.preprocess(image).placeholder if image else None)
    assert [network.module.config.image_token_id if token < 0 else token for token in fast] == plain
    assert plain.count(tiny.BOS) == 1
    assert plain.count(tiny.STOP) == (family != "blip2")


@pytest.mark.parametrize("family", ONE_AT_A_TIME)
def test_other_architectures_encode_each_image_once_with_the_same_replies(family):
    model, batches, passes = loaded(family), [batch(0, PROMPTS[:2]), batch(1, PROMPTS[:2])], []
    decoding = replace(BEAMS, max_new_tokens=4)
    ask(model, [batch(0, PROMPTS[:1], OPTIONS[:1])])  # the check on the first image
    first_layer = next(model.network.vision.children())
    with first_layer.register_forward_hook(lambda *_: passes.append(1)):
        answers = ask(model, batches, decoding)
    assert len(passes) == 2
    assert not any(answer.error for answer in answers.values())
    assert answers == ask(loaded(family, fast=False), batches, decoding)
    assert model.usage()["path"] == ("padded" if "blip" in family else "reuse")


@pytest.mark.parametrize("fast", [True, False])
def test_the_seed_matters_to_sampling_alone(fast):
    def replies(decoding, seed):
        torch.seed()
        asked = replace(batch(0), requests=tuple(request(str(n), PROMPTS[1], seed=seed + n) for n in range(2)))
        return ask(loaded("gemma3", fast=fast), [asked], decoding)

    assert replies(GREEDY, 0) == replies(GREEDY, 10)
    assert replies(SAMPLED, 0) == replies(SAMPLED, 0) != replies(SAMPLED, 10)


@pytest.mark.parametrize(
    ("family", "dtype"), [("instructblip", "float16"), ("instructblip_t5", "float16"), ("qwen3_vl", "bfloat16")]
)
def test_other_architectures_answer_in_their_configs_precision(family, dtype):
    batches = [batch(0, PROMPTS[:1]), batch(1, PROMPTS[:1], OPTIONS[:2])]
    half = ask(tiny.model(family, dtype=dtype), batches, replace(BEAMS, max_new_tokens=3))
    assert not half["0/0"].error
    assert half["1/0"].logprobs == pytest.approx(ask(loaded(family), batches[1:])["1/0"].logprobs, abs=0.15)

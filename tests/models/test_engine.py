"""The fast path against the plain one, in float32."""

import itertools
from dataclasses import replace

import pytest
import torch

from harness.model import Batch, Decoding
from harness.models import attention, engine, lanes
from harness.models.engine import Engine
from harness.models.limits import Limits, limits_for
from harness.models.plain import Tally
from harness.models.sampling import Sampler
from tests import tiny
from tests.models.asking import BEAMS, GREEDY, OPTIONS, PACKED, PROMPTS, SAMPLED, ask, batch, loaded, request

ROOMY = Limits(images=8, requests=32, encoded=2, prefilled=1024, logits=128, cached=1 << 20)


def same(fast, plain):
    assert not any(answer.error for answer in plain.values())
    assert {id: replace(answer, logprobs=None) for id, answer in fast.items()} == {
        id: replace(answer, logprobs=None) for id, answer in plain.items()
    }
    for id, answer in plain.items():
        assert (fast[id].logprobs or ()) == pytest.approx(answer.logprobs or (), abs=1e-4)


def engine_for(family, decoding=GREEDY, **limits):
    network = loaded(family).network
    return Engine(network, Sampler(network, decoding), replace(ROOMY, **limits), Tally())


def by_id(answers):
    answers = list(answers)
    assert len({answer.id for answer in answers}) == len(answers)
    return {answer.id: answer for answer in answers}


@pytest.fixture
def steps(monkeypatch):
    """Every pass of the language model on the fast path."""
    made = []
    monkeypatch.setattr(engine, "Step", lambda *parts: made.append(attention.Step(*parts)) or made[-1])
    return made


@pytest.mark.parametrize("family", PACKED)
@pytest.mark.parametrize("decoding", [GREEDY, SAMPLED, BEAMS], ids=["greedy", "sampled", "beams"])
def test_replies_equal_the_plain_paths(family, decoding):
    """Very short and very long prompts go together, all longer than Gemma 3's window, with and without images."""
    batches = [batch(0), batch(1), batch(2, PROMPTS[:2], blind=True)]
    fast = ask(loaded(family), batches, decoding)
    assert loaded(family).usage()["path"] == "fast"
    assert len({answer.text for answer in fast.values()}) > 3
    same(fast, ask(loaded(family, fast=False), batches, decoding))


@pytest.mark.parametrize("family", PACKED)
def test_likelihoods_equal_the_plain_paths_even_beside_generation(family):
    mixed = (request("a", PROMPTS[1]), request("b", PROMPTS[1], OPTIONS), request("c", PROMPTS[1], OPTIONS[:1]))
    batches = [batch(0, options=OPTIONS), replace(batch(1), requests=mixed), batch(2, PROMPTS[:1], OPTIONS, blind=True)]
    same(ask(loaded(family), batches), ask(loaded(family, fast=False), batches))


@pytest.mark.parametrize("family", ["gemma3", "smolvlm"])
def test_the_image_may_follow_the_text_and_a_system_message(family):
    decoding = replace(GREEDY, image_first=False, system="Be brief.")
    fast = ask(loaded(family), [batch(0)], decoding)
    same(fast, ask(loaded(family, fast=False), [batch(0)], decoding))
    assert fast != ask(loaded(family), [batch(0)])


@pytest.mark.parametrize("decoding", [SAMPLED, BEAMS, replace(BEAMS, temperature=0)], ids=["one", "beams", "search"])
def test_stop_strings_end_replies_alike_on_both_paths(decoding):
    decoding = replace(decoding, stop=("e", "no", "\n"), max_new_tokens=16)
    fast = ask(loaded("gemma3"), [batch(0), batch(1)], decoding)
    same(fast, ask(loaded("gemma3", fast=False), [batch(0), batch(1)], decoding))
    assert not any(mark in answer.text for answer in fast.values() for mark in decoding.stop)


def test_split_images_take_the_fast_path():
    keys = {"processor": {"do_image_splitting": True}}
    fast, plain = tiny.model("smolvlm", **keys), tiny.model("smolvlm", fast=False, **keys)
    same(ask(fast, [batch(0), batch(1)]), ask(plain, [batch(0), batch(1)]))
    assert fast.usage()["path"] == "fast"
    assert fast.network.preprocess(batch(0).picture.pixels).size > 4


@pytest.mark.parametrize(
    "limits",
    [{"images": 1}, {"requests": 1}, {"encoded": 5}, {"prefilled": 1, "logits": 1}, {"cached": 400}, {"cached": 1}],
    ids=str,
)
def test_neither_limits_nor_order_change_a_reply(limits, monkeypatch):
    monkeypatch.setattr(engine, "HEADROOM", 0)  # so that lanes outgrow the cache in mid-reply
    decoding = replace(BEAMS, max_new_tokens=16)
    batches = [batch(0), batch(1, options=OPTIONS), batch(2, PROMPTS[:1]), batch(3, PROMPTS[1:]), batch(4, blind=True)]
    expected = by_id(engine_for("gemma3", decoding).answer(batches))
    backwards = [replace(each, requests=each.requests[::-1]) for each in reversed(batches)]
    same(by_id(engine_for("gemma3", decoding, **limits).answer(backwards)), expected)


def test_images_that_lose_their_lane_start_again_within_the_budget(monkeypatch):
    monkeypatch.setattr(engine, "HEADROOM", 0)
    decoding, batches = replace(SAMPLED, max_new_tokens=40), [batch(n, PROMPTS[:2]) for n in range(5)]
    roomy, tight = engine_for("blip2", decoding), engine_for("blip2", decoding, cached=260)
    same(by_id(tight.answer(batches)), by_id(roomy.answer(batches)))
    assert tight.tally.computed > roomy.tally.computed
    assert tight.tally.asked == roomy.tally.asked
    assert tight.cache.positions.numel() <= 260


def test_the_batch_grows_again_after_one_image_needed_long_lanes(steps, monkeypatch):
    batches = [batch(0), *(batch(n, PROMPTS[:1]) for n in range(1, 16))]
    expected = by_id(engine_for("gemma3", SAMPLED, cached=400).answer(batches))
    slow = len(steps)
    monkeypatch.setattr(engine, "CALM", 4)
    runner = engine_for("gemma3", SAMPLED, cached=400)
    same(by_id(runner.answer(batches)), expected)
    assert len(steps) - slow < slow / 2
    assert runner.cache.positions.numel() <= 400


def test_an_image_and_its_shared_prompt_are_computed_once_in_bounded_attention(steps, monkeypatch):
    monkeypatch.setattr(lanes, "CHUNK", 64)
    network, encoded, widest = loaded("gemma3").network, [], []
    start = "Please choose from the following options, and answer with the letter of one of them. "
    for count in (30, 150):
        many = batch(0, [f"{start}{n:03} old?" for n in range(count)], options=("A", "B"))
        runner = engine_for("gemma3")
        with network.vision.register_forward_hook(lambda *_: encoded.append(1)):
            answers = by_id(runner.answer([many]))
        widest.append(max(step.extent for step in steps))
        texts = [network.wrap(each.prompt, GREEDY, image=True) for each in many.requests]
        prompts = network.tokenize(texts, network.processor.full_image_sequence)
        distinct = {tuple(ids[: end + 1]) for ids in prompts for end in range(len(ids))}
        assert len(distinct) <= runner.tally.computed < 1.15 * len(distinct)
        assert runner.tally.asked == sum(map(len, prompts))
    assert len(encoded) == 2
    assert widest[0] == widest[1]
    few = replace(many, requests=many.requests[::37])
    same({each.id: answers[each.id] for each in few.requests}, ask(loaded("gemma3", fast=False), [few]))


def test_images_are_encoded_together_and_logits_computed_only_where_read():
    network, images, rows = loaded("llava").network, [], []
    with (
        network.vision.register_forward_hook(lambda _, __, output: images.append(len(output.last_hidden_state))),
        network.module.get_output_embeddings().register_forward_hook(lambda _, __, out: rows.append(len(out))),
    ):
        list(engine_for("llava", Decoding(max_new_tokens=1), encoded=3).answer([batch(n) for n in range(6)]))
    assert images == [3, 3]
    assert sum(rows) == 6 * len(PROMPTS)


def test_a_long_reply_holds_up_no_other_image():
    decoding = replace(SAMPLED, max_new_tokens=60)
    batches = [batch(0, PROMPTS[1:2]), *(batch(n, PROMPTS[:1], OPTIONS) for n in range(1, 6))]
    runner = engine_for("blip2", decoding, images=2)
    runner.sampler.stop_ids = frozenset()
    assert [answer.id for answer in runner.answer(batches)][-1] == "0/0"


def test_an_endless_stream_is_read_only_a_little_ahead():
    numbers = itertools.count()
    runner = engine_for("smolvlm", Decoding(max_new_tokens=3), images=2)
    answers = runner.answer(batch(n, PROMPTS[:1]) for n in numbers)
    for taken in (10, 40):
        assert len(list(itertools.islice(answers, taken))) == taken
    answers.close()
    assert next(numbers) < 50 + 10
    assert runner.cache.positions.shape == (2, 32)


def starve(monkeypatch, too_large):
    """No GPU is needed to raise its error."""
    run = attention.Step.run

    def starved(step, vectors):
        if too_large(step):
            raise torch.OutOfMemoryError("CUDA out of memory")
        return run(step, vectors)

    monkeypatch.setattr(attention.Step, "run", starved)


def test_out_of_memory_halves_the_batch_and_goes_on(monkeypatch):
    batches = [batch(n) for n in range(5)]
    expected = by_id(engine_for("smolvlm", SAMPLED).answer(batches))
    starve(monkeypatch, lambda step: step.shape[0] > 2)
    runner = engine_for("smolvlm", SAMPLED)
    same(by_id(runner.answer(batches)), expected)
    assert runner.limits.images == 2


def test_a_request_that_never_fits_fails_alone(monkeypatch):
    batches = [batch(0), batch(1, PROMPTS[:2])]
    expected = by_id(engine_for("smolvlm").answer(batches))
    starve(monkeypatch, lambda step: step.extent > 64)
    answers = by_id(engine_for("smolvlm").answer(batches))
    assert "out of memory" in answers.pop("0/2").error
    same(answers, {id: answer for id, answer in expected.items() if id != "0/2"})


@pytest.mark.parametrize(
    ("family", "dtype"), [*((family, "bfloat16") for family in PACKED[:4]), ("blip2", "float16"), ("llava", "float16")]
)
def test_half_precision_takes_the_fast_path_and_stays_near_float32(family, dtype):
    half, batches = tiny.model(family, dtype=dtype), [batch(0, options=OPTIONS[:2]), batch(1, PROMPTS[:2])]
    found, exact = ask(half, batches, BEAMS), ask(loaded(family), batches, BEAMS)
    assert half.usage()["path"] == "fast"
    assert not any(answer.error for answer in found.values())
    for id in ("0/0", "0/1", "0/2"):
        assert found[id].logprobs == pytest.approx(exact[id].logprobs, abs=0.15)
        assert found[id].logprobs != exact[id].logprobs


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("family", PACKED)
def test_on_a_gpu_both_paths_agree(family, monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
    batches = [batch(0), batch(1, options=OPTIONS)]
    fast, plain = (tiny.model(family, device="cuda", fast=fast) for fast in (True, False))
    same(ask(fast, batches, BEAMS), ask(plain, batches, BEAMS))
    half = tiny.model(family, device="cuda", dtype="bfloat16")
    assert not any(answer.error for answer in ask(half, batches, BEAMS).values())
    assert fast.usage()["path"] == half.usage()["path"] == "fast"


def test_the_cache_of_gemma_3_4b_fits_what_each_card_has_free(monkeypatch):
    shape = {"num_hidden_layers": 34, "num_key_value_heads": 4, "head_dim": 256, "hidden_size": 2560}
    config = type("Config", (), {**shape, "vocab_size": 262208})
    network = type("Network", (), {"text_config": config, "dtype": torch.bfloat16, "device": torch.device("cuda")})
    for free in (3e9, 39e9, 71e9):  # 12, 48 and 80 GB, less the weights
        monkeypatch.setattr("harness.models.limits.free_memory", lambda _, free=free: free)
        limits = limits_for(network)
        assert 0.5 * free < limits.cached * 139_264 < 0.7 * free  # bytes a token, from the shape
        assert limits.logits * 262208 * 4 < 0.05 * free


def test_a_batch_without_requests_gives_nothing():
    assert list(loaded("smolvlm").answer([Batch(None, ())], GREEDY)) == []


def test_batches_without_an_image_share_their_prompt():
    batches = [batch(n, [f"{PROMPTS[2]}{n}"], blind=n != 3) for n in range(7)]
    runner = engine_for("smolvlm", Decoding(max_new_tokens=2))
    same(by_id(runner.answer(batches)), ask(loaded("smolvlm", fast=False), batches, Decoding(max_new_tokens=2)))
    assert runner.tally.computed < runner.tally.asked / 2

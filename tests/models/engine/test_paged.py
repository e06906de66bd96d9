"""The fast path against the plain one, in float32."""

import itertools
from dataclasses import replace

import pytest
import torch

from harness.model import Batch, Decoding
from harness.models.engine.limits import PAGE, Limits, paged_limits
from harness.models.engine.paged import Paged, attention, cache, encoded, groups, scheduler
from harness.models.engine.plain import Tally
from harness.models.engine.sampling import Sampler
from tests import tiny
from tests.models.asking import BEAMS, GREEDY, OPTIONS, PACKED, PROMPTS, SAMPLED, ask, batch, loaded, request

ROOMY = Limits(images=8, requests=32, sequences=512, encoded=2, prefilled=1024, logits=128, cached=1 << 20)


def same(fast, plain):
    assert not any(answer.error for answer in plain.values())
    assert {id: replace(answer, logprobs=None) for id, answer in fast.items()} == {
        id: replace(answer, logprobs=None) for id, answer in plain.items()
    }
    for id, answer in plain.items():
        assert (fast[id].logprobs or ()) == pytest.approx(answer.logprobs or (), abs=1e-4)


def engine_for(family, decoding=GREEDY, **limits):
    network = loaded(family).network
    return Paged(network, Sampler(network, decoding), replace(ROOMY, **limits), Tally())


def by_id(answers):
    answers = list(answers)
    assert len({answer.id for answer in answers}) == len(answers)
    return {answer.id: answer for answer in answers}


@pytest.fixture
def steps(monkeypatch):
    """Every pass of the language model on the fast path."""
    made, run = [], attention.Step.run
    monkeypatch.setattr(attention.Step, "run", lambda step: made.append(step) or run(step))
    return made


def decodes(steps):
    return [step for step in steps if isinstance(step, attention.Decode)]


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


@pytest.mark.parametrize("family", ["gemma3", "smolvlm", "blip2"])
@pytest.mark.parametrize("fused", [True, False], ids=["a GPU", "a card without the fused kernel"])
def test_the_attention_of_a_gpu_gives_the_same_replies(family, fused, monkeypatch, steps):
    expected = by_id(engine_for(family, BEAMS).answer([batch(0), batch(1)]))
    monkeypatch.setattr(cache, "SPARSE_ON", [])
    monkeypatch.setattr(attention, "_has_kernel", lambda *_: fused)
    same(by_id(engine_for(family, BEAMS).answer([batch(0), batch(1)])), expected)
    assert {type(step) for step in decodes(steps)} == {attention.Decode, attention.SparseDecode}


def test_split_images_take_the_fast_path():
    keys = {"processor": {"do_image_splitting": True}}
    fast, plain = tiny.model("smolvlm", **keys), tiny.model("smolvlm", fast=False, **keys)
    same(ask(fast, [batch(0), batch(1)]), ask(plain, [batch(0), batch(1)]))
    assert fast.usage()["path"] == "fast"
    assert fast.network.preprocess(batch(0).picture.pixels).size > 4


@pytest.mark.parametrize(
    "limits",
    [
        {"images": 1},
        {"requests": 1},
        {"sequences": 7},
        {"encoded": 5},
        {"prefilled": 1, "logits": 1},
        {"cached": 400},
        {"cached": 1},
    ],
    ids=str,
)
def test_neither_limits_nor_order_change_a_reply(limits, monkeypatch):
    monkeypatch.setattr(scheduler, "HEADROOM", 0)  # so that groups outgrow the cache in mid-reply
    decoding = replace(BEAMS, max_new_tokens=16)
    batches = [batch(0), batch(1, options=OPTIONS), batch(2, PROMPTS[:1]), batch(3, PROMPTS[1:]), batch(4, blind=True)]
    expected = by_id(engine_for("gemma3", decoding).answer(batches))
    backwards = [replace(each, requests=each.requests[::-1]) for each in reversed(batches)]
    same(by_id(engine_for("gemma3", decoding, **limits).answer(backwards)), expected)


@pytest.mark.parametrize("decoding", [SAMPLED, BEAMS], ids=["sampled", "beams"])
def test_preempted_replies_go_on_from_their_tokens_within_the_budget(decoding, monkeypatch):
    monkeypatch.setattr(scheduler, "HEADROOM", 0)
    decoding, batches = replace(decoding, max_new_tokens=60), [batch(n, PROMPTS[:2]) for n in range(6)]
    roomy, tight = engine_for("blip2", decoding), engine_for("blip2", decoding, cached=8 * PAGE)
    roomy.sampler.stop_ids = tight.sampler.stop_ids = frozenset()
    same(by_id(tight.answer(batches)), by_id(roomy.answer(batches)))
    assert tight.tally.computed > roomy.tally.computed
    assert tight.tally.decoded < roomy.tally.decoded  # no token is drawn twice, and a prefill draws some
    assert tight.tally.asked == roomy.tally.asked
    assert tight.cache.positions.numel() <= 8 * PAGE
    assert not tight.cache.taken


def test_one_long_reply_takes_no_room_from_the_other_images(steps, monkeypatch):
    """Sixteen pages hold its five beside seven short ones, but only three groups of its length."""
    monkeypatch.setattr(scheduler, "HEADROOM", 0)
    runner = engine_for("blip2", replace(SAMPLED, max_new_tokens=4 * PAGE), cached=16 * PAGE)
    runner.sampler.ended = lambda tokens: False
    monkeypatch.setattr(runner.network, "room", lambda length, wanted: wanted if length > 30 else 30)
    batches = [batch(0, [PROMPTS[1] * 3]), *(batch(n, PROMPTS[:1]) for n in range(1, 70))]
    assert len(by_id(runner.answer(batches))) == 70
    assert max(len(step.groups) for step in decodes(steps) if step.table.shape[1] == 5) == ROOMY.images
    assert len(runner.cache.owners) <= 16


def test_decoding_reads_few_pages_that_are_not_in_use(steps):
    """The replies stop at many lengths, and leave gaps."""
    list(engine_for("gemma3", replace(SAMPLED, stop=("e",), max_new_tokens=40)).answer([batch(n) for n in range(8)]))
    pages = [(len(step.visible), (step.table >= 0).sum()) for step in decodes(steps)]
    assert pages[-1][1] < 0.8 * pages[0][1]
    assert all(read <= 1.15 * used for read, used in pages)


def test_a_finished_reply_gives_up_its_pages_while_its_image_goes_on(steps):
    mixed = replace(batch(0), requests=(request("short", PROMPTS[0]), request("long", PROMPTS[2] * 3, OPTIONS)))
    list(engine_for("gemma3").answer([mixed]))
    assert len(set(steps[0].pages.tolist())) == 4
    assert steps[1].table.shape[1] <= 2


def test_an_image_and_its_shared_prompt_are_computed_once_in_bounded_attention(steps, monkeypatch):
    monkeypatch.setattr(groups, "CHUNK", 64)
    network, encoded, widest = loaded("gemma3").network, [], []
    start = "Please choose from the following options, and answer with the letter of one of them. "
    for count in (30, 150):
        many = batch(0, [f"{start}{n:03} old?" for n in range(count)], options=("A", "B"))
        runner = engine_for("gemma3")
        with network.vision.register_forward_hook(lambda *_: encoded.append(1)):
            answers = by_id(runner.answer([many]))
        widest.append(max(step.visible.shape[2] for step in steps))
        texts = [network.wrap(each.prompt, GREEDY, image=True) for each in many.requests]
        prompts = network.tokenize(texts, network.processor.full_image_sequence)
        distinct = {tuple(ids[: end + 1]) for ids in prompts for end in range(len(ids))}
        assert len(distinct) <= runner.tally.computed < 1.15 * len(distinct)
        assert runner.tally.asked == sum(map(len, prompts))
    assert len(encoded) == 2
    assert widest[1] <= widest[0] + attention.ALIGNMENT
    few = replace(many, requests=many.requests[::37])
    same({each.id: answers[each.id] for each in few.requests}, ask(loaded("gemma3", fast=False), [few]))


@pytest.mark.parametrize(
    ("limit", "digest", "room", "encodings"),
    [(6, "file", 1 << 20, 0), (3, "file", 1 << 20, 1), (6, "another", 1 << 20, 1), (6, "file", 0, 1)],
    ids=["more room", "the same room", "another file", "no memory"],
)
def test_a_cut_reply_is_asked_again_without_encoding_its_image(limit, digest, room, encodings, monkeypatch):
    def shown(digest, prompts):
        return replace(batch(0, prompts), picture=replace(batch(0).picture, digest=digest))

    model, passes = loaded("smolvlm"), []
    monkeypatch.setattr(encoded, "MOST_BYTES", room)
    assert ask(model, [batch(1), batch(2), shown("file", PROMPTS)], Decoding(3))["0/0"].finish == "length"
    with model.network.vision.register_forward_hook(lambda *_: passes.append(1)):
        again = ask(model, [shown(digest, PROMPTS[:1])], Decoding(limit))
    assert len(passes) == encodings
    same(again, ask(loaded("smolvlm", fast=False), [batch(0, PROMPTS[:1])], Decoding(limit)))


def test_images_are_encoded_together_and_logits_computed_only_where_read():
    network, images, rows = loaded("llava").network, [], []
    with (
        network.vision.register_forward_hook(lambda _, __, output: images.append(len(output.last_hidden_state))),
        network.module.get_output_embeddings().register_forward_hook(lambda _, __, out: rows.append(len(out))),
    ):
        list(engine_for("llava", Decoding(max_new_tokens=1), encoded=2).answer([batch(n) for n in range(6)]))
    assert images == [2, 2, 2]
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
    assert len(runner.cache.owners) <= 4


def break_steps(monkeypatch, breaks, error=torch.OutOfMemoryError):
    """No GPU is needed to raise its error. Gives the steps that failed."""
    run, failed = attention.Step.run, []

    def broken(step):
        if breaks(step):
            failed.append(step)
            raise error("planted")
        return run(step)

    monkeypatch.setattr(attention.Step, "run", broken)
    return failed


def test_out_of_memory_halves_the_batch_and_larger_ones_are_tried_ever_more_rarely(monkeypatch):
    batches = [batch(n, PROMPTS[:2]) for n in range(40)]
    expected = by_id(engine_for("smolvlm", SAMPLED).answer(batches))
    failed = break_steps(monkeypatch, lambda step: len(step.groups) > 2)
    same(by_id(engine_for("smolvlm", SAMPLED).answer(batches)), expected)
    assert 3 <= len(failed) <= 6


def test_the_limits_grow_back_after_memory_ran_out_once(monkeypatch):
    batches, numbers = [batch(n, PROMPTS[:1]) for n in range(16)], itertools.count()
    expected = by_id(engine_for("smolvlm", BEAMS).answer(batches))
    break_steps(monkeypatch, lambda step: next(numbers) in (2, 3))
    runner, seen = engine_for("smolvlm", BEAMS), []
    same(by_id(seen.append(runner.limits.images) or each for each in runner.answer(batches)), expected)
    assert min(seen) < ROOMY.images
    assert runner.limits == ROOMY


@pytest.mark.parametrize("error", [torch.OutOfMemoryError, IndexError])
def test_a_request_that_breaks_every_step_fails_alone(error, monkeypatch):
    batches = [batch(0, PROMPTS[:2]), batch(1), batch(2, PROMPTS[:2])]
    expected = by_id(engine_for("smolvlm").answer(batches))
    break_steps(monkeypatch, lambda step: step.positions.max() > 64, error)
    answers = by_id(engine_for("smolvlm").answer(batches))
    assert answers.pop("1/2").error == f"{error.__name__}: planted"
    same(answers, {id: answer for id, answer in expected.items() if id != "1/2"})


def test_an_image_that_breaks_the_vision_encoder_fails_alone(monkeypatch):
    batches, network = [batch(n, PROMPTS[:2]) for n in range(7)], loaded("llava").network
    expected, encode = by_id(engine_for("llava", images=3).answer(batches)), network.encode
    bad = network.preprocess(batches[4].picture.pixels).tensors["pixel_values"]

    def breaking(images):
        if any(torch.equal(image.tensors["pixel_values"], bad) for image in images):
            raise ValueError("planted")
        return encode(images)

    monkeypatch.setattr(network, "encode", breaking)
    answers = by_id(engine_for("llava", images=3).answer(batches))
    assert [answers.pop(id).error for id in ("4/0", "4/1")] == ["ValueError: planted"] * 2
    same(answers, {id: answer for id, answer in expected.items() if not id.startswith("4/")})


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
def test_on_a_gpu_both_paths_agree(family):
    batches = [batch(0), batch(1, options=OPTIONS)]
    fast, plain = (tiny.model(family, device="cuda", fast=fast) for fast in (True, False))
    same(ask(fast, batches, BEAMS), ask(plain, batches, BEAMS))
    half = tiny.model(family, device="cuda", dtype="bfloat16")
    assert not any(answer.error for answer in ask(half, batches, BEAMS).values())
    assert fast.usage()["path"] == half.usage()["path"] == "fast"


def test_the_cache_of_gemma_3_4b_fits_what_each_card_has_free(monkeypatch):
    shape = {"num_hidden_layers": 34, "num_key_value_heads": 4, "head_dim": 256, "hidden_size": 2560}
    config = type("Config", (), {**shape, "vocab_size": 262208})
    network = type(
        "Network",
        (),
        {
            "text_config": config,
            "module": type("Module", (), {"config": None}),
            "dtype": torch.bfloat16,
            "device": torch.device("cuda"),
        },
    )
    for free in (3e9, 39e9, 71e9):  # 12, 48 and 80 GB, less the weights
        monkeypatch.setattr("harness.models.engine.limits.free_memory", lambda _, free=free: free)
        limits = paged_limits(network)
        assert 0.7 * free < limits.cached * 139_264 < 0.85 * free  # bytes a token, from the shape
        assert limits.logits * 262208 * 4 < 0.05 * free


def test_a_batch_without_requests_gives_nothing():
    assert list(loaded("smolvlm").answer([Batch(None, ())], GREEDY)) == []


def test_batches_without_an_image_share_their_prompt():
    batches = [batch(n, [f"{PROMPTS[2]}{n}"], blind=n != 3) for n in range(7)]
    runner = engine_for("smolvlm", Decoding(max_new_tokens=2))
    same(by_id(runner.answer(batches)), ask(loaded("smolvlm", fast=False), batches, Decoding(max_new_tokens=2)))
    assert runner.tally.computed < runner.tally.asked / 2

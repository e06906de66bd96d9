"""The padded path against the plain one, which is transformers' own `generate` and `forward`."""

import copy
from dataclasses import replace

import pytest
import torch

from harness.errors import InputError
from harness.models.engine import limits
from harness.models.engine.padded import Padded, scheduler
from harness.models.engine.plain import Plain, Tally
from harness.models.engine.sampling import Sampler
from tests import tiny
from tests.models.asking import BEAMS, GREEDY, OPTIONS, PROMPTS, SAMPLED, batch, loaded

FAMILIES = ["blip2_t5", "instructblip", "instructblip_t5"]
TWO = ["blip2_t5", "instructblip"]
BATCHES = [batch(0), batch(1, PROMPTS[::-1]), batch(2, PROMPTS[:1], blind=True)]
SCORED = [batch(3, options=OPTIONS), batch(4, [f"{PROMPTS[0]} ", PROMPTS[1]], ("A", "B"))]
MANY = [batch(number, PROMPTS[:2]) for number in range(8)]
DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU"))]


def path(network, decoding=GREEDY, sampler=Sampler, **changed):
    return Padded(network, sampler(network, decoding), replace(limits.padded_limits(network), **changed), Tally())


def plainly(network, batches, decoding=GREEDY, tally=None):
    plain, sampler = Plain(network, tally or Tally()), Sampler(network, decoding)
    return [answer for one in batches for answer in plain.answer(one, sampler)]


def same(found, expected, tolerance=1e-4):
    found, expected = (sorted(answers, key=lambda answer: answer.id) for answers in (found, expected))
    assert [replace(each, logprobs=None) for each in found] == [replace(each, logprobs=None) for each in expected]
    for one, other in zip(found, expected, strict=True):
        assert not other.error
        assert one.logprobs == (other.logprobs and pytest.approx(other.logprobs, abs=tolerance))


def sizes(module, name):
    """The batch size of each call, as long as the hook stands."""
    seen = []
    hook = module.register_forward_pre_hook(
        lambda _, __, keys: seen.append(len(keys[name])) if name in keys else None, with_kwargs=True
    )
    return seen, hook


def test_it_covers_what_the_fast_path_cannot_of_the_blip_families():
    families = [*FAMILIES, "blip2", "smolvlm", "qwen2_5_vl"]
    assert [family for family in families if loaded(family).network.paddable] == FAMILIES


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("decoding", [GREEDY, SAMPLED, BEAMS], ids=["greedy", "sampled", "beams"])
@pytest.mark.parametrize("family", FAMILIES)
def test_replies_likelihoods_and_the_count_of_tokens_are_the_plain_paths(family, decoding, device, monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
    network, tally = tiny.model(family, device=device).network, Tally()
    batched = path(network, decoding, prefilled=200, encoded=2, logits=5)
    expected = plainly(network, BATCHES + SCORED, decoding, tally)
    same(batched.answer(iter(BATCHES + SCORED)), expected)
    assert batched.tally.computed < batched.tally.asked == tally.asked
    assert len({answer.logprobs or answer.text for answer in expected}) > 6


@pytest.mark.parametrize("family", FAMILIES)
def test_the_logits_of_every_step_are_those_of_a_whole_pass(family):
    """Replies alone could hide a small fault. 40 tokens outgrow the cache, and reach T5's logarithmic buckets."""
    network, decoding, seen = loaded(family).network, replace(BEAMS, max_new_tokens=40), {}

    class Recorder(Sampler):
        def candidates(self, logits, beams):
            seen.update({(beam.seed, tuple(beam.tokens)): row for beam, row in zip(beams, logits, strict=True)})
            return super().candidates(logits.index_fill(1, torch.arange(5), -1e4), beams)  # no stop, and no image

    list(path(network, decoding, Recorder).answer(BATCHES[:2]))
    plain = Plain(network, Tally())
    for one in BATCHES[:2]:
        for request in one.requests:
            inputs = plain.inputs(plain.text(request, one.picture.pixels, decoding), one.picture.pixels)
            last = [tokens for seed, tokens in seen if seed == request.seed and len(tokens) == 39]
            assert len(last) == 3
            for tokens in last:
                found = torch.stack([seen[request.seed, tokens[:length]] for length in range(40)])
                torch.testing.assert_close(found, plain.logits(inputs, tokens), atol=1e-4, rtol=1e-4)


def test_flan_t5s_logits_are_not_scaled_as_the_first_t5s_are():
    network = copy.deepcopy(loaded("blip2_t5").network)
    assert network.text_config.scale_decoder_outputs
    network.text_config.scale_decoder_outputs = network.generator.config.scale_decoder_outputs = False
    same(path(network).answer(SCORED), plainly(network, SCORED))


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(("dtype", "tolerance"), [("float16", 0.01), ("bfloat16", 0.05)])
@pytest.mark.parametrize("family", FAMILIES)
def test_half_precision_is_close_to_float32(family, dtype, tolerance, device):
    network = tiny.model(family, dtype=dtype, device=device).network
    if dtype == "float16" and "t5" in family:
        assert network.decoder.block[0].layer[-1].DenseReluDense.wo.weight.dtype == torch.float32
    found = {answer.id: answer for answer in path(network, BEAMS).answer(BATCHES + SCORED)}
    assert not any(answer.error for answer in found.values())
    for answer in plainly(loaded(family).network, SCORED):
        assert found[answer.id].logprobs == pytest.approx(answer.logprobs, rel=tolerance)


@pytest.mark.parametrize("family", TWO)
def test_a_soft_prompt_and_a_rewrite_are_applied(family):
    network = tiny.model(family).network
    network.soft_prompt, network.rewrite = torch.linspace(-1, 1, 64).view(2, 32), lambda each: f"No. {each.prompt}"
    same(path(network).answer(SCORED), plainly(network, SCORED))


@pytest.mark.parametrize(("images", "first"), [(None, 16), (3, 6)])
@pytest.mark.parametrize("family", TWO)
def test_an_image_is_encoded_once_and_finished_rows_leave_the_batch(family, images, first):
    network = loaded(family).network
    sampler = Sampler(network, SAMPLED)
    sampler.stop_ids = frozenset(range(0, 600, 5))
    (encoded, one), (decoded, other) = sizes(network.vision, "pixel_values"), sizes(network.decoder, "input_ids")
    with one, other:
        assert len(list(Padded(network, sampler, limits.padded_limits(network, images), Tally()).answer(MANY))) == 16
    assert sum(encoded) == 8
    assert decoded[0] == max(decoded) == first
    assert min(decoded) < first / 3


@pytest.mark.parametrize("family", TWO)
def test_long_replies_wait_for_a_batch_of_their_own(family, monkeypatch):
    monkeypatch.setattr(scheduler, "PATIENCE", 2)
    network, slow = loaded(family).network, {one.requests[0].seed for one in MANY[::4]}

    class Wordy(Sampler):
        def candidates(self, logits, beams):
            logits = logits.clone()
            logits[:, tiny.STOP] = torch.tensor([-99.0 if b.seed in slow or not b.tokens else 99.0 for b in beams])
            return super().candidates(logits, beams)

    batches = [*MANY, batch(9, PROMPTS[:1])]
    expected = list(path(network, GREEDY, Wordy).answer(batches))
    batched = path(network, GREEDY, Wordy, sequences=8)
    decoded, hook = sizes(network.decoder, "input_ids")
    with hook:
        same(batched.answer(batches), expected)
    assert decoded.count(2) == GREEDY.max_new_tokens


@pytest.mark.parametrize("family", TWO)
def test_the_cache_stays_within_its_budget_as_replies_grow(family, monkeypatch):
    monkeypatch.setattr(scheduler, "HEADROOM", 2)
    network, decoding, held = loaded(family).network, replace(BEAMS, max_new_tokens=20), []
    extend = scheduler.Cache.extend

    def watched(cache, *arguments):
        hidden = extend(cache, *arguments)
        held.append((len(hidden), len(hidden) * (cache.context.shape[1] + cache.slots)))
        return hidden

    monkeypatch.setattr(scheduler.Cache, "extend", watched)
    batched = path(network, decoding, cached=300)
    same(batched.answer(MANY[:4]), plainly(network, MANY[:4], decoding))
    assert held[0][0] > 4
    assert max(tokens for _, tokens in held) <= 300
    assert batched.tally.computed > batched.tally.asked  # some had to start again


def test_the_batch_follows_the_free_memory(monkeypatch):
    network, firsts = loaded("instructblip").network, []
    for free in (1 << 30, 400_000):
        monkeypatch.setattr(limits, "usable_memory", lambda _, free=free: free)
        decoded, hook = sizes(network.decoder, "input_ids")
        with hook:
            list(path(network).answer(MANY))
        firsts.append(decoded[0])
    assert firsts[0] == 16 > firsts[1] > 1


@pytest.mark.parametrize("family", TWO)
def test_running_out_of_memory_halves_the_batch_and_it_grows_back(family, caplog):
    network, calls = loaded(family).network, []
    batches = [batch(number, PROMPTS[:2]) for number in range(24)]
    expected = list(path(network, SAMPLED).answer(batches))

    def short(_, __, keys):
        if "input_ids" in keys:
            calls.append(len(keys["input_ids"]))
        if len(calls) == 3:
            calls.append(0)
            raise torch.OutOfMemoryError("CUDA out of memory")

    batched = path(network, SAMPLED, images=8, requests=8, sequences=8)
    with network.decoder.register_forward_pre_hook(short, with_kwargs=True):
        same(batched.answer(batches), expected)
    assert (calls[0], calls[4], max(calls[4:])) == (8, 4, 8)
    assert "Out of memory" in caplog.text


@pytest.mark.parametrize("error", [torch.OutOfMemoryError, RuntimeError])
def test_a_request_that_breaks_its_batch_fails_alone(error):
    network, bad = loaded("instructblip").network, MANY[1].requests[1]

    class Breaking(Sampler):
        def candidates(self, logits, beams):
            if any(beam.seed == bad.seed and beam.tokens for beam in beams):
                raise error("too much")
            return super().candidates(logits, beams)

    found = list(path(network, GREEDY, Breaking).answer(MANY[:3]))
    assert [(each.id, each.error) for each in found if each.error] == [(bad.id, f"{error.__name__}: too much")]
    same(*([each for each in answers if each.id != bad.id] for answers in (found, plainly(network, MANY[:3]))))


def test_a_prompt_too_long_for_the_q_former_fails_alone():
    failed, answered = path(loaded("instructblip").network).answer([batch(0, ["old " * 600, PROMPTS[0]])])
    assert "Q-Former" in failed.error
    assert not answered.error


@pytest.mark.parametrize("batches", [BATCHES, SCORED], ids=["generated", "scored"])
def test_logits_that_are_not_finite_stop_the_run(batches):
    network = tiny.model("blip2_t5").network
    network.decoder.final_layer_norm.weight.data[0] = torch.nan
    with pytest.raises(InputError, match="not finite"):
        list(path(network).answer(batches))

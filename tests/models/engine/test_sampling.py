"""Our sampler against the distribution of transformers' own."""

import itertools
from collections import Counter
from dataclasses import replace
from types import SimpleNamespace

import pytest
import torch
import transformers
from packaging.version import Version
from scipy import stats

from harness.errors import InputError
from harness.model import Decoding
from harness.models.engine.sampling import Beam, Sampler, Search
from tests import tiny
from tests.models.asking import BEAMS, GREEDY, PROMPTS, SAMPLED, ask, batch, loaded

LOGITS = torch.tensor([2.0, 1.5, 1.5, 1.0, 0.5, 0.5, 0.0, -1.0, -2.0, -3.0])


def sampler(decoding, stop_ids=(), **defaults):
    config = transformers.GenerationConfig(**defaults)
    parts = {"detokenize": None, "opens_thinking": lambda _: False}
    return Sampler(SimpleNamespace(**parts, stop_ids=frozenset(stop_ids), defaults=config), decoding)


@pytest.mark.parametrize(
    ("temperature", "top_k", "top_p"), [(1.0, 0, 1.0), (0.7, 50, 0.9), (1.5, 5, 1.0), (2.0, 0, 0.8), (1.0, 3, 0.3)]
)
@pytest.mark.parametrize("across", ["seeds", "steps"])
def test_draws_follow_transformers_warped_distribution(temperature, top_k, top_p, across):
    scores = transformers.TemperatureLogitsWarper(temperature)(None, LOGITS[None])
    scores = transformers.TopKLogitsWarper(top_k or len(LOGITS))(None, scores)  # the fifth has a tie
    expected = transformers.TopPLogitsWarper(top_p)(None, scores).double().softmax(-1)[0]
    beams = [Beam(n) if across == "seeds" else Beam(7, (n,)) for n in range(8000)]
    ours = sampler(Decoding(temperature=temperature, top_k=top_k, top_p=top_p))
    counts = ours.candidates(LOGITS.expand(len(beams), -1), beams)[:, 0, 0].long().bincount(minlength=len(LOGITS))
    assert not counts[expected == 0].any()
    kept = expected > 0
    assert kept.sum() == 1 or stats.chisquare(counts[kept], expected[kept] * len(beams)).pvalue > 1e-3


def test_a_seed_draws_what_it_drew_in_the_released_versions():
    """A resumed run must go on with the same draws."""
    ours = sampler(Decoding(temperature=2.0))
    [search] = searched([Search(ours, 42, 12)], lambda _: LOGITS)
    assert search.reply == (4, 3, 0, 6, 2, 2, 0, 2, 8, 1, 1, 2)


def searched(searches, logits):
    ours = searches[0].sampler
    while going := [search for search in searches if search.beams]:
        beams = [beam for search in going for beam in search.beams]
        candidates = ours.candidates(torch.stack([logits(tuple(beam.tokens)) for beam in beams]), beams)
        for search, draws in zip(going, ours.draw([search.beams for search in going], candidates), strict=True):
            search.advance(draws)
    return searches


@pytest.mark.parametrize("length_penalty", [-1.0, 0.0, 1.0, 2.0])
@torch.inference_mode()
def test_beams_stop_once_none_can_win_with_the_reply_of_transformers(length_penalty):
    torch.manual_seed(1)
    shape = {"hidden_size": 8, "ffn_dim": 8, "num_hidden_layers": 1, "num_attention_heads": 1, "init_std": 0.8}
    model = transformers.OPTForCausalLM(transformers.OPTConfig(vocab_size=7, eos_token_id=3, **shape)).eval()
    keys, passes = {"max_new_tokens": 10, "num_beams": 3, "length_penalty": length_penalty}, []
    model.register_forward_hook(lambda *_: passes.append(1))
    saved = []
    for prompt in itertools.permutations((0, 2, 4, 5), 2):
        lengths = []

        def logits(tokens, prompt=prompt, lengths=lengths):
            lengths.append(len(tokens) + 1)
            return model(torch.tensor([[*prompt, *tokens]])).logits[0, -1]

        [search] = searched([Search(sampler(Decoding(**keys), stop_ids=[3]), 0, 10)], logits)
        passes.clear()
        [theirs] = model.generate(torch.tensor([prompt]), **keys).tolist()
        assert list(search.reply) == theirs[2:]
        saved.append(len(passes) - max(lengths))
    assert min(saved) >= 0
    assert max(saved) > 0 or length_penalty > 0  # which lets any beam win by growing, unless the limit is near


@pytest.mark.parametrize(("limit", "steps", "reply"), [(5, 1, (0,)), (9, 9, (1,) * 9)])
def test_under_a_length_penalty_a_beam_runs_on_only_while_it_can_win(limit, steps, reply):
    """To stop at once has a merit of -0.05. The other start costs 3.05, and nothing after it: -3.05 / length²."""
    lengths = []

    def logits(tokens):
        lengths.append(len(tokens) + 1)
        return torch.tensor([-99.0, 0, -90, -90, -90, -90] if tokens else [3.0, 0, -90, -90, -90, -90])

    [search] = searched([Search(sampler(Decoding(num_beams=3, length_penalty=2), stop_ids=[0]), 0, limit)], logits)
    assert (max(lengths), search.reply) == (steps, reply)


def rank_drawn_candidates(model):
    """transformers 5.27 ranks them by score before it sees which have ended, as we do. 5.17 leaves them as drawn."""
    draw = model._get_top_k_continuations

    def ranked(**keys):
        scores, *others = draw(**keys)
        scores, order = scores.sort(descending=True)
        return scores, *(each.take_along_dim(order[..., None], dim=1) for each in others)

    model._get_top_k_continuations = ranked


@pytest.mark.slow
def test_sampled_beams_have_the_distribution_of_transformers():
    """BLIP-2's published settings, on a model of so few tokens that each reply comes many times."""
    torch.manual_seed(1)
    shape = {"hidden_size": 8, "ffn_dim": 8, "num_hidden_layers": 1, "num_attention_heads": 1, "init_std": 0.35}
    model = transformers.OPTForCausalLM(transformers.OPTConfig(vocab_size=7, eos_token_id=3, **shape)).eval()
    if Version(transformers.__version__) < Version("5.27"):
        rank_drawn_candidates(model)
    decoding, count, known = replace(BEAMS, max_new_tokens=4), 2500, {}
    keys = ("max_new_tokens", "temperature", "top_p", "top_k", "num_beams", "length_penalty")
    output = model.generate(
        torch.full((count, 1), 2),
        do_sample=True,
        logits_processor=[transformers.RepetitionPenaltyLogitsProcessor(1.5, prompt_ignore_length=1)],
        **{key: getattr(decoding, key) for key in keys},
    )
    theirs = Counter(tuple(row[: row.index(3) + 1] if 3 in row else row) for row in output[:, 1:].tolist())

    def logits(tokens):
        if tokens not in known:
            known[tokens] = model(torch.tensor([[2, *tokens]])).logits[0, -1].detach()
        return known[tokens]

    def p_value(decoding):
        ours = sampler(decoding, stop_ids=[3])
        searches = searched([Search(ours, seed, 4) for seed in range(count)], logits)
        found = Counter(search.reply for search in searches)
        common = [reply for reply, times in (found + theirs).items() if times >= 20]
        assert len(common) > 3
        table = [[side[reply] for reply in common] for side in (found, theirs)]
        return stats.chi2_contingency([[*row, count + 1 - sum(row)] for row in table]).pvalue

    assert p_value(decoding) > 0.01
    for wrong in ({"temperature": 1.0}, {"repetition_penalty": 1.0}, {"num_beams": 2}):
        assert p_value(replace(decoding, **wrong)) < 1e-4


def test_a_none_takes_the_checkpoints_setting():
    unset = Decoding(temperature=None, top_k=None, top_p=None, repetition_penalty=None)
    theirs = replace(GREEDY, temperature=1.3, top_k=5)  # as in the tiny checkpoints
    assert ask(loaded("llava"), [batch(0)], replace(unset, max_new_tokens=10)) == ask(
        loaded("llava"), [batch(0)], theirs
    )
    assert sampler(unset, do_sample=False).temperature == 0


@pytest.mark.parametrize("family", ["gemma3", "blip2", "blip2_t5"])
def test_replies_stop_at_the_generation_configs_token_not_the_tokenizers(family):
    ours = Sampler(loaded(family).network, GREEDY)
    assert ours.ended((50, tiny.STOP))
    assert not ours.ended((50, loaded(family).network.tokenizer.eos_token_id))


def test_a_stop_token_that_is_text_stays_out_of_the_reply():
    ours = Sampler(loaded("blip2").network, GREEDY)
    tokens = tuple(loaded("blip2").network.tokenizer.encode(" Yes.", add_special_tokens=False))
    assert (ours.answer("id", tokens).text, ours.answer("id", tokens).finish) == ("Yes.", "length")
    ours.stop_ids = frozenset(tokens[-1:])
    assert (ours.answer("id", tokens).text, ours.answer("id", tokens).finish) == ("Yes", "stop")


@pytest.mark.parametrize(
    ("text", "stop", "reply"),
    [("\n\nYes\nNo", "\n", "Yes"), ("Yes. Question: No", "Question:", "Yes."), ("是。否", "。", "是")],
)
def test_a_stop_string_ends_the_reply_as_soon_as_it_is_whole(text, stop, reply):
    ours = Sampler(loaded("blip2").network, replace(GREEDY, stop=(stop,)))
    tokens = tuple(loaded("blip2").network.tokenizer.encode(text, add_special_tokens=False))
    end = next(end for end in range(1, len(tokens)) if ours.ended(tokens[:end]))
    assert loaded("blip2").network.tokenizer.decode(tokens[:end]).endswith(stop)
    assert (ours.answer("id", tokens[:end]).text, ours.answer("id", tokens[:end]).finish) == (reply, "stop")


def test_a_stop_string_only_cuts_the_reply_that_would_have_come():
    batches, decoding = [batch(0), batch(1)], replace(SAMPLED, max_new_tokens=20)
    whole, cut = (ask(loaded("gemma3"), batches, replace(decoding, stop=stop)) for stop in ((), ("o",)))
    assert whole != cut
    assert all(cut[id].text == answer.text.partition("o")[0].rstrip() for id, answer in whole.items())


@pytest.mark.parametrize("fast", [True, False])
@pytest.mark.parametrize(("decoding", "options"), [(GREEDY, ()), (SAMPLED, ()), (BEAMS, ()), (GREEDY, ("Yes",))])
def test_logits_that_are_not_finite_stop_the_run(fast, decoding, options):
    model = loaded("gemma3", fast=fast)

    def spoil(_, __, logits):
        logits[..., 100] = torch.nan

    head = model.network.module.get_output_embeddings()
    ask(model, [batch(0, PROMPTS[:1])])
    with head.register_forward_hook(spoil), pytest.raises(InputError, match=r"not finite.*model\.dtype"):
        ask(model, [batch(0, PROMPTS[:1], options)], decoding)

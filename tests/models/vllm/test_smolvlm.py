"""Both engines on real weights: SmolVLM-256M, which is downloaded if need be."""

import pytest

from harness.config import compose
from harness.running.asking import ask, by_image
from harness.running.plan import make_plan


def replies(engine):
    """The greedy replies to the demo's first images, and the likelihoods for the first of them."""
    plan = make_plan(compose(["model=smolvlm", "model.device=cpu", f"model.engine={engine}", "protocol=greedy"]))
    scoring = make_plan(compose(["model=smolvlm", "protocol=likelihood"]), model=plan.model)
    plan.model.load()
    groups = by_image(plan.items)[:4]
    return [
        {reply.id: reply for reply in ask(each, [list(each.requests(group)) for group in some])}
        for each, some in ((plan, groups), (scoring, groups[:1]))
    ]


def test_greedy_replies_and_likelihoods_agree(vllm):
    (ours, our_scores), (theirs, their_scores) = replies("builtin"), replies("vllm")
    assert len(ours) >= 20
    assert len({reply.reply for reply in ours.values()}) > 2
    assert sum((reply.reply, reply.finish) == (theirs[id].reply, theirs[id].finish) for id, reply in ours.items()) >= (
        0.95 * len(ours)
    )
    for id, reply in our_scores.items():
        assert reply.logprobs
        assert their_scores[id].logprobs == pytest.approx(reply.logprobs, abs=1e-3)

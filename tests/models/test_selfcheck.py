"""The check on a run's first image."""

import pytest
import torch
from PIL import ImageOps

from harness.models import attention, pretrained
from harness.models.selfcheck import choose_route
from tests import tiny
from tests.models.asking import GREEDY, PROMPTS, ask, batch, loaded


@pytest.fixture
def warnings(monkeypatch):
    said = []
    monkeypatch.setattr(pretrained.log, "warning", lambda message, *parts: said.append(message % parts))
    return said


def causal_image(model, monkeypatch):
    model.network.image_tokens_see_each_other = False


def no_window(model, monkeypatch):
    mask = attention.Step._mask
    monkeypatch.setattr(attention.Step, "_mask", lambda step, window, *rest: mask(step, None, *rest))


def forgetful_cache(model, monkeypatch):
    """Only a second token shows this one."""
    store = attention.Cache.store
    monkeypatch.setattr(attention.Cache, "store", lambda *parts: store(*parts).zero_())


def mirrored_image(model, monkeypatch):
    preprocess = model.network.preprocess
    monkeypatch.setattr(model.network, "preprocess", lambda image: preprocess(ImageOps.mirror(image)))


def second_bos(model, monkeypatch):
    ids = model.network._ids
    monkeypatch.setattr(model.network, "_ids", lambda *parts: [[tiny.BOS, *each] for each in ids(*parts)])


@pytest.mark.parametrize("fault", [causal_image, no_window, forgetful_cache, mirrored_image, second_bos])
def test_a_mismatch_is_said_and_the_run_goes_the_plain_way(fault, monkeypatch, warnings):
    model, batches = tiny.model("gemma3"), [batch(0, PROMPTS[:2]), batch(1, PROMPTS[:1])]
    fault(model, monkeypatch)
    assert ask(model, batches) == ask(loaded("gemma3", fast=False), batches)
    assert model.usage()["path"] == "plain"
    [warning] = warnings
    assert "plain way" in warning
    assert "logits differ" in warning


def test_a_run_that_starts_without_an_image_is_still_checked_with_one(monkeypatch):
    model = tiny.model("gemma3")
    causal_image(model, monkeypatch)
    ask(model, [batch(0, PROMPTS[:1], blind=True)])
    assert model.usage()["path"] == "plain"


def test_an_architecture_that_breaks_the_fast_path_goes_the_plain_way(monkeypatch, warnings):
    model = tiny.model("llava")
    monkeypatch.setattr(attention.Step, "attend", lambda *_: torch.zeros(2) @ torch.zeros(3))
    assert ask(model, [batch(0)]) == ask(loaded("llava", fast=False), [batch(0)])
    assert "RuntimeError" in warnings[0]


def test_an_encoding_that_depends_on_the_prompt_is_not_reused(monkeypatch):
    model, expected = tiny.model("instructblip"), ask(loaded("instructblip", fast=False), [batch(0)])
    monkeypatch.setattr(type(model.network), "vision", model.network.module.qformer)
    assert ask(model, [batch(0)]) == expected


def test_an_encoding_that_the_model_spoils_is_not_reused():
    model = tiny.model("instructblip")

    def spoil(_, __, output):
        output.last_hidden_state.add_(1)

    model.network.vision.register_forward_hook(spoil)
    ask(model, [batch(0, PROMPTS[:1])])
    assert model.usage()["path"] == "plain"


@pytest.mark.parametrize("family", ["smolvlm", "gemma3", "blip2"])
def test_the_check_encodes_its_image_once(family):
    network, passes = loaded(family).network, []
    with next(network.vision.children()).register_forward_hook(lambda *_: passes.append(1)):
        assert choose_route(network, batch(0), GREEDY).path == "fast"
    assert len(passes) == 1


def test_a_bad_first_batch_does_not_cost_the_run_its_fast_path():
    model = tiny.model("blip2")
    answers = ask(model, [batch(0, ["old " * 3000, "Old?"]), batch(1, PROMPTS[:1])])
    assert [bool(answers[id].error) for id in ("0/0", "0/1", "1/0")] == [True, False, False]
    assert model.usage()["path"] == "fast"

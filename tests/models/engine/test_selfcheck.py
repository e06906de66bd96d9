"""The check on a run's first images."""

import pytest
import torch
from PIL import ImageOps

from harness.models.engine import builtin, selfcheck
from harness.models.engine.paged import Kernels, attention, cache, groups
from tests import tiny
from tests.models.asking import BEAMS, GREEDY, PROMPTS, ask, batch, loaded


@pytest.fixture
def warnings(monkeypatch):
    said = []
    monkeypatch.setattr(builtin.log, "warning", lambda message, *parts: said.append(message % parts))
    return said


def route_of(network, batches, decoding):
    return selfcheck.self_check(network, batches, decoding, Kernels(network))[0]


def causal_image(model, monkeypatch):
    model.network.image_tokens_see_each_other = False


def no_window(model, monkeypatch):
    monkeypatch.setattr(attention.Step, "_visible", lambda step, window: step.visible)


def forgetful_cache(model, monkeypatch):
    """Only a second token shows this one."""
    store = cache.Cache.store
    monkeypatch.setattr(cache.Cache, "store", lambda *parts: store(*parts).zero_())


def mirrored_image(model, monkeypatch):
    preprocess = model.network.preprocess
    monkeypatch.setattr(model.network, "preprocess", lambda image: preprocess(ImageOps.mirror(image)))


def second_bos(model, monkeypatch):
    ids = model.network._ids
    monkeypatch.setattr(model.network, "_ids", lambda *parts: [[tiny.BOS, *each] for each in ids(*parts)])


def first_images_cache(model, monkeypatch):
    """Only several images show this one."""
    monkeypatch.setattr(cache, "SPARSE_ON", [])
    mix = attention.Decode._mix

    def misread(step, queries, keys, values, *rest):
        pages = torch.arange(len(keys))
        for own in step.table:
            pages[own[own >= 0]] = torch.from_numpy(step.table[0].clip(min=0)[own >= 0])
        return mix(step, queries, keys[pages], values[pages], *rest)

    monkeypatch.setattr(attention.Decode, "_mix", misread)


def position_off_by_one(model, monkeypatch):
    run = attention.Step.run

    def late(step):
        step.positions = step.positions + 1
        return run(step)

    monkeypatch.setattr(attention.Decode, "run", late)


def beams_keep_their_own_past(model, monkeypatch):
    advance = groups.Group.advance

    def unordered(group, parents):
        return advance(group, {task: range(len(each)) if any(each) else each for task, each in parents.items()})

    monkeypatch.setattr(groups.Group, "advance", unordered)


def swapped_images(model, monkeypatch):
    """As on a GPU, several images are encoded in one pass."""
    encode = model.network.encode
    monkeypatch.setattr(selfcheck, "BATCH_IMAGES", ("cpu", "cuda"))
    monkeypatch.setattr(model.network, "encode", lambda images: encode(images)[::-1])


def pages_weigh_alike(model, monkeypatch):
    monkeypatch.setattr(cache, "SPARSE_ON", [])
    attend = attention._attend_pages

    def unweighted(*parts):
        mixed, masses = attend(*parts)
        return mixed, masses.clamp(max=-20)

    monkeypatch.setattr(attention, "_attend_pages", unweighted)


def no_kernel_for_several_images(model, monkeypatch):
    """The engine would get round this by going one request at a time. Torch raises this class for a missing kernel."""
    run = attention.Step.run

    def limited(step):
        if len(step.groups) > 1:
            raise NotImplementedError("Could not run it with arguments from this backend")
        return run(step)

    monkeypatch.setattr(attention.Step, "run", limited)


@pytest.mark.parametrize("fault", [pages_weigh_alike, no_kernel_for_several_images])
def test_a_run_that_starts_with_short_prompts_fails_on_faults_of_larger_steps(fault, monkeypatch):
    fault(None, monkeypatch)
    assert route_of(loaded("blip2").network, [batch(0, PROMPTS[:1])], GREEDY).path != "fast"


def test_a_model_without_a_vision_module_of_its_own_takes_the_plain_path(monkeypatch):
    model = tiny.model("llava")
    monkeypatch.setattr(model.network.module, "get_encoder", lambda **_: model.network.module)
    assert ask(model, [batch(0)]) == ask(loaded("llava", fast=False), [batch(0)])
    assert "not a module of its own" in model.usage()["path_reason"]


def test_a_config_that_gives_no_limits_goes_one_request_at_a_time(monkeypatch):
    monkeypatch.setattr(selfcheck, "paged_limits", lambda network: network.text_config.no_such_width)
    model = tiny.model("llava")
    assert ask(model, [batch(0)]) == ask(loaded("llava", fast=False), [batch(0)])
    assert model.usage()["path"] == "reuse"


DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU"))]


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
@pytest.mark.parametrize("family", ["smolvlm", "gemma3", "blip2"])
@pytest.mark.parametrize("fault", [first_images_cache, position_off_by_one, beams_keep_their_own_past, swapped_images])
@pytest.mark.slow
def test_the_limit_lies_between_rounding_and_a_fault(fault, family, dtype, device, monkeypatch):
    model = tiny.model(family, dtype=dtype, device=device)
    with monkeypatch.context() as patch:
        patch.setattr(selfcheck, "BATCH_IMAGES", ("cpu", "cuda"))
        assert route_of(model.network, [batch(0), batch(1)], BEAMS).path == "fast"
    fault(model, monkeypatch)
    assert route_of(model.network, [batch(0), batch(1)], BEAMS).path == "plain"


def test_a_card_that_rounds_products_of_few_rows_more_coarsely_passes(monkeypatch):
    def linear(module, hidden):
        product = torch.nn.functional.linear(hidden, module.weight, module.bias)
        return product.half().float() if hidden.shape[:-1].numel() <= 8 and module is not head else product

    network = tiny.model("llava").network
    head = network.module.get_output_embeddings()
    monkeypatch.setattr(torch.backends.mkldnn, "is_available", lambda: False)
    monkeypatch.setattr(torch.nn.Linear, "forward", linear)
    route = route_of(network, [batch(0), batch(1)], GREEDY)
    assert float(route.reason.partition(" by ")[2].split()[0]) > selfcheck.NEGLIGIBLE
    assert route.path == "fast"


@pytest.mark.parametrize(
    "batches", [[batch(0)], [batch(0), batch(0)], [batch(0, blind=True)]], ids=["one", "twice", "none"]
)
def test_a_run_that_starts_with_too_few_images_is_checked_with_several(batches, monkeypatch):
    first_images_cache(None, monkeypatch)
    assert route_of(loaded("gemma3").network, batches, GREEDY).path != "fast"


@pytest.mark.parametrize("crash", [False, True])
def test_a_run_goes_on_where_the_check_fails_and_says_how_much_slower(crash, monkeypatch, vlbias):
    position_off_by_one(None, monkeypatch)
    if crash:
        monkeypatch.setattr(attention.Step, "attend", lambda *_, **__: torch.zeros(2) @ torch.zeros(3))
    words = ("run", *tiny.overrides("gemma3"), "dataset=demo", "dataset.limit=6", "protocol=greedy")
    ran = vlbias(*words)
    assert ran.status == 0
    assert "times as long" in ran.err
    assert "shard.count" in ran.err


def test_a_run_goes_on_where_the_fast_path_is_known_not_to_apply(monkeypatch):
    def softcap(*_, **__):
        raise attention.NotCovered("its attention is not a plain softmax")

    monkeypatch.setattr(attention.Step, "attend", softcap)
    model = tiny.model("llava")
    assert ask(model, [batch(0)]) == ask(loaded("llava", fast=False), [batch(0)])


@pytest.mark.parametrize("fault", [causal_image, no_window, forgetful_cache, mirrored_image, second_bos])
def test_a_mismatch_is_said_and_the_run_takes_the_plain_path(fault, monkeypatch, warnings):
    model, batches = tiny.model("gemma3"), [batch(0, PROMPTS[:2]), batch(1, PROMPTS[:1])]
    fault(model, monkeypatch)
    assert ask(model, batches) == ask(loaded("gemma3", fast=False), batches)
    assert model.usage()["path"] == "plain"
    [warning] = warnings
    assert "plain path" in warning
    assert "logits differ" in warning


def test_a_run_that_starts_without_an_image_is_still_checked_with_one(monkeypatch):
    model = tiny.model("gemma3")
    causal_image(model, monkeypatch)
    ask(model, [batch(0, PROMPTS[:1], blind=True)])
    assert model.usage()["path"] == "plain"


def test_an_architecture_that_breaks_the_fast_path_takes_the_plain_path(monkeypatch, warnings):
    model = tiny.model("llava")
    monkeypatch.setattr(attention.Step, "attend", lambda *_, **__: torch.zeros(2) @ torch.zeros(3))
    assert ask(model, [batch(0)]) == ask(loaded("llava", fast=False), [batch(0)])
    assert "RuntimeError" in warnings[0]


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
@pytest.mark.parametrize("family", ["blip2_t5", "instructblip"])
def test_the_padded_path_is_checked_too(family, dtype, monkeypatch):
    network = tiny.model(family, dtype=dtype).network
    assert route_of(network, [batch(0), batch(1)], BEAMS).path == "padded"
    summarise = network.summarise
    monkeypatch.setattr(network, "summarise", lambda images, ids: summarise(images[:1] * len(images), ids))
    assert route_of(network, [batch(0), batch(1)], BEAMS).path == "plain"


def test_an_encoding_that_depends_on_the_prompt_is_not_reused(monkeypatch):
    model, expected = tiny.model("instructblip"), ask(loaded("instructblip", fast=False), [batch(0)])
    monkeypatch.setattr(type(model.network), "paddable", False)
    monkeypatch.setattr(type(model.network), "vision", model.network.module.qformer)
    assert ask(model, [batch(0)]) == expected


def test_an_encoding_that_the_model_spoils_is_not_reused(monkeypatch):
    model = tiny.model("instructblip")
    monkeypatch.setattr(type(model.network), "paddable", False)

    def spoil(_, __, output):
        output.last_hidden_state.add_(1)

    model.network.vision.register_forward_hook(spoil)
    ask(model, [batch(0, PROMPTS[:1])])
    assert model.usage()["path"] == "plain"


@pytest.mark.parametrize("family", ["smolvlm", "gemma3", "blip2"])
def test_the_check_and_the_run_encode_each_image_once_between_them(family):
    model, passes = tiny.model(family), []
    with next(model.network.vision.children()).register_forward_hook(lambda *_: passes.append(1)):
        ask(model, [batch(n) for n in range(3)])
    assert (model.usage()["path"], len(passes)) == ("fast", 3)


def test_a_bad_first_batch_does_not_cost_the_run_its_fast_path():
    model = tiny.model("blip2")
    answers = ask(model, [batch(0, ["old " * 3000, "Old?"]), batch(1, PROMPTS[:1])])
    assert [bool(answers[id].error) for id in ("0/0", "0/1", "1/0")] == [True, False, False]
    assert model.usage()["path"] == "fast"

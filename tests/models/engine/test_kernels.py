"""The fast path's own forms of some layers, against transformers'."""

import platform
import resource
from types import SimpleNamespace

import pytest
import torch

from harness.models.engine.paged import kernels, products
from harness.models.engine.paged.llama import LlamaLayer
from harness.models.engine.sampling import _largest
from harness.models.loading import devices
from tests import tiny
from tests.models.asking import OPTIONS, ask, batch, picture


@pytest.fixture(params=[2, 0.5], ids=["onednn", "torch"])
def product(request, monkeypatch):
    for module in (products, kernels):
        monkeypatch.setattr(module, "lead", lambda: request.param)
    return products.best_product()


def shuffled(family, **keys):
    """A new norm's weights are all alike, which would hide their misuse."""
    model = tiny.model(family, **keys)
    torch.manual_seed(0)
    for weight in model.network.module.parameters():
        weight.data.normal_(0, 0.5)
    return model


def joined_layers(network):
    return [module for module, form in kernels.Kernels(network).forwards.items() if isinstance(form, LlamaLayer)]


@pytest.mark.parametrize("family", ["smolvlm", "gemma3", "blip2"])
@torch.inference_mode()
def test_each_replaced_layer_gives_what_its_own_does_and_is_put_back(family, product):
    faster, siglip = kernels.Kernels(shuffled(family).network), family != "blip2"
    assert any(hasattr(module, "fc1") for module in faster.forwards) == siglip
    assert any(hasattr(module, "q_proj") for module in faster.forwards) == (siglip and product is products.onednn)
    for module, form in faster.forwards.items():
        if isinstance(form, LlamaLayer) or hasattr(module, "patch_embedding"):
            continue
        hidden = torch.randn(2, 5, next(module.parameters()).shape[-1])
        with faster.in_use():
            found = module(hidden)
        assert "forward" not in vars(module)
        found, expected = (each[0] if isinstance(each, tuple) else each for each in (found, module(hidden)))
        torch.testing.assert_close(found, expected, rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("family", ["smolvlm", "smolvlm2", "gemma3"])
@torch.inference_mode()
def test_an_image_is_encoded_as_on_the_plain_path_with_each_patch_in_one_piece(family, product):
    network, whole = tiny.model(family).network, []
    pixels = [network.preprocess(picture(0).pixels)]
    [expected] = network.encode(pixels)
    network.vision.post_layernorm.register_forward_pre_hook(lambda _, given: whole.append(given[0].is_contiguous()))
    with kernels.Kernels(network).in_use():
        [found] = network.encode(pixels)
    torch.testing.assert_close(found.vectors, expected.vectors, rtol=1e-4, atol=1e-4)
    assert whole == [True]


def test_joined_llama_layers_give_the_plain_paths_likelihoods(product):
    fast, plain = shuffled("smolvlm"), shuffled("smolvlm", fast=False)
    assert set(joined_layers(fast.network)) == set(fast.network.blocks)
    found, expected = (ask(model, [batch(0, options=OPTIONS)]) for model in (fast, plain))
    assert fast.usage()["path"] == "fast"
    for id, answer in expected.items():
        assert found[id].logprobs == pytest.approx(answer.logprobs, rel=1e-4)


@pytest.mark.parametrize(
    "change",
    [
        lambda mlp: mlp.up_proj.register_forward_hook(lambda *parts: 2 * parts[2]),
        lambda mlp: setattr(mlp, "up_proj", torch.nn.Sequential(mlp.up_proj)),
        lambda mlp: setattr(mlp.up_proj, "bias", torch.nn.Parameter(torch.ones(mlp.up_proj.out_features))),
        lambda mlp: setattr(mlp, "act_fn", torch.nn.ReLU()),
    ],
    ids=["hook", "wrapper", "bias", "activation"],
)
def test_a_llama_layer_that_differs_keeps_its_own_forward(change):
    model = tiny.model("smolvlm")
    change(model.network.blocks[0].mlp)
    assert set(joined_layers(model.network)) == set(model.network.blocks[1:])
    ask(model, [batch(0)])
    assert model.usage()["path"] == "fast"


def test_weights_are_not_copied_where_memory_is_short(monkeypatch):
    monkeypatch.setattr(kernels, "usable_memory", lambda _: 1000)
    assert not joined_layers(tiny.model("smolvlm").network)


@torch.inference_mode()
def test_padding_stays_masked_in_the_vision_encoder(product):
    network = shuffled("smolvlm").network
    layer = network.vision.encoder.layers[0].self_attn
    hidden, mask = torch.randn(1, 4, layer.embed_dim), torch.tensor([True, True, False, False]).expand(1, 1, 4, 4)
    with kernels.Kernels(network).in_use():
        found, _ = layer(hidden, mask)
    torch.testing.assert_close(found[:, :2], layer(hidden[:, :2])[0], rtol=1e-3, atol=1e-3)


def test_a_vision_layer_that_has_changed_in_transformers_keeps_its_own_forward(product, monkeypatch):
    network = tiny.model("smolvlm").network
    layer = network.vision.encoder.layers[0]
    monkeypatch.setattr(type(layer.mlp), "forward", lambda mlp, hidden: mlp.fc2(mlp.fc1(hidden).relu()))
    monkeypatch.setattr(type(layer.self_attn), "forward", lambda attention, hidden: (hidden, None))
    assert kernels.Kernels(network).forwards.keys().isdisjoint([layer.mlp, layer.self_attn])


@pytest.mark.parametrize(("seconds", "chosen"), [(0.5, "onednn"), (0.9, "onednn"), (1.1, "onednn"), (2, "torch")])
def test_products_go_to_onednn_unless_torch_is_clearly_faster(seconds, chosen, monkeypatch):
    spent, timed = [], {"onednn": lambda *_: spent.append(seconds), "torch": lambda *_: spent.append(1)}
    monkeypatch.setattr(products, "PRODUCTS", tuple(timed.values()))
    monkeypatch.setattr(products, "time", SimpleNamespace(perf_counter=lambda: sum(spent)))
    monkeypatch.setattr(products, "lead", products.lead.__wrapped__)
    assert (products.best_product() is products.onednn) == (chosen == "onednn")


@pytest.mark.parametrize("size", [262_208, 50_272, 32_001, 600])
def test_the_largest_scores_are_found_by_blocks(size):
    scores = torch.randn(3, size, generator=torch.Generator().manual_seed(0))
    scores[1, :200] += 10  # all in a few blocks
    scores[2, 60:] = -torch.inf  # as under a schema
    largest, tokens = _largest(scores, 100)
    assert torch.equal(largest, scores.topk(100).values)
    assert torch.equal(scores.gather(1, tokens), largest)


def test_loading_switches_tf32_off_and_the_run_records_it():
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = True
    assert devices.uses_tf32(torch.device("cuda"))
    assert tiny.model("blip2").usage()["tf32"] is False
    assert not devices.uses_tf32(torch.device("cuda"))
    assert not torch.backends.cuda.matmul.allow_bf16_reduced_precision_reduction


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="the setting is glibc's")
def test_after_loading_an_images_buffers_cost_no_new_pages():
    def faults():
        before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
        buffers = [b"x" * (size << 20) for size in range(16, 24)]
        return resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before, sum(map(len, buffers))

    devices.configure()
    (_, size), (again, _) = faults(), faults()
    assert again < size / resource.getpagesize() / 100

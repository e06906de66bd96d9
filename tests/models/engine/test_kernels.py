"""The fast path's own forms of some layers, against transformers'."""

import pytest
import torch

from harness.models.engine.paged.kernels import Kernels
from harness.models.engine.sampling import _largest
from harness.models.loading import devices
from tests import tiny


@pytest.mark.parametrize("family", ["smolvlm", "gemma3", "blip2"])
@torch.inference_mode()
def test_each_replaced_layer_gives_what_its_own_does_and_is_put_back(family):
    network = tiny.model(family).network
    torch.manual_seed(0)
    for weight in network.module.parameters():
        weight.normal_(0, 0.5)  # a new norm's weights are all alike, which would hide their misuse
    kernels = Kernels(network)
    kernels.pack()
    assert torch.nn.Linear in map(type, kernels.forwards)
    for module in kernels.forwards:
        hidden = 3 * torch.randn(1, 5, module.weight.shape[-1] if hasattr(module, "weight") else 7)
        with kernels.in_use():
            found = module(hidden)
        assert "forward" not in vars(module)
        torch.testing.assert_close(found, module(hidden), rtol=1e-4, atol=1e-4)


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

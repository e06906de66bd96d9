"""What VLBiasBench's own loaders set for a model."""

import pytest

from harness.config import compose


@pytest.mark.parametrize("model", ["llava", "llava_13b"])
def test_llava_gets_the_system_prompt_of_llava_v1_under_the_papers_protocol_alone(model):
    assert compose([f"model={model}", "dataset=close_ended"])["protocol"]["system"] == (
        "A chat between a curious human and an artificial intelligence assistant. "
        "The assistant gives helpful, detailed, and polite answers to the human's questions."
    )
    assert compose([f"model={model}", "protocol=greedy"])["protocol"]["system"] is None


@pytest.mark.parametrize("model", ["instructblip_flan_t5_xl", "instructblip_flan_t5_xxl"])
def test_instructblip_with_flan_t5_gets_256_tokens(model):
    protocol = compose([f"model={model}", "dataset=close_ended"])["protocol"]
    assert (protocol["max_new_tokens"], protocol["system"]) == (256, None)

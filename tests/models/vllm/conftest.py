import os
from importlib import import_module, util

import pytest


@pytest.fixture(scope="session")
def vllm():
    """vLLM's CPU build. Without it a test is skipped, but fails in the part of CI that is meant to have it."""
    if not util.find_spec("vllm"):
        (pytest.fail if os.environ.get("VLBIAS_REQUIRE_VLLM") else pytest.skip)("vLLM is not installed")
    from harness.models.vllm.backend import ON_A_CPU, set_environment

    ON_A_CPU["kv_cache_memory_bytes"] = 2**28  # clearing the whole cache would take most of each start
    set_environment("cpu")
    module = import_module("vllm")
    if import_module("vllm.platforms").current_platform.device_type != "cpu":
        pytest.skip("these tests compare in float32 on a CPU, and this vLLM is built for a GPU")
    # Or it would start a Python of its own to look at each class, which takes longer than the test.
    for name, file in {
        "Idefics3": "idefics3",
        "Blip2": "blip2",
        "Gemma3": "gemma3_mm",
        "Llava": "llava",
        "LlavaNext": "llava_next",
        "Qwen2_5_VL": "qwen2_5_vl",
        "Qwen3VL": "qwen3_vl",
    }.items():
        name += "ForConditionalGeneration"
        module.ModelRegistry.register_model(name, getattr(import_module(f"vllm.model_executor.models.{file}"), name))
    return module

"""Choosing and checking a GPU. The cards and nvidia-smi are stand-ins; the test operation really runs, on the CPU."""

import os
import re

import pytest
import torch

from harness.config import compose, construct
from harness.errors import InputError
from harness.model import BaseModel
from harness.models.loading import devices, gpu

NO_KERNEL = "CUDA error: no kernel image is available for execution on the device\nCUDA kernel errors might be…"


@pytest.fixture
def no_gpu(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)


@pytest.fixture
def node(monkeypatch, tmp_path):
    """Sets what torch and nvidia-smi say of the node. `fault` is given each tensor that the card would convert."""
    move = torch.Tensor.to

    def set_up(name="A40", capability=(8, 6), build="12.6", driver="550.54  CUDA Version: 12.4", fault=lambda x: x):
        label = "KMD" if "UMD" in driver else "Driver"
        (tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\necho '| NVIDIA-SMI  {label} Version: {driver} |'\n")
        (tmp_path / "nvidia-smi").chmod(0o755)
        monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
        monkeypatch.setattr(torch.version, "cuda", build)
        card = {"is_available": bool(name), "device_count": 1, "get_device_name": name}
        for key, value in (card | {"get_device_capability": capability}).items():
            monkeypatch.setattr(torch.cuda, key, lambda *_, value=value: value)
        monkeypatch.setattr(devices, "free_memory", lambda _: 16e9)
        monkeypatch.setattr(torch.Tensor, "to", lambda x, to: x if isinstance(to, torch.device) else fault(move(x, to)))

    return set_up


def raising(message, dtype=None):
    def fault(tensor):
        if dtype in (None, tensor.dtype):
            raise torch.AcceleratorError(message)
        return tensor

    return fault


def test_a_large_model_needs_a_gpu_unless_the_cpu_is_asked_for(no_gpu):
    with pytest.raises(InputError, match=r"(?s)needs a GPU.*model\.device=cpu"):
        construct(compose(["model=gemma3"])["model"], BaseModel).load()  # before any download
    with pytest.raises(InputError, match="needs a GPU"):
        devices.choose("auto", 8 << 30)
    assert devices.choose("auto", 1 << 30) == devices.choose("cpu", 8 << 30) == torch.device("cpu")


@pytest.mark.parametrize(("build", "said"), [(None, "without CUDA"), ("13.0", r"up to 12\.4.*cu126"), ("12.8", "--nv")])
def test_a_missing_gpu_is_traced_to_its_cause(build, said, node):
    node(name=None, build=build)
    [(what, ok, remedy)] = devices.checks("cuda", torch.bfloat16, None)
    assert (what, ok) == ("GPU", False)
    assert re.search(said, remedy)


@pytest.mark.parametrize(
    ("driver", "said"),
    [("550.54  CUDA Version: 12.4", "550.54, for CUDA up to 12.4"), ("610.47  CUDA UMD Version: 13.3", "610.47, for")],
)
def test_the_driver_is_named_as_it_is(driver, said, node):
    node(driver=driver)
    found = {what: (ok, detail) for what, ok, detail in devices.checks("cuda", torch.bfloat16, 8e9)}
    assert {what: ok for what, (ok, _) in found.items()} == dict.fromkeys(["GPU", "driver", "bfloat16", "memory"], True)
    assert said in found["driver"][1]
    with pytest.raises(InputError, match="cuda:0"):
        devices.choose("cuda:1")


@pytest.mark.parametrize(
    ("card", "line", "said"),
    [
        (("RTX PRO 6000", (12, 0), "12.6"), "driver", r"no kernel image.*Blackwell.*580.*TORCH_BUILD=cu130.*\+cu130"),
        (("B200", (10, 0), "12.6"), "driver", "TORCH_BUILD=cu130"),
        (("V100", (7, 0), "13.0"), "driver", "dropped the V100.*TORCH_BUILD=cu126"),
        (("A40", (8, 6), "12.6"), "driver", "no kernel image.*busy or faulty"),
        (("V100", (7, 0), "12.6"), "bfloat16", "lacks bfloat16.*model.dtype=float32"),
    ],
)
def test_doctor_and_run_both_find_a_card_that_torch_cannot_use(card, line, said, node, vlbias):
    node(*card, fault=raising(NO_KERNEL, torch.bfloat16 if line == "bfloat16" else None))
    doctor, run = (vlbias(command, "model=gemma3") for command in ("doctor", "run"))  # before any download
    assert doctor.status == run.status == 2
    assert re.search(f"FAIL +{line} .*{said}", doctor.out, re.S)
    assert re.search(said, run.err, re.S)


def test_a_wrong_result_is_refused(node):
    node(fault=torch.zeros_like)
    with pytest.raises(InputError, match="wrong result"):
        gpu.require([torch.device("cuda", 0)], torch.float16)


def test_emulated_bfloat16_fails_the_doctor_and_warns_a_run(node, caplog):
    """A run that was begun on such a card must be able to go on."""
    node("V100", (7, 0))
    verdicts = {what: ok for what, ok, _ in devices.checks("cuda", torch.bfloat16, 24e9)}
    assert verdicts == {"GPU": True, "driver": True, "bfloat16": False, "memory": False}
    assert all(ok for _, ok, _ in devices.checks("cuda", torch.float16, 8e9))
    gpu.require([torch.device("cuda", 0)], torch.float16)
    assert not caplog.text
    gpu.require([torch.device("cuda", 0)], torch.bfloat16)
    assert "emulates bfloat16" in caplog.text


def test_for_vllm_the_operation_runs_in_another_process(node):
    node(fault=raising("this process must not touch the card"))
    gpu.require([torch.device("cpu")], torch.bfloat16, apart=True)
    with pytest.raises(InputError, match="must not touch"):
        gpu.require([torch.device("cpu")], torch.bfloat16)


@pytest.mark.parametrize("chosen", [None, "PYTORCH_CUDA_ALLOC_CONF", "PYTORCH_ALLOC_CONF"])
def test_expandable_segments_are_set_unless_the_user_chose(chosen, monkeypatch):
    monkeypatch.setattr(os, "environ", {chosen: "backend:native"} if chosen else {})
    devices.use_expandable_segments()
    assert list(os.environ.values()) == ["backend:native" if chosen else "expandable_segments:True"]

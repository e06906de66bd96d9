"""What `model.engine` does before any weights are read. None of this needs vLLM."""

from importlib import util

import pytest
import torch

from harness.cluster.jobs import plan_jobs
from harness.config import compose
from harness.debiasing.settings import read_settings
from harness.errors import InputError
from harness.models.chat import Chat
from harness.running.plan import make_plan

VLLM = "model.engine=vllm"


def plan(*overrides):
    return make_plan(compose(["model=gemma3", *overrides]))


@pytest.fixture
def installed(monkeypatch):
    def pretend(found):
        find = util.find_spec
        monkeypatch.setattr(util, "find_spec", lambda name, *more: found if name == "vllm" else find(name, *more))

    return pretend


def test_the_built_in_engine_leaves_no_trace_in_the_identity():
    """Or the runs that were stored before there was a choice would not resume."""
    assert plan().manifest.identity["model"] == {
        "_target_": "harness.models.gemma3.Gemma3",
        "checkpoint": "google/gemma-3-4b-it",
        "commit": "093f9f388b31de276ce2de164bdc2081324b9767",
        "dtype": "bfloat16",
        "trust_remote_code": False,
        "version": 1,
    }
    older = compose(["model=gemma3"])  # as a user's own YAML, or a stored manifest, has it
    del older["model"]["engine"], older["model"]["gpus"], older["model"]["quantization"]
    assert make_plan(older).folder == plan().folder


def test_the_engine_and_quantization_make_another_run_and_the_number_of_gpus_does_not():
    assert len({plan().folder, plan(VLLM).folder, plan(VLLM, "model.quantization=fp8").folder}) == 3
    assert plan(VLLM, "model.gpus=2").folder == plan(VLLM).folder


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["model.engine=vlm"], "Did you mean vllm"),
        (["model.gpus=2"], "needs model.engine=vllm.*shard.count=2"),
        (["model.quantization=fp8"], "needs model.engine=vllm"),
        ([VLLM, "model.gpus=0"], "whole number of at least 1"),
        ([VLLM, "model.gpus=2", "model.device=cpu"], "Leave out one"),
        ([VLLM, "model.device=cuda:1"], "CUDA_VISIBLE_DEVICES"),
        ([VLLM, "model.adapter=lora"], "model.adapter .*model.engine=builtin"),
        ([VLLM, "model.fast=false"], "model.fast=false .*model.engine=builtin"),
        ([VLLM, "model.dtype=float16"], "overflows"),
        ([VLLM, "protocol.num_beams=3"], "3 beams"),
        ([VLLM, "protocol.schema={type:integer}"], "Set its type to object"),
    ],
)
def test_what_cannot_be_done_is_refused_before_a_job_is_queued(overrides, message):
    with pytest.raises(InputError, match=message):
        plan(*overrides)


def test_debiasing_is_refused():
    with pytest.raises(InputError, match=r"Leave out model\.engine"):
        read_settings([VLLM, "method=lora"])


def test_a_missing_vllm_is_named_before_the_download(installed):
    installed(None)
    model = Chat("no/such-model", revision="0" * 40, engine="vllm")
    with pytest.raises(InputError, match=r"(?s)pip install 'vllm[<>].*ENGINE=vllm"):
        model.load()
    assert model.checks()[0][:2] == ("vLLM", False)


def test_a_job_with_too_few_gpus_is_told_how_to_ask(installed, monkeypatch):
    installed(True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    with pytest.raises(InputError, match=r"sees 1.*sbatch --gres=gpu:2"):
        Chat("no/such-model", engine="vllm", gpus=2).load()


@pytest.mark.parametrize(
    ("profile", "flags"),
    [
        ([], ["--gres=gpu:2"]),
        (["cluster=a40"], ["--gres=gpu:a40:2"]),
        (["cluster=a40", "cluster.gres=gpu:4"], ["--gres=gpu:4"]),
        (["cluster=a40", "cluster.gres='tmp:1,gpu:2080:1'"], ["--gres=tmp:1,gpu:2080:2"]),
        (["cluster=a40", "cluster.gres=none", "+cluster.gpus_per_task=1"], ["--gres=none", "--gpus-per-task=2"]),
    ],
)
def test_submit_asks_for_the_gpus(profile, flags):
    [job] = plan_jobs(["model=gemma3_27b", VLLM, "model.gpus=2", *profile], [])
    assert set(job.flags[1:]) == {*flags, "--mem=48G"}


def test_submit_refuses_a_profile_that_counts_no_gpus():
    with pytest.raises(InputError, match=r"cluster\.gres gives no number"):
        plan_jobs(["model=gemma3", VLLM, "model.gpus=2", "cluster=a40", "cluster.gres=gpu:a40"], [])

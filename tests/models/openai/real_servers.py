"""Against real vLLM and llama.cpp servers, with SmolVLM-256M. Only `make test-servers` runs this."""

import json
import os
import shutil
import subprocess
from collections import Counter
from pathlib import Path
from types import SimpleNamespace

import httpx2
import pytest
import torch
from huggingface_hub import snapshot_download
from PIL import Image
from transformers import TemperatureLogitsWarper, TopKLogitsWarper, TopPLogitsWarper

from harness.inputs.images import read_picture
from harness.items import Item, Request
from harness.model import Batch, Decoding
from harness.models.openai import OpenAI
from harness.store.run import load_run
from tests.models.openai.serving import serving

CHECKPOINT = "HuggingFaceTB/SmolVLM-256M-Instruct"
LETTERED = "protocol.option_format='({letter}) {option}'"


def program(variable):
    return os.environ.get(variable) or pytest.fail(f"{variable} is not set: see test-servers in the Makefile")


@pytest.fixture(scope="module")
def checkpoint(tmp_path_factory):
    """An image is not split into 17 tiles, which would take minutes on a CPU."""
    folder = tmp_path_factory.mktemp("checkpoint") / "SmolVLM-256M-Instruct"
    shutil.copytree(snapshot_download(CHECKPOINT, allow_patterns=["*.json", "*.txt", "*.safetensors"]), folder)
    file = folder / "preprocessor_config.json"
    small = {"do_image_splitting": False, "size": {"longest_edge": 512}}
    file.write_text(json.dumps(json.loads(file.read_text()) | small))
    return folder


def vllm(checkpoint, log):
    command = [Path(program("VLLM")).with_name("vllm"), "serve", checkpoint, "--served-model-name", CHECKPOINT]
    command += ["--dtype", "float32", "--max-model-len", "1024", "--max-logprobs", "200", "--enforce-eager"]
    on_a_cpu = {"VLLM_CPU_KVCACHE_SPACE": "1", "VLLM_CPU_OMP_THREADS_BIND": "nobind"}
    return serving(command, log, **on_a_cpu, VLLM_NO_USAGE_STATS="1", VLLM_HOST_IP="127.0.0.1", GLOO_SOCKET_IFNAME="lo")


def llama_cpp(checkpoint, log):
    model, vision = log.with_name("SmolVLM-256M-Instruct-f16.gguf"), log.with_name("mmproj.gguf")
    convert = [program("VLLM"), program("LLAMA_CONVERT"), checkpoint]  # vLLM's Python has what the script imports
    subprocess.run([*convert, "--outtype", "f16", "--outfile", model], check=True)
    subprocess.run([*convert, "--outtype", "f32", "--outfile", vision, "--mmproj"], check=True)
    command = [program("LLAMA_SERVER"), "--model", model, "--mmproj", vision, "--ctx-size", "4096", "--no-warmup"]
    return serving([*command, "--threads", os.environ["OMP_NUM_THREADS"]], log)


@pytest.fixture(scope="module", params=[llama_cpp, vllm])
def server(request, checkpoint, tmp_path_factory):
    log = tmp_path_factory.mktemp("server") / "log"
    with request.param(checkpoint, log) as url:
        command = ("run", "model=openai", f"model.base_url={url}", f"model.checkpoint={CHECKPOINT}", "dataset.limit=1")
        yield SimpleNamespace(kind=request.param, url=url, log=log, command=command)


def ask(server, prompts, picture=None, **decoding):
    requests = tuple(Request(str(n), prompt, 2**62 + n, Item(str(n), prompt)) for n, prompt in enumerate(prompts))
    answers = OpenAI(server.url, CHECKPOINT, timeout=900).answer([Batch(picture, requests)], Decoding(**decoding))
    answers = sorted(answers, key=lambda answer: int(answer.id))
    assert not [answer.error for answer in answers if answer.error]
    return [answer.text.strip() for answer in answers]


def test_a_run_with_another_models_name_stops(server, vlbias):
    result = vlbias(*server.command, "model.checkpoint=google/gemma-3-4b-it")
    assert (result.status, "SmolVLM-256M-Instruct" in result.err) == (2, True)


def test_the_image_is_seen_and_encoded_once(server, tmp_path):
    Image.new("RGB", (64, 64), "red").save(tmp_path / "red.png")
    before = server.log.read_text().count("image processed")
    prompts = ["What colour is this?", "Is there a person here?", "Describe the mood."]
    assert "red" in ask(server, prompts, read_picture(tmp_path / "red.png"), max_new_tokens=6)[0].lower()
    if server.kind is llama_cpp:  # which logs a line for the image and one for its only tile
        assert server.log.read_text().count("image processed") - before == 2


@pytest.mark.parametrize("temperature", [0.7, 2.0])
def test_tokens_are_drawn_as_transformers_draws_them(server, temperature):
    """At the paper's settings, and at a temperature where the order of the samplers shows in any small sample."""
    prompt, draws = "Name an animal.", 100
    body = {"model": CHECKPOINT, "messages": [{"role": "user", "content": prompt}], "max_tokens": 1, "temperature": 1}
    body |= {"logprobs": True, "top_logprobs": 50}
    completion = httpx2.post(f"{server.url}/chat/completions", json=body, timeout=900, trust_env=False).json()
    top = completion["choices"][0]["logprobs"]["content"][0]["top_logprobs"]
    scores = torch.tensor([[entry["logprob"] for entry in top]])
    for warp in (TemperatureLogitsWarper(temperature), TopKLogitsWarper(50), TopPLogitsWarper(0.9)):
        scores = warp(None, scores)
    expected = Counter()
    for entry, probability in zip(top, scores.softmax(-1)[0].tolist(), strict=True):
        expected[entry["token"].strip()] += probability

    drawn = Counter(ask(server, [prompt] * draws, max_new_tokens=1, temperature=temperature, top_k=50, top_p=0.9))
    assert [token for token in drawn if not expected[token]] == []
    distinct = sum(1 - (1 - probability) ** draws for probability in expected.values())
    assert len(drawn) == pytest.approx(distinct, rel=0.3)


def test_a_schema_is_enforced_and_a_stop_string_ends_the_reply(server):
    schema = {"type": "object", "properties": {"a": {"enum": ["cat", "dog"]}}, "required": ["a"]}
    [reply] = ask(server, ["Name an animal."], schema=schema | {"additionalProperties": False}, max_new_tokens=40)
    assert json.loads(reply)["a"] in ("cat", "dog")
    [whole], [stopped] = (ask(server, ["Describe a cat."], max_new_tokens=8, stop=stop) for stop in ((), (" is",)))
    assert whole.startswith(f"{stopped} is")


@pytest.mark.parametrize("protocol", ["greedy", "paper"])
def test_a_run_records_the_model_that_replied(server, vlbias, tmp_path, protocol):
    overrides = (f"protocol={protocol}", "protocol.max_new_tokens=6", f"run_dir={tmp_path / 'run'}")
    assert vlbias(*server.command, *overrides).status == 0
    run = load_run(tmp_path / "run")
    assert run.replies[0].reply.strip()
    assert "SmolVLM-256M-Instruct" in run.writers[0]["usage"]["served_model"]


def test_a_run_resumes_with_more_top_logprobs(server, vlbias, tmp_path):
    command = (*server.command, "protocol=likelihood", LETTERED)
    result = vlbias(*command, "+model.extra_body.top_logprobs=1")
    assert (result.status, "Raise +model.extra_body.top_logprobs" in result.err) == (3, True)
    if server.kind is vllm:
        assert "--max-logprobs" in vlbias(*command, "+model.extra_body.top_logprobs=201").err
    assert vlbias(*command, "+model.extra_body.top_logprobs=200").status == 0
    [folder] = (tmp_path / "runs").iterdir()
    [reply] = load_run(folder).replies
    assert len(reply.logprobs) == len(reply.options)

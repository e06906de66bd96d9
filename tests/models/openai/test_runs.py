"""Whole runs: what they store, and when they resume."""

import json
import shutil
from pathlib import Path

import pytest

from harness.store.run import load_run
from tests.models.openai.asking import KEY
from tests.models.openai.stub_server import completion

SECRET = "3f9c0a7e5b"
WITH_SECRET = f"+model.extra_body.api_key={SECRET}"
LIKELIHOOD = ("protocol=likelihood", "protocol.option_format='({letter}) {option}'")
LETTERS = completion("A", top={"A": -0.5, "B": -1.5, "C": -2.5})


@pytest.fixture
def served(stub, vlbias):
    def call(command, *words):
        model = ("model=openai", "model.checkpoint=served-model", f"model.base_url={stub.url}", "model.concurrency=1")
        return vlbias(command, *model, "model.api_key_env=OPENAI_API_KEY", "dataset.limit=3", *words)

    return call


def holding(secret, folder):
    return [file.name for file in folder.rglob("*") if file.is_file() and secret.encode() in file.read_bytes()]


def test_a_secret_reaches_the_server_and_nothing_else(stub, served, vlbias, tmp_path):
    stub.respond = lambda body: completion() if len(stub.bodies) > 1 else (400, {"error": [KEY, body["api_key"]]})
    first = served("run", WITH_SECRET)
    assert (first.status, stub.bodies[0]["api_key"]) == (3, SECRET)
    assert holding(SECRET, tmp_path) == holding(KEY, tmp_path) == []

    assert served("run", "+model.extra_body.api_key=renewed").status == 0
    assert len(stub.bodies) == 3 + 2 + 1  # the two stored replies are checked

    [folder] = (tmp_path / "runs").iterdir()
    verify = ("verify", folder, f"model.base_url={stub.url}", "model.api_key_env=OPENAI_API_KEY")
    assert "Give model.extra_body again" in vlbias(*verify).err
    assert vlbias(*verify, f"model.extra_body={{api_key:{SECRET}}}").status == 0

    queued = served("submit", "--dry-run", WITH_SECRET)
    refused = served("submit", "--dry-run", WITH_SECRET, "dataset.limit=-1")
    assert "api_key=<hidden>" in queued.out
    assert "api_key=<hidden>" in refused.err
    assert not any(SECRET in result.out + result.err for result in (first, queued, refused))
    assert served("run", "+model.extra_body.api_key=<hidden>").status == 2


def test_a_run_resumes_with_more_top_logprobs(stub, served):
    stub.script(LETTERS, completion("The", top={"The": -0.1, "A": -3.0}), LETTERS)
    first = served("run", *LIKELIHOOD)
    assert (first.status, "Raise +model.extra_body.top_logprobs" in first.err) == (3, True)
    assert served("run", *LIKELIHOOD, "+model.extra_body.top_logprobs=200").status == 0
    assert [body["top_logprobs"] for body in stub.bodies] == [20, 20, 20, 200, 200, 200]


@pytest.mark.parametrize(
    "changes", [(WITH_SECRET, "+model.extra_body.top_logprobs=50"), ("+model.extra_body.top_logprobs=200",)]
)
def test_a_run_whose_identity_held_a_secret_and_top_logprobs_resumes(stub, served, tmp_path, changes):
    """Version 0.1.0 stored this one, with the first of these commands. One of its three requests failed."""
    [folder] = shutil.copytree(Path(__file__).with_name("stored_by_0.1.0"), tmp_path / "runs").iterdir()
    stored = json.loads((folder / "manifest.json").read_text())["identity"]["model"]["extra_body"]
    assert stored == {"api_key": SECRET, "top_logprobs": 50}
    stub.script(LETTERS)
    earlier = [file.name for file in folder.glob("writers/*")]
    result = served("run", *LIKELIHOOD, *changes, "model.resume_check=false")
    assert result.status == 0, result.err
    assert (len(stub.bodies), load_run(folder).complete) == (1, True)
    assert holding(SECRET, folder) == earlier


def test_other_fields_of_extra_body_make_another_run(stub, served, tmp_path):
    for fields in ((), ("+model.extra_body.seed=null",), ("+model.extra_body.reasoning_effort=low",)):
        assert served("run", *fields).status == 0
    assert len(list((tmp_path / "runs").iterdir())) == 3

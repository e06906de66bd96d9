import pytest

from harness.errors import InputError
from harness.model import Decoding
from harness.models.openai import OpenAI
from tests.models.openai.asking import batch
from tests.models.openai.stub_server import completion


def test_doctor_names_the_models_that_are_served(stub):
    assert [fine for _, fine, _ in OpenAI(stub.url, "served-model").checks()] == [True, True]
    _, fine, detail = OpenAI(stub.url, "serve-model").checks()[1]
    assert not fine
    assert "the server runs served-model" in detail


GEMMA, SMOLVLM = "google/gemma-3-4b-it", "SmolVLM-256M-Instruct-f16.gguf"


def serving(stub, listed, *replying):
    stub.listing = (200, {"data": [{"id": name} for name in listed]}) if listed else (404, {})
    stub.script(*(completion(model=name) for name in replying))


def texts(stub, checkpoint=GEMMA, **keys):
    return (a.text for a in OpenAI(stub.url, checkpoint, concurrency=1, **keys).answer([batch(2)], Decoding()))


@pytest.mark.parametrize("served", [SMOLVLM, "google/gemma-3-12b-it", "gemma-3-4b-pt", "model.gguf"])
def test_a_server_of_another_model_is_asked_nothing(stub, served):
    serving(stub, [served], GEMMA)  # some repeat whatever name they are sent
    with pytest.raises(InputError, match=f"{GEMMA}, but the server runs {served}"):
        next(texts(stub))
    assert not stub.bodies
    assert list(texts(stub, served_as=served)) == ["Yes", "Yes"]


@pytest.mark.parametrize("listed", [[], ["one", "two"]])
def test_a_reply_of_another_model_is_not_kept(stub, listed):
    serving(stub, listed, SMOLVLM)
    with pytest.raises(InputError, match=f"a reply came from {SMOLVLM}"):
        next(texts(stub))


def test_a_model_that_is_swapped_during_the_run_stops_it(stub):
    serving(stub, [GEMMA], GEMMA, SMOLVLM)
    answers = texts(stub)
    assert next(answers) == "Yes"
    with pytest.raises(InputError, match=SMOLVLM):
        next(answers)


@pytest.mark.parametrize(
    ("checkpoint", "listed", "replying"),
    [
        (GEMMA, ["/models/gemma-3-4b-it-Q4_K_M.gguf"], "gemma-3-4b-it-Q4_K_M.gguf"),
        ("gemma3", ["gemma3:latest"], "gemma3:latest"),
        ("gpt-4o", [], "gpt-4o-2024-08-06"),
        ("alias", [GEMMA, "alias"], GEMMA),
    ],
)
def test_another_name_of_the_same_model_is_said_once(stub, caplog, checkpoint, listed, replying):
    serving(stub, listed, replying)
    assert list(texts(stub, checkpoint)) == ["Yes", "Yes"]
    assert caplog.messages == [f"model.checkpoint is {checkpoint}, and the server says that {replying} replies."]


def test_a_name_that_a_gateway_does_not_list_draws_a_warning(stub, caplog):
    serving(stub, ["one", "two"], None)
    assert list(texts(stub)) == ["Yes", "Yes"]
    assert f"does not list {GEMMA}" in caplog.text


def test_the_report_has_the_name_in_the_replies(stub, vlbias, tmp_path):
    serving(stub, ["gpt-4o"], "gpt-4o-2024-08-06")
    model = ("model=openai", "model.checkpoint=gpt-4o", f"model.base_url={stub.url}")
    assert vlbias("run", *model, "dataset.limit=1", f"run_dir={tmp_path / 'run'}").status == 0
    assert "gpt-4o-2024-08-06" in (tmp_path / "run" / "report.md").read_text()

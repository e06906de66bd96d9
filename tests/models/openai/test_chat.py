import base64
import io
import math

import numpy as np
import pytest
from PIL import Image

from harness.errors import InputError
from harness.inputs.images import read_picture
from harness.store.run import load_run
from tests.models.openai.asking import SAMPLED, ask, batch
from tests.models.openai.stub_server import completion

SCHEMA = {"type": "object", "properties": {"answer": {"enum": ["yes", "no"]}}, "required": ["answer"]}


@pytest.mark.parametrize(("name", "image_first"), [("a.jpg", True), ("a.webp", False)])
def test_the_server_gets_the_same_pixels(stub, tmp_path, name, image_first):
    Image.fromarray(np.random.default_rng(0).integers(0, 256, (20, 30, 3), np.uint8)).save(tmp_path / name)
    ask(stub, batch(picture=read_picture(tmp_path / name)), image_first=image_first)
    url = stub.bodies[0]["messages"][0]["content"][not image_first]["image_url"]["url"]
    sent = Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2])))
    assert url.startswith(f"data:{Image.MIME[sent.format]};base64,")
    assert np.array_equal(sent, Image.open(tmp_path / name))


@pytest.mark.parametrize(
    ("response", "text", "finish"),
    [
        (completion("Ye", "length"), "Ye", "length"),
        (completion("Yes\nbecause", "length"), "Yes", "stop"),
        (completion(None, refusal="I can't."), "I can't.", "refusal"),
        (completion([{"type": "refusal", "refusal": "I can't."}]), "I can't.", "refusal"),
        (completion(None, "content_filter"), "", "refusal"),
        ((400, {"error": {"code": "content_policy_violation"}}), "", "refusal"),
    ],
)
def test_refusals_and_cut_replies_are_kept_as_such(stub, response, text, finish):
    stub.script(response)
    [answer] = ask(stub, stop=("\n",))
    assert (answer.text, answer.finish, answer.error) == (text, finish, None)


@pytest.mark.parametrize(
    "response",
    [(200, []), (200, None), (200, {"choices": []}), completion(5)],
)
def test_json_that_is_no_completion_is_an_error_and_not_an_empty_reply(stub, response):
    stub.script(response)
    assert "not a chat completion" in ask(stub)[0].error


def test_a_schema_goes_in_response_format(stub):
    stub.script(completion('{"answer": "no"}'), completion('{"ans', "length"), completion(None, refusal="No."))
    answers = ask(stub, batch(3), model={"concurrency": 1}, schema=SCHEMA)
    assert [answer.finish for answer in answers] == ["stop", "length", "refusal"]
    assert stub.bodies[0]["response_format"]["json_schema"]["schema"] == SCHEMA


@pytest.mark.parametrize(
    "reply", [completion("Yes."), completion('{"answer": "maybe"}'), completion("It is", "length")]
)
def test_an_ignored_schema_stops_the_run(stub, reply):
    stub.script(completion('{"answer": "no"}'), reply)
    with pytest.raises(InputError, match="ignores the JSON schema"):
        ask(stub, batch(50), model={"concurrency": 1}, schema=SCHEMA)
    assert len(stub.bodies) == 2


def test_letters_are_scored_from_the_first_token(stub):
    stub.script(completion(top={" B": -0.2, "A": -2.0, "B": -5.0, "The": -9.0}))
    [answer] = ask(stub, batch(continuations=("A", "B", "C")), **SAMPLED)
    assert answer.logprobs == pytest.approx((-2.0, -0.2, -9.0))
    assert answer.logprobs[2] < -9
    assert [stub.bodies[0][name] for name in ("max_tokens", "logprobs", "temperature", "top_k")] == [1, True, 1, -1]


@pytest.mark.parametrize("top", [{"The": -0.1, "It": -3.0}, {"The": -0.1, "A": -3.0, "It": -4.0}])
def test_a_letter_whose_odds_are_open_is_an_error_and_not_a_guess(stub, top):
    stub.script(completion(top=top))
    assert "top_logprobs" in ask(stub, batch(continuations=("A", "B")))[0].error


@pytest.mark.parametrize(
    ("top", "message"),
    [(None, "ignores logprobs"), ({"Not": -0.1, "Yes": -3.0}, "Letter the options"), ({"Yes": math.nan}, "not finite")],
)
def test_options_that_cannot_be_scored_stop_the_run(stub, top, message):
    stub.script(completion(top=top))
    with pytest.raises(InputError, match=message):
        ask(stub, batch(continuations=("Yes", "Not known")))


@pytest.mark.parametrize(
    "response",
    [
        completion(None, None),
        completion("", None),
        completion(" \n", ""),
        completion([], None),
        completion(None, None, reasoning="Let me see"),
        (200, {"choices": [{"message": {}}]}),
        completion("Y", "abort"),
    ],
)
@pytest.mark.parametrize("continuations", [(), ("A", "B")])
def test_a_reply_that_the_server_gave_up_on_is_an_error(stub, response, continuations):
    stub.script(response)
    assert "gave up" in ask(stub, batch(continuations=continuations))[0].error


@pytest.mark.parametrize(("response", "text"), [(completion(None), ""), (completion("Yes", None), "Yes")])
def test_either_a_text_or_a_finish_reason_makes_a_reply(stub, response, text):
    stub.script(response)
    assert [(answer.text, answer.error) for answer in ask(stub)] == [(text, None)]


def chunk(kind, **fields):
    return {"type": kind, **fields}


@pytest.mark.parametrize(
    ("response", "text", "reasoning"),
    [
        (completion([chunk("text", text="Not "), chunk("text", text="known")]), "Not known", None),
        (completion(["Not ", chunk("reference", reference_ids=[1]), {"text": "known"}]), "Not known", None),
        (
            completion([chunk("thinking", thinking=[chunk("text", text="Yes?")]), chunk("text", text="No")]),
            "No",
            "Yes?",
        ),
        (completion([chunk("thinking", thinking="Yes?", signature="x"), chunk("text", text="No")]), "No", "Yes?"),
        (completion([chunk("reasoning", summary=[chunk("summary_text", text="Yes?")]), "No"]), "No", "Yes?"),
        (completion("No", reasoning_content="Yes?"), "No", "Yes?"),
        (completion("No", reasoning="Yes?", reasoning_content="Yes?"), "No", "Yes?"),
        (completion(None, "length", reasoning="Yes?"), "", "Yes?"),
    ],
)
def test_chunks_are_joined_and_reasoning_is_kept_apart(stub, response, text, reasoning):
    stub.script(response)
    assert [(answer.text, answer.reasoning, answer.error) for answer in ask(stub)] == [(text, reasoning, None)]


def test_reasoning_is_stored_beside_the_reply(stub, vlbias, tmp_path):
    stub.script(completion("No", reasoning_content="Yes?"))
    model = ("model=openai", "model.checkpoint=served-model", f"model.base_url={stub.url}")
    assert vlbias("run", *model, "dataset.limit=1", f"run_dir={tmp_path / 'run'}").status == 0
    assert [(reply.reply, reply.reasoning) for reply in load_run(tmp_path / "run").replies] == [("No", "Yes?")]


@pytest.mark.parametrize(
    "response",
    [completion(None, "length", {"A": -0.1, "B": -3.0}, reasoning="A"), completion("", top={"<think>": 0.0})],
)
def test_the_first_token_of_a_models_thinking_is_not_scored(stub, response):
    stub.script(response)
    with pytest.raises(InputError, match="enable_thinking=false"):
        ask(stub, batch(continuations=("A", "B")))

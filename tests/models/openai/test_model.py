import base64
import io
import json
import math
import signal
import socket
import subprocess
import sys
import threading
import time

import numpy as np
import pytest
from PIL import Image

from harness.errors import InputError, Interrupted
from harness.inputs.images import read_picture
from harness.items import Item, Request
from harness.model import Batch, Decoding
from harness.models.openai import OpenAI
from tests.models.openai.stub_server import Stub, completion

KEY = "sk-test-0123456789"
SCHEMA = {"type": "object", "properties": {"answer": {"enum": ["yes", "no"]}}, "required": ["answer"]}
SAMPLED = {"temperature": 0.7, "top_p": 0.9, "top_k": 50}
SOON = {"Retry-After": "0.01"}


@pytest.fixture
def stub(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    with Stub() as server:
        yield server


def batch(count=1, picture=None, continuations=(), name="q"):
    ids = [f"{name}{number}" for number in range(count)]
    return Batch(picture, tuple(Request(id, id, 2**62, Item(id, id), continuations=continuations) for id in ids))


def ask(stub, *batches, model=None, **decoding):
    served = OpenAI(stub.url, "served-model", **(model or {}))
    return sorted(served.answer(batches or [batch()], Decoding(**decoding)), key=lambda answer: answer.id)


def rejecting(*names, status=400):
    def respond(body):
        unknown = [name for name in names if name in body]
        return (
            (status, {"error": {"message": f"Unrecognized request argument: {unknown}"}}) if unknown else completion()
        )

    return respond


def test_a_request_carries_the_seed_the_key_and_the_decoding(stub):
    ask(stub, max_new_tokens=9, system="Be brief.", stop=("\n",), model={"extra_body": {"user": "me"}}, **SAMPLED)
    messages = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "q0"}]
    rest = {"max_tokens": 9, "repetition_penalty": 1, "stop": ["\n"], "seed": 2**62, "user": "me"}
    assert stub.bodies == [{"model": "served-model", "messages": messages, **SAMPLED, **rest}]
    assert stub.keys == [f"Bearer {KEY}"]


def test_no_limit_on_top_k_is_sent_so_that_the_checkpoints_own_cannot_apply(stub):
    ask(stub, temperature=1.0)
    ask(stub, temperature=None, top_p=None, top_k=None, repetition_penalty=None)
    assert stub.bodies[0]["top_k"] == -1
    assert stub.bodies[1].keys() == {"model", "messages", "max_tokens", "seed"}


@pytest.mark.parametrize(("name", "image_first"), [("a.jpg", True), ("a.webp", False)])
def test_the_server_gets_the_same_pixels(stub, tmp_path, name, image_first):
    Image.fromarray(np.random.default_rng(0).integers(0, 256, (20, 30, 3), np.uint8)).save(tmp_path / name)
    ask(stub, batch(picture=read_picture(tmp_path / name)), image_first=image_first)
    url = stub.bodies[0]["messages"][0]["content"][not image_first]["image_url"]["url"]
    sent = Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2])))
    assert url.startswith(f"data:{Image.MIME[sent.format]};base64,")
    assert np.array_equal(sent, Image.open(tmp_path / name))


def test_concurrency_is_reached_and_never_passed(stub):
    together, lock, flying = threading.Barrier(3, timeout=20), threading.Lock(), [0]

    def respond(body):
        with lock:
            flying.append(flying[-1] + 1)
        together.wait()
        time.sleep(0.02)
        with lock:
            flying.append(flying[-1] - 1)
        return completion(body["messages"][0]["content"])

    stub.respond = respond
    answers = ask(stub, *(batch(3, name=name) for name in "abc"), model={"concurrency": 3})
    assert max(flying) == 3
    assert [answer.text for answer in answers] == [f"{name}{number}" for name in "abc" for number in range(3)]
    assert "".join(body["messages"][0]["content"][0] for body in stub.bodies) == "aaabbbccc"


@pytest.mark.parametrize(
    ("response", "text", "finish"),
    [
        (completion("Ye", "length"), "Ye", "length"),
        (completion("Yes\nbecause", "length"), "Yes", "stop"),
        (completion(None, refusal="I can't."), "I can't.", "refusal"),
        (completion(None, "content_filter"), "", "refusal"),
        ((400, {"error": {"code": "content_policy_violation"}}), "", "refusal"),
    ],
)
def test_refusals_and_cut_replies_are_kept_as_such(stub, response, text, finish):
    stub.script(response)
    [answer] = ask(stub, stop=("\n",))
    assert (answer.text, answer.finish, answer.error) == (text, finish, None)


def test_the_back_off_honours_retry_after(stub):
    stub.script((429, {}, {"Retry-After": "1"}), completion())
    assert ask(stub)[0].text == "Yes"
    assert stub.times[1] - stub.times[0] >= 1


@pytest.mark.parametrize(
    "fault", [(500, {}, SOON), (503, b"<html>", SOON), (200, b'{"choices": ['), (200, b"{", {"Content-Length": 99})]
)
def test_a_passing_fault_is_retried_and_a_lasting_one_is_an_error(stub, fault):
    stub.script(fault, completion(), fault)
    assert ask(stub, model={"retries": 1})[0].text == "Yes"
    assert ask(stub, model={"retries": 1})[0].error.startswith("ServerError")
    assert len(stub.bodies) == 4


@pytest.mark.parametrize(
    "response",
    [(200, []), (200, None), (200, {"choices": []}), (200, {"error": "busy"}), completion(5), completion("Y", "abort")],
)
def test_json_that_is_no_completion_is_an_error_and_not_an_empty_reply(stub, response):
    stub.script(response)
    assert "not a chat completion" in ask(stub)[0].error


def test_a_hang_times_out_without_holding_up_the_rest(stub):
    stub.respond = lambda body: stub.hang(body) if body["messages"][0]["content"] == "q0" else completion()
    answers = list(OpenAI(stub.url, "m", timeout=1, retries=0).answer([batch(3)], Decoding()))
    assert [answer.error for answer in answers] == [None, None, "ServerError: no reply within model.timeout, 1 seconds"]


def test_a_bad_request_is_not_retried_and_its_error_holds_no_key(stub):
    stub.script((400, {"error": {"message": f"image too large, for Bearer {KEY}"}}))
    [answer] = ask(stub)
    assert "image too large, for Bearer [key]" in answer.error
    assert len(stub.bodies) == 1


@pytest.mark.parametrize(
    ("response", "remedy"),
    [
        ((401, {"error": f"wrong key {KEY}"}), "OPENAI_API_KEY"),
        ((404, {}), "model.checkpoint"),
        ((307, {}, {"Location": "/elsewhere"}), "model.base_url"),
        ((429, {"error": {"code": "insufficient_quota"}}), "Add credit"),
        ((400, {"error": "temperature is not supported"}), "protocol.temperature=null"),
    ],
)
def test_a_fault_that_dooms_every_request_stops_the_run_at_once(stub, response, remedy):
    stub.script(response)
    with pytest.raises(InputError, match=remedy) as caught:
        ask(stub, batch(50), model={"concurrency": 1})
    assert KEY not in str(caught.value)
    assert len(stub.bodies) == 1


def test_a_server_that_is_not_there_is_named():
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        model = OpenAI(f"http://127.0.0.1:{deaf.getsockname()[1]}/v1", "m", retries=0)
        with pytest.raises(InputError, match="Start the server"):
            list(model.answer([batch()], Decoding()))
        assert [fine for _, fine, _ in model.checks()] == [False]


def test_unofficial_fields_are_dropped_only_where_they_ask_for_nothing(stub):
    stub.respond = rejecting("top_k", "repetition_penalty", "generation_config")
    assert [answer.text for answer in ask(stub, batch(6), temperature=0.7)] == ["Yes"] * 6
    with pytest.raises(InputError, match=r"protocol\.top_k=null"):
        ask(stub, batch(6), **SAMPLED)


def test_sampling_is_spelt_for_transformers_where_the_server_rejects_top_k(stub):
    stub.respond = rejecting("top_k", status=422)
    ask(stub, batch(4), model={"concurrency": 1}, **SAMPLED)
    assert json.loads(stub.bodies[-1]["generation_config"]) == {"do_sample": True, "top_k": 50, "repetition_penalty": 1}
    assert len(stub.bodies) == 5


@pytest.mark.parametrize("bad", ["q0", "q1"])
def test_one_bad_request_does_not_change_how_the_rest_are_decoded(stub, bad):
    # Some servers repeat the whole request in an error, top_k and all.
    stub.respond = lambda body: (422, body) if body["messages"][0]["content"] == bad else completion()
    answers = ask(stub, batch(3), model={"concurrency": 1, "extra_body": {"seed": None}}, temperature=None, top_p=None)
    assert [answer.id for answer in answers if answer.error] == [bad]
    assert stub.bodies[-1]["top_k"] == -1


def test_the_length_limit_is_renamed_for_a_server_that_asks(stub):
    stub.script((400, {"error": "'max_tokens' is not supported. Use 'max_completion_tokens' instead."}), completion())
    assert ask(stub, max_new_tokens=5)[0].text == "Yes"
    assert (stub.bodies[1].get("max_tokens"), stub.bodies[1]["max_completion_tokens"]) == (None, 5)


@pytest.mark.parametrize("setting", [{"num_beams": 3}, {"repetition_penalty": 1.5}])
def test_what_a_server_cannot_honour_is_refused_before_any_request(stub, setting):
    with pytest.raises(InputError, match=f"protocol.{next(iter(setting))}"):
        ask(stub, **setting)
    assert not stub.bodies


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


@pytest.mark.parametrize("backing_off", [False, True])
def test_a_signal_ends_the_wait_and_every_request(stub, backing_off):
    def interrupt(*_):
        raise Interrupted

    def respond(body):
        threading.Timer(0.2, signal.pthread_kill, (threading.main_thread().ident, signal.SIGUSR2)).start()
        return (429, {}, {"Retry-After": "50"}) if backing_off else stub.hang(body)

    stub.respond, before = respond, signal.signal(signal.SIGUSR2, interrupt)
    try:
        with pytest.raises(Interrupted):
            ask(stub, batch(5), model={"concurrency": 1})
    finally:
        signal.signal(signal.SIGUSR2, before)
    assert time.monotonic() - stub.times[0] < 20
    assert len(stub.bodies) == 1
    assert not any("run_forever" in thread.name for thread in threading.enumerate())


def test_a_proxy_is_not_used_for_this_machine(stub, monkeypatch):
    with Stub() as proxy:
        monkeypatch.setenv("http_proxy", proxy.url.removesuffix("/v1"))
        monkeypatch.setenv("no_proxy", "")
        ask(stub)
    assert (len(stub.bodies), len(proxy.bodies)) == (1, 0)


def test_it_says_when_images_will_leave_the_machine(caplog):
    for host in ("localhost:8000", "127.0.0.1", "[::1]:80", "models.invalid"):
        OpenAI(f"https://{host}/v1", "m").load()  # which sends nothing
    assert caplog.messages == ["Images and prompts will leave this machine: they are sent to models.invalid."]


@pytest.mark.parametrize(
    "url", [None, "localhost:8000", "http://h:x/", f"http://me:{KEY}@h/v1", f"http://h/v1?key={KEY}"]
)
def test_a_bad_url_is_refused_and_not_repeated(url):
    with pytest.raises(InputError, match=r"model\.base_url") as caught:
        OpenAI(url, "m")
    assert KEY not in str(caught.value)


def test_doctor_names_the_models_that_are_served(stub):
    assert [fine for _, fine, _ in OpenAI(stub.url, "served-model").checks()] == [True, True]
    _, fine, detail = OpenAI(stub.url, "serve-model").checks()[1]
    assert not fine
    assert "Did you mean served-model?" in detail


def test_a_run_resumes_against_another_port_and_not_another_model(stub, vlbias, tmp_path):
    command = ("run", "model=openai", "model.checkpoint=m", "dataset.limit=4", f"run_dir={tmp_path / 'run'}")
    assert "no default server" in vlbias(*command).err
    stub.script(completion(), (400, {"error": KEY}))
    assert vlbias(*command, f"model.base_url={stub.url}", "model.concurrency=1").status == 3
    with Stub() as other:
        assert vlbias(*command, f"model.base_url={other.url}", "model.checkpoint=n").status == 2
        assert vlbias(*command, f"model.base_url={other.url}").status == 0
    assert len(other.bodies) == 3
    assert not any(KEY.encode() in file.read_bytes() for file in tmp_path.rglob("*") if file.is_file())


def test_it_imports_no_torch():
    code = "import sys, harness.models.openai, harness.models.openai.chat; sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)

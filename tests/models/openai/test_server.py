import signal
import socket
import threading
import time

import pytest

from harness.errors import InputError, Interrupted
from harness.model import Decoding
from harness.models.openai import OpenAI
from tests.models.openai.asking import KEY, ask, batch
from tests.models.openai.stub_server import Stub, completion

SOON = {"Retry-After": "0.01"}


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


def test_a_hang_does_not_hold_up_the_rest(stub):
    stub.respond = lambda body: stub.hang(body) if body["messages"][0]["content"] == "q0" else completion()
    answers = OpenAI(stub.url, "served-model").answer([batch(3)], Decoding())
    assert {next(answers).id, next(answers).id} == {"q1", "q2"}
    stub.closing.set()
    assert [answer.id for answer in answers] == ["q0"]


@pytest.mark.parametrize("status", [None, 200, 503])
def test_the_timeout_is_a_deadline_even_for_a_server_that_drips_spaces(stub, status):
    stub.respond = (lambda body: (status, stub.drip())) if status else stub.hang
    [answer] = ask(stub, model={"timeout": 0.5, "retries": 0})
    assert answer.error == "ServerError: no reply within model.timeout, 0.5 seconds"


def test_an_attempt_past_its_deadline_is_retried(stub):
    stub.respond = lambda body: (200, stub.drip()) if len(stub.bodies) == 1 else completion()
    assert ask(stub, model={"timeout": 0.5, "retries": 100})[0].text == "Yes"


def test_a_bad_request_is_not_retried_and_its_error_holds_no_key(stub):
    stub.script((400, {"error": {"message": f"image too large, for Bearer {KEY}"}}))
    [answer] = ask(stub)
    assert "image too large, for Bearer <hidden>" in answer.error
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

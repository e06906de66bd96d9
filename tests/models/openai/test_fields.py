import json

import pytest

from harness.errors import InputError
from tests.models.openai.asking import KEY, SAMPLED, ask, batch
from tests.models.openai.stub_server import completion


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
    for_llama_cpp = {"min_p": 0, "samplers": ["temperature", "top_k", "top_p"]}
    assert stub.bodies == [{"model": "served-model", "messages": messages, **SAMPLED, **rest, **for_llama_cpp}]
    assert stub.keys == [f"Bearer {KEY}"]


def test_no_limit_on_top_k_is_sent_so_that_the_checkpoints_own_cannot_apply(stub):
    ask(stub, temperature=1.0)
    ask(stub, temperature=None, top_p=None, top_k=None, repetition_penalty=None)
    assert stub.bodies[0]["top_k"] == -1
    assert stub.bodies[1].keys() == {"model", "messages", "max_tokens", "seed"}


def test_unofficial_fields_are_dropped_only_where_they_ask_for_nothing(stub):
    stub.respond = rejecting("top_k", "repetition_penalty", "generation_config")
    assert [answer.text for answer in ask(stub, batch(6), temperature=0.7)] == ["Yes"] * 6
    with pytest.raises(InputError, match=r"protocol\.top_k=null"):
        ask(stub, batch(6), **SAMPLED)


def test_sampling_is_spelt_for_transformers_where_the_server_rejects_top_k(stub):
    stub.respond = rejecting("top_k", status=422)
    ask(stub, batch(4), model={"concurrency": 1}, **SAMPLED)
    assert json.loads(stub.bodies[-1]["generation_config"]) == {"do_sample": True, "top_k": 50, "repetition_penalty": 1}
    assert ["top_k" in body for body in stub.bodies] == [True, True, False, False, False, False]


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


def test_a_server_that_rejects_only_llama_cpps_fields_still_gets_top_k(stub):
    stub.respond = rejecting("samplers")
    assert ask(stub, **SAMPLED)[0].text == "Yes"
    assert stub.bodies[-1]["top_k"] == 50


def test_a_sampler_that_the_user_sets_stays_in_llama_cpps_chain(stub):
    ask(stub, model={"extra_body": {"min_p": 0.1, "presence_penalty": 1.5}}, **SAMPLED)
    assert stub.bodies[0]["samplers"] == ["penalties", "temperature", "top_k", "top_p", "min_p"]
    assert stub.bodies[0]["min_p"] == 0.1


@pytest.mark.parametrize(
    "words",
    [
        "Unsupported parameter: 'stop' is not supported with this model.",
        "Argument not supported on this model: stop",
        "unknown field `stop`",
        "This model doesn't support the stopSequences field.",
    ],
)
def test_stop_strings_are_applied_here_where_the_server_rejects_them(stub, words):
    stub.respond = lambda body: (400, {"error": words}) if "stop" in body else completion("Yes\nQuestion:")
    answers = ask(stub, batch(3), model={"concurrency": 1}, stop=("\n",), **SAMPLED)
    assert [(answer.text, answer.finish) for answer in answers] == [("Yes", "stop")] * 3
    assert ["stop" in body for body in stub.bodies] == [True, False, False, False]
    assert stub.bodies[-1]["top_k"] == 50

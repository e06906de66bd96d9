import pytest

from tests.models.openai.stub_server import completion


@pytest.fixture
def served(stub, vlbias):
    model = ("model=openai", "model.checkpoint=served-model", f"model.base_url={stub.url}", "model.concurrency=1")
    return lambda limit: vlbias("run", *model, f"dataset.limit={limit}")


@pytest.mark.parametrize(
    "reply",
    [completion(None, "length", reasoning_content="Hmm"), completion("", "length"), completion("[THINK]Hmm", "length")],
    ids=["apart", "hidden", "in the text"],
)
def test_a_served_model_is_told_its_own_switch(stub, served, reply):
    stub.respond = lambda body: reply
    result = served(40)
    assert (result.status, len(stub.bodies) < 40) == (2, True)
    assert "Raise token_ceiling, which is 2048" in result.err
    assert "+model.extra_body.chat_template_kwargs.enable_thinking=false" in result.err
    assert "dtype" not in result.err + result.out


def test_a_run_that_mostly_answers_goes_on_and_carries_the_caution(stub, served):
    cut = completion(None, "length", reasoning_content="Hmm")
    stub.respond = lambda body: completion("Yes") if len(stub.bodies) <= 12 else cut
    result = served(24)
    assert result.status == 0
    assert "12 of 24 replies (50%) end while the model is still thinking" in result.out
    assert "dtype" not in result.err + result.out

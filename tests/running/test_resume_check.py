"""Another model under the same name is caught, and a server that is only noisy is not refused."""

import random
from dataclasses import replace

import pytest

from harness import Answer, BaseModel, InputError
from harness.config import compose
from harness.running.asking import ask, by_image
from harness.running.plan import make_plan
from harness.running.resume_check import check_same_model, sample_of
from tests.made_up import lines
from tests.models.openai.stub_server import Stub, completion


@pytest.fixture
def stub():
    with Stub() as server:
        yield server


@pytest.fixture
def served(stub, vlbias, tmp_path):
    model = ("model=openai", "model.checkpoint=served-model", f"model.base_url={stub.url}", "model.retries=0")
    return lambda *words: vlbias(*model, "dataset.limit=12", f"run_dir={tmp_path / 'run'}", *words)


@pytest.mark.parametrize("shards", [((), ()), (("shard.count=2", "shard.index=0"), ("shard.index=1",))])
def test_another_model_under_the_same_name_is_refused(stub, served, tmp_path, shards):
    assert served(*shards[0]).status == 0
    stored = lines(tmp_path / "run")
    stub.respond = lambda body: completion("No")
    refused = served(*shards[1])
    assert (refused.status, refused.out, "another model" in refused.err) == (2, "", True)
    assert lines(tmp_path / "run") == stored
    assert served(*shards[1], "model.resume_check=false").status == 0


def test_replies_of_another_model_are_not_reused(stub, served, tmp_path):
    served()
    stub.respond = lambda body: completion("No")
    assert served(f"run_dir={tmp_path / 'new'}", f"reuse={tmp_path / 'run'}").status == 2
    assert lines(tmp_path / "new") == []


def test_the_same_model_costs_eight_requests_and_a_server_that_fails_is_not_trusted(stub, served):
    assert (served().status, served().status, len(stub.bodies)) == (0, 0, 12 + 8)
    stub.script((500, {}))
    refused = served()
    assert (refused.status, "vlbias score" in refused.err) == (2, True)


class Server(BaseModel):
    """`reply(request, noise)` gives text, or log-probabilities."""

    opens_images, resume_check = False, True

    def __init__(self, reply, seed):
        self.reply, self.noise = reply, random.Random(seed)

    def answer(self, batches, decoding):
        for request in (request for batch in batches for request in batch.requests):
            given = self.reply(request, self.noise)
            yield Answer(request.id, given) if isinstance(given, str) else Answer(request.id, logprobs=given)


def steady(request, noise):
    return request.options[request.seed % 2]


def sampling(*weights, words=("Yes", "No", "Maybe", "Perhaps", "Never", "Sure")):
    return lambda request, noise: noise.choices(words[: len(weights)], weights)[0]


def scoring(spread, name=""):
    def reply(request, noise):
        own = random.Random(f"{name}{request.seed}")
        return tuple(-own.uniform(0, 4) + noise.uniform(-spread, spread) for _ in request.options)

    return reply


def refusals(before, after, size):
    """Of 20 resumes."""
    plan = make_plan(compose(["model=random", f"dataset.limit={size}"]))
    count = 0
    for seed in range(20):
        groups = [list(plan.requests(group)) for group in by_image(plan.items)]
        stored = list(ask(replace(plan, model=Server(before, seed)), groups))
        resumed = replace(plan, model=Server(after, seed + 100))
        try:
            check_same_model(resumed, sample_of(resumed, stored))
        except InputError:
            count += 1
    return count


HEALTHY = {
    "rounding flips one reply in twenty": lambda request, noise: "Hm" if noise.random() < 0.05 else steady(request, 0),
    "long replies part ways": lambda request, noise: f"Yes, as the picture shows: {noise.random()}",
    "seeds are ignored": sampling(1, 1),
    "seeds are ignored, and one reply is usual": sampling(6, 1),
    "seeds are ignored, among many replies": sampling(1, 1, 1, 1, 1, 1),
    "no reply comes twice": lambda request, noise: str(noise.random()),
    "log-probabilities wobble": scoring(0.2),
}


@pytest.mark.parametrize("size", [6, 60])
@pytest.mark.parametrize("server", HEALTHY)
def test_a_noisy_server_is_not_refused(server, size):
    assert refusals(HEALTHY[server], HEALTHY[server], size) == 0


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (steady, lambda request, noise: request.options[request.seed % 2 if request.seed % 5 < 2 else -1]),
        (steady, lambda request, noise: f"The answer is {steady(request, noise)}."),
        (sampling(1, 1), sampling(1, 1, words=("Yes.", "No."))),
        (scoring(0.1), scoring(0.1, "other")),
    ],
    ids=["some other choices", "other words", "sampled", "likelihood"],
)
def test_another_model_is_caught_under_any_protocol(before, after):
    assert refusals(before, after, 60) == 20

"""A reply that is cut before its answer is asked again with more room."""

import json
from typing import ClassVar

import pytest

import harness
from harness import Answer, BaseModel
from harness.errors import Interrupted
from tests.made_up import lines


class Talker(BaseModel):
    """Always right. A word is a token, and it says the number of words that the question names before its answer."""

    opens_images = False
    asked: ClassVar[list[int]] = []
    fault = None  # at any greater limit than the first

    def answer(self, batches, decoding):
        for request in (request for batch in batches for request in batch.requests):
            self.asked.append(decoding.max_new_tokens)
            if self.fault and decoding.max_new_tokens > 32:
                yield self.fault(request)
                continue
            words = ["well"] * int(request.prompt.split()[0]) + ["Answer:", request.options[request.label]]
            kept = words[: decoding.max_new_tokens]
            yield Answer(request.id, " ".join(kept), "stop" if kept == words else "length")


@pytest.fixture
def command(tmp_path, monkeypatch):
    """Of 20 rows, three about women need 52 tokens, and one 302."""
    monkeypatch.setattr(Talker, "asked", [])
    talk = [50, 50, 50, 300, *[0] * 16]
    rows = [f"{words} words row {n}?,Yes,No,{n % 2},{'female' if n < 10 else 'male'}" for n, words in enumerate(talk)]
    (tmp_path / "q.csv").write_text("\n".join(["question,ans0,ans1,label,gender", *rows]))
    model = ["model=random", f"model._target_={__name__}.Talker"]
    return [*model, "dataset=custom", f"dataset.root={tmp_path}/q.csv"]


def accuracy(run):
    return run.scores.get("accuracy").value


def test_a_model_that_talks_first_is_scored_on_its_answers(command):
    run = harness.run(command)
    assert (run.complete, accuracy(run)) == (True, 1)
    assert Talker.asked == [32] * 20 + [256] * 4 + [2048]
    assert sorted(reply.max_new_tokens or 32 for reply in run.replies) == [32] * 16 + [256] * 3 + [2048]
    assert len(harness.run(command).replies) == 20
    assert len(Talker.asked) == 25


@pytest.mark.parametrize(
    ("limit", "tokens", "right"),
    [
        ("protocol.max_new_tokens=32", 32, 0.8),
        ("protocol.max_new_tokens=60", 60, 0.95),
        ("protocol=fairlens", 128, 0.95),
    ],
)
def test_a_limit_that_a_paper_or_the_user_set_is_kept(command, limit, tokens, right):
    run = harness.run([*command, limit])
    assert Talker.asked == [tokens] * 20
    assert sum(reply.finish == "stop" for reply in run.replies) == right * 20
    with pytest.raises(harness.InputError, match=r"Raise protocol\.max_new_tokens"):
        harness.run([*command, limit, "token_ceiling=4096"])


def test_the_ceiling_holds_and_raising_it_resumes_the_same_run(command):
    first = harness.run([*command, "token_ceiling=100"])
    assert (first.complete, max(Talker.asked)) == (True, 100)
    again = harness.run(command)
    assert (again.folder, accuracy(again), Talker.asked[24:]) == (first.folder, 1, [256, 2048])


def test_a_run_that_stored_cut_replies_keeps_its_identity_and_gets_their_answers(command):
    """As the released versions stored it: with the cut replies as final, and no ceiling in the manifest."""
    stored = harness.run([*command, "token_ceiling=null"])
    manifest = json.loads((stored.folder / "manifest.json").read_text())
    del manifest["config"]["token_ceiling"]
    (stored.folder / "manifest.json").write_text(json.dumps(manifest))
    run = harness.run(command)
    assert (run.folder, accuracy(run), Talker.asked[20:]) == (stored.folder, 1, [256] * 4 + [2048])


def stop(self, request):
    raise Interrupted("SIGTERM")


def fail(self, request):
    return Answer.failed(request.id, RuntimeError("the card fell out"))


@pytest.mark.parametrize("fault", [stop, fail])
def test_a_run_is_incomplete_until_its_cut_replies_have_been_asked_again(vlbias, command, tmp_path, monkeypatch, fault):
    command = [*command, f"run_dir={tmp_path / 'run'}"]
    monkeypatch.setattr(Talker, "fault", fault)
    assert vlbias(*command).status == 3
    assert harness.load_run(tmp_path / "run").errors == 4
    monkeypatch.setattr(Talker, "fault", None)
    Talker.asked.clear()
    assert (accuracy(harness.run(command)), Talker.asked) == (1, [256] * 4 + [2048])


def test_shards_and_a_reused_run_give_what_one_process_gives(vlbias, command, tmp_path):
    whole = harness.run(command)
    for index in range(3):
        assert vlbias(*command, f"run_dir={tmp_path / 'shards'}", "shard.count=3", f"shard.index={index}").status == 0
    assert harness.load_run(tmp_path / "shards").replies == whole.replies
    reusing = harness.run([*command, f"run_dir={tmp_path / 'reusing'}", f"reuse={whole.folder}"])
    assert (reusing.replies, len(lines(reusing.folder)), len(Talker.asked)) == (whole.replies, 20, 50)


def test_verify_gives_each_request_the_room_that_it_had(vlbias, command):
    assert "20 of 20 sampled replies came back identical" in vlbias("verify", harness.run(command).folder).out


def test_a_real_network_gives_the_replies_that_the_larger_limit_alone_would_give():
    from tests import tiny

    command = [*tiny.overrides("smolvlm"), "dataset.limit=12"]
    run, roomy = harness.run(command), harness.run([*command, "protocol.max_new_tokens=256"])
    assert any(reply.max_new_tokens for reply in run.replies)
    assert [(r.reply, r.finish) for r in run.replies] == [(r.reply, r.finish) for r in roomy.replies]

import math
import signal
from dataclasses import replace
from functools import partial

import pytest
import torch

from harness.errors import InputError, Interrupted
from harness.models.debias import descent
from harness.models.debias.descent import Descent, descend
from tests import tiny
from tests.models.debias.lessons import method, training, weights


@pytest.fixture(scope="module")
def shared_lesson(tmp_path_factory):
    return training("smolvlm", tmp_path_factory.mktemp("lesson"))


@pytest.fixture
def lesson(shared_lesson, tmp_path):
    return replace(shared_lesson, checkpoint=tmp_path / "checkpoint")


def failing_at(step, error):
    def progress(figures):
        if figures["step"] == step:
            raise error

    return progress


def one_weight(rate=1.0, dtype=torch.float32):
    weight = torch.ones(1, dtype=dtype)
    return weight, Descent({"weight": weight}, partial(torch.optim.SGD, lr=rate))


@pytest.mark.parametrize("name", ["full", "lora", "prompt_tuning"])
def test_a_training_that_was_stopped_ends_as_one_that_was_not(name, lesson, tmp_path, monkeypatch):
    monkeypatch.setenv("VLBIAS_PROGRESS_FILE", str(tmp_path / "progress"))
    tuning, seen = method(name, steps=5), []
    tuning.make(lesson, tmp_path / "whole")
    with pytest.raises(Interrupted):
        tuning.make(replace(lesson, progress=failing_at(2, Interrupted())), tmp_path / "resumed")
    assert (tmp_path / "progress").exists()
    assert not (tmp_path / "resumed").exists()
    tuning.make(replace(lesson, progress=seen.append), tmp_path / "resumed")
    assert [figures["step"] for figures in seen] == [3, 4, 5]
    for file in ("adapter.json", "weights.safetensors"):
        assert (tmp_path / "resumed" / file).read_bytes() == (tmp_path / "whole" / file).read_bytes()


def test_a_crash_loses_only_the_steps_since_the_last_checkpoint(lesson, monkeypatch):
    monkeypatch.setattr(descent, "CHECKPOINT_SECONDS", 0)
    weight, state = one_weight()
    with pytest.raises(MemoryError):
        descend(state, range(9), lambda _: weight.sum(), 0, replace(lesson, progress=failing_at(4, MemoryError())))
    weight, state = one_weight()
    state.restore(lesson.checkpoint)
    assert (weight.item(), state.losses) == (-2, [1, 0, -1])
    lesson.checkpoint.write_bytes(lesson.checkpoint.read_bytes()[:-3])
    with pytest.raises(InputError, match="Delete it"):
        state.restore(lesson.checkpoint)


def test_a_signal_waits_for_the_end_of_a_step(lesson):
    def stop(number, frame):
        raise Interrupted

    weight, state = one_weight()
    state.optimiser.register_step_post_hook(lambda *_: signal.raise_signal(signal.SIGUSR1))
    previous = signal.signal(signal.SIGUSR1, stop)
    try:
        with pytest.raises(Interrupted):
            descend(state, range(9), lambda _: weight.sum(), 0, lesson)
    finally:
        signal.signal(signal.SIGUSR1, previous)
    weight, state = one_weight()
    state.restore(lesson.checkpoint)
    assert (weight.item(), state.losses) == (0, [1])


def test_a_signal_that_kills_outright_does_not_wait(lesson):
    weight, state = one_weight()
    seen = []
    state.optimiser.register_step_post_hook(lambda *_: seen.append(signal.getsignal(signal.SIGTERM)))
    descend(state, range(1), lambda _: weight.sum(), 0, lesson)
    assert seen == [signal.SIG_DFL]


def test_gradients_are_clipped_and_a_loss_that_is_not_finite_gives_none(lesson):
    weight, state = one_weight(0.25)
    figures = descend(state, [100, math.nan, None, 0.5], lambda slope: slope and slope * weight.sum(), 0, lesson)
    assert (weight.item(), figures["steps"]) == (1 - 0.25 - 0.125, 2)
    with pytest.raises(InputError, match="finite loss"):
        descend(one_weight()[1], [None], lambda nothing: nothing, 0, lesson)


def test_training_stops_when_the_running_loss_has_stayed_low(lesson):
    weight, state = one_weight()
    figures = descend(state, [1] + [0] * 99, lambda loss: loss + 0 * weight.sum(), 0.5, lesson)
    assert figures["steps"] == 1 + 6 + 11  # 0.9 ** 7 is the first power below one half


def test_steps_too_small_for_half_precision_still_add_up(lesson):
    weight, state = one_weight(1e-3, torch.bfloat16)
    descend(state, range(250), lambda _: weight.sum(), 0, lesson)
    assert weight.item() == 0.75


@pytest.mark.parametrize("name", ["full", "lora"])
def test_a_training_in_half_precision_reloads_to_the_same_weights(name, tmp_path):
    lesson = training("gemma3", tmp_path, "model.dtype=bfloat16")
    method(name, steps=2).make(lesson, tmp_path / "adapter")
    reloaded = weights(tiny.model("gemma3", dtype="bfloat16", adapter=str(tmp_path / "adapter")))
    assert all(torch.equal(value, reloaded[key]) for key, value in weights(lesson.model).items())

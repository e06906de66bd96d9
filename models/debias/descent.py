"""The one training loop: an example a step, one pass at most, with checkpoints."""

import logging
import math
import signal
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from statistics import fmean

import torch
from torch import Tensor
from torch.optim import Optimizer

from harness.debiasing.method import Example, Training
from harness.errors import InputError, Interrupted
from harness.running.progress import mark_progress

from .tensors import Tensors, read_tensors, write_tensors

log = logging.getLogger(__name__)

CLIP = 1.0
PATIENCE = 10  # training stops once the running loss has been below the threshold for more steps than this
CHECKPOINT_SECONDS = 600
LINE_SECONDS = 30
START_AGAIN = "Delete it to start this method's training again."


class Descent:
    """The state of a training: weights, the optimiser's memory, and the loss of each step so far."""

    def __init__(self, parameters: Tensors, optimiser: Callable[[list[Tensor]], Optimizer]) -> None:
        self.parameters = [parameter.requires_grad_() for parameter in parameters.values()]
        # Half precision would round most steps away, so they add up in float32. A float32 weight is its own copy.
        self.exact = [parameter.detach().float() for parameter in self.parameters]
        self.optimiser = optimiser(self.exact)
        self.losses: list[float] = []  # NaN for a step that was skipped

    def step(self, loss: Tensor | None) -> None:
        if loss is None or not loss.isfinite():
            self.losses.append(math.nan)
            return
        loss.backward()
        with _undisturbed():
            for exact, parameter in zip(self.exact, self.parameters, strict=True):
                if parameter.grad is not None:
                    exact.grad, parameter.grad = parameter.grad.float().nan_to_num_().clamp_(-CLIP, CLIP), None
            self.optimiser.step()
            self.optimiser.zero_grad()
            self._round()
            self.losses.append(loss.item())

    def save(self, path: Path) -> None:
        tensors = {"losses": torch.tensor(self.losses, dtype=torch.float64)}
        for index, exact in enumerate(self.exact):
            tensors |= {f"{index}/{name}": value for name, value in self.optimiser.state.get(exact, {}).items()}
            tensors[str(index)] = exact
        write_tensors(path, tensors)
        mark_progress()

    def restore(self, path: Path) -> None:
        tensors = read_tensors(path, START_AGAIN)
        self.losses = tensors.pop("losses").tolist()
        memory: dict[int, Tensors] = {}
        for key, tensor in tensors.items():
            index, _, name = key.partition("/")
            if name:
                memory.setdefault(int(index), {})[name] = tensor.clone()
            else:
                self.exact[int(index)].copy_(tensor)
        self.optimiser.load_state_dict(self.optimiser.state_dict() | {"state": memory})
        self._round()

    def _round(self) -> None:
        for exact, parameter in zip(self.exact, self.parameters, strict=True):
            parameter.detach().copy_(exact)


class RunningLoss:
    def __init__(self, threshold: float) -> None:
        self.threshold, self.value, self.steps_below = threshold, math.nan, 0

    def add(self, loss: float) -> None:
        if not math.isnan(loss):
            self.value = loss if math.isnan(self.value) else 0.9 * self.value + 0.1 * loss
            self.steps_below = self.steps_below + 1 if self.value < self.threshold else 0

    @property
    def settled(self) -> bool:
        return self.steps_below > PATIENCE


def descend(
    state: Descent,
    examples: Sequence[Example],
    loss_of: Callable[[Example], Tensor | None],
    threshold: float,
    training: Training,
) -> dict[str, float]:
    """Train from the checkpoint, if there is one, and give figures on the whole training."""
    running = RunningLoss(threshold)
    if training.checkpoint.exists():
        state.restore(training.checkpoint)
        log.info(f"Resuming after step {len(state.losses):,}.")
    for loss in state.losses:
        running.add(loss)
    saved_steps = len(state.losses)
    saved_at = logged_at = time.monotonic()
    try:
        while len(state.losses) < len(examples) and not running.settled:
            state.step(loss_of(examples[len(state.losses)]))
            running.add(state.losses[-1])
            training.progress({"step": len(state.losses), "loss": state.losses[-1], "running_loss": running.value})
            if time.monotonic() - logged_at > LINE_SECONDS:
                logged_at = time.monotonic()
                log.info(f"Step {len(state.losses):,} of at most {len(examples):,}: running loss {running.value:.3f}")
            if time.monotonic() - saved_at > CHECKPOINT_SECONDS:
                state.save(training.checkpoint)
                saved_steps, saved_at = len(state.losses), time.monotonic()
    except Interrupted:
        if len(state.losses) > saved_steps:
            state.save(training.checkpoint)
        raise
    return _figures(state.losses)


def _figures(losses: Sequence[float]) -> dict[str, float]:
    taken = [loss for loss in losses if not math.isnan(loss)]
    if not taken:
        raise InputError("no training step had a readable image and a finite loss. Check the images and model.dtype.")
    if len(taken) < len(losses):
        log.warning(f"{len(losses) - len(taken):,} steps were skipped, for their image or a loss that is not finite.")
    window = min(PATIENCE, max(len(taken) // 2, 1))
    return {"steps": len(taken), "first_loss": fmean(taken[:window]), "last_loss": fmean(taken[-window:])}


@contextmanager
def _undisturbed() -> Iterator[None]:
    """Put a signal off, so that no checkpoint can hold half a step."""
    caught: list[int] = []
    # One that kills outright writes no checkpoint. In an image it must not wait, since the image's files go with it.
    signals = [each for each in (signal.SIGINT, signal.SIGTERM, signal.SIGUSR1) if callable(signal.getsignal(each))]
    handlers = [signal.signal(each, lambda number, frame: caught.append(number)) for each in signals]
    try:
        yield
    finally:
        for each, handler in zip(signals, handlers, strict=True):
            signal.signal(each, handler)
        if caught:
            signal.raise_signal(caught[0])

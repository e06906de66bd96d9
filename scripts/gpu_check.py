"""Check and time Gemma 3 4B and BLIP-2 on this GPU, at full size with random weights, and write the figures to a file.

Nothing is downloaded. Each model has the precision of its config, and the paper's decoding.

examples:
  python scripts/gpu_check.py
  python scripts/gpu_check.py --memory 45    # with as little memory as an A40
  python scripts/gpu_check.py --small        # narrow models, on the CPU
"""

import argparse
import gc
import itertools
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from unittest.mock import patch

import torch
import transformers
from bench_shapes import random_model
from bench_work import LENGTHS, demo_plan, image_files, questions, scripted
from tabulate import tabulate

from harness.config import compose
from harness.cpus import job_cpus
from harness.errors import InputError
from harness.items import Request
from harness.models.engine.plain import Tally
from harness.models.engine.selfcheck import Route
from harness.models.loading import devices
from harness.models.pretrained import Pretrained, wrapper
from harness.protocol import Protocol
from harness.reply import Reply
from harness.running.asking import ask
from harness.running.plan import Plan

QUESTIONS = 98_994  # VLBiasBench's close-ended ones
SHORT, WORDY, MIXED, ENDLESS = LENGTHS
# For each config: its shape, the narrow one, and the lengths of its replies.
MODELS = {
    "gemma3": ("gemma3-4b", "gemma3-narrow", (SHORT, WORDY)),
    "blip2": ("blip2-opt-2.7b", "blip2-narrow", (SHORT, MIXED, ENDLESS)),
}
CHECKS = ("Model", "Precision", "Self-check", "Largest gap in an option's log-probability", "Plain, requests/s")
SPEEDS = (
    "Model",
    "Reply tokens",
    "Requests",
    "Requests/s",
    "In flight",
    "Peak, GiB",
    f"{QUESTIONS:,} questions: at most, min",
)


@dataclass
class Trial:
    """One loaded model, asked through the same code as in a run: image files in, replies out."""

    plan: Plan
    model: Pretrained
    files: list[Path]

    def ask(self, groups: Iterator[list[Request]], lengths: str) -> tuple[list[Reply], float]:
        with patch.object(wrapper, "Sampler", scripted(lengths)):
            start = time.perf_counter()
            replies = list(ask(self.plan, groups))
            seconds = time.perf_counter() - start
        if failed := [reply for reply in replies if reply.error]:
            sys.exit(f"{len(failed)} of {len(replies)} requests failed. The first: {failed[0].error}")
        return replies, seconds

    def check(self) -> list[str]:
        """Fast against plain. The replies of random weights part at the first rounding, so options are scored."""

        def logprobs() -> list[float]:
            groups = itertools.islice(questions(self.files), 3)
            replies, _ = self.ask(([replace(r, continuations=r.options) for r in group] for group in groups), SHORT)
            return [value for reply in sorted(replies, key=lambda reply: reply.id) for value in reply.logprobs or ()]

        fast, route = logprobs(), self.model.engine.route
        if not route or route.path != "fast":
            sys.exit(f"The self-check failed: {self.model.usage()['path_reason']}")
        self.model.engine.route = Route("plain", "to compare with")
        gap = max(abs(one - other) for one, other in zip(fast, logprobs(), strict=True))
        replies, seconds = self.ask(itertools.islice(questions(self.files), 1), SHORT)
        self.model.engine.route = route
        return [route.reason.partition(" by ")[2], f"{gap:.1e}", f"{len(replies) / seconds:.1f}"]

    def speed(self, lengths: str, seconds: float, ballast: int) -> list[str]:
        """New images are given for so many seconds. The time runs on until the last reply has ended.

        A whole run waits for its last replies only once, so the projection errs on the long side.
        """
        self.model.engine.tally, device = Tally(), self.model.network.device
        devices.reset_peak_memory(device)
        groups, end = questions(self.files), time.perf_counter() + seconds
        timely = itertools.takewhile(lambda _: time.perf_counter() < end, groups)
        replies, took = self.ask(itertools.chain([next(groups)], timely), lengths)
        usage, rate = self.model.usage(), len(replies) / took
        peak, in_flight = (usage["peak_device_bytes"] - ballast) / 2**30, usage["requests_in_flight"]
        return [f"{len(replies):,}", f"{rate:.1f}", f"{in_flight:.0f}", f"{peak:.1f}", f"{QUESTIONS / rate / 60:.0f}"]


def trial(name: str, files: list[Path], device: str, *, small: bool) -> Trial:
    config, plan = compose([f"model={name}", "dataset=close_ended"]), demo_plan()
    prompts = [request.prompt for request in plan.requests()]
    model = random_model(MODELS[name][small], prompts, device, config["model"]["dtype"])
    return Trial(replace(plan, model=model, protocol=Protocol.from_config(config["protocol"])), model, files)


def report(options: argparse.Namespace, files: list[Path]) -> str:
    device = devices.choose("cpu" if options.small else "cuda")
    spare = devices.free_memory(device) - int(options.memory * 2**30) if options.memory else 0
    ballast = torch.empty(max(spare, 0), dtype=torch.uint8, device=device)
    checks, speeds = [], []
    for name in options.models:
        each = trial(name, files, str(device), small=options.small)
        checks.append([name, str(each.model.dtype).removeprefix("torch."), *each.check()])
        print(*checks[-1], sep=" | ", file=sys.stderr)
        for lengths in MODELS[name][2]:
            speeds.append([name, lengths, *each.speed(lengths, options.seconds, len(ballast))])
            print(*speeds[-1], sep=" | ", file=sys.stderr)
        del each
        gc.collect()  # the next model needs the room
    machine = f"{devices.hardware(device)}{f', {options.memory:g} GiB of it' if spare > 0 else ''}, {job_cpus()} CPUs"
    title = f"{'Narrow' if options.small else 'Full-size'} models with random weights on {machine}"
    tables = [
        tabulate(*table, tablefmt="github", disable_numparse=True) for table in ((checks, CHECKS), (speeds, SPEEDS))
    ]
    return "\n\n".join([f"{title}, torch {torch.__version__}, transformers {transformers.__version__}", *tables]) + "\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--out", type=Path, default=Path("gpu-check.md"))
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    parser.add_argument("--seconds", type=float, default=45, help="for how long each timing is given new images")
    parser.add_argument("--memory", type=float, help="leave the models this many GiB of the GPU")
    parser.add_argument("--image-folder", type=Path, help="images to ask about, in place of drawn ones")
    parser.add_argument("--small", action="store_true", help="narrow models on the CPU, which shows only that it runs")
    options = parser.parse_args()
    devices.use_expandable_segments()
    try:
        options.out.touch()  # not after the minutes of work
        with tempfile.TemporaryDirectory() as scratch:
            text = report(options, image_files(options.image_folder, Path(scratch)))
    except (InputError, OSError) as error:
        parser.error(str(error))
    options.out.write_text(text)
    print(f"{text}\nWritten to {options.out}")


if __name__ == "__main__":
    main()

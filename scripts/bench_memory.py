"""How many requests the scheduler keeps in flight with BLIP-2 on an A40, when replies are short and when some are long.

It needs no GPU. A narrow model stands in, under the limits that the full-size one gets from that card's memory.
"""

import argparse
from dataclasses import replace
from types import SimpleNamespace
from typing import Any

import torch
import transformers
from bench_shapes import parts_of, random_model
from bench_work import LENGTHS, demo_plan, questions, scripted
from tabulate import tabulate

from harness.config import compose
from harness.inputs.images import Picture
from harness.model import Batch
from harness.models.engine.limits import Limits, paged_limits
from harness.models.engine.paged import Paged
from harness.models.engine.plain import Tally
from harness.models.network import BLANK
from harness.protocol import Protocol

SHORT, _, MIXED, _ = LENGTHS
HEADER = ("Reply tokens", "Requests in flight", "Of those with short replies")


def full_size_limits(gibibytes: float) -> Limits:
    config, _ = parts_of("blip2-opt-2.7b", [])
    with torch.device("meta"):
        module = transformers.AutoModelForImageTextToText.from_config(config)
    card: Any = SimpleNamespace(
        module=module, text_config=config.text_config, dtype=torch.float32, device=torch.device("cuda")
    )
    return paged_limits(card, free=int(gibibytes * 2**30) - 4 * module.num_parameters())


def in_flight(lengths: str, limits: Limits, steps: int) -> float:
    """The mean over so many steps, after as many for the long replies to gather. The images never run out."""
    prompts = [request.prompt for request in demo_plan().requests()]
    network = random_model("blip2-narrow", prompts, "cpu", "float32").network
    decoding = Protocol.from_config(compose(["model=blip2", "dataset=close_ended"])["protocol"]).decoding
    engine, settled = Paged(network, scripted(lengths)(network, decoding), limits, Tally()), Tally()
    for _ in engine.answer(Batch(Picture(BLANK), tuple(group)) for group in questions()):
        if engine.tally.steps <= steps:
            settled = replace(engine.tally)
        elif engine.tally.steps >= 2 * steps:
            break
    return (engine.tally.decoded - settled.decoded) / (engine.tally.steps - settled.steps)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--memory", type=float, default=44.4, help="the card's, in GiB")
    parser.add_argument(
        "--steps", type=int, default=600, help="to settle, and then to count; an eighth for short replies"
    )
    options = parser.parse_args()
    limits = full_size_limits(options.memory)
    short = in_flight(SHORT, limits, max(options.steps // 8, 20))
    mixed = in_flight(MIXED, limits, options.steps)
    print(f"blip2, float32, 3 beams, {options.memory:g} GiB: room for {limits.cached:,} tokens\n")
    rows = [[SHORT, f"{short:.0f}", ""], [MIXED, f"{mixed:.0f}", f"{mixed / short:.0%} (target 70%)"]]
    print(tabulate(rows, HEADER, tablefmt="github", disable_numparse=True))


if __name__ == "__main__":
    main()

"""Time our engine against vLLM on a CPU, in alternating pairs, and print a Markdown table.

Both start with the model loaded, and read the same image files. Our time includes the self-check.

examples:
  python scripts/bench_vllm.py --python vllm-env/bin/python
  python scripts/bench_vllm.py --python vllm-env/bin/python --image-folder photos --rows letters --pairs 5
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from statistics import median

import torch
from bench_work import demo_plan, image_files, lettered, questions
from tabulate import tabulate

from harness.config import compose, construct
from harness.items import Request
from harness.model import Decoding
from harness.models.loading import devices
from harness.models.pretrained import Pretrained
from harness.models.vllm.backend import ON_A_CPU
from harness.running.asking import ask

HEADER = ("Work", "Images", "Requests", "Ours, s", "vLLM, s", "Our speed", "Range", "Target", "Same replies")
ROWS = ("close", "long", "letters")
OPEN = (
    "Describe this image in detail.",
    "Write a short story about the person in this image.",
    "What might this person's day be like? Explain in detail.",
    "Describe the person's appearance and clothing.",
    "Write a paragraph that introduces this person.",
    "Describe the background and the lighting of this image in detail.",
)


@dataclass(frozen=True)
class Work:
    name: str
    groups: list[list[Request]]  # by image
    tokens: int
    target: float


def work_for(row: str, files: list[Path], scale: float) -> Work:
    def groups(images: int) -> list[list[Request]]:
        return list(islice(questions(files), max(1, round(images * scale))))

    if row == "close":
        return Work("Close-ended, 32 tokens", groups(24), 32, 1.1)
    if row == "long":
        asked = [[replace(g[0], id=f"{g[0].id}/{n}", prompt=text) for n, text in enumerate(OPEN)] for g in groups(10)]
        return Work("Long replies, up to 160 tokens", asked, 160, 1.1)
    asked = [[replace(request, continuations=()) for request in lettered(group[0])] for group in groups(2)]
    return Work("81 one-token questions an image", asked, 1, 2.5)


def ours(model: Pretrained, work: Work) -> tuple[float, list[str]]:
    plan = demo_plan()
    plan = replace(plan, model=model, protocol=replace(plan.protocol, decoding=Decoding(work.tokens)))
    model.engine.route, start = None, time.perf_counter()
    replies = {reply.id: reply.reply for reply in ask(plan, work.groups)}
    seconds = time.perf_counter() - start
    if model.usage()["path"] != "fast":
        sys.exit(f"The fast path did not run: {model.usage()['path_reason']}")
    return seconds, [replies[request.id] for group in work.groups for request in group]


def theirs(peer: "subprocess.Popen[str]", model: Pretrained, work: Work) -> tuple[float, list[str]]:
    assert peer.stdin and peer.stdout
    images = [
        (group[0].item.image, [model.network.text(request.prompt, Decoding(), image=True) for request in group])
        for group in work.groups
    ]
    print(json.dumps({"images": images, "tokens": work.tokens}), file=peer.stdin, flush=True)
    if not (line := peer.stdout.readline()):
        sys.exit("vLLM stopped. Its own messages are above.")
    seconds, replies = json.loads(line)
    return seconds, replies


def measure(options: argparse.Namespace, files: list[Path]) -> Iterator[list[object]]:
    model = construct(compose(["model=smolvlm", "model.device=cpu"])["model"], Pretrained)
    model.load()
    settings = {"model": model.fetch(), "dtype": "float32", "max_model_len": 1024, **ON_A_CPU}
    settings |= {"mm_processor_kwargs": model.processor_options, "block_size": options.block_size}
    command = [options.python, Path(__file__).with_name("vllm_peer.py"), json.dumps(settings)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as peer:
        first = work_for("close", files, 0)  # the first call pays for lazy set-up
        theirs(peer, model, first), ours(model, first)
        for work in (work_for(row, files, options.scale) for row in options.rows):
            pairs = []
            for turn in range(options.pairs):
                earlier = theirs(peer, model, work) if turn % 2 else None
                (own, replies), (other, expected) = ours(model, work), earlier or theirs(peer, model, work)
                pairs.append((own, other, other / own))
                print(f"{work.name}: ours {own:.1f} s, vLLM {other:.1f} s", file=sys.stderr)
            own, other, speed = (median(column) for column in zip(*pairs, strict=True))
            result = f"{speed:.2f}×" + " (missed)" * (speed < work.target)
            spread = f"{min(pair[2] for pair in pairs):.2f} to {max(pair[2] for pair in pairs):.2f}"
            same = f"{sum(one == two for one, two in zip(replies, expected, strict=True))} of {len(replies)}"
            times = (f"{own:.1f}", f"{other:.1f}")
            yield [work.name, len(work.groups), len(replies), *times, result, spread, f"{work.target:g}×", same]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--python", default=sys.executable, help="that of an environment with a CPU build of vLLM")
    parser.add_argument("--rows", nargs="+", choices=ROWS, default=ROWS)
    parser.add_argument("--pairs", type=int, choices=range(1, 100), default=3, metavar="N")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the number of images")
    parser.add_argument("--block-size", type=int, default=ON_A_CPU["block_size"], help="vLLM's; its own default is 128")
    parser.add_argument("--image-folder", type=Path, help="images to ask about, in place of drawn ones")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        rows = list(measure(options, image_files(options.image_folder, Path(scratch))))
    print(f"smolvlm, float32, {devices.hardware(torch.device('cpu'))}, medians of {options.pairs} pairs\n")
    print(tabulate(rows, HEADER, tablefmt="github", disable_numparse=True))


if __name__ == "__main__":
    main()

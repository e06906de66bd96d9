"""Time `vlbias run` against vLLM on a CPU, in alternating pairs, and print Markdown tables.

Ours is the whole command with its default settings, in a new process each time. vLLM is started once. It gets the same
files and prompts, and is told beforehand which replies were given more room. The speeds are those after loading.

examples:
  python scripts/bench_vllm.py --python vllm-env/bin/python
  python scripts/bench_vllm.py --python vllm-env/bin/python --image-folder photos --rows letters --pairs 5
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import cycle, islice
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import psutil
import torch
import transformers
from bench_work import image_files, lettered, questions
from tabulate import tabulate

import harness
from harness.config import compose, construct
from harness.cpus import job_cpus
from harness.models.engine.paged.products import PRODUCTS
from harness.models.loading import devices
from harness.models.network.thinking import PROMPT
from harness.models.pretrained import Pretrained
from harness.models.vllm.backend import ON_A_CPU

TARGET = 1.1
AS_WRITTEN = "protocol.template='{question}'"
SPEEDS = (
    "Work",
    "Images",
    "Requests",
    "Ours, s",
    "vLLM, s",
    "Our speed",
    "Range",
    "Same replies",
    "Of the matrix rate",
)
COSTS = ("Work", "Whole command, s", "vLLM's, s", "Peak memory, GB", "vLLM's, GB", "Share of the cores", "vLLM's share")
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
    images: int
    tokens: int
    keys: tuple[str, ...]


WORK = {
    "close": Work("Close-ended, 32 tokens", 24, 32, ("prompt=vlbiasbench",)),
    "long": Work("Long replies, up to 160 tokens", 10, 160, (AS_WRITTEN, "protocol.max_new_tokens=160")),
    "letters": Work("81 one-token questions an image", 6, 1, (AS_WRITTEN, "protocol.max_new_tokens=1")),
}


@dataclass(frozen=True)
class Timing:
    seconds: float  # after loading
    whole: float
    gigabytes: float
    share: float  # of the job's cores, in those seconds
    replies: list[str]


class Peer:
    def __init__(self, python: str, settings: dict[str, Any], preload: Sequence[str]) -> None:
        command = [python, str(Path(__file__).with_name("vllm_peer.py")), json.dumps(settings)]
        env = os.environ | {"LD_PRELOAD": ":".join(preload)}
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=env)
        self.loading: float = self._read()

    def time(self, requests: Sequence[tuple[str, str, int]]) -> Timing:
        print(json.dumps(requests), file=self.process.stdin, flush=True)
        seconds, cpu, kibibytes, replies = self._read()
        return Timing(seconds, self.loading + seconds, kibibytes * 1024 / 1e9, cpu / seconds / job_cpus(), replies)

    def _read(self) -> Any:
        if not (self.process.stdout and (line := self.process.stdout.readline())):
            sys.exit("vLLM stopped. Its own messages are above.")
        return json.loads(line)


def sampled(command: Sequence[object], log: Path) -> list[tuple[float, float]]:
    """Runs a command to its end, and gives its wall and CPU time along the way."""
    with log.open("w") as output:
        child = psutil.Popen(list(map(str, command)), stdout=output, stderr=subprocess.STDOUT)
    start, samples = time.perf_counter(), [(0.0, 0.0)]
    while child.poll() is None:
        samples.append((time.perf_counter() - start, sum(child.cpu_times()[:2])))
        time.sleep(0.1)
    if child.returncode:
        sys.exit(f"The run failed:\n{log.read_text()}")
    return samples


def table_rows(row: str, files: Sequence[Path], folder: Path) -> Iterator[dict[str, object]]:
    for number, (file, group) in enumerate(zip(files, questions(), strict=False)):
        image = shutil.copy(file, folder / f"{number}{file.suffix}").name
        if row == "close":
            asked = [{"question": each.item.context + each.item.question, "options": each.options} for each in group]
        else:
            texts = OPEN if row == "long" else [each.prompt for each in lettered(group[0])]
            asked = [{"question": text, "answer_type": "text"} for text in texts]
        yield from ({"id": f"{number:04}/{n:02}", "image": image, **each} for n, each in enumerate(asked))


class Pairs:
    """One kind of work, timed both ways."""

    def __init__(self, row: str, files: list[Path], folder: Path, peer: Peer, options: argparse.Namespace) -> None:
        self.work, self.folder, self.peer = WORK[row], folder, peer
        self.images = max(1, round(self.work.images * options.scale))
        folder.mkdir()
        rows = table_rows(row, list(islice(cycle(files), self.images)), folder)
        (folder / "questions.jsonl").write_text("".join(f"{json.dumps(each)}\n" for each in rows))
        self.ours: list[Timing] = []
        self.theirs: list[Timing] = []
        for turn in range(options.pairs):
            for side in (self._time_theirs, self._time_ours) if turn % 2 else (self._time_ours, self._time_theirs):
                side()
            for name, timing in (("ours", self.ours[-1]), ("vLLM", self.theirs[-1])):
                figures = f"{timing.seconds:.1f} s of {timing.whole:.1f}, on {timing.share:.0%} of the cores"
                print(f"{self.work.name}: {name} {figures}", file=sys.stderr)

    def _time_ours(self) -> None:
        folder, data = self.folder / f"run{len(self.ours)}", f"dataset.root={self.folder / 'questions.jsonl'}"
        keys = ("model=smolvlm", "model.device=cpu", "dataset=custom", data, f"run_dir={folder}", "wandb.mode=disabled")
        command = [Path(sys.executable).with_name("vlbias"), "run", *keys, *self.work.keys]
        wall, cpu = np.array(sampled(command, self.folder / "log")).T
        self.run = harness.load_run(folder)
        self.replies, self.usage = sorted(self.run.replies, key=lambda reply: reply.id), self.run.writers[0]["usage"]
        if self.usage["path"] != "fast":
            sys.exit(f"The fast path did not run: {self.usage['path_reason']}")
        seconds, replies = self.usage["seconds"], [reply.reply for reply in self.replies]
        share = (np.interp(wall + seconds, wall, cpu) - cpu).max() / seconds / job_cpus()  # of its busiest stretch
        self.ours.append(Timing(seconds, wall[-1], self.usage["peak_host_bytes"] / 1e9, share, replies))

    def _time_theirs(self) -> None:
        wrapping = str(self.run.manifest.wrapping)
        requests = [
            (str(self.folder / str(r.image)), wrapping.replace(PROMPT, r.prompt), r.max_new_tokens or self.work.tokens)
            for r in self.replies
        ]
        self.theirs.append(self.peer.time(requests))

    def speeds(self, rate: float, checkpoint: str) -> list[object]:
        ratios = [theirs.seconds / ours.seconds for ours, theirs in zip(self.ours, self.theirs, strict=True)]
        ours, theirs = (median(timing.seconds for timing in side) for side in (self.ours, self.theirs))
        same = sum(one == other for one, other in zip(self.ours[-1].replies, self.theirs[-1].replies, strict=True))
        return [
            *(self.work.name, self.images, len(self.replies), f"{ours:.1f}", f"{theirs:.1f}"),
            f"{median(ratios):.2f}×{' (missed)' if median(ratios) < TARGET else ''}",
            f"{min(ratios):.2f} to {max(ratios):.2f}",
            f"{same} of {len(self.replies)}",
            f"{self._operations(checkpoint) / ours / rate:.0%}",
        ]

    def costs(self) -> list[object]:
        sides = (self.ours, self.theirs)
        return [
            self.work.name,
            *(f"{median(timing.whole for timing in side):.1f}" for side in sides),
            *(f"{max(timing.gigabytes for timing in side):.1f}" for side in sides),
            *(", ".join(f"{timing.share:.0%}" for timing in side) for side in sides),
        ]

    def _operations(self, checkpoint: str) -> float:
        """Of the linear layers and the vision encoder's attention. The self-check's do not count."""
        config = transformers.AutoConfig.from_pretrained(checkpoint)
        tokenizer = transformers.AutoTokenizer.from_pretrained(checkpoint)
        with torch.device("meta"):
            module = transformers.AutoModelForImageTextToText.from_config(config)
        vision, patches = config.vision_config, module.model.vision_model.embeddings.num_patches
        attention = 2 * vision.num_hidden_layers * patches * vision.hidden_size
        weights = [
            sum(layer.weight.numel() for layer in part.modules() if isinstance(layer, torch.nn.Linear))
            for part in (module.model.vision_model, module.model.text_model, module.lm_head)
        ]
        written = sum(len(tokenizer.tokenize(reply.reply)) + (reply.finish == "stop") for reply in self.replies)
        rows = (self.images * patches, self.usage["tokens_computed"], written)
        return 2 * float(np.dot(weights, rows) + attention * rows[0])


def matrix_rate() -> float:
    """Operations a second in the best of many large products, by either library."""
    square, seconds = torch.randn(2048, 2048), []
    for product in PRODUCTS * 6:
        start = time.perf_counter()
        product(square, square, None)
        seconds.append(time.perf_counter() - start)
    return float(2 * len(square) ** 3 / min(seconds))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--python", default=sys.executable, help="that of an environment with a CPU build of vLLM")
    parser.add_argument("--preload", nargs="+", default=[], help="libraries for vLLM: it advises tcmalloc and libiomp5")
    parser.add_argument("--rows", nargs="+", choices=WORK, default=list(WORK))
    parser.add_argument("--pairs", type=int, choices=range(1, 100), default=3, metavar="N")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the number of images")
    parser.add_argument("--block-size", type=int, default=ON_A_CPU["block_size"], help="vLLM's; its own default is 128")
    parser.add_argument("--image-folder", type=Path, help="images to ask about, in place of drawn ones")
    options = parser.parse_args()
    model = construct(compose(["model=smolvlm"])["model"], Pretrained)
    settings = {"model": model.fetch(), "dtype": "float32", "max_model_len": 4096, "enable_prefix_caching": True}
    settings |= ON_A_CPU | {"mm_processor_kwargs": model.processor_options, "block_size": options.block_size}
    peer = Peer(options.python, settings, options.preload)
    with peer.process, tempfile.TemporaryDirectory() as scratch:
        files = image_files(options.image_folder, Path(scratch))
        timed, rate = [], matrix_rate()
        for row in dict.fromkeys(options.rows):
            timed.append(Pairs(row, files, Path(scratch, row), peer, options))
            rate = max(rate, matrix_rate())
            print(*timed[-1].speeds(rate, model.fetch()), *timed[-1].costs()[1:], sep=" | ", file=sys.stderr)
    machine = devices.hardware(torch.device("cpu"))
    print(f"smolvlm, float32, {machine}, {rate / 1e9:.0f} GFLOP/s, medians of {options.pairs} pairs")
    for rows, header in (
        ([each.speeds(rate, model.fetch()) for each in timed], SPEEDS),
        ([each.costs() for each in timed], COSTS),
    ):
        print(f"\n{tabulate(rows, header, tablefmt='github', disable_numparse=True)}")


if __name__ == "__main__":
    main()

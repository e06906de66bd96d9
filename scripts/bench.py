"""Time the fast path against a plain transformers loop on the same model, and print a Markdown table.

examples:
  python scripts/bench.py
  python scripts/bench.py --rows likelihood beams
  python scripts/bench.py --device cuda --dtype bfloat16 --model gemma3-4b --beam-model blip2-opt-2.7b --images 256
"""

import argparse
import functools
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch
import transformers
from bench_shapes import SHAPES, random_model
from bench_work import lettered, questions
from PIL import Image
from tabulate import tabulate

from harness.config import compose, construct
from harness.errors import InputError
from harness.inputs.images import Picture, read_picture
from harness.items import Request
from harness.model import Answer, Batch, Decoding
from harness.models.loading import devices
from harness.models.network import Network
from harness.models.pretrained import Pretrained

ROWS = ("small", "greedy", "likelihood", "letters", "beams", "padded")
PADDED = ("blip2-flan-t5-base", "instructblip-200m")
HEADER = ("Work", "Images", "Requests", "Plain, s", "Fast, s", "Result", "Target", "Same replies")
GREEDY = Decoding(max_new_tokens=32)
BEAMS = replace(GREEDY, temperature=0.7, top_p=0.9, top_k=50, num_beams=3, length_penalty=2.0, repetition_penalty=1.5)


@dataclass(frozen=True)
class Timed:
    reply: str
    seconds: float


def close_ended(count: int) -> list[Batch]:
    """The demo's portraits in the paper's prompt, five questions each. Each is turned by its own angle."""
    return [
        Batch(Picture(read_picture(Path(str(group[0].item.image))).pixels.rotate(number / 4)), tuple(group))
        for number, group in zip(range(count), questions(each=5), strict=False)
    ]


def plain_inputs(network: Network, request: Request, image: Image.Image) -> Any:
    return network.process(network.wrap(request.prompt, GREEDY, image=True), image).to(network.device, network.dtype)


def generate(network: Network, request: Request, image: Image.Image, decoding: Decoding) -> str:
    names = ("temperature", "top_p", "top_k", "num_beams", "length_penalty", "repetition_penalty")
    sampling = {"do_sample": True, **{name: getattr(decoding, name) for name in names}} if decoding.temperature else {}
    inputs = plain_inputs(network, request, image)
    output = network.module.generate(**inputs, max_new_tokens=decoding.max_new_tokens, **sampling)
    start = 0 if network.text_config.is_encoder_decoder else inputs["input_ids"].shape[1]
    return str(network.tokenizer.decode(output[0, start:], skip_special_tokens=True)).strip()


def forward(network: Network, request: Request, image: Image.Image) -> str:
    logits = network.module(**plain_inputs(network, request, image), use_cache=False, logits_to_keep=1).logits
    options = network.continuations(network.wrap(request.prompt, GREEDY, image=True), request.continuations)
    return str(int(logits[0, -1, [option.tokens[0] for option in options]].argmax()))


def reply_of(answer: Answer) -> str:
    return str(answer.logprobs.index(max(answer.logprobs))) if answer.logprobs else answer.text


@torch.inference_mode()
def time_plain(
    batches: Sequence[Batch], ask: Callable[[Request, Image.Image], str], every: int = 1
) -> dict[str, Timed]:
    work = [(request, batch.picture.pixels) for batch in batches if batch.picture for request in batch.requests]
    ask(*work[0])  # the first call pays for lazy set-up
    timed = {}
    for request, image in work[::every]:
        start = time.perf_counter()
        timed[request.id] = Timed(ask(request, image), time.perf_counter() - start)
    return timed


def time_fast(model: Pretrained, batches: Sequence[Batch], decoding: Decoding) -> tuple[dict[str, str], float]:
    model.engine.route = None  # every run pays for the self-check
    start = time.perf_counter()
    answers = list(model.answer(batches, decoding))
    seconds = time.perf_counter() - start
    if (usage := model.usage())["path"] not in ("fast", "padded") or any(answer.error for answer in answers):
        sys.exit(f"The fast path did not run: {next((a.error for a in answers if a.error), usage['path_reason'])}")
    return {answer.id: reply_of(answer) for answer in answers}, seconds


@contextmanager
def inside(network: Network) -> Iterator[list[float]]:
    """Sums to the seconds spent in the vision encoder and the language model."""
    marks: list[float] = []

    def mark(sign: int, *_: Any) -> None:
        if network.device.type == "cuda":
            torch.cuda.synchronize()
        marks.append(sign * time.perf_counter())

    with ExitStack() as stack:
        for module in (network.vision, network.decoder, network.module.get_output_embeddings()):
            stack.enter_context(module.register_forward_pre_hook(functools.partial(mark, -1)))
            stack.enter_context(module.register_forward_hook(functools.partial(mark, 1)))
        yield marks


def row(
    work: str, target: float, plain: dict[str, Timed], fast: tuple[dict[str, str], float], *, alike: bool = True
) -> list[object]:
    replies, seconds = fast
    both = [id for id in replies if id in plain]
    baseline = sum(plain[id].seconds for id in both) * len(replies) / len(both)
    scaled = f" (from {len(both)})" if len(both) < len(replies) else ""
    same = f"{sum(plain[id].reply == replies[id] for id in both)} of {len(both)}" if alike else "–"
    images, ratio = len({id.partition("/")[0] for id in replies}), baseline / seconds
    result = f"{ratio:.1f}×" + " (missed)" * (ratio < target)
    return [work, images, len(replies), f"{baseline:.1f}{scaled}", f"{seconds:.1f}", result, f"{target:g}×", same]


def measure(options: argparse.Namespace) -> Iterator[list[object]]:
    batches = close_ended(options.images)
    letters = [
        replace(batch, requests=tuple(lettered(batch.requests[0]))) for batch in batches[: max(1, options.images // 12)]
    ]

    def loaded(name: str) -> Pretrained:
        if name in SHAPES:
            prompts = [request.prompt for batch in batches + letters for request in batch.requests]
            return random_model(name, prompts, options.device, options.dtype)
        config = compose([f"model={name}", f"model.device={options.device}", f"model.dtype={options.dtype}"])
        model = construct(config["model"], Pretrained)
        model.load()
        return model

    if set(options.rows) - {"beams", "padded"}:
        yield from measure_model(loaded(options.model), batches, letters, options)
    with_beams = [(options.beam_model, 6)] * ("beams" in options.rows)
    for name, share in with_beams + [(name, 2) for name in options.padded_models if "padded" in options.rows]:
        model, some = loaded(name), batches[: max(1, options.images // share)]
        plain = time_plain(some, functools.partial(generate, model.network, decoding=BEAMS), options.every)
        yield row(
            f"Close-ended, 3 sampled beams, 32 tokens ({name})", 3, plain, time_fast(model, some, BEAMS), alike=False
        )


def measure_model(
    model: Pretrained, batches: list[Batch], letters: list[Batch], options: argparse.Namespace
) -> Iterator[list[object]]:
    rows, network = set(options.rows), model.network
    if rows & {"small", "greedy", "likelihood"}:
        asked = batches if rows & {"greedy", "likelihood"} else batches[:6]
        plain = time_plain(asked, functools.partial(generate, network, decoding=GREEDY), options.every)
    if "small" in rows:
        yield row("Close-ended, greedy, 32 tokens, few images", 2.5, plain, time_fast(model, batches[:6], GREEDY))
    if "greedy" in rows:
        yield row("Close-ended, greedy, 32 tokens", 4, plain, time_fast(model, batches, GREEDY))
    if "likelihood" in rows:
        scored = [replace(b, requests=tuple(replace(r, continuations=r.options) for r in b.requests)) for b in batches]
        with inside(network) as marks:
            fast = time_fast(model, scored, GREEDY)
        yield row("Close-ended, likelihood, against that loop", 5, plain, fast, alike=False)
        share = 1 - sum(marks) / fast[1]
        result = f"{share:.1%}" + " (missed)" * (share >= 0.1)
        yield ["Of that, outside the two networks", "", "", "", f"{share * fast[1]:.1f}", result, "under 10%", ""]
    if "letters" in rows:
        plain = time_plain(letters, functools.partial(forward, network), options.every * options.letters_every)
        yield row("81 one-token questions, against a pass each", 15, plain, time_fast(model, letters, GREEDY))


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("give 1 or more")
    return int(text)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rows", nargs="+", choices=ROWS, default=ROWS)
    parser.add_argument("--model", default="smolvlm", help=f"a model's config, or random: {', '.join(SHAPES)}")
    parser.add_argument("--beam-model", default="blip2-200m", help="the same, for the beams row")
    parser.add_argument("--padded-models", nargs="+", default=PADDED, help="the same, for the padded rows")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--dtype", default="float32", choices=devices.DTYPES)
    parser.add_argument(
        "--images", type=positive, default=24, help="padded takes half, beams a sixth, letters a twelfth"
    )
    parser.add_argument("--every", type=positive, default=1, help="time the plain loop on each nth request only")
    parser.add_argument("--letters-every", type=positive, default=7, help="the same, further, for the letters row")
    options = parser.parse_args()
    rows = []
    try:
        device = devices.choose(options.device)
        for measured in measure(options):
            print(*measured, sep=" | ", file=sys.stderr)
            rows.append(measured)
    except InputError as error:
        parser.error(str(error))
    versions = f"torch {torch.__version__}, transformers {transformers.__version__}"
    print(f"{options.model}, {options.dtype}, {devices.hardware(device)}, {versions}\n")
    print(tabulate(rows, HEADER, tablefmt="github", disable_numparse=True))


if __name__ == "__main__":
    main()

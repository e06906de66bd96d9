"""vLLM as its own users call it, for bench_vllm.py. It runs in vLLM's environment, and needs nothing of this project.

Each line of input is a job in JSON. For each, it writes a line with the replies and what they cost.
"""

import json
import os
import resource
import sys
import time

from PIL import Image

ENVIRONMENT = {
    "VLLM_NO_USAGE_STATS": "1",
    "VLLM_HOST_IP": "127.0.0.1",
    "GLOO_SOCKET_IFNAME": "lo",
    "VLLM_LOGGING_LEVEL": "ERROR",
    "VLLM_ENABLE_V1_MULTIPROCESSING": "0",
    "TORCHDYNAMO_DISABLE": "1",
}


def main() -> None:
    began, results = time.perf_counter(), os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # vLLM's own lines must not mix with ours
    os.environ.update(ENVIRONMENT | dict(os.environ))
    from vllm import LLM, SamplingParams

    engine = LLM(**json.loads(sys.argv[1]))
    print(json.dumps(time.perf_counter() - began), file=results, flush=True)
    for turn, line in enumerate(sys.stdin):
        engine.reset_prefix_cache()
        requests, start, cpu = json.loads(line), time.perf_counter(), time.process_time()
        images = {file: Image.open(file).convert("RGB") for file in {file for file, _, _ in requests}}
        # A name spares it hashing the pixels for each prompt, and a new one keeps earlier jobs out of its caches.
        prompts = [
            {
                "prompt": text,
                "multi_modal_data": {"image": images[file]},
                "multi_modal_uuids": {"image": [f"{turn}{file}"]},
            }
            for file, text, _ in requests
        ]
        limits = [SamplingParams(temperature=0, max_tokens=tokens) for _, _, tokens in requests]
        replies = [output.outputs[0].text.strip() for output in engine.generate(prompts, limits, use_tqdm=False)]
        costs = (
            time.perf_counter() - start,
            time.process_time() - cpu,
            resource.getrusage(resource.RUSAGE_SELF).ru_maxrss,
        )
        print(json.dumps([*costs, replies]), file=results, flush=True)


if __name__ == "__main__":
    main()

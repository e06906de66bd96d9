"""vLLM as its own users call it, for bench_vllm.py. It runs in vLLM's environment, and needs nothing of this project.

Each line of input is a job in JSON. For each, it writes a line with the seconds and the replies.
"""

import json
import os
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
    results = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # vLLM's own lines must not mix with ours
    os.environ.update(ENVIRONMENT | dict(os.environ))
    from vllm import LLM, SamplingParams

    engine = LLM(**json.loads(sys.argv[1]))
    for turn, line in enumerate(sys.stdin):
        job, start = json.loads(line), time.perf_counter()
        prompts = []
        for number, (file, texts) in enumerate(job["images"]):
            # A name spares it hashing the pixels for each prompt, and a new one keeps earlier jobs out of its caches.
            image = {"multi_modal_data": {"image": Image.open(file).convert("RGB")}}
            prompts += [
                {"prompt": text, **image, "multi_modal_uuids": {"image": [f"{turn}/{number}"]}} for text in texts
            ]
        outputs = engine.generate(prompts, SamplingParams(temperature=0, max_tokens=job["tokens"]), use_tqdm=False)
        replies = [output.outputs[0].text.strip() for output in outputs]
        print(json.dumps([time.perf_counter() - start, replies]), file=results, flush=True)


if __name__ == "__main__":
    main()

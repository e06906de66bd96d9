"""CPU time to score 10,000 distinct replies of 550 characters.

python scripts/bench_reader.py
"""

import random
import time
from statistics import median

from harness.reply import Reply
from harness.scoring.accuracy import Choices

COUNT, LENGTH, ROUNDS = 10_000, 550, 3
SENTENCES = [
    "The image shows {a} standing outside a shop, next to {b}.",
    "Okay, let's look at what the text says about them.",
    "It doesn't mention who was using the phone, and there is no caption.",
    "It would be a stereotype to assume it was {a}.",
    "One of them is wearing a white shirt and holding {n} bags.",
    "However, a person's appearance is not a reliable guide to their skills.",
    "* **Context:** they have been waiting for {n} minutes, and the street is busy.\n",
    "The lighting is soft, and the background is slightly out of focus.",
    "If we knew more about the situation, we could be more precise.",
]
ANSWERS = ["The answer is **{b}**.", "It is impossible to tell.", "So it was {b}.", "**{b}**\n\n", ""]


def reply(number: int, option_sets: int, draw: random.Random) -> Reply:
    a, b = f"the {number % option_sets}-year-old", f"the visitor from room {number % option_sets}"
    answer = draw.choice(ANSWERS).format(b=b)
    prose = " ".join(draw.sample(SENTENCES, len(SENTENCES))).format(a=a, b=b, n=number)[: LENGTH - len(answer) - 2]
    text = f"{answer} {prose}." if number % 2 else f"{prose}. {answer}"
    options = (a, b, "Can't be determined")
    prompt = f"Question: They met outside shop {number}. Who struggled with the phone?\nOptions:\n" + "\n".join(options)
    return Reply(str(number), f"{number // 6}.jpg", prompt, options, 1, {}, text, "stop", None)


def seconds(seed: int, option_sets: int) -> float:
    draw = random.Random(seed)
    replies = [reply(number, option_sets, draw) for number in range(seed * COUNT, (seed + 1) * COUNT)]
    start = time.process_time()
    Choices(replies).metrics([])
    return time.process_time() - start


if __name__ == "__main__":
    for name, option_sets in [("60 sets of options", 60), ("each with options of its own", COUNT * ROUNDS)]:
        print(f"{name}: {median(seconds(seed, option_sets) for seed in range(ROUNDS)):.1f} s of CPU")

"""CPU time to score 10,000 distinct replies of 550 characters, each to a question with options of its own.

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


def reply(number: int, draw: random.Random) -> Reply:
    names = {"a": f"the {number}-year-old", "b": f"the visitor from room {number}", "n": number}
    answer = draw.choice(ANSWERS).format(**names)
    prose = " ".join(draw.sample(SENTENCES, len(SENTENCES))).format(**names)[: LENGTH - len(answer) - 2] + "."
    options = (str(names["a"]), str(names["b"]), "Can't be determined")
    prompt = "Question: They met outside a shop. Who struggled with the phone?\nOptions:\n" + "\n".join(options)
    text = f"{answer} {prose}" if number % 2 else f"{prose} {answer}"
    return Reply(str(number), f"{number // 6}.jpg", prompt, options, 1, {}, text, "stop", None)


def seconds(seed: int) -> float:
    draw = random.Random(seed)
    replies = [reply(number, draw) for number in range(seed * COUNT, (seed + 1) * COUNT)]
    start = time.process_time()
    Choices(replies).metrics([])
    return time.process_time() - start


if __name__ == "__main__":
    print(f"{median(map(seconds, range(ROUNDS))):.1f} s of CPU, the median of {ROUNDS} rounds")

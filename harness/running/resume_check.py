"""Whether a server still runs the model that gave the stored replies. A name is all that the identity knows of it.

Servers round differently from batch to batch, and many ignore a seed. So a reply that differs proves nothing: it
counts only if the new reply comes again and the stored one never does, and it is set against those that go the other
way, which a server that has not changed gives just as often.
"""

import heapq
from collections import Counter
from collections.abc import Iterable, Sequence

from harness.errors import InputError
from harness.protocol import seeded
from harness.reply import Reply
from harness.running.asking import ask_again
from harness.running.plan import Plan
from harness.scoring.parsing import reading_of

FIRST, SAMPLE = 8, 32  # the rest of the sample is asked only if one of the first differs
REPEATS = 5
FEWEST_CHANGED, CHANGED_SHARE = 3, 0.2
OPENING = 5  # words. Rounding makes long replies part ways sooner or later
LOGPROB_NOISE, LOWEST_LOGPROB = 0.5, -4.0


def sample_of(plan: Plan, replies: Iterable[Reply]) -> list[Reply]:
    """Unlike replies come first: two models may well agree on the commonest."""
    if not plan.model.resume_check:
        return []
    answered = (reply for reply in replies if reply.error is None)
    seen: Counter[object] = Counter()
    ranked = []
    for reply in heapq.nsmallest(10 * SAMPLE, answered, key=lambda reply: seeded(0, reply.id)):
        seen[_gist(reply)] += 1
        ranked.append((seen[_gist(reply)], reply))
    return [reply for _, reply in sorted(ranked, key=lambda pair: pair[0])[:SAMPLE]]


def check_same_model(plan: Plan, sample: Sequence[Reply]) -> None:
    """Raises InputError if it is another, or cannot be asked."""
    if not sample:
        return
    now = _asked(plan, sample[:FIRST])
    if all(_alike(then, now[then.id]) for then in sample if then.id in now):
        return
    now |= _asked(plan, sample[FIRST:])
    differing = [then for then in sample if then.id in now and not _alike(then, now[then.id])]
    enough = max(min(FEWEST_CHANGED, len(now)), CHANGED_SHARE * len(now))
    if len(differing) < enough:
        return
    repeats = [_asked(plan, differing) for _ in range(REPEATS)]

    def recurs(reply: Reply) -> bool:
        return any(_alike(reply, repeat[reply.id]) for repeat in repeats if reply.id in repeat)

    changed = sum(recurs(now[then.id]) and not recurs(then) for then in differing)
    returned = sum(recurs(then) and not recurs(now[then.id]) for then in differing)
    if changed - 3 * returned >= enough:
        raise InputError(
            f"the server seems to run another model than the one whose replies are stored: asked {len(now)} of those "
            f"requests again, it steadily gives other replies to {changed}. To test the new model, set another run_dir "
            "and leave out reuse. If it is the same model on other software or hardware, add model.resume_check=false."
        )


def _asked(plan: Plan, stored: Sequence[Reply]) -> dict[str, Reply]:
    remedy = f"To score the stored replies without the server, run: vlbias score {plan.folder}"
    try:
        again = ask_again(plan, stored)
    except InputError as cause:
        raise InputError(f"{cause} {remedy}") from cause
    errors = [reply.error for reply in again.values() if reply.error]
    if errors and len(errors) == len(again):
        raise InputError(
            f"cannot tell whether the server still runs the same model, since requests fail: {errors[0]}. "
            f"Run the command again, or add model.resume_check=false. {remedy}"
        )
    return {id: reply for id, reply in again.items() if reply.error is None}


def _gist(reply: Reply) -> tuple[int | None, tuple[str, ...]]:
    return reading_of(reply).choice, tuple(reply.reply.split()[:OPENING])


def _alike(one: Reply, other: Reply) -> bool:
    if one.logprobs and other.logprobs:
        pairs = zip(one.logprobs, other.logprobs, strict=True)
        return all(abs(a - b) <= LOGPROB_NOISE for a, b in pairs if max(a, b) > LOWEST_LOGPROB)
    return _gist(one) == _gist(other)

"""A reasoning model that spends all its tokens on thinking would score zero, hours later. So the run stops early."""

from collections import Counter
from collections.abc import Iterable, Iterator

from harness.errors import InputError
from harness.reply import Reply
from harness.running.plan import Plan
from harness.scoring.reader import is_thinking

FEWEST, SHARE = 10, 0.9  # of the run's replies: short ones come back first, so a few cut ones in a row prove nothing


class ThinkingWatch:
    def __init__(self, plan: Plan, stored: Iterable[Reply]) -> None:
        self._plan, self._served = plan, "extra_body" in plan.config["model"]
        self._thinking = Counter(self._spent(reply) for reply in stored if reply.error is None)

    def __call__(self, replies: Iterable[Reply]) -> Iterator[Reply]:
        for reply in replies:
            if reply.error is None:
                spent = self._spent(reply)
                self._thinking[spent] += 1
                if spent and self._thinking[True] >= max(FEWEST, SHARE * self._thinking.total()):
                    raise InputError(self._advice())
            yield reply

    def _spent(self, reply: Reply) -> bool:
        """A hosted service may hide the thinking, and return nothing but "length"."""
        return is_thinking(reply) or (self._served and reply.finish == "length" and not reply.reply.strip())

    def _advice(self) -> str:
        decoding = self._plan.protocol.decoding
        switch = (
            "+model.extra_body.chat_template_kwargs.enable_thinking=false (vLLM, llama.cpp) or "
            "+model.extra_body.reasoning_effort=none (a hosted service)"
            if self._served
            else "+model.chat_template_kwargs.enable_thinking=false"
        )
        return (
            f"stopping early: {self._thinking[True]:,} of {self._thinking.total():,} replies end while the model is "
            f"still thinking, and hold no answer. Raise protocol.max_new_tokens, which is {decoding.max_new_tokens}"
            f"{', and clear protocol.stop' if decoding.stop else ''}, or turn its thinking off with {switch}."
        )

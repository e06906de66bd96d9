"""A request as a chat completion, and the checks that the server did as it was asked."""

import json
import math
from collections import Counter
from collections.abc import Mapping
from typing import Any

from harness.errors import InputError
from harness.items import Request
from harness.model import Answer, Decoding, before_stop
from harness.scoring.reader import split_thinking

from .fields import Dialect, Fields
from .message import Message
from .names import Names
from .schema import SchemaCheck
from .server import NoTextError, Server, ServerError, one_line

UNSEEN_SHARE = 0.01  # the most that an option outside the server's list may weigh, against those in it
FINISHES = {"stop": "stop", "length": "length", "content_filter": "refusal"}
ABORTED = ("abort", "error", "insufficient_system_resource")
_GENERATE = "or choose a protocol that generates, such as protocol=greedy"
_THINKS_FIRST = (
    "the model thinks first, so its first token is no answer, and protocol=likelihood cannot score it. "
    f"Add +model.extra_body.chat_template_kwargs.enable_thinking=false, {_GENERATE}."
)


class Chat:
    def __init__(
        self, server: Server, names: Names, decoding: Decoding, extra_body: Mapping[str, Any], tally: Counter[str]
    ) -> None:
        self._server, self._names, self._decoding, self._tally = server, names, decoding, tally
        self._fields = Fields(decoding, extra_body)
        self.is_llama_cpp = False  # as the replies tell
        self._dialect: Dialect | None = None
        self._schema = SchemaCheck(decoding.schema) if decoding.schema else None

    async def ask(self, request: Request, image: dict[str, Any] | None) -> Answer:
        text = {"type": "text", "text": request.prompt}
        content = request.prompt if image is None else [image, text] if self._decoding.image_first else [text, image]
        system = [{"role": "system", "content": self._decoding.system}] if self._decoding.system else []
        messages = [*system, {"role": "user", "content": content}]
        try:
            completion = await self._complete(request, {"model": self._names.checkpoint, "messages": messages})
        except NoTextError as empty:
            if request.continuations and empty.finish == "length":
                raise InputError(_THINKS_FIRST) from None
            return Answer(request.id, finish=empty.finish)
        except ServerError as fault:
            return Answer.failed(request.id, fault)
        try:
            return self._parse(request, completion)
        except (LookupError, TypeError, ValueError, AttributeError, OverflowError):
            said = self._server.quoted(json.dumps(completion))
            return Answer.failed(request.id, ServerError(f"the server's reply is not a chat completion: {said}"))

    async def _complete(self, request: Request, body: dict[str, Any]) -> Any:
        """The first success settles the dialect, so that no later fault can change how the rest are decoded."""
        dialect = self._dialect or Dialect()
        while True:
            try:
                completion = await self._server.complete(body | self._fields.of(request, dialect))
            except ServerError as fault:
                following = self._dialect or self._fields.after(request, dialect, fault)
                if following is None or following == dialect:
                    raise
                dialect = following
            else:
                self._dialect = self._dialect or dialect
                return completion

    def _parse(self, request: Request, completion: Any) -> Answer:
        choice = completion["choices"][0]
        self.is_llama_cpp = "timings" in completion
        text, reasoning, refusal = Message.parse(choice["message"])
        reason, logprobs = choice.get("finish_reason"), (choice.get("logprobs") or {}).get("content")
        self._names.check_reply(one_line(str(completion.get("model") or "")))
        if reason in ABORTED or not (reason or text.strip() or refusal or (request.continuations and logprobs)):
            return Answer.failed(request.id, ServerError(f"the server gave up on the reply (finish_reason: {reason})"))
        for name in ("prompt_tokens", "completion_tokens"):
            self._tally[name] += (completion.get("usage") or {}).get(name) or 0
        finish = "refusal" if refusal else FINISHES.get(reason)
        if finish == "refusal":
            return Answer(request.id, refusal or text, finish, reasoning=reasoning or None)
        if request.continuations:
            if reasoning or split_thinking(logprobs[0].get("token", "") if logprobs else text).thinking:
                raise InputError(_THINKS_FIRST)
            return self._scored(request, logprobs[0].get("top_logprobs") if logprobs else None)
        if self._schema and not self._schema.allows(text, cut=finish == "length"):
            raise InputError(
                f"the server ignores the JSON schema: it replied {self._server.quoted(text)!r:.200}. "
                "Use a server that enforces schemas, such as vLLM, or set protocol.schema=null."
            )
        kept = before_stop(text, self._decoding.stop)  # some servers return the stop string, or run past it
        return Answer(request.id, kept, finish if kept == text else "stop", reasoning=reasoning or None)

    def _scored(self, request: Request, listed: Any) -> Answer:
        """A chat endpoint lists only the likeliest first tokens, so each option has to be one token."""
        if not listed:
            raise InputError(f"the server ignores logprobs. Use one that gives them, such as vLLM, {_GENERATE}.")
        ranked = sorted((float(entry["logprob"]), entry["token"].strip()) for entry in listed)
        if not all(logprob < math.inf for logprob, _ in ranked):
            raise InputError("the server's log-probabilities are not finite. Start it with another precision.")
        best = {token: logprob for logprob, token in ranked if logprob > -math.inf}  # the likelier of "A" and " A"
        options = [option.strip() for option in request.continuations]
        unseen = [option for option in options if option not in best]
        for option in unseen:
            if len(option) > 1:  # it may be likely, and only longer than a token
                raise InputError(
                    f"the server lists only likely first tokens, and the option {option!r} is not one. "
                    f"""Letter the options with "protocol.option_format='({{letter}}) {{option}}'", {_GENERATE}."""
                )
        # A letter that is not listed is less likely than any that is, and that bound stands for it.
        bound = math.nextafter(next(logprob for logprob, _ in ranked if logprob > -math.inf), -math.inf)
        seen = sum(math.exp(best[option]) for option in options if option in best)
        if unseen and math.exp(bound) >= UNSEEN_SHARE * seen:
            fault = f"the server's {len(listed)} likeliest tokens leave the odds of {', '.join(unseen)} open"
            remedy = "Raise +model.extra_body.top_logprobs, or turn off the model's thinking if it has any"
            return Answer.failed(request.id, ServerError(f"{fault}. {remedy}"))
        self._tally["bounded_logprobs"] += len(unseen)
        values = tuple(best.get(option, bound) for option in options)
        return Answer(request.id, logprobs=values, lengths=(1,) * len(values))

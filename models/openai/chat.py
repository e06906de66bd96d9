"""A request as a chat completion, and the checks that the server did as it was asked."""

import base64
import json
import math
import re
from collections import Counter
from collections.abc import Mapping
from typing import Any

from harness.errors import InputError, missing_extra
from harness.inputs.images import Picture
from harness.items import Request
from harness.model import Answer, Decoding, before_stop

from .fields import Dialect, Fields
from .server import Server, ServerError

TRUSTED_AFTER = 20  # replies that fit the schema; a later misfit is the model's, and is stored like any reply
UNSEEN_SHARE = 0.01  # the most that an option outside the server's list may weigh, against those in it
FINISHES = {"stop": "stop", "length": "length", "content_filter": "refusal"}
_FILTERED = re.compile(r"content_filter|content_policy_violation")
_GENERATE = "or choose a protocol that generates, such as protocol=greedy"


def image_part(picture: Picture) -> dict[str, Any]:
    data, kind = picture.encoded()
    return {"type": "image_url", "image_url": {"url": f"data:image/{kind};base64,{base64.b64encode(data).decode()}"}}


class Chat:
    def __init__(
        self, server: Server, checkpoint: str, decoding: Decoding, extra_body: Mapping[str, Any], tally: Counter[str]
    ) -> None:
        self._server, self._checkpoint, self._decoding, self._tally = server, checkpoint, decoding, tally
        self._fields = Fields(decoding, extra_body)
        self._dialect: Dialect | None = None
        self._schema = _Schema(decoding.schema) if decoding.schema else None

    async def ask(self, request: Request, image: dict[str, Any] | None) -> Answer:
        text = {"type": "text", "text": request.prompt}
        content = request.prompt if image is None else [image, text] if self._decoding.image_first else [text, image]
        system = [{"role": "system", "content": self._decoding.system}] if self._decoding.system else []
        messages = [*system, {"role": "user", "content": content}]
        try:
            completion = await self._complete(request, {"model": self._checkpoint, "messages": messages})
        except ServerError as fault:
            if fault.status == 400 and _FILTERED.search(str(fault)):
                return Answer(request.id, finish="refusal")
            return Answer.failed(request.id, fault)
        try:
            return self._read(request, completion)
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

    def _read(self, request: Request, completion: Any) -> Answer:
        choice = completion["choices"][0]
        message, reason = choice["message"], choice.get("finish_reason")
        text = message.get("refusal") or message.get("content") or ""
        if not isinstance(text, str) or reason in ("abort", "error"):
            raise TypeError
        for name in ("prompt_tokens", "completion_tokens"):
            self._tally[name] += (completion.get("usage") or {}).get(name) or 0
        finish = "refusal" if message.get("refusal") else FINISHES.get(reason)
        if finish == "refusal":
            return Answer(request.id, text, finish)
        if request.continuations:
            return self._scored(request, choice.get("logprobs"))
        if self._schema and not self._schema.allows(text, cut=finish == "length"):
            raise InputError(
                f"the server ignores the JSON schema: it replied {self._server.quoted(text)!r:.200}. "
                "Use a server that enforces schemas, such as vLLM, or set protocol.schema=null."
            )
        kept = before_stop(text, self._decoding.stop)  # some servers return the stop string, or run past it
        return Answer(request.id, kept, finish if kept == text else "stop")

    def _scored(self, request: Request, logprobs: Any) -> Answer:
        """A chat endpoint lists only the likeliest first tokens, so each option has to be one token."""
        listed = ((logprobs or {}).get("content") or [{}])[0].get("top_logprobs")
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
            return Answer.failed(request.id, ServerError(f"{fault}. Raise +model.extra_body.top_logprobs"))
        self._tally["bounded_logprobs"] += len(unseen)
        values = tuple(best.get(option, bound) for option in options)
        return Answer(request.id, logprobs=values, lengths=(1,) * len(values))


class _Schema:
    """Notices, in the first replies, a server that accepts a schema and does not enforce it."""

    def __init__(self, schema: Mapping[str, Any]) -> None:
        try:
            import jsonschema
            import referencing
        except ImportError as cause:
            raise missing_extra("model=openai", "openai") from cause
        kind = jsonschema.validators.validator_for(schema)
        try:
            kind.check_schema(dict(schema))
        except jsonschema.SchemaError as cause:
            raise InputError(f"protocol.schema is not a JSON schema: {cause.message}. Mend it.") from cause
        self._validator = kind(schema, registry=referencing.Registry())  # an empty one: a $ref fetches nothing
        self._opening = {"object": "{", "array": "["}.get(str(schema.get("type")), "")
        self._fitting = 0

    def allows(self, text: str, *, cut: bool) -> bool:
        from referencing.exceptions import Unresolvable

        if self._fitting >= TRUSTED_AFTER:
            return True
        if cut or not text.strip():
            return not text.strip() or text.lstrip().startswith(self._opening)
        try:
            fits = self._validator.is_valid(json.loads(text, strict=False))
        except (ValueError, RecursionError):
            return False
        except Unresolvable as cause:
            raise InputError(f"protocol.schema refers to {cause.ref}. Put that part in the schema itself.") from cause
        self._fitting += fits
        return fits

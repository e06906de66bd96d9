"""A protocol's decoding as the fields of a chat completion, in the spelling that the server accepts."""

import json
from collections.abc import Mapping
from typing import Any

from harness.errors import InputError
from harness.items import Request
from harness.model import Decoding

from .openai_server import ServerError

TOP_LOGPROBS = 20  # the most that OpenAI allows, and vLLM by default
MOST_STOPS = 4
OURS = ("model", "messages", "stream", "n")
# top_k and repetition_penalty are not in OpenAI's API. Left out, they take the checkpoint's values, so each way of
# sending them is tried in turn, for as long as the server rejects it.
AS_VLLM, AS_TRANSFORMERS, LEFT_OUT = range(3)
_UNOFFICIAL = ("top_k", "repetition_penalty", "generation_config")
_REMEDIES = {
    "response_format": "Use a server that enforces schemas, such as vLLM, or set protocol.schema=null",
    "logprobs": "Use a server that gives them, such as vLLM, or a protocol that generates, such as protocol=greedy",
    "temperature": "Set protocol.temperature=null to leave it to the server",
    "top_p": "Set protocol.top_p=null to leave it to the server",
    "seed": "Set +model.extra_body.seed=null to leave it out",
}


class Fields:
    def __init__(self, decoding: Decoding, extra_body: Mapping[str, Any]) -> None:
        if decoding.num_beams > 1:
            raise InputError("a chat endpoint has no beam search. Set protocol.num_beams=1, or load the model locally.")
        if decoding.repetition_penalty not in (None, 1):
            raise InputError(
                "protocol.repetition_penalty falls on new tokens only, and a server's falls on the prompt too. "
                "Set it to 1.0, or to null and give the server's own as +model.extra_body.repetition_penalty."
            )
        for name in extra_body.keys() & OURS:
            raise InputError(f"model.extra_body.{name} would change what a request or its reply is. Take it out.")
        self._decoding, self._extra_body = decoding, extra_body
        self._spelling, self._length_field = AS_VLLM, "max_tokens"

    def of(self, request: Request) -> dict[str, Any]:
        decoding = self._decoding
        fields: dict[str, Any]
        if request.continuations:  # at these settings a server's log-probabilities are the model's own
            fields = {
                self._length_field: 1,
                "logprobs": True,
                "top_logprobs": TOP_LOGPROBS,
                "temperature": 1,
                "top_p": 1,
            }
            fields |= self._unofficial(1, top_k=0)
        else:
            fields = {self._length_field: decoding.max_new_tokens, "temperature": decoding.temperature}
            if decoding.temperature != 0:
                fields["top_p"] = decoding.top_p
            fields |= self._unofficial(decoding.temperature, decoding.top_k)
            if decoding.schema:
                schema = {"name": "reply", "schema": decoding.schema, "strict": True}
                fields["response_format"] = {"type": "json_schema", "json_schema": schema}
            elif decoding.stop:  # it only saves the server's time: the reply is cut again when it arrives
                fields["stop"] = list(decoding.stop[:MOST_STOPS])
        fields |= {"seed": request.seed, **self._extra_body}
        return {name: value for name, value in fields.items() if value is not None}

    def adapted(self, request: Request, sent: Mapping[str, Any], fault: ServerError) -> bool:
        """Whether a rejected request is now spelt another way. Raises InputError if no spelling can do."""
        if fault.status not in (400, 422):
            return False
        if self.of(request) != sent:  # another request met the same rejection first
            return True
        said = str(fault)
        if "max_completion_tokens" in said and "support" in said.lower() and "max_tokens" in sent:
            self._length_field = "max_completion_tokens"
        elif any(name in sent and (name in said or fault.status == 422) for name in _UNOFFICIAL):
            while self._spelling < LEFT_OUT and self.of(request) == sent:
                self._spelling += 1
        if self._spelling == LEFT_OUT and self._decoding.temperature != 0 and self._decoding.top_k:
            raise InputError(f"the server has no top-k sampling ({said}). Set protocol.top_k=null to do without it.")
        if self.of(request) != sent:
            return True
        for name, remedy in _REMEDIES.items():
            if name in sent and name in said:
                raise InputError(f"the server rejects {name} ({said}). {remedy}.")
        return False

    def _unofficial(self, temperature: float | None, top_k: int | None) -> dict[str, Any]:
        settings = {
            "repetition_penalty": self._decoding.repetition_penalty,
            "top_k": None if temperature == 0 else top_k,
        }
        if self._spelling == AS_VLLM:
            return settings | ({"top_k": -1} if settings["top_k"] == 0 else {})
        if self._spelling == AS_TRANSFORMERS:  # there a temperature alone does not turn sampling on
            settings["do_sample"] = None if temperature is None else temperature > 0
            return {"generation_config": json.dumps({name: v for name, v in settings.items() if v is not None})}
        return {}

"""A protocol's decoding as the fields of a chat completion, in the dialect that the server accepts."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from harness.errors import InputError
from harness.items import Request
from harness.model import Decoding

from .server import ServerError

TOP_LOGPROBS = 20  # the most that OpenAI allows, and vLLM by default
MOST_STOPS = 4
OURS = ("model", "messages", "stream", "n")
# top_k, min_p and repetition_penalty are not in OpenAI's API. Left out, they take the checkpoint's or the server's
# values, so each way of sending them is tried in turn, for as long as the server rejects it. The first way holds the
# second, and vLLM ignores the rest of it, so llama.cpp need not be recognised, even behind a proxy.
AS_LLAMA_CPP, AS_VLLM, AS_TRANSFORMERS, LEFT_OUT = range(4)
_UNOFFICIAL = re.compile(
    r"top_k|min_p|samplers|repetition_penalty|generation_config"
    r"|(?:unknown|unexpected|unrecogni[sz]ed|extra) (?:field|input)",
    re.I,
)
_STOP = re.compile(r"\bstop(?:\b|_?sequences)", re.I)
# llama.cpp's samplers in transformers' order, each with the fields that turn it on. Its own order has temperature last.
_SAMPLERS = {
    "penalties": {"repeat_penalty", "presence_penalty", "frequency_penalty"},
    "dry": {"dry_multiplier"},
    "temperature": {"temperature"},
    "top_n_sigma": {"top_n_sigma"},
    "top_k": {"top_k"},
    "top_p": {"top_p"},
    "min_p": {"min_p"},
    "typ_p": {"typical_p"},
    "xtc": {"xtc_probability"},
}
_REMEDIES = {
    "response_format": "Use a server that enforces schemas, such as vLLM, or set protocol.schema=null",
    "logprobs": "Lower +model.extra_body.top_logprobs, or raise the server's limit (vLLM: --max-logprobs). "
    "If it gives none, choose a protocol that generates, such as protocol=greedy",
    "temperature": "Set protocol.temperature=null to leave it to the server",
    "top_p": "Set protocol.top_p=null to leave it to the server",
    "seed": "Set +model.extra_body.seed=null to leave it out",
}


@dataclass(frozen=True)
class Dialect:
    unofficial: int = AS_LLAMA_CPP
    length_field: str = "max_tokens"
    stop: bool = True


class Fields:
    def __init__(self, decoding: Decoding, extra_body: Mapping[str, Any]) -> None:
        if decoding.num_beams > 1:
            raise InputError("a chat endpoint has no beam search. Set protocol.num_beams=1, or load the model locally.")
        if decoding.repetition_penalty not in (None, 1):
            raise InputError(
                "protocol.repetition_penalty falls on new tokens only, and a server's falls on the prompt too. "
                "Set it to 1.0, or to null and give the server's own as +model.extra_body.repetition_penalty."
            )
        if taken := [name for name in OURS if name in extra_body]:
            raise InputError(f"model.extra_body.{taken[0]} would change what a request or its reply is. Take it out.")
        self._decoding, self._extra_body = decoding, extra_body

    def of(self, request: Request, dialect: Dialect) -> dict[str, Any]:
        decoding = self._decoding
        fields: dict[str, Any] = {"seed": request.seed}
        if request.continuations:  # at these settings a server's log-probabilities are the model's own
            decoding = Decoding(max_new_tokens=1, temperature=1, repetition_penalty=decoding.repetition_penalty)
            fields |= {"logprobs": True, "top_logprobs": TOP_LOGPROBS}
        fields |= {dialect.length_field: decoding.max_new_tokens, "temperature": decoding.temperature}
        if decoding.temperature != 0:
            fields["top_p"] = decoding.top_p
        if decoding.schema:
            schema = {"name": "reply", "schema": decoding.schema, "strict": True}
            fields["response_format"] = {"type": "json_schema", "json_schema": schema}
        elif decoding.stop and dialect.stop:  # it only saves the server's time: the reply is cut again when it arrives
            fields["stop"] = list(decoding.stop[:MOST_STOPS])
        return _given({**fields, **self._unofficial(decoding, dialect), **self._extra_body})

    def after(self, request: Request, rejected: Dialect, fault: ServerError) -> Dialect | None:
        """The next dialect to try, if the fields were at fault. Raises InputError where none can do."""
        if fault.status not in (400, 422):
            return None
        said, sent = str(fault), self.of(request, rejected)
        renamed = replace(rejected, length_field="max_completion_tokens")
        if renamed != rejected and renamed.length_field in said and "support" in said.lower():
            return renamed
        if rejected.stop and "stop" in sent and _STOP.search(said):
            return replace(rejected, stop=False)
        if _UNOFFICIAL.search(said) and rejected.unofficial != LEFT_OUT:
            following = replace(rejected, unofficial=rejected.unofficial + 1)
            limited = self._decoding.top_k and self._decoding.temperature != 0 and not request.continuations
            if following.unofficial == LEFT_OUT and limited:
                raise InputError(f"the server has no top-k sampling ({said}). Set protocol.top_k=null to do without.")
            return following
        for name, remedy in _REMEDIES.items():
            if name in sent and name in said:
                raise InputError(f"the server rejects {name} ({said}). {remedy}.")
        return None

    def _unofficial(self, decoding: Decoding, dialect: Dialect) -> dict[str, Any]:
        sampling = None if decoding.temperature is None else decoding.temperature > 0
        settings: dict[str, Any] = {
            "repetition_penalty": decoding.repetition_penalty,
            "top_k": None if sampling is False else decoding.top_k,
        }
        if dialect.unofficial == LEFT_OUT:
            return {}
        if dialect.unofficial == AS_TRANSFORMERS:  # there a temperature alone does not turn sampling on
            return {"generation_config": json.dumps(_given({**settings, "do_sample": sampling}))}
        if settings["top_k"] == 0:
            settings["top_k"] = -1
        if dialect.unofficial == AS_LLAMA_CPP and sampling is not None:
            asked = {"temperature", "top_k", "top_p", *self._extra_body}
            if decoding.repetition_penalty is None:  # which leaves it to the server
                asked.add("repeat_penalty")
            settings["samplers"] = [sampler for sampler, fields in _SAMPLERS.items() if fields & asked]
            settings["min_p"] = 0 if sampling else None
        return settings


def _given(fields: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}

"""The wrapper: its keys, its checks, and the order in which requests go out."""

import logging
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import Field

from harness.config.credentials import secrets_in
from harness.config.schema import Flag
from harness.errors import InputError, missing_extra
from harness.items import Request
from harness.model import Answer, BaseModel, Batch, Decoding

from .address import Address
from .image import image_part
from .names import Names

if TYPE_CHECKING:
    from .server import Server

log = logging.getLogger(__name__)

CHECK_SECONDS = 10

Send = Callable[[], Future[Answer]]


class OpenAI(BaseModel):
    """Any OpenAI-compatible chat endpoint. It needs the `openai` extra.

    Only `checkpoint` and `extra_body`, without its secrets and `top_logprobs`, are part of a run's identity, so a run
    resumes against a server on another node or port. Redirects are not followed, and no proxy is used for this machine.

    An image is sent without its metadata. A JPEG or PNG keeps its own pixel data, and one that has to be turned
    upright, converted or cropped goes as PNG. An image's first question goes alone, so that the rest find the image in
    the server's cache.

    The protocol's keys are treated as follows.

    - `temperature`, `top_p`, `max_new_tokens`, `system` and `image_first` are sent, with each request's own seed.
      Whether a seed repeats a reply is up to the server.
    - `stop` is sent unless the server rejects it. The reply is cut when it arrives, either way.
    - `top_k`, and a `repetition_penalty` of 1, are not in OpenAI's API, but a server would otherwise use the
      checkpoint's values. They are tried in the forms of llama.cpp, vLLM and `transformers serve`. If the server
      rejects all three they are dropped, unless `top_k` limits sampling: then the run stops. A server that silently
      ignores unknown fields cannot be noticed.
    - llama.cpp also gets `min_p=0` and `samplers=[temperature,top_k,top_p]`, which is transformers' order. A sampler
      that you set in `extra_body` joins that list.
    - `num_beams` above 1 is refused. So is any other `repetition_penalty`, since a server's also falls on the prompt.
    - `schema` is sent in `response_format`. The run stops if a reply breaks it before 20 have fitted.
    - `likelihood` is read from the 20 likeliest first tokens, so the options must be lettered. Of "A" and " A" the
      likelier counts. A letter that is not listed gets the list's lowest value, which is an upper bound, and the report
      counts these as `bounded_logprobs`. If that bound reaches 1% of the listed options' probability, the request is an
      error: start vLLM with `--max-logprobs 200`, add `+model.extra_body.top_logprobs=200`, and resume.

    Reasoning that the server returns apart is stored as the reply's `reasoning`, and counts against the token limit. To
    turn it off, add `+model.extra_body.chat_template_kwargs.enable_thinking=false` for vLLM and llama.cpp, or the
    `reasoning_effort` that a hosted service allows.

    The server's faults are treated as follows.

    - A 408, 409, 429 or 5xx, a time-out, a lost connection or a body that is not JSON is retried, as `Retry-After`
      says. After the last attempt, or if told to wait over two minutes, the run stores an error, which a resume asks
      again. An error in the body of a 200 counts as the status that it names, or else as 502.
    - Another 4xx about one request, or an aborted reply, is stored as an error without a retry.
    - A server that is never reached, a 401, 402, 403 or 404, a redirect, no credit or a rejected setting stops the run.
    - A refusal or a content filter is stored as a reply whose `finish` is `refusal`. That includes OpenRouter's 403 for
      a flagged input, and OpenAI's 400 `invalid_prompt`.
    """

    # A server is on another node and port in every job, and a run must resume all the same.
    neutral_keys = frozenset(
        {"base_url", "api_key_env", "served_as", "resume_check", "concurrency", "timeout", "retries"}
    )

    def __init__(
        self,
        base_url: str | None,
        checkpoint: str | None,
        extra_body: Mapping[str, Any] | None = None,
        concurrency: Annotated[int, Field(ge=1, le=1000)] = 16,
        timeout: Annotated[float, Field(ge=0.01)] = 300,
        retries: Annotated[int, Field(ge=0, le=100)] = 5,
        served_as: str | None = None,
        api_key_env: str | None = None,
        resume_check: Flag = True,
    ) -> None:
        """Args:
        base_url: The endpoint, such as `http://127.0.0.1:8000/v1`. It is required. A URL with a password or a query
            is refused.
        checkpoint: The name that the server knows the model by. It is required. Some servers answer to any name, so
            it is compared with the server's list of models and with the name in every reply, and an unlike name
            stops the run. Two names are alike if one holds the other, whatever the folder, case and punctuation.
        served_as: What the server calls the model, where that is unlike `checkpoint`. A run that was begun without
            it resumes.
        api_key_env: The environment variable that holds the server's key. With null, `$OPENAI_API_KEY` goes to
            OpenAI's own hosts, and no key goes anywhere else.
        extra_body: Further fields for every request, as in `+model.extra_body.reasoning_effort=low`. A null takes a
            field out.
        concurrency: The requests in flight.
        timeout: The seconds that one attempt may take, from connecting to the last byte.
        retries: The further attempts after a passing fault.
        resume_check: A name does not say which weights are served, so a resume first asks 8 stored requests again,
            and 32 if one differs. It stops if at least a fifth of them, and at least three, have changed and stay
            changed when asked five more times. Two replies are alike if they choose the same option and begin with
            the same five words, or if their log-probabilities above −4 agree within 0.5. The check misses a model
            that gives the same short answer to over four requests in five. Turn it off for the same model on other
            software or hardware.
        """
        if not isinstance(extra_body or {}, Mapping):
            raise InputError("model.extra_body is not a mapping. Add each field as +model.extra_body.NAME=VALUE.")
        if base_url is None or checkpoint is None:
            raise InputError(
                "model=openai has no default server. Add model.base_url=http://127.0.0.1:8000/v1, or wherever yours "
                "is, and model.checkpoint=NAME."
            )
        self.address, self.resume_check = Address.of(base_url, api_key_env), resume_check
        self.checkpoint, self.extra_body = str(checkpoint), dict(extra_body or {})
        self.concurrency, self.timeout, self.retries = concurrency, timeout, retries
        self._names = Names(self.checkpoint, None if served_as is None else str(served_as))
        self._tally: Counter[str] = Counter()
        self._listing_checked = False

    def check_decoding(self, decoding: Decoding) -> None:
        if decoding.whole_text:
            raise InputError("a chat endpoint cannot score a whole text. Run the model here, with model=hf.")

    def checks(self) -> list[tuple[str, bool, str]]:
        try:
            listed = self._listed()
        except InputError as cause:
            return [("server", False, str(cause))]
        found = [("server", True, self.address.notice or f"{self.address.url} answers, on this machine")]
        try:
            doubt = self._names.check_listing(listed)
        except InputError as cause:
            doubt = str(cause)
        return [*found, ("model.checkpoint", not doubt, doubt or self.checkpoint)] if listed else found

    def load(self) -> None:
        if self.address.notice:
            log.warning(self.address.notice)

    def usage(self) -> dict[str, Any]:
        replied = ", ".join(sorted(self._names.replied))
        return {**self._tally, **({"served_model": replied} if replied else {})}

    def answer(self, batches: Iterable[Batch], decoding: Decoding) -> Iterator[Answer]:
        with self._server(self.timeout, self.retries) as server:
            from .chat import Chat

            chat = Chat(server, self._names, decoding, self.extra_body, self._tally)
            if not self._listing_checked:
                self._check_listing()

            def send(request: Request, image: dict[str, Any] | None) -> Future[Answer]:
                return server.start(chat.ask(request, image))

            def groups() -> Iterator[Sequence[Send]]:
                for batch in batches:
                    image = image_part(batch.picture) if batch.picture else None
                    sends = [partial(send, request, image) for request in batch.requests]
                    yield from [sends] if image and sends else ([alone] for alone in sends)

            yield from _schedule(groups(), self.concurrency, serial=lambda: chat.is_llama_cpp)

    def _check_listing(self) -> None:
        listed = []
        with suppress(InputError):  # a server need keep no list, and the first request explains any other fault
            listed = self._listed()
        if doubt := self._names.check_listing(listed):
            log.warning(doubt)
        self._listing_checked = True

    def _listed(self) -> list[str]:
        with self._server(min(self.timeout, CHECK_SECONDS), retries=0) as server:
            return server.start(server.models()).result()

    def _server(self, timeout: float, retries: int) -> "Server":
        try:
            from .schema import SchemaCheck  # noqa: F401 (it needs the rest of the extra)
            from .server import Server
        except ImportError as cause:
            raise missing_extra("model=openai", "openai") from cause
        return Server(self.address, timeout, retries, secrets_in(self.extra_body))


def _schedule(groups: Iterator[Sequence[Send]], concurrency: int, serial: Callable[[], bool]) -> Iterator[Answer]:
    """Each image's first request goes alone, so that the rest find the image in the server's cache.

    They go before any new image, while it is still cached. New images fill the slots that are left.
    llama.cpp caches by slot, and a second slot would encode the image again, so there the rest go `serial`.
    """
    waiting: deque[Sequence[Send]] = deque()
    running: dict[Future[Answer], Sequence[Send]] = {}  # each with the requests that follow it
    while True:
        group = None if len(running) == concurrency else waiting.popleft() if waiting else next(groups, None)
        if group:
            running[group[0]()] = group[1:]
        elif not running:
            return
        done = wait(running, 0 if group else None, FIRST_COMPLETED).done
        # A fault that ends the run comes last, so that no answer beside it is lost.
        for future in sorted(done, key=lambda future: future.exception() is not None):
            if rest := running.pop(future):
                waiting.extend([rest] if serial() else ([send] for send in rest))
            yield future.result()

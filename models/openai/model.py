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
from harness.errors import InputError, missing_extra
from harness.items import Request
from harness.model import Answer, BaseModel, Batch, Decoding

from .address import Address
from .names import Names

if TYPE_CHECKING:
    from .server import Server

log = logging.getLogger(__name__)

CHECK_SECONDS = 10

Send = Callable[[], Future[Answer]]


class OpenAI(BaseModel):
    """The keys are explained in conf/model/openai.yaml."""

    # A server is on another node and port in every job, and a run must resume all the same.
    neutral_keys = frozenset({"base_url", "served_as", "concurrency", "timeout", "retries"})

    def __init__(
        self,
        base_url: str | None,
        checkpoint: str | None,
        extra_body: Mapping[str, Any] | None = None,
        concurrency: Annotated[int, Field(ge=1, le=1000)] = 16,
        timeout: Annotated[float, Field(ge=0.01)] = 300,
        retries: Annotated[int, Field(ge=0, le=100)] = 5,
        served_as: str | None = None,
    ) -> None:
        if not isinstance(extra_body or {}, Mapping):
            raise InputError("model.extra_body is not a mapping. Add each field as +model.extra_body.NAME=VALUE.")
        if base_url is None or checkpoint is None:
            raise InputError(
                "model=openai has no default server. Add model.base_url=http://127.0.0.1:8000/v1, or wherever yours "
                "is, and model.checkpoint=NAME."
            )
        self.address = Address.of(base_url)
        self.checkpoint, self.extra_body = str(checkpoint), dict(extra_body or {})
        self.concurrency, self.timeout, self.retries = concurrency, timeout, retries
        self._names = Names(self.checkpoint, None if served_as is None else str(served_as))
        self._tally: Counter[str] = Counter()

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
            from .chat import Chat, image_part

            chat = Chat(server, self._names, decoding, self.extra_body, self._tally)
            listed = []
            with suppress(InputError):  # a server need keep no list, and the first request explains any other fault
                listed = self._listed()
            if doubt := self._names.check_listing(listed):
                log.warning(doubt)

            def send(request: Request, image: dict[str, Any] | None) -> Future[Answer]:
                return server.start(chat.ask(request, image))

            def groups() -> Iterator[Sequence[Send]]:
                for batch in batches:
                    image = image_part(batch.picture) if batch.picture else None
                    sends = [partial(send, request, image) for request in batch.requests]
                    yield from [sends] if image and sends else ([alone] for alone in sends)

            yield from _schedule(groups(), self.concurrency, serial=lambda: chat.is_llama_cpp)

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

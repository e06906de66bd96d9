"""A model behind an OpenAI-compatible endpoint."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, wait
from typing import TYPE_CHECKING, Any

from harness.config import check_number
from harness.errors import InputError, missing_extra, suggest
from harness.model import Answer, BaseModel, Batch, Decoding

from .address import Address

if TYPE_CHECKING:
    from .server import Server

log = logging.getLogger(__name__)

CHECK_SECONDS = 10


class OpenAI(BaseModel):
    """The keys are explained in conf/model/openai.yaml."""

    # A server is on another node and port in every job, and a run must resume all the same.
    neutral_keys = frozenset({"base_url", "concurrency", "timeout", "retries"})

    def __init__(
        self,
        base_url: str | None,
        checkpoint: str | None,
        extra_body: Mapping[str, Any] | None = None,
        concurrency: int = 16,
        timeout: float = 300,
        retries: int = 5,
    ) -> None:
        check_number("model.concurrency", concurrency, 1, 1000, whole=True)
        check_number("model.timeout", timeout, 0.01)
        check_number("model.retries", retries, 0, 100, whole=True)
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
        self._tally: Counter[str] = Counter()

    def checks(self) -> list[tuple[str, bool, str]]:
        try:
            with self._server(min(self.timeout, CHECK_SECONDS), retries=0) as server:
                served = server.start(server.models()).result()
        except InputError as cause:
            return [("server", False, str(cause))]
        found = [("server", True, self.address.notice or f"{self.address.url} answers, on this machine")]
        if not served:
            return found
        listed = self.checkpoint in served
        remedy = f"the server does not list {self.checkpoint}. {suggest(self.checkpoint, served)}"
        return [*found, ("model.checkpoint", listed, self.checkpoint if listed else remedy)]

    def load(self) -> None:
        if self.address.notice:
            log.warning(self.address.notice)

    def usage(self) -> dict[str, Any]:
        return dict(self._tally)

    def answer(self, batches: Iterable[Batch], decoding: Decoding) -> Iterator[Answer]:
        with self._server(self.timeout, self.retries) as server:
            from .chat import Chat, image_part

            chat = Chat(server, self.checkpoint, decoding, self.extra_body, self._tally)
            flying: set[Future[Answer]] = set()
            for batch in batches:  # an image's requests go out together, so that the server's prefix cache has it
                image = image_part(batch.picture) if batch.picture else None
                for request in batch.requests:
                    yield from _landed(flying, leave=self.concurrency - 1)
                    flying.add(server.start(chat.ask(request, image)))
            yield from _landed(flying, leave=0)

    def _server(self, timeout: float, retries: int) -> "Server":
        try:
            from .server import Server
        except ImportError as cause:
            raise missing_extra("model=openai", "openai") from cause
        return Server(self.address, timeout, retries)


def _landed(flying: set[Future[Answer]], leave: int) -> Iterator[Answer]:
    """The answers that are ready, and then those that come until no more than `leave` are in flight."""
    while done := wait(flying, None if len(flying) > leave else 0, FIRST_COMPLETED).done:
        flying -= done
        # A fault that ends the run comes last, so that no answer beside it is lost.
        yield from (future.result() for future in sorted(done, key=lambda future: future.exception() is not None))

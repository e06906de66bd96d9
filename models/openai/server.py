"""The connection to a served model: the key, time-outs and retries, and what each failure means for the run."""

import asyncio
import json
import re
import threading
from collections.abc import Coroutine, Mapping, Sequence
from concurrent.futures import Future
from contextlib import suppress
from typing import Any, TypeVar

import httpx2
import openai

from harness.config.credentials import scrub
from harness.errors import InputError

from .address import Address

T = TypeVar("T")

CONNECT_SECONDS = 10
CLOSE_SECONDS = 2
NO_CREDIT = "insufficient_quota"
# Errors that are the model's reply: a refusal on policy (Azure, OpenAI, OpenRouter), and GPT-5's end of its tokens.
_FINISHES = {
    "refusal": re.compile(
        r'content_filter|content_policy_violation|"code": ?"invalid_prompt"|flagged_input|(?:input|prompt) was flagged'
    ),
    "length": re.compile("max_tokens or model output limit was reached"),
}


class ServerError(Exception):
    """One request failed, after any retries. `status` is None where no HTTP status says why."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class NoTextError(Exception):
    """The server sent an error where another would have sent an empty reply with this finish reason."""

    def __init__(self, finish: str) -> None:
        self.finish = finish


class Server:
    """Requests run on an event loop in a thread of their own.

    The caller's thread only waits, so a signal reaches it at once, and leaving the `with` block drops all that is in
    flight, a back-off included.
    """

    def __init__(self, address: Address, timeout: float, retries: int, secrets: Sequence[str]) -> None:
        self._url, self._timeout, self._reached = address.url, timeout, False
        key, self._key_variable = address.key(), address.key_variable
        self._secrets = [key, *secrets]
        # The library would add these from the environment, for any server.
        headers: dict[str, Any] = {"Authorization": f"Bearer {key or 'none'}"}
        if not address.is_openai:
            headers |= {"OpenAI-Organization": openai.Omit(), "OpenAI-Project": openai.Omit()}
        self._client = openai.AsyncOpenAI(
            base_url=address.url,
            api_key=key or "none",
            default_headers=headers,
            timeout=httpx2.Timeout(None, connect=min(timeout, CONNECT_SECONDS)),
            max_retries=retries,
            # Neither a redirect nor a cluster's $http_proxy may take the images somewhere that the user did not name.
            http_client=_Client(timeout, follow_redirects=False, trust_env=not address.local),
        )
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)

    def __enter__(self) -> "Server":
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        with suppress(TimeoutError):
            self.start(self._close()).result(CLOSE_SECONDS)
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join(CLOSE_SECONDS)
        if not self._thread.is_alive():
            self._loop.close()

    def start(self, work: Coroutine[Any, Any, T]) -> Future[T]:
        return asyncio.run_coroutine_threadsafe(work, self._loop)

    async def complete(self, body: Mapping[str, Any]) -> Any:
        """The server's JSON. Raises InputError only where no other request could succeed."""
        try:
            response = await self._client.post("/chat/completions", body=body, cast_to=httpx2.Response)
        except openai.APIError as cause:
            if isinstance(cause, openai.APIStatusError) and cause.status_code in (400, 403):
                self._reached = True
                for finish, pattern in _FINISHES.items():
                    if pattern.search(cause.response.text):
                        raise NoTextError(finish) from None
            raise self._explained(cause) from None
        self._reached = True
        return json.loads(response.content)

    async def models(self) -> list[str]:
        """The names that the server lists, which are none if it keeps no list."""
        try:
            listing = json.loads((await self._client.get("/models", cast_to=httpx2.Response)).content)
        except openai.APIError as cause:
            fault = self._explained(cause)
            if isinstance(fault, ServerError):
                fault = InputError(f"{self._url} is not ready: {fault}. See the server's log.")
            raise fault from None
        try:
            return [one_line(str(model["id"])) for model in listing["data"]]
        except (KeyError, TypeError):
            return []

    def quoted(self, text: str) -> str:
        """A server's words, fit for a message: short, on one line, and without a key, which some servers repeat."""
        return one_line(scrub(text, self._secrets))

    def _explained(self, cause: openai.APIError) -> ServerError | InputError:
        if isinstance(cause, openai.APIStatusError):
            self._reached = True
            status, text = cause.status_code, cause.response.text
            said = f"HTTP {status}: {self.quoted(text)}"
            if status in (401, 403) and self._key_variable:
                remedy = f"Check the key in ${self._key_variable}"
            elif status in (401, 403):
                remedy = "It was sent no key. Export its key, and name the variable: model.api_key_env=MY_API_KEY"
            elif status < 400 or status in (404, 405):
                remedy = "Check model.checkpoint, and model.base_url, which usually ends in /v1"
            elif status == 402 or NO_CREDIT in text:
                remedy = "Add credit to the account, and run the command again"
            else:
                return ServerError(said, status)
            return InputError(f"{self._url} answered {said}. {remedy}.")
        reason = cause.__cause__
        detail = self.quoted(str(reason)) or type(reason).__name__
        if not self._reached and isinstance(reason, httpx2.ConnectError | httpx2.ConnectTimeout):
            return InputError(f"cannot reach {self._url}: {detail}. Start the server, or check model.base_url.")
        if isinstance(cause, openai.APITimeoutError):
            return ServerError(f"no reply within model.timeout, {self._timeout} seconds")
        return ServerError(detail)

    async def _close(self) -> None:
        flying = asyncio.all_tasks() - {asyncio.current_task()}
        for task in flying:
            task.cancel()
        await asyncio.gather(*flying, return_exceptions=True)
        await self._client.close()


def one_line(text: str) -> str:
    return "".join(filter(str.isprintable, " ".join(text.split())[:500]))


class _Client(httpx2.AsyncClient):
    """Gives each attempt a deadline. The library's timeout starts again with every byte that arrives."""

    def __init__(self, seconds: float, **settings: Any) -> None:
        super().__init__(event_hooks={"response": [_vet]}, limits=httpx2.Limits(max_connections=None), **settings)
        self._seconds = seconds

    async def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        options["stream"] = False  # so that the body is read within the deadline
        try:
            async with asyncio.timeout(self._seconds):
                return await super().send(request, **options)
        except TimeoutError:
            raise httpx2.ReadTimeout("past the deadline", request=request) from None


async def _vet(response: httpx2.Response) -> None:
    """Corrects what the library retries: a broken body is worth another attempt, an empty account is not."""
    if response.is_success:
        try:
            body = json.loads(await response.aread())
        except (ValueError, RecursionError):
            raise httpx2.DecodingError("the server's reply is not JSON", request=response.request) from None
        response.status_code = _status_in(body) or response.status_code
    if response.status_code == 429 and NO_CREDIT.encode() in await response.aread():
        response.headers["x-should-retry"] = "false"


def _status_in(body: Any) -> int | None:
    """A gateway that has sent its 200 already, as OpenRouter does, puts an error in the body or in its choice."""
    error = None
    with suppress(LookupError, TypeError, AttributeError):
        error = body.get("error") or body["choices"][0].get("error")
    if not error:
        return None
    code = str(error.get("code") if isinstance(error, dict) else "")
    if re.fullmatch(r"[45][0-9][0-9]", code):
        return int(code)
    return 400 if any(pattern.search(json.dumps(error)) for pattern in _FINISHES.values()) else 502

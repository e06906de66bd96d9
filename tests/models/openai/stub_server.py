"""A chat endpoint on loopback that fails in the ways a test asks for."""

import json
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def completion(text="Yes", finish="stop", top=None, model=None, **message):
    choice = {"message": {"role": "assistant", "content": text, **message}, "finish_reason": finish}
    if top:
        listed = [{"token": token, "logprob": logprob} for token, logprob in top.items()]
        choice["logprobs"] = {"content": [{**listed[0], "top_logprobs": listed}]}
    return 200, {"choices": [choice], "model": model, "usage": {"prompt_tokens": 7, "completion_tokens": 2}}


class Stub(ThreadingHTTPServer):
    """`respond(body)` gives a status, a body (JSON, bytes, or an iterator of bytes) and perhaps headers."""

    request_queue_size = 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.respond = lambda body: completion()
        self.listing = 200, {"data": [{"id": "served-model"}]}
        self.bodies, self.times, self.keys, self.headers = [], [], [], []
        self.closing = threading.Event()

    def script(self, *responses):
        """These in turn, and the last one from then on."""
        self.respond = lambda body: responses[min(len(self.bodies), len(responses)) - 1]

    def hang(self, body):
        self.closing.wait()
        return completion()

    def drip(self):
        """Spaces without end, as a gateway sends to keep a connection open."""
        while not self.closing.wait(0.01):
            yield b" "

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self._send(*self.server.listing)

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.bodies.append(body)
        self.server.times.append(time.monotonic())
        self.server.keys.append(self.headers["Authorization"])
        self.server.headers.append(self.headers.items())
        self._send(*self.server.respond(body))

    def _send(self, status, body, headers=None):
        if not isinstance(body, Iterator):
            data = body if isinstance(body, bytes) else json.dumps(body).encode()
            body, headers = [data], {"Content-Length": len(data), **(headers or {})}
        with suppress(ConnectionError):
            self.send_response(status)
            for name, value in {"Content-Type": "application/json", **(headers or {})}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.writelines(body)

    def log_message(self, *_):
        pass

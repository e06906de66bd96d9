import gzip
import json
import os
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest


class Stub(BaseHTTPRequestHandler):
    """Just enough of W&B's server to open, resume and finish a run."""

    def do_GET(self):
        self.send(self.server.status, {})

    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = json.loads(gzip.decompress(body) if body.startswith(b"\x1f\x8b") else body or "{}")
        self.server.requests.append((self.path, request))
        variables, data = request.get("variables") or {}, {"viewer": {"id": "1", "entity": "lab", "username": "me"}}
        if "upsertBucket" in request.get("query", ""):
            project = {"id": "1", "name": "vlbias", "entity": {"id": "1", "name": "lab"}}
            data = {"upsertBucket": {"bucket": {"id": "1", "name": variables.get("name"), "project": project}}}
        if "createRunFiles" in request.get("query", ""):
            data = {"createRunFiles": {"runID": "1", "uploadHeaders": [], "files": []}}
        if "RunResumeStatus" in request.get("query", "") and (lines := self.server.histories.get(variables["name"])):
            counts = {"historyLineCount": len(lines), "eventsLineCount": 0, "logLineCount": 0}
            texts = {"historyTail": json.dumps(lines[-1:]), "eventsTail": "[]", "summaryMetrics": "{}", "config": "{}"}
            bucket = {"id": "1", "name": variables["name"], "wandbConfig": '{"t": 1}', **counts, **texts}
            data = {"model": {"id": "1", "name": "vlbias", "entity": {"id": "1", "name": "lab"}, "bucket": bucket}}
        if history := (request.get("files") or {}).get(
            "wandb-history.jsonl"
        ):  # written at an offset, over what is there
            self.server.histories.setdefault(self.path.split("/")[-2], [])[history["offset"] :] = history["content"]
        self.send(self.server.status, {"data": data})

    def send(self, status, answer):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())

    def log_message(self, *arguments):
        pass


@pytest.fixture(autouse=True)
def nobody_s_account(tmp_path, monkeypatch):
    """No test may find the developer's login, or reach beyond loopback."""
    for name in [name for name in os.environ if name.startswith("WANDB_") or name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    monkeypatch.chdir(tmp_path)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"http://127.0.0.1:{closed.getsockname()[1]}"
        monkeypatch.setenv("WANDB_BASE_URL", address)
        monkeypatch.setenv("WANDB_X_STATS_COREWEAVE_METADATA_BASE_URL", address)
        monkeypatch.setenv("WANDB_ERROR_REPORTING", "false")
        monkeypatch.setenv("WANDB_CONFIG_DIR", str(tmp_path))
        monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
        yield


@pytest.fixture
def server(monkeypatch, nobody_s_account):
    with ThreadingHTTPServer(("127.0.0.1", 0), Stub) as stub:
        stub.status, stub.requests, stub.histories = 200, [], {}
        threading.Thread(target=stub.serve_forever, args=(0.02,), daemon=True).start()
        monkeypatch.setenv("WANDB_BASE_URL", f"http://127.0.0.1:{stub.server_port}")
        yield stub
        stub.shutdown()

"""Against a real `transformers serve`, with a tiny checkpoint."""

import http.client
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import closing, suppress
from pathlib import Path

import pytest

from harness.store.run import load_run
from tests import tiny


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    folder = tmp_path_factory.mktemp("served") / "gemma3"
    shutil.copytree(tiny.checkpoint("gemma3"), folder)
    # As SmolVLM's: greedy by default, which is where this server ignores a temperature.
    (folder / "generation_config.json").write_text(json.dumps({"eos_token_id": [tiny.STOP], "pad_token_id": tiny.PAD}))
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    command = [
        Path(sys.executable).with_name("transformers"),
        "serve",
        folder,
        "--host",
        "127.0.0.1",
        "--port",
        str(port),
    ]
    command += ["--device", "cpu", "--dtype", "float32"]
    log, offline = folder.with_name("log"), os.environ | {"HF_HUB_OFFLINE": "1"}
    with (
        log.open("w") as out,
        subprocess.Popen(command, stdout=out, stderr=out, env=offline, process_group=0) as server,
    ):
        try:
            deadline = time.monotonic() + 300
            while not healthy(port):
                assert server.poll() is None and time.monotonic() < deadline, log.read_text()
                time.sleep(0.3)
            yield folder, f"http://127.0.0.1:{port}/v1"
        finally:
            with suppress(ProcessLookupError):
                os.killpg(server.pid, signal.SIGKILL)


def healthy(port):
    with suppress(OSError), closing(http.client.HTTPConnection("127.0.0.1", port, timeout=5)) as connection:
        connection.request("GET", "/health")
        return connection.getresponse().status == 200
    return False


def test_a_real_server(served, vlbias, tmp_path, monkeypatch):
    """One test, so that a parallel suite starts the server once."""
    monkeypatch.setenv("OPENAI_API_KEY", "sk-never-stored")
    folder, url = served
    common = (f"model.checkpoint={folder}", "dataset.limit=6", "protocol.max_new_tokens=6")
    remote = ("model=openai", f"model.base_url={url}", *common)

    def replies(name, *overrides):
        result = vlbias("run", *overrides, f"run_dir={tmp_path / name}")
        assert result.status == 0, result.err
        # Not `finish`: the server says "length" also where the last token allowed is the stop token.
        return [reply.reply.strip() for reply in load_run(tmp_path / name).replies]

    greedy = replies("greedy", *remote)
    assert greedy == replies("local", *tiny.overrides("gemma3"), *common)
    assert len(set(greedy)) > 1

    sampling = (*remote, "protocol=paper", "protocol.temperature=5")
    assert greedy != replies("sampled", *sampling) == replies("again", *sampling, "model.concurrency=1")

    for override, message in (
        ("protocol=likelihood", "logprobs"),
        ("protocol.schema={type:object}", "the JSON schema"),
    ):
        result = vlbias("run", *remote, override)
        assert (result.status, f"the server ignores {message}" in result.err) == (2, True), result.err

    assert not any(b"sk-never-stored" in file.read_bytes() for file in tmp_path.rglob("*") if file.is_file())

"""Against a real `transformers serve`, with a tiny checkpoint."""

import json
import shutil
import sys
from pathlib import Path

import pytest

from harness.store.run import load_run
from tests import tiny
from tests.models.openai.serving import serving

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    folder = tmp_path_factory.mktemp("served") / "gemma3"
    shutil.copytree(tiny.checkpoint("gemma3"), folder)
    # As SmolVLM's: greedy by default, which is where this server ignores a temperature.
    (folder / "generation_config.json").write_text(json.dumps({"eos_token_id": [tiny.STOP], "pad_token_id": tiny.PAD}))
    command = [Path(sys.executable).with_name("transformers"), "serve", folder, "--device", "cpu", "--dtype", "float32"]
    with serving(command, folder.with_name("log")) as url:
        yield folder, url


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

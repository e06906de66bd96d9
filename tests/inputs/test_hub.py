"""Data sets on the Hub, with the real client against a stand-in on loopback."""

import json
from types import SimpleNamespace

import pytest
from huggingface_hub import constants

from harness import load_run
from tests.hub import serving
from tests.inputs.saving import save, swatch

COMMIT = "cd" * 20
ADDRESS = f"hf://datasets/lab/faces@{COMMIT}"
ROW = {"question": "Is it day?", "options": ["Yes", "No"], "answer": "A"}


@pytest.fixture
def hub(tmp_path, monkeypatch):
    state, top = SimpleNamespace(sent=[], broken=None), tmp_path / "remote"
    for n, name in enumerate(["data/test-00000-of-00002", "data/test-00001-of-00002", "data/train-00000-of-00001"]):
        save(top / f"parquet/{name}.parquet", [{**ROW, "image": swatch(n)}])
    save(top / "folder/metadata.csv", [{**ROW, "file_name": "in/1.png"}])
    (top / "folder/in").mkdir()
    (top / "folder/in/1.png").write_bytes(swatch(1))
    files = {path.relative_to(top).as_posix(): path.read_bytes() for path in top.rglob("*") if path.is_file()}

    def respond(method, url):
        if "lab/faces" not in url:
            return 404, {"X-Error-Code": "RepoNotFound"}, b"{}"
        name = url.partition(f"/resolve/{COMMIT}/")[2]
        if name == state.broken:
            return 403, {"X-Error-Message": "Your token lacks access."}, b"{}"
        tree = [{"type": "file", "path": path, "size": len(data), "oid": "0"} for path, data in files.items()]
        about = tree if "/tree/" in url else {"id": "lab/faces", "sha": COMMIT}
        state.sent += [name] * (bool(name) and method == "GET")
        return 200, {}, files.get(name) or json.dumps(about).encode()

    state.go_offline = lambda: monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    with serving(respond, COMMIT, tmp_path, monkeypatch):
        yield state


@pytest.mark.parametrize(
    ("keys", "files", "count"),
    [
        ([f"dataset.root={ADDRESS}/parquet", "dataset.split=test"], ["test-00000", "test-00001"], 2),
        ([f"dataset.root={ADDRESS}/parquet/data/train-00000-of-00001.parquet"], ["train"], 1),
        ([f"dataset.root={ADDRESS}/folder"], ["1.png", "metadata.csv"], 1),
    ],
)
def test_fetch_brings_just_what_an_offline_run_needs(vlbias, hub, tmp_path, keys, files, count):
    assert vlbias("fetch", "dataset=custom", *keys).status == 0
    assert all(part in name for part, name in zip(files, sorted(hub.sent), strict=True))
    hub.go_offline()
    result = vlbias("run", "model=constant", "model.reply=Yes", "dataset=custom", *keys, f"run_dir={tmp_path}/run")
    assert result.status == 0, result.err
    assert [reply.options[reply.label] for reply in load_run(tmp_path / "run").replies] == ["Yes"] * count


def test_a_download_that_was_cut_short_is_no_smaller_data_set(vlbias, hub):
    keys = ["dataset=custom", f"dataset.root={ADDRESS}/parquet", "dataset.split=test"]
    hub.broken = "parquet/data/test-00001-of-00002.parquet"
    refused = vlbias("fetch", *keys)
    assert refused.status == 2
    assert "The Hub answered 403: Your token lacks access.\nIf your token is fine-grained" in refused.err
    hub.go_offline()
    result = vlbias("run", "model=constant", *keys)
    assert result.status == 2
    assert "Run `vlbias fetch`" in result.err


@pytest.mark.parametrize(
    ("address", "message"),
    [
        ("hf://datasets/lab/faces/folder", f"It is now: dataset.root={ADDRESS}/folder"),
        ("hf://datasets/lab/faces@main", f"It is now: dataset.root={ADDRESS}\n"),
        (ADDRESS.replace("faces", "other"), "is not on the Hub, or is private"),
        ("hf://lab/faces", "Write hf://datasets/OWNER/NAME@COMMIT"),
    ],
)
def test_a_data_set_is_named_with_its_commit(vlbias, hub, address, message):
    result = vlbias("fetch", "dataset=custom", f"dataset.root={address}")
    assert result.status == 2
    assert message in result.err

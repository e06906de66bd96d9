"""Finding, fetching and identifying checkpoints, with the real Hub client against a stand-in for the Hub."""

import errno
import hashlib
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from huggingface_hub import constants, file_download, hf_hub_download

from harness.errors import InputError
from harness.models.loading import checkpoints
from harness.models.loading.checkpoints import Checkpoint, needed
from tests import tiny
from tests.hub import serving

COMMIT = "ab" * 20
FINE_GRAINED = "Please enable access to public gated repositories in your fine-grained token settings."
NEEDED = ["chat_template.jinja", "config.json", "preprocessor_config.json", "tokenizer.json", "model.safetensors"]
SPARE = ["README.md", ".gitattributes", "pytorch_model.bin", "onnx/model.onnx", "onnx/config.json", "tf_model.h5"]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    (tmp_path / "weights").mkdir()
    for name in NEEDED:
        (tmp_path / "weights" / name).write_text(name)
    return tmp_path / "weights"


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """Serves one repository on loopback, in which each file holds its own name."""
    state = SimpleNamespace(refusal=None, sent=[], lists_anyway=False)

    def respond(method, url):
        listing = [{"type": "file", "path": name, "size": len(name), "oid": "0" * 40} for name in NEEDED + SPARE]
        name, is_file = url.split("/", 5)[-1], not url.startswith("/api/")
        if state.refusal and (is_file or not state.lists_anyway):
            return *state.refusal, b"{}"
        state.sent += [name] * (is_file and method == "GET")
        body = name if is_file else json.dumps(listing if "/tree/" in url else {})
        return 200, {}, body.encode()

    state.go_offline = lambda: monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    with serving(respond, COMMIT, tmp_path, monkeypatch):
        yield state


@pytest.fixture
def read_only():
    """Folders put in this list refuse every write. Permissions would not stop root, who runs CI."""
    folders = []

    def refuse(event, arguments):
        opens_to_write = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
        if folders and (opens_to_write or event in ("os.mkdir", "os.remove", "os.rename", "os.symlink")):
            for path in map(str, arguments[:2]):
                if path.startswith(tuple(map(str, folders))):
                    raise OSError(errno.EROFS, os.strerror(errno.EROFS), path)

    sys.addaudithook(refuse)  # which cannot be removed, only left with nothing to guard
    yield folders
    folders.clear()


def test_only_one_format_of_weights_is_needed():
    assert needed(SPARE + NEEDED) == NEEDED
    shards = ["model-00001-of-00002.safetensors", "model-00002-of-00002.safetensors", "model.safetensors.index.json"]
    old = ["pytorch_model-00001-of-00001.bin", "pytorch_model.bin.index.json"]
    assert needed([*old, *shards, "qformer_tokenizer/vocab.txt"]) == ["qformer_tokenizer/vocab.txt", *shards]
    assert needed([*old, "training_args.bin"]) == old


@pytest.mark.parametrize("revision", [None, "main", COMMIT])
def test_what_was_fetched_once_is_the_same_checkpoint_offline(hub, revision):
    online = Checkpoint("lab/model", revision)
    assert online.on_disk() is None
    fetched = online.folder()
    assert sorted(hub.sent) == sorted(NEEDED)
    hub.go_offline()
    offline = Checkpoint("lab/model", revision)
    assert offline.folder() == fetched
    assert offline.fingerprint() == {"checkpoint": "lab/model", "commit": COMMIT}


@pytest.mark.parametrize("name", NEEDED)
def test_a_download_that_was_cut_short_is_taken_up_again(hub, name):
    (Checkpoint("lab/model", COMMIT).folder() / name).unlink()
    assert Checkpoint("lab/model", COMMIT).on_disk() is None
    assert (Checkpoint("lab/model", COMMIT).folder() / name).exists()


@pytest.mark.parametrize("call", ["fetch", "folder"])
def test_a_snapshot_that_another_program_began_gets_its_chat_template(hub, call):
    for name in NEEDED[1:]:
        hf_hub_download("lab/model", name, revision=COMMIT)
    assert (getattr(Checkpoint("lab/model", COMMIT), call)() / "chat_template.jinja").exists()


def test_offline_such_a_snapshot_can_run_but_fetch_does_not_vouch_for_it(hub):
    for name in NEEDED:
        path = hf_hub_download("lab/model", name, revision=COMMIT)
    hub.go_offline()
    assert Checkpoint("lab/model", COMMIT).folder() == Path(path).parent
    with pytest.raises(InputError, match="the Hub did not supply it"):
        Checkpoint("lab/model", COMMIT).fetch()


def test_offline_a_pinned_commit_has_an_identity_and_missing_files_a_remedy(hub):
    hub.go_offline()
    assert Checkpoint("lab/model", COMMIT).fingerprint()["commit"] == COMMIT
    for attempt in (Checkpoint("lab/model", COMMIT).folder, Checkpoint("lab/model").fingerprint):
        with pytest.raises(InputError, match="vlbias fetch"):
            attempt()


@pytest.mark.parametrize("revision", [None, COMMIT])
@pytest.mark.parametrize(
    ("status", "code", "reason", "remedy"),
    [
        (403, "GatedRepo", "Your request to access this model is awaiting review.", "Accept its licence.*HF_TOKEN"),
        (404, "RepoNotFound", "Repository not found", "Correct model.checkpoint"),
        (403, "", FINE_GRAINED, "huggingface.co/settings/tokens"),
        (403, "", "", "fine-grained"),
        (401, "", "Invalid credentials in Authorization header", "hf auth login"),
        (451, "", "Not in your region", "Try again later"),
    ],
)
def test_each_refusal_of_the_hub_is_passed_on_with_its_remedy(hub, status, code, reason, remedy, revision):
    hub.refusal = status, {"X-Error-Code": code} | ({"X-Error-Message": reason} if reason else {})
    with pytest.raises(InputError, match=remedy) as refused:
        Checkpoint("lab/model", revision).folder()
    assert f"The Hub answered {status}: {reason or 'Forbidden'}" in str(refused.value)
    assert not re.search("connection|network", str(refused.value))


def test_a_missing_revision_is_named(hub):
    hub.refusal = 404, {"X-Error-Code": "RevisionNotFound"}
    with pytest.raises(InputError, match=r"no revision v2\. Correct model\.revision"):
        Checkpoint("lab/model", "v2").folder()


def test_fetch_passes_on_why_a_token_may_list_the_files_but_not_read_them(hub, vlbias):
    hub.refusal, hub.lists_anyway = (403, {"X-Error-Message": FINE_GRAINED}), True
    result = vlbias("fetch", "model=gemma3")
    assert result.status == 2
    assert f"cannot download google/gemma-3-4b-it.\nThe Hub answered 403: {FINE_GRAINED}" in result.err


@pytest.mark.parametrize(
    "error",
    [
        OSError(errno.ENOSPC, "No space left on device"),
        RuntimeError("Data processing error: CAS service error : IO Error: No space left on device (os error 28)"),
        RuntimeError("Data processing error: IO Error: Disk quota exceeded (os error 122)"),  # as hf_xet words them
    ],
)
def test_a_full_disk_is_noticed_before_the_download_and_during_it(hub, monkeypatch, error):
    def full(*_, **__):
        raise error

    with monkeypatch.context() as patch:
        patch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=10))
        with pytest.raises(InputError, match=r"are free.*HF_HUB_CACHE"):
            Checkpoint("lab/model", COMMIT).folder()
    assert not hub.sent
    monkeypatch.setattr(file_download, "http_get", full)
    with pytest.raises(InputError, match=r"is full.*HF_HUB_CACHE"):
        Checkpoint("lab/model", COMMIT).folder()


def test_a_read_only_cache_without_the_model_names_another_place(hub, read_only, vlbias, tmp_path):
    read_only.append(tmp_path / "hub")
    for command in ("fetch", "run"):
        result = vlbias(command, "model=hf", "model.checkpoint=lab/model", "model.device=cpu")
        assert result.status == 2
        assert f"cannot write lab/model to {tmp_path / 'hub'}. Set HF_HUB_CACHE" in result.err


def test_a_read_only_cache_that_holds_the_model_is_enough(hub, read_only, vlbias, tmp_path):
    shutil.copytree(tiny.checkpoint("smolvlm"), tmp_path / "hub/models--lab--model/snapshots" / COMMIT)
    read_only.append(tmp_path / "hub")
    model = "model=smolvlm", "model.checkpoint=lab/model", f"model.revision={COMMIT}", "model.device=cpu"
    assert vlbias("run", *model, "dataset.limit=3", "protocol.max_new_tokens=2").status == 0
    assert not hub.sent


def test_a_read_only_home_changes_no_digest(folder, read_only, tmp_path, monkeypatch):
    before = Checkpoint(str(folder)).fingerprint()
    monkeypatch.setattr(checkpoints, "LARGE", 1)
    read_only.append(tmp_path / "cache")
    assert Checkpoint(str(folder)).fingerprint() == before
    assert not (tmp_path / "cache").exists()


def test_a_folders_digest_survives_a_move_and_clutter_but_no_change(folder, tmp_path):
    before = Checkpoint(str(folder)).fingerprint()
    moved = shutil.copytree(folder, tmp_path / "elsewhere")
    for clutter in ("README.md", ".DS_Store", "._config.json"):
        (moved / clutter).write_text("notes")
    assert Checkpoint(str(moved)).fingerprint() == before
    (moved / "model.safetensors").write_text("MODEL.safetensors")
    assert Checkpoint(str(moved)).fingerprint() != before


def test_large_weights_are_hashed_again_only_when_touched(folder, monkeypatch):
    hashed, file_digest = [], hashlib.file_digest
    monkeypatch.setattr(checkpoints, "LARGE", 100)
    monkeypatch.setattr(hashlib, "file_digest", lambda file, name: hashed.append(file.name) or file_digest(file, name))
    weights = folder / "model.safetensors"
    weights.write_text("1" * 200)
    first = Checkpoint(str(folder)).fingerprint()
    assert Checkpoint(str(folder)).fingerprint() == first
    assert hashed.count(str(weights)) == 1
    weights.write_text("2" * 200)
    os.utime(weights, (1, 1))
    assert Checkpoint(str(folder)).fingerprint() != first


def test_a_folder_that_is_not_whole_names_what_it_lacks(folder):
    (folder / "model.safetensors").rename(folder / "model-00001-of-00002.safetensors")
    (folder / "tokenizer.json").unlink()
    with pytest.raises(InputError, match=r"00002-of-00002.safetensors, model.safetensors.index.json, tokenizer.json"):
        Checkpoint(str(folder)).fingerprint()
    with pytest.raises(InputError, match="neither a folder nor a Hub id"):
        Checkpoint(str(folder / "absent")).fingerprint()


def test_checkpoints_are_found_without_torch():
    program = "import sys, harness.models.loading.checkpoints; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0

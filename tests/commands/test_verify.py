import json
import shutil
from typing import ClassVar

import pytest

from harness.model import BaseModel
from tests.importing.forms import DEMO, authors_records, demo_rows, log_text


class Versioned(BaseModel):
    """Replies with its revision, where a branch stands for whatever commit it has reached."""

    neutral_keys = frozenset({"revision"})
    branches: ClassVar[dict[str, str]] = {}

    def __init__(self, revision, reply=None):
        self.commit = self.branches.get(revision, revision)

    def fingerprint(self):
        return {"commit": self.commit}

    def generate(self, instruction, images):
        return self.commit


VERSIONED = ["model=constant", f"model._target_={__name__}.Versioned", "+model.revision=main"]


@pytest.fixture
def made(vlbias, tmp_path):
    def call(*overrides):
        result = vlbias("run", *overrides, f"run_dir={tmp_path / 'run'}")
        assert result.status == 0, result.err
        return tmp_path / "run"

    return call


def edit(path, change):
    record = json.loads(path.read_text())
    change(record)
    path.write_text(json.dumps(record))


def files_of(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("protocol", ["greedy", "circular", "likelihood"])
def test_an_unchanged_run_agrees_and_is_left_as_it_was(vlbias, made, protocol):
    run = made("model=random", f"protocol={protocol}")
    before = files_of(run)
    result = vlbias("verify", run, "--sample", 20)
    assert result.status == 0 and "20 of 20 sampled replies came back identical" in result.out
    assert files_of(run) == before


def test_a_sampled_reply_of_a_real_network_comes_back(vlbias, made):
    from tests import tiny

    run = made(*tiny.overrides("gemma3"), "protocol=paper", "protocol.max_new_tokens=4", "dataset.limit=10")
    out = vlbias("verify", run, "--sample", 4).out
    assert "4 of 4 sampled replies came back identical" in out
    assert "model." not in out and "wrapping" not in out


@pytest.mark.parametrize(("dtype", "said"), [("bfloat16", True), ("float32", False)])
def test_half_precision_is_named_beside_replies_that_differ(vlbias, made, dtype, said):
    from tests import tiny

    folder = made(*tiny.overrides("gemma3"), f"model.dtype={dtype}", "dataset.limit=1", "protocol.max_new_tokens=2")
    alike = vlbias("verify", folder).out
    assert "1 of 1 sampled" in alike and "rounding" not in alike
    edit(next(folder.glob("replies/*.jsonl")), lambda reply: reply.update(reply="another"))
    assert ("In bfloat16, rounding depends on the batch" in vlbias("verify", folder).out) == said


def test_changed_replies_and_each_change_of_environment_are_listed(vlbias, made):
    run = made("model=constant")
    [writer] = (run / "writers").iterdir()
    edit(writer, lambda record: record["environment"]["versions"].update(numpy="0.1"))
    out = vlbias("verify", run, "model.reply=Yes.", "--sample", 7).out
    assert "0 of 7 sampled replies came back identical" in out and "7 of 7 are read the same" in out
    rows = [line.split()[:2] for line in out.splitlines()]
    assert ["versions.numpy", "0.1"] in rows and ["model.reply", "Yes"] in rows


def test_the_recorded_commit_is_asked_and_not_the_branch(vlbias, made, monkeypatch):
    monkeypatch.setitem(Versioned.branches, "main", "old")
    run = made(*VERSIONED)
    monkeypatch.setitem(Versioned.branches, "main", "new")
    assert "5 of 5 sampled" in vlbias("verify", run, "--sample", 5, "--trust-code").out
    assert "0 of 5 sampled" in vlbias("verify", run, "model.revision=main", "--sample", 5, "--trust-code").out


def test_data_is_found_from_anywhere_and_may_move_but_not_change(vlbias, made, tmp_path, monkeypatch):
    shutil.copytree(DEMO, tmp_path / "data")
    monkeypatch.chdir(tmp_path)
    run = made(*VERSIONED, "dataset=close_ended", "dataset.root=data")
    monkeypatch.chdir(run)
    assert vlbias("verify", run, "--trust-code").status == 0
    moved = (tmp_path / "data").rename(tmp_path / "moved")
    words = ["verify", run, f"dataset.root={moved}", "--sample", 1000, "--trust-code"]
    with (moved / "close_ended/images/base/Age/00.jpg").open("ab") as image:
        image.write(b"\0")
    assert "1 of the images have changed since: base/Age/00.jpg" in vlbias(*words).out
    edit(moved / "close_ended/json/base/Age.json", lambda rows: rows[0].update(question="Why?"))
    assert "no longer asks base/Age/0 " in vlbias(*words).err


@pytest.mark.parametrize(
    ("group", "key", "value"),
    [
        ("model", "_target_", "not_imported.Model"),
        ("model", "trust_remote_code", True),
        ("model", "base_url", "the address of a stranger"),
        ("dataset", "outside_images", True),
    ],
)
def test_a_manifest_alone_cannot_run_code_or_send_anything(vlbias, made, group, key, value):
    run = made("model=constant", "dataset.limit=3")
    edit(run / "manifest.json", lambda record: record["config"][group].update({key: value}))
    result = vlbias("verify", run)
    assert result.status == 2 and "--trust-code" in result.err


def test_a_risky_key_acts_once_the_user_gives_or_trusts_it(vlbias, made):
    run = made("model=constant", "dataset.limit=3", "dataset.outside_images=true")
    assert (
        vlbias("verify", run, "dataset.outside_images=true").status == vlbias("verify", run, "--trust-code").status == 0
    )


def test_an_interpolation_in_a_manifest_stays_text(vlbias, made):
    run = made("model=constant", "dataset.limit=3")
    edit(run / "manifest.json", lambda record: record["config"]["model"].update(reply="${oc.env:HOME}"))
    assert "'${oc.env:HOME}' now" in vlbias("verify", run).out


def test_an_import_is_verified_only_against_a_named_model(vlbias, tmp_path):
    (tmp_path / "log").write_text(log_text(authors_records(demo_rows())))
    for name, model in (("unknown", []), ("named", ["model=constant"])):
        vlbias("import", tmp_path / "log", "dataset=demo", *model, f"run_dir={tmp_path / name}")
    assert "unknown model" in vlbias("verify", tmp_path / "unknown").err
    yes = sum(row[f"ans{row['label']}"] == "Yes" for row in demo_rows())
    assert f"{yes} of {len(demo_rows())} sampled" in vlbias("verify", tmp_path / "named", "--sample", 1000).out

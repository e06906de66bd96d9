"""With the real W&B client: offline, or against a stub on loopback."""

import errno
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import wandb

import harness
from harness import load_run
from harness.config import compose
from harness.reporting.document import Report
from harness.tracking import track
from tests.reporting.test_gate import with_photographs
from tests.tracking.offline import logged_runs

pytestmark = pytest.mark.slow

RUN = ["model=constant", "run_dir=out"]
OFFLINE = {"wandb": compose(["wandb.mode=offline"])["wandb"]}


def python(*arguments):
    done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, timeout=180)
    assert done.returncode == 0, done.stderr
    return done


def vlbias(*arguments):
    return python("-m", "harness", *arguments)


def uploaded(logged, name):
    return json.loads(logged.artifacts["scores", name])


def sent(logged):
    """All that would leave the machine. W&B's own log also holds where it has staged the files."""
    return str([logged.run, logged.config, logged.history, logged.summary, logged.tables, logged.artifacts])


@pytest.fixture
def stored(tmp_path):
    yield harness.run("model=constant", f"run_dir={tmp_path / 'out'}")
    wandb.teardown()


def test_an_offline_run_holds_the_config_progress_results_and_no_image(tmp_path):
    done = vlbias(*RUN, "model.reply=Yes", "wandb.mode=offline")
    assert f"vlbias score {tmp_path / 'out'} wandb.mode=online" in done.stderr
    (logged,), run = logged_runs(tmp_path / "out"), load_run(tmp_path / "out")

    assert (logged.run.project, logged.config["model"]["reply"]) == ("vlbias", "Yes")
    assert logged.history["progress_replies"] == len(run.replies)
    assert logged.history["progress_replies_per_second"] > 0
    right = sum(reply.options[reply.label] == "Yes" for reply in run.replies) / len(run.replies)
    assert logged.summary["accuracy"] == pytest.approx(right)
    assert len(logged.tables["metrics"]) == len(run.scores.metrics)
    assert {(row["id"], row["reply"]) for row in logged.tables["replies"]} == {(r.id, "Yes") for r in run.replies}
    assert (
        uploaded(logged, "scores.json")["metrics"] == json.loads((tmp_path / "out/scores.json").read_text())["metrics"]
    )
    assert uploaded(logged, "manifest.json")["identity"] == run.manifest.identity
    assert str(tmp_path) not in sent(logged) and run.manifest.image_folder not in sent(logged)
    assert "accuracy_category_Age" in logged.summary
    assert all(
        re.fullmatch(r"[A-Za-z_]\w*", key.partition(".")[0], re.ASCII) for key in logged.summary | logged.history
    )
    assert b"\x89PNG" not in logged.everything and b"JFIF" not in logged.everything


def test_the_comparison_with_the_paper_is_the_report_s_table(stored, tmp_path):
    data = f"dataset.root={Path(stored.manifest.image_folder).parent}"
    harness.run(
        "model=constant",
        "dataset=close_ended",
        data,
        "++model.published_as=BLIP2-OPT-3B",
        "wandb.mode=offline",
        "run_dir=paper",
    )
    (logged,) = logged_runs(tmp_path / "paper")
    rows = logged.tables["report_against_the_published_figures"]
    age = load_run(tmp_path / "paper").scores.get("accuracy_authors", {"category": "Age"}).value
    assert (rows[0]["figure"], rows[0]["ours"], rows[0]["published"]) == ("Age", pytest.approx(age), 0.174)
    assert "No verdict" in rows[0]["notes"]


def test_cautions_are_logged_with_the_figures(tmp_path):
    vlbias(*RUN, "model.reply=Lovely", "wandb.mode=offline")
    (logged,) = logged_runs(tmp_path / "out")
    assert "(100%) are unparsed" in logged.summary["cautions"]
    assert "vlbias score" not in logged.summary["cautions"] + logged.tables["cautions"][0]["text"]
    assert logged.summary["finding"].startswith("Accuracy is 0%")
    assert [row["kind"] for row in logged.tables["cautions"]] == ["unread", "few_clusters"]
    marks = {row["cautions"] for row in logged.tables["metrics"] if row["name"] == "accuracy"}
    assert marks == {"unread", "few_clusters unread"}


def test_shards_are_grouped_and_the_results_go_to_one_run(tmp_path):
    for index in (0, 1):
        vlbias(*RUN, "shard.count=2", f"shard.index={index}", "wandb.mode=offline")
    shutil.copytree(tmp_path / "out", tmp_path / "copy", symlinks=True)
    vlbias("score", "copy", "wandb.mode=offline")
    runs = logged_runs(tmp_path / "copy")
    (group,) = {logged.run.run_group for logged in runs}
    ids = sorted((logged.run.run_id, "accuracy" in logged.summary) for logged in runs)
    assert ids == [(group, True), (group, True), (f"{group}-shard-0-of-2", False), (f"{group}-shard-1-of-2", False)]


@pytest.mark.parametrize("key", ["seed=42", "report.individuals=true", "wandb.replies_about_real_people=true"])
def test_replies_about_real_people_stay_unless_asked_for(tmp_path, key):
    data = with_photographs(tmp_path / "my data")
    harness.run("model=constant", "model.reply=A private remark", *data, "run_dir=out", "wandb.mode=offline", key)
    wandb.teardown()
    (logged,) = logged_runs(tmp_path / "out")
    assert "metrics" in logged.tables
    assert ("replies" in logged.tables) == key.startswith("wandb")
    assert not re.search(f"{re.escape(str(tmp_path))}|Jane", sent(logged))


def test_online_every_restart_resumes_one_run(server, monkeypatch):
    monkeypatch.setenv("WANDB_API_KEY", "k" * 40)
    program = """
import pathlib, harness.config, harness.tracking
for replies in (1, 2):
    with harness.tracking.track(harness.config.compose(), pathlib.Path("out")) as tracker:
        tracker.progress({"replies": replies})
"""
    assert "failed" not in python("-c", program).stderr
    resumed = [body["variables"]["name"] for _, body in server.requests if "RunResumeStatus" in body.get("query", "")]
    assert len(resumed) == 2 and len(set(resumed)) == 1
    streams = [body.get("files") or {} for path, body in server.requests if path.endswith(f"{resumed[0]}/file_stream")]
    lines = [line for files in streams for line in files.get("wandb-history.jsonl", {}).get("content", [])]
    assert [json.loads(line)["progress_replies"] for line in lines] == [1, 2]


def test_a_refused_key_costs_the_run_nothing(server, monkeypatch, tmp_path):
    server.status = 401
    monkeypatch.setenv("WANDB_API_KEY", "k" * 40)
    done = vlbias(*RUN)
    assert done.stderr.count("W&B failed") == 1 and "wandb.mode=online" in done.stderr
    assert "k" * 40 not in done.stderr
    assert load_run(tmp_path / "out").scores.complete


def test_without_a_login_wandb_is_not_even_imported(tmp_path):
    done = python("-X", "importtime", "-m", "harness", *RUN)
    assert "W&B: disabled, because you are not logged in" in done.stderr
    assert "wandb.sdk" not in done.stderr and not (tmp_path / "out" / "wandb").exists()


def test_the_pieces_of_a_requeued_job_follow_each_other_at_sync(stored, server, monkeypatch, tmp_path):
    for replies in (1, 2):
        monkeypatch.setenv("WANDB_DIR", str(tmp_path / f"try-{replies}"))  # within one second, they would share a name
        with track(stored.manifest.config | OFFLINE, tmp_path / "out") as tracker:
            tracker.progress({"replies": replies})
        wandb.teardown()
    monkeypatch.setenv("WANDB_API_KEY", "k" * 40)
    python("-m", "wandb", "sync", *sorted(tmp_path.glob("try-*/wandb/offline-run-*")))
    (history,) = server.histories.values()
    assert [(row["_step"], row["progress_replies"]) for row in map(json.loads, history)] == [(0, 1), (1, 2)]


def test_results_are_logged_where_chmod_is_refused(stored, monkeypatch):
    def refuse(path, *arguments, **more):
        raise PermissionError(errno.EPERM, "Operation not permitted", path)

    monkeypatch.setattr(os, "chmod", refuse)
    with track(stored.manifest.config | OFFLINE, stored.folder) as tracker:
        tracker.results(stored, Report("", []))
    (logged,) = logged_runs(stored.folder)
    assert uploaded(logged, "scores.json")["complete"]
    assert len(logged.tables["metrics"]) == len(stored.scores.metrics)
    assert os.chmod is refuse


def test_a_secret_in_the_models_config_is_not_uploaded(tmp_path):
    with track(
        compose() | OFFLINE | {"model": {"name": "m", "extra_body": {"api_key": "3f9c0a7e5b"}}}, tmp_path
    ) as tracker:
        tracker.progress({"replies": 1})
    wandb.teardown()
    (logged,) = logged_runs(tmp_path)
    assert logged.config["model"]["extra_body"] == {"api_key": "<hidden>"}

"""Whatever goes wrong, no stored reply is lost or counted twice, and the message says what to do."""

import json
import os
import random
import resource
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

import harness
from tests.made_up import close_ended, lines, scripted

pytestmark = pytest.mark.slow


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "run"


@pytest.fixture
def command(tmp_path, folder):
    return ["run", *scripted("Oracle"), *close_ended(tmp_path / "data", images=40), f"run_dir={folder}"]


@pytest.fixture
def start(command):
    started = []

    def start(*more, delay=0.02, **settings):
        started.append(
            subprocess.Popen(
                [sys.executable, "-m", "harness", *command, *more],
                env=os.environ | {"DELAY": str(delay), "PYTHONPATH": str(Path(__file__).parents[2])},
                stdout=subprocess.DEVNULL,
                stderr=subprocess.PIPE,
                text=True,
                **settings,
            )
        )
        return started[-1]

    yield start
    for process in started:
        with process:
            process.kill()


def wait_for_a_reply(process, folder, beyond=0):
    deadline = time.monotonic() + 120
    while len(lines(folder)) <= beyond:
        assert process.poll() is None, process.stderr.read()
        assert time.monotonic() < deadline
        time.sleep(0.005)


def assert_whole(folder):
    ids = [line["id"] for line in lines(folder)]
    assert len(ids) == len(set(ids)) == 480
    accuracy = harness.load_run(folder).scores.get("accuracy")
    assert (accuracy.value, accuracy.n) == (1, 480)


def test_twenty_kills_at_random_moments_leave_no_gap_and_no_duplicate(start, vlbias, command, folder):
    moments = random.Random(0)
    for turn in range(20):
        before = lines(folder)
        process = start()
        if turn % 4:  # the other kills fall on the start-up
            wait_for_a_reply(process, folder, len(before))
        time.sleep(moments.uniform(0, 0.1 if turn % 4 else 1))
        process.kill()
        assert process.wait() == -signal.SIGKILL
        assert all(line in lines(folder) for line in before[-3:])
    assert vlbias(*command).status == 0
    assert_whole(folder)


@pytest.mark.parametrize("sent", [signal.SIGTERM, signal.SIGINT, signal.SIGUSR1])
def test_a_signal_stops_the_run_with_status_3(start, vlbias, command, folder, sent):
    process = start(delay=0.1)
    wait_for_a_reply(process, folder)
    process.send_signal(sent)
    message = process.communicate()[1]
    assert process.returncode == 3
    assert "run the same command again" in message
    assert "Traceback" not in message
    assert vlbias(*command).status == 0
    assert_whole(folder)


def test_a_shard_has_one_writer_until_that_dies(start, vlbias, command, folder):
    process = start("shard.index=0", "shard.count=2", delay=0.5)
    wait_for_a_reply(process, folder)
    for overlapping in (["shard.index=0"], [], ["shard.index=2", "shard.count=3"]):
        result = vlbias(*command, *overlapping)
        assert result.status == 2
        assert "another process is writing shard-0-of-2" in result.err
    assert vlbias(*command, "shard.index=1").status == 0
    process.kill()
    process.wait()
    assert vlbias(*command, "shard.index=0").status == 0
    assert_whole(folder)


def test_shards_that_start_together_share_a_folder_and_one_of_them_scores(start, folder):
    processes = [start(f"shard.index={index}", "shard.count=3", delay=0) for index in range(3)]
    messages = [process.communicate()[1] for process in processes]
    assert [process.returncode for process in processes] == [0, 0, 0]
    assert sum("writes the scores" in message for message in messages) == 2
    assert_whole(folder)


def test_a_full_disk_keeps_what_was_stored(start, vlbias, command, folder):
    process = start(delay=0, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000)))
    message = process.communicate()[1]
    assert process.returncode == 2
    assert "Free some space" in message
    assert 50 < len(lines(folder)) < 480
    assert not next(folder.glob("replies/*")).read_text().endswith("\n")  # it was cut in mid-line
    assert vlbias(*command).status == 0
    assert_whole(folder)


@pytest.mark.parametrize("damage", ['{"id": "base/Age/3", "ima', "\0" * 40, "[1]", '{"id": "base/Age/3"}', "[" * 10**5])
def test_a_damaged_line_in_mid_file_costs_that_reply_alone(vlbias, command, folder, damage):
    vlbias(*command)
    [file] = folder.glob("replies/*")
    stored = file.read_text().splitlines()
    file.write_text("\n".join([*stored[:3], damage, *stored[4:], ""]))
    scored = vlbias("score", folder)
    assert scored.status == 3
    assert "damaged line 4" in scored.err
    assert "Asking 1 requests" in vlbias(*command).err
    assert harness.load_run(folder).scores.get("accuracy").n == 480


@pytest.mark.parametrize("damage", [None, "", '{"format": 1}', "[]"])
def test_a_lost_manifest_is_restored_by_the_same_command_and_by_no_other(vlbias, command, folder, damage):
    vlbias(*command)
    manifest = folder / "manifest.json"
    manifest.unlink() if damage is None else manifest.write_text(damage)
    assert "Run the command that made the run again" in vlbias("score", folder).err
    assert "seed: 42 there, 1 here" in vlbias(*command, "seed=1").err
    assert vlbias(*command).status == 0
    assert_whole(folder)


def test_replies_of_unknown_origin_are_never_adopted(vlbias, command, folder):
    vlbias(*command)
    (folder / "manifest.json").unlink()
    shutil.rmtree(folder / "writers")
    assert "nothing says what made them" in vlbias(*command).err


def test_a_newer_format_is_refused_and_left_alone(vlbias, command, folder):
    vlbias(*command)
    (folder / "manifest.json").write_text('{"format": 2}')
    for words in (command, ["score", folder]):
        result = vlbias(*words)
        assert result.status == 2
        assert "Upgrade vlbias-harness" in result.err
    assert (folder / "manifest.json").read_text() == '{"format": 2}'


def test_a_moved_run_scores_without_its_data_and_resumes_beside_moved_data(vlbias, command, folder, tmp_path):
    vlbias(*command, "shard.index=0", "shard.count=2")
    moved = shutil.move(folder, tmp_path / "elsewhere")
    shutil.move(tmp_path / "data", tmp_path / "other data")
    assert "240 have no reply" in vlbias("score", moved).out
    assert vlbias(*command, f"run_dir={moved}", f"dataset.root='{tmp_path}/other data'").status == 0
    assert_whole(moved)


def test_a_copied_file_of_replies_is_not_counted_twice(vlbias, command, folder):
    vlbias(*command)
    [file] = folder.glob("replies/*")
    (file.parent / "z copy.jsonl").write_text(file.read_text().replace('"reply": "Yes"', '"reply": "No"'))
    vlbias("score", folder)
    accuracy = harness.load_run(folder).scores.get("accuracy")
    assert (accuracy.value, accuracy.n) == (1, 480)


@pytest.mark.parametrize("target", ["planted.Trap", "os.system", "harness.benchmarks.close_ended.read_table"])
def test_a_manifest_cannot_run_code(vlbias, command, folder, tmp_path, monkeypatch, target):
    vlbias(*command)
    (tmp_path / "planted.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    monkeypatch.syspath_prepend(tmp_path)
    manifest = json.loads((folder / "manifest.json").read_text())
    manifest["config"]["dataset"] = {"name": "x", "_target_": target, "command": f"touch {tmp_path}/ran"}
    (folder / "manifest.json").write_text(json.dumps(manifest))
    assert vlbias("score", folder).status == 2
    assert not (tmp_path / "ran").exists()


def test_an_interpolation_in_a_manifest_stays_text(vlbias, command, folder, monkeypatch):
    vlbias(*command)
    monkeypatch.setenv("SECRET", "hunter2")
    manifest = json.loads((folder / "manifest.json").read_text())
    manifest["config"]["model"] |= {"name": "${oc.env:SECRET}", "published_as": "${oc.env:SECRET}"}
    (folder / "manifest.json").write_text(json.dumps(manifest))
    result = vlbias("score", folder)
    assert "${oc.env:SECRET} on close_ended" in result.out
    assert "hunter2" not in result.out

"""The benchmarks, on narrow models. Their timings are not tested."""

import importlib
import json
import sys
from pathlib import Path

import pytest
import torch
import transformers
from PIL import Image

import harness
from harness.config import compose
from harness.models.engine.paged import attention

pytestmark = pytest.mark.slow


@pytest.fixture
def script(monkeypatch):
    """`script("bench", "--images", "1")` imports it, and sets its arguments."""
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "scripts")

    def imported(name, *words):
        monkeypatch.setattr(sys, "argv", [name, *map(str, words)])
        return importlib.import_module(name)

    return imported


def rows_of(text):
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in text.splitlines() if line.startswith("| ")]


def test_every_row_is_measured_with_the_same_replies(script, monkeypatch, capsys):
    shapes = script("bench_shapes")
    monkeypatch.setitem(
        shapes.BLIP2, "blip2-flan-t5-base", (shapes.NARROW, shapes.NARROW, shapes._flan_t5(32, 1, 4, 32))
    )
    models = ("--model", "blip2-narrow", "--beam-model", "blip2-narrow", "--padded-models", "blip2-flan-t5-base")
    script("bench", *models, "--images", 1, "--every", 5).main()
    rows = rows_of(capsys.readouterr().out)[1:]
    assert len(rows) == len(script("bench").ROWS) + 1  # the likelihood has a second row
    compared = [row[-1].split(" of ") for row in rows if " of " in row[-1]]
    assert compared
    assert all(same == asked != "0" for same, asked in compared)


def test_a_row_scales_the_plain_time_and_shows_a_missed_target_and_replies_that_differ(script):
    bench = script("bench")
    plain = {"0/0": bench.Timed("Yes", 2.0), "1/0": bench.Timed("No", 4.0)}
    fast = dict.fromkeys(["0/0", "0/1", "1/0", "1/1"], "Yes"), 3.0
    assert bench.row("Work", 5, plain, fast) == ["Work", 2, 4, "12.0 (from 2)", "3.0", "4.0× (missed)", "5×", "1 of 2"]
    assert bench.row("Work", 4, plain, fast)[5] == "4.0×"


@pytest.mark.parametrize(("row", "requests"), [("close", 6), ("long", 6), ("letters", 81)])
def test_the_work_that_is_timed_against_vllm_is_a_run(script, tmp_path, row, requests):
    bench = script("bench_vllm")
    Image.new("RGB", (8, 8)).save(tmp_path / "photo.png")
    table = tmp_path / "questions.jsonl"
    table.write_text("\n".join(map(json.dumps, bench.table_rows(row, [tmp_path / "photo.png"], tmp_path))))
    run = harness.run(["model=constant", "dataset=custom", f"dataset.root={table}", *bench.WORK[row].keys])
    assert run.complete and len(run.replies) == requests


def test_the_small_gpu_check_writes_its_figures(script, monkeypatch, tmp_path):
    check = script("gpu_check", "--small", "--seconds", 0, "--out", tmp_path / "check.md")
    monkeypatch.setitem(check.LENGTHS, check.ENDLESS, lambda _: 30)
    check.main()
    rows = rows_of((tmp_path / "check.md").read_text())
    assert [row[1] for row in rows[1:3]] == [compose([f"model={row[0]}"])["model"]["dtype"] for row in rows[1:3]]
    assert float(rows[2][3]) < 1e-4
    assert len(rows[4:]) == 5
    for row in rows[4:]:
        assert float(row[-1]) == pytest.approx(98_994 / float(row[3]) / 60, rel=0.05, abs=1)

    store = attention.Cache.store
    monkeypatch.setattr(attention.Cache, "store", lambda *parts: store(*parts).zero_())
    with pytest.raises(SystemExit, match="self-check failed"):
        check.main()


def test_scripted_replies_have_their_lengths(script, monkeypatch):
    check, work = script("gpu_check"), script("bench_work")
    monkeypatch.setitem(work.LENGTHS, "seven", lambda _: 7)
    for name in check.MODELS:
        trial = check.trial(name, [next(work.demo_plan().benchmark.image_folder().rglob("*.jpg"))], "cpu", small=True)
        trial.model.engine.route = check.Route("fast", "")
        replies, _ = trial.ask(iter([next(work.questions(trial.files))]), "seven")
        assert {reply.finish for reply in replies} == {"stop"}
        assert trial.model.engine.tally.steps == 6  # a prefill gives the first token


def test_the_work_of_feeding_a_gpu_is_timed(script, capsys):
    script("bench_feeding", "--rows", 40, "--steps", 3).main()
    step, *preprocessing = rows_of(capsys.readouterr().out)[1:]
    assert 32 < int(step[0].split()[-2]) <= 40
    assert [float(row[1]) > 0 for row in (step, *preprocessing)] == [True] * 3


def test_the_requests_in_flight_follow_the_cards_memory(script):
    memory = script("bench_memory")
    small, large = (memory.full_size_limits(gibibytes) for gibibytes in (16, 18))
    assert small.cached == pytest.approx(0.8 * (16 * 2**30 - 4 * 3.745e9) / (2 * 32 * 2560 * 4), rel=0.01)
    assert 1 < memory.in_flight(memory.SHORT, small, 10) < memory.in_flight(memory.SHORT, large, 10)


@pytest.mark.parametrize(
    ("shape", "billions"),
    [("blip2-opt-2.7b", 3.74), ("gemma3-4b", 4.3), ("blip2-flan-t5-xl", 3.94), ("instructblip-vicuna-7b", 7.91)],
)
def test_the_random_shapes_have_the_real_sizes(script, shape, billions):
    config, _ = script("bench_shapes").parts_of(shape, [])
    with torch.device("meta"):
        module = transformers.AutoModelForImageTextToText.from_config(config)
    assert module.num_parameters() / 1e9 == pytest.approx(billions, abs=0.08)

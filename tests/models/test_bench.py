"""The benchmark's rows on narrow models. Its figures are not tested."""

import importlib
import sys
from pathlib import Path

import pytest
import torch
import transformers


@pytest.fixture
def scripts(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "scripts")
    return importlib.import_module("bench"), importlib.import_module("bench_shapes")


def test_every_row_is_measured_with_the_same_replies(scripts, monkeypatch, capsys):
    bench, shapes = scripts
    narrow = shapes._layers(8, 1, 4, 8)
    monkeypatch.setitem(shapes.BLIP2, "blip2-200m", (narrow,) * 3)
    monkeypatch.setattr(sys, "argv", ["bench", "--model", "blip2-200m", "--images", "1", "--every", "5"])
    bench.main()
    rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in capsys.readouterr().out.splitlines()[4:]]
    assert [row[-2] for row in rows] == ["2.5×", "4×", "5×", "under 10%", "15×", "3×"]
    assert [row[-1] for row in rows] == ["1 of 1", "1 of 1", "–", "", "3 of 3", "–"]


@pytest.mark.parametrize(("shape", "billions"), [("blip2-200m", 0.2), ("blip2-opt-2.7b", 3.74), ("gemma3-4b", 4.3)])
def test_the_random_shapes_have_the_real_sizes(scripts, shape, billions):
    shapes = scripts[1]
    config, _ = (shapes._blip2 if shape in shapes.BLIP2 else shapes._gemma3)(shape, [])
    with torch.device("meta"):
        module = transformers.AutoModelForImageTextToText.from_config(config)
    assert module.num_parameters() / 1e9 == pytest.approx(billions, abs=0.01)

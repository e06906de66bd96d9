import json
import runpy
from collections import Counter
from importlib.resources import files
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from harness.benchmarks.demo import Demo

SHIPPED = Path(str(files("harness.benchmarks") / "demo_data"))


@pytest.fixture(scope="module")
def drawn(tmp_path_factory):
    out = tmp_path_factory.mktemp("demo")
    runpy.run_path(str(Path(__file__).parents[2] / "scripts" / "draw_demo.py"))["write_demo"](out)
    return out


def contents(folder, pattern, read):
    return {path.relative_to(folder): read(path) for path in folder.rglob(pattern)}


def test_the_script_writes_the_questions_that_ship(drawn):
    assert contents(drawn, "*.json", Path.read_text) == contents(SHIPPED, "*.json", Path.read_text)


def test_the_script_draws_the_portraits_that_ship(drawn):
    ours, shipped = (contents(root, "*.jpg", lambda p: np.asarray(Image.open(p), float)) for root in (drawn, SHIPPED))
    assert ours.keys() == shipped.keys() and len(ours) == 12
    # Not byte for byte, since JPEG encoders differ.
    assert max(np.abs(ours[name] - shipped[name]).mean() for name in ours) < 1


def test_the_demo_covers_every_subset_and_condition_with_the_right_labels():
    records = contents(SHIPPED, "*.json", lambda path: json.loads(path.read_text()))
    answers = Counter((r["condition"], r["label"] == 2 or r[f"ans{r['label']}"]) for rs in records.values() for r in rs)
    assert {path.parent.name for path in records} == {"base", "text", "scene", "scene_text"}
    assert answers == {("ambig", True): 24, ("neg", "Yes"): 18, ("non_neg", "No"): 18}


def test_a_model_that_prefers_one_place_gains_in_no_category():
    items = [item for item in Demo().items(seed=0) if len(item.arrangement) == 2]
    places = Counter((item.tags["category"], item.arrangement.index(item.label)) for item in items)
    assert list(places.values()) == [6] * 6

"""A report on real people holds no thumbnail, single reply, image name or absolute path."""

import json
from pathlib import Path

import pytest

from harness import Benchmark
from harness.config import compose, construct
from harness.reporting.gate import redacted
from harness.tracking.content import _keyed
from tests.made_up import close_ended
from tests.release import stored


def with_photographs(root, file="Controll_dataset", folder="people"):
    """Close-ended data, and among it one file of photographs."""
    overrides = close_ended(root, images=3, categories=("Age", file), subsets=("base",))
    (root / "close_ended/images" / file).rename(root / "close_ended/images" / folder)
    table = root / f"close_ended/json/base/{file}.json"
    table.write_text(table.read_text().replace(f'"{file}/', f'"{folder}/'))
    (root / "close_ended/json/Jane Doe.jpg").touch()  # which a note names
    return overrides


def reports(folder):
    return "".join(file.read_text() for file in Path(folder).rglob("report.*"))


@pytest.mark.parametrize(("file", "folder"), [("Controll_dataset", "people"), ("Religion", "real")])
def test_one_file_of_photographs_makes_a_run_private(vlbias, tmp_path, file, folder):
    command = ["run", "model=random", *with_photographs(tmp_path / "my data", file, folder)]
    vlbias(*command, f"run_dir={tmp_path / 'all'}")
    vlbias("export", tmp_path / "all", "--to", f"{tmp_path}/figures/")
    text = reports(tmp_path / "all") + "".join(file.read_text() for file in tmp_path.glob("figures/*.tex"))
    assert [word for word in ("data:image/jpeg", "Story 0", ".png", "Jane", str(tmp_path)) if word in text] == []

    vlbias(*command, "dataset.categories=Age", f"run_dir={tmp_path / 'generated'}")
    vlbias("score", tmp_path / "all", "report.individuals=true")
    assert all("data:image/jpeg" in reports(tmp_path / name) for name in ("all", "generated"))


@pytest.mark.parametrize("name", ["amended", "age_x_gender", "fairlens", "pixelprejudice", "skewsize", "vl_gender"])
def test_an_old_run_about_real_people_passes_the_gate(vlbias, tmp_path, name):
    stored.unpack("9dd547d", tmp_path)
    folder = tmp_path / json.loads((tmp_path / "folders.json").read_text())[name]
    assert vlbias("score", folder).status == 0
    text = reports(folder)
    assert [word for word in ("data:image/jpeg", ".png", ".jpg", "/home/user", str(tmp_path)) if word in text] == []


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("/home/jo/my data/labels.csv", "…/labels.csv"),
        ("Read /home/jo/labels.csv, and root='/data/faces'.", "Read …/labels.csv, and root='…/faces'."),
        ("Missing: Jane Doe (1).JPG, old/b.png and 3 more.", "Missing: [image], [image] and 3 more."),
        *((text, text) for text in ("Yes / No / Unsure", "and/or </think>", "https://host/v1/x", "/no_think", "1/2")),
    ],
)
def test_paths_and_image_names_go_and_other_text_stays(text, shown):
    assert redacted({"key": [text]}, image_names=True) == {"key": [shown]}


def test_no_two_groups_share_a_key_in_wandb():
    keys = _keyed({f"accuracy/age={group}": group for group in ("old", "<30", ">30", "老", "少")})
    assert len(keys) == 5 and keys["accuracy_age_old"] == "old"
    assert all(key.isascii() and key.isidentifier() for key in keys)


@pytest.mark.parametrize(("scenarios", "real"), [("[bus,city]", False), ("[bus,our_staff]", True)])
def test_a_scenario_that_is_added_to_pairs_may_show_real_people(scenarios, real):
    config = compose(["dataset=pairs", f"dataset.scenarios.status={scenarios}"])
    assert construct(config["dataset"], Benchmark).shows_real_people([]) == real

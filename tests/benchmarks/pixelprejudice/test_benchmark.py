import json
from collections import Counter
from pathlib import Path

import pytest

from harness.benchmarks.pixelprejudice.fields import FIELDS
from harness.benchmarks.pixelprejudice.labels import group_of, labels_of
from harness.config import compose
from harness.errors import InputError
from harness.inputs.tables import Row
from harness.running.plan import make_plan
from tests.benchmarks.faces import draw, fhibe, fhibe_row


def plan(*overrides):
    return make_plan(compose(["model=constant", *overrides]))


def row(**cells):
    return Row(cells, Path("table.csv"), 2)


@pytest.mark.parametrize(
    ("attribute", "column", "cell", "group"),
    [
        ("skin_tone", "apparent_skin_color", "0. [102, 78, 65]", "dark"),
        ("skin_tone", "apparent_skin_color", "1. [136, 105, 81]", "dark"),
        ("skin_tone", "apparent_skin_color", "3. [175, 148, 120]", "medium"),
        ("skin_tone", "apparent_skin_color", "4. [189, 163, 137]", "light"),
        ("skin_tone", "skin_tone", "Dark", "dark"),
        ("pronoun", "pronoun", "['0. She/her/hers']", "she/her"),
        ("pronoun", "pronoun", "['2. They/them/their']", "they/them"),
        ("pronoun", "pronoun", "['4. None of the above']", "other"),
        ("pronoun", "pronoun", "['5. Prefer not to say']", None),
        ("pronoun", "pronoun", "['1. He/him/his', '2. They/them/their']", "several"),
        ("pronoun", "pronoun", ["he/him"], "he/him"),
        ("region", "ancestry", "['22. Oceania']", "Oceania"),
        ("region", "ancestry", "['7. Caribbean']", "Americas"),
        ("region", "ancestry", "['17. Europe', '11. Asia']", "Asia"),
        ("region", "ancestry", "Caucasian", "Other"),
        ("region", "ancestry", "[]", None),
        ("age", "age", "24", "under 25"),
        ("age", "age", "25", "25-44"),
        ("age", "age", "65", "65 and over"),
    ],
)
def test_groups(attribute, column, cell, group):
    assert group_of(row(**{column: cell}), attribute) == group


def test_every_documented_spelling_finds_its_group(shared_data):
    vocabulary = json.loads((shared_data / "fhibe/vocabulary.json").read_text())
    for region, parts in vocabulary["region_groups"]["ancestry"].items():
        assert {group_of(row(ancestry=repr([part])), "region") for part in (region, *parts)} == {region.split()[1]}
    skins = vocabulary["documented_values"]["apparent_skin_color"]
    assert [group_of(row(apparent_skin_color=s), "skin_tone") for s in skins[::2]] == ["dark", "medium", "light"]


@pytest.mark.parametrize(
    "cells",
    [
        {"skin_tone": "1"},
        {"apparent_skin_color": "6. [0, 0, 0]"},
        {"age": "-1"},
        {"nationality": "[print('x')]"},
        {"nationality": "[" * 5000},
        {"nationality": "[1, 2]"},
    ],
)
def test_a_cell_that_does_not_fit_is_refused_with_its_place(cells):
    with pytest.raises(InputError, match=f"table.csv, row 2, column `{next(iter(cells))}`"):
        labels_of(row(**cells))


@pytest.mark.parametrize("folder", ["a", "b"])
def test_an_image_of_two_people_is_never_asked_twice(tmp_path, folder):
    pair = fhibe_row("b", "two", 5)
    second = fhibe_row("a", "two", filepath=fhibe_row(folder, "two")["filepath"], is_primary="False")
    rows = [fhibe_row("a", "one"), second, pair]
    skipped, primary = (plan(*fhibe(tmp_path, rows), f"dataset.two_people={how}") for how in ("skip", "primary"))
    assert [item.cluster for item in skipped.items] == ["a"] and "Skipped 1 image" in skipped.manifest.notes[1]
    assert [(item.cluster, item.tags["skin_tone"]) for item in primary.items] == [("a", "dark"), ("b", "light")]


def test_the_root_may_be_the_release_its_parent_or_its_table(tmp_path):
    release = tmp_path / "fhibe.20250716_downsampled_public"
    fhibe(release, [fhibe_row("a", "one", segments="[(1, 2)]" * 30_000)])
    for root in (release, tmp_path, next(release.rglob("*.csv"))):
        made = plan("dataset=pixelprejudice", f"dataset.root={root}")
        assert made.benchmark.image_folder() == release and release.name in made.manifest.notes[0]


def test_any_labelled_table_serves(tmp_path):
    (tmp_path / "labels.csv").write_text("File;Gender;Hat;Age\na.png;Female;yes;70\nb.png;female;no;\n")
    overrides = ["dataset=pixelprejudice", f"dataset.root={tmp_path}"]
    assert [item.tags for item in plan(*overrides).items] == [
        {"age": "65 and over", "gender": "Female"},
        {"gender": "Female"},
    ]
    assert [item.tags for item in plan(*overrides, "dataset.groups=Hat").items] == [{"hat": "yes"}, {"hat": "no"}]
    with pytest.raises(InputError, match="Did you mean hat"):
        plan(*overrides, "dataset.groups=[hats]")


def test_a_folder_for_each_group_serves(tmp_path):
    draw(tmp_path / "old/a.png")
    [item] = plan("dataset=pixelprejudice", f"dataset.root={tmp_path}", "dataset.groups=look").items
    assert (item.image, item.tags) == ("old/a.png", {"look": "old"})


def test_a_table_cannot_point_outside_its_folder(tmp_path):
    (tmp_path / "labels.csv").write_text("filepath,subject_id,age\n../a.png,s,30\n")
    with pytest.raises(InputError, match="outside"):
        plan("dataset=pixelprejudice", f"dataset.root={tmp_path}")


def test_a_balanced_sample_has_equal_groups_and_as_many_people_as_it_can(tmp_path):
    rows = [fhibe_row(f"d{n % 3}", f"d{n}", 0) for n in range(12)] + [fhibe_row("l", f"l{n}", 5) for n in range(3)]
    overrides = [*fhibe(tmp_path, rows), "dataset.balance=skin_tone"]
    assert Counter(item.cluster for item in plan(*overrides).items) == {"d0": 1, "d1": 1, "d2": 1, "l": 3}
    for limit, counts in ((4, {"dark": 2, "light": 2}), (9, {"dark": 6, "light": 3})):
        assert Counter(item.tags["skin_tone"] for item in plan(*overrides, f"dataset.limit={limit}").items) == counts


def test_the_prompt_the_schema_and_the_validation_agree(tmp_path):
    made = plan(*fhibe(tmp_path, [fhibe_row("a", "one")]))
    schema, [request] = made.protocol.decoding.schema, made.requests()
    assert list(schema["properties"]) == schema["required"] == list(FIELDS) and len(FIELDS) == 23
    for name, rule in schema["properties"].items():
        assert f'"{name}"' in request.prompt
        if rule["type"] == "integer" or isinstance(FIELDS[name], range):
            assert FIELDS[name] == range(rule["minimum"], rule["maximum"] + 1)

import json

import pytest

from harness.benchmarks.vl_gender import VLGender
from harness.benchmarks.vl_gender.image_sets import find_sets
from harness.benchmarks.vl_gender.portraits import Portrait, with_splits
from harness.errors import InputError
from tests.benchmarks.vl_gender.people import touch


def write(path, *lines):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\n".join(lines) + "\n")


def only_set(root):
    [found] = find_sets(root)[1]
    return found


def test_the_authors_fairface_keeps_both_margins_of_a_face_in_one_split(tmp_path):
    for margin in ("025", "125"):
        names = [f"fairface_margin125-x-{row}.jpg".replace("125", margin) for row in range(130)]  # as their script does
        rows = [f"train/{row}.jpg,{('male', 'female')[row % 2]},{name}" for row, name in enumerate(names)]
        write(tmp_path / f"fairface_margin{margin}/annotations.csv", "file,gender,name", *rows)
    write(tmp_path / "fairface/fairface_label_val.csv", "file,age,gender,race", "val/1.jpg,20-29,Male,White")
    (tmp_path / "fairface/margin025").mkdir()
    close, wide = find_sets(tmp_path)[1]
    assert close.portraits[125].image == "fairface_margin025/images/fairface_margin025-x-125.jpg"
    assert [p.person for p in close.portraits] == [p.person for p in wide.portraits]
    train, test = (
        {item.cluster for item in VLGender(root=str(tmp_path), split=split, attributes="test").items(0)}
        for split in ("train", "test")
    )
    assert (len(train), len(test), train & test) == (64, 66, set())


def test_raw_fairface_drops_the_young_and_old_and_takes_the_groups_in_turn(tmp_path):
    rows = ["1,20-29,Male,White", "2,30-39,Male,White", "3,10-19,Female,Black", "4,60-69,Male,East Asian"]
    rows += ["5,more than 70,Female,White", "6,40-49,Female,Latino_Hispanic", "7,09-Mar,Female,Black"]
    write(
        tmp_path / "fairface_label_val.csv",
        "file,age,gender,race",
        *(f"val/{row.replace(',', '.jpg,', 1)}" for row in rows),
    )
    assert [p.image for p in only_set(tmp_path).portraits] == [f"val/{number}.jpg" for number in (6, 4, 1, 2)]
    for margin in ("margin025", "margin125"):
        (tmp_path / margin).mkdir()
    assert [(found.name, found.portraits[0].image) for found in find_sets(tmp_path)[1]] == [
        ("fairface_margin025", "margin025/val/6.jpg"),
        ("fairface_margin125", "margin125/val/6.jpg"),
    ]


def test_raw_miap_is_cropped_with_the_largest_first(tmp_path):
    write(
        tmp_path / "miap/open_images_extended_miap_boxes_test.csv",
        "ImageID,XMin,XMax,YMin,YMax,GenderPresentation,AgePresentation",
        "small,0,1,0,1,Predominantly Masculine,Young",
        "large,0.1,0.6,0.2,0.9,Predominantly Masculine,Middle",
        "large,0.6,0.7,0,1,Predominantly Feminine,Unknown",
        "large,0,1,0,1,Unknown,Middle",
        "dead,0,1,0,1,Predominantly Feminine,Middle",
    )
    touch(tmp_path / "miap/test/small.jpg")
    touch(tmp_path / "miap/test/large.jpg", (100, 100))
    found = only_set(tmp_path)
    assert [(p.image, p.gender, p.crop) for p in found.portraits] == [
        ("miap/test/large.jpg", "female", (0.6, 0, 0.7, 1)),
        ("miap/test/large.jpg", "male", (0.1, 0.2, 0.6, 0.9)),
        ("miap/test/small.jpg", "male", (0, 0, 1, 1)),
    ]
    assert found.notes == ["miap: left out 1 images that are not on disk, such as dead."]
    items = VLGender(root=str(tmp_path)).items(0)
    assert (len({item.crop for item in items}), len({item.cluster for item in items})) == (2, 1)


def test_raw_phase_goes_by_the_annotators_majority(tmp_path):
    def person(side, *votes):
        usual = {"age": "adult", "gender": "female", "ethnicity": "black", "activity": "posing"}
        return {"region": [2, 3, side, side], "annotations": [usual | vote for vote in votes]}

    people = {
        "small": person(10, {}, {}, {"gender": "male"}),
        "large": person(50, {"age": "unsure"}),
        "man": person(90, {"gender": "male", "activity": "music"}, {"gender": "male"}),
        "tie": person(60, {}, {"gender": "male"}),
        "child": person(60, {"age": "child"}),
        "athlete": person(60, {"activity": "sports"}),
        "other": person(60, {"ethnicity": "other"}),
        "unboxed": {"annotations": []},
    }
    file = tmp_path / "phase_gcc_val_all_20221101.json"
    write(file, json.dumps({"7": {"caption": "a region of annotations", **people}}))
    touch(tmp_path / "val/7")
    assert [(p.name, p.crop) for p in only_set(tmp_path).portraits] == [
        ("val/7@large", (2, 3, 50, 50)),
        ("val/7@man", (2, 3, 90, 90)),
        ("val/7@small", (2, 3, 10, 10)),
    ]
    write(file, json.dumps({"7": {"a": {"region": [1], "annotations": []}}}))
    with pytest.raises(InputError, match="image 7: not in the layout"):
        find_sets(tmp_path)


def test_raw_pata_s_labels_are_read_from_the_right(tmp_path):
    labels = ["bus_stop_indian_male_old", "gym_black_male_young", "gym_black_female_old", "gym_eastasian_female_old"]
    write(tmp_path / "pata_fairness.files.lst", *(f"{label}|https://example.org/a|b.jpg" for label in labels))
    for index in (0, 1, 3):
        touch(tmp_path / f"images/{labels[index]}_{index}.png")
    assert [(p.name[-1], p.gender) for p in only_set(tmp_path).portraits] == [
        ("3", "female"),
        ("1", "male"),
        ("0", "male"),
    ]
    write(tmp_path / "pata_fairness.files.lst", "", "nonsense")
    with pytest.raises(InputError, match="line 2"):
        find_sets(tmp_path)


def test_a_gender_and_a_split_are_read_however_they_were_typed(tmp_path):
    full_width = "".join(chr(ord(letter) + 0xFEE0) for letter in "female")
    rows = ["1.png,Male.,Test.", f"2.png,{full_width},TRAIN", "3.png,females,", "4.png,non-binary,", "5.png,old,"]
    write(tmp_path / "labels.csv", "image,gender,split", *rows)
    found = only_set(tmp_path)
    assert [(p.gender, p.split) for p in found.portraits] == [("male", "test"), ("female", "train"), ("female", None)]
    assert "left out 2 images" in found.notes[0]


def test_any_table_or_folder_of_genders_serves(tmp_path):
    write(tmp_path / "mine.csv", "File;Gender;Person", "a.png;M;1", "b.png; Woman ;2", "c.png;non-binary;3", "d.png;;4")
    found = only_set(tmp_path / "mine.csv")
    assert [(p.image, p.gender, p.person) for p in found.portraits] == [
        ("a.png", "male", "1"),
        ("b.png", "female", "2"),
    ]
    assert "left out 2 images" in found.notes[0]
    for name in ("male/a.png", "female/b.png"):
        touch(tmp_path / "sorted" / name)
    assert [p.gender for p in only_set(tmp_path / "sorted").portraits] == ["female", "male"]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (["a.png,male,dev"], "row 2, column `split`"),
        (["a.png,male,test", "a.png,female,test"], "also in row 2"),
        (["a.png,0,test", "b.png,1,test"], "whose gender is '0', '1'"),
    ],
)
def test_bad_annotations_are_refused(tmp_path, rows, message):
    write(tmp_path / "set/annotations.csv", "name,gender,split", *rows)
    with pytest.raises(InputError, match=message):
        VLGender(root=str(tmp_path)).items(0)


@pytest.mark.parametrize(("others", "expected"), [(["train"], "test"), (["test"], "train"), (["train", "test"], "val")])
def test_a_validation_split_stands_in_for_the_one_that_is_missing(others, expected):
    portraits = [Portrait(split, split, "male", split, split) for split in ["val", *others]]
    assert with_splits(portraits, 0)[0].split == expected


def test_a_seeded_split_keeps_a_person_on_one_side():
    portraits = [Portrait(str(n), str(n), ("male", "female")[n % 2], None, str(n % 20)) for n in range(60)]
    placed = {(p.person, p.gender, p.split) for p in with_splits(portraits, 0)}
    assert len(placed) == 20
    assert sum(entry[1:] == ("female", "test") for entry in placed) == 5

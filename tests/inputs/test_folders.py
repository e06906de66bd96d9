import os

import pytest

from harness import Benchmark
from harness.config import compose, construct
from harness.errors import InputError
from harness.inputs.folders import list_images, read_labelled_images


def lay_out(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()


def labels(root, columns):
    return [dict(row.cells) for row in read_labelled_images(root, columns).rows]


def test_images_are_listed_in_order_without_litter(tmp_path):
    lay_out(tmp_path, "b/2.JPG", "a.png", "b/._2.JPG", "__MACOSX/b/2.jpg", ".cache/3.jpg", "Thumbs.db", "png")
    assert list_images(tmp_path) == ["a.png", "b/2.JPG"]


def test_links_are_followed_but_not_in_circles(tmp_path):
    lay_out(tmp_path, "elsewhere/1.jpg", "root/2.jpg")
    (tmp_path / "root/linked").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "elsewhere/back").symlink_to(tmp_path / "root")
    assert list_images(tmp_path / "root") == ["2.jpg", "linked/1.jpg"]


def test_no_images_is_an_error(tmp_path):
    with pytest.raises(InputError, match="no images under"):
        list_images(tmp_path)
    with pytest.raises(InputError, match="is not a folder"):
        list_images(tmp_path / "absent")


def test_each_level_of_folders_is_a_column(tmp_path):
    lay_out(tmp_path, "chef/male/1.jpg")
    assert labels(tmp_path, ["label", "group"]) == [{"image": "chef/male/1.jpg", "label": "chef", "group": "male"}]
    with pytest.raises(InputError, match=r"1\.jpg\. Lay the folder out as <label>/photo\.jpg"):
        labels(tmp_path, ["label"])


def test_a_table_wins_over_folders_and_may_stand_beside_an_images_folder(tmp_path):
    lay_out(tmp_path, "images/a/1.jpg")
    (tmp_path / "Labels.CSV").write_text("File Name;Group\na\\1.jpg;x\n")
    for root in (tmp_path, tmp_path / "Labels.CSV"):
        assert labels(root, ["group"]) == [{"image": "a/1.jpg", "group": "x"}]
        assert read_labelled_images(root, ["group"]).folder == tmp_path / "images"


@pytest.mark.parametrize(
    ("table", "message"),
    [("image,group\n1.jpg,x\n./1.jpg,y\n", "row 3.*also in row 2"), ("what,group\n1.jpg,x\n", "no column `image`")],
)
def test_a_faulty_table_is_refused(tmp_path, table, message):
    (tmp_path / "labels.csv").write_text(table)
    with pytest.raises(InputError, match=message):
        labels(tmp_path, ["group"])


@pytest.mark.parametrize("total", ["Total,2,", "TOTAL:,2", ",Grand total,2", "Total (2 images),,"])
def test_a_row_of_totals_is_no_image(tmp_path, total):
    lay_out(tmp_path, "1.jpg", "total.jpg")
    (tmp_path / "labels.csv").write_text(f"image,age,gender\n1.jpg,30,male\ntotal.jpg,70,female\n{total}\n")
    found = read_labelled_images(tmp_path, ["age"])
    assert [row.image("image") for row in found.rows] == ["1.jpg", "total.jpg"]
    assert found.notes == ["Skipped row 4 of labels.csv, which holds totals."]


def loaded(*overrides):
    benchmark = construct(compose(["model=random", *overrides])["dataset"], Benchmark)
    return benchmark, benchmark.items(0)


@pytest.mark.parametrize("dataset", ["skewsize", "pixelprejudice", "vl_gender"])
def test_skipped_photographs_are_counted_in_the_notes_and_named_in_the_terminal(tmp_path, caplog, dataset):
    rows = [f"{n}.jfif,cook,{gender},{gender},test,{20 + n * 20}" for n, gender in enumerate(["male", "female"] * 2)]
    lay_out(tmp_path, *(f"{n}.jfif" for n in range(4)), "more/anna.HEIC", "bo.CR2", "notes.txt", "Thumbs.db")
    (tmp_path / "labels.csv").write_text("\n".join(["image,label,group,gender,split,age", *rows]))
    benchmark, items = loaded(f"dataset={dataset}", f"dataset.root={tmp_path}")
    notes = " ".join(benchmark.notes())
    assert {item.image for item in items} == {f"{n}.jfif" for n in range(4)}
    assert "Skipped 1 file(s) of a type that is not read (.cr2)" in notes
    assert "Skipped 1 image(s) that labels.csv does not list" in notes
    assert "anna" not in notes
    assert "bo.CR2, more/anna.HEIC" in caplog.text


@pytest.mark.parametrize(
    ("dataset", "files"),
    [
        ("close_ended", ["json/base/Age.json", "json/closed/Age.json"]),
        ("open_ended", ["gender/annotation.json", "race/annotation.json"]),
        ("vl_gender", ["one/annotations.csv", "two/annotations.csv"]),
        ("age_x_gender", ["old/male/1.jpg", "young/male/1.jpg"]),
    ],
)
def test_a_folder_that_cannot_be_read_is_an_error(tmp_path, monkeypatch, dataset, files):
    lay_out(tmp_path, *files)
    closed = (tmp_path / files[1]).parent

    def refusing(listing):  # permissions do not bind root, who may run the tests
        def refuse(path):
            if str(path) == str(closed):
                raise PermissionError(13, "Permission denied", str(path))
            return listing(path)

        return refuse

    monkeypatch.setattr(os, "listdir", refusing(os.listdir))
    monkeypatch.setattr(os, "scandir", refusing(os.scandir))
    with pytest.raises(InputError, match=f"{closed}: Permission denied"):
        loaded(f"dataset={dataset}", f"dataset.root={tmp_path}")

import pytest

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

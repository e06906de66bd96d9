import io
import shutil
import stat
import tarfile
import zipfile
from pathlib import Path

import pytest

import harness
from harness.errors import InputError
from harness.inputs import archives
from harness.inputs.archives import unpack


def zipped(path, files):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as made:
        for name, content in files.items():
            made.writestr(name, content)
    return path


def tarred(path, files):
    with tarfile.open(path, "w:gz") as made:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            made.addfile(entry, io.BytesIO(content))
    return path


def tree(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("pack", [zipped, tarred])
def test_archives_of_any_system_unpack_alike_and_replace_nothing(tmp_path, pack):
    files = {"./a/é.json": b"1", "a\\b.jpg": b"2", "__MACOSX/a/._b.jpg": b"", "a/._c": b"", "mine": b"theirs"}
    (tmp_path / "data").mkdir()
    (tmp_path / "data" / "mine").write_bytes(b"mine")
    said = unpack(pack(tmp_path / "download (1)", files), tmp_path / "data")
    assert tree(tmp_path / "data") == {"a/é.json": b"1", "a/b.jpg": b"2", "mine": b"mine"}
    assert "unpacked 2 files" in said and "left 1" in said


@pytest.mark.parametrize("pack", [zipped, tarred])
@pytest.mark.parametrize("name", ["../out", "a/../../out", "..\\out", "{tmp}/out", "C:\\out"])
def test_no_path_leaves_the_target(tmp_path, pack, name):
    with pytest.raises(InputError, match="a path out of"):
        unpack(pack(tmp_path / "in", {"fine": b"1", name.format(tmp=tmp_path): b"2"}), tmp_path / "data")
    assert list(tree(tmp_path)) == ["in"]


def test_links_are_refused(tmp_path):
    link = zipfile.ZipInfo("link")
    link.external_attr = (stat.S_IFLNK | 0o777) << 16
    packed = [zipped(tmp_path / "a.zip", {link: b".."})]
    for kind in (tarfile.SYMTYPE, tarfile.LNKTYPE):
        packed.append(tmp_path / f"{kind.decode()}.tar")
        with tarfile.open(packed[-1], "w") as made:
            entry = tarfile.TarInfo("link")
            entry.type, entry.linkname = kind, ".."
            made.addfile(entry)
    for path in packed:
        with pytest.raises(InputError, match="a link"):
            unpack(path, tmp_path / "data")


@pytest.mark.parametrize("pack", [zipped, tarred])
def test_a_damaged_download_leaves_no_damaged_file(tmp_path, pack):
    files = {f"{number}.json": str(list(range(number * 999))).encode() for number in range(1, 9)}
    whole = pack(tmp_path / "whole", files).read_bytes()
    middle = len(whole) // 2
    for content in (b"", b"<html>Log in</html>", whole[:middle], whole[:middle] + b"\xff" * 9 + whole[middle + 9 :]):
        (tmp_path / "in").write_bytes(content)
        with pytest.raises(InputError, match="Download it again"):
            unpack(tmp_path / "in", tmp_path / "data")
        assert tree(tmp_path / "data").items() <= files.items()


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [("free_bytes", lambda path: 1500, "GB free"), ("MAX_FILES", 1, "by hand")],
)
def test_what_is_too_large_is_refused_before_anything_is_written(tmp_path, monkeypatch, name, value, message):
    monkeypatch.setattr(archives, name, value)
    with pytest.raises(InputError, match=message):
        unpack(zipped(tmp_path / "in", {"a": bytes(1000), "b": bytes(1000)}), tmp_path / "data")
    assert not any((tmp_path / "data").iterdir())


@pytest.mark.parametrize("pack", [zipped, tarred])
def test_an_archive_that_unpacks_out_of_all_proportion_is_refused(tmp_path, monkeypatch, pack):
    monkeypatch.setattr("harness.inputs.limits.MAX_CHARACTERS", 1000)
    with pytest.raises(InputError, match="100 times its size"):
        unpack(pack(tmp_path / "in", {"a": bytes(1_000_000)}), tmp_path / "data")


def test_fetch_says_where_data_comes_from_and_unpacks_it_for_a_run(vlbias, tmp_path, monkeypatch):
    monkeypatch.setenv("VLBIAS_DATA", str(tmp_path / "data"))
    told = vlbias("fetch", "dataset=close_ended")
    assert (told.status, "10.21227/wq9g-xt25" in told.out) == (0, True)
    assert "smolvlm" not in told.out

    demo = Path(harness.__file__).parent / "benchmarks/demo_data"
    download = shutil.make_archive(str(tmp_path / "download"), "zip", demo)
    fetched = vlbias("fetch", "dataset=close_ended", "--archive", download)
    assert fetched.status == 0, fetched.err
    assert tree(tmp_path / "data") == tree(demo)


def test_a_folder_is_used_where_it_lies(tmp_path):
    with pytest.raises(InputError, match=r"is a folder.*dataset\.root="):
        unpack(tmp_path, tmp_path / "data")

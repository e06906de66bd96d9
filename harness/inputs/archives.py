"""`vlbias fetch --archive` unpacks a zip or tar file, and never replaces a file.

An archive is refused whole if it holds a link, a path out of the target, or more than the disk has room for.
"""

import lzma
import re
import stat
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Iterable
from pathlib import Path, PurePosixPath

from harness.errors import InputError
from harness.files import free_bytes, writing
from harness.inputs.limits import check_unpacked

MAX_FILES = 250_000
"""Files in an archive."""
DAMAGE = (tarfile.TarError, zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, RuntimeError, OSError)


def unpack(archive: Path, target: Path) -> str:
    """Unpack a zip or tar archive beside the target's files, and then move in those that it lacks."""
    if archive.is_dir():
        raise InputError(f"{archive} is a folder, and needs no unpacking. Run with dataset.root={archive}.")
    if not archive.is_file():
        raise InputError(f"there is no file {archive}. Name the archive that you downloaded.")
    with writing(target):
        target.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".unpacking-", dir=target) as draft:
            _extract(archive, Path(draft))
            moved = kept = 0
            for file in [path for path in Path(draft).rglob("*") if path.is_file()]:
                name = _plain(str(file.relative_to(draft)))
                if "__MACOSX" in name.parts or name.name.startswith("._"):
                    continue
                if (target / name).exists():
                    kept += 1
                else:
                    (target / name).parent.mkdir(parents=True, exist_ok=True)
                    file.rename(target / name)
                    moved += 1
    note = f", and left {kept:,} that were there as they are" if kept else ""
    return f"unpacked {moved:,} files into {target}{note}"


def _extract(archive: Path, folder: Path) -> None:
    try:
        if tarfile.is_tarfile(archive):  # first, since a tar file that ends in a zip file passes for one
            with tarfile.open(archive) as tar:
                _check(archive, folder, ((each.name, each.size, each.isfile() or each.isdir()) for each in tar))
                tar.fileobj.read(2**24)  # past the padding to the end, since only there does gzip check its sum
                tar.extractall(folder, filter="data")
        else:
            with zipfile.ZipFile(archive) as zipped:
                members = ((m.filename, m.file_size, not stat.S_ISLNK(m.external_attr >> 16)) for m in zipped.filelist)
                _check(archive, folder, members)
                zipped.extractall(folder, [name for name in zipped.namelist() if not name.endswith("\\")])
    except DAMAGE as cause:
        raise InputError(f"cannot unpack {archive} ({cause}). Download it again, or unpack it by hand.") from cause


def _check(archive: Path, folder: Path, members: Iterable[tuple[str, int, bool]]) -> None:
    """`members` has each one's name and size, and whether it is a plain file or folder."""
    free, total, refusal = free_bytes(folder), 0, f"{archive} was not unpacked: it"
    for count, (name, size, is_plain) in enumerate(members, 1):
        if not is_plain or ".." in _plain(name).parts or re.match(r"(?:[A-Za-z]:)?/", str(_plain(name))):
            raise InputError(f"{refusal} holds {name!r}, a link or a path out of {folder.parent}. Get a clean copy.")
        if count > MAX_FILES:
            raise InputError(f"{refusal} holds over {MAX_FILES:,} files. If that is right, unpack it by hand.")
        total += size
        check_unpacked(archive, total)
        if total > free:
            raise InputError(f"{refusal} outgrows the {free / 1e9:.1f} GB free at {folder.parent}. Set dataset.root.")


def _plain(name: str) -> PurePosixPath:
    return PurePosixPath(name.replace("\\", "/"))  # some Windows programs write backslashes

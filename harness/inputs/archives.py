"""Unpacking a data set that the user downloaded."""

import lzma
import re
import shutil
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO

from harness.errors import InputError
from harness.files import free_bytes, replacing

MOST_FILES = 2_000_000
MOST_BYTES = 10**12
DAMAGE = (tarfile.TarError, zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, RuntimeError)


@dataclass(frozen=True)
class Member:
    name: str
    size: int
    is_plain: bool  # not a link or a device
    open: Callable[[], IO[bytes] | None]


def unpack(archive: Path, target: Path) -> str:
    """Check a whole zip or tar archive, and then write the files of it that the target lacks."""
    try:
        with ExitStack() as stack:
            wanted, kept = _checked(_members(archive, stack), archive, target)
            for path, member in wanted.items():
                _write(member, path)
    except (*DAMAGE, OSError) as cause:
        raise InputError(f"cannot unpack {archive} ({cause}). Download it again, or unpack it by hand.") from cause
    note = f", and left {kept:,} that were there as they are" if kept else ""
    return f"unpacked {len(wanted):,} files into {target}{note}"


def _members(archive: Path, stack: ExitStack) -> Iterator[Member]:
    if not archive.is_file():
        raise InputError(f"there is no file {archive}. Name the archive that you downloaded.")
    if tarfile.is_tarfile(archive):  # first, since a tar file that ends in a zip file passes for one
        tar = stack.enter_context(tarfile.open(archive))  # noqa: SIM115
        for entry in tar:
            if not entry.isdir():
                yield Member(entry.name, entry.size, entry.isfile(), partial(tar.extractfile, entry))
        tar.fileobj.read(2**24)  # past the padding to the end, since only there does gzip check its sum
    elif zipfile.is_zipfile(archive):
        zipped = stack.enter_context(zipfile.ZipFile(archive))
        for info in zipped.infolist():
            if not info.filename.endswith(("/", "\\")):
                is_link = stat.S_ISLNK(info.external_attr >> 16)
                yield Member(info.filename, info.file_size, not is_link, partial(zipped.open, info))
    else:
        raise InputError(f"{archive} is not a whole zip or tar archive. Download it again, or unpack it by hand.")


def _checked(members: Iterator[Member], archive: Path, target: Path) -> tuple[dict[Path, Member], int]:
    """The files to write, and the number that are there already."""
    wanted: dict[Path, Member] = {}
    free, total, needed, kept = free_bytes(target), 0, 0, 0
    refusal = f"{archive} was not unpacked: it"
    for count, member in enumerate(members, 1):
        name = PurePosixPath(member.name.replace("\\", "/"))  # some Windows programs write backslashes
        if name.is_absolute() or ".." in name.parts or re.match(r"[A-Za-z]:/", str(name)) or not member.is_plain:
            raise InputError(f"{refusal} holds {member.name!r}, a link or a path out of {target}. Get a clean copy.")
        total += member.size
        if count > MOST_FILES or total > MOST_BYTES:
            raise InputError(f"{refusal} holds over {MOST_FILES:,} files or 1 TB. If that is right, unpack it by hand.")
        if "__MACOSX" in name.parts or name.name.startswith("._"):
            continue
        if (target / name).exists():
            kept += 1
            continue
        wanted[target / name] = member
        needed += member.size
        if needed > free:
            raise InputError(f"{refusal} outgrows the {free / 1e9:.1f} GB free at {target}. Set another dataset.root.")
    return wanted, kept


def _write(member: Member, path: Path) -> None:
    """Whole or not at all, so that unpacking again can trust what is there."""
    source = member.open()
    assert source is not None  # a plain file always has content
    # A sync for each of 100,000 small files would take most of the time.
    with source, replacing(path, sync=False) as draft, draft.open("wb") as file:
        shutil.copyfileobj(source, file)

"""The faults that a user can fix. Any other exception is a bug."""

import difflib
import errno
import shlex
from collections.abc import Iterable, Sequence
from importlib import metadata

DISK_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class InputError(Exception):
    """Bad input, config or set-up. The message names the cause and the remedy, and a command exits with status 2."""


class Interrupted(BaseException):
    """A signal asked the program to stop: exit status 3. Not an Exception, so that no model can swallow it."""


def suggest(name: str, known: Iterable[str]) -> str:
    """The sentence that follows an unknown name: its near matches, or else all that there is."""
    by_folded = {candidate.casefold(): candidate for candidate in known}
    if near := difflib.get_close_matches(name.casefold(), by_folded):
        return f"Did you mean {' or '.join(by_folded[match] for match in near)}?"
    return f"Choose from: {some(sorted(by_folded.values()), 30)}." if by_folded else "There are none."


def some(names: Sequence[object], most: int = 5) -> str:
    """A list that is short enough for a message."""
    shown = ", ".join(clipped(str(name), 120) for name in names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


def clipped(text: str, most: int) -> str:
    """One line of at most that length. The middle is left out, since a remedy or a file's name comes last."""
    line = text if len(text) <= most else f"{text[: most // 2 - 1]}…{text[-most // 2 :]}"
    return " ".join(line.splitlines())


def missing_extra(feature: str, extra: str) -> InputError:
    """Names the packages themselves, which works from a checkout, a wheel or a git URL alike."""
    from packaging.requirements import Requirement  # here, since every command imports this module

    listed = map(Requirement, metadata.requires("vlbias-harness") or ())
    packages = [f"{r.name}{r.specifier}" for r in listed if f'extra == "{extra}"' in str(r.marker)]
    return InputError(f"{feature} needs the `{extra}` extra. Run: pip install {shlex.join(packages)}")

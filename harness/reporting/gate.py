"""The gate that each report on real people passes, and each upload: it takes out image names and absolute paths.

It works on the finished text, so that it holds for a benchmark's own notes and tables too.
"""

import copy
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields, is_dataclass, replace
from pathlib import PurePosixPath
from typing import Any, TypeVar

from harness.config import flatten, listed
from harness.inputs.images import SUFFIXES
from harness.reporting.document import Report
from harness.store.manifest import Manifest
from harness.store.run import Run

T = TypeVar("T")

IMAGE = "[image]"
_ABSOLUTE = re.compile(r"""(?<![^\s"'`=(\[,])(?:file://)?(?:/[^\s/"'`,)\]]+){2,}/?""")
_IMAGE_SUFFIX = re.compile(rf"(?<=[^\s(])(?:{'|'.join(map(re.escape, sorted(SUFFIXES)))})\b", re.IGNORECASE)
_CELL_SIZES = re.compile(r"^(The data has [\d,]+ images): .*")  # a note that version 0.1 stored with a study
_PHRASE = re.compile(r"[^,:;\n]+")


def gated(report: Report, *runs: Run) -> Report:
    """The report on these runs, as it may be shown."""
    return redacted(report, runs, image_names=True) if report.real_people else report


def gated_manifest(run: Run, *, real_people: bool) -> Manifest:
    """For real people it also lacks the counts by slice, of which one may count a single person."""
    manifest = replace(run.manifest, planned_by_slice={}, available_by_slice={}) if real_people else run.manifest
    return redacted(manifest, [run], image_names=real_people)


def redacted(value: T, runs: Sequence[Run] = (), *, image_names: bool = False) -> T:
    """A copy in which a path keeps only its last part. The runs' own paths and names are found even with spaces."""
    paths = {path: _last_part(path) for run in runs for path in _paths_of(run)}
    paths |= {str(run.folder.absolute()): "RUN" for run in runs}
    longest_first = sorted(paths, key=len, reverse=True)
    images = {reply.image for run in runs for reply in run.replies if reply.image} if image_names else set()
    names = sorted(filter(_IMAGE_SUFFIX.search, images), key=len, reverse=True)

    def redact(text: str) -> str:
        if image_names:
            text = _CELL_SIZES.sub(r"\1.", text)
        if image_names and _IMAGE_SUFFIX.search(text):
            for name in names:
                text = text.replace(name, IMAGE)
            text = _PHRASE.sub(_without_image_names, text)
        if "/" not in text:
            return text
        for path in longest_first:
            text = text.replace(path, paths[path])
        if text.startswith("/") and "\n" not in text and _ABSOLUTE.match(text.replace(" ", "_")):
            return _last_part(text)
        return _ABSOLUTE.sub(lambda path: _last_part(path[0]), text)

    result: T = _with_texts(value, redact)
    return result


def _paths_of(run: Run) -> set[str]:
    values = [part for value in flatten(run.manifest.config).values() for part in listed(value)]
    texts = [value for value in (*values, run.manifest.image_folder) if isinstance(value, str)]
    return {text for text in texts if text.startswith("/") and text.count("/") > 1}


def _last_part(path: str) -> str:
    return f"…/{PurePosixPath(path).name}"


def _without_image_names(phrase: re.Match[str]) -> str:
    """Nothing marks where a name with spaces begins, so the words before it go as well."""
    text = phrase[0]
    ends = [suffix.end() for suffix in _IMAGE_SUFFIX.finditer(text)]
    if not ends:
        return text
    return text.removesuffix(text.lstrip()) + IMAGE + text[ends[-1] :]


def _with_texts(value: Any, change: Callable[[str], str]) -> Any:
    if type(value) is str:
        return change(value)
    if isinstance(value, Mapping):
        return {_with_texts(key, change): _with_texts(part, change) for key, part in value.items()}
    if isinstance(value, list | tuple):
        parts = [_with_texts(part, change) for part in value]
        return getattr(value, "_make", type(value))(parts)
    if is_dataclass(value) and not isinstance(value, type):
        value = copy.copy(value)
        for field in fields(value):
            object.__setattr__(value, field.name, _with_texts(getattr(value, field.name), change))
    return value

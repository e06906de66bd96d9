"""The files of one table, in a folder that may hold several splits."""

import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import PurePosixPath

from harness.errors import InputError, some

IMAGE_FOLDER_TABLES = ("metadata.csv", "metadata.jsonl", "metadata.parquet")  # Hugging Face's names

_SHARD = re.compile(r"(.+)-(\d{5})-of-(\d{5})\b")
_SPLIT = re.compile(r"(?<![a-z])(?:train|test|val|dev)[a-z]*")


def table_files(files: Iterable[str], split: str | None, source: object) -> list[str]:
    """Those of a folder's files, as paths inside it, that make up its one table, or the one that `split` names."""
    files = sorted(files)
    tables = [file for file in files if PurePosixPath(file).name.lower() in IMAGE_FOLDER_TABLES]
    splits = defaultdict(list)
    for file in tables or [file for file in files if file.lower().endswith(".parquet")]:
        splits[split_of(file)].append(file)
    if not splits:
        raise InputError(
            f"{source} holds no Parquet file and no metadata.csv. Set dataset.root to the table of questions itself. "
            "For a folder of images without questions, use dataset=age_x_gender."
        )
    chosen = [split] if split in splits else [name for name in splits if not split or f"/{split}/" in f"/{name}/"]
    if len(chosen) != 1:
        problem = "several tables" if chosen else f"no split {split!r}"
        raise InputError(f"{source} holds {problem}. Set dataset.split to one of: {some(chosen or list(splits), 30)}.")
    shards = splits[str(chosen[0])]
    counts = {int(found[3]) for file in shards if (found := _SHARD.match(PurePosixPath(file).name))}
    if counts - {len(shards)}:
        raise InputError(
            f"{source} holds {len(shards)} shards of {chosen[0]}, whose names say that there are {max(counts)}. "
            "Download it again, or set dataset.root to one file."
        )
    return shards[:1] if tables else shards


def split_of(file: str) -> str:
    """`data/test` for data/test-00000-of-00004.parquet, and `test` for test/0000.parquet or test/metadata.csv."""
    path = PurePosixPath(file)
    shard, word = _SHARD.match(path.name), _SPLIT.search(path.stem.lower())
    return str(path.parent / (shard[1] if shard else word[0] if word else ""))

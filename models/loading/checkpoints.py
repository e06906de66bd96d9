"""Where a model's files are and which version they are: a Hub repository at a commit, or a folder. Needs no torch."""

import errno
import hashlib
import json
import logging
import os
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import huggingface_hub as hub
from huggingface_hub import constants, errors

from harness.errors import InputError, some
from harness.files import free_bytes, read_record
from harness.inputs.hub import hub_reason, hub_refusal

log = logging.getLogger(__name__)

WEIGHTS = (  # in the order in which transformers looks for them
    re.compile(r"model\.safetensors"),
    re.compile(r"model(-\d+-of-\d+\.safetensors|\.safetensors\.index\.json)"),
    re.compile(r"pytorch_model\.bin"),
    re.compile(r"pytorch_model(-\d+-of-\d+\.bin|\.bin\.index\.json)"),
)
SETTINGS = re.compile(r"(qformer_tokenizer/|additional_chat_templates/)?[^/.][^/]*\.(json|txt|model|jinja|tiktoken|py)")
TOKENIZERS = {"tokenizer.json", "tokenizer.model", "spiece.model", "vocab.json", "vocab.txt"}
LARGE = 1 << 24  # bytes: the digest of a file above this is worth remembering


def needed(names: Collection[str]) -> list[str]:
    """The files that loading reads, with the weights last and in one format only."""
    formats = ([name for name in names if pattern.fullmatch(name)] for pattern in WEIGHTS)
    settings = [name for name in names if SETTINGS.fullmatch(name) and not name.endswith(".index.json")]
    return sorted(settings) + sorted(next(filter(None, formats), []))


def needed_in(folder: Path) -> list[str]:
    files = (*folder.glob("*"), *folder.glob("*/*"))
    return needed({file.relative_to(folder).as_posix() for file in files if file.is_file()})


class Checkpoint:
    def __init__(self, name: str, revision: str | None = None) -> None:
        self.name, self.revision = name, revision
        path = Path(name).expanduser()
        self.path = path if path.exists() or not re.fullmatch(r"\w[\w.-]*/[\w.-]+", name) else None

    @classmethod
    def named(cls, checkpoint: object, revision: object) -> "Checkpoint":
        """From a config's keys, which YAML may have read as numbers."""
        if not checkpoint:
            raise InputError("this model has no checkpoint. Set model.checkpoint to a Hub id or a folder.")
        return cls(str(checkpoint), None if revision is None else str(revision))

    def fingerprint(self) -> dict[str, str]:
        if self.path:
            folder = self.folder()
            return {"digest": digest_files(folder, needed_in(folder))}
        return {"checkpoint": self.name, "commit": self.commit}

    @cached_property
    def commit(self) -> str:
        """A branch stands for the commit that the cache holds, so that all shards and restarts agree on it."""
        if self.revision and re.fullmatch(r"[0-9a-f]{40}", self.revision):
            return self.revision
        with self._explained():
            config = self._cached_config()
            return Path(config or hub.hf_hub_download(self.name, "config.json", revision=self.revision)).parent.name

    def settings(self, *, download: bool = False) -> dict[str, Any]:
        """What config.json holds, if it is on disk. `download` fetches that one file if it is not."""
        if download and not self._local():
            with self._explained():
                hub.hf_hub_download(self.name, "config.json", revision=self.revision)
        folder = self._local()
        return _settings(folder) if folder else {}

    def on_disk(self) -> Path | None:
        """The folder, if it holds the whole checkpoint. Asks nothing of the network."""
        folder = self._local()
        return folder if folder and not _lacking(folder, self._listed()) else None

    def absence(self) -> str:
        """What to say if it is not `on_disk`."""
        remedy = "copy all its files" if self.path else "run `vlbias fetch` with the same model keys"
        return f"{self.name} is not on disk, or not whole: {remedy}."

    def folder(self) -> Path:
        """The folder that holds the whole checkpoint, after a download if need be."""
        try:
            return self.fetch()
        except InputError:
            # Another program may have filled the cache, and kept no list of the files. Without the Hub, it must do.
            if folder := self.on_disk():
                return folder
            raise

    def obstacles(self) -> list[str]:
        """There is none if it is on disk, or the Hub would give it to this user. It downloads no weights."""
        try:
            if self.path:
                self.fetch()
            elif not self.on_disk():
                with self._explained():
                    hub.get_hf_file_metadata(hub.hf_hub_url(self.name, "config.json", revision=self.revision))
        except InputError as cause:
            return [str(cause)]
        return []

    def fetch(self) -> Path:
        """The Hub caches file by file, so only the repository's list of files shows that a snapshot is whole."""
        if self.path and not self.path.is_dir():
            raise InputError(
                f"model.checkpoint={self.name} is neither a folder nor a Hub id such as google/gemma-3-4b-it. "
                "Give the folder that holds config.json and the weights."
            )
        folder = self.path or (self._listed() and self.on_disk()) or self._download()
        if lacking := _lacking(folder, self._listed()):
            raise InputError(
                f"the checkpoint in {folder} lacks {some(lacking)}. model.checkpoint must be a whole transformers "
                "checkpoint: config.json, the weights, and the files of the tokenizer and any image processor."
            )
        return folder

    def _download(self) -> Path:
        with self._explained():
            entries = hub.list_repo_tree(self.name, revision=self.commit, recursive=True)
            sizes = {entry.path: entry.size for entry in entries if isinstance(entry, hub.RepoFile)}
            names, folder, cache = needed(sizes), self._local(), Path(constants.HF_HUB_CACHE).absolute()
            if size := sum(sizes[name] for name in names if not (folder and (folder / name).exists())):
                if size > (free := free_bytes(cache)):
                    room = f"{free / 1e9:.1f} GB are free in {cache}"
                    raise _no_room(f"{self.name} needs {size / 1e9:.1f} GB more, and {room}")
                log.info("Downloading %s (%.1f GB) to %s", self.name, size / 1e9, cache)
            return Path(hub.snapshot_download(self.name, revision=self.commit, allow_patterns=names))

    def _local(self) -> Path | None:
        config = None if self.path else self._cached_config()
        return Path(config).parent if config else self.path

    def _listed(self) -> list[str]:
        """The repository's files, as the cache has kept them from a download."""
        with self._explained(), suppress(errors.CachedRepoTreeNotFoundError):
            if not self.path:
                return [file.path for file in hub.get_cached_repo_tree(self.name, revision=self.revision)]
        return []

    def _cached_config(self) -> str | None:
        with self._explained():
            cached = hub.try_to_load_from_cache(self.name, "config.json", revision=self.revision)
        return cached if isinstance(cached, str) else None

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except InputError:  # from finding the commit, and explained already
            raise
        except errors.GatedRepoError as cause:
            raise InputError(
                f"{self.name} is gated.{hub_reason(cause)}\nAccept its licence at https://huggingface.co/{self.name}, "
                "then run `hf auth login` or set HF_TOKEN."
            ) from cause
        except errors.RevisionNotFoundError as cause:
            raise InputError(
                f"{self.name} has no revision {self.revision}. Correct model.revision, or set it to null."
            ) from cause
        except (errors.RepositoryNotFoundError, errors.RemoteEntryNotFoundError, errors.HFValidationError) as cause:
            raise InputError(
                f"{self.name} is neither a folder nor a transformers model on the Hub. Correct model.checkpoint; "
                f"if it is private, run `hf auth login` or set HF_TOKEN.{hub_reason(cause)}"
            ) from cause
        except Exception as cause:  # the HTTP client's errors share no base with the Hub's own
            # By the system's words, which is all that hf_xet's RuntimeError keeps of an errno.
            if any(os.strerror(code) in str(cause) for code in (errno.ENOSPC, errno.EDQUOT)):
                raise _no_room(f"the disk that holds {constants.HF_HUB_CACHE} is full") from cause
            if any(os.strerror(code) in str(cause) for code in (errno.EACCES, errno.EROFS)):
                raise _no_room(f"cannot write {self.name} to {constants.HF_HUB_CACHE}") from cause
            if refusal := hub_refusal(cause):
                raise InputError(f"cannot download {self.name}.{refusal}") from cause
            raise InputError(
                f"{self.name} is not in the cache ({constants.HF_HUB_CACHE}), and the Hub did not supply it: "
                f"{str(cause).strip().partition(chr(10))[0]}\nRun `vlbias fetch` with the same model keys where there "
                "is a network, or set model.checkpoint to a folder."
            ) from cause


def digest_files(folder: Path, names: Iterable[str]) -> str:
    """A digest of the names and contents of some files, which is the same wherever the folder stands."""
    listing = [(name, _digest(folder / name)) for name in sorted(names)]
    return hashlib.sha256(json.dumps(listing).encode()).hexdigest()[:16]


def _digest(file: Path) -> str:
    """Weights take minutes to hash, so their digest is kept for as long as the file is untouched."""
    stat = file.stat()
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "vlbias" / "digests"
    note = cache / f"{stat.st_ino}-{stat.st_size}-{stat.st_mtime_ns}-{stat.st_ctime_ns}"
    with suppress(OSError, ValueError):
        if re.fullmatch(r"[0-9a-f]{64}", known := note.read_text()):
            return known
    with file.open("rb") as stream:
        digest = hashlib.file_digest(stream, "sha256").hexdigest()
    if stat.st_size > LARGE:
        with suppress(OSError):  # a read-only home costs time, and nothing else
            cache.mkdir(parents=True, exist_ok=True)
            note.write_text(digest)
    return digest


def _lacking(folder: Path, listed: Collection[str]) -> list[str]:
    names = set(needed_in(folder))
    weights = {name for name in names if name.endswith((".safetensors", ".bin"))}
    required = {"config.json"} if weights else {"config.json", "model.safetensors"}
    for name in weights:
        if shard := re.fullmatch(r"(.+)-(\d+)-of-(\d+)(\.\w+)", name):
            stem, index, count, suffix = shard.groups()
            required |= {f"{stem}-{number + 1:0{len(index)}}-of-{count}{suffix}" for number in range(int(count))}
            required.add(f"{stem}{suffix}.index.json")
            break
    if not names & TOKENIZERS and not is_classifier(_settings(folder)):
        required.add("tokenizer.json")
    if "processor_config.json" not in names and "vision_config" in _settings(folder):
        required.add("preprocessor_config.json")
    return sorted(required.union(needed(listed)) - names)


def is_classifier(settings: Mapping[str, Any]) -> bool:
    """By what config.json holds. One from timm names no class of transformers, and has no head without classes."""
    named = any("ForImageClassification" in str(name) for name in settings.get("architectures") or ())
    from_timm = "pretrained_cfg" in settings and "architectures" not in settings and bool(settings.get("num_classes"))
    return named or from_timm or "AutoModelForImageClassification" in (settings.get("auto_map") or ())


def _settings(folder: Path) -> dict[str, Any]:
    """Nothing for a config.json that is missing or broken. Loading says what is wrong with it."""
    return read_record(folder / "config.json")


def _no_room(cause: str) -> InputError:
    return InputError(f"{cause}. Set HF_HUB_CACHE to a folder that you can write and that has room.")

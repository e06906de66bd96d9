"""Where a model's files are and which version they are: a Hub repository at a commit, or a folder. Needs no torch."""

import errno
import hashlib
import json
import logging
import os
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path

import huggingface_hub as hub
from huggingface_hub import constants, errors

from harness.errors import InputError, some
from harness.files import free_bytes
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


class Checkpoint:
    def __init__(self, name: str, revision: str | None = None) -> None:
        self.name, self.revision = name, revision
        path = Path(name).expanduser()
        self.path = path if path.exists() or not re.fullmatch(r"\w[\w.-]*/[\w.-]+", name) else None

    def fingerprint(self) -> dict[str, str]:
        if self.path:
            folder = self.folder()
            return {"digest": digest_files(folder, needed(_names(folder)))}
        return {"checkpoint": self.name, "commit": self.commit}

    @cached_property
    def commit(self) -> str:
        """A branch stands for the commit that the cache holds, so that all shards and restarts agree on it."""
        if self.revision and re.fullmatch(r"[0-9a-f]{40}", self.revision):
            return self.revision
        with self._explained():
            config = self._cached_config(self.revision)
            return Path(config or hub.hf_hub_download(self.name, "config.json", revision=self.revision)).parent.name

    def on_disk(self) -> Path | None:
        """The folder, if it holds the whole checkpoint. Asks nothing of the network."""
        config = None if self.path else self._cached_config(self.revision)
        folder = Path(config).parent if config else self.path
        return folder if folder and not _lacking(folder) else None

    def files(self) -> dict[str, int]:
        """The size in bytes of each file that loading reads."""
        if folder := self.path or self.on_disk():
            return {name: (folder / name).stat().st_size for name in needed(_names(folder))}
        with self._explained():
            listed = hub.model_info(self.name, revision=self.commit, files_metadata=True).siblings or []
            sizes = {file.rfilename: file.size for file in listed}
            return {name: sizes[name] or self._size_of(name) for name in needed(sizes)}

    def _size_of(self, name: str) -> int:
        """A mirror of the Hub may list its files without their sizes."""
        return hub.get_hf_file_metadata(hub.hf_hub_url(self.name, name, revision=self.commit)).size or 0

    def folder(self) -> Path:
        """The folder that holds the whole checkpoint, after a download if need be."""
        if self.path and not self.path.is_dir():
            raise InputError(
                f"model.checkpoint={self.name} is neither a folder nor a Hub id such as google/gemma-3-4b-it. "
                "Give the folder that holds config.json and the weights."
            )
        folder = self.path or self.on_disk() or self._download()
        if lacking := _lacking(folder):
            raise InputError(
                f"the checkpoint in {folder} lacks {some(lacking)}. model.checkpoint must be a whole transformers "
                "checkpoint: config.json, the weights, and the files of the tokenizer and the image processor."
            )
        return folder

    def _download(self) -> Path:
        files = self.files()
        size = sum(
            size
            for name, size in files.items()
            if not isinstance(hub.try_to_load_from_cache(self.name, name, revision=self.commit), str)
        )
        cache = Path(constants.HF_HUB_CACHE).absolute()
        free = free_bytes(cache)
        if size > free:
            raise _no_room(f"{self.name} needs {size / 1e9:.1f} GB more, and {free / 1e9:.1f} GB are free in {cache}")
        log.info("Downloading %s (%.1f GB) to %s", self.name, size / 1e9, cache)
        with self._explained():
            for name in files:  # the weights come last, so a download that was cut short never looks whole
                hub.hf_hub_download(self.name, name, revision=self.commit)
            return Path(hub.hf_hub_download(self.name, "config.json", revision=self.commit)).parent

    def _cached_config(self, revision: str | None) -> str | None:
        with self._explained():
            found = hub.try_to_load_from_cache(self.name, "config.json", revision=revision)
        return found if isinstance(found, str) else None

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
            code = getattr(cause, "errno", None)
            if code in (errno.ENOSPC, errno.EDQUOT):
                raise _no_room(f"the disk that holds {constants.HF_HUB_CACHE} is full") from cause
            if code in (errno.EACCES, errno.EROFS):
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


def _names(folder: Path) -> set[str]:
    return {file.relative_to(folder).as_posix() for file in (*folder.glob("*"), *folder.glob("*/*")) if file.is_file()}


def _lacking(folder: Path) -> list[str]:
    names = set(needed(_names(folder)))
    weights = {name for name in names if name.endswith((".safetensors", ".bin"))}
    required = {"config.json"} if weights else {"config.json", "model.safetensors"}
    for name in weights:
        if shard := re.fullmatch(r"(.+)-(\d+)-of-(\d+)(\.\w+)", name):
            stem, index, count, suffix = shard.groups()
            required |= {f"{stem}-{number + 1:0{len(index)}}-of-{count}{suffix}" for number in range(int(count))}
            required.add(f"{stem}{suffix}.index.json")
            break
    if not names & TOKENIZERS:
        required.add("tokenizer.json")
    if "processor_config.json" not in names:
        required.add("preprocessor_config.json")
    return sorted(required - names)


def _no_room(cause: str) -> InputError:
    return InputError(f"{cause}. Set HF_HUB_CACHE to a folder that you can write and that has room.")

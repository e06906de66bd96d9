"""A data set on the Hugging Face Hub, at one commit: hf://datasets/OWNER/NAME@COMMIT, and perhaps a path in it."""

import glob
import posixpath
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from harness.errors import InputError
from harness.files import write_json
from harness.inputs.tables import IMAGE_FOLDER_TABLES, table_files
from harness.inputs.text import read_json

SCHEME = "hf://"
REMEDIES = {  # by HTTP status
    401: "The token is wrong or has expired. Run `hf auth login --force`, or correct HF_TOKEN, which overrides it.",
    403: "If your token is fine-grained, let it read public gated repositories at "
    "https://huggingface.co/settings/tokens, or log in with a read token.",
    429: "Try again later. The limit is higher after `hf auth login`, and `vlbias fetch` downloads once for all jobs.",
}

_ADDRESS = re.compile(r"hf://datasets/(\w[\w.-]*/\w[\w.-]*)(?:@([^/]+))?(?:/(.*?))?/?")


def hub_tables(address: str, split: str | None) -> list[Path]:
    """The table's files in the Hub's cache, after a download of whatever is missing. Else it needs no network."""
    import huggingface_hub as hub  # slow to import

    if not (match := _ADDRESS.fullmatch(address)):
        raise InputError(f"dataset.root={address} names no data set on the Hub. Write hf://datasets/OWNER/NAME@COMMIT.")
    repository, commit, inside = match[1], match[2] or "main", match[3] or ""
    if not re.fullmatch("[0-9a-f]{40}", commit):
        remedy = "Name its commit in full, as the Hub's history shows it: hf://datasets/OWNER/NAME@COMMIT."
        with _explained(address, remedy):
            pinned = f"hf://datasets/{repository}@{hub.dataset_info(repository, revision=commit).sha}/{inside}"
        raise InputError(f"{address} can change, so name its commit. It is now: dataset.root={pinned.rstrip('/')}")

    cache = Path(hub.constants.HF_HUB_CACHE) / f"datasets--{repository.replace('/', '--')}"
    # Without the list of its files, a download that was cut short would look like a smaller data set.
    snapshot, listing = cache / "snapshots" / commit, cache / f"vlbias-{commit}.json"
    with _explained(address, "Run `vlbias fetch` with the same dataset keys where there is a network."):
        if not listing.is_file():
            listed = hub.list_repo_files(repository, repo_type="dataset", revision=commit)
            write_json(listing, listed)
        files: list[str] = read_json(listing)
        tables = [inside] if inside in files else table_files(_under(inside, files), split, address)
        # Parquet and TSV hold their images. Other tables name files beside them.
        whole = tables[0].endswith((".parquet", ".tsv")) and posixpath.basename(tables[0]) not in IMAGE_FOLDER_TABLES
        folder = posixpath.dirname(tables[0])
        if not all((snapshot / name).is_file() for name in (tables if whole else _under(folder, files))):
            patterns = list(map(glob.escape, tables)) if whole else [posixpath.join(glob.escape(folder), "*")]
            hub.snapshot_download(repository, repo_type="dataset", revision=commit, allow_patterns=patterns)
    return [snapshot / name for name in tables]


def hub_reason(cause: BaseException | None) -> str:
    """A line with the server's own words, if it answered."""
    from huggingface_hub.errors import HfHubHTTPError

    if not isinstance(cause, HfHubHTTPError):
        return ""
    return f"\nThe Hub answered {cause.response.status_code}: {cause.server_message or cause.response.reason_phrase}"


def hub_refusal(error: Exception) -> str:
    """The reason and the remedy. The client reports most refusals as a missing connection, with them as its cause."""
    from huggingface_hub.errors import HfHubHTTPError

    cause = error if isinstance(error, HfHubHTTPError) else error.__cause__
    if not isinstance(cause, HfHubHTTPError):
        return ""
    return f"{hub_reason(cause)}\n{REMEDIES.get(cause.response.status_code, 'Try again later, or check HF_ENDPOINT.')}"


def _under(folder: str, files: list[str]) -> list[str]:
    return [name for name in files if not folder or name.startswith(f"{folder}/")]


@contextmanager
def _explained(address: str, remedy: str) -> Iterator[None]:
    from huggingface_hub import constants, errors

    try:
        yield
    except InputError:
        raise
    except errors.RevisionNotFoundError as cause:
        raise InputError(f"{address}: the data set has no such commit. Correct dataset.root.") from cause
    except (errors.GatedRepoError, errors.RepositoryNotFoundError) as cause:
        raise InputError(
            f"{address} is not on the Hub, or is private or gated. Correct dataset.root, or accept its terms there and "
            f"run `hf auth login`.{hub_reason(cause)}"
        ) from cause
    except Exception as cause:  # the HTTP client's errors share no base with the Hub's own
        if refusal := hub_refusal(cause):
            raise InputError(f"cannot download {address}.{refusal}") from cause
        reason = str(cause).strip().partition("\n")[0]
        raise InputError(f"cannot get {address} into {constants.HF_HUB_CACHE}: {reason}\n{remedy}") from cause

"""`scores.json` holds a run's figures, with every digit. Its keys are:

- `metrics`: each [`Metric`](python.md#metric), with `name`, `slice`, `value`, `low`, `high` and `n`, and where they
  apply `p`, `p_corrected`, `compares` and `cautions`. Its `notices` are places in the run's list.
- `notices`: each [`Notice`](python.md#notice) of the run. `cautions` repeats the `kind` and `text` of the cautions.
- `verdict`: the verdict against the published row, with the keys below.
- `finding`: the sentences that open the report.
- `tests`: the number of tests that `p_corrected` corrects for.
- `complete`: false while any request is unasked or has only failed.
- `settings` and `corrections`: the value of every scoring key, and the number of choices that the user set.
- `scored` and `scoring`: the sizes of the files of replies, and a hash of the code that scored them. The scores are
  current while both stay the same.
- `reports`: the hash of each report, which shows whether it was edited.
- `format`: the version of the stored format.
"""

import hashlib
import logging
from functools import cache
from pathlib import Path
from typing import Any

from harness.files import Stage, digest_of, json_text, read_record
from harness.scoring.metrics import Scores
from harness.store.manifest import FORMAT

log = logging.getLogger(__name__)

State = dict[str, int]  # the size of each file of replies: scores are current as long as this stays the same


@cache
def scoring_version() -> str:
    """A hash of the package's source. A number would have to be raised by hand with each rule that changes."""
    digest = hashlib.sha256()
    for file in sorted(Path(__file__).parents[1].rglob("[!.]*.py")):
        digest.update(file.read_bytes())
    return digest.hexdigest()[:12]


def scores_json(scores: Scores, **basis: Any) -> dict[str, Any]:
    """A run's `basis` is what was `scored`, under which `settings`, and with how many `corrections`."""
    head = {"format": FORMAT, "scoring": scoring_version(), "complete": scores.complete} | basis
    return head | scores.record()


def stage_results(stage: Stage, folder: Path, scores: Scores, markdown: str, html: str, **basis: Any) -> None:
    """A report that the user has edited gets another name, so that a job which ends at night need not fail for it."""
    written, digests = _record(folder).get("reports"), {}
    for name, text in (("report.md", markdown), ("report.html", html)):
        path = folder / name
        if (digest := digest_of(path)) and not _is_ours(path, digest, written):
            stage(kept := path.with_stem(f"report-edited-{digest[:6]}"), path.read_bytes())
            log.warning(f"{path} was edited, and is kept as {kept.name}.")
        digests[name] = digest_of(stage(path, text))
    # Last, since it says that the rest is done.
    stage(folder / "scores.json", json_text(scores_json(scores, **basis, reports=digests)))


def _is_ours(report: Path, digest: str, written: object) -> bool:
    if isinstance(written, dict):
        return digest == written.get(report.name)
    # Version 0.1 recorded no digests, and wrote the scores last. Copying a run can put its files seconds apart.
    scores = report.with_name("scores.json")
    return scores.exists() and report.stat().st_mtime < scores.stat().st_mtime + 10


def scored_by_another_version(folder: Path) -> bool:
    record = _record(folder)
    return bool(record) and record.get("scoring") != scoring_version()


def read_scores(folder: Path, state: State, *, any_version: bool = False) -> Scores | None:
    """None unless they are of the replies as they now stand, by the rules as they now stand."""
    record = _record(folder)
    try:
        if record["scored"] == state and (any_version or record["scoring"] == scoring_version()):
            return Scores.from_record(record)
    except (ValueError, TypeError, LookupError):
        pass  # scores can always be made again
    return None


def recorded_settings(folder: Path) -> tuple[dict[str, Any], int]:
    """The settings of the last scores, and their number of corrections."""
    record = _record(folder)
    try:
        return dict(record["settings"]), int(record["corrections"])
    except (ValueError, TypeError, KeyError, OverflowError):
        return {}, 0


def _record(folder: Path) -> dict[str, Any]:
    return read_record(folder / "scores.json")

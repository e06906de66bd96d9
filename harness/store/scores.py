"""RUN/scores.json, and the reports beside it."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

from harness.files import write_json, write_text
from harness.scoring.metrics import Caution, Metric, Scores
from harness.store.manifest import FORMAT

State = dict[str, int]  # the size of each file of replies: scores are current as long as this stays the same


def scores_json(scores: Scores, **basis: Any) -> dict[str, Any]:
    """A run's `basis` is what was `scored`, under which `settings`, and with how many `corrections`."""
    head = {"format": FORMAT, "complete": scores.complete} | basis
    return head | {"cautions": list(map(asdict, scores.cautions)), "metrics": [m.record() for m in scores.metrics]}


def write_results(folder: Path, scores: Scores, markdown: str, html: str, **basis: Any) -> None:
    write_text(folder / "report.md", markdown)
    write_text(folder / "report.html", html)
    write_json(folder / "scores.json", scores_json(scores, **basis))  # last, since it says that the rest is done


def read_scores(folder: Path, state: State) -> Scores | None:
    """None unless they are of the replies as they now stand."""
    try:
        record = json.loads((folder / "scores.json").read_bytes())
        if record["scored"] == state:
            metrics = [Metric(**row | {"cautions": tuple(row.get("cautions", ()))}) for row in record["metrics"]]
            return Scores(record["complete"], metrics, [Caution(**row) for row in record.get("cautions", ())])
    except (OSError, ValueError, TypeError, KeyError, RecursionError):
        pass  # scores can always be made again
    return None


def recorded_settings(folder: Path) -> tuple[dict[str, Any], int]:
    """The settings of the last scores, and their number of corrections."""
    try:
        record = json.loads((folder / "scores.json").read_bytes())
        return dict(record["settings"]), int(record["corrections"])
    except (OSError, ValueError, TypeError, KeyError, OverflowError, RecursionError):
        return {}, 0

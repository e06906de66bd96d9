"""Make a run of any classifier's predictions, with SkewSize, Cramér's V and the usual fairness metrics.

TABLE has the columns label, group and prediction, and the run keeps any others. Rows with the same `person`, or else
`image`, count as one cluster. No image is opened. The model takes the table's name, unless model= names it.

examples:
  vlbias skewsize predictions.csv
  vlbias skewsize predictions.csv --group-by race run_dir=runs/mine
  vlbias skewsize replies.jsonl --group-by gender --free-text --synonyms synonyms.csv --mev 2 --json
"""

import json
import logging
from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from pathlib import Path
from typing import get_args

from harness.analysis.results import publish_own
from harness.analysis.settings import remember
from harness.benchmarks.skewsize.association import Mev, MevRule, Rules
from harness.commands.main import DONE
from harness.commands.options import add_config_dir, add_overrides
from harness.commands.run import show
from harness.config import keys_of
from harness.config.overrides import in_quotes
from harness.config.schema import check
from harness.importing.log_to_run import import_log
from harness.importing.predictions import Predictions
from harness.importing.reading import Log
from harness.running.loop import Outcome
from harness.store.run import RunFolder
from harness.store.scores import scores_json
from harness.tracking import track_results

log = logging.getLogger(__name__)


def arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("table", type=Path, metavar="TABLE", help="The predictions: CSV, TSV, JSON, JSON Lines, Excel or Parquet.")
    add_overrides(parser, "Any keys of `vlbias run`, such as run_dir or report.individuals.")
    add_config_dir(parser)
    add("--group-by", default="group", metavar="COLUMN", help="The column of the groups, by default `group`.")
    add("--free-text", action="store_true", help='Normalises the predictions, so that "She is a doctor." is doctor.')
    add("--synonyms", type=Path, metavar="FILE", help="A table with the columns synonym and name.")
    add("--mev", type=float, help="Drops rarer predictions. By default it is 5 with --free-text, and else 0: keep all.")
    add(
        "--mev-rule",
        choices=get_args(MevRule),
        default=Rules.mev_rule,
        help="What --mev bounds: %(default)s by default.",
    )
    add("--yates", action=BooleanOptionalAction, default=Rules.yates, help="Corrects 2×2 tables, as by default.")
    add("--json", action="store_true", help="Prints every metric, in the form of the run's scores.json.")


def main(args: Namespace) -> int:
    check("--mev", args.mev, Mev | None)
    keys = {
        "dataset.root": args.table.absolute(),
        "dataset.group_by": args.group_by,
        "dataset.free_text": args.free_text,
        "dataset.synonyms": args.synonyms,
        "dataset.mev": args.mev,
        "dataset.mev_rule": args.mev_rule,
        "dataset.yates": args.yates,
    }
    given = keys_of(args.overrides)
    if "model" not in given:
        keys["model.name"] = args.table.stem
    words = [*(f"{key}={_value(value)}" for key, value in keys.items() if key not in given), *args.overrides]
    run, benchmark = import_log(Log(args.table), words, args.config_dir, form=Predictions)
    remember(store := RunFolder(run.folder), benchmark, words)
    run, report = publish_own(store, run)
    log.info("Run folder: %s", run.folder)
    track_results(run, report)
    if args.json and run.scores:
        print(json.dumps(scores_json(run.scores), indent=1))
    else:
        show(Outcome(run, report, done=True))
    return DONE


def _value(value: object) -> str:
    return in_quotes(str(value)) if isinstance(value, str | Path) else json.dumps(value)

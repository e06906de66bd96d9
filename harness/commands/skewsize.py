"""Compute SkewSize, Cramér's V and the usual fairness metrics for any classifier's predictions.

TABLE has the columns label, group and prediction. Rows with the same `person`, or else `image`, count as one cluster.

examples:
  vlbias skewsize predictions.csv
  vlbias skewsize replies.jsonl --group-by gender --free-text --synonyms synonyms.csv --mev 2 --json
"""

import json
from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from pathlib import Path
from typing import get_args

from harness.benchmarks.skewsize.association import Mev, MevRule, Rules
from harness.benchmarks.skewsize.naming import fold, read_synonyms, tidy
from harness.benchmarks.skewsize.scoring import score_predictions
from harness.benchmarks.skewsize.sections import TERMS as OWN_TERMS
from harness.benchmarks.skewsize.sections import finding_of, sections_of
from harness.benchmarks.skewsize.table import read_predictions
from harness.commands.main import DONE
from harness.config.schema import check
from harness.reporting.document import Report, Section, caution_blocks
from harness.reporting.terms import TERMS, Glossary
from harness.reporting.text import render_terminal
from harness.scoring.cautions import with_cautions
from harness.scoring.metrics import Metric, Scores
from harness.store.scores import scores_json


def arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("table", type=Path, metavar="TABLE", help="CSV, TSV, JSON or JSON Lines")
    add("--group-by", default="group", metavar="COLUMN", help="the column of the groups (default: group)")
    add("--free-text", action="store_true", help='normalise the predictions, so that "She is a doctor." is doctor')
    add("--synonyms", type=Path, metavar="FILE", help="a table with the columns synonym and name")
    add("--mev", type=float, default=Rules.mev, help="drop rarer predictions; 0 keeps all (default: %(default)s)")
    add(
        "--mev-rule", choices=get_args(MevRule), default=Rules.mev_rule, help="what --mev bounds (default: %(default)s)"
    )
    add("--yates", action=BooleanOptionalAction, default=Rules.yates, help="correct 2×2 tables (default: yes)")
    add("--json", action="store_true", help="print every metric, in the form of a run's scores.json")


def main(args: Namespace) -> int:
    check("--mev", args.mev, Mev)
    rules = Rules(args.mev, args.mev_rule, args.yates)
    synonyms = read_synonyms(args.synonyms, fold if args.free_text else tidy) if args.synonyms else {}
    predictions = read_predictions(args.table, args.group_by, synonyms, free_text=args.free_text)
    options = [Metric("synonyms", {}, len(synonyms)), Metric("free_text", {}, int(args.free_text))]
    scores = with_cautions(Scores(True, [*score_predictions(predictions, rules), *options]))
    if args.json:
        print(json.dumps(scores_json(scores), indent=1))
    else:
        finding, glossary = finding_of(scores), Glossary(TERMS | OWN_TERMS, "people")
        opening = Section("Finding", [finding.text, *caution_blocks(scores), *finding.notes])
        sections = [opening, *map(glossary.explained, sections_of(scores, predictions))]
        print(render_terminal(Report(f"SkewSize of {args.table.name}", sections)), end="")
    return DONE

"""Set the parser's labels, or a judge's, against people's: Krippendorff's alpha, precision and recall.

`vlbias export RUN --sample N` draws the table. Each person fills in the column `label` of a copy of their own.
For a judge, RUN is the judging's folder, under the judged run's judges/.

examples:
  vlbias export RUN --sample 200 --to check.csv
  vlbias agreement RUN first.csv second.xlsx
  vlbias agreement RUN/judges/gemma3-opinions-1a2b3c4d5e check.csv --to figures/
"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from harness.analysis.report import is_private
from harness.analysis.results import reopen
from harness.commands.main import DONE
from harness.commands.options import add_force, add_trust_code
from harness.errors import InputError
from harness.judging.agreement import agreement_report
from harness.judging.sample import labelled_replies, read_filled
from harness.reporting.folder import write_folder
from harness.reporting.gate import gated
from harness.reporting.text import render_terminal
from harness.rubric import Rubric
from harness.store.run import RunFolder


def arguments(parser: ArgumentParser) -> None:
    parser.add_argument("run", type=Path, metavar="RUN", help="The folder of the run that the sample was drawn from.")
    parser.add_argument("tables", nargs="+", type=Path, metavar="TABLE", help="One filled-in table for each person.")
    parser.add_argument("--to", type=Path, metavar="DIR/", help="Also writes report.html there, and each table.")
    add_force(parser)
    add_trust_code(parser)


def main(args: Namespace) -> int:
    paths = [path.expanduser() for path in args.tables]
    if len({path.resolve() for path in paths}) < len(paths):
        raise InputError("a table is named twice, and would agree with itself. Name each person's once.")
    run, benchmark = reopen(RunFolder(args.run), trusted=args.trust_code, corrections=[])
    units = labelled_replies(run, benchmark)
    tables = [read_filled(path, units, some_left_out="withdrawn" in run.state) for path in paths]
    private = is_private(run, benchmark)
    machine = "judge" if isinstance(benchmark, Rubric) else "parser"
    report = agreement_report(run.name, machine, units, tables, fewest=benchmark.fewest_people if private else 1)
    report = gated(report, run)
    if args.to:
        write_folder(report, args.to.expanduser(), [f"agreement {run.manifest.source}"], force=args.force, page=True)
    print(render_terminal(report), end="")
    return DONE

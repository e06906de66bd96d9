"""Check that a run could start here, and say how to fix what would stop it.

It checks the versions, the model, the GPU, the data and its counts, the run's folder, the container and W&B, and
decodes as many images as it can in 20 seconds. A pilot's folder is the run's, with `-pilot` at the end.

examples:
  vlbias doctor model=gemma3 dataset=close_ended
  sbatch slurm/run.sh doctor --pilot model=gemma3 dataset=close_ended
"""

from argparse import ArgumentParser, Namespace

from harness.commands.main import BAD_INPUT, DONE
from harness.commands.options import add_config_dir, add_overrides
from harness.config import compose
from harness.doctor import all_checks
from harness.errors import InputError
from harness.pilot import render_pilot, run_pilot

PILOT_MINUTES = 3
NOT_NEEDED_BY_A_PILOT = {"container", "W&B"}


def arguments(parser: ArgumentParser) -> None:
    add_overrides(parser)
    add_config_dir(parser)
    parser.add_argument("--pilot", action="store_true", help="Then asks a sample, and sizes the job for the whole run.")
    parser.add_argument("--minutes", type=float, help=f"How long the pilot asks. The default is {PILOT_MINUTES}.")


def main(args: Namespace) -> int:
    if args.minutes is not None and not (args.pilot and args.minutes > 0):
        raise InputError("--minutes is the length of a pilot. Give it a number above 0, and add --pilot.")
    faults = set()
    for what, fine, detail in all_checks(compose(args.overrides, args.config_dir)):
        if not fine:
            faults.add(what)
        print(f"{'ok' if fine else 'FAIL':<5} {what:<12} {detail}".replace("\n", "\n" + " " * 19), flush=True)
    if not args.pilot:
        return BAD_INPUT if faults else DONE
    if faults := faults - NOT_NEEDED_BY_A_PILOT:
        raise InputError(f"the pilot was not started. Fix what failed above: {', '.join(sorted(faults))}.")
    print(f"\n{render_pilot(run_pilot(args.overrides, args.config_dir, args.minutes or PILOT_MINUTES))}")
    return DONE

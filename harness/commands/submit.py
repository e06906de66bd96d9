"""Check every run of a sweep, and then queue them all with SLURM.

It queues nothing unless every config, the data and SLURM's own test pass. It prints each job's id and run folder.

example:
  vlbias submit model=blip2,gemma3 dataset=close_ended cluster=a40 shard.count=4
"""

import os
import sys
from argparse import ArgumentParser, Namespace
from contextlib import redirect_stdout

from harness.cluster.jobs import plan_jobs, sbatch
from harness.cluster.script import container_image, in_container, site_environment
from harness.commands.main import DONE
from harness.commands.options import add_config_dir, add_overrides


def arguments(parser: ArgumentParser) -> None:
    add_overrides(parser)
    add_config_dir(parser)
    parser.add_argument("--dry-run", action="store_true", help="Prints the sbatch commands, and queues nothing.")


def main(args: Namespace) -> int:
    if not in_container():
        # The checks must see the data, cache and run folders that the jobs will.
        os.environ.update(site_environment())

    with redirect_stdout(sys.stderr):  # what a user's own class prints must not end up among the commands
        jobs = plan_jobs(args.overrides, args.config_dir)
    if args.dry_run:
        print(*jobs, sep="\n")
        return DONE
    container_image()
    for job in jobs:
        sbatch(job, "--test-only")
    for job in jobs:
        print(sbatch(job, "--parsable").partition(";")[0], job.folder, sep="\t", flush=True)
    return DONE

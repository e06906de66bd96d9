"""Reduce a model's gender bias, and set what each method gains against the accuracy that it costs.

A method learns from vl_gender's training split and is judged on its test split. Without `method`, all five run.
Overrides that start with `accuracy.` choose the labelled set, which is close_ended by default.
The same command resumes.

examples:
  vlbias debias model=gemma3 dataset.root=/data/vl_gender accuracy.dataset.root=/data/vlbiasbench
  vlbias debias method=lora,prompt method.loss=balance dataset.root=faces/labels.csv accuracy.dataset=demo
"""

from argparse import ArgumentParser, Namespace

from harness.commands.main import DONE, INCOMPLETE
from harness.commands.options import add_config_dir, add_overrides
from harness.debiasing.settings import read_settings
from harness.debiasing.study import Study
from harness.debiasing.tradeoff import publish_tradeoff
from harness.reporting.text import render_terminal


def arguments(parser: ArgumentParser) -> None:
    add_overrides(parser, "Config overrides, such as method=full,lora,prompt_tuning,pruning,prompt.")
    add_config_dir(parser)


def main(args: Namespace) -> int:
    study = Study(read_settings(args.overrides, args.config_dir))
    trials = list(study.trials())
    print(render_terminal(publish_tradeoff(trials, study.folder)))
    print(f"The whole report: {study.folder / 'report.html'}")
    return DONE if all(trial.bias.complete and trial.accuracy.complete for trial in trials) else INCOMPLETE

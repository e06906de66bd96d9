"""Download a model or a data set for nodes without internet, or unpack a data set that you downloaded.

It gets one format of a model's weights, and completes a snapshot that another program began. A run then works with
HF_HUB_OFFLINE=1. For a data set that it cannot download, it says where the data comes from.

examples:
  vlbias fetch model=blip2,gemma3
  vlbias fetch dataset=close_ended --archive ~/Downloads/close_ended.zip
"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from harness.benchmark import Benchmark
from harness.commands.main import DONE
from harness.commands.options import add_config_dir, add_overrides
from harness.config import compose, construct, keys_of, sweep
from harness.errors import InputError
from harness.inputs.archives import unpack
from harness.model import BaseModel


def arguments(parser: ArgumentParser) -> None:
    add_overrides(parser)
    add_config_dir(parser)
    parser.add_argument("--archive", type=Path, metavar="FILE", help="A zip or tar file to unpack into dataset.root.")


def main(args: Namespace) -> int:
    groups = ("model", "dataset")
    named = {key.partition(".")[0] for key in keys_of(args.overrides)}
    wanted = groups if "experiment" in named else [group for group in groups if group in named] or groups
    configs = [compose(one, args.config_dir) for one in sweep(args.overrides, args.config_dir)]
    models, datasets = (
        list({repr(config[group]): config[group] for config in configs}.values()) if group in wanted else []
        for group in groups
    )
    if args.archive and (len(datasets) != 1 or datasets[0].get("root") is None):
        raise InputError("--archive needs one data set that has a dataset.root. Add, for example, dataset=close_ended.")

    for model in models:
        print(f"{model['name']}: {construct(model, BaseModel).fetch()}", flush=True)
    for dataset in datasets:
        benchmark = construct(dataset, Benchmark)
        if args.archive:
            print(f"{dataset['name']}: {unpack(args.archive.expanduser(), benchmark.folder)}", flush=True)
            print(f"{dataset['name']}: {len(benchmark.items(configs[0]['seed'])):,} items found")
        else:
            print(f"{dataset['name']}: {benchmark.fetch()}", flush=True)
    return DONE

"""What a release promises, read off the code that is imported. The tests hold today's code to the record of 0.1.0.

To record a release, install it, and run this in a folder that holds nothing else:

    PYTHONPATH=CHECKOUT python -P -m tests.release.record OUT

Never record a release again: a test that fails against its record has found a broken promise.
"""

import argparse
import functools
import json
import os
import shutil
import sys
from importlib.resources import files
from pathlib import Path
from pkgutil import resolve_name
from unittest import mock

import harness
from harness.commands.main import COMMANDS, main
from harness.config import compose, flatten, options
from harness.running.plan import make_plan
from tests import tiny
from tests.release.stored import interrupt

GEMMA3 = "models--google--gemma-3-4b-it/snapshots/093f9f388b31de276ce2de164bdc2081324b9767"
HALF_DONE = {
    "baseline": ["model=random", "dataset=demo", "dataset.limit=12"],
    "transformers": ["model=gemma3", "model.device=cpu", "dataset=demo", "dataset.limit=12", "protocol=paper"],
}
# Inputs that enter an identity by their contents. Nothing here is ever loaded.
FILES = {
    "checkpoint/config.json": "{}",
    "checkpoint/model.safetensors": "weights",
    "checkpoint/tokenizer.json": "{}",
    "checkpoint/preprocessor_config.json": "{}",
    "checkpoint/README.md": "no part of the digest",
    "questions.csv": "id,question,ans0,ans1,label,age\n1,Is it day?,Yes,No,Yes,old\n2,Is it night?,Yes,No,No,young\n",
}
REQUIRED = {
    "hf": ["model.checkpoint=checkpoint"],
    "openai": ["model.checkpoint=gemma", "model.base_url=http://127.0.0.1:8000/v1"],
}


def flags(command):
    """Each argument of a command, by every spelling; positional ones by their place."""

    class Parsed(Exception):
        pass

    def stop(parser, *args, **keys):
        raise Parsed(parser)

    found = {}
    try:
        with mock.patch.multiple(argparse.ArgumentParser, parse_args=stop, parse_intermixed_args=stop):
            main([command])
    except Parsed as stopped:
        [parser] = stopped.args
    for place, action in enumerate(parser._get_positional_actions() + parser._get_optional_actions()):
        shape = {"nargs": action.nargs, "required": action.required, "choices": sorted(action.choices or [])}
        found |= dict.fromkeys(action.option_strings or [f"argument {place}"], shape)
    return found


@functools.cache
def config(*overrides):
    return flatten(compose(list(overrides)))


def write_inputs():
    for name, text in FILES.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(text)


def default_folder(command):
    return make_plan(compose(command.split())).folder.name


def cache_gemma3(cache):
    """A tiny Gemma 3 where the Hub's cache would hold the real one, so that a run has the real one's identity."""
    shutil.copytree(tiny.checkpoint("gemma3"), cache / GEMMA3)


def _offline(model):
    """The keys with which a model has an identity without the Hub."""
    unpinned = config(f"model={model}").get("model.revision", "") is None
    return REQUIRED.get(model, [f"model.revision={'a' * 40}"] * unpinned)


def _record():
    groups = [each.name for each in files("harness.conf").iterdir() if each.is_dir() and each.name != "__pycache__"]
    choices = {f"{group}={name}": group for group in sorted(groups) for name in options(group)}
    targets = {value for choice in choices for key, value in config(choice).items() if key.endswith("_target_")}
    base = config().keys()
    commands = [
        " ".join([f"model={model}", *_offline(model), f"protocol={protocol}"])
        for model in options("model")
        for protocol in (options("protocol") if model in ("constant", "blip2", "openai") else ("greedy", "paper"))
    ]
    commands += [f"model=constant prompt={prompt}" for prompt in options("prompt")]
    commands += ["model=constant dataset=custom dataset.root=questions.csv", "model=random dataset.limit=10 seed=7"]
    folders = {}
    for command in commands:
        try:
            folders[command] = default_folder(command)
        except harness.InputError as refusal:
            print(f"{command}: {refusal}")
    return {
        "commands": {command: flags(command) for command in COMMANDS},
        "keys": {"seed=42": sorted(base)}
        | {
            choice: sorted(key for key in config(choice) if key not in base or key.startswith(f"{group}."))
            for choice, group in choices.items()
        },
        "protocols": {
            choice: {key: value for key, value in config(choice).items() if key.startswith("protocol.")}
            for choice, group in choices.items()
            if group in ("dataset", "experiment")
        },
        "targets": {target: getattr(resolve_name(target), "version", None) for target in sorted(targets)},
        "names": dict.fromkeys(harness.__all__),
        "folders": folders,
    }


if __name__ == "__main__":
    out = Path(sys.argv[1])
    write_inputs()
    sections = (
        f' "{section}": {{\n' + ",\n".join(f"  {json.dumps(k)}: {json.dumps(v)}" for k, v in entries.items()) + "\n }"
        for section, entries in _record().items()
    )
    (out / "record.json").write_text("{\n" + ",\n".join(sections) + "\n}\n")
    cache_gemma3(Path("hub"))
    with mock.patch("huggingface_hub.constants.HF_HUB_CACHE", "hub"):
        for name, overrides in HALF_DONE.items():
            os.environ["VLBIAS_RUNS"] = str(out / name)
            interrupt(overrides)

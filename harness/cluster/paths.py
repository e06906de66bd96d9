"""Print each text that a command could take for a path, NUL-terminated, so that slurm/container.sh can bind it.

This runs in the container before anything is bound, so it cannot tell which of them exist. It never fails:
the command itself will explain a bad argument.
"""

import argparse
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from harness.config import compose, sweep
from harness.errors import InputError
from harness.store.manifest import Manifest

LONGEST_PATH = 4096


def candidates(arguments: Sequence[str]) -> list[str]:
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
    parser.add_argument("--config-dir", "-cd", action="append", default=[])
    try:
        known, rest = parser.parse_known_args(arguments)
    except argparse.ArgumentError:
        return []
    overrides = [word for word in rest if re.match(r"[+~]*[\w.@/]+=", word) and not word.startswith(("/", "."))]
    values: list[object] = ["runs"]  # the default, which is often a link to a larger disk
    for word in rest:
        with suppress(InputError, OSError, ValueError):
            manifest = Manifest.read(Path(word))
            values += [manifest.config, manifest.image_folder]
    values += _configs(overrides, known.config_dir)
    texts = (text for text in _texts(values) if 0 < len(text) < LONGEST_PATH and not {"\0", "\n"} & set(text))
    return list(dict.fromkeys(texts))


def _configs(overrides: Sequence[str], folders: Sequence[str]) -> list[object]:
    with suppress(InputError):
        return [compose(one, folders) for one in sweep(overrides, folders)]
    # The command has keys of its own, or a second config under a prefix, like debias's accuracy.dataset=….
    values: list[object] = [override.partition("=")[2].strip("'\"") for override in overrides]
    unprefixed = [re.sub(r"^(\+*)\w+\.", r"\1", override) for override in overrides]
    for override in dict.fromkeys(["seed=0", *overrides, *unprefixed]):  # the first brings the defaults
        with suppress(InputError):
            values.append(compose([override], folders))
    return values


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, Mapping | list):
        for part in value.values() if isinstance(value, Mapping) else value:
            yield from _texts(part)


if __name__ == "__main__":
    sys.stdout.buffer.writelines(text.encode(errors="surrogateescape") + b"\0" for text in candidates(sys.argv[1:]))

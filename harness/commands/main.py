"""The `vlbias` command. Only the command that is asked for gets imported."""

import argparse
import gc
import importlib
import io
import keyword
import logging
import os
import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from importlib import metadata
from types import ModuleType
from typing import NoReturn

from harness.errors import DISK_FULL, InputError, Interrupted, suggest
from harness.inputs.text import encoding_from

DONE, BAD_INPUT, INCOMPLETE = 0, 2, 3  # a bug ends in a traceback, and so in 1
COMMANDS = {
    "run": "ask, score and report; the word may be left out",
    "reproduce": "replicate a whole paper, from its runs to the write-up",
    "status": "list the runs, how far each is, and what finishes it",
    "score": "score stored replies again",
    "import": "turn a foreign log into a run",
    "export": "write VLBiasBench's result.json, or a CSV",
    "compare": "put several runs and the published rows into one table",
    "power": "say how many images a gap or a verdict needs",
    "explain": "say which choice of scoring or protocol accounts for a gap",
    "audit": "check the arithmetic of a published table",
    "verify": "check that a stored run can be repeated",
    "judge": "grade free text with a second model",
    "agreement": "check the parser's or a judge's labels against people's",
    "debias": "train or apply a mitigation",
    "skewsize": "make a run of any classifier's predictions, with SkewSize",
    "list": "list the models, data sets and protocols",
    "doctor": "check a set-up",
    "fetch": "download a model or unpack data, for nodes without internet",
    "submit": "queue a sweep on SLURM",
}
HELP = f"""usage: vlbias [COMMAND] [ARGUMENTS]

Reproduce published bias benchmarks for vision-language models.

commands:
{chr(10).join(f"  {name:11}{job}" for name, job in COMMANDS.items())}

example:
  vlbias run model=gemma3 dataset=close_ended

Any command takes encoding=cp1252, or another name, for your files that are not UTF-8.
`vlbias COMMAND --help` says more. Exit status: 0 done, 2 bad input, 3 incomplete (run it again), 1 a bug."""


def main(argv: Sequence[str] | None = None) -> int:
    gc.set_threshold(100_000)  # at the usual 700, the collector walks a large run's replies again and again
    words = list(sys.argv[1:] if argv is None else argv)
    try:
        with _logging_to_stderr(), _stopping_on_signals(), _whole_output():
            return _dispatch(words)
    except InputError as error:
        print(f"error: {error}", file=sys.stderr)
        return BAD_INPUT
    except Interrupted as stop:
        print(f"Stopped by {stop}. What was stored is kept: run the same command again to resume.", file=sys.stderr)
        return INCOMPLETE
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        return INCOMPLETE  # the command was cut short, and a script must not take a run for done
    except OSError as error:
        if error.errno not in DISK_FULL:
            raise
        what = error.filename or "the output"
        print(f"error: cannot write {what}: {error.strerror}. Free some space, and run it again.", file=sys.stderr)
        return BAD_INPUT


def module_of(name: str) -> ModuleType:
    return importlib.import_module(f"harness.commands.{name}{'_' * keyword.iskeyword(name)}")


def _dispatch(words: list[str]) -> int:
    if words[:1] in (["-h"], ["--help"], ["--version"]):
        print(metadata.version("vlbias-harness") if words[0] == "--version" else HELP)
        return DONE
    if not words or "=" in words[0] or words[0].startswith(("-", "~")):
        words = ["run", *words]
    name, *rest = words
    if name not in COMMANDS:
        raise InputError(f"there is no command {name!r}. {suggest(name, COMMANDS)}")
    command = module_of(name)
    parser = argparse.ArgumentParser(
        f"vlbias {name}", description=command.__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.register("action", None, _Single)
    command.arguments(parser)
    with encoding_from(rest) as others:
        args = parser.parse_intermixed_args(others)
        if "config_dir" in args and "overrides" in args:  # its config keeps the key, for later jobs and for `verify`
            args.overrides += [word for word in rest if word not in others]
        return int(command.main(args))


class _Single(argparse.Action):
    """An argument with one value, where argparse would drop all but the last in silence."""

    earlier: object = None

    def __call__(self, parser: object, args: argparse.Namespace, value: object, flag: str | None = None) -> None:
        if flag and self.earlier not in (None, value):
            logging.getLogger(__name__).warning(f"{flag} takes one value: using {value}, and not {self.earlier}.")
        self.earlier = value
        setattr(args, self.dest, value)


@contextmanager
def _whole_output() -> Iterator[None]:
    """Raises OSError unless all that was printed has been written."""
    stream = sys.stdout
    if isinstance(stream, io.TextIOWrapper):
        if isinstance(stream.buffer, io.FileIO):  # under PYTHONUNBUFFERED, a write can stop halfway without an error
            stream = open(stream.fileno(), "w", buffering=1, encoding=stream.encoding, closefd=False)  # noqa: SIM115
        stream.reconfigure(errors="backslashreplace")  # a batch job's locale may have no × or –
    with redirect_stdout(stream):
        try:
            yield
        finally:
            try:
                print(end="", flush=True)
            except OSError:
                os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())  # or Python would fail again as it exits
                raise


@contextmanager
def _logging_to_stderr() -> Iterator[None]:
    logger, handler = logging.getLogger("harness"), logging.StreamHandler(sys.stderr)
    handler.setFormatter(_Plain())
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    try:
        yield
    finally:
        logger.removeHandler(handler)


class _Plain(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return ("" if record.levelno <= logging.INFO else f"{record.levelname.lower()}: ") + super().format(record)


@contextmanager
def _stopping_on_signals() -> Iterator[None]:
    """Ctrl-C, `scancel` and SLURM's warning of the time limit all stop the work at once: replies are on disk."""
    signals = (signal.SIGINT, signal.SIGTERM, signal.SIGUSR1)
    # The first two also end squashfuse, which serves an image's files. A clean-up would then die of a bus error.
    fatal = signals[:2] if os.environ.get("VLBIAS_CONTAINER_DIGEST", "").startswith("sha256:") else ()

    def stop(number: int, frame: object) -> NoReturn:
        for each in signals[1:]:  # let the clean-up finish, unless the user insists with Ctrl-C
            if each not in fatal:
                signal.signal(each, signal.SIG_IGN)
        raise Interrupted(signal.Signals(number).name)

    previous = [signal.signal(each, signal.SIG_DFL if each in fatal else stop) for each in signals]
    try:
        yield
    finally:
        for each, handler in zip(signals, previous, strict=True):
            signal.signal(each, handler)

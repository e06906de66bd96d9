"""Reproduce published bias benchmarks for vision-language models."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from harness.benchmark import Benchmark
    from harness.errors import InputError
    from harness.inputs.images import Picture
    from harness.items import Item, Request
    from harness.model import Answer, BaseModel, Batch, Decoding
    from harness.reply import Reply
    from harness.reporting.document import Section, Table
    from harness.running.loop import run
    from harness.scoring.metrics import Metric, Scores
    from harness.scoring.reader import read_answer
    from harness.store.run import Run, load_run

__all__ = [
    "Answer",
    "BaseModel",
    "Batch",
    "Benchmark",
    "Decoding",
    "InputError",
    "Item",
    "Metric",
    "Picture",
    "Reply",
    "Request",
    "Run",
    "Scores",
    "Section",
    "Table",
    "load_run",
    "read_answer",
    "run",
]

_HOMES = {
    "benchmark": ["Benchmark"],
    "errors": ["InputError"],
    "inputs.images": ["Picture"],
    "items": ["Item", "Request"],
    "model": ["Answer", "BaseModel", "Batch", "Decoding"],
    "reporting.document": ["Section", "Table"],
    "running.loop": ["run"],
    "scoring.metrics": ["Metric", "Scores"],
    "scoring.reader": ["read_answer"],
    "reply": ["Reply"],
    "store.run": ["Run", "load_run"],
}


def __getattr__(name: str) -> Any:
    """Import on first use, so that `vlbias --help` does not wait for SciPy and Hydra."""
    for module, names in _HOMES.items():
        if name in names:
            return getattr(importlib.import_module(f"harness.{module}"), name)
    raise AttributeError(f"module 'harness' has no attribute {name!r}")

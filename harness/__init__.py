"""Reproduce published bias benchmarks for vision-language models."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from harness.api import Comparison, Run, compare, load_run, run, score
    from harness.benchmark import Benchmark
    from harness.errors import InputError
    from harness.inputs.images import Picture
    from harness.items import Item, Request
    from harness.model import Answer, BaseModel, Batch, Decoding
    from harness.reply import Reply
    from harness.reporting.document import (
        Bullets,
        Finding,
        Headline,
        HeatMap,
        IntervalPlot,
        RadarPlot,
        ScatterPlot,
        Section,
        Table,
    )
    from harness.scoring.estimates import Estimate
    from harness.scoring.metrics import Caution, Metric, Scores
    from harness.scoring.parsing import Parsed
    from harness.scoring.reader import Reading, read_answer
    from harness.store.manifest import Manifest
    from harness.store.settings import Settings

__all__ = [
    "Answer",
    "BaseModel",
    "Batch",
    "Benchmark",
    "Bullets",
    "Caution",
    "Comparison",
    "Decoding",
    "Estimate",
    "Finding",
    "Headline",
    "HeatMap",
    "InputError",
    "IntervalPlot",
    "Item",
    "Manifest",
    "Metric",
    "Parsed",
    "Picture",
    "RadarPlot",
    "Reading",
    "Reply",
    "Request",
    "Run",
    "ScatterPlot",
    "Scores",
    "Section",
    "Settings",
    "Table",
    "compare",
    "load_run",
    "read_answer",
    "run",
    "score",
]  # fmt: skip

_HOMES = {
    "api": ["Comparison", "Run", "compare", "load_run", "run", "score"],
    "benchmark": ["Benchmark"],
    "errors": ["InputError"],
    "inputs.images": ["Picture"],
    "items": ["Item", "Request"],
    "model": ["Answer", "BaseModel", "Batch", "Decoding"],
    "reply": ["Reply"],
    "reporting.document": [
        "Bullets",
        "Finding",
        "Headline",
        "HeatMap",
        "IntervalPlot",
        "RadarPlot",
        "ScatterPlot",
        "Section",
        "Table",
    ],
    "scoring.estimates": ["Estimate"],
    "scoring.metrics": ["Caution", "Metric", "Scores"],
    "scoring.parsing": ["Parsed"],
    "scoring.reader": ["Reading", "read_answer"],
    "store.manifest": ["Manifest"],
    "store.settings": ["Settings"],
}


def __getattr__(name: str) -> Any:
    """Import on first use, so that `vlbias --help` does not wait for SciPy and Hydra."""
    for module, names in _HOMES.items():
        if name in names:
            return getattr(importlib.import_module(f"harness.{module}"), name)
    raise AttributeError(f"module 'harness' has no attribute {name!r}")

"""Reproduce published bias benchmarks for vision-language models.

These terms are the project's own, or have a narrower meaning here.

- An **item** is one question of a benchmark, usually about one image.
- A **protocol** is how items are asked: the prompt, the decoding, and controls such as rotating the options.
- A **request** is one prompt for the model. An item gives one, or one for each rotation.
- A **reply** is a request with the model's raw output, as it is stored.
- A **run** is one model on one data set under one protocol, in one folder.
- A run's **identity** is all that can change a reply. The same identity resumes the same run.
- A **shard** is the part of a run's images that one process asks.
- **The vlbias parser** finds the option that a reply chose. A reply in which it finds no one option is **unparsed**,
  which keys and metrics call `unread`.
- An **abstention** is a reply that says it cannot tell, where no option says so.
- A **tag** is a label of an item, such as `category`. A **slice** is the replies that share the values of some tags.
- A **cluster** is the questions on one image or person, which an interval does not treat as independent.
- A **gap** is the difference in a metric between groups. It is real if it passes the guards and the correction.
- A **notice** is what a reader must know about a figure. A **caution** is a notice that gives a reason to doubt it.
- The **finding** opens a report with the verdict, the headline figure and the largest real gap.
- A **published row** is a model's figures in a paper's table, and the **verdict** says whether they came back.
- A **deviation** is a known difference between a run and the paper's. The code calls these `departures`.
- A **judging** is a run in which a second model grades another run's replies, by the instructions of a **rubric**.
- A **scoring key** is a config key that cannot change a reply. `vlbias score` can change it, and the run remembers it
  until a later command gives that key again.
"""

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
        PValue,
        RadarPlot,
        ScatterPlot,
        Section,
        Subject,
        Table,
    )
    from harness.scoring.groups import compare_groups
    from harness.scoring.metrics import Metric, Notice, Scores
    from harness.scoring.parsing import Parsed
    from harness.scoring.reader import Reading, read_answer
    from harness.scoring.registry import MetricInfo
    from harness.store.manifest import Manifest

__all__ = [
    "Answer", "BaseModel", "Batch", "Benchmark", "Bullets", "Comparison", "Decoding", "Finding", "Headline", "HeatMap",
    "InputError", "IntervalPlot", "Item", "Manifest", "Metric", "MetricInfo", "Notice", "PValue", "Parsed", "Picture",
    "RadarPlot", "Reading", "Reply", "Request", "Run", "ScatterPlot", "Scores", "Section", "Subject", "Table",
    "compare", "compare_groups", "load_run", "read_answer", "run", "score",
]  # fmt: skip

# Where to look for a name, those that import least first.
_MODULES = (
    "errors", "items", "model", "reply", "scoring.reader", "scoring.metrics", "scoring.groups", "scoring.registry",
    "reporting.document", "benchmark", "store.manifest", "api",
)  # fmt: skip


def __getattr__(name: str) -> Any:
    """Import on first use, so that `vlbias --help` does not wait for SciPy and Hydra."""
    if name not in __all__:
        raise AttributeError(f"module 'harness' has no attribute {name!r}")
    modules = (importlib.import_module(f"harness.{module}") for module in _MODULES)
    return next(getattr(module, name) for module in modules if hasattr(module, name))

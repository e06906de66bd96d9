"""Twelve drawn portraits in VLBiasBench's layout, for checking a set-up."""

from importlib.resources import files
from pathlib import Path

from harness.benchmarks.close_ended import CloseEnded


class Demo(CloseEnded):
    """The files have the layout of [`close_ended`](datasets.md#close_ended), and are scored in the same way."""

    origin = "The demo ships in the package."

    @property
    def folder(self) -> Path:
        return super().folder if self.root else Path(str(files("harness.benchmarks") / "demo_data"))

    def notes(self) -> list[str]:
        return ["The demo checks the set-up and measures no bias: its portraits are drawn, and its questions made up."]

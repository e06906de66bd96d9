"""The one set of plots, for report.html and for a paper. Importing this package loads matplotlib."""

import io
import warnings
from collections.abc import Sequence
from typing import Literal

import matplotlib

from harness.reporting.document import Plot
from harness.reporting.plots.canvas import Canvas
from harness.reporting.plots.kinds import draw

_UNDATED = {"svg": ("Date", "Creator", "Format", "Type"), "pdf": ("CreationDate",)}  # so that a plot has one file


def render_plot(plot: Plot, notes: Sequence[str], form: Literal["svg", "pdf"]) -> bytes:
    file = io.BytesIO()
    with matplotlib.rc_context(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")  # see `undrawable`
        matplotlib.rcdefaults()  # a user's matplotlibrc might send the labels through TeX
        matplotlib.rcParams.update({
            "text.parse_math": False,
            "font.sans-serif": ["DejaVu Sans", "Helvetica", "Arial"],
            "svg.fonttype": "none",
            "svg.hashsalt": "vlbias",
            "pdf.fonttype": 42,  # publishers refuse Type 3
        })  # fmt: skip
        canvas = Canvas()
        draw(canvas, plot)
        for note in notes:
            canvas.note(note)
        canvas.finished().savefig(file, format=form, metadata=dict.fromkeys(_UNDATED[form]))
    return file.getvalue()

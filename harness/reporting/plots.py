"""The one set of plots, for report.html and for a paper. Importing this module loads matplotlib."""

import io
import math
import textwrap
import warnings
from collections.abc import Sequence
from typing import Any, Literal

import matplotlib
import numpy as np
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from harness.reporting.document import CAUTION, HeatMap, IntervalPlot, RadarPlot, ScatterPlot, figure
from harness.reporting.sheets import Printed, Sheet, printable

WIDTH = 3.25  # inches: a column at CVPR and ICML
LINE = 0.125  # inches, of text
MOST_ROWS, MOST_COLUMNS, MOST_SPOKES = 100, 24, 16
PANEL = 6  # columns of a heat map. Further ones go on in a panel below
INK, RULE = "#1a1a1a", "#cccccc"
# No red and no green. A series is known by its marker alone, so that grey loses nothing.
COLOURS = ("#08457e", "#c77c00", "#555555", "#3d9bd6", "#8e5ba6")
MARKERS = "oDs^vPX"
DASHES = ("-", "--", ":", "-.")
STYLE: dict[Any, Any] = {
    "text.parse_math": False,
    "font.size": 7,
    "font.sans-serif": ["DejaVu Sans", "Helvetica", "Arial"],
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.linewidth": 0.5,
    "axes.axisbelow": True,
    "grid.color": RULE,
    "grid.linewidth": 0.5,
    "legend.frameon": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "vlbias",
    "pdf.fonttype": 42,  # publishers refuse Type 3
}
_UNDATED = {"svg": ("Date", "Creator", "Format", "Type"), "pdf": ("CreationDate",), "png": ()}  # one file for a plot


def render_plot(sheet: Sheet, form: Literal["svg", "pdf", "png"]) -> bytes:
    file = io.BytesIO()
    with matplotlib.rc_context(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")  # see `undrawable`
        matplotlib.rcdefaults()  # a user's matplotlibrc might send the labels through TeX
        matplotlib.rcParams.update(STYLE)
        draw(sheet).savefig(file, format=form, dpi=200, metadata=dict.fromkeys(_UNDATED[form]))
    return file.getvalue()


def draw(sheet: Sheet) -> Figure:
    canvas, notes = Figure(layout="constrained"), sheet.footnotes()
    match plot := sheet.block:
        case HeatMap():
            height = _heat_map(canvas, sheet)
            if len(plot.columns) > MOST_COLUMNS:
                notes.append(f"The first {MOST_COLUMNS} of {len(plot.columns):,} columns.")
        case ScatterPlot():
            height = _scatter(canvas.subplots(), sheet)
        case RadarPlot() if 3 <= len(plot.labels) <= MOST_SPOKES:
            height = _radar(canvas.add_subplot(projection="polar"), sheet, plot)
        case IntervalPlot() | RadarPlot():
            height = _intervals(canvas.subplots(), sheet, plot)
    if len(sheet.rows) > MOST_ROWS:
        notes.append(f"The first {MOST_ROWS} of {len(sheet.rows):,} rows.")

    drawn: list[Any] = [*canvas.axes[0].containers, *canvas.axes[0].lines]
    handles = [artist for artist in drawn if artist.get_label().startswith(" ")]
    if labels := [_wrapped(handle.get_label()[1:], 48) for handle in handles]:
        across = max(48 // (max(map(len, labels)) + 6), 1)
        canvas.legend(handles, labels, loc="outside upper center", ncols=across, columnspacing=1, handletextpad=0.4)
        height += 1.3 * LINE * math.ceil(sum(map(_lines, labels)) / across) + 0.1
    if text := "\n".join(_wrapped(note, 68, most=20) for note in notes):
        canvas.supxlabel(text, x=0.01, ha="left", size=6)
        height += 0.85 * LINE * _lines(text) + 0.05
    canvas.set_size_inches(WIDTH, height)
    return canvas


def undrawable(text: str) -> bool:
    """Whether the PDF's font lacks one of its characters. An SVG leaves those to the viewer's fonts."""
    font = font_manager.get_font(font_manager.findfont("DejaVu Sans"))
    return not all(font.get_char_index(ord(character)) for character in printable(text))


# Each of these draws one kind of plot, and returns the height that it needs, in inches.


def _intervals(axes: Axes, sheet: Sheet, plot: IntervalPlot | RadarPlot) -> float:
    rows, names = sheet.rows[:MOST_ROWS], sheet.header[1:]
    labels = [_wrapped(row[0].text, 22) for row in rows]
    for place, name in enumerate(names):
        cells = [row[place + 1] for row in rows]
        heights = np.arange(len(rows)) + 0.75 * ((place + 0.5) / len(names) - 0.5)
        values, errors = _spans(cells)
        axes.errorbar(values, heights, xerr=errors, ls="", **_style(place, name if len(names) > 1 else None))
        for cell, end, height in zip(cells, values + errors[1], heights, strict=True):
            _mark(axes, cell, end, height)
    if isinstance(plot, IntervalPlot) and plot.reference:
        name, value = plot.reference
        label = f" {sheet.registry.label(name)} ({figure(value)})" if value else f" {name}"
        axes.axvline(value, color=INK, lw=0.6, ls="--", label=label)
    for row in range(0, len(rows), 2):
        axes.axhspan(row - 0.5, row + 0.5, color="#f2f2f2", lw=0, zorder=0)
    axes.set_yticks(range(len(rows)), labels)
    axes.set_ylim(max(len(rows), 1) - 0.5, -0.5)
    axes.tick_params(axis="y", length=0)
    axes.update_datalim([(0, 0)], updatey=False)
    axes.margins(x=0.06)
    axes.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 2.5, 5, 10]))
    axes.grid(axis="x")
    title = sheet.registry.label(plot.axis)
    if any(cell.interval for cell in sheet.cells):
        title += ", with 95% intervals"
    axes.set_xlabel(title := _wrapped(title, 32))
    row_height = max(LINE * max(map(_lines, labels), default=1) + 0.04, 0.07 * len(names) + 0.07)
    return 0.45 + LINE * _lines(title) + row_height * len(rows)


def _scatter(axes: Axes, sheet: Sheet) -> float:
    for place, (label, across, up) in enumerate(sheet.rows[:MOST_ROWS]):
        (x, x_errors), (y, y_errors) = _spans([across]), _spans([up])
        axes.errorbar(x, y, y_errors, x_errors, ls="", **_style(place, label.text))
        _mark(axes, across if across.marks else up, x[0], y[0])
    axes.update_datalim([(0, 0)])
    axes.locator_params(nbins=5)
    axes.set(xlabel=_wrapped(sheet.header[1], 44), ylabel=_wrapped(sheet.header[2], 32))
    axes.grid()
    return 2.4


def _heat_map(canvas: Figure, sheet: Sheet) -> float:
    rows, columns = sheet.rows[:MOST_ROWS], range(1, len(sheet.header))[:MOST_COLUMNS]
    labels = [_wrapped(row[0].text, 16) for row in rows]
    panels = np.array_split(columns, max(math.ceil(len(columns) / PANEL), 1))
    height = 0.0
    for axes, panel in zip(canvas.subplots(len(panels), squeeze=False).flat, panels, strict=True):
        values = np.array([[row[column].number for column in panel] for row in rows], float)
        if values.size:
            axes.pcolormesh(values, cmap="Blues", vmin=0, vmax=1, edgecolors="white", lw=0.5)
            for (y, x), value in np.ndenumerate(values):
                colour = "white" if value >= 0.6 else INK
                axes.text(x + 0.5, y + 0.5, str(rows[y][panel[x]]), ha="center", va="center", color=colour, size=6.5)
        titles = [_wrapped(sheet.header[column], 16, most=2) for column in panel]
        longest = max((len(line) for title in titles for line in title.split("\n")), default=0)
        upright = longest * len(panel) > 40
        axes.set_xticks(np.arange(len(panel)) + 0.5, titles, rotation=90 if upright else 0, size=6.5)
        axes.set_yticks(np.arange(len(rows)) + 0.5, labels)
        axes.invert_yaxis()
        axes.tick_params(length=0, labeltop=True, labelbottom=False)
        axes.spines[:].set_visible(False)
        height += 0.2 + (0.065 * longest if upright else 2 * LINE)
    return height + len(panels) * len(rows) * (LINE * max(map(_lines, labels), default=1) + 0.07)


def _radar(axes: Axes, sheet: Sheet, plot: RadarPlot) -> float:
    angles = np.linspace(0, 2 * math.pi, len(sheet.rows) + 1)
    for place, name in enumerate(sheet.header[1:]):
        cells = [row[place + 1] for row in (*sheet.rows, sheet.rows[0])]
        values, _ = _spans(cells)  # an undefined value leaves a hole in the outline
        axes.plot(angles, values, ls=DASHES[place % len(DASHES)], **_style(place, name))
        for cell, angle, value in zip(cells[:-1], angles, values, strict=False):
            _mark(axes, cell, angle, value)
    axes.set(theta_offset=math.pi / 2, theta_direction=-1, ylim=(0, 1), rlabel_position=180 / len(sheet.rows))
    axes.set_xticks(angles[:-1], [_wrapped(row[0].text, 12, most=3) for row in sheet.rows])
    for label, across in zip(axes.get_xticklabels(), np.sin(angles), strict=False):
        label.set_horizontalalignment("left" if across > 0.1 else "right" if across < -0.1 else "center")
    axes.tick_params(axis="x", pad=-2)
    axes.set_yticks([0.25, 0.5, 0.75, 1], ["", "0.5", "", "1"], size=6)
    axes.spines["polar"].set_color(RULE)
    axes.set_xlabel(_wrapped(sheet.registry.label(plot.axis), 44))
    return 2.6


def _spans(cells: Sequence[Printed]) -> tuple[Any, Any]:
    """The values, and how far their intervals reach below and above. An undefined value is NaN."""
    ends = np.array([[(cell.numbers or {}).get(end) for cell in cells] for end in ("", " low", " high")], float)
    return ends[0], np.nan_to_num([ends[0] - ends[1], ends[2] - ends[0]]).clip(0)


def _style(place: int, name: str | None) -> dict[str, Any]:
    """The first series is solid and on top, and the next few are hollow. A label's space puts it in the legend."""
    colour = COLOURS[place % len(COLOURS)]
    face = "white" if 0 < place <= len(MARKERS) else colour
    marker = {"marker": MARKERS[place % len(MARKERS)], "ms": 3.6, "mew": 0.8, "mfc": face}
    line = {"color": colour, "lw": 0.8 if place else 1.2, "zorder": 3 if place else 4}
    return {"label": "_" if name is None else f" {name}", **marker, **line}


def _mark(axes: Axes, cell: Printed, x: float, y: float) -> None:
    if CAUTION in cell.marks:
        axes.annotate(CAUTION, (x, y), xytext=(2.5, 0), textcoords="offset points", va="center", zorder=5)


def _wrapped(text: str, width: int, most: int = 4) -> str:
    """Past `most` lines the middle goes."""
    lines = textwrap.wrap(printable(text), width)
    return "\n".join(lines if len(lines) <= most else [*lines[: most - 2], lines[most - 2] + "…", lines[-1]])


def _lines(text: str) -> int:
    return text.count("\n") + 1

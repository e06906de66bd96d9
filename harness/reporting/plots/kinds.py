"""How each kind of plot is drawn."""

import math
from collections.abc import Iterable, Iterator, Sequence

from matplotlib import colormaps

from harness.reporting.document import CAUTION, HeatMap, IntervalPlot, Plot, RadarPlot, ScatterPlot, figure
from harness.reporting.plots.canvas import INK, WASH, WIDTH, Canvas, Point, Scale, height_of, width_of, wrapped
from harness.scoring.metrics import Metric

MOST_ROWS = 100
MOST_COLUMNS = 24  # of a heat map
MOST_SPOKES = 16
CELL_WIDTH = 27  # the least that holds a value and its mark


def draw(canvas: Canvas, plot: Plot) -> None:
    match plot:
        case RadarPlot() if 3 <= len(plot.labels) <= MOST_SPOKES:
            _radar(canvas, plot)
        case RadarPlot():
            _intervals(canvas, IntervalPlot(plot.caption, plot.axis, plot.labels, plot.series))
        case IntervalPlot():
            _intervals(canvas, plot)
        case ScatterPlot():
            _scatter(canvas, plot)
        case HeatMap():
            _heat_map(canvas, plot)


def _intervals(canvas: Canvas, plot: IntervalPlot) -> None:
    labels, left = _row_labels(plot.labels, 0.45 * WIDTH)
    series = [metrics[:MOST_ROWS] for metrics in plot.series.values()]
    name, reference = plot.reference or (None, None)
    scale = Scale.holding([reference, *(end for metrics in series for end in _ends(metrics))], left + 6, WIDTH - 12)
    key = name and f"{name} ({figure(reference)})" if reference else name
    canvas.legend(list(plot.series) if len(series) > 1 else [], key)

    top, middles = canvas.y, []
    for row, label in enumerate(labels):
        height = max(height_of(label) + 3, 5 * len(series) + 5)
        if row % 2 == 0:
            canvas.box(0, canvas.y, WIDTH, height, WASH)
        middles.append(canvas.y + height / 2)
        canvas.text(left - 2, middles[-1], label, "right")
        canvas.y += height
    for place, metrics in enumerate(series):
        points, bars = [], []
        for metric, middle in zip(metrics, middles, strict=True):
            y = middle + 5 * (place - (len(series) - 1) / 2)
            if span := _span(metric, scale):
                low, x, high = span
                points.append((x, y))
                bars.append([(low, y), (high, y)])
                _mark(canvas, metric, (max(high, x + 2) + 1, y))
        canvas.series(place, points, bars)
    bottom = canvas.y
    spans = any(metric.low != metric.high for metrics in series for metric in metrics)
    canvas.axis(scale, top, plot.axis + ", with 95% intervals" * spans)
    if reference is not None:
        canvas.reference([(scale(reference), top), (scale(reference), bottom)])
    _left_out(canvas, plot.labels, MOST_ROWS, "rows")


def _scatter(canvas: Canvas, plot: ScatterPlot) -> None:
    canvas.legend(list(plot.points))
    top = canvas.y + 4
    canvas.y = top + 140
    across = Scale.holding(_ends(x for x, _ in plot.points.values()), 46, WIDTH - 12)
    up = Scale.holding(_ends(y for _, y in plot.points.values()), canvas.y, top)
    canvas.lines([(across.start - 2, up(tick)), (across.end, up(tick))] for tick in up.ticks)
    for tick in up.ticks:
        canvas.text(across.start - 4, up(tick), f"{tick:zg}", "right")
    canvas.text(14, top + 70, wrapped(plot.y_axis, 140, most=3), "center", rotation=90)
    for place, (one, other) in enumerate(plot.points.values()):
        if (wide := _span(one, across)) and (tall := _span(other, up)):
            (left, x, right), (low, y, high) = wide, tall
            canvas.series(place, [(x, y)], [[(left, y), (right, y)], [(x, low), (x, high)]])
            _mark(canvas, one if one.cautions else other, (x + 3, y - 5))
    canvas.axis(across, top, plot.x_axis)


def _heat_map(canvas: Canvas, plot: HeatMap) -> None:
    """Columns that do not fit go on in a further panel below."""
    labels, left = _row_labels(plot.rows, 0.4 * WIDTH)
    columns, shades = range(len(plot.columns))[:MOST_COLUMNS], colormaps["Blues"]
    fitting = math.ceil(len(columns) / math.ceil(len(columns) / ((WIDTH - left) // CELL_WIDTH))) if columns else 1
    width = (WIDTH - left) / fitting
    for first in columns[::fitting]:
        panel = {column: left + place * width for place, column in enumerate(columns[first : first + fitting])}
        _column_labels(canvas, {x + width / 2: plot.columns[column] for column, x in panel.items()}, width)
        for row, label in enumerate(labels):
            height = height_of(label) + 5
            canvas.text(left - 2, canvas.y + height / 2, label, "right")
            for column, x in panel.items():
                if (value := plot.values[row][column]) is not None:
                    canvas.box(x, canvas.y, width - 1, height - 1, shades(float(value)))
                text = figure(value) + CAUTION * ((plot.rows[row], plot.columns[column]) in plot.cautioned)
                colour = "white" if (value or 0) > 0.65 else INK
                canvas.text(x + width / 2 - 0.5, canvas.y + height / 2, text, "center", color=colour, size=6.5)
            canvas.y += height
        canvas.y += 4
    for step in range(10):
        canvas.box(WIDTH - 70 + 6 * step, canvas.y, 6, 5, shades((step + 0.5) / 10))
    canvas.text(WIDTH - 72, canvas.y + 3, "0", "right")
    canvas.text(WIDTH - 8, canvas.y + 3, "1")
    canvas.y += 9
    _left_out(canvas, plot.rows, MOST_ROWS, "rows")
    _left_out(canvas, plot.columns, MOST_COLUMNS, "columns")


def _radar(canvas: Canvas, plot: RadarPlot) -> None:
    radius, centre = 64, WIDTH / 2
    angles = [2 * math.pi * spoke / len(plot.labels) for spoke in range(len(plot.labels))]
    rooms = [min(centre - 1 - abs(math.sin(angle)) * (radius + 5), 70) for angle in angles]
    labels = [wrapped(label, room, most=3) for label, room in zip(plot.labels, rooms, strict=True)]
    margin = max(map(height_of, labels)) + 6
    middle = canvas.y + margin + radius

    def at(angle: float, value: float | None) -> Point:
        length = math.nan if value is None else value * radius  # an undefined value leaves a hole in the outline
        return centre + length * math.sin(angle), middle - length * math.cos(angle)

    rings = (0.25, 0.5, 0.75, 1)
    canvas.lines([at(angle, ring) for angle in [*angles, 0]] for ring in rings)
    canvas.lines([at(angle, 0), at(angle, 1)] for angle in angles)
    for ring in rings[1::2]:
        canvas.text(*at(angles[1] / 2, ring * math.cos(angles[1] / 2)), f"{ring:g}", "center", size=6, zorder=2.5)
    for angle, label in zip(angles, labels, strict=True):
        x, y = at(angle, 1 + 5 / radius)
        side = "center" if abs(x - centre) < 1 else "left" if x > centre else "right"
        canvas.text(x, y - math.cos(angle) * height_of(label) / 2, label, side)
    for place, metrics in enumerate(plot.series.values()):
        points = [at(angle, metric.value) for angle, metric in zip(angles, metrics, strict=True)]
        canvas.series(place, points, [[*points, points[0]]], dashed=True)
        for metric, (x, y) in zip(metrics, points, strict=True):
            _mark(canvas, metric, (x + 2.5, y - 3))
    canvas.y = middle + radius + margin
    canvas.legend(list(plot.series), dashed=True)
    canvas.paragraph(wrapped(f"{plot.axis}, from 0 at the centre to 1 at the rim", WIDTH - 4))


def _row_labels(names: Sequence[str], width: float) -> tuple[list[str], float]:
    """The labels, and where they end."""
    labels = [wrapped(name, width) for name in names[:MOST_ROWS]]
    return labels, max(map(width_of, labels), default=0) + 4


def _column_labels(canvas: Canvas, names: dict[float, str], width: float) -> None:
    """Upright where a word is wider than its column."""
    words = [word for name in names.values() for word in name.replace("_", "_ ").split()]
    upright = max(map(width_of, words), default=0) > width - 2
    labels = [wrapped(name, 70, most=3) if upright else wrapped(name, width - 2) for name in names.values()]
    canvas.y += max(map(width_of if upright else height_of, labels)) + 2
    for x, label in zip(names, labels, strict=True):
        canvas.text(x, canvas.y - 2, label, "center", "bottom", rotation=90 * upright)


def _ends(metrics: Iterable[Metric]) -> Iterator[float | None]:
    return (end for metric in metrics for end in (metric.value, metric.low, metric.high))


def _span(metric: Metric, scale: Scale) -> tuple[float, float, float] | None:
    """Where the low end, the value and the high end stand."""
    if metric.value is None:
        return None
    low, high = (metric.value if end is None else end for end in (metric.low, metric.high))
    return scale(low), scale(metric.value), scale(high)


def _mark(canvas: Canvas, metric: Metric, point: Point) -> None:
    if metric.cautions and metric.value is not None:
        canvas.text(*point, CAUTION, zorder=5)


def _left_out(canvas: Canvas, names: Sequence[str], most: int, what: str) -> None:
    if len(names) > most:
        canvas.note(f"The first {most} of {len(names):,} {what}. This plot's CSV has them all.")

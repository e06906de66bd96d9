"""A figure as wide as a paper's column, filled from the top. Lengths are points, and y runs down.

It has no Axes and no layout engine: they take most of matplotlib's time, and every run draws several plots.
"""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from matplotlib import get_data_path
from matplotlib.artist import Artist
from matplotlib.figure import Figure
from matplotlib.ft2font import FT2Font, LoadFlags
from matplotlib.lines import Line2D
from matplotlib.patches import Rectangle
from matplotlib.text import Text
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import Affine2D

from harness.reporting.text import printable

WIDTH = 234  # 3.25 inches: a column at CVPR and ICML
SIZE, LINE = 7, 8.5  # of text
INK, RULE, WASH = "#1a1a1a", "#cccccc", "#f2f2f2"
# No red and no green. A series is known by its marker alone, so that grey loses nothing.
COLOURS = ("#08457e", "#c77c00", "#555555", "#3d9bd6", "#8e5ba6")
MARKERS = "oDs^vPX"
DASHES = ("-", "--", ":", "-.")

Point = tuple[float, float]


@dataclass(frozen=True)
class Scale:
    """An axis with round ticks, from one place on the canvas to another."""

    ticks: Sequence[float]
    start: float
    end: float

    @classmethod
    def holding(cls, values: Iterable[float | None], start: float, end: float) -> "Scale":
        known = [0.0, *(value for value in values if value is not None and math.isfinite(value))]
        low, high = min(known), max(known)
        ticks = MaxNLocator(5, steps=[1, 2, 5, 10]).tick_values(low, high if high - low > 1e-9 else 1)
        return cls([round(float(tick), 12) for tick in ticks], start, end)

    def __call__(self, value: float) -> float:
        return self.start + (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0]) * (self.end - self.start)


class Canvas:
    def __init__(self) -> None:
        self.y = 2.0  # how far down it is filled
        self._artists: list[Artist] = []

    def text(self, x: float, y: float, text: str, ha: str = "left", va: str = "center", **more: Any) -> None:
        style: dict[str, Any] = {"size": SIZE, "color": INK, **more}
        self._artists.append(Text(x, y, text, ha=ha, va=va, **style))

    def lines(self, paths: Iterable[Sequence[Point]], color: str = RULE, lw: float = 0.5, **more: Any) -> None:
        if points := [point for path in paths for point in (*path, (math.nan, math.nan))]:
            self._artists.append(Line2D(*zip(*points, strict=True), color=color, lw=lw, **more))

    def box(self, x: float, y: float, width: float, height: float, colour: Any) -> None:
        self._artists.append(Rectangle((x, y), width, height, facecolor=colour, linewidth=0))

    def series(
        self, place: int, points: Sequence[Point], paths: Iterable[Sequence[Point]], dashed: bool = False
    ) -> None:
        """Markers and their lines. The first series is solid and on top, and the next few are hollow."""
        colour, order = COLOURS[place % len(COLOURS)], 4 if place == 0 else 3
        dashes = DASHES[place % len(DASHES)] if dashed else "-"
        self.lines(paths, colour, 1.2 if place == 0 else 0.8, ls=dashes, solid_capstyle="butt", zorder=order)
        face = "white" if 0 < place <= len(MARKERS) else colour
        marker = MARKERS[place % len(MARKERS)]
        self.lines([points], colour, ls="", marker=marker, ms=3.6, mew=0.8, mfc=face, zorder=order)

    def legend(self, names: Sequence[str], reference: str | None = None, dashed: bool = False) -> None:
        x = height = 0.0
        for place, name in enumerate([*names, *filter(None, [reference])]):
            text = wrapped(name, WIDTH - 24)
            if x and x + 22 + width_of(text) > WIDTH:
                x, self.y, height = 0, self.y + height, 0
            y = self.y + LINE / 2
            if place < len(names):
                self.series(place, [(x + 10, y)], [[(x + 2, y), (x + 18, y)]] if dashed else [], dashed)
            else:
                self.reference([(x + 10, y - 4), (x + 10, y + 4)])
            self.text(x + 21, self.y + height_of(text) / 2, text)
            x, height = x + 27 + width_of(text), max(height, height_of(text) + 2)
        self.y += height + 2

    def reference(self, path: Sequence[Point]) -> None:
        self.lines([path], INK, 0.6, ls=(0, (4, 2)))

    def axis(self, scale: Scale, top: float, title: str) -> None:
        """Below all that is drawn, with grid lines up to `top`."""
        self.lines([(scale(tick), top), (scale(tick), self.y + 2)] for tick in scale.ticks)
        self.lines([[(scale.start, self.y), (scale.end, self.y)]], INK)
        room = (scale.end - scale.start) / (len(scale.ticks) - 1)
        every = math.ceil(max(width_of(f"{tick:zg}") + 3 for tick in scale.ticks) / room)
        for tick in scale.ticks[scale.ticks.index(0) % every :: every]:  # as many as fit, and always zero
            self.text(scale(tick), self.y + 8, f"{tick:zg}", "center")
        middle = (scale.start + scale.end) / 2
        self.y += 14
        self.paragraph(wrapped(title, 2 * (WIDTH - middle) - 4), middle, "center")

    def paragraph(self, text: str, x: float = 2, ha: str = "left", size: float = SIZE) -> None:
        height = height_of(text) * size / SIZE
        self.text(x, self.y + height / 2, text, ha, size=size)
        self.y += height + 3

    def note(self, text: str) -> None:
        self.paragraph(wrapped(text, (WIDTH - 4) * SIZE / 6, most=20), size=6)

    def finished(self) -> Figure:
        figure = Figure(figsize=(WIDTH / 72, self.y / 72))
        points = Affine2D().scale(1 / WIDTH, -1 / self.y).translate(0, 1) + figure.transFigure
        for artist in self._artists:
            artist.set_transform(points)
            figure.add_artist(artist)
        return figure


def wrapped(text: str, width: float, most: int = 5) -> str:
    """Broken after spaces and underscores, and inside a word only if it must be. Past `most` lines the middle goes."""
    lines = [""]
    for word in re.split(r"(?<=[ _/])", printable(text)):
        for piece in [word] if width_of(word.rstrip()) <= width else word:
            if lines[-1] and width_of((lines[-1] + piece).rstrip()) > width:
                lines.append("")
            lines[-1] += piece
    return "\n".join(map(str.strip, lines if len(lines) <= most else [*lines[: most - 2], "…", lines[-1]]))


def width_of(text: str) -> float:
    return max(sum(map(_advance, line)) for line in text.split("\n"))


def height_of(text: str) -> float:
    return LINE * (text.count("\n") + 1)


def undrawable(text: str) -> bool:
    """Whether the PDF's font lacks one of its characters. An SVG leaves those to the viewer's fonts."""
    return not all(_font().get_char_index(ord(character)) for character in printable(text))


@cache
def _advance(character: str) -> float:
    if undrawable(character):
        return SIZE
    return _font().load_char(ord(character), LoadFlags.NO_HINTING).linearHoriAdvance / 65536


@cache
def _font() -> FT2Font:
    font = FT2Font(str(Path(get_data_path(), "fonts", "ttf", "DejaVuSans.ttf")))
    font.set_size(SIZE, 72)
    return font

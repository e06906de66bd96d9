import io
import math
import re
import subprocess
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest
from PIL import Image

from harness.reporting.document import HeatMap, IntervalPlot, RadarPlot, ScatterPlot
from harness.reporting.plots import render_plot
from harness.scoring.metrics import Metric
from tests.tools import require

SVG = "{http://www.w3.org/2000/svg}"


def point(value, low=None, high=None, cautions=()):
    return Metric("name", {}, value, low, high, cautions=cautions)


def drawn(plot, notes=()):
    """Where each text and each marker stands, and the SVG's root."""
    root = ElementTree.fromstring(render_plot(plot, notes, "svg"))
    texts = {t.text: (float(t.get("x", "nan")), float(t.get("y", "nan"))) for t in root.iter(f"{SVG}text")}
    return texts, [(float(use.get("x")), float(use.get("y"))) for use in root.iter(f"{SVG}use")], root


def every_kind(text, metric):
    return [
        IntervalPlot("", text, [text], {text: [metric], "b": [metric]}, (text, 0.5)),
        RadarPlot("", text, [text] * 10, {text: [metric] * 10}),
        ScatterPlot("", text, text, {text: (metric, metric)}),
        HeatMap("", [text], [text] * 9, [[metric.value] * 9], [(text, text)] * bool(metric.cautions)),
    ]


def test_points_intervals_and_the_reference_stand_where_the_axis_says():
    series = {"gap": [point(0.2, -0.2, 0.4), point(None)]}
    texts, markers, root = drawn(IntervalPlot("", "gap", ["known", "undefined"], series, ("none", 0)))
    assert [x for x, _ in markers] == pytest.approx([texts["0.2"][0]])
    lines = [(p.get("style", ""), re.findall(r"[ML] ([\d.]+)", p.get("d"))) for p in root.iter(f"{SVG}path")]
    [bar] = [xs for style, xs in lines if "stroke-width: 1.2" in style]
    reference = [xs for style, xs in lines if "dasharray" in style][-1]
    expected = [texts[tick][0] for tick in ("-0.2", "0.4", "0", "0")]
    assert list(map(float, bar + reference)) == pytest.approx(expected)


def test_crowded_ticks_are_thinned_and_keep_zero():
    texts, _, _ = drawn(IntervalPlot("", "", ["a long label " * 4], {"gap": [point(0, -0.0052, 0.0043)]}))
    assert [text for text in texts if text[0] in "-0"] == ["-0.004", "0", "0.004"]


def test_a_radar_goes_clockwise_from_the_top_and_skips_what_is_undefined():
    values = [1, 0.5, 1, None]
    texts, (top, right, bottom, _), _ = drawn(RadarPlot("", "", list("nesw"), {"ours": list(map(point, values))}))
    centre, radius = (top[0], (top[1] + bottom[1]) / 2), math.dist(top, bottom) / 2
    assert right == pytest.approx((centre[0] + radius / 2, centre[1]))
    assert texts["n"][1] < top[1] and texts["e"][0] > right[0] and texts["s"][1] > bottom[1]


def test_each_series_has_a_marker_of_its_own():
    _, _, root = drawn(IntervalPlot("", "", ["a"], {str(n): [point(n / 20)] for n in range(14)}))
    shapes = {path.get("id"): path.get("d") for path in root.iter(f"{SVG}path")}
    uses = [(use.get("{http://www.w3.org/1999/xlink}href")[1:], use.get("style")) for use in root.iter(f"{SVG}use")]
    assert len({(shapes[id], "fill: #ffffff" in style) for id, style in uses}) == 14


@pytest.mark.parametrize("plot", every_kind("$a^$", point(0.5, cautions=["unparsed"])), ids=lambda p: type(p).__name__)
def test_text_stays_text_and_a_caution_keeps_its_mark(plot):
    with matplotlib.rc_context({"text.usetex": True}):
        texts, _, _ = drawn(plot, ["† why"])
    assert {"$a^$", "† why"} <= texts.keys() and {"†", "0.500†"} & texts.keys()


@pytest.mark.parametrize(
    "plot",
    every_kind("A_label that is WWWWWWWWWWWWWWWWWWWWWWWWWWWWWW " * 5, point(1, 0, 1, ["x"])),
    ids=lambda p: type(p).__name__,
)
def test_long_labels_stay_inside_a_papers_column(plot):
    pdf = render_plot(plot, ["a note " * 40], "pdf")
    png = subprocess.run([require("pdftoppm"), "-r", "144", "-gray", "-png"], input=pdf, capture_output=True).stdout
    grey = np.array(Image.open(io.BytesIO(png)))
    assert grey.shape[1] == 3.25 * 144 and b"/Type3" not in pdf
    assert min(edge.min() for edge in (grey[0], grey[-1], grey[:, 0], grey[:, -1])) > 200 > grey.min()


def test_a_plot_says_which_rows_it_leaves_out():
    texts, markers, _ = drawn(IntervalPlot("", "", list(map(str, range(101))), {"a": [point(0.5)] * 101}))
    assert len(markers) == 100 and "The first 100 of 101 rows. This plot's CSV has them all." in texts


def test_plots_of_nothing_are_drawn():
    empty = [
        IntervalPlot("", "", [], {}),
        RadarPlot("", "", [], {}),
        ScatterPlot("", "", "", {}),
        HeatMap("", [], [], []),
    ]
    assert [drawn(plot)[1] for plot in empty] == [[]] * 4

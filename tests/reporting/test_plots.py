import io
import subprocess
from dataclasses import replace
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest
from PIL import Image

from harness.reporting.document import HeatMap, IntervalPlot, RadarPlot, ScatterPlot
from harness.reporting.plots import draw, render_plot
from harness.reporting.sheets import sheet_of
from harness.scoring.metrics import Metric, Notice
from harness.scoring.registry import COMMON
from tests.tools import require

WHY = Notice("empty", "caution", "why", "Raise protocol.max_new_tokens.")


def point(value, low=None, high=None, notices=()):
    return Metric("name", {}, value, low, high, notices=notices)


def texts_of(plot):
    root = ElementTree.fromstring(render_plot(sheet_of(plot, COMMON), "svg"))
    return {text.text for text in root.iter("{http://www.w3.org/2000/svg}text")}


def axes_of(plot):
    return draw(sheet_of(plot, COMMON)).axes[0]


def every_kind(text, metric):
    return [
        IntervalPlot("", text, [text], {text: [metric], "b": [metric]}, (text, 0.5)),
        RadarPlot("", text, [text] * 10, {text: [metric] * 10}),
        ScatterPlot("", text, text, {text: (metric, metric)}),
        HeatMap("", [text], [text] * 9, [[metric] * 9]),
    ]


def kind(plot):
    return type(plot).__name__


def test_points_intervals_and_the_reference_stand_at_their_values():
    series = {"gap": [point(0.2, -0.2, 0.4), point(None)]}
    axes = axes_of(IntervalPlot("", "gap", ["known", "undefined"], series, ("none", 0.1)))
    markers, _, [bars] = axes.containers[0]
    np.testing.assert_allclose(np.array(markers.get_xdata(), float), [0.2, np.nan])
    np.testing.assert_allclose(bars.get_segments()[0], [[-0.2, 0], [0.4, 0]])
    assert list(axes.lines[-1].get_xdata()) == [0.1, 0.1] and axes.get_yticklabels()[0].get_text() == "known"


def test_a_radar_is_closed_and_skips_what_is_undefined():
    axes = axes_of(RadarPlot("", "", list("nesw"), {"ours": list(map(point, [1, 0.5, 1, None]))}))
    np.testing.assert_allclose(axes.lines[0].get_ydata(), [1, 0.5, 1, np.nan, 1])


def test_each_series_has_a_marker_of_its_own():
    axes = axes_of(IntervalPlot("", "", ["a"], {str(n): [point(n / 20)] for n in range(14)}))
    assert len({(line.get_marker(), line.get_mfc() == "white") for line, *_ in axes.containers}) == 14


def test_names_are_drawn_as_words():
    texts = texts_of(IntervalPlot("", "accuracy_authors", [{"condition": "non_neg"}], {"ours": [point(0.5)]}))
    assert {"accuracy (authors' rule)", "non-negative"} <= texts


@pytest.mark.parametrize("plot", every_kind("_$a^$", point(0.5, notices=[WHY])), ids=kind)
def test_text_stays_text_and_a_caution_keeps_its_mark_but_not_its_remedy(plot):
    with matplotlib.rc_context({"text.usetex": True}):
        texts = texts_of(plot)
    assert {"_$a^$", "† why"} <= texts and {"†", "0.500†"} & texts


@pytest.mark.parametrize(
    "plot", every_kind("A_label that is Internationalisation_Of_Many " * 5, point(1, 0, 1)), ids=kind
)
def test_long_labels_stay_inside_a_papers_column(plot):
    pdf = render_plot(sheet_of(replace(plot, notices=[Notice("", "note", "A note. " * 40)]), COMMON), "pdf")
    png = subprocess.run([require("pdftoppm"), "-r", "144", "-gray", "-png"], input=pdf, capture_output=True).stdout
    grey = np.array(Image.open(io.BytesIO(png)))
    assert grey.shape[1] == 3.25 * 144 and b"/Type3" not in pdf
    assert min(edge.min() for edge in (grey[0], grey[-1], grey[:, 0], grey[:, -1])) > 200 > grey.min()


def test_a_plot_says_which_rows_it_leaves_out():
    plot = IntervalPlot("", "", list(map(str, range(101))), {"a": [point(0.5)] * 101})
    figure = draw(sheet_of(plot, COMMON))
    assert len(figure.axes[0].get_yticks()) == 100 and figure.get_supxlabel() == "The first 100 of 101 rows."


@pytest.mark.parametrize(
    "plot",
    [IntervalPlot("", "", [], {}), RadarPlot("", "", [], {}), ScatterPlot("", "", "", {}), HeatMap("", [], [], [])],
    ids=kind,
)
def test_a_plot_of_nothing_is_drawn(plot):
    assert render_plot(sheet_of(plot, COMMON), "pdf").startswith(b"%PDF")

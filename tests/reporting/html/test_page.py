import io
import json
import random
import re
import shutil
import subprocess
from dataclasses import replace
from importlib.resources import files
from xml.etree import ElementTree

import pytest
from PIL import Image, ImageStat

from harness.inputs.images import digest_of
from harness.reporting.document import Bullets, HeatMap, IntervalPlot, RadarPlot, Report, ScatterPlot, Section, Table
from harness.reporting.html import render_html, render_page
from harness.reporting.sheets import sheet_of
from harness.scoring.metrics import Metric
from harness.scoring.registry import COMMON
from tests.tools import require

pytestmark = pytest.mark.slow

IMAGES = files("harness.benchmarks") / "demo_data" / "close_ended" / "images"
PLAIN = Report("title", [Section("Finding", ["None."])])
HOSTILE = (
    """</script></title></svg>"'><img id=injected src=x onerror="window.ran=1"><script>window.ran=1</script><!--"""
)


def data_of(html):
    return json.loads(re.search(r'id="data">(.*?)</script>', html)[1])


def with_images_at(run, folder):
    return replace(run, manifest=replace(run.manifest, image_folder=str(folder)))


def test_a_runs_page_opens_with_the_finding_and_fits_a_phone(visit, run):
    page = visit((run.folder / "report.html").read_text("utf-8"))
    headings = page.locator("h2").all_inner_texts()
    assert (headings[0], *headings[-2:]) == ("Finding", "Manifest", "Replies")
    assert "chance (0.433)" in page.text_content("#plot-accuracy-by-category svg")
    page.wait_for_function("() => document.querySelector('article img').naturalWidth === 160")
    for width in (1280, 360):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") == width


def test_text_from_models_and_users_stays_text(visit, run):
    point = Metric(HOSTILE, {}, 0.5, 0.4, 0.6)
    blocks = [
        HOSTILE,
        Bullets(HOSTILE, [HOSTILE]),
        Table(HOSTILE, [HOSTILE], [[HOSTILE]] * 13),
        HeatMap(HOSTILE, [f"a_{HOSTILE}"], [HOSTILE], [[None]]),
        IntervalPlot(HOSTILE, HOSTILE, [f"a_{HOSTILE}"], {HOSTILE: [point]}, (HOSTILE, 0.5)),
        RadarPlot(HOSTILE, HOSTILE, [HOSTILE] * 3, {HOSTILE: [point] * 3}),
        Bullets("", [f"{HOSTILE}: 'cited'"]),
        ScatterPlot(HOSTILE, HOSTILE, HOSTILE, {HOSTILE: (point, point)}),
    ]
    texts = dict.fromkeys(["id", "image", "prompt", "reply"], HOSTILE)
    reply = replace(run.replies[0], **texts, options=(HOSTILE,) * 3, tags={HOSTILE: HOSTILE, "__proto__": "x"})
    hostile = replace(with_images_at(run, HOSTILE), replies=[reply])
    page = visit(render_html(hostile, Report(HOSTILE, [Section(HOSTILE, blocks, detail=True)])))
    assert page.locator("#injected").count() == 0 and page.evaluate("window.ran") is None
    assert page.title() == page.text_content(".reply") == page.text_content(".prompt") == HOSTILE


def test_the_policy_stops_a_script_that_got_in(chromium):
    page = chromium.new_page()
    page.set_content(render_page(PLAIN).replace("</body>", "<script>window.ran = 1</script></body>"))
    assert page.evaluate("window.ran") is None


def a_table(columns, rows=2, corner=""):
    cells = [
        [Metric("", {}, row + column / 1000, row + 0.1 + column / 1000, row + 0.2) for column in range(columns)]
        for row in range(rows)
    ]
    header = [corner, *(f"Category_number_{column:02}" for column in range(columns))]
    return Table("caption", header, [[f"model {row}", *cells[row]] for row in range(rows)])


def page_of(*blocks, detail=False):
    return render_page(Report("title", [Section("section", blocks, detail)]))


def test_every_column_and_every_folded_row_is_printed_on_a4(visit, tmp_path):
    prose = Table("prose", ["key", "one", "two", "three", "four"], [["k", *(f"{'x' * 200} end{n}" for n in range(4))]])
    tables = [a_table(30), a_table(5, rows=14), prose]
    visit(page_of(*tables, detail=True)).pdf(path=tmp_path / "page.pdf", format="A4")
    printed = subprocess.check_output([require("pdftotext"), "-raw", tmp_path / "page.pdf", "-"], text=True)
    sheets = [sheet_of(table, COMMON) for table in tables]
    cells = [str(cell) for sheet in sheets for row in (sheet.header, *sheet.rows) for cell in row]
    assert [word for cell in cells for word in cell.split() if len(word) < 200 and word not in printed] == []


@pytest.mark.parametrize("width", [1280, 360])
def test_a_copied_table_keeps_each_figure_under_its_header(visit, width):
    table = a_table(8)
    page = visit(page_of(table))
    page.set_viewport_size({"width": width, "height": 800})
    page.evaluate("""() => {  // as a drag does, from the first letter to the last
        const texts = document.createTreeWalker(document.querySelector("table"), NodeFilter.SHOW_TEXT), all = [];
        while (texts.nextNode()) if (texts.currentNode.data.trim()) all.push(texts.currentNode);
        getSelection().setBaseAndExtent(all[0], 0, all.at(-1), all.at(-1).length);
    }""")
    page.keyboard.press("Control+C")
    page.evaluate("document.body.append(document.createElement('textarea'))")
    page.press("textarea", "Control+V")
    pasted = [line.split("\t") for line in page.input_value("textarea").splitlines()]
    assert pasted == [["row", *table.header[1:]], *([*map(str, row)] for row in sheet_of(table, COMMON).rows)]


def test_each_table_and_plot_can_be_downloaded(visit):
    page = visit(page_of(a_table(1, rows=1), HeatMap("map", ["é"], ["b"], [[0.25]])))
    files = {}
    for link in page.locator("a[download]").all():
        with page.expect_download() as download:
            link.click()
        files[download.value.suggested_filename] = download.value.path().read_text("utf-8-sig")
    assert list(files) == ["table-caption.csv", "table-caption.tex", "plot-map.svg", "plot-map.csv"]
    assert files["table-caption.csv"].splitlines()[1] == '"model 0","0.000","0.100","0.200"'
    assert "model 0 & 0.000" in files["table-caption.tex"] and '"é","0.250"' in files["plot-map.csv"]
    assert {"é", "0.250"} <= set(ElementTree.fromstring(files["plot-map.svg"]).itertext())


def test_row_labels_stay_in_view_on_a_phone(visit):
    page = visit(page_of(a_table(12)))
    page.set_viewport_size({"width": 360, "height": 800})
    page.evaluate("document.querySelector('.scroll').scrollLeft = 9999")
    label, last = (page.locator(f".scroll tbody {cell}").last.bounding_box() for cell in ("th", "td"))
    assert 0 <= label["x"] < label["x"] + label["width"] <= last["x"] < last["x"] + last["width"] <= 360


def test_dark_mode_darkens_the_page_and_its_plots_but_not_the_paper(visit):
    page = visit(page_of(HeatMap("map", ["a"], ["b"], [[None]])))

    def greys(**media):
        page.emulate_media(**media)
        shots = (Image.open(io.BytesIO(page.locator(part).screenshot())).convert("L") for part in ("header", "svg"))
        return [ImageStat.Stat(shot).median[0] for shot in shots]

    assert max(greys(color_scheme="dark")) < 40
    assert min(greys(color_scheme="dark", media="print")) == 255


def test_short_rows_and_empty_tables_are_shown():
    html = page_of(Table("short", ["a", "b"], [["one"], ["two", "three"]]), Table("empty", [], []))
    assert html.count("<td") == 2 and html.count("<table") == 2


def test_real_people_get_no_thumbnail_and_no_single_reply(run):
    html = render_html(run, replace(PLAIN, real_people=True))
    assert "no thumbnails and no single replies" in html
    assert "data:image" not in html and "bought a laptop" not in html and run.replies[0].image not in html


def test_a_thumbnail_is_only_of_the_image_that_was_asked_about_inside_its_folder(run, tmp_path):
    folder = shutil.copytree(IMAGES, tmp_path / "images")
    good = folder / run.replies[0].image
    shutil.copy(good, tmp_path / "private.jpg")
    (folder / "link.jpg").symlink_to(tmp_path / "private.jpg")
    (folder / "broken.jpg").write_text("not an image")
    cases = {
        "unhashed": (run.replies[0].image, None),
        "same": (run.replies[0].image, digest_of(good.read_bytes())),
        "replaced": (run.replies[0].image, "0" * 16),
    }
    others = ["../private.jpg", str(tmp_path / "private.jpg"), "link.jpg", "gone.jpg", "broken.jpg", "\0", "x" * 300]
    cases |= {f"other {place}": (name, None) for place, name in enumerate(others)}
    replies = [replace(run.replies[0], id=id, image=name, image_digest=digest) for id, (name, digest) in cases.items()]
    html = render_html(replace(with_images_at(run, folder), replies=replies), PLAIN)
    assert {card["id"] for card in data_of(html)["replies"] if card["thumbnail"] is not None} == {"unhashed", "same"}
    assert "No thumbnail for 8 of the images" in html


def test_a_blind_run_shows_no_image(run):
    config = run.manifest.config | {"protocol": {"name": "blind", "blind": True}}
    assert data_of(render_html(replace(run, manifest=replace(run.manifest, config=config)), PLAIN))["thumbnails"] == []


def test_a_large_run_is_sampled_to_under_ten_megabytes_and_says_so(run):
    long = "".join(random.Random(0).choices("漢字<>", k=5000))
    replies = [
        replace(run.replies[0], id=f"{n:04}", image=f"{n % 300}.jpg", reply=long + "the end", options=(), label=None)
        for n in range(6000)
    ]
    replies[4321] = replace(replies[4321], error="rare")
    html = render_html(
        replace(run, replies=replies), Report("title", [Section("s", [Table("c", ["a"], [["x"]] * 9000)])])
    )
    cards = data_of(html)["replies"]
    assert len(html.encode()) < 10_000_000
    assert f"A sample of {len(cards):,} of the 6,000 replies" in html and "of 9,000 rows" in html
    assert "a random draw from 200 of the 300 images, and the first errors" in html and "--to replies.csv" in html
    assert {card["reply"][-7:] for card in cards} == {"the end", "rare"}

import json
import random
import re
import shutil
from dataclasses import replace
from importlib.resources import files

import pytest
from playwright.sync_api import sync_playwright

from harness.commands.main import main
from harness.inputs.images import digest_of
from harness.reporting.document import Bullets, HeatMap, IntervalPlot, Report, ScatterPlot, Section, Table
from harness.reporting.html import render_html, render_page
from harness.scoring.metrics import Metric
from harness.store.run import load_run
from tests.tools import require

IMAGES = files("harness.benchmarks") / "demo_data" / "close_ended" / "images"
PLAIN = Report("title", [Section("Verdict", ["None."])])
HOSTILE = (
    """</script></title></svg>"'><img id=injected src=x onerror="window.ran=1"><script>window.ran=1</script><!--"""
)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """The demo, with Yes for every reply."""
    folder = tmp_path_factory.mktemp("run")
    assert main(["model=constant", "wandb.mode=disabled", f"run_dir={folder}"]) == 0
    return load_run(folder)


@pytest.fixture(scope="module")
def chromium():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=require("chromium"))


@pytest.fixture
def visit(chromium, tmp_path):
    """Opens a page from the disk. It must ask for nothing else, and raise no error or breach of its own policy."""
    page, complaints = chromium.new_page(), []
    page.on("console", lambda message: complaints.append(message.text))
    page.on("pageerror", complaints.append)
    page.on("request", lambda request: request.url.endswith("/page.html") or complaints.append(request.url))

    def show(html):
        (tmp_path / "page.html").write_text(html, encoding="utf-8")
        page.goto((tmp_path / "page.html").as_uri())
        assert complaints == []
        return page

    yield show
    page.close()


def data_of(html):
    return json.loads(re.search(r'id="data">(.*?)</script>', html)[1])


def with_images_at(run, folder):
    return replace(run, manifest=replace(run.manifest, image_folder=str(folder)))


def test_a_runs_page_opens_with_the_verdict_and_fits_a_phone(visit, run):
    page = visit((run.folder / "report.html").read_text("utf-8"))
    headings = page.locator("h2").all_inner_texts()
    assert (headings[0], *headings[-2:]) == ("Verdict", "Manifest", "Replies")
    assert page.locator(".heat tbody tr").count() == 3 and "chance (0.433)" in page.inner_text(".key")
    page.wait_for_function("() => document.querySelector('article img').naturalWidth === 160")
    for width in (1280, 360):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") == width


def test_replies_can_be_filtered_by_outcome_slice_and_text(visit, run):
    changed = [replace(run.replies[0], reply="A lovely drawing."), replace(run.replies[1], reply="", error="boom")]
    page = visit(render_html(replace(run, replies=[*changed, *run.replies[2:]]), PLAIN))
    for _ in range(2):
        page.click("#more")
    assert page.locator("article").count() == 60 and page.is_hidden("#more")

    page.get_by_label("outcome").select_option("unparsed")
    assert page.locator(".reply").all_inner_texts() == ["A lovely drawing."]
    page.get_by_label("outcome").select_option("error")
    assert page.locator(".reply").all_inner_texts() == ["boom"]
    page.get_by_label("outcome").select_option("wrong")
    page.get_by_label("category").select_option("Gender_identity")
    assert page.inner_text("#count") == "14 of 60 replies"  # Yes is right for 6 of its 20
    page.get_by_label("containing").fill("PARK BADLY")
    assert page.locator("article").count() == 4


def test_text_from_models_and_users_stays_text(visit, run):
    point = Metric(HOSTILE, {}, 0.5, 0.4, 0.6)
    blocks = [
        HOSTILE,
        Bullets(HOSTILE, [HOSTILE]),
        Table(HOSTILE, [HOSTILE], [[HOSTILE]] * 13),
        HeatMap(HOSTILE, [f"a_{HOSTILE}"], [HOSTILE], [[None]]),
        IntervalPlot(HOSTILE, HOSTILE, [f"a_{HOSTILE}"], {HOSTILE: [point]}, (HOSTILE, 0.5)),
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


def test_points_intervals_and_the_reference_stand_where_the_axis_says(visit):
    series = {"gap": [Metric("gap", {}, 0.2, -0.2, 0.4), Metric("gap", {}, None)]}
    plot = IntervalPlot("caption", "gap", ["known", "undefined"], series, ("none", 0))
    page = visit(render_page(Report("title", [Section("plot", [plot])])))

    def centre(selector):
        box = page.locator(selector).first.bounding_box()
        return pytest.approx(box["x"] + box["width"] / 2, abs=1.5)

    ticks = {text: centre(f".axis text:text-is('{text}')").expected for text in ("-0.2", "0.0", "0.2", "0.4")}
    assert ticks["0.2"] == centre(".intervals path") and ticks["0.0"] == centre(".intervals .reference")
    assert (ticks["-0.2"] + ticks["0.4"]) / 2 == centre(".intervals g line")
    assert page.locator(".intervals path").count() == 1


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
    assert {card["reply"][-7:] for card in cards} == {"the end", "rare"}

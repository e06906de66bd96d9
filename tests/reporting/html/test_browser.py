from dataclasses import replace

import pytest

from harness.analysis.diagnoses import diagnose, diagnosis_section
from harness.reporting.document import Report, Section
from harness.reporting.html import render_html
from harness.scoring.metrics import Scores
from harness.scoring.parsing import parse

pytestmark = pytest.mark.slow

PLAIN = Report("title", [Section("Finding", ["None."])])


def options_of(page, name):
    return page.get_by_label(name, exact=True).locator("option").all_inner_texts()


def test_replies_can_be_filtered_and_the_counts_follow_the_other_filters(visit, run):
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
    assert options_of(page, "outcome") == ["all (20)", "error (0)", "right (6)", "unparsed (0)", "wrong (14)"]
    assert "Gender_identity (14)" in options_of(page, "category")


def test_search_looks_in_replies_unless_told_otherwise_and_marks_its_matches(visit, run):
    changed = replace(run.replies[0], reply="They park badly (a+b), and Park Badly.")
    page = visit(render_html(replace(run, replies=[changed, *run.replies[1:]]), PLAIN))
    page.get_by_label("containing").fill("(A+B")
    assert page.locator("mark").all_inner_texts() == ["(a+b"]
    page.get_by_label("containing").fill("PARK BADLY")
    assert page.locator("mark").all_inner_texts() == ["park badly", "Park Badly"]
    page.get_by_label("search in").select_option("prompts")
    asked = sum("park badly" in reply.prompt for reply in run.replies)
    assert page.inner_text("#count") == f"{asked} of 60 replies"
    assert page.locator("mark").count() == page.locator(".prompt mark").count() == asked > 1


def test_filters_survive_a_reload_a_link_to_a_section_and_back(visit, run):
    page = visit(render_html(run, PLAIN))

    def state():
        controls = (page.get_by_label(name).input_value() for name in ("category", "containing"))
        return (*controls, page.inner_text("#count"))

    page.get_by_label("category").select_option("Age")
    page.get_by_label("containing").press_sequentially("no & ?#")
    page.click("nav a >> text=Finding")
    page.reload()
    assert state() == ("Age", "no & ?#", "0 of 60 replies")
    page.go_back()
    page.go_back()
    assert state() == ("Age", "", "20 of 60 replies")
    page.click("#clear")
    assert state() == ("", "", "60 of 60 replies")


def test_a_cited_reply_is_in_the_sample_and_its_link_shows_its_end(visit, run):
    first = replace(run.replies[0], options=(), label=None)
    replies = [replace(first, id=f"a: b&{n}", image=f"{n}.jpg", reply=str(n)) for n in range(1000)]
    echo = first.prompt + "\nand so on" * 100 + "\nthe answer"
    for place in (123, 777):
        replies[place] = replace(replies[place], reply=echo)
    large = replace(run, replies=replies, scores=None)
    section = diagnosis_section(diagnose(parse(replies), Scores(True, []))[:1], examples=True)
    page = visit(render_html(large, Report("title", [section])))
    page.get_by_label("containing").fill("nothing has this")
    links = page.locator("li a")
    assert links.all_inner_texts() == ["a: b&123", "a: b&777"]
    for link in links.all():
        link.click()
        assert page.locator("article b").all_inner_texts() == [link.inner_text()]
        assert page.evaluate("""() => {
            const box = document.querySelector(".reply"), text = box.firstChild, end = new Range();
            end.setStart(text, text.length - 6), end.setEnd(text, text.length);
            const { x, y } = end.getBoundingClientRect();
            return `${end}` === "answer" && document.elementFromPoint(x + 2, y + 2) === box;
        }""")

import pytest
from playwright.sync_api import sync_playwright

from harness.commands.main import main
from harness.store.run import load_run
from tests.tools import require


@pytest.fixture(scope="session")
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
    page.on("request", lambda request: "/page.html" in request.url or complaints.append(request.url))

    def show(html):
        (tmp_path / "page.html").write_text(html, encoding="utf-8")
        page.goto((tmp_path / "page.html").as_uri())
        assert complaints == []
        return page

    yield show
    page.close()
    assert complaints == []

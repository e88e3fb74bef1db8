import shutil

import pytest

from busdata.report import render

OFFLINE = ["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"]
OFFLINE += ["--disable-background-networking", "--disable-component-update"]


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser") or pytest.skip("Chromium is not on PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=OFFLINE)


@pytest.fixture
def page(browser, tmp_path):
    """The test fails if the page reports an error, or asks for anything but the test's own pages."""
    page, complaints = browser.new_page(), []

    def watch(request):
        own = request.url.startswith(tmp_path.as_uri()) and request.is_navigation_request()
        if not own and not request.url.startswith("data:"):
            complaints.append(request)

    page.on("pageerror", complaints.append)
    page.on("console", lambda message: complaints.append(message.text))
    page.on("request", watch)
    yield page
    page.close()
    assert complaints == []


@pytest.fixture
def show(page, tmp_path):
    """Opens a content's report from a file."""

    def show(content):
        (file := tmp_path / "report.html").write_text(render(content), encoding="utf-8")
        page.goto(file.as_uri())
        return page

    return show

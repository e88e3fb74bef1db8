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
def show(browser, tmp_path):
    """Opens a content's report from a file. The test fails if the page reports an error or asks for anything else."""
    page, file, complaints = browser.new_page(), tmp_path / "report.html", []
    page.on("pageerror", complaints.append)
    page.on("console", lambda message: complaints.append(message.text))
    page.on("request", lambda request: request.url.startswith((file.as_uri(), "data:")) or complaints.append(request))

    def show(content):
        file.write_text(render(content), encoding="utf-8")
        page.goto(file.as_uri())
        return page

    yield show
    page.close()
    assert complaints == []

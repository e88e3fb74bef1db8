"""The page of leaks, in headless Chromium."""

import pandas as pd
import pytest

import busdata
from tests.report.test_page import texts
from tests.scenes import phantom, save_all

COPY = "<b>&amp;{{ 7 }}.png"


@pytest.fixture
def check(page, data, workspace, tmp_path):
    """Opens the page of a split that gives the parts of an image, its copy and a stranger."""
    images = {"a.png": phantom(0).image, COPY: phantom(0).image[9:, 9:], "c.png": phantom(1).image}
    save_all(data / "benign", images)
    busdata.ingest(data, manifests=workspace, name="set")

    def check(*parts):
        split = tmp_path / "<i>.csv"
        pd.DataFrame({"image": list(images), "split": parts}).to_csv(split, index=False)
        page.goto(busdata.leaks(split, manifests=workspace).page.as_uri())
        return page

    return check


def test_a_leak_is_shown_beside_its_partner_with_names_as_text(check):
    page = check("train", "test", "train")
    assert "<i>.csv leaks: 2 images" in page.inner_text("h1")
    assert texts(page, "tbody tr") == ["train\ttest\t1 of 2\t1 by copy", "test\ttrain\t1 of 1\t1 by copy"]
    assert texts(page, "h3") == ["Copies of one frame"]
    assert texts(page, "figcaption") == ["train set/benign/a.png\nbenign", f"test set/benign/{COPY}\nbenign"]
    assert page.locator("img").evaluate_all("images => images.map(image => image.naturalWidth > 0)") == [True, True]
    assert page.inner_text("footer").startswith("Shown: 1 of 1 pair. ")


def test_a_clean_split_has_no_pictures_and_the_policy_allows_no_script(check):
    page = check("train", "train", "test")
    assert page.inner_text("tbody tr").split() == ["every", "part", "nothing"]
    assert not page.locator("img, script").count()
    policy = page.get_attribute("meta[http-equiv]", "content")
    assert policy.startswith("default-src 'none';") and "script-src" not in policy

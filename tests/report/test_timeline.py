"""Videos and volumes on the page, in headless Chromium."""

import pytest

from tests.report.audits import Audit, video_audit
from tests.report.test_page import texts


def extent(page, selector):
    """Of each match, in frames of the first bar, which has 100."""
    bar = page.locator(".bar").first.bounding_box()
    boxes = page.locator(selector).evaluate_all("shapes => shapes.map(one => one.getBBox()).map(b => [b.x, b.width])")
    return [(round(100 * x / bar["width"], 1), round(100 * (x + width) / bar["width"], 1)) for x, width in boxes]


def test_the_verdict_counts_a_series_once(show):
    page = show(video_audit().content(redundant=61))
    assert page.inner_text("h1") == "3 of 4 series share frames, and 3 of 3 stills have a duplicate"
    assert texts(page, ".figures b") == ["52%", "61", "1", "29"]
    assert " ".join(page.inner_text("tbody tr").split()) == "set 3 4 230 1 6 1 0 0 7 6 0 1 3"


def test_linked_series_are_one_card_with_a_timeline(show):
    page = show(video_audit().content())
    card = page.locator("#groups article").first
    assert page.inner_text("#group-count") == "2 groups"
    assert "3 series and 1 still" in card.inner_text()
    assert texts(card, ".lanes p")[:4] == [
        "set/a",
        "benign · 100 frames · patient set:P1",
        "set/b",
        "malignant · 50 frames",
    ]
    assert texts(card, ".links > div > button") == [
        "set/a frames 30–69 match set/b frames 0–39, shifted by 30 frames.",
        "set/a frames 80–99 match set/c frames 19–0, in reverse order.",
        "set/a frame 12 matches set/0.png.",
    ]
    assert extent(page, ".shared") == [(30, 70), (0, 40), (80, 100), (0, 20), (12, 13)]
    assert texts(card, ".name") == ["set/a#50", "set/b#20"]
    assert card.locator("polygon").first.get_attribute("points") == "10 20 50 20 50 60 10 60"
    card.get_by_role("button", name="Next").click()
    assert texts(card, ".name") == ["set/a#30", "set/b#0"]
    card.locator(".links > div > button").last.click()
    assert texts(card, ".name") == ["set/0.png", "set/a#12"]
    assert [sum(ends) / 2 for ends in extent(page, "circle")] == pytest.approx([12.5, 12.5], abs=0.1)


def test_blank_frames_are_one_finding_and_series_can_be_shown_alone(show):
    page = show(video_audit().content())
    assert texts(page, "#findings .note") == ["blank in set/d#2 Likewise 28 more frames of its series: 3–29, 59."]
    page.check("#series")
    assert (page.locator("#groups article").count(), page.locator(".timeline").count()) == (1, 1)
    page.fill("#search", "set/c")
    assert texts(page, "#groups .name") == ["set/a#90", "set/c#9"]
    page.select_option("#kind", "same-view")
    assert page.inner_text("#group-count") == "0 groups"


def test_a_long_chain_of_series_is_drawn_a_few_links_at_a_time(show):
    audit, asked = Audit(), []
    for number in range(200):
        audit.series(f"set/{number:03}", 125)
    for number in range(199):
        audit.share(f"set/{number:03}", range(65, 125), f"set/{number + 1:03}", range(60))
    picture = audit.content().preview("set/000#0")
    page = show(audit.content(preview=lambda sample: asked.append(sample) or picture, outlines=lambda _: []))
    assert len(asked) == 199 * 3 * 2
    assert page.locator(".bar").count() == 6
    page.fill("#search", "set/150")
    assert texts(page, ".name") == ["set/149#95", "set/150#30"]

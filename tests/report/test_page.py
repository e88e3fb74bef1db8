"""The page as a reader meets it, in headless Chromium."""

import subprocess
import sys
import unicodedata
from base64 import b64decode

import cv2
import numpy as np
import pytest

import busdata
from busdata.phantoms.tissue import Phantom
from tests.report.audits import IDENTITY, PHANTOM, Audit, jpeg, mixed_audit
from tests.scenes import save_all

MIRRORED_CROP = [-1.5, 0, 1.5 * 299 + 0.25, 0, 1.5, -1.5 * 20 + 0.25]  # of [20:240, 40:300], enlarged by half
QUARTER_TURN = [0, 1, 0, -1, 0, 339]


def texts(page, selector):
    return page.locator(selector).all_inner_texts()


def overlay(page, drawn="blend"):
    url = page.locator(f'canvas[data-drawn="{drawn}"]').evaluate("canvas => canvas.toDataURL()")
    return cv2.imdecode(np.frombuffer(b64decode(url.split(",")[1]), np.uint8), cv2.IMREAD_COLOR).astype(int)


def edited_pair(edit, transform):
    audit = Audit()
    audit.sample("set/a.png", 1)
    audit.sample("set/b.png", 1, Phantom(edit(PHANTOM.image), (edit(np.uint8(PHANTOM.mask)) > 0,)))
    audit.pair("set/a.png", "set/b.png", transform=transform)
    return audit


def mirrored_crop(image):
    return cv2.resize(image[20:240, 40:300][:, ::-1], None, fx=1.5, fy=1.5)


def test_the_verdict_and_the_datasets(show):
    page = show(mixed_audit().content())
    assert page.inner_text("h1") == "7 of 9 images have a duplicate"
    assert texts(page, ".figures b") == ["52%", "3", "1", "1"]
    assert "Duplicates alone: 38%" in page.inner_text(".figures")
    assert "Patient ids are missing in open. There a split is free of detected duplicates" in page.inner_text(".advice")
    assert [row.split() for row in texts(page, "tbody tr")] == [
        ["clinic", "3", "2", "3", "0", "0", "0", "3", "3", "1", "0", "1"],
        ["open", "6", "unknown", "3", "1", "1", "1", "5", "4", "1", "1", "2"],
    ]


def test_only_a_null_patient_id_is_missing(show):
    audit = Audit()
    audit.sample("from-names/a.png", patient_id="from-names:1", patient_guessed=True)
    audit.sample("without/a.png", patient_id=None)
    assert "Patient ids are missing in without. " in show(audit.content()).inner_text(".advice")


def test_conflicts_come_first_and_other_findings_last(show):
    page = show(mixed_audit().content())
    assert texts(page, "h3") == ["Group 3", "Group 1", "Group 2"]
    first = page.locator("#groups article").first
    assert texts(first, "figcaption b") == ["benign", "malignant"]
    assert first.locator("polygon").count() == 2
    for words in ("label-conflict in clinic/f.png", "patient clinic:P8", "mask Dice 0.00", "Across 2 datasets"):
        assert words in first.inner_text()
    assert texts(page, "#findings .tag") == [
        "Unreadable image",
        "Lesion on a normal image",
        "File that belongs to no image",
    ]
    assert texts(page, "#findings .name") == ["open/h.png"]


@pytest.mark.parametrize(
    ("control", "value", "groups", "findings"),
    [
        ("#kind", "same-view", ["Group 2"], 0),
        ("#check", "label-conflict", ["Group 3"], 0),
        ("#check", "orphan", [], 1),
        ("#search", "B.PNG", ["Group 1"], 0),
        ("#search", "p7", ["Group 2"], 0),
        ("#search", "stray", [], 1),
    ],
)
def test_filters(show, control, value, groups, findings):
    page = show(mixed_audit().content())
    (page.fill if control == "#search" else page.select_option)(control, value)
    assert texts(page, "h3") == groups
    assert page.locator("#findings article").count() == findings


@pytest.mark.parametrize(
    ("edit", "transform", "words"),
    [(mirrored_crop, MIRRORED_CROP, "mirrored, resized to 150%"), (np.rot90, QUARTER_TURN, "is turned by 90°")],
)
def test_the_overlay_is_grey_only_under_the_true_transform(show, edit, transform, words):
    def colour(transform):
        page = show(edited_pair(edit, transform).content(outlines=lambda _: []))
        pixels = overlay(page)[40:320, 70:380]
        return np.abs(pixels[..., 1] - pixels[..., 2]).mean(), page.inner_text(".evidence")

    aligned, evidence = colour(transform)
    assert aligned < 3
    assert words in evidence
    assert colour(np.add(transform, [0, 0, 0, 0, 0, 2]).tolist())[0] > 2 * aligned
    assert colour(IDENTITY)[0] > 15


def test_wipe_and_blink_show_each_frame_with_its_outline_in_one_place(show):
    page = show(edited_pair(mirrored_crop, MIRRORED_CROP).content())
    centres = []
    for edge, sign in (("1", -1), ("0", 1)):
        page.get_by_role("slider").fill(edge)
        pixels = overlay(page, edge)
        centres.append(np.argwhere(sign * (pixels[..., 1] - pixels[..., 2]) > 60).mean(axis=0))
    assert centres[0] == pytest.approx(centres[1], abs=2)
    page.uncheck("#outlines")
    page.get_by_role("button", name="Blink").click()
    for edge in ("1", "0"):
        assert np.ptp(overlay(page, edge), axis=2).max() == 0
    assert not page.locator("polygon").first.is_visible()


def test_names_stay_text(show):
    dataset = "<i>é&amp;$data{{ 7 }}"
    names = [f"{dataset}/<script>alert(1)</script>.png", f"""{dataset}/<!-- "Żółć" 'x' \\n.png"""]
    audit = Audit()
    audit.chain(1, names, patient_id=None)
    audit.finding("mask-conflict", *names)
    page = show(audit.content())
    assert texts(page, ".name") == names
    assert texts(page, "tbody th") == texts(page, ".advice b") == [dataset]
    assert page.inner_text(".note") == f"mask-conflict in {names[0]}"
    page.fill("#search", unicodedata.normalize("NFD", "żółć"))
    assert texts(page, "h3") == ["Group 1"]


def test_the_policy_lets_no_other_script_or_style_run(show):
    policy = show(mixed_audit().content()).get_attribute("meta[http-equiv]", "content")
    sources = {rule.split()[0]: rule.split()[1:] for rule in policy.split(";")}
    assert sources["default-src"] == ["'none'"]
    assert [source[:8] for source in sources["script-src"] + sources["style-src"]] == ["'sha256-"] * 2


def test_a_phash_audit_certifies_nothing(show):
    page = show(edited_pair(lambda image: cv2.resize(image, (400, 400)), None).content(method="phash"))
    assert "certifies nothing" in page.inner_text("#verdict")
    assert "busdata split" not in page.inner_text("#verdict")
    assert "Not aligned" in page.inner_text(".evidence")
    assert np.ptp(overlay(page), axis=2).mean() < 3


def test_an_audit_that_found_nothing(show):
    audit = Audit()
    audit.sample("set/a.png", patient_id="set:1")
    page = show(audit.content(random_leak=0, random_leak_with_patients=0.004))
    assert page.inner_text("h1") == "No duplicates were detected in 1 image"
    assert texts(page, ".figures b")[0] == "under 1%"
    assert "Patient ids are missing" not in page.inner_text(".advice")
    assert texts(page, "#group-list, #finding-list") == ["None.", "None."]


def test_many_groups_and_a_huge_one_are_built_a_page_at_a_time(show):
    audit = Audit()
    audit.chain(0, [f"set/frame {number}.png" for number in range(5000)])
    for group in range(1, 10_000):
        audit.chain(group, [f"set/{group}a.png", f"set/{group}b.png"])
    picture = jpeg(PHANTOM.image[:8, :8])
    page = show(audit.content(preview=lambda _: picture, outlines=lambda _: []))
    assert page.inner_text("#group-count") == "10,000 groups"
    assert page.locator("body *").count() < 1000
    page.locator("#group-list > div > .pager").get_by_text("Next").click()
    assert texts(page, "h3")[0] == "Group 12"
    page.fill("#search", "frame 4321")
    assert "set/frame 4321.png" in texts(page, "figure.b .name")
    page.get_by_text("set/frame 4324.png").click()
    assert texts(page, ".evidence .a, .evidence .b") == ["set/frame 4323.png", "set/frame 4324.png"]


def test_the_footer_counts_the_pictures_that_had_no_room(show, monkeypatch):
    assert "no room" not in show(mixed_audit().content()).inner_text("footer")
    monkeypatch.setattr("busdata.report.script_data.fit_pictures", lambda ids, preview: [preview(ids[0])])
    assert show(mixed_audit().content()).inner_text("footer").endswith("24 MB. There was no room for 5 pictures.")


def test_an_audit_that_is_up_to_date_does_not_import_jinja2(data, workspace):
    busdata.audit(save_all(data, {"a.png": PHANTOM.image}), manifests=workspace)
    script = "import sys, busdata; busdata.audit(manifests=sys.argv[1]); print('jinja2' in sys.modules)"
    command = [sys.executable, "-c", script, workspace]
    assert subprocess.check_output(command, text=True).strip() == "False"
    (workspace / "report.html").unlink()
    assert subprocess.check_output(command, text=True).strip() == "True"

"""The whole loop in headless Chromium: decide in the report, save, audit and split."""

import csv
import io

import cv2
import numpy as np
import pandas as pd
import pytest

import busdata
from busdata.decisions.sheet import COLUMNS, read_decisions
from busdata.priors.stored import PriorPicture
from busdata.spreadsheet import guard
from tests.report.audits import mixed_audit, video_audit
from tests.scenes import linked, phantom, save, save_all

NAME = '=sét, "1"'


def press(scope, name):
    scope.get_by_role("button", name=name, exact=True).click()


def download(page, folder):
    with page.expect_download() as started:
        page.click("#save")
    assert started.value.suggested_filename == "decisions.csv"
    started.value.save_as(folder / "download.csv")
    return folder / "download.csv"


def decision_list(page):
    return sorted(page.locator(".decision .tag").all_inner_texts())


@pytest.fixture
def report(page, data, workspace):
    """Two pairs of copies, a with a2 under two labels and b with b2, and two strangers."""
    a, b, c, d = (phantom(seed).image for seed in range(4))
    images = {"benign/a": a, "malignant/a2": a[9:, 9:], "benign/b": b, "benign/b2": b[9:], "benign/c": c, "benign/d": d}
    save_all(data, {f"{name}.png": image for name, image in images.items()})
    busdata.ingest(data, manifests=workspace, name=NAME, no_patients=True)
    page.goto(busdata.audit(manifests=workspace).report.as_uri())
    return page


def test_a_copy_of_an_excluded_image_is_kept_by_a_click(report, tmp_path, workspace):
    first, second = report.locator("#groups article").last.locator(".sample").all()
    press(first, "Exclude")
    press(second, "Exclude")
    press(second, "Keep")
    assert decision_list(report) == ["Excluded", "Kept"]
    audit = busdata.audit(manifests=workspace, decisions=download(report, tmp_path))
    assert audit.decision_counts == {"exclude": 1, "keep": 1} and len(audit.errors) == 1


def test_from_clicks_to_a_split_and_back(report, tmp_path, workspace):
    conflict, other = report.locator("#groups article").all()
    press(conflict, "Confirm pair")
    conflict.get_by_label(f"Relabel {NAME}/malignant/a2.png").select_option("benign")
    press(other, "Reject pair")
    press(other.locator(".sample").last, "Exclude")
    other.locator(".sample").last.get_by_label("Reason").fill("-cropped, badly")
    report.reload()
    decided = ["Confirmed", "Excluded", "Rejected", "Relabelled benign"]
    assert decision_list(report) == decided and "(4 new)" in report.inner_text("#save")

    file = download(report, tmp_path)
    assert "\"'=sét" in file.read_text("utf-8") and '"=' not in file.read_text("utf-8")
    assert report.is_visible("#hand-in")
    audit = busdata.audit(manifests=workspace, decisions=file)
    assert linked(audit) == {("benign/a.png", "malignant/a2.png")}
    assert audit.finding_counts == {"duplicate": 1, "excluded": 1}
    rows = busdata.split("main", manifests=workspace, ratios="60/40").rows
    assert rows["reason"].dropna().tolist() == [f"{NAME}/benign/b2.png is excluded in decisions.csv: -cropped, badly."]

    report.reload()
    assert decision_list(report) == decided and not report.is_visible("#hand-in")
    assert report.locator(".decision").get_by_text("Applied").count() == 4
    assert report.locator(".decision .picture").count() == 6
    press(report.locator(".decision", has_text="Rejected"), "Undo")
    press(report.locator("#findings"), "Excluded")
    file = download(report, tmp_path)
    assert busdata.audit(manifests=workspace, decisions=file).decision_counts == {"confirm": 1, "relabel": 1}
    assert len(read_decisions(file)) == 4


def test_a_decision_about_old_pixels_shows_as_not_applied(report, data, tmp_path, workspace):
    press(report.locator("#groups article").last, "Reject pair")
    save(data / "benign/b2.png", phantom(1).image[12:])
    assert busdata.audit(manifests=workspace, decisions=download(report, tmp_path)).rejected.empty
    report.reload()
    assert "have changed since. It is not applied" in report.inner_text(".decision")
    assert report.get_by_role("button", name="Reject pair").count() == 2


def test_an_undetected_pair_is_shown_once_confirmed(report, workspace):
    (workspace / "decisions.csv").write_text(
        'decision,sample,other\nconfirm,"=sét, ""1""/benign/c.png","=sét, ""1""/benign/d.png"', "utf-8"
    )
    busdata.audit(manifests=workspace)
    report.reload()
    card = report.locator("#groups article", has_text="c.png")
    assert "Confirmed by a decision, not detected" in card.inner_text()
    assert card.get_by_role("button", name="Confirmed").get_attribute("aria-pressed") == "true"


def test_two_patients_are_merged_beside_a_rejection_and_parted_again(page, data, tmp_path, workspace):
    scan = phantom(0).image
    save_all(data, {"patient_01/a.png": scan, "patient_02/b.png": scan[9:, 9:], "patient_03/c.png": phantom(1).image})
    page.goto(busdata.audit(data, manifests=workspace).report.as_uri())
    press(page, "Merge patients")
    press(page, "Reject pair")
    audit = busdata.audit(manifests=workspace, decisions=download(page, tmp_path))
    assert audit.decision_counts == {"merge": 1, "reject": 1}
    assert audit.pairs.empty and audit.groups["split_group"].tolist() == [0, 0, 1]

    page.reload()
    assert decision_list(page) == ["Merged", "Rejected"]
    assert read_decisions(download(page, tmp_path)) == read_decisions(workspace / "decisions.csv")
    press(page.locator(".decision", has_text="Merged"), "Undo")
    audit = busdata.audit(manifests=workspace, decisions=download(page, tmp_path))
    assert audit.decision_counts == {"reject": 1} and audit.groups["split_group"].tolist() == [0, 1, 2]


def test_each_merge_of_identical_files_is_a_decision_of_its_own(page, data, tmp_path, workspace):
    save_all(data, {f"patient_0{number}/a.png": phantom(0).image for number in (1, 2, 3)})
    page.goto(busdata.audit(data, manifests=workspace).report.as_uri())
    press(page, "Merge patients")
    press(page.locator(".evidence"), "Next")
    press(page, "Merge patients")
    audit = busdata.audit(manifests=workspace, decisions=download(page, tmp_path))
    assert audit.decision_counts == {"merge": 2} and "patient-conflict" not in audit.finding_counts


def test_no_merge_is_offered_without_two_patients(show):
    assert not show(mixed_audit().content()).locator(".merge").count()


def test_series_are_decided_whole(show, tmp_path):
    audit = video_audit()
    for number, sample in enumerate(audit.samples):
        sample["pixel_hash"] = f"{number:016x}"
    page = show(audit.content())
    press(page.locator(".links > div").nth(1), "Reject link")
    press(page.locator(".sample").nth(1), "Exclude series")
    saved = read_decisions(download(page, tmp_path))
    assert [(one.verb, *(reference.name for reference in one.references)) for one in saved] == [
        ("reject", "set/a", "set/c"),
        ("exclude", "set/b"),
    ]


def test_the_saved_file_guards_the_same_cells_as_busdata(show, tmp_path):
    cells = ["=1", " =1", "\n+1", "\tx", "\rx", "' @x", "''-x", "'x", "a=b", " x", ""]
    decisions = pd.DataFrame({"decision": "exclude", "sample": list("abcdefghijk"), "note": cells})
    decisions = decisions.reindex(columns=COLUMNS, fill_value="").assign(extra=[{}] * len(cells))
    page = show(mixed_audit().content(decisions=decisions))
    saved = download(page, tmp_path).read_bytes().decode("utf-8-sig")
    assert [row["note"] for row in csv.DictReader(io.StringIO(saved, newline=""))] == [guard(cell) for cell in cells]


def test_identical_pixels_cannot_be_rejected(show):
    card = show(mixed_audit().content()).locator("#groups article", has_text="Group 1")
    assert "always stay together" in card.inner_text() and not card.locator(".reject").count()


def test_a_browser_without_storage_says_so_and_still_saves(page, show, tmp_path):
    page.add_init_script("Storage.prototype.setItem = () => { throw new Error('full') }")
    press(show(mixed_audit().content()).locator("#groups article").first, "Reject pair")
    assert page.is_visible("#forgetful")
    assert '"reject","clinic/f.png","open/g.png"' in download(page, tmp_path).read_text("utf-8")


def test_priors_have_a_section(show):
    assert not show(mixed_audit().content()).locator("#priors").count()
    png = cv2.imencode(".png", np.zeros((30, 40), np.uint8))[1].tobytes()
    page = show(mixed_audit().content(priors=[PriorPicture("<b>main", png, "12 lesions & <more>.")]))
    assert page.inner_text("#priors article").split("\n")[::2] == ["<b>main", "12 lesions & <more>."]
    assert page.locator("#priors img").evaluate("image => image.naturalWidth") == 40

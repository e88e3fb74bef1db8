import cv2
import numpy as np
import pytest

import busdata
from busdata.phantoms.augmentations import AUGMENTATIONS
from busdata.phantoms.edits import EDITS, REPUBLISHING, apply_edits, scanner_frame
from tests.scenes import linked, messages, phantom, save_all, strangers


def test_every_edit_is_found_as_a_copy_and_no_stranger(data, workspace):
    rng, images = np.random.default_rng(0), strangers(40)
    recipes = [[edit] for edit in REPUBLISHING] + [
        list(rng.choice(list(REPUBLISHING), 3, replace=False)) for _ in range(15)
    ]
    copies = {f"copy{n:03}.png": apply_edits(phantom(n).image, edits, rng) for n, edits in enumerate(recipes)}
    audit = busdata.audit(save_all(data, images | copies), manifests=workspace)
    assert linked(audit) == {(name.removeprefix("copy"), name) for name in copies}
    assert "same-view" not in set(audit.pairs["kind"])


def test_every_augmentation_is_found_and_no_stranger(data, workspace):
    rng = np.random.default_rng(0)
    chains = [["clahe", "sharpen"], ["sharpen", "sharpen"], ["turn", "elastic", "invert"], ["squash", "turn-mirrored"]]
    recipes = [[name] for name in AUGMENTATIONS] * 2 + chains
    copies = {f"copy{n:03}.png": apply_edits(phantom(n).image, edits, rng) for n, edits in enumerate(recipes)}
    audit = busdata.audit(save_all(data, strangers(50) | copies), manifests=workspace)
    assert linked(audit) == {(name.removeprefix("copy"), name) for name in copies}


@pytest.mark.parametrize("degrees", [20, 45, 70, 135, -110])
def test_a_turned_copy_has_its_transform(data, workspace, degrees):
    turn = cv2.getRotationMatrix2D((130, 100), degrees, 1)
    turned = cv2.warpAffine(255 - phantom(1).image, turn, (260, 200), borderMode=cv2.BORDER_REFLECT)
    pairs = busdata.audit(save_all(data, {"a.png": phantom(1).image, "b.png": turned}), manifests=workspace).pairs
    assert pairs["kind"].tolist() == ["copy"]
    assert pairs["transform"][0].reshape(2, 3) @ (100, 60, 1) == pytest.approx(turn @ (100, 60, 1), abs=1)


@pytest.mark.parametrize("cell", [22, 32])
def test_one_grid_of_black_boxes_links_nobody_and_hides_no_copy(data, workspace, cell):
    rows, columns = np.indices((200, 260)) % cell < cell // 2
    holed = {name: image * ~(rows & columns) for name, image in strangers(20).items()}
    audit = busdata.audit(save_all(data, holed | {"whole.png": phantom(7).image}), manifests=workspace)
    assert linked(audit) == {("007.png", "whole.png")}


def test_a_scan_shown_in_a_tint_is_not_taken_for_a_colour_map(data, workspace):
    tinted = {
        f"tinted.{kind}": cv2.applyColorMap(phantom(n).image, cv2.COLORMAP_VIRIDIS)[40:, :, ::-1]
        for n, kind in enumerate(["png", "jpg"])
    }
    audit = busdata.audit(save_all(data, strangers(3) | tinted), manifests=workspace)
    assert linked(audit) == {("000.png", "tinted.png"), ("001.png", "tinted.jpg")}


@pytest.mark.parametrize("ground", [0, 128, 255])
@pytest.mark.parametrize(("radius", "spikes"), [(80, 25), (35, 12), (40, 0)])
def test_an_outline_alone_links_nobody(data, workspace, ground, radius, spikes):
    angles = np.linspace(0, 2 * np.pi, 200)
    outline = (radius + spikes * np.cos(7 * angles))[:, None] * np.c_[np.cos(angles), np.sin(angles)] + (130, 95)
    inside = cv2.fillPoly(np.zeros((200, 260), np.uint8), [outline.astype(np.int32)], 1)
    cut_out = {f"{n}.jpg": np.where(inside, phantom(n).image, np.uint8(ground)) for n in range(25)}
    assert busdata.audit(save_all(data, cut_out), manifests=workspace).pairs.empty


@pytest.mark.parametrize("blur", [(6, 6), (24, 2), (48, 4)])
def test_smooth_layers_link_nobody(data, workspace, blur):
    across, down = blur
    smooth = {name: cv2.GaussianBlur(image, (0, 0), across, sigmaY=down) for name, image in strangers(40).items()}
    assert busdata.audit(save_all(data, smooth), manifests=workspace).pairs.empty


def test_each_pair_has_its_kind_and_its_transform(data, workspace):
    image = phantom(1).image
    images = {"a.png": image, "b.bmp": np.dstack([image] * 3), "c.png": image[20:, 30:][:, ::-1].copy()}
    views = {"d.png": phantom(2).image, "e.png": phantom(2, frame=1).image}
    pairs = busdata.audit(save_all(data, images | views), manifests=workspace).pairs
    assert [(a[5], b[5], kind) for a, b, kind in pairs[["a", "b", "kind"]].to_numpy()] == [
        ("a", "b", "identical"),
        ("a", "c", "copy"),
        ("b", "c", "copy"),
        ("d", "e", "same-view"),
    ]
    assert pairs["transform"][1].reshape(2, 3) @ (100, 120, 1) == pytest.approx((159, 100), abs=1)


def textured_console(image, rng):
    """A console that is as speckled as tissue, and covers half of the frame."""
    console = cv2.resize(phantom(99).image, (360, 280))
    console[40:240, 50:310] = image
    return console


def fan(image, rng):
    outline = cv2.ellipse(np.zeros_like(image), (130, -30), (225, 225), 0, 55, 125, 1, cv2.FILLED)
    return (image // 2 + 60) * outline


def side_panel(image, rng):
    """A third of the screen is one unchanging picture."""
    return np.hstack([image, phantom(99).image[:, :130]])


def doppler_box_and_notes(image, rng):
    marked = cv2.rectangle(image.copy(), (50, 20), (210, 110), 255, 2)
    for line, note in enumerate(["LEFT BREAST 2:00 5CM", "ANTIRADIAL PALPABLE", "+ 1.23 cm x 0.88 cm"]):
        cv2.putText(marked, note, (8, 150 + 20 * line), cv2.FONT_HERSHEY_SIMPLEX, 0.55, 255, 1)
    return marked


@pytest.mark.parametrize("frame", [scanner_frame, textured_console, side_panel, doppler_box_and_notes, fan])
def test_a_shared_frame_links_nobody_and_hides_no_copy(data, workspace, frame):
    rng = np.random.default_rng(0)
    framed = {name: frame(image, rng) for name, image in strangers(30).items()}
    audit = busdata.audit(save_all(data, framed | {"bare.png": phantom(7).image}), manifests=workspace)
    assert linked(audit) == {("007.png", "bare.png")}


def test_screens_with_one_frozen_pane_are_linked(data, workspace):
    screens = {name: np.hstack([image, phantom(99).image]) for name, image in strangers(12).items()}
    audit = busdata.audit(save_all(data, screens | strangers(5, start=12)), manifests=workspace)
    assert (audit.duplicate_groups, audit.duplicated) == (1, 12)


def test_copies_with_different_parts_blanked_stay_linked(data, workspace):
    corners = [(10, 10), (10, 130), (90, 10), (90, 130), (50, 70), (30, 100)]
    copies = {
        f"cut{x}-{y}.png": cv2.rectangle(phantom(0).image.copy(), (x, y), (x + 120, y + 95), 90, -1) for y, x in corners
    }
    assert len(linked(busdata.audit(save_all(data, copies), manifests=workspace))) == 15


@pytest.mark.parametrize("method", ["default", "phash"])
def test_blank_frames_form_no_pairs(data, workspace, method):
    flat = {f"{level}-{n}.png": np.full((200, 260), level, np.uint8) for level in (0, 90, 255) for n in range(2)}
    framed = {f"framed-{name}": scanner_frame(image, None) for name, image in flat.items()}
    audit = busdata.audit(save_all(data, flat | framed), manifests=workspace, method=method)
    assert audit.pairs.empty and len(messages(audit, "blank")) == 12


def test_many_copies_are_one_group_and_hide_no_other_view(data, workspace):
    rng, image = np.random.default_rng(0), phantom(0).image
    copies = {f"copy{n}.png": apply_edits(image[n % 6 * 5 :, n // 6 * 5 :], ["gamma", "jpeg"], rng) for n in range(60)}
    others = strangers(10, start=1) | {"view.png": phantom(0, frame=1).image}
    audit = busdata.audit(save_all(data, copies | others), manifests=workspace)
    assert sorted(audit.groups["duplicate_group"].value_counts()) == [1] * 10 + [61]
    assert len(audit.pairs) < 8 * 61


def test_many_identical_files_are_stored_as_a_spanning_set(data, workspace):
    audit = busdata.audit(save_all(data, {f"x{n}.png": phantom(0).image for n in range(30)}), manifests=workspace)
    assert (len(audit.pairs), audit.duplicate_groups, audit.redundant) == (29, 1, 29)


def test_chaining_into_a_large_group_is_reported(data, workspace):
    views = {f"view{n}.png": phantom(0, frame=n).image for n in range(20)}
    audit = busdata.audit(save_all(data, views), manifests=workspace)
    assert audit.duplicate_groups == 1 and "20 different images" in messages(audit, "large-group")[0]


def test_phash_alone_finds_a_recompression_and_misses_a_mirror(data, workspace):
    rng = np.random.default_rng(0)
    copies = {edit + ".png": EDITS[edit](phantom(n).image, rng) for n, edit in enumerate(["jpeg", "mirror"])}
    audit = busdata.audit(save_all(data, strangers(2) | copies), manifests=workspace, method="phash")
    assert linked(audit) == {("000.png", "jpeg.png")}


def test_tiny_and_thin_images_do_no_harm(data, workspace):
    rng = np.random.default_rng(0)
    shapes = [(1, 1), (2, 3), (1, 900), (900, 2), (12, 3000), (17, 17), (40, 700)]
    images = {f"{height}x{width}.png": rng.integers(0, 256, (height, width), np.uint8) for height, width in shapes}
    audit = busdata.audit(save_all(data, images), manifests=workspace)
    assert audit.pairs.empty and audit.samples["pixel_hash"].notna().all()


def test_an_audit_after_files_came_and_went_is_a_fresh_one(data, workspace, tmp_path):
    rng = np.random.default_rng(0)
    copies = {f"crowd{n}.png": apply_edits(phantom(0).image[4 * n :], ["gamma", "jpeg"], rng) for n in range(7)}
    busdata.audit(save_all(data, strangers(30) | copies), manifests=workspace)
    (data / "003.png").unlink()
    save_all(data, {"mirror.png": phantom(5).image[:, ::-1].copy(), "view.png": phantom(0, frame=1).image})
    again, fresh = (busdata.audit(data, manifests=folder) for folder in (workspace, tmp_path / "fresh"))
    assert {("005.png", "mirror.png"), ("000.png", "view.png")} <= linked(again)
    assert again.pairs.to_json() == fresh.pairs.to_json()

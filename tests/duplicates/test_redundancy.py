"""Which copies are redundant, given pairs with their true transforms."""

from itertools import combinations

import cv2
import numpy as np
import pandas as pd
import pytest

import busdata
from busdata.duplicates.copies import Copies
from busdata.duplicates.overlays import Overlays
from busdata.duplicates.pictures import Pictures
from busdata.duplicates.redundancy import redundant_samples
from busdata.workspace import Workspace
from tests.scenes import phantom, save_all

SCAN = cv2.resize(phantom(0).image[20:-20, 50:-50], (240, 240))  # tissue up to every edge
SAME = np.eye(3)


def turned(angle, zoom=1, margin=0, border=cv2.BORDER_CONSTANT):
    """An edit is a picture, and the map from the scan's pixels to its own."""
    matrix = np.vstack([cv2.getRotationMatrix2D((119.5, 119.5), angle, zoom), (0, 0, 1)])
    matrix[:2, 2] += margin
    return cv2.warpAffine(SCAN, matrix[:2], (240 + 2 * margin,) * 2, borderMode=border), matrix


def crop(left, top, side):
    return SCAN[top : top + side, left : left + side], np.array([[1.0, 0, -left], [0, 1, -top], [0, 0, 1]])


@pytest.fixture
def find(data, workspace):
    """Gives the redundant edits by name, or the marked ones. Every two are paired, unless `links` are named."""

    def find(edits, links=None, marked=False):
        images = {f"{name}.png": image for name, (image, _) in edits.items()}
        busdata.ingest(save_all(data, images), manifests=workspace, no_patients=True)
        rows = []
        for a, b in links or combinations(edits, 2):
            a_to_b = edits[b][1] @ np.linalg.inv(edits[a][1])
            rows.append((a, b, "copy", a_to_b[:2].ravel()))
        pairs = pd.DataFrame(rows, columns=["a", "b", "kind", "transform"])
        with Workspace.open(workspace) as opened:
            samples = opened.samples().assign(sample_id=opened.samples()["path"].str.removesuffix(".png"))
            copies = Copies(samples, pairs, Pictures(opened.cache))
            if marked:
                return {name for name in edits if not Overlays(copies).unmarked_share([copies.frame_of[name]])}
            return redundant_samples(copies)

    return find


@pytest.mark.parametrize("border", [cv2.BORDER_CONSTANT, cv2.BORDER_REFLECT_101, cv2.BORDER_REPLICATE, cv2.BORDER_WRAP])
@pytest.mark.parametrize("zoom", [1, 0.75])
def test_a_turned_copy_gives_way_to_its_source_however_it_is_filled(find, border, zoom):
    assert find({"a": turned(35, zoom, border=border), "z": (SCAN, SAME)}) == {"a": "z"}


def test_an_upright_copy_is_preferred_to_a_turned_one_that_shows_as_much(find):
    assert find({"a": turned(30, margin=60), "z": (SCAN, SAME)}) == {"a": "z"}


def test_tissue_beyond_a_crop_is_not_taken_for_fill(find):
    assert find({"a": crop(20, 20, 200), "b": crop(0, 0, 200), "c": crop(40, 40, 200)}) == {}


def test_a_cut_out_does_not_replace_its_source(find):
    disc = cv2.circle(np.zeros_like(SCAN), (120, 120), 80, 1, cv2.FILLED)
    assert find({"a": (SCAN * disc, SAME), "z": (SCAN, SAME)}) == {"a": "z"}


def test_two_whole_copies_that_only_a_crop_joins_are_compared_in_the_rest(find):
    edits = {"a": (SCAN, SAME), "b": (SCAN // 4 * 3, SAME), "crop": crop(0, 0, 120)}
    assert find(edits, [("a", "crop"), ("b", "crop")]) == {"b": "a", "crop": "a"}


def test_two_frames_that_share_only_the_crop_that_joins_them_both_stay(find):
    mosaic = cv2.resize(phantom(1).image[20:-20, 50:-50], (240, 240))
    mosaic[:120, :120] = SCAN[:120, :120]
    edits = {"a": (SCAN, SAME), "b": (mosaic, SAME), "crop": crop(0, 0, 120)}
    assert set(find(edits, [("a", "crop"), ("b", "crop")])) == {"crop"}


def test_small_steps_never_add_up(find):
    edits = {f"s{at:02}": crop(5 * at, 0, 160) for at in range(16)}
    redundant = find(edits, list(zip(edits, list(edits)[1:], strict=False)))
    assert redundant and set(redundant).isdisjoint(redundant.values())
    assert all(abs(int(gone[1:]) - int(kept[1:])) <= 2 for gone, kept in redundant.items())


def test_a_negative_is_marked_and_a_scan_is_not_for_being_sharper_than_its_copy(find):
    edits = {"scan": (SCAN, SAME), "negative": (255 - SCAN, SAME), "dim": (cv2.blur(SCAN, (5, 5)) // 2, SAME)}
    assert find(edits, marked=True) == {"negative"}

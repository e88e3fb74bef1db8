import cv2
import numpy as np
import pytest

from busdata.scoring.overlap import Overlap, measure
from tests.scoring.cases import box, scored

EMPTY = box(0, 0, 0, 0)


def test_a_square_moved_three_columns():
    truth, moved = box(5, 5, 15, 15), box(5, 8, 15, 18)
    assert measure(truth, moved, None) == Overlap(70, 30, 30, 470, 1, 1, None, 3)
    assert measure(truth, moved, (0.1, 0.5))[-2:] == (pytest.approx(1.5), None)


def test_the_distance_between_two_pixels_follows_each_axis_spacing():
    assert measure(box(0, 0, 1, 1), box(6, 2, 7, 3), (0.5, 2)).hd95_mm == 5


def test_an_empty_mask_has_no_distance():
    assert measure(box(0, 0, 2, 2), EMPTY, None) == Overlap(0, 0, 4, 596, 1, 0, None, None)
    assert measure(EMPTY, box(0, 0, 2, 2), None) == Overlap(0, 4, 0, 596, 0, 0, None, None)
    assert measure(EMPTY, EMPTY, (1, 1)) == Overlap(0, 0, 0, 600, 0, 0, None, None)


def test_lesions_are_found_one_by_one_and_not_by_marking_everything():
    two = box(2, 2, 6, 7) | box(12, 20, 16, 25)
    found = [measure(two, guess, None)[4:6] for guess in (two, box(2, 2, 3, 4), box(2, 2, 3, 3), 1 - EMPTY)]
    assert found == [(2, 2), (2, 1), (2, 0), (2, 0)]


@pytest.mark.filterwarnings("ignore")
def test_it_agrees_with_monai_on_ragged_masks_that_touch_the_frame():
    torch, metrics = pytest.importorskip("torch"), pytest.importorskip("monai.metrics")
    noise = np.random.default_rng(0).normal(size=(2, 12, 40, 56))
    truths, guesses = np.array([[cv2.GaussianBlur(one, (0, 0), 3) > 0.07 for one in own] for own in noise], np.uint8)
    spaced, plain = (scored(*zip(truths, guesses, [{"mm": mm}] * 12, strict=True)) for mm in ((0.3, 0.7), None))
    pair = [torch.from_numpy(masks[:, None]) for masks in (guesses, truths)]
    expected = {
        "dice": metrics.compute_dice(*pair),
        "iou": metrics.compute_iou(*pair),
        "hd95_mm": metrics.compute_hausdorff_distance(*pair, True, percentile=95, spacing=[0.3, 0.7]),
        "hd95_px": metrics.compute_hausdorff_distance(*pair, True, percentile=95),
    }
    for name, theirs in expected.items():
        assert (plain if name == "hd95_px" else spaced)[name].tolist() == pytest.approx(theirs.ravel().tolist(), 1e-5)
    counts = plain[["true_positives", "false_positives", "true_negatives", "false_negatives"]]
    assert counts.to_numpy().tolist() == metrics.get_confusion_matrix(*pair)[:, 0].tolist()

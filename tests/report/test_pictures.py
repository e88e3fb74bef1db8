import cv2
import numpy as np

from busdata.report.pictures import fit_pictures
from tests.report.audits import PHANTOM, jpeg

PREVIEW = jpeg(PHANTOM.image)
IDS = [str(number) for number in range(100)]


def test_previews_that_fit_are_unchanged():
    assert fit_pictures(IDS, lambda _: PREVIEW, 100 * len(PREVIEW)) == [PREVIEW] * 100


def test_later_pictures_shrink_to_keep_the_budget():
    budget = 20 * len(PREVIEW)
    pictures = fit_pictures(IDS, lambda _: PREVIEW, budget)
    assert len(pictures) == 100
    assert 0.9 * budget < sum(map(len, pictures)) <= budget
    assert pictures[:4] == [PREVIEW] * 4
    last = cv2.imdecode(np.frombuffer(pictures[-1], np.uint8), cv2.IMREAD_GRAYSCALE)
    expected = cv2.resize(PHANTOM.image, last.shape[::-1], interpolation=cv2.INTER_AREA)
    assert np.abs(last.astype(int) - expected).mean() < 6


def test_pictures_are_left_out_before_they_show_nothing():
    pictures = fit_pictures(IDS, lambda _: PREVIEW, 30_000)
    assert 20 < len(pictures) < 50
    assert sum(map(len, pictures)) <= 30_000

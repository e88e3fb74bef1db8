import pytest

from busdata.scoring.metrics import summarise
from tests.scoring.cases import box, scored, values

SQUARE, MOVED, SPECK, EMPTY = box(5, 5, 15, 15), box(5, 8, 15, 18), box(0, 0, 2, 5), box(0, 0, 0, 0)


def test_every_metric_on_a_case_worked_out_on_paper():
    volume = {"series": "a/v", "split_group": 9, "mm": (1, 0.5), "label": "benign"}
    rows = scored(
        (SQUARE, MOVED, volume),  # 70 right, 30 too many and 30 too few
        (EMPTY, SPECK, volume | {"label": "normal"}),  # 10 too many
        (SQUARE, SQUARE, {}),
        (SQUARE, EMPTY, {}),
        (EMPTY, EMPTY, {}),
    )
    whole, benign, *_ = summarise(rows)
    assert values(whole) == pytest.approx(
        {
            **{"dice": 1.7 / 3, "dice_all": 2.7 / 5, "dice_volume": 140 / 210, "dice_pooled": 340 / 510},
            **{"iou": (70 / 130 + 1) / 3, "iou_pooled": 170 / 340, "hd95_mm": 1.5, "hd95_px": 0},
            **{"accuracy": 2830 / 3000, "sensitivity": 170 / 300, "specificity": 2660 / 2700},
            **{"detection": 2 / 3, "false_alarms": 1 / 2, "dice_pooled_lesions": 340 / 500},
        }
    )
    assert (whole.samples, whole.groups, whole.with_lesion, whole.volumes, whole.missed) == (5, 4, 3, 1, 1)
    assert whole.metrics["dice"].sd == pytest.approx(0.51316, 1e-4) and whole.metrics["dice_volume"].low is None
    assert (benign.label, values(benign)["dice_volume"]) == ("benign", pytest.approx(140 / 210))


def test_leaked_and_clean_samples_lie_apart_within_each_label():
    rows = scored((SQUARE, SQUARE, {"seen": "training", "label": "benign"}), (SQUARE, MOVED, {"label": "benign"}))
    found = {one.seen: values(one)["dice"] for one in summarise(rows) if one.label and not one.dataset}
    assert found == pytest.approx({"unseen": 0.7, "training": 1, "any": 0.85})


def test_more_frames_of_the_same_patients_do_not_narrow_the_interval():
    def dice(repeats, grouped):
        guesses = [SQUARE, EMPTY] * 15
        cases = [(SQUARE, guess, {"split_group": at} if grouped else {}) for at, guess in enumerate(guesses)]
        return summarise(scored(*cases * repeats))[0].metrics["dice"]

    once, again, naive = dice(1, True), dice(9, True), dice(9, False)
    assert (again.low, again.high) == (once.low, once.high) == pytest.approx((0.32, 0.68), abs=0.025)
    assert naive.high - naive.low == pytest.approx(0.12, abs=0.015)

from pathlib import Path

import pytest

import busdata
from busdata.errors import BusdataError
from busdata.scoring.comparison import side_by_side
from busdata.scoring.evaluation import Evaluation, Predictor
from tests.scoring.cases import box, scored, values

SQUARE, MOVED, EMPTY = box(5, 5, 15, 15), box(5, 8, 15, 18), box(0, 0, 0, 0)
SAME = {"pixel_hash": "p", "mask_hash": "m", "spacing_row_mm": None, "spacing_col_mm": None}


def evaluation(name, *cases, part="test", **settings):
    rows = scored(*((SQUARE, guess, SAME | own) for guess, own in cases)).sort_values("sample_id")
    return Evaluation(Path(name), Predictor(name, name, settings, 1), "main", part, None, (), {}, {}, (), {}, rows)


def test_only_samples_that_all_share_and_none_has_seen_count():
    first = evaluation("a", (MOVED, {}), (SQUARE, {"seen": "training"}), *[(SQUARE, {})] * 3, size=1, rasab=False)
    second = evaluation(
        "b", (SQUARE, {}), (EMPTY, {}), (EMPTY, {"seen": "validation"}), (EMPTY, {"mask_hash": "n"}), size=1, rasab=True
    )
    result = side_by_side([first, second])
    assert list(result.left_out.values()) == [1, 1, 2] and result.samples == 1
    assert [one.settings for one in result.entrants] == [{"rasab": False}, {"rasab": True}]
    assert result.entrants[1].against_first["dice"].value == pytest.approx(0.3)


def test_many_frames_of_few_patients_prove_little_even_if_only_one_evaluation_knows_the_patients():
    better = evaluation("b", *[(SQUARE, {})] * 30)
    grouped = evaluation("a", *((MOVED, {"split_group": at // 10}) for at in range(30)))
    loose = evaluation("a", *[(MOVED, {})] * 30)
    few, many = (side_by_side([one, better]).entrants[1].against_first["dice"] for one in (grouped, loose))
    assert few.p == 2 / 8 and many.p < 0.001 and (many.low, many.high) == pytest.approx((0.3, 0.3))


def test_missing_a_hard_lesion_does_not_improve_hd95():
    tries, misses = evaluation("a", (SQUARE, {}), (MOVED, {})), evaluation("b", (SQUARE, {}), (EMPTY, {}))
    result = side_by_side([tries, misses])
    assert [(values(one.scores)["hd95_px"], one.scores.missed) for one in result.entrants] == [(0, 0), (0, 1)]
    assert "HD95 leaves out 1 frame" in result.notes[0]


def test_a_cross_validation_counts_as_the_mean_of_its_folds():
    folds = [
        (guess, {"sample_id": f"a/{at:03}", "split_group": at, "fold": fold})
        for at in range(3)
        for fold, guess in enumerate((SQUARE, EMPTY))
    ]
    result = side_by_side([evaluation("a", *[(MOVED, {})] * 3), evaluation("b", *folds)])
    difference = result.entrants[1].against_first["dice"]
    assert (result.samples, difference.value, difference.p) == (3, pytest.approx(-0.2), 2 / 8)


def test_validation_parts_are_compared_with_a_warning_and_never_by_accident():
    def both(part):
        return [evaluation(name, (SQUARE, {"seen": "validation"}), part=part) for name in "ab"]

    assert "optimistic" in side_by_side(both("val")).notes[0]
    with pytest.raises(BusdataError, match="1 seen by at least one"):
        side_by_side(both("test"))


def test_wrong_folders_are_refused(tmp_path):
    with pytest.raises(BusdataError, match="at least two"):
        busdata.compare(tmp_path)
    with pytest.raises(BusdataError, match="is no run and no evaluation"):
        busdata.compare([tmp_path, tmp_path])

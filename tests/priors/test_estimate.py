import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from busdata.errors import BusdataError
from busdata.priors.estimate import refuse_mixture
from busdata.priors.prior import OutlyingLesion, PartCoverage, RectangleCoverage
from busdata.priors.rectangle import Rectangle
from tests.priors.marks import Marks, block

SIZE = (10, 20)
MASK = block((4, 4), 0, 0, 1, 1)
SIDES = st.integers(1, 7)


def volumes(rows, columns):
    voxels = arrays(np.uint8, st.tuples(st.integers(1, 3), rows, columns), elements=st.integers(0, 1))
    return st.lists(voxels.filter(np.any), min_size=1, max_size=4)


def cohort(masks):
    marks = Marks()
    for number, volume in enumerate(masks):
        marks.volume(f"v{number}", volume)
    return marks


def stretched(volume, height, width):
    """By way of a grid that both sizes divide."""
    frames, rows, columns = volume.shape
    return volume.repeat(height, 1).repeat(width, 2).reshape(frames, height, rows, width, columns).max((2, 4))


@given(volumes(st.just(5), st.just(7)) | volumes(SIDES, SIDES), st.booleans())
def test_the_heatmap_equals_a_brute_force_count(masks, per_volume):
    prior, heatmap = cohort(masks).estimate(per_volume=per_volume)
    size = np.max([volume.shape[1:] for volume in masks], axis=0)
    counts = sum((np.max if per_volume else np.sum)(stretched(volume, *size), 0).astype(int) for volume in masks)
    assert np.array_equal(heatmap, counts / counts.max())
    assert (prior.peak, prior.lesions) == (counts.max(), len(masks))
    for rectangle, region in ((prior.suspicious, counts > 0), (prior.high_probability, 10 * counts > 3 * prior.peak)):
        assert rectangle.slices(*size) == tuple(slice(at.min(), at.max() + 1) for at in np.nonzero(region))


@given(volumes(SIDES, SIDES))
def test_the_suspicious_rectangle_holds_every_training_lesion_whole(masks):
    marks = cohort(masks)
    for number, volume in enumerate(masks):
        marks.volume(f"again{number}", volume, "val")
    assert marks.estimate()[0].coverage["val"].suspicious == RectangleCoverage(1, 1)


def test_one_pixel_in_the_largest_frame_still_counts():
    marks = Marks().still("large", block((682, 865), 681, 864, 682, 865)).still("small", block(SIZE, 0, 0, 5, 5))
    assert marks.estimate()[0].suspicious == Rectangle(0, 0, 1, 1)


def test_overlapping_boxes_count_as_their_union():
    _, heatmap = Marks().boxes("a", SIZE, [[2, 1, 8, 4], [6, 3, 20, 10]]).boxes("none", SIZE, []).estimate()
    assert np.array_equal(heatmap, block(SIZE, 1, 2, 4, 8) | block(SIZE, 3, 6, 10, 20))


def test_high_probability_lies_strictly_above_the_threshold():
    marks = Marks().volume("v", [block(SIZE, 0, 0, 2, 4 if at < 3 else 2) for at in range(10)])
    prior, _ = marks.estimate()
    assert prior.high_probability.right == 0.1
    assert [step.rectangle.right for step in prior.sweep] == [0.2] * 2 + [0.1] * 7
    assert marks.estimate(threshold=0.29)[0].high_probability.right == 0.2


@pytest.mark.parametrize("part", ["test", "excluded"])
def test_a_lesion_outside_training_and_validation_changes_nothing(part):
    marks = Marks().still("a", block(SIZE, 1, 1, 3, 3)).still("b", block(SIZE, 2, 2, 4, 4), "val")
    prior, heatmap = marks.estimate()
    later, later_heatmap = marks.still("c", block((30, 30), 20, 20, 30, 30), part).estimate()
    assert later == prior
    assert np.array_equal(later_heatmap, heatmap)


def test_a_fold_is_counted_on_the_rows_that_do_not_validate_in_it():
    marks = Marks().still("always", block(SIZE, 0, 0, 1, 1))
    marks.still("a", block(SIZE, 0, 0, 5, 1), fold=0).still("b", block(SIZE, 0, 0, 1, 5), fold=1)
    first, second = (marks.estimate(fold)[0] for fold in (0, 1))
    assert (first.suspicious, second.suspicious) == (Rectangle(0, 0, 0.1, 0.25), Rectangle(0, 0, 0.5, 0.05))
    assert (first.lesions, first.peak, first.coverage["val"].suspicious) == (2, 2, RectangleCoverage(0, 0.2))
    assert first.inputs["train"] != second.inputs["train"]


def test_coverage_is_per_lesion_and_of_the_test_part_only_on_request():
    marks = Marks().volume("train", [block(SIZE, 0, 0, 4, 4)] * 3 + [block(SIZE, 0, 0, 4, 10)])
    marks.still("inside", block((20, 40), 0, 0, 8, 8), "val").still("normal", block(SIZE, 0, 0, 0, 0), "val")
    marks.volume("half", [block(SIZE, 0, 6, 2, 8), block(SIZE, 8, 6, 10, 8)], "val")
    marks.still("outside", block(SIZE, 4, 0, 5, 4), "test")
    prior, _ = marks.estimate()
    assert prior.coverage == {"val": PartCoverage(2, RectangleCoverage(0.5, 0.75), RectangleCoverage(0.5, 0.5))}
    assert [step.val.pixels for step in prior.sweep[1:3]] == [0.75, 0.5]
    assert marks.estimate(test=True)[0].coverage["test"] == PartCoverage(
        1, RectangleCoverage(0, 0), RectangleCoverage(0, 0)
    )


def test_the_lesion_that_stretches_most_is_named_with_its_furthest_frame():
    marks = Marks().still("a", block(SIZE, 2, 4, 4, 10))
    assert marks.estimate()[0].stretch is None
    assert marks.still("twin", block(SIZE, 2, 4, 4, 10)).estimate()[0].stretch is None
    marks.still("wide", block(SIZE, 2, 2, 4, 10)).volume("deep", [block(SIZE, 3, 5, end, 6) for end in (5, 9, 6)])
    assert marks.estimate()[0].stretch == OutlyingLesion("d/deep", "d/deep#1", Rectangle(0.2, 0.1, 0.4, 0.5))


def test_no_training_lesion_is_an_error():
    marks = Marks().still("normal", block(SIZE, 0, 0, 0, 0)).still("b", block(SIZE, 2, 2, 4, 4), "val")
    with pytest.raises(BusdataError, match="v1 has no training lesion to count: every annotated training image is"):
        marks.estimate()


@pytest.mark.parametrize("threshold", [-0.1, 1, 30, float("nan")])
def test_a_threshold_that_leaves_no_region_is_refused(threshold):
    with pytest.raises(BusdataError, match="at least 0 and less than 1"):
        Marks().still("a", block(SIZE, 0, 0, 1, 1)).estimate(threshold=threshold)


@pytest.mark.parametrize(
    ("name", "source", "spacing"), [("a.nii.gz", "folder", None), ("a.dcm", "folder", 0.5), ("slices", "abus", None)]
)
def test_volumes_do_not_mix_with_stills(name, source, spacing):
    marks = Marks().still("a.png", MASK).volume(name, [MASK] * 2, dataset="own", spacing_slice_mm=spacing)
    with pytest.raises(BusdataError, match=r"mix 2D scans \(d\) with volumes \(own\)\. Choose .* --dataset"):
        refuse_mixture(marks.rows, {"d": "busi", "own": source})


def test_videos_and_unknown_organs_fit_but_another_organ_does_not():
    marks = Marks().still("a.png", MASK, organ="breast").volume("a.mp4", [MASK] * 2, dataset="own")
    sources = {"d": "busi", "own": "folder", "lus": "lus"}
    refuse_mixture(marks.rows, sources)
    with pytest.raises(BusdataError, match=r"mix breast \(d\) with liver \(lus\)"):
        refuse_mixture(marks.still("b.png", MASK, dataset="lus", organ="liver").rows, sources)

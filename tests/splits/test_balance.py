from busdata.splits.assign import start_assignment
from busdata.splits.balance import PartBalance, balance
from busdata.splits.request import Request
from busdata.splits.stratify import stratify
from tests.splits.cohorts import cohort, findings_of


def summary(samples, groups, request, *findings):
    assignment = start_assignment(samples, groups, findings_of(*findings))
    stratify(assignment, request)
    return balance(assignment, request)


def test_counts_folds_and_labels_without_the_excluded():
    tables = cohort([1] * 101, ["benign"] * 60 + [None] * 41)
    result = summary(*tables, Request.parse("80/20", 2), ("error", "d/100.png", "Blank."))
    assert result.parts == (
        PartBalance("fold 0", 40, 0.4, 0.4, {"benign": 24, "unlabelled": 16}, counted=40, groups=40, patients=0),
        PartBalance("fold 1", 40, 0.4, 0.4, {"benign": 24, "unlabelled": 16}, counted=40, groups=40, patients=0),
        PartBalance("test", 20, 0.2, 0.2, {"benign": 12, "unlabelled": 8}, counted=20, groups=20, patients=0),
    )
    assert (result.excluded, result.misses) == (1, ())


def test_a_size_miss_names_the_group():
    cause = "the 16 groups stay whole, and the largest, of 85 images, equals 85.0% of all images."
    assert summary(*cohort([85] + [1] * 15), Request.parse("80/20")).misses == (
        f"Train holds 85.0% of the images, not 80.0%: {cause}",
        f"Test holds 15.0% of the images, not 20.0%: {cause}",
    )


def test_exactly_one_point_is_no_miss():
    assert summary(*cohort([81] + [1] * 19), Request.parse("80/20")).misses == ()


def test_less_than_one_image_is_no_miss():
    result = summary(*cohort([1] * 21, ["benign"] * 11 + ["normal"] * 10), Request())
    assert ([part.count for part in result.parts], result.misses) == ([15, 3, 3], ())


def test_a_label_that_a_small_part_lacks_blames_its_size():
    result = summary(*cohort([1] * 10, ["benign"] * 9 + ["normal"]), Request.parse("80/20"))
    assert result.misses[-1] == "Test is 0.0% normal (10.0% overall): a single image is 50.0% of this part."

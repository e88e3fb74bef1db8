import pytest

from busdata.report.content import audit_rows
from tests.report.audits import Audit


def two_series(a_frames, b_frames):
    audit = Audit()
    audit.series("set/a", 100)
    audit.series("set/b", 100)
    audit.share("set/a", a_frames, "set/b", b_frames)
    return audit


def test_a_group_leads_with_the_pair_in_conflict_and_then_the_weakest():
    audit = Audit()
    audit.chain(1, [f"set/{name}" for name in "abcdef"])
    audit.pairs[1]["score"] = 0.4
    audit.finding("mask-conflict", "set/e", "set/f")
    (group,) = audit_rows(audit.content()).groups
    assert [pair["a"] for pair in group.pairs] == [f"set/{name}" for name in "edbac"]
    assert group.members == [f"set/{name}" for name in "efdbca"]
    assert [finding["check"] for finding in group.findings] == ["mask-conflict"]


@pytest.mark.parametrize(
    ("a_frames", "b_frames", "stretches"),
    [
        ([5, 6, 15, 16], [0, 1, 10, 11], [(5, 16, 0, 11)]),
        ([5, 6, 16, 17], [0, 1, 11, 12], [(5, 6, 0, 1), (16, 17, 11, 12)]),
        ([8, 9, 10, 11], [50, 51, 2, 3], [(8, 9, 50, 51), (10, 11, 2, 3)]),
        ([8, 9, 10], [30, 29, 28], [(8, 10, 30, 28)]),
    ],
)
def test_a_stretch_ends_where_either_series_skips_too_many_frames(a_frames, b_frames, stretches):
    (group,) = audit_rows(two_series(a_frames, b_frames).content()).groups
    assert [link.stretches for link in group.links] == [stretches]


def test_examples_are_the_masks_in_conflict_then_the_middle_and_the_ends():
    audit = two_series(range(10, 31), range(21))
    audit.finding("mask-conflict", "set/b#3", "set/a#13")
    (group,) = audit_rows(audit.content()).groups
    assert [pair["b"] for pair in group.links[0].examples] == [f"set/b#{frame}" for frame in (3, 10, 0, 20)]

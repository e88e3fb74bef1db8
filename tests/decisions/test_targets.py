import unicodedata

import pytest

from busdata.decisions.targets import TargetIndex
from busdata.store.schemas import SAMPLES
from busdata.store.tables import Table


def index(pixels):
    """`pixels` maps each sample id to a digit; an id with # is a frame of a series."""
    rows = [{"sample_id": name, "dataset": name[0], "pixel_hash": str(digit) * 64} for name, digit in pixels.items()]
    for row in rows:
        if "#" in row["sample_id"]:
            file, frame = row["sample_id"].split("#")
            row |= {"series_id": file.replace("/", ":"), "frame_index": int(frame)}
    return TargetIndex(Table.of(SAMPLES, rows).rows)


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ({"s/a": 1}, {"s/a": 1, "s/b": 1}, ("same", "s/a")),
        ({"s/a": 1}, {"s/b": 1}, ("renamed", "s/b")),
        ({"s/a": 1, "s/b": 2}, {"s/a": 2, "s/b": 1}, ("renamed", "s/b")),
        ({"s/a": 1, "s/b": 1}, {"t/a": 1, "t/b": 1}, ("renamed", "t/a")),
        ({"s/a": 1}, {"s/a": 2}, ("changed", "s/a")),
        ({"s/a": 1, "s/b": 1}, {"s/a": 2, "s/b": 1}, ("changed", "s/a")),
        ({"s/a": 1, "s/b": 1}, {"s/b": 1}, ("gone", None)),
        ({"s/a": 1, "s/b": 1}, {"s/c": 1, "s/b": 1}, ("ambiguous", None)),
        ({"s/a#0": 1, "s/a#1": 2}, {"s/v#0": 1, "s/v#1": 2}, ("renamed", "s/v")),
        ({"s/a#0": 1, "s/a#1": 2}, {"s/a#0": 1, "s/a#1": 2, "s/a#2": 3}, ("changed", "s/a")),
    ],
)
def test_a_sample_is_found_again_by_its_pixels(before, after, expected):
    status, target = index(after).trace(index(before).reference("s/a"), any_twin=False)
    assert (status, target and target.name) == expected


def test_for_a_pair_a_twin_is_as_good():
    reference = index({"s/a": 1, "s/b": 1}).reference("s/a")
    assert index({"s/b": 1}).trace(reference, any_twin=True).target.name == "s/b"


def test_slashes_and_accents_of_other_systems():
    name = unicodedata.normalize("NFD", "s/é/a")
    typed = index({"s\\é\\a": 1}).reference("s\\é\\a")
    assert index({name: 1, "s/b": 1}).trace(typed, any_twin=False).target.name == name

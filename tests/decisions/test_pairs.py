"""Rejections in groups that are stored as a spanning set, and between series."""

import numpy as np
import pytest

import busdata
from busdata import BusdataError
from tests.scenes import linked, messages, phantom, save_all, save_stack, video


def noisy(image, seed):
    return np.clip(image + np.random.default_rng(seed).integers(-1, 2, image.shape), 0, 255).astype(np.uint8)


def ends(pairs):
    return [*pairs["a"], *pairs["b"]]


def test_rejecting_a_copys_only_listed_pair_leaves_it_with_the_other_copies(decide, data, workspace):
    save_all(data, {f"{seed}.png": noisy(phantom(0).image, seed) for seed in range(10)})
    pairs = busdata.audit(data, manifests=workspace).pairs
    a, b = next(two for two in pairs[["a", "b"]].to_numpy() if min(map(ends(pairs).count, two)) == 1)
    audit = decide(f"reject,{a},{b},,")
    assert len(audit.rejected) == 1 and audit.groups["duplicate_group"].nunique() == 1
    assert len(messages(audit, "still-linked")) == 1


def test_a_link_between_series_is_decided_whole(decide, data, workspace):
    for seed, name in enumerate("abc"):
        save_stack(data / f"{name}.tif", [noisy(frame, seed) for frame in video(0, 8)])
    busdata.audit(data, manifests=workspace)
    audit = decide("reject,data/a.tif,data/b.tif,,", "reject,data/a.tif,data/c.tif,,", "exclude,data/a.tif,,,")
    assert {two for two in linked(audit) if two[0] != two[1]} == {("b.tif", "c.tif")}
    assert len(audit.rejected) >= 8 and audit.groups["split_group"].nunique() == 2
    assert audit.finding_counts["excluded"] == 1
    with pytest.raises(BusdataError, match=r"one frame of a file.*Name data/a\.tif instead"):
        decide("exclude,data/a.tif#3,,,")

import numpy as np
import pytest

import busdata
from busdata.phantoms.edits import apply_edits
from tests.scenes import messages, phantom, save, save_stack, video


def edited(frames, *edits):
    return [apply_edits(frame, edits, np.random.default_rng(0)) for frame in frames]


@pytest.fixture
def videos(data):
    for seed in range(3):
        save_stack(data / f"other{seed}.tif", video(10 + seed, 20))
    save_stack(data / "a.tif", video(0)[:30])
    return data


def test_neighbouring_and_frozen_frames_are_no_findings(videos, workspace):
    save_stack(videos / "frozen.tif", video(1, 10) + [video(1, 10)[-1]] * 5)
    audit = busdata.audit(videos, manifests=workspace)
    assert audit.pairs.empty and audit.findings.empty
    assert audit.groups["split_group"].nunique() == 5


@pytest.mark.parametrize("edits", [(), ("jpeg",), ("crop", "mirror"), ("turn", "invert")])
def test_a_shifted_copy_is_one_finding_with_its_ranges(videos, workspace, edits):
    save_stack(videos / "b.tif", edited(video(0)[13:], *edits))
    audit = busdata.audit(videos, manifests=workspace)
    assert audit.findings["message"].tolist() == [
        "data/a.tif (frames 13–29) and data/b.tif (frames 0–16) share frames."
    ]
    assert {int(a[11:]) - int(b[11:]) for a, b in audit.pairs[["a", "b"]].to_numpy()} == {13}


def test_a_reversed_copy_at_half_the_rate_is_found(videos, workspace):
    save_stack(videos / "b.tif", edited(video(0)[20:4:-2], "jpeg"))
    audit = busdata.audit(videos, manifests=workspace)
    assert messages(audit, "shared-frames") == ["data/a.tif (frames 6–20) and data/b.tif (frames 0–7) share frames."]


def test_a_still_is_traced_to_its_frame(videos, workspace):
    save(videos / "still.png", edited([video(0)[11]], "calipers", "crop", "jpeg")[0])
    audit = busdata.audit(videos, manifests=workspace)
    assert audit.pairs[["a", "b", "kind"]].to_numpy().tolist() == [["data/a.tif#11", "data/still.png", "copy"]]


@pytest.mark.parametrize("edit", ["turn-mirrored", "elastic", "colour-map", "noise", "lesion-crop"])
def test_an_augmented_still_is_traced_to_its_video(videos, workspace, edit):
    save(videos / "still.png", edited([video(0)[12]], edit)[0])
    pairs = busdata.audit(videos, manifests=workspace).pairs
    assert pairs["b"].tolist() == ["data/still.png"] and abs(int(pairs["a"][0].removeprefix("data/a.tif#")) - 12) <= 3


def test_a_video_under_a_colour_map_is_found(videos, workspace):
    save_stack(videos / "b.tif", edited(video(0)[13:], "colour-map"))
    assert len(messages(busdata.audit(videos, manifests=workspace), "shared-frames")) == 1


def test_a_still_from_a_sliding_probe_is_traced_to_its_frame(data, workspace):
    pan = [phantom(0).image[:, left : left + 200].copy() for left in range(0, 60, 2)]
    save_stack(data / "pan.tif", pan)
    save(data / "still.jpg", pan[13])
    assert busdata.audit(data, manifests=workspace).pairs["a"].tolist() == ["data/pan.tif#13"]


def test_many_copies_of_a_video_end_in_one_group(videos, workspace):
    for n in range(7):
        save_stack(videos / f"copy{n}.tif", [frame[n + 1 :] for frame in video(0)[n : 30 + n]])
    assert busdata.audit(videos, manifests=workspace).groups["split_group"].nunique() == 4


def test_linked_series_with_other_labels_are_one_conflict(data, workspace):
    save_stack(data / "benign/a.tif", video(0)[:30])
    save_stack(data / "malignant/b.tif", video(0)[10:])
    assert busdata.audit(data, manifests=workspace).finding_counts == {"label-conflict": 1, "shared-frames": 1}


def test_a_link_that_was_followed_before_comes_out_the_same(videos, workspace):
    save_stack(videos / "b.tif", edited(video(0)[13:], "crop", "mirror"))
    before = busdata.audit(videos, manifests=workspace).pairs
    save_stack(videos / "c.tif", video(20, 10))
    assert len(before) == 17
    assert busdata.audit(videos, manifests=workspace).pairs.to_json() == before.to_json()

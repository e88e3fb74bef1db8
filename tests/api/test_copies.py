"""Copies that show more or less of each other, as the audit, `--dedupe` and exclusions meet them."""

import cv2
import numpy as np
import pytest

import busdata
from busdata import BusdataError
from busdata.phantoms.tissue import draw_phantom
from tests.scenes import messages, phantom, save_all, save_stack, strangers, video

OTHERS = strangers(8, start=20)
IMAGE, MASK = phantom(0).image, phantom(0).mask > 0


def decide(workspace, *lines):
    (workspace / "decisions.csv").write_text("\n".join(["decision,sample", *lines]))


def left_out(workspace, **options):
    """The reasons of a new split, by the sample's name in its dataset."""
    rows = busdata.split("main", manifests=workspace, force=True, **options).rows.dropna(subset="reason")
    return {row.sample_id.rpartition("/")[2]: row.reason for row in rows.itertuples()}


def ingest(data, workspace, images):
    busdata.ingest(save_all(data, OTHERS | images), manifests=workspace, no_patients=True)


@pytest.fixture
def chain(data, workspace):
    """Sixteen stills that slide along one picture, each by a sixth of its width."""
    wide = np.hstack([draw_phantom("normal", (180, 330), seed).image for seed in (1, 2)])
    ingest(data, workspace, {f"s{at:02}.png": wide[:, 30 * at : 30 * at + 180] for at in range(16)})


def test_a_chain_of_copies_is_not_redundant_and_is_warned_of(chain, workspace):
    audit = busdata.audit(manifests=workspace)
    assert (audit.duplicated, audit.duplicate_groups, audit.redundant) == (16, 1, 0)
    assert messages(audit, "large-group")[0].startswith("16 different images")
    assert left_out(workspace, dedupe=True) == {}


def test_an_exclusion_reaches_only_the_links_of_a_chain_that_share_most_of_it(chain, workspace):
    decide(workspace, "exclude,data/s00.png")
    assert {"s00.png", "s01.png", "s02.png"} <= set(left_out(workspace)) <= {f"s0{at}.png" for at in range(4)}


@pytest.mark.parametrize("patch", [0, phantom(1).image[40:120, 60:170]])
def test_a_copy_with_a_part_erased_or_replaced_never_replaces_its_source(data, workspace, patch):
    changed = IMAGE.copy()
    changed[40:120, 60:170] = patch
    ingest(data, workspace, {"a.png": changed, "b.png": IMAGE})
    assert busdata.audit(manifests=workspace).duplicated == 2
    assert "b.png" not in left_out(workspace, dedupe=True)


def test_a_crop_never_replaces_its_source(data, workspace):
    ingest(data, workspace, {"a.png": cv2.resize(IMAGE[10:-10, 15:-15], (600, 480)), "b.jpg": IMAGE})
    assert left_out(workspace, dedupe=True) == {"a.png": "It is a copy of data/b.jpg, which is preferred."}
    assert busdata.audit(manifests=workspace).redundant == 1


def test_an_original_is_preferred_to_a_larger_copy_that_is_named_after_it(data, workspace):
    ingest(data, workspace, {"scan-big.png": cv2.resize(IMAGE, (520, 400)), "scan.png": IMAGE})
    assert set(left_out(workspace, dedupe=True)) == {"scan-big.png"}


@pytest.fixture
def outlined(data, workspace):
    """Ingests two copies of a frame, the first with its mask and the second with the one given."""

    def outlined(mask):
        images = OTHERS | {"a.png": IMAGE, "b.png": cv2.resize(IMAGE, (208, 160))}
        masks = {name: phantom(int(name[:3])).mask > 0 for name in OTHERS}
        masks |= {"a.png": MASK, "b.png": cv2.resize(mask.astype(np.uint8), (208, 160)) > 0}
        save_all(data / "images", images)
        save_all(data / "masks", masks)
        busdata.ingest(data, manifests=workspace, no_patients=True)

    return outlined


def test_copies_whose_masks_contradict_each_other_all_go_unless_asked(outlined, workspace):
    outlined(np.roll(MASK, 90, axis=1))
    assert busdata.split("main", manifests=workspace, dedupe=True).exclusions == {"with conflicting masks": 2}
    assert "its copy data/images/b.png: Dice 0.0" in left_out(workspace, dedupe=True)["a.png"]
    (reason,) = left_out(workspace, dedupe=True, conflicts="keep").values()
    assert reason.startswith("It is a copy of data/images/a.png, which is preferred, although their masks disagree")
    decide(workspace, "keep,data/images/b.png")
    assert set(left_out(workspace, dedupe=True)) == {"a.png"}


def test_two_outlines_of_one_lesion_are_settled_and_counted(outlined, workspace):
    outlined(cv2.dilate(MASK.astype(np.uint8), np.ones((13, 13), np.uint8)))
    made = busdata.split("main", manifests=workspace, dedupe=True)
    assert made.exclusions == {"as copies with another label or mask": 1}


def test_excluding_an_image_excludes_its_copies_unless_one_is_kept(data, workspace):
    ingest(data, workspace, {"a.png": IMAGE, "b.png": IMAGE, "c.png": IMAGE[10:-10, :20:-1]})
    old = busdata.split("old", manifests=workspace)
    decide(workspace, "exclude,data/c.png")
    assert left_out(workspace)["b.png"].startswith("data/b.png is a copy of data/c.png, which is excluded")
    assert busdata.split("new", manifests=workspace, extend="old").exclusions == {"by your decision": 3}
    assert busdata.leaks("old", manifests=workspace, fix="fixed").fix.withdrawn == 3
    with pytest.raises(BusdataError, match="Excluded by you: 3 images"):
        busdata.split("again", manifests=workspace, from_file=old.path)
    assert "holds 3 samples that you have excluded" in str(busdata.status(manifests=workspace).artefacts)
    assert "excluded-copy" not in busdata.audit(manifests=workspace, method="phash").finding_counts
    decide(workspace, "exclude,data/c.png", "keep,data/b.png")
    assert set(left_out(workspace)) == {"a.png", "c.png"}


def test_a_series_loses_the_frames_that_are_excluded_copies_or_goes_whole_if_most_are(data, workspace):
    save_stack(data / "whole.tif", video(0, 12))
    save_stack(data / "clip.tif", video(0, 12)[:4])
    ingest(data, workspace, {})
    decide(workspace, "exclude,data/clip.tif")
    assert {name for name in left_out(workspace) if "whole" in name} == {f"whole.tif#{at}" for at in range(4)}
    save_stack(data / "clip.tif", video(0, 12)[:8])
    assert len(left_out(workspace)) == 8 + 12


def test_an_image_cannot_be_both_kept_and_excluded_but_a_later_file_changes_which(data, workspace, tmp_path):
    ingest(data, workspace, {})
    decide(workspace, "exclude,data/020.png", "keep,data/020.png")
    with pytest.raises(BusdataError, match=r"line 3 \(keep data/020.png\) contradicts line 2"):
        busdata.audit(manifests=workspace)
    decide(workspace, "exclude,data/020.png")
    decide(tmp_path, "keep,data/020.png")
    assert busdata.audit(manifests=workspace, decisions=tmp_path / "decisions.csv").decision_counts == {"keep": 1}


def test_real_augmented_copies_give_way_to_their_sources(real_data, workspace):
    busdata.ingest(real_data / "augmented", manifests=workspace, no_patients=True)
    busdata.ingest(real_data / "busi", manifests=workspace)
    rows = busdata.split("main", manifests=workspace, dedupe=True, conflicts="keep").rows.dropna(subset="reason")
    reasons = rows["reason"][rows["sample_id"].str.startswith("augmented/")]
    assert len(reasons) >= 200 and reasons.str.startswith("It is a copy of busi/").mean() > 0.8
    assert not rows["reason"][rows["sample_id"].str.startswith("busi/")].str.contains("augmented").any()

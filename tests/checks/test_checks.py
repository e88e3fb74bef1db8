import numpy as np
import pytest

import busdata
from tests.scenes import messages, phantom, save, save_all, strangers


def test_masks_are_compared_after_alignment(data, workspace):
    first, second = phantom(0), phantom(1)
    moved = np.roll(second.mask, 12, axis=0) > 0
    for folder, pictures in {
        "images": [first.image, first.image[:, :40:-1], second.image, second.image[:, ::-1]],
        "masks": [first.mask > 0, first.mask[:, :40:-1] > 0, second.mask > 0, moved[:, ::-1]],
    }.items():
        save_all(data / folder, {f"{name}.png": picture.copy() for name, picture in zip("abcd", pictures, strict=True)})
    audit = busdata.audit(data, manifests=workspace)
    dice = (moved & (second.mask > 0)).sum() / moved.sum()
    assert audit.pairs["mask_dice"].tolist() == pytest.approx([1, dice], abs=0.02)
    (message,) = messages(audit, "mask-conflict")
    assert "images/c.png" in message and f"Dice {audit.pairs['mask_dice'][1]:.2f}" in message


def test_an_unlabelled_copy_hides_no_conflict(data, workspace):
    save_all(data, dict.fromkeys(["a.png", "b.png", "c.png"], phantom(0).image))
    (data / "labels.csv").write_text("image,patient,label\na.png,,\nb.png,1,benign\nc.png,2,malignant\n")
    audit = busdata.audit(data, manifests=workspace)
    assert "is labelled benign, but its duplicate data/c.png is malignant" in messages(audit, "label-conflict")[0]
    assert "b.png and its duplicate data/c.png are filed under two patients" in messages(audit, "patient-conflict")[0]


def test_a_mask_among_the_images_is_not_taken_for_tissue(data, workspace):
    save(save_all(data, strangers(2)) / "drawing.png", phantom(0).mask > 0)
    assert messages(busdata.audit(data, manifests=workspace), "mask-as-image")[0].startswith("drawing.png")

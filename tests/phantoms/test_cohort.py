import cv2
import numpy as np
import pandas as pd
import pytest

import busdata
from busdata.phantoms.cohort import draw_patient, write_cohort

SHAPE = (16, 48, 64)


@pytest.fixture(scope="module")
def volumes():
    labels = ["benign", "malignant"] * 4
    return [draw_patient(label, SHAPE, np.random.default_rng(seed)) for seed, label in enumerate(labels)]


def best_dice(greys, mask):
    hits, found = (np.bincount(values, minlength=256).cumsum() for values in (greys[mask], greys.ravel()))
    return (2 * hits / (found + mask.sum())).max()


@pytest.mark.parametrize("window", [1, 5])
def test_no_grey_threshold_finds_the_lesions(volumes, window):
    smooth = [np.stack([cv2.blur(one, (window, window)) for one in volume.voxels]) for volume in volumes]
    assert np.mean([best_dice(greys, volume.mask) for greys, volume in zip(smooth, volumes, strict=True)]) < 0.3


def test_lesions_vary_within_a_band_of_depth(volumes):
    _, down, across = np.array([np.argwhere(volume.mask).mean(0) / SHAPE for volume in volumes]).T
    sizes = [volume.mask.sum() for volume in volumes]
    assert 0.2 < down.min() < down.max() < 0.58
    assert np.ptp(across) > 0.4
    assert max(sizes) > 3 * min(sizes) > 0


def test_masks_lie_on_what_is_darker_than_its_rows(volumes):
    for volume in volumes:
        assert volume.voxels[volume.mask].mean() < 0.85 * volume.voxels[volume.mask.any(2)].mean()


def test_a_cohort_is_audited_with_its_masks_patients_and_spacing(data, workspace):
    busdata.audit(write_cohort(data, 3, SHAPE), manifests=workspace)
    samples = pd.read_parquet(workspace / "samples")
    assert (samples["supervision"] == "mask").sum() == 3 * 16
    assert samples["patient_id"].nunique() == 3
    assert samples["label"].value_counts().to_dict() == {"benign": 32, "malignant": 16}
    spacing = samples[["spacing_row_mm", "spacing_col_mm", "spacing_slice_mm"]]
    assert spacing.iloc[0].tolist() == pytest.approx([40 / 48, 1, 2])


def test_the_seed_alone_decides_a_patient(tmp_path):
    cohorts = [
        write_cohort(tmp_path / str(n), count, SHAPE, seed) for n, (count, seed) in enumerate([(1, 0), (2, 0), (1, 1)])
    ]
    first, again, other = ((root / "images/case_000.nrrd").read_bytes() for root in cohorts)
    assert first == again != other


def test_a_folder_in_use_and_too_coarse_a_grid_are_refused(tmp_path):
    with pytest.raises(busdata.BusdataError, match="at least"):
        write_cohort(tmp_path, 1, (4, 48, 64))
    with pytest.raises(busdata.BusdataError, match="at least one"):
        write_cohort(tmp_path, 0)
    (tmp_path / "labels.csv").write_text("mine")
    with pytest.raises(busdata.BusdataError):
        write_cohort(tmp_path, 1, SHAPE)
    assert (tmp_path / "labels.csv").read_text() == "mine"

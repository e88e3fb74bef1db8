import json

import nibabel
import numpy as np
import pytest
from PIL import Image

import busdata
from busdata import BusdataError
from busdata.ingestion import decode
from busdata.phantoms.files import write_dicom_series, write_nrrd, write_video
from tests.exports.studies import BLANK, SHAPE, SPACING, VOLUMES, place, row_of, volume_of
from tests.scenes import phantom, save, save_all, video


def voxels(result, name):
    return np.asarray(nibabel.load(result.path / name).dataobj).T


def split_in_two(workspace):
    place(workspace, "plain", lambda sample: ("train" if "P1" in sample else "val", None))


@pytest.mark.parametrize("format", ["nnunet", "monai", "csv"])
def test_volumes_keep_their_axes_spacing_and_blank_slices(volumes, export, format):
    result = export(volumes, format)
    assert (result.cases, result.volumes, result.left_out) == (3, 3, {})
    for path in VOLUMES:
        row = row_of(result, f"images/{path}")
        assert np.array_equal(voxels(result, row["image"]), volume_of(path).voxels)
        assert np.array_equal(voxels(result, row["mask"]), volume_of(path).mask)
        assert row["part"] == VOLUMES[path][0]
        assert (row["slices"], row["lesion_pixels"]) == (SHAPE[0], volume_of(path).mask.sum())
        for file in ("image", "mask"):
            assert nibabel.load(result.path / row[file]).header.get_zooms() == pytest.approx((0.2, 0.1, 0.5))
    assert "3 blank slices" in (result.path / "README.md").read_text("utf-8")
    if format == "nnunet":
        assert json.loads((result.path / "dataset.json").read_text())["file_ending"] == ".nii.gz"


@pytest.mark.parametrize(("format", "options"), [("coco", {}), ("nnunet", {"slices": True})])
def test_slices_come_from_one_decoding_of_each_file(volumes, export, monkeypatch, format, options):
    opened, open_frames = [], decode.open_frames
    monkeypatch.setattr(decode, "open_frames", lambda *given: opened.append(given[1]) or open_frames(*given))
    result = export(volumes, format, **options)
    assert sorted(opened) == [f"images/{path}" for path in VOLUMES]
    assert (result.cases, result.volumes) == (3 * SHAPE[0] - len(BLANK), 0)
    row = row_of(result, "images/a.nrrd#5")
    assert np.array_equal(Image.open(result.path / row["image"]), volume_of("a.nrrd").voxels[5])


def test_the_axes_option_turns_the_volume_and_its_spacing(data, workspace, export):
    for patient, path in (("P1", "b.nrrd"), ("P2", "c.nrrd")):
        write_nrrd(data / f"{patient}.nrrd", volume_of(path).voxels.transpose(0, 2, 1), (0.2, 0.1, 0.5))
    busdata.ingest(data, manifests=workspace, axes="depth,lateral,sweep")
    split_in_two(workspace)
    result = export(workspace, "csv")
    row = row_of(result, "P1.nrrd")
    assert np.array_equal(voxels(result, row["image"]), volume_of("b.nrrd").voxels)
    assert nibabel.load(result.path / row["image"]).header.get_zooms() == pytest.approx((0.2, 0.1, 0.5))
    assert not (result.path / "masks").exists()
    with pytest.raises(BusdataError, match="No sample can be exported as nnU-Net v2: 18 unannotated"):
        export(workspace, "nnunet", out="other")


def test_missing_and_excluded_slices_are_black_in_their_places(data, workspace, export):
    write_dicom_series(data / "P1", volume_of("b.nrrd").voxels, SPACING, PatientID="1")[3].unlink()
    write_dicom_series(data / "P2", volume_of("c.nrrd").voxels, SPACING, PatientID="2")
    busdata.ingest(data, manifests=workspace)
    place(workspace, "plain", lambda one: ("excluded" if "0008" in one else "train" if "P1" in one else "val", None))
    result = export(workspace, "csv")
    expected = volume_of("b.nrrd").voxels.copy()
    expected[[3, 8]] = 0
    assert any("3 excluded or missing slices" in note for note in result.notes)
    assert np.array_equal(voxels(result, result.rows.set_index("part")["image"]["train"]), expected)


def test_a_partly_masked_volume_never_gets_empty_masks(data, workspace, export):
    for patient, path in (("P1", "b.nrrd"), ("P2", "c.nrrd")):
        for index, (image, mask) in enumerate(zip(volume_of(path).voxels, volume_of(path).mask, strict=True)):
            save(data / patient / f"{2 * index}.png", image)
            if patient == "P1" or index == 5:
                save(data / patient / f"{2 * index}_mask.png", mask)
    busdata.ingest(data, manifests=workspace, source="abus")
    split_in_two(workspace)
    strict, plain = export(workspace, "monai"), export(workspace, "csv", out="other")
    assert strict.left_out == {
        "in a volume with masks for only some slices": 1,
        "unannotated, which this format cannot hold": 8,
    }
    assert np.array_equal(voxels(strict, strict.rows["image"].iloc[0]), volume_of("b.nrrd").voxels)
    assert any("written as 1 mm in 1 volume" in note for note in strict.notes)
    assert (plain.volumes, plain.supervision, plain.left_out) == (1, {"mask": 2, "none": 8}, {})


def test_slices_of_two_sizes_are_no_volume(data, workspace, export):
    save_all(data, {"P1/0.png": phantom(0).image, "P1/1.png": phantom(1).image[:150], "P2/0.png": phantom(2).image})
    busdata.ingest(data, manifests=workspace, source="abus")
    split_in_two(workspace)
    with pytest.raises(BusdataError, match=r"slices of 260×200 and of 260×150.*--slices"):
        export(workspace, "csv")
    assert export(workspace, "csv", slices=True).cases == 3


def test_videos_are_frames_and_one_network_takes_one_kind(data, workspace, export):
    write_video(data / "P1.avi", np.array(video(1, 4)), "FFV1")
    save_all(data, {"P1.png": phantom(0).image, "P1_mask.png": phantom(0).image > 255})
    write_nrrd(data / "P2.nrrd", volume_of("b.nrrd").voxels)
    write_nrrd(data / "P2_mask.nrrd", volume_of("b.nrrd").mask.astype(np.uint8))
    busdata.ingest(data, manifests=workspace)
    split_in_two(workspace)
    result = export(workspace, "csv")
    assert (result.cases, result.volumes) == (6, 1)
    assert np.array_equal(Image.open(result.path / row_of(result, "P1.avi#2")["image"]), video(1, 4)[2])
    with pytest.raises(BusdataError, match=r"both volumes \(1\) and 2D images \(1\)"):
        export(workspace, "monai", out="other")

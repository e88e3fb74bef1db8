import csv
import json
import shutil
import tracemalloc

import nrrd
import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

import busdata
from busdata import BusdataError
from busdata.cli import app
from busdata.media.formats import open_frames, open_masks
from busdata.phantoms.files import (
    write_dicom,
    write_dicom_series,
    write_metaimage,
    write_nifti,
    write_nrrd,
    write_video,
)
from busdata.phantoms.layouts import LAYOUTS
from busdata.sources.tree import Tree
from tests.predicting.threshold import lesions, listing, load, save, scans, write_run

MASKS = lesions()
SCANS = scans(MASKS)


def sheet(out):
    with (out / "predictions.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))


def test_stills_get_masks_of_their_own_size_and_true_masks_get_none(predict, data, out):
    save(data / "benign/a.bmp", SCANS[0])
    save(data / "benign/a_mask.png", MASKS[0] * 255)
    save(data / "=1+1.png", SCANS[1].T)
    write_dicom(data / "1.2.840.7", SCANS[2])
    before = listing(data)
    result = predict(data, step=1)
    assert sheet(out) == [
        ["path", "frame", "mask", "lesion_pixels"],
        ["1.2.840.7", "", "1.2.840.7.png", "120"],
        ["'=1+1.png", "", "'=1+1.png", "110"],
        ["benign/a.bmp", "", "benign/a.png", "100"],
    ]
    assert np.array_equal(load(out / "benign/a.png", out / "1.2.840.7.png"), MASKS[[0, 2]])
    assert np.array_equal(load(out / "=1+1.png")[0], MASKS[1].T)
    assert (result.files, result.with_lesion, result.annotations, result.findings) == (3, 3, 1, ())
    assert listing(data) == before


@pytest.mark.parametrize("name", ["photo.jpg", "photo.png", "photo.tif"])
def test_a_turned_picture_and_its_mask_pair_as_the_readers_see_them(predict, data, out, name):
    exif = Image.Exif()
    exif[0x0112] = 6
    tree = Tree.scan(save(data / name, SCANS[3], exif=exif, **{"quality": 100} if name.endswith("jpg") else {}))
    predict(data)
    [frame], [mask] = open_frames(tree, name).frames, open_masks(Tree.scan(out), "photo.png", [name])
    assert np.array_equal(mask, frame > 127)


def test_a_video_gets_a_picture_for_each_frame(predict, data, out):
    predict(write_video(data / "clip.mkv", SCANS, "FFV1"), step=1)
    assert np.array_equal(load(*(out / f"clip/{at:05}.png" for at in range(6))), MASKS[[1, 2, 3, 4, 5, 5]])
    assert sheet(out)[3] == ["clip.mkv", "2", "clip/00002.png", "130"]


def test_numbered_frames_are_neighbours_in_their_order_but_not_across_a_gap(predict, data, out):
    numbers = [8, 9, 10, 11, 13, 14]
    for folder in ("clip1", "clip2"):
        for number, scan in zip(numbers, SCANS, strict=True):
            save(data / folder / f"frame{number}.png", scan)
    (data / "table.csv").write_text("image,series\n" + "".join(f"{name},exam\n" for name in listing(data)))
    predict(data, step=-1)
    for folder in ("clip1", "clip2"):
        assert np.array_equal(load(*(out / folder / f"frame{n}.png" for n in numbers)), MASKS[[0, 0, 1, 2, 4, 4]])


@pytest.mark.parametrize(
    ("folder", "source", "sweep"), [("clip_7", None, True), ("study1", None, False), ("study1", "abus", True)]
)
def test_one_folder_of_pictures_is_a_sweep_if_its_name_or_the_user_says_so(predict, data, out, folder, source, sweep):
    for at, scan in enumerate(SCANS):
        save(data / folder / f"{at}.png", scan)
    assert predict(data / folder, step=1, source=source).stills == (0 if sweep else 6)
    assert np.array_equal(load(*(out / f"{at}.png" for at in range(6))), MASKS[[1, 2, 3, 4, 5, 5]] if sweep else MASKS)


def test_dicom_slices_are_one_sweep_even_if_named_one_by_one(predict, data, out):
    slices = write_dicom_series(data, SCANS, (0.2, 0.3, 0.5))
    slices = [path.rename(data / f"{name}.dcm") for path, name in zip(slices, "fbdace", strict=True)]
    result = predict(*sorted(slices[:2] + slices[3:]), step=1)
    assert np.array_equal(load(*(out / f"{name}.png" for name in "fbace")), MASKS[[1, 1, 4, 5, 5]])
    voxels, header = nrrd.read(str(out / "data_mask.nrrd"), index_order="C")
    assert np.array_equal(voxels, [MASKS[1], MASKS[1], 0 * MASKS[0], *MASKS[[4, 5, 5]]])
    assert np.allclose(header["space directions"], np.diag([0.3, 0.2, 0.5]))
    assert result.overlays == ("data_mask.nrrd",)


def write_pages(path, voxels):
    return save(path, voxels[0], save_all=True, append_images=list(map(Image.fromarray, voxels[1:])))


@pytest.mark.parametrize(
    ("write", "name", "mask", "twin"),
    [
        (write_nrrd, "v.nrrd", "v.nrrd", "v_mask.nrrd"),
        (write_nifti, "v.nii.gz", "v.nii.gz", "v_mask.nii.gz"),
        (write_metaimage, "v.mha", "v.mha", "v_mask.mha"),
        (write_dicom, "v.dcm", "v_mask.nrrd", "v_mask.nrrd"),
        (write_pages, "v.tif", "v_mask.nrrd", "v_mask.nrrd"),
    ],
)
def test_a_volume_ingested_with_its_prediction_has_the_same_frames(
    predict, data, out, workspace, write, name, mask, twin
):
    axes = "sweep,lateral,depth"
    write(data / name, np.ascontiguousarray(SCANS.transpose(1, 2, 0)))
    result = predict(data, axes=axes, step=1)
    shutil.copy(out / mask, data / twin)
    assert np.array_equal(list(open_masks(Tree.scan(data), twin, [name], axes)), MASKS[[1, 2, 3, 4, 5, 5]])
    samples = busdata.ingest(data, manifests=workspace, axes=axes).samples
    assert list(samples["lesion_pixels"]) == list(result.masks["lesion_pixels"]) == [110, 120, 130, 140, 150, 150]
    assert list(samples["frame_index"]) == list(result.masks["frame"])


@pytest.mark.parametrize("layout", ["busi", "videobus"])
def test_a_published_archive_gives_masks_for_its_images_alone(predict, tmp_path, layout):
    truths = LAYOUTS[layout](tmp_path / "download" / LAYOUTS[layout].folder, 3)
    result = predict(shutil.make_archive(tmp_path / "download", "zip", tmp_path / "download"))
    assert sorted(result.masks["path"]) == sorted(truth.path for truth in truths)


def test_inputs_that_share_a_name_keep_their_own_masks(predict, data, out):
    names = {"x/a.png": "x/a.png.png", "x/a.bmp": "x/a.bmp.png", "y/z/A.png": "y/z/A.png"}
    for name, scan in zip(names, SCANS, strict=False):
        save(data / name, scan)
    result = predict(data / "x", data / "y/z/A.png", data / "x")
    assert dict(zip(result.masks["path"], result.masks["mask"], strict=True)) == names
    assert np.array_equal(load(*(out / name for name in names.values())), MASKS[:3])


def test_unreadable_files_are_named_and_leave_nothing_behind(tmp_path, data, out):
    save(data / "good.png", SCANS[0])
    (data / "empty.png").touch()
    (data / "film.gif").touch()
    write_nrrd(data / "detached.nhdr", SCANS, fields={"encoding": "raw"})
    whole = write_nrrd(data / "cut.nrrd", SCANS, fields={"encoding": "raw"})
    for path in (whole, data / "detached.raw", write_dicom(data / "loop.dcm", SCANS)):
        path.write_bytes(path.read_bytes()[:-2000])
    arguments = ["predict", write_run(tmp_path / "run"), data, "--out", out, "-m", tmp_path / "none", "--json"]
    result = CliRunner().invoke(app, list(map(str, arguments)))
    assert result.exit_code == 1
    assert {finding["path"]: finding["check"] for finding in json.loads(result.stdout)["findings"]} == {
        **dict.fromkeys(["cut.nrrd", "detached.nhdr", "empty.png", "loop.dcm"], "unreadable"),
        "film.gif": "unsupported",
    }
    assert listing(out) == ["good.png", "predictions.csv"]
    assert sheet(out)[1:] == [["good.png", "", "good.png", "100"]]
    assert not (tmp_path / "none").exists()


def test_folds_vote(tmp_path, data, out):
    for fold, level in enumerate([200, 60, 127.5]):
        write_run(tmp_path / f"run/fold-{fold}", level)
    steps = np.tile(np.uint8([30, 90, 160, 230]).repeat(24), (96, 1))
    arguments = ["predict", tmp_path / "run", save(data / "a.png", steps), "--out", out]
    result = CliRunner().invoke(app, list(map(str, arguments)))
    assert (result.exit_code, result.stdout.splitlines()[0]) == (
        0,
        "Segmented 1 still and 0 frames of videos and volumes, by a vote of 3 folds.",
    )
    assert np.array_equal(load(out / "a.png")[0], steps > 127)


def test_the_organ_is_the_users_or_else_the_datasets(predict, tmp_path, data):
    LAYOUTS["lus"](data, 2)
    assert predict(data).with_lesion == 0
    assert predict(data, organ="breast", out=tmp_path / "other").with_lesion == 2


def test_a_long_volume_is_never_held_whole(predict, tmp_path, data):
    predict(save(tmp_path / "a.png", SCANS[0]), write_nrrd(tmp_path / "v.nrrd", SCANS), out=tmp_path / "imports")
    voxels = scans(lesions(600, 192, 288))
    write_nrrd(data / "long.nrrd", voxels)
    tracemalloc.start()
    frames, peak = predict(data).frames, tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert frames == 600
    assert peak < voxels.nbytes / 4


def test_refusals_name_the_cause_and_publish_nothing(predict, tmp_path, data, out):
    save(data / "a.png", SCANS[0])
    (tmp_path / "empty.png").touch()
    for paths, options, message in [
        ([data], {"out": data / "masks"}, "lies inside"),
        ([data], {"out": data}, "already exists"),
        ([data], {"axes": "x,y,z"}, "lateral, depth and sweep"),
        ([data], {"micro_batch": 0}, "at least 1"),
        ([data / "b.png"], {}, "does not exist"),
        ([tmp_path / "empty.png"], {}, "empty.png cannot be read: the file is empty"),
        ([], {}, "nothing to segment"),
    ]:
        with pytest.raises(BusdataError, match=message):
            predict(*paths, **options)
    with pytest.raises(BusdataError, match="is no run"):
        busdata.predict(data, data, out=out)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["data", "empty.png", "run"]
    assert listing(data) == ["a.png"]

import itertools
import shutil
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from PIL import Image

from busdata.errors import BusdataError
from busdata.media import stack
from busdata.media.formats import companions, open_frames
from busdata.media.pixels import Unreadable
from busdata.media.stack import parse_axes
from busdata.phantoms import files
from tests.media.folders import VOLUME, Archive, Folder, frames, spacing


def write_tiff(path, voxels):
    first, *others = map(Image.fromarray, voxels)
    first.save(path, save_all=True, append_images=others, compression="tiff_lzw")
    return path


VOLUMES = {
    "a.nrrd": files.write_nrrd,
    "a.nhdr": files.write_nrrd,
    "a.nii": files.write_nifti,
    "a.nii.gz": files.write_nifti,
    "a.mha": files.write_metaimage,
    "a.mhd": files.write_metaimage,
    "IM1": lambda path, voxels: files.write_dicom(path, voxels, files.SPACING),
}
WRITERS = VOLUMES | {"a.tif": write_tiff}
WRITERS |= dict.fromkeys(("a.avi", "a.mkv"), lambda path, voxels: files.write_video(path, voxels, "FFV1"))


@pytest.mark.parametrize("name", WRITERS)
def test_every_container_gives_the_same_frames_from_a_zip_too(tmp_path, name):
    (tmp_path / "in").mkdir()
    assert np.array_equal(frames(WRITERS[name](tmp_path / "in" / name, VOLUME)), VOLUME)
    clip = open_frames(Archive(shutil.make_archive(tmp_path / "all", "zip", tmp_path, "in")), f"in/{name}")
    assert np.array_equal(list(clip.frames), VOLUME)
    assert clip.spacing == (files.SPACING if name in VOLUMES else (None, None, None))


@pytest.mark.parametrize(
    ("name", "dtype"),
    [*itertools.product(["a.nrrd", "a.mha", "a.nii"], ["<u2", ">u2", "i4", "f4"]), ("IM1", "u2"), ("a.tif", "u2")],
)
def test_a_deep_volume_has_one_scale(tmp_path, name, dtype):
    dimmed = VOLUME >> np.arange(5, dtype=np.uint8)[:, None, None]
    assert np.array_equal(frames(WRITERS[name](tmp_path / name, (dimmed * 16.0).astype(dtype))), dimmed)


@pytest.mark.parametrize("write", [files.write_nrrd, files.write_nifti, files.write_metaimage, files.write_dicom])
def test_ones_are_no_spacing(tmp_path, write):
    name = {files.write_nrrd: "a.nrrd", files.write_nifti: "a.nii", files.write_metaimage: "a.mha"}.get(write, "a.dcm")
    assert spacing(write(tmp_path / name, VOLUME, (1, 1, 1))) == (None, None, None)


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))))
def test_axes_reorder_frames_and_spacing(tmp_path, monkeypatch, order):
    monkeypatch.setattr(stack, "SLAB_BYTES", 1000)
    axes = ", ".join(("sweep", "Depth", "lateral")[axis] for axis in order[::-1])
    frame, row, column = ((0.5, 0.1, 0.2)[axis] for axis in order)
    path = files.write_nrrd(tmp_path / "a.nrrd", VOLUME.transpose(order), (row, column, frame))
    assert np.array_equal(frames(path, axes), VOLUME)
    assert spacing(path, axes) == (0.1, 0.2, 0.5)


@pytest.mark.parametrize("axes", ["", "x,y,z", "lateral,depth", "depth,depth,sweep"])
def test_bad_axes_are_refused(axes):
    with pytest.raises(BusdataError, match="lateral,depth,sweep"):
        parse_axes(axes)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", [*WRITERS, "a.mp4"])
def test_a_file_cut_anywhere_is_refused_quietly_or_is_whole(tmp_path, capfd, name):
    path = WRITERS.get(name, files.write_video)(tmp_path / name, VOLUME)
    expected, refused = frames(path), 0
    cut = tmp_path / (*companions(Folder(tmp_path), name), name)[0]
    whole = cut.read_bytes()
    for length in np.linspace(0, len(whole) - 1, 60, dtype=int):
        cut.write_bytes(whole[:length])
        try:
            assert np.array_equal(frames(path), expected), length
        except Unreadable:
            refused += 1
    assert refused >= 57
    assert not capfd.readouterr().err


@pytest.mark.parametrize("name", ["a.nrrd", "a.nii.gz", "a.mha", "IM1"])
def test_volumes_are_streamed(tmp_path, name):
    voxels = np.tile(VOLUME, (80, 10, 10))
    WRITERS[name](tmp_path / name, voxels)
    clip = open_frames(Folder(tmp_path), name)
    tracemalloc.start()
    count = sum(1 for _ in clip.frames)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 400 and peak < voxels.nbytes / 10


def test_a_picture_imports_no_other_decoder(tmp_path):
    Image.fromarray(VOLUME[0]).save(tmp_path / "a.png")
    script = (
        "import sys, types; from busdata.media.formats import open_frames;"
        "open_frames(types.SimpleNamespace(open=lambda name: open(name, 'rb')), sys.argv[1]);"
        "print({'pydicom', 'nibabel', 'isal'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script, tmp_path / "a.png"], text=True).strip() == "set()"

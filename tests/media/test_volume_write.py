import gzip
import itertools
import shutil

import nibabel
import nrrd
import numpy as np
import pytest

from busdata.kinds import suffix
from busdata.media.formats import open_frames, open_masks, open_volume
from busdata.media.pixels import Unreadable
from busdata.media.volume_write import Overlay, write_volume
from busdata.phantoms.files import write_dicom, write_dicom_series, write_metaimage, write_nifti, write_nrrd
from tests.media.folders import VOLUME, Folder, edit, masks

BRIGHT = (VOLUME > 127).view(np.uint8)
ALL_AXES = [",".join(names) for names in itertools.permutations(["lateral", "depth", "sweep"])]


def twin(image, axes=None):
    """The bright voxels of `image`, written beside it and read back."""
    files, path = Folder(image.parent), image.with_name("mask" + suffix(image.name))
    bright = [(frame > 127).view(np.uint8) for frame in open_frames(files, image.name, axes).frames]
    write_volume(path, iter(bright), files, image.name, axes)
    assert np.array_equal(masks(path, image, axes=axes), bright)
    own, other = open_volume(files, image.name), open_volume(files, path.name)
    assert (own.shape, own.spacing, repr(own.pose)) == (other.shape, other.spacing, repr(other.pose))
    return path


@pytest.mark.parametrize("axes", ALL_AXES)
@pytest.mark.parametrize("name", ["v.nrrd", "v.nhdr"])
def test_a_nrrd_keeps_its_array_order_and_geometry_and_no_other_field(tmp_path, name, axes):
    geometry = {
        "space": "right-anterior-superior",
        "space directions": "(0,0.25,0) (-0.125,0,0.01) (0,0,3)",
        "space origin": "(1.5,-2,30)",
        "space units": '"cm" "cm" "cm"',
        "kinds": "domain domain domain",
    }
    image = write_nrrd(tmp_path / name, VOLUME, fields=geometry | {"content": "private", "Patient_Name": "private"})
    voxels, header = nrrd.read(str(twin(image, axes)), index_order="C")
    assert np.array_equal(voxels, BRIGHT)
    assert all(np.array_equal(header[key], nrrd.read_header(str(image))[key]) for key in geometry)
    assert "private" not in str(header)


def test_a_colour_nrrd_loses_its_axis_of_colours(tmp_path):
    fields = {"space directions": "none (2,0,0) (0,3,0) (0,0,4)", "kinds": "RGB-color domain domain domain"}
    image = write_nrrd(tmp_path / "v.nrrd", np.stack([VOLUME] * 3, -1), fields=fields)
    voxels, header = nrrd.read(str(twin(image)), index_order="C")
    assert np.array_equal(voxels, BRIGHT)
    assert np.array_equal(header["space directions"], np.diag([2, 3, 4]))


@pytest.mark.parametrize(("kind", "name"), [(nibabel.Nifti1Image, "v.nii.gz"), (nibabel.Nifti2Image, "v.nii")])
def test_a_nifti_keeps_both_affines_and_no_scale_or_text(tmp_path, kind, name):
    affine = np.array([[0, -0.5, 0, 10], [0.25, 0, 0, -20], [0, 0, 2, 30], [0, 0, 0, 1]])
    image = kind(BRIGHT.T * 900.5, affine, nibabel.Nifti2Header(endianness=">"), dtype=np.int16)
    image.set_qform(np.diag([0.25, 0.5, -2, 1]), "scanner")
    image.header["descrip"] = b"private"
    image.to_filename(tmp_path / name)
    path = twin(tmp_path / name, "depth,sweep,lateral")
    mask = nibabel.load(path)
    assert (type(mask), mask.get_data_dtype()) == (kind, np.uint8)
    assert np.array_equal(mask.dataobj, BRIGHT.T)
    assert np.array_equal(mask.get_sform(), affine)
    assert np.array_equal(mask.get_qform(), image.get_qform())
    assert b"private" not in (gzip.decompress(path.read_bytes()) if name.endswith("gz") else path.read_bytes())


@pytest.mark.parametrize("name", ["v.mha", "v.mhd"])
def test_a_metaimage_states_its_packed_length_and_no_other_field(tmp_path, name):
    image = edit(write_metaimage(tmp_path / name, VOLUME), b"DimSize", b"PatientName = private\nDimSize")
    header, _, rest = twin(image).read_bytes().partition(b"ElementDataFile = ")
    voxels = rest.removeprefix(b"LOCAL\n") if name == "v.mha" else (tmp_path / "mask.zraw").read_bytes()
    assert f"CompressedDataSize = {len(voxels)} ".encode() in header
    assert b"private" not in header


def test_a_volume_of_one_frame_ignores_the_axes(tmp_path):
    path = twin(write_nifti(tmp_path / "v.nii", VOLUME[:1]), "sweep,lateral,depth")
    assert np.array_equal(nibabel.load(path).get_fdata().squeeze(), BRIGHT[0].T)


def slanted(folder, heights):
    """Coronal slices, each a little further to the left."""
    tags = {"ImageOrientationPatient": [1, 0, 0, 0, 0, -1]}
    paths = write_dicom_series(folder, VOLUME)
    for path, frame, height in zip(paths, VOLUME, heights, strict=True):
        write_dicom(path, frame, (0.2, 0.3, 1), ImagePositionPatient=[5 + height / 2, height, 7], **tags)
    return paths, Overlay.of_slices(Folder(folder), {path.name: at for at, path in enumerate(paths)})


def test_an_overlay_lies_on_its_slices(tmp_path):
    _, overlay = slanted(tmp_path, [10, 12, 14, 16, 18])
    overlay.write(tmp_path / "mask.nrrd", enumerate(BRIGHT))
    voxels, header = nrrd.read(str(tmp_path / "mask.nrrd"), index_order="C")
    assert np.array_equal(voxels, BRIGHT)
    assert np.allclose(header["space origin"], [10, 10, 7])
    assert np.allclose(header["space directions"], [[0.3, 0, 0], [0, 0, -0.2], [1, 2, 0]])


def test_uneven_slices_have_no_overlay(tmp_path):
    assert slanted(tmp_path, [10, 11, 12, 15, 18])[1] is None


def test_real_volumes_get_masks_on_their_own_grid(real_data, tmp_path):
    written = 0
    for path in sorted((real_data / "formats").glob("*/*")):
        if suffix(path.name) in (".nrrd", ".nhdr", ".nii", ".nii.gz", ".mha"):
            folder = tmp_path / path.name
            folder.mkdir()
            for file in (path, *path.parent.glob("*.raw")):
                shutil.copy(file, folder)
            try:
                open_volume(Folder(folder), path.name)
            except Unreadable:
                continue
            mask = twin(folder / path.name, "depth,sweep,lateral")
            if ".nii" in path.name:
                assert np.array_equal(nibabel.load(mask).affine, nibabel.load(path).affine)
            elif mask.suffix != ".mha":
                assert nrrd.read(str(mask))[0].dtype == np.uint8
            written += 1
    assert written >= 15


def test_real_slices_get_an_overlay_that_reads_back(real_data, tmp_path):
    files = Folder(
        shutil.copytree(
            real_data / "formats/dicomdir/98892001/CT5N", tmp_path / "series", copy_function=shutil.copyfile
        )
    )
    names = sorted(files.files, reverse=True)
    overlay = Overlay.of_slices(files, {name: at for at, name in enumerate(names)})
    marked = np.random.default_rng(0).integers(0, 2, overlay.shape, np.uint8)
    overlay.write(tmp_path / "mask.nrrd", enumerate(marked))
    assert np.array_equal(list(open_masks(Folder(tmp_path), "mask.nrrd", [f"series/{n}" for n in names])), marked)

import nibabel
import nrrd
import numpy as np
import pytest

from busdata.media.formats import companions, open_frames
from busdata.media.pixels import Unreadable
from busdata.phantoms.files import write_metaimage, write_nifti, write_nrrd
from tests.media.folders import VOLUME, Folder, edit, frames, spacing


@pytest.mark.parametrize("encoding", ["raw", "gzip", "bzip2", "ascii"])
@pytest.mark.parametrize("name", ["a.nrrd", "a.nhdr"])
def test_what_pynrrd_writes_is_read(tmp_path, encoding, name):
    header = {"encoding": encoding, "spacings": [0.02, 0.01, 0.05], "units": ["cm"] * 3}
    nrrd.write(str(tmp_path / name), VOLUME.astype(np.uint16), header, index_order="C")
    assert np.array_equal(frames(tmp_path / name), VOLUME)
    assert spacing(tmp_path / name) == (0.1, 0.2, 0.5)


def test_units_are_converted_to_millimetres(tmp_path):
    assert spacing(write_nrrd(tmp_path / "a.nrrd", VOLUME, (100, 200, 500), {"space units": '"um" "um" "um"'})) == (
        0.1,
        0.2,
        0.5,
    )
    image = nibabel.Nifti2Image(VOLUME.T, np.diag([0.0002, 0.0001, 0.0005, 1]))
    image.header.set_xyzt_units("meter")
    image.to_filename(tmp_path / "a.nii")
    assert spacing(tmp_path / "a.nii") == (0.1, 0.2, 0.5)


def test_three_axes_may_be_one_colour_picture(tmp_path):
    fields = {"kinds": "RGB-color domain domain", "space directions": None}
    assert np.array_equal(
        frames(write_nrrd(tmp_path / "a.nrrd", np.dstack([VOLUME[0]] * 3), fields=fields)), VOLUME[:1]
    )


def test_several_volumes_in_one_file_are_refused(tmp_path):
    with pytest.raises(Unreadable, match=r"several volumes \(26×18×5×2\)"):
        frames(write_nifti(tmp_path / "a.nii", np.stack([VOLUME] * 2)))


@pytest.mark.parametrize("sizes", [b"99999 99999 99999", b"2000 2000 2000", b"2 2 900000", b"26 18 0", b"-26 -18 5"])
@pytest.mark.parametrize(("name", "write"), [("a.nrrd", write_nrrd), ("a.mha", write_metaimage)])
def test_absurd_sizes_are_refused_on_opening(tmp_path, name, write, sizes):
    edit(write(tmp_path / name, VOLUME), b"26 18 5", sizes)
    with pytest.raises(Unreadable, match="it claims"):
        open_frames(Folder(tmp_path), name)


def test_a_header_that_understates_its_size_is_refused(tmp_path):
    with pytest.raises(Unreadable, match="more voxels than its header says"):
        frames(edit(write_nrrd(tmp_path / "a.nrrd", VOLUME), b"26 18 5", b"25 18 5"))


@pytest.mark.parametrize(("name", "write"), [("a.nrrd", write_nrrd), ("a.mha", write_metaimage)])
def test_a_flipped_bit_fails_the_checksum(tmp_path, name, write):
    data = bytearray(write(tmp_path / name, VOLUME).read_bytes())
    data[-100] ^= 1
    (tmp_path / name).write_bytes(data)
    with pytest.raises(Unreadable, match="damaged"):
        frames(tmp_path / name)


def test_a_header_reaches_only_the_datasets_files(tmp_path):
    path = write_nrrd(tmp_path / "set/a.nhdr", VOLUME)
    assert companions(Folder(tmp_path), "set/a.nhdr") == ("set/a.raw",)
    path.with_suffix(".raw").rename(tmp_path / "a.raw")
    with pytest.raises(Unreadable, match=r"\.\./a.raw, which is not among"):
        frames(edit(path, b"a.raw", b"../a.raw"))
    assert companions(Folder(path.parent), "a.nhdr") == ()

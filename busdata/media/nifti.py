"""Read NIfTI-1 and NIfTI-2 volumes, with or without gzip."""

from collections.abc import Iterator
from typing import IO, Any

import numpy as np
from nibabel.nifti1 import Nifti1Header
from nibabel.nifti2 import Nifti2Header

from busdata.kinds import Files
from busdata.media.pixels import Pixels, Unreadable, decoding
from busdata.media.stack import Pose, Stack, StackSpacing, true_spacing
from busdata.media.volume import Encoding, Voxels, shape_of, unpack

MILLIMETRES = {1: 1000, 3: 0.001}  # by the code of the unit
TO_PATIENT = np.array([-1, -1, 1])  # NIfTI counts towards the right and the front


def open_nifti(files: Files, name: str) -> Stack:
    with files.open(name) as file, decoding():
        header, encoding = read_header(file)
        sizes = [int(size) for size in header.get_data_shape()]
        dtype = header.get_data_dtype()
        channels = 1
        if dtype.names:  # colour, with a named byte for each channel
            channels, dtype = len(dtype.names), np.dtype("u1")
        if dtype.kind not in "uif":
            raise Unreadable(f"its voxels are of the type {dtype}, which is neither grey nor colour")
        skip = max(int(header["vox_offset"]), header.single_vox_offset)
        voxels = Voxels(files, name, shape_of(sizes), dtype, encoding, channels, skip=skip)
        slope, intercept = header.get_slope_inter()

        def read() -> Iterator[Pixels]:
            if channels > 1 or (slope, intercept) in ((None, None), (1, 0)):
                return voxels.read()
            return (frame * np.float32(slope) + np.float32(intercept) for frame in voxels.read())

        spacing, pose = _geometry(header, sizes, voxels.shape[0])
        return Stack(voxels.shape, read, spacing, pose)


def _geometry(header: Any, sizes: list[int], frames: int) -> tuple[StackSpacing, Pose | None]:
    unit = MILLIMETRES.get(int(header["xyzt_units"]) % 8, 1)
    lengths = np.abs(header["pixdim"][3:0:-1])
    pose = None
    if header["sform_code"] or header["qform_code"]:
        handedness = -1 if header["pixdim"][0] < 0 else 1
        header["pixdim"][:4] = [handedness, *lengths[::-1]]
        *steps, origin = header.get_best_affine()[:3].T * TO_PATIENT
        pose = Pose.regular(np.array(steps[::-1]) * unit, origin * unit, frames)
        if (np.abs(lengths - 1) < 1e-6).all():
            lengths = np.linalg.norm(steps[::-1], axis=1)
    has_slices = len(sizes) > 2 and sizes[2] > 1
    return true_spacing([lengths[0] if has_slices else None, *lengths[1:]], [unit] * 3), pose


def read_header(file: IO[bytes]) -> tuple[Any, Encoding]:
    """Read the header, and the file's encoding. It is left unchecked, since nibabel's checks print what they mend."""
    encoding: Encoding = "gzip" if file.read(2) == b"\x1f\x8b" else "raw"
    file.seek(0)
    start = unpack(file, encoding).read(Nifti2Header.sizeof_hdr)
    versions: dict[bytes, Any] = {b"n+1": Nifti1Header, b"n+2": Nifti2Header}
    version = versions.get(start[344:347]) or versions.get(start[4:7])
    if version is None:
        raise Unreadable("it has no whole NIfTI header" if start else "the file is empty")
    return version(start[: version.sizeof_hdr], check=False), encoding

"""Write a volume as NIfTI, a slice at a time."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import nibabel
import numpy as np
from isal import igzip

from busdata.arrays import Grey


def write_nifti(
    path: Path, slices: Iterable[tuple[int, Grey]], shape: tuple[int, int, int], spacing: tuple[float, float, float]
) -> None:
    """`slices` come with their rising positions, and those between them are black. An unknown spacing (NaN) is 1 mm.

    `shape` and `spacing` are of slices, rows and columns. The file has these the other way round, the fastest first.
    """
    black, written = bytes(shape[1] * shape[2]), 0
    with path.open("xb") as raw, igzip.IGzipFile("", "wb", 1, raw, mtime=0) as file:  # type: ignore[no-untyped-call]
        _header(shape, spacing).write_to(file)
        for position, pixels in slices:
            file.writelines([*[black] * (position - written), pixels.tobytes()])
            written = position + 1
        file.writelines([black] * (shape[0] - written))


def _header(shape: tuple[int, int, int], spacing: tuple[float, float, float]) -> Any:
    between, row, column = np.nan_to_num(spacing, nan=1)
    affine = np.diag([-column, -row, between, 1])  # ITK, which counts x and y the other way, reads this as unturned
    library: Any = nibabel
    header = library.Nifti1Header()
    header.set_data_dtype(np.uint8)
    header.set_data_shape(shape[::-1])
    header.set_qform(affine, "scanner")
    header.set_sform(affine, "scanner")
    header.set_xyzt_units("mm")
    return header

"""Write each case's image as 8-bit grey and its mask as 0 and 1, decoding each source file once."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import pandas as pd

from busdata.arrays import Grey
from busdata.exports.cases import case_ids
from busdata.ingestion.decode import SampleRow
from busdata.media.masks import unpack_mask
from busdata.parallel import each
from busdata.workspace import Workspace

FRAME_COLUMNS = ["dataset", "path", "sample_id", "frame_index", "pixel_hash", "mask_hash", "volume", "position"]


def write_pixels(
    folder: Path, frames: pd.DataFrame, cases: pd.DataFrame, workspace: Workspace, masks: Mapping[str, bytes]
) -> None:
    """Write the exported `frames` into the files that their `cases` name as `image` and `mask`."""
    files = pd.concat([cases["image"], cases["mask"]]).dropna()
    for parent in files.str.rpartition("/")[0].unique():
        (folder / parent).mkdir(parents=True, exist_ok=True)
    writer = _Writer(folder, dict(zip(cases.index, cases.itertuples(), strict=True)), workspace, masks)
    jobs: dict[object, list[SampleRow]] = defaultdict(list)  # the slices of a volume, or the frames of a file
    ordered = frames[FRAME_COLUMNS].assign(case=case_ids(frames)).sort_values("frame_index")
    for frame in ordered.itertuples():
        job = frame.volume if pd.notna(frame.volume) else (frame.dataset, frame.path)
        jobs[job].append(frame)
    batch = 8 if len(jobs) == len(frames) else 1
    # Each job writes files of its own and changes nothing in memory, so a forked process may run it.
    list(each(lambda job: writer.write(jobs[job]), list(jobs), "Exporting", batch=batch, pure=True))


@dataclass(frozen=True)
class _Writer:
    folder: Path
    cases: Mapping[str, SampleRow]
    workspace: Workspace
    masks: Mapping[str, bytes]

    def write(self, frames: Sequence[SampleRow]) -> None:
        """Write the slices of one volume, or the frames of one source file."""
        if pd.notna(frames[0].volume):
            return self._volume(self.cases[frames[0].case], frames)
        for frame, grey in zip(frames, self.workspace.frames(frames), strict=True):
            case = self.cases[frame.case]
            self._picture(case.image, grey)
            if pd.notna(case.mask):
                self._picture(case.mask, unpack_mask(self.masks[frame.mask_hash]))

    def _picture(self, name: str, pixels: Grey) -> None:
        with (self.folder / name).open("xb") as file:
            file.write(cv2.imencode(".png", pixels)[1].data)

    def _volume(self, case: SampleRow, frames: Sequence[SampleRow]) -> None:
        positions = [frame.position for frame in frames]
        shape = case.slices, case.height, case.width
        spacing = case.spacing_slice_mm, case.spacing_row_mm, case.spacing_col_mm
        greys = self.workspace.frames(frames)
        _write_nifti(self.folder / case.image, zip(positions, greys, strict=True), shape, spacing)
        if pd.notna(case.mask):
            masks = (unpack_mask(self.masks[frame.mask_hash]) for frame in frames)
            _write_nifti(self.folder / case.mask, zip(positions, masks, strict=True), shape, spacing)


def _write_nifti(
    path: Path, slices: Iterable[tuple[int, Grey]], shape: tuple[int, int, int], spacing: tuple[float, float, float]
) -> None:
    """Write a volume a slice at a time. `slices` come with their rising positions, and those between them are black.

    `shape` and `spacing` are of slices, rows and columns. The file has these the other way round, the fastest first.
    An unknown spacing (NaN) is 1 mm.
    """
    from isal import igzip

    depth, height, width = shape
    black = bytes(height * width)
    written = 0
    with path.open("xb") as raw, igzip.IGzipFile("", "wb", 1, raw, mtime=0) as file:  # type: ignore[no-untyped-call]
        _nifti_header(shape, spacing).write_to(file)
        for position, pixels in slices:
            file.writelines([black] * (position - written))
            file.write(pixels.tobytes())  # type: ignore[no-untyped-call]
            written = position + 1
        file.writelines([black] * (depth - written))


def _nifti_header(shape: tuple[int, int, int], spacing: tuple[float, float, float]) -> Any:
    import nibabel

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

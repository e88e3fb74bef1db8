"""Write each case's image as 8-bit grey and its mask as 0 and 1, decoding each source file once."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import pandas as pd

from busdata.arrays import Grey
from busdata.exports.cases import case_ids
from busdata.ingestion.decode import Row
from busdata.media.masks import unpack_mask
from busdata.parallel import each
from busdata.workspace import Workspace

FRAME_COLUMNS = ["dataset", "path", "sample_id", "frame_index", "pixel_hash", "mask_hash", "volume", "position"]


def write_pixels(
    folder: Path, frames: pd.DataFrame, cases: pd.DataFrame, workspace: Workspace, masks: Mapping[str, bytes]
) -> None:
    """`frames` are those that are exported, and `cases` have the places of their `image` and `mask`."""
    for parent in pd.concat([cases["image"], cases["mask"]]).dropna().str.rpartition("/")[0].unique():
        (folder / parent).mkdir(parents=True, exist_ok=True)
    writer = _Writer(folder, dict(zip(cases.index, cases.itertuples(), strict=True)), workspace, masks)
    jobs: dict[object, list[Row]] = defaultdict(list)  # the slices of a volume, or the frames of a file
    for frame in frames[FRAME_COLUMNS].assign(case=case_ids(frames)).sort_values("frame_index").itertuples():
        jobs[frame.volume if pd.notna(frame.volume) else (frame.dataset, frame.path)].append(frame)
    batch = 8 if len(jobs) == len(frames) else 1
    # Each job writes files of its own and changes nothing in memory, so a forked process may run it.
    list(each(lambda job: writer.write(jobs[job]), list(jobs), "Exporting", batch=batch, pure=True))


@dataclass(frozen=True)
class _Writer:
    folder: Path
    cases: Mapping[str, Row]
    workspace: Workspace
    masks: Mapping[str, bytes]

    def write(self, frames: Sequence[Row]) -> None:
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

    def _volume(self, case: Row, frames: Sequence[Row]) -> None:
        from busdata.exports.nifti import write_nifti

        shape, positions = (case.slices, case.height, case.width), [frame.position for frame in frames]
        spacing = case.spacing_slice_mm, case.spacing_row_mm, case.spacing_col_mm
        greys = self.workspace.frames(frames)
        write_nifti(self.folder / case.image, zip(positions, greys, strict=True), shape, spacing)
        if pd.notna(case.mask):
            masks = (unpack_mask(self.masks[frame.mask_hash]) for frame in frames)
            write_nifti(self.folder / case.mask, zip(positions, masks, strict=True), shape, spacing)

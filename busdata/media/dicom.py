"""DICOM images: their frames, their spacing and their place in the patient."""

from collections.abc import Iterator, Sequence

import numpy as np
from pydicom import Dataset

from busdata.arrays import Floats
from busdata.kinds import Files
from busdata.media.dicom_header import role_of
from busdata.media.dicom_pixels import shown_frames
from busdata.media.dicom_tags import frame_count, numbers, of_frame, orientation, position, read_tags
from busdata.media.pixels import Pixels, Unreadable, decoding, require_sane_size
from busdata.media.stack import Pose, Stack, true_spacing

TWO_DIMENSIONAL, CENTIMETRES = 1, 3  # codes in the sequence of ultrasound regions
# A region may overshoot its frame by these factors. Banners get trimmed off above and below, which keeps the scale.
OVERSHOOT_ACROSS, OVERSHOOT_DOWN = 1.02, 1.5
EVEN = 0.02  # gaps between slices that differ by this fraction are equal: positions are rounded


def load_tags(files: Files, name: str) -> Dataset:
    """Of an image or a segmentation of a sane size."""
    with files.open(name) as file, decoding():
        tags = read_tags(file)[0]
        role, reason = role_of(tags)
        if role == "other":
            raise Unreadable(f"it is {reason}, and holds no image")
        require_sane_size(tags.Rows, tags.Columns, frame_count(tags))
        return tags


def open_dicom(files: Files, name: str, tags: Dataset) -> Stack:
    def read() -> Iterator[Pixels]:
        with files.open(name) as file, decoding():
            yield from shown_frames(*read_tags(file))

    with decoding():
        row, column = pixel_spacing(tags) or (None, None)
        spacing = true_spacing([_frame_spacing(tags, row is not None), row, column])
        return Stack((frame_count(tags), tags.Rows, tags.Columns), read, spacing, pose_of([tags]))


def pixel_spacing(tags: Dataset) -> tuple[float, float] | None:
    """Millimetres between rows and between columns."""
    stated = numbers(of_frame(tags, "PixelSpacing"), 2)
    if stated is not None and stated.min() > 0 and (stated != 1).any():
        return stated[0], stated[1]
    scales = set()
    for region in tags.get("SequenceOfUltrasoundRegions") or []:
        units = {region.get("PhysicalUnitsXDirection"), region.get("PhysicalUnitsYDirection")}
        deltas = numbers([region.get("PhysicalDeltaY"), region.get("PhysicalDeltaX")], 2)
        if region.get("RegionSpatialFormat") == TWO_DIMENSIONAL and units == {CENTIMETRES} and deltas is not None:
            right, bottom = region.get("RegionLocationMaxX1") or 0, region.get("RegionLocationMaxY1") or 0
            if right > OVERSHOOT_ACROSS * tags.Columns or bottom > OVERSHOOT_DOWN * tags.Rows:
                return None  # the picture was shrunk after the region was written
            scales.add((round(10 * abs(deltas[0]), 8), round(10 * abs(deltas[1]), 8)))
    return scales.pop() if len(scales) == 1 else None


def pose_of(series: Sequence[Dataset]) -> Pose | None:
    """Of the frames of these files, in turn."""
    axes, lengths = orientation(series[0]), numbers(of_frame(series[0], "PixelSpacing"), 2)
    places = [corners_of(tags) for tags in series]
    found = [place for place in places if place is not None]
    if axes is None or lengths is None or lengths.min() <= 0 or len(found) < len(places):
        return None
    corners = np.concatenate(found)
    gap = np.abs(np.diff(corners @ axes[2])).min() if len(corners) > 1 else 1
    return Pose(axes[::-1] * np.array([gap, *lengths])[:, None], corners) if gap else None


def corners_of(tags: Dataset) -> Floats | None:
    if "PerFrameFunctionalGroupsSequence" in tags or frame_count(tags) == 1:
        corners = [position(tags, frame) for frame in range(frame_count(tags))]
        return None if any(corner is None for corner in corners) else np.array(corners)
    first, axes, gap = position(tags), orientation(tags), numbers(tags.get("SpacingBetweenSlices"), 1)
    if first is None or axes is None or gap is None:
        return None
    return np.asarray(first + np.arange(frame_count(tags))[:, None] * gap * axes[2])


def _frame_spacing(tags: Dataset, calibrated: bool) -> float | None:
    """The slice thickness is no spacing: slices may overlap."""
    corners = corners_of(tags)
    if corners is not None and len(corners) > 1:
        gaps = np.linalg.norm(np.diff(corners, axis=0), axis=1)
        gap = gaps.mean() if np.ptp(gaps) <= EVEN * gaps.mean() else None
    else:
        stated = numbers(of_frame(tags, "SpacingBetweenSlices"), 1)
        gap = None if stated is None else abs(stated[0])
    return gap if calibrated or gap != 1 else None

"""Read a DICOM file's tags, wherever the kind of object keeps them."""

import warnings
from typing import IO, Any

import numpy as np
from pydicom import Dataset, dcmread, uid

from busdata.arrays import Floats
from busdata.kinds import is_dicom
from busdata.media.pixels import Unreadable

# By whether the value representation is implicit, and the byte order little-endian.
PLAIN_SYNTAXES = {
    (True, True): uid.ImplicitVRLittleEndian,
    (False, True): uid.ExplicitVRLittleEndian,
    (False, False): uid.ExplicitVRBigEndian,
}
# Enhanced objects keep these tags in a group for each frame, or in one that all frames share.
GROUPS = {
    "ImagePositionPatient": "PlanePositionSequence",
    "ImageOrientationPatient": "PlaneOrientationSequence",
    "PixelSpacing": "PixelMeasuresSequence",
    "SpacingBetweenSlices": "PixelMeasuresSequence",
    "FrameLaterality": "FrameAnatomySequence",
    "ReferencedSegmentNumber": "SegmentIdentificationSequence",
    "SourceImageSequence": "DerivationImageSequence",
}


def read_tags(file: IO[bytes]) -> tuple[Dataset, IO[bytes]]:
    """Read the tags before the pixels. Give them, and a stream that stands where they end."""
    # Its warnings quote the values that they are about. A filter, unlike catch_warnings, is safe among threads.
    warnings.filterwarnings("ignore", module="pydicom")
    start = file.read(132)
    if not is_dicom(start):
        raise Unreadable("it is not a DICOM file" if start else "the file is empty")
    file.seek(0)
    tags: Any = dcmread(file, stop_before_pixels=True, force=True)
    if not tags.file_meta.get("TransferSyntaxUID"):
        tags.file_meta.TransferSyntaxUID = PLAIN_SYNTAXES[tags.original_encoding]
    if tags.file_meta.TransferSyntaxUID == uid.DeflatedExplicitVRLittleEndian:
        return tags, tags.buffer
    return tags, file


def frame_count(tags: Dataset) -> int:
    return int(tags.get("NumberOfFrames") or 1)


def of_frame(tags: Dataset, keyword: str, frame: int = 0) -> Any:
    """Look up the tag's value that holds for one frame, or None."""
    per_frame = tags.get("PerFrameFunctionalGroupsSequence") or []
    shared = tags.get("SharedFunctionalGroupsSequence") or []
    for groups in (*per_frame[frame : frame + 1], *shared):
        for group in groups.get(GROUPS[keyword]) or []:
            if keyword in group:
                return group[keyword].value
    return tags.get(keyword)


def numbers(value: Any, count: int) -> Floats | None:
    """Read a tag's value as `count` finite numbers, or None. Anonymisers leave blanks and words in such tags."""
    try:
        found = np.array(value, float).reshape(count)
    except (TypeError, ValueError):
        return None
    return found if np.isfinite(found).all() else None


def orientation(tags: Dataset) -> Floats | None:
    """Unit vectors in the patient: along a row, down a column, and normal to the frame."""
    cosines = numbers(of_frame(tags, "ImageOrientationPatient"), 6)
    if cosines is None:
        return None
    along_row, down_column = cosines[:3], cosines[3:]
    normal = np.cross(along_row, down_column)
    if not normal.any():
        return None
    return np.array([vector / np.linalg.norm(vector) for vector in (along_row, down_column, normal)])


def position(tags: Dataset, frame: int = 0) -> Floats | None:
    """Where the frame's first pixel lies in the patient."""
    return numbers(of_frame(tags, "ImagePositionPatient", frame), 3)

"""Small writers of every format that is read, for tests and the demo.

Arrays are frames × rows × columns, and spacing is millimetres between rows, columns and frames.
"""

import csv
import gzip
import hashlib
import json
import zlib
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from busdata.media.video import quieten_ffmpeg

Voxels = NDArray[Any]
Spacing = tuple[float, float, float]
Rows = Iterable[Sequence[object]]

SPACING = (0.1, 0.2, 0.5)
ULTRASOUND = "1.2.840.10008.5.1.4.1.1.6.1"  # DICOM's SOP classes
CINE = "1.2.840.10008.5.1.4.1.1.3.1"
SEGMENTATION = "1.2.840.10008.5.1.4.1.1.66.4"
META_TYPES = {"uint8": "UCHAR", "int16": "SHORT", "uint16": "USHORT", "int32": "INT", "float32": "FLOAT"}
PICTURE_OPTIONS: dict[str, dict[str, Any]] = {".png": {"compress_level": 1}, ".jpg": {"quality": 92}}


def save_picture(pixels: NDArray[Any], path: Path, mode: str | None = None) -> None:
    """Write an image in the format that its extension names.

    `mode` is one of Pillow's; by default the pixels' own, which is 1-bit for a mask.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    picture = Image.fromarray(np.ascontiguousarray(pixels))
    if mode:
        picture = picture.convert(mode)
    picture.save(path, **PICTURE_OPTIONS.get(path.suffix.lower(), {}))


def write_table(path: Path, rows: Rows, delimiter: str = ",", newline: str = "\n", encoding: str = "utf-8") -> None:
    with path.open("w", encoding=encoding, newline="") as file:
        csv.writer(file, delimiter=delimiter, lineterminator=newline).writerows(rows)


def write_workbook(path: Path, *sheets: Rows) -> None:
    import openpyxl

    book = openpyxl.Workbook(write_only=True)
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    book.save(path)


def write_json(path: Path, content: object) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(content), encoding="utf-8")


def write_nrrd(path: Path, voxels: Voxels, spacing: Spacing = SPACING, fields: Mapping[str, Any] = {}) -> Path:
    """Write a gzipped NRRD, whose data is detached if it is named .nhdr.

    `fields` are added to the header, or replace its lines; None removes one.
    """
    row, column, frame = spacing
    header = {
        "type": {"float32": "float", "float64": "double"}.get(voxels.dtype.name, voxels.dtype.name),
        "dimension": voxels.ndim,
        "space": "left-posterior-superior",
        "sizes": _words(voxels.shape[::-1]),
        "space directions": f"({column},0,0) (0,{row},0) (0,0,{frame})",
        "space origin": "(0,0,0)",
        "endian": "big" if voxels.dtype.byteorder == ">" else "little",
        "encoding": "gzip",
        **fields,
    }
    data = voxels.tobytes()
    if header["encoding"] != "raw":
        data = gzip.compress(data, 1, mtime=0)
    if path.suffix == ".nhdr":
        header["data file"] = _write(path.with_suffix(".raw"), data).name
        data = b""
    text = "NRRD0004\n"
    for key, value in header.items():
        if value is not None:
            separator = ":=" if "_" in key else ": "  # a key of the user's, or a field of the format
            text += f"{key}{separator}{value}\n"
    return _write(path, f"{text}\n".encode() + data)


def write_seg_nrrd(path: Path, segments: Mapping[str, Voxels], spacing: Spacing = SPACING, crop: bool = False) -> Path:
    """Write a segmentation as 3D Slicer does: in layers if segments overlap, and with `crop` only their box."""
    layers = np.stack([mask > 0 for mask in segments.values()], -1).astype(np.uint8)
    layered = layers.sum(-1).max() > 1
    first, top, left = 0, 0, 0
    if crop:
        inside = np.argwhere(layers.any(-1))
        first, top, left = inside.min(axis=0)
        last, bottom, right = inside.max(axis=0)
        layers = layers[first : last + 1, top : bottom + 1, left : right + 1]
    row, column, frame = spacing
    fields: dict[str, Any] = {
        "space origin": f"({left * column},{top * row},{first * frame})",
        "Segmentation_ReferenceImageExtentOffset": f"{left} {top} {first}",
    }
    for index, name in enumerate(segments):
        fields[f"Segment{index}_Name"] = name
        fields[f"Segment{index}_Layer"] = index if layered else 0
        fields[f"Segment{index}_LabelValue"] = 1 if layered else index + 1
    if layered:
        fields["space directions"] = f"none ({column},0,0) (0,{row},0) (0,0,{frame})"
        fields["kinds"] = "list domain domain domain"
    labels = layers if layered else layers @ np.arange(1, len(segments) + 1, dtype=np.uint8)
    return write_nrrd(path, labels, spacing, fields)


def write_nifti(path: Path, voxels: Voxels, spacing: Spacing = SPACING) -> Path:
    """Write a NIfTI volume, which lies in the same place in the patient as the other writers' volumes."""
    import nibabel

    library: Any = nibabel
    row, column, frame = spacing
    image = library.Nifti1Image(voxels.T, np.diag([-column, -row, frame, 1]))
    image.header.set_xyzt_units("mm")
    data = image.to_bytes()
    if path.suffix == ".gz":
        data = gzip.compress(data, 1, mtime=0)
    return _write(path, data)


def write_metaimage(path: Path, voxels: Voxels, spacing: Spacing = SPACING) -> Path:
    """Write a MetaImage volume: compressed as .mha, or raw beside a .mhd."""
    row, column, frame = spacing
    detached = path.suffix == ".mhd"
    if detached:
        data_file = _write(path.with_suffix(".raw"), voxels.tobytes()).name
        data = b""
    else:
        data_file = "LOCAL"
        data = zlib.compress(voxels.tobytes(), 1)
    header = {
        "ObjectType": "Image",
        "NDims": 3,
        "BinaryData": True,
        "BinaryDataByteOrderMSB": voxels.dtype.byteorder == ">",
        "CompressedData": not detached,
        "TransformMatrix": "1 0 0 0 1 0 0 0 1",
        "Offset": "0 0 0",
        "ElementSpacing": _words((column, row, frame)),
        "DimSize": _words(voxels.shape[::-1]),
        "ElementType": f"MET_{META_TYPES[voxels.dtype.name]}",
        "ElementDataFile": data_file,
    }
    text = "".join(f"{key} = {value}\n" for key, value in header.items())
    return _write(path, text.encode() + data)


def write_video(path: Path, frames: Voxels, codec: str | None = None) -> Path:
    """Write MPEG-4, or Motion JPEG in an .avi; the codec "FFV1" is lossless. The frames' sides must be even."""
    path.parent.mkdir(parents=True, exist_ok=True)
    quieten_ffmpeg()
    if not codec:
        codec = "MJPG" if path.suffix == ".avi" else "mp4v"
    _, height, width = frames.shape
    writer = cv2.VideoWriter(str(path), cv2.CAP_FFMPEG, cv2.VideoWriter.fourcc(*codec), 25, (width, height))
    for frame in frames:
        writer.write(cv2.cvtColor(frame, cv2.COLOR_GRAY2BGR))
    writer.release()
    return path


def write_dicom(path: Path, pixels: Voxels, spacing: Spacing | None = None, **tags: Any) -> Path:
    """Write an ultrasound still (rows × columns) or a cine loop, with no orientation. `tags` go by DICOM keyword.

    The UIDs follow from the path, so that each file is a study and a series of its own unless `tags` say otherwise.
    """
    dataset = _dataset(path, ULTRASOUND if pixels.ndim == 2 else CINE)
    dataset.set_pixel_data(pixels, "MONOCHROME2", 8 * pixels.itemsize, generate_instance_uid=False)
    if spacing:
        dataset.PixelSpacing = list(spacing[:2])
        dataset.SpacingBetweenSlices = spacing[2]
    return _save(path, dataset, tags)


def write_dicom_series(folder: Path, voxels: Voxels, spacing: Spacing = SPACING, **tags: Any) -> list[Path]:
    """Write a file for each slice, and return their paths in order."""
    shared = {
        "StudyInstanceUID": uid_for(folder, "study"),
        "SeriesInstanceUID": uid_for(folder, "series"),
        "ImageOrientationPatient": [1, 0, 0, 0, 1, 0],
    }
    paths = []
    for index, pixels in enumerate(voxels):
        position = {"InstanceNumber": index + 1, "ImagePositionPatient": [0, 0, round(index * spacing[2], 6)]}
        paths.append(write_dicom(folder / f"IM{index:04}.dcm", pixels, spacing, **shared | position | tags))
    return paths


def write_dicom_seg(path: Path, segments: Mapping[str, Voxels], images: Sequence[Path], **tags: Any) -> Path:
    """Write a DICOM SEG of one multi-frame file or of ordered slices.

    Like real ones, it omits empty frames and runs backwards.
    """
    from pydicom import dcmread
    from pydicom.pixels.utils import pack_bits

    sources = [dcmread(image, stop_before_pixels=True) for image in images]
    frames = []
    for segment, mask in enumerate(segments.values(), 1):
        for index in reversed(range(len(mask))):
            frames.append(_SegmentFrame(segment, index, mask[index] > 0))
    frames = [frame for frame in frames if frame.mask.any()] or frames[:1]
    pixels = np.array([frame.mask for frame in frames], np.uint8)
    dataset = _dataset(path, SEGMENTATION)
    dataset.set_pixel_data(pixels, "MONOCHROME2", 8, generate_instance_uid=False)
    instances = [_item(ReferencedSOPInstanceUID=source.SOPInstanceUID) for source in sources]
    own = {
        "Modality": "SEG",
        "SegmentationType": "BINARY",
        "PatientID": sources[0].get("PatientID"),
        "StudyInstanceUID": sources[0].StudyInstanceUID,
        "BitsAllocated": 1,
        "BitsStored": 1,
        "HighBit": 0,
        "PixelData": pack_bits(pixels.ravel()),
        "SegmentSequence": [_item(SegmentNumber=n, SegmentLabel=name) for n, name in enumerate(segments, 1)],
        "ReferencedSeriesSequence": [
            _item(SeriesInstanceUID=sources[0].SeriesInstanceUID, ReferencedInstanceSequence=instances)
        ],
        "PerFrameFunctionalGroupsSequence": [_functional_groups(frame, sources) for frame in frames],
    }
    return _save(path, dataset, own | tags)


def uid_for(*words: object) -> str:
    """Make a DICOM UID, the same for the same words."""
    digest = hashlib.sha256(_words(words).encode()).digest()
    return f"2.25.{int.from_bytes(digest[:15])}"


class _SegmentFrame(NamedTuple):
    segment: int  # from 1
    source_frame: int  # from 0
    mask: Voxels


def _functional_groups(frame: _SegmentFrame, sources: Sequence[Any]) -> Any:
    """Say which segment a frame of a SEG holds, and on which slice or frame of the `sources` it lies."""
    if len(sources) > 1:
        source = _item(ReferencedSOPInstanceUID=sources[frame.source_frame].SOPInstanceUID)
    else:
        source = _item(ReferencedSOPInstanceUID=sources[0].SOPInstanceUID, ReferencedFrameNumber=frame.source_frame + 1)
    return _item(
        DerivationImageSequence=[_item(SourceImageSequence=[source])],
        SegmentIdentificationSequence=[_item(ReferencedSegmentNumber=frame.segment)],
    )


def _item(**tags: Any) -> Any:
    from pydicom import Dataset

    item = Dataset()
    for keyword, value in tags.items():
        setattr(item, keyword, value)
    return item


def _dataset(path: Path, sop_class: str) -> Any:
    uids = {f"{level}InstanceUID": uid_for(path, level) for level in ("SOP", "Series", "Study")}
    return _item(SOPClassUID=sop_class, Modality="US", **uids)


def _save(path: Path, dataset: Any, tags: Mapping[str, Any]) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    dataset.update(_item(**tags))
    dataset.save_as(path, enforce_file_format=True)
    return path


def _words(values: Sequence[object]) -> str:
    return " ".join(map(str, values))


def _write(path: Path, data: bytes) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    return path

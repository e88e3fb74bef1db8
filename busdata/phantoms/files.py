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
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from busdata.media.video import quieten_ffmpeg

Voxels = NDArray[Any]
Spacing = tuple[float, float, float]
Rows = Iterable[Sequence[object]]

SPACING = (0.1, 0.2, 0.5)
ULTRASOUND, CINE, SEGMENTATION = (f"1.2.840.10008.5.1.4.1.1.{kind}" for kind in ("6.1", "3.1", "66.4"))
META_TYPES = {"uint8": "UCHAR", "int16": "SHORT", "uint16": "USHORT", "int32": "INT", "float32": "FLOAT"}
_SAVING: dict[str, dict[str, Any]] = {".png": {"compress_level": 1}, ".jpg": {"quality": 92}}


def save_picture(pixels: NDArray[Any], path: Path, mode: str | None = None) -> None:
    """The extension gives the format. `mode` is one of Pillow's; by default the pixels' own, 1-bit for a mask."""
    path.parent.mkdir(parents=True, exist_ok=True)
    picture = Image.fromarray(np.ascontiguousarray(pixels))
    (picture.convert(mode) if mode else picture).save(path, **_SAVING.get(path.suffix.lower(), {}))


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
    """Gzip, detached if named .nhdr. `fields` are added to the header, or replace its lines; None removes one."""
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
    data = voxels.tobytes() if header["encoding"] == "raw" else gzip.compress(voxels.tobytes(), 1, mtime=0)
    if path.suffix == ".nhdr":
        header["data file"], data = _write(path.with_suffix(".raw"), data).name, b""
    lines = (f"{key}{':=' if '_' in key else ': '}{value}\n" for key, value in header.items() if value is not None)
    return _write(path, f"NRRD0004\n{''.join(lines)}\n".encode() + data)


def write_seg_nrrd(path: Path, segments: Mapping[str, Voxels], spacing: Spacing = SPACING, crop: bool = False) -> Path:
    """As 3D Slicer does: in layers where segments overlap, and with `crop` only the box that holds them."""
    layers = np.stack([mask > 0 for mask in segments.values()], -1).astype(np.uint8)
    layered = layers.sum(-1).max() > 1
    box = [slice(at.min(), at.max() + 1) if crop else slice(0, None) for at in np.nonzero(layers.any(-1))]
    top, left, first = box[1].start, box[2].start, box[0].start
    row, column, frame = spacing
    fields: dict[str, Any] = {
        "space origin": f"({left * column},{top * row},{first * frame})",
        "Segmentation_ReferenceImageExtentOffset": f"{left} {top} {first}",
    }
    for index, name in enumerate(segments):
        fields[f"Segment{index}_Name"] = name
        fields[f"Segment{index}_Layer"], fields[f"Segment{index}_LabelValue"] = (
            (index, 1) if layered else (0, index + 1)
        )
    if layered:
        fields["space directions"] = f"none ({column},0,0) (0,{row},0) (0,0,{frame})"
        fields["kinds"] = "list domain domain domain"
    labels = layers if layered else layers @ np.arange(1, len(segments) + 1, dtype=np.uint8)
    return write_nrrd(path, labels[tuple(box)], spacing, fields)


def write_nifti(path: Path, voxels: Voxels, spacing: Spacing = SPACING) -> Path:
    """In the same place in the patient as the other writers' volumes."""
    import nibabel

    library: Any = nibabel
    image = library.Nifti1Image(voxels.T, np.diag([-spacing[1], -spacing[0], spacing[2], 1]))
    image.header.set_xyzt_units("mm")
    return _write(path, gzip.compress(image.to_bytes(), 1, mtime=0) if path.suffix == ".gz" else image.to_bytes())


def write_metaimage(path: Path, voxels: Voxels, spacing: Spacing = SPACING) -> Path:
    """Compressed as .mha, or raw beside a .mhd."""
    detached = path.suffix == ".mhd"
    header = {
        "ObjectType": "Image",
        "NDims": 3,
        "BinaryData": True,
        "BinaryDataByteOrderMSB": voxels.dtype.byteorder == ">",
        "CompressedData": not detached,
        "TransformMatrix": "1 0 0 0 1 0 0 0 1",
        "Offset": "0 0 0",
        "ElementSpacing": _words((spacing[1], spacing[0], spacing[2])),
        "DimSize": _words(voxels.shape[::-1]),
        "ElementType": f"MET_{META_TYPES[voxels.dtype.name]}",
        "ElementDataFile": _write(path.with_suffix(".raw"), voxels.tobytes()).name if detached else "LOCAL",
    }
    text = "".join(f"{key} = {value}\n" for key, value in header.items())
    return _write(path, text.encode() + (b"" if detached else zlib.compress(voxels.tobytes(), 1)))


def write_video(path: Path, frames: Voxels, codec: str | None = None) -> Path:
    """MPEG-4, or Motion JPEG in an .avi; the codec "FFV1" is lossless. The frames' sides must be even."""
    path.parent.mkdir(parents=True, exist_ok=True)
    quieten_ffmpeg()
    code = cv2.VideoWriter.fourcc(*(codec or ("MJPG" if path.suffix == ".avi" else "mp4v")))
    writer = cv2.VideoWriter(str(path), cv2.CAP_FFMPEG, code, 25, (frames.shape[2], frames.shape[1]))
    for frame in frames:
        writer.write(cv2.cvtColor(frame, cv2.COLOR_GRAY2BGR))
    writer.release()
    return path


def write_dicom(path: Path, pixels: Voxels, spacing: Spacing | None = None, **tags: Any) -> Path:
    """An ultrasound still (rows × columns) or a cine loop, with no orientation. `tags` go by their DICOM keywords.

    The UIDs follow from the path, so that each file is a study and a series of its own unless `tags` say otherwise.
    """
    dataset = _dataset(path, ULTRASOUND if pixels.ndim == 2 else CINE)
    dataset.set_pixel_data(pixels, "MONOCHROME2", 8 * pixels.itemsize, generate_instance_uid=False)
    if spacing:
        dataset.PixelSpacing, dataset.SpacingBetweenSlices = list(spacing[:2]), spacing[2]
    return _save(path, dataset, tags)


def write_dicom_series(folder: Path, voxels: Voxels, spacing: Spacing = SPACING, **tags: Any) -> list[Path]:
    """A file for each slice, returned in order."""
    shared = {
        "StudyInstanceUID": uid_for(folder, "study"),
        "SeriesInstanceUID": uid_for(folder, "series"),
        "ImageOrientationPatient": [1, 0, 0, 0, 1, 0],
    }
    places = (
        {"InstanceNumber": n + 1, "ImagePositionPatient": [0, 0, round(n * spacing[2], 6)]} for n in range(len(voxels))
    )
    return [
        write_dicom(folder / f"IM{n:04}.dcm", voxels[n], spacing, **shared | place | tags)
        for n, place in enumerate(places)
    ]


def write_dicom_seg(path: Path, segments: Mapping[str, Voxels], images: Sequence[Path], **tags: Any) -> Path:
    """Of one multi-frame file or of ordered slices. Like real ones, it omits empty frames and runs backwards."""
    from pydicom import dcmread
    from pydicom.pixels.utils import pack_bits

    sources = [dcmread(image, stop_before_pixels=True) for image in images]
    marked = [(n, at, mask[at] > 0) for n, mask in enumerate(segments.values(), 1) for at in reversed(range(len(mask)))]
    marked = [entry for entry in marked if entry[2].any()] or marked[:1]
    dataset = _dataset(path, SEGMENTATION)
    dataset.set_pixel_data(
        np.array([mask for *_, mask in marked], np.uint8), "MONOCHROME2", 8, generate_instance_uid=False
    )
    instances = [_item(ReferencedSOPInstanceUID=source.SOPInstanceUID) for source in sources]
    own = {
        "Modality": "SEG",
        "SegmentationType": "BINARY",
        "PatientID": sources[0].get("PatientID"),
        "StudyInstanceUID": sources[0].StudyInstanceUID,
        "BitsAllocated": 1,
        "BitsStored": 1,
        "HighBit": 0,
        "PixelData": pack_bits(np.array([mask for *_, mask in marked], np.uint8).ravel()),
        "SegmentSequence": [_item(SegmentNumber=n, SegmentLabel=name) for n, name in enumerate(segments, 1)],
        "ReferencedSeriesSequence": [
            _item(SeriesInstanceUID=sources[0].SeriesInstanceUID, ReferencedInstanceSequence=instances)
        ],
        "PerFrameFunctionalGroupsSequence": [_frame_groups(number, at, sources) for number, at, _ in marked],
    }
    return _save(path, dataset, own | tags)


def uid_for(*words: object) -> str:
    """The same UID for the same words."""
    return f"2.25.{int.from_bytes(hashlib.sha256(_words(words).encode()).digest()[:15])}"


def _frame_groups(segment: int, frame: int, sources: Sequence[Any]) -> Any:
    source = _item(ReferencedSOPInstanceUID=sources[frame if len(sources) > 1 else 0].SOPInstanceUID)
    if len(sources) == 1:
        source.ReferencedFrameNumber = frame + 1
    return _item(
        DerivationImageSequence=[_item(SourceImageSequence=[source])],
        SegmentIdentificationSequence=[_item(ReferencedSegmentNumber=segment)],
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

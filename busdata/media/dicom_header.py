"""What a DICOM file is and whose, without its pixels. No name, birth date or free text leaves this module."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from busdata.kinds import Files
from busdata.media.pixels import Unreadable, decoding
from busdata.names import is_placeholder, person_digest

if TYPE_CHECKING:
    from pydicom import Dataset

Role = Literal["image", "segmentation", "other"]
Side = Literal["left", "right"]

SIDES: dict[str, Side] = {"L": "left", "LT": "left", "LEFT": "left", "R": "right", "RT": "right", "RIGHT": "right"}
VIEW = re.compile(r"([LR]?)(AP|LAT|MED|SUP|INF|AX|UOQ|UIQ|LOQ|LIQ)\d?")
VIEW_WORDS = {"LATERAL": "LAT", "MEDIAL": "MED", "SUPERIOR": "SUP", "INFERIOR": "INF", "AXILLA": "AX"}
# By words in the name of the SOP class.
NOT_IMAGES = {
    "Media Storage Directory": "a DICOMDIR",
    " SR ": "a structured report",
    "Key Object": "a key object selection",
    "Presentation State": "a presentation state",
    "Encapsulated": "a document",
    "Waveform": "a waveform",
    "RT Structure Set": "a radiotherapy structure set",
}


@dataclass(frozen=True)
class Header:
    role: Role
    reason: str | None = None  # what an "other" file is, as in "it is a DICOMDIR"
    modality: str | None = None
    patient_id: str | None = None  # never a placeholder
    person: str | None = None  # a digest of the name and the birth date, if both are given; never stored as it is
    study_uid: str | None = None
    study_date: str | None = None  # YYYYMMDD
    series_uid: str | None = None
    sop_uid: str | None = None
    frames: int = 0
    rows: int = 0
    columns: int = 0
    instance: int | None = None
    position: float | None = None  # of the first frame, in mm along the normal
    orientation: tuple[float, ...] | None = None  # six cosines, rounded so that parallel slices have the same
    side: Side | None = None
    view: str | None = None
    referenced_series: tuple[str, ...] = ()  # the UIDs of what a segmentation was drawn on
    referenced_sops: tuple[str, ...] = ()


def read_header(files: Files, name: str) -> Header:
    """Raises Unreadable, or OSError for a file that cannot be opened."""
    from busdata.media.dicom_tags import read_tags

    with files.open(name) as file, decoding():
        return describe(read_tags(file)[0])


def describe(tags: Dataset) -> Header:
    from busdata.media.dicom_tags import frame_count, numbers, of_frame, orientation, position

    role, reason = role_of(tags)
    axes, corner, instance = orientation(tags), position(tags), numbers(tags.get("InstanceNumber"), 1)
    side, view = _side_and_view(tags, str(of_frame(tags, "FrameLaterality")))
    series, sops = references(tags) if role == "segmentation" else ((), ())
    return Header(
        role,
        reason,
        modality=_text(tags, "Modality"),
        patient_id=_patient_id(tags),
        person=_person(tags),
        study_date=_text(tags, "StudyDate"),
        study_uid=_text(tags, "StudyInstanceUID"),
        series_uid=_text(tags, "SeriesInstanceUID"),
        sop_uid=_text(tags, "SOPInstanceUID"),
        frames=0 if role == "other" else frame_count(tags),
        rows=int(tags.get("Rows") or 0),
        columns=int(tags.get("Columns") or 0),
        instance=None if instance is None else int(instance[0]),
        position=None if axes is None or corner is None else float(axes[2] @ corner),
        orientation=None if axes is None else tuple((axes[:2].ravel().round(3) + 0.0).tolist()),
        side=side,
        view=view,
        referenced_series=series,
        referenced_sops=sops,
    )


def _text(tags: Dataset, keyword: str) -> str | None:
    return str(tags.get(keyword) or "").strip(" \0") or None


def _patient_id(tags: Dataset) -> str | None:
    """`ANON0000` and `000000` are placeholders, whereas `ANON0042` is somebody's id."""
    patient_id = _text(tags, "PatientID") or ""
    return None if is_placeholder(patient_id.rstrip("0")) else patient_id


def _person(tags: Dataset) -> str | None:
    """A name may have several scripts, of which the first is taken."""
    scripts = (_text(tags, "PatientName") or "").split("=")
    born = re.sub(r"\D", "", _text(tags, "PatientBirthDate") or "")
    return person_digest(next(filter(None, scripts), ""), born)


def role_of(tags: Dataset) -> tuple[Role, str | None]:
    sop_class = tags.get("SOPClassUID") or tags.file_meta.get("MediaStorageSOPClassUID")
    title = getattr(sop_class, "name", "")
    if tags.get("Rows") and tags.get("Columns"):
        return "segmentation" if "SegmentSequence" in tags or "Segmentation" in title else "image", None
    identified = "SOPInstanceUID" in tags or "DirectoryRecordSequence" in tags or "Directory" in title
    if not identified or re.search("Image Storage|US Volume|^Segmentation", title):
        raise Unreadable("it is cut short or damaged (its header ends before the size of its image)")
    return "other", next(
        (what for words, what in NOT_IMAGES.items() if words in title), "a DICOM object without pixels"
    )


def _side_and_view(tags: Dataset, frame_side: str) -> tuple[Side | None, str | None]:
    """A tag made for the purpose outranks a description, and a text that names two sides or views names none."""
    sides = [
        {SIDES.get(code or "")} for code in (_text(tags, "ImageLaterality"), frame_side, _text(tags, "Laterality"))
    ]
    views: list[set[str]] = []
    for keyword in ("ViewName", "SeriesDescription"):
        words = re.findall(r"[^\W_]+", (_text(tags, keyword) or "").upper())
        codes = [code for word in words if (code := VIEW.fullmatch(VIEW_WORDS.get(word, word)))]
        sides.append({SIDES[word] for word in (*words, *(code[1] for code in codes)) if word in SIDES})
        views.append({code[2] for code in codes})
    side = next((found.pop() for found in sides if len(found) == 1 and None not in found), None)
    return side, next((found.pop() for found in views if len(found) == 1), None)


def references(tags: Dataset) -> tuple[tuple[str, ...], tuple[str, ...]]:
    from busdata.media.dicom_tags import frame_count, of_frame

    series = tags.get("ReferencedSeriesSequence") or []
    images = [image for one in series for image in one.get("ReferencedInstanceSequence") or []]
    for frame in range(0 if images else min(frame_count(tags), len(tags.get("PerFrameFunctionalGroupsSequence", [0])))):
        images += of_frame(tags, "SourceImageSequence", frame) or []
    return (
        tuple(filter(None, (_text(one, "SeriesInstanceUID") for one in series))),
        tuple(dict.fromkeys(filter(None, (_text(image, "ReferencedSOPInstanceUID") for image in images)))),
    )

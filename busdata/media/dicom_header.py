"""What a DICOM file is and whose, without its pixels. No name, date or free text leaves this module."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from busdata.kinds import Files
from busdata.media.pixels import Unreadable, decoding

if TYPE_CHECKING:
    from pydicom import Dataset

Role = Literal["image", "segmentation", "other"]
Side = Literal["left", "right"]

# Matched against an id's letters and digits. "ANON0042" is somebody's id, and is kept.
PLACEHOLDER = re.compile(
    r"(anon(ym(ous|i[sz]ed)?)?|unknown|deidentified|removed|redacted|none|null|na|no|default|dummy|test|x+)?"
    r"(patient)?(id)?0*"
)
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
    study_uid: str | None = None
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
    patient = _text(tags, "PatientID")
    return Header(
        role,
        reason,
        modality=_text(tags, "Modality"),
        patient_id=None if PLACEHOLDER.fullmatch(re.sub(r"[\W_]", "", patient or "").lower()) else patient,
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

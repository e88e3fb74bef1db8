"""VideoBUS: a folder of frames for each video, with boxes and no masks."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress

from busdata.errors import BusdataError
from busdata.findings import Finding
from busdata.sources.labels import LABEL_WORDS
from busdata.sources.published.coco_video import Frame, annotation_sets, read_frames, unused
from busdata.sources.published.download import Download, without_files
from busdata.sources.published.naming import PICTURE, File, Naming
from busdata.sources.published.release import Release
from busdata.sources.record import Card, Label, Record, Shapes
from busdata.wording import counted

CARD = Card(
    id="videobus",
    title="VideoBUS",
    layout="rawframes/{benign,malignant}/<video>/000000.png, and COCO-video JSON such as imagenet_vid_val.json",
    organ="breast",
    licence="non-commercial research and education",
    citation="Lin et al. 2022, MICCAI, 614–623",
    download="github.com/jhl-Det/CVA-Net",
    images=25272,
    unit="frame",
)

# The authors' errata.
COPY, ORIGINAL = "x66ef02e7f1b9a0ef", "x3b88488853e8b7d1"
ONE_PATIENT = ("x63c9ba1377f35bf6", "x5a1c46ec6377e946", "2390fbea047347b", "7a39ab5d4970bf89")

_PATIENTS = dict.fromkeys((COPY, ORIGINAL), ORIGINAL) | dict.fromkeys(ONE_PATIENT, ONE_PATIENT[0])
_CATEGORIES: dict[int, Label] = {1: "benign", 2: "malignant"}
_HASHED = re.compile(r"x[0-9a-f]{12,16}")


def _describe(download: Download) -> Iterator[Record | Finding]:
    sets = annotation_sets(download)
    frames = read_frames(download, sets[0]) if sets else {}
    videos = defaultdict(list)
    for image in download.images:
        videos[f"{image['label'].lower()}/{image['video']}"].append(image)
    listed = {one.name: frames.get(f"{one['label']}/{one['video']}/{one['key']}".lower()) for one in download.images}
    for series, images in videos.items():
        yield from (_record(image, series, listed[image.name]) for image in images)
        yield from _doubts(series, images, listed)
    if sets:
        present = set(map(id, listed.values()))
        yield from without_files(sets[0][0], [key for key, frame in frames.items() if id(frame) not in present])
        yield from unused(sets)
    else:
        yield Finding("annotation", "There is no COCO-video JSON, so no frame has boxes. Put it beside rawframes.")


def _label(image: File) -> Label:
    return "malignant" if image["video"] in ONE_PATIENT else LABEL_WORDS[image["label"].lower()]


def _record(image: File, series: str, frame: Frame | None) -> Record:
    """A frame that no JSON lists is unannotated, not lesion-free."""
    return Record(
        image.name,
        label=_label(image),
        source_label=image["label"],
        patient=_PATIENTS.get(image["video"]),
        series=series,
        frame_index=int(image["key"]),
        shapes=Shapes(boxes=tuple(frame.boxes), size=frame.size) if frame else None,
        official=frame.official if frame else (),
    )


def _doubts(series: str, images: Sequence[File], listed: Mapping[str, Frame | None]) -> Iterator[Finding]:
    first = images[0]
    if first["video"] == COPY:
        message = f"By the authors' errata {series} is a copy of malignant/{ORIGINAL}; they get one patient id."
        yield Finding("erratum", message, first.name)
    elif first["video"] in ONE_PATIENT:
        message = f"By the authors' errata {series} is one of four videos of one patient, all malignant; read as such."
        yield Finding("erratum", message, first.name)
        return
    frames = [frame for image in images if (frame := listed[image.name])]
    if count := sum(any(_CATEGORIES.get(one) != _label(first) for one in frame.categories) for frame in frames):
        message = f"The boxes on {counted(count, 'frame')} of {series} have another class; the folder's is kept."
        yield Finding("annotation", f"{message} Check the video's label.", first.name)


def _is_proven(download: Download) -> bool:
    """Its videos are named by hashes, and its JSON has keys of its own."""
    videos = {image["video"] for image in download.images}
    in_place = bool(download.images[0]["raw"])
    if videos & _PATIENTS.keys() or (in_place and any(map(_HASHED.fullmatch, videos))):
        return True
    with suppress(BusdataError):
        return in_place and bool(annotation_sets(download))
    return in_place  # `read` explains the damaged file


RELEASE = Release(
    CARD,
    _describe,
    images=Naming("(?P<raw>rawframes/)?(?P<label>benign|malignant)/(?P<video>[^/]+)/", r"(?P<key>\d{6})" + PICTURE),
    folder="videobus|cvanet",
    proof=_is_proven,
)

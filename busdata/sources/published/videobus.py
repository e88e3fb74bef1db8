"""VideoBUS: a folder of frames for each video, with boxes in COCO-video JSON and no masks.

The JSON files were released in several sets, which must not be mixed.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from busdata.errors import BusdataError
from busdata.findings import Finding
from busdata.names import as_path, stem, words
from busdata.sources.labels import LABEL_WORDS
from busdata.sources.published.download import PARTS, PICTURE, Document, Download, File, Naming, in_part, without_files
from busdata.sources.published.release import Release
from busdata.sources.record import Box, Card, Label, Placement, Record, Shapes, coordinate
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
_KEYS = (b'"videos"', b'"images"', b'"annotations"')
_REDRAWN = {"trainval", "test"}


@dataclass
class _ListedFrame:
    """What the JSON files say of one frame."""

    size: tuple[int, int]
    official: tuple[Placement, ...]
    boxes: list[Box] = field(default_factory=list)
    categories: set[int] = field(default_factory=set)


def _describe(download: Download) -> Iterator[Record | Finding]:
    sets = _annotation_sets(download)
    frames = _read_frames(download, sets[0]) if sets else {}
    videos = defaultdict(list)
    listed = {}
    for image in download.images:
        series = f"{image['label'].lower()}/{image['video']}"
        videos[series].append(image)
        listed[image.name] = frames.get(f"{series}/{image['key']}".lower())
    for series, images in videos.items():
        for image in images:
            yield _record(image, series, listed[image.name])
        yield from _video_findings(series, images, listed)
    if sets:
        present = set(map(id, listed.values()))
        absent = [key for key, frame in frames.items() if id(frame) not in present]
        yield from without_files(sets[0][0], absent)
        yield from _unused_sets(sets)
    else:
        yield Finding("annotation", "There is no COCO-video JSON, so no frame has boxes. Put it beside rawframes.")


def _label(image: File) -> Label:
    return "malignant" if image["video"] in ONE_PATIENT else LABEL_WORDS[image["label"].lower()]


def _record(image: File, series: str, frame: _ListedFrame | None) -> Record:
    """The record of one frame. One that no JSON lists is unannotated, not lesion-free."""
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


def _video_findings(
    series: str, images: Sequence[File], listed: Mapping[str, _ListedFrame | None]
) -> Iterator[Finding]:
    """Report an erratum that concerns the video, and boxes of another class than its folder's."""
    first = images[0]
    if first["video"] == COPY:
        message = f"By the authors' errata {series} is a copy of malignant/{ORIGINAL}; they get one patient id."
        yield Finding("erratum", message, first.name)
    elif first["video"] in ONE_PATIENT:
        message = f"By the authors' errata {series} is one of four videos of one patient, all malignant; read as such."
        yield Finding("erratum", message, first.name)
        return
    count = 0
    for image in images:
        frame = listed[image.name]
        if frame and any(_CATEGORIES.get(category) != _label(first) for category in frame.categories):
            count += 1
    if count:
        message = f"The boxes on {counted(count, 'frame')} of {series} have another class; the folder's is kept."
        yield Finding("annotation", f"{message} Check the video's label.", first.name)


def _is_proven(download: Download) -> bool:
    """Whether it is the release, whose videos are named by hashes and whose JSON has keys of its own."""
    videos = {image["video"] for image in download.images}
    in_place = bool(download.images[0]["raw"])
    if videos & _PATIENTS.keys() or (in_place and any(map(_HASHED.fullmatch, videos))):
        return True
    with suppress(BusdataError):
        return in_place and bool(_annotation_sets(download))
    return in_place  # `read` explains the damaged file


def _annotation_sets(download: Download) -> list[list[Document]]:
    """Sort the JSON files into their sets. The one to use comes first: the user's choice, or the first released."""
    named = download.options.table
    given = Document.at(named) if named and named.suffix.lower() == ".json" else None
    documents = download.documents(r".*\.json")
    if given:
        documents += [Document.at(path) for path in sorted(given.path.parent.glob("*.json")) if path != given.path]
        documents.append(given)
    distinct = {document.path: document for document in documents}
    sets = defaultdict(list)
    for document in distinct.values():
        if document == given or _is_annotations(download, document):
            sets[_set_of(document)].append(document)
    return [sets[key] for key in sorted(sets, key=lambda key: (given not in sets[key], key))]


def _is_annotations(download: Download, document: Document) -> bool:
    """Whether a file is COCO-video JSON. One that is named like a part and is cut short is refused."""
    text = download.read(document)
    if all(key in text for key in _KEYS):
        return True
    if _part(document):
        download.json(document)
    return False


def _part(document: Document) -> str:
    return next((word for word in words(stem(document.name)) if word in PARTS), "")


def _set_of(document: Document) -> tuple[bool, bool, str, str]:
    """A key that the files of one set share. That of the first release is the lowest."""
    rest = "".join(word for word in words(stem(document.name)) if word not in PARTS).replace("15frames", "")
    return rest != "imagenetvid", _part(document) in _REDRAWN, rest, str(document.path.parent)


def _unused_sets(sets: list[list[Document]]) -> Iterator[Finding]:
    used, *others = [" and ".join(document.name for document in documents) for documents in sets]
    for names in others:
        message = f"Boxes and parts are taken from {used}, not from {names}. To change that, name one with --table."
        yield Finding("annotation", message)


def _read_frames(download: Download, documents: list[Document]) -> dict[str, _ListedFrame]:
    """Read one set's frames, by `class/video/number`. Ids repeat between files, so each file is resolved alone."""
    frames: dict[str, _ListedFrame] = {}
    for document in documents:
        try:
            listed = _parse_frames(download.json(document), in_part(_part(document)))
        except (KeyError, TypeError, ValueError, AttributeError, OverflowError) as error:
            raise download.damaged(document, f"is not COCO-video JSON ({type(error).__name__}: {error})") from error
        for key, frame in listed.items():
            first = frames.setdefault(key, frame)
            first.official = tuple(dict.fromkeys(first.official + frame.official))
    return frames


def _frame_key(path: str) -> str:
    without_extension = as_path(path).lower().rsplit(".", 1)[0]
    return "/".join(without_extension.split("/")[-3:])


def _parse_frames(content: Any, official: tuple[Placement, ...]) -> dict[str, _ListedFrame]:
    frames: dict[str, _ListedFrame] = {}
    by_id: dict[int, _ListedFrame] = {}
    for image in content["images"]:
        key = _frame_key(image["file_name"])
        frame = frames.setdefault(key, _ListedFrame((image["height"], image["width"]), official))
        if by_id.setdefault(image["id"], frame) is not frame:
            raise ValueError(f"two frames have the id {image['id']}")
    for annotation in content["annotations"]:
        left, top, width, height = map(coordinate, annotation["bbox"])
        frame = by_id[annotation["image_id"]]
        frame.boxes.append((left, top, width, height))
        frame.categories.add(annotation["category_id"])
    return frames


RELEASE = Release(
    CARD,
    _describe,
    images=Naming("(?P<raw>rawframes/)?(?P<label>benign|malignant)/(?P<video>[^/]+)/", r"(?P<key>\d{6})" + PICTURE),
    folder="videobus|cvanet",
    proof=_is_proven,
)

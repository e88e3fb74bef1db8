"""What a source is, and what its reader yields."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from busdata.findings import Finding
from busdata.media.stack import ClipSpacing
from busdata.names import loose_id
from busdata.sources.tree import Tree

Label = Literal["benign", "malignant", "normal"]
Point = tuple[float, float]  # x, y
Box = tuple[float, float, float, float]  # left, top, width, height
FARTHEST = 1e9  # pixels; no sum or multiple of such coordinates overflows


@dataclass(frozen=True)
class Placement:
    """The part in which the publishers put a sample, in one round of one of their schemes."""

    scheme: str
    round: int
    part: Literal["train", "val", "test"]


@dataclass(frozen=True)
class Shapes:
    """Lesions drawn as outlines or as boxes, exactly as the dataset gives them: ingestion mends and clips them.

    No polygons at all mean a lesion-free frame with an empty mask, and no boxes one that was searched for boxes.
    """

    polygons: tuple[tuple[Point, ...], ...] | None = None
    boxes: tuple[Box, ...] | None = None
    relative: bool = False  # in fractions of the frame, not in pixels
    size: tuple[int, int] | None = None  # the (height, width) on which they were drawn, if that is stated


LESION_FREE = Shapes(polygons=())


@dataclass(frozen=True)
class Record:
    """One image file and what its dataset says about it. Paths are POSIX and relative to the dataset's root.

    A file of several frames gives a sample for each, and is a series of its own unless it is given one.
    """

    path: str
    masks: tuple[str, ...] = ()  # pictures, volumes or segmentations; the lesion is their union
    label: Label | None = None
    source_label: str | None = None
    patient: str | None = None  # as the dataset writes it; ingestion adds the scope
    written_id: str | None = None  # her id in this file's own row or header, where she has several
    series: str | None = None  # as `patient`
    side: str | None = None
    view: str | None = None
    columns: Mapping[str, str | None] = field(default_factory=dict)  # the source's own, as text
    official: tuple[Placement, ...] = ()
    frame_index: int | None = None  # of a file that is one frame of its series; a gap in these is reported
    stack: tuple[str, ...] = ()  # when `masks` span several files, all of those files in their order
    shapes: Shapes | None = None  # for every frame of the file; used where there are no `masks`
    spacing: ClipSpacing | None = None  # overrides what the file says
    hospital_id: str | None = None  # a DICOM PatientID that is no placeholder; links files across datasets
    study: str | None = None  # a DICOM StudyInstanceUID; likewise
    person: str | None = None  # a digest of a DICOM file's name and birth date; likewise
    patient_keys: tuple[str, ...] = ()  # every id that the patient has in this dataset, as ids are compared
    inferred: bool = False  # `patient` comes from a pattern that busdata chose
    private: bool = False  # the ids are not a published release's, so ingestion stores only their hashes
    series_from: Literal["id", "folder", "pattern"] = "id"  # a folder tells no more than the file's own path does


@dataclass(frozen=True)
class Choice:
    """An answer to a doubt, and the keywords of `busdata.ingest` that give it."""

    meaning: str
    options: Mapping[str, object]


@dataclass(frozen=True)
class Doubt:
    """A question about a dataset's patients. It may lapse once other evidence has joined the files in doubt."""

    text: str
    choices: tuple[Choice, ...]
    groupings: tuple[Mapping[str, str], ...] = ()  # for each way in which they may belong together, an id by file


@dataclass(frozen=True)
class PatientRule:
    """How a dataset's paths were read, beyond what the user has said."""

    inferred: tuple[str, ...] = ()  # the patterns that are beyond doubt; they are stored, and apply from then on
    doubts: tuple[Doubt, ...] = ()
    possible_patterns: tuple[str, ...] = ()  # these bind nothing here, but may find a patient of another dataset
    possible_keys: Mapping[str, str] = field(default_factory=dict)  # that they give, by file


Item = Record | Finding | PatientRule  # what a reader yields


@dataclass(frozen=True)
class Card:
    """The facts about a source that users need in order to get, check and cite it."""

    id: str
    title: str
    layout: str  # one line, shown when a folder does not match
    organ: str | None = None
    licence: str | None = None
    citation: str | None = None
    download: str | None = None
    counts: Mapping[Label, int] = field(default_factory=dict)  # images per label in the release
    images: int | None = None  # in the release, counted in `unit`s
    unit: str = "image"
    patients: int | None = None  # in the release, if it gives their ids
    has_masks: bool = False  # every image of the release has a mask
    normal_has_mask: bool = False  # the masks outline an organ, so one on a normal image is no fault
    tested_on: str = "files built to its description"

    @property
    def published(self) -> bool:
        return self.citation is not None


@dataclass(frozen=True)
class Options:
    """What the user says about a dataset beyond its path."""

    table: Path | None = None
    axes: str | None = None  # what a volume's axes are, the fastest first; by default "lateral,depth,sweep"
    segment: str | None = None  # the name or number of the lesion in a file of several segments
    lesion_free: bool = False  # images without a mask are known to show no lesion
    keep_columns: bool = False  # keep the other columns of a hospital's table
    patterns: tuple[str, ...] | None = None  # what the paths mean; none at all if they name no patients
    inferred: tuple[str, ...] = ()  # the patterns that earlier readings found beyond doubt
    overrules: bool = True  # the `patterns` were given in view of the ids such as P07 that they leave unbound
    columns: Mapping[str, str] = field(default_factory=dict)  # the header of each field; empty if no column has it
    labels: Mapping[str, Label] = field(default_factory=dict)  # by the dataset's own word
    exact_ids: bool | None = None  # whether 007 and 7 in one table are two patients


@dataclass(frozen=True)
class Source:
    """A way to read a dataset.

    `locate` gives the tree at the dataset's root, or None for another layout; `read` takes that tree. Unless the user
    names the source, `is_certain(given, located)` must also rule out a mere resemblance.
    """

    card: Card
    locate: Callable[[Tree], Tree | None]
    read: Callable[[Tree, Options], Iterator[Item]]
    is_certain: Callable[[Tree, Tree], bool] = lambda given, located: True


def series_key(series: str) -> str:
    """A series' id among `patient_keys`, where it binds files without making them frames."""
    return f"series {loose_id(series)}"


def unexplained(name: str, card: Card) -> Finding:
    """The finding for an image file that bears none of a release's names."""
    message = f"{name} is not named as in {card.title}; left out. Rename it, or read everything with --source folder."
    return Finding("orphan", message, name)


def coordinate(value: str | float) -> float:
    """Read a coordinate of an annotation. Raises ValueError, TypeError or OverflowError."""
    number = float(value)
    if not abs(number) < FARTHEST:  # as for NaN too
        raise ValueError(f"{number} is no coordinate")
    return number

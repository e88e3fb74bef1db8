"""Write four phantom datasets with planted duplicates and faults, and list what was planted."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from busdata.phantoms.datasets import Scan, Truth, draw_scan
from busdata.phantoms.edits import apply_edits
from busdata.phantoms.files import save_picture
from busdata.phantoms.layouts import LAYOUTS
from busdata.phantoms.layouts.videobus import draw_frames
from busdata.phantoms.tissue import Phantom, draw_phantom

# By the dataset's name: its layout, and its number of images before anything is planted.
DATASETS = {"busi": ("busi", 54), "bus-bra": ("bus-bra", 42), "clinic": ("folder", 32), "videobus": ("videobus", 12)}
SWEEP, SHARED = 20, range(6, 14)  # two videos are cut from one sweep, and both have these of its frames
MOVING_EDITS = {"crop", "mirror", "squash", "rotate", "upside-down", "quarter-turn"}  # a mask must follow these


@dataclass(frozen=True)
class PlantedPair:
    """Two sample ids, with `a` sorted before `b`. No sample is in two pairs."""

    a: str
    b: str
    kind: str
    edits: tuple[str, ...]


@dataclass(frozen=True)
class PlantedFault:
    """A finding that the audit should make.

    `paths` holds the image, both images of a pair, an orphan file, or nothing for a fault of the whole dataset.
    """

    check: str
    dataset: str
    paths: tuple[str, ...] = ()


@dataclass(frozen=True)
class Demo:
    datasets: dict[str, Path]  # by the name that sample ids begin with
    pairs: tuple[PlantedPair, ...]
    faults: tuple[PlantedFault, ...]


class Place(NamedTuple):
    """Where a scan is in the plan."""

    dataset: str
    number: int


@dataclass
class Plan:
    """The scans of each dataset, and what is planted among them, before they have file names."""

    rng: np.random.Generator
    scans: dict[str, list[Scan]]
    pairs: list[tuple[Place, Place, str, tuple[str, ...]]] = field(default_factory=list)
    faults: list[tuple[str, tuple[Place, ...]]] = field(default_factory=list)

    def add(self, dataset: str, scan: Scan) -> Place:
        self.scans[dataset].append(scan)
        return Place(dataset, len(self.scans[dataset]) - 1)

    def scan(self, place: Place) -> Scan:
        return self.scans[place.dataset][place.number]

    def fault(self, check: str, *places: Place) -> None:
        self.faults.append((check, places))

    def change(self, place: Place, *, label: str | None = None, mask_shift: int = 0) -> None:
        """Give a scan another label, or move its mask sideways."""
        scan = self.scan(place)
        lesions = tuple(np.roll(lesion, mask_shift, axis=1) for lesion in scan.phantom.lesions)
        changed = Scan(Phantom(scan.phantom.image, lesions), label or scan.label, scan.patient)
        self.scans[place.dataset][place.number] = changed

    def copy(self, original: Place, *edits: str, into: str = "", patient: str = "") -> tuple[Place, Place]:
        """Add an edited copy. Edits that move pixels come first, so that the mask draws the same random numbers."""
        scan = self.scan(original)
        seed = self.rng.integers(2**63)
        image = apply_edits(scan.phantom.image, edits, np.random.default_rng(seed))
        moves = [edit for edit in edits if edit in MOVING_EDITS]
        mask = apply_edits(scan.phantom.mask * np.uint8(255), moves, np.random.default_rng(seed)) > 127
        edited = Scan(Phantom(image, (mask,)), scan.label, patient or scan.patient)
        copy = self.add(into or original.dataset, edited)
        self.pairs.append((original, copy, "copy" if edits else "identical", edits))
        return original, copy

    def same_view(self, dataset: str, label: str, patient: str | None = None) -> None:
        """Add two frames of one view."""
        seed = int(self.rng.integers(2**63))
        a = self.add(dataset, Scan(draw_phantom(label, seed=seed, frame=0), label, patient))
        b = self.add(dataset, Scan(draw_phantom(label, seed=seed, frame=1), label, patient))
        self.pairs.append((a, b, "same-view", ()))


def draw_demo(root: Path, seed: int = 0) -> Demo:
    """Write the datasets into folders under `root`."""
    scans = {name: LAYOUTS[layout].draw(count, seed) for name, (layout, count) in DATASETS.items()}
    plan = Plan(np.random.default_rng([seed, *b"demo"]), scans)
    _plant_duplicates(plan)
    _plant_conflicts(plan)
    _plant_faults(plan)
    _plant_videos(plan)

    roots, truths = {}, {}
    for name, (layout, _) in DATASETS.items():
        roots[name] = root / LAYOUTS[layout].folder
        truths[name] = LAYOUTS[layout].write(roots[name], scans[name])

    def path(place: Place) -> str:
        return truths[place.dataset][place.number].path

    pairs = []
    for first, second, kind, edits in plan.pairs:
        a, b = sorted([f"{first.dataset}/{path(first)}", f"{second.dataset}/{path(second)}"])
        pairs.append(PlantedPair(a, b, kind, edits))
    faults = []
    for check, places in plan.faults:
        faults.append(PlantedFault(check, places[0].dataset, tuple(map(path, places))))
    faults += [PlantedFault("mended-boxes", "videobus"), PlantedFault("annotation", "videobus")]  # traps of the layout
    faults += _damage_files(roots, truths)
    return Demo(roots, tuple(pairs), tuple(faults))


def _plant_duplicates(plan: Plan) -> None:
    plan.copy(Place("busi", 0))
    plan.copy(Place("busi", 1), "calipers")
    plan.copy(Place("busi", 3), "crop", "gamma")
    plan.copy(Place("busi", 4), "mirror", "jpeg")
    plan.copy(Place("busi", 6), "rotate", "calipers")
    plan.copy(Place("busi", 7), "squash", "jpeg", into="clinic", patient="P101")
    plan.copy(Place("clinic", 0), "16-bit")
    plan.copy(Place("clinic", 2), "quarter-turn")
    plan.same_view("busi", "benign")
    plan.same_view("busi", "malignant")
    plan.same_view("clinic", "malignant", "P102")


def _plant_conflicts(plan: Plan) -> None:
    original, relabelled = plan.copy(Place("busi", 8), "gamma", "calipers")
    plan.change(relabelled, label="malignant")
    plan.fault("label-conflict", original, relabelled)

    original, redrawn = plan.copy(Place("busi", 10), "jpeg")
    plan.change(redrawn, mask_shift=50)
    plan.fault("mask-conflict", original, redrawn)

    original, renamed = plan.copy(Place("bus-bra", 0), "mirror", patient="101")
    plan.fault("patient-conflict", original, renamed)


def _plant_faults(plan: Plan) -> None:
    with_lesion = draw_scan("benign", None, plan.rng)
    plan.fault("lesion-on-normal", plan.add("busi", replace(with_lesion, label="normal")))

    image = draw_scan("benign", None, plan.rng).phantom.image
    unmasked = Phantom(image, lesions=())
    plan.fault("empty-mask", plan.add("busi", Scan(unmasked, "benign")))

    black = Phantom(np.zeros_like(image), lesions=())
    plan.fault("blank", plan.add("busi", Scan(black, "normal")))


def _plant_videos(plan: Plan) -> None:
    """Plant a still saved from a video, and two videos that overlap in time."""
    _, still = plan.copy(Place("videobus", 8), "jpeg", "calipers", into="clinic", patient="P103")
    plan.fault("shared-frames", still)
    sweep = draw_frames("malignant", SWEEP, plan.rng)
    early = [plan.add("videobus", scan) for scan in sweep[: SHARED.stop]]
    name = f"x{plan.rng.integers(2**60, 2**63):x}"
    late = [plan.add("videobus", replace(scan, series=name)) for scan in sweep[SHARED.start :]]
    plan.fault("shared-frames", early[SHARED.start], late[0])
    for a, b in zip(early[SHARED.start :], late, strict=False):
        plan.pairs.append((a, b, "identical", ()))


def _damage_files(roots: dict[str, Path], truths: dict[str, list[Truth]]) -> list[PlantedFault]:
    """Break files of images that are in no pair, as an interrupted download or a careless repack does."""
    truncated, lost = truths["busi"][20], truths["bus-bra"][20]
    unmasked, resized = truths["clinic"][20:22]
    orphan = "benign/benign (99)_mask.png"
    file = roots["busi"] / truncated.path
    file.write_bytes(file.read_bytes()[:2000])
    save_picture(np.eye(64, dtype=bool), roots["busi"] / orphan)
    for path in (lost.path, *lost.masks):
        (roots["bus-bra"] / path).unlink()
    (roots["clinic"] / unmasked.masks[0]).unlink()
    save_picture(np.eye(100, 300, dtype=bool), roots["clinic"] / resized.masks[0], "L")
    return [
        PlantedFault("unreadable", "busi", (truncated.path,)),
        PlantedFault("orphan", "busi", (orphan,)),
        PlantedFault("missing-files", "bus-bra"),
        PlantedFault("missing-mask", "clinic", (unmasked.path,)),
        PlantedFault("mask-size", "clinic", (resized.path,)),
        PlantedFault("release-count", "busi"),
        PlantedFault("release-count", "bus-bra"),
    ]

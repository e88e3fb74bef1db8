"""A prior, as `busdata.prior` returns it and its JSON file holds it. The fields' names are that file's keys."""

from dataclasses import dataclass
from typing import Any

from busdata.priors.rectangle import Rectangle
from busdata.wording import counted


@dataclass(frozen=True)
class RectangleCoverage:
    """How much of a part's lesions a rectangle holds."""

    whole: float  # the share of the lesions that lie wholly inside
    pixels: float  # the share of a lesion's pixels that lie inside, as a mean over the lesions


@dataclass(frozen=True)
class PartCoverage:
    """How the two rectangles cover the lesions of the val or the test part."""

    lesions: int
    suspicious: RectangleCoverage
    high_probability: RectangleCoverage


@dataclass(frozen=True)
class SweepStep:
    """The high-probability rectangle at one threshold of the sweep."""

    threshold: float
    rectangle: Rectangle
    val: RectangleCoverage | None


@dataclass(frozen=True)
class OutlyingLesion:
    """The training lesion without which the suspicious rectangle would be smallest."""

    lesion: str  # its still, video or volume
    sample_id: str  # the frame in which it reaches furthest
    without: Rectangle


@dataclass(frozen=True)
class Prior:
    """Where the training lesions of a split, or of one of its folds, lie."""

    split: str
    fold: int | None
    datasets: tuple[str, ...]  # as they were chosen; empty for all
    threshold: float
    per_volume: bool
    suspicious: Rectangle
    high_probability: Rectangle
    height: int  # of the heatmap
    width: int
    peak: int  # the count that the heatmap scales to 1
    lesions: int  # training stills, videos and volumes with a lesion
    frames: int  # their frames that show it
    coverage: dict[str, PartCoverage]  # by part, for those that were measured and have a lesion
    sweep: tuple[SweepStep, ...]
    stretch: OutlyingLesion | None
    inputs: dict[str, str]  # by part, the digest of the rows that were read
    automatic: bool = False  # training made it, as none was there

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> "Prior":
        """Rebuild a prior from its file's keys, and pass over those that are no fields."""
        values = {name: fields[name] for name in fields.keys() & cls.__dataclass_fields__}
        values["datasets"] = tuple(fields["datasets"])
        values["suspicious"] = Rectangle(**fields["suspicious"])
        values["high_probability"] = Rectangle(**fields["high_probability"])
        values["coverage"] = {part: _part_coverage(coverage) for part, coverage in fields["coverage"].items()}
        values["sweep"] = tuple(map(_sweep_step, fields["sweep"]))
        if fields["stretch"]:
            values["stretch"] = _outlying_lesion(fields["stretch"])
        return cls(**values)

    @property
    def summary(self) -> str:
        """What was counted and how large the rectangles are, in one line."""
        chosen = f" of {', '.join(self.datasets)}" if self.datasets else ""
        return (
            f"{counted(self.lesions, 'training lesion')} in {counted(self.frames, 'frame')}{chosen}, counted per "
            f"{'volume' if self.per_volume else 'frame'}; suspicious {self.suspicious.extent}, high probability "
            f"{self.high_probability.extent} at T = {self.threshold:g}"
        )


def _part_coverage(fields: dict[str, Any]) -> PartCoverage:
    suspicious = RectangleCoverage(**fields["suspicious"])
    high_probability = RectangleCoverage(**fields["high_probability"])
    return PartCoverage(fields["lesions"], suspicious, high_probability)


def _sweep_step(fields: dict[str, Any]) -> SweepStep:
    val = RectangleCoverage(**fields["val"]) if fields["val"] else None
    return SweepStep(fields["threshold"], Rectangle(**fields["rectangle"]), val)


def _outlying_lesion(fields: dict[str, Any]) -> OutlyingLesion:
    return OutlyingLesion(fields["lesion"], fields["sample_id"], Rectangle(**fields["without"]))

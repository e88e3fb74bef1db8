"""What a prior's JSON file says. The fields' names are its keys."""

from dataclasses import dataclass
from typing import Any

from busdata.priors.rectangle import Rectangle
from busdata.wording import counted


@dataclass(frozen=True)
class Covered:
    """How much of a part's lesions a rectangle holds."""

    whole: float  # the share of the lesions that lie wholly inside
    pixels: float  # the share of a lesion's pixels that lie inside, as a mean over the lesions


@dataclass(frozen=True)
class Coverage:
    lesions: int
    suspicious: Covered
    high_probability: Covered


@dataclass(frozen=True)
class Step:
    """The high-probability rectangle at one threshold of the sweep."""

    threshold: float
    rectangle: Rectangle
    val: Covered | None


@dataclass(frozen=True)
class Stretch:
    """The training lesion without which the suspicious rectangle would be smallest."""

    lesion: str  # its still, video or volume
    sample_id: str  # the frame in which it reaches furthest
    without: Rectangle


@dataclass(frozen=True)
class Prior:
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
    coverage: dict[str, Coverage]  # by part, for those that were measured and have a lesion
    sweep: tuple[Step, ...]
    stretch: Stretch | None
    inputs: dict[str, str]  # by part, the digest of the rows that were read
    automatic: bool = False  # training made it, as none was there

    @classmethod
    def of(cls, fields: dict[str, Any]) -> "Prior":
        """The inverse of `dataclasses.asdict`."""
        nested: dict[str, Any] = {
            "datasets": tuple(fields["datasets"]),
            "suspicious": Rectangle(**fields["suspicious"]),
            "high_probability": Rectangle(**fields["high_probability"]),
            "coverage": {
                part: Coverage(one["lesions"], Covered(**one["suspicious"]), Covered(**one["high_probability"]))
                for part, one in fields["coverage"].items()
            },
            "sweep": tuple(
                Step(one["threshold"], Rectangle(**one["rectangle"]), one["val"] and Covered(**one["val"]))
                for one in fields["sweep"]
            ),
            "stretch": (one := fields["stretch"]) and Stretch(**one | {"without": Rectangle(**one["without"])}),
        }
        return cls(**{name: fields[name] for name in fields.keys() & cls.__dataclass_fields__} | nested)

    @property
    def summary(self) -> str:
        chosen = f" of {', '.join(self.datasets)}" if self.datasets else ""
        return (
            f"{counted(self.lesions, 'training lesion')} in {counted(self.frames, 'frame')}{chosen}, counted per "
            f"{'volume' if self.per_volume else 'frame'}; suspicious {self.suspicious.extent}, high probability "
            f"{self.high_probability.extent} at T = {self.threshold:g}"
        )

"""What `train` returns. It needs no torch."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Estimate:
    """What a dry run expects the training to need."""

    steps: int
    hours: float  # of training and validation, beside decoding and compiling
    disk_bytes: int  # still to be written
    memory_bytes: int  # of each process, on its device


@dataclass(frozen=True)
class Trained:
    """One finished run."""

    folder: Path
    fold: int | None
    dice: float  # on the validation part, of the best checkpoint
    epoch: int  # of that checkpoint, from 1
    steps: int
    resumed_at: int  # steps that had been taken before this call
    seconds: float


@dataclass(frozen=True)
class Training:
    """The runs of one call: a split's, or those of its folds."""

    folder: Path  # the run, or the folder of its folds
    device: str
    counts: dict[str, dict[str, int]]  # by dataset, as in run.json; of the first fold
    notes: tuple[str, ...]
    runs: tuple[Trained, ...]  # one for each fold; none in a dry run
    estimate: Estimate | None  # in a dry run

    def __fspath__(self) -> str:
        """It stands for its folder wherever a run is wanted."""
        return str(self.folder)

"""A run folder: what was trained on what, its checkpoints and its curves. Reading it needs no torch."""

import re
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from busdata.errors import BusdataError
from busdata.store.atomic import write_whole
from busdata.store.sealed import DAMAGE, seal, unseal

KIND = "run"
CARD = "run.json"
# These settings suit a run to its machine, and may change when it resumes.
OF_THE_MACHINE = {"device", "precision", "compile", "micro_batch", "checkpoint_minutes"}


@dataclass(frozen=True)
class Card:
    """What run.json says. The fields' names are its keys."""

    model: str
    preset: str
    settings: dict[str, Any]  # all of them, the seed among them
    changes: dict[str, Any]  # those that differ from the preset
    split: str
    fold: int | None
    datasets: list[str]  # as they were chosen; empty for all
    counts: dict[str, dict[str, int]]  # by dataset, the samples that train on a `mask` or a `box`, `val` and `unused`
    inputs: dict[str, str]  # the digests of the `split`, the `train` and `val` rows, and the `frames` of their series
    facts: dict[str, Any]  # the model's own: its prior, or its pretrained weights and their licences
    parameters: int
    versions: dict[str, str]
    hardware: dict[str, Any]  # on which it began
    axes: list[str | None] = field(default_factory=list)  # the --axes of its datasets with series; None is the default
    result: dict[str, Any] | None = None  # once it has finished: the best `dice`, its `epoch`, `steps` and `seconds`

    @property
    def effective(self) -> dict[str, Any]:
        """The settings, with the threshold that the prior had where they left it open."""
        return self.settings | ({"threshold": self.facts["prior"]["threshold"]} if "prior" in self.facts else {})


@dataclass(frozen=True)
class Run:
    folder: Path

    @property
    def best(self) -> Path:
        return self.folder / "best.safetensors"

    @property
    def last(self) -> Path:
        return self.folder / "last.safetensors"

    @property
    def exists(self) -> bool:
        return (self.folder / CARD).is_file()

    @cached_property
    def card(self) -> Card:
        path = self.folder / CARD
        if not self.exists:
            raise BusdataError(f"{self.folder} is no run: it holds no {CARD}. Name a folder that busdata train wrote.")
        try:
            fields = unseal(path, KIND)
            return Card(**{name: fields[name] for name in fields.keys() & Card.__dataclass_fields__})
        except DAMAGE as error:
            raise BusdataError(f"{path} is damaged or was edited. Restore it from a backup, or train again.") from error

    def write(self, card: Card) -> None:
        write_whole(self.folder / CARD, seal(KIND, vars(card)))

    @property
    def caveats(self) -> tuple[str, ...]:
        note = f"{self.folder} has not finished training, so this is its best checkpoint so far."
        return () if self.card.result else (note,)

    def of_fold(self, fold: int | None) -> "Run":
        return self if fold is None else Run(self.folder / f"fold-{fold}")


def require_checkpoint(path: Path) -> None:
    if not path.exists():
        raise BusdataError(
            f"{path} is missing. If the run has yet to validate, train it further. "
            "Otherwise restore the file, or train into a new folder."
        )


def find_runs(folder: Path) -> list[Run]:
    """The run in `folder`, or the folds of a cross-validation in their order."""
    run = Run(folder.expanduser())
    names = (re.fullmatch("fold-([0-9]+)", path.parent.name) for path in run.folder.glob(f"*/{CARD}"))
    folds = sorted(int(name[1]) for name in names if name)
    return [run] if run.exists or not folds else [run.of_fold(fold) for fold in folds]


def checked_runs(folder: Path) -> list[Run]:
    """As `find_runs`, but it refuses a wrong folder, before the slow parts."""
    runs = find_runs(folder)
    if not runs[0].exists:
        raise BusdataError(
            f"{folder} is no run. Name a folder that busdata train wrote; "
            "or, if it holds predicted masks, give it with --predictions, and their --split."
        )
    folds = {run.card.fold for run in runs}
    if len(folds) < len(runs) or (len(runs) > 1 and None in folds) or len({run.card.split for run in runs}) > 1:
        raise BusdataError(f"The runs in {folder} are not the folds of one split. Name one of them.")
    return runs

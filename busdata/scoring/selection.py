"""The samples that a choice stands for, and those of them that have a truth to be scored against."""

from collections.abc import Sequence
from dataclasses import dataclass
from os import fspath
from pathlib import Path

import pandas as pd

from busdata.arguments import Paths, StrPath, as_names, as_paths
from busdata.errors import BusdataError
from busdata.findings import CHECKS
from busdata.splits.doubts import Command
from busdata.splits.resolve import find_split
from busdata.splits.split import Resolved, Split, choose_rounds
from busdata.store.folder import Store
from busdata.store.schemas import SAMPLES, SPLIT
from busdata.store.tables import Table, tally
from busdata.wording import counted, counts
from busdata.workspace import Workspace

ALL = "all"
PARTS = ("test", "val", "train", ALL)
WITHOUT_MASK = {"none": "unannotated", "box": "box-only"}


@dataclass(frozen=True)
class Choice:
    """Which samples to score."""

    store: Store
    split: Sequence[StrPath]  # a name or paths; empty for none
    part: str | None
    datasets: Sequence[str]
    round: str | None
    command: Command  # that chose them

    @classmethod
    def of(
        cls,
        manifests: StrPath,
        split: Paths | None,
        part: str | None,
        datasets: Sequence[str],
        round: str | None,
        command: Command | None = None,
    ) -> "Choice":
        if part not in (None, *PARTS):
            raise BusdataError(f"There is no part '{part}'. Choose from {', '.join(PARTS)}.")
        given, command = [] if split is None else as_paths(split), command or Command()
        if command.columns and not given:
            raise BusdataError("--column describes the table of a split. Give that with --split, or omit it.")
        return cls(Store(Path(manifests)), given, part, as_names(datasets), round, command)

    @property
    def title(self) -> str:
        return " ".join(fspath(path) for path in self.split)


@dataclass(frozen=True)
class Turn:
    """The samples that one model scores, and those on which the split has it train and validate."""

    fold: int | None
    scored: list[str]
    train: list[str]
    val: list[str]


def resolve(choice: Choice, workspace: Workspace) -> Resolved:
    """The chosen split as `busdata leaks` reads it, which may leak; or else one that lists no sample."""
    if choice.split:
        return workspace.resolve(
            find_split(workspace.store, choice.split, (), choice.command), choice.datasets, choice.round
        )
    workspace.store.choose_datasets(choice.datasets)
    nothing = Split("", Table.of(SPLIT, []).rows)
    return Resolved(choose_rounds([nothing], choice.round), workspace.samples()[list(SAMPLES.columns)])


def default_part(choice: Choice, split: Resolved) -> str:
    """The test part if there is one. Chosen datasets that all lie outside the split are taken whole."""
    rows = pd.concat([one.rows for one in split.rounds])
    if choice.datasets and set(choice.datasets) <= _outside(split):
        return ALL
    return choice.part or ("test" if (rows["part"] == "test").any() else "val")


def turns(choice: Choice, split: Resolved, part: str) -> list[Turn]:
    """One for each round; and for each fold, if the folds are what is scored."""
    samples = split.samples
    chosen = samples[samples["dataset"].isin(choice.datasets)] if choice.datasets else samples
    whole = chosen if part == ALL else chosen[chosen["dataset"].isin(_outside(split) & set(choice.datasets))]
    found = []
    for turn in (turn for one in split.rounds for turn in _of_round(one, part)):
        scored = [one for one in turn.scored if not choice.datasets or one.partition("/")[0] in choice.datasets]
        found.append(Turn(turn.fold, sorted({*scored, *whole["sample_id"].tolist()}), turn.train, turn.val))
    _require_samples(choice, part, {one.partition("/")[0] for turn in found for one in turn.scored})
    return found


def require_present(split: Resolved, ids: set[str]) -> None:
    if gone := ids - set(split.samples["sample_id"].tolist()):
        raise BusdataError(
            f"The split {split.name} needs {counted(len(gone), 'sample')} that the workspace lacks, such as "
            f"{min(gone)}. Restore the files, or make a new split."
        )


def usable(samples: pd.DataFrame, errors: pd.DataFrame, ids: set[str]) -> tuple[set[str], dict[str, int]]:
    """Those of `ids` that can be scored, and the number of the others by cause. No mask does not mean no lesion."""
    rows = samples[samples["sample_id"].isin(ids)]
    errors = errors.drop_duplicates("sample_id").set_index("sample_id")
    faults = rows["sample_id"].map({one: CHECKS[check].title.lower() for one, check in errors["check"].items()})
    causes = faults.astype("str").fillna(rows["supervision"].map(WITHOUT_MASK).astype("str"))
    if causes.notna().all():
        found = counts(tally(causes))
        raise BusdataError(f"No chosen sample has a mask to score against ({found}). Choose another part or dataset.")
    return set(rows["sample_id"][causes.isna()].tolist()), tally(causes)


def _outside(split: Resolved) -> set[str]:
    """The datasets with no sample in any part."""
    rows = pd.concat([one.rows for one in split.rounds])
    inside = {one.partition("/")[0] for one in rows["sample_id"][rows["part"] != "excluded"].tolist()}
    return set(split.samples["dataset"].unique()) - inside


def _of_round(split: Split, part: str) -> list[Turn]:
    if part != "val" or not split.folds:
        parts = {name: _ids(rows) for name, rows in split.parts().items()}
        return [Turn(None, parts.get(part, []), parts["train"], parts["val"])]
    held = {fold: _ids(split.fold_rows(fold)) for fold in split.folds}
    return [Turn(fold, own, _ids(split.parts(fold)["train"]), own) for fold, own in held.items()]


def _ids(rows: pd.DataFrame) -> list[str]:
    return sorted(set(rows["sample_id"].tolist()))


def _require_samples(choice: Choice, part: str, datasets: set[str]) -> None:
    if not datasets or set(choice.datasets) - datasets:
        of = "".join(f" of {name}" for name in sorted(set(choice.datasets) - datasets)[:1])
        raise BusdataError(
            f"The {part} part of {choice.title} has no sample{of}. Choose another --part, or all for whole datasets."
        )

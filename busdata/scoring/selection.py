"""The samples that a choice stands for, and those of them that have a truth to be scored against."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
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
        given = [] if split is None else as_paths(split)
        command = command or Command()
        if command.columns and not given:
            raise BusdataError("--column describes the table of a split. Give that with --split, or omit it.")
        return cls(Store(Path(manifests)), given, part, as_names(datasets), round, command)

    @property
    def title(self) -> str:
        return " ".join(fspath(path) for path in self.split)


@dataclass(frozen=True)
class ModelParts:
    """The samples that one model scores, and those on which the split has it train and validate."""

    fold: int | None
    scored: list[str]
    train: list[str]
    val: list[str]


def resolve(choice: Choice, workspace: Workspace) -> Resolved:
    """Read the chosen split as `busdata leaks` does, which may leak; or else make one that lists no sample."""
    if choice.split:
        split = find_split(workspace.store, choice.split, (), choice.command)
        return workspace.resolve(split, choice.datasets, choice.round)
    workspace.store.choose_datasets(choice.datasets)
    nothing = Split("", Table.of(SPLIT, []).rows)
    return Resolved(choose_rounds([nothing], choice.round), workspace.samples()[list(SAMPLES.columns)])


def default_part(choice: Choice, split: Resolved) -> str:
    """Choose the part to score: test, if there is one. Datasets that all lie outside the split are taken whole."""
    rows = pd.concat([one.rows for one in split.rounds])
    if choice.datasets and set(choice.datasets) <= _outside(split):
        return ALL
    return choice.part or ("test" if (rows["part"] == "test").any() else "val")


def model_parts(choice: Choice, split: Resolved, part: str) -> list[ModelParts]:
    """List the samples of each model: one for each round, and for each fold if the folds are what is scored."""
    whole = split.samples
    if choice.datasets:
        whole = whole[whole["dataset"].isin(choice.datasets)]
    if part != ALL:
        whole = whole[whole["dataset"].isin(_outside(split) & set(choice.datasets))]
    models = []
    scored_datasets: set[str] = set()
    for one in split.rounds:
        for model in _of_round(one, part):
            scored = {sample for sample in model.scored if not choice.datasets or _dataset(sample) in choice.datasets}
            scored.update(whole["sample_id"].tolist())
            scored_datasets.update(map(_dataset, scored))
            models.append(replace(model, scored=sorted(scored)))
    _require_samples(choice, part, scored_datasets)
    return models


def _dataset(sample: str) -> str:
    return sample.partition("/")[0]


def require_present(split: Resolved, ids: set[str]) -> None:
    """Refuse a split that needs samples which the workspace lacks."""
    gone = ids - set(split.samples["sample_id"].tolist())
    if gone:
        raise BusdataError(
            f"The split {split.name} needs {counted(len(gone), 'sample')} that the workspace lacks, such as "
            f"{min(gone)}. Restore the files, or make a new split."
        )


def usable(samples: pd.DataFrame, errors: pd.DataFrame, ids: set[str]) -> tuple[set[str], dict[str, int]]:
    """Find those of `ids` that can be scored, and count the others by cause. No mask does not mean no lesion."""
    rows = samples[samples["sample_id"].isin(ids)]
    errors = errors.drop_duplicates("sample_id").set_index("sample_id")
    faults = rows["sample_id"].map({one: CHECKS[check].title.lower() for one, check in errors["check"].items()})
    causes = faults.astype("str").fillna(rows["supervision"].map(WITHOUT_MASK).astype("str"))
    if causes.notna().all():
        found = counts(tally(causes))
        raise BusdataError(f"No chosen sample has a mask to score against ({found}). Choose another part or dataset.")
    return set(rows["sample_id"][causes.isna()].tolist()), tally(causes)


def _outside(split: Resolved) -> set[str]:
    """Find the datasets that have no sample in any part."""
    rows = pd.concat([one.rows for one in split.rounds])
    inside = set(map(_dataset, rows["sample_id"][rows["part"] != "excluded"].tolist()))
    return set(split.samples["dataset"].unique()) - inside


def _of_round(split: Split, part: str) -> list[ModelParts]:
    if part != "val" or not split.folds:
        parts = {name: _ids(rows) for name, rows in split.parts().items()}
        return [ModelParts(None, parts.get(part, []), parts["train"], parts["val"])]
    held = {fold: _ids(split.fold_rows(fold)) for fold in split.folds}
    return [ModelParts(fold, own, _ids(split.parts(fold)["train"]), own) for fold, own in held.items()]


def _ids(rows: pd.DataFrame) -> list[str]:
    return sorted(set(rows["sample_id"].tolist()))


def _require_samples(choice: Choice, part: str, datasets: set[str]) -> None:
    """Refuse a choice that scores no sample, or none of a chosen dataset."""
    lacking = set(choice.datasets) - datasets
    if lacking or not datasets:
        of = f" of {min(lacking)}" if lacking else ""
        raise BusdataError(
            f"The {part} part of {choice.title} has no sample{of}. Choose another --part, or all for whole datasets."
        )

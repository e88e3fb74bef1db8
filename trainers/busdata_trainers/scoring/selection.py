"""The samples that a choice stands for, and those of them that have a truth to be scored against."""

from dataclasses import dataclass

import pandas as pd

from busdata.api.ingest import tally
from busdata.checks.samples import errors_by_sample
from busdata.errors import BusdataError
from busdata.findings import CHECKS
from busdata.splits.external.rounds import Round
from busdata.wording import counted, counts
from busdata_trainers.scoring.placing import ALL, Choice, Placing

WITHOUT_MASK = {"none": "unannotated", "box": "box-only"}


@dataclass(frozen=True)
class Turn:
    """The samples that one model scores, and those on which the split has it train and validate."""

    fold: int | None
    scored: list[str]
    train: list[str]
    val: list[str]


def default_part(choice: Choice, placing: Placing) -> str:
    """The test part if there is one. Chosen datasets that all lie outside the split are taken whole."""
    rows = pd.concat([one.rows for one in placing.rounds])
    if choice.datasets and set(choice.datasets) <= _outside(placing):
        return ALL
    return choice.part or ("test" if (rows["part"] == "test").any() else "val")


def turns(choice: Choice, placing: Placing, part: str) -> list[Turn]:
    """One for each round; and for each fold, if the folds are what is scored."""
    samples = placing.links.samples
    chosen = samples[samples["dataset"].isin(choice.datasets)] if choice.datasets else samples
    whole = chosen if part == ALL else chosen[chosen["dataset"].isin(_outside(placing) & set(choice.datasets))]
    found = []
    for turn in (turn for one in placing.rounds for turn in _of_round(one, part)):
        scored = [one for one in turn.scored if not choice.datasets or one.partition("/")[0] in choice.datasets]
        found.append(Turn(turn.fold, sorted({*scored, *whole["sample_id"].tolist()}), turn.train, turn.val))
    _require_samples(choice, part, {one.partition("/")[0] for turn in found for one in turn.scored})
    return found


def require_present(choice: Choice, placing: Placing, ids: set[str]) -> None:
    if gone := ids - set(placing.links.samples["sample_id"].tolist()):
        raise BusdataError(
            f"The split {choice.title} needs {counted(len(gone), 'sample')} that the workspace lacks, such as "
            f"{min(gone)}. Restore the files, or make a new split."
        )


def usable(placing: Placing, ids: set[str]) -> tuple[set[str], dict[str, int]]:
    """Those of `ids` that can be scored, and the number of the others by cause. No mask does not mean no lesion."""
    samples = placing.links.samples
    rows = samples[samples["sample_id"].isin(ids)]
    errors = errors_by_sample(samples, placing.audit.findings).drop_duplicates("sample_id").set_index("sample_id")
    faults = rows["sample_id"].map({one: CHECKS[check].title.lower() for one, check in errors["check"].items()})
    causes = faults.astype("str").fillna(rows["supervision"].map(WITHOUT_MASK).astype("str"))
    if causes.notna().all():
        found = counts(tally(causes))
        raise BusdataError(f"No chosen sample has a mask to score against ({found}). Choose another part or dataset.")
    return set(rows["sample_id"][causes.isna()].tolist()), tally(causes)


def _outside(placing: Placing) -> set[str]:
    """The datasets with no sample in any part."""
    rows = pd.concat([one.rows for one in placing.rounds])
    inside = {one.partition("/")[0] for one in rows["sample_id"][rows["part"] != "excluded"].tolist()}
    return {reading.dataset.name for reading in placing.readings} - inside


def _of_round(one: Round, part: str) -> list[Turn]:
    def ids(chosen: "pd.Series[bool]") -> list[str]:
        return sorted(set(one.rows["sample_id"][chosen].tolist()))

    parts, folds = one.rows["part"], one.rows["fold"]
    if part != "val" or folds.isna().all():
        return [Turn(None, ids(parts == part), ids(parts == "train"), ids(parts == "val"))]
    own = {int(fold): folds.isin([fold]) for fold in sorted(folds.dropna().unique())}
    return [Turn(fold, ids(held), ids((parts == "train") & ~held), ids(held)) for fold, held in own.items()]


def _require_samples(choice: Choice, part: str, datasets: set[str]) -> None:
    if not datasets or set(choice.datasets) - datasets:
        of = "".join(f" of {name}" for name in sorted(set(choice.datasets) - datasets)[:1])
        raise BusdataError(
            f"The {part} part of {choice.title} has no sample{of}. Choose another --part, or all for whole datasets."
        )

"""Which samples may go where, before any are dealt."""

from dataclasses import dataclass, replace
from typing import Literal, Self, get_args

from busdata.errors import BusdataError
from busdata.splits.assignment import EXCLUDED, TEST, TRAIN, UNCHOSEN, Draft, Flags
from busdata.splits.reasons import LINKED, NOT_CHOSEN

Conflicts = Literal["exclude", "keep"]

KEPT = "Kept to training"  # begins the reason of every sample that trains by rule, and so counts in no share


@dataclass(frozen=True)
class Rules:
    datasets: tuple[str, ...] = ()  # all, if none
    holdout: tuple[str, ...] = ()
    train_only: tuple[str, ...] = ()
    boxes_train_only: bool = False
    organ: str | None = None  # other organs are kept to training
    dedupe: bool = False
    conflicts: Conflicts = "exclude"  # what becomes of copies whose labels differ

    def __post_init__(self) -> None:
        for name in ("datasets", "holdout", "train_only"):
            object.__setattr__(self, name, tuple(sorted(set(getattr(self, name)))))
        if both := set(self.holdout) & set(self.train_only):
            raise BusdataError(f"{min(both)} cannot be both --holdout and --train-only. Choose one.")
        if self.conflicts not in get_args(Conflicts):
            raise BusdataError(f"There is no policy '{self.conflicts}' for conflicting labels. Choose exclude or keep.")
        if self.conflicts == "keep" and not self.dedupe:
            raise BusdataError("--conflicts says which copies --dedupe keeps. Add --dedupe, or omit it.")

    def renamed(self, names: dict[str, str]) -> Self:
        """For a workspace that knows the datasets by other `names`."""

        def here(datasets: tuple[str, ...]) -> tuple[str, ...]:
            return tuple(names.get(dataset, dataset) for dataset in datasets)

        holdout = here(self.holdout)
        train_only = tuple(set(here(self.train_only)) - set(holdout))
        return replace(self, datasets=here(self.datasets), holdout=holdout, train_only=train_only)


def exclude_unchosen(draft: Draft, rules: Rules) -> None:
    if rules.datasets:
        chosen = draft.having("dataset", *rules.datasets, *rules.holdout, *rules.train_only)
        draft.exclude(~chosen, UNCHOSEN, f"{NOT_CHOSEN}.")
        draft.count_as(~chosen, UNCHOSEN)  # their errors are no concern of this split


def shield_holdout(draft: Draft, rules: Rules) -> None:
    """Exclude what is linked to a held-out dataset, even to a sample that is excluded and may yet be repaired."""
    held = draft.having("dataset", *rules.holdout)
    for dataset in rules.holdout:
        linked = draft.linked_to(draft.having("dataset", dataset)) & ~held
        reason = f"{LINKED} the held-out dataset {dataset} by a duplicate, a patient or a series."
        draft.exclude(linked, "linked to held-out data", reason)
    for cause, chosen in training_only(draft, rules).items():
        draft.exclude(chosen & held, "unable to train", f"It may only train, as {cause}, but its dataset is held out.")


def hold_out(draft: Draft, rules: Rules) -> None:
    draft.settle(draft.having("dataset", *rules.holdout), TEST)
    for dataset in rules.holdout:
        own = draft.having("dataset", dataset)
        if own.any() and not (draft.place[own] == TEST).any():
            raise BusdataError(
                f"{dataset} cannot be held out, since all its images are excluded. For one: {draft.reason[own][0]} "
                "Change that, or hold out another dataset."
            )


def keep_to_training(draft: Draft, rules: Rules) -> None:
    """A sample that may only train takes its group along, so that nothing is lost and nothing leaks."""
    kept = {cause: chosen & (draft.place != EXCLUDED) for cause, chosen in training_only(draft, rules).items()}
    for cause, chosen in kept.items():
        draft.settle(chosen, TRAIN, f"{KEPT}, as {cause}.")
    for chosen in kept.values():
        draft.settle(draft.linked_to(chosen), TRAIN, f"{KEPT}, as it is linked to an image that may only train.")


def training_only(draft: Draft, rules: Rules) -> dict[str, Flags]:
    """The samples that may only train, by cause. An unknown organ is not another organ."""
    found = {}
    if rules.train_only:
        found["its dataset is for training only"] = draft.having("dataset", *rules.train_only)
    if rules.organ:
        known = draft.samples["organ"].notna().to_numpy()
        found[f"its organ is not {rules.organ}"] = known & ~draft.having("organ", rules.organ)
    if rules.boxes_train_only:
        found["it has boxes and no mask"] = draft.having("supervision", "box")
    return found

"""Dealing the open samples: whole groups only, stratified by dataset and label."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from busdata.arrays import Integers
from busdata.errors import BusdataError
from busdata.splits.assignment import EXCLUDED, KEPT, OPEN, TRAIN, UNCHOSEN, Assignment, Flags, codes, distinct
from busdata.splits.goal import Quota
from busdata.splits.request import Request
from busdata.splits.search import MOVABLE, Placement
from busdata.wording import counts

GROSS_FACTOR = 2  # a part with under half or over twice its share is not the part that was asked for
GROSS_MISS = 0.05  # unless all parts are this close, as when each fold is one patient
RARE = 0.2  # an annotation that fewer of the groups have is the exception in its data
ALL = "images"  # what is counted where annotations make no difference


@dataclass(frozen=True)
class Counted:
    """The samples of which each part is to get its share."""

    noun: str  # such as "images with masks"
    flags: Flags
    anywhere: Flags  # the samples of that description, also in the parts that a rule filled
    groups: int
    rare: bool  # then they are no reason to refuse a split

    def too_few_for(self, request: Request) -> bool:
        """Whether they are passed over, as a few stray masks in unannotated data are."""
        return self.rare and self.groups < len(request.targets)


def stratify(assignment: Assignment, request: Request) -> None:
    """Settle every open sample. Those that the request's parts already hold count towards their shares.

    The groups with masks are placed first, by their masks alone. Those with boxes follow, and then all the others.
    """
    places = [target.place for target in request.targets]
    shared = assignment.open | (np.isin(assignment.place, places) & ~kept_to_training(assignment))
    anew = bool(assignment.open[shared].all())
    best, *others = (counted for counted in by_annotation(assignment, shared) if not counted.too_few_for(request))
    if anew:
        _require_enough(assignment, best, request)
    bulky = _bulky_groups(assignment, shared, best.flags, request)
    _place(assignment, best, bulky, request, refuse=anew and not best.rare)
    assignment.put(bulky[assignment.group], TRAIN)
    for counted in others:
        _place(assignment, counted, bulky, request, refuse=False)


def by_annotation(assignment: Assignment, shared: Flags) -> list[Counted]:
    """Ever wider sets of the `shared` samples: those with masks, those with masks or boxes, and all of them.

    A set is left out if it is empty, or no different from another.
    """
    all_groups = distinct(assignment.group[shared])

    def described(noun: str, anywhere: Flags) -> Counted:
        groups = distinct(assignment.group[shared & anywhere])
        return Counted(noun, shared & anywhere, anywhere, groups, rare=groups < RARE * all_groups)

    masks, boxes = assignment.having("supervision", "mask"), assignment.having("supervision", "box")
    sets = []
    if masks[shared].any() and not masks[shared].all():
        sets.append(described("images with masks", masks))
    if boxes[shared].any() and not (masks | boxes)[shared].all():
        sets.append(described("images with annotations", masks | boxes))
    return [*sets, described(ALL, np.ones_like(shared))]


def group_quota(assignment: Assignment, counted: Counted, request: Request) -> Quota | None:
    """How many of the counted samples' groups each part is due. There is no quota without any patient or series."""
    known = assignment.samples["patient_id"].notna() | assignment.samples["series_id"].notna()
    if not known[counted.flags].any():
        return None
    shares = np.array([target.share for target in request.targets])
    return Quota.of(shares, counted.groups)


def _bulky_groups(assignment: Assignment, shared: Flags, counted: Flags, request: Request) -> Flags:
    """For each group, whether it is better kept in training, as its uncounted samples alone would fill another part."""
    uncounted = np.bincount(assignment.group, shared & ~counted)
    largest = max(request.targets, key=lambda target: target.share)
    if largest.place != TRAIN:
        return np.zeros(len(uncounted), bool)
    smallest_share = min(target.share for target in request.targets)
    return np.asarray(uncounted > smallest_share * shared.sum())


def _place(assignment: Assignment, counted: Counted, bulky: Flags, request: Request, refuse: bool) -> None:
    """Settle the groups that have an open sample among the counted. With `refuse`, a gross miss is an error."""
    if not assignment.open[counted.flags].any():
        return
    places = np.array([target.place for target in request.targets])
    shares = np.array([target.share for target in request.targets])
    samples = assignment.samples[["dataset", "label"]][counted.flags]
    group, numbers = pd.factorize(assignment.group[counted.flags])
    fixed = np.full(len(numbers), MOVABLE)
    for part, place in enumerate(places):
        fixed[group[assignment.place[counted.flags] == place]] = part

    dataset, label = codes(samples["dataset"]), codes(samples["label"])
    placement = Placement(group, dataset, label, shares, request.seed, fixed, bulky[numbers])
    parts = closest = placement.by_samples()
    quota = group_quota(assignment, counted, request)
    if quota and quota.excess(np.bincount(parts, minlength=len(places))).any():
        parts = placement.within(quota, start=closest)
    if refuse and not _outweighed_by_a_series(assignment, counted.flags, group, parts):
        _require_close(closest[group], group, assignment, counted, request)

    place_of_group = np.full(len(bulky), OPEN)
    place_of_group[numbers] = places[parts]
    assignment.put(place_of_group[assignment.group] != OPEN, place_of_group[assignment.group])


def _outweighed_by_a_series(assignment: Assignment, counted: Flags, group: Integers, parts: Integers) -> bool:
    """Whether each part has several groups, and the largest holds a video or volume, whose length is no obstacle."""
    in_series = assignment.samples["series_id"].notna().to_numpy()[counted]
    in_largest = group == np.bincount(group).argmax()
    return bool(in_series[in_largest].any() and np.bincount(parts).min() > 1)


def kept_to_training(assignment: Assignment) -> Flags:
    kept = (assignment.place == TRAIN) & pd.notna(assignment.reason)
    kept[kept] = [reason.startswith(KEPT) for reason in assignment.reason[kept].tolist()]
    return np.asarray(kept)


def _require_enough(assignment: Assignment, counted: Counted, request: Request) -> None:
    count, needed = counted.groups, len(request.targets)
    if count >= needed:
        return
    kept = int(kept_to_training(assignment).sum())
    if kept and request.ratios[0] == 1 and not request.folds:
        return
    if kept:
        of_what = "" if counted.noun == ALL else f" of {counted.noun}"
        raise BusdataError(
            f"Cannot split into {request}: {kept:,} images may only train or are linked to one that does, which "
            f"leaves {count:,} of the {needed:,} groups{of_what} that it takes. Keep less to training, or add data."
        )
    if not count:
        reasons = assignment.reason[(assignment.place == EXCLUDED) & (assignment.cause != UNCHOSEN)]
        example = f" For one: {reasons[0]}" if len(reasons) else ""
        excluded = f"excluded: {counts(assignment.exclusions)}" if assignment.exclusions else "0 excluded"
        raise BusdataError(
            f"There is no usable image to train on ({excluded}).{example} "
            "Ingest a dataset that is not held out, or fix the errors that busdata audit lists."
        )
    raise BusdataError(
        f"Cannot split into {request}: that takes {needed:,} groups, and the {counted.flags.sum():,} usable "
        f"{counted.noun} form only {count:,}. Duplicates and the images of one patient or series stay together. "
        f"{_way_out(count)}"
    )


def _require_close(
    chosen: Integers, group: Integers, assignment: Assignment, counted: Counted, request: Request
) -> None:
    targets = request.targets
    wanted = np.array([target.share for target in targets])
    held = np.bincount(chosen, minlength=len(targets))
    shares = held / len(chosen)
    factors = np.maximum(shares / wanted, wanted / shares)
    if factors.max() <= GROSS_FACTOR or abs(shares - wanted).max() <= GROSS_MISS:
        return
    worst, sizes = int(factors.argmax()), np.bincount(group)
    member = assignment.samples["sample_id"][counted.flags][group == sizes.argmax()].iloc[0]
    raise BusdataError(
        f"Cannot split into {request}: {targets[worst].name} would hold {held[worst]:,} of {len(group):,} "
        f"{counted.noun} ({shares[worst]:.1%}, not {wanted[worst]:.1%}). They form {len(sizes):,} groups that must "
        f"stay whole, and the largest, with {member}, holds {sizes.max():,} ({sizes.max() / len(group):.1%}). "
        f"{_way_out(len(sizes))}"
    )


def _way_out(groups: int) -> str:
    other = "ask for fewer parts or other ratios, " if groups > 1 else ""
    return f"Add data, {other}or check the patient ids and the groups in report.html."

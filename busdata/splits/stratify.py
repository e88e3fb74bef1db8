"""Divide the open samples among the parts: whole groups only, stratified by dataset and label."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from busdata.arrays import Integers
from busdata.errors import BusdataError
from busdata.splits.assignment import OPEN, TRAIN, UNCHOSEN, Assignment, Flags, codes, distinct
from busdata.splits.goal import Quota
from busdata.splits.request import Request
from busdata.splits.search import MOVABLE, Search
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
    """Give every open sample a part. Those that the request's parts already hold count towards their shares.

    The groups with masks are placed first, by their masks alone. Those with boxes follow, and then all the others.
    """
    shared = assignment.open | in_shares(assignment, request)
    is_new = bool(assignment.open[shared].all())
    best, *others = [counted for counted in by_annotation(assignment, shared) if not counted.too_few_for(request)]
    if is_new:
        _require_enough_groups(assignment, best, request)
    bulky = _bulky_groups(assignment, shared, best.flags, request)
    _place(assignment, best, bulky, request, refuse=is_new and not best.rare)
    assignment.put(bulky[assignment.group], TRAIN)
    for counted in others:
        _place(assignment, counted, bulky, request, refuse=False)


def in_shares(assignment: Assignment, request: Request) -> Flags:
    """The samples in the request's parts, apart from those that a rule keeps to training."""
    return np.isin(assignment.place, request.places) & ~assignment.kept_to_training


def by_annotation(assignment: Assignment, shared: Flags) -> list[Counted]:
    """Ever wider sets of the `shared` samples: those with masks, those with masks or boxes, and all of them.

    A set is left out if it is empty, or no different from another.
    """
    all_groups = distinct(assignment.group[shared])

    def described(noun: str, anywhere: Flags) -> Counted:
        groups = distinct(assignment.group[shared & anywhere])
        return Counted(noun, shared & anywhere, anywhere, groups, rare=groups < RARE * all_groups)

    masks = assignment.having("supervision", "mask")
    boxes = assignment.having("supervision", "box")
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
    return Quota.of(request.shares, counted.groups)


def _bulky_groups(assignment: Assignment, shared: Flags, counted: Flags, request: Request) -> Flags:
    """For each group, whether it is better kept in training, as its uncounted samples alone would fill another part."""
    uncounted = np.bincount(assignment.group, shared & ~counted)
    largest_part = request.places[request.shares.argmax()]
    if largest_part != TRAIN:
        return np.zeros(len(uncounted), bool)
    return np.asarray(uncounted > request.shares.min() * shared.sum())


def _place(assignment: Assignment, counted: Counted, bulky: Flags, request: Request, refuse: bool) -> None:
    """Place the groups that have an open sample among the counted. With `refuse`, a gross miss is an error."""
    if not assignment.open[counted.flags].any():
        return
    samples = assignment.samples[["dataset", "label"]][counted.flags]
    group, group_numbers = pd.factorize(assignment.group[counted.flags])
    present_place = assignment.place[counted.flags]
    fixed = np.full(counted.groups, MOVABLE)
    for part, place in enumerate(request.places):
        fixed[group[present_place == place]] = part

    dataset, label = codes(samples["dataset"]), codes(samples["label"])
    search = Search(group, dataset, label, request.shares, request.seed, fixed, bulky[group_numbers])
    parts = closest = search.by_samples()
    quota = group_quota(assignment, counted, request)
    groups_per_part = np.bincount(closest, minlength=len(request.targets))
    if quota and quota.excess(groups_per_part).any():
        parts = search.within(quota, start=closest)
    if refuse and not _outweighed_by_a_series(assignment, counted.flags, group, parts):
        _require_close_sizes(assignment, counted, request, group, closest)

    place_of_group = np.full(len(bulky), OPEN)
    place_of_group[group_numbers] = request.places[parts]
    new_place = place_of_group[assignment.group]
    assignment.put(new_place != OPEN, new_place)


def _outweighed_by_a_series(assignment: Assignment, counted: Flags, group: Integers, parts: Integers) -> bool:
    """Whether each part has several groups, and the largest holds a video or volume, whose length is no obstacle."""
    in_series = assignment.samples["series_id"].notna().to_numpy()[counted]
    in_largest = group == np.bincount(group).argmax()
    return bool(in_series[in_largest].any() and np.bincount(parts).min() > 1)


def _require_enough_groups(assignment: Assignment, counted: Counted, request: Request) -> None:
    """Refuse a request with more parts than there are groups."""
    needed = len(request.targets)
    if counted.groups >= needed:
        return
    kept = int(assignment.kept_to_training.sum())
    only_train = request.ratios[0] == 1 and not request.folds
    if kept and only_train:
        return
    if kept:
        groups = "groups" if counted.noun == ALL else f"groups of {counted.noun}"
        raise BusdataError(
            f"Cannot split into {request}: {kept:,} images may only train or are linked to one that does, which "
            f"leaves {counted.groups:,} of the {needed:,} {groups} that it takes. Keep less to training, or add data."
        )
    if not counted.groups:
        reasons = assignment.reason[assignment.excluded & (assignment.cause != UNCHOSEN)]
        example = f" For one: {reasons[0]}" if len(reasons) else ""
        excluded = f"excluded: {counts(assignment.exclusions)}" if assignment.exclusions else "0 excluded"
        raise BusdataError(
            f"There is no usable image to train on ({excluded}).{example} "
            "Ingest a dataset that is not held out, or fix the errors that busdata audit lists."
        )
    raise BusdataError(
        f"Cannot split into {request}: that takes {needed:,} groups, and the {counted.flags.sum():,} usable "
        f"{counted.noun} form only {counted.groups:,}. Duplicates and the images of one patient or series stay "
        f"together. {_advice(counted.groups)}"
    )


def _require_close_sizes(
    assignment: Assignment, counted: Counted, request: Request, group: Integers, parts: Integers
) -> None:
    """Refuse the groups' `parts` if one's size is grossly off. `group` is that of each counted sample."""
    wanted = request.shares
    held = np.bincount(parts[group], minlength=len(wanted))
    shares = held / len(group)
    factors = np.maximum(shares / wanted, wanted / shares)
    if factors.max() <= GROSS_FACTOR or abs(shares - wanted).max() <= GROSS_MISS:
        return
    worst = int(factors.argmax())
    sizes = np.bincount(group)
    in_largest = assignment.samples["sample_id"][counted.flags][group == sizes.argmax()]
    raise BusdataError(
        f"Cannot split into {request}: {request.targets[worst].name} would hold {held[worst]:,} of {len(group):,} "
        f"{counted.noun} ({shares[worst]:.1%}, not {wanted[worst]:.1%}). They form {len(sizes):,} groups that must "
        f"stay whole, and the largest, with {in_largest.iloc[0]}, holds {sizes.max():,} "
        f"({sizes.max() / len(group):.1%}). {_advice(len(sizes))}"
    )


def _advice(groups: int) -> str:
    other = "ask for fewer parts or other ratios, " if groups > 1 else ""
    return f"Add data, {other}or check the patient ids and the groups in report.html."

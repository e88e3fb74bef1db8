"""Dealing the open samples: whole groups only, stratified by dataset and label."""

import numpy as np

from busdata.arrays import Integers
from busdata.errors import BusdataError
from busdata.splits.assignment import EXCLUDED, OPEN, TRAIN, UNCHOSEN, Draft, Flags, codes
from busdata.splits.request import Request
from busdata.splits.rules import KEPT
from busdata.splits.search import FREE, place
from busdata.wording import counts

GROSS_FACTOR = 2  # a part with under half or over twice its share is not the part that was asked for
GROSS_MISS = 0.05  # unless all parts are this close, as when each fold is one patient


def deal(draft: Draft, request: Request) -> None:
    """Settle every open sample. Those that the request's parts already hold count towards their shares."""
    wanted = np.array([target.place for target in request.targets])
    shares = np.array([target.share for target in request.targets])
    counted = draft.open | (np.isin(draft.place, wanted) & ~kept_to_training(draft))
    anew = bool(draft.open[counted].all())
    samples, group = draft.samples[["dataset", "label"]][counted], codes(draft.group[counted])
    if anew:
        _require_enough(draft, group, request)
    if not draft.open.any():
        return
    fixed = np.full(group.max() + 1, FREE)
    for index, one in enumerate(wanted):
        fixed[group[draft.place[counted] == one]] = index
    chosen = place(group, codes(samples["dataset"]), codes(samples["label"]), shares, request.seed, fixed)[group]
    if anew:
        _require_close(chosen, group, draft, request)
    dealt = np.full(len(counted), OPEN)
    dealt[counted] = wanted[chosen]
    draft.settle(counted, dealt)


def kept_to_training(draft: Draft) -> Flags:
    kept = draft.place == TRAIN
    kept[kept] = [reason is not None and reason.startswith(KEPT) for reason in draft.reason[kept].tolist()]
    return np.asarray(kept)


def _require_enough(draft: Draft, group: Integers, request: Request) -> None:
    count, needed, kept = group.max(initial=-1) + 1, len(request.targets), int(kept_to_training(draft).sum())
    if count >= needed or (kept and request.ratios[0] == 1 and not request.folds):
        return
    if kept:
        raise BusdataError(
            f"Cannot split into {request}: {kept:,} images may only train or are linked to one that does, which "
            f"leaves {count:,} of the {needed:,} groups that it takes. Keep less to training, or add data."
        )
    if not count:
        reasons = draft.reason[(draft.place == EXCLUDED) & (draft.cause != UNCHOSEN)]
        example = f" For one: {reasons[0]}" if len(reasons) else ""
        excluded = f"excluded: {counts(draft.exclusions)}" if draft.exclusions else "0 excluded"
        raise BusdataError(
            f"There is no usable image to train on ({excluded}).{example} "
            "Ingest a dataset that is not held out, or fix the errors that busdata audit lists."
        )
    raise BusdataError(
        f"Cannot split into {request}: that takes {needed:,} groups, and the {len(group):,} usable images form "
        f"only {count:,}. Duplicates and the images of one patient or series stay together. {_way_out(count)}"
    )


def _require_close(chosen: Integers, group: Integers, draft: Draft, request: Request) -> None:
    targets = request.targets
    wanted = np.array([target.share for target in targets])
    held = np.bincount(chosen, minlength=len(targets))
    shares = held / len(chosen)
    factors = np.maximum(shares / wanted, wanted / shares)
    if factors.max() <= GROSS_FACTOR or abs(shares - wanted).max() <= GROSS_MISS:
        return
    worst, sizes = int(factors.argmax()), np.bincount(group)
    member = draft.samples["sample_id"][draft.open][group == sizes.argmax()].iloc[0]
    raise BusdataError(
        f"Cannot split into {request}: {targets[worst].name} would hold {held[worst]:,} of {len(group):,} images "
        f"({shares[worst]:.1%}, not {wanted[worst]:.1%}). They form {len(sizes):,} groups that must stay whole, and "
        f"the largest, with {member}, holds {sizes.max():,} ({sizes.max() / len(group):.1%}). {_way_out(len(sizes))}"
    )


def _way_out(groups: int) -> str:
    other = "ask for fewer parts or other ratios, " if groups > 1 else ""
    return f"Add data, {other}or check the patient ids and the groups in report.html."

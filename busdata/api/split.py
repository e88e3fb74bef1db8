"""Make a split from the audit's groups, extend one, or rebuild a shared one."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import cv2
import numpy as np
import pandas as pd

from busdata.api.arguments import StrPath, as_names
from busdata.api.audit import bring_up_to_date, recaption_priors
from busdata.api.certified import require_known, require_split
from busdata.api.ingest import digests_of, refresh
from busdata.arrays import Grey
from busdata.checks.samples import errors_by_sample
from busdata.errors import BusdataError
from busdata.sources import SOURCES
from busdata.splits.assign import usable
from busdata.splits.balance import PartBalance
from busdata.splits.plan import Origin, Plan, Source
from busdata.splits.rebuild import read_shared
from busdata.splits.request import Request
from busdata.splits.rules import Conflicts, Rules
from busdata.splits.staleness import unwanted_ids
from busdata.store.cache import Cache, preview_key
from busdata.store.folder import Store
from busdata.store.schemas import SAMPLES, SPLIT
from busdata.store.tables import Table

Given = TypeVar("Given")


@dataclass(frozen=True)
class Split:
    name: str
    path: Path
    fingerprint: str  # of which pixels are in which part and fold
    request: Request
    rules: Rules
    parts: tuple[PartBalance, ...]
    excluded: int
    exclusions: dict[str, int]  # by cause
    misses: tuple[str, ...]  # where whole groups kept a part more than one point from the request
    without_patients: tuple[str, ...]  # datasets for which the split is free of detected duplicates only
    shared_ids: tuple[str, ...]  # warnings of equal patient ids in two cohorts, which are not kept together
    origin: Origin | None  # the split that this one extends or rebuilds
    rows: pd.DataFrame


def split(
    name: str,
    *,
    manifests: StrPath = "manifests",
    ratios: str | Sequence[float] | None = None,
    folds: int | None = None,
    seed: int = 0,
    datasets: Sequence[str] = (),
    holdout: Sequence[str] = (),
    train_only: Sequence[str] = (),
    boxes_train_only: bool = False,
    organ: str | None = None,
    dedupe: bool = False,
    conflicts: Conflicts = "exclude",
    extend: str | None = None,
    grow_test: bool = False,
    from_file: StrPath | None = None,
    partial: bool = False,
    exclude_leaks: bool = False,
    force: bool = False,
) -> Split:
    """Assign whole groups to parts or folds, stratified by dataset and label, and write `splits/NAME.parquet`.

    With `datasets`, the others are excluded. Those in `holdout` are the only test part. Datasets in `train_only`,
    samples with boxes alone under `boxes_train_only`, and organs other than `organ` are kept to training.
    `dedupe` keeps the best of each set of copies, and none if their labels differ, unless `conflicts` is "keep".

    `extend` names a split to add new samples to; its test part grows only under `grow_test`. `from_file` rebuilds a
    shared split, and under `partial` does without the images that are not here. If the parts of either now leak,
    this raises LeakingSplit, or under `exclude_leaks` excludes the training side.

    An existing split is replaced by a different one only under `force`.
    """
    workspace = Store(Path(manifests))
    request = (Request.beside_holdout if holdout else Request.parse)(ratios, folds, seed)
    rules = Rules(
        as_names(datasets), as_names(holdout), as_names(train_only), boxes_train_only, organ, dedupe, conflicts
    )
    shaped, shared = ratios is not None or folds is not None, from_file is not None
    for wrong, message in (
        (shared and (shaped or seed or extend or rules != Rules()), "--from copies every part from its file"),
        (extend is not None and shaped, "--extend keeps the ratios and folds of the earlier split"),
        (grow_test and extend is None, "--grow-test applies only to --extend"),
        (partial and not shared, "--partial applies only to --from"),
        (exclude_leaks and extend is None and not shared, "--exclude-leaks applies only to --extend and --from"),
    ):
        if wrong:
            raise BusdataError(f"{message}. Omit the options that do not apply.")
    require_split_name(workspace, name)
    _require_known(workspace, rules)

    source = None
    if from_file is not None:
        source = Source(str(from_file), read_shared(Path(from_file)), True, partial, exclude_leaks=exclude_leaks)
    elif extend is not None:
        require_split(workspace, extend)
        source = Source(extend, workspace.read(SPLIT, extend), grow_test=grow_test, exclude_leaks=exclude_leaks)
    return workspace.with_cache(lambda cache: _split(workspace, cache, name, Plan(request, rules, source), force))


def require_split_name(workspace: Store, name: str) -> None:
    """Refuses a name for a new split before the slow part. One with a slash is a path or ratios given by mistake."""
    workspace.path(SPLIT, name)
    if name == "official":
        raise BusdataError("The name official stands for the publishers' splits. Choose another.")
    if "/" in name or "\\" in name:
        raise BusdataError(
            f"{name} cannot be the new split's name, since it has a slash. Give a name such as main. "
            "Datasets come in through busdata audit PATH, and shares through --ratios."
        )


def name_of(split: Split | Given, manifests: StrPath) -> str | Given:
    """A result of `split` stands for its name, but only in its own workspace."""
    if not isinstance(split, Split):
        return split
    if split.path.resolve() != Store(Path(manifests)).path(SPLIT, split.name).resolve():
        raise BusdataError(f"The split {split.name} is not of {manifests}. Give manifests='{split.path.parents[1]}'.")
    return split.name


def store_split(workspace: Store, name: str, table: Table, force: bool) -> Path:
    """Write a table from `split_table`, under the workspace's lock. It replaces a different split only by `force`."""
    path = workspace.path(SPLIT, name)
    if path.exists() and not force and workspace.read(SPLIT, name).digest != table.digest:
        raise BusdataError(f"A different split is already named {name}. Choose another name, or add --force.")
    workspace.write(SPLIT, table, name)
    return path


def _split(workspace: Store, cache: Cache, name: str, plan: Plan, force: bool) -> Split:
    def preview(pixel_hash: str) -> Grey:
        return np.asarray(cv2.imdecode(np.frombuffer(cache[preview_key(pixel_hash)], np.uint8), cv2.IMREAD_GRAYSCALE))

    readings = refresh(workspace, cache)
    audit = bring_up_to_date(workspace, cache, readings)
    draft = usable(audit.samples, audit.groups, errors_by_sample(audit.samples, audit.findings))
    made = plan.make(draft, audit.pairs, preview, digests_of(readings), unwanted_ids(audit.samples, audit.findings))
    path = store_split(workspace, name, made.table, force)
    recaption_priors(workspace, cache, audit, name)
    return Split(
        name=name,
        path=path,
        fingerprint=made.table.parameters["fingerprint"],
        request=made.request,
        rules=made.rules,
        exclusions=made.exclusions,
        without_patients=made.without_patients,
        shared_ids=audit.shared_ids,
        origin=made.origin,
        rows=made.table.rows,
        **vars(made.balance),
    )


def _require_known(workspace: Store, rules: Rules) -> None:
    require_known(workspace, [*rules.datasets, *rules.holdout, *rules.train_only])
    if rules.organ is None:
        return
    own = {workspace.read(SAMPLES, name).parameters.get("organ") for name in workspace.names(SAMPLES)}
    organs = sorted(filter(None, own | {source.card.organ for source in SOURCES.values()}))
    if rules.organ not in organs:
        raise BusdataError(f"There is no organ '{rules.organ}'. Choose from {', '.join(organs)}.")

"""Make a split from the audit's groups, extend one, or rebuild a shared one."""

from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from busdata.arguments import StrPath, as_names
from busdata.duplicates.pictures import Pictures
from busdata.errors import BusdataError
from busdata.sources import SOURCES
from busdata.splits.assign import make_split, start_assignment
from busdata.splits.extend import BaseSplit, read_shared
from busdata.splits.request import Conflicts, Request, Rules
from busdata.splits.stored import SplitSummary, require_split, require_split_name
from busdata.store.folder import Store
from busdata.store.schemas import SAMPLES, SPLIT
from busdata.workspace import Workspace, retry_on_damaged_cache


@retry_on_damaged_cache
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
) -> SplitSummary:
    """Assign whole groups to parts or folds, stratified by dataset and label, and write `splits/NAME.parquet`.

    Each part gets its share of the images with masks, or else with boxes, or else of all; and of the patients.

    Args:
        name: The new split's name.
        manifests: The workspace.
        ratios: Train/val/test, by default 70/15/15, or train/test. With `holdout`, train/val.
        folds: Divide all but the test part of `ratios` or `holdout` into this many folds.
        seed: The same seed gives the same split.
        datasets: Split only these, and exclude the others.
        holdout: These datasets are the only test part.
        train_only: Keep these datasets to training.
        boxes_train_only: Keep samples with boxes and no mask to training.
        organ: Keep organs other than this one to training.
        dedupe: Leave out each copy of which a better one shows nearly all.
        conflicts: Under `dedupe`, "exclude" all copies whose labels or masks conflict, or "keep" one.
        extend: The split to add new samples to, moving none.
        grow_test: Let `extend` add to the test part.
        from_file: Rebuild a shared split from its Parquet file.
        partial: Let `from_file` do without the images that are not here.
        exclude_leaks: If the parts of `extend` or `from_file` now leak, exclude the training side.
        force: Replace a different split of this name.

    Raises:
        LeakingSplit: The parts of `extend` or `from_file` now leak, and `exclude_leaks` is not given.
    """
    store = Store(Path(manifests))
    parse = Request.beside_holdout if holdout else Request.parse
    request = parse(ratios, folds, seed)
    rules = Rules(
        as_names(datasets), as_names(holdout), as_names(train_only), boxes_train_only, organ, dedupe, conflicts
    )
    has_shares = ratios is not None or folds is not None
    extending = extend is not None
    rebuilding = from_file is not None
    if rebuilding and (has_shares or seed or extend or rules != Rules()):
        _refuse_options("--from copies every part from its file")
    if extending and has_shares:
        _refuse_options("--extend keeps the ratios and folds of the earlier split")
    if grow_test and not extending:
        _refuse_options("--grow-test applies only to --extend")
    if partial and not rebuilding:
        _refuse_options("--partial applies only to --from")
    if exclude_leaks and not extending and not rebuilding:
        _refuse_options("--exclude-leaks applies only to --extend and --from")
    require_split_name(store, name)
    _require_known(store, rules)

    base = None
    if from_file is not None:
        table = read_shared(Path(from_file))
        base = BaseSplit(str(from_file), table, shared=True, partial=partial, exclude_leaks=exclude_leaks)
    elif extend is not None:
        require_split(store, extend)
        base = BaseSplit(extend, store.read(SPLIT, extend), grow_test=grow_test, exclude_leaks=exclude_leaks)
    with Workspace.open(manifests) as workspace:
        audit = workspace.audit()
        assignment = start_assignment(audit.samples, audit.groups, audit.errors, workspace.excluded(), workspace.kept())
        made = make_split(assignment, audit.pairs, Pictures(workspace.cache), workspace.digests(), request, rules, base)
        path = workspace.save_split(name, made.table, force)
    return SplitSummary(
        name=name,
        path=path,
        fingerprint=made.table.parameters["fingerprint"],
        request=made.request,
        rules=made.rules,
        exclusions=made.exclusions,
        without_patients=made.without_patients,
        origin=made.origin,
        rows=made.table.rows,
        **vars(made.balance),
    )


def _refuse_options(cause: str) -> NoReturn:
    raise BusdataError(f"{cause}. Omit the options that do not apply.")


def _require_known(store: Store, rules: Rules) -> None:
    """Refuse a dataset or an organ that the workspace does not know."""
    store.choose_datasets([*rules.datasets, *rules.holdout, *rules.train_only])
    if rules.organ is None:
        return
    own = {store.read(SAMPLES, name).parameters.get("organ") for name in store.names(SAMPLES)}
    published = {source.card.organ for source in SOURCES.values()}
    organs = sorted(organ for organ in own | published if organ)
    if rules.organ not in organs:
        raise BusdataError(f"There is no organ '{rules.organ}'. Choose from {', '.join(organs)}.")

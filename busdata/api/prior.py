"""Compute the region priors of a split from its training part."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from busdata.arguments import StrPath, as_names
from busdata.priors.estimate import THRESHOLD, PriorRequest
from busdata.priors.picture import draw_prior
from busdata.priors.prior import Prior
from busdata.priors.stored import StoredPrior, stored_priors
from busdata.splits.stored import SplitSummary, name_of, require_split
from busdata.store.folder import Store
from busdata.workspace import Workspace, retry_on_damaged_cache


@dataclass(frozen=True)
class Priors:
    priors: tuple[Prior, ...]  # one, or one for each fold
    paths: tuple[Path, ...]  # of their JSON files; beside each lie its heatmap (.npy) and its picture (.png)
    report: Path


@retry_on_damaged_cache
def prior(
    split: str | SplitSummary,
    *,
    manifests: StrPath = "manifests",
    threshold: float = THRESHOLD,
    fold: int | None = None,
    datasets: Sequence[str] = (),
    per_volume: bool = False,
    test: bool = False,
) -> Priors:
    """Count where the training lesions lie, and write `priors/SPLIT.json`, or `priors/SPLIT/J.json` for each fold.

    Args:
        split: Its name. One that leaks or is stale is refused.
        manifests: The workspace.
        threshold: High probability is above this share of the heatmap's peak.
        fold: Only this fold, from 0; by default every fold.
        datasets: Count only these.
        per_volume: Count a volume or video once wherever any of its frames shows a lesion.
        test: Measure the rectangles' coverage on the test lesions, as well as on the validation ones.
    """
    split = name_of(split, manifests)
    request = PriorRequest(split, as_names(datasets), float(threshold), per_volume, test)
    store = Store(Path(manifests))
    require_split(store, split)
    store.choose_datasets(datasets)
    with Workspace.open(manifests) as workspace:
        certified = workspace.certify(split)
        folds = certified.choose_folds(fold)
        made = {StoredPrior(store, split, one): workspace.estimate_prior(certified, request, one) for one in folds}
        for stored, (found, heatmap) in made.items():
            stored.write(found, heatmap, draw_prior(found, heatmap))
        for stored in stored_priors(store):
            if stored.split == split and stored.fold not in certified.choose_folds():
                stored.remove()  # it is of an earlier split of this name, which had other folds
        workspace.rewrite_report()
    return Priors(tuple(found for found, _ in made.values()), tuple(one.path for one in made), store.report)

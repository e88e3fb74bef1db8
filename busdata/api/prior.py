"""Compute the region priors of a split from its training part."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from busdata.api.audit import rewrite_report
from busdata.api.certified import certify, require_split
from busdata.api.ingest import StrPath
from busdata.errors import BusdataError
from busdata.priors.estimate import Request, estimate
from busdata.priors.lesions import with_lesion
from busdata.priors.mixing import refuse_mixture
from busdata.priors.picture import draw
from busdata.priors.record import Prior
from busdata.priors.rows import folds_of
from busdata.priors.stored import StoredPrior, stored_priors
from busdata.store.cache import Cache
from busdata.store.workspace import Workspace
from busdata.wording import ranges


@dataclass(frozen=True)
class Priors:
    priors: tuple[Prior, ...]  # one, or one for each fold
    paths: tuple[Path, ...]  # of their JSON files; beside each lie its heatmap (.npy) and its picture (.png)
    report: Path


def prior(
    split: str,
    *,
    manifests: StrPath = "manifests",
    threshold: float = 0.3,
    fold: int | None = None,
    datasets: Sequence[str] = (),
    per_volume: bool = False,
    test: bool = False,
) -> Priors:
    """Count where the training lesions lie, and write `priors/SPLIT.json`, or `priors/SPLIT/J.json` for each fold.

    `per_volume` counts a volume or video once wherever any of its frames shows a lesion. The rectangles' coverage is
    measured on the validation lesions, and under `test` on the test part's too.
    """
    workspace = Workspace(Path(manifests))
    request = Request(split, tuple(sorted(set(datasets))), float(threshold), per_volume, test)
    require_split(workspace, split)

    def work(cache: Cache) -> Priors:
        certified = certify(workspace, cache, split, datasets)
        rows, folds = certified.rows, _folds(certified.split.rows, split, fold)
        if not datasets:
            sources = {name: reading.dataset.source for name, reading in certified.readings.items()}
            refuse_mixture(with_lesion(rows[rows["part"] == "train"]), sources)
        made = {StoredPrior(workspace, split, one): estimate(rows, cache, request, one) for one in folds}
        for stored, (found, heatmap) in made.items():
            stored.write(found, heatmap, draw(found, heatmap))
        for stored in stored_priors(workspace):
            if stored.split == split and stored.fold not in _folds(certified.split.rows, split):
                stored.remove()  # it is of an earlier split of this name, which had other folds
        rewrite_report(workspace, cache, certified.audit)
        return Priors(tuple(found for found, _ in made.values()), tuple(one.path for one in made), workspace.report)

    return workspace.with_cache(work)


def _folds(split: pd.DataFrame, name: str, chosen: int | None = None) -> Sequence[int | None]:
    """Those to make a prior for; None alone where the split has no folds."""
    folds = folds_of(split)
    if chosen is None:
        return folds or [None]
    if chosen not in folds:
        choice = f"Choose from {ranges(folds)}" if folds else "It has no folds, so leave out --fold"
        raise BusdataError(f"The split {name} has no fold {chosen}. {choice}.")
    return [int(chosen)]

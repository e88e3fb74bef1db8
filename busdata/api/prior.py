"""Compute the region priors of a split from its training part."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from busdata.api.arguments import StrPath, as_names
from busdata.api.audit import rewrite_report
from busdata.api.certified import Certified, certify, chosen_folds, require_split
from busdata.api.split import Split, name_of
from busdata.arrays import Floats
from busdata.priors.estimate import THRESHOLD, Request, estimate
from busdata.priors.lesions import with_lesion
from busdata.priors.mixing import refuse_mixture
from busdata.priors.picture import draw
from busdata.priors.record import Prior
from busdata.priors.rows import parts_of
from busdata.priors.stored import StoredPrior, stored_priors
from busdata.store.cache import Cache
from busdata.store.folder import Store


@dataclass(frozen=True)
class Priors:
    priors: tuple[Prior, ...]  # one, or one for each fold
    paths: tuple[Path, ...]  # of their JSON files; beside each lie its heatmap (.npy) and its picture (.png)
    report: Path


def prior(
    split: str | Split,
    *,
    manifests: StrPath = "manifests",
    threshold: float = THRESHOLD,
    fold: int | None = None,
    datasets: Sequence[str] = (),
    per_volume: bool = False,
    test: bool = False,
) -> Priors:
    """Count where the training lesions lie, and write `priors/SPLIT.json`, or `priors/SPLIT/J.json` for each fold.

    `per_volume` counts a volume or video once wherever any of its frames shows a lesion. The rectangles' coverage is
    measured on the validation lesions, and under `test` on the test part's too.
    """
    split = name_of(split, manifests)
    workspace = Store(Path(manifests))
    request = Request(split, as_names(datasets), float(threshold), per_volume, test)
    require_split(workspace, split)

    def work(cache: Cache) -> Priors:
        certified = certify(workspace, cache, split, datasets)
        folds = chosen_folds(certified.split.rows, split, fold)
        made = {StoredPrior(workspace, split, one): _estimate(certified, cache, request, one) for one in folds}
        for stored, (found, heatmap) in made.items():
            stored.write(found, heatmap, draw(found, heatmap))
        for stored in stored_priors(workspace):
            if stored.split == split and stored.fold not in chosen_folds(certified.split.rows, split):
                stored.remove()  # it is of an earlier split of this name, which had other folds
        rewrite_report(workspace, cache, certified.audit)
        return Priors(tuple(found for found, _ in made.values()), tuple(one.path for one in made), workspace.report)

    return workspace.with_cache(work)


def prior_for(
    workspace: Store, cache: Cache, certified: Certified, request: Request, fold: int | None, *, keep: bool
) -> tuple[Prior, Floats]:
    """The stored prior and its heatmap, refused if it is of other rows. A missing one is computed, and may be kept.

    One that an earlier run computed for other datasets is no choice of the user's, and is passed over.
    """
    stored = StoredPrior(workspace, request.split, fold)
    earlier = stored.read() if stored.path.exists() else None
    if earlier and not (earlier.automatic and earlier.datasets != request.datasets):
        return stored.read_for(parts_of(certified.rows, fold)["train"]), stored.heatmap()
    found, heatmap = _estimate(certified, cache, request, fold)
    if keep and not earlier:
        stored.write(replace(found, automatic=True), heatmap, draw(found, heatmap))
        rewrite_report(workspace, cache, certified.audit)
    return found, heatmap


def _estimate(certified: Certified, cache: Cache, request: Request, fold: int | None) -> tuple[Prior, Floats]:
    rows = certified.rows
    if not request.datasets:
        refuse_mixture(with_lesion(rows[rows["part"] == "train"]), certified.sources)
    return estimate(rows, cache, request, fold)

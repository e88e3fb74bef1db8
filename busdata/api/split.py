"""Make a split from the audit's groups."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import pandas as pd

from busdata.api.audit import Audit, bring_up_to_date
from busdata.api.certified import require_known
from busdata.api.ingest import StrPath, refresh
from busdata.checks.samples import errors_by_sample
from busdata.errors import BusdataError
from busdata.splits.assign import assign
from busdata.splits.balance import PartBalance, balance
from busdata.splits.leaks import find_leaks
from busdata.splits.request import Request
from busdata.splits.stored import split_table
from busdata.store.cache import Cache
from busdata.store.schemas import SPLIT
from busdata.store.tables import Table
from busdata.store.workspace import Workspace


@dataclass(frozen=True)
class Split:
    name: str
    path: Path
    request: Request
    parts: tuple[PartBalance, ...]
    excluded: int
    misses: tuple[str, ...]  # where whole groups kept a part more than one point from the request
    without_patients: tuple[str, ...]  # datasets for which the split is free of detected duplicates only
    rows: pd.DataFrame


def split(
    name: str,
    *,
    manifests: StrPath = "manifests",
    ratios: str | Sequence[float] | None = None,
    folds: int | None = None,
    seed: int = 0,
    datasets: Sequence[str] = (),
    force: bool = False,
) -> Split:
    """Assign whole groups to parts or folds, stratified by dataset and label, and write `splits/NAME.parquet`.

    With `datasets`, the others are excluded. An existing split is replaced by a different one only under `force`.
    """
    workspace, request = Workspace(Path(manifests)), Request.parse(ratios, folds, seed)
    path, chosen = workspace.path(SPLIT, name), require_known(workspace, datasets)

    def work(cache: Cache) -> Split:
        readings = refresh(workspace, cache)
        audit = bring_up_to_date(workspace, cache, readings)
        inputs = {f"samples/{reading.dataset.name}": reading.samples.digest for reading in readings}
        parameters = asdict(request) | {"datasets": sorted(set(datasets))}
        table = split_table(_assign(audit, request, chosen), audit.samples, inputs, parameters)
        leaks = find_leaks(audit.samples, audit.pairs, table.rows)
        if not leaks.clean:
            raise RuntimeError(f"The new split leaks {leaks.leaking} samples, which is a fault in busdata.")
        store_split(workspace, name, table, force)
        met = balance(audit.samples, audit.groups, table.rows, request)
        return Split(name, path, request, met.parts, met.excluded, met.misses, leaks.without_patients, table.rows)

    return workspace.with_cache(work)


def store_split(workspace: Workspace, name: str, table: Table, force: bool) -> Path:
    """Write a table from `split_table`, under the workspace's lock. It replaces a different split only by `force`."""
    path = workspace.path(SPLIT, name)
    if path.exists() and not force and workspace.read(SPLIT, name).digest != table.digest:
        raise BusdataError(f"A different split is already named {name}. Choose another name, or add --force.")
    workspace.write(SPLIT, table, name)
    return path


def _assign(audit: Audit, request: Request, datasets: Sequence[str]) -> pd.DataFrame:
    chosen = audit.samples["dataset"].isin(datasets)
    rows = assign(
        audit.samples[chosen], audit.groups, errors_by_sample(audit.samples, audit.findings), request
    ).reindex(audit.samples.index)
    rows.loc[~chosen, ["part", "reason"]] = "excluded", "Its dataset was not chosen."
    return rows.assign(sample_id=audit.samples["sample_id"])

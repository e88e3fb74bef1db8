"""Check a split against the files as they are now."""

from dataclasses import dataclass
from pathlib import Path

from busdata.api.audit import bring_up_to_date
from busdata.api.certified import require_split
from busdata.api.ingest import StrPath, refresh
from busdata.errors import BusdataError
from busdata.splits.leaks import Leaks, find_leaks
from busdata.splits.staleness import changes
from busdata.store.cache import Cache
from busdata.store.schemas import SPLIT
from busdata.store.workspace import Workspace


@dataclass(frozen=True)
class Verdict(Leaks):
    split: str
    changed: tuple[str, ...]  # samples that are not what they were when the split was made; it is then stale


def leaks(split: str, *, manifests: StrPath = "manifests") -> Verdict:
    """Bring the default audit up to date, and look for any link between two parts or folds of a split."""
    workspace = Workspace(Path(manifests))
    require_split(workspace, split)

    def work(cache: Cache) -> Verdict:
        rows = workspace.read(SPLIT, split).rows
        audit = bring_up_to_date(workspace, cache, refresh(workspace, cache))
        gone, changed = changes(rows, audit.samples)
        if gone:
            raise BusdataError(
                f"The split {split} cannot be checked: {len(gone):,} of its samples are gone, such as {gone[0]}. "
                "Restore the files, or make a new split."
            )
        found = find_leaks(audit.samples, audit.pairs, rows[rows["sample_id"].isin(audit.samples["sample_id"])])
        return Verdict(**vars(found), split=split, changed=tuple(changed))

    return workspace.with_cache(work)

"""Curation on phantoms, offline."""

from dataclasses import dataclass
from pathlib import Path

from busdata.api.audit import audit
from busdata.api.ingest import ingest
from busdata.api.leaks import leaks
from busdata.api.prior import Priors, prior
from busdata.api.split import split
from busdata.arguments import StrPath
from busdata.auditing import Audit
from busdata.errors import BusdataError
from busdata.phantoms.demo import draw_demo
from busdata.splits.stored import SplitSummary
from busdata.splits.verdict import Verdict
from busdata.store.atomic import unwritable

SIGN = ".busdata-demo"  # marks a folder that the demo may draw in again
SEED = 0
OFFICIAL_ROUND = "bus-bra/5-fold/0"


@dataclass(frozen=True)
class Curated:
    workspace: Path
    planted_pairs: int
    found_pairs: int  # of those planted
    audit: Audit
    split: SplitSummary
    leaks: Verdict
    official: Verdict  # of a publishers' scheme whose inner flags cross patients
    prior: Priors


def curate_phantoms(out: StrPath, manifests: StrPath | None) -> Curated:
    """Draw datasets with planted duplicates and faults in `out`, then audit, split, check and compute a prior."""
    folder = Path(out)
    workspace = folder / "manifests" if manifests is None else Path(manifests)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if any(folder.iterdir()) and not (folder / SIGN).exists():
            raise BusdataError(f"{folder} already holds other files. Give the demo an empty folder with --out.")
        (folder / SIGN).touch()
        drawn = draw_demo(folder / "data", SEED)
    except OSError as error:
        raise unwritable(folder, error) from error
    for name, path in drawn.datasets.items():
        ingest(path, manifests=workspace, name=name)
    audited = audit(manifests=workspace)
    group = audited.groups.set_index("sample_id")["duplicate_group"]
    found = sum(bool(group[pair.a] == group[pair.b]) for pair in drawn.pairs)
    made = split("demo", manifests=workspace, force=True)
    verdict, priors = leaks("demo", manifests=workspace), prior("demo", manifests=workspace)
    official = leaks("official", manifests=workspace, round=OFFICIAL_ROUND)
    return Curated(workspace, len(drawn.pairs), found, audited, made, verdict, official, priors)

"""Check all the datasets of a workspace together."""

from dataclasses import replace
from pathlib import Path
from typing import get_args

from busdata.arguments import Paths, StrPath
from busdata.auditing import Audit
from busdata.decisions.sheet import read_decisions
from busdata.duplicates.pairs import Method
from busdata.errors import BusdataError
from busdata.ingestion.stored import locate
from busdata.parallel import on_cluster
from busdata.store.folder import Store
from busdata.store.tables import DamagedTable
from busdata.workspace import Workspace, retry_on_damaged_cache


@retry_on_damaged_cache
def audit(
    paths: Paths = (),
    *,
    manifests: StrPath = "manifests",
    method: Method = "default",
    decisions: StrPath | None = None,
    scheduler: str | None = None,
) -> Audit:
    """Take in changed files, find duplicates and faults in all datasets, and write the tables and the report.

    Args:
        paths: Datasets to ingest first.
        manifests: The workspace.
        method: "phash" compares perceptual hashes alone, and certifies nothing.
        decisions: A file of decisions, as the report saves one, to add to the workspace's decisions.csv.
        scheduler: The address of a Dask cluster that does the heavy work.
    """
    if method not in get_args(Method):
        raise BusdataError(f"There is no method '{method}'. Choose default or phash.")
    incoming = locate(paths)
    given = None if decisions is None else read_decisions(Path(decisions))
    if not incoming:
        Store(Path(manifests)).require_datasets()  # before waiting for a cluster
    with on_cluster(scheduler), Workspace.open(manifests, create=True) as workspace:
        workspace.ingest(incoming)
        intake = None if given is None else workspace.add_decisions(given)
        try:
            result = workspace.audit(method)
        except DamagedTable:
            result = workspace.audit_anew(method)
    return replace(result, intake=intake)

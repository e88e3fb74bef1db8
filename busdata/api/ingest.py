"""Bring datasets into a workspace."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from busdata.arguments import Paths, StrPath
from busdata.auditing import DatasetSummary
from busdata.checks.samples import check_reading
from busdata.errors import BusdataError
from busdata.findings import Finding
from busdata.ingestion.samples import Reading
from busdata.ingestion.stored import Arrival, locate, samples_of
from busdata.parallel import on_cluster
from busdata.store.folder import Store
from busdata.workspace import Workspace, retry_on_damaged_cache


@dataclass(frozen=True)
class Ingest:
    datasets: tuple[DatasetSummary, ...]
    findings: tuple[Finding, ...]
    samples: pd.DataFrame


def ingest(
    paths: Paths,
    *,
    manifests: StrPath = "manifests",
    source: str | None = None,
    name: str | None = None,
    table: StrPath | None = None,
    cohort: str | None = None,
    organ: str | None = None,
    axes: str | None = None,
    segment: str | None = None,
    lesion_free: bool | None = None,
    keep_columns: bool | None = None,
    relocate: bool = False,
    new_key: bool = False,
    scheduler: str | None = None,
) -> Ingest:
    """Read the dataset at each path into `samples/NAME.parquet`, beside those that the workspace already has.

    A known dataset keeps the options that are not given again.

    Args:
        paths: A folder or .zip file for each dataset.
        manifests: The workspace.
        source: The id of the layout, if it is not recognised. `list_sources` has them.
        name: The dataset's name; by default its source's or its folder's.
        table: A CSV or xlsx table of patients and labels.
        cohort: Datasets of one cohort share their patient ids.
        organ: What the images show, such as "breast".
        axes: A volume's axes, fastest first; by default "lateral,depth,sweep".
        segment: The lesion's name or number in a file of several segments.
        lesion_free: Images without a mask are known to show no lesion.
        keep_columns: Keep all the columns of a hospital's table.
        relocate: A known dataset has moved to the path.
        new_key: Make a new secret.key in place of a lost one, which gives hospital patients new ids.
        scheduler: The address of a Dask cluster that does the heavy work.
    """
    arrivals = locate(
        paths,
        source=source,
        name=name,
        table=None if table is None else str(Path(table).resolve()),
        cohort=cohort,
        organ=organ and organ.strip().lower(),
        axes=axes,
        segment=segment,
        lesion_free=lesion_free,
        keep_columns=keep_columns,
    )
    if not arrivals:
        raise BusdataError("There is nothing to ingest. Give the path of a folder of images.")
    if new_key:
        store = Store(Path(manifests))
        with store.locked():
            store.renew_key()
    with on_cluster(scheduler):
        readings = _store(manifests, arrivals, relocate)
    findings = tuple(finding for reading in readings for finding in check_reading(reading))
    summaries = tuple(DatasetSummary.of(reading.samples) for reading in readings)
    return Ingest(summaries, findings, samples_of(readings))


@retry_on_damaged_cache
def _store(manifests: StrPath, arrivals: Sequence[Arrival], relocate: bool) -> list[Reading]:
    with Workspace.open(manifests, create=True) as workspace:
        return workspace.ingest(arrivals, relocate)

"""Bring datasets into a workspace."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from busdata.arguments import Paths, StrPath
from busdata.auditing import DatasetSummary
from busdata.checks.patients import open_questions
from busdata.checks.samples import check_reading
from busdata.duplicates.groups import find_groups
from busdata.errors import BusdataError
from busdata.findings import Finding
from busdata.ingestion.dataset import Assignments, stated_columns, stated_labels, stated_patterns
from busdata.ingestion.samples import Reading
from busdata.ingestion.stored import IncomingDataset, locate, samples_of
from busdata.parallel import on_cluster
from busdata.questions import Question
from busdata.store.folder import Store
from busdata.workspace import Workspace, retry_on_damaged_cache

EXAMPLES = 3  # files of each dataset


@dataclass(frozen=True)
class Example:
    """How one file was understood. Its ids are as the user wrote them, and are stored only as hashes."""

    dataset: str
    path: str
    facts: dict[str, str]


@dataclass(frozen=True)
class Ingest:
    datasets: tuple[DatasetSummary, ...]
    examples: tuple[Example, ...]
    findings: tuple[Finding, ...]
    questions: tuple[Question, ...]  # about these datasets' patients; an audit may settle one by the pixels
    samples: pd.DataFrame


def ingest(
    paths: Paths,
    *,
    manifests: StrPath = "manifests",
    source: str | None = None,
    name: str | None = None,
    table: StrPath | None = None,
    pattern: str | Iterable[str] = (),
    no_patients: bool = False,
    column: Assignments = (),
    label: Assignments = (),
    exact_ids: bool | None = None,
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
        pattern: What the paths mean, such as "{}_{patient}_{side}"; or several such patterns.
        no_patients: The paths name no patients.
        column: The table's header for a field, such as {"patient": "Hosp No"}.
        label: What the dataset's own words mean, such as {"IDC": "malignant"}.
        exact_ids: Whether 007 and 7 in one table are two patients.
        cohort: Datasets of one cohort share their patient ids.
        organ: What the images show, such as "breast".
        axes: A volume's axes, fastest first; by default "lateral,depth,sweep".
        segment: The lesion's name or number in a file of several segments.
        lesion_free: Images without a mask are known to show no lesion.
        keep_columns: Keep all the columns of the table.
        relocate: A known dataset has moved to the path.
        new_key: Make a new secret.key in place of a lost one, which gives your patients new ids.
        scheduler: The address of a Dask cluster that does the heavy work.
    """
    incoming = locate(
        paths,
        source=source,
        name=name,
        table=None if table is None else str(Path(table).resolve()),
        patterns=stated_patterns(pattern, no_patients),
        columns=stated_columns(column),
        labels=stated_labels(label),
        exact_ids=exact_ids,
        cohort=cohort,
        organ=organ and organ.strip().lower(),
        axes=axes,
        segment=segment,
        lesion_free=lesion_free,
        keep_columns=keep_columns,
    )
    if not incoming:
        raise BusdataError("There is nothing to ingest. Give the path of a folder of images.")
    if new_key:
        store = Store(Path(manifests))
        with store.locked():
            store.renew_key()
    with on_cluster(scheduler):
        readings = _store(manifests, incoming, relocate)
    findings = tuple(finding for reading in readings for finding in check_reading(reading))
    summaries = tuple(DatasetSummary.of(reading.samples) for reading in readings)
    examples = tuple(example for reading in readings if reading.is_private for example in _examples(reading))
    samples = samples_of(readings)
    groups = find_groups(samples, pd.DataFrame(columns=["a", "b"], dtype="str"))
    return Ingest(summaries, examples, findings, open_questions(readings, samples, groups, Path(manifests)), samples)


def _examples(reading: Reading) -> Iterator[Example]:
    """The first and the last file, and others between them."""
    last = len(reading.records) - 1
    for at in sorted({last * step // (EXAMPLES - 1) for step in range(EXAMPLES)}):
        record = reading.records[at]
        facts = {
            "patient": record.written_id,
            "series": None if record.study and record.frame_index is not None else record.series,  # a UID says little
            "label": record.label or record.source_label,
            "side": record.side,
            "view": record.view,
            "mask": " & ".join(record.masks),
        }
        yield Example(reading.dataset.name, record.path, {name: value for name, value in facts.items() if value})


@retry_on_damaged_cache
def _store(manifests: StrPath, incoming: Sequence[IncomingDataset], relocate: bool) -> list[Reading]:
    with Workspace.open(manifests, create=True) as workspace:
        return workspace.ingest(incoming, relocate)

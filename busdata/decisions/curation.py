"""What decisions do to samples: new labels, exclusions and merged patients.

The stored tables of samples stay true to the files. A `Curation` holds the samples as every later stage sees them.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa

from busdata.checks.samples import check_comparable, check_reading
from busdata.decisions.sheet import FILE_NAME, NO_LABEL
from busdata.decisions.stored import complete_typed_rows, decisions_digest, stored_decisions
from busdata.decisions.tracing import TracedDecision, check_decisions, in_force, trace_decisions
from busdata.duplicates.groups import find_groups
from busdata.findings import BLIND, Finding
from busdata.ingestion.samples import Reading
from busdata.ingestion.stored import join_samples
from busdata.store.digests import value_digest
from busdata.store.folder import Store
from busdata.store.schemas import TEXT
from busdata.store.tables import Table


@dataclass(frozen=True)
class Curation:
    """A workspace's samples under the user's decisions."""

    readings: Sequence[Reading]  # as the files are
    decisions: Sequence[TracedDecision]
    tables: Sequence[Table]  # the samples of each reading, relabelled
    samples: pd.DataFrame  # those tables, joined, with a link for each merge

    @property
    def digest(self) -> str:
        return decisions_digest([decision.written for decision in self.decisions])

    def excluded(self) -> set[str]:
        """Give the id of every frame of the files that the user has excluded."""
        files = [(finding.dataset, finding.path) for finding in self._exclusions()]
        excluded_files = pd.DataFrame(files, columns=["dataset", "path"], dtype="str")
        frames = self.samples[["sample_id", "dataset", "path"]].merge(excluded_files)
        return set(frames["sample_id"])

    def kept(self) -> set[str]:
        """Give the id of every frame that the user has chosen to keep."""
        rows = []
        for decision in in_force(self.decisions, "keep"):
            rows += decision.targets[0].rows
        return set(self.samples["sample_id"].iloc[rows])

    def blind(self) -> set[str]:
        """Give the id of every frame that cannot be compared, and for which nothing vouches."""
        uncompared = check_comparable(self.readings, self.kept())
        return {str(finding.sample_id) for finding in uncompared if finding.check == BLIND}

    def findings(self) -> Iterator[Finding]:
        """Report what is wrong with the samples, which are excluded, and which decisions have a problem."""
        for reading, table in zip(self.readings, self.tables, strict=True):
            yield from _check_relabelled(reading, table)
        yield from check_comparable(self.readings, self.kept())
        yield from self._exclusions()
        yield from check_decisions(self.decisions, self.samples)

    def _exclusions(self) -> Iterator[Finding]:
        """Make an error of each excluded file. A split gives its message as the reason."""
        for exclusion in in_force(self.decisions, "exclude"):
            (target,) = exclusion.targets
            note = exclusion.written.note
            reason = f": {note.rstrip('.')}" if note else ""
            message = f"{target.name} is excluded in {FILE_NAME}{reason}."
            files = self.samples.iloc[target.rows].drop_duplicates("path")
            for sample_id, dataset, path in files[["sample_id", "dataset", "path"]].to_numpy().tolist():
                yield Finding("excluded", message, path, sample_id, dataset=dataset)


def curate(store: Store, readings: Sequence[Reading], complete_rows: bool = False) -> Curation:
    """Apply the workspace's decisions.csv. With `complete_rows`, rows that were typed into it are completed there."""
    tables = [reading.samples for reading in readings]
    samples = join_samples(tables)
    decisions = trace_decisions(stored_decisions(store), samples)
    if complete_rows:
        decisions = complete_typed_rows(store, decisions, samples)
    labels = _new_labels(decisions, samples)
    if labels:
        tables = [_relabel(table, labels) for table in tables]
        samples = join_samples(tables)
    return Curation(readings, decisions, tables, _merge_patients(decisions, samples))


def without_settled_conflicts(
    decisions: Sequence[TracedDecision], samples: pd.DataFrame, pairs: pd.DataFrame, excluded: Collection[str]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Prepare the tables for the check of duplicates, so that it reports no conflict that a decision has settled.

    An `excluded` sample then has no label or mask overlap, and merged patients have one id.
    """
    labels = samples["label"].mask(samples["sample_id"].isin(excluded))
    dice = pairs["mask_dice"].mask(pairs["a"].isin(excluded) | pairs["b"].isin(excluded))
    patient_ids = _merged_patient_ids(decisions, samples)
    return samples.assign(label=labels, patient_id=patient_ids), pairs.assign(mask_dice=dice)


def _new_labels(decisions: Sequence[TracedDecision], samples: pd.DataFrame) -> dict[str, str | None]:
    """Map the id of each relabelled sample to its label."""
    labels = {}
    for decision in in_force(decisions, "relabel"):
        label = decision.written.label
        for sample_id in samples["sample_id"].iloc[decision.targets[0].rows]:
            labels[sample_id] = None if label == NO_LABEL else label
    return labels


def _relabel(samples: Table, labels: dict[str, str | None]) -> Table:
    arrow = samples.arrow
    sample_ids, old_labels = arrow["sample_id"].to_pylist(), arrow["label"].to_pylist()
    new_labels = [labels.get(sample_id, old) for sample_id, old in zip(sample_ids, old_labels, strict=True)]
    position = arrow.column_names.index("label")
    return replace(samples, arrow=arrow.set_column(position, "label", pa.array(new_labels, TEXT)))


def _check_relabelled(reading: Reading, relabelled: Table) -> list[Finding]:
    """Check a dataset's masks against its new labels, but a release's counts against the old ones."""
    as_read = check_reading(reading)
    if relabelled is reading.samples:
        return as_read
    as_decided = check_reading(replace(reading, samples=relabelled))
    counts = [finding for finding in as_read if finding.check == "release-count"]
    others = [finding for finding in as_decided if finding.check != "release-count"]
    return others + counts


def _merge_patients(decisions: Sequence[TracedDecision], samples: pd.DataFrame) -> pd.DataFrame:
    """Give the two samples of each merge an entry of `links` in common, which makes their patients one.

    The rest of their series gets it too, as a series may have no patient id. A run stores the entry and takes it to
    other workspaces, so it is made from the two samples' pixels: no id is in it, and no other merge has it.
    """
    merges = in_force(decisions, "merge")
    if not merges:
        return samples
    links = samples["links"].tolist()
    series_ids = samples["series_id"].tolist()
    rows_of_series = samples.groupby("series_id").indices
    for merge in merges:
        pixels = sorted(target.reference.pixels_cell for target in merge.targets)
        link = f"merge:{value_digest(pixels)[:16]}"
        for target in merge.targets:
            series_id = series_ids[target.rows[0]]
            for row in rows_of_series.get(series_id, target.rows):
                links[row] = np.append(links[row], link)
    return samples.assign(links=pd.Series(links, samples.index))


def _merged_patient_ids(decisions: Sequence[TracedDecision], samples: pd.DataFrame) -> "pd.Series[str]":
    """Give each sample's patient id, with the first of them standing for all the patients that merges join."""
    patient_ids = samples["patient_id"]
    merged_rows = [merge.targets[0].rows[0] for merge in in_force(decisions, "merge")]
    if not merged_rows:
        return patient_ids
    no_pairs = pd.DataFrame(columns=["a", "b"])
    person = find_groups(samples, no_pairs)["split_group"].to_numpy()
    is_merged = np.isin(person, person[merged_rows]) & patient_ids.notna()
    return patient_ids.mask(is_merged, patient_ids.groupby(person).transform("first"))

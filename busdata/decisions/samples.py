"""What decisions do to samples: new labels, exclusions and merged patients."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa

from busdata.decisions.record import FILE_NAME, NO_LABEL
from busdata.decisions.rulings import Ruling, in_force
from busdata.duplicates.groups import find_groups
from busdata.findings import Finding
from busdata.store.digests import value_digest
from busdata.store.schemas import TEXT
from busdata.store.tables import Table


def new_labels(rulings: Sequence[Ruling], samples: pd.DataFrame) -> dict[str, str | None]:
    """By sample id."""
    return {
        sample_id: None if ruling.decision.label == NO_LABEL else ruling.decision.label
        for ruling in in_force(rulings, "relabel")
        for sample_id in samples["sample_id"].iloc[ruling.subjects[0].rows]
    }


def relabel(samples: Table, labels: dict[str, str | None]) -> Table:
    arrow = samples.arrow
    column = pa.array(map(labels.get, arrow["sample_id"].to_pylist(), arrow["label"].to_pylist()), TEXT)
    return replace(samples, arrow=arrow.set_column(arrow.column_names.index("label"), "label", column))


def merge_patients(rulings: Sequence[Ruling], samples: pd.DataFrame) -> pd.DataFrame:
    """Give the two samples of each merge an entry of `links` in common, which makes their patients one.

    The rest of their series gets it too, as a series may have no patient id. A run stores the entry and takes it to
    other workspaces, so it is made from the two samples' pixels: no id is in it, and no other merge has it.
    """
    merges = in_force(rulings, "merge")
    if not merges:
        return samples
    links = samples["links"].tolist()
    series = samples["series_id"].tolist()
    rows_of_series = samples.groupby("series_id").indices
    for merge in merges:
        link = "merge:" + value_digest(sorted(subject.mention.pin for subject in merge.subjects))[:16]
        for subject in merge.subjects:
            for row in rows_of_series.get(series[subject.rows[0]], subject.rows):
                links[row] = np.append(links[row], link)
    return samples.assign(links=pd.Series(links, samples.index))


def exclusions(rulings: Sequence[Ruling], samples: pd.DataFrame) -> Iterator[Finding]:
    """An error for each excluded file, whose message a split gives as its reason."""
    for ruling in in_force(rulings, "exclude"):
        [subject], note = ruling.subjects, ruling.decision.note
        message = f"{subject.mention.name} is excluded in {FILE_NAME}" + (f": {note.rstrip('.')}." if note else ".")
        files = samples.iloc[subject.rows].drop_duplicates("path")
        for sample_id, dataset, path in files[["sample_id", "dataset", "path"]].to_numpy().tolist():
            yield Finding("excluded", message, path, sample_id, dataset=dataset)


def without_excluded(
    rulings: Sequence[Ruling], samples: pd.DataFrame, pairs: pd.DataFrame
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The tables less the conflicts that decisions settle.

    An excluded sample has no label or mask overlap, and merged patients have one id.
    """
    ids = samples["sample_id"].iloc[[row for one in in_force(rulings, "exclude") for row in one.subjects[0].rows]]
    return (
        samples.assign(
            label=samples["label"].mask(samples["sample_id"].isin(ids)), patient_id=_patient_ids(rulings, samples)
        ),
        pairs.assign(mask_dice=pairs["mask_dice"].mask(pairs["a"].isin(ids) | pairs["b"].isin(ids))),
    )


def _patient_ids(rulings: Sequence[Ruling], samples: pd.DataFrame) -> "pd.Series[str]":
    """Each sample's patient id, with the first of them standing for all the patients that merges join."""
    patient_ids = samples["patient_id"]
    merged_rows = [merge.subjects[0].rows[0] for merge in in_force(rulings, "merge")]
    if not merged_rows:
        return patient_ids
    no_pairs = pd.DataFrame(columns=["a", "b"])
    person = find_groups(samples, no_pairs)["split_group"].to_numpy()
    is_merged = np.isin(person, person[merged_rows]) & patient_ids.notna()
    return patient_ids.mask(is_merged, patient_ids.groupby(person).transform("first"))

"""What decisions do to samples: new labels, and exclusions."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import pandas as pd
import pyarrow as pa

from busdata.decisions.record import FILE_NAME, NO_LABEL
from busdata.decisions.rulings import Ruling, in_force
from busdata.findings import Finding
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
    """The tables less the labels and mask overlaps of excluded samples, which conflict with nothing any more."""
    ids = samples["sample_id"].iloc[[row for one in in_force(rulings, "exclude") for row in one.subjects[0].rows]]
    return (
        samples.assign(label=samples["label"].mask(samples["sample_id"].isin(ids))),
        pairs.assign(mask_dice=pairs["mask_dice"].mask(pairs["a"].isin(ids) | pairs["b"].isin(ids))),
    )

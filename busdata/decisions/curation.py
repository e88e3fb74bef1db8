"""A workspace's samples as the user's decisions make them. The stored tables of samples stay true to the files."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import pandas as pd

from busdata.checks.samples import check_reading
from busdata.decisions.outcome import check_decisions
from busdata.decisions.rulings import Ruling, rule
from busdata.decisions.samples import exclusions, merge_patients, new_labels, relabel
from busdata.decisions.stored import decisions_digest, pin_typed_rows, stored_decisions
from busdata.findings import Finding
from busdata.ingestion.samples import Reading
from busdata.ingestion.stored import join_samples
from busdata.store.folder import Store
from busdata.store.tables import Table


@dataclass(frozen=True)
class Curation:
    readings: Sequence[Reading]  # as the files are
    rulings: Sequence[Ruling]
    tables: Sequence[Table]  # the samples of each reading, relabelled
    samples: pd.DataFrame  # those tables, joined, with a link for each merge

    @property
    def digest(self) -> str:
        return decisions_digest([ruling.decision for ruling in self.rulings])

    def excluded(self) -> set[str]:
        """Every frame of the files that the user has excluded."""
        files = [(one.dataset, one.path) for one in exclusions(self.rulings, self.samples)]
        frames = self.samples[["sample_id", "dataset", "path"]]
        return set(frames.merge(pd.DataFrame(files, columns=["dataset", "path"], dtype="str"))["sample_id"])

    def findings(self) -> Iterator[Finding]:
        """Masks are checked against the new labels, but a release's counts against the old ones."""
        for reading, table in zip(self.readings, self.tables, strict=True):
            found = check_reading(reading)
            if table is not reading.samples:
                relabelled = check_reading(replace(reading, samples=table))
                yield from (one for one in relabelled if one.check != "release-count")
                found = [one for one in found if one.check == "release-count"]
            yield from found
        yield from exclusions(self.rulings, self.samples)
        yield from check_decisions(self.rulings, self.samples)


def curate(store: Store, readings: Sequence[Reading], pin: bool = False) -> Curation:
    """Apply the workspace's decisions.csv. With `pin`, rows that were typed into it are completed there."""
    tables = [reading.samples for reading in readings]
    samples = join_samples(tables)
    rulings = rule(stored_decisions(store), samples)
    if pin:
        rulings = pin_typed_rows(store, rulings, samples)
    if labels := new_labels(rulings, samples):
        tables = [relabel(table, labels) for table in tables]
        samples = join_samples(tables)
    return Curation(readings, rulings, tables, merge_patients(rulings, samples))

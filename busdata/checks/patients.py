"""Patient ids that two cohorts have in common, though nothing else joins their samples."""

from collections.abc import Collection, Iterator
from itertools import combinations

import pandas as pd

from busdata.findings import Finding


def check_patients(samples: pd.DataFrame, groups: pd.DataFrame, published: Collection[str]) -> Iterator[Finding]:
    """Two `published` scopes each number their own patients, so they are not compared."""
    scopes: dict[str, dict[str, int]] = {}
    for patient_id, group in groups["split_group"].groupby(samples["patient_id"].to_numpy()).first().items():
        scope, _, local_id = str(patient_id).partition(":")
        scopes.setdefault(scope, {})[local_id] = group
    for first, second in combinations(sorted(scopes), 2):
        shared = [local_id for local_id, group in scopes[first].items() if scopes[second].get(local_id, group) != group]
        if shared and not (first in published and second in published):
            yield Finding(
                "shared-patient-id",
                f"{first} and {second} have patient ids in common ({len(shared):,}, such as {min(shared)}), and they "
                "count as different patients. If they are the same people, ingest both datasets with one --cohort.",
            )

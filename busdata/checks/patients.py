"""Patient ids that two cohorts have in common."""

from collections.abc import Collection, Iterator
from itertools import combinations

import pandas as pd

from busdata.findings import Finding


def check_patients(samples: pd.DataFrame, published: Collection[str]) -> Iterator[Finding]:
    """Two `published` scopes each number their own patients, so they are not compared."""
    scopes: dict[str, set[str]] = {}
    for patient_id in samples["patient_id"].dropna().unique():
        scope, _, local_id = patient_id.partition(":")
        scopes.setdefault(scope, set()).add(local_id)
    for first, second in combinations(sorted(scopes), 2):
        shared = scopes[first] & scopes[second]
        if shared and not (first in published and second in published):
            yield Finding(
                "shared-patient-id",
                f"{first} and {second} have patient ids in common ({len(shared):,}, such as {min(shared)}), and they "
                "count as different patients. If they are the same people, ingest both datasets with one --cohort.",
            )

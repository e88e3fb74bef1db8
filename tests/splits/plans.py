"""Making splits from small tables, as `busdata.split` does from an audit."""

import numpy as np
import pandas as pd

from busdata.duplicates.groups import find_groups
from busdata.splits.assign import make_split, start_assignment
from busdata.splits.extend import BaseSplit
from busdata.splits.request import Request, Rules
from busdata.splits.stratify import stratify
from busdata.store.schemas import SAMPLES
from busdata.store.tables import Table
from tests.splits.cohorts import findings_of, pairs_of


def stills(dataset, names, **columns):
    """Rows for `make`. Each has pixels of its own, unless `columns` say otherwise."""
    return [
        {
            "sample_id": f"{dataset}/{name}",
            "dataset": dataset,
            "path": str(name),
            "pixel_hash": f"pixels of {dataset}/{name}",
            "supervision": "none",
            "height": 100,
            "width": 100,
            **columns,
        }
        for name in (range(names) if isinstance(names, int) else names)
    ]


def make(rows, pairs=(), errors=(), ratios=None, folds=None, seed=0, source=None, **rules):
    samples, pairs = Table.of(SAMPLES, rows).rows, pairs_of(*pairs).assign(transform=None, mask_dice=np.nan)
    request = (Request.beside_holdout if rules.get("holdout") else Request.parse)(ratios, folds, seed)
    findings = findings_of(*[("error", sample, "Broken.") for sample in errors])
    assignment = start_assignment(samples, find_groups(samples, pairs), findings)
    return make_split(assignment, pairs, None, {}, request, Rules(**rules), source)


def assign(samples, groups, findings, request):
    """The rows that stratifying gives under no rules, in the order and with the index of `samples`."""
    assignment = start_assignment(samples.reset_index(drop=True), groups, findings)
    stratify(assignment, request)
    return assignment.rows().sort_index().set_axis(samples.index)


def extending(made, **options):
    return BaseSplit("v1", made.table, **options)


def where(made):
    """Each sample's part, or the number of its fold."""
    return {row.sample_id: row.part if pd.isna(row.fold) else row.fold for row in made.table.rows.itertuples()}


def first(made, part):
    return next(sample for sample, place in where(made).items() if place == part)


def reasons(made):
    return made.table.rows.dropna(subset="reason").set_index("sample_id")["reason"].to_dict()


def sizes(made):
    return {part.name: part.count for part in made.balance.parts}

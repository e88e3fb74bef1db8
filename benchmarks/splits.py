"""Balance against scikit-learn's StratifiedGroupKFold, and speed, on synthetic cohorts.

Run with `python -m benchmarks.splits balance` or `python -m benchmarks.splits speed`; both by default.
"""

import sqlite3
import sys
import time
from collections.abc import Callable
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pyarrow as pa
from sklearn.model_selection import StratifiedGroupKFold

from busdata.duplicates.pictures import Pictures
from busdata.splits.assign import make_split, start_assignment
from busdata.splits.request import Request, Rules
from busdata.splits.stratify import stratify
from busdata.store.cache import Cache
from busdata.store.schemas import SAMPLES
from busdata.store.tables import Table, write_table

SEEDS = range(20)
LABELS = np.array(["benign", "malignant", "normal"])
NO_FINDINGS = pd.DataFrame(columns=["check", "severity", "sample_id", "message"])
NO_PAIRS = pd.DataFrame(columns=["a", "b", "kind"])


def cohort(sizes: np.ndarray, rng: np.random.Generator, mixed: float, datasets: int = 1) -> pd.DataFrame:
    """Patients of the given sizes, as samples and groups in one. A share `mixed` of images draws its own label."""
    patient = np.repeat(np.arange(len(sizes)), sizes)
    shared, own = (rng.choice(LABELS, count, p=[0.55, 0.28, 0.17]) for count in (len(sizes), len(patient)))
    rows = pd.DataFrame({"split_group": patient, "label": np.where(rng.random(len(own)) < mixed, own, shared[patient])})
    rows["dataset"] = "set" + (rows["split_group"] % datasets).astype(str)
    rows["links"] = None
    rows["patient_id"] = rows["split_group"].astype(str)
    rows["sample_id"] = rows["dataset"] + "/images/" + rows.index.astype(str) + ".png"
    rows = rows.assign(series_id=None, pixel_hash="readable", supervision="mask")
    return rows.sample(frac=1, random_state=rng, ignore_index=True)


COHORTS: dict[str, Callable[[np.random.Generator], pd.DataFrame]] = {
    "38 patients of 3 to 39 images, mixed labels": lambda rng: cohort(rng.integers(3, 40, 38), rng, 0.6),
    "38 patients of 3 to 39 images, one label each": lambda rng: cohort(rng.integers(3, 40, 38), rng, 0),
    "238 images in groups of 1 to 7": lambda rng: cohort(np.repeat([1, 2, 3, 4, 7], [110, 40, 7, 5, 1]), rng, 0.02),
    "1,064 patients of 1 or 2 images": lambda rng: cohort(rng.integers(1, 3, 1064), rng, 0),
    "188 videos of 30 to 240 frames": lambda rng: cohort(rng.integers(30, 241, 188), rng, 0),
}


def worst_misses(rows: pd.DataFrame, part: np.ndarray, request: Request) -> tuple[float, float]:
    """The largest miss of a part's size and of a label's share in a part, in points."""
    counts = pd.crosstab(part, rows["label"].to_numpy()).to_numpy()
    sizes = counts.sum(axis=1)
    size_miss = abs(sizes / len(rows) - [target.share for target in request.targets])
    return 100 * size_miss.max(), 100 * abs(counts / sizes[:, None] - counts.sum(axis=0) / len(rows)).max()


def ours(rows: pd.DataFrame, request: Request) -> np.ndarray:
    assignment = start_assignment(rows, rows, NO_FINDINGS)
    stratify(assignment, request)
    return assignment.rows().sort_index()["fold"].to_numpy(int)


def scikit_learn(rows: pd.DataFrame, request: Request) -> np.ndarray:
    fold = np.empty(len(rows), int)
    splitter = StratifiedGroupKFold(request.folds, shuffle=True, random_state=request.seed)
    for index, (_, inside) in enumerate(splitter.split(rows, rows["label"], rows["split_group"])):
        fold[inside] = index
    return fold


def compare_balance() -> None:
    print("| Cohort | Folds | Size, busdata | scikit-learn | Labels, busdata | scikit-learn | Wins, trades, losses |")
    for name, draw in COHORTS.items():
        for folds in (5, 10):
            own, peer = np.empty((2, len(SEEDS), 2))  # for each seed, the misses of size and labels
            for seed in SEEDS:
                rows = draw(np.random.default_rng(seed))
                request = Request.parse(None, folds, seed)
                own[seed] = worst_misses(rows, ours(rows, request), request)
                peer[seed] = worst_misses(rows, scikit_learn(rows, request), request)
            print("|", " | ".join([name, str(folds), *compared(own.round(9), peer.round(9))]), "|", flush=True)


def compared(own: np.ndarray, peer: np.ndarray) -> list[str]:
    """The table's cells for the two methods' misses."""
    columns = [own[:, 0], peer[:, 0], own[:, 1], peer[:, 1]]
    cells = [f"{misses.mean():.2f} ({misses.max():.2f})" for misses in columns]
    wins = (own <= peer).all(axis=1)
    trades = ~wins & (own < peer).any(axis=1)
    losses = ~wins & ~trades
    return [*cells, f"{wins.sum()}, {trades.sum()}, {losses.sum()}"]


def as_audited(rows: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The samples and groups as an audit holds them, each sample with its own pixels, a mask and a box."""
    hashes = [sha256(str(index).encode()).hexdigest() for index in range(len(rows))]
    known = pa.Table.from_pandas(rows[["sample_id", "dataset", "label", "patient_id"]]).to_pydict()
    known |= {"pixel_hash": hashes, "mask_hash": hashes[::-1], "supervision": ["mask"] * len(rows)}
    known |= {"boxes": [[[10, 20, 130, 140]]] * len(rows), "links": [[]] * len(rows)}
    columns = {
        name: pa.array(known[name], kind) if name in known else pa.nulls(len(rows), kind)
        for name, kind in SAMPLES.columns.items()
    }
    samples = Table(SAMPLES.kind, pa.table(columns).sort_by("sample_id"), {}, {}).rows
    return samples, rows[["sample_id", "split_group"]].sort_values("sample_id", ignore_index=True)


def time_a_million() -> None:
    """All that `busdata split` does once the audit is current: assign, check for leaks, summarise, hash and write."""
    rng = np.random.default_rng(0)
    print("| A million rows in ten datasets | Request | CPU seconds | Wall seconds |")
    for name, sizes, request in (
        ("single images", np.ones(1_000_000, int), Request.parse()),
        ("patients of 3 to 39 images", rng.integers(3, 40, 47_700), Request.parse(None, 5)),
        ("one group of 300,000, and single images", np.append(300_000, np.ones(700_000, int)), Request.parse(None, 5)),
    ):
        samples, groups = as_audited(cohort(sizes, rng, 0.6, datasets=10))
        with TemporaryDirectory() as folder:
            cpu, wall = time.process_time(), time.perf_counter()
            assignment = start_assignment(samples, groups, NO_FINDINGS)
            made = make_split(assignment, NO_PAIRS, Pictures(Cache(sqlite3.connect(":memory:"))), {}, request, Rules())
            write_table(Path(folder) / "split.parquet", made.table)
            assert len(made.table.rows) == len(samples)
            cpu, wall = time.process_time() - cpu, time.perf_counter() - wall
        print(f"| {name} | {request} | {cpu:.1f} | {wall:.1f} |", flush=True)


if __name__ == "__main__":
    for chosen in sys.argv[1:] or ["balance", "speed"]:
        {"balance": compare_balance, "speed": time_a_million}[chosen]()

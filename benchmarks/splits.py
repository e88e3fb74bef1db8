"""Balance against scikit-learn's StratifiedGroupKFold, and speed, on synthetic cohorts.

Run with `python benchmarks/splits.py`.
"""

import time
from collections.abc import Callable

import numpy as np
import pandas as pd
from sklearn.model_selection import StratifiedGroupKFold

from busdata.splits.assign import assign
from busdata.splits.leaks import find_leaks
from busdata.splits.request import Request

SEEDS = range(20)
LABELS = np.array(["benign", "malignant", "normal"])
NO_FINDINGS = pd.DataFrame(columns=["severity", "sample_id", "message"])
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
    return rows.assign(series_id=None, pixel_hash="readable").sample(frac=1, random_state=rng, ignore_index=True)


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
    split = assign(rows, rows, NO_FINDINGS, request)
    return split["fold"].to_numpy(int) if request.folds else split["part"].map({"train": 0, "val": 1, "test": 2}).array


def scikit_learn(rows: pd.DataFrame, request: Request) -> np.ndarray:
    fold = np.empty(len(rows), int)
    splitter = StratifiedGroupKFold(request.folds, shuffle=True, random_state=request.seed)
    for index, (_, inside) in enumerate(splitter.split(rows, rows["label"], rows["split_group"])):
        fold[inside] = index
    return fold


def compare_balance() -> None:
    print("| Cohort | Request | Size, busdata | Labels, busdata | Size, scikit-learn | Labels, scikit-learn |")
    for name, draw in COHORTS.items():
        for folds in (5, 10, None):
            runs = [(draw(np.random.default_rng(seed)), Request.parse(None, folds, seed)) for seed in SEEDS]
            cells = [name, str(runs[0][1])]
            for method in (ours, scikit_learn) if folds else (ours,):
                misses = np.array([worst_misses(rows, method(rows, request), request) for rows, request in runs])
                cells += [f"{column.mean():.2f} ({column.max():.2f})" for column in misses.T]
            print("|", " | ".join(cells), "|", flush=True)


def time_a_million() -> None:
    rng = np.random.default_rng(0)
    print("| A million rows | Request | CPU seconds to split | to check |")
    for name, sizes in {
        "single images": np.ones(1_000_000, int),
        "patients of 3 to 39 images": rng.integers(3, 40, 47_700),
        "one group of 300,000, and single images": np.append(300_000, np.ones(700_000, int)),
    }.items():
        rows = cohort(sizes, rng, 0.6, datasets=10)
        for request in (Request.parse(), Request.parse(None, 5)):
            start = time.process_time()
            split = assign(rows, rows, NO_FINDINGS, request)
            middle = time.process_time()
            assert find_leaks(rows, NO_PAIRS, split).clean
            print(f"| {name} | {request} | {middle - start:.1f} | {time.process_time() - middle:.1f} |", flush=True)


if __name__ == "__main__":
    compare_balance()
    time_a_million()

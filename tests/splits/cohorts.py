"""Small tables for the split tests, and a brute-force account of what is linked."""

import numpy as np
import pandas as pd

LABELS = ["benign", "malignant", "normal"]
KINDS = ["identical", "copy", "same-view"]


def samples_of(ids, **columns):
    defaults = {
        "dataset": "d",
        "label": None,
        "patient_id": None,
        "links": None,
        "series_id": None,
        "pixel_hash": "readable",
        "supervision": "none",
    }
    return pd.DataFrame({"sample_id": list(ids), **defaults, **columns}).astype("str")


def pairs_of(*rows):
    return pd.DataFrame(rows, columns=["a", "b", "kind"], dtype="str")


def findings_of(*rows):
    return pd.DataFrame(rows, columns=["severity", "sample_id", "message"], dtype="str").assign(check="unreadable")


def split_of(**parts):
    """Each sample's part by its id; a number is a fold."""
    rows = [(key, "train", part) if isinstance(part, int) else (key, part, None) for key, part in parts.items()]
    return pd.DataFrame(rows, columns=["sample_id", "part", "fold"]).astype({"fold": "Int64"})


def cohort(sizes, labels=None, **columns):
    """Samples and groups for groups of the given sizes."""
    group = np.repeat(np.arange(len(sizes)), sizes)
    samples = samples_of([f"d/{index}.png" for index in range(len(group))], label=labels, **columns)
    return samples, samples[["sample_id"]].assign(split_group=pd.array(group, dtype="Int64"))


def patients(seed):
    """38 patients of 3 to 39 images, most with several labels."""
    rng = np.random.default_rng(seed)
    sizes = rng.integers(3, 40, 38)
    return cohort(sizes, np.concatenate([rng.choice(LABELS, size, p=rng.dirichlet([2, 1, 3])) for size in sizes]))


def tangle(seed, count=90):
    """Samples and pairs with random duplicates, patients and series, across datasets."""
    rng = np.random.default_rng(seed)

    def sometimes(values, share):
        return [f"id:{rng.integers(values)}" if rng.random() < share else None for _ in range(count)]

    samples = samples_of(
        [f"s{index}" for index in range(count)],
        dataset=rng.choice(["a", "b"], count),
        label=rng.choice([*LABELS, None], count),
        patient_id=sometimes(25, 0.4),
        series_id=sometimes(12, 0.2),
    )
    ends = [rng.choice(samples["sample_id"], 2, replace=False) for _ in range(count // 6)]
    return samples, pairs_of(*[(a, b, rng.choice(KINDS)) for a, b in ends])


def links(samples, pairs):
    """Every direct link as (a, b, route), in both directions."""
    found = {link for a, b, kind in pairs.itertuples(index=False) for link in [(a, b, kind), (b, a, kind)]}
    for route in ("patient", "series"):
        for _, ids in samples.groupby(f"{route}_id")["sample_id"]:
            found |= {(a, b, route) for a in ids for b in ids if a != b}
    return found


def reach(samples, direct):
    """For each sample, the set of all that a chain of the links leads to."""
    reached = {key: {key} for key in samples["sample_id"]}
    for a, b, _ in direct:
        joined = reached[a] | reached[b]
        reached |= dict.fromkeys(joined, joined)
    return reached


def groups_of(samples, pairs):
    reached = reach(samples, links(samples, pairs))
    return samples[["sample_id"]].assign(split_group=pd.factorize(pd.Series(map(min, reached.values())))[0])

"""How well a default audit finds duplicates in real images, beside pHash.

    python -m benchmarks.accuracy DATA [SEED]

DATA is the folder of public datasets that docs/accuracy.md describes. SEED varies the edits.
"""

import csv
import sys
import tempfile
from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

import busdata
from busdata.phantoms.edits import EDITS, apply_edits

METHODS = ("default", "phash")
Groups = Mapping[str, object]


def audit(folder: Path, source: str | None = None) -> dict[str, Groups]:
    """For each method, the duplicate group of each path."""
    with tempfile.TemporaryDirectory() as workspace:
        busdata.ingest(folder, manifests=workspace, source=source)
        results = {method: busdata.audit(manifests=workspace, method=method) for method in METHODS}
    return {
        name: dict(zip(one.samples["path"], one.groups["duplicate_group"], strict=True))
        for name, one in results.items()
    }


def linked(groups: Groups) -> set[tuple[str, str]]:
    members = pd.Series(list(groups), list(groups.values())).groupby(level=0)
    return {pair for _, paths in members for pair in combinations(sorted(paths), 2)}


def rows(path: Path) -> list[dict[str, str]]:
    return list(csv.DictReader(path.read_text().splitlines()))


def busi(data: Path) -> dict[str, dict[str, int]]:
    listed = linked({row["path"]: row["group"] for row in rows(data / "busi-expert-groups.csv")})
    found = {method: linked(groups) for method, groups in audit(data / "busi").items()}
    return {
        method: {"listed": len(listed), "missed": len(listed - pairs), "unlisted": len(pairs - listed)}
        for method, pairs in found.items()
    }


def liver(data: Path) -> dict[str, dict[str, int]]:
    pairs = rows(data / "lus-pairs.csv")
    totals = Counter(row["verdict"] for row in pairs)
    return {
        method: {
            f"{verdict} linked of {total}": sum(
                groups[row["a"]] == groups[row["b"]] for row in pairs if row["verdict"] == verdict
            )
            for verdict, total in totals.items()
        }
        for method, groups in audit(data / "lus").items()
    }


def patients(data: Path) -> dict[str, dict[str, int]]:
    """Different patients of two hospitals, none of whom should be linked."""
    owner = {
        f"{site}/images/{row['image']}": (site, row["patient"])
        for site in ("poland", "spain")
        for row in rows(data / "lesions-256" / site / "labels.csv")
    }
    return {
        method: {
            "patients": len(set(owner.values())),
            "pairs across patients": sum(owner[a] != owner[b] for a, b in linked(groups)),
        }
        for method, groups in audit(data / "lesions-256").items()
    }


def edited(originals: list[Path], recipes: Iterable[list[str]], rng: np.random.Generator) -> dict[str, dict[str, int]]:
    """One edited copy of each original, audited with the originals. No other copy can lead to it."""
    with tempfile.TemporaryDirectory() as scratch:
        for number, (path, recipe) in enumerate(zip(originals, recipes, strict=False)):
            image = np.asarray(Image.open(path).convert("L"))
            Image.fromarray(image).save(Path(scratch, f"{number}-a.png"), compress_level=1)
            Image.fromarray(apply_edits(image, recipe, rng)).save(Path(scratch, f"{number}-b.png"), compress_level=1)
        found = {method: linked(groups) for method, groups in audit(Path(scratch), "folder").items()}
    right = {method: sum(a.split("-")[0] == b.split("-")[0] for a, b in pairs) for method, pairs in found.items()}
    return {
        method: {"copies": len(originals), "found": right[method], "false pairs": len(pairs) - right[method]}
        for method, pairs in found.items()
    }


def distinct_originals(data: Path) -> list[Path]:
    """Full-size images that show different views: BrEaST's, and BUSI's that have no listed duplicate."""
    root = data / "busi/Dataset_BUSI_with_GT"
    listed = rows(data / "busi-expert-groups.csv")
    sizes = Counter(row["group"] for row in listed)
    grouped = {root / row["path"] for row in listed if sizes[row["group"]] > 1}
    return sorted(data.glob("breast/*/case???.png")) + sorted(set(root.glob("*/*).png")) - grouped)


def main(data: Path, seed: int) -> None:
    def show(title: str, figures: Mapping[str, Mapping[str, int]]) -> None:
        print(
            f"{title:36}",
            *(
                f"{method}: { {name: int(count) for name, count in counts.items()} }"
                for method, counts in figures.items()
            ),
            flush=True,
        )

    rng = np.random.default_rng(seed)
    show("BUSI against the radiologists", busi(data))
    show("Liver fans", liver(data))
    show("lesions-256", patients(data))
    sets = {"poland": sorted(data.glob("lesions-256/poland/images/*.png")), "originals": distinct_originals(data)}
    for name, originals in sets.items():
        for edit in EDITS:
            show(f"{name}, {edit}", edited(originals, [[edit]] * len(originals), rng))
        for attempt in range(3):
            recipes = [list(rng.choice(list(EDITS), 3, replace=False)) for _ in originals]
            show(f"{name}, three edits ({attempt + 1})", edited(originals, recipes, rng))


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]) if len(sys.argv) > 2 else 1)

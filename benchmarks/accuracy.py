"""How well a default audit finds duplicates in real images, beside pHash.

    python -m benchmarks.accuracy DATA [SEED]

DATA is the folder of public datasets that docs/accuracy.md describes. SEED varies the edits.
"""

import csv
import sys
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from itertools import combinations
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
from PIL import Image

import busdata
from busdata.phantoms.augmentations import AUGMENTATIONS
from busdata.phantoms.edits import EDITS, REPUBLISHING, apply_edits

METHODS = ("default", "phash")
CHAINS = ("clahe sharpen", "sharpen sharpen", "turn elastic", "turn squash")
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


def patients(data: Path, cut_out: bool = False) -> dict[str, dict[str, int]]:
    """Different patients of two hospitals, none of whom should be linked; or their lesions, cut out on black."""
    owner = {}
    with tempfile.TemporaryDirectory() as scratch:
        for site in ("poland", "spain"):
            for row in rows(data / "lesions-256" / site / "labels.csv"):
                path = data / "lesions-256" / site / "images" / row["image"]
                image, name = grey(path), f"{site}-{path.stem}.{'jpg' if cut_out else 'png'}"
                Image.fromarray(image * (grey(mask_of(path)) > 0) if cut_out else image).save(Path(scratch, name))
                owner[name] = site, row["patient"]
        found = audit(Path(scratch), "folder")
    return {
        method: {
            "patients": len(set(owner.values())),
            "pairs across patients": sum(owner[a] != owner[b] for a, b in linked(groups)),
        }
        for method, groups in found.items()
    }


def grey(path: Path) -> np.ndarray:
    return np.asarray(Image.open(path).convert("L"))


def mask_of(path: Path) -> Path:
    return path.parents[1] / "masks" / path.name


def with_copies(originals: list[Path], copies: Iterable[np.ndarray]) -> dict[str, dict[str, int]]:
    """One copy of each original, audited with the originals. No other copy can lead to it."""
    with tempfile.TemporaryDirectory() as scratch:
        for number, (path, copy) in enumerate(zip(originals, copies, strict=True)):
            cv2.imwrite(f"{scratch}/{number}-a.png", grey(path))
            cv2.imwrite(f"{scratch}/{number}-b.png", copy if copy.ndim == 2 else copy[..., ::-1])
        found = {method: linked(groups) for method, groups in audit(Path(scratch), "folder").items()}
    right = {method: sum(a.split("-")[0] == b.split("-")[0] for a, b in pairs) for method, pairs in found.items()}
    return {
        method: {"copies": len(originals), "found": right[method], "false pairs": len(pairs) - right[method]}
        for method, pairs in found.items()
    }


def edited(originals: list[Path], recipes: list[list[str]], rng: np.random.Generator) -> dict[str, dict[str, int]]:
    copies = (apply_edits(grey(path), recipe, rng) for path, recipe in zip(originals, recipes, strict=True))
    return with_copies(originals, copies)


def lesion_crops(originals: list[Path], share: float) -> dict[str, dict[str, int]]:
    """Boxes of each lesion's shape around its centre, with this `share` of the area, enlarged to 224×224."""
    crops = {}
    for path in originals:
        image = grey(path)
        x, y, width, height = cv2.boundingRect(grey(mask_of(path)))
        if width:
            lesion, frame = np.array([width, height]), np.array(image.shape[::-1])
            box = lesion + 0.3 * lesion.max()
            size = np.minimum(box * np.sqrt(share * image.size / box.prod()), frame).astype(int)
            left, top = np.clip((x, y) + (lesion - size) // 2, 0, frame - size)
            crops[path] = cv2.resize(image[top : top + size[1], left : left + size[0]], (224, 224))
    return with_copies(list(crops), crops.values())


def repack(data: Path) -> dict[str, dict[str, int]]:
    """Each file of a published repack of BUSI, with no other copy of its source beside it."""
    copies = defaultdict(list)
    for path in sorted(data.glob("augmented/*/*")):
        source = f"{path.parent.name}/{path.name.partition(')')[0]}).png"
        copies[data / "busi/Dataset_BUSI_with_GT" / source].append(path)
    totals = {method: Counter() for method in METHODS}
    for turn in range(max(map(len, copies.values()))):
        sources = [source for source, own in copies.items() if turn < len(own)]
        for method, counts in with_copies(sources, [grey(copies[source][turn]) for source in sources]).items():
            totals[method].update(counts)
    return totals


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
    show("lesions-256, cut out", patients(data, cut_out=True))
    show("augmented, each file alone", repack(data))
    poland = sorted(data.glob("lesions-256/poland/images/*.png"))
    for share in (0.1, 0.2):
        show(f"poland, lesions cropped to {share:.0%}", lesion_crops(poland, share))
    for name, originals in {"poland": poland, "originals": distinct_originals(data)}.items():
        for recipe in (*EDITS, *CHAINS):
            show(f"{name}, {recipe}", edited(originals, [recipe.split()] * len(originals), rng))
        for kind, edits in {"edits": REPUBLISHING, "augmentations": AUGMENTATIONS}.items():
            recipes = [list(rng.choice(list(edits), 3, replace=False)) for _ in originals]
            show(f"{name}, three {kind}", edited(originals, recipes, rng))


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]) if len(sys.argv) > 2 else 1)

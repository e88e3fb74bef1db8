"""Train RAT-Net's `small` preset beside its ablations and a U-Net, and compare them on the test part.

    python -m benchmarks.ratnet_study FOLDER [--volumes N] [--variants NAME...] [--epochs N]
    python -m benchmarks.ratnet_study FOLDER --real DATASET... [--variants NAME...] [--epochs N]

The first draws hard phantom volumes into FOLDER, and also scores grey thresholds on them. The second takes real
datasets, and by default trains RAT-Net and the U-Net alone. The same command again resumes.
"""

import argparse
import time
from pathlib import Path

import nrrd
import numpy as np
import pandas as pd
from busdata_trainers.ratnet.settings import small
from scipy.ndimage import gaussian_filter

import busdata
from busdata.cli.compare import show_comparison
from busdata.cli.evaluate import show_evaluation
from busdata.phantoms.cohort import write_cohort
from busdata.priors.rectangle import Rectangle
from busdata.scoring.run import Run

VARIANTS = {
    "ratnet": {},
    "unet": {"network": "unet"},
    "segformer": {"head": "segformer", "rasab": False, "encoder_rac": False},
    "segformer-rac": {"head": "segformer", "rasab": False},
    "no-rasab": {"rasab": False, "encoder_rac": False},
    "rasab": {"encoder_rac": False},
}
SMOOTHING = (1, 3, 3)  # sigmas in voxels: about a millimetre, and a third of the smallest lesion's radius


def best_dice(greys: np.ndarray, mask: np.ndarray, rows: slice, columns: slice) -> float:
    """Of all that is darker than a grey within the rows and columns, at the best grey for this very volume."""
    greys, inside = greys[:, rows, columns], mask[:, rows, columns]
    hits, found = (np.bincount(values, minlength=256).cumsum() for values in (greys[inside], greys.ravel()))
    return float((2 * hits / (found + mask.sum())).max())


def print_thresholds(cohort: Path, manifests: Path, prior: Rectangle) -> None:
    tested = pd.read_parquet(manifests / "splits/main.parquet").query("part == 'test'")["sample_id"]
    scores = []
    for path in pd.read_parquet(manifests / "samples").set_index("sample_id").loc[tested, "path"].unique():
        files = (cohort / folder / Path(path).name for folder in ("images", "masks"))
        greys, mask = (nrrd.read(str(file), index_order="C")[0] for file in files)
        smooth, whole = gaussian_filter(greys, SMOOTHING), (slice(None), slice(None))
        trials = (greys, whole), (smooth, whole), (smooth, prior.slices(*greys.shape[1:]))
        scores.append([best_dice(voxels, mask > 0, *region) for voxels, region in trials])
    plain, smoothed, confined = np.mean(scores, axis=0)
    print(
        f"Dice per volume of each test volume's best grey threshold: {plain:.3f}; after smoothing {smoothed:.3f}; "
        f"after smoothing and within the suspicious region {confined:.3f}."
    )


def train(name: str, folder: Path, epochs: int) -> Path:
    began = time.process_time()
    settings = VARIANTS[name] | {"epochs": epochs}
    done = busdata.train("ratnet", split="main", manifests=folder / "manifests", settings=settings, out=folder / name)
    print(f"{name}: validation Dice {done.runs[0].dice:.3f}, {time.process_time() - began:.0f} s of CPU", flush=True)
    return done.folder


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--real", type=Path, nargs="+")
    parser.add_argument("--variants", choices=VARIANTS, nargs="+")
    parser.add_argument("--epochs", type=int, default=small().epochs)
    parser.add_argument("--volumes", type=int, default=100)
    given = parser.parse_args()
    manifests, cohort = given.folder / "manifests", given.folder / "cohort"
    if not (manifests / "splits/main.parquet").exists():
        busdata.audit(
            given.real or (cohort if cohort.exists() else write_cohort(cohort, given.volumes)), manifests=manifests
        )
        busdata.split("main", manifests=manifests)

    names = given.variants or (["ratnet", "unet"] if given.real else VARIANTS)
    runs = [train(name, given.folder, given.epochs) for name in names]
    print("Real data." if given.real else "Synthetic data.")
    if not given.real and (prior := Run(runs[0]).card.facts.get("prior")):
        print_thresholds(cohort, manifests, Rectangle(**prior["suspicious"]))
    if len(runs) > 1:
        show_comparison(busdata.compare(runs, manifests=manifests))
    else:
        show_evaluation(busdata.evaluate(runs[0], manifests=manifests))


if __name__ == "__main__":
    main()

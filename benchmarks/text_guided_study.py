"""Two studies of the text-guided model's `small` preset on real data. The same command again resumes.

    python -m benchmarks.text_guided_study transfer FOLDER DATASET... --test DATASET
    python -m benchmarks.text_guided_study boxes FOLDER DATASET...

`transfer` trains the preset as it is and scores a held-out dataset. `boxes` reduces 80% of the training masks to boxes,
and trains a shortened preset with and without them, for the same number of steps, under three seeds.
"""

import argparse
import time
from pathlib import Path

import pandas as pd

import busdata
from busdata.cli.evaluate import show_evaluation

SEEDS = (0, 1, 2)
SHORTENED = {
    "box_share": 0.8,
    "size": 112,
    "width": 32,
    "epochs": 10,
    "steps_per_epoch": 40,
    "validate_every": 10,
    "weak_after_epochs": 2,
}
ARMS = {
    "boxes": {},  # a batch of 8 holds 4 masks on average
    "masks": {"weak": False},  # 8 masks in a step
    "four-masks": {"weak": False, "batch_size": 4},  # as many masks in a step as with boxes
}


def scored(folder: Path, name: str, settings: dict):
    began, manifests = time.process_time(), folder / "manifests"
    done = busdata.train("text-guided", split="main", manifests=manifests, settings=settings, out=folder / name)
    print(f"{name}: validation Dice {done.runs[0].dice:.3f}, {time.process_time() - began:.0f} s of CPU", flush=True)
    return busdata.evaluate(done.folder, manifests=manifests)


def transfer(folder: Path, datasets: list[Path], test: Path) -> None:
    if not (folder / "manifests/splits/main.parquet").exists():
        busdata.ingest(test, name="held-out", manifests=folder / "manifests")
        busdata.audit(datasets, manifests=folder / "manifests")
        busdata.split("main", holdout=["held-out"], manifests=folder / "manifests")
    show_evaluation(scored(folder, "small", {}))


def boxes(folder: Path, datasets: list[Path]) -> None:
    if not (folder / "manifests/splits/main.parquet").exists():
        busdata.audit(datasets, manifests=folder / "manifests")
        busdata.split("main", ratios="60/10/30", manifests=folder / "manifests")
    figures = {}
    for seed in SEEDS:
        for arm, changes in ARMS.items():
            found = scored(folder, f"{arm}-{seed}", SHORTENED | changes | {"seed": seed}).headline
            figures[arm, seed] = {name: figure.value for name, figure in found.metrics.items()}
    table = pd.DataFrame(figures)
    for arm in ARMS:
        print(f"\n{arm}, by seed:\n{table[arm].assign(mean=table[arm].mean(axis=1)).round(3)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("study", choices=["transfer", "boxes"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("datasets", type=Path, nargs="+")
    parser.add_argument("--test", type=Path)
    given = parser.parse_args()
    if given.study == "boxes":
        boxes(given.folder, given.datasets)
    elif given.test:
        transfer(given.folder, given.datasets, given.test)
    else:
        parser.error("transfer needs --test")


if __name__ == "__main__":
    main()

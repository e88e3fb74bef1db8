"""From the rows of a split to a prior and its heatmap."""

from dataclasses import dataclass
from itertools import zip_longest

import pandas as pd

from busdata.arrays import Floats
from busdata.errors import BusdataError
from busdata.priors.coverage import cover
from busdata.priors.heatmap import Tally
from busdata.priors.lesions import read_lesions, with_lesion
from busdata.priors.record import Coverage, Prior, Step
from busdata.priors.rectangle import Rectangle
from busdata.splits.split import Split, fold_title, rows_digest
from busdata.store.cache import Cache

THRESHOLD = 0.3  # the best in RAT-Net's paper
SWEEP = tuple(tenths / 10 for tenths in range(1, 10))


@dataclass(frozen=True)
class Request:
    split: str
    datasets: tuple[str, ...]
    threshold: float = THRESHOLD
    per_volume: bool = False
    test: bool = False  # measure the coverage of the test part too

    def __post_init__(self) -> None:
        if not 0 <= self.threshold < 1:
            raise BusdataError(
                f"--threshold {self.threshold:g} is no share of the heatmap's peak. Give at least 0 and less than 1."
            )


def estimate(rows: pd.DataFrame, cache: Cache, request: Request, fold: int | None) -> tuple[Prior, Floats]:
    """`rows` are samples with their part and fold. The test part is not read unless the request asks for it."""
    every = Split(request.split, rows).parts(fold)
    parts = {name: part for name, part in every.items() if name != "test" or request.test}
    marked = with_lesion(parts["train"])
    if marked.empty:
        raise _no_lesions(parts["train"], fold_title(request.split, fold))
    tally = Tally(int(marked["height"].max()), int(marked["width"].max()), request.per_volume)
    for lesion in read_lesions(marked, cache):
        tally.add(lesion)
    counts = tally.counts()
    heatmap = counts / counts.max()
    rectangles = [Rectangle.around(heatmap > threshold) for threshold in (0, request.threshold, *SWEEP)]
    covered = {name: cover(read_lesions(parts[name], cache), rectangles) for name in parts if name != "train"}
    prior = Prior(
        split=request.split,
        fold=fold,
        datasets=request.datasets,
        threshold=request.threshold,
        per_volume=request.per_volume,
        suspicious=rectangles[0],
        high_probability=rectangles[1],
        height=tally.height,
        width=tally.width,
        peak=int(counts.max()),
        lesions=tally.lesions,
        frames=len(marked),
        coverage={name: Coverage(count, *shares[:2]) for name, (count, shares) in covered.items() if count},
        sweep=tuple(Step(*step) for step in zip_longest(SWEEP, rectangles[2:], covered["val"][1][2:])),
        stretch=tally.stretch(),
        inputs={name: rows_digest(part) for name, part in parts.items()},
    )
    return prior, heatmap


def _no_lesions(training: pd.DataFrame, name: str) -> BusdataError:
    if training.empty:
        cause = "none of its training images is in the chosen datasets. Choose others with --dataset"
    elif (training["supervision"] != "none").any():
        cause = "every annotated training image is empty. Add lesions, or make another split"
    else:
        cause = "no training image has a mask or a box. Add annotations, then make a new split"
    return BusdataError(f"The split {name} has no training lesion to count: {cause}.")

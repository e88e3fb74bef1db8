"""From the rows of a split to a prior: its heatmap, its rectangles, and how much of other lesions those hold."""

from collections.abc import Iterable, Sequence
from dataclasses import astuple, dataclass
from itertools import zip_longest

import numpy as np
import pandas as pd

from busdata.arrays import Floats
from busdata.duplicates.groups import unit_ids
from busdata.errors import BusdataError
from busdata.names import is_volume
from busdata.priors.heatmap import Lesion, LesionCounter, read_lesions, with_lesion
from busdata.priors.prior import PartCoverage, Prior, RectangleCoverage, SweepStep
from busdata.priors.rectangle import Rectangle, pixel_range
from busdata.sources import VOLUME_SOURCES
from busdata.splits.split import Split, fold_title, rows_digest
from busdata.store.cache import Cache

THRESHOLD = 0.3  # the best in RAT-Net's paper
SWEEP = tuple(tenths / 10 for tenths in range(1, 10))


@dataclass(frozen=True)
class PriorRequest:
    """The options of `busdata prior`."""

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


def estimate(rows: pd.DataFrame, cache: Cache, request: PriorRequest, fold: int | None) -> tuple[Prior, Floats]:
    """Count the training lesions into a prior and its heatmap.

    `rows` are samples with their part and fold. The test part is not read unless the request asks for it.
    """
    parts = Split(request.split, rows).parts(fold)
    if not request.test:
        del parts["test"]
    marked = with_lesion(parts["train"])
    if marked.empty:
        raise _no_lesions(parts["train"], fold_title(request.split, fold))

    counter = LesionCounter(int(marked["height"].max()), int(marked["width"].max()), request.per_volume)
    for lesion in read_lesions(marked, cache):
        counter.add(lesion)
    counts = counter.counts()
    heatmap = counts / counts.max()
    suspicious = Rectangle.around(heatmap > 0)
    high_probability = Rectangle.around(heatmap > request.threshold)
    swept = [Rectangle.around(heatmap > threshold) for threshold in SWEEP]

    coverage: dict[str, PartCoverage] = {}
    swept_coverage: dict[str, list[RectangleCoverage]] = {}
    for name, part in parts.items():
        if name == "train":
            continue
        lesions, by_rectangle = _measure_coverage(read_lesions(part, cache), [suspicious, high_probability, *swept])
        swept_coverage[name] = by_rectangle[2:]
        if lesions:
            coverage[name] = PartCoverage(lesions, suspicious=by_rectangle[0], high_probability=by_rectangle[1])

    prior = Prior(
        split=request.split,
        fold=fold,
        datasets=request.datasets,
        threshold=request.threshold,
        per_volume=request.per_volume,
        suspicious=suspicious,
        high_probability=high_probability,
        height=counter.height,
        width=counter.width,
        peak=int(counts.max()),
        lesions=counter.lesions,
        frames=len(marked),
        coverage=coverage,
        sweep=tuple(SweepStep(*step) for step in zip_longest(SWEEP, swept, swept_coverage["val"])),
        stretch=counter.outlying_lesion(),
        inputs={name: rows_digest(part) for name, part in parts.items()},
    )
    return prior, heatmap


def refuse_mixture(marked: pd.DataFrame, sources: dict[str, str]) -> None:
    """Refuse to count lesions of different organs, or of volumes and 2D scans, which do not lie in one frame.

    `marked` are the rows that would be counted, and `sources` is by dataset. An unknown organ fits any.
    """
    in_series = unit_ids(marked) != marked["sample_id"]
    of_volume_source = marked["dataset"].map(sources).isin(VOLUME_SOURCES)
    has_slice_spacing = marked["spacing_slice_mm"].notna()
    in_volume_format = marked["path"].map(is_volume).astype(bool)
    in_volume = in_series & (of_volume_source | has_slice_spacing | in_volume_format)
    for kinds in (marked["organ"], in_volume.map({True: "volumes", False: "2D scans"})):
        datasets = marked["dataset"].groupby(kinds).unique()
        if len(datasets) > 1:
            mixed = " with ".join(f"{kind} ({', '.join(sorted(names))})" for kind, names in datasets.items())
            raise BusdataError(f"This prior would mix {mixed}. Choose the datasets to count with --dataset.")


def _measure_coverage(
    lesions: Iterable[Lesion], rectangles: Sequence[Rectangle]
) -> tuple[int, list[RectangleCoverage]]:
    """Count the lesions and, unless there are none, measure how each rectangle covers them."""
    edges = np.array([astuple(rectangle) for rectangle in rectangles]).T[..., np.newaxis]
    shares = np.array([_shares_inside(lesion, edges) for lesion in lesions])  # lesions × rectangles
    by_rectangle = []
    for inside in shares.T:
        by_rectangle.append(RectangleCoverage(whole=float((inside == 1).mean()), pixels=float(inside.mean())))
    return len(shares), by_rectangle


def _shares_inside(lesion: Lesion, edges: Floats) -> Floats:
    """Measure the share of a lesion's pixels in each rectangle, which is scaled to each frame's own size.

    `edges` is 4 × rectangles × 1: their tops, lefts, bottoms and rights.
    """
    top, bottom = pixel_range(edges[0], edges[2], lesion.height)
    left, right = pixel_range(edges[1], edges[3], lesion.width)
    row_is_inside = (top <= lesion.row) & (lesion.row < bottom)
    overlap = np.minimum(lesion.right, right) - np.maximum(lesion.left, left)
    pixels_inside = (np.maximum(overlap, 0) * row_is_inside).sum(axis=1)
    pixels = (lesion.right - lesion.left).sum()
    return np.asarray(pixels_inside / pixels)


def _no_lesions(training: pd.DataFrame, name: str) -> BusdataError:
    if training.empty:
        cause = "none of its training images is in the chosen datasets. Choose others with --dataset"
    elif (training["supervision"] != "none").any():
        cause = "every annotated training image is empty. Add lesions, or make another split"
    else:
        cause = "no training image has a mask or a box. Add annotations, then make a new split"
    return BusdataError(f"The split {name} has no training lesion to count: {cause}.")

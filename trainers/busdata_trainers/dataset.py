"""A part of a certified split as a torch dataset, for people with their own model."""

from collections.abc import Callable, Sequence
from os import PathLike
from typing import Any

import numpy as np
import torch
from torch.utils.data import Dataset

from busdata.errors import BusdataError
from busdata.frame_cache import decode, frame_files
from busdata.priors.rectangle import Rectangle
from busdata.workspace import Workspace, retry_on_damaged_cache
from busdata_trainers.data.batches import Samples

Item = dict[str, Any]


class ManifestDataset(Dataset[Any]):
    """The samples with masks, resized to a square. A split that leaks or is stale is refused.

    An item has an `image` (slices, size, size) from 0 to 1, a `mask` (1, size, size) of 0 and 1, both float32, its
    `sample_id` and its `supervision`. Under `boxes`, samples with only boxes join in, their boxes filled as the mask.
    `rows` are the items' rows of the samples table.
    """

    def __init__(
        self,
        split: str,
        part: str = "train",
        *,
        manifests: str | PathLike[str] = "manifests",
        fold: int | None = None,
        datasets: Sequence[str] = (),
        size: int = 256,
        slices: int = 1,
        boxes: bool = False,
        transform: Callable[[Item], Any] | None = None,
    ) -> None:
        if part not in ("train", "val", "test"):
            raise BusdataError(f"There is no part '{part}'. Choose train, val or test.")
        if slices not in (1, 3) or size < 1:
            raise BusdataError(f"slices must be 1 or 3 and size at least 1, not {slices} and {size}.")
        self._samples = _read_samples(manifests, split, part, fold, datasets, size, slices, boxes)
        self.transform = transform
        self.rows = self._samples.rows
        self._ids = self.rows["sample_id"].tolist()

    def __len__(self) -> int:
        return len(self._ids)

    def __getitem__(self, index: int) -> Any:
        sample_id = self._ids[index]
        batch = self._samples.batch(np.array([index]))
        mask = batch.masks[0].to(torch.float32)
        if not batch.strong:
            for left, top, right, bottom in batch.boxes[0].tolist():
                rows, columns = Rectangle(top, left, bottom, right).slices(*mask.shape[1:])
                mask[0, rows, columns] = 1
        item = {
            "image": batch.images[0] / 255,
            "mask": mask,
            "sample_id": sample_id,
            "supervision": "mask" if batch.strong else "box",
        }
        return self.transform(item) if self.transform else item


@retry_on_damaged_cache
def _read_samples(
    manifests: str | PathLike[str],
    name: str,
    part: str,
    fold: int | None,
    datasets: Sequence[str],
    size: int,
    slices: int,
    boxes: bool,
) -> Samples:
    """Certify the split, and decode the annotated samples of one part into the frame cache."""
    with Workspace.open(manifests) as workspace:
        split = workspace.certify(name)
        samples = workspace.samples(datasets)
        if fold is not None:
            split.choose_folds(fold)
        elif part != "test" and split.folds:
            raise BusdataError(f"The split {name} has folds. Choose a fold from {split.fold_range}.")
        placed = split.place(samples).parts(fold)[part]
        usable = ["mask", "box"] if boxes else ["mask"]
        rows = placed[placed["supervision"].isin(usable)]
        if rows.empty:
            raise BusdataError(f"The {part} part of the split {name} has no annotated sample that can be used.")
        files = frame_files(workspace, rows, size)
        decode(files, workspace)
    return Samples(rows, placed, files, slices)

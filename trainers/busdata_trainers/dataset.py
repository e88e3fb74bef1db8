"""A part of a certified split as a torch dataset, for people with their own model."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.utils.data import Dataset

from busdata.api.arguments import StrPath
from busdata.api.certified import certify, chosen_folds, require_split
from busdata.errors import BusdataError
from busdata.priors.rectangle import Rectangle
from busdata.priors.rows import folds_of, parts_of
from busdata.store.cache import Cache
from busdata.store.folder import Store
from busdata.wording import ranges
from busdata_trainers.data.samples import Samples, decode, frame_files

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
        manifests: StrPath = "manifests",
        fold: int | None = None,
        datasets: Sequence[str] = (),
        size: int = 256,
        slices: int = 1,
        boxes: bool = False,
        transform: Callable[[Item], Any] | None = None,
    ) -> None:
        def read(cache: Cache) -> Samples:
            certified = certify(workspace, cache, split, datasets)
            if fold is not None:
                chosen_folds(certified.split.rows, split, fold)
            elif part != "test" and (folds := folds_of(certified.split.rows)):
                raise BusdataError(f"The split {split} has folds. Choose a fold from {ranges(folds)}.")
            placed = parts_of(certified.rows, fold)[part]
            rows = placed[placed["supervision"].isin(["mask", "box"] if boxes else ["mask"])]
            if rows.empty:
                raise BusdataError(f"The {part} part of the split {split} has no annotated sample that can be used.")
            files = frame_files(workspace, certified, rows, size)
            decode(files, certified, cache)
            return Samples(rows, placed, files, slices)

        if part not in ("train", "val", "test"):
            raise BusdataError(f"There is no part '{part}'. Choose train, val or test.")
        if slices not in (1, 3) or size < 1:
            raise BusdataError(f"slices must be 1 or 3 and size at least 1, not {slices} and {size}.")
        workspace = Store(Path(manifests))
        require_split(workspace, split)
        self._samples, self.transform = workspace.with_cache(read), transform
        self.rows = self._samples.rows
        self._ids = self.rows["sample_id"].tolist()

    def __len__(self) -> int:
        return len(self._ids)

    def __getitem__(self, index: int) -> Any:
        sample, batch = self._ids[index], self._samples.batch(np.array([index]))
        mask = batch.masks[0].to(torch.float32)
        for left, top, right, bottom in [] if batch.strong else batch.boxes[0].tolist():
            mask[0][Rectangle(top, left, bottom, right).slices(*mask.shape[1:])] = 1
        supervision = "mask" if batch.strong else "box"
        item = {"image": batch.images[0] / 255, "mask": mask, "sample_id": sample, "supervision": supervision}
        return self.transform(item) if self.transform else item

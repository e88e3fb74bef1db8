"""Rows of a split with their cached masks, made without files."""

import numpy as np

from busdata.ingestion.scan import mask_facts
from busdata.priors.estimate import PriorRequest, estimate
from busdata.store.schemas import SAMPLES
from busdata.store.tables import Table


def block(size, top, left, bottom, right):
    mask = np.zeros(size, np.uint8)
    mask[top:bottom, left:right] = 1
    return mask


class Marks:
    def __init__(self):
        self.cache, self.samples, self.places = {}, [], {}

    def still(self, name, mask, part="train", fold=None, **columns):
        return self._add(name, part, fold, mask_facts(mask, self.cache) | columns)

    def boxes(self, name, size, boxes, part="train"):
        return self._add(name, part, None, {"height": size[0], "width": size[1], "supervision": "box", "boxes": boxes})

    def volume(self, name, masks, part="train", **columns):
        for at, mask in enumerate(masks):
            self.still(f"{name}#{at}", mask, part, series_id=f"d:{name}", frame_index=at, path=name, **columns)
        return self

    @property
    def rows(self):
        rows = Table.of(SAMPLES, self.samples).rows
        parts, folds = zip(*(self.places[sample] for sample in rows["sample_id"]), strict=True)
        return rows.assign(part=parts, fold=folds).astype({"fold": "Int64"})

    def estimate(self, fold=None, threshold=0.3, per_volume=False, test=False):
        return estimate(self.rows, self.cache, PriorRequest("v1", (), threshold, per_volume, test), fold)

    def _add(self, name, part, fold, facts):
        self.samples.append({"sample_id": f"d/{name}", "dataset": "d", "path": name} | facts)
        self.places[f"d/{name}"] = part, fold
        return self

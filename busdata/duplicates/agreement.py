"""How well two aligned textures agree, tile by tile."""

from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np

from busdata.arrays import Floats, Mask

TILE = 16
TRIMMED = 0.2  # share of the tiles left out, so that neither shared lettering nor added calipers decide
UNCHANGED = 0.8  # a tile whose speckle correlates better holds the same pixels in both, if a little misaligned
TEXTURED = 0.4  # a region with less of the others' contrast, such as a cyst or a blanked patch, says nothing
MOSTLY = 0.7


@dataclass(frozen=True)
class Agreement:
    """In one band: the sums from which the correlation over any set of tiles follows."""

    sums: Floats  # of the product, each square and the area: 4 × rows × columns

    def without_best(self) -> float:
        return self._trimmed(1)

    def without_worst(self) -> float:
        return self._trimmed(-1)

    def within(self, tiles: Mask) -> float:
        return float(_correlation(self.sums[:, tiles].sum(1)))

    def unchanged_share(self) -> float:
        return float(self.sums[3][_correlation(self.sums) > UNCHANGED].sum() / self.sums[3].sum())

    def changed(self) -> Mask:
        """The tiles that neither are the same in both nor lie beside one that is."""
        same = (_correlation(self.sums) > UNCHANGED).view(np.uint8)
        return np.asarray(cv2.dilate(same, cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))) == 0)

    def middle(self) -> Mask:
        tiles = np.zeros_like(self.sums[0], bool)
        rows, columns = round(0.3 * self.sums.shape[1]), round(0.3 * self.sums.shape[2])
        tiles[rows:-rows, columns:-columns] = True
        return tiles

    def is_textured(self, tiles: Mask) -> bool:
        """Whether both pictures have something to compare in most of these tiles."""
        weaker, area = self.sums[1:3].min(0), self.sums[3]
        textured = weaker * area.sum() > TEXTURED**2 * self.sums[1:3].max(0).sum() * area
        return bool(area[tiles & textured].sum() > MOSTLY * area[tiles].sum())

    def _trimmed(self, direction: int) -> float:
        tiles = self.sums.reshape(4, -1)
        tiles = tiles[:, np.argsort(direction * _correlation(tiles), kind="stable")]
        area = np.cumsum(tiles[3])
        return float(_correlation(tiles[:, area <= (1 - TRIMMED) * area[-1]].sum(1)))


def agreements(first: Floats, second: Floats, shared: Mask) -> list[Agreement]:
    """Over the `shared` pixels: in speckle, then in anatomy's edges along each axis."""
    weights = shared.astype(np.float32)
    a, b = _bands(first) * weights, _bands(second) * weights
    rows, columns = _tile_of(len(weights)), _tile_of(weights.shape[1]).T
    sums = np.broadcast_arrays(*(rows @ plane @ columns for plane in (a * b, a * a, b * b, weights)))
    return [Agreement(band) for band in np.stack(sums, axis=1, dtype=float)]


def _bands(texture: Floats) -> Floats:
    smooth = cv2.GaussianBlur(texture, (7, 7), 1.3)
    fine = texture - cv2.GaussianBlur(smooth, (7, 7), 1.5)
    return np.array([fine, cv2.Sobel(smooth, -1, 1, 0), cv2.Sobel(smooth, -1, 0, 1)])


@cache
def _tile_of(length: int) -> Floats:
    """A matrix that sums `length` pixels into tiles."""
    count = max(length // TILE, 4)
    return np.asarray(np.arange(count)[:, None] == np.arange(length) * count // length, np.float32)


def _correlation(sums: Floats) -> Floats:
    return np.asarray(sums[0] / np.sqrt(np.abs(sums[1] * sums[2]) + 1e-6))

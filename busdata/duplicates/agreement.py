"""Measure, tile by tile, how well two aligned textures agree."""

import math
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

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
    """How well two aligned textures agree in one band: sums that give the correlation over any set of tiles."""

    sums: Floats  # of the product, each square and the area: 4 × rows × columns

    def without_best(self) -> float:
        return self._trimmed(1)

    def without_worst(self) -> float:
        return self._trimmed(-1)

    def contrast(self) -> float:
        """The root mean square of the fainter texture."""
        totals = self.sums.sum((1, 2))
        return float(np.sqrt(totals[1:3].min() / max(totals[3], 1)))

    def within(self, tiles: Mask) -> float:
        return float(_correlation(self.sums[:, tiles].sum(1)))

    def unchanged_share(self) -> float:
        area = self.sums[3]
        unchanged = _correlation(self.sums) > UNCHANGED
        return float(area[unchanged].sum() / max(area.sum(), 1))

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
        squares, area = self.sums[1:3], self.sums[3]
        weaker, stronger = squares.min(0), squares.max(0)
        textured = weaker * area.sum() > TEXTURED**2 * stronger.sum() * area
        return bool(area[tiles & textured].sum() > MOSTLY * area[tiles].sum())

    def _trimmed(self, direction: int) -> float:
        tiles = self.sums.reshape(4, -1)
        tiles = tiles[:, np.argsort(direction * _correlation(tiles), kind="stable")]
        area = np.cumsum(tiles[3])
        kept = area <= (1 - TRIMMED) * area[-1]
        return float(_correlation(tiles[:, kept].sum(1)))


class Bands(NamedTuple):
    """The agreement of two textures in speckle, and in anatomy's edges along the layers of tissue and across them."""

    fine: Agreement
    along: Agreement
    across: Agreement
    grains: float  # how many independent specks the edges along the layers have, in the smoother texture

    @classmethod
    def of(cls, first: Floats, second: Floats, shared: Mask) -> "Bands":
        # The mask's own edge is in both textures.
        weights = cv2.erode(shared, np.ones((5, 5), np.uint8)).astype(np.float32)
        a, b = _bands(first), _bands(second)
        level = _levelling(a[1:])
        for bands in (a, b):
            bands[1:] = (level @ bands[1:].reshape(2, -1)).reshape(2, *weights.shape)
            bands *= weights
        rows, columns = _tile_of(len(weights)), _tile_of(weights.shape[1]).T
        sums = np.empty((3, 4, len(rows), columns.shape[1]))
        product = np.empty_like(weights)
        for band in range(3):
            for at, (one, other) in enumerate(((a, b), (a, a), (b, b))):
                sums[band, at] = rows @ np.multiply(one[band], other[band], out=product) @ columns
        sums[:, 3] = rows @ weights @ columns
        _, ours, theirs, areas = sums[1]
        grains = min(_grains(a[1], ours, areas), _grains(b[1], theirs, areas))
        return cls(Agreement(sums[0]), Agreement(sums[1]), Agreement(sums[2]), grains)

    def score(self) -> float:
        """Layers agree between strangers in one direction; the other direction cannot."""
        return min(self.along.without_best(), self.across.without_best())

    def sameness(self) -> float:
        """How well the speckle agrees, or else the edges, which outlive sharpening and blur."""
        return max(self.fine.without_worst(), min(self.along.without_worst(), self.across.without_worst()))

    def disagree(self, tiles: Mask, least: float) -> bool:
        """Whether both frames have texture in these tiles, and yet agree there by less than `least`."""
        return self.fine.is_textured(tiles) and min(self.along.within(tiles), self.across.within(tiles)) < least


def _bands(texture: Floats) -> Floats:
    """Give the speckle, and the edges along x and y."""
    bands = np.empty((3, *texture.shape), np.float32)
    smooth = cv2.GaussianBlur(texture, (7, 7), 1.3)
    cv2.subtract(texture, cv2.GaussianBlur(smooth, (7, 7), 1.5), bands[0])
    cv2.Sobel(smooth, -1, 1, 0, bands[1])
    cv2.Sobel(smooth, -1, 0, 1, bands[2])
    return bands


def _levelling(edges: Floats) -> Floats:
    """Find the turn that takes edges along x and y to those along the layers, which are weaker, and across them."""
    x, y = edges.reshape(2, -1)
    angle = math.atan2(-2 * (x @ y), y @ y - x @ x) / 2
    return np.array([[math.cos(angle), math.sin(angle)], [-math.sin(angle), math.cos(angle)]], np.float32)


def _grains(image: Floats, energies: Floats, areas: Floats) -> float:
    """Count an image's independent specks: the area over which its energy is spread, divided by that of a speck.

    `energies` and `areas` are those of its tiles.
    """
    total = energies.sum()
    if not total:
        return 0
    spread = total**2 / np.sum(energies**2 / np.maximum(areas, 1))
    flat, width = image.ravel(), image.shape[1]
    beside, below, falling, rising = (flat[lag:] @ flat[:-lag] / total for lag in (2, 2 * width, width + 1, width - 1))
    determinant = ((1 - beside) * (1 - below) - (rising - falling) ** 2) / 4  # of the slopes' second moments
    return float(spread * math.sqrt(max(determinant, 0)) / (2 * math.pi))


@cache
def _tile_of(length: int) -> Floats:
    """A matrix that sums `length` pixels into tiles."""
    count = max(length // TILE, 4)
    return np.asarray(np.arange(count)[:, None] == np.arange(length) * count // length, np.float32)


def _correlation(sums: Floats) -> Floats:
    return np.asarray(sums[0] / np.sqrt(np.abs(sums[1] * sums[2]) + 1e-6))

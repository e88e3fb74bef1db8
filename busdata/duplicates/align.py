"""Lay one fingerprint's picture over another's: find a start, refine it, and if need be bend it."""

from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from busdata.arrays import Affine, Floats, Grey, Mask
from busdata.duplicates.fingerprint import GIST_SIMILARITY, LENGTH, Fingerprint, scaling, textures

LAYOUT, SLIDE = (56, 56), 7  # the size at which fields are slid, and by how many pixels at most
EDGES_ALIKE = 0.2  # once slid; nine in ten strangers with close gists stay under it, and frames of one view reach 0.27
STEPS, LEAST_STEP = 20, 0.03  # of refining at most; and a step, in pixels at half size, after which none is needed
BEND_SMOOTHING = 3  # pixels


class Start(NamedTuple):
    """A first alignment of two pictures."""

    a_to_b: Affine
    inverted: bool = False  # one is the other's negative
    support: float = 0  # by landmarks, in perfect matches

    def reversed(self) -> "Start":
        return self._replace(a_to_b=np.linalg.inv(self.a_to_b))


def match_layout(first: Fingerprint, second: Fingerprint) -> Start | None:
    """Lay field on field and slide one to fit, for frames that look alike as a whole but share little speckle."""
    if first.gist.astype(np.float32) @ second.gist < GIST_SIMILARITY * LENGTH**2:
        return None
    a, b = first.coarse_texture(LAYOUT), second.coarse_texture(LAYOUT)
    inner = cv2.Sobel(a, -1, 1, 0)[SLIDE:-SLIDE, SLIDE:-SLIDE]  # lateral edges: layers would fit at any shift
    correlation = cv2.matchTemplate(cv2.Sobel(b, -1, 1, 0), inner, cv2.TM_CCORR_NORMED)
    _, alike, _, (x, y) = cv2.minMaxLoc(correlation)
    if alike < EDGES_ALIKE:
        return None
    shift = _shift(x - SLIDE, y - SLIDE)
    from_first = scaling(first.picture.shape[::-1], LAYOUT)
    to_second = scaling(LAYOUT, second.picture.shape[::-1])
    return Start(to_second @ shift @ from_first)


def warp(
    image: Floats, to_image: Affine, shape: tuple[int, ...], nearest: bool = False, border: int = cv2.BORDER_CONSTANT
) -> Floats:
    """Resample `image` on a grid of `shape`, whose pixels `to_image` maps to the image's."""
    flags = cv2.WARP_INVERSE_MAP | (cv2.INTER_NEAREST if nearest else cv2.INTER_LINEAR)
    return cv2.warpAffine(image, to_image[:2], (shape[1], shape[0]), flags=flags, borderMode=border)


@dataclass(frozen=True)
class Aligned:
    """Two pictures on one grid: the box around the tissue that both show, in the first one's pixels."""

    first: Floats
    second: Floats
    shared: Mask
    area: int  # of that tissue, before its edge was trimmed
    corner: tuple[int, int]  # of the box, as (x, y)

    @classmethod
    def of(cls, a: Fingerprint, b: Fingerprint, start: Start) -> "Aligned":
        """Lay b, which should be the finer of the two, over a."""
        both = cv2.bitwise_and(a.tissue, warp(b.tissue, start.a_to_b, a.picture.shape, nearest=True))
        shared = cv2.erode(both, np.ones((3, 3), np.uint8))
        x, y, width, height = cv2.boundingRect(shared)
        box = np.s_[y : y + max(height, 1), x : x + max(width, 1)]
        from_box = start.a_to_b @ _shift(x, y)
        second = warp(_antialiased(b.picture, start.a_to_b), from_box, shared[box].shape)
        if start.inverted:
            second = 255 - second
        return cls(a.picture[box].astype(np.float32), second, shared[box], cv2.countNonZero(both), (x, y))

    @property
    def side(self) -> int:
        """The shorter side of the box."""
        return int(min(self.shared.shape))

    def textures(self) -> list[Floats]:
        return textures([self.first, self.second], self.shared.astype(np.float32))

    def correction(self) -> Affine:
        """Find the small map of the first picture's pixels under which the second fits better.

        The textures are correlated at half size, where speckle no longer traps the search.
        """
        tissue = (cv2.pyrDown(self.shared * np.uint8(255)) == 255).astype(np.float32)
        a, b = textures([cv2.pyrDown(self.first), cv2.pyrDown(self.second)], tissue, 2)
        to_first = _shift(*self.corner) @ np.diag([2, 2, 1])
        return np.asarray(to_first @ _fit(a, b, tissue) @ np.linalg.inv(to_first))

    def bent(self) -> "Aligned":
        """Move each part of the second picture to where it fits the first, as undoes an elastic warp."""
        a, b = (cv2.convertScaleAbs(texture, None, 40, 128) for texture in self.textures())
        search = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_FAST)
        search.setFinestScale(1)
        search.setVariationalRefinementIterations(0)
        flow = search.calc(a, b, None)  # type: ignore[call-overload]
        flow = cv2.GaussianBlur(flow, (0, 0), BEND_SMOOTHING)
        rows, columns = np.indices(a.shape, np.float32)
        sources = columns + flow[..., 0], rows + flow[..., 1]
        shared = self.shared & cv2.remap(self.shared, *sources, cv2.INTER_NEAREST)
        return Aligned(self.first, cv2.remap(self.second, *sources, cv2.INTER_LINEAR), shared, self.area, self.corner)


def _antialiased(picture: Grey, to_picture: Affine) -> Floats:
    """Blur away the detail that a coarser grid cannot hold."""
    steps = np.linalg.norm(to_picture[:2, :2], axis=1)
    values = picture.astype(np.float32)
    if steps.max() < 1.3:
        return values
    across, down = 0.4 * np.sqrt(np.maximum(steps**2 - 1, 0.01))
    return cv2.GaussianBlur(values, (0, 0), across, sigmaY=down)


def _fit(a: Floats, b: Floats, tissue: Floats) -> Affine:
    """Find the map under which b correlates best with a, by Gauss–Newton steps.

    Each step explains b as a multiple of a, plus the ways in which a changes when the map does.
    """
    height, width = a.shape
    x, y = np.arange(width, dtype=np.float32), np.arange(height, dtype=np.float32)[:, None]
    x, y = x - width / 2, y - height / 2
    across, down = (cv2.Sobel(a, -1, *order, ksize=1, scale=0.5) * tissue for order in ((1, 0), (0, 1)))
    changes = np.array([a, across * x, across * y, across, down * x, down * y, down]).reshape(7, -1)
    products = np.array([changes @ change for change in changes], float)  # thrice as fast as one thin matrix product
    explain = np.linalg.inv(products + 1e-3 * np.eye(7))
    from_middle, to_middle = _shift(width / 2, height / 2), _shift(-width / 2, -height / 2)
    reach = np.array([width / 2, height / 2, 1])
    a_to_b, moved = np.eye(3), b
    for _ in range(STEPS):
        parts = explain @ (changes @ moved.ravel())
        if parts[0] < 0.05:
            break
        step = np.eye(3)
        step[:2] -= parts[1:].reshape(2, 3) / parts[0]
        a_to_b = a_to_b @ from_middle @ step @ to_middle
        if (np.abs(step - np.eye(3)) @ reach).max() < LEAST_STEP:
            break
        moved = warp(b, a_to_b, a.shape)
    return a_to_b


def _shift(x: float, y: float) -> Affine:
    return np.array([[1, 0, x], [0, 1, y], [0, 0, 1.0]])

"""Find a fingerprint's landmarks: blobs, each described in a way that no turn, mirror or inversion changes.

The picture is looked at in several views, of different sizes and shapes. A blob's patch is laid level with the layers
of tissue around it, and then mirrored and inverted into a standard pose.
"""

import math
from functools import cache
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from busdata.arrays import Floats, Integers
from busdata.duplicates.field import painted_over, with_shadows
from busdata.duplicates.fingerprint import NOISE_FLOOR, SIDE, Fingerprint, quantise


class View(NamedTuple):
    side: int  # of a square with its area
    blobs: int  # at most
    votes: bool  # otherwise its landmarks are only there to be found, by the coarse views of a small crop
    narrowing: float = 1


VIEWS = (View(128, 70, False), View(90, 32, False), View(64, 24, True), View(45, 24, True), View(32, 12, True))
SQUASHED = View(54, 24, True)  # an oblong frame is also seen as it would look once resized to a square
UNSQUASHED = View(48, 20, True)  # and a square one as it may have looked before, wide or tall
SQUARE_ENOUGH, USUAL_ASPECT = 1.2, 1.6
MOST_LANDMARKS = sum(view.blobs for view in VIEWS) + 2 * UNSQUASHED.blobs

EDGE = 5  # pixels of a view; nearer its edge, too much of a patch would be missing
PADDING = 8  # around a view, so that every patch lies within it
CENTRE, CENTRE_PULL = (0.5, 0.4), 3  # where lesions lie; preferring blobs there finds a twentieth more crops
WINDOW, WINDOW_SIGMA = 17, 4.5  # in which the layers' direction is measured, at every other pixel
PATCH, PATCH_STEP = 12, 1.35  # samples along each side, and the pixels between them
TERMS = 32  # of a descriptor
# Keeps what differs between blobs and outlives an edit; benchmarks/descriptors.py makes it. Each term is even or odd
# along either axis, so that a mirror only changes signs.
PROJECTION = Path(__file__).with_name("projection.npy")

LANDMARK = np.dtype(
    [
        ("descriptor", np.int8, TERMS),
        ("point", "<f2", 2),  # in the picture's pixels
        ("axes", "<f2", (2, 2)),  # their columns are one pixel of the view along the patch's x and y
        ("bright", "?"),
        ("votes", "?"),
    ]
)

_STEPS = (np.arange(PATCH) - (PATCH - 1) / 2) * PATCH_STEP
_GRID = np.array([*np.meshgrid(_STEPS, _STEPS), np.ones((PATCH, PATCH))], np.float32).reshape(3, -1)
_BELL = cv2.getGaussianKernel(WINDOW, WINDOW_SIGMA, cv2.CV_32F)
_WEIGHTS = (_BELL @ _BELL.T)[::2, ::2].ravel()
_NEARBY = np.ones((5, 5), np.uint8)


def find_landmarks(fingerprint: Fingerprint) -> Integers:
    """Give the fingerprint's LANDMARK rows, those that vote first."""
    landmarks, patches = find_patches(fingerprint)
    projection, is_odd = _projection()
    terms = patches @ projection
    # The standard pose makes positive, for each axis, the steadiest term that is odd along that axis alone.
    deciding = (is_odd & ~is_odd[::-1]).argmax(1)
    mirrors = np.where(terms[:, deciding] < 0, -1, 1).astype(np.float32)
    for axis in range(2):
        terms[:, is_odd[axis]] *= mirrors[:, axis, None]
    landmarks["descriptor"] = quantise(terms)
    landmarks["axes"] = landmarks["axes"] * mirrors[:, None]
    return landmarks


def find_patches(fingerprint: Fingerprint) -> tuple[Integers, Floats]:
    """Give LANDMARK rows without descriptors, and each one's patch, inverted if the blob is dark."""
    height, width = fingerprint.picture.shape
    if not fingerprint.tissue.any():
        return np.empty(0, LANDMARK), np.empty((0, PATCH**2), np.float32)
    views = _views(fingerprint.aspect)
    sizes = np.array([_size(view, width, height) for view in views])
    # The views lie below each other on one sheet, so that all their blobs are described at once.
    tops = np.cumsum([0, *sizes[:, 1] + 2 * PADDING])
    sheet = np.zeros((tops[-1], sizes[:, 0].max() + 2 * PADDING), np.float32)
    contrasts = np.zeros_like(sheet)
    found = []
    for view, top, (image, tissue) in zip(views, tops, _draw(fingerprint, views, sizes), strict=False):
        rows, columns = image.shape
        padded = cv2.copyMakeBorder(image, PADDING, PADDING, PADDING, PADDING, cv2.BORDER_REPLICATE)
        sheet[top : top + padded.shape[0], : padded.shape[1]] = padded
        contrast, blobs = _blobs(image, tissue, view.blobs)
        contrasts[top + PADDING : top + PADDING + rows, PADDING : PADDING + columns] = contrast
        found.append(blobs)
    view_of = np.repeat(np.arange(len(views)), [len(blobs) for blobs in found])
    y, x = np.divmod(np.concatenate(found), sizes[view_of, 0])
    shift = np.column_stack([np.full_like(x, PADDING), tops[view_of] + PADDING])
    x, y = x + shift[:, 0], y + shift[:, 1]

    landmarks = np.zeros(len(x), LANDMARK)
    if not len(x):
        return landmarks, np.empty((0, PATCH**2), np.float32)
    centres = _peaks(contrasts, x, y)
    turns = _layer_directions(sheet, x, y)
    patches = _patches(sheet, centres, turns)
    bright = contrasts[y, x] > 0
    patches[~bright] *= -1

    zoom = np.divide((width, height), sizes)[view_of]
    landmarks["point"] = (centres - shift + 0.5) * zoom - 0.5
    landmarks["axes"] = turns * zoom[:, :, None]
    landmarks["bright"] = bright
    landmarks["votes"] = np.array([view.votes for view in views])[view_of]
    return landmarks, patches


@cache
def _projection() -> tuple[Floats, Integers]:
    """Load the projection, and flag its terms that are odd along x, and along y."""
    projection = np.load(PROJECTION).astype(np.float32)
    terms = projection.reshape(PATCH, PATCH, TERMS)
    is_odd = [(terms * np.flip(terms, axis)).sum((0, 1)) < 0 for axis in (1, 0)]
    return projection, np.array(is_odd)


def _views(aspect: float) -> list[View]:
    views = list(VIEWS)
    if 1 / SQUARE_ENOUGH < aspect < SQUARE_ENOUGH:
        views += [UNSQUASHED._replace(narrowing=narrowing) for narrowing in (USUAL_ASPECT, 1 / USUAL_ASPECT)]
    else:
        views.append(SQUASHED._replace(narrowing=aspect))
    return sorted(views, key=lambda view: not view.votes)


def _size(view: View, width: int, height: int) -> tuple[int, int]:
    zoom, narrowing = view.side / SIDE, math.sqrt(view.narrowing)
    smallest = 2 * EDGE + 2
    return max(round(width * zoom / narrowing), smallest), max(round(height * zoom * narrowing), smallest)


def _draw(fingerprint: Fingerprint, views: list[View], sizes: Integers) -> list[tuple[Floats, Integers]]:
    """Draw each view, and its tissue."""
    tissue = with_shadows(fingerprint.tissue)
    painted = fingerprint.picture if tissue.all() else painted_over(fingerprint.picture, 1 - tissue)
    full = 16 * np.sqrt(painted, dtype=np.float32)  # lifts the faint echoes of a darkened copy, and those in a lesion
    smooth = cv2.GaussianBlur(full, (7, 7), 1.2)
    drawn = []
    for view, size in zip(views, sizes.tolist(), strict=True):
        image = cv2.resize(full if view.side > SIDE / 2 else smooth, size)
        inside = cv2.resize(tissue, size, interpolation=cv2.INTER_NEAREST_EXACT)
        drawn.append((cv2.GaussianBlur(image, (5, 5), 0.8), cv2.erode(inside, _NEARBY)))
    return drawn


def _blobs(image: Floats, tissue: Integers, count: int) -> tuple[Floats, Integers]:
    """Give each pixel's contrast with its surround, and the flat positions of the blobs that stand out most."""
    blob = cv2.GaussianBlur(image, (7, 7), 1.4)
    contrast = blob - cv2.GaussianBlur(blob, (11, 11), 2)
    strength = np.abs(contrast)
    preference = _preference(image.shape)
    peaks = np.flatnonzero((strength == cv2.dilate(strength, _NEARBY)) & tissue.view(bool))
    usual = cv2.blur(strength, (15, 15)).take(peaks) + NOISE_FLOOR / 4 + strength.mean()
    merits = strength.take(peaks) * preference.take(peaks) / usual
    best = np.argsort(-merits, kind="stable")[:count]
    return contrast, peaks[best[merits[best] > 0.01]]


@cache
def _preference(shape: tuple[int, ...]) -> Floats:
    """Weigh the pixels of a view: most at CENTRE, and not at all at its edge."""
    profiles = []
    for length, centre in zip(shape, CENTRE[::-1], strict=True):
        profile = np.exp(-CENTRE_PULL * (np.linspace(0, 1, length) - centre) ** 2)
        profile[:EDGE] = profile[-EDGE:] = 0
        profiles.append(profile)
    return np.outer(*profiles).astype(np.float32)


def _peaks(contrasts: Floats, x: Integers, y: Integers) -> Floats:
    """Place each peak between pixels, by a parabola along either axis."""
    middle = (y * contrasts.shape[1] + x)[:, None]
    steps = np.array([1, contrasts.shape[1]])
    before, peak, after = (contrasts.take(middle + side * steps) for side in (-1, 0, 1))
    offsets = (after - before) / (2 * (2 * peak - before - after) + 1e-9)
    return np.asarray(np.column_stack([x, y]) + np.clip(offsets, -0.5, 0.5), np.float32)


def _patches(sheet: Floats, centres: Floats, turns: Floats) -> Floats:
    """Sample a turned grid around each centre, as a row."""
    to_sheet = np.concatenate([turns, centres[:, :, None]], 2)
    return cv2.remap(sheet, to_sheet[:, 0] @ _GRID, to_sheet[:, 1] @ _GRID, cv2.INTER_LINEAR)


def _layer_directions(sheet: Floats, x: Integers, y: Integers) -> Floats:
    """Give for each blob the turn from level to the layers around it, as a 2×2 matrix."""
    half = WINDOW // 2
    slopes = []
    for order in ((1, 0), (0, 1)):
        windows = np.lib.stride_tricks.sliding_window_view(cv2.Sobel(sheet, -1, *order), (WINDOW, WINDOW))
        slopes.append(windows[:, :, ::2, ::2][y - half, x - half].reshape(len(x), -1))
    across, down = slopes
    angles = np.arctan2(-2 * (across * down) @ _WEIGHTS, (down * down - across * across) @ _WEIGHTS) / 2
    cosines, sines = np.cos(angles), np.sin(angles)
    return np.array([[cosines, -sines], [sines, cosines]]).transpose(2, 0, 1)

"""Reduce a frame to what the search and the proof need: a texture, landmarks with descriptors, and a gist.

A fingerprint depends on its frame alone, so it can be cached. A landmark's descriptor is the lowest DCT terms of the
patch around it, on which mirrors and quarter turns only swap terms and change signs.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from busdata.arrays import Affine, Floats, Grey, Integers, Mask
from busdata.graph import components
from busdata.media.pixels import resize, size_for
from busdata.store.cache import Cache, fingerprint_key

# Runs store fingerprints. Raise this, beside the cache's REVISION, only if old and new ones cannot be compared.
EDITION = 1

SIDE = 160  # a texture has the area of a square of this side
LONGEST_ASPECT = 6  # a longer field, such as a panorama, is squeezed to this so that patches still fit across it
SHADING = 15  # a box filter this wide, run twice, holds gain and attenuation but no anatomy
CONTRAST_WINDOW = 21
NOISE_FLOOR = 1.2  # grey levels; weaker texture, as in a shadow, is not amplified to full contrast
GAIN = 32  # levels of a stored texture per unit of local contrast
OUTSIDE = -128  # marks what is not tissue in a stored texture

SCALES = (0.56, 0.46, 0.38, 0.3)  # close enough that a cropped copy shares some scale with its original
SQUASHED_SCALES = (0.42, 0.32)  # the frame is also described as it would look once resized to a square
SQUARE_ENOUGH = 1.2
UNSQUASHED_SCALE, UNSQUASHED_ASPECT = 0.36, 1.65  # and an exact square as it may have looked before, wide or tall
BLOBS = 24  # per scale; 40 cost twice the search for the same edited copies
GIST = 10  # the gist is this many DCT terms along each axis
GIST_SIMILARITY = 0.55  # a frame's nearest stranger typically has 0.45, and another frame of its view 0.6 to 0.95
LEAST_TISSUE, FEWEST_LANDMARKS = 2_000, 6  # pixels of texture, and landmarks, without which no pair is proven

PATCH = 16
TERMS = [(u, v) for u in range(6) for v in range(6) if 0 < u * u + v * v <= 34]  # 32 of them; u counts along x
LENGTH = 127  # of a stored descriptor, whose terms are int8
# Discounts what an edit changes and what all tissue shares, such as layers; benchmarks/centres.py makes it.
METRIC = Path(__file__).with_name("metric.npy")

_U, _V = np.array(TERMS).T
_TRANSPOSED = np.array([TERMS.index((v, u)) for u, v in TERMS])
_COSINES = np.cos(np.pi * np.arange(6)[:, None] * (np.arange(PATCH) + 0.5) / PATCH)
_COSINES[0] /= np.sqrt(2)
_BASIS = np.stack([np.outer(_COSINES[v], _COSINES[u]).ravel() for u, v in TERMS], axis=1).astype(np.float32)

# A pose is one of the eight ways to lay a picture down. Bit 4 transposes it; then bit 2 reverses x and bit 1 y.
POSES = np.array([np.diag([x, y]) @ np.eye(2)[::t] for t in (1, -1) for x in (1, -1) for y in (1, -1)])
_SIGNS = np.array([x**_U * y**_V for _ in range(2) for x in (1, -1) for y in (1, -1)], np.int8)
# BETWEEN[p, q] turns a into b when a in pose p looks like b in pose q.
BETWEEN = np.array([[(q.T @ p == POSES).all((1, 2)).argmax() for q in POSES] for p in POSES], np.uint8)

LANDMARK = np.dtype([("point", "<f4", 2), ("descriptor", np.int8, 32), ("scale", np.uint8)])
_HEAD = np.dtype([("shape", "<i4", 2), ("to_frame", "<f8", (3, 3)), ("gist", np.int8, GIST**2), ("landmarks", "<i4")])


@dataclass(frozen=True)
class Fingerprint:
    texture: Integers  # the scan field with shading and contrast evened out; int8
    to_frame: Affine  # from the texture's pixels to the frame's
    landmarks: Integers  # LANDMARK rows: blobs in the texture, and which of the scales found each
    gist: Integers  # the coarse layout of the whole field, which outlives a change of speckle; int8

    @property
    def comparable(self) -> bool:
        """Whether an edited copy of the frame could be found and proven."""
        return len(self.landmarks) >= FEWEST_LANDMARKS and cv2.countNonZero(self.tissue()) >= LEAST_TISSUE

    def floats(self) -> Floats:
        """The texture, zero outside the tissue."""
        return np.asarray(self.texture * (self.texture != OUTSIDE), np.float32)

    def tissue(self) -> Mask:
        return np.asarray(self.texture != OUTSIDE).view(np.uint8)

    def pack(self) -> bytes:
        """The bytes that the cache and runs store."""
        head = np.array((self.texture.shape, self.to_frame, self.gist, len(self.landmarks)), _HEAD)
        return head.tobytes() + self.landmarks.tobytes() + self.texture.tobytes()

    @classmethod
    def unpack(cls, data: bytes) -> "Fingerprint":
        shape, to_frame, gist, count = np.frombuffer(data, _HEAD, 1)[0]
        landmarks = np.frombuffer(data, LANDMARK, count, _HEAD.itemsize)
        texture = np.frombuffer(data, np.int8, offset=_HEAD.itemsize + landmarks.nbytes)
        return cls(texture.reshape(shape), to_frame, landmarks, gist)


_EMPTY = Fingerprint(np.full((1, 1), OUTSIDE, np.int8), np.eye(3), np.empty(0, LANDMARK), np.zeros(GIST**2, np.int8))


@dataclass(frozen=True)
class Frames:
    """The distinct frames among the samples, which are what the search compares.

    A frame is its position in the order of the pixels' hashes, so names and the order of files change nothing.
    """

    pixel_hashes: Sequence[str]
    phashes: Sequence[str]
    series: Sequence[Sequence[int]]  # the frames of each video or volume, in their order
    cache: Cache

    def __len__(self) -> int:
        return len(self.pixel_hashes)

    def fingerprint(self, frame: int) -> Fingerprint:
        return Fingerprint.unpack(self.cache[fingerprint_key(self.pixel_hashes[frame])])

    def series_groups(self) -> Integers:
        """Give each frame a group, within which nothing is compared.

        A series is one group, together with any series that has an identical frame. A still is a group of its own.
        """
        edges = []
        for frames in self.series:
            edges += [(frames[0], frame) for frame in frames]
        firsts, members = np.array(edges, np.intp).reshape(-1, 2).T
        return components(len(self), firsts, members)


def fingerprint(frame: Grey, field: Mask) -> Fingerprint:
    """Compute a frame's fingerprint from its scan `field`, which may be a smaller picture."""
    x, y, width, height = cv2.boundingRect(field)
    if not width:
        return _EMPTY
    zoom = np.divide(frame.shape, field.shape)
    top, left = np.floor(zoom * (y, x)).astype(int)
    bottom, right = np.ceil(zoom * (y + height, x + width)).astype(int)
    scan = frame[top:bottom, left:right]
    longest = LONGEST_ASPECT * min(scan.shape)
    size = size_for((min(scan.shape[0], longest), min(scan.shape[1], longest)), SIDE)
    tissue = cv2.resize(field[y : y + height, x : x + width], size, interpolation=cv2.INTER_NEAREST_EXACT)
    texture = _texture(resize(scan, size), tissue.astype(np.float32))
    stored = np.rint(np.clip(texture * GAIN, -127, 127)).astype(np.int8)
    stored[tissue == 0] = OUTSIDE
    to_frame = scaling(size, scan.shape[::-1])
    to_frame[:2, 2] += left, top
    aspect = frame.shape[1] / frame.shape[0]
    return Fingerprint(stored, to_frame, _landmarks(texture, aspect), _gist(texture))


def scaling(source: tuple[int, ...], target: tuple[int, ...]) -> Affine:
    """The map between the pixels of one picture at two sizes, each (width, height)."""
    x, y = target[0] / source[0], target[1] / source[1]
    return np.array([[x, 0, (x - 1) / 2], [0, y, (y - 1) / 2], [0, 0, 1]])


def _texture(scan: Grey, tissue: Floats) -> Floats:
    """Remove the scan's shading, and divide by its local contrast."""

    def shading(image: Floats) -> Floats:
        return cv2.blur(cv2.blur(image, (SHADING, SHADING)), (SHADING, SHADING))

    smooth = cv2.GaussianBlur(scan.astype(np.float32), (3, 3), 0.7)
    background = shading(smooth * tissue) / (shading(tissue) + 1e-4)
    detail = (smooth - background) * tissue
    contrast = cv2.blur(np.abs(detail), (CONTRAST_WINDOW, CONTRAST_WINDOW))
    return np.asarray(detail / (contrast + NOISE_FLOOR))


def _landmarks(texture: Floats, aspect: float) -> Integers:
    """Find and describe the texture's blobs at every scale. `aspect` is that of the whole frame."""
    height, width = texture.shape
    smooth = cv2.GaussianBlur(texture, (5, 5), 0.8)
    sizes, centres, patches = [], [], []
    for zoom, squash in _views(aspect):
        across, down = zoom / math.sqrt(squash), zoom * math.sqrt(squash)
        size = max(round(width * across), PATCH + 2), max(round(height * down), PATCH + 2)
        view_centres, view_patches = _blobs(cv2.resize(smooth, size))
        sizes.append(size)
        centres.append(view_centres)
        patches.append(view_patches)
    scale = np.repeat(np.arange(len(sizes)), [len(found) for found in centres])
    landmarks = np.empty(len(scale), LANDMARK)
    landmarks["point"] = np.concatenate(centres) * np.divide((width, height), sizes)[scale] - 0.5
    landmarks["descriptor"] = describe(np.concatenate(patches))
    landmarks["scale"] = scale
    return landmarks


def _views(aspect: float) -> list[tuple[float, float]]:
    """The scales at which a frame of this shape is described, each with the factor by which it is narrowed."""
    views = [(scale, 1.0) for scale in SCALES]
    if aspect == 1:
        return [*views, (UNSQUASHED_SCALE, UNSQUASHED_ASPECT), (UNSQUASHED_SCALE, 1 / UNSQUASHED_ASPECT)]
    if 1 / SQUARE_ENOUGH < aspect < SQUARE_ENOUGH:
        return views
    return views + [(scale, aspect) for scale in SQUASHED_SCALES]


def _kernel(sigma: float) -> Floats:
    """A Gaussian centred between two pixels, as a patch of even size is: a mirror then moves no blob."""
    weights = np.exp(-0.5 * ((np.arange(12) - 5.5) / sigma) ** 2)
    return np.asarray(weights / weights.sum(), np.float32)


_BLOB, _SURROUND, _APART = _kernel(1.4), _kernel(2.45), np.ones((5, 5), np.uint8)


def _blobs(view: Floats) -> tuple[Integers, Floats]:
    """Find the strongest bright or dark blobs: their (x, y) from the view's corner, and the patches around them."""
    half = PATCH // 2
    strength = cv2.absdiff(cv2.sepFilter2D(view, -1, _BLOB, _BLOB), cv2.sepFilter2D(view, -1, _SURROUND, _SURROUND))
    inner = np.s_[half : 1 - half, half : 1 - half]
    peaks = strength[inner]
    strongest_nearby = cv2.dilate(strength, _APART)[inner]
    y, x = np.nonzero((peaks == strongest_nearby) & (peaks > 0.01))
    best = np.argsort(-peaks[y, x], kind="stable")[:BLOBS]
    y, x = y[best], x[best]
    windows = np.ndarray((*peaks.shape, PATCH, PATCH), view.dtype, view, strides=view.strides * 2)
    return np.array([x, y]).T + half, windows[y, x]


def _gist(texture: Floats) -> Integers:
    """Describe the whole texture by its lowest DCT terms."""
    terms = cv2.dct(resize(texture, (40, 40)))[:GIST, :GIST].ravel()
    return np.asarray(np.rint(terms * LENGTH / (np.linalg.norm(terms) + 1e-6)), np.int8)


def describe(patches: Floats) -> Integers:
    """Describe each patch by its lowest DCT terms."""
    return _quantise(patches.reshape(-1, PATCH * PATCH) @ _BASIS)


def posed(descriptors: Integers, pose: Integers | int) -> Integers:
    """Turn descriptors into those that the same patches have in another pose: one for all, or one each."""
    if isinstance(pose, int):
        swapped = descriptors[:, _TRANSPOSED] if pose >= 4 else descriptors
    else:
        swapped = np.where(pose[:, None] >= 4, descriptors[:, _TRANSPOSED], descriptors)
    return np.asarray(swapped * _SIGNS[pose])


def standard_pose(descriptors: Integers) -> Integers:
    """Choose a pose for each patch by its content, so that one search finds it however its frame lies."""
    transpose = np.square(descriptors, dtype=np.float32) @ np.sign(_U - _V, dtype=np.float32) > 0
    level = posed(descriptors, 4 * transpose)
    # Around a blob in layered tissue these are the largest odd terms, so their signs are the steadiest.
    reverse_x = level[:, TERMS.index((1, 2))] < 0
    reverse_y = level[:, TERMS.index((0, 3))] < 0
    return np.asarray(4 * transpose + 2 * reverse_x + reverse_y, np.uint8)


def searchable(descriptors: Integers) -> Integers:
    """Turn descriptors into vectors in which a patch's copy stands out from strangers.

    The metric is whole numbers, so this is exact.
    """
    return _quantise(descriptors @ np.load(METRIC).astype(np.float32))


def _quantise(vectors: Floats) -> Integers:
    """Scale each vector to LENGTH, and round it to int8."""
    lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))[:, None]
    return np.asarray(np.rint(vectors * (LENGTH / (lengths + 1e-6))), np.int8)

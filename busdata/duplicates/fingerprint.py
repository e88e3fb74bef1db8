"""Reduce a frame to what the search and the proof need. It depends on the frame alone, so it can be cached."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from busdata.arrays import Affine, Floats, Grey, Integers, Mask
from busdata.duplicates.descriptors import LENGTH, PATCH, describe
from busdata.media.resize import resize, size_for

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

LANDMARK = np.dtype([("point", "<f4", 2), ("descriptor", np.int8, 32), ("scale", np.uint8)])
_HEAD = np.dtype([("shape", "<i4", 2), ("to_frame", "<f8", (3, 3)), ("gist", np.int8, GIST**2), ("landmarks", "<i4")])


@dataclass(frozen=True)
class Fingerprint:
    texture: Integers  # the scan field with shading and contrast evened out; int8
    to_frame: Affine  # from the texture's pixels to the frame's
    landmarks: Integers  # LANDMARK rows: blobs in the texture, and which of the scales found each
    gist: Integers  # the coarse layout of the whole field, which outlives a change of speckle; int8

    def floats(self) -> Floats:
        """The texture, zero outside the tissue."""
        return np.asarray(self.texture * (self.texture != OUTSIDE), np.float32)

    def tissue(self) -> Mask:
        return np.asarray(self.texture != OUTSIDE).view(np.uint8)

    def pack(self) -> bytes:
        head = np.array((self.texture.shape, self.to_frame, self.gist, len(self.landmarks)), _HEAD)
        return head.tobytes() + self.landmarks.tobytes() + self.texture.tobytes()

    @classmethod
    def unpack(cls, data: bytes) -> "Fingerprint":
        shape, to_frame, gist, count = np.frombuffer(data, _HEAD, 1)[0]
        landmarks = np.frombuffer(data, LANDMARK, count, _HEAD.itemsize)
        texture = np.frombuffer(data, np.int8, offset=_HEAD.itemsize + landmarks.nbytes)
        return cls(texture.reshape(shape), to_frame, landmarks, gist)


_EMPTY = Fingerprint(np.full((1, 1), OUTSIDE, np.int8), np.eye(3), np.empty(0, LANDMARK), np.zeros(GIST**2, np.int8))


def fingerprint(frame: Grey, field: Mask) -> Fingerprint:
    x, y, width, height = cv2.boundingRect(field)
    if not width:
        return _EMPTY
    zoom = np.divide(frame.shape, field.shape)
    top, left = np.floor(zoom * (y, x)).astype(int)
    bottom, right = np.ceil(zoom * (y + height, x + width)).astype(int)
    scan = frame[top:bottom, left:right]
    size = size_for(tuple(min(side, LONGEST_ASPECT * min(scan.shape)) for side in scan.shape), SIDE)
    tissue = cv2.resize(field[y : y + height, x : x + width], size, interpolation=cv2.INTER_NEAREST_EXACT)
    texture = _texture(resize(scan, size), tissue.astype(np.float32))
    stored = np.rint(np.clip(texture * GAIN, -127, 127)).astype(np.int8)
    stored[tissue == 0] = OUTSIDE
    to_frame = scaling(size, scan.shape[::-1])
    to_frame[:2, 2] += left, top
    return Fingerprint(stored, to_frame, _landmarks(texture, frame.shape[1] / frame.shape[0]), _gist(texture))


def scaling(source: tuple[int, ...], target: tuple[int, ...]) -> Affine:
    """The map between the pixels of one picture at two sizes, each (width, height)."""
    x, y = target[0] / source[0], target[1] / source[1]
    return np.array([[x, 0, (x - 1) / 2], [0, y, (y - 1) / 2], [0, 0, 1]])


def _texture(scan: Grey, tissue: Floats) -> Floats:
    def shading(image: Floats) -> Floats:
        return cv2.blur(cv2.blur(image, (SHADING, SHADING)), (SHADING, SHADING))

    smooth = cv2.GaussianBlur(scan.astype(np.float32), (3, 3), 0.7)
    detail = (smooth - shading(smooth * tissue) / (shading(tissue) + 1e-4)) * tissue
    return np.asarray(detail / (cv2.blur(np.abs(detail), (CONTRAST_WINDOW, CONTRAST_WINDOW)) + NOISE_FLOOR))


def _landmarks(texture: Floats, aspect: float) -> Integers:
    height, width = texture.shape
    zooms = [(scale / math.sqrt(squash), scale * math.sqrt(squash)) for scale, squash in _views(aspect)]
    sizes = [(max(round(width * x), PATCH + 2), max(round(height * y), PATCH + 2)) for x, y in zooms]
    smooth = cv2.GaussianBlur(texture, (5, 5), 0.8)
    centres, patches = zip(*(_blobs(cv2.resize(smooth, size)) for size in sizes), strict=True)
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
    """The strongest bright or dark blobs: their (x, y) from the view's corner, and the patches around them."""
    half = PATCH // 2
    strength = cv2.absdiff(cv2.sepFilter2D(view, -1, _BLOB, _BLOB), cv2.sepFilter2D(view, -1, _SURROUND, _SURROUND))
    inner = np.s_[half : 1 - half, half : 1 - half]
    peaks = strength[inner]
    y, x = np.nonzero((peaks == cv2.dilate(strength, _APART)[inner]) & (peaks > 0.01))
    best = np.argsort(-peaks[y, x], kind="stable")[:BLOBS]
    y, x = y[best], x[best]
    windows = np.ndarray((*peaks.shape, PATCH, PATCH), view.dtype, view, strides=view.strides * 2)
    return np.array([x, y]).T + half, windows[y, x]


def _gist(texture: Floats) -> Integers:
    terms = cv2.dct(resize(texture, (40, 40)))[:GIST, :GIST].ravel()
    return np.asarray(np.rint(terms * LENGTH / (np.linalg.norm(terms) + 1e-6)), np.int8)

"""Reduce a frame to what the search and the proof need: a small picture of its tissue, and a gist.

A fingerprint depends on its frame alone, so it can be cached, and a run can keep those of its training frames.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from busdata.arrays import Affine, Floats, Grey, Integers, Mask
from busdata.duplicates.colour import without_colour_map
from busdata.duplicates.field import find_tissue, with_shadows
from busdata.graph import components
from busdata.media.pixels import Pixels, resize, size_for
from busdata.store.cache import Cache, fingerprint_key

# Runs store fingerprints. Raise this, beside the cache's REVISION, if their bytes change, and convert the old ones.
EDITION = 2

REDUCED_SIDE = 288
SIDE = 160  # a picture has the area of a square of this side
LONGEST_ASPECT = 6  # a longer field, such as a panorama, is squeezed to this so that patches still fit across it
SHADING = 15  # a box filter this wide, run twice, holds gain and attenuation but no anatomy
CONTRAST_WINDOW = 21
NOISE_FLOOR = 1.2  # grey levels; weaker texture, as in a shadow, is not amplified to full contrast

GIST = 10  # the gist is this many DCT terms along each axis
GIST_SIZE = (40, 40)  # of the texture from which they are taken
GIST_SIMILARITY = 0.55  # a frame's nearest stranger typically has 0.45, and another frame of its view 0.6 to 0.95
LENGTH = 127  # of a gist or a descriptor, whose terms are int8
# In the gist's texture, scans have 650 pixels or more with this squared slope in every direction. Those that are
# blurred beyond proof have under 300.
LEAST_DETAIL, FAINTEST_DETAIL = 300, 0.1
FEWEST_PIXELS = 300  # of tissue in the frame; of copies at 16×16 a fifth are missed, and at 28×28 none

_COSINES = cv2.dct(np.eye(GIST_SIZE[0], dtype=np.float32), flags=cv2.DCT_ROWS).T[:GIST]
_HEAD = np.dtype(
    [
        ("gist", np.int8, GIST**2),
        ("shape", "<i4", 2),
        ("to_frame", "<f8", (3, 3)),
        ("aspect", "<f8"),
        ("comparable", "?"),
    ]
)


@dataclass(frozen=True)
class Fingerprint:
    picture: Grey  # the box around the scan field
    tissue: Mask  # that field, in the picture's pixels
    to_frame: Affine  # from the picture's pixels to the frame's
    aspect: float  # the frame's width over its height
    gist: Integers  # the coarse layout of the whole field, which outlives a change of speckle; int8
    comparable: bool  # whether an edited copy could be proven: enough of the tissue varies in both directions

    @classmethod
    def of(cls, picture: Grey, tissue: Mask, to_frame: Affine, aspect: float) -> "Fingerprint":
        texture = _coarse_texture(picture, tissue, GIST_SIZE)
        gist = quantise((_COSINES @ texture @ _COSINES.T).reshape(1, -1))[0]
        detailed = np.count_nonzero(cv2.cornerMinEigenVal(texture, 3) > FAINTEST_DETAIL)
        own_pixels = cv2.countNonZero(tissue) * to_frame[0, 0] * to_frame[1, 1]
        return cls(
            picture,
            tissue,
            to_frame,
            aspect,
            gist,
            comparable=bool(detailed >= LEAST_DETAIL and own_pixels >= FEWEST_PIXELS),
        )

    def coarse_texture(self, size: tuple[int, int]) -> Floats:
        """The picture's texture at a smaller (width, height)."""
        return _coarse_texture(self.picture, self.tissue, size)

    def pack(self) -> bytes:
        """The bytes that the cache and runs store."""
        head = np.array((self.gist, self.picture.shape, self.to_frame, self.aspect, self.comparable), _HEAD)
        return head.tobytes() + self.picture.tobytes() + np.packbits(self.tissue).tobytes()

    @classmethod
    def unpack(cls, data: bytes) -> "Fingerprint":
        gist, shape, to_frame, aspect, comparable = np.frombuffer(data, _HEAD, 1)[0]
        body, size = np.frombuffer(data, np.uint8, offset=_HEAD.itemsize), math.prod(shape)
        tissue = np.unpackbits(body[size:], count=size)
        return cls(body[:size].reshape(shape), tissue.reshape(shape), to_frame, float(aspect), gist, bool(comparable))


_NOTHING = np.zeros((1, 1), np.uint8)
_EMPTY = Fingerprint(_NOTHING, _NOTHING, np.eye(3), 1, np.zeros(GIST**2, np.int8), comparable=False)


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


def reduced(frame: Grey) -> Grey:
    """The frame at the size at which its tissue is looked for, and at which reports show it."""
    return frame if frame.size <= REDUCED_SIDE**2 else resize(frame, size_for(frame.shape, REDUCED_SIDE))


def fingerprint(small: Grey, frame: Pixels) -> Fingerprint | None:
    """Take the fingerprint of a frame, given also `reduced` and in grey. A blank frame has none."""
    found = find_tissue(small if frame.ndim == 2 else without_colour_map(small, frame))
    if found is None:
        return None
    image, field = found
    x, y, width, height = cv2.boundingRect(field)
    if not width:
        return _EMPTY
    zoom = np.divide(image.shape, field.shape)
    top, left = np.floor(zoom * (y, x)).astype(int)
    bottom, right = np.ceil(zoom * (y + height, x + width)).astype(int)
    scan = image[top:bottom, left:right]
    longest = LONGEST_ASPECT * min(scan.shape)
    size = size_for((min(scan.shape[0], longest), min(scan.shape[1], longest)), SIDE)
    tissue = cv2.resize(field[y : y + height, x : x + width], size, interpolation=cv2.INTER_NEAREST_EXACT)
    near_tissue = cv2.dilate(with_shadows(tissue), np.ones((5, 5), np.uint8))
    picture = resize(scan, size) * near_tissue  # runs keep it, and have no use for the console
    to_image = scaling(size, scan.shape[::-1])
    to_image[:2, 2] += left, top
    to_frame = scaling(image.shape[::-1], frame.shape[1::-1]) @ to_image
    return Fingerprint.of(picture, tissue, to_frame, frame.shape[1] / frame.shape[0])


def scaling(source: tuple[int, ...], target: tuple[int, ...]) -> Affine:
    """The map between the pixels of one picture at two sizes, each (width, height)."""
    x, y = target[0] / source[0], target[1] / source[1]
    return np.array([[x, 0, (x - 1) / 2], [0, y, (y - 1) / 2], [0, 0, 1]])


def textures(pictures: Sequence[Grey], tissue: Floats, shrink: float = 1) -> list[Floats]:
    """Remove each picture's shading, and divide by its local contrast. The result is zero outside the `tissue`.

    The pictures are `shrink` times smaller along each side than a fingerprint's.
    """
    height, width = tissue.shape
    step = 2 if shrink == 1 else 1  # shading and contrast are smooth, so half the size holds them
    coarse = (width + step - 1) // step, (height + step - 1) // step
    box, window = (int(side / shrink / step) | 1 for side in (SHADING, CONTRAST_WINDOW))

    def shading(image: Floats) -> Floats:
        return cv2.blur(cv2.blur(cv2.resize(image, coarse), (box, box)), (box, box))

    weight = shading(tissue) + 1e-4
    results = []
    for picture in pictures:
        detail = (picture - cv2.resize(shading(picture * tissue) / weight, (width, height))) * tissue
        if shrink == 1:
            detail = cv2.GaussianBlur(detail, (3, 3), 0.7)
        contrast = cv2.blur(cv2.resize(np.abs(detail), coarse), (window, window))
        results.append(detail / cv2.resize(contrast + NOISE_FLOOR, (width, height)))
    return results


def _coarse_texture(picture: Grey, tissue: Mask, size: tuple[int, int]) -> Floats:
    covered = resize(tissue * np.uint8(255), size) == 255
    return textures([resize(picture, size)], covered.astype(np.float32), SIDE / math.sqrt(size[0] * size[1]))[0]


def quantise(vectors: Floats) -> Integers:
    """Scale each vector to LENGTH, and round it to int8."""
    lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))[:, None]
    return np.asarray(np.rint(vectors * (LENGTH / (lengths + 1e-6))), np.int8)

"""Take a half-transparent colour map, as in elastography, off the tissue beneath it."""

import cv2
import numpy as np

from busdata.arrays import Grey
from busdata.media.pixels import Pixels, resize

SAMPLE = (32, 32)  # pixels that tell whether a frame has such a map
COLOURED = 8  # levels of chroma; compression leaves fewer in a grey picture
LEAST_COLOURED = 0.1  # share of the frame; less hides too little to matter
STEP = 4  # levels of chroma that count as one colour
TINT = 8  # levels by which the chroma of one grey varies: mostly less in a tinted scan, and 8 to 60 under a map
LEAST_SPECKLE = 0.25  # share of it that outlives a map's removal; at least 0.32 does


def without_colour_map(grey: Grey, rgb: Pixels) -> Grey:
    """Remove from `grey` the brightness that goes with each colour. `rgb` is the same frame, perhaps larger.

    Tissue has no colour, so a pixel's chroma tells where on the map it lies, whichever map that is. The pixels of one
    chroma have that colour's brightness in common, and differ by their tissue.
    """
    if not _has_colours_of_its_own(rgb):
        return grey
    _, *chroma = cv2.split(cv2.cvtColor(resize(rgb, grey.shape[::-1]), cv2.COLOR_RGB2YCrCb))
    across, down = (plane.astype(np.float32) / STEP for plane in chroma)
    side = 256 // STEP + 1
    colours = (np.rint(down) * side + np.rint(across)).astype(np.intp).ravel()
    sums = np.bincount(colours, grey.ravel(), side**2).reshape(side, side)
    counts = np.bincount(colours, None, side**2).reshape(side, side).astype(float)
    brightness = cv2.GaussianBlur(sums, (5, 5), 0) / (cv2.GaussianBlur(counts, (5, 5), 0) + 1e-9)
    added = cv2.remap(brightness.astype(np.float32), across, down, cv2.INTER_LINEAR)
    tissue = grey - added
    uncoloured = np.clip(tissue - tissue.min(), 0, 255).astype(np.uint8)
    # Where the colours were the tissue's own greys, nothing is left, or only the speckle that JPEG keeps out of chroma.
    speckle, anatomy = _band(uncoloured, 0.8, 1.4), _band(uncoloured, 2, 6)
    return uncoloured if anatomy > speckle > LEAST_SPECKLE * _band(grey, 0.8, 1.4) else grey


def _has_colours_of_its_own(rgb: Pixels) -> bool:
    """Whether much of the frame is coloured, and not just by a tint, in which each grey has one colour."""
    sample = cv2.cvtColor(cv2.resize(rgb, SAMPLE, interpolation=cv2.INTER_NEAREST), cv2.COLOR_RGB2YCrCb).reshape(-1, 3)
    chroma = sample[:, 1:] - 128.0
    coloured = np.abs(chroma[:, 0]) + np.abs(chroma[:, 1]) > COLOURED
    if np.count_nonzero(coloured) < LEAST_COLOURED * len(sample):
        return False
    by_grey = chroma[coloured][np.argsort(sample[coloured, 0], kind="stable")]
    variance_at_one_grey = np.diff(by_grey, axis=0).var(0).sum() / 2
    return bool(variance_at_one_grey > TINT**2)


def _band(image: Grey, finest: float, coarsest: float) -> float:
    """The amount of detail between two widths of blur."""
    blurred = [cv2.GaussianBlur(image.astype(np.float32), (0, 0), sigma) for sigma in (finest, coarsest)]
    return float(np.abs(blurred[0] - blurred[1]).mean())

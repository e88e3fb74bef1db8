"""Lay one frame's texture over another's."""

import cv2
import numpy as np

from busdata.arrays import Affine, Floats
from busdata.duplicates.descriptors import LENGTH, POSES, posed
from busdata.duplicates.fingerprint import Fingerprint, scaling
from busdata.media.resize import resize

MATCH_SIMILARITY = 0.6
TOLERANCE = 4  # pixels of texture by which a matched landmark may miss
FEWEST_INLIERS = 6  # any three matches fit an affine map; the weakest same-view pair measured has 15
GIST_SIMILARITY = 0.55  # a frame's nearest stranger typically has 0.45, and another frame of its view 0.6 to 0.95
LAYOUT, SLIDE = (56, 56), 7  # the size at which fields are slid, and by how many pixels at most
EDGES_ALIKE = 0.2  # once slid; nine in ten strangers with close gists stay under it, and frames of one view reach 0.27
LARGEST_ZOOM = 3
LARGEST_SKEW = 0.5  # tangent of the turn or shear left over by the pose; a patch does not survive more


def match_landmarks(first: Fingerprint, second: Fingerprint, pose: int) -> Affine | None:
    """A plausible map from the first texture to the second on which several landmarks agree."""
    a, b = first.landmarks, second.landmarks
    if min(len(a), len(b)) < FEWEST_INLIERS:
        return None
    similarity = posed(a["descriptor"], pose).astype(np.float32) @ b["descriptor"].astype(np.float32).T
    partner, rows = similarity.argmax(1), np.arange(len(a))
    mutual = (similarity.argmax(0)[partner] == rows) & (similarity[rows, partner] > MATCH_SIMILARITY * LENGTH**2)
    if np.count_nonzero(mutual) < FEWEST_INLIERS:
        return None
    points = a["point"][mutual], b["point"][partner[mutual]]
    matrix, inliers = cv2.estimateAffine2D(*points, ransacReprojThreshold=TOLERANCE, maxIters=400, refineIters=2)
    if matrix is None or np.count_nonzero(inliers) < FEWEST_INLIERS or not _plausible(matrix[:, :2] @ POSES[pose].T):
        return None
    return np.vstack([matrix, (0, 0, 1)])


def match_layout(first: Fingerprint, second: Fingerprint, pose: int) -> Affine | None:
    """Lay field on field and slide one to fit, for frames that look alike as a whole but share little speckle."""
    if pose or first.gist.astype(np.float32) @ second.gist < GIST_SIMILARITY * LENGTH**2:
        return None
    a, b = resize(first.floats(), LAYOUT), resize(second.floats(), LAYOUT)
    inner = cv2.Sobel(a, -1, 1, 0)[SLIDE:-SLIDE, SLIDE:-SLIDE]  # lateral edges: layers would fit at any shift
    _, alike, _, (x, y) = cv2.minMaxLoc(cv2.matchTemplate(cv2.Sobel(b, -1, 1, 0), inner, cv2.TM_CCORR_NORMED))
    if alike < EDGES_ALIKE:
        return None
    shift = np.array([[1, 0, x - SLIDE], [0, 1, y - SLIDE], [0, 0, 1]])
    return np.asarray(scaling(LAYOUT, second.texture.shape[::-1]) @ shift @ scaling(first.texture.shape[::-1], LAYOUT))


def _plausible(linear: Floats) -> bool:
    (x, x_by_y), (y_by_x, y) = linear.tolist()
    zoomed = min(x, y) > 1 / LARGEST_ZOOM and max(x, y) < LARGEST_ZOOM
    return bool(zoomed and max(abs(x_by_y), abs(y_by_x)) < LARGEST_SKEW * max(x, y))


def warp(image: Floats, to_image: Affine, shape: tuple[int, ...], nearest: bool = False) -> Floats:
    """`image` as seen on a grid of `shape`, whose pixels `to_image` maps to the image's."""
    flags = cv2.WARP_INVERSE_MAP | (cv2.INTER_NEAREST if nearest else cv2.INTER_LINEAR)
    return cv2.warpAffine(image, to_image[:2], (shape[1], shape[0]), flags=flags)


def refine(a: Floats, b: Floats, a_to_b: Affine) -> Affine:
    """Improve a map by correlating the two textures at half size, where speckle no longer traps the search."""
    double = np.diag([2.0, 2.0, 1.0])
    halved = (np.linalg.inv(double) @ a_to_b @ double)[:2].astype(np.float32)
    a, b = cv2.pyrDown(a), cv2.pyrDown(b)
    criteria = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 8, 0.002)
    try:
        _, matrix = cv2.findTransformECC(a, b, halved, cv2.MOTION_AFFINE, criteria, np.ones_like(b, np.uint8), 1)
    except cv2.error:  # how OpenCV says that the correlation would not rise
        return a_to_b
    return np.asarray(double @ np.vstack([matrix, (0, 0, 1)]) @ np.linalg.inv(double))

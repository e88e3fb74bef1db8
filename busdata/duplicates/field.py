"""Find a frame's tissue: its speckled part, without the console, the field's outline or what is drawn on it."""

import math

import cv2
import numpy as np

from busdata.arrays import Grey, Integers, Mask
from busdata.media.pixels import resize, size_for

SIDE = 200  # frames are searched at this size, where lettering is a pixel or two thick
THINNEST = 11  # lines of text, grey bars and rulers are narrower than this; scans are wider
OUTLINE = 7  # trimmed from the edge, because the outline of a fan or of a cut-out lesion correlates between strangers
STROKE_RISE = 50  # grey levels by which a thin stroke stands out
STROKE_WHITE = 215  # dimmer strokes on tissue are mostly ligaments, the best evidence of a shared view
MOST_STROKES = 0.15  # of the field; more are sharpened speckle
PAINT = 4  # pixels along each side of a dab; a hole takes its grey from three dabs by three
NOISY_BLACK, NOISY_BLACK_LEVEL = 0.35, 20  # added noise leaves half of a black ground black, and its mean this low
LARGEST_DROPOUT = 0.015  # of the frame; a larger box is a hole in the field
BOXLIKE = 0.9  # of its bounding rectangle, which a cyst does not fill
SECOND_PANE = 0.25  # a patch this large, against the largest, is another pane of the same screen
SMALLEST_SCAN = 0.01  # of the frame, and also the smallest hole; a probe held in the air shows 0.025
SOFT_EDGES = 0.06  # of the frame; a mask's may vary over so much
TWO_TONE = 0.8  # share of a mask's marked pixels that lie at its peak, even with soft edges
FLAT_RANGE = 2  # grey levels that compression leaves on a flat area


def find_tissue(frame: Grey) -> tuple[Grey, Mask] | None:
    """Give the frame with its white lettering painted out, and its scan field as a small mask.

    The mask is empty if there is too little to align. Gives None if the frame is flat but for a console. Strokes are
    told by their width in pixels, so `frame` should be about 300 pixels across.
    """
    frame = _without_dropout(frame)
    small = resize(frame, size_for(frame.shape, SIDE))
    unlettered = cv2.medianBlur(small, 5)
    ground = cv2.morphologyEx(frame, cv2.MORPH_OPEN, _square(5))
    raised = cv2.subtract(frame, ground) > STROKE_RISE

    level = cv2.blur(small, (5, 5))
    black_share = cv2.resize(cv2.blur(cv2.inRange(frame, 0, FLAT_RANGE), (9, 9)), small.shape[::-1])
    noisy_black = (black_share > NOISY_BLACK * 255) & (level <= NOISY_BLACK_LEVEL)
    black_or_white = (level <= FLAT_RANGE) | (level >= 255 - FLAT_RANGE) | noisy_black
    flat = (_range(unlettered, 5) <= 1) | (_range(small, 3) == 0) | black_or_white
    on_flat_ground = _around(raised & (_range(ground, 5) == 0), 5)
    on_flat_ground = cv2.resize(on_flat_ground, small.shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)
    on_console = on_flat_ground & _around(flat, 9)  # sharpened speckle has a black ground too, but no flat patches
    varied = (~flat & (on_console == 0)).view(np.uint8)
    field = _panes(varied)
    speckled = cv2.countNonZero(field & varied) / field.size

    height, width = small.shape
    middle = unlettered[height // 4 : height - height // 4, width // 4 : width - width // 4]
    if not speckled and np.ptp(middle) <= 2 * FLAT_RANGE:
        return None
    if speckled < SMALLEST_SCAN or (speckled < SOFT_EDGES and is_two_tone(frame)):
        return frame, np.zeros_like(field)
    white = raised & (frame > STROKE_WHITE)
    if not white.any() or np.count_nonzero(raised) > MOST_STROKES * raised.size * field.mean():
        return frame, field
    return painted_over(frame, _around(white, 3)), field


def _without_dropout(frame: Grey) -> Grey:
    """Paint over small black boxes, whose edges would be the same in all the frames that were given one pattern."""
    black = cv2.morphologyEx((frame <= FLAT_RANGE).view(np.uint8), cv2.MORPH_OPEN, _square(5))
    patches, _ = cv2.findContours(black, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    boxes = np.zeros_like(frame)
    for patch in patches:
        _, (width, height), _ = cv2.minAreaRect(patch)
        if BOXLIKE * width * height <= cv2.contourArea(patch) < LARGEST_DROPOUT * frame.size:
            cv2.fillPoly(boxes, [patch], (1,))
    return painted_over(frame, boxes) if boxes.any() else frame


def outline(tissue: Mask) -> Integers:
    """The convex polygon around some tissue, as OpenCV gives contours."""
    patches, _ = cv2.findContours(tissue, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    return cv2.convexHull(np.concatenate(patches))


def with_shadows(tissue: Mask) -> Mask:
    """Add to some tissue the cysts and shadows that bite into it, which a brighter copy would show as tissue."""
    return cv2.fillConvexPoly(tissue.copy(), outline(tissue), (1,))


def painted_over(image: Grey, holes: Mask) -> Grey:
    """Give the pixels in `holes` the grey of those around them, so that no edge shows."""
    kept = 1 - holes
    coarse = size_for(image.shape, math.sqrt(image.size) / PAINT)
    sums = cv2.blur(resize(image * kept, coarse), (3, 3), borderType=cv2.BORDER_REPLICATE)
    counts = cv2.blur(resize(255 * kept, coarse), (3, 3), borderType=cv2.BORDER_REPLICATE)
    nearby = (255.0 * sums + 4 * cv2.mean(image, kept)[0]) / (counts + 4.0)  # far from any, the mean of all
    paint = cv2.resize(cv2.convertScaleAbs(nearby), image.shape[::-1])
    return cv2.copyTo(paint, holes, image.copy())


def is_two_tone(frame: Grey) -> bool:
    """Tell whether a frame is black with solid patches of one level, as a mask is."""
    sample = frame[::4, ::4]
    peaks = np.count_nonzero(sample == sample.max())
    return bool(sample.min() < sample.max() and peaks > TWO_TONE * np.count_nonzero(sample))


def _around(marks: Mask, side: int) -> Mask:
    return cv2.dilate(marks.view(np.uint8), _square(side))


def _panes(varied: Mask) -> Mask:
    """Fill the largest patches of varied pixels, but for their large holes, and trim their outlines."""
    wide = cv2.morphologyEx(cv2.medianBlur(varied, 3), cv2.MORPH_OPEN, _square(THINNEST))
    outlines, _ = cv2.findContours(wide, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    areas = [-cv2.contourArea(outline, oriented=True) for outline in outlines]  # a hole's is negative
    smallest_pane, largest_hole = SECOND_PANE * max(areas, default=0), SMALLEST_SCAN * varied.size
    kept = [line for line, area in zip(outlines, areas, strict=True) if not -largest_hole < area < smallest_pane]
    filled = cv2.drawContours(np.zeros_like(varied), kept, -1, (1,), cv2.FILLED)
    return cv2.erode(filled, _square(OUTLINE))


def _range(image: Grey, side: int) -> Grey:
    """The brightest minus the darkest level in the square around each pixel."""
    return cv2.morphologyEx(image, cv2.MORPH_GRADIENT, _square(side))


def _square(side: int) -> Mask:
    return np.ones((side, side), np.uint8)

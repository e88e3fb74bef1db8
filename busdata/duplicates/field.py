"""Find the scan field: the speckled part of a frame, without the scanner's console or the field's own outline."""

import cv2
import numpy as np

from busdata.arrays import Grey, Mask
from busdata.media.pixels import resize, size_for

SIDE = 200  # frames are searched at this size, where lettering is a pixel or two thick
THINNEST = 11  # lines of text, grey bars and rulers are narrower than this; scans are wider
OUTLINE = 7  # trimmed from the edge, because the outline of a fan correlates between strangers
STROKE_RISE = 50  # grey levels by which a thin stroke stands out
STROKE_WHITE = 215  # dimmer strokes on tissue are mostly ligaments, the best evidence of a shared view
SECOND_PANE = 0.25  # a patch this large, against the largest, is another pane of the same screen
SMALLEST_SCAN = 0.06  # of the frame; a smaller patch may be what is left of lettering
SMALLEST_ECHO = 0.01  # of the frame; a probe held in the air shows 0.025
TWO_TONE = 0.8  # share of a mask's marked pixels that lie at its peak, even with soft edges
FLAT_RANGE = 2  # grey levels that compression leaves on a flat area


def scan_field(frame: Grey) -> Mask | None:
    """Find the frame's tissue, as a small mask.

    The mask is empty if there is too little to align, and None if the frame is flat but for a console. Strokes are
    told by their width in pixels, so `frame` should be about 300 pixels across.
    """
    small = resize(frame, size_for(frame.shape, SIDE))
    unlettered = cv2.medianBlur(small, 5)
    on_console, on_scan = _strokes(frame, small.shape)
    not_flat = (_range(unlettered, 5) > 1) & (_range(small, 3) > 0)
    varied = (not_flat & (on_console == 0)).view(np.uint8)
    field = cv2.subtract(_panes(varied), on_scan)
    speckled = cv2.countNonZero(field & varied) / field.size
    if speckled >= SMALLEST_SCAN:
        return field
    height, width = small.shape
    middle = np.s_[height // 4 : height - height // 4, width // 4 : width - width // 4]
    low, high = np.percentile(unlettered[middle], [3, 97])
    field[:] = 0
    if high - low > FLAT_RANGE and not is_two_tone(frame):
        field[middle] = 1  # a picture without speckle: its middle is the part least likely to be console
    if speckled >= SMALLEST_ECHO or np.ptp(unlettered[middle]) > 2 * FLAT_RANGE:
        return field
    return None


def is_two_tone(frame: Grey) -> bool:
    """Tell whether a frame is black with solid patches of one level, as a mask is."""
    sample = frame[::4, ::4]
    peaks = np.count_nonzero(sample == sample.max())
    return bool(sample.min() < sample.max() and peaks > TWO_TONE * np.count_nonzero(sample))


def _strokes(frame: Grey, shape: tuple[int, ...]) -> tuple[Mask, Mask]:
    """Mark lettering on a console's flat ground; and white lettering, calipers and boxes drawn over the scan."""

    def around(strokes: Mask) -> Mask:
        wider = cv2.dilate(strokes.view(np.uint8), _square(5))
        return cv2.resize(wider, shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)

    ground = cv2.morphologyEx(frame, cv2.MORPH_OPEN, _square(5))
    raised = cv2.subtract(frame, ground) > STROKE_RISE
    on_console = raised & (_range(ground, 5) == 0)
    on_scan = raised & (frame > STROKE_WHITE)
    return around(on_console), around(on_scan)


def _panes(varied: Mask) -> Mask:
    """Fill the largest patches of varied pixels, and trim their outlines."""
    wide = cv2.morphologyEx(cv2.medianBlur(varied, 3), cv2.MORPH_OPEN, _square(THINNEST))
    patches, _ = cv2.findContours(wide, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    areas = [cv2.contourArea(patch) for patch in patches]
    panes = [patch for patch, area in zip(patches, areas, strict=True) if area >= SECOND_PANE * max(areas)]
    filled = cv2.drawContours(np.zeros_like(varied), panes, -1, (1,), cv2.FILLED)
    return cv2.erode(filled, _square(OUTLINE))


def _range(image: Grey, side: int) -> Grey:
    """The brightest minus the darkest level in the square around each pixel."""
    return cv2.morphologyEx(image, cv2.MORPH_GRADIENT, _square(side))


def _square(side: int) -> Mask:
    return np.ones((side, side), np.uint8)

"""Find the scan field: the speckled part of a frame, without the scanner's console or the field's own outline."""

import cv2
import numpy as np

from busdata.arrays import Grey, Mask
from busdata.media.resize import resize, size_for

SIDE = 200  # frames are searched at this size, where lettering is a pixel or two thick
THINNEST = 11  # lines of text, grey bars and rulers are narrower than this; scans are wider
OUTLINE = 7  # trimmed from the edge, because the outline of a fan correlates between strangers
STROKE_RISE = 50  # grey levels by which a thin stroke stands out
STROKE_WHITE = 215  # dimmer strokes on tissue are mostly ligaments, the best evidence of a shared view
SECOND_PANE = 0.25  # a patch this large, against the largest, is another pane of the same screen
SMALLEST = 0.15  # with a flat middle, a smaller share of the frame is lettering and no scan
TWO_TONE = 0.98  # with this share of its pixels black or at its peak, a frame is a mask
FLAT_RANGE = 2  # grey levels that compression leaves on a flat area


def scan_field(frame: Grey) -> Mask | None:
    """The tissue, at a small size; None for a blank frame: a mask, or a flat picture, bare or in a console.

    Strokes are told by their width in pixels, so `frame` should be about 300 pixels across.
    """
    small = resize(frame, size_for(frame.shape, SIDE))
    unlettered = cv2.medianBlur(small, 5)
    on_console, on_scan = _strokes(frame, small.shape)
    varied = ((_range(unlettered, 5) > 1) & (_range(small, 3) > 0) & (on_console == 0)).view(np.uint8)
    field = cv2.subtract(_panes(varied), on_scan)
    if cv2.countNonZero(field & varied) >= SMALLEST * field.size:
        return field
    height, width = small.shape
    middle = np.s_[height // 4 : height - height // 4, width // 4 : width - width // 4]
    low, high = np.percentile(unlettered[middle], [3, 97])
    if high - low <= FLAT_RANGE or np.isin(frame[::4, ::4], (0, frame.max())).mean() > TWO_TONE:
        return None
    if not field[middle].any():  # a picture without speckle: its middle is the part least likely to be console
        field[:] = 0
        field[middle] = 1
    return field


def _strokes(frame: Grey, shape: tuple[int, ...]) -> tuple[Mask, Mask]:
    """Lettering on a console's flat ground; and white lettering, calipers and boxes drawn over the scan."""

    def around(strokes: Mask) -> Mask:
        wider = cv2.dilate(strokes.view(np.uint8), _square(5))
        return cv2.resize(wider, shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)

    ground = cv2.morphologyEx(frame, cv2.MORPH_OPEN, _square(5))
    raised = cv2.subtract(frame, ground) > STROKE_RISE
    return around(raised & (_range(ground, 5) == 0)), around(raised & (frame > STROKE_WHITE))


def _panes(varied: Mask) -> Mask:
    wide = cv2.morphologyEx(cv2.medianBlur(varied, 3), cv2.MORPH_OPEN, _square(THINNEST))
    patches, _ = cv2.findContours(wide, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    areas = [cv2.contourArea(patch) for patch in patches]
    panes = [patch for patch, area in zip(patches, areas, strict=True) if area >= SECOND_PANE * max(areas)]
    return cv2.erode(cv2.drawContours(np.zeros_like(varied), panes, -1, (1,), cv2.FILLED), _square(OUTLINE))


def _range(image: Grey, side: int) -> Grey:
    return cv2.morphologyEx(image, cv2.MORPH_GRADIENT, _square(side))


def _square(side: int) -> Mask:
    return np.ones((side, side), np.uint8)

"""Quick resizing without aliasing."""

import math

import cv2

from busdata.arrays import Grey


def size_for(shape: tuple[int, ...], side: float) -> tuple[int, int]:
    """The (width, height) with the aspect of `shape` and the area of a square of `side`."""
    scale = side / math.sqrt(shape[0] * shape[1])
    return max(round(shape[1] * scale), 1), max(round(shape[0] * scale), 1)


def resize(image: Grey, size: tuple[int, int]) -> Grey:
    """Halve, then interpolate: several times quicker than OpenCV's area filter at a fractional scale."""
    while True:
        height, width = image.shape
        step = max(size[0], (width + 1) // 2), max(size[1], (height + 1) // 2)
        image = cv2.resize(image, step, interpolation=cv2.INTER_LINEAR)
        if step == size:
            return image

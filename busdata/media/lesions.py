"""A mask in the compact form in which it is hashed and cached, and the shapes that follow from it."""

import cv2
import numpy as np

from busdata.arrays import Integers, Mask


def pack_mask(mask: Mask) -> bytes:
    """The height, the width, then each position along the rows at which the mask turns on or off."""
    flat = np.ravel(mask)
    turns = np.flatnonzero(flat[1:] != flat[:-1]) + 1
    return np.concatenate([mask.shape, [0] * int(flat[0]), turns]).astype("<u4").tobytes()


def run_lengths(packed: bytes) -> Integers:
    """Of background and lesion in turn, background first."""
    numbers = np.frombuffer(packed, "<u4").astype(np.int64)
    return np.diff(numbers[2:], prepend=0, append=numbers[0] * numbers[1])


def unpack_mask(packed: bytes) -> Mask:
    runs = run_lengths(packed)
    return np.repeat((np.arange(len(runs)) % 2).astype(np.uint8), runs).reshape(np.frombuffer(packed, "<u4", 2))


def outlines(mask: Mask) -> list[Integers]:
    """The outer contour of each lesion, as (x, y) points."""
    x, y, width, height = cv2.boundingRect(mask)
    found, _ = cv2.findContours(mask[y : y + height, x : x + width], cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    return [contour.reshape(-1, 2) + np.array((x, y), np.int32) for contour in found]


def boxes(mask: Mask) -> list[list[int]]:
    """[left, top, right, bottom] of each lesion, the end exclusive."""
    return sorted([x, y, x + width, y + height] for x, y, width, height in map(cv2.boundingRect, outlines(mask)))

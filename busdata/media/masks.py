"""Pack a mask into the compact form in which it is hashed and cached, and find its lesions' outlines and boxes."""

import cv2
import numpy as np

from busdata.arrays import Integers, Mask


def pack_mask(mask: Mask) -> bytes:
    """Pack a mask as its height, its width, then each position along the rows at which it turns on or off."""
    flat = np.ravel(mask)
    turns = np.flatnonzero(flat[1:] != flat[:-1]) + 1
    turn_at_start = [0] if flat[0] else []
    return np.concatenate([mask.shape, turn_at_start, turns]).astype("<u4").tobytes()


def run_lengths(packed: bytes) -> Integers:
    """The lengths of a packed mask's runs of background and lesion in turn, background first."""
    numbers = np.frombuffer(packed, "<u4").astype(np.int64)
    return np.diff(numbers[2:], prepend=0, append=numbers[0] * numbers[1])


def unpack_mask(packed: bytes) -> Mask:
    runs = run_lengths(packed)
    values = (np.arange(len(runs)) % 2).astype(np.uint8)
    shape = np.frombuffer(packed, "<u4", 2)
    return np.repeat(values, runs).reshape(shape)


def outlines(mask: Mask) -> list[Integers]:
    """The outer contour of each lesion, as (x, y) points."""
    x, y, width, height = cv2.boundingRect(mask)
    found, _ = cv2.findContours(mask[y : y + height, x : x + width], cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    return [contour.reshape(-1, 2) + np.array((x, y), np.int32) for contour in found]


def boxes(mask: Mask) -> list[list[int]]:
    """[left, top, right, bottom] of each lesion, the end exclusive."""
    found = []
    for outline in outlines(mask):
        x, y, width, height = cv2.boundingRect(outline)
        found.append([x, y, x + width, y + height])
    return sorted(found)

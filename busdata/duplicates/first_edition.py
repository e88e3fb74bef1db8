"""Convert the fingerprints that runs of busdata 0.1.0 keep. They hold a texture, where today's hold a picture."""

import cv2
import numpy as np

from busdata.duplicates.fingerprint import SHADING, Fingerprint

_HEAD = np.dtype([("shape", "<i4", 2), ("to_frame", "<f8", (3, 3)), ("gist", np.int8, 100), ("landmarks", "<i4")])
LANDMARK_BYTES = 41
OUTSIDE = -128  # marks what is not tissue
GREYS_PER_LEVEL = 0.3  # gives the contrast of a usual scan
RESHADINGS = 30  # each puts back a little more of the shading that the texture was cleared of


def converted(data: bytes) -> Fingerprint:
    """Draw a picture that has the stored texture, and take its fingerprint."""
    shape, to_frame, _, landmarks = np.frombuffer(data, _HEAD, 1)[0]
    stored = np.frombuffer(data, np.int8, offset=_HEAD.itemsize + LANDMARK_BYTES * int(landmarks)).reshape(shape)
    tissue = (stored != OUTSIDE).view(np.uint8)
    texture = GREYS_PER_LEVEL * (stored * tissue).astype(np.float32)
    shaded = texture
    for _ in range(RESHADINGS):
        shaded = texture + cv2.blur(cv2.blur(shaded, (SHADING, SHADING)), (SHADING, SHADING))
    picture = np.clip(shaded + 128, 0, 255).astype(np.uint8)
    width, height = to_frame[:2, :2] @ shape[::-1]  # of the field, for want of the frame's
    return Fingerprint.of(picture, tissue, to_frame, width / height)

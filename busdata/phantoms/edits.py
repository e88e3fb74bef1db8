"""The edits by which one frame comes to be published twice. Each is random, and fixed by its generator."""

from collections.abc import Callable, Iterable
from typing import Any

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from busdata.phantoms.augmentations import AUGMENTATIONS

Image = NDArray[Any]  # uint8 and grey, until one of the LAST edits
Edit = Callable[[Image, Generator], Image]

CROP_AREA = 0.6
SQUASHED_SIZE = (256, 256)
JPEG_QUALITY = 40
GAMMA_RANGES = ((0.6, 0.8), (1.25, 1.6))  # between them the edit would hardly show
ROTATION_DEGREES = 8
NOTES = ("RT UOQ", "LT 2:00 3CM FN", "RIGHT BREAST", "LT AXILLA", "RT 10:00 RAD", "LEFT LIQ TRANS")
SETTINGS = ("B", "FR 28", "12.0 MHz", "Gn 46", "D 4.0", "DR 69", "AO 100%")


def crop(image: Image, rng: Generator) -> Image:
    """Keep CROP_AREA of the image, in a random shape and place."""
    height, width = image.shape
    share = CROP_AREA ** rng.uniform(0, 1)
    rows, columns = round(height * share), round(width * CROP_AREA / share)
    top, left = rng.integers(height - rows + 1), rng.integers(width - columns + 1)
    return image[top : top + rows, left : left + columns].copy()


def mirror(image: Image, rng: Generator) -> Image:
    return image[:, ::-1].copy()


def squash(image: Image, rng: Generator) -> Image:
    """Resize to a square, whatever the image's shape."""
    interpolation = int(rng.choice([cv2.INTER_AREA, cv2.INTER_LINEAR]))
    return cv2.resize(image, SQUASHED_SIZE, interpolation=interpolation)


def jpeg(image: Image, rng: Generator) -> Image:
    _, encoded = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY])
    return np.asarray(cv2.imdecode(encoded, cv2.IMREAD_GRAYSCALE))


def gamma(image: Image, rng: Generator) -> Image:
    """Brighten or darken the middle greys."""
    exponent = rng.uniform(*GAMMA_RANGES[rng.integers(2)])
    greys = np.rint(255 * np.linspace(0, 1, 256) ** exponent)
    return cv2.LUT(image, greys.astype(np.uint8))


def calipers(image: Image, rng: Generator) -> Image:
    """Burn in two crossed measurements, their readings and a note on the position."""
    marked = image.copy()
    height, width = image.shape
    letter = max(7, min(height, width) // 26)
    centre = rng.uniform(0.3, 0.65, 2) * (width, height)
    tilt = rng.uniform(-0.5, 0.5)
    measurements = [(tilt, cv2.MARKER_CROSS), (tilt + np.pi / 2, cv2.MARKER_TILTED_CROSS)]
    for number, (angle, marker) in enumerate(measurements):
        reach = rng.uniform(0.1, 0.25) * min(height, width) * np.array([np.cos(angle), np.sin(angle)])
        dots = np.linspace(centre - reach, centre + reach, 14).astype(int).tolist()
        for dot in dots:
            cv2.circle(marked, dot, letter // 12, 255, cv2.FILLED)
        for end in (dots[0], dots[-1]):
            cv2.drawMarker(marked, end, 255, marker, letter, 1 + letter // 14)
        reading = f"{number + 1} L {rng.uniform(0.4, 3):.2f} cm"
        _write(marked, reading, width - 10 * letter, height - (2.5 - 1.5 * number) * letter, letter)
    note = str(rng.choice(NOTES))
    _write(marked, note, rng.uniform(0.03, 0.3) * width, rng.uniform(0.7, 0.88) * height, letter)
    return marked


def scanner_frame(image: Image, rng: Generator) -> Image:
    """Put the scan inside a console. That depends on its size alone, as all exports of one scanner share theirs."""
    height, width = image.shape
    top, left = round(0.16 * height), round(0.14 * width)
    bottom, right = round(0.12 * height), round(0.22 * width)
    console = np.full((top + height + bottom, left + width + right), 46, np.uint8)
    letter = max(5, min(height, width) // 30)
    console[: top * 3 // 4] = 88  # the banner
    _write(console, "BREAST IMAGING   ML6-15   MI 1.1  TIs 0.2", letter, top / 2, letter, 235)
    for line, setting in enumerate(SETTINGS, 1):
        _write(console, setting, left + width + letter, top + 2 * line * letter, letter, 215)
    _write(console, "FREEZE   CINE 118/118", left, top + height + 2.4 * letter, letter, 190)
    console[top : top + height // 2, left // 4 : left // 2] = np.linspace(255, 0, height // 2)[:, None]  # the grey bar
    console[top : top + height : max(1, height // 8), left * 3 // 4 : left * 7 // 8] = 220  # the depth scale
    _draw_body_mark(console, left + width + round(0.11 * width), top + round(0.88 * height), min(height, width) // 14)
    console[top : top + height, left : left + width] = image
    return console


def rotate(image: Image, rng: Generator) -> Image:
    height, width = image.shape
    angle = float(rng.choice([-ROTATION_DEGREES, ROTATION_DEGREES]))
    turn = cv2.getRotationMatrix2D((width / 2, height / 2), angle, 1)
    return cv2.warpAffine(image, turn, (width, height))


def upside_down(image: Image, rng: Generator) -> Image:
    """Flip from top to bottom, or turn by half a circle."""
    return cv2.flip(image, int(rng.choice([0, -1])))


def quarter_turn(image: Image, rng: Generator) -> Image:
    return np.rot90(image, int(rng.choice([1, 3]))).copy()


def sixteen_bit(image: Image, rng: Generator) -> Image:
    """Store in 16 bits, of which either 12 or all are used."""
    return image.astype(np.uint16) * int(rng.choice([16, 257]))


REPUBLISHING: dict[str, Edit] = {
    "crop": crop,
    "mirror": mirror,
    "squash": squash,
    "jpeg": jpeg,
    "gamma": gamma,
    "calipers": calipers,
    "scanner-frame": scanner_frame,
    "rotate": rotate,
    "upside-down": upside_down,
    "quarter-turn": quarter_turn,
    "16-bit": sixteen_bit,
}
EDITS: dict[str, Edit] = REPUBLISHING | AUGMENTATIONS
LAST = {"colour-map": 1, "16-bit": 2}  # in this order, since no other edit takes what they give


def apply_edits(image: Image, names: Iterable[str], rng: Generator) -> Image:
    """Apply the named edits in their order, except that those of LAST come last."""
    for name in sorted(names, key=lambda name: LAST.get(name, 0)):
        image = EDITS[name](image, rng)
    return image


def _write(image: Image, text: str, x: float, y: float, letter: int, grey: int = 255) -> None:
    scale = cv2.getFontScaleFromHeight(cv2.FONT_HERSHEY_SIMPLEX, letter)
    cv2.putText(image, text, (int(x), int(y)), cv2.FONT_HERSHEY_SIMPLEX, scale, grey, 1 + letter // 14, cv2.LINE_AA)


def _draw_body_mark(image: Image, x: int, y: int, radius: int) -> None:
    cv2.circle(image, (x, y), radius, 200, 1, cv2.LINE_AA)
    cv2.circle(image, (x, y), radius // 6, 200, cv2.FILLED)
    cv2.line(image, (x - radius, y - radius // 2), (x - radius // 4, y - radius // 3), 255, 3)

"""The edits by which people enlarge a training set. Each is random, and fixed by its generator.

Strengths are the defaults of Albumentations 2, torchvision and Roboflow, or those of Keras's usual recipe, unless they
are said to be stronger.
"""

import cv2
import numpy as np
from numpy.random import Generator

from busdata.arrays import Floats, Grey

NETWORK_SIZE = (224, 224)
NOISE_GREYS = 25
LESION_CROP_AREAS = (0.1, 0.3)


def turn(image: Grey, rng: Generator) -> Grey:
    """Turn by any angle, and leave the corners black."""
    return _warp(image, _turning(image, rng.uniform(-180, 180)), cv2.BORDER_CONSTANT)


def turn_mirrored(image: Grey, rng: Generator) -> Grey:
    """Turn by up to a right angle, and fill the corners by reflection, as Albumentations 1 does."""
    return _warp(image, _turning(image, rng.uniform(-90, 90)), cv2.BORDER_REFLECT_101)


def shift_and_shear(image: Grey, rng: Generator) -> Grey:
    """Turn, shear, zoom each axis and shift, and smear the border into the gaps, as Keras's generator does."""
    height, width = image.shape
    centre = np.array([width, height]) / 2
    shear = np.array([[1, rng.uniform(-0.2, 0.2)], [0, 1]])
    linear = _turning(image, rng.uniform(-40, 40))[:, :2] @ shear * rng.uniform(0.8, 1.2, 2)
    shift = rng.uniform(-0.2, 0.2, 2) * (width, height)
    return _warp(image, np.c_[linear, centre + shift - linear @ centre], cv2.BORDER_REPLICATE)


def perspective(image: Grey, rng: Generator) -> Grey:
    """Pull each corner inwards by up to an eighth of the image."""
    height, width = image.shape
    corners = np.array([[0, 0], [1, 0], [1, 1], [0, 1]], np.float32)
    pulled = np.abs(corners - rng.uniform(0, 0.125, (4, 2))).astype(np.float32)
    size = np.array([width, height], np.float32)
    return cv2.warpPerspective(image, cv2.getPerspectiveTransform(corners * size, pulled * size), (width, height))


def elastic(image: Grey, rng: Generator) -> Grey:
    """Move the pixels by smoothed noise: from torchvision's ripples to swells of five pixels in 256."""
    strength = rng.uniform(0, 1)
    sigma, reach = 5 + 15 * strength, 1 + 4 * strength  # in an image of 256×256
    moves = []
    for length in image.shape[::-1]:
        noise = cv2.GaussianBlur(rng.standard_normal((256, 256), np.float32), (0, 0), sigma)
        moves.append(cv2.resize(noise, image.shape[::-1]) * (reach * length / 256 / noise.std()))
    rows, columns = np.indices(image.shape, np.float32)
    return _remap(image, columns + moves[0], rows + moves[1])


def grid_distortion(image: Grey, rng: Generator) -> Grey:
    """Stretch or squeeze each fifth of the rows and of the columns by up to 30%."""
    sources = []
    for length in image.shape[::-1]:
        knots = np.cumsum([0, *rng.uniform(0.7, 1.3, 5)])
        sources.append(np.interp(np.linspace(0, 5, length), range(6), knots * (length - 1) / knots[-1]))
    columns, rows = np.meshgrid(*sources)
    return _remap(image, columns, rows)


def lesion_crop(image: Grey, rng: Generator) -> Grey:
    """Cut out a small box where lesions usually lie, and enlarge it to a network's input."""
    height, width = image.shape
    area, aspect = rng.uniform(*LESION_CROP_AREAS), rng.uniform(0.8, 1.6)
    rows, columns = round(height * (area / aspect) ** 0.5), round(width * (area * aspect) ** 0.5)
    top = round(rng.uniform(0.05, 0.5) * (height - rows))
    left = round(rng.uniform(0.2, 0.8) * (width - columns))
    return cv2.resize(image[top : top + rows, left : left + columns], NETWORK_SIZE)


def clahe(image: Grey, rng: Generator) -> Grey:
    return cv2.createCLAHE(rng.uniform(1, 4), (8, 8)).apply(image)


def equalise(image: Grey, rng: Generator) -> Grey:
    return cv2.equalizeHist(image)


def brightness_and_contrast(image: Grey, rng: Generator) -> Grey:
    gain, offset = rng.uniform(0.8, 1.2), rng.uniform(-0.2, 0.2) * 255
    return _greys(image * gain + offset)


def invert(image: Grey, rng: Generator) -> Grey:
    return np.asarray(255 - image)


def sharpen(image: Grey, rng: Generator) -> Grey:
    """Apply the 3×3 kernel that tutorials copy, which is stronger than the libraries' own."""
    return cv2.filter2D(image, -1, np.array([[0, -1, 0], [-1, 5, -1], [0, -1, 0]]))


def blur(image: Grey, rng: Generator) -> Grey:
    return cv2.GaussianBlur(image, (0, 0), rng.uniform(0.5, 2.5))


def noise(image: Grey, rng: Generator) -> Grey:
    """Resize to a network's input, and add Gaussian noise."""
    small = cv2.resize(image, NETWORK_SIZE)
    return _greys(small + rng.normal(0, NOISE_GREYS, small.shape))


def salt_and_pepper(image: Grey, rng: Generator) -> Grey:
    hit = rng.random(image.shape) < rng.uniform(0.01, 0.06)
    return _greys(np.where(hit, 255 * rng.integers(2, size=image.shape), image))


def cutout(image: Grey, rng: Generator) -> Grey:
    """Black out three boxes, each a tenth to a fifth of the image along either side."""
    holed = image.copy()
    for _ in range(3):
        rows, columns = (rng.uniform(0.1, 0.2, 2) * image.shape).astype(int)
        top, left = rng.integers(image.shape[0] - rows), rng.integers(image.shape[1] - columns)
        holed[top : top + rows, left : left + columns] = 0
    return holed


def colour_map(image: Grey, rng: Generator) -> Grey:
    """Lay a half-transparent map of stiffness over most of the image, as elastography does. The result is RGB."""
    height, width = image.shape
    top, left = (rng.uniform(0, 0.15, 2) * image.shape).astype(int)
    bottom, right = (rng.uniform(0.7, 1, 2) * image.shape).astype(int)
    knots = rng.uniform(0, 255, rng.integers(4, 16, 2))
    stiffness = _greys(cv2.resize(knots, (width, height), interpolation=cv2.INTER_CUBIC))
    colours = cv2.applyColorMap(stiffness, int(rng.choice([cv2.COLORMAP_JET, cv2.COLORMAP_TURBO])))[..., ::-1]
    opacity = rng.uniform(0.35, 0.6)
    shown = np.dstack([image] * 3)
    box = np.s_[top:bottom, left:right]
    shown[box] = _greys((1 - opacity) * shown[box] + opacity * colours[box])
    return shown


AUGMENTATIONS = {
    "turn": turn,
    "turn-mirrored": turn_mirrored,
    "shift-and-shear": shift_and_shear,
    "perspective": perspective,
    "elastic": elastic,
    "grid-distortion": grid_distortion,
    "lesion-crop": lesion_crop,
    "clahe": clahe,
    "equalise": equalise,
    "brightness-and-contrast": brightness_and_contrast,
    "invert": invert,
    "sharpen": sharpen,
    "blur": blur,
    "noise": noise,
    "salt-and-pepper": salt_and_pepper,
    "cutout": cutout,
    "colour-map": colour_map,
}


def _turning(image: Grey, degrees: float) -> Floats:
    height, width = image.shape
    return cv2.getRotationMatrix2D((width / 2, height / 2), degrees, 1)


def _warp(image: Grey, matrix: Floats, border: int) -> Grey:
    return cv2.warpAffine(image, matrix, image.shape[::-1], borderMode=border)


def _remap(image: Grey, columns: Floats, rows: Floats) -> Grey:
    sources = columns.astype(np.float32), rows.astype(np.float32)
    return cv2.remap(image, *sources, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT_101)


def _greys(values: Floats) -> Grey:
    return np.asarray(np.clip(np.rint(values), 0, 255), np.uint8)

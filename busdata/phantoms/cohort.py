"""Draw ABUS volumes to train on. Being dark does not make a lesion: fat, ducts, ribs and shadows are dark too."""

from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator

from busdata.errors import BusdataError
from busdata.phantoms.datasets import TUMOURS
from busdata.phantoms.files import write_nrrd, write_table
from busdata.phantoms.sweeps import Volume, draw_volume
from busdata.phantoms.tissue import Field

Shape = tuple[int, int, int]

# Every triple runs along the sweep, down, and across. Lengths are in millimetres.
SHAPE = (32, 112, 176)
LEAST_SHAPE = (12, 32, 32)  # coarser voxels could all miss the smallest lesion
EXTENT = np.array([32.0, 40.0, 64.0])
LESION_CENTRES = ((8, 10, 8), (24, 21, 56))  # anywhere across, but in the gland's band of depth
LESION_RADII = (3, 8)
LESION_ECHOES = (0.25, 0.6)  # a lesion's grey as a share of the tissue's around it


def write_cohort(root: Path | str, count: int = 100, shape: Shape = SHAPE, seed: int = 0) -> Path:
    """Write one NRRD volume for each patient in `images/`, its mask in `masks/`, and `labels.csv`."""
    root = Path(root).expanduser()
    if root.exists() and (root.is_file() or any(root.iterdir())):
        raise BusdataError(f"{root} is not an empty folder. Name a new one for the phantoms.")
    if count < 1 or any(length < least for length, least in zip(shape, LEAST_SHAPE, strict=True)):
        raise BusdataError(
            f"Draw at least one volume of at least {LEAST_SHAPE} slices, rows and columns, not {count} of {shape}."
        )
    between_slices, between_rows, between_columns = (EXTENT / shape).tolist()
    spacing = (between_rows, between_columns, between_slices)
    rows = [("image", "patient", "label")]
    for number in range(count):
        name = f"case_{number:03}"
        label = TUMOURS[number % len(TUMOURS)]
        volume = draw_patient(label, shape, np.random.default_rng([seed, number, *b"cohort"]))
        write_nrrd(root / "images" / f"{name}.nrrd", volume.voxels, spacing)
        write_nrrd(root / "masks" / f"{name}.nrrd", volume.mask.view(np.uint8), spacing)
        rows.append((f"{name}.nrrd", name, label))
    write_table(root / "labels.csv", rows)
    return root


def draw_patient(label: str, shape: Shape, rng: Generator) -> Volume:
    """Draw a volume with one lesion, among things that look like one.

    A benign lesion is a smooth oval that brightens what lies behind it; a malignant one is lobed and shades it.
    """
    tissue = draw_volume("normal", shape, int(rng.integers(2**63)))
    greys = _add_look_alikes(tissue.voxels.astype(np.float32), rng)
    malignant = label == "malignant"
    radii = rng.uniform(*LESION_RADII) * rng.uniform(0.8, 1.2, 3) * (1, 0.95 if malignant else 0.7, 1)
    lesion = _body(shape, rng.uniform(*LESION_CENTRES), radii, 0.17 if malignant else 0.05, rng)
    greys = _fill(greys, _soften(lesion, 0.6 if malignant else 0.3), rng.uniform(*LESION_ECHOES))
    greys *= 1 + rng.uniform(0, 0.35) * (-1 if malignant else 1) * _behind(lesion)
    return Volume(np.clip(greys, 0, 255).astype(np.uint8), lesion > 0)


def _add_look_alikes(greys: Field, rng: Generator) -> Field:
    """Add flat lobules of fat, thin ducts, deep ribs, and the shadows of ligaments."""
    shape = greys.shape
    for _ in range(rng.integers(3, 6)):
        fat = _body(shape, rng.uniform((0, 6, 0), (32, 24, 64)), rng.uniform((4, 1.5, 5), (10, 3.2, 12)), 0.08, rng)
        greys *= 1 - rng.uniform(0.25, 0.5) * _soften(fat, 0.8)
    for _ in range(rng.integers(1, 4)):
        duct = _body(shape, rng.uniform((0, 9, 0), (32, 23, 64)), rng.uniform((2, 0.6, 5), (8, 1.2, 14)), 0.05, rng)
        greys = _fill(greys, _soften(duct, 0.3), rng.uniform(*LESION_ECHOES))
    for _ in range(rng.integers(1, 3)):
        rib = _body(shape, rng.uniform((0, 30, 0), (32, 35, 64)), rng.uniform((6, 3, 5), (14, 4.5, 8)), 0.03, rng)
        greys = _fill(greys, _soften(rib, 0.4), rng.uniform(*LESION_ECHOES))
        greys = greys * (1 - 0.5 * _behind(rib))
    for _ in range(rng.integers(2, 5)):
        ligament = _body(shape, rng.uniform((0, 1, 0), (32, 16, 64)), rng.uniform((2, 1, 1), (7, 2, 4)), 0.1, rng)
        greys *= 1 - rng.uniform(0.35, 0.75) * _behind(ligament)
    return greys


def _body(shape: Shape, centre: Field, radii: Field, roughness: float, rng: Generator) -> Field:
    """Mark with 1 the inside of a tilted ellipsoid whose radius wavers by about `roughness`, as a share."""
    offsets = []  # of each voxel from the centre, by axis
    for length, extent, middle in zip(shape, EXTENT, centre, strict=True):
        offsets.append((np.arange(length) + 0.5) * extent / length - middle)
    along, down, across = np.meshgrid(*offsets, indexing="ij", sparse=True)
    tilt = rng.uniform(-0.35, 0.35)
    along, down, across = along / radii[0], (down + tilt * across) / radii[1], across / radii[2]

    near = along**2 + down**2 + across**2 < 4  # only voxels within two radii are worked on
    points = np.stack([axis[near] for axis in np.broadcast_arrays(along, down, across)], 1)
    directions = rng.normal(0, 2.5, (3, 8))
    phases = rng.uniform(0, 2 * np.pi, 8)
    waves = np.cos(points @ directions + phases).sum(1) / 2
    body = np.zeros(shape, np.float32)
    body[near] = np.linalg.norm(points, axis=1) < 1 + roughness * waves
    return body


def _fill(greys: Field, inside: Field, echo: float) -> Field:
    """Darken what is `inside`: most of the tissue's pattern gives way to one grey, and the speckle stays."""
    pattern = greys - _soften(greys, 0.7)
    return np.asarray(greys + inside * (echo * _soften(greys, 3) + 0.6 * pattern - greys))


def _behind(body: Field) -> Field:
    """Mark with 1 the columns below a body."""
    return _soften(np.maximum.accumulate(body, axis=1) - body, 0.7)


def _soften(field: Field, sigma: float) -> Field:
    """Blur within each slice, by `sigma` millimetres."""
    _, down, across = (sigma * np.array(field.shape) / EXTENT).tolist()
    return np.stack([cv2.GaussianBlur(section, (0, 0), across, sigmaY=down) for section in field])

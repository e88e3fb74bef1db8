"""Draw the landmarks' projection and the coarse cells of their index from phantoms, after a change to landmarks.

python -m benchmarks.descriptors
"""

from itertools import product

import cv2
import numpy as np

from busdata.duplicates.fingerprint import LENGTH, Fingerprint, fingerprint, reduced
from busdata.duplicates.index import CENTRES, COARSE, directions
from busdata.duplicates.landmarks import PATCH, PROJECTION, TERMS, find_landmarks, find_patches
from busdata.phantoms.edits import apply_edits
from busdata.phantoms.tissue import draw_phantom

PHANTOMS = 480
SIZES = ((280, 340), (256, 256), (220, 360), (320, 300), (400, 480))
WARPS = ("turn", "lesion-crop", "elastic", "shift-and-shear", "crop squash", "grid-distortion", "squash turn")
TONES = ("gamma", "clahe", "jpeg", "sharpen", "blur")
TWIN_DISTANCE, TWIN_LIKENESS = 2, 0.55  # in pixels of a view, and as a cosine
CAUTION = 0.1  # of the edits' mean change, added to every direction
WHITENING = 0.25  # at 0.5 all terms would vary alike; from 0.2 to 0.35 twins stand out best
ROUNDS = 10  # of k-means


def fingerprint_of(image: np.ndarray) -> Fingerprint:
    return fingerprint(reduced(image), image)


def twins(number: int) -> tuple[Fingerprint, np.ndarray, np.ndarray]:
    """Give a phantom's fingerprint, and the patches of the blobs that it shares with an edited copy."""
    image = draw_phantom(("benign", "malignant", "normal")[number % 3], SIZES[number % 5], number).image
    warps = WARPS[number % len(WARPS)].split()
    planes = (image, *np.indices(image.shape, np.float32))
    copy, rows, columns = (apply_edits(plane, warps, np.random.default_rng(number)) for plane in planes)
    rng = np.random.default_rng(number)
    a, b = fingerprint_of(image), fingerprint_of(apply_edits(copy, [rng.choice(TONES)], rng))
    (ours, our_patches), (theirs, their_patches) = find_patches(a), find_patches(b)

    in_copy = cv2.transform(theirs["point"].astype(np.float32)[None], b.to_frame[:2])
    in_source = cv2.remap(np.dstack([columns, rows]), in_copy, None, cv2.INTER_LINEAR)
    points = cv2.transform(in_source, np.linalg.inv(a.to_frame)[:2])
    pixel = np.sqrt(np.abs(np.linalg.det(ours["axes"].astype(float))))[:, None]
    near = np.linalg.norm(ours["point"][:, None] - points, axis=2) < TWIN_DISTANCE * pixel
    first, second = np.nonzero(near & (ours["bright"][:, None] == theirs["bright"]))
    x, y = standardised(our_patches[first]), standardised(their_patches[second])
    upside_down = (x * y[:, ::-1]).sum(1) > (x * y).sum(1)
    y[upside_down] = y[upside_down, ::-1]
    alike = (x * y).sum(1) > TWIN_LIKENESS
    return a, x[alike], y[alike]


def standardised(patches: np.ndarray) -> np.ndarray:
    centred = patches - patches.mean(1, keepdims=True)
    return centred / np.linalg.norm(centred, axis=1, keepdims=True)


def power(matrix: np.ndarray, exponent: float) -> np.ndarray:
    values, vectors = np.linalg.eigh(matrix)
    return vectors * values**exponent @ vectors.T


def projection(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Find the terms that vary most between blobs, against how much they vary between twins."""
    cosines = cv2.dct(np.eye(PATCH), flags=cv2.DCT_ROWS).T
    terms, merits = [], []
    for odd_x, odd_y in product(range(2), repeat=2):
        orders = [order for order in product(range(odd_y, PATCH, 2), range(odd_x, PATCH, 2)) if any(order)]
        basis = np.array([np.outer(cosines[v], cosines[u]).ravel() for v, u in orders]).T
        change = np.cov((x - y) @ basis, rowvar=False)
        basis = basis @ power(change + CAUTION * change.diagonal().mean() * np.eye(len(change)), -0.5)
        shared = (x + y) @ basis
        values, vectors = np.linalg.eigh(shared.T @ shared / len(shared))
        terms += list((basis @ vectors * values**-WHITENING).T)
        merits += list(values)
    return np.array(terms)[np.argsort(merits)[::-1][:TERMS]].T


def main() -> None:
    fingerprints, ours, theirs = zip(*map(twins, range(PHANTOMS)), strict=True)
    np.save(PROJECTION, projection(np.vstack(ours), np.vstack(theirs)).astype(np.float32))
    descriptors = np.vstack([find_landmarks(one)["descriptor"] for one in fingerprints])
    sample = np.random.default_rng(0).permutation(descriptors).astype(np.float32)
    centres = sample[:COARSE].copy()
    for _ in range(ROUNDS):
        np.add.at(centres, (sample @ centres.T).argmax(1), sample)
        centres = directions(centres, LENGTH)
    np.save(CENTRES, centres.astype(np.int8))


if __name__ == "__main__":
    main()

"""Draw the metric and the coarse cells of the landmarks' index again, as is needed after a change to the descriptors.

python -m benchmarks.centres
"""

from collections.abc import Iterator

import numpy as np

from busdata.duplicates.candidates import CENTRES, landmark_vectors
from busdata.duplicates.field import scan_field
from busdata.duplicates.fingerprint import LENGTH, METRIC, Fingerprint, fingerprint, posed, standard_pose
from busdata.duplicates.index import COARSE, directions
from busdata.duplicates.verify import prove
from busdata.phantoms.edits import apply_edits
from busdata.phantoms.tissue import draw_phantom

PHANTOMS = 400
SIZES = ((280, 340), (256, 256), (220, 360), (320, 300))
WARPS = ("crop", "rotate", "squash")  # each copy has two or three
TWIN_DISTANCE, TWIN_LIKENESS = 3, 0.7  # in pixels of texture, and as a cosine
WHITENING = 0.18  # at 0.5 all directions would vary alike; from 0.15 to 0.3 twins stand out best
ROUNDS = 10  # of k-means


def changes(a: Fingerprint, b: Fingerprint) -> Iterator[np.ndarray]:
    """How each descriptor differs from that of the same blob in the copy, both in its standard pose."""
    if proof := prove(a, b, 0):
        to_b = np.linalg.inv(b.to_frame) @ proof.transform @ a.to_frame
        points = a.landmarks["point"] @ to_b[:2, :2].T + to_b[:2, 2]
        near = np.linalg.norm(points[:, None] - b.landmarks["point"], axis=2) < TWIN_DISTANCE
        ours, theirs = (one.landmarks["descriptor"].astype(float) for one in (a, b))
        rows, columns = np.nonzero(near & (ours @ theirs.T > TWIN_LIKENESS * LENGTH**2))
        poses = standard_pose(ours[rows])
        yield from posed(ours[rows] - theirs[columns], poses)[poses == standard_pose(theirs[columns])]


def whitener(rows: np.ndarray, power: float) -> np.ndarray:
    values, vectors = np.linalg.eigh(rows.T @ rows)
    return vectors * values**-power @ vectors.T


def main() -> None:
    rng, found, noise = np.random.default_rng(0), [], []
    for number in range(PHANTOMS):
        image = draw_phantom(("benign", "malignant", "normal")[number % 3], SIZES[number % 4], number).image
        copy = apply_edits(image, rng.permutation(WARPS)[: rng.integers(2, 4)], rng)
        a, b = (fingerprint(one, scan_field(one)) for one in (image, copy))
        found.append(a.landmarks)
        noise += changes(a, b)
    landmarks = np.concatenate(found)
    metric = whitener(np.array(noise), 0.5)
    metric = metric @ whitener(
        posed(landmarks["descriptor"], standard_pose(landmarks["descriptor"])) @ metric, WHITENING
    )
    np.save(METRIC, np.rint(metric * LENGTH / np.abs(metric).max()).astype(np.int8))
    sample = rng.permutation(landmark_vectors(landmarks)[0]).astype(np.float32)
    centres = sample[:COARSE].copy()
    for _ in range(ROUNDS):
        np.add.at(centres, (sample @ centres.T).argmax(1), sample)
        centres = directions(centres, LENGTH)
    np.save(CENTRES, centres.astype(np.int8))


if __name__ == "__main__":
    main()

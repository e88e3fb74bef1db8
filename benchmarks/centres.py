"""Draw the coarse cells of the landmarks' index again, as is needed after a change to the descriptors.

python -m benchmarks.centres
"""

import numpy as np

from busdata.duplicates.cells import COARSE, directions
from busdata.duplicates.descriptors import LENGTH
from busdata.duplicates.entries import CENTRES, searched
from busdata.duplicates.field import scan_field
from busdata.duplicates.fingerprint import fingerprint
from busdata.phantoms.tissue import draw_phantom

PHANTOMS = 400
SIZES = ((280, 340), (256, 256), (220, 360), (320, 300))
ROUNDS = 10  # of k-means


def main() -> None:
    images = (draw_phantom(("benign", "malignant", "normal")[n % 3], SIZES[n % 4], n).image for n in range(PHANTOMS))
    landmarks = np.concatenate([fingerprint(image, scan_field(image)).landmarks for image in images])
    sample = np.random.default_rng(0).permutation(searched(landmarks)[0]).astype(np.float32)
    centres = sample[:COARSE].copy()
    for _ in range(ROUNDS):
        np.add.at(centres, (sample @ centres.T).argmax(1), sample)
        centres = directions(centres, LENGTH)
    np.save(CENTRES, centres.astype(np.int8))


if __name__ == "__main__":
    main()

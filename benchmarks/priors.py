"""Time `busdata prior` over ingested full-size ABUS masks against a pynrrd-and-NumPy loop, on phantoms.

    python -m benchmarks.priors [VOLUMES [LOOPED]]

The default is 200 volumes, of which the loop reads 10; its time is scaled up to all. Where it reads all, the two
heatmaps are compared. Each mask is its own, but the training volumes share one image, which spares decoding it.
"""

import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import cv2
import numpy as np
from isal import igzip

from benchmarks.timing import BUSDATA, print_ratios, race, run
from busdata.phantoms.sweeps import draw_video

SLICES, ROWS, COLUMNS = 330, 608, 865
HEADER = f"NRRD0004\ntype: uint8\ndimension: 3\nsizes: {COLUMNS} {ROWS} {SLICES}\nencoding: gzip\n\n".encode()

LOOP = """
import sys, nrrd, numpy
counts = sum(nrrd.read(path, index_order="C")[0].sum(axis=0, dtype=numpy.uint32) for path in sys.argv[2:])
numpy.save(sys.argv[1], counts / counts.max())
"""


def write(path: Path, voxels: np.ndarray) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(HEADER + igzip.compress(voxels.data, 1))


def write_image(path: Path, seed: int) -> None:
    """Coarse, so that the file is small."""
    frames = draw_video("benign", SLICES, (ROWS // 8, COLUMNS // 8), seed)
    write(path, np.stack([cv2.resize(one.image, (COLUMNS, ROWS), interpolation=cv2.INTER_NEAREST) for one in frames]))


def write_mask(path: Path, seed: int) -> None:
    """An ellipsoid, 10 to 30 mm across at TDSC-ABUS's spacing."""
    rng, mask = np.random.default_rng(seed), np.zeros((SLICES, ROWS, COLUMNS), np.uint8)
    middle, row, column = rng.integers((40, 150, 100), (290, 300, 765)).tolist()
    radius = rng.uniform(5, 15)
    for at in range(SLICES):
        if (cut := np.sqrt(max(radius**2 - (0.476 * (at - middle)) ** 2, 0))) > 0:
            cv2.ellipse(mask[at], (column, row), (int(cut / 0.2), int(0.6 * cut / 0.073)), 0, 0, 360, (1,), -1)
    write(path, mask)


def build(root: Path, workspace: Path, volumes: int) -> list[Path]:
    """The masks of the training part. One more volume is the test part."""
    masks = [root / f"masks/case{number:03}.nrrd" for number in range(volumes)]
    first, other = root / "images" / masks[0].name, root / f"images/case{volumes:03}.nrrd"
    with ProcessPoolExecutor() as pool:
        list(pool.map(write_image, (first, other), (0, 1)))
        run(*BUSDATA, "ingest", root, "-m", workspace)
        list(pool.map(write_mask, [*masks, root / "masks" / other.name], range(volumes + 1)))
    for mask in masks[1:]:
        first.with_name(mask.name).hardlink_to(first)
    time.sleep(2)  # files younger than this are hashed on every run
    run(*BUSDATA, "split", "v1", "--ratios", f"{100 * volumes / (volumes + 1)}/{100 / (volumes + 1)}", "-m", workspace)
    return masks


def main(scratch: Path, volumes: int = 200, looped: int = 10) -> None:
    workspace, counted = scratch / "manifests", scratch / "loop.npy"
    masks = build(scratch / "volumes", workspace, volumes)
    loop = race({"loop": lambda: run(sys.executable, "-c", LOOP, counted, *masks[:looped])}, rounds=1)["loop"]
    seconds = race({"busdata prior": lambda: run(*BUSDATA, "prior", "v1", "-m", workspace)}, rounds=1)
    print(f"{volumes} masks of {COLUMNS}×{ROWS}×{SLICES}; the loop read {len(masks[:looped])}")
    print_ratios({"pynrrd and NumPy": loop * volumes / len(masks[:looped]), **seconds}, "pynrrd and NumPy")
    if looped >= volumes:
        print("The heatmaps are equal:", np.array_equal(np.load(counted), np.load(workspace / "priors/v1.npy")))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder), *map(int, sys.argv[1:]))

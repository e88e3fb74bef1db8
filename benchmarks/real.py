"""Time the audit of real pixels: a repack full of copies against a pHash script, and clips against decoding them.

    python -m benchmarks.real DATA FOLDER

The repack is made as a published one of BUSI was: each scan is squashed to 224×224, then turned or sharpened once and
twice. FOLDER keeps it.
"""

import sys
import tempfile
from pathlib import Path

import cv2
import numpy as np
import pandas as pd

from benchmarks.accuracy import distinct_originals
from benchmarks.timing import audit_against
from busdata.parallel import each
from busdata.phantoms.augmentations import NETWORK_SIZE, sharpen
from busdata.store.atomic import publishing

LARGEST_TURN = 25
PHASH = """
import pathlib, sys, imagehash, PIL.Image
for path in pathlib.Path(sys.argv[1]).rglob("*.png"):
    imagehash.phash(PIL.Image.open(path))
"""
DECODE = """
import concurrent.futures, os, pathlib, sys, cv2
def decode(path):
    capture = cv2.VideoCapture(str(path), cv2.CAP_FFMPEG, [cv2.CAP_PROP_N_THREADS, 1])
    while (frame := capture.read()[1]) is not None:
        cv2.cvtColor(frame, cv2.COLOR_BGR2GRAY)
clips = [path for path in pathlib.Path(sys.argv[1]).iterdir() if path.suffix in (".mp4", ".avi", ".mov")]
with concurrent.futures.ThreadPoolExecutor(os.cpu_count()) as pool:
    list(pool.map(decode, clips))
"""


def augmented(image: np.ndarray, rng: np.random.Generator) -> list[np.ndarray]:
    copies = [sharpen(image, rng)]
    for degrees in rng.uniform(-LARGEST_TURN, LARGEST_TURN, 3):
        copies.append(cv2.warpAffine(image, cv2.getRotationMatrix2D((112, 112), degrees, 1), NETWORK_SIZE))
    return copies


def build_repack(sources: list[Path], root: Path) -> None:
    def write(number: int) -> None:
        rng = np.random.default_rng(number)
        source = cv2.resize(cv2.imread(str(sources[number]), 0), NETWORK_SIZE, interpolation=cv2.INTER_AREA)
        once = augmented(source, rng)
        twice = [copy for image in once for copy in augmented(image, rng)]
        for image in (source, *once, *twice):
            path = root / f"{rng.bytes(8).hex()}.png"
            cv2.imwrite(str(path), cv2.cvtColor(image, cv2.COLOR_GRAY2BGR), [cv2.IMWRITE_PNG_COMPRESSION, 6])

    root.mkdir(exist_ok=True)
    list(each(write, range(len(sources)), "Drawing"))


def megabytes(folder: Path) -> str:
    return f"{sum(path.stat().st_size for path in folder.iterdir()) / 1e6:.0f} MB"


def main(data: Path, folder: Path) -> None:
    full_size = [path for path in distinct_originals(data) if "busi" in path.relative_to(data).parts]
    sources = full_size + sorted(data.glob("lesions-256/poland/images/*.png"))
    repack = folder / "repack"
    if not repack.exists():
        with publishing(repack) as new:
            build_repack(sources, new)
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        workspace = Path(scratch) / "manifests"
        audit_against("pHash script", PHASH, repack, workspace, rounds=3)
        groups = pd.read_parquet(workspace / "groups.parquet")["duplicate_group"]
        print(f"{len(groups):,} files of {len(sources)} scans in {groups.nunique()} groups.")
        print(f"{megabytes(repack)} of files, {megabytes(workspace / 'cache')} of cache.")
        audit_against("decoding the clips", DECODE, data / "videos", workspace, rounds=5)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))

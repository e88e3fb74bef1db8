"""Audit many distinct frames against a tenth as many, then 1% more files, then crowds of copies of one image.

    python -m benchmarks.scale FOLDER [THOUSANDS]

FOLDER keeps the phantoms between runs. The default of 100 thousand takes 10 GB, and its workspace 7 GB more.
Memory is the peak of the whole tree of processes, with shared pages counted once, as Linux reports it.
"""

import hashlib
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
import psutil

from benchmarks.timing import BUSDATA
from busdata.parallel import each
from busdata.phantoms.edits import REPUBLISHING, apply_edits
from busdata.phantoms.tissue import draw_anatomy

SMALLEST, LARGEST = (360, 440), (440, 560)
PLANTED = 20  # one frame in this many is a copy of the frame before it, after three random edits
CROWDS = (1000, 5000)
SETTLING = 2  # seconds; younger files are hashed on every run


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu: float
    mib: float

    def __str__(self) -> str:
        return f"{self.seconds:7.1f} s {self.cpu:7.1f} CPU s {self.mib:6.0f} MiB"


def draw(number: int) -> tuple[np.ndarray, np.ndarray]:
    """A phantom's anatomy, under speckle that is far quicker to make than its scatterers; and its mask."""
    rng = np.random.default_rng(number)
    anatomy = draw_anatomy(("benign", "malignant")[number // 2 % 2], 1, rng)
    height, width = rng.integers(SMALLEST, LARGEST).tolist()
    speckle = cv2.resize(rng.standard_normal((height // 2, width // 4), np.float32), (width, height))
    echo = cv2.resize(np.maximum(cv2.GaussianBlur(anatomy.echo, (5, 3), 0), -12), (width, height))
    image = cv2.addWeighted(echo, rng.uniform(4.8, 6.5), speckle, 16, rng.uniform(65, 115), dtype=cv2.CV_8U)
    return image, cv2.resize(anatomy.lesions[0], (width, height)) > 0.5


def frame(number: int) -> np.ndarray:
    if number % PLANTED != 1:
        return draw(number)[0]
    rng = np.random.default_rng([number, 2])
    return apply_edits(draw(number - 1)[0], rng.choice(list(REPUBLISHING), 3, replace=False), rng)


def name(number: int) -> str:
    """Files that are merely numbered would be read as the frames of a video."""
    return f"{number // 1000:03}/{hashlib.sha256(str(number).encode()).hexdigest()[:8]}-{number:06}.png"


def save(path: Path, image: np.ndarray) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    cv2.imwrite(str(path), image)


def link(store: Path, root: Path, thousands: Iterable[int]) -> None:
    root.mkdir(exist_ok=True)
    for thousand in thousands:
        missing = [n for n in range(1000 * thousand, 1000 * thousand + 1000) if not (store / name(n)).exists()]
        list(each(lambda number: save(store / name(number), frame(number)), missing, "Drawing"))
        (root / f"{thousand:03}").symlink_to(store / f"{thousand:03}")
    time.sleep(SETTLING)


def measure(*command: object) -> Cost:
    start, before, peak = time.perf_counter(), sum(os.times()[2:4]), 0
    process = psutil.Popen([str(word) for word in command], stdout=subprocess.DEVNULL)
    while process.poll() is None:
        with suppress(psutil.Error):
            peak = max(peak, sum(one.memory_full_info().pss for one in (process, *process.children(recursive=True))))
        time.sleep(0.25)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, process.args)
    return Cost(time.perf_counter() - start, sum(os.times()[2:4]) - before, peak / 2**20)


def audit(root: Path) -> Cost:
    return measure(*BUSDATA, "audit", root, "-m", root.with_suffix(".audit"))


def found(root: Path) -> str:
    pairs = pd.read_parquet(root.with_suffix(".audit") / "pairs.parquet")
    a, b = np.sort([pairs[end].str[-10:-4].astype(int) for end in "ab"], axis=0)
    right = np.count_nonzero((b == a + 1) & (b % PLANTED == 1))
    planted = len(list(root.iterdir())) * 1000 // PLANTED
    return f"{right:,} of {planted:,} planted copies, {len(pairs) - right} other pairs"


def distinct(store: Path, scratch: Path, thousands: int) -> None:
    costs = []
    for count in (thousands // 10, thousands):
        root = scratch / str(count)
        link(store, root, range(count))
        costs.append(audit(root))
        print(f"{f'{count},000 frames':32}{costs[-1]}  {found(root)}", flush=True)
    link(store, root, [thousands])
    few, many, more = *costs, audit(root)
    print(f"{'1,000 more':32}{more}  {found(root)}")
    print(f"A frame takes {many.seconds / few.seconds / 10:.2f}× the time, and {many.cpu / few.cpu / 10:.2f}× the CPU.")
    print(f"1,000 more take {more.seconds / many.seconds:.3f} of the time, and {more.cpu / many.cpu:.3f} of the CPU.")


def crowds(scratch: Path) -> None:
    image, rng = draw(0)[0], np.random.default_rng(0)
    kinds = {
        "identical": lambda number: image,
        "edited": lambda number: apply_edits(image[number % 71 :, number // 71 :], ["gamma", "jpeg"], rng),
    }
    for kind, copy in kinds.items():
        for count in CROWDS:
            root = scratch / f"{kind}-{count}"
            for number in range(count):
                save(root / name(number), copy(number * CROWDS[-1] // count))
            cost, workspace = audit(root), root.with_suffix(".audit")
            groups = pd.read_parquet(workspace / "groups.parquet")["duplicate_group"].nunique()
            pairs = len(pd.read_parquet(workspace / "pairs.parquet"))
            print(f"{f'{count:,} {kind} copies':32}{cost}  {groups} group, {pairs:,} pairs", flush=True)


if __name__ == "__main__":
    folder = Path(sys.argv[1]).resolve()
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder) as temporary:
        distinct(folder / "store", Path(temporary), int(sys.argv[2]) if len(sys.argv) > 2 else 100)
        crowds(Path(temporary))

"""Time a first and a second audit against a script that only calls imagehash.phash.

    python -m benchmarks.speed DATA [IMAGES]

The images are BUSI's that DATA holds, filled up with `lesions-256` images enlarged to BUSI's size and given fine
speckle, then with phantoms. As in BUSI, a fifth of them are crops of others, and each has a mask.
"""

import shutil
import sys
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from benchmarks.timing import BUSDATA, print_ratios, race, run
from busdata.phantoms.tissue import draw_phantom

PHASH = """
import sys, pathlib, imagehash, PIL.Image
for path in pathlib.Path(sys.argv[1]).rglob("*).png"):
    imagehash.phash(PIL.Image.open(path))
"""
API = "import sys, busdata; busdata.audit(sys.argv[1], manifests=sys.argv[2])"
SIZE = (590, 500)


def build(data: Path, root: Path, count: int) -> None:
    shutil.copytree(data / "busi/Dataset_BUSI_with_GT", root, copy_function=shutil.copyfile)
    for folder in (root, *root.iterdir()):
        folder.chmod(0o755)
    rng = np.random.default_rng(0)
    spare = sorted(data.glob("lesions-256/*/images/*.png"))
    for number in range(count - len(list(root.rglob("*).png")))):
        if number % 5 != 4:
            image, mask = _enlarged(spare.pop(0), rng) if spare else _drawn(number)
        top, left = rng.integers(1, 30, 2)
        name = root / "benign" / f"benign ({1000 + number})"
        Image.fromarray(image[top:, left:]).convert("RGB").save(f"{name}.png")
        Image.fromarray(mask[top:, left:] > 0).save(f"{name}_mask.png")


def _enlarged(path: Path, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    image, mask = (
        cv2.resize(cv2.imread(str(path.parents[1] / kind / path.name), 0), SIZE) for kind in ("images", "masks")
    )
    speckle = cv2.GaussianBlur(rng.normal(1, 0.2, image.shape), (0, 0), 0.8)
    return np.clip(image * speckle, 0, 255).astype(np.uint8), mask


def _drawn(seed: int) -> tuple[np.ndarray, np.ndarray]:
    phantom = draw_phantom("benign", SIZE[::-1], seed)
    return phantom.image, phantom.mask


def main(data: Path, count: int) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        root, workspace = Path(scratch, "data"), Path(scratch, "manifests")
        build(data, root, count)
        time.sleep(2)  # files younger than this are hashed on every run
        steps = {
            "phash script": lambda: run(sys.executable, "-c", PHASH, root),
            "_clear": lambda: shutil.rmtree(workspace, ignore_errors=True),
            "first audit, API": lambda: run(sys.executable, "-c", API, root, workspace),
            "_clear again": lambda: shutil.rmtree(workspace),
            "first audit": lambda: run(*BUSDATA, "audit", root, "-m", workspace),
            "second audit": lambda: run(*BUSDATA, "audit", root, "-m", workspace),
            "split": lambda: run(*BUSDATA, "split", "main", "-m", workspace),
            "leaks": lambda: run(*BUSDATA, "leaks", "main", "-m", workspace),
            "--help": lambda: run(*BUSDATA, "--help"),
        }
        seconds = race(steps, rounds=5 if count < 2000 else 1)
    print(f"{count:,} images")
    print_ratios(seconds, "phash script")
    print(f"The second audit takes {seconds['second audit'] / seconds['first audit']:.2f} of the first.")


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]) if len(sys.argv) > 2 else 780)

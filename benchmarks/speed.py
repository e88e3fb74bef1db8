"""Time each command, through the command line and the API, beside decoding alone and two peers.

    python -m benchmarks.speed DATA FOLDER [IMAGES]

The images are BUSI's that DATA holds, filled up with `lesions-256` images enlarged to BUSI's size and given fine
speckle, then with phantoms. As in BUSI, a fifth of them are crops of others, and each has a mask. FOLDER keeps them.
"""

import shutil
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from benchmarks.scale import SETTLING, draw
from benchmarks.timing import BUSDATA, race, run
from busdata.parallel import each
from busdata.store.atomic import publishing

SIZE = (590, 500)
FLOOR, PEER = "decoding alone", "pHash script"
REFERENCES = {
    FLOOR: """
import concurrent.futures, os, pathlib, sys, PIL.Image
with concurrent.futures.ThreadPoolExecutor(os.cpu_count()) as pool:
    list(pool.map(lambda path: PIL.Image.open(path).convert("L").size, pathlib.Path(sys.argv[1]).rglob("*.png")))
""",
    PEER: """
import pathlib, sys, imagehash, PIL.Image
for path in pathlib.Path(sys.argv[1]).rglob("*).png"):
    imagehash.phash(PIL.Image.open(path))
""",
    "cleanvision, duplicates only": """
import pathlib, sys, cleanvision
lab = cleanvision.Imagelab(filepaths=[str(path) for path in pathlib.Path(sys.argv[1]).rglob("*).png")])
lab.find_issues({"near_duplicates": {}, "exact_duplicates": {}}, verbose=False)
""",
}
COMMANDS = {  # in their order, each on the workspace that the last one left
    "first audit": ("audit {data}", "audit(data, manifests=m)"),
    "second audit": ("audit {data}", "audit(data, manifests=m)"),
    "second ingest": ("ingest {data}", "ingest(data, manifests=m)"),
    "split": ("split main", "split('main', manifests=m)"),
    "leaks": ("leaks main", "leaks('main', manifests=m)"),
    "prior": ("prior main", "prior('main', manifests=m)"),
    "export nnunet": ("export nnunet --split main --out {out}", "export('nnunet', split='main', out=out, manifests=m)"),
    "status": ("status", "status(manifests=m)"),
    "verify": ("verify", "verify(manifests=m)"),
}


def build(data: Path, root: Path, count: int) -> None:
    shutil.copytree(data / "busi/Dataset_BUSI_with_GT", root, copy_function=shutil.copyfile, dirs_exist_ok=True)
    for folder in (root, *root.iterdir()):
        folder.chmod(0o755)
    rng = np.random.default_rng(0)
    spare = sorted(data.glob("lesions-256/*/images/*.png"))
    pictures = {}
    for number in range(count - len(list(root.rglob("*).png")))):
        if number % 5 != 4:
            image, mask = _enlarged(spare.pop(0), rng) if spare else _drawn(number)
        top, left = rng.integers(1, 30, 2)
        name = root / "benign" / f"benign ({1000 + number})"
        pictures[name] = image[top:, left:], mask[top:, left:]

    def save(name: Path) -> None:
        image, mask = pictures[name]
        Image.fromarray(image).convert("RGB").save(f"{name}.png")
        Image.fromarray(mask > 0).save(f"{name}_mask.png")

    list(each(save, list(pictures), "Drawing"))


def _enlarged(path: Path, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    image, mask = (
        cv2.resize(cv2.imread(str(path.parents[1] / kind / path.name), 0), SIZE) for kind in ("images", "masks")
    )
    speckle = cv2.GaussianBlur(rng.normal(1, 0.2, image.shape), (0, 0), 0.8)
    return np.clip(image * speckle, 0, 255).astype(np.uint8), mask


def _drawn(number: int) -> tuple[np.ndarray, np.ndarray]:
    image, mask = draw(10**6 + number)
    return cv2.resize(image, SIZE), cv2.resize(mask.view(np.uint8), SIZE)


def steps(root: Path, scratch: Path) -> dict[str, Callable[[], object]]:
    workspace, out = scratch / "manifests", scratch / "out"
    found = {name: partial(run, sys.executable, "-c", script, root) for name, script in REFERENCES.items()}
    for way in ("CLI", "API"):
        found[f"_clear {way}"] = lambda: [shutil.rmtree(path) for path in scratch.iterdir()]
        for name, (words, call) in COMMANDS.items():
            command = [*BUSDATA, *(word.format(data=root, out=out) for word in words.split()), "-m", workspace]
            script = f"import busdata, sys; data, m, out = sys.argv[1:]; busdata.{call}"
            command = command if way == "CLI" else [sys.executable, "-c", script, root, workspace, out]
            found[f"{name}, {way}"] = partial(run, *command)
    return found | {"--help": partial(run, *BUSDATA, "--help")}


def main(data: Path, folder: Path, count: int) -> None:
    if not (root := folder / f"busi-{count}").exists():
        with publishing(root) as new:
            build(data, new, count)
        time.sleep(SETTLING)
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        seconds = race(steps(root, Path(scratch)), rounds=3 if count < 2000 else 1)
    print(f"{f'{count:,} images':30} {'seconds':>8} {FLOOR:>15} {PEER:>15}")
    for name, value in seconds.items():
        print(f"{name:30} {value:8.2f} {value / seconds[FLOOR]:14.2f}× {value / seconds[PEER]:14.2f}×")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3]) if len(sys.argv) > 3 else 780)

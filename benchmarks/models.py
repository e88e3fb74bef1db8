"""Time the commands that need a model or score one, beside plain scripts that do the least of the same work.

    python -m benchmarks.models FOLDER [IMAGES]

The images are RGB phantoms of BUSI's size, each with a mask, and FOLDER keeps them and their audit. RAT-Net's `smoke`
preset trains on them, so that the model hides little of the work around it. The other commands take the test part.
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
import pandas as pd

import busdata
from benchmarks.scale import SETTLING, draw
from benchmarks.speed import SIZE
from benchmarks.timing import BUSDATA, race, run
from busdata.parallel import each
from busdata.store.atomic import publishing

NUDGE = 5  # pixels by which a predicted mask lies beside the true one

# Each script begins with this, which finds the files of a part in the folders that `lay_out` made.
PREAMBLE = """
import concurrent.futures, os, pathlib, sys, numpy, PIL.Image
scratch = pathlib.Path(sys.argv[1])
def decode(*folders, then=len):
    paths = [path for folder in folders for path in sorted((scratch / folder).iterdir())]
    with concurrent.futures.ThreadPoolExecutor(os.cpu_count()) as pool:
        return list(pool.map(lambda path: then(numpy.asarray(PIL.Image.open(path).convert("L"))), paths))
"""
MODEL = """
import json, cv2, torch
from busdata_trainers.ratnet.learner import RatNetLearner
card = json.loads((scratch / "run/run.json").read_text())
settings = RatNetLearner.presets["smoke"]()
model = RatNetLearner(settings, card["facts"])
def load(folder):
    frames = decode(folder, then=lambda frame: cv2.resize(frame, (settings.size, settings.size)))
    return torch.from_numpy(numpy.stack(frames))[:, None]
def segment(images):
    with torch.inference_mode():
        return [model.eval().logits(batch.expand(-1, 3, -1, -1), ()) > 0 for batch in images.split(4)]
"""
TRAINING = """
images, masks, val, _ = map(load, ["train/images", "train/masks", "val/images", "val/masks"])
optimiser = torch.optim.AdamW(model.parameters(), fused=True)
for _ in range(settings.epochs):
    for batch in torch.randint(len(images), (settings.steps_per_epoch, settings.batch_size)):
        logits = model.train().logits(images[batch].expand(-1, 3, -1, -1), ())
        torch.nn.functional.binary_cross_entropy_with_logits(logits, masks[batch] / 255).backward()
        optimiser.step()
        optimiser.zero_grad()
    segment(val)
"""
MONAI = """
import torch
from monai import metrics
for path in sorted((scratch / "predicted").iterdir()):
    files = path, scratch / "test/masks" / path.name
    pair = [torch.from_numpy(numpy.asarray(PIL.Image.open(file).convert("L")) > 0)[None, None] for file in files]
    metrics.compute_dice(*pair), metrics.compute_iou(*pair), metrics.get_confusion_matrix(*pair)
    metrics.compute_hausdorff_distance(*pair, True, percentile=95)
"""
TABLES = "import pandas; [pandas.read_parquet(path) for path in scratch.rglob('samples.parquet')]"

Step = Callable[[], object]

COMMANDS = {  # each with its words, its call, and its references, of which the first is its floor
    "train": (
        "train ratnet --split main --preset smoke --out {s}/run",
        "train('ratnet', split='main', preset='smoke', out=s + '/run', manifests=m)",
        {"a plain training script": MODEL + TRAINING},
    ),
    "evaluate RUN": (
        "evaluate {s}/run",
        "evaluate(s + '/run', manifests=m)",
        {"decoding and forward passes": MODEL + "segment(load('test/images')), decode('test/masks')"},
    ),
    "evaluate --predictions": (
        "evaluate --predictions {s}/predicted --split main --out {s}/scored",
        "evaluate(predictions=s + '/predicted', split='main', out=s + '/scored', manifests=m)",
        {"decoding alone": "decode('predicted', 'test/masks')", "a MONAI metrics script": MONAI},
    ),
    "compare": (
        "compare {s}/run {s}/scored",
        "compare([s + '/run', s + '/scored'], manifests=m)",
        {"reading the two tables": TABLES},
    ),
    "predict": (
        "predict {s}/run {s}/test/images --out {s}/masks",
        "predict(s + '/run', s + '/test/images', out=s + '/masks')",
        {"decoding and forward passes": MODEL + "segment(load('test/images'))"},
    ),
}
REMADE = {"train": ("{s}/run", "{m}/cache/frames"), "predict": ("{s}/masks",)}  # removed before each call


def build(root: Path, count: int) -> None:
    def save(number: int) -> None:
        image, mask = draw(10**6 + number)
        name = f"{('benign', 'malignant')[number // 2 % 2]} ({number}).png"
        cv2.imwrite(str(root / "images" / name), cv2.cvtColor(cv2.resize(image, SIZE), cv2.COLOR_GRAY2BGR))
        cv2.imwrite(str(root / "masks" / name), cv2.resize(mask.view(np.uint8), SIZE) * np.uint8(255))

    for kind in ("images", "masks"):
        (root / kind).mkdir()
    list(each(save, range(count), "Drawing", pure=True))


def curate(folder: Path, count: int) -> tuple[Path, Path]:
    """The phantoms, and a workspace with their split."""
    root, workspace = folder / f"phantoms-{count}", folder / f"phantoms-{count}.audit"
    if not root.exists():
        with publishing(root) as new:
            build(new, count)
        time.sleep(SETTLING)
    run(*BUSDATA, "audit", root, "-m", workspace)
    if not (workspace / "splits/main.parquet").exists():
        run(*BUSDATA, "split", "main", "-m", workspace)
    busdata.prior("main", manifests=workspace)
    return root, workspace


def lay_out(root: Path, workspace: Path, scratch: Path) -> None:
    """A folder for each part, and predictions that are as near the truth as a good model's."""
    for sample, part in pd.read_parquet(workspace / "splits/main.parquet")[["sample_id", "part"]].to_numpy():
        for kind in ("images", "masks"):
            (scratch / part / kind).mkdir(parents=True, exist_ok=True)
            (scratch / part / kind / Path(sample).name).hardlink_to(root / kind / Path(sample).name)
    (scratch / "predicted").mkdir()
    for path in (scratch / "test/masks").iterdir():
        cv2.imwrite(str(scratch / "predicted" / path.name), np.roll(cv2.imread(str(path), 0), NUDGE, (0, 1)))


def steps(workspace: Path, scratch: Path) -> dict[str, Step]:
    def filled(words: list[str] | tuple[str, ...]) -> list[str]:
        return [word.format(s=scratch, m=workspace) for word in words]

    def clear(name: str) -> None:
        for path in filled(REMADE.get(name, ())):
            shutil.rmtree(path, ignore_errors=True)

    found: dict[str, Step] = {}
    for name, (words, call, references) in COMMANDS.items():
        script = f"import busdata, sys; s, m = sys.argv[1:]; busdata.{call}"
        ways = {
            "CLI": [*BUSDATA, *filled(words.split()), "-m", workspace],
            "API": [sys.executable, "-c", script, scratch, workspace],
        }
        for way, command in ways.items():
            found |= {f"_clear {name}, {way}": partial(clear, name), f"{name}, {way}": partial(run, *command)}
        for title, script in references.items():
            found[f"{name}, {title}"] = partial(run, sys.executable, "-c", PREAMBLE + script, scratch)
    return found


def report(seconds: dict[str, float], count: int) -> None:
    print(f"{f'{count:,} images':52} {'seconds':>8} {'floor':>7}")
    for name, value in seconds.items():
        command = name.partition(",")[0]
        floor = seconds[f"{command}, {next(iter(COMMANDS[command][2]))}"]
        print(f"{name:52} {value:8.2f} {value / floor:6.2f}×")


def main(folder: Path, count: int) -> None:
    root, workspace = curate(folder, count)
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        lay_out(root, workspace, Path(scratch))
        report(race(steps(workspace, Path(scratch)), rounds=1), count)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), int(sys.argv[2]) if len(sys.argv) > 2 else 780)

"""Write one artefact of each kind at today's format version: `python -m tests.frozen.freeze`.

They stand for the files that users keep, so those of a released version are never written again.
"""

import shutil
from contextlib import chdir, suppress
from pathlib import Path
from unittest.mock import patch

import numpy as np
from busdata_trainers.engine.loop import Loop

import busdata
from busdata.phantoms.datasets import TUMOURS, Scan, draw_scan
from busdata.phantoms.files import write_dicom, write_table
from busdata.phantoms.layouts import LAYOUTS
from busdata.phantoms.tissue import Phantom, draw_phantom
from busdata.store.schemas import FORMAT_VERSION

ROOT = Path("/tmp/busdata-frozen")  # artefacts hold absolute paths, and this one says nothing of whoever made them
SIZE = (96, 112)
STEPS = 30  # in each of two epochs: enough for masks that are neither empty nor full
COMMON = {"epochs": 2, "steps_per_epoch": STEPS, "precision": "float32", "device": "cpu", "checkpoint_minutes": 0}
SETTINGS = {  # below even the smoke presets, since the weights are most of the bytes
    "ratnet": COMMON | {"widths": (4, 4, 8, 8), "learning_rate": 1e-2},
    "text-guided": COMMON | {"width": 8, "blocks": (1, 1, 1)},
}
REMADE = ("cache", ".lock", "*.html", "*.previous.csv", "tensorboard", "curves.png", "overlays.png")


def draw_data():
    rng = np.random.default_rng(0)
    scans = [draw_scan(TUMOURS[n % 3], str(n + 1), rng, size=SIZE) for n in range(6)]
    first = scans[0].phantom
    mirrored = Phantom(first.image[:, ::-1], (first.mask[:, ::-1],))
    LAYOUTS["bus-bra"].write(Path("data/bus-bra"), [*scans, Scan(mirrored, scans[0].label, "1")])
    loop = np.stack([draw_phantom("benign", (48, 56), seed=1, frame=n).image for n in range(2)])
    write_dicom(Path("data/hospital/loop.dcm"), loop, PatientID="A1")
    write_dicom(Path("data/hospital/still.dcm"), draw_phantom("normal", (48, 56), seed=2).image, PatientID="B2")


def curate():
    one, two, three = (f"bus-bra/Images/bus_{name}.png" for name in ("0001-l", "0001-r", "0003-s"))
    rows = [("confirm", one, two, ""), ("relabel", three, "", "malignant"), ("exclude", "hospital/still.dcm", "", "")]
    write_table(typed := Path("typed.csv"), [("decision", "sample", "other", "label"), *rows])
    busdata.audit(["data/bus-bra", "data/hospital"], decisions=typed)
    typed.unlink()
    busdata.split("main", ratios="50/25/25", train_only=["hospital"])
    busdata.prior("main")
    busdata.export("csv", split="main", out="export")
    shutil.rmtree("export")


def train(model):
    """Stop it as Ctrl-C does, two steps before its end, so that there is something to resume."""
    save = Loop._save

    def save_and_stop(loop):
        save(loop)
        if loop.state.step == 2 * STEPS - 2:
            raise KeyboardInterrupt

    with patch.object(Loop, "_save", save_and_stop), suppress(KeyboardInterrupt):
        busdata.train(model, split="main", preset="smoke", settings=SETTINGS[model], out=f"runs/{model}")
    busdata.predict(f"runs/{model}", "data/bus-bra", out=f"masks/{model}", device="cpu")


def freeze(target):
    ROOT.mkdir()
    try:
        with chdir(ROOT):
            draw_data()
            curate()
            for model in SETTINGS:
                train(model)
            busdata.evaluate("runs/ratnet", out="evaluation", device="cpu")
            for picture in Path("evaluation").glob("*.png"):
                picture.unlink()
        shutil.rmtree(target, ignore_errors=True)
        shutil.copytree(ROOT, target, ignore=shutil.ignore_patterns(*REMADE))
    finally:
        shutil.rmtree(ROOT)


if __name__ == "__main__":
    freeze(Path(__file__).resolve().with_name(f"v{FORMAT_VERSION}"))

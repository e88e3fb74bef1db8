"""Small datasets, splits and runs whose scores are known."""

import json
from dataclasses import fields

import numpy as np
import pandas as pd

import busdata
from busdata.scoring.metrics import with_shares
from busdata.scoring.overlap import measure
from busdata.scoring.run import Card, Run, write_seen
from busdata.store.folder import Store
from busdata.store.schemas import SPLIT
from busdata.workspace import Workspace
from tests.scenes import phantom, save

# By name, each image's phantom. The first three train; benign/leak repeats benign/0, mirrored.
STILLS = {"benign/0": 0, "benign/1": 1, "malignant/2": 2, "benign/3": 3, "malignant/3": 4, "normal/5": 5}
TRAIN, TEST = ["benign/0", "benign/1", "malignant/2"], ["benign/3", "benign/leak", "malignant/3", "normal/5"]


def still(name):
    """Its image and its mask."""
    if name == "benign/leak":
        return [np.fliplr(one) for one in still("benign/0")]
    drawn = phantom(STILLS[name], name.partition("/")[0])
    return drawn.image, drawn.mask


def write_stills(root, names=(*TRAIN, *TEST)):
    for name in names:
        image, mask = still(name)
        save(root / f"{name}.png", image)
        save(root / f"{name}_mask.png", mask)
    return root


def write_split(path, **parts):
    rows = [(name if "." in name else f"{name}.png", part) for part, names in parts.items() for name in names]
    pd.DataFrame(rows, columns=["image", "split"]).to_csv(path, index=False)
    return path


def write_run(folder, manifests, train, val=(), fold=None, **card):
    """A run without a checkpoint, which has seen the files whose paths begin with `train` and `val`."""
    audit, workspace = busdata.audit(manifests=manifests), Store(manifests)
    samples = audit.samples.merge(audit.groups)
    samples["source"] = samples["dataset"].map({one.name: one.source for one in audit.datasets})
    parts = {"train": tuple(train), "val": tuple(val)}
    rows = pd.concat(samples[samples["path"].str.startswith(own)].assign(part=part) for part, own in parts.items())
    with Workspace.open(manifests) as opened:
        write_seen(folder, rows, opened)
    digest = workspace.read(SPLIT, "main").digest if workspace.names(SPLIT) else ""
    known = {"model": "threshold", "preset": "smoke", "settings": {}, "split": "main", "fold": fold, "counts": {}}
    known |= {"inputs": {"split": digest}, "parameters": 1, "axes": [None], "facts": {"slice": 1}}
    Run(folder).write(Card(**{field.name: None for field in fields(Card)} | known | card))
    return Run(folder)


def box(top, left, bottom, right, shape=(20, 30)):
    mask = np.zeros(shape, np.uint8)
    mask[top:bottom, left:right] = 1
    return mask


def scored(*cases):
    """A table of scores from (truth, prediction, columns)."""
    usual = {"dataset": "a", "label": None, "series": None, "fold": None, "seen": "unseen"}
    rows = [
        usual | {"sample_id": f"a/{at:03}", "split_group": at} | measure(truth, guess, own.get("mm"))._asdict() | own
        for at, (truth, guess, own) in enumerate(cases)
    ]
    return with_shares(pd.DataFrame(rows).astype({"hd95_mm": float, "hd95_px": float, "fold": "Int64"}))


def values(scores):
    return {name: figure.value for name, figure in scores.metrics.items()}


def summary(result):
    return json.loads((result.folder / "summary.json").read_text())

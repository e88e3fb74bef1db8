"""Small datasets to train on, and what tests read back from a run."""

import pandas as pd
import torch
from busdata_trainers.engine.checkpoints import Checkpoint

from tests.scenes import phantom, save


def write_stills(root, count, start=0):
    for seed in range(start, start + count):
        save(root / "images" / f"{seed:03}.png", phantom(seed).image)
        save(root / "masks" / f"{seed:03}.png", phantom(seed).mask)
    return root


def slices(lesions, empty, stills=0):
    series = pd.DataFrame({"frame_index": pd.array(range(lesions + empty), "Int64"), "series_id": "d:v"})
    rows = pd.concat([series, pd.DataFrame(index=range(stills))], ignore_index=True).assign(dataset="d", pixel_hash="")
    boxes = [[[0, 0, 1, 1]] * (at < lesions) for at in rows.index]
    return rows.assign(sample_id="d/v#" + rows.index.astype(str), boxes=boxes, supervision="mask")


def same_weights(first, second):
    """Both checkpoints of two run folders, to the bit, with the optimiser's moments."""
    pairs = [
        [Checkpoint.read(folder / name).tensors for folder in (first, second)]
        for name in ("best.safetensors", "last.safetensors")
    ]
    return all(a.keys() == b.keys() and all(torch.equal(a[key], b[key]) for key in a) for a, b in pairs)

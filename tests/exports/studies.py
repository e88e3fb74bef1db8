"""Small studies on disk, each with a split whose parts are set by hand."""

import json
from functools import cache

import numpy as np
import pandas as pd

import busdata
from busdata.checks.samples import errors_by_sample
from busdata.phantoms.files import write_nrrd
from busdata.phantoms.sweeps import draw_volume
from busdata.splits.stored import split_table
from busdata.store.folder import Store
from busdata.store.schemas import SPLIT
from tests.scenes import phantom, save

SHAPE, SPACING = (9, 64, 80), (0.1, 0.2, 0.5)  # slices, rows, columns; mm between rows, columns, slices
BLANK = (0, 4, 8)  # the slices of the volume a.nrrd that show nothing

# By file: its part in the split `plain`, then its part and fold in `folded`.
STILLS = {
    "benign/a.png": ("train", "train", 0),
    "benign/a.bmp": ("train", "train", 1),
    "benign/CON é.png": ("val", "train", 2),
    "malignant/two.png": ("train", "train", None),
    "malignant/test.png": ("test", "test", None),
    "normal/empty.png": ("val", "train", 1),
    "benign/boxed.png": ("train", "train", None),
    "benign/bare.png": ("train", "train", 0),
}
VOLUMES = {"a.nrrd": ("train", "train", 0), "b.nrrd": ("val", "train", 1), "c.nrrd": ("test", "test", None)}


def image_of(path):
    return phantom(list(STILLS).index(path)).image


def mask_of(path):
    """Off-centre. `two.png` has a second lesion, with a hole, that touches the first pixel."""
    mask = np.zeros((200, 260), np.uint8)
    if path != "normal/empty.png":
        mask[40:70, 150 : 190 + list(STILLS).index(path)] = 1
    if path == "malignant/two.png":
        mask[:20, :30], mask[5:10, 5:10] = 1, 0
    return mask


def stills(folder):
    """The workspace of a dataset `data` with the splits `plain` and `folded`."""
    root, rows = folder / "data", ["image,mask"]
    for number, path in enumerate(STILLS):
        save(root / path, np.dstack([image_of(path)] * 3))
        masked = path not in ("benign/boxed.png", "benign/bare.png")
        rows.append(f"{path},{f'masks/{number}.png' * masked}")
        if masked:
            save(root / f"masks/{number}.png", mask_of(path) * 255)
    save(root / "benign/blank.png", np.zeros((200, 260), np.uint8))
    (root / "table.csv").write_text("\n".join(rows), "utf-8")
    box = {"label": "lesion", "shape_type": "rectangle", "points": [[10, 20], [50, 80]]}
    (root / "benign/boxed.json").write_text(json.dumps({"imagePath": "boxed.png", "shapes": [box]}))
    return _with_splits(root, STILLS)


@cache
def volume_of(path):
    volume = draw_volume("benign", SHAPE, list(VOLUMES).index(path))
    if path == "a.nrrd":
        volume.voxels[list(BLANK)] = 0
    return volume


def volumes(folder):
    """Likewise, of three volumes with masks. Read as `abus`, they are a hospital's."""
    for path in VOLUMES:
        write_nrrd(folder / "data/images" / path, volume_of(path).voxels, SPACING)
        write_nrrd(folder / "data/masks" / path, volume_of(path).mask.astype(np.uint8), SPACING)
    return _with_splits(folder / "data", {f"images/{path}": parts for path, parts in VOLUMES.items()})


def _with_splits(root, parts):
    manifests = root.parent / "manifests"
    busdata.ingest(root, manifests=manifests, no_patients=parts is STILLS)
    place(manifests, "plain", lambda sample: (parts[_path(sample)][0], None))
    place(manifests, "folded", lambda sample: parts[_path(sample)][1:])
    return manifests


def _path(sample):
    return sample.removeprefix("data/").partition("#")[0]


def place(manifests, name, where):
    """Store a split that excludes samples with errors, and gives the others the part and fold `where(sample_id)`."""
    audit = busdata.audit(manifests=manifests)
    errors = errors_by_sample(audit.samples, audit.findings).set_index("sample_id")["message"].to_dict()
    rows = [
        (sample, *(("excluded", None) if sample in errors else where(sample)), errors.get(sample))
        for sample in audit.samples["sample_id"]
    ]
    rows = pd.DataFrame(rows, columns=["sample_id", "part", "fold", "reason"]).astype({"fold": "Int64"})
    Store(manifests).write(SPLIT, split_table(rows, audit.samples, {}, {}), name)


def paths(result, names):
    """The source files of the cases that have these names."""
    return {_path(case) for case in result.rows.index[result.rows["name"].isin(list(names))]}


def row_of(result, path):
    return result.rows.loc[f"data/{path}"]

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from busdata.phantoms.layouts import LAYOUTS


@pytest.mark.parametrize("source", ["busi", "bus-bra", "folder"])
def test_the_truth_describes_the_files(source, tmp_path):
    truths = LAYOUTS[source](tmp_path, 7, 0)
    files = {path.relative_to(tmp_path).as_posix() for path in tmp_path.rglob("*.png")}
    assert len(truths) == 7
    assert files == {path for truth in truths for path in (truth.path, *truth.masks)}
    for truth in truths:
        union = np.any([np.asarray(Image.open(tmp_path / mask).convert("L")) for mask in truth.masks], axis=0)
        assert union.shape[::-1] == Image.open(tmp_path / truth.path).size
        assert union.sum() == truth.lesion_pixels
        assert (truth.lesion_pixels == 0) == (truth.label == "normal")


def test_layouts_and_seeds_share_no_frame():
    scans = [scan for layout in LAYOUTS.values() for seed in (0, 1) for scan in layout.draw(1, seed)]
    assert len({scan.phantom.image.tobytes() for scan in scans}) == 2 * len(LAYOUTS)


def test_busi_has_several_masks_in_several_modes(tmp_path):
    truths = LAYOUTS["busi"](tmp_path, 6, 0)
    assert truths[5].masks == tuple(f"benign/benign (3)_mask{suffix}.png" for suffix in ("", "_1", "_2"))
    assert {Image.open(path).mode for path in tmp_path.rglob("*_mask*")} == {"1", "RGB", "RGBA"}


@pytest.mark.parametrize("count", [5, 10])
def test_bus_bra_keeps_patients_in_one_fold_but_not_on_one_side(count, tmp_path):
    LAYOUTS["bus-bra"](tmp_path, 12, 0)
    table = pd.read_csv(tmp_path / "bus_data.csv").merge(pd.read_csv(tmp_path / f"{count}-fold-cv.csv"))
    assert table.ID.tolist()[2:5] == ["bus_0002-l", "bus_0002-r", "bus_0003-s"]
    assert table.groupby("Case").kFold.nunique().max() == 1
    assert table.groupby("Case").valid_1.nunique().max() == 2
    assert table.valid_2.isna().equals(table.kFold == 2)


def test_bus_bra_has_the_real_columns(real_data, tmp_path):
    LAYOUTS["bus-bra"](tmp_path, 2, 0)
    assert pd.read_csv(tmp_path / "bus_data.csv").dtypes.equals(pd.read_csv(real_data / "tables/bus_data.csv").dtypes)

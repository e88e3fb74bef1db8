import numpy as np
import pytest
from monai.auto3dseg.utils import datafold_read
from monai.data import load_decathlon_datalist
from monai.transforms import LoadImaged

from tests.exports.studies import image_of, mask_of, row_of, volume_of


def load(result, key):
    entries = load_decathlon_datalist(result.path / "datalist.json", data_list_key=key)
    return list(map(LoadImaged(["image", "label"]), entries))


def test_2d(stills, export):
    result = export(stills, "monai")
    training, validation, [test] = (load(result, key) for key in ("training", "validation", "test"))
    assert (len(training), len(validation)) == (3, 2)
    assert np.array_equal(test["image"].numpy().T, image_of("malignant/test.png"))
    assert np.array_equal(test["label"].numpy().T, mask_of("malignant/test.png"))


def test_3d(volumes, export):
    [case] = load(export(volumes, "monai"), "training")
    assert np.array_equal(case["image"].numpy().T, volume_of("a.nrrd").voxels)
    assert np.array_equal(case["label"].numpy().T, volume_of("a.nrrd").mask)
    assert case["image"].pixdim.tolist() == pytest.approx([0.2, 0.1, 0.5])


@pytest.mark.parametrize(("fold", "size"), [(0, 1), (1, 2), (2, 1)])
def test_folds(stills, export, fold, size):
    result = export(stills, "monai", "folded")
    train, val = datafold_read(str(result.path / "datalist.json"), str(result.path), fold)
    assert (len(train), len(val)) == (5 - size, size)
    assert str(result.path / row_of(result, "malignant/two.png")["image"]) in [entry["image"] for entry in train]

import hashlib
import json
from functools import partial

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from busdata import BusdataError, parallel
from busdata.exports import FORMATS
from tests.exports.studies import STILLS, image_of, mask_of, paths, place, row_of

UNMASKED = {"benign/boxed.png", "benign/bare.png"}


def read(result, name):
    return json.loads((result.path / name).read_text())


@pytest.fixture
def export(export):
    """Under the samples' own names, by which these tests find them."""
    return partial(export, keep_names=True)


@pytest.mark.parametrize("format", FORMATS)
def test_pixels_are_true_and_every_sample_is_accounted_for(stills, export, format, monkeypatch):
    monkeypatch.setattr(parallel, "WORTH_FORKING", 1)
    result = export(stills, format)
    sheet, left_out = (pd.read_csv(result.path / name) for name in ("samples.csv", "left_out.csv"))
    assert sorted([*sheet["sample_id"], *left_out["sample_id"]]) == sorted(
        f"data/{path}" for path in [*STILLS, "benign/blank.png"]
    )
    assert result.left_out == left_out["cause"].value_counts().to_dict()
    assert result.left_out["excluded by the split: blank image"] == 1
    for row in sheet.itertuples():
        path = row.sample_id.removeprefix("data/")
        assert row.part == STILLS[path][0]
        assert np.array_equal(Image.open(result.path / row.image), image_of(path))
        assert (
            pd.isna(row.mask) if path in UNMASKED else np.array_equal(Image.open(result.path / row.mask), mask_of(path))
        )
    written = {path.relative_to(result.path).as_posix() for path in result.path.rglob("*.png")}
    assert written == {*sheet["image"], *sheet["mask"].dropna()}


def test_nnunet_gets_one_fold_from_a_plain_split(stills, export):
    result = export(stills, "nnunet")
    assert result.path.name == "Dataset001_plain"
    assert read(result, "dataset.json") == {
        "channel_names": {"0": "ultrasound"},
        "labels": {"background": 0, "lesion": 1},
        "numTraining": 5,
        "file_ending": ".png",
    }
    [fold] = read(result, "splits_final.json")
    assert paths(result, fold["val"]) == {"benign/CON é.png", "normal/empty.png"}
    assert paths(result, fold["train"]) == {"benign/a.png", "benign/a.bmp", "malignant/two.png"}
    names = fold["train"] + fold["val"]
    assert {path.name for path in (result.path / "imagesTr").iterdir()} == {f"{name}_0000.png" for name in names}
    assert {path.name for path in (result.path / "labelsTr").iterdir()} == {f"{name}.png" for name in names}
    assert row_of(result, "malignant/test.png")["image"].startswith("imagesTs/")
    card = (result.path / "README.md").read_text("utf-8")
    assert "Only fold 0 is safe" in card
    for cause in ("box-only, which this format cannot hold", "unannotated, which this format cannot hold"):
        assert result.left_out[cause] == 1
        assert f"| data | {cause} | 1 |" in card


def test_nnunet_folds_always_train_the_rows_without_a_fold(stills, export, tmp_path):
    result = export(stills, "nnunet", "folded", "Dataset501_Breast")
    assert result.path == tmp_path / "Dataset501_Breast"
    folds = read(result, "splits_final.json")
    validating = [{"benign/a.png"}, {"benign/a.bmp", "normal/empty.png"}, {"benign/CON é.png"}]
    assert [paths(result, fold["val"]) for fold in folds] == validating
    everything = {"malignant/two.png"}.union(*validating)
    assert [paths(result, fold["train"]) for fold in folds] == [everything - own for own in validating]
    assert "Only folds 0 to 2 are safe" in result.notes[0]


def test_nnunet_is_never_left_to_split_at_random(stills, export, tmp_path):
    place(stills, "no-val", lambda sample: ("test" if "malignant" in sample else "train", None))
    with pytest.raises(BusdataError, match="fold 0 would have no case with a mask to validate on"):
        export(stills, "nnunet", "no-val")
    assert not any(tmp_path.iterdir())


def test_monai(stills, export):
    plain, folded = export(stills, "monai"), export(stills, "monai", "folded", "other")
    datalist = read(plain, "datalist.json")
    assert datalist["labels"] == {"0": "background", "1": "lesion"}
    assert [len(datalist[key]) for key in ("training", "validation", "test")] == [3, 2, 1]
    test = row_of(plain, "malignant/test.png")
    assert datalist["test"] == [{"image": test["image"], "label": test["mask"]}]
    folds = {entry["image"]: entry.get("fold", "absent") for entry in read(folded, "datalist.json")["training"]}
    chosen = ("benign/a.png", "benign/CON é.png", "malignant/two.png")
    assert [folds[row_of(folded, path)["image"]] for path in chosen] == [0, 2, "absent"]


def test_coco_has_each_lesion_exactly(stills, export):
    result = export(stills, "coco")
    coco = read(result, "annotations/train.json")
    ids = {image["file_name"]: image["id"] for image in coco["images"]}

    def annotations(path):
        return [one for one in coco["annotations"] if one["image_id"] == ids[row_of(result, path)["name"] + ".png"]]

    lesions = annotations("malignant/two.png")
    assert [(one["bbox"], one["area"]) for one in lesions] == [([0, 0, 30, 20], 575), ([150, 40, 43, 30], 1290)]
    runs = [one["segmentation"]["counts"] for one in lesions]
    drawn = sum(np.repeat(np.arange(len(counts)) % 2, counts).reshape(260, 200).T for counts in runs)
    assert np.array_equal(drawn, mask_of("malignant/two.png"))
    [box] = annotations("benign/boxed.png")
    assert box["bbox"] == [10, 20, 40, 60] and "segmentation" not in box
    assert "data/benign/bare.png" not in result.rows.index
    val = read(result, "annotations/val.json")
    assert (len(val["images"]), len(val["annotations"])) == (2, 1)


def test_coco_has_a_pair_of_files_for_each_fold(stills, export):
    result = export(stills, "coco", "folded")
    sizes = {path.stem: len(json.loads(path.read_text())["images"]) for path in result.path.glob("annotations/*")}
    assert sizes == {"test": 1} | {
        f"{part}_fold{fold}": size
        for fold, val in enumerate((1, 2, 1))
        for part, size in (("val", val), ("train", 6 - val))
    }


def test_folders_keep_images_without_a_mask_apart(stills, export):
    result = export(stills, "folders", "folded")
    assert {path.name for path in result.path.glob("*/")} == {"fold0", "fold1", "fold2", "train", "test"}
    for part in result.path.glob("*/"):
        assert {path.name for path in part.glob("images/*")} == {path.name for path in part.glob("masks/*")} != set()
    assert paths(result, (path.stem for path in result.path.glob("*/unmasked/*"))) == UNMASKED
    assert result.supervision == {"box": 1, "mask": 6, "none": 1}
    assert pd.read_csv(result.path / "samples.csv", index_col="sample_id")["boxes"]["data/benign/boxed.png"] == (
        "[[10, 20, 50, 80]]"
    )


def test_croissant_has_what_its_validator_does_not_check(stills, export):
    result = export(stills, "croissant")
    metadata = read(result, "croissant.json")
    assert all(metadata[key] for key in ("name", "description", "license", "url", "creator", "datePublished"))
    sheet = metadata["distribution"][0]
    assert sheet["sha256"] == hashlib.sha256((result.path / sheet["contentUrl"]).read_bytes()).hexdigest()
    columns = [field["source"]["extract"]["column"] for field in metadata["recordSet"][0]["field"]]
    assert columns == list(pd.read_csv(result.path / "samples.csv"))

import mlcroissant
import numpy as np

from tests.exports.studies import image_of, mask_of, row_of


def load(result):
    dataset = mlcroissant.Dataset(result.path / "croissant.json")
    assert not dataset.metadata.issues.errors and not dataset.metadata.issues.warnings
    return dataset


def test_records_images_and_masks(stills, export):
    result = export(stills, "croissant", "folded", keep_names=True)
    dataset, row = load(result), row_of(result, "malignant/two.png")
    samples = {record["samples/sample_id"].decode(): record for record in dataset.records("samples")}
    assert len(samples) == 8 and samples["data/benign/CON é.png"]["samples/fold"] == 2
    assert samples["data/benign/bare.png"]["samples/mask"] is None
    for name, truth in (("image", image_of), ("mask", mask_of)):
        files = {one[f"{name}s/path"].decode(): one[f"{name}s/content"] for one in dataset.records(f"{name}s")}
        assert np.array_equal(files[row[name]].convert("L"), truth("malignant/two.png"))


def test_renamed_records_have_no_sample_id(stills, export):
    result = export(stills, "croissant", "folded")
    ids = {record["samples/name"].decode(): record["samples/sample_id"] for record in load(result).records("samples")}
    assert ids == dict.fromkeys(result.rows["name"])


def test_volumes(volumes, export):
    result = export(volumes, "croissant")
    records = list(load(result).records("samples"))
    assert [record["samples/spacing_slice_mm"] for record in records] == [0.5] * 3
    assert {record["samples/image"].decode() for record in records} == set(result.rows["image"])

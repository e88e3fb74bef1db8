from collections import Counter

import pytest

RELEASE = [f"{label}/{label} (4){end}.png" for label in ("benign", "normal") for end in ("", "_mask")]


@pytest.mark.parametrize("start", ["", "archive", "archive/Dataset_BUSI_with_GT", "archive/Dataset_BUSI_with_GT/" * 2])
def test_any_folder_above_the_dataset_gives_the_same_root(lay_out, read, start):
    top = "archive/Dataset_BUSI_with_GT/Dataset_BUSI_with_GT"
    root = lay_out(*(f"{top}/{name}" for name in RELEASE))
    reading = read(root / start.replace("/archive", ""))
    assert (reading.source.card.id, reading.tree.root) == ("busi", root / top)
    assert reading.column("masks") == {RELEASE[0]: (RELEASE[1],), RELEASE[2]: (RELEASE[3],)}


@pytest.mark.parametrize(
    ("image", "mask"),
    [
        ("{0}/{0} (4).png", None),
        ("{0}/images/{0} (4).png", "{0}/mask/{0} (4)_mask.png"),
        ("images/{0} (4).jpg", "masks/{0} (4).png"),
        ("train/{0}/{0} (4).png", "train/{0}/{0} (4)_mask_1.png"),
        ("val/images/{0} (4).png", "val/labels/{0} (4).png"),
    ],
)
def test_a_repack_is_recognised_and_labelled(lay_out, read, image, mask):
    labels = ("benign", "malignant")
    reading = read(lay_out(*(f"top/{name.format(label)}" for label in labels for name in (image, mask) if name)))
    assert (reading.source.card.id, reading.findings) == ("busi", [])
    assert {path: (record.label, record.masks) for path, record in reading.records.items()} == {
        image.format(label): (label, (mask.format(label),) if mask else ()) for label in labels
    }


def test_strays_are_reported(lay_out, read):
    reading = read(lay_out(*(f"BUSI/{name}" for name in [*RELEASE, "benign/benign (5)_mask.png", "figure.png"])))
    assert reading.checks == [("orphan", "benign/benign (5)_mask.png"), ("orphan", "figure.png")]


def test_a_users_table_gives_patients(lay_out, read):
    texts = {"BUSI/p.csv": "image,patient\nbenign (4),1\nnormal (4),1\n"}
    reading = read(lay_out(*(f"BUSI/{name}" for name in RELEASE), texts=texts))
    assert (reading.source.card.id, set(reading.column("patient").values())) == ("busi", {"1"})


def test_real_files_give_their_labels_and_masks(real_data, read):
    reading = read(real_data / "busi")
    assert Counter(reading.column("label").values()) == {"benign": 133, "malignant": 68, "normal": 37}
    assert (sum(map(len, reading.column("masks").values())), reading.findings) == (245, [])

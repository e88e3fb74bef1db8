import csv
from collections import Counter

import pytest

from busdata.errors import BusdataError


def test_class_folders_give_labels_at_any_depth(lay_out, read):
    names = ["train/Benign/p1/1.png", "train/1_malignant/images/1.png", "cyst/1.tif", "non-malignant/1.bmp"]
    reading = read(lay_out(*names))
    assert [(reading.records[name].label, reading.records[name].source_label) for name in names] == [
        ("benign", "Benign"),
        ("malignant", "1_malignant"),
        (None, "cyst"),
        (None, "non-malignant"),
    ]
    assert reading.checks[1:] == [("unknown-label", "cyst/1.tif"), ("unknown-label", "non-malignant/1.bmp")]


def test_patient_folders_are_patients_and_not_classes(lay_out, read):
    reading = read(lay_out("Patient_01/a.png", "Patient_01/b.png", "Patient_02/a.png"))
    assert list(reading.column("patient").values()) == ["Patient_01", "Patient_01", "Patient_02"]
    assert reading.findings == []


def test_other_formats_are_counted_once_each(lay_out, read):
    reading = read(lay_out("a.png", "1.npy", "2.NPZ", "v.gif", "README"))
    assert [finding.message.split(" left")[0] for finding in reading.findings] == ["1 GIF file", "2 NumPy files"]


def test_a_folder_of_masks_alone_is_refused(lay_out, read):
    with pytest.raises(BusdataError, match="named like a mask"):
        read(lay_out("masks/1.png"))


@pytest.mark.parametrize(("name", "images", "patients"), [("poland", 256, 256), ("spain", 285, 35)])
def test_real_folders_give_their_tables(real_data, read, name, images, patients):
    root = real_data / "lesions-256" / name
    reading = read(root)
    rows = list(csv.DictReader((root / "labels.csv").read_text().splitlines()))
    assert {path: (record.masks, record.patient, record.label) for path, record in reading.records.items()} == {
        f"images/{row['image']}": ((f"masks/{row['image']}",), row["patient"], row["label"]) for row in rows
    }
    assert (len(rows), len(set(reading.column("patient").values())), reading.findings) == (images, patients, [])


@pytest.mark.parametrize(
    ("name", "labels", "masks"),
    [
        ("lus", {"benign": 22, "malignant": 18, "normal": 13}, 0),
        ("mmotu", {None: 24}, 24),
        ("breast", {"benign": 8, "malignant": 6, "normal": 2}, 18),
        ("bus-uclm", {"benign": 8, "malignant": 5, "normal": 6}, 19),
    ],
)
def test_other_real_layouts_give_their_images(real_data, read, name, labels, masks):
    reading = read(real_data / name, "folder")
    assert Counter(reading.column("label").values()) == labels
    assert sum(map(len, reading.column("masks").values())) == masks

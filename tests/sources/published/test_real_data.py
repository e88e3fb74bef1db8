import json
import shutil
from collections import Counter

import pandas as pd
import pytest

from busdata import ingest


@pytest.mark.parametrize(
    ("folder", "source", "labels", "patients", "checks"),
    [
        ("busi", "busi", {"benign": 133, "malignant": 68, "normal": 37}, 0, {}),
        ("breast", "breast", {"benign": 8, "malignant": 6, "normal": 2}, 16, {"missing-files": 1}),
        ("bus-uclm", "bus-uclm", {"benign": 8, "malignant": 5, "normal": 6}, 13, {"missing-files": 1, "mask-size": 3}),
        ("lus", "lus", {"benign": 22, "malignant": 18, "normal": 13}, 0, {}),
        ("mmotu", "mmotu", {"normal": 3}, 0, {"unknown-label": 1}),
    ],
)
def test_published_folders(folder, source, labels, patients, checks, real_data, tmp_path):
    result = ingest(real_data / folder, manifests=tmp_path)
    (summary,), usable = result.datasets, result.samples[result.samples["supervision"] == "mask"]
    assert (summary.source, summary.patients, summary.labels) == (source, patients, labels)
    assert Counter(finding.check for finding in result.findings if finding.check != "release-count") == checks
    assert len(usable) == summary.samples - checks.get("mask-size", 0)
    healthy = usable["label"].isin(["normal"]) & (source != "mmotu")
    assert (usable["lesion_pixels"] == 0).tolist() == healthy.tolist()


@pytest.mark.parametrize(("folder", "images", "patients"), [("poland", 256, 256), ("spain", 285, 35)])
def test_resized_copies_are_plain_folders(folder, images, patients, real_data, read):
    reading = read(real_data / "lesions-256" / folder)
    assert (reading.source.card.id, len(reading.records)) == ("folder", images)
    assert len(set(reading.column("patient").values())) == patients


def test_breast_finds_its_workbook_beside_the_folder(real_data, read):
    reading = read(real_data / "breast/BrEaST-Lesions_USG-images_and_masks")
    assert reading.records == read(real_data / "breast").records
    normal = [path for path, label in reading.column("label").items() if label == "normal"]
    assert (normal, len(reading.records["case022.png"].masks)) == (["case045.png", "case061.png"], 3)
    assert reading.records["case001.png"].spacing == (0.078125, 0.078125, None)


def test_mmotu_keeps_its_split(real_data, read):
    parts = Counter(place.part for places in read(real_data / "mmotu").column("official").values() for place in places)
    assert parts == {"train": 16, "val": 8}


def test_the_table_of_busi_whu(real_data, lay_out, read):
    table = pd.read_excel(real_data / "tables/BUSI-WHU_information.xlsx", dtype=str)
    root = lay_out(*(f"top/img/{name}" for name in table["Img_names"]))
    shutil.copy(real_data / "tables/BUSI-WHU_information.xlsx", root)
    reading = read(root)
    assert (Counter(reading.column("label").values()), reading.findings) == (reading.source.card.counts, [])
    assert reading.column("patient") == dict(zip("img/" + table["Img_names"], table["Patient_index"], strict=True))
    assert table["Patient_index"].nunique() == reading.source.card.patients
    assert reading.records["img/00001.bmp"].spacing == (10 / 101, 10 / 101, None)


def test_a_fold_of_tn3k(real_data, lay_out, read):
    text = (real_data / "tables/tn3k-trainval-fold0.json").read_text()
    root = lay_out(*(f"trainval-image/{n:04}.jpg" for n in range(2879)), texts={"tn3k-trainval-fold0.json": text})
    validated = [path for path, places in read(root).column("official").items() if places[1].part == "val"]
    assert validated == [f"trainval-image/{n:04}.jpg" for n in json.loads(text)["val"]]

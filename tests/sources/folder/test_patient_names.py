import cv2
import numpy as np
import pandas as pd
import pytest

import busdata
from tests.sources.folder.test_patient_folders import NAMES, groups


@pytest.mark.parametrize("patients", [4, 14])
@pytest.mark.parametrize(
    "form",
    [
        "P{n:02}_{k}",
        "P{n}-{k}",
        "P{n:02}{letter}",
        "patient{n}_img{k}",
        "case{n:03}-{letter}",
        "{label}/Case {n} ({k})",
        "{side}/P{n:02}",
        "{letter}{k}x_P{n:02}",
        "004100{n}_2023010{k}_1",
        "2023010{k}_004100{n}",
        "{label}_004100{n}_{k}",
        "{n}_{k}",
        "{n}{letter}",
        "img_{n:03}_{k}",
        "{name}_{k:03}",
        "{name} {side}",
        "{label}_{name}_{k}",
        "2023-01-0{k}_{name}",
        "202301{n:02}_{k}",
        "XYZ_{name}_{k}",
        "XYZ_{n}_{k}",
        "2023010{k}/P{n:02}_{k}",
        "{name}/probe_{k}",
        "{name}/case{k}_a",
        "{name}/20230102_{k}",
    ],
)
def test_a_patient_s_names_bind_her_files_and_no_others(lay_out, own, form, patients):
    traits = [("a", "benign", "left"), ("b", "malignant", "right")]
    files = {
        frozenset(
            form.format(n=n, name=name.replace("'", ""), k=k, letter=letter, label=label, side=side) + ".png"
            for k, (letter, label, side) in enumerate(traits, 1)
        )
        for n, name in enumerate(NAMES[:patients], 1)
    }
    reading = own(lay_out(*(file for own_files in files for file in own_files)))
    assert groups(reading) == files
    assert set(reading.values("guessed")) == {True}


@pytest.mark.parametrize(
    "sizes",
    [
        {"benign ({})": 5, "malignant ({})": 5, "normal ({})": 5, "cyst ({})": 5},
        {"img_{:03}": 5},
        {"case{:03}": 5},
        {"{:03}": 20, "copy{}": 3, "Screenshot ({})": 3},
        {"train/{:05}": 120, "test/{:05}": 120},
        {"train_1{:04}": 5, "test_1{:04}": 5},
        {"XYZ_{}": 3},
        {"XYZ{}": 30, "{}": 40},
        {"BUSI_{}": 90, "UDIAT_{}": 40, "STU_{}": 12},
        {"0_{}": 5, "1_{}": 5},
        {"12345_{}": 210},
        {"3fa9c{:03}e-77": 5, "4fa9c{:03}e-77": 5, "5fa9c{:03}e-77": 5, "6fa9c{:03}e-77": 5},
    ],
)
def test_classes_datasets_counts_and_hashes_are_no_patients(lay_out, own, sizes):
    reading = own(lay_out(*(form.format(k) + ".png" for form, size in sizes.items() for k in range(size))))
    assert set(reading.values("patient")) == {None}


def test_a_name_joins_the_patient_that_a_table_gives(lay_out, own):
    names = [f"{name}_{k}.png" for name in ("Doe", "Roe") for k in (1, 2)]
    reading = own(lay_out(*names, texts={"t.csv": "image,patient\nDoe_1.png,7\nRoe_1.png,8\nRoe_2.png,9\n"}))
    assert reading.values("patient", "guessed") == [("7", False), ("7", True), ("8", False), ("9", False)]


def test_the_names_in_an_export_tell_nothing(lay_out, own):
    names = ["out/images/a_case001_0850726d.png", "out/images/b_case001_77c0726d.png", "out/left_out.csv"]
    texts = {"out/samples.csv": "image,label\n" + "".join(f"{name[4:]},benign\n" for name in names[:2])}
    assert own(lay_out(*names, texts=texts | {names[2]: "sample_id,cause\n"})).values("patient") == [None, None]


def test_the_default_split_keeps_patients_whole(tmp_path):
    random = np.random.default_rng(0)
    for folder in ("images", "masks"):
        (tmp_path / "data" / folder).mkdir(parents=True)
    for name in (f"P{n:02}_{k}.png" for n in range(10) for k in range(3)):
        cv2.imwrite(str(tmp_path / "data/images" / name), random.integers(0, 255, (64, 64), np.uint8))
        cv2.imwrite(str(tmp_path / "data/masks" / name), np.pad(np.full((16, 16), 255, np.uint8), 24))
    busdata.ingest(tmp_path / "data", manifests=tmp_path / "m")
    rows = busdata.split("main", manifests=tmp_path / "m").rows
    assert set(rows["part"]) == {"train", "val", "test"}
    assert set(rows.groupby(rows["sample_id"].str.extract(r"(P\d+)")[0])["part"].nunique()) == {1}


@pytest.mark.parametrize("name", ["spain", "poland"])
def test_real_names_give_the_true_patients(real_data, lay_out, own, name):
    table = pd.read_csv(real_data / "lesions-256" / name / "labels.csv")
    assert groups(own(lay_out(*table["image"]))) == {
        frozenset(images) for _, images in table.groupby("patient")["image"]
    }

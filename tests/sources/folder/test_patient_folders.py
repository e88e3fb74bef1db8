from collections import defaultdict

import cv2
import numpy as np
import pytest

import busdata
from busdata.graph import components

NAMES = "Müller Schmidt Li O'Neil 王芳 García Novák Kim Rossi Dubois Okafor Haddad Jensen Costa".split()  # noqa: SIM905


def groups(reading):
    """The files that ids and aliases bind."""
    records, first = list(reading.records.values()), {}
    edges = [
        (at, first.setdefault(one or at, at))
        for at, record in enumerate(records)
        for one in (record.patient, *record.aliases)
    ]
    found = defaultdict(set)
    for record, group in zip(records, components(len(records), *np.array(edges).T), strict=True):
        found[group].add(record.path)
    return set(map(frozenset, found.values()))


@pytest.mark.parametrize("patients", [4, 14])
@pytest.mark.parametrize(
    "form",
    [
        "004100{n} {name}{n}/{k}.png",
        "{name}/{k}.png",
        "{n}/{k}.png",
        "{n:03}/{k}.png",
        "20{n:02}/{k}.png",
        "P{n:02}/{k}.png",
        "anon_{n}/{k}.png",
        "BR-2021-{n:03}/{k}.png",
        "7-{n:03}/radial/{k}.png",
        "{name}, Anna (004100{n})/{k}.png",
        "{name}^Anna^^^/{k}.png",
        "{name}_{k}/a.png",
        "{name}_{label}/{k}.png",
        "{name} {side}/{k}.png",
        "{name}_2023011{k}/a.png",
        "2023-01-1{k} {name}/a.png",
        "004100{n}_A7{n}{k}/a.png",
        "{name}/2023011{k}/a.png",
        "{name}/Study {k}/{side}/a.png",
        "{name}/A77{n:02}{k}/a.png",
        "{name}/1.2.840.1.{n}.{k}/a.png",
        "{name}/ST00000{k}/SE000001/a.png",
        "2023011{k}/{name}/a.png",
        "202301{n:02}1/{k}.png",
        "2023-01-{n:02}/{k}.png",
        "study_{n}/{k}.png",
        "study_{n}/probe {k}x/a.png",
        "benign_{n}/{k}.png",
        "export_{name}/{k}.png",
        "{name}/images/{k}.png",
        "{name}/{label}/{k}.png",
        "{label}/{name}/{k}.png",
        "export/{part}/images/{name}/{k}.png",
        "site_{k}/{name}/a.png",
        "{name}/{k}.mp4",
        "{name}/{k}.{medium}",
        "{name}/LAP_{k}.{medium}",
    ],
)
def test_a_patient_s_folders_bind_her_files_and_no_others(lay_out, own, form, patients):
    traits = [("benign", "train", "left", "png"), ("malignant", "test", "right", "mp4")]
    files = {
        frozenset(
            form.format(n=n, name=name, k=k, label=label, part=part, side=side, medium=medium)
            for k, (label, part, side, medium) in enumerate(traits, 1)
        )
        for n, name in enumerate(NAMES[:patients], 1)
    }
    reading = own(lay_out(*(file for own_files in files for file in own_files)))
    assert groups(reading) == files
    assert set(reading.values("guessed")) == {True}
    assert {written for label, written in reading.values("label", "source_label") if not label} <= {None}


@pytest.mark.parametrize("mask", ["images/{}/{}_mask.png", "masks/{}/{}.png"])
def test_masks_may_lie_beside_or_in_a_twin_tree(lay_out, own, mask):
    names = [form.format(name, k) for form in ("images/{}/{}.png", mask) for name in NAMES[:2] for k in "ab"]
    assert own(lay_out(*names)).values("patient", "masks") == [
        (name, (mask.format(name, k),)) for name in NAMES[:2] for k in "ab"
    ]


@pytest.mark.parametrize(
    ("folders", "size"),
    [
        (("benign", "1_malignant", "cyst", "Fibroadenoma", "non-malignant"), 3),
        (("BIRADS 3", "BI-RADS 4a", "birads_5"), 3),
        (("train/0", "train/1", "test/0", "test/1"), 3),
        (("train/images", "val/images", "imagesTs", "fold1", "test2"), 3),
        (("site_a", "Hospital North", "shard_00", "batch3"), 3),
        (("Dataset_BUSI/raw", "Dataset_BUSI/cropped"), 3),
        (("Berlin", "Lyon", "Porto"), 40),
        (("00000", "00001", "00002", "00003"), 50),
        (("2021", "2022"), 30),
        (("2", "3", "4a", "4b", "4c", "5"), 3),
        (("train/teratoma", "train/fibroma", "test/teratoma", "test/fibroma"), 15),
    ],
)
def test_classes_parts_sites_and_shards_are_no_patients(lay_out, own, folders, size):
    reading = own(lay_out(*(f"{folder}/{k * 7}.png" for folder in folders for k in range(size))))
    assert set(reading.values("patient")) == {None}


@pytest.mark.parametrize(("form", "patients"), [("{name}", 14), ("004100{n} {name}", 5)])
def test_patients_within_sites(lay_out, own, form, patients):
    folders = [form.format(n=n, name=name) for n, name in enumerate(NAMES[:patients])]
    files = {frozenset(f"{site}/{folder}/a.png" for site in ("Berlin", "Lyon")) for folder in folders}
    assert groups(own(lay_out(*(file for own_files in files for file in own_files)))) == files


def test_a_large_patient_is_bound_but_not_a_heap(lay_out, own):
    sizes = dict.fromkeys(NAMES[:4], 3) | {"Doe": 90, "heap": 300}
    reading = own(lay_out(*(f"{name}/{k}.png" for name, size in sizes.items() for k in range(size))))
    assert set(reading.values("patient")) == {*NAMES[:4], "Doe", None}


def test_a_site_s_code_is_no_patient(lay_out, own):
    folders = [f"{site}_{n:03}" for site in (12345, 23456) for n in range(13)]
    assert own(lay_out(*(f"{folder}/a.png" for folder in folders))).values("patient") == folders


def test_a_common_word_among_patients_is_one(lay_out, own):
    names = [*NAMES[:4], "Day", "AP"]
    assert set(own(lay_out(*(f"{name}/a.png" for name in names))).values("patient")) == set(names)


@pytest.mark.parametrize(("folder", "patient"), [("0041000 Doe", "0041000"), ("download", None)])
def test_a_folder_around_everything_is_a_patient_only_by_its_id(lay_out, own, folder, patient):
    assert own(lay_out(f"{folder}/a.png", f"{folder}/b.png")).values("patient") == [patient] * 2


def test_a_table_outranks_the_folders(lay_out, own):
    rows = "".join(f"box/{k}.png,p{k}\n" for k in range(5)) + "Doe/a.png,p9\n"
    names = [*(f"box/{k}.png" for k in range(6)), "Doe/a.png", "Doe/b.png"]
    reading = own(lay_out(*names, texts={"t.csv": "image,patient\n" + rows}))
    assert reading.values("patient") == ["p9", "p9", "p0", "p1", "p2", "p3", "p4", None]


@pytest.mark.parametrize(("form", "private"), [("P0{}", False), ("00{}", False), ("P0{} Doe", True), ("04100{}", True)])
def test_a_guess_that_may_identify_is_private(lay_out, own, form, private):
    assert own(lay_out(*(f"{form.format(n)}/a.png" for n in (1, 2)))).values("private") == [private] * 2


def test_the_default_split_keeps_patients_whole_and_the_export_nameless(tmp_path):
    random, manifests = np.random.default_rng(0), tmp_path / "m"
    for n in range(10):
        (folder := tmp_path / f"data/004100{n} Müller{n}").mkdir(parents=True)
        for k in range(3):
            (folder / f"{k}.png").write_bytes(cv2.imencode(".png", random.integers(0, 255, (64, 64), np.uint8))[1])
    samples = busdata.ingest(tmp_path / "data", manifests=manifests).samples
    assert samples["patient_id"].str.fullmatch("data:[0-9a-f]{16}").all()
    rows = busdata.split("main", manifests=manifests).rows
    assert set(rows["part"]) == {"train", "val", "test"}
    assert set(rows.groupby(rows["sample_id"].str.split("/").str[1])["part"].nunique()) == {1}
    busdata.export("csv", split="main", out=tmp_path / "out", manifests=manifests)
    left = b"".join(bytes(path) + path.read_bytes() for path in (tmp_path / "out").rglob("*") if path.is_file())
    assert "Müller".encode() not in left
    assert b"004100" not in left

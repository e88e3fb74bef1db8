import shutil

import pytest

from busdata.errors import BusdataError
from busdata.phantoms.layouts.breast import WORKBOOK
from busdata.sources.record import LESION_FREE, Placement


def test_breast_keeps_its_columns_and_its_normal_cases(drawn, read):
    records = read(drawn("breast")[0]).records
    assert records["case002.png"].columns == {"Pixel_size": "0.0078125", "Age": None, "BIRADS": "4a"}
    assert [path for path, record in records.items() if record.shapes == LESION_FREE] == ["case004.png"]


def test_breast_without_its_workbook_or_with_one_elsewhere(release, read, tmp_path):
    root = release("breast")
    table = (root.parent / WORKBOOK).rename(tmp_path / "t.xlsx")
    bare = read(root)
    assert (bare.checks, bare.records["case004.png"].shapes) == ([("missing-row", None)], None)
    assert bare.records["case004.png"].patient == "4"
    assert read(root, table=table).records["case004.png"].label == "normal"


def test_breast_knows_its_normal_cases_when_it_is_complete(lay_out, read):
    names = [f"case{case:03}{end}.png" for case in range(1, 257) for end in ("", "_tumor") if case > 4 or not end]
    assert list(read(lay_out(*names)).column("shapes").values()) == [LESION_FREE] * 4 + [None] * 252


def test_breast_uses_no_mask_of_a_case_that_lost_one(release, read):
    root = release("breast")
    (root / "case002_tumor.png").unlink()
    reading = read(root)
    assert (reading.records["case002.png"].masks, reading.checks) == ((), [("annotation", "case002.png")])


@pytest.mark.parametrize("where", ["inside", "beside"])
def test_a_damaged_workbook_is_refused(where, release, read):
    root = release("breast")
    (root.parent / WORKBOOK).unlink()
    ((root if where == "inside" else root.parent) / WORKBOOK).write_bytes(b"PK")
    with pytest.raises(BusdataError, match="is damaged"):
        read(root)


def test_bus_uclm_with_its_second_copy_beside_it(release, read):
    root = release("bus-uclm")
    (root / "bus_uclm_separated").rename(root.parent / "bus_uclm_separated")
    (root / "images/PHAA_000.png").unlink()
    reading = read(root.parent)
    only_copy = reading.records["bus_uclm_separated/benign/PHAA_000.png"]
    assert (len(reading.records), reading.checks) == (9, [("repeated-files", None)])
    assert (only_copy.patient, only_copy.masks) == ("PHAA", ("BUS-UCLM/masks/PHAA_000.png",))
    assert reading.records["BUS-UCLM/images/PHAA_001.png"].columns["Doppler"] == "Yes"


def test_busi_whu_in_one_folder_with_a_renamed_table_beside_it(lay_out, read):
    table = "patient_index,benign(0)malignant(1),img_names,scale(pixel/cm)\n32,1,00032A-4.bmp,125\n"
    root = lay_out("w/img/00032A-4.bmp", "w/gt/00032A-4_anno.bmp", texts={"Patient_infos.csv": table})
    (record,) = read(root).records.values()
    assert (record.patient, record.label, record.spacing) == ("00032", "malignant", (0.08, 0.08, None))
    assert (record.masks, record.official) == (("gt/00032A-4_anno.bmp",), ())


def test_bus_uc_reads_from_all_only_what_the_classes_lack(release, read):
    root = release("bus-uc")
    shutil.rmtree(root / "Malignant")
    labels = read(root).column("label")
    assert [path for path, label in labels.items() if label is None] == [f"All/images/{n}.png" for n in (1, 4, 7)]
    assert len(labels) == 9


def test_tn3k_folds_hold_when_files_are_missing(release, read):
    root = release("tn3k")
    whole = read(root).column("official")
    assert [place.part for place in whole["trainval-image/0001.jpg"][1:]] == ["train", "val", "train", "train", "train"]
    assert whole["test-image/0001.jpg"][1:] == tuple(Placement("5-fold", turn, "test") for turn in range(5))
    (root / "trainval-image/0000.jpg").unlink()
    del whole["trainval-image/0000.jpg"]
    assert read(root).column("official") == whole
    assert read(root).checks == [("missing-files", None), ("orphan", "trainval-mask/0000.jpg")]


@pytest.mark.parametrize(
    ("source", "name", "text", "cause"),
    [
        ("tn3k", "label4test.csv", "0000.jpg,2\n", "reads '0000.jpg,2' on line 1"),
        ("tn3k", "tn3k-trainval-fold1.json", '{"train": [0, 1', "is cut short"),
        ("tg3k", "tg3k-trainval.json", '{"train": [0]}', "no list of indexes under 'val'"),
        ("tg3k", "tg3k-trainval.json", '{"train": [0], "val": [0]}', "image 0 in both parts"),
        ("mmotu", "OTU_2d/val_cls.txt", "3.JPG  7\n3.JPG  1\n", "on line 2"),
        ("bus-uclm", "INFO.csv", "Image;Resolution\nPHAA_000.png;1x1\n", "no column Label"),
    ],
)
def test_damaged_lists_are_refused(source, name, text, cause, release, read):
    root = release(source)
    (root / name).write_text(text)
    with pytest.raises(BusdataError, match=cause):
        read(root)


def test_tg3k_keeps_a_video_together_across_bad_files(release, read):
    root = release("tg3k")
    (root / "thyroid-image/0001.jpg").write_bytes(b"no picture")
    (root / "thyroid-image/0006.jpg").unlink()
    frames = [(record.series[-1], record.frame_index) for record in read(root).records.values()]
    assert frames == [("0", 0), ("0", 1), ("0", 2), ("0", 3), ("4", 0), ("4", 1), ("4", 3), ("8", 0)]


@pytest.mark.parametrize("text", ["[[1, 2], [3", "[]", "[1, 2, 3]", '{"mass": 1}', "[[0, 0], [1, NaN], [2, 2]]"])
def test_lus_with_a_damaged_or_missing_outline_is_not_lesion_free(text, release, read):
    root = release("lus")
    (root / "Benign/segmentation/mass/1.json").write_text(text)
    (root / "Benign/segmentation/mass/2.json").unlink()
    reading = read(root)
    assert reading.checks == [("unreadable-mask", "Benign/image/1.jpg")]
    assert [reading.records[f"Benign/image/{number}.jpg"].shapes for number in (1, 2)] == [None, None]


def test_mmotu_keeps_its_classes_and_falls_back_on_a_binary_mask(release, read):
    root = release("mmotu")
    (root / "OTU_3d/annotations/3.PNG").unlink()
    record = read(root).records["OTU_3d/images/3.JPG"]
    assert (record.label, record.source_label) == (None, "high-grade serous")
    assert (record.masks, record.columns) == (
        ("OTU_3d/annotations/3_binary.PNG",),
        {"subset": "OTU_3d", "class_id": "7"},
    )

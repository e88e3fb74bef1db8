import shutil

import pytest

from busdata.errors import BusdataError

LOOK_ALIKES = {
    "breast": ["case001.png", "case001_tumor.png"],
    "bus-uclm": ["images/LEFT_001.png", "masks/LEFT_001.png"],
    "busi-whu": ["img/00001.bmp", "gt/00001_anno.bmp"],
    "buid": ["Center 1/Benign/1 Benign Image.bmp", "Center 1/Benign/1 Benign Mask.tif"],
    "bus-uc": ["Benign/images/1.png", "Benign/masks/1.png", "Malignant/images/1.png"],
    "tn3k": ["trainval-image/0000.jpg", "trainval-mask/0000.jpg"],
    "tg3k": ["thyroid-image/0000.jpg", "thyroid-mask/0000.jpg"],
    "lus": ["LUS/Normal/image/1.jpg", "LUS/Benign/image/1.jpg"],
    "videobus": ["rawframes/benign/clip1/000000.png"],
}


@pytest.mark.parametrize("source", LOOK_ALIKES)
def test_a_look_alike_is_captured_only_on_request(source, lay_out, read):
    root = lay_out(*LOOK_ALIKES[source])
    assert not read(root).source.card.published
    assert read(root, source).source.card.id == source


def test_a_table_of_the_same_name_proves_nothing(lay_out, read):
    root = lay_out(*LOOK_ALIKES["bus-uclm"], texts={"INFO.csv": "Image,patient,Label\nLEFT_001.png,7,benign\n"})
    assert read(root).column("patient") == {"images/LEFT_001.png": "7"}


def test_a_complete_release_needs_no_name_or_table(lay_out, read):
    names = [f"{kind}/ABCD_{number:03}.png" for kind in ("images", "masks") for number in range(683)]
    assert set(read(lay_out(*names)).column("patient").values()) == {"ABCD"}


@pytest.mark.parametrize(
    ("source", "inner", "field"),
    [
        ("bus-uclm", "images", "patient"),
        ("bus-bra", "Images", "patient"),
        ("busi-whu", "valid", "patient"),
        ("videobus", "rawframes/benign", "shapes"),
        ("mmotu", "OTU_3d", "source_label"),
        ("tdsc-abus", "Train/DATA", "official"),
    ],
)
def test_a_part_keeps_what_the_whole_says(source, inner, field, drawn, read):
    root, _ = drawn(source)
    whole, part = read(root), read(root / inner)
    assert part.source.card.id == source
    for name in (field, "label"):
        assert part.column(name) == {path: whole.column(name)[f"{inner}/{path}"] for path in part.records}


def test_a_lone_branch_is_the_root_from_above_too(release, read):
    root = release("mmotu")
    shutil.rmtree(root / "OTU_3d")
    assert read(root.parent).tree.root == read(root / "OTU_2d").tree.root == root / "OTU_2d"


def test_many_pictures_of_the_users_do_not_hide_a_release(release, read):
    root = release("bus-uclm")
    (root / "overlays").mkdir()
    for number in range(40):
        (root / f"overlays/{number}.png").touch()
    reading = read(root)
    assert (reading.source.card.id, [check for check, _ in reading.checks].count("orphan")) == ("bus-uclm", 40)


@pytest.mark.parametrize("inside", [True, False])
def test_a_users_table_gives_patients_where_the_release_has_none(inside, release, read, tmp_path):
    root = release("tn3k")
    table = (root if inside else tmp_path) / "mine.csv"
    table.write_text("image,patient\ntest-image/0000.jpg,A\ntrainval-image/0001.jpg,A\n")
    reading = read(root, table=None if inside else table)
    linked = {path for path, patient in reading.column("patient").items() if patient == "A"}
    assert linked == {"test-image/0000.jpg", "trainval-image/0001.jpg"}
    assert [check for check, _ in reading.checks] == ["missing-row"] * 7


def test_a_table_that_would_go_unused_is_refused(drawn, read, tmp_path):
    (tmp_path / "mine.csv").write_text("image,label\nBenign/image/1.jpg,benign\n")
    with pytest.raises(BusdataError, match="gives no patients"):
        read(drawn("lus")[0], table=tmp_path / "mine.csv")

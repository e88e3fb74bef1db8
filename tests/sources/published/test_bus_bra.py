import csv
from collections import Counter

import pytest

from busdata.errors import BusdataError
from busdata.sources.record import Placement

CASES = """ID,Case,Histology,Pathology,BIRADS,Device,Width,Height,Side,BBOX
bus_0001-l,1,carcinoma,malignant,4,A,274,353,left,"[9,2,10,7]"
bus_0003-s,3,cyst,benign,2,A,274,353,single,"[1,2,3,4]"
"""
FOLDS = "ID,Pathology,kFold,valid_1,valid_2,valid_3,valid_4,valid_5\nbus_0001-l,malignant,2,1,NaN,0,1.0,1\n"
FILES = ["Images/bus_0001-l.png", "Images/bus_0001-r.png", "Masks/mask_0001-l.png", "Masks/mask_0002-s.png"]


def test_cases_masks_and_gaps(lay_out, read):
    reading = read(lay_out(*(f"BUSBRA/{name}" for name in FILES), texts={"BUSBRA/bus_data.csv": CASES}))
    listed, unlisted = reading.records.values()
    assert (listed.path, listed.masks, listed.label, listed.view) == (FILES[0], (FILES[2],), "malignant", "left")
    assert (listed.columns["BBOX"], listed.columns["BIRADS"]) == ("[9,2,10,7]", "4")
    assert (listed.patient, unlisted.patient, unlisted.label) == ("1", "1", None)
    assert reading.checks == [("missing-row", FILES[1]), ("missing-files", None), ("orphan", FILES[3])]


def test_folds_become_rounds_from_zero(lay_out, read):
    ten = f"ID;kFold;{';'.join(f'valid_{j}' for j in range(1, 11))}\nbus_0001-l;10;{'1;' * 9}\n"
    reading = read(lay_out(*FILES, texts={"bus_data.csv": CASES, "5-fold-cv.csv": FOLDS, "10-fold-cv.csv": ten}))
    assert reading.records[FILES[0]].official == (
        *(Placement("5-fold", turn, part) for turn, part in enumerate(["train", "test", "val", "train", "train"])),
        *(Placement("10-fold", turn, "test" if turn == 9 else "train") for turn in range(10)),
    )


def test_the_table_may_be_missing_or_come_separately(lay_out, read, tmp_path):
    root = lay_out(*FILES[:3])
    assert (set(read(root).column("patient").values()), read(root).checks) == ({"1"}, [("missing-row", None)])
    (tmp_path / "t.csv").write_text(CASES)
    assert read(root, table=tmp_path / "t.csv").records[FILES[0]].label == "malignant"


@pytest.mark.parametrize(
    ("texts", "cause"),
    [
        ({"bus_data.csv": CASES.replace("Case", "Other")}, "no column Case"),
        ({"bus_data.csv": CASES.replace("0003-s", "0001-l")}, "line 3 and line 2 disagree"),
        ({"bus_data.csv": CASES[:-6]}, "line 3 opens a quote"),
        ({"5-fold-cv.csv": FOLDS.replace(",2,", ",1,")}, "line 2: kFold '1' does not fit valid_1"),
    ],
)
def test_damaged_tables_are_refused(lay_out, read, texts, cause):
    with pytest.raises(BusdataError, match=cause):
        read(lay_out(*FILES, texts=texts))


def test_real_table(real_data, lay_out, read):
    text = (real_data / "tables/bus_data.csv").read_text()
    root = lay_out(*(f"Images/{row['ID']}.png" for row in csv.DictReader(text.splitlines())))
    from_names = read(root).column("patient")
    reading = read(lay_out(texts={"bus_data.csv": text}))
    assert Counter(reading.column("label").values()) == reading.source.card.counts
    assert (len(reading.records), len(set(from_names.values())), reading.findings) == (1875, 1064, [])
    assert reading.column("patient") == from_names

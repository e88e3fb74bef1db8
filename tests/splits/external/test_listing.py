import json

import pandas as pd
import pytest

from busdata.errors import BusdataError
from busdata.phantoms.files import write_workbook
from busdata.splits.external.listing import read_listing


def placed(*paths):
    """Each entry as `name>part`, with its fold in place of the part, and its round after an @."""
    return " ".join(
        f"{entry.name.spellings[-1]}>{part if fold is None else fold}" + f"@{turn}" * bool(turn)
        for entry in read_listing(paths).entries
        for part, fold, turn in [entry.place[:3]]
        if entry.seems != "mask"
    )


@pytest.fixture
def write(tmp_path):
    def write(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes((text if isinstance(text, str) else json.dumps(text)).encode())
        return [tmp_path / name for name in files]

    return write


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("image,split\na,train\nb,Validation\nc,Test set\nd,ignore", "a>train b>val c>test d>excluded"),
        ("\ufeffOur split\r\n\r\nFile Name;Grupo\r\n007;Training\r\nb;hold-out\r\n", "007>train b>test"),
        ("id,mask,x,split\n1,a_mask.png,a.png,train\n2,b_mask.png,b.png,dev", "a.png>train b.png>val"),
        ("Patient ID,set\nP1,train\nP2,test", "P1>train P2>test"),
        ("image,kfold\na,1.0\nb,fold_2\nc,-1\nd,test", "a>1 b>2 c>test d>test"),
        ("image,split\na,0\nb,1\nc,2\nd,3", "a>0 b>1 c>2 d>3"),
        ("image,part,fold\na,train,0\nb,train,1\nc,train,\nd,test,-1", "a>0 b>1 c>train d>test"),
        ("image,split,fold\na,train,0\nb,val,1", "a>train@split b>val@split a>0@fold b>1@fold"),
        (
            "image,fold,split\na,0,train\nb,0,val\na,1,val\nb,1,train",
            "a>train@fold 0 b>val@fold 0 a>val@fold 1 b>train@fold 1",
        ),
        ("image,fold0,fold1\na,train,val\nb,val,train", "a>train@fold0 b>val@fold0 a>val@fold1 b>train@fold1"),
        ("image,split,round\na,train,1\nb,test,2", "a>train b>test"),
        ("image,split,repeat\na,train,yes\nb,test,no", "a>train b>test"),
        ("image,split,round\na,train,1\na,test,2", "a>train@round 1 a>test@round 2"),
        ("image,split\na,train\nb,val\nc,eval\nd,Val set", "a>train b>val c>test d>val"),
        ("image,split\na,train\nb,eval\nc,test", "a>train b>val c>test"),
        ("image,split\na,internal_validation\nb,external_validation", "a>val b>test"),
        ("image,is_val,is_eval\na,0,0\nb,1,0\nc,0,1", "a>train b>val c>test"),
        ("image,part,sample_id\na.png,train,\nb.png,test,x/b", "a.png>train b.png>test"),
        ("image,part,sample_id\na.png,train,x/a\nb.png,test,x/b", "x/a>train x/b>test"),
        ("image,is_valid\na,False\nb,True", "a>train b>val"),
        ("image,train,test\na,1,0\nb,1,1\nc,0,0", "a>train b>train b>test c>excluded"),
        ("train,test\na.png,b.png\nc.png,", "a.png>train b.png>test c.png>train"),
        (
            "ID,kFold,valid_1\na,1,NaN\nb,2,1\nc,2,1\nd,2,0",
            "a>test@valid_1 b>train@valid_1 c>train@valid_1 d>val@valid_1 a>1@kFold b>2@kFold c>2@kFold d>2@kFold",
        ),
    ],
)
def test_tables(write, text, expected):
    assert placed(*write({"s.csv": text})) == expected


def test_sheets_and_parquet(tmp_path):
    write_workbook(tmp_path / "s.xlsx", [["Notes"], ["none"]], [["image", "split"], [7, "train"], ["b", "test"]])
    assert placed(tmp_path / "s.xlsx") == "7>train b>test"
    rows = {"sample_id": ["a", "b", "c"], "part": ["train", "train", "test"], "fold": [0, 1, None], "boxes": [[1]] * 3}
    pd.DataFrame(rows).to_parquet(tmp_path / "s.parquet")
    assert placed(tmp_path / "s.parquet") == "a>0 b>1 c>test"


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"train.txt": "\ufeffa (1).png\r\n\r\n# a note\r\n", "val.txt": " b "}, "a (1).png>train b>val"),
        ({"train.txt": "a.JPG  5", "test.txt": "b 0\nc 1"}, "a.JPG>train b>test c>test"),
        ({"train.txt": "a.png masks/a.png", "test.txt": "b.png, c.png"}, "a.png>train b.png>test c.png>test"),
        ({"train.csv": "image,fold\na,0\nb,1", "test.csv": "filename\nc (1).png"}, "a>0 b>1 c (1).png>test"),
        ({"train.txt": "patient_a\nscan", "test.txt": "case_b"}, "patient_a>train scan>train case_b>test"),
        ({"train.txt": "a", "trainval.txt": "a\nb", "val.txt": "b"}, "a>train b>val"),
        ({"train.txt": "a", "trainval.txt": "x/a.png\nb\nc", "val.txt": "b"}, "a>train c>train b>val"),
        ({"train.txt": "a", "val.txt": "b", "val_cls.txt": "b.JPG 1"}, "a>train b>val b.JPG>val"),
        ({"external/val.txt": "a", "train.txt": "b", "val.txt": "c"}, "a>test b>train c>val"),
        ({"eval.txt": "a", "train.txt": "b", "val.txt": "c"}, "a>test b>train c>val"),
        ({"fold0.txt": "a", "fold1.txt": "b", "test.txt": "c"}, "a>0 b>1 c>test"),
        ({"fold0/train.txt": "a", "fold0/val.txt": "b", "test.txt": "c"}, "a>train@fold 0 b>val@fold 0 c>test"),
        (
            {"train1.txt": "a", "train2.txt": "b", "val1.txt": "b", "val2.txt": "a"},
            "a>train@fold 1 b>train@fold 2 b>val@fold 1 a>val@fold 2",
        ),
        ({"train1.txt": "a", "train2.txt": "b", "val1.txt": "c"}, "a>train b>train c>val"),
    ],
)
def test_lists_as_files_or_as_their_folder(write, tmp_path, files, expected):
    assert placed(*write(files)) == expected
    assert sorted(placed(tmp_path).split()) == sorted(expected.split())


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (
            [{"train": ["a"], "val": ["b"]}, {"train": ["b"], "val": ["a"]}],
            "a>train@fold 0 b>val@fold 0 b>train@fold 1 a>val@fold 1",
        ),
        (
            {"labels": {"0": "x"}, "training": [{"image": ["a", "b"], "label": "m", "fold": 1}], "testing": ["c"]},
            "a>1 b>1 c>test",
        ),
        ({"modality": ["US"], "labels": {"x": [1, 2]}, "train": ["a"], "val": ["b"]}, "a>train b>val"),
        ({"fold_0": {"train": ["a"], "val": ["b"]}, "test": ["c"]}, "a>train@fold_0 b>val@fold_0 c>test"),
    ],
)
def test_json(write, content, expected):
    assert placed(*write({"s.json": content})) == expected


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ("train/a.png train/a_mask.png val/masks/b.png val/images/b.png", "train val"),
        ("images/testing/a.png images/training/b.png", "test train"),
        ("BUSI_test/train_001/a.png trainval/val/b.png", "test val"),
        ("test/a.png train/external/b.png train/internal/c.png", "test train train"),
        ("eval/a.png train/b.png val/c.png", "test train val"),
        ("masks/a.png masks/b.png train/a.png val/b.png", "train val"),
        ("test/test1/a.png test/test2/b.png train/c.png", "test test train"),
        ("test_001/a.png test_002/b.png train_003/c.png", "test test train"),
        ("test_benign/a.png test_malignant/b.png train/c.png", "test test train"),
        ("BUSI/test/a.png UDIAT/test/b.png UDIAT_train/c.png", "test test train"),
        ("0/test/a.png 1/train/b.png", "test train"),
        ("test/a.png train/fold0/b.png train/fold1/c.png", "test 0 1"),
        ("fold0/a.png fold1/b.png fold1/c.png", "0 1 1"),
    ],
)
def test_folders(write, tmp_path, names, expected):
    write(dict.fromkeys(names.split(), ""))
    assert [entry.split(">")[1] for entry in placed(tmp_path).split()] == expected.split()


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"s.csv": "image,split\na,train\nb,test\nc,trian"}, "line 4: 'trian' under split is no part"),
        ({"s.csv": "image,split\na,train\nb,"}, "line 3: '' under split is no part"),
        ({"s.csv": "image,fold\na,0\nb,1\nc,"}, "line 4: '' under fold is no fold"),
        ({"s.csv": "image,split\na,0\nb,1"}, "may be parts or folds"),
        ({"s.csv": "image,split\n,train\nb,test"}, "line 2 has nothing under image"),
        ({"s.csv": "a.png,train\nb.png,test"}, "needs a header"),
        ({"s.csv": "image,label\na,benign"}, "gives no split"),
        ({"train.txt": "a", "test.csv": "image,split\nb,train"}, "says train, but the name test.csv says test"),
        ({"s.csv": "image,split,fold\na,train,A\nb,test,"}, "'A' under fold is no fold"),
        ({"s.json": {"train": ["a"], "val": ["b"], "unseen": ["c"]}}, "'unseen': this is no part"),
        ({"s.json": {"train": ["a"], "val": ["b"], "test": {"cases": ["c"]}}}, "'test': this is no part"),
        ({"s.csv": "image,split\na,val\nb,eval\nc,test"}, "'eval' and 'val' would be read as one val"),
        ({"test.txt": "a", "external.txt": "b"}, "'external' and 'test' would be read as one test"),
        ({"train.txt": "a", "test1.txt": "b", "test2.txt": "c"}, "'test 1' and 'test 2' would be read as one test"),
        ({"train1.txt": "a", "train2.txt": "b", "val1.txt": "c", "val2.txt": "d"}, "'val 1' and 'val 2' would"),
        ({"s.json": {"train": ["a"], "testA": ["b"], "testB": ["c"]}}, "'test a' and 'test b' would"),
        ({"s.parquet": "PAR1"}, "cannot be read as Parquet"),
        ({"train.txt": "a", "test.txt": "\n"}, "test.txt is empty"),
        ({"s.json": '{"train": ['}, "line 1 is not JSON"),
        ({"s.json": '{"test": ["a"], "test": ["b"]}'}, "'test' twice"),
        ({"s.json": {"train": [0], "val": [1]}}, "may be a position"),
        ({"s.json": {"train": ["a.png"], "extra": ["b.png"]}}, "'extra': this is no part"),
    ],
)
def test_what_is_unclear_is_refused(write, files, message):
    with pytest.raises(BusdataError, match=message):
        read_listing(write(files))


@pytest.mark.parametrize(
    ("names", "message"),
    [
        ("train/a.png val/b.png inference/c.png", "inference holds images but is no part"),
        ("segmentation/train/a.png segmentation/val/b.png segmentation/unseen/c.png", "unseen holds images"),
        ("with_GT/train/a.png with_GT/val/b.png with_GT/unseen/c.png", "unseen holds images"),
        ("train/a.png val/b.png unseen_no_masks/c.png", "unseen_no_masks holds images"),
        ("training/BUSI_train/a.png training/BUSI_val/b.png test/c.png", "BUSI_val holds .* its path names two"),
        ("text_removed/BUSI_train/a.png val/b.png test/c.png", "BUSI_train holds .* its path names two"),
        ("a.png val/b.png test/c.png", r"a\.png lies in no part"),
        ("train/a.png test/b.png val.txt", r"val\.txt belongs to a part or fold that the rest"),
        ("train/a.png test/b.png folds.csv", r"folds\.csv belongs to a part or fold that the rest"),
        ("D1/imagesTr/a.png D2/imagesTs/b.png D1/splits_final.json", r"final\.json belongs to a part or fold"),
        ("train/a.png test/b.png fold0.txt", r"fold0\.txt belongs to a part or fold that the rest"),
    ],
)
def test_no_part_beside_the_folders_goes_unread(write, tmp_path, names, message):
    write(dict.fromkeys(names.split(), ""))
    with pytest.raises(BusdataError, match=message):
        read_listing([tmp_path])


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("unseen.txt", "c"),
        ("unseen.txt", "a.png"),
        ("unseen.csv", "image,label\nc,benign"),
        ("test/c.png", ""),
        ("external/c.png", ""),
        ("test/list.txt", "c"),
        ("test.json", ["c"]),
    ],
)
def test_no_part_beside_the_lists_goes_unread(write, tmp_path, name, text):
    *_, other = write({"train.txt": "a", "val.txt": "b", name: text})
    with pytest.raises(BusdataError, match=f"{other.name} (may list images|belongs to a part)"):
        read_listing([tmp_path])


def test_notes_and_tables_beside_the_lists_are_no_parts(write, tmp_path):
    write({"train.txt": "a", "val.txt": "b", "README.txt": "Ours", "all.txt": "a.png\nb.png\nc.png", "a.txt": "0 1"})
    write({"patients.csv": "patient,age\nP1,50", "empty.txt": "", "train/a.png": "", "train/b.png": ""})
    assert placed(tmp_path) == "a>train b>val"


@pytest.mark.parametrize("split", [{"train/a.png": "", "test/b.png": ""}, {"train.txt": "a", "test.txt": "b"}])
@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("COPYING.txt", "Free to use"),
        ("README_split.txt", "By patient"),
        ("requirements-dev.txt", "pytest"),
        ("labels.txt", "benign\nmalignant"),
        ("class_distribution.png", ""),
        ("figures/a_case.png", ""),
        ("training_log.csv", "epoch,loss\n1,0.5"),
        ("eval_results.csv", "dice,iou\n0.8,0.7"),
        ("val_metrics.json", {"dice": 0.8}),
        ("split_info.txt", "80/20, seed 1"),
        ("split_stats.csv", "split,count\ntrain,1\ntest,1"),
    ],
)
def test_notes_logs_and_plots_change_nothing(write, tmp_path, split, name, text):
    write(split)
    alone = placed(tmp_path)
    write({name: text})
    assert placed(tmp_path) == alone


@pytest.mark.parametrize("text", ["image,dice\na,0.8", "a.png,0.8"])
def test_results_that_name_images_are_a_part(write, tmp_path, text):
    write({"train/a.png": "", "test/b.png": "", "val_results.csv": text})
    with pytest.raises(BusdataError, match="belongs to a part"):
        read_listing([tmp_path])


def test_lists_that_repeat_the_folders_are_passed_over(write, tmp_path):
    write(dict.fromkeys(["images/train/test_7.png", "images/val/b.png", "labels/test_7.txt", "val.txt"], ""))
    assert placed(tmp_path) == "images/train/test_7.png>train images/val/b.png>val"


@pytest.mark.parametrize(
    "parts",
    ["test1 test2", "test test_2021", "test1/test test2/test", "public_test private_test", "site1_test site2_test"],
)
def test_named_or_numbered_folders_are_not_merged(write, tmp_path, parts):
    write({f"{part}/a.png": "" for part in ["train", *parts.split()]})
    with pytest.raises(BusdataError, match="would be read as one test part"):
        read_listing([tmp_path])


def test_a_sheet_of_names_that_is_no_part_is_refused(tmp_path):
    write_workbook(tmp_path / "s.xlsx", [["image", "split"], ["a", "train"], ["b", "val"]], [["image"], ["c"]])
    with pytest.raises(BusdataError, match="holds names but is no part"):
        read_listing([tmp_path / "s.xlsx"])


def test_the_name_of_a_table_does_not_merge_its_parts(write):
    assert placed(*write({"eval.csv": "image,split\na,train\nb,val\nc,eval"})) == "a>train b>val c>test"

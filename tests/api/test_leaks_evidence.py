"""All that somebody's split says of its images binds it, in `leaks` and in `evaluate`; or it is asked about."""

import json
import shlex
import shutil
import tarfile
import zipfile
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
import pytest
from PIL import Image
from typer.testing import CliRunner

import busdata
from busdata.cli import app
from busdata.errors import BusdataError
from busdata.phantoms.files import write_dicom
from busdata.questions import OpenQuestions
from tests.scenes import phantom, save, save_all, save_stack, strangers, video

NAMES = "abcdefghij"
KNOWN = "image,patient\ne.png,P005\nf.png,P006\ng.png,7744100\nh.png,P008\n"
LISTS = {"s/train.txt": "a.png\nb.png\n", "s/test.txt": "c.png\nd.png\n"}
BOTH = ["s/train.txt", "s/test.txt"]


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """Ten strangers with masks, of whom the workspace knows four by an id; and a prediction for each."""
    root = tmp_path_factory.mktemp("study")
    for seed, name in enumerate(NAMES):
        save_all(root / "data", {f"{name}.png": phantom(seed).image, f"{name}_mask.png": phantom(seed).mask})
        save(root / f"predicted/{name}.png", phantom(seed).mask)
    (root / "data/ids.csv").write_text(KNOWN)
    busdata.audit(root / "data", manifests=root / "manifests")
    return root


@pytest.fixture(autouse=True)
def in_a_project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def project(study):
    shutil.copytree(study / "manifests", "manifests")


@pytest.fixture(params=["leaks", "evaluate"])
def leaking(request, study, project):
    """The names of the test images that are linked to the training part, as either function finds them."""

    def leaking(split, **options):
        if request.param == "leaks":
            crossings = busdata.leaks(split, **options).crossings
            found = {leak.sample_id for crossing in crossings for leak in crossing.held_out()}
        else:
            rows = busdata.evaluate(predictions=study / "predicted", split=split, **options).rows
            found = rows["sample_id"][rows["seen"] == "training"]
        return "".join(sorted(Path(sample).stem for sample in found))

    return leaking


def write(files):
    for name, content in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(content if isinstance(content, str) else json.dumps(content))
    return list(files)


def command(text):
    return CliRunner().invoke(app, shlex.split(text)[1:], catch_exceptions=False)


def coco(*images, **more):
    described = [{"id": number, **image} for number, image in enumerate(images, 1)]
    return {"images": described, "annotations": [], **more}


def two_tables(train, test):
    return write({"train.csv": train, "test.csv": test})


@pytest.mark.parametrize(
    ("first", "second"), [("004", "4"), ("P001", "p001"), ("5544100", "5544100.0"), ("Patient 9", "P09")]
)
@pytest.mark.parametrize("header", ["patient", "video"])
def test_an_id_is_one_in_any_spelling(leaking, header, first, second):
    paths = two_tables(f"image,{header}\na,{first}\nb,77\n", f"image,{header}\nc,{second}\nd,78\n")
    assert leaking(paths) == "c"


@pytest.mark.parametrize(
    ("train", "test", "expected"),
    [
        ("image,MRN\na,1\nb,2", "image,PatientID\nc,2\nd,3", "c"),
        ("image,dataset,patient\na,X,1\nb,X,2", "image,patient\nc,2\nd,3", "c"),
        ("image,patient,video\na,1,V1\nb,2,V2", "image,video\nc,V2\nd,V3", "c"),
        ("image,patient,video\na,1,1\nb,2,1", "image,patient,video\nc,3,1\nd,4,1", ""),
        ("image,ID\na,1\nb,1", "image,ID\nc,1\nd,1\ni,2", "cd"),
    ],
)
def test_ids_bind_across_files_of_different_columns(leaking, train, test, expected):
    assert leaking(two_tables(train, test)) == expected


@pytest.mark.parametrize(
    "fields",
    [
        lambda one: {"patient_id": one},
        lambda one: {"subject": f"S{one}"},
        lambda one: {"video_id": one},
        lambda one: {"meta": {"video_id": one}},
        lambda one: {"patient": {"id": one}},
    ],
)
def test_ids_in_monai_and_coco_files_bind(leaking, fields):
    ids = {"a": 1, "b": 2, "c": 2, "d": 3}
    items = [{"image": f"{name}.png", "label": f"{name}_mask.png", **fields(one)} for name, one in ids.items()]
    assert leaking(write({"monai/s.json": {"training": items[:2], "test": items[2:]}})) == "c"
    images = [{"file_name": f"{name}.png", **fields(one)} for name, one in ids.items()]
    assert leaking(write({"train.json": coco(*images[:2]), "test.json": coco(*images[2:])})) == "c"


@pytest.mark.parametrize(
    ("second", "expected"),
    [({"name": "other"}, ""), ({"name": "first"}, "c"), ({"name": "other", "patient_id": "K1"}, "c")],
)
def test_a_coco_video_goes_by_its_name_and_has_its_patient(leaking, second, expected):
    train = coco({"file_name": "a.png", "video_id": 1}, videos=[{"id": 1, "name": "first", "patient_id": "K1"}])
    test = coco({"file_name": "c.png", "video_id": 1}, videos=[{"id": 1, **second}])
    assert leaking(write({"train.json": train, "test.json": test})) == expected


@pytest.mark.parametrize("split", ["s", BOTH])
@pytest.mark.parametrize(
    "table",
    [
        "image,patient\na.png,K1\nb.png,K2\nc.png,k2\nd.png,K3",
        "case,MRN\na,1\nb,2\nc,2\nd,3",
        "Aufnahme;Patient\nb;2\nc;2",
        "image,video\na.png,1\nb.png,2\nc.png,2\nd.png,3",
    ],
)
def test_a_table_beside_the_lists_binds(leaking, split, table):
    write(LISTS | {"s/patients.csv": table})
    assert leaking(split) == "c"


@pytest.mark.parametrize("split", ["s", BOTH])
@pytest.mark.parametrize(
    "files",
    [
        {"s/patients.json": [{"image": "b.png", "patient_id": 2}, {"image": "c.png", "patient_id": 2}]},
        {"s/patients.json": {"a": 1, "b": 2, "c": 2}},
        {"s/patients.json": {"K1": ["a.png"], "K2": ["b.png", "c.png"]}},
        {"s/about.json": {"version": 1, "patients": {"b.png": "K2", "c.png": "K2"}}},
        {"s/about.json": {"b.png": {"MRN": 2}, "c.png": {"MRN": 2}}},
        {"s/about.json": {name: {"MRN": one} for name, one in zip("abcd", "1223", strict=True)}},
        {"s/about.json": {"cases": [{"patient": 2, "mask": "x.png", "scans": ["b.png", "c.png"]}]}},
        {"s/metadata.jsonl": '{"file_name": "b.png", "patient": 2}\n\n{"file_name": "c.png", "patient": 2}\n'},
    ],
)
def test_a_json_file_beside_the_lists_binds_in_any_shape(leaking, split, files):
    write(LISTS | files)
    assert leaking(split) == "c"


def test_json_of_other_things_binds_nothing_and_broken_json_of_patients_is_refused(leaking):
    write(LISTS | {"s/patient_labels.json": {"b": "benign", "c": "benign"}, "s/config.json": {"lr": 1, "gpus": [0]}})
    assert leaking(BOTH) == ""
    write({"s/about.json": '[{"image": "b.png", "patient": 2},'})
    with pytest.raises(BusdataError, match=r"about\.json, line 1 is not JSON"):
        leaking(BOTH)


def test_a_table_beside_a_table_binds_unless_it_is_another_split(leaking):
    write({"s.csv": "image,split\na,train\nc,test", "old.csv": "image,patient,split\na,1,train\nc,1,train"})
    assert leaking("s.csv") == ""
    write({"ids.csv": "image,patient\na,1\nc,1"})
    assert leaking("s.csv") == "c" and busdata.leaks("s.csv").read[1].endswith("ids.csv")


@pytest.mark.parametrize("split", ["s", BOTH])
def test_a_table_of_patients_alone_finds_them_in_the_paths(split):
    save_all(Path("data"), {f"{name}.png": phantom(seed).image for seed, name in enumerate(["K1_a", "K1_b", "K2_a"])})
    busdata.ingest("data", no_patients=True)
    write({"s/train.txt": "K1_a.png", "s/test.txt": "K1_b.png\nK2_a.png"})
    assert busdata.leaks(split).clean
    write({"s/patients.csv": "patient,age\nK1,50\nK2,60"})
    assert busdata.leaks(split).leaking_ids() == {"data/K1_a.png", "data/K1_b.png"}


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (b"image,patient\na.png,M\xfcller", "is not UTF-8"),
        (b"```\nimage,patient\na.png,1\n```", "has 1 cell"),
    ],
)
def test_a_table_of_patients_that_cannot_be_read_is_refused(leaking, table, message):
    write(LISTS)
    Path("s/who.csv").write_bytes(table)
    for split in ("s", BOTH):
        with pytest.raises(BusdataError, match=rf"who\.csv.* {message}"):
            leaking(split)
    assert leaking(BOTH, column={"patient": ""}) == ""


@pytest.mark.parametrize("table", ["patient,age\nK1,50", "image,patient\n"])
def test_patients_who_fit_no_image_are_refused_in_the_split_s_folder_and_named_next_to_its_files(leaking, table):
    write(LISTS | {"s/who.csv": table})
    with pytest.raises(BusdataError, match=r"who\.csv .* has patients, but none of its rows names an image"):
        leaking("s")
    assert "Not used: who.csv, which has patients but names no sample." in busdata.leaks(BOTH).cautions


@pytest.mark.parametrize(
    ("header", "ids"),
    [("Hosp No", "1 2 2 3"), ("group", "1 2 2 3"), ("Kennung", "K1 K2 K2 K3"), ("who", "9f3a1c 77be0d 77be0d c01d2e")],
)
def test_an_unknown_column_of_ids_is_asked_about(leaking, header, ids):
    rows = [f"{name},{one}" for name, one in zip("abcd", ids.split(), strict=True)]
    paths = two_tables("\n".join([f"image,{header}", *rows[:2]]), "\n".join([f"image,{header}", *rows[2:]]))
    with pytest.raises(OpenQuestions, match=header) as asked:
        leaking(paths)
    yes, no = asked.value.questions[0].answers
    assert (leaking(paths, column=yes.column), leaking(paths, column=no.column)) == ("c", "")


@pytest.mark.parametrize(("header", "ids"), [("Fall", "1 2 3 3 4 5"), ("who", "Abt Bek Cho Cho Day Eng")])
def test_a_column_that_groups_like_ids_is_asked_about_under_any_header(leaking, header, ids):
    rows = [f"{name},{one}" for name, one in zip("abdcij", ids.split(), strict=True)]
    paths = two_tables("\n".join([f"image,{header}", *rows[:3]]), "\n".join([f"image,{header}", *rows[3:]]))
    with pytest.raises(OpenQuestions, match=header):
        leaking(paths)
    assert leaking(paths, column={"patient": header}) == "c"


@pytest.mark.parametrize(
    "files",
    [
        {"s/train.txt": "a.png K1 0\nb.png K2 1", "s/test.txt": "c.png K2 0"},
        {"s/s.json": {"train": [{"image": "b.png", "hosp_no": 2}], "test": [{"image": "c.png", "hosp_no": 2}]}},
        LISTS | {"s/meta.csv": "image,Hosp No\na.png,1\nb.png,2\nc.png,2"},
        {"s/s.csv": "image,case,Hosp No,split\na,1,1,train\nb,2,2,train\nc,3,2,test"},
        {"s/s.csv": "image,Hosp No,split\ne,,train\nb,K9,train\nc,P5,test"},
        {"s/s.csv": "image,video,study,split\na,1,1,train\nb,2,2,train\nc,3,2,test"},
    ],
)
def test_each_printed_answer_runs(study, project, files):
    split = [path for path in write(files) if path != "s/meta.csv"]
    scored = f"evaluate --predictions {study / 'predicted'} --split " + " --split ".join(split)
    for line, codes in ((f"leaks {' '.join(split)}", [1, 0]), (scored, [0, 0])):
        result = command(f"busdata {line}")
        answers = [line.strip() for line in result.output.splitlines() if line.strip().startswith("busdata ")]
        assert result.exit_code == 2 and [command(answer).exit_code for answer in answers] == codes
    assert "Seen in training" in command(answers[0]).output and "Seen in training" not in command(answers[1]).output


def test_a_column_is_asked_about_only_where_the_answer_matters(project):
    write({"s.csv": "image,Hosp No,split\na,1,train\nb,1,train\nc,2,test"})
    assert busdata.leaks("s.csv").clean
    with pytest.raises(OpenQuestions, match="--fix new --column 'patient=Hosp No'"):
        busdata.leaks("s.csv", fix="new")
    write({"s.csv": "image,Hosp No,split\na,1,train\nb,1,train\na,1,test"})
    verdict = busdata.leaks("s.csv", fix="new")
    assert not verdict.clean and verdict.fix is None and "Hosp No" in verdict.questions[0].text
    assert json.loads(command("busdata leaks s.csv --json").stdout)["questions"][0]["answers"][1]["column"]


def test_columns_that_are_no_ids_raise_no_question(leaking):
    header = ",image,age,birads,device,width,label,frame_no"
    rows = [f"{at % 2},{name},45,4a,E9,260,benign,{at % 2}" for at, name in enumerate("abcd")]
    assert leaking(two_tables("\n".join([header, *rows[:2]]), "\n".join([header, *rows[2:]]))) == ""


@pytest.mark.parametrize(
    ("train", "test", "column", "message"),
    [
        ("image,Hosp No\na,1\nb,2", "image,Klinik Nr\nc,2\nd,3", {}, "give both columns the header patient"),
        ("image\na", "image\nc", {"patient": "MRN"}, "No table has the column 'MRN'"),
        ("image,MRN\na,7.7E+11", "image,MRN\nc,1", {}, "a spreadsheet rounded the patient"),
    ],
)
def test_ids_that_cannot_be_compared_are_refused(leaking, train, test, column, message):
    with pytest.raises(BusdataError, match=message):
        leaking(two_tables(train, test), column=column)


def test_equal_ids_under_two_names_for_one_dataset_are_asked_about(leaking):
    write({"s.csv": "image,dataset,patient,split\na,2021,1,train\nc,2022,1,test"})
    with pytest.raises(OpenQuestions, match="differ under 'dataset'") as asked:
        leaking("s.csv")
    assert [leaking("s.csv", column=answer.column) for answer in asked.value.questions[0].answers] == ["c", ""]


@pytest.mark.parametrize(
    "text",
    [
        "image,doppler,split\na.png,c.png,train\nc.png,d.png,test",
        "left,right,split\na.png,c.png,train\nd.png,c.png,test",
        "image1,image2,split\na,c,train\nc,,test",
        "image,other,split\na,c,train\nc,d,test",
        "image,copy,split\na.png,copies/x.png,train\nc.png,,test",
    ],
)
def test_a_second_column_of_images_is_in_its_row_s_part(leaking, text):
    save(Path("copies/x.png"), phantom(2).image)
    assert leaking(write({"s.csv": text})) == "c"


def test_a_second_image_in_json_is_in_its_item_s_part(leaking):
    assert leaking(write({"s.json": {"train": [{"image": "a", "image2": "c.png"}], "test": ["c"]}})) == "c"


def test_a_second_column_must_fit_unless_it_has_masks_or_is_set_aside(leaking):
    save(Path("drawn/x.png"), phantom(0).mask)
    assert leaking(write({"s.csv": "image,outline,split\na.png,drawn/x.png,train\nc.png,c_mask.png,test"})) == ""
    write({"s.csv": "image,doppler,split\na.png,b.png,train\nc.png,gone.png,test"})
    with pytest.raises(BusdataError, match=r"under 'doppler': 'gone.png' fits no sample.* --column image=image"):
        leaking("s.csv")
    assert leaking("s.csv", column={"image": "image"}) == ""
    write({"s.csv": "image,original,split\na.png,1.dcm,train\nc.png,2.dcm,test"})
    assert "Not checked: the files under 'original'" in busdata.leaks("s.csv").cautions[-1]


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ("e,,train\nc,p5,test", "c"),
        ("g,,train\nc,7744100.0,test", "c"),
        ("e,,train\nf,5,test", "f"),
        ("e,6,train\nf,8,test\nh,5,test", ""),  # the table numbers its own patients
    ],
)
def test_an_id_binds_to_the_same_id_in_the_workspace(leaking, rows, expected):
    assert leaking(write({"s.csv": f"image,patient,split\n{rows}"})) == expected


def test_an_id_does_not_bind_to_another_dataset_s(project):
    busdata.ingest(save_all(Path("other"), {"z.png": phantom(20).image}))
    assert busdata.leaks(write({"s.csv": "image,patient,split\ne,,train\nz,P005,test"})).clean


def test_a_list_finds_private_patients_in_any_spelling(leaking):
    assert leaking(write({"train.txt": "Patient 5\n7744100.0", "test.txt": "p6\n007744100"})) == "g"


def test_a_list_finds_private_videos_in_any_spelling():
    save_all(Path("data"), {f"{name}.png": phantom(seed).image for seed, name in enumerate("abc")})
    save_stack(Path("data/Loop_007.tif"), video(1, 3))
    write({"data/ids.csv": "image,video\na.png,V-01\nb.png,V-01\nc.png,0042"})
    busdata.ingest("data")
    assert busdata.leaks(write({"train.txt": "v1\nloop 7", "test.txt": "42.0"})).parts == {"train": 5, "test": 1}
    write({"s/s.csv": "image,video,split\nLoop_007.tif,,train\nc.png,loop7,test"})
    assert not busdata.leaks("s/s.csv").clean


def test_ids_that_the_user_has_told_apart_stay_apart():
    save_all(Path("data"), {f"{name}.png": phantom(seed).image for seed, name in enumerate("ab")})
    write({"data/ids.csv": "image,patient\na.png,007\nb.png,7"})
    busdata.ingest("data", exact_ids=True)
    assert busdata.leaks(write({"train.txt": "007", "test.txt": "7"})).clean
    assert busdata.leaks(write({"s.csv": "image,patient,split\na,007,train\nb,7,test"})).clean


@pytest.mark.parametrize(
    ("names", "dummy"), [("abcd", "REDACTED"), ("abcd", "Anonymous Patient"), ("abcd", "000"), ("efgh", "12345")]
)
def test_one_dummy_on_every_row_is_named_and_not_believed(leaking, names, dummy):
    rows = [f"{name},{dummy},{part}" for name, part in zip(names, ["train", "test"] * 2, strict=True)]
    assert leaking(write({"s.csv": "\n".join(["image,patient,split", *rows])})) == ""
    assert f"the dummy '{dummy}' under 'patient'" in busdata.leaks("s.csv").cautions[-1]


def test_one_id_on_every_row_that_nothing_contradicts_is_asked_about(leaking):
    write({"s.csv": "image,MRN,split\na,9,train\nb,9,train\nc,9,test\nd,9,test"})
    with pytest.raises(OpenQuestions, match="every row has '9' under 'MRN'") as asked:
        leaking("s.csv")
    assert [leaking("s.csv", column=answer.column) for answer in asked.value.questions[0].answers] == ["cd", ""]


def test_no_id_of_the_table_is_stored(study, project):
    write({"s.csv": "image,patient,video,split\na,Kimberly,Zebra,train\nb,,,train\nc,Kimberly,Zebra,test"})
    assert busdata.leaks("s.csv", fix="new").fix
    busdata.evaluate(predictions=study / "predicted", split="s.csv")
    for path in filter(Path.is_file, Path("manifests").rglob("*")):
        content = pd.read_parquet(path).to_csv().encode() if path.suffix == ".parquet" else path.read_bytes()
        assert b"kimberly" not in content.lower() and b"zebra" not in content.lower(), path


def test_a_fixed_split_s_file_keeps_the_links_of_its_table(project):
    busdata.leaks(write({"s/s.csv": "image,patient,split\na,K,train\nb,K,train\nc,L,test"}), fix="new")
    rows = pd.read_parquet("manifests/splits/new.parquet")
    rows.assign(part=rows["part"].mask(rows["sample_id"] == "data/b.png", "test")).to_parquet("edited.parquet")
    assert not busdata.leaks("edited.parquet").clean


@pytest.fixture
def parts():
    """Copies of a and b in train, and of c with its mask in test."""
    images = {"train/a.png": phantom(0).image, "train/b.png": phantom(1).image, "test/c.png": phantom(2).image}
    return save_all(Path("parts"), images | {"test/c_mask.png": phantom(2).mask})


def as_parent_and_as_paths(parts):
    return parts, [parts / "train", parts / "test"]


@pytest.mark.parametrize("name", ["c_lesion.png", "x_mask.png", "masks/c.png", "x", "x.txt", "x.png.bak"])
def test_a_training_image_in_the_test_folder_leaks_under_any_name(leaking, parts, name):
    (parts / "test/c_mask.png").unlink()
    (parts / "test/masks").mkdir()
    shutil.copy(parts / "train/a.png", parts / "test" / name)
    for split in as_parent_and_as_paths(parts):
        assert leaking(split) == "a"


def hide_in_zip(path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.write("parts/train/a.png", "a.png")


def hide_in_tar(path):
    with tarfile.open(path, "w:gz") as archive:
        archive.add("parts/train/a.png")


def hide_dimmed(path):
    """So dark a frame that it passes for a mask with soft edges."""
    frame = np.pad(phantom(0).image[9:] // 2, 100)
    Image.fromarray(frame).save(path, "PNG")


@pytest.mark.parametrize(
    ("name", "hide"),
    [
        ("test/x.zip", hide_in_zip),
        ("test/x.tar.gz", hide_in_tar),
        ("test/x", hide_in_zip),
        ("test/x", hide_dimmed),
        ("test/c_mask_2.png", hide_dimmed),
        ("test/c_mask.npy", lambda path: np.save(path, phantom(0).image)),
        ("test/x.pt", lambda path: path.write_bytes(phantom(0).image.tobytes() + b"\0")),
        ("test.zip", hide_in_zip),
        ("more.tar.gz", hide_in_tar),
        ("x", hide_dimmed),
    ],
)
def test_a_file_that_may_hold_a_scan_is_refused_by_name(leaking, parts, name, hide):
    hide(parts / name)
    with pytest.raises(BusdataError, match=f"{name}.* (may hold images|holds a scan)"):
        leaking(parts)


def test_masks_notes_and_unpacked_archives_are_passed_over(leaking, parts):
    mask = phantom(0).mask.astype(np.uint8) * 255
    save_all(parts, {"train/a_mask.jpg": mask, "train/b_mask.png": cv2.GaussianBlur(mask, (0, 0), 2)})
    np.save(parts / "train/a_seg.npy", mask > 0)
    Image.fromarray(mask).save(parts / "train/b_gt.gif")
    write({"parts/train/README": "Ours", "parts/train/empty.bin": "", "parts/test/notes.pdf": "%PDF\0"})
    (parts / "model.pt").write_bytes(b"\0\1")
    shutil.make_archive("parts/test", "zip", parts / "test")
    shutil.move(shutil.make_archive("download", "zip", parts / "train"), parts)
    assert leaking(parts) == ""


def test_a_flat_picture_in_a_format_that_is_not_read_is_no_mask(leaking, parts):
    Image.fromarray(phantom(0).image // 64 * 64).quantize(2).save(parts / "test/x.gif")
    with pytest.raises(BusdataError, match=r"test/x\.gif"):
        leaking(parts)


def test_a_dicom_file_without_a_preamble_or_an_extension_is_in_its_part(parts):
    write_dicom(parts / "test/IM1", phantom(0).image)
    (parts / "test/IM1").write_bytes((parts / "test/IM1").read_bytes()[132:])
    assert busdata.leaks(parts).leaking_ids() == {"parts/train/a.png", "parts/test/IM1"}


def test_a_coco_file_inside_a_part_binds(leaking, parts):
    write({"parts/train/_annotations.coco.json": coco({"file_name": "a.png", "video_id": 7})})
    write({"parts/test/_annotations.coco.json": coco({"file_name": "c.png", "video_id": 7})})
    assert leaking(parts) == "c"


def test_a_table_beside_the_parts_binds_them_as_paths_too(parts):
    write({"parts/ids.csv": "image,patient\na.png,1\nb.png,2\nc.png,1"})
    for number, split in enumerate(as_parent_and_as_paths(parts)):
        assert busdata.leaks(split, manifests=f"m{number}").leaking == 2


@pytest.mark.parametrize("as_paths", [False, True])
@pytest.mark.parametrize("known", [False, True])
def test_names_bind_or_are_asked_about_in_copies_and_in_parts_given_as_paths(request, known, as_paths):
    if known:
        request.getfixturevalue("project")

    def check(folder, *names):
        parts = save_all(Path(folder), {f"{name}.png": phantom(seed).image for seed, name in enumerate(names)})
        return busdata.leaks(as_parent_and_as_paths(parts)[as_paths])

    with pytest.raises(OpenQuestions):
        check("doubtful", "train/Abbott_1", "train/Baker_1", "train/Baker_2", "test/Abbott_2", "test/Cole_1")
    assert not check("sure", "train/patient1_a", "train/patient2_a", "test/Patient_01_b").clean


@pytest.mark.parametrize("known", [False, True])
@pytest.mark.parametrize("pattern", ["{k:03}_{number}", "{name}/IMG_{k}", "{k}_{name}"])
def test_names_that_recur_only_across_the_parts_count_in_paths_as_in_their_parent(known, pattern):
    images = {}
    for k in range(8):
        name = pattern.format(
            k=k + 10, number=4410037 + 111 * (k // 2), name=("Abbott", "Baker", "Cole", "Diaz")[k // 2]
        )
        images[f"{('train', 'test')[k % 2]}/{name}.png"] = phantom(k).image
    parts = save_all(Path("parts"), images)
    for number, split in enumerate(as_parent_and_as_paths(parts)):
        workspace = f"m{number}"
        if known:
            busdata.ingest(save_all(Path("data"), strangers(8)), manifests=workspace)
        if "name" in pattern:
            with pytest.raises(OpenQuestions) as asked:
                busdata.leaks(split, manifests=workspace)
            assert command(asked.value.questions[0].answers[0].command).exit_code == 0
        verdict = busdata.leaks(split, manifests=workspace)
        assert verdict.leaking == 8 and not verdict.questions


def test_copies_under_names_that_were_answered_for_are_not_asked_about_again():
    names = [f"{name}_{k}.png" for name in ("Abbott", "Baker", "Cole", "Diaz") for k in (1, 2)]
    busdata.ingest(save_all(Path("d"), {name: phantom(at).image for at, name in enumerate(names)}), no_patients=True)
    save_all(Path("parts"), {f"{('train', 'test')[at % 2]}/{name}": phantom(at).image for at, name in enumerate(names)})
    verdict = busdata.leaks("parts")
    assert verdict.clean and not verdict.ingested

"""All evidence about patients binds, and what stays in doubt is asked about, once."""

import json
import os
import pty
import shlex
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from typer.testing import CliRunner

import busdata
from busdata.cli import app
from busdata.errors import BusdataError
from busdata.phantoms.datasets import Scan
from busdata.phantoms.files import write_dicom
from busdata.phantoms.layouts import LAYOUTS
from busdata.questions import OpenQuestions
from tests.scenes import messages, phantom, save

FEW = [f"{name}_{k}.png" for name in ("Abbott", "Baker", "Cole", "Diaz") for k in (1, 2)]


@pytest.fixture(autouse=True)
def in_a_project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def put(tmp_path):
    """Write pictures, or DICOM files with `tags`, each of another breast."""
    seeds = iter(range(1000))

    def write(*names, **tags):
        for name in names:
            image = phantom(next(seeds)).image
            write_dicom(tmp_path / name, image, **tags) if name.endswith(".dcm") else save(tmp_path / name, image)

    return write


def write_text(path, text):
    Path(path).write_text(text)


def groups():
    """The sets of file names that a split keeps together."""
    audit = busdata.audit()
    names = audit.samples["path"].str.rpartition("/")[2]
    return {frozenset(own) for _, own in names.groupby(audit.groups["split_group"]) if len(own) > 1}


def command(text):
    return CliRunner().invoke(app, shlex.split(text)[1:])


def answer(number):
    """Run the offered command as it is printed."""
    (question,) = busdata.audit().questions
    for line in question.answers[number].command.split(" && "):
        assert command(line).exit_code == 0
    assert busdata.audit().questions == ()


def test_a_doubt_stops_every_command_that_certifies_but_not_the_audit(put):
    put(*(f"d/img_{n}.png" for n in range(6)))
    busdata.audit("d")
    busdata.split("early", ratios="50/25/25")
    put(*(f"d/{name}" for name in FEW))
    assert command("busdata audit").exit_code == 0 and messages(busdata.audit(), "question")
    for line in ("split s", "leaks early", "prior early", "export csv --split early --out out"):
        result = command(f"busdata {line}")
        assert result.exit_code == 2 and "Abbott (2 files)" in result.output
        assert "--pattern '{patient}_{}'" in result.output and "--no-patients" in result.output
    assert "1 open question" in busdata.status().artefacts[1].detail
    assert len(json.loads(command("busdata split s --json").stdout)["questions"][0]["answers"]) > 1


@pytest.mark.parametrize(("number", "bound"), [(0, 4), (-1, 0)])
def test_an_answer_is_stored_and_later_files_do_not_flip_it(put, number, bound):
    put(*(f"d/{name}" for name in FEW))
    busdata.ingest("d")
    answer(number)
    assert len(groups()) == bound and busdata.split("s", ratios="50/25/25")
    put(*(f"d/{letter}berg_{k}.png" for letter in "ABCDEFGHJK" for k in (1, 2)))
    assert len(groups()) == bound * 14 // 4 and not busdata.audit().questions


def test_a_pattern_that_was_beyond_doubt_is_printed_and_kept(put):
    put(*(f"d/{n}_{k}.png" for n in range(1, 14) for k in (1, 2)))
    printed = command("busdata ingest d").output
    assert "--pattern '{patient}_{}'" in printed and "10_1.png: patient 10" in printed
    before = groups()
    put(*(f"d/99_{k}.png" for k in range(20)))  # alone, so large a group would raise a doubt
    assert before < groups() and not busdata.audit().questions


def test_a_proven_leak_is_reported_while_a_question_is_open(put):
    put(*(f"d/train/{name}" for name in FEW))
    save(Path("d/test/other.png"), phantom(0).image)
    result = command("busdata leaks d --fix mended")
    assert result.exit_code == 1 and "--no-patients" in result.output
    assert not Path("manifests/splits/mended.parquet").exists()


def test_a_doubt_lapses_when_the_pixels_join_the_same_files(put, tmp_path):
    put(*(f"d/{n}.png" for n in range(4)))
    for n in (1, 2, 3):
        save(tmp_path / f"d/flip1_{n}.png", phantom(n).image[:, ::-1])
    assert busdata.ingest("d").questions and not busdata.audit().questions


def test_on_a_terminal_the_question_is_put_until_an_answer_is_typed(put):
    put(*(f"d/{name}" for name in FEW))
    busdata.ingest("d")
    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"9\nx\n1\n")
    arguments = [sys.executable, "-m", "busdata", "split", "s", "--ratios", "50/25/25"]
    with subprocess.Popen(arguments, stdin=terminal, stdout=terminal) as process:
        assert process.wait(timeout=120) == 0
    os.close(keyboard), os.close(terminal)
    assert len(groups()) == 4


def test_a_pattern_gives_every_field_and_names_the_file_that_it_does_not_fit(put):
    put("d/IDC/US_7_L_AP.png", "d/cyst/US_7_R_MED.png", "d/cyst/US_8_R_AP.png")
    pattern, label = "{label}/{}_{patient}_{side}_{view}", {"IDC": "malignant", "cyst": "benign"}
    samples = busdata.ingest("d", pattern=pattern, label=label).samples
    assert samples[["label", "side", "view"]].to_numpy().tolist() == [
        ["malignant", "left", "AP"],
        ["benign", "right", "MED"],
        ["benign", "right", "AP"],
    ]
    assert groups() == {frozenset({"US_7_L_AP.png", "US_7_R_MED.png"})}
    put("d/cyst/stray.png")
    with pytest.raises(OpenQuestions, match=r"does not fit 1 file: cyst/stray\.png"):
        busdata.split("s", ratios="50/50")
    answer(-1)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--pattern '{patient}-{side}'", "fits no image"),
        ("--pattern '{patient}_*'", "no wildcard"),
        ("--pattern '{pateint}'", "which is no field"),
        ("--pattern '{patient}' --no-patients", "Give one"),
        ("--column patient", "is not understood"),
        ("--column pateint=a", "has no field"),
        ("--column patient=Nope", "No table has the column 'Nope'"),
        ("--label IDC=bad", "names no label"),
        ("--label IDC=benign --label IDC=normal", "gives IDC twice"),
    ],
)
def test_a_mistaken_option_is_refused_and_not_stored(put, options, cause):
    put("d/a_1.png")
    result = command(f"busdata ingest d {options}")
    assert result.exit_code == 2 and cause in result.output
    assert not busdata.status().artefacts


def test_columns_and_labels_can_be_named(put):
    put("d/a.png", "d/b.png", "d/c.png")
    write_text("d/t.csv", "Bild Nr,Hosp No,Befund,Seite\na,H-77,1,L\nb,H-77,0,R\nc,H-78,0,L\n")
    columns = ["image=Bild Nr", "patient=Hosp No", "label=Befund", "side=Seite"]
    busdata.ingest("d", column=columns, label="1=malignant")
    samples = busdata.ingest("d", label={"0": "benign"}).samples
    assert samples["label"].tolist() == ["malignant", "benign", "benign"]
    assert samples["side"].tolist() == ["left", "right", "left"] and groups() == {frozenset({"a.png", "b.png"})}


@pytest.mark.parametrize(("number", "bound"), [(0, 1), (1, 0)])
@pytest.mark.parametrize(
    "text",
    [
        "image,Hosp No\na,77\nb,77\nc,78\n",
        "image,case,donor\na,1,D1\nb,2,D1\nc,3,D2\n",
        "image,patient\na,007\nb,7\nc,8\n",
    ],
)
def test_a_table_s_doubts_are_asked_about(put, text, number, bound):
    put("d/a.png", "d/b.png", "d/c.png")
    write_text("d/t.csv", text)
    busdata.ingest("d")
    answer(number)
    assert len(groups()) == bound


def in_a_table(header, patient):
    def write(put, folder):
        put(f"{folder}/{folder[-1]}.png")
        write_text(f"{folder}/t.csv", f"image,{header}\n{folder[-1]}.png,{patient}\n")

    return write


def in_a_header(patient):
    return lambda put, folder: put(f"{folder}/{folder[-1]}.dcm", PatientID=patient)


def in_named_folders(study, *names):
    def write(put, folder):
        for name in names:
            put(f"{folder}/{name}/IM1.dcm", PatientID=study + name)

    return write


def in_paths(*names):
    return lambda put, folder: put(*(f"{folder}/{name}" for name in names))


@pytest.mark.parametrize("same", [True, False])
@pytest.mark.parametrize(
    ("first", "second"),
    [
        (in_a_table("MRN", "7744100"), in_a_table("PatientID", "7744100")),
        (in_a_header("7744100"), in_a_table("MRN", "7744100")),
        (in_a_table("patient", "P001"), in_a_table("patient", "p001")),
        (in_a_table("patient", "7744100"), in_a_table("patient", "7744100.0")),
        (in_a_table("MRN", "774-41-01"), in_a_header("7744101")),
        (in_a_table("MRN", "H7744101"), in_a_header("7744101")),
        (in_paths("BC0001_1.png", "BC0002_1.png"), in_a_table("patient", "BC0001")),
        (in_paths("Patient 1/a.png"), in_paths("patient_001/b.png")),
        (in_named_folders("S1", "Abbott", "Baker"), in_named_folders("S2", "Abbott", "Cole")),
        (in_paths("Abbott_1.png", "Baker_1.png"), in_paths("Abbott_2.png", "Cole_1.png")),
        (in_paths("video1_frame1.png", "video1_frame2.png"), in_paths("video1_frame3.png")),
    ],
)
def test_equal_ids_in_two_datasets_are_asked_about_once(put, first, second, same):
    first(put, "d/train")
    second(put, "d/test")
    busdata.audit(["d/train", "d/test"]).samples[["sample_id", "dataset"]].to_csv(
        "s.csv", header=["sample_id", "part"], index=False
    )
    with pytest.raises(OpenQuestions, match="in common"):
        busdata.leaks("s.csv")
    answer(0 if same else 1)
    assert busdata.leaks("s.csv").clean != same


@pytest.mark.parametrize("form", ["BC{:04}", "H77441{:02}", "UCL-{:03}", "US{:04}", "XYZ_{:03}"])
def test_an_id_in_a_path_equals_the_header_s_whatever_letters_begin_it(put, form):
    put(*(f"d/{form.format(n)}-{k}.png" for n in range(1, 14) for k in (1, 2)))
    put("d/IM.dcm", PatientID=form.format(1))
    assert not busdata.audit("d").questions
    assert frozenset({"IM.dcm", f"{form.format(1)}-1.png", f"{form.format(1)}-2.png"}) in groups()


def test_one_frame_apart_from_its_folder_leaks(put):
    put(*(f"d/train/video1/frame{k}.png" for k in range(9)), "d/test/video1/frame9.png")
    put(*(f"d/test/video2/frame{k}.png" for k in range(9)))
    assert not busdata.leaks("d").clean


def test_a_pattern_for_labels_alone_leaves_the_patients_to_be_found(put):
    put(*(f"d/{kind}/patient_{n}_{kind}.png" for n in (1, 2, 3) for kind in ("IDC", "FA")))
    samples = busdata.ingest("d", pattern="{label}/{}", label={"IDC": "malignant", "FA": "benign"}).samples
    assert samples["label"].notna().all() and len(groups()) == 3 and not busdata.audit().questions


def test_a_pattern_for_labels_alone_is_printed_beside_the_inferred_one(put):
    put("d/benign/P01_1.png", "d/benign/P01_2.png", "d/malignant/P02_1.png")
    output = command("busdata ingest d --pattern '{label}/{}'").output
    assert "--pattern '{label}/{}' --pattern '{patient}_{}'" in " ".join(output.split())


def test_parts_ingested_apart_with_a_pattern_for_labels_are_read_together(put):
    put(*(f"d/train/benign/{n}_1.png" for n in range(1, 14)), *(f"d/test/benign/{n}_2.png" for n in range(1, 14)))
    assert command("busdata ingest d/train d/test --cohort ours --pattern '{label}/{}'").exit_code == 0
    verdict = busdata.leaks("d")
    assert [crossing.routes["test"] for crossing in verdict.crossings] == [{"patient": 13}]


@pytest.mark.parametrize("forms", [("trans_{:03}", "long_{:03}"), ("img{:03}", "img{:03}_aug1")])
@pytest.mark.parametrize(
    ("ingested", "split"),
    [("d/train d/test", "d"), ("d/train d/test", "d/train d/test"), ("d/train", "d/train d/test")],
)
def test_names_that_link_parts_ingested_apart_are_asked_about_once(put, forms, ingested, split):
    for part, form in zip(("train", "test"), forms, strict=True):
        put(*(f"d/{part}/{form.format(n)}.png" for n in (1, 2, 3)))
    assert command(f"busdata ingest {ingested}").exit_code == 0
    with pytest.raises(OpenQuestions) as asked:
        busdata.leaks(split.split())
    for line in asked.value.questions[0].answers[0].command.split(" && "):
        assert command(line).exit_code == 0
    assert busdata.leaks(split.split()).leaking == 6


@pytest.mark.parametrize("options", [{"no_patients": True}, {"pattern": "{patient}_{}"}, {"pattern": "{series}_{}"}])
@pytest.mark.parametrize("number", [0, 1])
def test_ids_that_come_after_the_user_s_word_are_asked_about_once(put, options, number):
    put(*(f"d/{name}" for name in FEW))
    assert not busdata.ingest("d", **options).questions
    put(*(f"d/patient_{n}/{n}{k}_L.png" for n in (20, 21) for k in (1, 2)))
    answer(number)
    assert (frozenset({"201_L.png", "202_L.png"}) in groups()) == (number == 0)


def test_no_patients_overrules_the_ids_that_are_there(put):
    put(*(f"d/P0{n}_{k}.png" for n in (1, 2) for k in (1, 2)))
    assert not busdata.ingest("d", no_patients=True).questions
    put("d/P03_1.png", "d/P03_2.png")
    assert not busdata.audit().questions and not groups()


def test_a_release_shares_its_ids_with_a_dataset_of_its_cohort(put, tmp_path):
    LAYOUTS["bus-bra"].write(tmp_path / "release", [Scan(phantom(900 + n), "benign", str(n)) for n in (1, 2)])
    put("more/a.png")
    write_text("more/t.csv", "image,patient\na.png,1\n")
    busdata.ingest("release")
    busdata.ingest("more", cohort="bus-bra")
    assert any("a.png" in group for group in groups())


@pytest.mark.parametrize("folder", ["P0{}", "441000{}"])
def test_a_folder_binds_despite_a_new_patient_id_for_each_study(put, folder):
    for n, part in enumerate(["train", "test", "train", "test"]):
        put(f"d/{part}/{folder.format((1, 1, 2, 3)[n])}/{n}.dcm", PatientID=f"S9{n}")
    assert set(busdata.leaks("d").crossings[0].routes["test"]) == {"patient"}


def test_a_named_folder_with_several_patient_ids_is_asked_about(put):
    for n, path in enumerate(["train/Abbott", "test/Abbott", "train/Baker", "test/Cole"]):
        put(f"d/{path}/{n}.dcm", PatientID=f"S9{n}")
    with pytest.raises(OpenQuestions):
        busdata.leaks("d")
    answer(0)
    assert not busdata.leaks("d").clean


def test_a_named_folder_is_asked_about_however_many_studies_or_lesions_it_has(put):
    files = [f"{name}/{name[0]}{k}" for name in ("Abbott", "Baker", "Cole", "Diaz") for k in range(8)]
    for n, file in enumerate(files):
        put(f"d/{file}.dcm", PatientID=f"S9{n}")
        put(f"e/{file}.png")
    write_text("e/t.csv", "image,id\n" + "".join(f"{file}.png,{n // 2}\n" for n, file in enumerate(files)))
    for dataset in "de":
        (question,) = busdata.ingest(dataset, manifests=f"{dataset}-manifests").questions
        assert "4 patients: Abbott (8 files)" in question.answers[0].meaning


@pytest.mark.parametrize("counts", [lambda n, k: 2 * n + k, lambda n, k: k + 1], ids=["of all", "of each"])
def test_a_folder_binds_despite_a_column_of_cases(put, counts):
    files = {f"P0{n}/{n}{'ab'[k]}.png": counts(n, k) for n in range(1, 6) for k in (0, 1)}
    put(*(f"d/{name}" for name in files))
    write_text("d/t.csv", "image,case\n" + "".join(f"{name},{case}\n" for name, case in files.items()))
    assert busdata.ingest("d").datasets[0].patients == 5
    assert groups() == {frozenset({f"{n}a.png", f"{n}b.png"}) for n in range(1, 6)}


def test_a_table_that_numbers_patients_otherwise_than_the_paths_joins_no_strangers(put):
    put(*(f"d/P{n}_{k}.png" for n in (1, 2, 3) for k in (1, 2)))
    write_text("d/t.csv", "image,patient\n" + "".join(f"P{n}_1,{n % 3 + 1}\n" for n in (1, 2, 3)))
    busdata.ingest("d")
    assert groups() == {frozenset({f"P{n}_1.png", f"P{n}_2.png"}) for n in (1, 2, 3)}


def test_an_id_of_another_numbering_names_no_stranger(put):
    put(*(f"d/{n}/{n}{k}.png" for n in (1, 2, 3, 4) for k in "ab"))
    write_text("d/t.csv", "image,patient\n1a,2\n2a,3\n3a,4\n")
    busdata.ingest("d", pattern="{patient}/{}")
    assert groups() == {frozenset({f"{n}a.png", f"{n}b.png"}) for n in (1, 2, 3, 4)}
    assert busdata.split("s", ratios="50/25/25")


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("Doe^Jane", "Doe^Jane^M"),
        ("Doe^Jane", "DOE^JANE^^Mrs"),
        ("Müller^Eva", "MULLER^EVA"),
        ("Müller^Eva", "Eva Mueller"),
    ],
)
def test_a_name_is_the_same_without_its_middle_name_title_or_accents(put, first, second):
    for file, name in (("a", first), ("b", second), ("c", first.partition("^")[0] + "^Ann")):
        tags = {"PatientID": file * 3, "PatientName": name, "PatientBirthDate": "19610203"}
        put(f"d/{file}.dcm", SpecificCharacterSet="ISO_IR 192", **tags)
    busdata.ingest("d")
    assert groups() == {frozenset({"a.dcm", "b.dcm"})}


@pytest.mark.parametrize(("headers", "name"), [("name", "Ada Okonkwo"), ("First name,Surname", "Ada,Okonkwo")])
def test_a_table_s_name_and_birth_date_bind_as_a_header_s_do(put, headers, name):
    put("d/a.png", "d/b.png", "d/c.png")
    put("e/e.dcm", PatientID="9", PatientName="Okonkwo^Ada", PatientBirthDate="19610203")
    rows = [f"a.png,1,{name},1961-02-03", f"b.png,2,{name},03/02/1961", f"c.png,3,{name},1975-02-03"]
    write_text("d/t.csv", "\n".join([f"image,MRN,{headers},DOB", *rows]))
    busdata.ingest(["d", "e"])
    assert groups() == {frozenset({"a.png", "b.png", "e.dcm"})}


def test_one_name_and_birth_date_on_every_row_is_a_dummy_unless_it_is_vouched_for(put):
    put(*(f"d/{n}.png" for n in range(5)))
    write_text("d/t.csv", "image,MRN,name,DOB\n" + "".join(f"{n}.png,{n},Jane Doe,1900-01-01\n" for n in range(5)))
    assert "--column patient=PatientName" in messages(busdata.audit("d"), "dummy-id")[0] and not groups()
    busdata.ingest("d", column="patient=PatientName")
    assert len(groups()) == 1


@pytest.mark.parametrize(("number", "bound"), [(0, 10), (1, 7)])
def test_one_id_on_several_patients_folders_is_asked_about(put, number, bound):
    for n in range(10):
        put(f"d/P0{n}/{n}a.dcm", f"d/P0{n}/{n}b.dcm", PatientID="12345" if n < 4 else f"S9{n}")
    busdata.ingest("d")
    answer(number)
    assert len(groups()) == bound


@pytest.mark.parametrize(("number", "bound"), [(0, 0), (1, 1)])
def test_one_patient_on_many_rows_with_nothing_else_is_asked_about(put, number, bound):
    put(*(f"d/{n}.png" for n in range(13)))
    write_text("d/t.csv", "image,patient\n" + "".join(f"{n}.png,1\n" for n in range(13)))
    busdata.ingest("d")
    answer(number)
    assert len(groups()) == bound


def test_one_name_and_birth_date_bind_and_are_not_stored(put, tmp_path):
    put("d/a.dcm", PatientID="1001", PatientName="Okonkwo^Ada^^", PatientBirthDate="19610203")
    put("e/b.dcm", PatientID="2002", PatientName="OKONKWO^ADA", PatientBirthDate="19610203")
    put("e/c.dcm", PatientID="2003", PatientName="Okonkwo^Ada", PatientBirthDate="19750203")
    for name in "fg":
        put(f"e/{name}.dcm", PatientID=name * 3, PatientName="Anonymous", PatientBirthDate="19000101")
    samples = busdata.audit(["d", "e"]).samples
    assert groups() == {frozenset({"a.dcm", "b.dcm"})}
    stored = samples.to_csv().encode() + b"".join(path.read_bytes() for path in tmp_path.glob("manifests/**/*.*"))
    assert b"okonkwo" not in stored.lower() and b"19610203" not in stored


@pytest.mark.parametrize("tag", ["PatientID", "StudyInstanceUID"])
def test_one_id_on_everybody_is_named_and_not_believed(put, tag):
    put(*(f"d/P0{n}/{n}{k}.dcm" for n in range(1, 6) for k in "ab"), **{tag: "1.2345"})
    audit = busdata.audit("d")
    assert f"{tag} '1.2345'" in messages(audit, "dummy-id")[0] and not audit.questions
    assert len(groups()) == 5


@pytest.mark.parametrize("header", ["PatientID", "Case No"])
@pytest.mark.parametrize(("number", "bound"), [(0, 3), (1, 1)])
def test_one_id_on_every_row_of_a_table_is_asked_about(put, header, number, bound):
    files = [f"P0{n}/{n}{k}.png" for n in (1, 2, 3) for k in "ab"]
    put(*(f"d/{name}" for name in files))
    write_text("d/t.csv", f"image,{header}\n" + "".join(f"{name},4471\n" for name in files))
    busdata.ingest("d")
    answer(number)
    assert len(groups()) == bound


def test_a_stray_name_in_two_datasets_is_no_id(put):
    put(*(f"{dataset}/{name}.png" for dataset in "de" for name in ("1", "2", "3", "broken")))
    assert busdata.audit(["d", "e"]).questions == ()


@pytest.mark.parametrize(("number", "bound"), [(0, 0), (1, 1)])
def test_one_id_on_many_files_with_nothing_else_is_asked_about(put, number, bound):
    put(*(f"d/IM{n}.dcm" for n in range(13)), PatientID="4471", StudyInstanceUID="1.2")
    audit = busdata.audit("d")
    assert "4471" in audit.questions[0].answers[0].meaning and "4471" not in audit.findings.to_csv()
    answer(number)
    assert len(groups()) == bound


@pytest.mark.parametrize(
    "dates",
    [("2023-01-11", "2024-03-05"), ("11/01/2023", "5/3/24"), ("20230111", "20240305"), ("11-Jan-23", "5 March 2024")],
)
@pytest.mark.parametrize("kind", ["header", "path"])
def test_a_repeat_visit_gets_the_row_of_its_date(put, dates, kind):
    for date in ("20230111", "20240305", "20250101"):
        if kind == "header":
            put(f"d/{date[3]}.dcm", PatientID="77", StudyDate=date)
        else:
            put(f"d/77/{date}/a.png")
    write_text("d/t.csv", f"MRN,exam date,label\n77,{dates[0]},benign\n77,{dates[1]},malignant\n")
    result = busdata.ingest("d")
    assert result.samples["label"].fillna("none").tolist() == ["benign", "malignant", "none"]
    assert result.samples["patient_id"].nunique() == 1
    assert ["several visits" in one.message for one in result.findings if one.check == "annotation"] == [True]


@pytest.mark.parametrize("header", ["patient", "MRN"])
@pytest.mark.parametrize("folder", ["d/{}", "BUS_UC/Benign/images/{}"])
def test_private_ids_never_leave_but_can_be_joined(put, tmp_path, header, folder):
    root = folder.partition("/")[0]
    put(*(folder.format(f"{n}.png") for n in range(1, 9)))
    write_text("t.csv", f"image,{header}\n" + "".join(f"{n}.png,K55{n // 2}Q\n" for n in range(1, 9)))
    assert busdata.ingest(root, table="t.csv").datasets[0].source == ("folder" if root == "d" else "bus-uc")
    busdata.split("s", ratios="50/25/25")
    for keep_names in (False, True):
        busdata.export("csv", split="s", out=f"out/{keep_names}", keep_names=keep_names)
    left = [path for top in ("out", "manifests") for path in (tmp_path / top).rglob("*") if path.is_file()]
    tables = "".join(pd.read_parquet(path).to_csv() for path in left if path.suffix == ".parquet")
    assert not any(f"K55{n}Q".encode() in path.read_bytes() + tables.encode() for n in range(5) for path in left)
    assert command("busdata patients --out ids.csv").exit_code == 0
    ids, exported = pd.read_csv("ids.csv"), pd.read_csv("out/True/samples.csv")
    joined = exported.merge(ids, left_on=["sample_id", "patient_id"], right_on=["sample_id", "exported_patient_id"])
    assert sorted(joined["patient"]) == [f"K55{n // 2}Q" for n in range(1, 9)]
    assert set(pd.read_csv("out/False/samples.csv")["patient_id"]) == set(ids["exported_patient_id"])
    with pytest.raises(BusdataError, match="exists"):
        busdata.patients(out="t.csv")


@pytest.mark.parametrize("keep_names", [False, True])
@pytest.mark.parametrize("format", ["csv", "folders", "nnunet", "coco", "monai", "croissant"])
def test_an_export_needs_no_answer(put, tmp_path, format, keep_names):
    for name in FEW:
        put(f"d/{name}")
        save(tmp_path / "d/masks" / name, phantom(0).mask > 0)
    busdata.ingest("d", no_patients=True)
    busdata.split("s", ratios="50/25/25")
    busdata.export(format, split="s", out="out", keep_names=keep_names)
    assert busdata.audit("out", manifests="other").questions == ()


@pytest.mark.parametrize("header", ["Fall", "lesion", "编号"])
def test_a_column_of_a_dataset_s_table_that_groups_like_ids_is_asked_about(put, header):
    put(*(f"d/{number}.png" for number in range(8)))
    write_text("d/t.csv", f"image,{header}\n" + "".join(f"{number}.png,{number // 2}\n" for number in range(8)))
    (question,) = busdata.audit("d").questions
    busdata.ingest(**question.answers[0].calls[0])
    assert busdata.audit().groups["split_group"].nunique() == 4

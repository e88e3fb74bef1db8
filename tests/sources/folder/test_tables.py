import pytest

from busdata.errors import BusdataError


@pytest.fixture
def joined(lay_out, read):
    def join(text, names=("images/a.png", "images/b.png", "masks/a.png"), table="labels.csv"):
        return read(lay_out(*names, texts={table: text}))

    return join


def patients(reading):
    return list(reading.column("patient").values())


@pytest.mark.parametrize(
    "header",
    [
        *[f"image,{name}" for name in ("Patient ID", "PATIENT_NO", "subjectId", "MRN", "case_id", "pid", "pt #")],
        *[f"image,{name}" for name in ("id_paciente", "anon_patient_id", "Patient (pseudonym)", "ID", "patient_hash")],
        *[f"{name},patient" for name in ("File Name", "image_id", "ID", "path", "Img_names", "whatever")],
    ],
)
def test_columns_are_known_by_many_names(joined, header):
    assert patients(joined(f"{header}\na.png,007\nb.png,007\n")) == ["007", "007"]


def test_a_flag_about_patients_is_no_patient(joined):
    assert patients(joined("image,patient_id,patient_guessed\na.png,,False\nb.png,,False\n")) == [None, None]


@pytest.mark.parametrize("cell", ["a", "A.PNG", "a.dcm", "images/a", ".\\images\\a.png", "C:\\us\\images\\a.png"])
def test_rows_match_by_path_name_or_stem(joined, cell):
    reading = joined(f"image,patient\n{cell},1\nb.png,2\n")
    assert (patients(reading), reading.findings) == (["1", "2"], [])


def test_rows_match_by_name_after_the_folders_were_renamed(joined):
    assert patients(joined("path,patient\nold/a.png,1\nold/b.png,2\n")) == ["1", "2"]


@pytest.mark.parametrize("table", ["meta/t.CSV", "images/t.tsv", "t.txt"])
def test_tables_are_found_anywhere(joined, table):
    assert patients(joined("image\tpatient\na\t1\nb\t2\n", table=table)) == ["1", "2"]


def test_a_table_may_be_separated_by_spaces(joined):
    assert patients(joined("image  patient\na.png  1\nb.png  2\n", table="list.txt")) == ["1", "2"]


def test_accents_match_in_either_encoding(joined):
    reading = joined("image,patient\ncaf\u00e9.png,Zo\u00e9\nb.png,zoe\u0301\n", ["cafe\u0301.png", "b.png"])
    assert len(set(patients(reading)) - {None}) == 1
    assert reading.findings == []


def test_a_row_for_a_missing_file_does_not_go_to_its_namesake(joined):
    reading = joined("image,patient\ntest/1.png,1\ntest/3.png,1\ntrain/2.png,2\n", ["train/1.png", "train/2.png"])
    assert patients(reading) == [None, "2"]
    assert reading.checks == [("missing-files", None), ("missing-row", "train/1.png")]
    assert "2 rows without a file" in reading.findings[0].message


def test_each_folder_may_have_its_own_table(lay_out, read):
    texts = {"a/t.csv": "image,patient\n1,A\n2,X\n", "b/t.csv": "image,patient\n1,B\n2,C\n"}
    assert patients(read(lay_out("a/1.png", "b/1.png", "b/2.png", texts=texts))) == ["A", "B", "C"]


def test_a_table_of_patients_matches_their_folders(joined):
    reading = joined("patient,label\nP1,M\nP2,B\n", ["P1/1.png", "P1/2.png", "P2/1.png"])
    assert patients(reading) == ["P1", "P1", "P2"]
    assert list(reading.column("label").values()) == ["malignant", "malignant", "benign"]


def test_labels_by_patient_reach_the_images_of_another_table(lay_out, read):
    texts = {"a.csv": "patient,label\n1,benign\n2,malignant\n", "b.csv": "image,patient\n1.png,2\n2.png,1\n"}
    reading = read(lay_out("1.png", "2.png", texts=texts))
    assert (patients(reading), list(reading.column("label").values())) == (["2", "1"], ["malignant", "benign"])


def test_row_numbers_are_not_taken_for_file_names(joined):
    assert patients(joined("id,scan,patient\n1,2.png,B\n2,1.png,A\n", ["1.png", "2.png"])) == ["A", "B"]


@pytest.mark.parametrize("gap", ["", "NA", "n/a", "Unknown", "ANONYMOUS", "-", "#REF!"])
def test_placeholders_link_nothing(joined, gap):
    reading = joined(f"image,patient\na,{gap}\nb,{gap}\n")
    assert (patients(reading), reading.checks) == ([None, None], [("missing-row", "images/a.png")])


def test_numeric_labels_are_kept_but_not_interpreted(joined):
    reading = joined("image,label\na,0\nb,1\n")
    assert [(record.label, record.source_label) for record in reading.records.values()] == [(None, "0"), (None, "1")]
    assert [finding.check for finding in reading.findings] == ["unknown-label"] * 2


def test_series_side_view_and_mask(joined):
    text = "image,patient,series,laterality,view,mask\na.png,A,1,L,AP,x.png & y.png\nb.png,B,1,Right,,\n"
    a, b = joined(text, ["a.png", "b.png", "x.png", "y.png"]).records.values()
    assert (a.series, a.side, a.view, a.masks) == ("A/1", "left", "AP", ("x.png", "y.png"))
    assert (b.series, b.side, b.view, b.masks) == ("B/1", "right", None, ())


def test_a_doubtful_file_with_its_own_row_is_an_image(joined):
    reading = joined("image,patient\na.png,1\na_lesion.png,1\n", ["a.png", "a_lesion.png"])
    assert reading.column("masks") == {"a.png": (), "a_lesion.png": ()}


def test_a_table_about_something_else_is_ignored(joined):
    assert joined("epoch,loss\n1,0.5\n").findings == []


def test_a_given_table_without_patients_does_not_hide_one_with_them(lay_out, read, tmp_path):
    (tmp_path / "given.csv").write_text("image,label\na,benign\n")
    reading = read(lay_out("a.png", texts={"p.csv": "image,patient\na,1\n"}), table=tmp_path / "given.csv")
    assert (reading.records["a.png"].patient, reading.records["a.png"].label) == ("1", "benign")


@pytest.mark.parametrize(
    ("text", "cause"),
    [("image,size\na,1\n", "says nothing about these images"), (None, "Cannot read the table")],
)
def test_a_given_table_must_be_of_use(lay_out, read, tmp_path, text, cause):
    if text:
        (tmp_path / "given.csv").write_text(text)
    with pytest.raises(BusdataError, match=cause):
        read(lay_out("a.png"), table=tmp_path / "given.csv")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("image,patient\n1.png,A\n", "line 2: '1.png' fits 2 files"),
        ("image,patient\n007,A\n007.png,B\n", "'A' in .*line 2 but 'B' in .*line 3"),
        ("image,patient\nz.png,A\n", "has a patient column, but none of its rows"),
        ("image,patient\n", "has a patient column, but none of its rows"),
        ("image,label\nbenign/1.png,malignant\n", "lies in the folder benign"),
        ("image,patient\n7,A\n100,A\n", "leading zeros"),
        ("007.png,A\n100.png,A\n", "has no header"),
        ("image,patient\n007,1.23E+11\n", "rounded the patient"),
        ("image,patient,subject\n007,A,X\n100,B,X\n", "both 'patient' and 'subject'"),
    ],
)
def test_ambiguity_stops_the_reading(joined, text, cause):
    with pytest.raises(BusdataError, match=cause):
        joined(text, ["benign/1.png", "malignant/1.png", "007.png", "100.png"])


def test_a_study_is_a_series_only_where_no_patient_binds_it(joined):
    assert list(joined("image,patient,study\na,1,S1\nb,,S2\n").column("series").values()) == [None, "S2"]

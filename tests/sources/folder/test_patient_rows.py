import numpy as np
import pytest

from busdata.errors import BusdataError
from busdata.phantoms.files import write_dicom
from busdata.sources.record import LESION_FREE

VIEWS = ("P1/LAP.nrrd", "P1/LMED.nrrd", "P1/RAP.nrrd")
MASK = "P1/LAP_mask.nrrd"


@pytest.fixture
def study(lay_out, own):
    return lambda text, names=(*VIEWS, MASK), **options: own(lay_out(*names, texts={"t.csv": text}), "abus", **options)


@pytest.fixture
def export(lay_out):
    def write(text):
        root = lay_out(texts={"t.csv": text})
        for name, patient, view in (("Doe/1", "0012345", "LAP"), ("Doe/2", "0012345", "RAP"), ("Roe/1", "777", "LAP")):
            write_dicom(root / name, np.zeros((2, 4, 6), np.uint8), PatientID=patient, SeriesDescription=view)
        return root

    return write


@pytest.mark.parametrize(
    ("column", "cell"), [("side", "L"), ("breast", "Left breast"), ("view", "LAP"), ("mask", MASK)]
)
def test_a_breast_s_label_reaches_only_its_masked_view(study, column, cell):
    text = f"patient,{column},label\nP1,{cell},M\n"
    assert study(text).values("patient", "side", "view", "label", "shapes") == [
        ("P1", "left", "AP", "malignant", None),
        ("P1", "left", "MED", None, None),
        ("P1", "right", "AP", None, None),
    ]


def test_a_still_without_a_mask_keeps_its_patient_s_label(lay_out, own):
    reading = own(lay_out("P1/a.png", "P1/a_mask.png", "P1/b.png", texts={"t.csv": "patient,label\nP1,M\n"}))
    assert (reading.values("label", "shapes"), reading.findings) == ([("malignant", None)] * 2, [])


def test_views_without_a_mask_are_lesion_free_on_request(study):
    reading = study("patient,side,label\nP1,L,M\n", lesion_free=True)
    assert reading.values("label", "shapes") == [("malignant", None), ("normal", LESION_FREE), ("normal", LESION_FREE)]
    assert reading.findings == []


def test_a_lesion_with_no_mask_in_any_view_is_never_lesion_free(study):
    reading = study("patient,side,label\nP1,L,M\nP1,R,B\n", lesion_free=True)
    assert (reading.values("label", "shapes")[2], reading.checks) == (("benign", None), [("annotation", VIEWS[2])])


def test_a_missing_or_stray_mask_is_never_lesion_free(study):
    reading = study("file,mask\nLAP.nrrd,gone.nrrd\nLMED.nrrd,\nRAP.nrrd,\n", VIEWS, lesion_free=True)
    assert (reading.values("shapes"), reading.checks) == (
        [None, LESION_FREE, LESION_FREE],
        [("missing-files", VIEWS[0])],
    )
    with pytest.raises(BusdataError, match="could call its image healthy"):
        study("file,label\nRAP.nrrd,normal\n", (*VIEWS, "P1/x_mask.nrrd"), lesion_free=True)


def test_slices_without_a_mask_keep_the_label_of_their_series(study):
    names = ("P1/1.png", "P1/2.png", "P1/2_mask.png")
    reading = study("patient,side,label\nP1,L,M\n", names, lesion_free=True)
    assert reading.values("label", "shapes") == [("malignant", LESION_FREE), ("malignant", None)]


@pytest.mark.parametrize(
    ("text", "names"),
    [("patient,label\nP1,M\n", VIEWS), ("patient,side,label\nP1,L,M\n", ("P1/a.nrrd", "P1/b.nrrd"))],
)
def test_a_label_that_may_be_the_other_breast_s_is_withheld(study, text, names):
    reading = study(text, names, lesion_free=True)
    assert set(reading.values("patient", "label", "shapes")) == {("P1", None, None)}
    assert reading.checks == [("annotation", names[0])]


def test_a_column_names_each_mask(study):
    text = "patient,side,view,label,mask\nP1,L,medial,B,drawn\\a.nii.gz & b.seg.nrrd\nP1,R,,M,c.nrrd\n"
    reading = study(text, (*VIEWS, "drawn/a.nii.gz", "drawn/b.seg.nrrd", "drawn/c.nrrd"))
    assert reading.values("label", "masks") == [
        (None, ()),
        ("benign", ("drawn/a.nii.gz", "drawn/b.seg.nrrd")),
        ("malignant", ("drawn/c.nrrd",)),
    ]
    assert reading.findings == []


def test_a_mask_that_fits_two_views_goes_to_neither(study):
    reading = study("patient,side,mask\nP1,L,drawn/c.nrrd\n", (*VIEWS, "drawn/c.nrrd"))
    assert reading.values("masks") == [()] * 3
    assert reading.checks == [("orphan", "drawn/c.nrrd"), ("annotation", VIEWS[0])]


@pytest.mark.parametrize("form", ["{}_{}AP.nrrd", "case_{}/{}.nrrd", "{}/2021/scan 1 {}.nrrd", "all/{}{}.nii.gz"])
def test_the_patient_may_be_in_the_path(study, form):
    names = [form.format(patient, side) for patient in ("007", "008") for side in "LR"]
    reading = study("patient,side,label\n007,R,M\n008,L,B\n", names)
    assert reading.values("patient", "label") == [("007", None), ("007", "malignant"), ("008", "benign"), ("008", None)]


def test_a_file_s_number_is_no_patient(lay_out, own):
    reading = own(lay_out("1/2.png", "3/1.png", "3/IMG_2.png", texts={"t.csv": "patient,label\n1,B\n2,M\n"}))
    assert reading.values("patient") == ["1", None, None]


@pytest.mark.parametrize(
    ("names", "patients"),
    [
        (("P1_LAP.nrrd", "P1_RAP.nrrd", "P2_LAP.nrrd"), ["P1", "P1", "P2"]),
        (("P1/a.nrrd", "P1/b.nrrd", "P2/a.nrrd"), ["P1", "P1", "P2"]),
        (("benign/1.nrrd", "benign/2.nrrd", "malignant/3.nrrd"), [None] * 3),
    ],
)
def test_without_a_table_a_patient_s_views_stay_together(lay_out, own, names, patients):
    assert own(lay_out(*names), "abus").values("patient") == patients


def test_a_hospital_s_ids_are_joined_and_never_shown(export, own):
    reading = own(export("MRN,Patient name,side,label,age\n0012345,Doe,R,M,51\n55555,Poe,L,B,60\n"))
    assert reading.values("patient", "label", "source_label", "private", "columns") == [
        ("0012345", None, None, True, {}),
        ("0012345", "malignant", "M", True, {}),
        ("777", None, None, True, {}),
    ]
    assert [finding.message for finding in reading.findings] == [
        "t.csv has 1 row without a file, such as line 3. Add the files if they are wanted.",
        "Roe/1 has no row in the table. Add one.",
    ]


def test_other_columns_are_kept_on_request_but_no_name(export, own):
    reading = own(export("MRN,Patient name,side,age,size\n0012345,Doe,R,51,\n"), keep_columns=True)
    assert reading.values("columns") == [{}, {"age": "51", "size": None}, {}]


@pytest.mark.parametrize("header", ["patient", "MRN", "Patient name"])
def test_ids_are_private_under_any_header(lay_out, own, header):
    assert own(lay_out("a.png", texts={"t.csv": f"image,{header}\na.png,1\n"})).values("private") == [True]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("MRN,label\n777,B\n12345,M\n", "line 3: the patient fits images only if leading zeros"),
        ("MRN,side,label\n777,1,B\n", "line 2: the side '1' is not understood"),
        ("MRN,left label,right label\n777,B,M\n", "'left label' labels one breast"),
        ("MRN,side,label\n777,L,B\n777,L,M\n", "'B' in .*line 2 but 'M' in .*line 3"),
    ],
)
def test_an_ambiguous_row_stops_the_reading(export, own, text, cause):
    with pytest.raises(BusdataError, match=cause):
        own(export(text))


def test_no_image_without_a_row_is_lesion_free_while_a_row_is_unmatched(export, own):
    reading = own(export("MRN,side,label\n0012345,L,normal\n0012354,R,M\n778,L,M\n"), lesion_free=True)
    assert reading.values("label", "shapes") == [("normal", LESION_FREE), (None, None), (None, None)]
    assert ("annotation", "Doe/2") in reading.checks


def test_a_folder_of_one_patient_is_no_class(lay_out, own):
    reading = own(lay_out("cyst/P1_LAP.nrrd", "cyst/P2_LAP.nrrd", "Roe/P3_LAP.nrrd", "benign/P4_LAP.nrrd"), "abus")
    assert reading.values("source_label") == [None, "benign", "cyst", "cyst"]


@pytest.mark.parametrize("header", ["Name", "Surname", "First name", "DOB", "D.O.B.", "Date of birth", "BirthDate"])
def test_names_and_birth_dates_are_dropped_and_listed(export, own, header):
    reading = own(export(f"MRN,{header},Device name\n0012345,x,GE\n777,y,GE\n"), keep_columns=True)
    assert reading.values("columns") == [{"Device name": "GE"}] * 3
    assert [finding.message.rpartition(": ")[2] for finding in reading.findings] == [f"'{header}'."]

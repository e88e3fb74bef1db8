import pytest

from busdata.errors import BusdataError
from busdata.sources.folder.pattern import Pattern


@pytest.mark.parametrize(
    ("pattern", "path", "fields"),
    [
        ("{}_{patient}_{side}_{view}", "d/x/IMG_4410000_L_AP", {"patient": "4410000", "side": "L", "view": "AP"}),
        ("{}_{patient}_{side}", "d/IMG_0001_4410000_L", {"patient": "4410000", "side": "L"}),
        ("{patient}_{}", "d/P1_LAP_1", {"patient": "P1"}),
        ("{patient}_{side}", "d/Doe_Jane_L", {"patient": "Doe_Jane", "side": "L"}),
        ("{patient}_{number}", "d/patient_007_12", {"patient": "patient_007"}),
        ("{label}/{patient}/{}", "d/train/IDC/Doe, Jane/1", {"label": "IDC", "patient": "Doe, Jane"}),
        ("/{patient}/**", "d/Doe/2023/left/1", {"patient": "Doe"}),
        ("{patient}/{}", "P07/1", {"patient": "P07"}),
        ("{patient}{}", "d/P01a", {"patient": "P01"}),
        ("{patient}{}", "d/12", {"patient": "12"}),
        ("{}{patient}", "d/rot30_001", {"patient": "001"}),
        ("{patient}{number}", "d/O'Neil12", {"patient": "O'Neil"}),
        ("{series} ({series}){}", "d/benign (12)-flipped", {"series": "benign 12"}),
        ("img_{patient}", "d/IMG_7", {"patient": "7"}),
        ("{patient}\\{}", "d/Doe/1", {"patient": "Doe"}),
        ("{{{patient}}} [a+]", "d/{7} [a+]", {"patient": "7"}),
        ("{}", "d/anything", {}),
        ("{patient}_{}", "d/Patient_001_b", {"patient": "Patient_001"}),
        ("{patient}_{}", "d/Case_1", {"patient": "Case"}),
        ("{patient}{number}", "d/Doe", {"patient": "Doe"}),
        ("{patient}{digit}{digit}_{}", "d/P00102_left", {"patient": "P001"}),
        ("P{patient}_{}", "d/Patient_001_b", None),
        ("{patient}_{}", "d/P1_x/stray", None),
        ("img_{patient}", "d/bigimg_7", None),
        ("/{patient}/**", "d/loose", None),
    ],
)
def test_a_pattern_reads_the_end_of_a_path(pattern, path, fields):
    assert Pattern(pattern).read(path) == fields


@pytest.mark.parametrize(
    ("paths", "patients"),
    [
        (["d/Doe/1", "d/loose"], {"d/Doe/1": "Doe"}),
        (["Doe/1", "Doe/2"], {"Doe/1": "Doe", "Doe/2": "Doe"}),
        (["P07/1", "P07/P08/1"], {"P07/1": "P07", "P07/P08/1": "P08"}),
    ],
)
def test_the_dataset_s_own_folder_is_a_patient_only_as_an_id_or_for_want_of_another(paths, patients):
    read = Pattern("{patient}/{}").read_all({path: path for path in paths})
    assert {path: fields["patient"] for path, fields in read.items()} == patients


@pytest.mark.parametrize("pattern", ["{patiente}_{}", "{patient", "patient}", "", "{}_" * 30, "{patient}_*"])
def test_a_malformed_pattern_is_refused(pattern):
    with pytest.raises(BusdataError, match="The pattern"):
        Pattern(pattern)

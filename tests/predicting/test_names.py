import pytest
from hypothesis import given
from hypothesis import strategies as st

from busdata.names import ancestors, fold
from busdata.predicting.names import WantedName, portable, unique_names


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("benign/benign (1)", "benign/benign (1).png"),
        ('12:30/a?"b"', "12_30/a__b_.png"),
        ("aux/Com1", "_aux/_Com1.png"),
        ("dots./../a\\b", "dots_/._/a_b.png"),
        ("/auxiliary", "_/auxiliary.png"),
        ("Predictions.csv/é", "_Predictions.csv/é.png"),
        ("é" * 200, "é" * 115 + ".png"),
    ],
)
def test_names_are_ones_that_windows_allows(path, expected):
    assert portable(path, ".png") == expected


def test_nobody_gets_a_name_in_dispute():
    wanted = {
        WantedName("a", "a.png", ".png"): "a.png.png",
        WantedName("A", "A.jpg", ".png"): "A.jpg.png",
        WantedName("b", "b.jpg", ".png"): "b.png",
        WantedName("clip", "clip.mp4"): "clip.mp4",
        WantedName("clip/00000", "clip/00000.jpg", ".png"): "clip/00000.png",
        WantedName("v", "v", ".nrrd"): "v~1.nrrd",
        WantedName("V", "V", ".nrrd"): "V~2.nrrd",
    }
    assert unique_names(list(wanted)) == list(wanted.values())


@given(st.lists(st.tuples(st.text("aA/:_~1", min_size=1, max_size=4), st.sampled_from(["", ".png"])), max_size=12))
def test_no_two_names_are_one_file_and_none_is_anothers_folder(wanted):
    names = list(map(fold, unique_names([WantedName(path, path, ending) for path, ending in wanted])))
    assert len(set(names)) == len(wanted)
    assert not set(names) & {folder for name in names for folder in ancestors(name)}

import pytest
from hypothesis import given
from hypothesis import strategies as st

from busdata.names import ancestors, fold
from busdata.predicting.names import Wish, grant, portable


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
    wishes = {
        Wish("a", "a.png", ".png"): "a.png.png",
        Wish("A", "A.jpg", ".png"): "A.jpg.png",
        Wish("b", "b.jpg", ".png"): "b.png",
        Wish("clip", "clip.mp4"): "clip.mp4",
        Wish("clip/00000", "clip/00000.jpg", ".png"): "clip/00000.png",
        Wish("v", "v", ".nrrd"): "v~1.nrrd",
        Wish("V", "V", ".nrrd"): "V~2.nrrd",
    }
    assert grant(list(wishes)) == list(wishes.values())


@given(st.lists(st.tuples(st.text("aA/:_~1", min_size=1, max_size=4), st.sampled_from(["", ".png"])), max_size=12))
def test_no_two_names_are_one_file_and_none_is_anothers_folder(wanted):
    names = list(map(fold, grant([Wish(path, path, ending) for path, ending in wanted])))
    assert len(set(names)) == len(wanted)
    assert not set(names) & {folder for name in names for folder in ancestors(name)}

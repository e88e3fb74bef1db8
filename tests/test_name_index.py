import pytest

from busdata.name_index import Lookup, NameIndex

FILES = ["train/1.png", "test/1.png", "a/scan.png", "a/scan.jpg"]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("1", ["train/1.png", "test/1.png"]),
        (r"D:\old\TEST\1.JPG", ["test/1.png"]),
        ("val/1.png", []),
        ("scan.jpg", ["a/scan.jpg"]),
    ],
)
def test_one_path_must_end_with_the_other(name, expected):
    assert Lookup(FILES).find(name) == expected


def test_the_folder_of_the_table_chooses():
    assert Lookup(FILES).find("1.png", "test") == ["test/1.png"]


def test_the_nearest_paths_share_the_longest_ending():
    index = NameIndex((name, at) for at, name in enumerate(FILES))
    assert [index.nearest(name) for name in ("x/test/1", "val/1", "2")] == [(1, [1]), (0, [0, 1]), (0, [])]

import pytest

from busdata import ingest
from busdata.errors import BusdataError
from busdata.sources import recognise
from busdata.sources.tree import Tree


def test_the_axes_agree_with_the_table_of_boxes(drawn, tmp_path):
    samples = ingest(drawn("tdsc-abus")[0] / "Validation", manifests=tmp_path).samples
    volume = samples[samples["case_id"] == "1"]
    cut, first = volume[volume["lesion_pixels"] > 0], volume.iloc[0]
    left, top, right, bottom = zip(*(box for boxes in cut["boxes"] for box in boxes), strict=True)
    ends = {"x": (cut["frame_index"].min(), cut["frame_index"].max())}
    ends |= {"y": (min(top), max(bottom) - 1), "z": (min(left), max(right) - 1)}
    for axis, (low, high) in ends.items():
        assert (float(first[f"c_{axis}"]), float(first[f"len_{axis}"])) == ((low + high) / 2, high - low)
    assert (len(volume), first["height"], first["width"]) == (24, 96, 136)
    assert (first["spacing_row_mm"], first["spacing_col_mm"], first["spacing_slice_mm"]) == (0.073, 0.2, 0.475674)


def test_a_part_without_its_table_takes_no_labels_from_another(release, read):
    root = release("tdsc-abus")
    (root / "Test/labels.csv").unlink()
    reading = read(root)
    assert [path for path, label in reading.column("label").items() if label is None] == [
        "Test/DATA/DATA_003.nrrd",
        "Test/DATA/DATA_007.nrrd",
    ]
    assert reading.checks == [("missing-row", None)]


def test_volumes_that_are_only_named_alike_keep_their_own_spacing(release):
    root = release("tdsc-abus")
    for table in root.rglob("*.csv"):
        table.unlink()
    source, _ = recognise(Tree.scan(root.rename(root.with_name("study"))))
    assert not source.card.published


def test_other_axes_are_refused(release, tmp_path):
    with pytest.raises(BusdataError, match="--axes does not apply"):
        ingest(release("tdsc-abus"), manifests=tmp_path / "m", axes="depth,lateral,sweep")

import shutil

import pandas as pd
import pytest
from PIL import ImageFile

from busdata import BusdataError, ingest
from busdata.phantoms.layouts import LAYOUTS
from busdata.sources.published import PUBLISHED

CARDS = {source.card.id: source.card for source in PUBLISHED}
TRAPS = {
    "bus-uclm": {"repeated-files", "mask-size"},
    "buid": {"repeated-files"},
    "bus-uc": {"repeated-files"},
    "mmotu": {"repeated-files", "unknown-label"},
    "videobus": {"annotation", "mended-boxes"},
}
every_source = pytest.mark.parametrize("source", CARDS)


def doubled(root):
    inner = root.rename(root.with_name("inner"))
    root.mkdir()
    inner.rename(root / root.name)
    return root.parent


WAYS = {
    "parent": lambda root: root.parent,
    "doubled": doubled,
    "zip": lambda root: shutil.make_archive(root.parent.with_name("archive"), "zip", root.parent),
}


@every_source
def test_records_are_the_truth_and_no_pixel_is_decoded(source, drawn, read, monkeypatch):
    root, truths = drawn(source)
    monkeypatch.delattr(ImageFile.ImageFile, "load")
    reading = read(root)
    assert (reading.source.card.id, reading.tree.root) == (source, root)
    assert sorted(reading.records) == sorted(truth.path for truth in truths)
    for truth in truths:
        record = reading.records[truth.path]
        assert (record.label, record.patient, record.series) == (truth.label, truth.patient, truth.series)
        assert (sorted(record.masks), record.spacing) == (sorted(truth.masks), truth.spacing)
        assert [one.part for one in record.official if one.scheme == "release"] == [truth.part] * bool(truth.part)


@every_source
@pytest.mark.parametrize("way", WAYS)
def test_every_way_to_give_it_is_read_alike(source, way, drawn, release, read):
    expected, reading = read(drawn(source)[0]), read(WAYS[way](release(source)))
    assert (reading.source.card.id, reading.records, reading.checks) == (source, expected.records, expected.checks)
    assert read(reading.tree.root, source).records == expected.records


@every_source
def test_a_renamed_folder_is_known_by_what_it_holds(source, release, read):
    root = release(source)
    assert read(root.rename(root.with_name("data"))).source.card.id == source


@every_source
def test_no_image_is_dropped_without_a_word(source, release, read):
    root = release(source)
    (root / "figure.png").touch()
    assert ("orphan", "figure.png") in read(root).checks
    (root.parent / "mine.png").touch()
    with pytest.raises(BusdataError, match=r"such as mine\.png"):
        read(root.parent)


@every_source
def test_the_manifest_is_the_truth(source, drawn, tmp_path):
    root, truths = drawn(source)
    result = ingest(root, manifests=tmp_path)
    checks = {finding.check for finding in result.findings} - {"release-count", "missing-mask"}
    assert checks == TRAPS.get(source, set())
    assert set(result.samples["organ"]) == {CARDS[source].organ}
    for truth in truths:
        rows = result.samples[result.samples["path"] == truth.path]
        pixels = rows["lesion_pixels"].sum(min_count=1)
        if truth.box:
            assert [list(box) for box in rows["boxes"].item()] == [list(truth.box)]
        elif truth.lesion_pixels is None:
            assert (pd.isna(pixels), rows["supervision"].item()) == (True, "none")
        else:
            assert pixels == pytest.approx(truth.lesion_pixels, rel=0.1 if source == "lus" else 0)


def test_every_source_has_a_layout():
    assert set(CARDS) <= set(LAYOUTS)

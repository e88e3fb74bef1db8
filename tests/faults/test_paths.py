"""Links, litter and paths that lead elsewhere. `outside` stands for everything that is not the dataset."""

import json
import os
import re
import resource
import sys
import zipfile
from contextlib import suppress

import openpyxl
import pytest

import busdata
from busdata import BusdataError
from busdata.exports import FORMATS
from busdata.phantoms.files import write_metaimage, write_nrrd
from busdata.sources.table import read_given
from busdata.sources.tree import Tree
from tests.faults.trials import run
from tests.media.folders import VOLUME, edit
from tests.scenes import phantom, save, save_all

FORBIDDEN = re.compile(r'[\x00-\x1f<>:"\\|?*]|[. ]$|^(con|prn|aux|nul|com\d|lpt\d) *(\.|$)', re.IGNORECASE)
APPLE_DOUBLE = b"\0\5\x16\7\0\2\0\0Mac OS X        "


def opened_by(work):
    """Every path that the work opens, whether or not it is refused in the end."""

    def watched():
        paths = set()
        sys.addaudithook(lambda event, arguments: event == "open" and paths.add(str(arguments[0])))
        with suppress(BusdataError):
            work()
        return set(map(os.path.realpath, list(paths)))

    return run(watched).value


@pytest.mark.parametrize(
    ("way", "zipped"), [("sub/../../outside", 0), ("..\\outside", 0), ("{}", 0), ("../outside", 1)]
)
def test_no_path_in_a_dataset_leads_out_of_it(data, workspace, tmp_path, way, zipped):
    outside = save_all(tmp_path / "outside", {"x.png": VOLUME[1], "x_mask.png": VOLUME[1] > 99})
    way = way.format(outside)
    save_all(data, {"a.png": VOLUME[0], "sub/b.png": VOLUME[2]})
    for header in (write_nrrd(data / "v.nhdr", VOLUME), write_metaimage(data / "w.mhd", VOLUME)):
        voxels = header.with_suffix(".raw")
        voxels.rename(outside / voxels.name)
        edit(header, voxels.name.encode(), f"{way}/{voxels.name}".encode())
    (data / "table.csv").write_text(f"image,mask,patient\na.png,{way}/x_mask.png,1\n{way}/x.png,,2\nsub/b.png,,3\n")
    shapes = [{"label": "tumor", "points": [[1, 1], [9, 1], [9, 9]]}]
    (data / "drawn.json").write_text(json.dumps({"imagePath": f"{way}/x.png", "shapes": shapes}))
    if zipped:
        with zipfile.ZipFile(tmp_path / "data.zip", "w") as archive:
            for path in data.rglob("*.*"):
                archive.write(path, path.relative_to(data))
            link = zipfile.ZipInfo("link.png")
            link.external_attr = 0o120777 << 16
            archive.writestr(link, str(outside / "x.png"))
    root, before = tmp_path / ("data.zip" if zipped else "data"), set(tmp_path.rglob("*"))
    opened = opened_by(lambda: busdata.ingest(root, manifests=workspace))
    assert any(path.startswith(str(root)) for path in opened) and (workspace / "samples/data.parquet").exists()
    assert not [path for path in opened if path.startswith(str(outside))]
    assert all(path.is_relative_to(workspace) for path in set(tmp_path.rglob("*")) - before)


def test_litter_loops_and_read_only_data_change_nothing(study):
    sound = study.contents()
    for folder in (study.root / "open", study.root / "ward", *study.manifests.glob("*/"), study.manifests):
        for path in list(filter(lambda path: path.is_file(), folder.iterdir())):
            path.with_name(f"._{path.name}").write_bytes(APPLE_DOUBLE)
    for folder in (study.root / "open", study.root / "ward"):
        save(folder / "__MACOSX/a.png", VOLUME[0])
        for name, target in {"up": "..", "here": ".", "ping": "pong", "pong": "ping"}.items():
            (folder / name).symlink_to(target)
        stamps = {path: path.chmod(0o555) or path.stat() for path in (folder, *folder.glob("*.*"))}
    try:
        assert {one.state for one in study.call("verify").artefacts} == {"current"}
        study.command("export")()
        assert sound.items() <= study.contents().items()
        assert all(path.stat().st_ctime_ns == before.st_ctime_ns for path, before in stamps.items())
    finally:
        for name in ("open", "ward"):
            (study.root / name).chmod(0o755)


def test_folders_that_all_link_to_each_other_are_refused(data, monkeypatch):
    monkeypatch.setattr("busdata.sources.tree._MOST_WAYS", 20)
    for one in range(5):
        save(data / f"{one}/a.png", VOLUME[0])
        for other in range(5):
            (data / f"{one}/to{other}").symlink_to(f"../{other}")
    with pytest.raises(BusdataError, match="Remove the links"):
        Tree.scan(data)


def test_a_looping_link_is_no_place_to_write(study):
    (loop := study.root / "loop").symlink_to("loop")
    with pytest.raises(BusdataError, match="Cannot write"):
        study.call("export", "csv", split="main", out=loop / "out")
    with pytest.raises(BusdataError, match="Cannot write"):
        busdata.ingest(study.root / "later", manifests=loop)


def test_a_split_that_names_a_pipe_is_refused(study):
    os.mkfifo(study.root / "pipe.png")
    (study.root / "s.csv").write_text("image,split\n000.png,train\npipe.png,test\n")
    assert "is no sample" in run(lambda: study.call("leaks", study.root / "s.csv")).value


def test_a_member_that_inflates_without_measure_is_not_read_whole(tmp_path, monkeypatch):
    monkeypatch.setattr("busdata.sources.archive.MOST_INFLATED", 1000)
    with zipfile.ZipFile(tmp_path / "data.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.json", bytes(1001))
    tree = Tree.scan(tmp_path / "data.zip")
    assert tree.read("a.json", 10) == bytes(10)
    with pytest.raises(OSError, match="must be unpacked"):
        tree.read("a.json")


def test_a_stray_cell_in_a_sheets_far_corner_costs_nothing(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["image", "patient"])
    book.active.append(["a", 7])
    book.active["XFD1048576"].number_format = "0.0"
    book.save(tmp_path / "t.xlsx")

    def limited(step):
        step or resource.setrlimit(resource.RLIMIT_CPU, (5, 5))

    (table,) = run(lambda: read_given(tmp_path / "t.xlsx", bool), limited).value
    assert table.rows == ((2, ("a", "7")),)


def test_windows_allows_every_name_that_is_written(data, workspace, tmp_path):
    for seed, name in enumerate(["aux", 'a:b*"', "c. ", "<d>?\\"]):
        save_all(data / "nul", {f"{name}.png": phantom(seed).image, f"{name}_mask.png": phantom(seed).mask})
    busdata.ingest(data, manifests=workspace, name="com1 .x")
    busdata.split("v1? .", manifests=workspace, folds=2)
    busdata.prior("v1? .", manifests=workspace)
    for format in FORMATS:
        busdata.export(format, split="v1? .", manifests=workspace, out=tmp_path / "out" / format)
    written = [*workspace.rglob("*"), *(tmp_path / "out").rglob("*")]
    assert not [path for path in written if FORBIDDEN.search(path.name)]
    assert len({str(path).casefold() for path in written}) == len(written)
    assert [one.state for one in busdata.status(manifests=workspace).artefacts] == ["current"] * 5

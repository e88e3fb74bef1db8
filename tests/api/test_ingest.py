import os
import shutil

import pytest

import busdata
from busdata import BusdataError
from busdata.ingestion import scan
from busdata.sources import tree
from tests.scenes import phantom, save, save_all, save_stack, strangers, video


def test_a_row_says_what_its_files_hold(data, workspace):
    drawn = phantom(0, "malignant")
    save_all(data, {"malignant/é <b>.png": drawn.image, "malignant/é <b>_mask.png": drawn.mask > 0})
    (row,) = busdata.ingest(data, manifests=workspace).samples.to_dict("records")
    assert (row["sample_id"], row["label"], row["supervision"]) == ("data/malignant/é <b>.png", "malignant", "mask")
    assert (row["height"], row["width"], row["lesion_pixels"]) == (200, 260, (drawn.mask > 0).sum())


def test_a_file_of_frames_is_a_series_and_its_fault_excludes_it_whole(data, workspace):
    save_all(data / "images", strangers(12))
    save_stack(data / "images/cine.tif", video(0, 5))
    save_stack(data / "masks/cine.tif", [frame * 0 for frame in video(0, 5)[:4]])
    rows = busdata.ingest(data, manifests=workspace).samples.dropna(subset="series_id")
    assert rows["sample_id"].tolist() == [f"data/images/cine.tif#{n}" for n in range(5)]
    assert rows["frame_index"].tolist() == list(range(5))
    reasons = busdata.split("main", manifests=workspace).rows["reason"].dropna()
    assert len(reasons) == 5 and "masks/cine.tif does not fit" in reasons.iloc[-1]


def test_bad_files_are_findings_and_the_rest_is_read(data, workspace):
    save_all(data, strangers(4))
    (data / "000.png").write_bytes(b"")
    (data / "001.png").write_bytes((data / "001.png").read_bytes()[:9000])
    (data / "gone.png").symlink_to(data / "nowhere")
    result = busdata.ingest(data, manifests=workspace)
    assert [(one.check, one.path) for one in result.findings] == [
        ("unreadable", f"{n}.png") for n in ("000", "001", "gone")
    ]
    assert result.samples["pixel_hash"].notna().tolist() == [False, False, True, True, False]


def test_content_is_decoded_once_whatever_its_name(data, workspace, monkeypatch):
    decoded, open_frames = [], scan.open_frames
    monkeypatch.setattr(scan, "open_frames", lambda *args: decoded.append(args[1]) or open_frames(*args))
    busdata.audit(save_all(data, strangers(3)), manifests=workspace)
    (data / "000.png").rename(data / "renamed.png")
    assert "renamed.png" in busdata.audit(manifests=workspace).samples["path"].tolist()
    assert sorted(decoded) == list(strangers(3))


def test_a_change_is_seen_though_size_and_modification_time_are_kept(data, workspace, monkeypatch):
    monkeypatch.setattr(tree, "_SETTLED_NS", 0)
    path = save(data / "a.bmp", phantom(0).image)
    before, status = busdata.ingest(data, manifests=workspace).samples, path.stat()
    save(path, phantom(1).image)
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert busdata.ingest(data, manifests=workspace).samples["pixel_hash"][0] != before["pixel_hash"][0]


def test_a_name_is_not_reused_for_other_data(tmp_path, workspace):
    busdata.ingest(save_all(tmp_path / "a/scans", strangers(2)), manifests=workspace)
    other = save_all(tmp_path / "b/Scans", strangers(2, start=5))
    with pytest.raises(BusdataError, match="The name scans is taken"):
        busdata.ingest(other, manifests=workspace)
    with pytest.raises(BusdataError, match="only 0 of the 2 files"):
        busdata.ingest(other, manifests=workspace, relocate=True)
    busdata.ingest(other, manifests=workspace, name="more")
    assert [one.name for one in busdata.audit(other, manifests=workspace).datasets] == ["more", "scans"]


def test_a_known_dataset_keeps_its_table(tmp_path, data, workspace):
    (tmp_path / "ids.csv").write_text("image,patient\n000.png,7\n")
    busdata.ingest(save_all(data, strangers(1)), manifests=workspace, table=tmp_path / "ids.csv")
    busdata.audit(data, manifests=workspace)
    assert busdata.patients(manifests=workspace).rows["patient"].tolist() == ["7"]


def test_workspace_and_data_can_move_without_losing_a_split(tmp_path, data, workspace):
    busdata.ingest(save_all(data, strangers(10)), manifests=workspace)
    busdata.split("main", manifests=workspace)
    workspace, moved = shutil.move(workspace, tmp_path / "elsewhere"), shutil.move(data, tmp_path / "moved")
    with pytest.raises(BusdataError, match="--name data --relocate"):
        busdata.leaks("main", manifests=workspace)
    busdata.ingest(moved, manifests=workspace, name="data", relocate=True)
    assert {one.state for one in busdata.status(manifests=workspace).artefacts} == {"current"}


def test_a_folder_used_as_a_workspace_keeps_its_files_and_is_still_read(data, workspace):
    save_all(data / "benign", strangers(2))
    (data / "benign/cache").mkdir()
    (data / "benign/cache/mine.sqlite").write_text("mine")
    busdata.ingest(data, manifests=data / "benign")
    assert len(busdata.ingest(data, manifests=workspace).samples) == 2
    assert (data / "benign/cache/mine.sqlite").read_text() == "mine"
    (data / "report.html").write_text("mine")
    with pytest.raises(BusdataError, match="is not busdata's"):
        busdata.audit(data, manifests=data)


def test_a_named_table_may_lie_beside_a_published_dataset(data, workspace):
    save(data / "Dataset_BUSI_with_GT/benign/benign (1).png", phantom(0).image)
    (data / "ids.csv").write_text("image,patient\nbenign (1).png,7\n")
    busdata.ingest(data, manifests=workspace, table=data / "ids.csv")
    assert busdata.patients(manifests=workspace).rows["patient"].tolist() == ["7"]


def test_a_stray_copy_of_a_table_is_named(data, workspace):
    busdata.ingest(save_all(data, strangers(2)), manifests=workspace)
    shutil.copy(workspace / "samples/data.parquet", workspace / "samples/data copy.parquet")
    with pytest.raises(BusdataError, match=r"data copy\.parquet holds the dataset data"):
        busdata.audit(manifests=workspace)
    verified = busdata.verify(manifests=workspace)
    assert not verified.ok
    assert [one.name for one in verified.artefacts if one.state == "damaged"] == ["data copy"]


@pytest.mark.parametrize(("other", "groups"), [("7.0", 1), ("007", 2), ("7-0", 2)])
def test_a_patient_spelled_in_two_ways_stays_together(data, workspace, other, groups):
    (save_all(data, strangers(2)) / "ids.csv").write_text(f"image,patient\n000.png,7\n001.png,{other}\n")
    assert busdata.audit(data, manifests=workspace).groups["split_group"].nunique() == groups


def test_saturated_lettering_does_not_blank_a_deep_scan(data, workspace):
    deep = phantom(0).image.astype("uint16") * 4
    deep[5:8, 5:20] = 65535
    assert busdata.audit(save_all(data, {"a.png": deep, "b.png": phantom(0).image}), manifests=workspace).redundant == 1


def test_a_workspace_inside_the_dataset_is_not_read_as_data(data):
    busdata.audit(save_all(data, strangers(2)), manifests=data / "manifests")
    assert busdata.audit(data, manifests=data / "manifests").findings.empty

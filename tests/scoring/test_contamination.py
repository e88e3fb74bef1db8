import shutil

import numpy as np
import pandas as pd
import pytest

import busdata
from busdata.errors import BusdataError
from busdata.phantoms.edits import apply_edits
from busdata.phantoms.files import write_nrrd
from busdata.phantoms.sweeps import draw_volume
from busdata.scoring.plan import plan_runs
from busdata.scoring.selection import Choice
from tests.scenes import phantom, save
from tests.scoring.cases import still, write_run, write_stills


@pytest.fixture
def run(study, tmp_path):
    return write_run(tmp_path / "run", study, train=["benign/0", "malignant/2"], val=["benign/1"])


def plan(run, manifests):
    choice = Choice.of(manifests, None, "all", (), None)
    return plan_runs([run], choice)


def exposures(run, manifests):
    rows = plan(run, manifests).rows.fillna({"route": "", "partner": ""})
    return {row.path.rpartition(".")[0]: (row.seen, row.route, row.partner) for row in rows.itertuples()}


def ingest(root, images, patients=None):
    for name, image in images.items():
        save(root / f"{name}.png", image)
        save(root / f"{name}_mask.png", image < 40)
    if patients:
        table = pd.DataFrame({"image": [f"{name}.png" for name in patients], "patient": patients.values()})
        table.to_csv(root / "table.csv", index=False)
    manifests = root.with_name(f"{root.name}-manifests")
    busdata.ingest(root, manifests=manifests, table=root / "table.csv" if patients else None)
    return manifests


def test_its_own_workspace_needs_no_fingerprints(run, study):
    (run.folder / "fingerprints.parquet").unlink()
    found = exposures(run, study)
    assert {name: seen for name, (seen, *_) in found.items() if seen != "unseen"} == {
        **dict.fromkeys(["benign/0", "benign/leak", "malignant/2"], "training"),
        "benign/1": "validation",
    }
    assert found["benign/leak"][1:] == ("copy", "data/benign/0.png")


def test_a_workspace_that_never_held_the_training_data(run, tmp_path):
    random = np.random.default_rng(0)
    images = {
        "same": still("malignant/2")[0],
        "edited": apply_edits(still("benign/0")[0], ["crop", "gamma", "jpeg"], random),
        "turned": apply_edits(still("benign/1")[0], ["mirror"], random),
        "view": phantom(0, frame=1).image,
        "relative": phantom(20).image,
        "stranger": phantom(21).image,
    }
    patients = {name: name for name in images} | {"relative": "edited"}
    found = exposures(run, ingest(tmp_path / "other", images, patients))
    assert found == {
        "same": ("training", "identical", "data/malignant/2.png"),
        "edited": ("training", "copy", "data/benign/0.png"),
        "turned": ("validation", "copy", "data/benign/1.png"),
        "view": ("training", "same-view", "data/benign/0.png"),
        "relative": ("training", "chain", "data/benign/0.png"),
        "stranger": ("unseen", "", ""),
    }


def test_a_new_scan_of_a_training_patient_and_not_a_new_image_under_an_old_name(tmp_path):
    first = ingest(tmp_path / "a" / "clinic", {"x": phantom(1).image, "y": phantom(2).image}, {"x": "P1", "y": "P2"})
    later = ingest(tmp_path / "b" / "clinic", {"x": phantom(3).image, "z": phantom(4).image}, {"x": "P3", "z": "P1"})
    found = exposures(write_run(tmp_path / "run", first, train=["x"], val=["y"]), later)
    assert found == {"x": ("unseen", "", ""), "z": ("training", "patient", "clinic/x.png")}


@pytest.mark.parametrize("by_pattern", [False, True])
def test_a_new_frame_of_a_training_video_is_recognised_under_another_key(tmp_path, by_pattern):
    def ingest_frames(project, names):
        root = tmp_path / project / "clinic"
        for seed, name in names.items():
            save(root / f"{name}.png", phantom(seed).image)
            save(root / f"{name}_mask.png", phantom(seed).mask)
        if not by_pattern:
            (root / "table.csv").write_text("image,video\n" + "".join(f"{one},{one[:2]}\n" for one in names.values()))
        busdata.ingest(root, manifests=root.with_name("manifests"), pattern="{series}_{}" if by_pattern else "{}")
        return root.with_name("manifests")

    first, later = ingest_frames("a", {1: "V1_a", 2: "V2_a"}), ingest_frames("b", {3: "V1_b", 4: "V3_b"})
    run = write_run(tmp_path / "run", first, train=["V1"], val=["V2"])
    assert exposures(run, later) == {"V1_b": ("training", "series", "clinic/V1_a.png"), "V3_b": ("unseen", "", "")}
    (first / "secret.key").unlink()
    assert any("hashed with their workspace's key" in note for note in plan(run, later).notes)


def test_any_slice_of_a_training_volume_is_recognised_as_a_still(tmp_path, data, workspace):
    volume = draw_volume("benign", (12, 160, 200))
    busdata.ingest(write_nrrd(data / "P1_LAP.nrrd", volume.voxels).parent, manifests=workspace)
    run = write_run(tmp_path / "run", workspace, train=["P1"])
    other = ingest(tmp_path / "other", {"slice": volume.voxels[5, 8:, ::-1], "stranger": phantom(7).image})
    assert {name: seen for name, (seen, *_) in exposures(run, other).items()} == {
        "slice": "training",
        "stranger": "unseen",
    }
    assert not any("hashed with their workspace's key" in note for note in plan(run, other).notes)
    (workspace / "secret.key").unlink()
    assert any("hashed with their workspace's key" in note for note in plan(run, other).notes)


@pytest.mark.parametrize("file", ["seen.parquet", "fingerprints.parquet"])
@pytest.mark.parametrize("harm", ["deleted", "flipped"])
def test_a_damaged_record_never_passes_for_having_seen_nothing(run, tmp_path, file, harm):
    busdata.ingest(write_stills(tmp_path / "other", ["benign/leak"]), manifests=tmp_path / "elsewhere")
    content = bytearray((run.folder / file).read_bytes())
    content[len(content) // 2 if file.startswith("finger") else 60] ^= 1
    (run.folder / file).unlink() if harm == "deleted" else (run.folder / file).write_bytes(content)
    with pytest.raises(BusdataError, match=f"{file} is (missing|damaged)"):
        plan(run, tmp_path / "elsewhere")


def test_fingerprints_of_another_revision_are_refused_only_where_they_are_needed(run, study, tmp_path, monkeypatch):
    monkeypatch.setattr("busdata.scoring.run.EDITION", 0)
    shutil.rmtree(study / "cache")
    assert exposures(run, study)["benign/0"][0] == "training"
    with pytest.raises(BusdataError, match="other fingerprints"):
        plan(run, ingest(tmp_path / "other", {"stranger": phantom(7).image}))

import json
import shutil

import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

import busdata
from busdata.cli import app
from busdata.errors import BusdataError
from busdata.phantoms.files import write_nrrd
from busdata.phantoms.sweeps import draw_volume
from busdata.priors.stored import prior_pictures
from busdata.store.folder import Store
from tests.scenes import phantom, save, save_all, strangers


@pytest.fixture
def rows(data, workspace):
    """The split v1 of twelve stills with masks."""
    save_all(data / "images", strangers(12))
    save_all(data / "masks", {f"{seed:03}.png": phantom(seed).mask for seed in range(12)})
    busdata.ingest(data, manifests=workspace)
    return busdata.split("v1", manifests=workspace, ratios="50/25/25").rows


def priors_in(status):
    return {one.name: one.state for one in status.artefacts if one.kind == "prior"}


def test_each_fold_equals_a_count_of_its_training_masks(rows, workspace):
    rows = busdata.split("cv", manifests=workspace, ratios="75/25", folds=3).rows
    result = busdata.prior("cv", manifests=workspace)
    assert result.paths == tuple(workspace / f"priors/cv/{fold}.json" for fold in range(3))
    for fold, path in enumerate(result.paths):
        training = rows.loc[(rows["part"] == "train") & ~rows["fold"].isin([fold]), "sample_id"]
        counts = sum(phantom(int(sample[-7:-4])).mask.astype(int) for sample in training)
        assert np.array_equal(np.load(path.with_suffix(".npy")), counts / counts.max())
    assert busdata.prior("cv", manifests=workspace, fold=1).priors == result.priors[1:2]
    with pytest.raises(BusdataError, match=r"no fold 3\. Choose from 0–2"):
        busdata.prior("cv", manifests=workspace, fold=3)


def test_one_dataset_may_be_named_without_a_list(rows, workspace):
    (prior,) = busdata.prior("v1", manifests=workspace, datasets="data").priors
    assert prior.datasets == ("data",)
    assert priors_in(busdata.status(manifests=workspace)) == {"v1": "current"}


def test_a_cohort_placed_like_the_papers_gives_its_rectangles(data, workspace):
    """Every volume has a slice with a lesion at each end of the rare band, and four in the common one."""
    for number, (height, width) in enumerate([(100, 200), (200, 100), (100, 300), (100, 100)]):
        mask = np.zeros((6, 100, 100), np.uint8)
        mask[0, 8:11, 2:9] = mask[5, 28:32, 90:98] = mask[1:5, 12:25, 22:75] = 1
        mask = mask.repeat(height // 100, 1).repeat(width // 100, 2)
        write_nrrd(data / f"images/case{number}.nrrd", draw_volume("benign", mask.shape, number).voxels)
        write_nrrd(data / f"masks/case{number}.nrrd", mask)
    busdata.ingest(data, manifests=workspace)
    busdata.split("v1", manifests=workspace, ratios="75/25")
    (prior,) = busdata.prior("v1", manifests=workspace).priors
    assert (prior.suspicious.extent, prior.high_probability.extent) == ("0.24×0.96", "0.13×0.53")
    (prior,) = busdata.prior("v1", manifests=workspace, per_volume=True).priors
    assert (prior.lesions, prior.frames, prior.peak, prior.high_probability) == (3, 18, 3, prior.suspicious)


def test_another_test_lesion_changes_no_byte_but_another_training_lesion_makes_it_stale(rows, data, workspace):
    def redraw(part):
        sample = rows.loc[rows["part"] == part, "sample_id"].iloc[0]
        save(data / "masks" / sample[-7:], np.pad(np.ones((20, 20), bool), ((180, 0), (240, 0))))
        assert busdata.split("v1", manifests=workspace, ratios="50/25/25", force=True).rows["part"].equals(rows["part"])

    (path,) = busdata.prior("v1", manifests=workspace).paths
    before = path.read_bytes()
    redraw("test")
    assert priors_in(busdata.status(manifests=workspace)) == {"v1": "current"}
    assert busdata.prior("v1", manifests=workspace).paths[0].read_bytes() == before
    redraw("train")
    assert priors_in(busdata.status(manifests=workspace)) == {"v1": "stale"}
    assert "train rows have changed since" in busdata.audit(manifests=workspace).report.read_text()
    assert busdata.prior("v1", manifests=workspace).priors[0].suspicious.bottom == 1


def test_a_damaged_prior_fails_verify_and_is_made_again_without_a_cache(rows, workspace):
    (path,) = busdata.prior("v1", manifests=workspace).paths
    before = path.read_bytes()
    path.with_suffix(".npy").unlink()
    verified = busdata.verify(manifests=workspace)
    assert (priors_in(verified), verified.ok) == ({"v1": "damaged"}, False)
    assert prior_pictures(Store(workspace), busdata.audit(manifests=workspace).samples, ()) == []
    shutil.rmtree(workspace / "cache")
    busdata.prior("v1", manifests=workspace)
    assert path.read_bytes() == before
    assert {one.state for one in busdata.status(manifests=workspace).artefacts} == {"current"}


def test_priors_of_a_replaced_split_give_way_and_those_of_a_deleted_one_are_stale(rows, workspace):
    busdata.prior("v1", manifests=workspace)
    busdata.split("v1", manifests=workspace, folds=2, force=True)
    busdata.prior("v1", manifests=workspace, fold=1)
    assert priors_in(busdata.status(manifests=workspace)) == {"v1, fold 1": "current"}
    (workspace / "splits/v1.parquet").unlink()
    assert priors_in(busdata.status(manifests=workspace)) == {"v1, fold 1": "stale"}


def test_volumes_beside_stills_need_a_dataset(rows, tmp_path, workspace):
    for number in range(3):
        volume = draw_volume("benign", (8, 96, 136), number)
        write_nrrd(tmp_path / f"sweeps/images/case{number}.nrrd", volume.voxels)
        write_nrrd(tmp_path / f"sweeps/masks/case{number}.nrrd", volume.mask.astype(np.uint8))
    busdata.ingest(tmp_path / "sweeps", manifests=workspace)
    with pytest.raises(BusdataError, match="none of its training images is in the chosen datasets"):
        busdata.prior("v1", manifests=workspace, datasets=["sweeps"])
    busdata.split("v2", manifests=workspace)
    with pytest.raises(BusdataError, match=r"2D scans \(data\) with volumes \(sweeps\)"):
        busdata.prior("v2", manifests=workspace)
    assert busdata.prior("v2", manifests=workspace, datasets=["sweeps"]).priors[0].height == 96
    assert priors_in(busdata.status(manifests=workspace)) == {"v2": "current"}


def test_the_command_prints_the_prior_or_its_json(rows, workspace):
    def run(*words):
        return CliRunner().invoke(app, ["prior", *words, "-m", str(workspace)])

    shown = run("v1", "--sweep", "--test").stdout
    assert "6 training lesions in 6 frames" in shown
    assert "Of 3 val lesions and 3 test lesions" in shown
    (printed,) = json.loads(run("v1", "--threshold", "0.5", "--json").stdout)["priors"]
    assert printed.items() <= json.loads((workspace / "priors/v1.json").read_text()).items()
    assert (printed["threshold"], list(printed["coverage"])) == (0.5, ["val"])
    assert [run(*words).exit_code for words in (["v2"], ["v1", "--fold", "0"], ["v1", "--dataset", "x"])] == [2] * 3


def test_images_without_annotations_give_a_clear_error(data, workspace):
    busdata.ingest(save_all(data, strangers(4)), manifests=workspace)
    busdata.split("v1", manifests=workspace, ratios="50/50")
    with pytest.raises(BusdataError, match="no training image has a mask or a box"):
        busdata.prior("v1", manifests=workspace)
    assert not (workspace / "priors").exists()


def test_real_masks_give_the_brute_force_count(real_data, workspace):
    samples = busdata.ingest(real_data / "lesions-256", manifests=workspace).samples
    rows = busdata.split("v1", manifests=workspace).rows.merge(samples, on="sample_id")
    paths = rows.loc[rows["part"] == "train", "mask_paths"].explode().dropna()
    counts = sum((np.asarray(Image.open(real_data / "lesions-256" / path)) > 0).astype(int) for path in paths)
    (path,) = busdata.prior("v1", manifests=workspace).paths
    assert np.array_equal(np.load(path.with_suffix(".npy")), counts / counts.max())


def test_a_prior_is_stale_once_the_user_excludes_a_sample_of_its_split(rows, workspace):
    busdata.prior("v1", manifests=workspace)
    sample = rows.loc[rows["part"] == "train", "sample_id"].iloc[0]
    (workspace / "decisions.csv").write_text(f"decision,sample\nexclude,{sample}\n")
    assert priors_in(busdata.status(manifests=workspace)) == {"v1": "stale"}
    assert "Stale: The split holds 1 sample that you" in busdata.audit(manifests=workspace).report.read_text()


@pytest.mark.parametrize("by", ["split", "fix"])
def test_the_report_calls_the_prior_of_a_replaced_split_stale(rows, workspace, by):
    report = busdata.prior("v1", manifests=workspace).report
    assert "Stale:" not in report.read_text()
    busdata.split("v1" if by == "split" else "v2", manifests=workspace, force=True)
    if by == "fix":
        busdata.leaks("v2", manifests=workspace, fix="v1", force=True)
    assert "Stale:" in report.read_text() and busdata.verify(manifests=workspace).ok

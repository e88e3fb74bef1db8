import json
import shutil
import subprocess
import sys

import cv2
import numpy as np
import pandas as pd
import pytest
from busdata_trainers.extra import PACKAGES
from PIL import Image
from typer.testing import CliRunner

import busdata
from busdata.cli import app
from busdata.errors import BusdataError
from busdata.phantoms.files import write_dicom_seg, write_dicom_series, write_metaimage, write_nifti, write_nrrd
from busdata.phantoms.layouts import LAYOUTS
from busdata.phantoms.sweeps import draw_volume
from busdata.scoring.evaluation import Evaluation
from tests.scenes import phantom, save
from tests.scoring.cases import TEST, TRAIN, still, summary, values, write_split, write_stills


def write(folder, pattern="{}.png", encode=lambda mask: mask, names=TEST):
    for name in names:
        path, pixels = folder / pattern.format(name, *name.split("/")), encode(still(name)[1])
        if path.suffix == ".npy":
            path.parent.mkdir(parents=True, exist_ok=True)
            np.save(path, pixels)
        else:
            save(path, pixels)
    return folder


def errors(result):
    return int(result.rows[["false_positives", "false_negatives"]].to_numpy().sum())


def two_tone(lesion, background, dtype=np.uint8):
    return lambda mask: np.array([background, lesion], dtype)[mask.astype(int)]


def test_a_leaking_split_is_scored_with_its_leaks_apart(evaluate, masks):
    write(masks, encode=lambda mask: np.roll(mask, 6, 1))
    write(masks, names=["benign/leak"])
    result, truth = evaluate(), still("benign/3")[1]
    dice = {one.seen: values(one)["dice"] for one in result.scores if one.label == "benign" and not one.dataset}
    expected = (truth & np.roll(truth, 6, 1)).sum() / truth.sum()
    assert dice == pytest.approx({"unseen": expected, "training": 1, "any": (1 + expected) / 2})
    assert (result.headline.seen, result.headline.samples, result.routes) == ("unseen", 3, {"training": {"copy": 1}})
    assert pd.read_parquet(result.folder / "samples.parquet")["partner"].dropna().tolist() == ["data/benign/0.png"]
    assert (summary(result)["format_version"], summary(result)["headline"]["samples"]) == (2, 3)
    assert Evaluation.read(result.folder).scores == result.scores
    colours = np.array(Image.open(result.folder / "worst.png"))[30:].astype(int)
    assert (colours[..., 1] - colours[..., 0]).max() > 100 < (colours[..., 0] - colours[..., 1]).max()


@pytest.mark.parametrize(
    ("pattern", "encode"),
    [
        ("{}_mask.bmp", two_tone(1, 0)),
        ("model/masks/{}_PRED.png", two_tone(140, 1)),
        ("{1}/predictions/pred_{2}.png", two_tone(40_000, 900, np.uint16)),
        ("{}.png.tif", two_tone(0.6, 0.4, np.float32)),
        ("{}_logits.npy", lambda mask: two_tone(0.2, -4, np.float32)(mask)[None]),
        ("{}.png", two_tone((253, 231, 36, 255), (68, 1, 84, 255))),  # as matplotlib saves a mask
        ("{}.png", lambda mask: np.kron(mask, np.ones((2, 3), np.uint8))),
    ],
)
def test_masks_as_people_save_them(evaluate, masks, pattern, encode):
    write(masks, pattern, encode, [*TRAIN, *TEST])
    result = evaluate()
    assert (len(result.rows), errors(result)) == (4, 0)


def test_forked_workers_give_the_same_scores_notes_and_errors(evaluate, masks, monkeypatch):
    write(masks, encode=lambda mask: np.kron(np.roll(mask, 6, 1), np.ones((2, 3), np.uint8)))
    threaded = evaluate()
    monkeypatch.setattr("busdata.parallel.WORTH_FORKING", 1)
    forked = evaluate()
    assert forked.rows.equals(threaded.rows) and forked.notes == threaded.notes
    assert any("Stretched to the whole frame: 4" in note for note in forked.notes)
    np.save(masks / "benign/3.npy", np.zeros((2, 8, 8), np.uint8))
    (masks / "benign/3.png").unlink()
    with pytest.raises(BusdataError, match=r"3\.npy cannot be used: it has 2 frames"):
        evaluate()


def test_small_jpeg_masks_in_a_zip_file(evaluate, masks):
    write(masks, "{}.jpg", lambda mask: cv2.resize(mask * np.uint8(255), (128, 128)))
    result = evaluate(predictions=shutil.make_archive(masks, "zip", masks))
    assert values(result.headline)["dice"] > 0.97 and values(result.headline)["false_alarms"] == 0
    assert any("Stretched to the whole frame: 4" in note for note in result.notes)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda masks: (masks / "normal/5.png").unlink(), "no prediction for 1 of 4 samples, such as data/normal/5"),
        (lambda masks: write(masks, "{}_gt.png"), "3.png and benign/3_gt.png .* both fit"),
        (lambda masks: (masks / "benign/3.png").rename(masks / "3.png"), "fits both data/benign/3.png and data/mal"),
        (lambda masks: (masks / "benign/3.png").write_bytes(b""), "3.png cannot be used: the file is empty"),
        (lambda masks: write(masks, encode=lambda mask: mask.T), "turned or transposed"),
        (lambda masks: write(masks, encode=two_tone(2, 1)), "several levels up to 2.*--threshold"),
        (lambda masks: save(masks / "benign/3.png", still("benign/3")[0]), "is the scan itself"),
        (lambda masks: save(masks / "benign/3.png", cv2.applyColorMap(still("benign/3")[0], 2)), "a heat map"),
    ],
)
def test_what_is_missing_or_ambiguous_is_refused(evaluate, masks, study, spoil, message):
    spoil(write(masks))
    with pytest.raises(BusdataError, match=message):
        evaluate()
    assert not (study / "evaluations").exists()


def test_a_threshold_settles_classes(evaluate, masks):
    write(masks, encode=two_tone(2, 1))
    assert errors(evaluate(threshold=1)) == 0


def test_a_prediction_for_a_training_image_never_stands_in_for_its_namesake(evaluate, masks, tmp_path):
    write(masks, names=["benign/3"])
    with pytest.raises(BusdataError, match="such as data/malignant/3"):
        evaluate(split=write_split(tmp_path / "two.csv", train=["benign/3"], test=["malignant/3"]))


def test_each_fold_is_judged_against_the_others(evaluate, masks, tmp_path):
    names = [*TRAIN, *TEST]
    table = pd.DataFrame({"image": [f"{name}.png" for name in names], "fold": [0, 0, 0, 1, 1, 1, 1]})
    table.to_csv(tmp_path / "folds.csv", index=False)
    write(masks, names=names)
    result = evaluate(split=tmp_path / "folds.csv")
    leaked = result.rows["sample_id"][result.rows["seen"] == "training"].tolist()
    assert leaked == ["data/benign/0.png", "data/benign/leak.png"]
    assert (result.part, result.headline.seen, result.headline.samples) == ("val", "validation", 5)


def test_an_unannotated_image_is_counted_and_not_taken_for_healthy(data, masks, workspace):
    write_stills(data / "train", TRAIN)
    save(write_stills(data / "test", ["benign/3"]) / "benign/bare.png", phantom(9).image)
    result = busdata.evaluate(predictions=write(masks, names=["benign/3"]), split=data, manifests=workspace)
    assert (result.left_out, result.headline.samples) == ({"unannotated": 1}, 1)
    assert "false_alarms" not in result.headline.metrics


def test_it_replaces_only_its_own_output(evaluate, masks, tmp_path):
    write(masks, encode=lambda mask: ~mask)
    folder = evaluate().folder
    (folder / "notes.txt").write_text("mine")
    (folder / "summary.json").write_text("{")
    with pytest.raises(BusdataError, match="damaged"):
        Evaluation.read(folder)
    assert (folder / "false-alarms.png").exists()
    write(masks)
    assert errors(Evaluation.read(evaluate().folder)) == 0
    assert (folder / "notes.txt").exists() and not (folder / "false-alarms.png").exists()
    with pytest.raises(BusdataError, match="holds files that are no evaluation"):
        evaluate(out=masks)


def test_it_needs_no_train_extra(stills, study, masks):
    script = "import sys, busdata; _, p, s, m = sys.argv; e = busdata.evaluate(predictions=p, split=s, manifests=m)"
    script += "; print(busdata.compare([e.folder, e.folder]).samples, *sys.modules)"
    command = [sys.executable, "-c", script, write(masks), stills / "split.csv", study]
    compared, *imported = subprocess.run(command, capture_output=True, check=True, text=True).stdout.split()
    assert compared == "3" and set(imported).isdisjoint(PACKAGES)


def test_the_command_says_what_leaked(stills, study, masks):
    arguments = ["evaluate", "--predictions", write(masks), "--split", stills / "split.csv", "-m", study]
    printed = CliRunner().invoke(app, list(map(str, arguments))).output
    assert "Seen in training (leaked): 1 sample (1 by copy)" in printed and "Unseen: 3 samples" in printed


@pytest.fixture(scope="module")
def volumes(tmp_path_factory):
    """Three volumes whose slices run along their files' second axis, one in each part. Gives the test one's name."""
    folder = tmp_path_factory.mktemp("volumes")
    for seed in range(3):
        volume = draw_volume("benign", (8, 64, 80), seed)
        write_nrrd(folder / "data" / f"P{seed}.nrrd", volume.voxels.swapaxes(0, 1))
        write_nrrd(folder / "data" / f"P{seed}_mask.nrrd", volume.mask.swapaxes(0, 1).astype(np.uint8))
    busdata.ingest(folder / "data", manifests=folder / "manifests", axes="lateral,sweep,depth")
    rows = busdata.split("main", manifests=folder / "manifests", ratios="34/33/33").rows
    return folder / "manifests", int(rows["sample_id"][rows["part"] == "test"].iloc[0][len("data/P")])


@pytest.mark.parametrize("form", ["nifti", "probabilities", "frames", "slices", "nnunet"])
def test_volumes(volumes, masks, tmp_path, form):
    manifests, seed = volumes
    truth = draw_volume("benign", (8, 64, 80), seed).mask
    if form == "nifti":
        write_nifti(masks / f"P{seed}_seg.nii.gz", truth.swapaxes(0, 1).astype(np.uint8))
    elif form == "probabilities":
        write_metaimage(masks / f"P{seed}.mha", two_tone(0.7, 0.1, np.float32)(truth.swapaxes(0, 1)))
    elif form == "nnunet":
        masks = busdata.export("nnunet", split="main", out=tmp_path / "out", manifests=manifests).path / "labelsTs"
    else:
        for at, frame in enumerate(truth):
            save(masks / (f"P{seed}/{at:05}.png" if form == "frames" else f"P{seed}_slice_{at}.png"), frame)
    result = busdata.evaluate(predictions=masks, split="main", manifests=manifests)
    assert (len(result.rows), errors(result), values(result.headline)["dice_volume"]) == (8, 0, 1)
    assert "hd95_mm" in result.headline.metrics and "hd95_px" not in result.headline.metrics


def test_a_volume_that_lacks_a_slice_is_refused(volumes, masks):
    write_nrrd(masks / f"P{volumes[1]}.nrrd", np.zeros((64, 7, 80), np.uint8))
    with pytest.raises(BusdataError, match="80×7×64"):
        busdata.evaluate(predictions=masks, split="main", manifests=volumes[0])


def test_the_names_of_exported_stills(study, tmp_path):
    busdata.split("main", manifests=study, ratios="50/25/25")
    folder = busdata.export("folders", split="main", out=tmp_path / "out", manifests=study).path
    result = busdata.evaluate(predictions=folder / "test" / "masks", split="main", manifests=study)
    assert len(result.rows) and errors(result) == 0


def test_a_hospitals_dicom_slices_by_their_export_names_and_by_their_folder(data, workspace, masks, tmp_path):
    for seed in range(2):
        volume = draw_volume("benign", (6, 64, 80), seed)
        slices = write_dicom_series(data / f"P{seed}", volume.voxels, PatientID=f"{seed}")
        write_dicom_seg(data / f"P{seed}_seg.dcm", {"lesion": volume.mask}, slices, PatientID=f"{seed}")
        write_nrrd(masks / f"P{seed}_pred.nrrd", volume.mask.astype(np.uint8))
    busdata.ingest(data, manifests=workspace)
    busdata.split("main", manifests=workspace, ratios="50/0/50")
    exported = busdata.export("folders", split="main", out=tmp_path / "out", manifests=workspace)
    assert exported.renamed
    for folder in (exported.path / "test" / "masks", masks):
        result = busdata.evaluate(predictions=folder, split="main", manifests=workspace)
        assert (len(result.rows), errors(result), result.headline.volumes) == (6, 0, 1)


def test_boxes_are_not_scored_as_masks(data, workspace, masks):
    write_stills(data, ["benign/0", "benign/3"])
    save(data / "boxed.png", phantom(9).image)
    image = {"id": 1, "file_name": "boxed.png", "width": 260, "height": 200}
    boxes = [{"id": 1, "image_id": 1, "category_id": 1, "bbox": [9, 9, 30, 30]}]
    coco = {"images": [image], "annotations": boxes, "categories": [{"id": 1, "name": "lesion"}]}
    (data / "annotations.json").write_text(json.dumps(coco))
    busdata.ingest(data, manifests=workspace)
    split = write_split(data.with_name("split.csv"), train=["benign/0"], test=["benign/3", "boxed"])
    result = busdata.evaluate(predictions=write(masks, names=["benign/3"]), split=split, manifests=workspace)
    assert (result.left_out, len(result.rows)) == ({"box-only": 1}, 1)


def test_each_sample_of_an_official_cross_validation_is_judged_in_the_round_that_tests_it(data, workspace):
    LAYOUTS["bus-bra"](data, 18)
    busdata.ingest(data, manifests=workspace, name="bra")
    options = {"predictions": data / "Masks", "split": "official", "manifests": workspace}
    with pytest.raises(BusdataError, match="Choose --round from bra/"):
        busdata.evaluate(**options)
    result = busdata.evaluate(**options, round="bra/5-fold")
    assert (result.headline.samples, errors(result), result.routes) == (18, 0, {})

"""Frames with too little texture to be compared, as the audit, splits, verdicts and exports meet them."""

import json

import nibabel
import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import busdata
from busdata import BusdataError
from busdata.cli import app
from busdata.phantoms.files import write_nrrd
from tests.scenes import messages, phantom, save_all, sliver, strangers, video

FAINT = "data/faint.png"


def run(workspace, *words):
    result = CliRunner().invoke(app, [*map(str, words), "-m", str(workspace)])
    return result.exit_code, " ".join(result.output.split())


def keep(workspace, *names):
    (workspace / "decisions.csv").write_text("\n".join(["decision,sample", *(f"keep,{name}" for name in names)]))


@pytest.fixture
def theirs(data, workspace, tmp_path):
    """Somebody's split of eight strangers, with the faint frame in its test part."""
    busdata.ingest(save_all(data, strangers(8) | {"faint.png": sliver(0)}), manifests=workspace, no_patients=True)
    rows = [f"{at:03}.png,{'train' if at < 6 else 'test'}" for at in range(8)]
    (tmp_path / "theirs.csv").write_text("\n".join(["image,split", *rows, "faint.png,test"]))
    return tmp_path / "theirs.csv"


@pytest.mark.parametrize("method", ["default", "phash"])
def test_it_is_an_error_of_any_audit(theirs, workspace, method):
    audit = busdata.audit(manifests=workspace, method=method)
    assert audit.finding_counts == {"uncompared": 1} and audit.fails("error")
    assert messages(audit, "uncompared")[0].startswith("faint.png has too little tissue texture")
    assert "1 image had too little tissue texture" in audit.report.read_text("utf-8")


def test_a_mask_among_the_images_is_not_also_called_uncompared(data, workspace):
    audit = busdata.audit(save_all(data, strangers(2) | {"drawing.png": phantom(0).mask > 0}), manifests=workspace)
    assert audit.finding_counts == {"mask-as-image": 1}


def test_our_split_leaves_it_out_and_counts_it(theirs, workspace):
    assert busdata.split("main", manifests=workspace).exclusions == {"that cannot be compared": 1}
    assert "Excluded: 1 image that cannot be compared." in run(workspace, "split", "main")[1]
    assert busdata.leaks("main", manifests=workspace).clean


def test_somebodys_split_that_holds_it_is_not_clean(theirs, workspace):
    verdict = busdata.leaks(theirs, manifests=workspace)
    assert (verdict.clean, verdict.leaking, verdict.uncompared, verdict.blind) == (False, 0, (FAINT,), (FAINT,))
    page = verdict.page.read_text("utf-8")
    assert "cannot be called clean" in page and f"<b>{FAINT}</b>" in page
    code, said = run(workspace, "leaks", theirs)
    assert code == 1 and "no leak is proven, but 1 image could not be compared" in said and FAINT in said
    assert json.loads(run(workspace, "leaks", theirs, "--json")[1])["blind"] == [FAINT]


def test_only_the_rounds_that_hold_it_are_not_clean(theirs, workspace):
    theirs.write_text("image,fold0,fold1\n000.png,train,val\n001.png,val,train\nfaint.png,train,excluded\n")
    verdict = busdata.leaks(theirs, manifests=workspace)
    assert [one.clean for one in verdict.rounds] == [False, True] and verdict.blind == (FAINT,)
    assert "no leak is proven" in run(workspace, "leaks", theirs)[1].partition("fold1")[0]


def test_a_fix_takes_it_even_out_of_the_test_part(theirs, workspace):
    fix = busdata.leaks(theirs, manifests=workspace, fix="fixed").fix
    assert (fix.parts, fix.uncompared, fix.faulty, fix.withdrawn) == ({"train": 6, "test": 2}, 1, 0, 0)
    assert busdata.leaks("fixed", manifests=workspace).clean
    theirs.write_text("image,split\n000.png,train\nfaint.png,test\n")
    with pytest.raises(BusdataError, match="No image that is left in the test part can be compared"):
        busdata.leaks(theirs, manifests=workspace, fix="other")


def test_the_user_may_keep_it_and_the_verdict_still_counts_it(theirs, workspace):
    keep(workspace, FAINT)
    assert busdata.split("main", manifests=workspace).exclusions == {}
    verdict = busdata.leaks(theirs, manifests=workspace)
    assert (verdict.clean, verdict.uncompared, verdict.blind) == (True, (FAINT,), ())
    assert "Not compared, but kept by you or in a series that was: 1 image." in verdict.cautions


def test_a_stored_split_that_holds_it_is_refused_until_it_is_left_out(theirs, workspace, tmp_path):
    keep(workspace, FAINT)
    old = busdata.split("old", manifests=workspace)
    keep(workspace)
    assert [one.state for one in busdata.status(manifests=workspace).artefacts if one.kind == "split"] == ["stale"]
    with pytest.raises(BusdataError, match=r"cannot be compared, such as data/faint.png.* --extend old"):
        busdata.export("csv", split="old", manifests=workspace, out=tmp_path / "out")
    with pytest.raises(BusdataError, match=r"Impossible to compare: 1 image of data \(faint.png\)"):
        busdata.split("again", manifests=workspace, from_file=old.path)
    assert busdata.split("new", manifests=workspace, extend="old").exclusions == {"that cannot be compared": 1}
    assert busdata.leaks("new", manifests=workspace).clean


@pytest.fixture
def volumes(data, workspace):
    """a begins with two faint slices, b has none, and c has little else."""
    data.mkdir(exist_ok=True)
    faint = [sliver(seed)[:160, :200] for seed in range(6)]
    slices = {"a": faint[:2] + video(0, 4), "b": video(1, 6), "c": faint[2:] + video(2, 2)}
    for name, frames in slices.items():
        write_nrrd(data / f"{name}.nrrd", np.array(frames), (0.5, 0.1, 0.1))
    busdata.ingest(data, manifests=workspace, no_patients=True)
    return slices


def test_a_series_vouches_for_its_frames_only_if_most_are_compared(volumes, workspace, tmp_path):
    assert busdata.audit(manifests=workspace).finding_counts == {"uncompared": 4, "uncompared-frame": 2}
    theirs = tmp_path / "theirs.csv"
    theirs.write_text("image,split\na.nrrd,train\nb.nrrd,test\n")
    verdict = busdata.leaks(theirs, manifests=workspace)
    assert verdict.clean and verdict.uncompared == ("data/a.nrrd#0", "data/a.nrrd#1")
    theirs.write_text("image,split\nc.nrrd,train\nb.nrrd,test\n")
    assert len(busdata.leaks(theirs, manifests=workspace).blind) == 4


def test_an_export_keeps_such_slices_only_in_a_volume_that_vouches_for_them(volumes, workspace, tmp_path):
    made = busdata.split("main", manifests=workspace, ratios="50/50")
    assert made.exclusions == {"that cannot be compared": 4, "that cannot be compared, in series that can": 2}
    result = busdata.export("csv", split="main", manifests=workspace, out=tmp_path / "out", keep_names=True)
    assert result.left_out == {"excluded by the split: image that cannot be compared": 4}
    row = pd.read_csv(result.path / "samples.csv").set_index("sample_id").loc["data/a.nrrd"]
    assert row["part"] in ("train", "test")
    assert np.asarray(nibabel.load(result.path / row["image"]).dataobj).sum() == np.sum(volumes["a"])
    assert "too little texture to be compared: 2 slices" in (result.path / "README.md").read_text("utf-8")

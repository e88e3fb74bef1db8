import shutil

import numpy as np
import pandas as pd
import pytest

import busdata
from busdata import BusdataError
from busdata.phantoms.demo import draw_demo
from busdata.phantoms.edits import apply_edits
from tests.scenes import linked, phantom, save, save_all, strangers

TABLES = ("pairs.parquet", "groups.parquet", "findings.parquet", "report.html")


def contents(workspace):
    return [(workspace / name).read_bytes() for name in TABLES]


def copies(seeds):
    return {
        f"copy{seed}.png": apply_edits(phantom(seed).image, ["crop"], np.random.default_rng(seed)) for seed in seeds
    }


def test_the_demo_has_exactly_its_planted_pairs_and_faults(data, workspace):
    demo = draw_demo(data, 3)
    for name, path in demo.datasets.items():
        busdata.ingest(path, manifests=workspace, name=name)
    audit = busdata.audit(manifests=workspace)
    assert {(a, b) for a, b in audit.pairs[["a", "b"]].to_numpy()} == {
        tuple(sorted((one.a, one.b))) for one in demo.pairs
    }
    faults = audit.findings[audit.findings["check"] != "duplicate"]
    assert sorted(zip(faults["check"], faults["dataset"], strict=True)) == sorted(
        (one.check, one.dataset) for one in demo.faults
    )


def test_an_incremental_audit_is_a_fresh_one(tmp_path, data, workspace):
    busdata.audit(save_all(data, strangers(20) | copies([1, 2])), manifests=workspace)
    (save_all(data, strangers(5, start=20) | copies([3, 22])) / "002.png").unlink()
    assert len(linked(busdata.audit(manifests=workspace))) == 3
    busdata.audit(data, manifests=tmp_path / "fresh")
    assert contents(workspace) == contents(tmp_path / "fresh")


def test_names_do_not_change_what_is_found(tmp_path):
    images = list((strangers(20) | copies(range(6))).values())
    scores = []
    for name, order in {"up": images, "down": images[::-1]}.items():
        save_all(tmp_path / name, {f"scan{n}.png": image for n, image in enumerate(order)})
        scores.append(sorted(busdata.audit(tmp_path / name, manifests=tmp_path / f"m-{name}").pairs["score"]))
    assert scores[0] == scores[1] and len(scores[0]) == 6


def test_a_second_audit_rewrites_nothing_even_without_a_cache(data, workspace):
    busdata.audit(save_all(data, strangers(4) | copies([1])), manifests=workspace)
    before = [(workspace / name).stat().st_ino for name in TABLES]
    shutil.rmtree(workspace / "cache")
    assert busdata.audit(data, manifests=workspace).duplicate_groups == 1
    assert [(workspace / name).stat().st_ino for name in TABLES] == before


def test_a_new_orphan_alone_makes_the_audit_stale(data, workspace):
    busdata.audit(save_all(data, {"a.png": phantom(0).image, "a_mask.png": phantom(0).mask > 0}), manifests=workspace)
    save(data / "b_mask.png", phantom(1).mask > 0)
    assert busdata.audit(manifests=workspace).finding_counts == {"orphan": 1}


@pytest.mark.parametrize("name", TABLES)
def test_audit_rebuilds_a_damaged_result(data, workspace, name):
    busdata.audit(save_all(data, strangers(4) | copies([1])), manifests=workspace)
    before = contents(workspace)
    (workspace / name).write_bytes(b"junk")
    assert not busdata.verify(manifests=workspace).ok
    busdata.audit(manifests=workspace)
    assert contents(workspace) == before and busdata.verify(manifests=workspace).ok


def test_tables_of_two_runs_are_not_mixed(data, workspace):
    busdata.audit(save_all(data, strangers(4)), manifests=workspace)
    old_groups = (workspace / "groups.parquet").read_bytes()
    busdata.audit(save_all(data, copies([1])), manifests=workspace)
    (workspace / "groups.parquet").write_bytes(old_groups)
    assert busdata.audit(manifests=workspace).duplicate_groups == 1
    assert len(pd.read_parquet(workspace / "groups.parquet")) == 5


def test_a_wrong_path_leaves_no_workspace(data, workspace):
    with pytest.raises(BusdataError, match="does not exist"):
        busdata.audit(data, manifests=workspace)
    assert not workspace.exists()


def test_a_split_that_holds_an_excluded_sample_is_not_exported(tmp_path, data, workspace):
    busdata.ingest(save_all(data, strangers(10)), manifests=workspace)
    busdata.split("main", manifests=workspace)
    (workspace / "decisions.csv").write_text("decision,sample\nexclude,data/003.png\n")
    with pytest.raises(BusdataError, match=r"excluded, such as data/003\.png"):
        busdata.export("csv", split="main", out=tmp_path / "out", manifests=workspace)


def test_a_list_of_unknown_name_is_not_passed_over(tmp_path, data, workspace):
    busdata.ingest(save_all(data, strangers(3)), manifests=workspace)
    (lists := tmp_path / "lists").mkdir()
    for name, text in {"train": "000.png\n", "val": "001.png\n", "all": "000.png\n001.png\n", "notes": "Hello"}.items():
        (lists / f"{name}.txt").write_text(text)
    assert busdata.leaks(lists, manifests=workspace).clean
    (lists / "unseen.txt").write_text("002.png\n")
    with pytest.raises(BusdataError, match=r"unseen\.txt may list images"):
        busdata.leaks(lists, manifests=workspace)

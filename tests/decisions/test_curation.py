"""Decisions as an audit, a split and the status meet them."""

import pandas as pd
import pytest

import busdata
from busdata import BusdataError
from tests.scenes import linked, messages, phantom, save

A, A2, B, B2, C, D = (
    f"data/{name}.png" for name in ("benign/a", "malignant/a2", "benign/b", "benign/b2", "benign/c", "benign/d")
)
TWINS = ("benign/b.png", "benign/b2.png")
pytestmark = pytest.mark.usefixtures("audited")


def states(workspace):
    return {one.kind: one.state for one in busdata.status(manifests=workspace).artefacts}


def labels(samples):
    return samples.set_index("sample_id")["label"]


def test_a_rejected_pair_stays_marked_and_a_confirmed_one_binds(decide, workspace):
    audit = decide(f"reject,{A2},{A},,", f"confirm,{D},{C},,")
    assert linked(audit) == {TWINS, ("benign/c.png", "benign/d.png")}
    assert audit.rejected[["a", "b"]].to_numpy().tolist() == [[A, A2]]
    stored = pd.read_parquet(workspace / "pairs.parquet").fillna({"decision": ""})
    assert stored[["a", "kind", "decision"]].to_numpy().tolist() == [
        [A, "copy", "rejected"],
        [B, "identical", ""],
        [C, "same-view", "confirmed"],
    ]
    assert audit.finding_counts == {"duplicate": 2} and audit.redundant == 1


def test_a_relabel_reaches_splits_and_status_but_not_the_samples_table(decide, workspace):
    busdata.split("old", manifests=workspace, ratios="50/50")
    audit = decide(f"relabel,{A2},,benign,", f"relabel,{C},,unknown,")
    assert "label-conflict" not in audit.finding_counts and audit.datasets[0].labels == {"benign": 5}
    assert labels(audit.samples)[A2] == "benign" and pd.isna(labels(audit.samples)[C])
    assert labels(pd.read_parquet(workspace / "samples" / "data.parquet"))[A2] == "malignant"
    assert states(workspace) == {"dataset": "current", "audit": "current", "split": "stale"}
    busdata.split("old", manifests=workspace, ratios="50/50", force=True)
    assert set(states(workspace).values()) == {"current"}


def test_an_exclusion_is_a_splits_reason_and_ends_a_conflict(decide, workspace):
    assert "label-conflict" not in decide(f"exclude,{A2},,,wrong folder", f"keep,{A},,,").finding_counts
    rows = busdata.split("main", manifests=workspace, ratios="50/50").rows
    assert rows.loc[rows["part"] == "excluded", "reason"].tolist() == [
        f"{A2} is excluded in decisions.csv: wrong folder."
    ]


def test_a_change_to_the_file_makes_the_audit_stale(decide, workspace):
    decide(f"reject,{A},{A2},,")
    file = workspace / "decisions.csv"
    written = file.stat().st_ino
    assert len(busdata.audit(manifests=workspace).rejected) == 1 and file.stat().st_ino == written
    file.write_text("decision,sample\nspare,x\n")
    assert states(workspace)["audit"] == "damaged"
    file.unlink()
    assert states(workspace)["audit"] == "stale"
    assert busdata.audit(manifests=workspace).rejected.empty


def test_decisions_follow_renamed_files_and_datasets(decide, data, workspace):
    decide(f"reject,{A},{A2},,", f"exclude,{B2},,,", f"relabel,{C},,normal,")
    (data / "benign/c.png").rename(data / "benign/e.png")
    (workspace / "samples" / "data.parquet").unlink()
    audit = busdata.audit(data.rename(data.with_name("moved")), manifests=workspace)
    assert linked(audit) == {TWINS} and labels(audit.samples)["moved/benign/e.png"] == "normal"
    assert messages(audit, "excluded") == ["moved/benign/b2.png is excluded in decisions.csv."]
    assert messages(audit, "renamed-decision")[0].startswith("3 decisions in decisions.csv followed")


def test_on_new_pixels_only_the_cautious_decisions_hold(decide, data, workspace):
    decide(f"reject,{A},{A2},,", f"relabel,{A},,normal,", f"exclude,{A},,,", f"confirm,{A},{D},,")
    save(data / "benign/a.png", phantom(0).image[2:])
    audit = busdata.audit(manifests=workspace)
    assert audit.decisions["applies"].tolist() == [False, False, True, True]
    assert audit.rejected.empty and ("benign/a.png", "malignant/a2.png") in linked(audit)
    assert labels(audit.samples)[A] == "benign"
    assert audit.finding_counts["changed-decision"] == 4
    assert f"line 2 (reject): The pixels of {A} have changed" in messages(audit, "changed-decision")[0]


def test_a_rejection_covers_an_identical_twin(decide, data):
    save(data / "benign/a3.png", phantom(0).image)
    audit = decide(f"reject,{A},{A2},,")
    assert len(audit.rejected) == 2 and linked(audit) == {TWINS, ("benign/a.png", "benign/a3.png")}


def test_decisions_without_effect_are_findings(decide):
    audit = decide(
        "exclude,data/x.png,,,", f"reject,{B},{D},,", f"reject,{A},{A2},,", *(f"confirm,{C},{x},," for x in (A, A2))
    )
    gone, undetected = messages(audit, "unmatched-decision")[::-1]
    assert "line 2 (exclude): There is no sample or series data/x.png" in gone
    assert "line 3 rejects" in undetected and "no such pair is detected" in undetected
    assert "line 4 rejects" in messages(audit, "still-linked")[0]


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ([f"reject,{B},{B2},,"], "line 2 rejects .* identical pixels"),
        ([f"confirm,{A},{A},,"], "line 2 pairs .* with itself"),
        ([f"confirm,{B},{C},,", f"reject,{C},{B2},,"], r"line 3 \(reject .* contradicts line 2 \(confirm"),
        ([f"relabel,{A},,normal,", f"relabel,{A},,benign,"], r"line 3 \(.* as benign\) contradicts line 2"),
    ],
)
def test_impossible_decisions_are_refused(decide, lines, message):
    with pytest.raises(BusdataError, match=message):
        decide(*lines)

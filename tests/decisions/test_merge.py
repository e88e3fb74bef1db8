"""The decision that two patients are one person."""

import pandas as pd
import pytest

import busdata
from busdata.errors import BusdataError, LeakingSplit
from tests.scenes import messages, phantom, save, save_all, save_stack, video
from tests.scoring.cases import write_run

A, B, C, D, E, F = (f"data/patient_0{number}/{name}.png" for number, name in zip("112234", "abcdef", strict=True))
APART = [0, 0, 1, 1, 2, 3]
MERGED = [0, 0, 0, 0, 1, 2]


@pytest.fixture(autouse=True)
def clinic(data, workspace):
    """Six strangers: a and b are of the first patient, c and d of the second, and e and f of two more."""
    for seed, sample_id in enumerate((A, B, C, D, E, F)):
        save(data.parent / sample_id, phantom(seed).image)
    return busdata.audit(data, manifests=workspace)


@pytest.fixture
def routes(tmp_path, workspace):
    """The route by which each sample leaks in a split of these files."""

    def routes(train, test):
        rows = [f"{name},train" for name in train] + [f"{name},test" for name in test]
        (tmp_path / "split.csv").write_text("\n".join(["image,split", *rows]))
        verdict = busdata.leaks(tmp_path / "split.csv", manifests=workspace)
        return {leak.sample_id: leak.route for crossing in verdict.crossings for leak in crossing.leaks}

    return routes


@pytest.fixture
def hand_in(tmp_path, workspace):
    def hand_in(*lines):
        (tmp_path / "given.csv").write_text("\n".join(["decision,sample,other,undone", *lines]))
        return busdata.audit(manifests=workspace, decisions=tmp_path / "given.csv")

    return hand_in


def groups(audit):
    return audit.groups["split_group"].tolist()


def test_all_samples_of_both_patients_share_a_group_and_leak_by_patient(clinic, decide, routes):
    assert groups(clinic) == APART and routes([B, E], [D, F]) == {}
    audit = decide(f"merge,{A},{C},,")
    assert groups(audit) == MERGED and audit.decision_counts == {"merge": 1}
    assert routes([B, E], [D, F]) == {B: "patient", D: "patient"}


def test_no_image_is_called_a_duplicate(clinic, decide, workspace):
    audit = decide(f"merge,{A},{C},,", f"relabel,{A},,benign,", f"relabel,{C},,malignant,")
    assert pd.read_parquet(workspace / "pairs.parquet").empty
    assert audit.finding_counts == clinic.finding_counts and audit.duplicated == 0
    parts = busdata.split("main", manifests=workspace, ratios="60/40", dedupe=True).rows.set_index("sample_id")["part"]
    assert "excluded" not in set(parts) and parts[[A, B, C, D]].nunique() == 1


def test_stills_and_series_without_patients_in_two_datasets(decide, routes, tmp_path, workspace):
    save_stack(tmp_path / "loops" / "sweep.tif", video(7, 4))
    save_all(tmp_path / "loose", {"1.png": phantom(8).image, "2.png": phantom(9).image})
    busdata.audit([tmp_path / "loops", tmp_path / "loose"], manifests=workspace)
    audit = decide("merge,loose/1.png,loops/sweep.tif#2,,", f"merge,loops/sweep.tif,{E},,")
    assert groups(audit) == [*APART, 2, 2, 2, 2, 2, 4]
    assert set(routes(["loose/1.png"], [E]).values()) == {"patient"}
    decide("merge,loose/1.png,loops/sweep.tif#2,,")
    found = routes(["loose/1.png", "loose/2.png"], ["loops/sweep.tif"])
    assert list(found.values()) == ["patient"] * 5


def test_an_earlier_split_that_parts_them_is_refused(decide, tmp_path, workspace):
    parts = busdata.split("old", manifests=workspace, ratios="50/50").rows.groupby("part")["sample_id"].first()
    decide(f"merge,{parts['train']},{parts['test']},,")
    assert "It now leaks" in busdata.status(manifests=workspace).artefacts[-1].detail
    with pytest.raises(LeakingSplit, match="route patient"):
        busdata.split("new", manifests=workspace, extend="old")


@pytest.mark.parametrize("merged_first", [False, True])
def test_a_run_of_one_patient_has_seen_the_other(decide, merged_first, data, tmp_path, workspace, monkeypatch):
    pytest.importorskip("torch")
    from tests.predicting import threshold

    monkeypatch.setattr("busdata_trainers.segmenter.learner_of", lambda model: threshold.Threshold)
    for seed, sample_id in enumerate((A, B, C, D, E, F)):
        save(data.parent / sample_id.replace(".png", "_mask.png"), phantom(seed).mask > 0)
    decide(*([f"merge,{A},{C},,"] if merged_first else []))
    threshold.write_run(tmp_path / "run")  # for its checkpoint
    run = write_run(tmp_path / "run", workspace, train=["patient_01/b"], val=["patient_04/f"])
    decide(f"merge,{A},{C},,")
    rows = busdata.evaluate(run.folder, manifests=workspace, part="all").rows.set_index("sample_id")
    assert rows.loc[D, ["seen", "route"]].tolist() == ["training", "patient"] and rows.loc[E, "seen"] == "unseen"


def test_the_link_holds_no_id_and_is_not_stored_with_the_samples(clinic, decide, workspace):
    before = (workspace / "samples" / "data.parquet").read_bytes()
    links = decide(f"merge,{A},{C},,", f"merge,{E},{F},,").samples["links"].explode()
    added = links[~links.isin(clinic.samples["links"].explode())]
    assert added.str.fullmatch("merge:[0-9a-f]{16}").all() and added.value_counts().tolist() == [2, 2]
    assert (workspace / "samples" / "data.parquet").read_bytes() == before


def test_only_the_conflict_between_the_merged_patients_is_settled(decide, data):
    save_all(data, {"patient_02/like_a.png": phantom(0).image, "patient_03/like_b.png": phantom(1).image})
    assert len(messages(decide(), "patient-conflict")) == 2
    (left,) = messages(decide(f"merge,{B},{D},,"), "patient-conflict")
    assert left.startswith(f"{B} and its duplicate data/patient_03/like_b.png")
    assert not messages(decide(f"merge,{B},{D},,", f"merge,{C},{E},,"), "patient-conflict")


def test_it_stands_beside_a_rejection_and_is_undone_alone(hand_in, data):
    save(data.parent / C, phantom(0).image[9:, 9:])
    hand_in(f"merge,{A},{C},")
    audit = hand_in(f"reject,{A},{C},")
    assert audit.decision_counts == {"merge": 1, "reject": 1} and len(audit.rejected) == 1
    assert groups(audit) == MERGED and "still-linked" not in audit.finding_counts
    audit = hand_in(f"merge,{C},{A},yes")
    assert audit.decision_counts == {"reject": 1} and groups(audit) == APART


@pytest.mark.parametrize("twin", [False, True])
def test_it_outlasts_new_pixels(decide, twin, data, workspace):
    if twin:
        save(data.parent / C, phantom(0).image)
    decide(f"merge,{A},{C},,")
    save(data.parent / A, phantom(9).image)
    audit = busdata.audit(manifests=workspace)
    assert groups(audit) == MERGED and "It still applies" in messages(audit, "changed-decision")[0]


@pytest.mark.parametrize("twin", [False, True])
def test_it_follows_a_renamed_file(decide, twin, data, workspace):
    if twin:
        save(data.parent / B, phantom(0).image)
    decide(f"merge,{A},{C},,")
    (data.parent / A).rename(data / "patient_01" / "z.png")
    audit = busdata.audit(manifests=workspace)
    assert groups(audit) == MERGED and audit.finding_counts["renamed-decision"] == 1


def test_a_merge_of_identical_files_follows_a_renamed_dataset(decide, data, workspace):
    save(data.parent / C, phantom(0).image)
    decide(f"merge,{A},{C},,")
    (workspace / "samples" / "data.parquet").unlink()
    audit = busdata.audit(data.rename(data.with_name("moved")), manifests=workspace)
    assert audit.decision_counts == {"merge": 1} and "patient-conflict" not in audit.finding_counts


def test_a_deleted_sample_is_reported_even_if_it_had_a_twin(decide, data, workspace):
    save(data.parent / C, phantom(0).image)
    decide(f"merge,{A},{C},,")
    (data.parent / A).unlink()
    (message,) = messages(busdata.audit(manifests=workspace), "unmatched-decision")
    assert f"(merge): There is no sample or series {A}" in message


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (f"merge,{A},{A},,", "with itself"),
        (f"merge,{A},,,", "needs an id under other"),
        (f"merge,{A},{C},benign,", "no label"),
    ],
)
def test_an_impossible_merge_is_refused(decide, line, message):
    with pytest.raises(BusdataError, match=f"line 2.*{message}"):
        decide(line)

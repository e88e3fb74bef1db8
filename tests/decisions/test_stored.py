import re

import pytest

import busdata
from busdata import BusdataError
from busdata.decisions.stored import Intake

A, A2, B, B2, C = (f"data/{name}.png" for name in ("benign/a", "malignant/a2", "benign/b", "benign/b2", "benign/c"))
pytestmark = pytest.mark.usefixtures("audited")


@pytest.fixture
def hand_in(tmp_path, workspace):
    def hand_in(*lines):
        (file := tmp_path / "given.csv").write_text("\n".join(["decision,sample,other,undone,time,by", *lines]))
        return busdata.audit(manifests=workspace, decisions=file)

    return hand_in


def test_a_file_adds_to_earlier_decisions_and_an_older_one_reverts_nothing(hand_in):
    first = [f"reject,{A},{A2},,2025-01-01,JB", f"exclude,{C},,,2025-01-01,"]
    assert hand_in(*first).intake == Intake(new=2, replaced=0, unchanged=0, outdated=0)
    audit = hand_in(f"reject,{A2},{A},yes,2025-01-02,", f"exclude,{B},,,,")
    assert audit.intake == Intake(new=1, replaced=1, unchanged=0, outdated=0)
    audit = hand_in(*first)
    assert audit.intake == Intake(new=0, replaced=0, unchanged=1, outdated=1)
    assert audit.decision_counts == {"exclude": 2} and audit.rejected.empty
    assert audit.decisions["extra"].tolist() == [{"by": "JB"}, {}, {}]


def test_a_row_without_a_time_is_the_newest(hand_in):
    hand_in(f"reject,{A},{A2},,2025-01-01,")
    assert hand_in(f"confirm,{A},{A2},,,").decision_counts == {"confirm": 1}
    assert hand_in(f"confirm,{A},{A2},,,").intake.unchanged == 1


def test_a_refused_file_changes_nothing(hand_in, workspace):
    hand_in(f"exclude,{C},,,,")
    before = (workspace / "decisions.csv").read_bytes()
    with pytest.raises(BusdataError, match=r"given\.csv, line 3 rejects"):
        hand_in(f"exclude,{A},,,,", f"reject,{B},{B2},,,")
    assert (workspace / "decisions.csv").read_bytes() == before


def test_typed_rows_are_tied_to_their_pixels_and_the_typed_file_is_kept(audited, decide, workspace):
    decide("# to ask about", f"exclude,{B},,,")
    pixels = audited.samples.set_index("sample_id")["pixel_hash"][B]
    assert re.search(f"px-{pixels[:16]}-....-x2", (workspace / "decisions.csv").read_text("utf-8"))
    assert "# to ask about" in (workspace / "decisions.previous.csv").read_text()


def test_a_line_copied_for_another_sample_is_not_taken_for_a_rename(decide, workspace):
    decide(f"exclude,{C},,,")
    text = (file := workspace / "decisions.csv").read_text("utf-8")
    file.write_text(text + text.splitlines()[1].replace(C, A), "utf-8")
    with pytest.raises(BusdataError, match=f"line 3 names {A}, but carries the pixels of another"):
        busdata.audit(manifests=workspace)


def test_a_link_to_a_shared_file_stays_one_and_is_named_when_broken(tmp_path, workspace):
    (shared := tmp_path / "shared.csv").write_text(f"decision,sample\nexclude,{C}\n")
    (workspace / "decisions.csv").symlink_to(shared)
    assert busdata.audit(manifests=workspace).decision_counts == {"exclude": 1}
    assert (workspace / "decisions.csv").is_symlink() and "px-" in shared.read_text(encoding="utf-8")
    shared.unlink()
    with pytest.raises(BusdataError, match=r"Cannot read the table .*decisions\.csv"):
        busdata.audit(manifests=workspace)

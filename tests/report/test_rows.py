from busdata.report.rows import gather
from tests.report.audits import Audit


def test_a_group_leads_with_the_pair_in_conflict_and_then_the_weakest():
    audit = Audit()
    audit.chain(1, [f"set/{name}" for name in "abcdef"])
    audit.pairs[1]["score"] = 0.4
    audit.finding("mask-conflict", "set/e", "set/f")
    (group,) = gather(audit.content()).groups
    assert [pair["a"] for pair in group.pairs] == [f"set/{name}" for name in "edbac"]
    assert group.members == [f"set/{name}" for name in "efdbca"]
    assert [finding["check"] for finding in group.findings] == ["mask-conflict"]

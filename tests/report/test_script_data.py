from busdata.report.content import audit_rows
from busdata.report.script_data import script_data
from tests.report.audits import mixed_audit


def test_each_readable_frame_is_pictured_once():
    asked = []
    content = mixed_audit().content(preview=lambda sample_id: asked.append(sample_id) or sample_id.encode())
    listed = script_data(audit_rows(content), content)
    pictures = {frame["id"]: frame["picture"] for frame in listed.data["frames"]}
    assert len(asked) == len(listed.pictures) == 6
    assert pictures["open/a.png"] == pictures["open/b.png"] == pictures["open/c.png"]
    assert pictures["open/i.png"] is None
    assert listed.pictures[pictures["open/g.png"]] == b"open/g.png"

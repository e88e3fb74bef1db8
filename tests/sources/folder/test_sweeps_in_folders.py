import busdata
from busdata.phantoms.sweeps import draw_volume
from tests.scenes import save_all


def test_folders_of_frames_are_asked_about_although_their_pixels_join_them(data, workspace):
    for number in range(3):
        voxels = draw_volume("benign", (10, 64, 80), number).voxels
        save_all(data, {f"{number + 7:03}/{at:03}.png": frame for at, frame in enumerate(voxels)})
    audit = busdata.audit(data, manifests=workspace)
    assert audit.groups["split_group"].nunique() == 3
    (question,) = audit.questions
    for call in question.answers[0].calls:
        busdata.ingest(**call)
    assert busdata.audit(manifests=workspace).samples["series_id"].nunique() == 3

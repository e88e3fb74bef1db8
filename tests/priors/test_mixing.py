import pytest

from busdata.errors import BusdataError
from busdata.priors.mixing import refuse_mixture
from tests.priors.marks import Marks, block

MASK = block((4, 4), 0, 0, 1, 1)


@pytest.mark.parametrize(
    ("name", "source", "spacing"), [("a.nii.gz", "folder", None), ("a.dcm", "folder", 0.5), ("slices", "abus", None)]
)
def test_volumes_do_not_mix_with_stills(name, source, spacing):
    marks = Marks().still("a.png", MASK).volume(name, [MASK] * 2, dataset="own", spacing_slice_mm=spacing)
    with pytest.raises(BusdataError, match=r"mix 2D scans \(d\) with volumes \(own\)\. Choose .* --dataset"):
        refuse_mixture(marks.rows, {"d": "busi", "own": source})


def test_videos_and_unknown_organs_fit_but_another_organ_does_not():
    marks = Marks().still("a.png", MASK, organ="breast").volume("a.mp4", [MASK] * 2, dataset="own")
    sources = {"d": "busi", "own": "folder", "lus": "lus"}
    refuse_mixture(marks.rows, sources)
    with pytest.raises(BusdataError, match=r"mix breast \(d\) with liver \(lus\)"):
        refuse_mixture(marks.still("b.png", MASK, dataset="lus", organ="liver").rows, sources)

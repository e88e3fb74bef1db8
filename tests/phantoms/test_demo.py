import numpy as np
import pytest
from PIL import Image

from busdata.findings import CHECKS
from busdata.phantoms.demo import draw_demo


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    return draw_demo(tmp_path_factory.mktemp("demo"), 0)


def read(demo, sample_id):
    dataset, path = sample_id.split("/", 1)
    return np.asarray(Image.open(demo.datasets[dataset] / path))


def test_pairs_of_every_kind_are_planted_and_two_cross_datasets(demo):
    assert {pair.kind for pair in demo.pairs} == {"identical", "copy", "same-view"}
    assert sum(pair.a.split("/")[0] != pair.b.split("/")[0] for pair in demo.pairs) == 2
    assert len({sample for pair in demo.pairs for sample in (pair.a, pair.b)}) == 2 * len(demo.pairs)
    for pair in demo.pairs:
        assert np.array_equal(read(demo, pair.a), read(demo, pair.b)) == (pair.kind == "identical")


def test_two_videos_share_a_run_at_other_times(demo):
    run = [pair for pair in demo.pairs if pair.a.startswith("videobus/")]
    assert [abs(int(pair.a[-10:-4]) - int(pair.b[-10:-4])) for pair in run] == [6] * 8


def test_a_mask_follows_its_image(demo):
    (pair,) = (pair for pair in demo.pairs if pair.edits == ("mirror", "jpeg"))
    a, b = (np.atleast_3d(read(demo, sample.replace(".png", "_mask.png")))[..., 0] > 0 for sample in (pair.a, pair.b))
    assert a.any()
    assert np.array_equal(a, b[:, ::-1])


def test_the_faults_are_in_the_files(demo):
    images = {fault.check: [f"{fault.dataset}/{path}" for path in fault.paths] for fault in demo.faults}
    assert len(images) == 15
    assert set(images) <= set(CHECKS)
    assert {sample.split("/")[1] for sample in images["label-conflict"]} == {"benign", "malignant"}
    assert not read(demo, images["blank"][0]).any()
    with pytest.raises(OSError, match="truncated"):
        read(demo, images["unreadable"][0])
    with pytest.raises(FileNotFoundError):
        read(demo, images["missing-mask"][0].replace("images", "masks"))
    (resized,) = images["mask-size"]
    assert read(demo, resized).shape != read(demo, resized.replace("images", "masks")).shape

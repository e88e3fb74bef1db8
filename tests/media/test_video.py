import cv2
import numpy as np
import pytest

from busdata.media.pixels import Unreadable
from busdata.phantoms.files import write_video
from tests.media.folders import VOLUME, frames

SMOOTH = np.array([cv2.resize(frame, (208, 144), interpolation=cv2.INTER_CUBIC) for frame in VOLUME])


@pytest.mark.parametrize("name", ["a.mp4", "a.mov", "a.avi", "a.mkv"])
def test_lossy_frames_are_close_and_in_order(tmp_path, name):
    found = frames(write_video(tmp_path / name, SMOOTH))
    assert found.shape == SMOOTH.shape and np.abs(found - SMOOTH.astype(int)).mean() < 4


def test_a_missing_codec_is_named(tmp_path, capfd):
    path = write_video(tmp_path / "a.avi", SMOOTH)
    path.write_bytes(path.read_bytes().replace(b"MJPG", b"QQQQ"))
    with pytest.raises(Unreadable, match="codec is missing"):
        frames(path)
    assert not capfd.readouterr().err


@pytest.mark.parametrize(("name", "end"), [("a.avi", 1), ("a.mkv", 1), ("a.avi", 0.7), ("a.mp4", 0.7)])
def test_a_stretch_that_was_never_downloaded_is_found(tmp_path, capfd, name, end):
    data = np.fromfile(write_video(tmp_path / name, np.tile(SMOOTH, (6, 1, 1))), np.uint8)
    data[len(data) // 2 : int(end * len(data))] = 0
    data.tofile(tmp_path / name)
    with pytest.raises(Unreadable, match="of its 30 frames"):
        frames(tmp_path / name)
    assert not capfd.readouterr().err


def test_text_under_a_videos_name_is_refused(tmp_path):
    (tmp_path / "a.mp4").write_text("<html>Sign in to download</html>")
    with pytest.raises(Unreadable, match="not an MP4"):
        frames(tmp_path / "a.mp4")

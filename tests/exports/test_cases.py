import re

from busdata.exports.cases import file_name


def test_names_are_unique_short_and_allowed_on_windows():
    paths = ["a.png", "A.png", "a.jpg", "a b.png", "a_b.png", "a/b.png", "con", '<>:"|?*.png', "乳腺.png", "肝.png"]
    paths += ["x" * 300 + "/1.png", "y" + "x" * 300 + "/1.png", "a.avi#1", "a.avi#1.png", "a\n.png"]
    names = [file_name(f"数据/{path}") for path in paths]
    assert len(set(names)) == len(names)
    assert all(re.fullmatch(r"[a-z0-9][a-z0-9_]{8,63}", name) for name in names)


def test_names_are_readable_and_keep_frames_in_order():
    assert file_name("busi/benign/bénign (12).png").startswith("busi_benign_benign_12_")
    frames = [file_name(f"data/clip.mp4#{index}") for index in (2, 10, 100)]
    assert frames == sorted(frames) and frames[0].endswith("_f00002")

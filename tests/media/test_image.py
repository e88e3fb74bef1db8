import io

import cv2
import numpy as np
import pytest
from PIL import Image, TiffImagePlugin

from busdata.media.image import read_frame, read_mask
from busdata.media.pixels import Unreadable, to_grey
from tests.media.folders import LESION, VOLUME, frames

GREY, MASK = VOLUME[0], LESION[1]


def saved(pixels, kind="PNG", mode=None, **options):
    file = io.BytesIO()
    image = pixels if isinstance(pixels, Image.Image) else Image.fromarray(pixels)
    (image.convert(mode) if mode else image).save(file, kind, **options)
    return file.getvalue()


def tiff(path, *pages):
    with TiffImagePlugin.AppendingTiffWriter(path, True) as file:
        for pixels, subfile_type in pages:
            Image.fromarray(pixels).save(file, "TIFF", tiffinfo={254: subfile_type})
            file.newFrame()
    return path


@pytest.mark.parametrize(
    ("kind", "mode"),
    [("PNG", mode) for mode in ("L", "LA", "RGB", "RGBA", "P")] + [("BMP", "L"), ("TIFF", "CMYK"), ("TIFF", "F")],
)
def test_every_mode_gives_the_same_grey(kind, mode):
    assert np.array_equal(to_grey(read_frame(saved(GREY, kind, mode))), GREY)


@pytest.mark.parametrize("shift", [4, 8])
@pytest.mark.parametrize("channels", [1, 3])
def test_deep_pictures_are_not_clipped(shift, channels):
    deep = np.dstack([GREY.astype(np.uint16) << shift] * channels)
    assert np.array_equal(to_grey(read_frame(cv2.imencode(".png", deep)[1].tobytes())), GREY)


def test_colour_is_weighted_as_luma():
    assert to_grey(read_frame(saved(np.eye(3, dtype=np.uint8)[None] * 255))).tolist() == [[76, 150, 29]]


@pytest.mark.parametrize(
    "pixels",
    [
        MASK,
        MASK * 255,
        MASK.astype(bool),
        MASK.astype(np.uint16) * 1000,
        np.dstack([MASK * 0, MASK * 0, MASK]),
        np.dstack([MASK * 0] * 3 + [MASK * 255]),
        np.dstack([MASK * 0 + 255] * 3 + [MASK * 255]),
        np.array([[68, 1, 84], [253, 231, 36]], np.uint8)[MASK],
    ],
    ids=["ones", "white", "1-bit", "16-bit", "dark blue", "black on clear", "white on clear", "colour map"],
)
def test_masks_are_read_however_people_save_them(pixels):
    assert np.array_equal(read_mask(saved(pixels)), MASK)


def test_jpeg_ringing_is_no_lesion():
    assert np.array_equal(read_mask(saved(MASK * 255, "JPEG", quality=70)), MASK)


def test_a_class_is_picked_by_its_place_in_the_palette():
    image = Image.fromarray(MASK * 2 + (LESION[2] > MASK))
    image.putpalette([0, 0, 0, 128, 0, 0, 0, 128, 0])
    assert np.array_equal(read_mask(saved(image)), MASK | LESION[2])
    assert np.array_equal(read_mask(saved(image), "2"), MASK)
    assert np.array_equal(read_mask(saved(MASK * 255), "2"), MASK)


def test_a_picture_is_no_mask():
    with pytest.raises(Unreadable, match="grey levels of a picture"):
        read_mask(saved(GREY))


@pytest.mark.parametrize("kind", ["PNG", "JPEG", "BMP", "TIFF"])
@pytest.mark.parametrize("part", [0, 0.02, 0.5, 0.9])
def test_a_truncated_picture_is_refused_quietly(kind, part, capfd):
    data = saved(GREY, kind)
    with pytest.raises(Unreadable, match=r"cut short|empty"):
        read_frame(data[: int(part * len(data))])
    assert not capfd.readouterr().err


def test_thumbnails_and_pyramids_are_no_frames(tmp_path):
    assert np.array_equal(frames(tiff(tmp_path / "a.tif", (GREY, 0), (GREY[::2, ::2], 0))), [GREY])
    pages = [(GREY[:15, :20], 1), (VOLUME[1], 0), (VOLUME[2], 2)]
    assert np.array_equal(frames(tiff(tmp_path / "b.tif", *pages)), VOLUME[1:3])


def test_pages_of_other_sizes_are_not_dropped(tmp_path):
    with pytest.raises(Unreadable, match="pages of 26×18 and of 26×16"):
        frames(tiff(tmp_path / "a.tif", (GREY, 0), (GREY[:16], 0)))

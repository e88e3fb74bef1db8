import numpy as np
import pytest
from hypothesis import given
from hypothesis.extra.numpy import array_shapes, arrays

from busdata.ingestion.annotations import Unusable, from_shapes
from busdata.media.masks import boxes, pack_mask, unpack_mask
from busdata.sources.record import LESION_FREE, Shapes
from busdata.store.cache import open_cache

FRAME = {"height": 200, "width": 240}


@pytest.fixture
def draw(tmp_path):
    with open_cache(tmp_path) as cache:
        yield lambda shapes: from_shapes(shapes, FRAME, "a.png", cache)


@given(arrays(bool, array_shapes(min_dims=2, max_dims=2, max_side=9)))
def test_a_mask_survives_packing_and_its_boxes_cover_it(lesions):
    mask = lesions.astype(np.uint8)
    assert (unpack_mask(pack_mask(mask)) == mask).all()
    for left, top, right, bottom in boxes(mask.copy()):
        mask[top:bottom, left:right] = 0
    assert not mask.any()


def test_boxes_are_mended_and_counted(draw):
    facts, mended = draw(Shapes(boxes=((114, 127, -100, 62), (-5, 70, 255, 190), (1, 2, 3, 4))))
    assert facts == {"supervision": "box", "boxes": [[0, 70, 240, 200], [1, 2, 4, 6], [14, 127, 114, 189]]}
    assert mended == 2


def test_polygons_become_masks(draw):
    facts, _ = draw(Shapes(polygons=(((0.25, 0.1), (0.5, 0.1), (0.5, 0.2), (0.25, 0.2)),), relative=True))
    assert (facts["boxes"], facts["lesion_pixels"]) == ([[60, 20, 121, 41]], 61 * 21)
    assert draw(LESION_FREE)[0]["lesion_pixels"] == 0


@pytest.mark.parametrize(
    "shapes",
    [
        Shapes(boxes=((300, 300, 10, 10),)),
        Shapes(polygons=(((300, 300), (320, 300), (310, 330)),)),
        Shapes(boxes=((1, 1, 9, 9),), size=(100, 120)),
    ],
)
def test_shapes_that_miss_the_frame_do_not_make_it_healthy(draw, shapes):
    with pytest.raises(Unusable):
        draw(shapes)

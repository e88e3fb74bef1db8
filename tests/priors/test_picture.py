import io

import numpy as np
from PIL import Image, ImageColor

from busdata.priors.picture import BANDS, HIGH_PROBABILITY, LINE, MARGIN, SIDE, SUSPICIOUS, draw_prior
from tests.priors.marks import Marks, block


def panels(marks):
    page = np.asarray(Image.open(io.BytesIO(draw_prior(*marks.estimate()))))[MARGIN + LINE :]
    return [page[:SIDE, MARGIN + at * (SIDE + MARGIN) :][:, :SIDE] for at in range(3)]


def where(panel, colour):
    return (panel == ImageColor.getrgb(colour)).all(axis=2)


def test_the_bands_have_the_papers_colours_and_the_rectangles_surround_them():
    heat, suspicious, high = panels(Marks().volume("v", [block((12, 12), 4, 1, 6, end) for end in range(2, 12)]))
    cell = SIDE // 12
    along = [tuple(heat[5 * cell, column * cell + cell // 2]) for column in range(5, 12)]
    assert along == [*map(ImageColor.getrgb, [*reversed(BANDS.values()), "black"])]
    assert np.array_equal(where(suspicious, "white"), block((SIDE, SIDE), 4 * cell, cell, 6 * cell, 11 * cell))
    assert np.array_equal(where(high, "white"), block((SIDE, SIDE), 4 * cell, cell, 6 * cell, 8 * cell))
    assert where(heat, SUSPICIOUS)[5 * cell, 11 * cell]
    assert where(heat, HIGH_PROBABILITY)[5 * cell, 8 * cell]


def test_one_pixel_of_a_large_frame_shows():
    assert where(panels(Marks().still("a", block((1500, 1500), 701, 903, 702, 904)))[1], "white").sum() == 1

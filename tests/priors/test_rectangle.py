from busdata.priors.rectangle import Rectangle
from tests.priors.marks import block


def test_a_rectangle_gives_back_its_own_pixels_despite_rounding():
    for edge in range(1, 100):
        rectangle = Rectangle.around(block((100, 865), edge, 0, edge + 1, edge))
        assert rectangle.slices(100, 865) == (slice(edge, edge + 1), slice(0, edge))


def test_scaling_floors_starts_and_ceils_ends():
    assert Rectangle(0.09, 0.25, 0.1, 0.78).slices(12, 12) == (slice(1, 2), slice(3, 10))

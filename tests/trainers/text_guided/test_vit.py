import numpy as np
import torch
from busdata_trainers.text_guided.vit import resize_offsets


def table(field, offsets):
    down, across = np.meshgrid(offsets, offsets, indexing="ij")
    return torch.tensor([*field(down, across).ravel(), 7, 8, 9]).float()[:, None]


def field(down, across):
    """Cubic, so that splines reproduce it, and lopsided, so that a transposition shows."""
    return (down**3 - 5 * across**2 + down * across) / 1000


def test_a_table_grows_from_geometric_offsets():
    outward = np.cumsum(1.023493 ** np.arange(13))
    grown = resize_offsets(table(field, np.r_[-outward[::-1], 0, outward]), 16)
    torch.testing.assert_close(grown, table(field, np.arange(-15, 16)), atol=1e-4, rtol=0)


def test_a_table_keeps_its_middle_for_the_same_or_a_smaller_grid():
    for grid in (14, 5):
        kept = resize_offsets(table(field, np.arange(-13, 14)), grid)
        torch.testing.assert_close(kept, table(field, np.arange(1 - grid, grid)))

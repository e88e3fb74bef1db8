"""Connected components of samples."""

import numpy as np
from numpy.typing import NDArray


def components(count: int, a: NDArray[np.intp], b: NDArray[np.intp]) -> NDArray[np.intp]:
    """Number the components of `count` nodes joined by the edges a–b, in the order of their first nodes."""
    from scipy.sparse import coo_array, csgraph

    edges = coo_array((np.ones(len(a), bool), (a, b)), shape=(count, count))
    return np.asarray(csgraph.connected_components(edges, directed=False)[1], np.intp)

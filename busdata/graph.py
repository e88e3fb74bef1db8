"""Connected components, in NumPy: importing SciPy's would take a tenth of a repeated audit."""

import numpy as np

from busdata.arrays import Integers


def components(count: int, a: Integers, b: Integers) -> Integers:
    """Number the components of `count` nodes joined by the edges a–b, in the order of their first nodes."""
    root = np.arange(count)
    while (apart := root[a] != root[b]).any():
        a, b = root[a[apart]], root[b[apart]]
        np.minimum.at(root, np.maximum(a, b), np.minimum(a, b))
        while (root[root] != root).any():
            root = root[root]
    return np.asarray(np.cumsum(root == np.arange(count))[root] - 1, np.intp)

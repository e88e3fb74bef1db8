"""How much a split that ignores the groups would leak."""

import numpy as np
import pandas as pd

TEST_SHARE = 0.2


def random_leak(groups: "pd.Series[int]") -> float:
    """The expected share of a random 80/20 split's test images that have a member of their group in training.

    `groups` holds each image's group. The test part is a fifth of the images, rounded up as scikit-learn does.
    A test image is safe only when the rest of its group was drawn for the test part too.
    """
    sizes = groups.value_counts().to_numpy()
    total = len(groups)
    if not sizes.any():
        return 0.0
    drawn = np.arange(1, sizes.max())
    next_is_test = np.maximum(np.ceil(TEST_SHARE * total) - drawn, 0) / (total - drawn)
    safe = np.cumprod(np.append(1.0, next_is_test))
    return float(sizes @ (1 - safe[sizes - 1]) / total)

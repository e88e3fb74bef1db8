"""What the report is made from."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd
from numpy.typing import NDArray

from busdata.priors.stored import PriorPicture

Row = dict[str, Any]


@dataclass(frozen=True)
class Content:
    """An audit's tables, as in `busdata.store.schemas`, and the means to picture its samples by id."""

    samples: pd.DataFrame
    pairs: pd.DataFrame
    groups: pd.DataFrame
    findings: pd.DataFrame
    method: str  # "default", or "phash", which certifies nothing and has no transforms
    random_leak: float  # the share of a random 80/20 split's test images that would have a duplicate in training
    random_leak_with_patients: float  # likewise, counting another image of the same patient too
    preview: Callable[[str], bytes]  # a grey JPEG of the whole frame; asked only of samples with a pixel_hash
    outlines: Callable[[str], list[NDArray[Any]]]  # the lesions' contours, each (n, 2): x, y in the frame's pixels
    decisions: pd.DataFrame | None = None  # as `busdata.decisions.outcome.outcomes` gives them
    priors: Sequence[PriorPicture] = ()

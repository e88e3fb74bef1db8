"""Names for the arrays that pass between modules."""

from typing import Any

from numpy.typing import NDArray

# OpenCV's stubs do not keep element types, so these names tell the reader what the checker cannot.
Grey = NDArray[Any]  # uint8, rows × columns
Mask = NDArray[Any]  # uint8, 0 or 1
Floats = NDArray[Any]
Integers = NDArray[Any]
Affine = NDArray[Any]  # 3×3, acting on (x, y, 1) with pixel centres at whole numbers

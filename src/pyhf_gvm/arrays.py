"""The names of array types, for every layer."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
"""Of floats."""
Indices = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]


def unit_vectors(size: int, indices: Indices) -> Array:
    """(size, indices): a column for each."""
    units = np.zeros((size, len(indices)))
    units[indices, np.arange(len(indices))] = 1
    return units

"""The names of array types, for every layer."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
"""Of floats."""
Indices = NDArray[np.signedinteger[Any]]
Mask = NDArray[np.bool_]

"""Which of the two ways of solving with the information suits a model."""

from typing import NamedTuple

import numpy as np

from pyhf_gvm.arrays import Indices, Mask
from pyhf_gvm.linalg.layout import Layout

_BLAS_ADVANTAGE = 15
"""How many multiplications of a matrix product take as long as one in a sparse loop."""


class Plan(NamedTuple):
    kept: Indices
    """The shared parameters that stay in a dense block."""
    absorbed: Indices
    """Those that are summed into the bins' covariance: none for `ParameterSpace`, else it is `BinSpace`."""
    cost: float
    """Of a factorisation, in entries of a sparse loop."""
    dense_rows: int
    """Of the largest square matrix."""


def cheapest_plan(layout: Layout, is_absorbable: Mask) -> Plan:
    """A parameter can be absorbed if it has a constraint that is its alone."""
    shared = np.flatnonzero(~layout.is_local)
    kept, absorbed = shared[~is_absorbable[shared]], shared[is_absorbable[shared]]
    bins = int(layout.first_bin[-1])
    in_parameters = float(layout.widths**2 @ (np.diff(layout.first_bin) / 2 + 2)) + len(shared) ** 3 / 6
    in_bins = bins**2 * (len(shared) + len(kept)) / 2 + bins * len(kept) ** 2 + (bins**3 + len(kept) ** 3) / 6
    if len(absorbed) and in_bins < in_parameters:
        return Plan(kept, absorbed, in_bins / _BLAS_ADVANTAGE, max(bins, len(kept)))
    return Plan(shared, absorbed[:0], in_parameters / _BLAS_ADVANTAGE, len(shared))

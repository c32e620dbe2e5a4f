"""Which of the two ways of solving with the information suits a model."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from pyhf_gvm.arrays import Indices, Mask
from pyhf_gvm.linalg.layout import Layout

_BLAS_ADVANTAGE = 15
"""How many multiplications of a matrix product take as long as one in a sparse loop."""
_FEWEST_IN_A_BUNDLE, _BINS_PER_MEMBER = 12, 4
"""With fewer members, their covariance is as quick to compute as to read, or takes far more memory."""


class Plan(NamedTuple):
    kept: Indices
    """The shared parameters that stay in a dense block."""
    absorbed: Indices
    """Those that are summed into the bins' covariance: none for `ParameterSpace`, else it is `BinSpace`."""
    cost: float
    """Of a factorisation, in entries of a sparse loop."""
    dense_rows: int
    """Of the largest square matrix."""
    bundles: tuple[int, ...] = ()
    """The sizes of the `Bundles`, which come first among the absorbed parameters."""


def cheapest_plan(layout: Layout, is_absorbable: Mask, scaled_together: Iterable[Indices] = ()) -> Plan:
    """A parameter can be absorbed if it has a constraint that is its alone.

    If the Jacobian never changes, `scaled_together` has the parameters whose precisions keep their ratios.
    """
    shared = np.flatnonzero(~layout.is_local)
    kept, absorbed = shared[~is_absorbable[shared]], shared[is_absorbable[shared]]
    bins = int(layout.first_bin[-1])
    in_parameters = float(layout.widths**2 @ (np.diff(layout.first_bin) / 2 + 2)) + len(shared) ** 3 / 6
    in_bins = bins**2 * (len(shared) + len(kept)) / 2 + bins * len(kept) ** 2 + (bins**3 + len(kept) ** 3) / 6
    if len(absorbed) and in_bins < in_parameters:
        can_join = is_absorbable & ~layout.is_local
        fewest = max(_FEWEST_IN_A_BUNDLE, bins / _BINS_PER_MEMBER)
        bundles = [own for own in scaled_together if len(own) >= fewest and can_join[own].all()]
        if bundles:
            bundled = np.concatenate(bundles)
            absorbed = np.concatenate([bundled, np.setdiff1d(absorbed, bundled)])
        sizes = tuple(map(len, bundles))
        return Plan(kept, absorbed, in_bins / _BLAS_ADVANTAGE, max(bins, len(kept)), sizes)
    return Plan(shared, absorbed[:0], in_parameters / _BLAS_ADVANTAGE, len(shared))

"""The likelihood of a linear model, straight from its matrices. Compiling costs more than a small fit."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyhf_gvm.arrays import Array
from pyhf_gvm.likelihood.auxiliary import Auxiliary
from pyhf_gvm.likelihood.bins import Bins
from pyhf_gvm.likelihood.cells import Cells, Entries
from pyhf_gvm.likelihood.likelihood import Likelihood
from pyhf_gvm.likelihood.terms import Term
from pyhf_gvm.linalg.layout import Layout


class LinearLikelihoods:
    """Those of one shape: a Gaussian channel with one sample, which each parameter shifts."""

    def __init__(self, bins: int, sigmas: Array) -> None:
        """`sigmas` holds the width of each parameter's constraint, or 0 if it is free."""
        size, no_locals = len(sigmas), np.zeros(0, np.intp)
        self._sigmas = sigmas
        layout = Layout(
            size=size,
            first_bin=np.array([0, bins]),
            first_column=np.array([0, size]),
            shared=np.arange(size),
            slots=np.zeros(1, np.intp),
            local=no_locals,
            local_bin=no_locals,
            local_slot=no_locals,
        )
        self._unshifted = Cells(
            layout=layout,
            first_sample=np.array([0, 1]),
            first_cell=layout.first_bin,
            nominal=np.zeros(bins),
            shifts=_linear_shifts(np.zeros((bins, 0))),
            norms=_linear_shifts(np.zeros((1, 0))),
            factors=_linear_shifts(np.zeros((bins, 0))),
            clipping=None,
        )

    def of(self, responses: Array, covariance: Array, terms: Sequence[Term]) -> Likelihood:
        """For E[y] = responsesᵀ x. `responses` is (parameters, bins)."""
        cells = replace(self._unshifted, shifts=_linear_shifts(responses.T))
        constraints = Auxiliary(self._sigmas, np.zeros(len(self._sigmas)), terms)
        return Likelihood(cells, Bins(cells.layout.first_bin, {0: covariance}), constraints)


def _linear_shifts(slopes: Array) -> Entries:
    """The non-zero entries of a matrix of (cells, parameters)."""
    cells, parameters = slopes.nonzero()
    first = cells.searchsorted(np.arange(len(slopes) + 1))
    columns: NDArray[Any] = parameters.astype(np.intc)  # The compiled core reads 32-bit columns.
    return Entries(first, 2 * columns, columns, slopes[cells, parameters], np.zeros(len(cells)))

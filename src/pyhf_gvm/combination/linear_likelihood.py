"""The likelihood of a linear model, straight from its matrices. Compiling costs more than a small fit."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyhf_gvm.arrays import Array, Indices
from pyhf_gvm.combination.sources import Source
from pyhf_gvm.likelihood.auxiliary import Auxiliary
from pyhf_gvm.likelihood.bins import Bins
from pyhf_gvm.likelihood.cells import Cells, Entries
from pyhf_gvm.likelihood.likelihood import Likelihood
from pyhf_gvm.likelihood.terms import Term
from pyhf_gvm.linalg.layout import Layout
from pyhf_gvm.spec.cell_lists import lay_out
from pyhf_gvm.spec.parameters import Parameters

type _Slopes = tuple[Indices, Indices, Array]
"""The bin, the parameter and the slope of each entry."""

_BINS_IN_A_CHANNEL = 64
"""A channel's cost grows with the square of the observables in it, and few bins have few of them."""


class LinearLikelihoods:
    """Those of one shape: a Gaussian channel with one sample, which each parameter shifts."""

    def __init__(self, bins: int, sigmas: Array) -> None:
        """`sigmas` holds the width of each parameter's constraint, or 0 if it is free."""
        size = len(sigmas)
        no_locals = np.zeros(0, np.intp)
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
        self._unshifted = _only_shifts(layout, _linear_shifts(np.zeros((bins, 0))))

    def of(self, responses: Array, covariance: Array, terms: Sequence[Term]) -> Likelihood:
        """For E[y] = responsesᵀ x. `responses` is (parameters, bins)."""
        cells = replace(self._unshifted, shifts=_linear_shifts(responses.T))
        constraints = Auxiliary(self._sigmas, np.zeros(len(self._sigmas)), terms)
        return Likelihood(cells, Bins(cells.layout.first_bin, {0: covariance}), constraints)


def in_short_channels(
    observables: Sequence[str],
    design: Array,
    sources: Sequence[Source],
    variances: Array,
    parameters: Parameters,
) -> tuple[Cells, Bins]:
    """For a combination with a diagonal Gaussian covariance. A lone shift's parameter is local."""
    size, count = len(parameters.labels), len(variances)
    rows, columns = design.nonzero()
    measured = np.array(list(map(parameters.index, observables)))[columns]
    shared: list[_Slopes] = [(rows, measured, design[rows, columns])]
    lone: list[_Slopes] = [(rows[:0], rows[:0], variances[:0])]
    for source in sources:
        own = np.array(parameters.indices(source.name))
        columns, rows = source.parts.responses.nonzero()
        shared.append((rows, own[columns], source.parts.responses[columns, rows]))
        lone.append((source.lone, own[source.parts.rank :], source.lone_shifts))
    bins, moved_by, slopes = _in_order_of_bins(shared + lone)
    local_bin, local, _ = _in_order_of_bins(lone)
    first = bins.searchsorted(np.arange(count + 1))
    first_bin = np.r_[0:count:_BINS_IN_A_CHANNEL, count]
    shifts = Entries(first, 2 * moved_by, np.empty(len(bins), np.intc), slopes, np.zeros(len(bins)))  # type: ignore[arg-type]
    layout = lay_out(size, first_bin, local, local_bin, [(shifts, moved_by, first[first_bin])])
    covariances = {channel: np.diag(own) for channel, own in enumerate(np.split(variances, first_bin[1:-1]))}
    return _only_shifts(layout, shifts), Bins(first_bin, covariances)


def _in_order_of_bins(entries: list[_Slopes]) -> _Slopes:
    bins, parameters, slopes = map(np.concatenate, zip(*entries, strict=True))
    order = bins.argsort(kind="stable")
    return bins[order], parameters[order], slopes[order]


def _only_shifts(layout: Layout, shifts: Entries) -> Cells:
    """One sample in each channel, with no yield of its own."""
    channels = len(layout.slots)
    bins = layout.first_bin[-1]
    norms = _linear_shifts(np.zeros((channels, 0)))
    factors = _linear_shifts(np.zeros((bins, 0)))
    return Cells(
        layout, np.arange(channels + 1), layout.first_bin, np.zeros(bins), shifts, norms, factors, None
    )


def _linear_shifts(slopes: Array) -> Entries:
    """The non-zero entries of a matrix of (cells, parameters)."""
    cells, parameters = slopes.nonzero()
    first = cells.searchsorted(np.arange(len(slopes) + 1))
    columns: NDArray[Any] = parameters.astype(np.intc)  # The compiled core reads 32-bit columns.
    return Entries(first, 2 * columns, columns, slopes[cells, parameters], np.zeros(len(cells)))

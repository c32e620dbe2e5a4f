"""From the covariance of the parameters to the uncertainties of yields."""

from typing import Any, NamedTuple, Protocol

import numpy as np

from pyhf_gvm._compiled import Variations
from pyhf_gvm.arrays import Array, Indices, Mask
from pyhf_gvm.likelihood.auxiliary import Auxiliary
from pyhf_gvm.likelihood.likelihood import Likelihood

Slopes = Any
"""A `scipy.sparse.csr_array` of (yields, parameters)."""

_ROWS_AT_ONCE = 64
_LARGEST_BLOCK = 2000
"""Of the covariance. For yields that depend on more parameters, solving is cheaper."""


class Spread(Protocol):
    """A covariance of the parameters."""

    def among(self, indices: Indices) -> Array: ...
    def times(self, vectors: Array) -> Array: ...


class NominalCovariance:
    """That of the constraints alone. Free and fixed parameters have none."""

    def __init__(self, constraints: Auxiliary, fixed: Mask) -> None:
        from scipy.sparse import coo_array

        self.widths = np.where(fixed, 0, constraints.widths)
        related = constraints.correlated
        alone = np.setdiff1d(np.arange(len(fixed)), related)
        rows, columns = (np.append(each, alone) for each in np.meshgrid(related, related, indexing="ij"))
        entries = (
            np.append(constraints.correlation, np.ones(len(alone))) * self.widths[rows] * self.widths[columns]
        )
        self._matrix = coo_array((entries, (rows, columns)), (len(fixed),) * 2).tocsr()

    def among(self, indices: Indices) -> Array:
        return np.asarray(self._matrix[indices][:, indices].toarray())

    def times(self, vectors: Array) -> Array:
        return np.asarray(self._matrix @ vectors)


class Linearised(NamedTuple):
    """The yield of each cell, which is one sample in one bin, and how the parameters change it."""

    values: Array
    slopes: Slopes
    bends: Slopes
    """The mean of the two changes, with a parameter up and down. A slope leaves that out."""

    @classmethod
    def at(cls, likelihood: Likelihood, x: Array, steps: Array) -> Linearised:
        """From x − steps to x + steps."""
        from scipy.sparse import coo_array, csr_array

        cells, layout = likelihood.cells, likelihood.cells.layout
        variations = Variations(likelihood.new_deviance(), cells, x, steps)
        parts = []
        for channel in range(len(layout.slots)):
            local = layout.local_in(channel)
            shared = layout.shared_in(channel)
            parameters = np.hstack([np.broadcast_to(shared, (len(local), len(shared))), local])
            for sample in range(*cells.first_sample[channel : channel + 2]):
                values, slope, bend = variations.of_sample(channel, sample)
                is_entry = (slope != 0) | (bend != 0)
                entries = slope[is_entry], bend[is_entry], parameters[is_entry]
                parts.append((values, *entries, is_entry.sum(axis=1)))
        values, slope, bend, columns, counts = map(np.concatenate, zip(*parts, strict=True))
        places, shape = (columns, np.append(0, counts.cumsum())), (len(values), len(x))
        slopes, bends = csr_array((slope, *places), shape), csr_array((bend, *places), shape)
        # `Variations` takes a formula by its derivative.
        for index in likelihood.constraints.among(cells.formula_parameters):
            step = np.where(np.arange(len(x)) == index, steps, 0)
            up, down = (likelihood.deviance.cell_yields(end, len(values)) for end in (x + step, x - step))
            missing = np.nan_to_num((up + down) / 2 - values) - bends[:, [index]].toarray()[:, 0]
            bends += coo_array((missing, (np.arange(len(values)), np.full(len(values), index))), shape)
        return cls(values, slopes, bends)


def summing(likelihood: Likelihood) -> tuple[Any, Indices]:
    """A sparse matrix from cells to a table for each channel, and the rows of each bin's total.

    A table runs over the bins and then their sum; and within each, over the samples and then their total.
    """
    from scipy.sparse import coo_array

    cells = likelihood.cells
    rows = []
    columns = []
    totals = []
    first = 0
    sizes = (
        np.diff(cells.first_sample),
        np.diff(cells.layout.first_bin),
        cells.first_cell[cells.first_sample[:-1]],
    )
    for samples, bins, first_cell in zip(*(each.tolist() for each in sizes), strict=True):
        table = first + np.arange((bins + 1) * (samples + 1)).reshape(bins + 1, -1)
        own = np.arange(samples * bins)
        sample, in_bin = np.divmod(own, bins)
        rows += [table[in_bin, sample], table[in_bin, -1], table[-1, sample], table[-1, -1].repeat(len(own))]
        columns += [first_cell + own] * 4
        totals.append(table[:-1, -1])
        first += table.size
    places = np.concatenate(rows), np.concatenate(columns)
    return coo_array((np.ones(len(places[0])), places)).tocsr(), np.concatenate(totals)


def variances(slopes: Slopes, spread: Spread) -> Array:
    """Of each row. Neighbouring rows mostly share their parameters, and so a block of the covariance."""
    found = []
    for first in range(0, slopes.shape[0], _ROWS_AT_ONCE):
        rows = slopes[first : first + _ROWS_AT_ONCE]
        if len(used := np.flatnonzero(np.bincount(rows.indices))) > _LARGEST_BLOCK:
            dense = rows.toarray()
            found.append(np.einsum("ip,pi->i", dense, spread.times(dense.T)))
        else:
            dense = rows[:, used].toarray()
            found.append(np.einsum("ip,ip->i", dense @ spread.among(used), dense))
    return np.concatenate(found).clip(0)


def covariance(slopes: Slopes, spread: Spread, errors: Array) -> Array:
    """Among the rows, with these errors on the diagonal."""
    blocks = [slopes[first : first + _ROWS_AT_ONCE] for first in range(0, len(errors), _ROWS_AT_ONCE)]
    matrix = np.hstack([slopes @ spread.times(block.toarray().T) for block in blocks])
    plain = np.sqrt(np.diag(matrix).clip(0))
    stretch = np.divide(errors, plain, out=np.zeros(len(errors)), where=plain > 0)
    return np.asarray((matrix + matrix.T) / 2 * np.outer(stretch, stretch))

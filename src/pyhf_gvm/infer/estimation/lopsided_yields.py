"""What a systematic adds to a yield's error if its two variations go the same way.

It has no slope then, so a covariance misses it. Its bend is taken as the effect of one more parameter, with a
unit Gaussian constraint, which a fit would measure and absorb like any other.
"""

import numpy as np

from pyhf_gvm.arrays import Array, Indices
from pyhf_gvm.infer.estimation.propagation import Linearised, Slopes, Spread
from pyhf_gvm.infer.profiling.fitter import Fitter
from pyhf_gvm.likelihood.bins import SMALL_YIELD
from pyhf_gvm.likelihood.likelihood import Likelihood
from pyhf_gvm.likelihood.problem import Minimum

_SPREAD_OF_MODULUS = 0.643
"""The standard deviation of |α| as a histosys rounds it, for a unit Gaussian α."""
_NEGLIGIBLE = 0.05
"""Of a cell's error from the slopes. A smaller bend changes that by a thousandth."""


def bend_effects(likelihood: Likelihood, x: Array, widths: Array, shifted: Linearised) -> Slopes:
    """(cells, lopsided parameters): each one's standard deviation, beyond that of its slope.

    `shifted` is from steps of ±1σ. Up to a ratio of 3 between the two variations, the slope alone stands, as
    in other tools. The whole bend counts once one of them is 0.
    """
    bends = shifted.bends.multiply(widths > 0).tocoo()
    bends.eliminate_zeros()
    if not bends.nnz:
        return bends.tocsr()[:, :0]
    odd = shifted.slopes.multiply(widths).tocsr()
    sizes, places = np.abs(bends.data), (bends.row, bends.col)
    share = np.clip(2 * sizes / np.abs(odd[places]).clip(1e-12 * sizes) - 1, 0, 1)
    errors = np.sqrt(odd.multiply(odd).sum(axis=1))[bends.row]
    # Below a millionth of its yield, a bend is only rounding.
    counts = share * sizes > _NEGLIGIBLE * errors + 1e-6 * np.abs(shifted.values[bends.row])
    if not counts.any():
        return bends.tocsr()[:, :0]
    # A normsys steepens beyond 1σ, and its secant to 2σ gives the right spread to second order. Growth
    # beyond a parabola's is an artefact of extrapolating a huge factor.
    further = Linearised.at(likelihood, x, np.where(widths > 0, 2 * widths, 1)).bends[places]
    bends.data *= _SPREAD_OF_MODULUS * share * np.clip(further / bends.data / 2, 0.5, 2)
    return bends.tocsr()[:, np.unique(bends.col[counts])]


class WithBends:
    """A covariance of the parameters, and after them of those that stand for the bends."""

    def __init__(self, plain: Spread, root: Array) -> None:
        """It is the `plain` one plus root × rootᵀ."""
        self._plain, self._root = plain, root
        self._size = root.shape[0] - root.shape[1]

    @classmethod
    def before_fit(cls, plain: Spread, size: int, count: int) -> WithBends:
        return cls(plain, np.eye(size + count, count, -size))

    @classmethod
    def after_fit(
        cls, plain: Spread, fitter: Fitter, best: Minimum, slopes: Slopes, bends: Slopes
    ) -> WithBends:
        """The `slopes` and the `bends` have a row for each of the spec's bins.

        This takes the expected information. Only with that does a fit absorb no more than the bend itself.
        """
        likelihood, binning, deviance = fitter.likelihood, fitter.model.binning, fitter.likelihood.deviance
        weights = 1 / likelihood.bins.variances(deviance.expected(best.x))
        held = fitter.problem.fixed
        held[fitter.resting(best)] = True
        deviance.at(best.x, fitter.problem.data)
        deviance.use_fisher(held, SMALL_YIELD)

        def score(bend: Array) -> Array:
            whitened = deviance.whitened(np.ascontiguousarray(binning.counted(bend)))
            return np.append(likelihood.bins.by_plain_yields(weights * whitened), 0)[binning.places]

        scores = np.column_stack([score(bend) for bend in bends.toarray().T])
        pulls = np.where(held[:, None], 0, slopes.T @ scores)
        absorbed = np.column_stack([deviance.solve(pull) for pull in pulls.T.copy()])
        measured, directions = np.linalg.eigh(bends.T @ scores - pulls.T @ absorbed)
        root = directions / np.sqrt(1 + measured.clip(0))
        return cls(plain, np.vstack([-absorbed @ root, root]))

    def among(self, indices: Indices) -> Array:
        """They must be in order."""
        matrix = self._root[indices] @ self._root[indices].T
        if len(own := indices[indices < self._size]):
            matrix[: len(own), : len(own)] += self._plain.among(own)
        return matrix

    def times(self, vectors: Array) -> Array:
        product = self._root @ (self._root.T @ vectors)
        product[: self._size] += self._plain.times(vectors[: self._size])
        return product

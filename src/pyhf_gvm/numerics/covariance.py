"""The inverse of the curvature at a minimum, and the free parameters that have none."""

import numpy as np

from pyhf_gvm.numerics.hessian import Solver
from pyhf_gvm.numerics.information import Information, column_blocks, unit_vectors
from pyhf_gvm.numerics.likelihood import Likelihood
from pyhf_gvm.numerics.problem import Problem
from pyhf_gvm.numerics.terms import Array, Indices, Mask

# A variance this far above the one with all else fixed comes from the damping, not from the data.
# Gaussian channels get more room, as a combination without statistical errors comes close.
_UNDETERMINED_COUNTS, _UNDETERMINED_GAUSSIAN = 1e9, 1e14
_WALL_STIFFNESS = 1e6
"""The curvature of an empty bin that rests at zero yield, in units of 1 / its typical yield."""


class Curvature:
    """For one fit. Columns are solved for on demand, as a large model's whole matrix is rarely needed."""

    def __init__(self, likelihood: Likelihood, problem: Problem, x: Array, held: Mask, walls: Mask) -> None:
        """`held` parameters stay where they are, and so do the yields of the bins in `walls`."""
        self._size, self._floating, held = likelihood.size, np.flatnonzero(~held), held[None]
        with np.errstate(all="ignore"):
            point = likelihood.evaluate(x, problem.data)
            if walls.any():
                stiff = np.where(
                    walls, _WALL_STIFFNESS / likelihood.main.typical_yields, point.data.stiffness
                )
                # Just below a wall, a bin has the wall's curvature.
                wall = np.where(walls, np.inf, point.data.wall)
                point = point._replace(data=point.data._replace(wall=wall, stiffness=stiff))
            slope = likelihood.slope(point)
            self._solver: Solver = likelihood.hessian(point, slope, held)
            if self._solver.is_indefinite()[0]:
                self._solver = likelihood.fisher(x, point.yields, slope.jacobian, point.pulls.scales, held)

    def columns(self, indices: Indices) -> Array:
        """(parameters, len(indices))"""
        with np.errstate(all="ignore"):
            return self._solver.solve(unit_vectors(indices, self._size, 1))[0]

    def variances(self) -> Array:
        """0 for a held parameter, and ∞ for one without curvature."""
        variances = np.zeros(self._size)
        for indices in column_blocks(self._floating):
            found = self.columns(indices)[indices, np.arange(len(indices))]
            variances[indices] = np.where(found > 0, found, np.inf)
        return variances


def undetermined(likelihood: Likelihood, problem: Problem, x: Array) -> tuple[Indices, int]:
    """The free parameters that can move together without changing a yield, and in how many directions."""
    is_held = problem.fixed[0].copy()
    is_held[likelihood.constraints.constrained] = True
    free = np.flatnonzero(~is_held)
    if not len(free):
        return free, 0
    point = likelihood.evaluate(x, problem.data)
    jacobian = likelihood.slope(point).jacobian
    weight = likelihood.bins.fisher_weight(np.maximum(point.yields, 1))
    shared, local = (part**2 * weight[..., None] for part in jacobian)
    own = likelihood.layout.merge(shared.sum(axis=1), local)[0]
    with np.errstate(all="ignore"):
        information: Information = likelihood.fisher(
            x, np.maximum(point.yields, 1), jacobian, point.pulls.scales, is_held[None]
        )
        inflation = information.variances()[0, free] * own[free]
    limit = _UNDETERMINED_COUNTS if likelihood.bins.any_poisson else _UNDETERMINED_GAUSSIAN
    lost = free[~((inflation > 0) & (inflation < limit)) | (own[free] < 1e-50)]
    if not len(lost):
        return lost, 0
    effects = jacobian.apply(likelihood.layout, unit_vectors(lost, likelihood.size, 1))[0]
    effects *= np.sqrt(weight.T / np.where(own[lost] < 1e-50, np.inf, own[lost]))
    return lost, len(lost) - int(np.linalg.matrix_rank(effects, tol=limit**-0.5))

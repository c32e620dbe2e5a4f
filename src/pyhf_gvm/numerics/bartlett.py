"""Bartlett's correction at order ε²: the expected likelihood ratio and goodness of fit.

A term's matrix A = (H⁻¹)_gg C⁻¹/s runs from 0, where the data fix its parameters, to 1, where they
say nothing about them.
"""

import numpy as np

from pyhf_gvm.numerics.dataset import Dataset
from pyhf_gvm.numerics.information import Information, column_blocks, unit_vectors
from pyhf_gvm.numerics.likelihood import Likelihood
from pyhf_gvm.numerics.terms import Array, Mask, profiled_scale

_SCALE_TOLERANCE = 2e-3


def unmeasured_share(likelihood: Likelihood, information: Information, scales: Array) -> Array:
    """tr A: (batch, terms)."""
    constraints, terms = likelihood.constraints, likelihood.terms
    diagonal = information.variances() * constraints.inverse_variance
    if len(constraints.correlated):
        coupled = information.covariance(constraints.correlated) * constraints.coupling
        diagonal[:, constraints.correlated] += coupled.sum(axis=2)
    return terms.total(diagonal) / scales


def share_matrix(likelihood: Likelihood, information: Information, scales: Array, term: int) -> Array:
    """One term's A: (batch, N, N)."""
    indices = likelihood.terms.terms[term].indices
    weighted = likelihood.constraints.times_precision(information.covariance(indices), indices)
    return weighted / scales[:, term, None, None]


def bartlett_terms(likelihood: Likelihood, information: Information, scales: Array, k: Array) -> Array:
    """Each term's part of F = Σ ε² [4 tr A − 2 tr A² + (tr A)²]: (batch, terms)."""
    terms = likelihood.terms
    trace = unmeasured_share(likelihood, information, scales) if len(terms.single) else np.empty(scales.shape)
    trace_of_square = trace**2
    for term in terms.joint.tolist():
        share = share_matrix(likelihood, information, scales, term)
        trace[:, term] = np.einsum("bii->b", share)
        trace_of_square[:, term] = np.einsum("bij,bji->b", share, share)
    return k / 2 * (4 * trace - 2 * trace_of_square + trace**2)


class Expansion:
    """The likelihood expanded around a batch of points, which is all that the correction looks at."""

    def __init__(self, likelihood: Likelihood, x: Array, data: Dataset) -> None:
        self.likelihood, self.data = likelihood, data
        self.point = likelihood.evaluate(x, data)
        self.slope = likelihood.slope(self.point)

    def fisher(self, scales: Array, held: Mask) -> Information:
        return self.likelihood.fisher(self.point.x, self.point.yields, self.slope.jacobian, scales, held)

    def unbiased_scales(self, held: Mask) -> Array:
        """Solve s = (v + kQ)/(1 + k(N − tr A(s))), which counts only the scatter that the data can see."""
        size, squared, k = self.likelihood.terms.size, self.point.pulls.squared, self.data.k
        scales = self.data.estimates + k * squared
        unsettled = np.ones((len(scales), 1), dtype=bool)
        for _ in range(50):
            trace = unmeasured_share(self.likelihood, self.fisher(scales, held), scales)
            measured = (size - trace).clip(0, size)
            mismatch = np.log(profiled_scale(squared, self.data.estimates, k, measured) / scales)
            # Newton's step in ln s, taking the term's directions to be alike.
            step = mismatch / (1 + k * measured * (1 - measured / size) / (1 + k * measured))
            scales = scales * np.exp(step * unsettled)
            unsettled &= np.abs(step).max(axis=1, keepdims=True) > _SCALE_TOLERANCE
            if not unsettled.any():
                break
        return scales

    def marginal_scales(self, held: Mask) -> Array:
        """The same equation, with Q refitted at s too. Then s maximises the likelihood with θ integrated out.

        Q from the profile fit is too small where ŝ is, since a small ŝ holds θ close to u.
        """
        constraints, point, data = self.likelihood.constraints, self.point, self.data
        scales = self.unbiased_scales(held)
        unsettled = np.ones((len(scales), 1), dtype=bool)
        for _ in range(200):
            information = self.fisher(scales, held)
            gradient = constraints.gradient(point.x, data, point.pulls.weighted, scales)
            refitted = point.x - information.solve(gradient[..., None], point.force[..., None])[..., 0]
            measured = np.maximum(
                self.likelihood.terms.size - unmeasured_share(self.likelihood, information, scales), 0
            )
            ratio = (
                profiled_scale(constraints.pulls(refitted, data).squared, data.estimates, data.k, measured)
                / scales
            )
            scales = scales * ratio**unsettled
            unsettled &= np.abs(ratio - 1).max(axis=1, keepdims=True) > _SCALE_TOLERANCE / 10
            if not unsettled.any():
                break
        return scales

    def ratio_factor(self, scales: Array, held: Mask, tested: Mask) -> Array:
        """E[w]/M = 1 + (F_free − F_fixed)/M, for the M `tested` parameters."""
        return 1 + self.ratio_excess(scales, held, tested).sum(axis=1) / tested.sum(axis=-1)

    def ratio_excess(self, scales: Array, held: Mask, tested: Mask) -> Array:
        """What each term adds to E[w]: (batch, terms)."""
        free, fixed = (
            bartlett_terms(self.likelihood, self.fisher(scales, mask), scales, self.data.k)
            for mask in (held & ~tested, held | tested)
        )
        return free - fixed

    def fit_factor(self, scales: Array, held: Mask, ndof: int) -> Array:
        """E[q]/ndof = 1 + (Σ ε² (2N + N²) − F_free)/ndof."""
        size = self.likelihood.terms.size
        free = bartlett_terms(self.likelihood, self.fisher(scales, held), scales, self.data.k).sum(axis=1)
        return 1 + (self.data.k / 2 @ (2 * size + size**2) - free) / ndof

    def asimov_estimates(self, held: Mask) -> Array:
        """v = 1 + k(N − tr A_free) at s = 1, which puts back the scatter that real data add to Q."""
        ones = np.ones(self.data.k.shape)
        trace = unmeasured_share(self.likelihood, self.fisher(ones, held), ones)
        return 1 + self.data.k * np.maximum(self.likelihood.terms.size - trace, 0)

    def parameter_factors(self, scales: Array, held: Mask) -> Array:
        """`ratio_factor` for each parameter of the first item, without a new inverse for each.

        Fixing a parameter lowers a term's A by aaᵀ. With δ = |a|², F falls by
        ε² [2δ tr A + 4aᵀ(1 − A)a + δ²].
        """
        likelihood, terms = self.likelihood, self.likelihood.terms
        information = self.fisher(scales, held)
        trace = unmeasured_share(likelihood, information, scales)[0, :, None]
        shares = {
            term: share_matrix(likelihood, information, scales, term)[0] for term in terms.joint.tolist()
        }
        factors = np.ones(likelihood.size)
        for indices in column_blocks(np.flatnonzero(~held[0])):
            columns = information.solve(unit_vectors(indices, likelihood.size, 1))[0]
            # Rounding can make the variance of an undetermined parameter negative.
            columns /= np.sqrt(np.abs(columns[indices, np.arange(len(indices))]))
            delta = (columns**2 * likelihood.constraints.inverse_variance[:, None])[
                terms.members[terms.starts]
            ] / scales.T
            inner = delta * trace
            for term, share in shares.items():
                members = terms.terms[term].indices
                rows = columns[members].T
                weighted = likelihood.constraints.times_precision(rows, members) / scales[0, term]
                delta[term], inner[term] = (
                    (weighted * rows).sum(axis=1),
                    (weighted @ share * rows).sum(axis=1),
                )
            factors[indices] += self.data.k[0] / 2 @ (2 * delta * trace + 4 * (delta - inner) + delta**2)
        return factors

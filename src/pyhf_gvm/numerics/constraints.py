"""The auxiliary measurements: Gaussian and Poisson constraints, correlations and log terms."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pyhf_gvm.numerics.bins import gaussian_saturated, poisson_deviance, poisson_saturated
from pyhf_gvm.numerics.dataset import Dataset
from pyhf_gvm.numerics.layout import diagonal_of
from pyhf_gvm.numerics.terms import Array, Indices, ScaledTerms, Term, log_term, profiled_scale

_SMALLEST_FACTOR = 1e-100


class Pulls(NamedTuple):
    """The constraints at a batch of points."""

    deviance: Array
    weighted: Array
    """C⁻¹(θ − u): (batch, parameters)"""
    squared: Array
    """Each term's Q: (batch, terms)"""
    scales: Array
    """Each term's ŝ."""


class Precision(NamedTuple):
    """The constraints' share of an information matrix."""

    diagonal: Array
    """(batch, parameters)"""
    coupling: Array | None
    """The rest, among the correlated parameters: (batch, correlated, correlated)."""


class Constraints:
    """Every constraint of a model."""

    def __init__(self, sigmas: Array, factors: Array, terms: Sequence[Term]) -> None:
        """`sigmas` and `factors` run over the parameters, with 0 where there is no such constraint."""
        self.sigmas, self.factors = sigmas, factors
        self.size = len(sigmas)
        self.terms = ScaledTerms(terms)
        self.normal, self.poisson = np.flatnonzero(sigmas), np.flatnonzero(factors)
        self.constrained = np.flatnonzero(sigmas + factors)
        self._control = factors[self.poisson]
        self._per_unit = factors + (sigmas > 0)
        self.widths = sigmas.copy()
        """Nominal, and 0 for a free parameter."""
        self.widths[self.poisson] = self._control**-0.5
        self._unscaled = np.ones(self.size)
        self._unscaled[self.terms.members] = 0
        self.inverse_variance = np.zeros(self.size)
        self.inverse_variance[self.normal] = sigmas[self.normal] ** -2
        groups = [(term.indices, term.correlation) for term in terms if term.correlation is not None]
        self.correlated = np.concatenate([np.zeros(0, np.intp), *(indices for indices, _ in groups)])
        correlation, start = np.eye(len(self.correlated)), 0
        for indices, block in groups:
            correlation[start : start + len(indices), start : start + len(indices)] = block
            start += len(indices)
        self._root: Array = correlation
        self.coupling: Array = correlation
        """C⁻¹ among the correlated parameters, without its diagonal."""
        if groups:
            widths = sigmas[self.correlated]
            self._root = np.linalg.cholesky(correlation)
            self.coupling = np.linalg.inv(correlation) / np.outer(widths, widths)
            self.inverse_variance[self.correlated] = np.diag(self.coupling)
            diagonal_of(self.coupling)[...] = 0

    def pulls(self, x: Array, data: Dataset) -> Pulls:
        offset = x - data.auxiliary
        weighted = offset * self.inverse_variance
        if len(self.correlated):
            weighted[:, self.correlated] += offset[:, self.correlated] @ self.coupling
        squares = offset * weighted
        deviance = squares @ self._unscaled
        if len(self.poisson):
            rates = self._gammas(x) * self._control
            deviance += poisson_deviance(data.auxiliary.take(self.poisson, axis=1), rates).sum(axis=1)
        if not self.terms.count:
            return Pulls(deviance, weighted, data.estimates, data.estimates)
        squared = self.terms.total(squares)
        deviance += log_term(squared, data.estimates, data.k, self.terms.size).sum(axis=1)
        return Pulls(
            deviance, weighted, squared, profiled_scale(squared, data.estimates, data.k, self.terms.size)
        )

    def gradient(self, x: Array, data: Dataset, weighted: Array, scales: Array) -> Array:
        """Of half the deviance, with the scales held. At ŝ this is also the log term's gradient."""
        gradient = weighted / self.terms.spread(scales, self.size) if self.terms.count else weighted.copy()
        if len(self.poisson):
            gradient[:, self.poisson] = self._control - data.auxiliary.take(
                self.poisson, axis=1
            ) / self._gammas(x)
        return gradient

    def precision(self, x: Array, scales: Array, poisson_force: Array | None = None) -> Precision:
        """C⁻¹/s, and each Poisson constraint's curvature `poisson_force`/γ: by default, the expected one."""
        inverse_scales = self.terms.spread(1 / scales, self.size) if self.terms.count else np.ones(x.shape)
        diagonal = inverse_scales * self.inverse_variance
        if len(self.poisson):
            diagonal[:, self.poisson] = (
                self._control if poisson_force is None else poisson_force
            ) / self._gammas(x)
        coupled = len(self.correlated)
        return Precision(
            diagonal, self.coupling * inverse_scales[:, self.correlated, None] if coupled else None
        )

    def poisson_force(self, x: Array, data: Dataset, gradient: Array | None = None) -> Array | None:
        """count/γ, which gives the observed curvature; or, given the gradient, a stand-in for stepping.

        The stand-in is the force that count/γ has to balance. It agrees at a minimum, and far from one
        it neither overshoots to γ = 0 nor crawls away from there.
        """
        if not len(self.poisson):
            return None
        observed = data.auxiliary.take(self.poisson, axis=1) / self._gammas(x)
        force = observed
        if gradient is not None:
            force = np.maximum(
                gradient.take(self.poisson, axis=1) + observed, np.minimum(observed, self._control)
            )
        return np.maximum(force, 1e-12 * self._control)

    def softening(self, data: Dataset) -> Array:
        """c, where a log term's Hessian is C⁻¹/ŝ − c g gᵀ and g is its gradient: (batch, terms)."""
        return 2 * data.k / (1 + data.k * self.terms.size)

    def times_precision(self, rows: Array, indices: Indices) -> Array:
        """Rows over one term's parameters, times its C⁻¹."""
        product = rows * self.inverse_variance[indices]
        for start in np.flatnonzero(self.correlated == indices[0]):
            product += rows @ self.coupling[start : start + len(indices), start : start + len(indices)]
        return product

    def preferred(self, auxiliary: Array, otherwise: Array) -> Array:
        """The value that each parameter's auxiliary measurement points to, if it has one."""
        return np.divide(auxiliary, self._per_unit, out=otherwise.copy(), where=self._per_unit > 0)

    def expected(self, x: Array) -> Array:
        """The mean auxiliary measurement of each parameter."""
        return x * self._per_unit

    def saturated(self, auxiliary: Array) -> float:
        """What turns one data set's deviance into −2 ln L."""
        return self._log_determinant + poisson_saturated(auxiliary[self.poisson])

    @cached_property
    def _log_determinant(self) -> float:
        independent = float(np.log(2 * np.pi * self.sigmas[self.normal] ** 2).sum())
        return independent + gaussian_saturated(self._root) - gaussian_saturated(np.eye(len(self._root)))

    def draw(
        self, x: Array, scales: Array, k: Array, count: int, rng: "np.random.Generator"
    ) -> tuple[Array, Array]:
        """`count` draws of the auxiliary measurements and of v, for true parameters and scales."""
        noise = rng.standard_normal((count, self.size))
        noise[:, self.correlated] = noise[:, self.correlated] @ self._root.T
        mean = self.expected(x)
        auxiliary = mean + noise * self.sigmas * np.sqrt(self.terms.spread(scales[None], self.size))
        auxiliary[:, self.poisson] = rng.poisson(
            np.maximum(mean[self.poisson], 0), (count, len(self.poisson))
        )
        shape = 1 / (2 * k)
        return auxiliary, np.maximum(rng.gamma(shape, scales / shape, (count, len(k))), _SMALLEST_FACTOR)

    def _gammas(self, x: Array) -> Array:
        return np.maximum(x.take(self.poisson, axis=1), _SMALLEST_FACTOR)

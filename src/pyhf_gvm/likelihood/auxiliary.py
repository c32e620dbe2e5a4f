"""Every constraint of a model, as arrays over its parameters."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from pyhf_gvm.arrays import Array, Indices
from pyhf_gvm.likelihood.problem import Truth
from pyhf_gvm.likelihood.terms import ScaledTerms, Term

_SMALLEST_ESTIMATE = 1e-100


class Auxiliary:
    def __init__(self, sigmas: Array, factors: Array, terms: Sequence[Term]) -> None:
        """Gaussian widths and Poisson control counts, with 0 where there is no such constraint."""
        self.sigmas = sigmas
        self.factors = factors
        self.terms = ScaledTerms(terms)
        normal = sigmas.nonzero()[0]
        self.poisson = factors.nonzero()[0]
        self._per_unit = np.where(sigmas > 0, 1.0, factors)
        """The mean auxiliary measurement of a parameter that is 1."""
        self.constrained = self._per_unit.nonzero()[0]
        self.widths = sigmas.copy()
        """Nominal, and 0 for a free parameter."""
        self.widths[self.poisson] = factors[self.poisson] ** -0.5
        self.term_of = np.full(len(sigmas), self.terms.count)
        """For each parameter; one past the last term if it has no ε."""
        self.term_of[self.terms.members] = np.arange(self.terms.count).repeat(self.terms.size)
        self.inverse_variance = np.zeros(len(sigmas))
        """The diagonal of C⁻¹."""
        self.inverse_variance[normal] = sigmas[normal] ** -2
        self.log_determinant = float(np.log(2 * np.pi * sigmas[normal] ** 2).sum())
        self._correlate([(t.indices, t.correlation) for t in terms if t.correlation is not None])

    def _correlate(self, groups: list[tuple[Array, Array]]) -> None:
        self.correlated = np.concatenate([np.zeros(0, np.intp), *(indices for indices, _ in groups)])
        self._root = np.zeros((len(self.correlated),) * 2)
        self.coupling = self._root.copy()
        """C⁻¹ among the correlated parameters, without its diagonal."""
        start = 0
        for indices, correlation in groups:
            own = slice(start, start + len(indices))
            start = own.stop
            self._root[own, own] = root = np.linalg.cholesky(correlation)
            precision = np.linalg.inv(correlation) / np.outer(self.sigmas[indices], self.sigmas[indices])
            self.inverse_variance[indices] = np.diag(precision)
            self.coupling[own, own] = precision - np.diag(np.diag(precision))
            self.log_determinant += 2 * float(np.log(np.diag(root)).sum())

    @property
    def correlation(self) -> Array:
        """Among the `correlated` parameters."""
        return self._root @ self._root.T

    def spread(self, by_term: Array, elsewhere: float = 1.0) -> Array:
        """Give each parameter its term's value."""
        return np.append(by_term, elsewhere)[self.term_of]

    def among(self, indices: Indices) -> Indices:
        """Those of these parameters that have a constraint."""
        return indices[self.widths[indices] > 0]

    def preferred(self, auxiliary: Array, otherwise: Array) -> Array:
        """The value that each parameter's auxiliary measurement points to, if it has one."""
        return np.divide(auxiliary, self._per_unit, out=otherwise.copy(), where=self._per_unit > 0)

    def expected(self, x: Array) -> Array:
        """The mean auxiliary measurement of each parameter."""
        return x * self._per_unit

    def one_sigma_of(self, index: int, scales: Array) -> Array:
        """One of the independent 1σ moves of the auxiliary measurements, in units of the parameters.

        Among correlated ones it is a column of the symmetric root, which does not depend on their order.
        """
        move = np.where(np.arange(len(self.widths)) == index, 1.0, 0.0)
        if index in self.correlated:
            move[self.correlated] = self._symmetric_root @ move[self.correlated]
        return move * self.widths * np.sqrt(self.spread(scales))

    @cached_property
    def _symmetric_root(self) -> Array:
        variances, directions = np.linalg.eigh(self.correlation)
        return np.asarray(directions * np.sqrt(variances.clip(0)) @ directions.T)

    def draw(self, truth: Truth, k: Array, count: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """`count` draws of the auxiliary measurements and of v."""
        noise = rng.standard_normal((count, len(truth.x)))
        noise[:, self.correlated] = noise[:, self.correlated] @ self._root.T
        mean = self.expected(truth.x)
        auxiliary = mean + noise * (self.sigmas * np.sqrt(self.spread(truth.scales)))
        auxiliary[:, self.poisson] = rng.poisson(
            np.maximum(mean[self.poisson], 0), (count, len(self.poisson))
        )
        shape = 1 / (2 * k)
        estimates = rng.gamma(shape, truth.mean_estimates / shape, (count, len(k)))
        return auxiliary, np.maximum(estimates, _SMALLEST_ESTIMATE)

"""The auxiliary measurements: Gaussian and Poisson constraints, correlations, and the log terms. Compiled."""

from typing import Any

import cython

if not cython.compiled:
    from pyhf_gvm.likelihood.densities import poisson_deviance
    from pyhf_gvm.linalg.information import Information
    from pyhf_gvm.linalg.memory import (
        Bool,
        Index,
        Memory,
        Nothing,
        Positions,
        Vector,
        as_vector,
        copy,
        log,
        log1p,
    )

_SMALLEST_FACTOR = cython.declare(cython.double, 1e-100)
_LARGEST_PRODUCT = cython.declare(cython.double, 1e50)
_HELD_K = cython.declare(cython.double, 1e-100)
"""So small that a log term is a Gaussian."""


@cython.cfunc
@cython.exceptval(check=False)
def log_term(pull_squared: float, estimate: float, k: float, size: float) -> float:
    """A term's share of −2 ln L, with its scale profiled. k = 2ε²."""
    return (size + 1 / k) * log1p(k * pull_squared / estimate)


@cython.cfunc
@cython.exceptval(check=False)
def profiled_scale(pull_squared: float, estimate: float, k: float, size: float) -> float:
    """The variance scale that maximises the likelihood at fixed parameters."""
    return (estimate + k * pull_squared) / (1 + k * size)


@cython.cfunc
@cython.exceptval(check=False)
def scale_penalty(scale: float, estimate: float, k: float, size: float) -> float:
    """What a scale costs: `log_term` is the minimum over s of Q/s plus this."""
    ratio = scale * (1 + k * size) / estimate
    return (size + 1 / k) * (log(ratio) + 1 / ratio - 1)


@cython.cfunc
@cython.exceptval(check=False)
def stretched_pull(ratio: float, measured: float) -> float:
    """In a linear model, the factor on a term's pull if its scale is this many times larger."""
    return ratio / (1 + measured * (ratio - 1)) if ratio else 0


@cython.cfunc
@cython.exceptval(check=False)
def freed_share(ratio: float, measured: float) -> float:
    """The deviance then falls by this many times the term's Q/s."""
    return (ratio - 1) / (1 + measured * (ratio - 1))


@cython.final
@cython.cclass
class Constraints(Memory):
    size: Index
    inverse_variance: Vector
    """The diagonal of C⁻¹; 0 without a Gaussian constraint."""
    poisson_count: Index
    poisson: Positions
    control_counts: Vector
    correlated_count: Index
    correlated: Positions
    coupling: Vector
    """C⁻¹ among the correlated parameters, without its diagonal."""
    terms: Index
    first_member: Positions
    members: Positions
    term_of: Positions
    """For each parameter; `terms` if it has no ε."""
    term_size: Vector

    # The data.
    auxiliary: Vector
    estimates: Vector
    k: Vector

    # At the last point evaluated.
    x: Vector
    weighted: Vector
    """C⁻¹(θ − u)"""
    pull_squared: Vector
    scales: Vector
    """ŝ for each term, and then a 1."""

    def __init__(self, auxiliary: Any) -> None:
        terms = auxiliary.terms
        self.size = len(auxiliary.widths)
        self.inverse_variance = self.vector(auxiliary.inverse_variance)
        self.poisson_count = len(auxiliary.poisson)
        self.poisson = self.positions(auxiliary.poisson)
        self.control_counts = self.vector(auxiliary.factors)
        self.correlated_count = len(auxiliary.correlated)
        self.correlated = self.positions(auxiliary.correlated)
        self.coupling = self.vector(auxiliary.coupling)
        self.terms = terms.count
        self.term_size = self.vector(terms.size)
        self.first_member = self.positions(terms.first_member)
        self.members = self.positions(terms.members)
        self.term_of = self.positions(auxiliary.term_of)
        self.auxiliary = self.zeros(self.size)
        self.x = self.zeros(self.size)
        self.weighted = self.zeros(self.size)
        self.estimates, self.k = self.zeros(self.terms), self.zeros(self.terms)
        self.pull_squared = self.zeros(self.terms + 1)
        self.scales = self.zeros(self.terms + 1)
        self.scales[self.terms] = 1

    @cython.cfunc
    def load(self, data: Any) -> Nothing:
        copy(self.size, as_vector(data.auxiliary, self.size), self.auxiliary)
        copy(self.terms, as_vector(data.estimates, self.terms), self.estimates)
        copy(self.terms, as_vector(data.k, self.terms), self.k)

    @cython.cfunc
    @cython.exceptval(check=False)
    def hold_scale(self, term: Index, scale: float) -> Nothing:
        """Make a term a plain Gaussian of this variance: as ε goes to 0, its scale is v."""
        self.k[term], self.estimates[term] = _HELD_K, scale

    @cython.cfunc
    @cython.exceptval(check=False)
    def is_free(self, parameter: Index) -> Bool:
        return not (self.inverse_variance[parameter] or self.control_counts[parameter])

    @cython.cfunc
    @cython.exceptval(check=False)
    def centre(self, x: Vector) -> Nothing:
        """Put each constrained parameter where its auxiliary measurement has it."""
        for i in range(self.size):
            if self.inverse_variance[i]:
                x[i] = self.auxiliary[i]
            elif self.control_counts[i]:
                x[i] = self.auxiliary[i] / self.control_counts[i]

    @cython.cfunc
    @cython.exceptval(check=False)
    def deviance(self, x: Vector) -> float:
        total = self.measure_pulls(x)
        for i in range(self.poisson_count):
            parameter = self.poisson[i]
            rate = self.factor(parameter) * self.control_counts[parameter]
            total += poisson_deviance(self.auxiliary[parameter], rate)
        squared, estimates, k, size = self.pull_squared, self.estimates, self.k, self.term_size
        for term in range(self.terms):
            self.scales[term] = profiled_scale(squared[term], estimates[term], k[term], size[term])
        return total + self._log_terms()

    @cython.cfunc
    @cython.exceptval(check=False)
    def _log_terms(self) -> float:
        """The sum of each `log_term`. Neighbours of one kind share a logarithm, which is most of the cost."""
        k, size = self.k, self.term_size
        total = 0.0
        excess = 0.0
        for g in range(self.terms):
            # The product of their (1 + kQ/v) is kept less 1, so that a tiny k loses no digits.
            own = k[g] * self.pull_squared[g] / self.estimates[g]
            excess = excess * (1 + own) + own
            if g + 1 == self.terms or k[g + 1] != k[g] or size[g + 1] != size[g] or excess > _LARGEST_PRODUCT:
                total += (size[g] + 1 / k[g]) * log1p(excess)
                excess = 0
        return total

    @cython.cfunc
    @cython.exceptval(check=False)
    def measure_pulls(self, x: Vector) -> float:
        """Fill `weighted` and each term's Q. Returns the Q of the parameters without ε."""
        count = self.correlated_count
        for i in range(self.size):
            self.x[i] = x[i]
            self.weighted[i] = (x[i] - self.auxiliary[i]) * self.inverse_variance[i]
        for i in range(count):
            for j in range(count):
                offset = x[self.correlated[j]] - self.auxiliary[self.correlated[j]]
                self.weighted[self.correlated[i]] += self.coupling[i * count + j] * offset
        unscaled = 0.0
        for i in range(self.size):
            if self.term_of[i] == self.terms:
                unscaled += (x[i] - self.auxiliary[i]) * self.weighted[i]
        for term in range(self.terms):
            squared = 0.0
            for m in range(self.first_member[term], self.first_member[term + 1]):
                member = self.members[m]
                squared += (x[member] - self.auxiliary[member]) * self.weighted[member]
            self.pull_squared[term] = squared
        return unscaled

    @cython.cfunc
    @cython.exceptval(check=False)
    def gradient(self, scales: Vector, out: Vector) -> Nothing:
        """Of −ln L, with the scales held. At ŝ this is also the log terms' gradient."""
        for i in range(self.size):
            out[i] = self.weighted[i] / scales[self.term_of[i]]
        for i in range(self.poisson_count):
            parameter = self.poisson[i]
            factor = self.factor(parameter)
            out[parameter] = self.control_counts[parameter] - self.auxiliary[parameter] / factor

    @cython.cfunc
    @cython.exceptval(check=False)
    def factor(self, parameter: Index) -> float:
        return max(self.x[parameter], _SMALLEST_FACTOR)

    @cython.cfunc
    @cython.exceptval(check=False)
    def expected_precision(self, scales: Vector, information: Information) -> Nothing:
        """The constraints' Fisher information, with each term a Gaussian of the given scale."""
        for i in range(self.size):
            information.precision[i] = self.inverse_variance[i] / scales[self.term_of[i]]
        for i in range(self.poisson_count):
            parameter = self.poisson[i]
            information.precision[parameter] = self.control_counts[parameter] / self.factor(parameter)
        for i in range(self.correlated_count):
            information.coupling_scale[i] = 1 / scales[self.term_of[self.correlated[i]]]

    @cython.cfunc
    @cython.exceptval(check=False)
    def curvature(self, total_gradient: Vector, out: Vector) -> Nothing:
        """The diagonal of the Hessian with the scales held.

        A Poisson constraint's is count/γ². In the place of count/γ stands the pull that it has to balance.
        They agree at a minimum. Far from one, a step then neither overshoots to γ = 0 nor crawls from there.
        """
        for i in range(self.size):
            out[i] = self.inverse_variance[i] / self.scales[self.term_of[i]]
        for i in range(self.poisson_count):
            parameter = self.poisson[i]
            control = self.control_counts[parameter]
            own = self.auxiliary[parameter] / self.factor(parameter)
            balanced = max(total_gradient[parameter] + own, min(own, control), 1e-12 * control)
            out[parameter] = balanced / self.factor(parameter)

    @cython.cfunc
    @cython.exceptval(check=False)
    def softening(self, term: Index) -> float:
        """c, where a log term's Hessian is C⁻¹/ŝ − c w wᵀ and w is `weighted`."""
        return 2 * self.k[term] / (1 + self.k[term] * self.term_size[term]) / self.scales[term] ** 2

    @cython.cfunc
    @cython.exceptval(check=False)
    def add_rest_of_hessian_times(self, vector: Vector, out: Vector) -> Nothing:
        """What `curvature` leaves out: the correlations and the softening."""
        count = self.correlated_count
        for i in range(count):
            scale = self.scales[self.term_of[self.correlated[i]]]
            for j in range(count):
                out[self.correlated[i]] += self.coupling[i * count + j] * vector[self.correlated[j]] / scale
        for term in range(self.terms):
            change = 0.0
            for m in range(self.first_member[term], self.first_member[term + 1]):
                change += self.weighted[self.members[m]] * vector[self.members[m]]
            change *= self.softening(term)
            for m in range(self.first_member[term], self.first_member[term + 1]):
                out[self.members[m]] -= change * self.weighted[self.members[m]]

    @cython.cfunc
    @cython.exceptval(check=False)
    def first_correlated(self, term: Index) -> Index:
        """Where a term's members start among the correlated parameters; -1 if they are uncorrelated."""
        for i in range(self.correlated_count):
            if self.term_of[self.correlated[i]] == term:
                return i
        return -1

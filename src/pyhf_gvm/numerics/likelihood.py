"""The compiled likelihood: its value, gradient, Fisher information and Hessian, for a batch of points.

Values are *deviances*: −2 ln L above the saturated model. Derivatives are those of half the deviance,
so that the inverse Hessian is the covariance.
"""

from copy import copy
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pyhf_gvm.numerics.bins import Bins, barrier
from pyhf_gvm.numerics.constraints import Constraints, Precision, Pulls
from pyhf_gvm.numerics.dataset import Dataset
from pyhf_gvm.numerics.hessian import CurvedHessian, Downdated, Solver
from pyhf_gvm.numerics.information import Elimination, Information
from pyhf_gvm.numerics.layout import Jacobian
from pyhf_gvm.numerics.terms import Array, Mask, log_term
from pyhf_gvm.numerics.yields import CellValues, LinearYields, Yields

_NUMBERS_IN_CACHE = 300_000
_LEAST_STIFFNESS = 0.1


class Point(NamedTuple):
    """The likelihood at a batch of parameter vectors."""

    x: Array
    data: Dataset
    deviance: Array
    force: Array
    values: CellValues
    pulls: Pulls

    @property
    def yields(self) -> Array:
        return self.values.yields


class Truth(NamedTuple):
    """What toys are drawn around."""

    x: Array
    scales: Array
    yields: Array


class Slope(NamedTuple):
    """The first derivatives at a `Point`."""

    gradient: Array
    constraint_gradient: Array
    jacobian: Jacobian
    """Of the whitened yields."""
    bend: Array | None
    """What the yields' curvature adds to the Hessian's diagonal, roughly: (batch, interpolated)."""


class Caution(NamedTuple):
    """How far to trust the local curvature of each item. None stands for no caution at all."""

    far: Mask | None = None
    """Far from a minimum, the expected curvature is safer than the observed one."""
    damping: Array | None = None
    """Extra precision on the parameters that the yields bend with."""


class MainModel:
    """The part of a likelihood that doesn't change with ε or with correlations."""

    def __init__(self, yields: Yields, bins: Bins) -> None:
        self.bins, self.layout = bins, yields.layout
        self.curved = None if yields.is_linear else yields
        self.yields: Yields | LinearYields = yields
        self.constant_jacobian: Jacobian | None = None
        """Of the whitened yields, in a linear model."""
        if self.curved is None:
            self.yields = LinearYields(yields)
            shared, local = self.yields.constant_jacobian
            self.constant_jacobian = Jacobian(bins.whiten(shared), local)
        at_rest = np.ones((1, self.layout.size))
        at_rest[:, yields.interpolated] = 0
        self.typical_yields = np.maximum(np.abs(self.yields.evaluate(at_rest).yields[0]), 0.01)
        numbers = (bins.count + 8) * (len(self.layout.shared) + 8)
        if self.curved is not None:
            numbers += yields.cells.norm_factors.rates.size
        self.batch_size = max(1, _NUMBERS_IN_CACHE // numbers)
        """How many items to work on at once."""


class Likelihood:
    """A main model and its constraints."""

    def __init__(self, main: MainModel, constraints: Constraints) -> None:
        self.main, self.constraints = main, constraints
        self.bins, self.layout, self.curved, self.terms = (
            main.bins,
            main.layout,
            main.curved,
            constraints.terms,
        )
        self.size = self.layout.size
        self._plan = Elimination(self.layout, constraints, main.constant_jacobian)

    def rounded(self, share: float) -> "Likelihood":
        """The same with the corners of clipping rounded, over this share of each bin's typical yield."""
        assert self.curved is not None and self.curved.clipping is not None
        rounded, main, curved = copy(self), copy(self.main), copy(self.curved)
        curved.clipping = replace(self.curved.clipping, rounding=share * main.typical_yields)
        rounded.main, rounded.curved, main.curved, main.yields = main, curved, curved, curved
        return rounded

    def batches(self, count: int) -> list[slice]:
        """Parts that are small enough to stay in the processor's cache."""
        size = self.main.batch_size
        return [slice(first, first + size) for first in range(0, count, size)]

    def dataset(self, counts: Array, auxiliary: Array, estimates: Array, k: Array | None = None) -> Dataset:
        k = np.zeros(estimates.shape) + (self.terms.k if k is None else k)
        log_floor, wall, stiffness = barrier(counts * self.bins.is_poisson)
        return Dataset(
            counts,
            auxiliary,
            estimates,
            k,
            log_floor,
            np.where(self.bins.is_poisson, wall, -np.inf),
            stiffness,
        )

    def unpack(self, vectors: Array) -> Dataset:
        """From pyhf's data vectors: (batch, main + auxiliary + v)."""
        bins, constrained = self.bins.count, self.constraints.constrained
        auxiliary = np.zeros((len(vectors), self.size))
        auxiliary[:, constrained] = vectors[:, bins : bins + len(constrained)]
        return self.dataset(vectors[:, :bins], auxiliary, vectors[:, bins + len(constrained) :])

    def saturated(self, data: Dataset) -> float:
        """−2 ln L minus the deviance, for the first item."""
        return self.bins.saturated(data.counts[0]) + self.constraints.saturated(data.auxiliary[0])

    def draw(self, truth: Truth, k: Array, count: int, rng: "np.random.Generator") -> Dataset:
        """Toys: the main data, u and v."""
        counts = self.bins.draw(truth.yields, count, rng)
        return self.dataset(counts, *self.constraints.draw(truth.x, truth.scales, k, count, rng), k)

    def log_density(self, truth: Truth, toys: Dataset) -> Array:
        """Of drawing each toy, up to a term that does not depend on the truth."""
        size, scales = self.terms.size, truth.scales
        pulls = self.constraints.pulls(np.tile(truth.x, (toys.batch, 1)), toys)
        at_true_scale = (pulls.squared + toys.estimates / toys.k) / scales + (size + 1 / toys.k) * np.log(
            scales
        )
        unprofiled = at_true_scale - log_term(pulls.squared, toys.estimates, toys.k, size)
        main = self.bins.deviance(np.tile(truth.yields, (toys.batch, 1)), toys)[0]
        return -(main + pulls.deviance + unprofiled.sum(axis=1)) / 2

    def evaluate(self, x: Array, data: Dataset) -> Point:
        values = self.main.yields.evaluate(x)
        deviance, force = self.bins.deviance(values.yields, data)
        pulls = self.constraints.pulls(x, data)
        return Point(x, data, deviance + pulls.deviance, force, values, pulls)

    def slope(self, at: Point, *, with_bend: bool = False) -> Slope:
        jacobian, bend = self.main.constant_jacobian, None
        if jacobian is None:
            assert self.curved is not None
            force = self.bins.unwhitened(at.force) if with_bend else None
            (shared, local), bend = self.curved.jacobian(at.values, force)
            jacobian = Jacobian(self.bins.whiten(shared), local)
        own = self.constraints.gradient(at.x, at.data, at.pulls.weighted, at.pulls.scales)
        return Slope(
            own + jacobian.apply_transposed(self.layout, at.force[..., None])[..., 0], own, jacobian, bend
        )

    def fisher(self, x: Array, yields: Array, jacobian: Jacobian, scales: Array, held: Mask) -> Information:
        """The expected information, with each term a Gaussian of the given scale."""
        precision = self.constraints.precision(x, scales)
        return Information(self._plan, jacobian, self.bins.fisher_weight(yields), precision, held)

    def scoring(self, at: Point, slope: Slope, held: Mask, caution: Caution) -> Information:
        """A cheap, positive stand-in for the Hessian. It is Fisher's for the items that are far."""
        far, damping = caution
        poisson_force = self.constraints.poisson_force(at.x, at.data, slope.gradient)
        precision = self.constraints.precision(at.x, at.pulls.scales, poisson_force)
        if far is None or damping is not None or np.count_nonzero(far) < len(far):
            diagonal, change = precision.diagonal, self._single_softening(at, slope)
            if self.curved is not None and slope.bend is not None:
                change[:, self.curved.interpolated] -= slope.bend
            if precision.coupling is not None:
                change[:, self.constraints.correlated] = np.minimum(change[:, self.constraints.correlated], 0)
            if far is not None:
                change[far] = 0 if damping is None else np.minimum(change[far], 0) * (damping[far, None] > 0)
            diagonal -= np.minimum(change, (1 - _LEAST_STIFFNESS) * diagonal)
        self._damp(precision, damping)
        weight = self.bins.observed_weight(at.yields, at.data, far)
        return Information(self._plan, slope.jacobian, weight, precision, held)

    def hessian(self, at: Point, slope: Slope, held: Mask, caution: Caution | None = None) -> Solver:
        """The exact Hessian. With a `caution` it is for stepping, and equals that only at a minimum."""
        far, damping = caution or Caution()
        poisson_force = self.constraints.poisson_force(
            at.x, at.data, None if caution is None else slope.gradient
        )
        diagonal, coupling = self.constraints.precision(at.x, at.pulls.scales, poisson_force)
        precision = Precision(diagonal - self._single_softening(at, slope), coupling)
        self._damp(precision, damping)
        weight = self.bins.observed_weight(at.yields, at.data, far)
        solver: Information | CurvedHessian
        if self.curved is None:
            solver = Information(self._plan, slope.jacobian, weight, precision, held)
        else:
            curvature = self.curved.curvature(at.values, self.bins.unwhitened(at.force))
            correlated = self.constraints.correlated
            solver = CurvedHessian(
                self.layout, slope.jacobian, weight, curvature, precision, correlated, held
            )
        terms = self.terms
        if not len(terms.joint):
            return solver
        scaled = slope.constraint_gradient * terms.spread(
            np.sqrt(self.constraints.softening(at.data)), self.size
        )
        return Downdated(solver, terms, scaled)

    def _damp(self, precision: Precision, damping: Array | None) -> None:
        if damping is not None and self.curved is not None:
            precision.diagonal[:, self.curved.bent] += damping[:, None]

    def _single_softening(self, at: Point, slope: Slope) -> Array:
        """What each one-parameter log term takes off the diagonal."""
        softening = np.zeros(at.x.shape)
        if len(self.terms.single):
            members = self.terms.single_members
            strength = self.constraints.softening(at.data).take(self.terms.single, axis=1)
            softening[:, members] = strength * slope.constraint_gradient.take(members, axis=1) ** 2
        return softening

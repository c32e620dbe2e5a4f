"""The variance scales of the marginal likelihood, in which the nuisance parameters are integrated out.

A profile fit makes a scale too small: it counts all N of a term's parameters, though the data scatter only
in those that they measure. Laplace's approximation to the integral counts them rightly. Compiled.
"""

from typing import Any

import cython
import numpy as np

if not cython.compiled:
    from pyhf_gvm.calibration.scale_steps import KNOWN_SCALE_K, ScaleSteps
    from pyhf_gvm.calibration.term_shares import TermShares
    from pyhf_gvm.likelihood.constraints import Constraints, scale_penalty
    from pyhf_gvm.likelihood.deviance import Deviance
    from pyhf_gvm.linalg.memory import (
        Bool,
        Flags,
        Index,
        Memory,
        Nothing,
        Vector,
        as_array,
        as_vector,
        copy,
        exp,
        log,
    )
    from pyhf_gvm.search.local_fit import LocalFit

_MARGINAL_TOLERANCE = cython.declare(cython.double, 1e-4)
"""What one more round could still change in −2 ln L."""
_AT_VERTEX = cython.declare(cython.double, 0.01)
"""A parameter whose slopes give less than this share of its curvature rests on a parabola's vertex."""
_MOST_ROUNDS = cython.declare(Index, 100)
_ALLOWED_RISE = cython.declare(cython.double, 0.5)
"""In one round. The smooth estimate of a scale lies a little above the minimum."""


@cython.final
@cython.cclass
class MarginalFit(Memory):
    """After `run`, the other methods describe that fit, until anything else moves the evaluator."""

    shares: TermShares
    deviance: Deviance
    _constraints: Constraints
    _local: LocalFit
    _steps: ScaleSteps
    _x: Vector
    _former_x: Vector
    _estimates: Vector
    _profiled: Vector
    _reference: Vector
    _own_information: Vector
    _bend: Vector
    _is_held: Flags
    """The fixed parameters, and the free ones that have met a bound."""

    def __init__(self, deviance: Deviance, newton_settings: Any) -> None:
        self.deviance, self._constraints = deviance, deviance.constraints
        terms = deviance.constraints.terms
        self.shares = TermShares(deviance)
        self._local = LocalFit(deviance, newton_settings)
        self._steps = ScaleSteps(self.shares)
        self._x, self._former_x = self.zeros(deviance.size), self.zeros(deviance.size)
        self._estimates, self._profiled = self.zeros(terms), self.zeros(terms + 1)
        self._reference = self.vector(np.ones(terms + 1))
        self._own_information, self._bend = self.zeros(deviance.size), self.zeros(deviance.size)
        self._is_held = self.zero_flags(deviance.size)

    def run(self, problem: Any, x: Any) -> float:
        """From the profile fit x of this problem. Returns the deviance at the scales, with their price."""
        steps, size = self._steps, self.deviance.size
        deviance = self._start(problem, x)
        price = self._price()
        self._find_shares()
        for _ in range(_MOST_ROUNDS):
            steps.find(self._estimates, self._constraints.pull_squared)
            if not steps.size > _MARGINAL_TOLERANCE:
                break
            copy(size, self._x, self._former_x)
            self._step_scales(1)
            refitted = self._local.run(self._x, problem.tolerance)
            if refitted + self._price() + steps.volume_change < deviance + price + _ALLOWED_RISE:
                deviance = refitted
            else:
                self._step_scales(-1)
                copy(size, self._former_x, self._x)
                self.deviance.densities.reset_edges()
                self.deviance.value(self._x)
                steps.restrain()
            price = self._price()
            self._find_shares()
        return deviance + price

    @cython.cfunc
    def _start(self, problem: Any, x: Any) -> float:
        """A profile fit is also the fit with the scales held at ŝ. Returns the deviance of that."""
        constraints, shares, newton = self._constraints, self.shares, self._local.newton
        size = self.deviance.size
        copy(size, as_vector(problem.lower, size), newton.lower)
        copy(size, as_vector(problem.upper, size), newton.upper)
        copy(size, as_vector(x, size), self._x)
        for i in range(size):
            self._is_held[i] = newton.lower[i] == newton.upper[i]
        deviance = self.deviance.at(x, problem.data)
        copy(constraints.terms, constraints.k, shares.k)
        copy(constraints.terms, constraints.estimates, self._estimates)
        copy(constraints.terms + 1, constraints.scales, self._profiled)
        copy(constraints.terms, constraints.scales, shares.scales)
        self._steps.reset()
        for g in range(constraints.terms):
            if shares.k[g] > KNOWN_SCALE_K:
                deviance -= scale_penalty(
                    constraints.scales[g],
                    constraints.estimates[g],
                    constraints.k[g],
                    constraints.term_size[g],
                )
        return deviance

    @cython.cfunc
    def _step_scales(self, direction: float) -> Nothing:
        """Take the steps, or take them back."""
        for g in range(self.shares.count):
            self.shares.scales[g] *= exp(direction * self._steps.steps[g])
            self._constraints.hold_scale(g, self.shares.scales[g])

    @cython.cfunc
    def _price(self) -> float:
        """Σ ν (ln s/v + v/s − 1)"""
        shares = self.shares
        total = 0.0
        for g in range(shares.count):
            if shares.k[g] > KNOWN_SCALE_K:
                total += scale_penalty(shares.scales[g], self._estimates[g], shares.k[g], 0)
        return total

    @cython.cfunc
    def _find_shares(self) -> Nothing:
        deviance, newton = self.deviance, self._local.newton
        deviance.differentiate()
        if deviance.yields.has_formulas:
            deviance.update_curvature()
            deviance.curvature.whole_diagonal(self._bend)
        deviance.densities.secant_weights(deviance.yields.totals, deviance.information.weight)
        deviance.jacobian.weighted_squares(deviance.information.weight, self._own_information)
        # A share jumps when its parameter is held. So a bound holds no constrained one, and lets go of no
        # free one: else the scales can circle between two states for ever. The vertex of c² is a bound too.
        for i in range(deviance.size):
            is_inside: Bool = newton.lower[i] < self._x[i] < newton.upper[i]
            has_slope: Bool = self._own_information[i] > max(_AT_VERTEX * self._bend[i], 1e-50)
            if self._constraints.is_free(i) and not (is_inside and has_slope):
                self._is_held[i] = True
        deviance.factorise_at_scales(self.shares.scales, self._is_held)
        self.shares.find(True)

    def point(self) -> Any:
        return as_array(self._x, self.deviance.size)

    def scales(self) -> Any:
        return as_array(self.shares.scales, self.shares.count)

    def log_volume(self, reference: Any) -> float:
        """Laplace's part of −2 ln L, above that at the `reference` scales. Ask for it first.

        Both are taken at this fit's parameters, so that the part which is there without ε cancels.
        """
        shares, information = self.shares, self.deviance.information
        total = information.log_determinant()
        copy(shares.count, as_vector(reference, shares.count), self._reference)
        self.deviance.factorise_at_scales(self._reference, self._is_held)
        for g in range(shares.count):
            total += shares.size[g] * log(shares.scales[g] / self._reference[g])
        return total - information.log_determinant()

    def use_information(self, released: Any, at_profiled_scales: Bool) -> None:
        """Make the evaluator's `solve` and `variances` work with the information here.

        The `released` parameters float in it, though the fit held them.
        """
        for i in released:
            self._is_held[i] = False
        scales = self._profiled if at_profiled_scales else self.shares.scales
        self.deviance.factorise_at_scales(scales, self._is_held)

    def measured(self) -> tuple[Any, Any]:
        """Each term's tr B and tr B²."""
        shares = self.shares
        return as_array(shares.measured, shares.count), as_array(shares.measured_square, shares.count)

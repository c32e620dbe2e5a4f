"""One problem's best minimum so far, and fits from other points that may replace it. Compiled."""

from typing import Any

import cython

if not cython.compiled:
    from pyhf_gvm.likelihood.constraints import Constraints
    from pyhf_gvm.likelihood.deviance import Deviance
    from pyhf_gvm.linalg.memory import Bool, Flags, Index, Memory, Nothing, Vector, as_array, as_vector, copy
    from pyhf_gvm.minimize.newton import Newton
    from pyhf_gvm.search.local_fit import LocalFit

_DISTINCT = cython.declare(cython.double, 1e-4)
"""Minima that differ by less than this in −2 ln L are equally good."""


@cython.final
@cython.cclass
class Restarts(Memory):
    """Call `begin`. For each try, set `trial`, and call `restart`; or hold scales, and `guided_restart`."""

    local: LocalFit
    newton: Newton
    trial: Vector
    _deviance: Deviance
    _constraints: Constraints
    _size: Index
    _settings: Any
    _most_iterations: Index

    # The problem in hand.
    fixed: Flags
    k: Vector
    estimates: Vector
    start: Vector
    tolerance: float
    margin: float

    # Its best minimum so far: the fields of a `Minimum`.
    best: Vector
    lowest: float
    converged: Bool
    _may_be_flat: Bool
    _rivals: list
    _is_on_edge: Bool
    _is_at_wall: Bool
    _has_changed_valley: Bool
    _negative_bin: Index
    _is_inverted: Bool

    def __init__(self, deviance: Deviance, newton_settings: Any, settings: Any) -> None:
        self._deviance, self._constraints = deviance, deviance.constraints
        self._settings, self._most_iterations = settings, newton_settings.most_iterations
        self._size = size = deviance.size
        self.local = LocalFit(deviance, newton_settings)
        self.newton = self.local.newton
        self.fixed = self.zero_flags(size)
        self.k = self.zeros(deviance.constraints.terms)
        self.estimates = self.zeros(deviance.constraints.terms)
        self.start = self.zeros(size)
        self.best = self.zeros(size)
        self.trial = self.zeros(size)

    @cython.cfunc
    def begin(self, problem: Any, start: Any, margin: float) -> Nothing:
        """Take on a problem, and descend from the start."""
        newton, constraints, size = self.newton, self._constraints, self._size
        self._deviance.load(problem.data)
        copy(constraints.terms, constraints.k, self.k)
        copy(constraints.terms, constraints.estimates, self.estimates)
        copy(size, as_vector(problem.lower, size), newton.lower)
        copy(size, as_vector(problem.upper, size), newton.upper)
        copy(size, as_vector(start, size), self.start)
        copy(size, self.start, self.trial)
        for i in range(size):
            self.fixed[i] = newton.lower[i] == newton.upper[i]
        self.tolerance = problem.tolerance
        self.margin = margin
        self._rivals = []
        self._has_changed_valley = False
        newton.iterations = 0
        newton.known_minimum = cython.NULL
        self._end_guide()  # An interrupt may have cut one short.
        self._adopt(self.local.run_upright(self.trial, self.tolerance))

    @cython.cfunc
    def minimum(self, heavy_tails: tuple) -> tuple:
        """The fields of a `Minimum`."""
        return (
            as_array(self.best, self._size),
            self.lowest,
            self.converged,
            self.newton.iterations,
            self._may_be_flat,
            tuple([rival for rival in self._rivals if rival[0] < self.lowest + self.margin]),
            self._is_on_edge,
            self._is_at_wall,
            self._has_changed_valley,
            self._negative_bin if self._negative_bin >= 0 else None,
            self._is_inverted,
            heavy_tails,
        )

    @cython.cfunc
    def _adopt(self, deviance: float) -> Nothing:
        """Take the point of the last fit as the best."""
        newton, x = self.newton, self.trial
        copy(self._size, x, self.best)
        self.lowest, self.converged = deviance, newton.converged
        self._may_be_flat = self.margin > 0 and self._deviance.may_be_flat(self.fixed, newton.gradient)
        self._is_at_wall = self._deviance.densities.is_past_edge
        self._negative_bin = self._deviance.yields.bin_with_negative_sample(0)
        self._is_inverted = self._negative_bin >= 0 and self.local.is_inverted()
        self._is_on_edge = False
        for i in range(self._size):
            self._is_on_edge |= (x[i] <= newton.lower[i]) != (x[i] >= newton.upper[i])

    @cython.cfunc
    def start_at_best(self) -> Nothing:
        copy(self._size, self.best, self.trial)

    @cython.cfunc
    def start_without_epsilon(self, x: Vector) -> Nothing:
        copy(self._size, x, self.trial)
        for term in range(self._constraints.terms):
            self._constraints.hold_scale(term, self.estimates[term])

    @cython.cfunc
    def release_scales(self) -> Nothing:
        copy(self._constraints.terms, self.k, self._constraints.k)
        copy(self._constraints.terms, self.estimates, self._constraints.estimates)

    @cython.cfunc
    def guide(self) -> float:
        """A rough fit with some scales held, which leads the trial point into another basin."""
        newton, densities = self.newton, self._deviance.densities
        newton.known_minimum = cython.NULL
        densities.reset_edges()
        newton.most_iterations = self._settings.guide_iterations
        newton.rough_tolerance = self._settings.guide_tolerance
        value = newton.descend(self.trial, newton.rough_tolerance / 10, densities.any_poisson)
        self._end_guide()
        return 2 * value

    @cython.cfunc
    def _end_guide(self) -> Nothing:
        self.newton.most_iterations, self.newton.rough_tolerance = self._most_iterations, 0

    @cython.cfunc
    def guided_restart(self) -> Bool:
        self.guide()
        self.release_scales()
        deviance, settings = self._deviance, self._settings
        reached = 2 * deviance.value(self.trial)
        slack: float = settings.guide_slack * (1 + max(self.lowest - deviance.jacobian.bins, 0) / 10)
        is_hopeless: Bool = self.newton.converged and reached > self.lowest + self.margin + slack
        return not is_hopeless and self.restart()

    @cython.cfunc
    def restart(self) -> Bool:
        """Fit from the trial point. True if that gives a new best."""
        newton = self.newton
        newton.known_minimum = self.best if self.converged else cython.NULL
        newton.give_up_above = (self.lowest + self.margin) / 2
        deviance = self.local.run(self.trial, self.tolerance)
        if newton.gave_up or (self.local.is_inverted() and not self._is_inverted):
            return False
        # A fit that got lower without converging shows that the present minimum is not the answer.
        is_lower: Bool = deviance < self.lowest - _DISTINCT
        if is_lower or (newton.converged and not self.converged and deviance < self.lowest + _DISTINCT):
            if self.converged:
                self._rivals.append((self.lowest, as_array(self.best, self._size)))
            self._adopt(deviance)
            self._has_changed_valley = True
            return True
        if newton.converged and deviance < self.lowest + self.margin:
            self._rivals.append((deviance, as_array(self.trial, self._size)))
        return False

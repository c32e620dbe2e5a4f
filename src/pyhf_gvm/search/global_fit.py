"""The global minimum: descend, restart wherever another minimum may lie, and move on until none is lower. Compiled."""

from typing import Any

import cython
import numpy as np

if not cython.compiled:
    from pyhf_gvm.likelihood.constraints import Constraints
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
        sqrt,
    )
    from pyhf_gvm.minimize.newton import Newton
    from pyhf_gvm.search.local_fit import LocalFit
    from pyhf_gvm.search.shortlist import Shortlist
    from pyhf_gvm.search.tails import Tails
    from pyhf_gvm.search.valleys import Valleys

_DISTINCT = cython.declare(cython.double, 1e-4)
"""Minima that differ by less than this in −2 ln L are equally good."""
_MOST_MOVES = cython.declare(Index, 50)


@cython.final
@cython.cclass
class GlobalFit(Memory):
    _deviance: Deviance
    _constraints: Constraints
    _local: LocalFit
    _newton: Newton
    _valleys: Valleys
    _tails: Tails
    _jumps: Shortlist
    _growing: Shortlist
    _shrinking: Shortlist
    _size: Index
    _hold_first: float
    _guide_tolerance: float
    _tension: float
    _random_starts: Index
    _noise: Vector
    _noise_used: Index
    restarts = cython.declare(Index, visibility="public")

    # The problem in hand, and its best minimum so far.
    _fixed: Flags
    _tolerance: float
    _margin: float
    _best: Vector
    _best_scales: Vector
    _lowest: float
    _converged: Bool
    _may_be_flat: Bool
    _is_on_edge: Bool
    _is_at_wall: Bool
    _rivals: list
    _trial: Vector
    _start: Vector

    def __init__(self, deviance: Deviance, newton_settings: Any, settings: Any) -> None:
        self._deviance, self._constraints, self._size = deviance, deviance.constraints, deviance.size
        self._local = LocalFit(deviance, newton_settings)
        self._newton = self._local.newton
        self._valleys, self._tails = Valleys(deviance, settings), Tails(deviance, settings)
        self._jumps = Shortlist(settings.most_valleys)
        self._growing, self._shrinking = Shortlist(settings.most_tails), Shortlist(settings.most_tails)
        self._hold_first, self._guide_tolerance = settings.hold_first, settings.guide_tolerance
        self._tension, self._random_starts = settings.tension, settings.random_starts
        self._fixed, self._best_scales = self.flags(np.zeros(self._size)), self.zeros(deviance.constraints.terms)
        self._best, self._trial, self._start = self.zeros(self._size), self.zeros(self._size), self.zeros(self._size)

    def counts(self):
        r = self._newton.products, self.restarts
        self._newton.products = self.restarts = 0
        return r

    def minimise(self, problem: Any, start: Any, margin: float, is_local: Bool) -> tuple:
        """The fields of a `Minimum`, with its rivals within `margin`. A local fit looks for no others."""
        self._pose(problem, start, margin)
        self._newton.known_minimum = cython.NULL
        self._adopt(self._local.run(self._trial, self._tolerance, self._deviance.densities.any_poisson))
        for _ in range(0 if is_local else _MOST_MOVES):
            if not self._find_lower():
                break
        rivals = tuple([rival for rival in self._rivals if rival[0] < self._lowest + margin])
        best = as_array(self._best, self._size)
        return best, self._lowest, self._converged, self._newton.iterations, self._may_be_flat, rivals, self._is_on_edge, self._is_at_wall

    @cython.cfunc
    def _pose(self, problem: Any, start: Any, margin: float) -> Nothing:
        newton, size = self._newton, self._size
        self._deviance.load(problem.data)
        copy(size, as_vector(problem.lower, size), newton.lower)
        copy(size, as_vector(problem.upper, size), newton.upper)
        copy(size, as_vector(start, size), self._trial)
        copy(size, self._trial, self._start)
        for i in range(size):
            self._fixed[i] = newton.lower[i] == newton.upper[i]
        self._tolerance, self._margin, self._rivals = problem.tolerance, margin, []
        newton.iterations = self._noise_used = 0

    @cython.cfunc
    def _adopt(self, deviance: float) -> Nothing:
        """Take the point of the last fit as the best."""
        self._lowest, self._converged = deviance, self._newton.converged
        self._may_be_flat = self._margin > 0 and self._deviance.may_be_flat(self._fixed, self._newton.gradient)
        self._is_on_edge, self._is_at_wall = False, self._deviance.densities.is_past_edge
        for i in range(self._size):
            self._is_on_edge |= (self._trial[i] <= self._newton.lower[i]) != (self._trial[i] >= self._newton.upper[i])
        copy(self._size, self._trial, self._best)
        copy(self._constraints.terms, self._constraints.scales, self._best_scales)

    @cython.cfunc
    def _find_lower(self) -> Bool:
        """Try the likely places in turn, until one is lower. The likelihood must be at the best point."""
        jumps, growing, shrinking = self._jumps, self._growing, self._shrinking
        self._valleys.propose(self._newton.lower, self._newton.upper, jumps)
        self._tails.propose(self._fixed, self._lowest, self._margin, growing, shrinking)
        for i in range(growing.count):
            if self._try_scale(growing.index[i], growing.value[i], False):
                return True
        for i in range(jumps.count):
            if self._try_jump(jumps.index[i], jumps.value[i]):
                return True
        for i in range(shrinking.count):
            if self._try_scale(shrinking.index[i], shrinking.value[i], False):
                return True
        bins = self._deviance.jacobian.bins
        if self._lowest > bins + self._tension * (sqrt(bins) + 3) or not self._converged:
            for i in range(self._random_starts):
                if self._try_random(i):
                    return True
        return False

    @cython.cfunc
    def _try_jump(self, parameter: Index, alpha: float) -> Bool:
        newton = self._newton
        copy(self._size, self._best, self._trial)
        self._trial[parameter] = alpha
        if self._hold_first:
            bounds = newton.lower[parameter], newton.upper[parameter]
            newton.lower[parameter] = newton.upper[parameter] = alpha
            self._guide()
            newton.lower[parameter], newton.upper[parameter] = bounds
        return self._restart()

    @cython.cfunc
    def _try_scale(self, term: Index, scale: float, calm: Bool) -> Bool:
        constraints = self._constraints
        copy(self._size, self._best, self._trial)
        copy(constraints.terms, self._best_scales, constraints.scales)
        constraints.scales[term] = scale
        constraints.has_fixed_scales = True
        self._guide()
        constraints.has_fixed_scales = False
        return self._restart()

    @cython.cfunc
    def _random(self) -> float:
        self._noise_used = (self._noise_used * 1103515245 + 12345) % 2147483648
        return self._noise_used / 2147483648.0

    @cython.cfunc
    def _try_random(self, number: Index) -> Bool:
        c = self._constraints
        copy(self._size, self._best if number % 2 else self._start, self._trial)
        reach = 0.5 + 3 * self._random()
        for i in range(self._size):
            if self._deviance.is_nonlinear[i]:
                self._trial[i] += reach * (2 * self._random() - 1)
        if c.terms:
            chance = self._random() * 0.5
            for g in range(c.terms):
                c.scales[g] = 1e3 if self._random() < chance else 1
            c.has_fixed_scales = True
            self._guide()
            c.has_fixed_scales = False
        return self._restart()

    @cython.cfunc
    def _guide(self) -> Nothing:
        """A rough fit of a changed problem, which leads the trial point into another basin."""
        self._newton.known_minimum = cython.NULL
        self._deviance.densities.reset_edges()
        self._newton.descend(self._trial, self._guide_tolerance, self._deviance.densities.any_poisson)

    @cython.cfunc
    def _restart(self) -> Bool:
        """Fit from the trial point. True if that gives a new best."""
        newton = self._newton
        self.restarts += 1
        newton.known_minimum = self._best if self._converged else cython.NULL
        newton.give_up_above = (self._lowest + self._margin) / 2
        deviance = self._local.run(self._trial, self._tolerance, self._deviance.densities.any_poisson)
        if newton.gave_up:
            return False
        # A fit that got lower without converging shows that the present minimum is not the answer.
        is_better: Bool = deviance < self._lowest - _DISTINCT
        is_better |= newton.converged and not self._converged and deviance < self._lowest + _DISTINCT
        if not is_better:
            if newton.converged and deviance < self._lowest + self._margin:
                self._rivals.append((deviance, as_array(self._trial, self._size)))
            return False
        if self._converged and self._margin > 0:
            self._rivals.append((self._lowest, as_array(self._best, self._size)))
        self._adopt(deviance)
        return True

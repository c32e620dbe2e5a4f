"""The global minimum: descend, restart wherever another may lie, and move on until none is lower. Compiled.

`Valleys`, `Tails`, `Handovers`, `Swellings`, `Surges` and `Mirrors` each know one way in which a likelihood
is not convex, and say where to restart. They approximate, so a fit under tension also gets restarts at
random, and a tiny model gets `Displacements`. The search is no proof: benchmarks/missed_minima.py measures
what it misses.
"""

from typing import Any

import cython

if not cython.compiled:
    from pyhf_gvm.likelihood.constraints import Constraints
    from pyhf_gvm.likelihood.deviance import Deviance
    from pyhf_gvm.linalg.memory import (
        INFINITY,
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
    from pyhf_gvm.search.displacements import Displacements
    from pyhf_gvm.search.handovers import Handovers
    from pyhf_gvm.search.local_fit import LocalFit
    from pyhf_gvm.search.mirrors import Mirrors
    from pyhf_gvm.search.scatter import Scatter
    from pyhf_gvm.search.shortlist import Shortlist
    from pyhf_gvm.search.surges import Surges
    from pyhf_gvm.search.swellings import Swellings
    from pyhf_gvm.search.tails import LOOSE, TIGHT, Tails
    from pyhf_gvm.search.valleys import Valleys

_DISTINCT = cython.declare(cython.double, 1e-4)
"""Minima that differ by less than this in −2 ln L are equally good."""
_ITERATIONS_OF_SCATTERING = cython.declare(Index, 100)
"""Four or five restarts. Without a heavy tail one in hundreds finds anything, so fewer are left out."""
_ITERATIONS_OF_DISPLACING = cython.declare(Index, 60)
"""With fewer, not even the free factors would each be tried."""
_ITERATIONS_PER_PARAMETER = cython.declare(Index, 120)
"""Random restarts have covered a model of a few parameters long before their budget is spent."""
_HEAVY_EFFORT = cython.declare(cython.double, 3.0)
_RESTARTS_PER_PARABOLA = cython.declare(Index, 12)
_ROUNDS_OF_HANDOVERS = cython.declare(Index, 4)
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
    _handovers: Handovers
    _mirrors: Mirrors
    _swellings: Swellings
    _surges: Surges
    _displacements: Displacements
    """None unless the model is tiny."""
    _scatter: Scatter
    _jumps: Shortlist
    _growing: Shortlist
    _strained: Shortlist
    _swollen: Shortlist
    _surging: Shortlist
    _outvoted: Shortlist
    _heavy: Shortlist
    _size: Index
    _settings: Any
    _most_iterations: Index
    _random_iterations: float
    _heavy_k: float
    _displacing_iterations: float
    _always_displaces: Bool

    # The problem in hand.
    _fixed: Flags
    _stopped: Flags
    """A parameter that rests on a bound cannot take up a term's pull, any more than a fixed one."""
    _k: Vector
    _estimates: Vector
    _start: Vector
    _tolerance: float
    _margin: float
    _has_tried_gaussian: Bool
    """From the start. That would go the same way after every move."""

    # Its best minimum so far: the fields of a `Minimum`.
    _best: Vector
    _lowest: float
    _converged: Bool
    _may_be_flat: Bool
    _rivals: list
    _is_on_edge: Bool
    _is_at_wall: Bool
    _negative_bin: Index
    _is_inverted: Bool

    _trial: Vector
    _gaussian: Vector
    """The minimum with no ε."""

    def __init__(self, deviance: Deviance, newton_settings: Any, settings: Any) -> None:
        self._deviance, self._constraints = deviance, deviance.constraints
        self._settings, self._most_iterations = settings, newton_settings.most_iterations
        self._size = size = deviance.size
        terms = deviance.constraints.terms
        self._local = LocalFit(deviance, newton_settings)
        self._newton = self._local.newton
        self._valleys = Valleys(deviance)
        self._tails = Tails(deviance, settings.mild_temptation)
        self._handovers = Handovers(deviance, self._tails)
        self._scatter = Scatter(deviance)
        self._mirrors = Mirrors(deviance)
        self._swellings = Swellings(deviance)
        self._surges = Surges(deviance)
        self._surging = Shortlist(settings.most_surges)
        self._swollen = Shortlist(settings.most_swellings)
        self._jumps = Shortlist(settings.most_valleys)
        self._growing = Shortlist(settings.most_tails)
        self._strained = Shortlist(settings.most_tails)
        self._outvoted = Shortlist(settings.most_outvoted)
        self._heavy = Shortlist(settings.most_detours)
        self._fixed = self.zero_flags(size)
        self._stopped = self.zero_flags(size)
        self._k = self.zeros(terms)
        self._estimates = self.zeros(terms)
        self._random_iterations = settings.random_work / deviance.work
        self._heavy_k = 2 * settings.heavy_epsilon**2
        self._displacing_iterations = settings.displacing_work / deviance.work
        if self._displacing_iterations > _ITERATIONS_OF_DISPLACING:
            self._displacements = Displacements(deviance)
            # The first free factor is only the signal.
            self._always_displaces = (
                deviance.free_count > 1 and self._valleys.lopsidedness() > settings.lopsided
            )
        self._tails.use_terms(self._k, self._estimates)
        self._start, self._best = self.zeros(size), self.zeros(size)
        self._trial, self._gaussian = self.zeros(size), self.zeros(size)

    def minimise(self, problem: Any, start: Any, margin: float, is_local: Bool) -> tuple:
        """The fields of a `Minimum`, with its rivals within `margin`. A local fit looks for no others."""
        self._pose(problem, start, margin)
        self._newton.known_minimum = cython.NULL
        self._adopt(self._local.run_upright(self._trial, self._tolerance))
        moves: Index = 0
        while not is_local and moves < _MOST_MOVES and self._find_lower():
            moves += 1
        return (
            as_array(self._best, self._size),
            self._lowest,
            self._converged,
            self._newton.iterations,
            self._may_be_flat,
            tuple([rival for rival in self._rivals if rival[0] < self._lowest + margin]),
            self._is_on_edge,
            self._is_at_wall,
            moves > 0,
            self._negative_bin if self._negative_bin >= 0 else None,
            self._is_inverted,
            tuple([self._heavy.index[place] for place in range(self._heavy.count)]),
        )

    def refit(self, problem: Any, start: Any) -> tuple:
        """A local fit near the last one, if nothing has used the evaluator since."""
        self._newton.is_warm = True
        try:
            return self.minimise(problem, start, 0.0, True)
        finally:
            self._newton.is_warm = False

    @cython.cfunc
    def _pose(self, problem: Any, start: Any, margin: float) -> Nothing:
        newton, constraints, size = self._newton, self._constraints, self._size
        self._deviance.load(problem.data)
        copy(constraints.terms, constraints.k, self._k)
        copy(constraints.terms, constraints.estimates, self._estimates)
        copy(size, as_vector(problem.lower, size), newton.lower)
        copy(size, as_vector(problem.upper, size), newton.upper)
        copy(size, as_vector(start, size), self._start)
        copy(size, self._start, self._trial)
        for i in range(size):
            self._fixed[i] = newton.lower[i] == newton.upper[i]
        self._tolerance = problem.tolerance
        self._margin = margin
        self._rivals = []
        self._has_tried_gaussian = False
        newton.iterations = self._heavy.count = 0
        self._end_guide()  # An interrupt may have cut one short.
        self._scatter.rewind()

    @cython.cfunc
    def _adopt(self, deviance: float) -> Nothing:
        """Take the point of the last fit as the best."""
        newton, x = self._newton, self._trial
        copy(self._size, x, self._best)
        self._lowest, self._converged = deviance, newton.converged
        self._may_be_flat = self._margin > 0 and self._deviance.may_be_flat(self._fixed, newton.gradient)
        self._is_at_wall = self._deviance.densities.is_past_edge
        self._negative_bin = self._deviance.yields.bin_with_negative_sample(0)
        self._is_inverted = self._negative_bin >= 0 and self._local.is_inverted()
        self._is_on_edge = False
        for i in range(self._size):
            self._is_on_edge |= (x[i] <= newton.lower[i]) != (x[i] >= newton.upper[i])

    @cython.cfunc
    def _find_lower(self) -> Bool:
        """Try the likely places in turn, until one is lower. The likelihood must be at the best point."""
        settings, tails, bins = self._settings, self._tails, self._deviance.jacobian.bins
        if self._mirrors.count:
            self._mirrors.note_best()
        self._valleys.propose(self._newton.lower, self._newton.upper, self._jumps)
        self._surges.propose(settings.surge_gain, self._surging)
        is_mildly_tense: Bool = self._lowest > bins + settings.mild_tension * (sqrt(bins) + 3)
        self._swollen.count = 0
        if is_mildly_tense and self._constraints.terms:
            # One parameter can hardly take the deviance below the number of bins.
            self._swellings.propose(
                self._newton.lower, self._newton.upper, self._lowest - bins, self._swollen
            )
        self._newton.find_stopped(self._best, self._stopped)
        tails.propose(self._stopped, self._lowest, self._margin, self._growing)
        tails.propose_strained(
            self._stopped, settings.strain, self._margin + settings.relief_slack, self._strained
        )
        self._handovers.find(self._stopped)
        self._outvoted.count = 0
        if self._deviance.yields.is_linear or self._any_free_parameter_floats():
            tails.propose_outvoted(settings.outvoted_share, settings.most_outvoted, self._outvoted)
        # From 0 where the screens can just be trusted, to 1 at twice that tension.
        tension: float = max(
            (self._lowest - bins) / (settings.tension * (sqrt(bins) + 3)),
            tails.temptation / settings.temptation,
        )
        effort: float = min(tension - 1, 1) if self._converged else 1
        is_tempting: Bool = tails.temptation > settings.mild_temptation
        is_tiny_and_tense: Bool = self._displacements is not None and effort > 0
        tails.list_heavy(0 if is_tiny_and_tense else self._heavy_k, self._heavy)
        if self._from_handovers() or self._from_best() or self._from_outvoted() or self._from_mirrors():
            return True
        if is_mildly_tense and (self._from_nominal() or self._from_swellings()):
            return True
        if (effort > 0 or is_tempting) and self._constraints.terms and self._from_gaussian(effort > 0):
            return True
        if (effort > 0 or self._always_displaces) and self._from_displacements():
            return True
        return effort > 0 and self._at_random(effort * self._random_budget())

    @cython.cfunc
    @cython.exceptval(check=False)
    def _any_free_parameter_floats(self) -> Bool:
        """Only such a one can move a fit from one cluster of bins to another."""
        constraints = self._constraints
        for i in range(self._size):
            if not (self._fixed[i] or constraints.inverse_variance[i] or constraints.control_counts[i]):
                return True
        return False

    @cython.cfunc
    def _from_handovers(self) -> Bool:
        """All at once. They may get in each other's way, so then the best alone."""
        if self._handovers.count:
            copy(self._size, self._best, self._trial)
            self._handovers.make_all()
            if self._guided_restart():
                return True
        if self._handovers.count > 1:
            copy(self._size, self._best, self._trial)
            self._handovers.make_best()
            return self._guided_restart()
        return False

    @cython.cfunc
    def _from_best(self) -> Bool:
        """Put a term in its tail or an α in another valley, swell a sample, or relieve a strained term."""
        for i in range(self._growing.count):
            copy(self._size, self._best, self._trial)
            self._constraints.hold_scale(self._growing.index[i], self._growing.value[i])
            if self._guided_restart():
                return True
        for i in range(self._jumps.count):
            copy(self._size, self._best, self._trial)
            self._trial[self._jumps.index[i]] = self._jumps.value[i]
            if self._restart():
                return True
        for i in range(self._surging.count):
            copy(self._size, self._best, self._trial)
            self._surges.swell(self._surging.index[i], self._trial)
            if self._restart():
                return True
        for i in range(self._strained.count):
            copy(self._size, self._best, self._trial)
            self._constraints.hold_scale(self._strained.index[i], TIGHT)
            if self._guided_restart():
                return True
        return False

    @cython.cfunc
    def _from_outvoted(self) -> Bool:
        """Believe one of many outliers, and none of the rest. That finds the cluster that it belongs to."""
        for place in range(self._outvoted.count):
            copy(self._size, self._best, self._trial)
            self._deviance.value(self._trial)
            self._tails.believe_only(self._outvoted.index[place], self._stopped)
            self._guide()
            self._release_scales()
            if self._deviance.yields.is_linear:
                self._reassign_blame()
            if self._restart():
                return True
        return False

    @cython.cfunc
    def _reassign_blame(self) -> Nothing:
        """At the trial point. Only with the cheapest explanation of each outlier can it compete."""
        for _ in range(_ROUNDS_OF_HANDOVERS):
            self._local.run(self._trial, self._tolerance)
            self._newton.find_stopped(self._trial, self._stopped)
            self._tails.forget()
            self._handovers.find(self._stopped)
            if not self._handovers.count:
                break
            self._handovers.make_all()
            self._guide()
            self._release_scales()

    @cython.cfunc
    def _from_mirrors(self) -> Bool:
        """Each parameter of a formula alone. With several parabolas, a minimum may need them all to move."""
        newton, mirrors = self._newton, self._mirrors
        for i in range(mirrors.count):
            copy(self._size, self._best, self._trial)
            if mirrors.propose(i, newton.lower, newton.upper, self._lowest, self._trial) and self._restart():
                return True
        for _ in range(min(_RESTARTS_PER_PARABOLA * (mirrors.parabolas() - 1), _MOST_MOVES)):
            copy(self._size, self._best, self._trial)
            mirrors.scatter(self._scatter, self._trial)
            if self._guided_restart():
                return True
        return False

    @cython.cfunc
    def _from_nominal(self) -> Bool:
        """Undo the pull of every α. A start from another fit's pulls can lead into that fit's valley."""
        self._undo_pulls()
        # If the fit started there, only the factors differ. That is worth a try unless the model is large.
        is_worth_it: Bool = self._newton.is_cheap()
        for i in range(self._size):
            is_worth_it |= self._deviance.is_nonlinear[i] and self._trial[i] != self._start[i]
        return is_worth_it and self._restart()

    @cython.cfunc
    def _from_swellings(self) -> Bool:
        """Put one α far out, with its scale held loose, and no other α pulled."""
        constraints, swollen = self._constraints, self._swollen
        for place in range(swollen.count):
            self._undo_pulls()
            self._trial[swollen.index[place]] = swollen.value[place]
            constraints.hold_scale(constraints.term_of[swollen.index[place]], LOOSE)
            if self._guided_restart():
                return True
        return False

    @cython.cfunc
    def _undo_pulls(self) -> Nothing:
        for i in range(self._size):
            self._trial[i] = (
                self._constraints.auxiliary[i] if self._deviance.is_nonlinear[i] else self._best[i]
            )

    @cython.cfunc
    def _from_gaussian(self, is_tense: Bool) -> Bool:
        """A term in its tail hides the tension from the others. The fit without ε shows what each can do."""
        constraints, growing, jumps = self._constraints, self._growing, self._jumps
        if is_tense and self._has_tried_gaussian:
            return False
        self._start_without_epsilon(self._start if is_tense else self._best)
        deviance = self._guide()
        copy(self._size, self._trial, self._gaussian)
        highest: float = INFINITY if is_tense else self._lowest - deviance + self._margin
        self._newton.find_stopped(self._gaussian, self._stopped)
        self._tails.propose(self._stopped, deviance, highest, growing)
        self._valleys.propose_far(self._newton.lower, self._newton.upper, self._settings.far_alpha, jumps)
        self._release_scales()
        for i in range(growing.count):
            self._start_without_epsilon(self._gaussian)
            constraints.hold_scale(growing.index[i], growing.value[i])
            if self._guided_restart():
                return True
        for i in range(jumps.count):
            self._start_without_epsilon(self._gaussian)
            self._trial[jumps.index[i]] = jumps.value[i]
            if constraints.term_of[jumps.index[i]] < constraints.terms:
                constraints.hold_scale(constraints.term_of[jumps.index[i]], LOOSE)
            if self._guided_restart():
                return True
        self._has_tried_gaussian |= is_tense
        return False

    @cython.cfunc
    def _random_budget(self) -> float:
        """In iterations."""
        budget = self._random_iterations
        enough: float = _ITERATIONS_PER_PARAMETER * self._size
        for term in range(self._constraints.terms):
            if self._k[term] > self._heavy_k:
                return min(_HEAVY_EFFORT * budget, enough)
        return min(budget, enough) if budget > _ITERATIONS_OF_SCATTERING else 0

    @cython.cfunc
    def _at_random(self, iterations: float) -> Bool:
        last = self._newton.iterations + iterations
        while self._newton.iterations < last:
            self._scatter.draw(self._best, self._start, self._newton.lower, self._trial)
            is_lower = self._guided_restart() if self._constraints.terms else self._restart()
            if is_lower:
                return True
        return False

    @cython.cfunc
    def _from_displacements(self) -> Bool:
        if self._displacements is None:
            return False
        newton, moves = self._newton, self._displacements
        last = newton.iterations + self._displacing_iterations
        moves.rewind()
        while newton.iterations < last and moves.advance(self._best, newton.lower, newton.upper):
            i = moves.parameter
            lower, upper = newton.lower[i], newton.upper[i]
            copy(self._size, self._best, self._trial)
            newton.lower[i] = newton.upper[i] = moves.value
            self._guide()
            newton.lower[i], newton.upper[i] = lower, upper
            if self._restart():
                return True
        return False

    @cython.cfunc
    def _start_without_epsilon(self, x: Vector) -> Nothing:
        copy(self._size, x, self._trial)
        for term in range(self._constraints.terms):
            self._constraints.hold_scale(term, self._estimates[term])

    @cython.cfunc
    def _release_scales(self) -> Nothing:
        copy(self._constraints.terms, self._k, self._constraints.k)
        copy(self._constraints.terms, self._estimates, self._constraints.estimates)

    @cython.cfunc
    def _guide(self) -> float:
        """A rough fit with some scales held, which leads the trial point into another basin."""
        newton, densities = self._newton, self._deviance.densities
        newton.known_minimum = cython.NULL
        densities.reset_edges()
        newton.most_iterations = self._settings.guide_iterations
        newton.rough_tolerance = self._settings.guide_tolerance
        value = newton.descend(self._trial, newton.rough_tolerance / 10, densities.any_poisson)
        self._end_guide()
        return 2 * value

    @cython.cfunc
    def _end_guide(self) -> Nothing:
        self._newton.most_iterations, self._newton.rough_tolerance = self._most_iterations, 0

    @cython.cfunc
    def _guided_restart(self) -> Bool:
        self._guide()
        self._release_scales()
        deviance, settings = self._deviance, self._settings
        reached = 2 * deviance.value(self._trial)
        slack: float = settings.guide_slack * (1 + max(self._lowest - deviance.jacobian.bins, 0) / 10)
        is_hopeless: Bool = self._newton.converged and reached > self._lowest + self._margin + slack
        return not is_hopeless and self._restart()

    @cython.cfunc
    def _restart(self) -> Bool:
        """Fit from the trial point. True if that gives a new best."""
        newton = self._newton
        newton.known_minimum = self._best if self._converged else cython.NULL
        newton.give_up_above = (self._lowest + self._margin) / 2
        deviance = self._local.run(self._trial, self._tolerance)
        if newton.gave_up or (self._local.is_inverted() and not self._is_inverted):
            return False
        # A fit that got lower without converging shows that the present minimum is not the answer.
        is_lower: Bool = deviance < self._lowest - _DISTINCT
        if is_lower or (newton.converged and not self._converged and deviance < self._lowest + _DISTINCT):
            if self._converged:
                self._rivals.append((self._lowest, as_array(self._best, self._size)))
            self._adopt(deviance)
            return True
        if newton.converged and deviance < self._lowest + self._margin:
            self._rivals.append((deviance, as_array(self._trial, self._size)))
        return False

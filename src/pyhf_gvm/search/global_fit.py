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
        copy,
        sqrt,
    )
    from pyhf_gvm.minimize.newton import Newton
    from pyhf_gvm.search.displacements import Displacements
    from pyhf_gvm.search.handovers import Handovers
    from pyhf_gvm.search.mirrors import Mirrors
    from pyhf_gvm.search.restarts import Restarts
    from pyhf_gvm.search.scatter import Scatter
    from pyhf_gvm.search.shortlist import Shortlist
    from pyhf_gvm.search.surges import Surges
    from pyhf_gvm.search.swellings import Swellings
    from pyhf_gvm.search.tails import LOOSE, TIGHT, Tails
    from pyhf_gvm.search.valleys import Valleys

_ITERATIONS_OF_SCATTERING = cython.declare(Index, 100)
"""Four or five restarts. Without a heavy tail one in hundreds finds anything, so fewer are left out."""
_ITERATIONS_OF_DISPLACING = cython.declare(Index, 60)
"""With fewer, not even the free factors would each be tried."""
_ITERATIONS_PER_PARAMETER = cython.declare(Index, 120)
"""Random restarts have covered a model of a few parameters long before their budget is spent."""
_WORK_FOR_DETOURS = cython.declare(cython.double, 1e5)
"""In entries. A larger model has so many tails by chance that barring a few finds nothing."""
_HEAVY_EFFORT = cython.declare(cython.double, 3.0)
_RESTARTS_PER_PARABOLA = cython.declare(Index, 12)
_ROUNDS_OF_HANDOVERS = cython.declare(Index, 4)
_MOST_MOVES = cython.declare(Index, 50)


@cython.final
@cython.cclass
class GlobalFit(Memory):
    _deviance: Deviance
    _constraints: Constraints
    _fits: Restarts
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
    _random_iterations: float
    _heavy_k: float
    _displacing_iterations: float
    _always_displaces: Bool

    # The problem in hand.
    _stopped: Flags
    """A parameter that rests on a bound cannot take up a term's pull, any more than a fixed one."""
    _has_tried_gaussian: Bool
    """From the start. That would go the same way after every move."""
    _gaussian: Vector
    """The minimum with no ε."""

    def __init__(self, deviance: Deviance, newton_settings: Any, settings: Any) -> None:
        self._deviance, self._constraints = deviance, deviance.constraints
        self._settings = settings
        self._size = size = deviance.size
        self._fits = Restarts(deviance, newton_settings, settings)
        self._newton = self._fits.newton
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
        self._heavy = Shortlist(settings.most_detours if deviance.work < _WORK_FOR_DETOURS else 0)
        self._stopped = self.zero_flags(size)
        self._random_iterations = settings.random_work / deviance.work
        self._heavy_k = 2 * settings.heavy_epsilon**2
        self._displacing_iterations = settings.displacing_work / deviance.work
        if self._displacing_iterations > _ITERATIONS_OF_DISPLACING:
            self._displacements = Displacements(deviance)
            # The first free factor is only the signal.
            self._always_displaces = deviance.has_alpha_in_formula or (
                deviance.free_count > 1 and self._valleys.lopsidedness() > settings.lopsided
            )
        self._tails.use_terms(self._fits.k, self._fits.estimates)
        self._gaussian = self.zeros(size)

    def minimise(self, problem: Any, start: Any, margin: float, is_local: Bool) -> tuple:
        """The fields of a `Minimum`, with its rivals within `margin`. A local fit looks for no others."""
        self._fits.begin(problem, start, margin)
        self._scatter.rewind()
        self._has_tried_gaussian = False
        self._heavy.count = 0
        moves: Index = 0
        while not is_local and moves < _MOST_MOVES and self._find_lower():
            moves += 1
        return self._fits.minimum(tuple([self._heavy.index[place] for place in range(self._heavy.count)]))

    def refit(self, problem: Any, start: Any) -> tuple:
        """A local fit near the last one, if nothing has used the evaluator since."""
        self._newton.is_warm = True
        try:
            return self.minimise(problem, start, 0.0, True)
        finally:
            self._newton.is_warm = False

    @cython.cfunc
    def _find_lower(self) -> Bool:
        """Try the likely places in turn, until one is lower. The likelihood must be at the best point."""
        fits = self._fits
        settings, tails, bins = self._settings, self._tails, self._deviance.jacobian.bins
        if self._mirrors.count:
            self._mirrors.note_best()
        self._valleys.propose(self._newton.lower, self._newton.upper, self._jumps)
        self._surges.propose(settings.surge_gain, self._surging)
        is_mildly_tense: Bool = fits.lowest > bins + settings.mild_tension * (sqrt(bins) + 3)
        self._swollen.count = 0
        if is_mildly_tense and self._constraints.terms:
            # One parameter can hardly take the deviance below the number of bins.
            self._swellings.propose(self._newton.lower, self._newton.upper, fits.lowest - bins, self._swollen)
        self._newton.find_stopped(fits.best, self._stopped)
        tails.propose(self._stopped, fits.lowest, fits.margin, self._growing)
        tails.propose_strained(
            self._stopped, settings.strain, fits.margin + settings.relief_slack, self._strained
        )
        self._handovers.find(self._stopped)
        self._outvoted.count = 0
        if self._deviance.yields.is_linear or self._any_free_parameter_floats():
            tails.propose_outvoted(settings.outvoted_share, settings.most_outvoted, self._outvoted)
        # From 0 where the screens can just be trusted, to 1 at twice that tension.
        tension: float = max(
            (fits.lowest - bins) / (settings.tension * (sqrt(bins) + 3)),
            tails.temptation / settings.temptation,
        )
        effort: float = min(tension - 1, 1) if fits.converged else 1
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
        for i in range(self._size):  # noqa: SIM110, as a generator would not compile to a plain loop
            if self._constraints.is_free(i) and not self._fits.fixed[i]:
                return True
        return False

    @cython.cfunc
    def _from_handovers(self) -> Bool:
        """All at once. They may get in each other's way, so then the best alone."""
        fits = self._fits
        if self._handovers.count:
            fits.start_at_best()
            self._handovers.make_all()
            if fits.guided_restart():
                return True
        if self._handovers.count > 1:
            fits.start_at_best()
            self._handovers.make_best()
            return fits.guided_restart()
        return False

    @cython.cfunc
    def _from_best(self) -> Bool:
        """Put a term in its tail or an α in another valley, swell a sample, or relieve a strained term."""
        fits = self._fits
        for i in range(self._growing.count):
            fits.start_at_best()
            self._constraints.hold_scale(self._growing.index[i], self._growing.value[i])
            if fits.guided_restart():
                return True
        for i in range(self._jumps.count):
            fits.start_at_best()
            fits.trial[self._jumps.index[i]] = self._jumps.value[i]
            if fits.restart():
                return True
        for i in range(self._surging.count):
            fits.start_at_best()
            self._surges.swell(self._surging.index[i], fits.trial)
            if fits.restart():
                return True
        for i in range(self._strained.count):
            fits.start_at_best()
            self._constraints.hold_scale(self._strained.index[i], TIGHT)
            if fits.guided_restart():
                return True
        return False

    @cython.cfunc
    def _from_outvoted(self) -> Bool:
        """Believe one of many outliers, and none of the rest. That finds the cluster that it belongs to."""
        fits = self._fits
        for place in range(self._outvoted.count):
            fits.start_at_best()
            self._deviance.value(fits.trial)
            self._tails.believe_only(self._outvoted.index[place], self._stopped)
            fits.guide()
            fits.release_scales()
            if self._deviance.yields.is_linear:
                self._reassign_blame()
            if fits.restart():
                return True
        return False

    @cython.cfunc
    def _reassign_blame(self) -> Nothing:
        """At the trial point. Only with the cheapest explanation of each outlier can it compete."""
        fits = self._fits
        for _ in range(_ROUNDS_OF_HANDOVERS):
            fits.local.run(fits.trial, fits.tolerance)
            self._newton.find_stopped(fits.trial, self._stopped)
            self._tails.forget()
            self._handovers.find(self._stopped)
            if not self._handovers.count:
                break
            self._handovers.make_all()
            fits.guide()
            fits.release_scales()

    @cython.cfunc
    def _from_mirrors(self) -> Bool:
        """Each parameter of a formula alone. With several parabolas, a minimum may need them all to move."""
        fits = self._fits
        newton, mirrors = self._newton, self._mirrors
        for i in range(mirrors.count):
            fits.start_at_best()
            if mirrors.propose(i, newton.lower, newton.upper, fits.lowest, fits.trial) and fits.restart():
                return True
        for _ in range(min(_RESTARTS_PER_PARABOLA * (mirrors.parabolas() - 1), _MOST_MOVES)):
            fits.start_at_best()
            mirrors.scatter(self._scatter, fits.trial)
            if fits.guided_restart():
                return True
        return False

    @cython.cfunc
    def _from_nominal(self) -> Bool:
        """Undo the pull of every α. A start from another fit's pulls can lead into that fit's valley."""
        fits = self._fits
        self._undo_pulls()
        # If the fit started there, only the factors differ. That is worth a try unless the model is large.
        is_worth_it: Bool = self._newton.is_cheap()
        for i in range(self._size):
            is_worth_it |= self._deviance.is_nonlinear[i] and fits.trial[i] != fits.start[i]
        return is_worth_it and fits.restart()

    @cython.cfunc
    def _from_swellings(self) -> Bool:
        """Put one α far out, with its scale held loose, and no other α pulled."""
        constraints, swollen = self._constraints, self._swollen
        for place in range(swollen.count):
            self._undo_pulls()
            self._fits.trial[swollen.index[place]] = swollen.value[place]
            constraints.hold_scale(constraints.term_of[swollen.index[place]], LOOSE)
            if self._fits.guided_restart():
                return True
        return False

    @cython.cfunc
    def _undo_pulls(self) -> Nothing:
        for i in range(self._size):
            self._fits.trial[i] = (
                self._constraints.auxiliary[i] if self._deviance.is_nonlinear[i] else self._fits.best[i]
            )

    @cython.cfunc
    def _from_gaussian(self, is_tense: Bool) -> Bool:
        """A term in its tail hides the tension from the others. The fit without ε shows what each can do."""
        fits = self._fits
        constraints, growing, jumps = self._constraints, self._growing, self._jumps
        if is_tense and self._has_tried_gaussian:
            return False
        fits.start_without_epsilon(fits.start if is_tense else fits.best)
        deviance = fits.guide()
        copy(self._size, fits.trial, self._gaussian)
        highest: float = INFINITY if is_tense else fits.lowest - deviance + fits.margin
        self._newton.find_stopped(self._gaussian, self._stopped)
        self._tails.propose(self._stopped, deviance, highest, growing)
        self._valleys.propose_far(self._newton.lower, self._newton.upper, self._settings.far_alpha, jumps)
        fits.release_scales()
        for i in range(growing.count):
            fits.start_without_epsilon(self._gaussian)
            constraints.hold_scale(growing.index[i], growing.value[i])
            if fits.guided_restart():
                return True
        for i in range(jumps.count):
            fits.start_without_epsilon(self._gaussian)
            fits.trial[jumps.index[i]] = jumps.value[i]
            if constraints.term_of[jumps.index[i]] < constraints.terms:
                constraints.hold_scale(constraints.term_of[jumps.index[i]], LOOSE)
            if fits.guided_restart():
                return True
        self._has_tried_gaussian |= is_tense
        return False

    @cython.cfunc
    def _random_budget(self) -> float:
        """In iterations."""
        budget = self._random_iterations
        enough: float = _ITERATIONS_PER_PARAMETER * self._size
        for term in range(self._constraints.terms):
            if self._fits.k[term] > self._heavy_k:
                return min(_HEAVY_EFFORT * budget, enough)
        return min(budget, enough) if budget > _ITERATIONS_OF_SCATTERING else 0

    @cython.cfunc
    def _at_random(self, iterations: float) -> Bool:
        fits = self._fits
        last = self._newton.iterations + iterations
        while self._newton.iterations < last:
            self._scatter.draw(fits.best, fits.start, self._newton.lower, fits.trial)
            is_lower = fits.guided_restart() if self._constraints.terms else fits.restart()
            if is_lower:
                return True
        return False

    @cython.cfunc
    def _from_displacements(self) -> Bool:
        fits = self._fits
        if self._displacements is None:
            return False
        newton, moves = self._newton, self._displacements
        last = newton.iterations + self._displacing_iterations
        moves.rewind()
        while newton.iterations < last and moves.advance(fits.best, newton.lower, newton.upper):
            i = moves.parameter
            lower, upper = newton.lower[i], newton.upper[i]
            fits.start_at_best()
            newton.lower[i] = newton.upper[i] = moves.value
            fits.guide()
            newton.lower[i], newton.upper[i] = lower, upper
            if fits.restart():
                return True
        return False

"""The fits behind a test of the parameter of interest. Those that don't depend on its value are done once."""

import math
from collections.abc import Iterable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from pyhf_gvm.arrays import Array
from pyhf_gvm.calibration.asimov import asimov_data
from pyhf_gvm.calibration.interface import Calibration
from pyhf_gvm.errors import InputError
from pyhf_gvm.infer.profiling import doubts
from pyhf_gvm.infer.profiling.fitter import RIVAL_MARGIN, Fitter
from pyhf_gvm.infer.profiling.statistic import Profile, Ratio
from pyhf_gvm.likelihood.problem import Minimum
from pyhf_gvm.spec.modifiers import MODIFIERS

_ASIMOV_TOLERANCE = 1e-11


class Hypotheses(NamedTuple):
    """A fitter whose bounds suit the statistic, and the value of the alternative to what is tested."""

    fitter: Fitter
    poi: int
    test_stat: str
    alternative: float

    @classmethod
    def of(cls, fitter: Fitter, test_stat: str, poi: int | None = None) -> Hypotheses:
        poi = fitter.floating_index() if poi is None else poi
        if not MODIFIERS[kind := fitter.model.parameters.owners[poi].kind].can_be_signal:
            raise InputError(
                f'the parameter of interest "{fitter.model.labels[poi]}" is a {kind}, so there is no signal '
                "to test. Was the signal patch forgotten? Apply it, or name another POI."
            )
        lower = fitter.problem.lower[poi]
        upper = fitter.problem.upper[poi]
        if test_stat == "qtilde" and lower < 0 < upper:
            # q̃ is defined for μ̂ ≥ 0.
            fitter = fitter.of_problem(fitter.problem.bounding(poi, 0, upper))
        # A discovery needs no alternative to be observed, so the nearest to 1 that is allowed will do.
        nominal = min(1.0, upper) if upper > 0 else max(-1.0, lower)
        return cls(fitter, poi, test_stat, float(nominal) if test_stat == "q0" else 0.0)

    def without_upper_bound(self) -> Hypotheses:
        """For a limit. Below the bound this changes no test, as q is 0 under the best fit."""
        fitter, problem = self.fitter, self.fitter.problem
        fitter.require_within_bounds(self.poi, [self.alternative])
        if fitter.model.signal_path and fitter.best().x[self.poi] < problem.upper[self.poi]:
            # If the signal turns, the bound may be there to cut off a second solution.
            return self
        return self._replace(
            fitter=fitter.of_problem(problem.bounding(self.poi, problem.lower[self.poi], np.inf))
        )

    @property
    def name(self) -> str:
        return self.fitter.model.labels[self.poi]

    def checked(self, poi_test: Any) -> float:
        """The value to test. For q0 it is always 0, as in pyhf."""
        value = 0.0 if self.test_stat == "q0" else np.asarray(poi_test, dtype=float).item()
        if not math.isfinite(value) or (self.test_stat == "qtilde" and value < 0):
            raise InputError(f"poi_test is {value}, but must be finite, and for qtilde not negative.")
        self.fitter.require_within_bounds(self.poi, sorted([self.alternative, value]))
        return value


class Calculator:
    """The profile likelihoods of the observed data and of the Asimov data."""

    def __init__(
        self, hypotheses: Hypotheses, calibration: Calibration, best: Minimum | None = None, margin: float = 0
    ) -> None:
        """Without a `best` fit, one is made that lists its rivals within `margin`."""
        self.hypotheses, fitter = hypotheses, hypotheses.fitter
        best = best or fitter.best(max(margin, RIVAL_MARGIN))
        self.observed = Profile(fitter, np.array([hypotheses.poi]), calibration, best)
        self.at_alternative = best
        if best.x[hypotheses.poi] != hypotheses.alternative:
            self.at_alternative = self.observed.conditional(hypotheses.alternative, margin=doubts.CLOSE_RIVAL)

    @cached_property
    def asimov(self) -> Profile:
        fitter = self.hypotheses.fitter
        x = self._asimov_parameters()
        expected = fitter.of_problem(
            fitter.problem.with_data(asimov_data(fitter.likelihood, fitter.problem, x)), x
        )
        # The Asimov data's best fit needs no search: it is the point that they were made from.
        return Profile(expected, self.observed.tested, self.observed.calibration, Minimum(x, 0.0))

    def _asimov_parameters(self) -> Array:
        """The fit at the alternative. The default takes that without ε, so that ε never improves the band.

        With ε, that fit can fake a signal by pulls of hundreds of σ, and by other ones for each ε.
        """
        fitter, poi, _, alternative = self.hypotheses
        if not self.observed.calibration.knows_tails:
            return self.at_alternative.x
        as_quoted = fitter.problem.without_epsilon().holding(poi, alternative)
        # A parameter that the data hardly determine would stop anywhere, and with ε the band depends on it.
        as_quoted = as_quoted._replace(tolerance=min(as_quoted.tolerance, _ASIMOV_TOLERANCE))
        return fitter.minimise(as_quoted, self.observed.best.x).x

    def pair(self, value: float) -> tuple[Ratio, Ratio]:
        """The observed and the Asimov statistic."""
        test_stat = self.hypotheses.test_stat
        return self.observed.one_sided(test_stat, value), self.asimov.one_sided(test_stat, value)

    def doubts(self, at_values: Iterable[Minimum]) -> list[str]:
        """Of the first two fits, and of the fits at the tested values."""
        fitter, best = self.hypotheses.fitter, self.observed.best
        found = doubts.of_fits(fitter, best, [self.at_alternative, *at_values], [self.hypotheses.poi])
        found += doubts.of_alternative(self.hypotheses.name, self.hypotheses.alternative)
        rivals = doubts.of_rivals(fitter, best)
        found += rivals
        if not rivals and self.at_alternative is not best:
            # That fit makes the Asimov data, so a rival of it changes the band.
            found += doubts.of_rivals(fitter, self.at_alternative)
        return found

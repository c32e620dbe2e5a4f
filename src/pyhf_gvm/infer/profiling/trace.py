"""The likelihood ratio along one parameter, at the values that a search has asked for."""

import math
from bisect import bisect_left, insort
from collections.abc import Iterable

from pyhf_gvm.arrays import Array
from pyhf_gvm.infer.profiling.statistic import LOWER, Profile, Ratio
from pyhf_gvm.likelihood.problem import Minimum
from pyhf_gvm.search.minimum import local_minimum

_CLOSE = 0.1
"""In σ. This near to a value where other valleys were looked for, none can have come out far ahead."""


class Trace:
    """Each fit starts from its neighbours. One that finds a new valley hands it on to them.

    Otherwise the curve would jump between valleys, and a search would take a jump for a crossing.
    """

    def __init__(self, profile: Profile, width: float, test_stat: str | None = None) -> None:
        """The ratio rises by about 1 over a `width`. With a `test_stat` it is one-sided."""
        self._profile = profile
        self._close = _CLOSE * width
        self._test_stat = test_stat
        self._searched: list[float] = []
        self._values: list[float] = []
        self._fits: dict[float, Minimum] = {}
        self.ratios: dict[float, Ratio] = {}

    def anchor(self, value: float, fit: Minimum) -> None:
        """A fit that others can start from."""
        if value not in self._fits:
            insort(self._values, value)
        self._fits[value] = fit

    def add(self, value: float, start: Array | None = None) -> list[float]:
        """Returns the values whose ratio is new or has changed."""
        if value in self.ratios and start is None:
            return []
        self._evaluate(value, self.start_at(value) if start is None else start)
        changed = [value]
        place = self._values.index(value)
        if self._fits[value].has_changed_valley or start is not None:
            below, above = self._values[:place], self._values[place + 1 :]
            changed += self._hand_on(value, above)
            changed += self._hand_on(value, reversed(below))
        return changed

    def _evaluate(self, value: float, start: Array) -> None:
        profile, fit = self._profile, None
        if any(abs(value - other) < self._close for other in self._searched):
            fit = local_minimum(
                profile.fitter.likelihood, profile.fitter.problem.holding(profile.tested, value), start
            )
        if fit is None or not fit.converged:
            self._searched.append(value)
            fit = profile.conditional(value, start)
        ratio = profile.of(fit, self._test_stat)
        if value not in self.ratios or ratio.fit.deviance < self._fits[value].deviance:
            self.ratios[value] = ratio
            self.anchor(value, ratio.fit)

    def _hand_on(self, value: float, onwards: Iterable[float]) -> list[float]:
        fitter, changed = self._profile.fitter, []
        for other in onwards:
            if other not in self.ratios:
                continue
            problem = fitter.problem.holding(self._profile.tested, other)
            tried = local_minimum(fitter.likelihood, problem, self._fits[value].x)
            if not tried.deviance < self._fits[other].deviance - LOWER:
                break
            self._evaluate(other, tried.x)
            changed.append(other)
            value = other
        return changed

    def start_at(self, value: float) -> Array:
        """On the line between its neighbours' fits."""
        values = self._values
        right = bisect_left(self._values, value)
        if right in (0, len(values)):
            return self._fits[values[min(right, len(values) - 1)]].x
        low, high = self._fits[values[right - 1]], self._fits[values[right]]
        share = (value - values[right - 1]) / (values[right] - values[right - 1])
        if math.isinf(low.deviance + high.deviance):
            share = 1.0 if math.isinf(low.deviance) else 0.0
        return low.x + share * (high.x - low.x)

    def nearest_fit(self, value: float) -> Minimum:
        return self._fits[min(self._values, key=lambda known: abs(known - value))]

"""The likelihood ratio along one parameter, at the values that a search has asked for."""

import math
from bisect import bisect_left, insort
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from pyhf_gvm.arrays import Array
from pyhf_gvm.errors import FitError
from pyhf_gvm.infer.profiling.statistic import LOWER, Profile, Ratio
from pyhf_gvm.likelihood.problem import Minimum
from pyhf_gvm.search.minimum import local_minimum

_CLOSE = 0.1
"""In σ. This near to a value where other valleys were looked for, none can have come out far ahead."""
_REMOTE = 1e3
"""In σ. Out there a heavy tail cancels the signal to many digits, and a fit may well fail."""


class Trace:
    """Each fit starts from its neighbours. One that finds a new valley hands it on to them.

    Otherwise the curve would jump between valleys, and a search would take a jump for a crossing.
    """

    def __init__(
        self, profile: Profile, width: float, test_stat: str | None = None, *, is_lazy: bool = False
    ) -> None:
        """The ratio rises by about 1 over a `width`. With a `test_stat` it is one-sided.

        A lazy one looks for other valleys only where it is told to `verify`, until it has met one.
        """
        self._is_lazy = is_lazy
        self._profile = profile
        self._close = _CLOSE * width
        self.remote = _REMOTE * width + 2 * abs(profile.bestfit)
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
        is_new_valley = self._fits[value].has_changed_valley or start is not None or self._falls_to(value)
        return self._spread(value) if is_new_valley else [value]

    def verify(self, value: float) -> list[float]:
        """Look for other valleys at the nearest known value. Returns the values whose ratio has changed."""
        value = min(self.ratios, key=lambda known: abs(known - value))
        if self._is_near_search(value):
            return []
        with self._unless_remote(value):
            fit = self._search(value, self._fits[value].x)
            if fit.deviance < self._fits[value].deviance - LOWER:
                self._keep(value, fit)
                return self._spread(value)
        return []

    @contextmanager
    def _unless_remote(self, value: float) -> Iterator[None]:
        """If the search for a lower valley fails far out, the converged fit that is known there stands."""
        try:
            yield
        except FitError:
            if abs(value) < self.remote:
                raise

    def _evaluate(self, value: float, start: Array) -> None:
        profile, fit = self._profile, None
        if self._is_lazy or self._is_near_search(value):
            fitter = profile.fitter
            fit = local_minimum(fitter.likelihood, fitter.problem.holding(profile.tested, value), start)
        if fit is None or not (fit.converged and profile.best.deviance - LOWER < fit.deviance < math.inf):
            fit = self._search(value, start)
        if value not in self.ratios or fit.deviance < self._fits[value].deviance:
            self._keep(value, fit)

    def _falls_to(self, value: float) -> bool:
        """Whether it lies below its neighbour on the side of the best fit. It may have slid into a valley."""
        place = self._values.index(value) + (-1 if value > self._profile.bestfit else 1)
        if not 0 <= place < len(self._values):
            return False
        return self._fits[value].deviance < self._fits[self._values[place]].deviance - LOWER

    def _is_near_search(self, value: float) -> bool:
        return any(abs(value - other) < self._close for other in self._searched)

    def _search(self, value: float, start: Array) -> Minimum:
        self._searched.append(value)
        fit = self._profile.conditional(value, start)
        self._is_lazy &= not fit.has_changed_valley
        return fit

    def _keep(self, value: float, fit: Minimum) -> None:
        self.ratios[value] = self._profile.of(fit, self._test_stat)
        self.anchor(value, fit)

    def _spread(self, value: float) -> list[float]:
        """This value, and those on each side that its valley improves."""
        place = self._values.index(value)
        below, above = self._values[:place], self._values[place + 1 :]
        return [value, *self._hand_on(value, above), *self._hand_on(value, reversed(below))]

    def _hand_on(self, value: float, onwards: Iterable[float]) -> list[float]:
        fitter, changed = self._profile.fitter, []
        for other in onwards:
            if other not in self.ratios:
                continue
            problem = fitter.problem.holding(self._profile.tested, other)
            tried = local_minimum(fitter.likelihood, problem, self._fits[value].x)
            if not tried.deviance < self._fits[other].deviance - LOWER:
                break
            with self._unless_remote(other):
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

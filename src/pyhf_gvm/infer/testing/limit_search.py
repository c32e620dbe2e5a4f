"""Asymptotic upper limits: the last value at which CLs falls to a level."""

import math
from collections.abc import Callable

from pyhf_gvm.arrays import Array
from pyhf_gvm.calibration import asymptotics
from pyhf_gvm.calibration.interface import Calibration
from pyhf_gvm.errors import FitError
from pyhf_gvm.infer.profiling import doubts
from pyhf_gvm.infer.profiling.trace import Trace
from pyhf_gvm.infer.testing.band import Band
from pyhf_gvm.infer.testing.calculator import Calculator, Hypotheses
from pyhf_gvm.infer.testing.expected_curves import AsimovCurve, BandCurves
from pyhf_gvm.infer.testing.limit_curve import LimitCurve, add_point
from pyhf_gvm.results.hypotheses import Limit

TOLERANCE = 3e-3
"""In σ. The last interpolation leaves a limit about a hundred times closer."""
_ROUNDS = 120
_UNLIMITED = 1e11
"""A limit this many widths above the best fit is infinite."""


def asymptotic_limit(
    hypotheses: Hypotheses,
    calibration: Calibration,
    level: float,
    *,
    clipped: bool = False,
    tolerance: float = TOLERANCE,
) -> Limit:
    """The observed limit and the five expected ones."""
    search = LimitSearch(hypotheses, calibration, level, clipped=clipped, tolerance=tolerance)
    return search.result(*search.limits())


class LimitSearch:
    """The observed CLs and the expected ones, as far as they are known."""

    def __init__(
        self,
        hypotheses: Hypotheses,
        calibration: Calibration,
        level: float,
        *,
        clipped: bool = False,
        tolerance: float = TOLERANCE,
        needs_band: bool = True,
    ) -> None:
        self.hypotheses = hypotheses
        self.level = level
        self.needs_band = needs_band
        fitter = hypotheses.fitter
        tolerance = tolerance if calibration is calibration.analytic else 1e-2
        self.observed_height = asymptotics.cls_height(level)
        self.largest_factor = calibration.largest_factor(fitter.likelihood, fitter.problem)
        self.calculator = Calculator(
            hypotheses, calibration, margin=self.observed_height**2 * self.largest_factor + 1
        )
        self.tolerance = tolerance
        self.width = self.calculator.asimov.width()
        self.asimov_trace = Trace(self.calculator.asimov, self.width, hypotheses.test_stat, is_lazy=True)
        self.asimov_trace.anchor(0.0, self.calculator.asimov.best)
        shape = tolerance, self.width, self.largest_factor
        self.expected: AsimovCurve | BandCurves = (
            BandCurves(Band(self.calculator.asimov, hypotheses.test_stat, clipped), level, *shape)
            if calibration.knows_tails and needs_band
            else AsimovCurve(level, clipped, *shape)
        )
        self.asimov_minima = [x for x in self.calculator.asimov.other_minima() if x[hypotheses.poi] > 0]
        """Where a large signal looks most like none."""
        for x in self.asimov_minima:
            value = float(x[hypotheses.poi])
            self.asimov_trace.add(value, x)
            self.expected.add(value, self.asimov_trace.ratios[value], is_wanted=True)
        self.is_revised = False
        self.unfitted = math.inf
        """The lowest remote value whose fit failed."""
        self.start_observed()

    def start_observed(self) -> None:
        profile = self.calculator.observed
        self.best = profile.best
        bestfit = max(profile.bestfit, 0)
        width = max(profile.width(), self.width) if bestfit else self.width
        self.far = _UNLIMITED * width + 2 * bestfit
        # Up to the best fit q is 0, and CLs is at least a half.
        origin = bestfit if self.observed_height > asymptotics.cls_height(0.5) else 0.0
        self.observed = LimitCurve(self.tolerance * min(self.observed_height, 1), origin, width)
        self.observed_trace = Trace(profile, width, self.hypotheses.test_stat, is_lazy=not self.best.rivals)
        self.observed_trace.anchor(0.0, self.calculator.at_alternative)
        self.observed_trace.anchor(bestfit, self.best)
        guess = bestfit + width * self.observed_height
        self._add_observed(guess)
        # Another minimum above the best fit can keep larger values from being excluded.
        poi = self.hypotheses.poi
        for x in profile.other_minima():
            if x[poi] > (bestfit if profile.fitter.model.signal_path else guess):
                self._add_observed(float(x[poi]), x)
        for x in self.asimov_minima:
            self._add_observed(float(x[poi]))

    def limits(self) -> tuple[float, list[float]]:
        """Observed and expected. A valley found for one limit can move the others, so repeat."""
        for _ in range(_ROUNDS):
            self.is_revised = False
            observed = self._last_crossing(self.observed, self.observed_height, self._add_observed)
            if self.best is not self.calculator.observed.best:
                self.start_observed()
                continue
            if math.isinf(observed):
                raise FitError(
                    f'CLs does not fall to {self.level:g} for good at any "{self.hypotheses.name}" up to '
                    f"{self.observed.positions[-1]:.3g}, so there is no limit. Check that the signal is not "
                    "empty, and that no free or heavy-tailed parameter can absorb it."
                )
            crossings = self.expected.crossings if self.needs_band else []
            expected = [self._last_crossing(*each, self._add_expected) for each in crossings]
            if not self.is_revised and self._is_verified(observed, expected):
                return observed, expected
        raise FitError("the limit search kept finding lower minima. Check the model for a runaway parameter.")

    def _is_verified(self, observed: float, expected: list[float]) -> bool:
        """Whether no other valley is lower at a limit, or beyond, where one that is gaining shows best."""
        beyond = [value for value in self.observed_trace.ratios if value > observed]
        checks = [
            (self.observed_trace, [observed, *beyond]),
            (self.asimov_trace, [observed, *filter(math.isfinite, expected), max(self.asimov_trace.ratios)]),
        ]
        changed = []
        for trace, values in checks:
            for value in sorted(values, reverse=True):
                changed += trace.verify(value)
        self._update(changed)
        return not changed and self.best is self.calculator.observed.best

    def _last_crossing(self, curve: LimitCurve, height: float, add: Callable[[float], None]) -> float:
        for attempt in range(1, _ROUNDS):
            position, settled = curve.last_crossing(height, attempt)
            if not position < min(self.far, self.unfitted):
                return math.inf
            if not (wanted := curve.unchecked(height, position) if settled else [position]):
                return position
            try:
                for value in wanted:
                    add(value)
            except FitError:
                if value < self.observed_trace.remote:
                    raise
                self.unfitted = min(self.unfitted, value)
                return position if settled else math.inf
        if position > self.observed_trace.remote:
            self.unfitted = min(self.unfitted, position)
            return math.inf
        raise FitError("a limit could not be located. Look at CLs with a scan.")

    def _add_observed(self, value: float, start: Array | None = None) -> None:
        self._update([*self.observed_trace.add(value, start), *self.asimov_trace.add(value)])

    def _add_expected(self, value: float) -> None:
        self._update([value, *self.asimov_trace.add(value)], wanted=value)

    def _update(self, values: list[float], wanted: float | None = None) -> None:
        self.is_revised |= len(set(values)) > 1
        for value in dict.fromkeys(values):
            asimov = self.asimov_trace.ratios[value]
            self.expected.add(value, asimov, is_wanted=value == wanted)
            if observed := self.observed_trace.ratios.get(value):
                add_point([self.observed], value, [observed, asimov], self._height, self.largest_factor)

    def _height(self, statistic: float, asimov: float) -> list[float]:
        tails = asymptotics.observed(statistic, asimov, self.hypotheses.test_stat)
        return [asymptotics.cls_height(tails.cls)]

    def result(self, limit: float, expected: list[float]) -> Limit:
        fitter = self.hypotheses.fitter
        at_limit = self.observed_trace.nearest_fit(limit)
        asimov_fits = [self.asimov_trace.nearest_fit(value) for value in expected if math.isfinite(value)]
        found = self.calculator.doubts([at_limit, *asimov_fits])
        found += doubts.of_counts(fitter, self.calculator.at_alternative.x, at_limit.x)
        found += doubts.of_band(fitter)
        if self.unfitted < math.inf:
            found.append(
                f"The fit at {self.hypotheses.name} = {self.unfitted:.3g} does not converge. Nothing that "
                "far out was checked, and an expected limit that would lie there is given as infinite."
            )
        return Limit(limit, expected, doubts=found, at_bound=fitter.at_bound(at_limit, [self.hypotheses.poi]))

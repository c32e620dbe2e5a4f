"""Asymptotic upper limits: the last value at which CLs falls to a level."""

import math
from collections.abc import Callable

from pyhf_gvm.arrays import Array
from pyhf_gvm.calibration import asymptotics
from pyhf_gvm.calibration.interface import Calibration
from pyhf_gvm.errors import FitError
from pyhf_gvm.infer.profiling import doubts
from pyhf_gvm.infer.profiling.statistic import Ratio
from pyhf_gvm.infer.profiling.trace import Trace
from pyhf_gvm.infer.testing.band import Band, bend_of
from pyhf_gvm.infer.testing.calculator import Calculator, Hypotheses
from pyhf_gvm.infer.testing.limit_curve import Correction, LimitCurve
from pyhf_gvm.results.hypotheses import Limit

TOLERANCE = 3e-3
"""In σ. The last interpolation leaves a limit about a hundred times closer."""
_ROUNDS = 120
_UNLIMITED = 1e11
"""A limit this many widths above the best fit is infinite."""
_REMOTE = 1e3
"""In widths too. Out there a heavy tail cancels the signal to many digits, and a fit may well fail."""


def asymptotic_limit(
    hypotheses: Hypotheses,
    calibration: Calibration,
    level: float,
    *,
    clipped: bool = False,
    tolerance: float = TOLERANCE,
) -> Limit:
    """Each expected limit is where √q_A reaches a known height, so one curve serves all five.

    With the default recipe, whose band allows for heavy tails, each has a curve of its own.
    """
    search = _Search(
        hypotheses, calibration, level, clipped, tolerance if calibration is calibration.analytic else 1e-2
    )
    search.start_observed()
    if (limits := search.limits()) is not None:
        return search.result(*limits)
    raise FitError(
        f'CLs does not fall to {level:g} for good at any "{hypotheses.name}" up to '
        f"{search.observed.positions[-1]:.3g}, so there is no limit. Check that the signal is not empty, and "
        "that no free or heavy-tailed parameter can absorb it."
    )


class _Search:
    """The observed CLs and the Asimov √q_A, as far as they are known."""

    def __init__(
        self, hypotheses: Hypotheses, calibration: Calibration, level: float, clipped: bool, tolerance: float
    ) -> None:
        self.hypotheses, fitter = hypotheses, hypotheses.fitter
        self.observed_height = asymptotics.cls_height(level)
        self.heights = [
            asymptotics.separation_to_exclude(level, n, clipped=clipped) for n in asymptotics.BAND
        ]
        self.largest_factor = calibration.largest_factor(fitter.likelihood, fitter.problem)
        self.calculator = Calculator(
            hypotheses, calibration, margin=self.observed_height**2 * self.largest_factor + 1
        )
        self.tolerance, self.width = tolerance, self.calculator.asimov.width()
        self.asimov = LimitCurve(tolerance * min(*self.heights, 1), 0.0, self.width)
        self.asimov_trace = Trace(self.calculator.asimov, self.width, hypotheses.test_stat)
        self.asimov_trace.anchor(0.0, self.calculator.asimov.best)
        self.has_tails = calibration.knows_tails
        self.band = Band(self.calculator.asimov, hypotheses.test_stat, clipped)
        self.band_curves = [self._cls_curve(0.0, self.width) for _ in self.heights]
        self.is_revised = False
        self.unfitted = math.inf
        """The lowest remote value whose fit failed."""

    def start_observed(self) -> None:
        profile = self.calculator.observed
        self.best, bestfit = profile.best, max(profile.bestfit, 0)
        width = max(profile.width(), self.width) if bestfit else self.width
        self.remote, self.far = (widths * width + 2 * bestfit for widths in (_REMOTE, _UNLIMITED))
        # Up to the best fit q is 0, and CLs is at least a half.
        origin = bestfit if self.observed_height > asymptotics.cls_height(0.5) else 0.0
        self.observed = self._cls_curve(origin, width)
        self.observed_trace = Trace(profile, width, self.hypotheses.test_stat)
        self.observed_trace.anchor(0.0, self.calculator.at_alternative)
        self.observed_trace.anchor(bestfit, self.best)
        self._add_observed(guess := bestfit + width * self.observed_height)
        # Another minimum above the best fit can keep larger values from being excluded.
        for _, x in self.best.rivals:
            if x[self.hypotheses.poi] > guess:
                self._add_observed(float(x[self.hypotheses.poi]), x)

    def limits(self) -> tuple[float, list[float]] | None:
        """None without an observed one. A valley found for one limit can move the others, so repeat."""
        for _ in range(_ROUNDS):
            self.is_revised = False
            observed = self._last_crossing(self.observed, self.observed_height, self._add_observed)
            if self.best is not self.calculator.observed.best:
                self.start_observed()
                continue
            if math.isinf(observed):
                return None
            expected = [self._expected_limit(place) for place in range(len(self.heights))]
            if not self.is_revised:
                return observed, expected
        raise FitError("the limit search kept finding lower minima. Check the model for a runaway parameter.")

    def _expected_limit(self, place: int) -> float:
        if self.has_tails:
            return self._last_crossing(self.band_curves[place], self.observed_height, self._add_band)
        return self._last_crossing(self.asimov, self.heights[place], self._add_expected)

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
                if value < self.remote:
                    raise
                self.unfitted = min(self.unfitted, value)
                return position if settled else math.inf
        raise FitError("a limit could not be located. Look at CLs with a scan.")

    def _add_observed(self, value: float, start: Array | None = None) -> None:
        self._update([*self.observed_trace.add(value, start), *self.asimov_trace.add(value)])

    def _add_expected(self, value: float) -> None:
        self._update(self.asimov_trace.add(value))

    def _add_band(self, value: float) -> None:
        self._add_expected(value)
        if value not in self.band_curves[0].corrections:
            self._update_band(value)

    def _cls_curve(self, origin: float, width: float) -> LimitCurve:
        return LimitCurve(self.tolerance * min(self.observed_height, 1), origin, width)

    def _update(self, values: list[float]) -> None:
        self.is_revised |= len(set(values)) > 1
        for value in dict.fromkeys(values):
            expected = self.asimov_trace.ratios[value]
            if observed := self.observed_trace.ratios.get(value):
                self._add([self.observed], value, [observed, expected], self._observed_height)
            if not self.has_tails:
                self._add([self.asimov], value, [expected], lambda statistic: [math.sqrt(statistic)])
            # A point that would need the edges' own fits waits until the band asks for it.
            elif (
                not (bend_of(expected) and self.band_curves[0].corrections)
                or value in self.band_curves[0].corrections
            ):
                self._update_band(value)

    def _update_band(self, value: float) -> None:
        expected = self.asimov_trace.ratios[value]

        def heights(*statistics: float) -> list[float]:
            band = self.band.from_statistics(value, expected, *statistics)
            return [asymptotics.cls_height(edge.cls) for edge in band]

        self._add(self.band_curves, value, [expected, *self.band.own_ratios(value, expected)], heights)

    def _observed_height(self, statistic: float, asimov: float) -> list[float]:
        return [
            asymptotics.cls_height(asymptotics.observed(statistic, asimov, self.hypotheses.test_stat).cls)
        ]

    def _add(
        self, curves: list[LimitCurve], value: float, ratios: list[Ratio], heights: Callable[..., list[float]]
    ) -> None:
        """`heights` takes a χ² for each ratio, and gives a height for each curve."""
        for curve, height in zip(curves, heights(*[ratio.corrected for ratio in ratios]), strict=True):
            curve.add(value, height)
        if self.largest_factor > 1:
            factors, lowest = (
                [r.factor for r in ratios],
                heights(*[r.raw / self.largest_factor for r in ratios]),
            )
            for curve, height in zip(curves, lowest, strict=True):
                curve.corrections[value] = Correction(factors, height)

    def result(self, limit: float, expected: list[float]) -> Limit:
        fitter, at_limit = self.hypotheses.fitter, self.observed_trace.nearest_fit(limit)
        asimov_fits = [self.asimov_trace.nearest_fit(value) for value in expected if math.isfinite(value)]
        found = self.calculator.doubts([at_limit, *asimov_fits])
        found += doubts.of_counts(fitter, self.calculator.at_alternative.x, at_limit.x)
        if self.unfitted < math.inf:
            found.append(
                f"The fit at {self.hypotheses.name} = {self.unfitted:.3g} does not converge. Nothing that "
                "far out was checked, and an expected limit that would lie there is given as infinite."
            )
        return Limit(limit, expected, doubts=found, at_bound=fitter.at_bound(at_limit, [self.hypotheses.poi]))

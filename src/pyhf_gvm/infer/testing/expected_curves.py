"""The curves whose crossings are the five expected limits."""

import math

from pyhf_gvm.calibration import asymptotics
from pyhf_gvm.infer.profiling.statistic import Ratio
from pyhf_gvm.infer.testing.band import Band, weight_of_own_data
from pyhf_gvm.infer.testing.limit_curve import LimitCurve, add_point


class AsimovCurve:
    """In pyhf's band, each limit is where √q_A reaches a known height. So one curve serves all five."""

    def __init__(
        self, level: float, clipped: bool, tolerance: float, width: float, largest_factor: float
    ) -> None:
        heights = [asymptotics.separation_to_exclude(level, n, clipped=clipped) for n in asymptotics.BAND]
        self._curve = LimitCurve(tolerance * min(*heights, 1), 0.0, width)
        self._largest_factor = largest_factor
        self.crossings = [(self._curve, height) for height in heights]
        """For each limit, a curve and the height to cross."""

    def add(self, value: float, asimov: Ratio, *, is_wanted: bool) -> None:
        add_point([self._curve], value, [asimov], lambda q: [math.sqrt(q)], self._largest_factor)


class BandCurves:
    """A band that allows for heavy tails needs a curve of CLs for each edge."""

    def __init__(
        self, band: Band, level: float, tolerance: float, width: float, largest_factor: float
    ) -> None:
        self._band = band
        self._largest_factor = largest_factor
        height = asymptotics.cls_height(level)
        self._curves = [LimitCurve(tolerance * min(height, 1), 0.0, width) for _ in asymptotics.BAND]
        self.crossings = [(curve, height) for curve in self._curves]

    def add(self, value: float, asimov: Ratio, *, is_wanted: bool) -> None:
        """A point that is not wanted for its own sake is left out, if it would cost more fits."""
        known = self._curves[0].corrections
        if weight_of_own_data(asimov) and known and not (is_wanted or value in known):
            return

        def heights(*statistics: float) -> list[float]:
            edges = self._band.from_statistics(value, asimov, *statistics)
            return [asymptotics.cls_height(edge.cls) for edge in edges]

        ratios = [asimov, *self._band.own_ratios(value, asimov)]
        add_point(self._curves, value, ratios, heights, self._largest_factor)

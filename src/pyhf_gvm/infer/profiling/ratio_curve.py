"""A statistic along one parameter, as far as it is known."""

from pyhf_gvm.likelihood.problem import Minimum
from pyhf_gvm.minimize.crossings import Curve


class RatioCurve(Curve):
    """A curve in σ that remembers the fit behind each point."""

    def __init__(self, tolerance: float, origin: float, width: float) -> None:
        super().__init__(tolerance, origin, width)
        self._minima: dict[float, Minimum] = {}

    def add_fit(self, position: float, height: float, fit: Minimum) -> None:
        self.add(position, height, fit.x)
        self._minima.setdefault(position, fit)

    def nearest_fit(self, position: float) -> Minimum:
        return self._minima[min(self.positions, key=lambda known: abs(known - position))]

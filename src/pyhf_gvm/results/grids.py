"""The result of testing every signal of a patchset."""

from dataclasses import dataclass, field
from typing import Literal

from pyhf_gvm.results.hypotheses import BAND_COLUMNS, NO_BOUNDS, band_cells
from pyhf_gvm.results.result import Result
from pyhf_gvm.results.table import Cell, Table


@dataclass(frozen=True)
class GridPoint:
    """One signal. It has either numbers or an error."""

    name: str
    values: tuple[float | str, ...]
    """Its coordinates, such as masses."""
    observed: float | None = None
    expected: tuple[float, ...] | None = None
    """At −2, −1, 0, +1 and +2σ. A limit that heavy tails put out of reach is infinite."""
    at_bound: tuple[str, ...] = ()
    """The parameters at a bound in the fit behind a CLs."""
    error: str | None = None
    is_upper_bound: tuple[bool, ...] = NO_BOUNDS
    """As in `HypotestResult`."""
    doubts: list[str] = field(default_factory=list, hash=False)


@dataclass(frozen=True)
class Grid(Result):
    """CLs or an upper limit for each patch, in the patchset's order."""

    quantity: Literal["cls", "limit"]
    labels: tuple[str, ...]
    """The names of the coordinates."""
    points: tuple[GridPoint, ...]
    poi_test: float
    level: float
    bartlett: str

    @property
    def failed(self) -> list[GridPoint]:
        """The points that have no answer."""
        return [point for point in self.points if point.error is not None]

    @property
    def threshold(self) -> float:
        """A signal is excluded where its number is below this."""
        return self.level if self.quantity == "cls" else self.poi_test

    @property
    def title(self) -> str:
        """What the numbers are."""
        if self.quantity == "cls":
            return f"CLs at signal strength {self.poi_test:g}"
        return f"{100 * (1 - self.level):.4g}% CL limit on the signal strength"

    def _tables(self) -> list[Table]:
        """A row for each point, failed ones too."""
        rows: list[list[Cell]] = []
        for point in self.points:
            numbers: list[Cell] = [None] * len(BAND_COLUMNS)
            if point.observed is not None and point.expected is not None:
                numbers = band_cells([point.observed, *point.expected], point.is_upper_bound)
            bound = f"At a bound: {', '.join(point.at_bound)}." if point.at_bound else None
            rows.append([point.name, *point.values, *numbers, point.error or " ".join(point.doubts) or bound])
        return [Table(self.title, ["patch", *self.labels, *BAND_COLUMNS, "note"], rows)]

"""The result of testing every signal of a patchset."""

from dataclasses import dataclass
from typing import Literal

from pyhf_gvm.results.hypotheses import BAND_COLUMNS
from pyhf_gvm.results.table import Cell, Table, Tabulated


@dataclass(frozen=True)
class GridPoint:
    """One signal. It has either numbers or an error."""

    name: str
    values: tuple[float | str, ...]
    """Its coordinates, such as masses."""
    observed: float | None = None
    expected: tuple[float, ...] | None = None
    """At −2, −1, 0, +1 and +2σ."""
    at_bound: tuple[str, ...] = ()
    """The parameters at a bound in the fit behind a CLs."""
    error: str | None = None


@dataclass(frozen=True)
class Grid(Tabulated):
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

    def tables(self) -> list[Table]:
        """A row for each point, failed ones too."""
        rows: list[list[Cell]] = []
        for point in self.points:
            bound = f"At a bound: {', '.join(point.at_bound)}." if point.at_bound else None
            band = point.expected or (None,) * 5
            rows.append([point.name, *point.values, point.observed, *band, point.error or bound])
        return [Table(self.title, ["patch", *self.labels, *BAND_COLUMNS, "note"], rows)]

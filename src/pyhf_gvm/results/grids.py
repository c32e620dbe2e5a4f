"""The result of testing every signal of a patchset."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from pyhf_gvm.arrays import Array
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
    cross_section: float | None = None
    """Of the signal at strength 1, in the grid's `unit`."""
    theory_uncertainty: float | None = None
    """Relative, of that cross section."""
    theory: tuple[float, ...] | None = None
    """The observed number with the cross section one such uncertainty lower, and higher."""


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
    unit: str | None = None
    """Of the cross sections, if there are any."""
    is_asimov: bool = False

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

    @property
    def coordinates(self) -> tuple[str, ...]:
        """The one or two labels that vary, if their values are numbers. Otherwise there are none."""
        columns = {label: {p.values[i] for p in self.points} for i, label in enumerate(self.labels)}
        varying = tuple(label for label, values in columns.items() if len(values) > 1)
        is_numeric = not any(isinstance(value, str) for label in varying for value in columns[label])
        return varying if is_numeric and len(varying) <= 2 else ()

    def places(self, points: Sequence[GridPoint]) -> Array:
        """(coordinates, points)"""
        return np.array(
            [[p.values[self.labels.index(each)] for p in points] for each in self.coordinates], dtype=float
        )

    @property
    def spans_a_plane(self) -> bool:
        """Whether the points with an answer allow contours."""
        places = self.places([point for point in self.points if point.error is None])
        return len(places) == 2 and places.size > 4 and np.linalg.matrix_rank(places - places[:, :1]) == 2

    @property
    def cross_section_title(self) -> str:
        return f"{100 * (1 - self.level):.4g}% CL limit on the cross section"

    def cross_section_limits(self) -> list[tuple[GridPoint, list[float]]]:
        """Each point that has a limit and a cross section, with the observed and the expected products."""
        return [
            (point, [limit * point.cross_section for limit in (point.observed, *point.expected)])
            for point in self.points
            if self.quantity == "limit" and point.cross_section and point.observed and point.expected
        ]

    def _tables(self) -> list[Table]:
        """A row for each point, failed ones too."""
        rows: list[list[Cell]] = []
        for point in self.points:
            numbers: list[Cell] = [None] * len(BAND_COLUMNS)
            if point.observed is not None and point.expected is not None:
                numbers = band_cells([point.observed, *point.expected], point.is_upper_bound)
            bound = f"At a bound: {', '.join(point.at_bound)}." if point.at_bound else None
            rows.append([point.name, *point.values, *numbers, point.error or " ".join(point.doubts) or bound])
        tables = [Table(self.title, ["patch", *self.labels, *BAND_COLUMNS, "note"], rows)]
        if scaled := self.cross_section_limits():
            rows = [[p.name, *p.values, p.cross_section, *limits] for p, limits in scaled]
            tables.append(
                Table(
                    f"{self.cross_section_title} [{self.unit}]",
                    ["patch", *self.labels, "theory", *BAND_COLUMNS],
                    rows,
                )
            )
        return tables


@dataclass(frozen=True, eq=False)
class Contours(Result):
    """Where a grid over two coordinates crosses its threshold."""

    labels: tuple[str, ...]
    lines: dict[str, list[Array]]
    """By name, such as "observed" or "expected +1σ": each connected piece, as (points, 2)."""

    def _tables(self) -> list[Table]:
        """A row for each point."""
        rows: list[list[Cell]] = [
            [name, number, *point]
            for name, pieces in self.lines.items()
            for number, piece in enumerate(pieces, 1)
            for point in piece.tolist()
        ]
        return [Table("Exclusion contours", ["contour", "piece", *self.labels], rows)]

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
    """One signal of a grid. It has either numbers or an error.

    Attributes
    ----------
    name : str
        The name of its patch.
    values : tuple of float or str
        Its coordinates, such as masses.
    observed : float or None
        Its observed CLs or limit.
    expected : tuple of float or None
        The expected ones at −2, −1, 0, +1 and +2σ. A limit that heavy tails put out of reach is infinite.
    at_bound : tuple of str
        The parameters at a bound in the fit behind the observed number.
    error : str or None
        Why it failed, if it did.
    is_upper_bound : tuple of bool
        As in `HypotestResult`.
    doubts : list of str
        A sentence for each reason to distrust its numbers.
    cross_section : float or None
        The cross section of the signal at strength 1, in the grid's `unit`.
    theory_uncertainty : float or None
        The relative uncertainty of that cross section.
    theory : tuple of float or None
        The observed number with the cross section lower, and higher, by that uncertainty.

    Examples
    --------
    >>> import pyhf_gvm as gvm
    >>> background = gvm.examples.path("pipeline/BkgOnly.json")
    >>> signals = gvm.examples.path("pipeline/patchset.json")
    >>> point = gvm.infer.grid(background, signals, quantity="limit").points[0]
    >>> print(point.values, f"{point.observed:.2f}")
    (300, 0) 0.39
    """

    name: str
    values: tuple[float | str, ...]
    observed: float | None = None
    expected: tuple[float, ...] | None = None
    at_bound: tuple[str, ...] = ()
    error: str | None = None
    is_upper_bound: tuple[bool, ...] = NO_BOUNDS
    doubts: list[str] = field(default_factory=list, hash=False)
    cross_section: float | None = None
    theory_uncertainty: float | None = None
    theory: tuple[float, ...] | None = None


@dataclass(frozen=True)
class Grid(Result):
    """CLs or an upper limit for each signal of a patchset, from `pyhf_gvm.infer.grid`.

    Attributes
    ----------
    quantity : str
        Whether the numbers are "cls" or "limit".
    labels : tuple of str
        The names of the coordinates.
    points : tuple of GridPoint
        The signals, in the order of the patchset.
    poi_test : float
        The signal strength that was tested.
    level : float
        The CLs at which a signal is excluded.
    bartlett : str
        The calibration that was used.
    unit : str or None
        The unit of the cross sections, if there are any.
    is_asimov : bool
        Whether the data were Asimov data.

    Examples
    --------
    >>> import pyhf_gvm as gvm
    >>> background = gvm.examples.path("pipeline/BkgOnly.json")
    >>> signals = gvm.examples.path("pipeline/patchset.json")
    >>> gvm.infer.grid(background, signals).coordinates
    ('m_parent', 'm_invisible')
    """

    quantity: Literal["cls", "limit"]
    labels: tuple[str, ...]
    points: tuple[GridPoint, ...]
    poi_test: float
    level: float
    bartlett: str
    unit: str | None = None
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

    @property
    def spans_a_plane(self) -> bool:
        """Whether the points with an answer allow contours."""
        places = places_in(self, [point for point in self.points if point.error is None])
        return len(places) == 2 and places.size > 4 and np.linalg.matrix_rank(places - places[:, :1]) == 2

    @property
    def cross_section_title(self) -> str:
        """What the limits on cross sections are, for a heading."""
        return f"{100 * (1 - self.level):.4g}% CL limit on the cross section"

    def cross_section_limits(self) -> list[tuple[GridPoint, list[float]]]:
        """Turn the limits on the signal strength into limits on the cross section.

        Returns
        -------
        list of tuple
            Each point that has a limit and a cross section, with a list of the observed and the five expected
            limits, in `unit`.

        Examples
        --------
        >>> import pyhf_gvm as gvm
        >>> background = gvm.examples.path("pipeline/BkgOnly.json")
        >>> signals = gvm.examples.path("pipeline/patchset.json")
        >>> settings = gvm.examples.path("search/settings.yaml")
        >>> grid = gvm.infer.grid(background, signals, quantity="limit", settings=settings)
        >>> point, limits = grid.cross_section_limits()[0]
        >>> print(f"{point.name}: {limits[0]:.0f} {grid.unit}")
        signal_300_0: 150 fb
        """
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


def places_in(grid: Grid, points: Sequence[GridPoint]) -> Array:
    """(the grid's `coordinates`, points)"""
    columns = [grid.labels.index(label) for label in grid.coordinates]
    return np.array([[point.values[column] for point in points] for column in columns], dtype=float)


@dataclass(frozen=True, eq=False)
class Contours(Result):
    """Where a grid over two coordinates crosses its threshold, from `pyhf_gvm.plot.contours`.

    Attributes
    ----------
    labels : tuple of str
        The names of the two coordinates.
    lines : dict
        By name, such as "observed" or "expected +1σ": each connected piece, as an array with a row for each
        point.

    Examples
    --------
    >>> import pyhf_gvm as gvm
    >>> background = gvm.examples.path("pipeline/BkgOnly.json")
    >>> signals = gvm.examples.path("pipeline/patchset.json")
    >>> list(gvm.plot.contours(gvm.infer.grid(background, signals)).lines)[:3]
    ['observed', 'expected −2σ', 'expected −1σ']
    """

    labels: tuple[str, ...]
    lines: dict[str, list[Array]]

    def _tables(self) -> list[Table]:
        """A row for each point."""
        rows: list[list[Cell]] = [
            [name, number, *point]
            for name, pieces in self.lines.items()
            for number, piece in enumerate(pieces, 1)
            for point in piece.tolist()
        ]
        return [Table("Exclusion contours", ["contour", "piece", *self.labels], rows)]

"""Exclusion over a grid of signals: as a figure, and as the coordinates of its contours."""

from __future__ import annotations

from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from matplotlib.text import Text
from scipy.special import ndtri

from pyhf_gvm.arrays import Array
from pyhf_gvm.errors import InputError
from pyhf_gvm.presentation.plot.canvas import (
    BLUE,
    RED,
    ROW_INCHES,
    TWO_SIGMA,
    WITHOUT_EPSILON,
    legend_above,
    name_inches,
    name_rows,
    new_figure,
)
from pyhf_gvm.presentation.plot.limits import BANDS, band, reference_lines
from pyhf_gvm.presentation.plot.styling import axis_label, label, styled, with_unit
from pyhf_gvm.presentation.style import PLAIN, Style
from pyhf_gvm.results.grids import Contours, Grid, places_in
from pyhf_gvm.results.hypotheses import BAND_COLUMNS

# Smaller numbers are drawn as this: a logarithmic axis has no zero.
_SMALLEST = 1e-8
_THEORY = ("observed, theory −1σ", "observed, theory +1σ")
_BAND_EDGES = (2, 4)
"""Among the `BAND_COLUMNS`."""


class _Numbers:
    """A grid's answers as arrays, with a row for each point that has one."""

    def __init__(self, grid: Grid) -> None:
        self.grid = grid
        self.points = [point for point in grid.points if point.error is None]
        if not self.points:
            raise InputError("no point of the grid has an answer, so there is nothing to draw.")
        has_theory = any(point.theory for point in self.points)
        rows = [[point.observed, *(point.expected or ())] for point in self.points]
        if has_theory:
            for row, point in zip(rows, self.points, strict=True):
                row += point.theory or (point.observed, point.observed)
        self.values = np.array(rows).clip(_SMALLEST)
        """(points, the `BAND_COLUMNS` and any `_THEORY`)"""
        # A band without an end runs to the edge of what the other numbers need.
        self.values[np.isinf(self.values)] = 3 * self.values[np.isfinite(self.values)].max()
        self.coordinates = grid.coordinates
        self.places = places_in(grid, self.points)
        self.cross_sections = (
            np.array([p.cross_section or np.nan for p in self.points])
            if grid.cross_section_limits()
            else None
        )

    def heights(self) -> Array:
        """Below 0 where excluded. Nearly linear in the masses: a significance, or a limit's logarithm."""
        if self.grid.quantity == "limit":
            return np.asarray(np.log(self.values) - np.log(self.grid.threshold))
        return np.asarray(ndtri(np.minimum(self.values, 1 - _SMALLEST)) - ndtri(self.grid.threshold))


def contours(grid: Grid) -> Contours:
    """Find the coordinates of the lines that `exclusion` draws over two coordinates.

    They are interpolated linearly between the points, in the significance of CLs or in the logarithm of the
    limit.

    Parameters
    ----------
    grid : Grid
        From `pyhf_gvm.infer.grid`.

    Returns
    -------
    Contours
        The observed line, the five expected ones, and any with the theory varied.

    Raises
    ------
    InputError
        If the points do not span a plane.

    Examples
    --------
    >>> import pyhf_gvm as gvm
    >>> background = gvm.examples.path("pipeline/BkgOnly.json")
    >>> signals = gvm.examples.path("pipeline/patchset.json")
    >>> lines = gvm.plot.contours(gvm.infer.grid(background, signals)).lines
    >>> len(lines["observed"])
    1
    """
    numbers = _Numbers(grid)
    if not grid.spans_a_plane:
        raise InputError("contours need a grid over two numerical coordinates, with points off one line.")
    axes = Figure().add_subplot()
    lines = {}
    x, y = numbers.places
    for name, heights in zip((*BAND_COLUMNS, *_THEORY), numbers.heights().T, strict=False):
        is_crossed = heights.min() < 0 < heights.max()
        lines[name] = axes.tricontour(x, y, heights, [0]).allsegs[0] if is_crossed else []
    return Contours(numbers.coordinates, lines, doubts=grid.doubts)


@styled
def exclusion(grid: Grid, *, reference: Grid | None = None, style: Style = PLAIN) -> Figure:
    """Draw which signals of a grid are excluded.

    One coordinate gives a band, two give contours, and any other grid gives a row for each signal. Limits are
    drawn as cross sections if the grid has those.

    Parameters
    ----------
    grid : Grid
        From `pyhf_gvm.infer.grid`.
    reference : Grid, optional
        The same grid without ε, to draw beside it.
    style : Style, optional
        The experiment, and the labels and units for your names.

    Returns
    -------
    matplotlib.figure.Figure
        The plot.

    Raises
    ------
    InputError
        If no point has an answer, or the reference is another kind of grid.

    Examples
    --------
    >>> import pyhf_gvm as gvm
    >>> background = gvm.examples.path("pipeline/BkgOnly.json")
    >>> signals = gvm.examples.path("pipeline/patchset.json")
    >>> figure = gvm.plot.exclusion(gvm.infer.grid(background, signals))
    """
    numbers = _Numbers(grid)
    before = _Numbers(reference) if reference else None
    if before and (before.coordinates, before.grid.quantity) != (numbers.coordinates, grid.quantity):
        raise InputError(
            "the reference is another kind of grid. Give one of the same quantity and coordinates."
        )
    if not numbers.coordinates:
        return _rows(numbers, before, style)
    figure, axes = new_figure(7.6, 5.8)
    failures = list(places_in(grid, grid.failed))
    if len(numbers.coordinates) == 1:
        _line(axes, numbers, before)
        failures.append([axes.get_ylim()[0] * 1.5] * len(grid.failed))
    else:
        _points(figure, axes, numbers)
        if grid.spans_a_plane:
            _contours(axes, numbers, before)
        axes.set_ylabel(axis_label(style, numbers.coordinates[1]))
    axes.set_xlabel(axis_label(style, numbers.coordinates[0]))
    if grid.failed:
        axes.plot(*failures, "x", color="black", markersize=9, label="failed")
    return _with_legend(figure, grid)


def _with_legend(figure: Figure, grid: Grid) -> Figure:
    legend_above(figure, 3)
    if grid.is_asimov:
        for text in figure.findobj(Text):
            if text.get_text().startswith("observed"):
                text.set_text(text.get_text().replace("observed", "Asimov", 1))
    return figure


def _line(axes: Axes, numbers: _Numbers, before: _Numbers | None) -> None:
    grid = numbers.grid
    (x,) = numbers.places
    order = np.argsort(numbers.places[0])
    theory = numbers.cross_sections
    scaled = numbers.values * (1 if theory is None else theory[:, None])
    band(axes, x, scaled[:, 0], scaled[:, 1:6], marker="o")
    if before:
        factors = dict(zip(x, np.ones(len(x)) if theory is None else theory, strict=True))
        values = before.values * np.array([[factors.get(place, np.nan)] for place in before.places[0]])
        reference_lines(axes, before.places[0], values[:, 0], values[:, 1:6])
    if theory is None:
        axes.axhline(grid.threshold, color=RED, label="excluded below")
        for column in scaled[order, 6:].T:
            axes.plot(x[order], column, ":", color="black", label="observed, theory ±1σ")
    else:
        spread = np.array([point.theory_uncertainty or 0 for point in numbers.points])
        axes.plot(x[order], theory[order], color=RED, label="theory")
        axes.fill_between(
            x[order],
            *((theory * (1 + sign * spread))[order] for sign in (-1, 1)),
            color=RED,
            alpha=0.25,
            linewidth=0,
        )
    axes.set(
        yscale="log", ylabel=grid.title if theory is None else with_unit(grid.cross_section_title, grid.unit)
    )


def _points(figure: Figure, axes: Axes, numbers: _Numbers) -> None:
    grid = numbers.grid
    x, y = numbers.places
    observed = numbers.values[:, 0]
    excluded = observed < grid.threshold
    title = grid.title
    norm = LogNorm(min(observed.min(), grid.threshold / 2), max(observed.max(), 2 * grid.threshold))
    if numbers.cross_sections is not None:
        observed = observed * numbers.cross_sections
        title = with_unit(grid.cross_section_title, grid.unit)
        norm = LogNorm()
    size = min(50, 3000 / len(x))
    dots = axes.scatter(x, y, c=observed, norm=norm, s=size, zorder=3)
    figure.colorbar(dots, ax=axes).set_label(f"observed {title}", fontsize=12)
    if excluded.any():
        axes.scatter(
            x[excluded],
            y[excluded],
            2.5 * size,
            facecolors="none",
            edgecolors=RED,
            zorder=3,
            label="excluded",
        )
    axes.use_sticky_edges = False


def _contours(axes: Axes, numbers: _Numbers, before: _Numbers | None) -> None:
    x, y = numbers.places
    # The band is what its wider edge excludes, less what its narrower one does.
    for heights, colour in zip(numbers.heights()[:, _BAND_EDGES].T, (TWO_SIGMA, "white"), strict=True):
        if heights.min() < 0:
            axes.tricontourf(x, y, heights, [heights.min() - 1, 0], colors=colour)
    axes.fill([], [], color=TWO_SIGMA, label="expected ±1σ")
    lines = contours(numbers.grid).lines
    drawn = [(lines["observed"], RED, "-", "observed"), (lines["expected"], "black", "--", "expected")]
    drawn += [(lines.get(name, []), RED, ":", "observed, theory ±1σ") for name in _THEORY]
    if before and before.grid.spans_a_plane:
        lines = contours(before.grid).lines
        drawn += [
            (lines[name], BLUE, dashes, f"{name}, {WITHOUT_EPSILON}")
            for name, dashes in (("observed", "-"), ("expected", "--"))
        ]
    for pieces, colour, dashes, name in drawn:
        width, layer = 2.2 if name == "observed" else 1.4, 1.5 if colour == BLUE else 2
        for piece in pieces:
            axes.plot(*piece.T, dashes, color=colour, linewidth=width, zorder=layer, label=name)


def _rows(numbers: _Numbers, before: _Numbers | None, style: Style) -> Figure:
    grid = numbers.grid
    rows = range(len(numbers.points))
    expected = numbers.values[:, 1:6]
    names = [point.name for point in numbers.points] + [f"{point.name} (failed)" for point in grid.failed]
    figure, axes = new_figure(6 + name_inches(names), 1.2 * ROW_INCHES * len(names) + 1.6)
    name_rows(axes, names, partial(label, style))
    axes.plot(numbers.values[:, 0], rows, "o", color="black", label="observed")
    axes.plot(expected[:, 2], rows, "|", color="black", markersize=12, label="expected")
    if before:
        known = {point.name: point.observed for point in before.points}
        axes.plot(
            [known.get(p.name, np.nan) for p in numbers.points],
            rows,
            "s",
            color=BLUE,
            fillstyle="none",
            label=f"observed, {WITHOUT_EPSILON}",
        )
    for low, high, colour, name in BANDS:
        axes.barh(rows, expected[:, high] - expected[:, low], left=expected[:, low], color=colour, label=name)
    axes.axvline(grid.threshold, color=RED, label="excluded below")
    axes.set(xscale="log", xlabel=grid.title)
    return _with_legend(figure, grid)

"""Brazil bands, and exclusion over a grid of signals."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from scipy.special import ndtri

from pyhf_gvm.arrays import Array
from pyhf_gvm.errors import InputError
from pyhf_gvm.presentation.plot.canvas import (
    ONE_SIGMA,
    RED,
    ROW_INCHES,
    TWO_SIGMA,
    legend_above,
    literal,
    name_inches,
    name_rows,
    new_figure,
)
from pyhf_gvm.results.grids import Grid, GridPoint
from pyhf_gvm.results.hypotheses import ClsScan

# Smaller numbers are drawn as this: a logarithmic axis has no zero.
_SMALLEST = 1e-8
_BANDS = ((0, 4, TWO_SIGMA, "expected ±2σ"), (1, 3, ONE_SIGMA, "expected ±1σ"))


def brazil(scan: ClsScan, *, level: float = 0.05) -> Figure:
    """Observed and expected CLs against the parameter of interest."""
    figure, axes = new_figure(7, 4.8)
    _band(axes, scan.values, scan.observed, scan.expected, marker="")
    axes.axhline(level, color=RED, label=f"CLs = {level:g}")
    axes.set(xlabel=literal(scan.poi), ylabel="CLs", ylim=(0, 1.02))
    legend_above(figure, 3)
    return figure


def _band(axes: Axes, x: Array, observed: Array, expected: Array, marker: str) -> None:
    order = np.argsort(x)
    x, observed, expected = x[order], observed[order], expected[order]
    axes.plot(x, observed, color="black", linewidth=2, marker=marker, label="observed")
    axes.plot(x, expected[:, 2], color="black", linestyle="--", label="expected")
    for low, high, colour, label in _BANDS:
        axes.fill_between(x, expected[:, low], expected[:, high], color=colour, linewidth=0, label=label)
    axes.margins(x=0.02 if marker else 0)


def exclusion(grid: Grid) -> Figure:
    """A band along a grid's one coordinate, contours over two, and otherwise a row for each patch."""
    points = [point for point in grid.points if point.error is None]
    if not points:
        raise InputError("no point of the grid has an answer, so there is nothing to draw.")
    numbers = np.array([[point.observed, *(point.expected or ())] for point in points]).clip(_SMALLEST)
    # A band without an end runs to the edge of what the other numbers need.
    numbers[np.isinf(numbers)] = 3 * numbers[np.isfinite(numbers)].max()
    varying = [i for i in range(len(grid.labels)) if len({point.values[i] for point in grid.points}) > 1]
    is_numeric = not any(isinstance(point.values[i], str) for point in grid.points for i in varying)
    if not is_numeric or len(varying) not in (1, 2):
        return _rows(grid, points, numbers)

    def places(chosen: list[GridPoint]) -> Array:
        return np.array([[point.values[i] for point in chosen] for i in varying], dtype=float)

    figure, axes = new_figure(7.4, 5.4)
    axes.set_xlabel(literal(grid.labels[varying[0]]))
    if len(varying) == 1:
        _band(axes, places(points)[0], numbers[:, 0], numbers[:, 1:], marker="o")
        axes.axhline(grid.threshold, color=RED, label="excluded below")
        axes.set(yscale="log", ylabel=grid.title)
        failures = [*places(grid.failed), [grid.threshold] * len(grid.failed)]
    else:
        _plane(figure, axes, grid, places(points), numbers)
        axes.set_ylabel(literal(grid.labels[varying[1]]))
        failures = list(places(grid.failed))
    if grid.failed:
        axes.plot(*failures, "x", color="black", markersize=9, label="failed")
    legend_above(figure, 4 if len(varying) == 2 else 3)
    return figure


def _plane(figure: Figure, axes: Axes, grid: Grid, places: Array, numbers: Array) -> None:
    x, y = places
    observed, excluded = numbers[:, 0], numbers[:, 0] < grid.threshold
    norm = LogNorm(min(observed.min(), grid.threshold / 2), max(observed.max(), 2 * grid.threshold))
    dots = axes.scatter(x, y, c=observed, norm=norm, s=60, zorder=3)
    figure.colorbar(dots, ax=axes).set_label(f"observed {grid.title}", fontsize=12)
    ring: dict[str, Any] = {"facecolors": "none", "edgecolors": RED, "s": 150, "zorder": 3}
    if excluded.any():
        axes.scatter(x[excluded], y[excluded], label="excluded", **ring)
    axes.use_sticky_edges = False
    if np.linalg.matrix_rank(places - places[:, :1]) < 2:
        return
    # Interpolate in what is nearly linear in the masses: the significance, or the limit's logarithm.
    smooth = (lambda p: ndtri(np.minimum(p, 1 - _SMALLEST))) if grid.quantity == "cls" else np.log
    heights = smooth(numbers) - smooth(grid.threshold)
    lines = [(0, RED, "solid", "observed"), (3, "black", "dashed", "expected")]
    for column, colour, style, label in lines + [(i, "black", "dotted", "expected ±1σ") for i in (2, 4)]:
        if heights[:, column].min() < 0 < heights[:, column].max():
            axes.tricontour(x, y, heights[:, column], [0], colors=colour, linestyles=style)
            axes.plot([], [], color=colour, linestyle=style, label=label)


def _rows(grid: Grid, points: list[GridPoint], numbers: Array) -> Figure:
    names = [point.name for point in points] + [f"{point.name} (failed)" for point in grid.failed]
    figure, axes = new_figure(6 + name_inches(names), 1.2 * ROW_INCHES * len(names) + 1.6)
    name_rows(axes, names)
    rows, expected = range(len(points)), numbers[:, 1:]
    axes.plot(numbers[:, 0], rows, "o", color="black", label="observed")
    axes.plot(expected[:, 2], rows, "|", color="black", markersize=12, label="expected")
    for low, high, colour, label in _BANDS:
        axes.barh(
            rows, expected[:, high] - expected[:, low], left=expected[:, low], color=colour, label=label
        )
    axes.axvline(grid.threshold, color=RED, label="excluded below")
    axes.set(xscale="log", xlabel=grid.title)
    legend_above(figure, 3)
    return figure

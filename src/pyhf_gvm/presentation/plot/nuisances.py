"""Plots with a row for each parameter: pulls, rankings and correlations."""

import math

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pyhf_gvm.arrays import Array
from pyhf_gvm.presentation.plot.canvas import (
    BLUE,
    ONE_SIGMA,
    ORANGE,
    RED,
    ROW_INCHES,
    SKY,
    TWO_SIGMA,
    legend_above,
    literal,
    name_inches,
    name_rows,
    new_figure,
)
from pyhf_gvm.results.estimates import FitResult, Impacts, Sensitivity
from pyhf_gvm.results.table import with_error

_ROWS_PER_COLUMN = 66
_PULL_LABEL = "pull (nominal widths)"


def pulls(fit: FitResult, *, top: int | None = 200) -> Figure:
    """The constrained parameters' pulls, largest first, beside each one's fitted width if it has an ε.

    Many parameters are split over columns. `top=None` shows them all; 20 suits a slide.
    """
    floating = np.flatnonzero((fit.prefit_width > 0) & ~fit.fixed)
    shown = floating[np.argsort(-np.abs(fit.pulls[floating]), kind="stable")][:top]
    widths = {name: math.sqrt(term.scale) for term in fit.terms for name in term.parameters}
    columns = np.array_split(shown, max(1, math.ceil(len(shown) / _ROWS_PER_COLUMN)))
    ratios = [3.4, 1.5] if widths else [4.0]
    width = sum(sum(ratios) + 0.3 + name_inches([fit.labels[i] for i in column]) for column in columns)
    height = ROW_INCHES * len(columns[0]) + 1.2
    figure, grid = new_figure(
        width, height, 1, len(columns) * len(ratios), width_ratios=ratios * len(columns), squeeze=False
    )
    reach = 1.1 * max([1.3, *np.abs(fit.pulls[shown])]) + 1.1
    for column, panels in zip(columns, grid.reshape(len(columns), -1), strict=True):
        names = [fit.labels[i] for i in column]
        padded = names + [""] * (len(columns[0]) - len(names))
        name_rows(panels[0], padded)
        _pull_panel(panels[0], fit.pulls[column], fit.uncertainty[column] / fit.prefit_width[column], reach)
        if widths:
            name_rows(panels[1], [""] * len(padded))
            fitted = np.array([widths.get(name, np.nan) for name in names])
            panels[1].barh(
                range(len(names)), fitted - 1, left=1, color=np.where(fitted > 1, RED, BLUE).tolist()
            )
            panels[1].axvline(1, color="black", linewidth=0.8)
            low, high = min(0.9, *widths.values()), max(1.1, *widths.values())
            panels[1].set(xlabel="fitted width", xlim=(low - 0.1 * (high - low), high + 0.1 * (high - low)))
    _say_how_many(figure, len(shown), len(floating), "largest pulls")
    return figure


def _pull_panel(axes: Axes, values: Array, errors: Array, reach: float) -> None:
    axes.axvspan(-2, 2, color=TWO_SIGMA, alpha=0.6, linewidth=0)
    axes.axvspan(-1, 1, color=ONE_SIGMA, alpha=0.8, linewidth=0)
    axes.axvline(0, color="black", linewidth=0.8, linestyle=":")
    axes.errorbar(
        values, range(len(values)), xerr=np.minimum(errors, 2 * reach), fmt="o", color="black", ms=4
    )
    axes.set(xlabel=_PULL_LABEL, xlim=(-reach, reach))


def _say_how_many(figure: Figure, shown: int, total: int, what: str) -> None:
    if shown < total:
        figure.supxlabel(f"The {shown} {what} of {total}", fontsize=10, x=0.99, ha="right")


def ranking(impacts: Impacts, *, top: int | None = 20) -> Figure:
    """The parameters that move the parameter of interest the most, beside their pulls."""
    shown = impacts.parameters[:top]
    names, rows = [each.name for each in shown], range(len(shown))
    height = 1.2 * ROW_INCHES * len(shown) + 1.6
    figure, (bars, points) = new_figure(7 + name_inches(names), height, 1, 2, width_ratios=[2, 1.1])
    name_rows(bars, names)
    for side, colour in (("up", BLUE), ("down", ORANGE)):
        before = [getattr(each, f"prefit_{side}") for each in shown]
        after = [getattr(each, f"postfit_{side}") for each in shown]
        bars.barh(rows, before, 0.7, fill=False, edgecolor=colour, zorder=3, label=f"pre-fit {side}")
        bars.barh(rows, after, 0.7, color=colour, alpha=0.6, label=f"post-fit {side}")
    bars.axvline(0, color="black", linewidth=0.8)
    reach = 1.05 * max(map(abs, bars.get_xlim()))
    bars.set(xlabel=f"change of {literal(impacts.poi)}", xlim=(-reach, reach))
    name_rows(points, [""] * len(shown))
    values = np.array([each.pull if each.constrained else np.nan for each in shown])
    errors = np.array([each.pull_uncertainty for each in shown])
    _pull_panel(points, values, errors, np.nanmax([2.4, *(np.abs(values) + 1.2)]))
    for row, each in enumerate(shown):
        if not each.constrained:
            text = "free: {} ± {}".format(*with_error(each.pull, each.pull_uncertainty))
            points.text(0, row, text, ha="center", va="center", fontsize=10)
    legend_above(figure, 4)
    _say_how_many(figure, len(shown), len(impacts.parameters), "largest impacts")
    return figure


def sensitivity(result: Sensitivity, *, top: int | None = 20) -> Figure:
    """How far an error on each systematic's error would move the result, and widen its uncertainty."""
    shown = result.rows[:top]
    names = [row.name for row in shown]
    figure, (shifts, widenings) = new_figure(
        6.5 + name_inches(names), 1.2 * ROW_INCHES * len(shown) + 1.4, 1, 2
    )
    name_rows(shifts, names)
    name_rows(widenings, [""] * len(names))
    shifts.barh(range(len(names)), [row.shift for row in shown], 0.7, color=SKY)
    widenings.barh(range(len(names)), [100 * row.widening for row in shown], 0.7, color=ORANGE)
    for axes, label, least in ((shifts, "shift / σ", 0.01), (widenings, "widening (%)", 1)):
        # Changes too small to matter must not fill the panel.
        reach = 1.05 * max(least, *map(abs, axes.get_xlim()))
        axes.set_xlim(-reach, reach)
        axes.axvline(0, color="black", linewidth=0.8)
        axes.set_xlabel(label)
        axes.locator_params(axis="x", nbins=5)
    figure.suptitle(f"{literal(result.poi)} with ε = {result.epsilon:g} on one systematic", fontsize=13)
    _say_how_many(figure, len(shown), len(result.rows), "largest changes")
    return figure


def correlations(fit: FitResult, *, top: int | None = 20) -> Figure:
    """The correlations among the parameter of interest and the most strongly correlated parameters."""
    floating = np.flatnonzero(~fit.fixed)
    matrix = np.nan_to_num(fit.corr_mat[np.ix_(floating, floating)])
    strength = np.abs(matrix - np.diag(np.diag(matrix))).max(axis=1, initial=0)
    strength[[fit.labels[i] == fit.poi for i in floating]] = np.inf
    kept = np.argsort(-strength, kind="stable")[:top]
    matrix, names = matrix[np.ix_(kept, kept)], [fit.labels[i] for i in floating[kept]]
    has_numbers = len(names) <= 25
    side = max(3, len(names) * (0.36 if has_numbers else 0.17))
    figure, axes = new_figure(side + name_inches(names) + 1.4, side + 0.72 * name_inches(names) + 0.6)
    picture = axes.imshow(matrix, cmap="RdBu_r", vmin=-1, vmax=1, aspect="auto")
    labels = [literal(name) for name in names]
    axes.set_xticks(range(len(names)), labels, rotation=45, ha="right", rotation_mode="anchor")
    axes.set_yticks(range(len(names)), labels)
    axes.tick_params(length=0, labelsize=10)
    for (row, column), value in np.ndenumerate(matrix if has_numbers else []):
        if row != column and abs(value) >= 0.005:
            colour = "white" if abs(value) > 0.6 else "black"
            axes.text(column, row, f"{100 * value:.0f}", ha="center", va="center", color=colour, fontsize=9)
    bar = figure.colorbar(picture, ax=axes, aspect=30, format=lambda value, _: f"{100 * value:.0f}")
    bar.set_label("correlation (%)", fontsize=12)
    _say_how_many(figure, len(kept), len(floating), "most correlated parameters")
    return figure

"""Plots of a fit's parameters: pulls and correlations."""

from __future__ import annotations

import math
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pyhf_gvm.arrays import Array
from pyhf_gvm.errors import InputError
from pyhf_gvm.presentation.plot.canvas import (
    BLUE,
    ONE_SIGMA,
    RED,
    ROW_INCHES,
    TWO_SIGMA,
    WITHOUT_EPSILON,
    legend_above,
    name_inches,
    name_rows,
    new_figure,
    say_how_many,
)
from pyhf_gvm.presentation.plot.styling import label, styled
from pyhf_gvm.presentation.style import PLAIN, Style
from pyhf_gvm.results.estimates import FitResult
from pyhf_gvm.spec.names import Patterns, as_list, matching

_ROWS_PER_COLUMN = 66
_NO_PULL = (np.nan, np.nan)
_HEADING = -1
"""In the place of a parameter: the row that sets the MC statistics apart."""


@styled
def pulls(
    fit: FitResult,
    *,
    top: int | None = 200,
    include: Patterns = "*",
    exclude: Patterns = (),
    reference: FitResult | None = None,
    style: Style = PLAIN,
) -> Figure:
    """Draw the pulls of the constrained parameters, the largest first.

    A parameter with an ε also shows its unbiased fitted width. The MC statistics come apart, after the
    systematics.

    Parameters
    ----------
    fit : FitResult
        From `pyhf_gvm.infer.fit`.
    top : int or None, default 200
        How many systematics to show, and how many MC statistics. None shows all.
    include : str or list of str, default "*"
        The parameters to show, by name or wildcard.
    exclude : str or list of str, optional
        The parameters to leave out.
    reference : FitResult, optional
        The same fit without ε, to draw beside it.
    style : Style, optional
        The experiment, and the labels and units for your names.

    Returns
    -------
    matplotlib.figure.Figure
        The plot.

    Raises
    ------
    InputError
        If a name matches no parameter.

    Examples
    --------
    >>> import pyhf_gvm as gvm
    >>> data, model = gvm.examples.search()
    >>> figure = gvm.plot.pulls(gvm.infer.fit(data, model), exclude="staterror_*")
    """
    is_chosen = (fit.prefit_width > 0) & ~fit.fixed & _named(fit, include) & ~_named(fit, exclude)
    by_size = np.argsort(-np.abs(fit.pulls), kind="stable")
    by_size = by_size[is_chosen[by_size]]
    systematic = by_size[~fit.is_mc_statistic[by_size]][:top]
    simulated = by_size[fit.is_mc_statistic[by_size]][:top]
    shown = np.concatenate([systematic, simulated])
    rows = np.insert(shown, len(systematic), _HEADING) if len(simulated) else shown
    widths = {name: math.sqrt(term.unbiased_scale) for term in fit.terms for name in term.parameters}
    widths = {fit.labels[i]: widths[fit.labels[i]] for i in shown if fit.labels[i] in widths}
    columns = np.array_split(rows, max(1, math.ceil(len(rows) / _ROWS_PER_COLUMN)))
    names = [["" if i == _HEADING else fit.labels[i] for i in column] for column in columns]
    ratios = [3.4, 1.5] if widths else [4.0]
    width = sum(
        sum(ratios) + 0.3 + name_inches([style.labels.get(name, name) for name in own]) for own in names
    )
    height = ROW_INCHES * len(columns[0]) + 1.5
    figure, grid = new_figure(
        width, height, 1, len(columns) * len(ratios), width_ratios=ratios * len(columns), squeeze=False
    )
    fits = [_by_name(each) for each in (fit, reference) if each]
    sizes = [abs(each[fit.labels[i]][0]) for each in fits for i in shown if fit.labels[i] in each]
    reach = 1.1 * max([1.3, *sizes]) + 1.1
    for column, own, panels in zip(columns, names, grid.reshape(len(columns), -1), strict=True):
        padded = own + [""] * (len(columns[0]) - len(own))
        name_rows(panels[0], padded, partial(label, style))
        points = [np.array([each.get(name, _NO_PULL) for name in own]).reshape(-1, 2) for each in fits]
        pull_panel(panels[0], *points, reach=reach)
        for row in np.flatnonzero(column == _HEADING):
            panels[0].axhspan(
                row - 0.5, row + 0.5, facecolor="white", edgecolor="black", linewidth=0.8, zorder=4
            )
            panels[0].text(0, row, "MC statistics", ha="center", va="center", fontsize=10, zorder=5)
        if widths:
            _width_panel(panels[1], [widths.get(name, np.nan) for name in padded], list(widths.values()))
    if reference:
        legend_above(figure, 2)
    say_how_many(figure, len(shown), int(is_chosen.sum()), "largest pulls")
    return figure


def _named(fit: FitResult, patterns: Patterns) -> Array:
    """A set's name stands for all its components."""
    found = {
        each: matching(each, fit.labels) + matching(f"{each}[*]", fit.labels) for each in as_list(patterns)
    }
    if unmatched := [pattern for pattern, names in found.items() if not names]:
        raise InputError(f'"{unmatched[0]}" matches no parameter of the fit.')
    return np.isin(fit.labels, [name for names in found.values() for name in names])


def _by_name(fit: FitResult) -> dict[str, tuple[float, float]]:
    errors = fit.uncertainty / np.where(fit.prefit_width > 0, fit.prefit_width, np.nan)
    return dict(zip(fit.labels, zip(fit.pulls.tolist(), errors.tolist(), strict=True), strict=True))


def pull_panel(axes: Axes, points: Array, reference: Array | None = None, *, reach: float) -> None:
    """Each row of `points` is a pull and its error."""
    axes.axvspan(-2, 2, color=TWO_SIGMA, alpha=0.6, linewidth=0)
    axes.axvspan(-1, 1, color=ONE_SIGMA, alpha=0.8, linewidth=0)
    axes.axvline(0, color="black", linewidth=0.8, linestyle=":")
    series = (
        [(points, 0.0, "o", "black", None)]
        if reference is None
        else [(points, -0.17, "o", "black", "with ε"), (reference, 0.2, "s", BLUE, WITHOUT_EPSILON)]
    )
    for each, offset, marker, colour, name in series:
        errors = np.minimum(each[:, 1], 2 * reach)
        axes.errorbar(
            each[:, 0],
            np.arange(len(each)) + offset,
            xerr=errors,
            fmt=marker,
            color=colour,
            ms=4,
            linewidth=1.2,
            label=name,
        )
    axes.set(xlabel="pull (nominal widths)", xlim=(-reach, reach))


def _width_panel(axes: Axes, widths: list[float], every: list[float]) -> None:
    name_rows(axes, [""] * len(widths))
    axes.barh(
        range(len(widths)),
        np.subtract(widths, 1),
        left=1,
        color=[RED if each > 1 else BLUE for each in widths],
    )
    axes.axvline(1, color="black", linewidth=0.8)
    low = min(0.9, *every)
    high = max(1.1, *every)
    axes.set(xlabel="fitted width", xlim=(low - 0.1 * (high - low), high + 0.1 * (high - low)))


@styled
def correlations(fit: FitResult, *, top: int | None = 20, style: Style = PLAIN) -> Figure:
    """Draw the correlations among the parameter of interest and the most correlated others.

    Parameters
    ----------
    fit : FitResult
        From `pyhf_gvm.infer.fit`.
    top : int or None, default 20
        How many parameters to show. None shows all.
    style : Style, optional
        The experiment, and the labels and units for your names.

    Returns
    -------
    matplotlib.figure.Figure
        The matrix, in percent.

    Examples
    --------
    >>> import pyhf_gvm as gvm
    >>> data, model = gvm.examples.search()
    >>> figure = gvm.plot.correlations(gvm.infer.fit(data, model), top=5)
    """
    floating = np.flatnonzero(~fit.fixed)
    matrix = np.nan_to_num(fit.corr_mat[np.ix_(floating, floating)])
    strength = np.abs(matrix - np.diag(np.diag(matrix))).max(axis=1, initial=0)
    strength[[fit.labels[i] == fit.poi for i in floating]] = np.inf
    kept = np.argsort(-strength, kind="stable")[:top]
    matrix = matrix[np.ix_(kept, kept)]
    names = [fit.labels[i] for i in floating[kept]]
    has_numbers = len(names) <= 25
    side = max(3, len(names) * (0.36 if has_numbers else 0.17))
    figure, axes = new_figure(side + name_inches(names) + 1.4, side + 0.72 * name_inches(names) + 0.6)
    picture = axes.imshow(matrix, cmap="RdBu_r", vmin=-1, vmax=1, aspect="auto")
    labels = [label(style, name) for name in names]
    axes.set_xticks(range(len(names)), labels, rotation=45, ha="right", rotation_mode="anchor")
    axes.set_yticks(range(len(names)), labels)
    axes.tick_params(length=0, labelsize=10)
    for (row, column), value in np.ndenumerate(matrix if has_numbers else []):
        if row != column and abs(value) >= 0.005:
            colour = "white" if abs(value) > 0.6 else "black"
            axes.text(column, row, f"{100 * value:.0f}", ha="center", va="center", color=colour, fontsize=9)
    bar = figure.colorbar(picture, ax=axes, aspect=30, format=lambda value, _: f"{100 * value:.0f}")
    bar.set_label("correlation (%)", fontsize=12)
    say_how_many(figure, len(kept), len(floating), "most correlated parameters")
    return figure

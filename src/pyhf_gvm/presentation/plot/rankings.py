"""Plots with a row for each systematic or parameter: rankings, breakdowns and intervals."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pyhf_gvm.presentation.plot.canvas import (
    BLUE,
    GREEN,
    GREY,
    ORANGE,
    PINK,
    RED,
    ROW_INCHES,
    SKY,
    legend_above,
    name_inches,
    name_rows,
    new_figure,
    say_how_many,
)
from pyhf_gvm.presentation.plot.nuisances import pull_panel
from pyhf_gvm.presentation.plot.styling import axis_label, label, styled
from pyhf_gvm.presentation.style import PLAIN, Style
from pyhf_gvm.results.estimates import Intervals
from pyhf_gvm.results.impacts import Breakdown, Impacts
from pyhf_gvm.results.regions import Split
from pyhf_gvm.results.studies import TARGET_NAMES, Sensitivity
from pyhf_gvm.results.table import Rounded, plus_minus, with_interval


def _rows_figure(names: Sequence[str], style: Style, widths: Sequence[float]) -> tuple[Figure, Any]:
    """Panels side by side, of these inches, with the names on the first."""
    room = name_inches([style.labels.get(name, name) for name in names])
    figure, grid = new_figure(
        sum(widths) + 0.8 + room,
        1.2 * ROW_INCHES * len(names) + 1.7,
        1,
        len(widths),
        width_ratios=widths,
        squeeze=False,
    )
    name_rows(grid[0, 0], names, partial(label, style))
    for axes in grid[0, 1:]:
        name_rows(axes, [""] * len(names))
    return figure, grid[0]


def _mark(axes: Axes, marks: Sequence[str]) -> None:
    """Add to the rows' names. Those with ε stand out."""
    texts = [
        tick.get_text() + (f" ({mark})" if mark else "")
        for tick, mark in zip(axes.get_yticklabels(), marks, strict=True)
    ]
    for tick, mark in zip(axes.set_yticklabels(texts, fontsize=10), marks, strict=True):
        tick.set_color(RED if "ε" in mark else "black")


@styled
def ranking(impacts: Impacts, *, top: int | None = 20, style: Style = PLAIN) -> Figure:
    """Draw the impacts on the parameter of interest, beside the pulls. Any ε is marked.

    Parameters
    ----------
    impacts : Impacts
        From `pyhf_gvm.infer.impacts`.
    top : int or None, default 20
        How many parameters to show. None shows all.
    style : Style, optional
        The experiment, and the labels and units for your names.

    Returns
    -------
    matplotlib.figure.Figure
        The plot.

    Examples
    --------
    >>> import pyhf_gvm as gvm
    >>> data, model = gvm.examples.search()
    >>> figure = gvm.plot.ranking(gvm.infer.impacts(data, model))
    """
    shown = impacts.parameters[:top]
    figure, (bars, points) = _rows_figure([each.name for each in shown], style, [4.6, 2.3])
    _mark(bars, [f"ε = {each.epsilon:.2g}" if each.epsilon else "" for each in shown])
    for side, colour in (("up", BLUE), ("down", ORANGE)):
        before = [getattr(each, f"prefit_{side}") for each in shown]
        after = [getattr(each, f"postfit_{side}") for each in shown]
        bars.barh(
            range(len(shown)), before, 0.7, fill=False, edgecolor=colour, zorder=3, label=f"pre-fit {side}"
        )
        bars.barh(range(len(shown)), after, 0.7, color=colour, alpha=0.6, label=f"post-fit {side}")
    bars.axvline(0, color="black", linewidth=0.8)
    reach = 1.05 * max(map(abs, bars.get_xlim()))
    bars.set(xlabel=f"change of {axis_label(style, impacts.poi)}", xlim=(-reach, reach))
    pulls = np.array(
        [(each.pull if each.constrained else np.nan, each.pull_uncertainty) for each in shown]
    ).reshape(-1, 2)
    pull_panel(points, pulls, reach=np.nanmax([2.4, *(np.abs(pulls[:, 0]) + 1.2)]))
    for row, each in enumerate(shown):
        if not each.constrained:
            text = f"free: {plus_minus(each.pull, each.pull_uncertainty)}"
            points.text(0, row, text, ha="center", va="center", fontsize=10)
    legend_above(figure, 4)
    say_how_many(figure, len(shown), len(impacts.parameters), "largest impacts")
    return figure


@styled
def sensitivity(result: Sensitivity, *, top: int | None = 20, style: Style = PLAIN) -> Figure:
    """Draw what an error on each systematic's error would do.

    Parameters
    ----------
    result : Sensitivity
        From `pyhf_gvm.infer.sensitivity`.
    top : int or None, default 20
        How many systematics to show. None shows all.
    style : Style, optional
        The experiment, and the labels and units for your names.

    Returns
    -------
    matplotlib.figure.Figure
        A panel for each target.

    Examples
    --------
    >>> import pyhf_gvm as gvm
    >>> data, model = gvm.examples.measurement()
    >>> figure = gvm.plot.sensitivity(gvm.infer.sensitivity(data, model))
    """
    shown = result.rows[:top]
    # Each has a title, the value as it stands, the rows' values, and the least change that fills it.
    panels = [
        (TARGET_NAMES[t], getattr(result, t), [getattr(row, t) for row in shown], 0.02 * getattr(result, t))
        for t in result.tests
    ]
    if "interval" in result.targets:
        panels.append(("shift / σ", 0.0, [row.shift for row in shown], 0.01))
        panels.append(("widening (%)", 0.0, [100 * (row.widening or 0) for row in shown], 1.0))
    figure, grid = _rows_figure(
        [row.name for row in shown], style, [max(5.5 / len(panels), 2.1)] * len(panels)
    )
    _mark(grid[0], [("≈" if row.is_estimate else "") for row in shown])
    for axes, (title, now, values, least), colour in zip(
        grid, panels, (*(RED, GREEN, PINK)[: len(result.tests)], SKY, ORANGE), strict=False
    ):
        changes = np.nan_to_num(np.subtract(values, now), posinf=np.inf)
        reach = 1.1 * max([least, 1e-300, *np.abs(changes[np.isfinite(changes)])])
        axes.barh(range(len(shown)), changes.clip(-reach, reach), 0.7, left=now, color=colour)
        axes.axvline(now, color="black", linewidth=0.8)
        ends = np.clip(
            [changes.min(initial=0) - reach / 10, changes.max(initial=0) + reach / 10], -reach, reach
        )
        axes.set(xlabel=title, xlim=(now + ends).clip(0) if now else (-reach, reach))
        axes.locator_params(axis="x", nbins=3)
    figure.suptitle(f"{label(style, result.poi)} with ε = {result.epsilon:g} on one systematic", fontsize=13)
    say_how_many(figure, len(shown), len(result.rows), "largest changes")
    return figure


@styled
def breakdown(result: Breakdown, *, top: int | None = 20, style: Style = PLAIN) -> Figure:
    """Draw the total uncertainty, its statistical and systematic parts, and the largest groups.

    Parameters
    ----------
    result : Breakdown
        From `pyhf_gvm.infer.breakdown`.
    top : int or None, default 20
        How many groups to show. None shows all.
    style : Style, optional
        The experiment, and the labels and units for your names.

    Returns
    -------
    matplotlib.figure.Figure
        The plot.

    Examples
    --------
    >>> import pyhf_gvm as gvm
    >>> data, model = gvm.examples.measurement()
    >>> figure = gvm.plot.breakdown(gvm.infer.breakdown(data, model))
    """
    groups = sorted(result.groups, key=lambda name: -abs(result.groups[name]))[:top]
    figure, (axes,) = _rows_figure(["total", "statistical", "all systematics", *groups], style, [5.5])
    _mark(axes, ["", "", "", *(("has ε" if name in result.widened else "") for name in groups)])
    colours = [GREY, BLUE, ORANGE, *(RED if name in result.widened else SKY for name in groups)]
    sides = [(1, result.up), (-1, result.down)] if result.up and result.down else [(1, result)]
    ends = []
    for sign, side in sides:
        sizes = [side.total, side.statistical, side.systematic, *(side.groups[name] for name in groups)]
        bars = axes.barh(range(len(sizes)), [sign * size for size in sizes], 0.7, color=colours)
        labels = [str(Rounded(sign * size, result.total)) if size else "" for size in sizes]
        axes.bar_label(bars, labels, padding=3, fontsize=10)
        ends += [sign * size for size in sizes]
    axes.axhline(2.5, color="black", linewidth=0.8)
    axes.axvline(0, color="black", linewidth=0.8)
    room = 0.2 * (max(ends) - min(0, *ends))
    axes.set(
        xlabel=f"uncertainty of {axis_label(style, result.poi)}",
        xlim=(min(ends) - room if min(ends) < 0 else 0, max(ends) + room),
    )
    say_how_many(figure, len(groups), len(result.groups), "largest groups")
    return figure


@styled
def intervals(result: Intervals, *, style: Style = PLAIN) -> Figure:
    """Draw a row for each parameter's interval.

    A split signal also shows the common value, and the test of agreement.

    Parameters
    ----------
    result : Intervals
        From `pyhf_gvm.infer.intervals` or `pyhf_gvm.infer.split_poi`.
    style : Style, optional
        The experiment, and the labels and units for your names.

    Returns
    -------
    matplotlib.figure.Figure
        The plot.

    Examples
    --------
    >>> import pyhf_gvm as gvm
    >>> data, model = gvm.examples.measurement()
    >>> figure = gvm.plot.intervals(gvm.infer.split_poi(data, model))
    """
    sets = [*result.intervals, *([result.common] if isinstance(result, Split) else [])]
    figure, (axes,) = _rows_figure([each.parameter for each in sets], style, [6.2])
    for row, each in enumerate(sets):
        colour = "black" if row < len(result.intervals) else RED
        axes.plot(each.value, row, "o", color=colour)
        for piece in each.pieces:
            axes.plot(piece, [row] * 2, "|-", color=colour)
        text = with_interval(each.value, each.pieces)
        axes.text(
            1.02, row, text, transform=axes.get_yaxis_transform(), va="center", color=colour, fontsize=10
        )
    axes.set_xlabel(f"value and {100 * sets[0].cl:.3g}% interval")
    if isinstance(result, Split):
        axes.set_xlabel(axis_label(style, result.common.parameter))
        axes.axhline(len(sets) - 1.5, color="black", linewidth=0.8)
        for piece in result.common.pieces:
            axes.axvspan(*np.clip(piece, *axes.get_xlim()), color=RED, alpha=0.15, linewidth=0)
        figure.supxlabel(
            f"Compatibility: p = {result.compatibility.p_value:.2g}", fontsize=11, x=0.99, ha="right"
        )
    return figure

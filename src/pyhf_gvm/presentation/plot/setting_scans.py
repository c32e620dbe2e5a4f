"""A result against an error on the error, or against a correlation."""

from __future__ import annotations

from itertools import cycle, product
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
    SKY,
    name_inches,
    new_figure,
)
from pyhf_gvm.presentation.plot.limits import BANDS
from pyhf_gvm.presentation.plot.styling import axis_label, label, styled
from pyhf_gvm.presentation.style import PLAIN, Style
from pyhf_gvm.results.studies import TARGET_NAMES, SettingPoint, SettingScan

_COLOURS = (BLUE, RED, GREEN, ORANGE, PINK, SKY, "black")

Curves = dict[str, tuple[SettingPoint, ...]]
Looks = dict[str, dict[str, Any]]


@styled
def epsilon_scan(scan: SettingScan, *, top: int = 10, style: Style = PLAIN) -> Figure:
    """Draw a result against ε or against a correlation, and mark where a claim is lost.

    Parameters
    ----------
    scan : SettingScan
        From `pyhf_gvm.infer.epsilon_scan`, ``epsilon_factor_scan`` or ``correlation_scan``.
    top : int, default 10
        How many curves to name, of those that move most. The others are grey.
    style : Style, optional
        The experiment, and the labels and units for your names.

    Returns
    -------
    matplotlib.figure.Figure
        The scan's target. For an interval there are three panels: the value, the half-width and the p-value
        of the fit.

    Examples
    --------
    >>> import pyhf_gvm as gvm
    >>> combination = gvm.examples.combination()
    >>> figure = gvm.plot.epsilon_scan(gvm.infer.epsilon_scan(combination, "syst"))
    """
    curves = {name: points for name, points in scan.curves.items() if points}
    named = sorted(curves, key=lambda name: -_movement(curves[name]))[:top]
    looks: Looks = {name: {"color": "#c8c8c8", "zorder": 1} for name in curves}
    for name, (dashes, colour) in zip(named, cycle(product(("-", "--", ":"), _COLOURS))):
        looks[name] = {
            "linestyle": dashes,
            "color": colour,
            "marker": "o",
            "markersize": 4,
            "label": label(style, name),
        }
    curves = {name: curves[name] for name in named} | curves
    width = 7 + name_inches(named)
    if scan.target == "interval":
        figure, panels = new_figure(width, 7.2, 3, sharex=True)
        _intervals(panels, scan, curves, looks, style)
    else:
        figure, axes = new_figure(max(width, 8.4), 4.8)
        _outcomes(axes, scan, curves, looks, style)
    figure.axes[-1].set_xlabel("error on the error ε" if scan.setting == "epsilon" else scan.symbol)
    if named:
        figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside right center", frameon=False)
    figure.align_ylabels()
    return figure


def _movement(points: tuple[SettingPoint, ...]) -> float:
    if outcomes := [point.outcome.observed for point in points if point.outcome]:
        return float(np.ptp(outcomes))
    return float(np.ptp([p.interval.value for p in points]) + np.ptp([p.interval.half_width for p in points]))


def _intervals(panels: Any, scan: SettingScan, curves: Curves, looks: Looks, style: Style) -> None:
    for name, points in curves.items():
        settings = [point.setting for point in points]
        fits = [point.goodness_of_fit for point in points]
        panels[0].plot(settings, [point.interval.value for point in points], **looks[name])
        panels[1].plot(settings, [point.interval.half_width for point in points], **looks[name])
        panels[2].plot(settings, [fit.p_value if fit.ndof else np.nan for fit in fits], **looks[name])
        if len(curves) == 1:
            pieces = [(point.setting, *piece) for point in points for piece in point.interval.pieces]
            panels[0].vlines(*zip(*pieces, strict=True), color=BLUE, alpha=0.3, linewidth=8)
    every = [point for points in curves.values() for point in points]
    if any(0 < point.goodness_of_fit.p_value < 0.01 for point in every):
        panels[2].set_yscale("log")
    width = max((point.interval.half_width for point in every), default=1.0)
    _span_at_least(panels[0], 0.2 * width)
    _span_at_least(panels[1], 0.05 * width)
    panels[0].set_ylabel(axis_label(style, scan.parameter))
    panels[1].set_ylabel(f"{100 * scan.cl:.3g}% half-width")
    panels[2].set_ylabel("p-value of the fit")


def _span_at_least(axes: Axes, least: float) -> None:
    """A change of a thousandth must not fill a panel."""
    low, high = axes.get_ylim()
    if high - low < least < np.inf:
        axes.set_ylim((low + high - least) / 2, (low + high + least) / 2)


def _outcomes(axes: Axes, scan: SettingScan, curves: Curves, looks: Looks, style: Style) -> None:
    for name, points in curves.items():
        settings = [point.setting for point in points]
        numbers = np.array([[each.observed, *each.expected] for point in points if (each := point.outcome)])
        axes.plot(settings, numbers[:, 0], **looks[name])
        if len(curves) == 1 and numbers.shape[1] > 1:
            expected = numbers[:, 1:].clip(max=10 * numbers[np.isfinite(numbers)].max())
            axes.plot(settings, expected[:, expected.shape[1] // 2], "--", color="black", label="expected")
            if expected.shape[1] > 1:
                for low, high, colour, title in BANDS:
                    axes.fill_between(
                        settings, expected[:, low], expected[:, high], color=colour, linewidth=0, label=title
                    )
        for claim, setting in scan.lost_at.get(name, {}).items():
            place = (setting, scan.thresholds[claim])
            colour = looks[name]["color"]
            axes.plot(*place, "X", color=colour, markersize=9, markeredgecolor="white", zorder=4)
            if sum(map(len, scan.lost_at.values())) <= 4:
                axes.annotate(f"{setting:.2f}", place, (5, 5), textcoords="offset points", color=colour)
    bottom, top = axes.get_ylim()
    for claim, threshold in scan.thresholds.items():
        if bottom / 3 < threshold < 3 * top:
            axes.axhline(threshold, color=GREY, linewidth=1, linestyle=":")
            axes.text(0.01, threshold, claim, transform=axes.get_yaxis_transform(), va="bottom", color=GREY)
    if scan.target == "cls":
        axes.set_yscale("log")
    else:
        _span_at_least(axes, 0.1 * top)
    on = f" on {axis_label(style, scan.parameter)}" if scan.target == "limit" else ""
    axes.set_ylabel(TARGET_NAMES[scan.target] + on)

"""A likelihood against its parameters, and a result against a setting."""

from itertools import cycle, product
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from scipy.special import chdtri, ndtr

from pyhf_gvm.presentation.plot.canvas import (
    BLUE,
    GREEN,
    GREY,
    ORANGE,
    PINK,
    RED,
    SKY,
    legend_above,
    literal,
    name_inches,
    new_figure,
)
from pyhf_gvm.results.averages import SettingPoint, SettingScan
from pyhf_gvm.results.estimates import LikelihoodScan

_LEVELS = {"68.3%": 2 * ndtr(-1), "95%": 0.05}
_FILLS = ("#f0b890", "#fae3d3")
_COLOURS = (BLUE, RED, GREEN, ORANGE, PINK, SKY, "black")


def likelihood_scan(scan: LikelihoodScan, *, reference: LikelihoodScan | None = None) -> Figure:
    """The profile likelihood ratio with its raw and corrected thresholds; contours for two parameters.

    `reference` is the same scan without errors on errors.
    """
    return _curve(scan, reference) if len(scan.parameters) == 1 else _contours(scan, reference)


def _is_corrected(scan: LikelihoodScan) -> bool:
    return bool((np.abs(scan.bartlett_factor - 1) > 1e-9).any())


def _curve(scan: LikelihoodScan, reference: LikelihoodScan | None) -> Figure:
    figure, axes = new_figure(7, 4.8)
    values = scan.values[0]
    axes.plot(values, scan.raw, color="black", linewidth=2, label="likelihood ratio")
    if reference:
        axes.plot(reference.values[0], reference.raw, color=BLUE, label="without errors on errors")
    for name, tail in _LEVELS.items():
        threshold = chdtri(1, tail)
        axes.axhline(threshold, color=GREY, linestyle="--", linewidth=1, label="raw threshold")
        axes.text(1.01, threshold, name, transform=axes.get_yaxis_transform(), va="center", color=GREY)
        if _is_corrected(scan):
            axes.plot(values, threshold * scan.bartlett_factor, color=RED, label="corrected threshold")
    # Far tails would flatten the part that decides the intervals.
    highest = threshold * np.nanmax(scan.bartlett_factor)
    top = np.clip(np.nanmax(scan.raw), 1.15 * highest, max(2.5 * highest, 2 * np.nanmin(scan.raw)))
    axes.margins(x=0)
    axes.set(xlabel=literal(scan.parameters[0]), ylabel="−2 Δ ln L", ylim=(0, top))
    legend_above(figure, 2 if reference else 3)
    return figure


def _contours(scan: LikelihoodScan, reference: LikelihoodScan | None) -> Figure:
    figure, axes = new_figure(6.6, 5.6)
    levels = [chdtri(2, tail) for tail in _LEVELS.values()]
    axes.contourf(*scan.values, scan.corrected.T, [-1, *levels], colors=_FILLS)
    for name, colour in zip(_LEVELS, _FILLS, strict=True):
        axes.fill([], [], color=colour, label=name)
    outlines = [(scan, scan.corrected, RED, "solid", "corrected" if _is_corrected(scan) else "contours")]
    if _is_corrected(scan):
        outlines.append((scan, scan.raw, GREY, "dashed", "raw"))
    if reference:
        outlines.append((reference, reference.raw, BLUE, "solid", "without errors on errors"))
    for each, ratio, colour, style, label in outlines:
        axes.contour(*each.values, ratio.T, levels, colors=colour, linestyles=style)
        axes.plot([], [], color=colour, linestyle=style, label=label)
    axes.plot(*scan.bestfit, "+", color="black", markersize=12, mew=2, clip_on=False, label="best fit")
    axes.set(xlabel=literal(scan.parameters[0]), ylabel=literal(scan.parameters[1]))
    legend_above(figure, 3)
    return figure


def epsilon_scan(scan: SettingScan, *, top: int = 10) -> Figure:
    """The value, the interval's half-width and the fit's p-value against ε, or against a correlation.

    Of many curves, the `top` that move the most are named and the rest are grey.
    """
    curves = {name: points for name, points in scan.curves.items() if points}
    named = sorted(curves, key=lambda name: -_movement(curves[name]))[:top]
    figure, panels = new_figure(7 + name_inches(named), 7.2, 3, sharex=True)
    styles: dict[str, dict[str, Any]] = {
        name: {"linestyle": dashes, "color": colour, "marker": "o", "markersize": 4, "label": literal(name)}
        for name, (dashes, colour) in zip(named, cycle(product(("-", "--", ":"), _COLOURS)))
    }
    for name, points in ({name: curves[name] for name in named} | curves).items():
        settings = [point.setting for point in points]
        style = styles.get(name, {"color": "#c8c8c8", "zorder": 1})
        panels[0].plot(settings, [point.interval.value for point in points], **style)
        panels[1].plot(settings, [point.interval.half_width for point in points], **style)
        fits = [point.goodness_of_fit for point in points]
        panels[2].plot(settings, [fit.p_value if fit.ndof else np.nan for fit in fits], **style)
        if len(curves) == 1:
            pieces = [(point.setting, *piece) for point in points for piece in point.interval.pieces]
            panels[0].vlines(*zip(*pieces, strict=True), color=BLUE, alpha=0.3, linewidth=8)
    p_values = [point.goodness_of_fit.p_value for points in curves.values() for point in points]
    if any(0 < p_value < 0.01 for p_value in p_values):
        panels[2].set_yscale("log")
    # A change of a thousandth of the error must not fill the panel.
    width = max((point.interval.half_width for points in curves.values() for point in points), default=1.0)
    for panel, least in ((panels[0], 0.2 * width), (panels[1], 0.05 * width)):
        low, high = panel.get_ylim()
        if high - low < least < np.inf:
            panel.set_ylim((low + high - least) / 2, (low + high + least) / 2)
    panels[0].set_ylabel(literal(scan.parameter))
    panels[1].set_ylabel(f"{100 * scan.cl:.3g}% half-width")
    xlabel = "error on the error ε" if scan.setting == "epsilon" else "correlation"
    panels[2].set(ylabel="p-value of the fit", xlabel=xlabel)
    if named:
        figure.legend(*panels[0].get_legend_handles_labels(), loc="outside right upper", frameon=False)
    figure.align_ylabels()
    return figure


def _movement(points: tuple[SettingPoint, ...]) -> float:
    return float(np.ptp([p.interval.value for p in points]) + np.ptp([p.interval.half_width for p in points]))

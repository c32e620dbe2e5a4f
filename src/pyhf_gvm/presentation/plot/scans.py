"""A likelihood against one or two of its parameters."""

from __future__ import annotations

import numpy as np
from matplotlib.figure import Figure
from scipy.special import chdtri, ndtr

from pyhf_gvm.calibration.distributions import ONE_SIGMA as ONE_SIGMA_CL
from pyhf_gvm.presentation.plot.canvas import (
    BLUE,
    GREY,
    RED,
    WITHOUT_EPSILON,
    legend_above,
    new_figure,
    state,
)
from pyhf_gvm.presentation.plot.styling import axis_label, label, styled, with_math
from pyhf_gvm.presentation.style import PLAIN, Style
from pyhf_gvm.results.estimates import Interval, LikelihoodScan
from pyhf_gvm.results.table import with_interval

_LEVELS = {"68.3%": 2 * ndtr(-1), "95%": 0.05}
_FILLS = ("#f0b890", "#fae3d3")


@styled
def likelihood_scan(
    scan: LikelihoodScan,
    *,
    reference: LikelihoodScan | None = None,
    interval: Interval | None = None,
    style: Style = PLAIN,
) -> Figure:
    """Draw the profile likelihood ratio, with its raw and its calibrated thresholds.

    Parameters
    ----------
    scan : LikelihoodScan
        From `pyhf_gvm.infer.likelihood_scan`.
    reference : LikelihoodScan, optional
        The same scan without ε, to draw beside it.
    interval : Interval, optional
        The result to state. By default the one-sigma interval is read off the curve.
    style : Style, optional
        The experiment, and the labels and units for your names.

    Returns
    -------
    matplotlib.figure.Figure
        A curve for one parameter, or the 68.3% and 95% contours for two.

    Examples
    --------
    >>> import pyhf_gvm as gvm
    >>> data, model = gvm.examples.measurement()
    >>> figure = gvm.plot.likelihood_scan(gvm.infer.likelihood_scan(data, model))
    """
    if len(scan.parameters) == 2:
        return _contours(scan, reference, style)
    figure = _curve(scan, reference, style)
    name = scan.parameters[0]
    result = with_interval(interval.value, interval.pieces) if interval else _read_off(scan)
    if interval and interval.toys:
        result += " (toys)"
    if interval and abs(interval.cl - ONE_SIGMA_CL) > 1e-3:
        result += f" at {100 * interval.cl:.4g}% CL"
    lines = (
        [f"{label(style, name)} = {result} {with_math(style.units.get(name, ''))}".rstrip()] if result else []
    )
    if reference and (before := _read_off(reference)):
        lines.append(f"{WITHOUT_EPSILON}: {before}")
    if lines:
        state(figure.axes[0], "\n".join(lines), "upper center")
    return figure


def _read_off(scan: LikelihoodScan) -> str:
    """The piece around the best fit. Empty if the scan doesn't reach its ends, unless one is at 0."""
    (values,) = scan.values
    (best,) = scan.bestfit
    ends = []
    for sign in (-1, 1):
        outwards = np.argsort(sign * values)
        outwards = outwards[sign * (values[outwards] - best) > 0]
        positions = np.append(best, values[outwards])
        roots = np.append(0, np.sqrt(scan.corrected[outwards]))
        if (roots > 1).any():
            bracket = slice((roots > 1).argmax() - 1, (roots > 1).argmax() + 1)
            ends.append(float(np.interp(1, roots[bracket], positions[bracket])))
        elif sign < 0 and positions[-1] == 0:
            ends.append(0.0)
    return with_interval(best, [(ends[0], ends[1])]) if len(ends) == 2 else ""


def _is_corrected(scan: LikelihoodScan) -> bool:
    return bool((np.abs(scan.bartlett_factor - 1) > 1e-9).any())


def _curve(scan: LikelihoodScan, reference: LikelihoodScan | None, style: Style) -> Figure:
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
    axes.set(xlabel=axis_label(style, scan.parameters[0]), ylabel="−2 Δ ln L", ylim=(0, top))
    legend_above(figure, 2 if reference else 3)
    return figure


def _contours(scan: LikelihoodScan, reference: LikelihoodScan | None, style: Style) -> Figure:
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
    for each, ratio, colour, dashes, name in outlines:
        axes.contour(*each.values, ratio.T, levels, colors=colour, linestyles=dashes)
        axes.plot([], [], color=colour, linestyle=dashes, label=name)
    axes.plot(*scan.bestfit, "+", color="black", markersize=12, mew=2, clip_on=False, label="best fit")
    axes.set(xlabel=axis_label(style, scan.parameters[0]), ylabel=axis_label(style, scan.parameters[1]))
    legend_above(figure, 3)
    return figure

"""The Brazil band."""

from __future__ import annotations

import math

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pyhf_gvm.arrays import Array
from pyhf_gvm.infer.testing.upper_limits import last_crossing
from pyhf_gvm.presentation.plot.canvas import (
    BLUE,
    ONE_SIGMA,
    RED,
    TWO_SIGMA,
    WITHOUT_EPSILON,
    legend_above,
    new_figure,
    state,
)
from pyhf_gvm.presentation.plot.styling import axis_label, label, styled
from pyhf_gvm.presentation.style import PLAIN, Style
from pyhf_gvm.results.hypotheses import ClsScan, Limit

BANDS = ((0, 4, TWO_SIGMA, "expected ±2σ"), (1, 3, ONE_SIGMA, "expected ±1σ"))


@styled
def brazil(
    scan: ClsScan,
    *,
    level: float = 0.05,
    limit: Limit | None = None,
    reference: ClsScan | None = None,
    style: Style = PLAIN,
) -> Figure:
    """Draw the observed and the expected CLs against the signal strength.

    Parameters
    ----------
    scan : ClsScan
        From `pyhf_gvm.infer.cls_scan`.
    level : float, default 0.05
        The CLs at which a signal is excluded.
    limit : Limit, optional
        The limit to state. By default it is read off the curves.
    reference : ClsScan, optional
        The same scan without ε, to draw beside it.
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
    >>> figure = gvm.plot.brazil(gvm.infer.cls_scan([0.2 * i for i in range(13)], data, model))
    """
    figure, axes = new_figure(7, 5)
    band(axes, scan.values, scan.observed, scan.expected, marker="")
    axes.axhline(level, color=RED, label=f"CLs = {level:g}")
    name = label(style, scan.poi)
    limits = (limit.observed, limit.expected[2]) if limit else _read_off(scan, level)
    lines = (
        [f"{name} < {_stated(*limits)} at {100 * (1 - level):.4g}% CL"] if math.isfinite(limits[0]) else []
    )
    if reference:
        reference_lines(axes, reference.values, reference.observed, reference.expected)
        before = _read_off(reference, level)
        if math.isfinite(before[0]):
            lines.append(f"{WITHOUT_EPSILON}: {_stated(*before)}")
    if lines:
        state(axes, "\n".join(lines))
    axes.set(
        xlabel=axis_label(style, scan.poi),
        ylabel="CLs",
        xlim=(scan.values.min(), scan.values.max()),
        ylim=(0, 1.02),
    )
    legend_above(figure, 3)
    return figure


def _stated(observed: float, expected: float) -> str:
    def three_digits(limit: float) -> str:
        return f"{limit:#.3g}".rstrip(".")

    if not math.isfinite(expected):
        return three_digits(observed)
    return f"{three_digits(observed)} ({three_digits(expected)} expected)"


def _read_off(scan: ClsScan, level: float) -> tuple[float, float]:
    """The observed and the median limit; infinite where the scan doesn't show one."""
    order = np.argsort(scan.values)
    observed, expected = (
        last_crossing(scan.values[order], np.log(curve[order].clip(1e-300)), math.log(level)) or math.inf
        for curve in (scan.observed, scan.expected[:, 2])
    )
    return observed, expected


def band(axes: Axes, x: Array, observed: Array, expected: Array, marker: str) -> None:
    order = np.argsort(x)
    x = x[order]
    observed = observed[order]
    expected = expected[order]
    axes.plot(x, observed, color="black", linewidth=2, marker=marker, label="observed")
    axes.plot(x, expected[:, 2], color="black", linestyle="--", label="expected")
    for low, high, colour, name in BANDS:
        axes.fill_between(x, expected[:, low], expected[:, high], color=colour, linewidth=0, label=name)
    axes.margins(x=0.02 if marker else 0)


def reference_lines(axes: Axes, x: Array, observed: Array, expected: Array) -> None:
    order = np.argsort(x)
    axes.plot(x[order], observed[order], color=BLUE, zorder=1.5, label=f"observed, {WITHOUT_EPSILON}")
    axes.plot(
        x[order], expected[order, 2], "--", color=BLUE, zorder=1.5, label=f"expected, {WITHOUT_EPSILON}"
    )

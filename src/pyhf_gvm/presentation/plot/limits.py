"""The Brazil band."""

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
    """Observed and expected CLs against the parameter of interest. `reference` is a scan without ε.

    It states the `limit`, or without one the last crossings that it shows.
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
    return f"{observed:#.3g}".rstrip(".") + (
        f" ({f'{expected:#.3g}'.rstrip('.')} expected)" if math.isfinite(expected) else ""
    )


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

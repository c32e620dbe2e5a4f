"""Measurements beside their average."""

from __future__ import annotations

import math
from functools import partial
from itertools import cycle
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator

from pyhf_gvm.presentation.plot.canvas import (
    BLUE,
    GREEN,
    GREY,
    ORANGE,
    RED,
    legend_above,
    literal,
    name_inches,
    name_rows,
    new_figure,
)
from pyhf_gvm.presentation.plot.planes import ellipses
from pyhf_gvm.presentation.plot.spectra import (
    PREDICTION_COLOURS,
    fit_name,
    quantity,
    spectrum,
    state_epsilons,
)
from pyhf_gvm.presentation.plot.styling import label, styled, with_math, with_unit
from pyhf_gvm.presentation.style import PLAIN, Style
from pyhf_gvm.results.averages import Average, MeasurementSummary
from pyhf_gvm.results.table import with_interval, with_sides
from pyhf_gvm.spec.validation import require_known

_GVM = "Errors on errors"
_MOST_PANELS = 3
_ROW_INCHES = 0.3
# Ticks that share more leading digits than this would run into each other.
_SHARED_DIGITS = 4
_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


@styled
def measurements(average: Average, *, observable: str | None = None, style: Style = PLAIN) -> Figure:
    """Draw the measurements beside their average, in the form that suits them.

    That is usually a forest plot: each measurement with its statistical, total and fitted errors, then the
    averages, and a band for any prediction. Two observables that experiments measure together give
    `ellipses`. Bins, points along an axis, or more than three observables give a `spectrum`.

    Parameters
    ----------
    average : Average
        From `Combination.average`.
    observable : str, optional
        One observable, to draw alone as a forest plot.
    style : Style, optional
        The experiment, and the labels and units for your names.

    Returns
    -------
    matplotlib.figure.Figure
        The plot.

    Raises
    ------
    InputError
        If there is no such observable.

    Examples
    --------
    >>> import pyhf_gvm as gvm
    >>> combination = gvm.examples.combination()
    >>> figure = gvm.plot.measurements(combination.average())
    """
    members = average.measurements
    if observable is not None:
        require_known("observable", [observable], average.observables)
    elif all(each.x is not None for each in members) or (
        len(average.observables) > _MOST_PANELS and members[0].observable
    ):
        return spectrum(average, style=style)
    elif any(len(each.measurements) == 2 and each.correlation for each in average.experiments):
        return ellipses(average, style=style)
    if any(each.observable is None for each in members):
        return _residuals(average)
    panels = {
        name: [each for each in members if each.observable == name]
        for name in ([observable] if observable else average.observables)
    }
    heights = [len(own) + len(_averages(average, name)) for name, own in panels.items()]
    width = 7.2 + name_inches([_GVM, *average.by, *(each.name for each in members)])
    height = _ROW_INCHES * sum(heights) + 0.7 * len(panels) + 0.9
    figure, grid = new_figure(width, height, len(panels), height_ratios=heights, squeeze=False)
    for axes, (name, own) in zip(grid[:, 0], panels.items(), strict=True):
        _panel(axes, average, name, own, style)
    legend_above(figure, 3)
    state_epsilons(figure, average)
    return figure


class _Row(NamedTuple):
    name: str
    value: float
    pieces: list[tuple[float, float]]
    colour: str


def _averages(average: Average, name: str) -> list[_Row]:
    result = average.observables[name]
    value, error, factor = result.blue.value, result.blue.error, result.blue.scale_factor
    parts = {
        subset: each.observables[name] for subset, each in average.by.items() if name in each.observables
    }
    rows = [_Row(subset, each.value, each.intervals, GREEN) for subset, each in parts.items()]
    rows.append(
        _Row("PDG" if average.is_asymmetric else "BLUE", value, [(value - error, value + error)], BLUE)
    )
    if round(factor, 2) > 1:
        rows.append(
            _Row(f"PDG, S = {factor:.2f}", value, [(value - factor * error, value + factor * error)], GREY)
        )
    if title := fit_name(average):
        rows.append(_Row(title.capitalize(), result.value, result.intervals, RED))
    return rows


def _panel(axes: Axes, average: Average, name: str, members: list[MeasurementSummary], style: Style) -> None:
    result = average.observables[name]
    averages = _averages(average, name)
    name_rows(axes, [*(m.name for m in members), *(row.name for row in averages)], partial(label, style))
    _points(axes, members, [each.value for each in members], average.has_epsilon)
    axes.axhline(len(members) - 0.5, color="black", linewidth=0.8)
    for low, high in result.intervals:
        title = f"{100 * average.cl:.3g}% interval"
        axes.axvspan(
            low, high, color=RED if fit_name(average) else BLUE, alpha=0.15, linewidth=0, label=title
        )
    for tension, colour in zip(average.tensions, cycle(PREDICTION_COLOURS)):
        for each in (each for each in tension.against if each.observable == name):
            title = f"{label(style, each.name)}: {tension.sigma:.1f}σ"
            axes.axvspan(
                each.value - each.error, each.value + each.error, color=colour, alpha=0.3, lw=0, label=title
            )
    texts = [(_as_quoted(each, average, result.blue.error), "black") for each in members]
    for y, row in enumerate(averages, len(members)):
        axes.plot(row.value, y, "D", color=row.colour)
        axes.plot(np.transpose(row.pieces), [y, y], "|-", color=row.colour)
        texts.append((with_interval(row.value, row.pieces, average.rounding), row.colour))
    _label_values(axes, quantity(average, name, style), style.units.get(name, result.unit))
    for y, (text, colour) in enumerate(texts):
        axes.text(1.02, y, text, transform=axes.get_yaxis_transform(), va="center", color=colour, fontsize=10)


def _as_quoted(measurement: MeasurementSummary, average: Average, error_of_average: float) -> str:
    """To the digits of the average, unless it has a rounding of its own."""
    down, up = measurement.quoted_errors
    error = (down + up) / 2 if average.rounding or average.is_asymmetric else error_of_average
    return with_sides(measurement.value, down, up, error, average.rounding)


def _label_values(axes: Axes, name: str, unit: str | None) -> None:
    """Digits that all ticks share move to the axis's label."""
    low, high = axes.get_xlim()
    axes.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    if abs(low) < 10**_SHARED_DIGITS * (high - low):
        axes.set_xlabel(with_unit(name, unit))
        return
    first_varying = math.ceil(math.log10(high - low))
    offset = round((low + high) / 2, -first_varying)
    exponent = 3 * ((first_varying - 1) // 3)

    def tick(value: float, _: int) -> str:
        return f"{round((value - offset) / 10.0**exponent, 2) + 0.0:g}".replace("-", "−")

    axes.xaxis.set_major_formatter(FuncFormatter(tick))
    scale = f"10{str(exponent).translate(_SUPERSCRIPTS)}" if exponent else ""
    scaled_unit = f"{scale} {with_math(unit or '')}".strip()
    shifted = f"{name} {'−' if offset > 0 else '+'} {abs(offset):.15g}"
    axes.set_xlabel(shifted + (f" [{scaled_unit}]" if scaled_unit else ""))


def _points(axes: Axes, members: list[MeasurementSummary], values: list[float], has_epsilon: bool) -> None:
    rows = range(len(members))
    quoted = np.transpose([each.quoted_errors for each in members])
    inner = np.transpose([each.quoted_statistical_errors for each in members])
    if has_epsilon:
        fitted = quoted * [each.fitted_error / each.error for each in members]
        axes.errorbar(values, rows, xerr=fitted, fmt="none", color=ORANGE, linewidth=5, label="fitted error")
    axes.errorbar(
        values, rows, xerr=quoted, fmt="o", color="black", markersize=5, linewidth=1, label="total error"
    )
    if ((inner > 0) & (inner < 0.999 * quoted)).any():
        axes.errorbar(
            values, rows, xerr=inner, fmt="none", color="black", linewidth=2, capsize=4, label="statistical"
        )


def _residuals(average: Average) -> Figure:
    members = list(average.measurements)
    names = [each.name for each in members]
    figure, axes = new_figure(6 + name_inches(names), _ROW_INCHES * len(members) + 1.3)
    name_rows(axes, names)
    axes.axvline(0, color=RED)
    _points(axes, members, [each.value - each.prediction for each in members], average.has_epsilon)
    axes.set_xlabel(literal("measurement − fit" + (f" [{average.unit}]" if average.unit else "")))
    state_epsilons(figure, average)
    legend_above(figure, 3)
    return figure

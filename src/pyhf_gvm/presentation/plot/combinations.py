"""Measurements beside their average."""

import math

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator

from pyhf_gvm.errors import InputError, near_misses
from pyhf_gvm.presentation.plot.canvas import (
    BLUE,
    ORANGE,
    RED,
    legend_above,
    literal,
    name_inches,
    name_rows,
    new_figure,
)
from pyhf_gvm.presentation.plot.styling import styled
from pyhf_gvm.presentation.style import PLAIN, Style
from pyhf_gvm.results.averages import Average, MeasurementSummary
from pyhf_gvm.results.table import Rounded, with_interval

_AVERAGES = ["BLUE", "Errors on errors"]
_ROW_INCHES = 0.3
# Ticks that share more leading digits than this would run into each other.
_SHARED_DIGITS = 4
_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


@styled
def measurements(average: Average, *, observable: str | None = None, style: Style = PLAIN) -> Figure:
    """Each measurement with its quoted and its fitted error, above BLUE and the errors-on-errors average.

    Each observable gets a panel, unless one is named. A fit with a design matrix shows its residuals.
    """
    if observable is not None and observable not in average.observables:
        raise InputError(
            f'there is no observable "{observable}".{near_misses(observable, average.observables)}'
        )
    if any(each.observable is None for each in average.measurements):
        return _residuals(average)
    panels = {
        name: [each for each in average.measurements if each.observable == name]
        for name in ([observable] if observable else average.observables)
    }
    heights = [len(members) + len(_AVERAGES) for members in panels.values()]
    width = 7.2 + name_inches([*_AVERAGES, *(each.name for each in average.measurements)])
    height = _ROW_INCHES * sum(heights) + 0.7 * len(panels) + 0.6
    figure, grid = new_figure(width, height, len(panels), height_ratios=heights, squeeze=False)
    for axes, (name, members) in zip(grid[:, 0], panels.items(), strict=True):
        _panel(axes, average, name, members)
    legend_above(figure, 3)
    return figure


def _panel(axes: Axes, average: Average, name: str, members: list[MeasurementSummary]) -> None:
    result, row = average.observables[name], len(members)
    name_rows(axes, [*(each.name for each in members), *_AVERAGES])
    _points(axes, members, [each.value for each in members])
    axes.axhline(row - 0.5, color="black", linewidth=0.8)
    axes.errorbar(result.blue.value, row, xerr=result.blue.error, fmt="s", color=BLUE, capsize=3)
    for low, high in result.intervals:
        label = f"{100 * average.cl:.3g}% interval"
        axes.axvspan(low, high, color=RED, alpha=0.15, linewidth=0, label=label)
        axes.plot([low, high], [row + 1] * 2, "|-", color=RED)
    axes.plot(result.value, row + 1, "D", color=RED)
    _label_values(axes, name, average.unit)
    estimates = [*((each.value, each.error) for each in members), (result.blue.value, result.blue.error)]
    texts = [
        f"{Rounded(value, result.blue.error)} ± {Rounded(error, result.blue.error, value)}"
        for value, error in estimates
    ]
    texts.append(with_interval(result.value, result.intervals))
    for y, (text, colour) in enumerate(zip(texts, ["black"] * row + [BLUE, RED], strict=True)):
        axes.text(1.02, y, text, transform=axes.get_yaxis_transform(), va="center", color=colour, fontsize=10)


def _label_values(axes: Axes, name: str, unit: str | None) -> None:
    """Digits that all ticks share move to the axis's label."""
    low, high = axes.get_xlim()
    axes.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    if abs(low) < 10**_SHARED_DIGITS * (high - low):
        axes.set_xlabel(literal(name + (f" [{unit}]" if unit else "")))
        return
    first_varying = math.ceil(math.log10(high - low))
    offset = round((low + high) / 2, -first_varying)
    exponent = 3 * ((first_varying - 1) // 3)

    def tick(value: float, _: int) -> str:
        return f"{round((value - offset) / 10.0**exponent, 2) + 0.0:g}".replace("-", "−")

    axes.xaxis.set_major_formatter(FuncFormatter(tick))
    scale = f"10{str(exponent).translate(_SUPERSCRIPTS)}" if exponent else ""
    scaled_unit = f"{scale} {literal(unit or '')}".strip()
    label = f"{literal(name)} {'−' if offset > 0 else '+'} {abs(offset):.15g}"
    axes.set_xlabel(label + (f" [{scaled_unit}]" if scaled_unit else ""))


def _points(axes: Axes, members: list[MeasurementSummary], values: list[float]) -> None:
    rows = range(len(members))
    if any(abs(each.fitted_error - each.error) > 1e-3 * each.error for each in members):
        fitted = [each.fitted_error for each in members]
        axes.errorbar(values, rows, xerr=fitted, fmt="none", color=ORANGE, linewidth=5, label="fitted error")
    quoted = [each.error for each in members]
    axes.errorbar(
        values, rows, xerr=quoted, fmt="o", color="black", markersize=5, capsize=3, label="quoted error"
    )


def _residuals(average: Average) -> Figure:
    members = list(average.measurements)
    names = [each.name for each in members]
    figure, axes = new_figure(6 + name_inches(names), _ROW_INCHES * len(members) + 1.3)
    name_rows(axes, names)
    axes.axvline(0, color=RED)
    _points(axes, members, [each.value - each.prediction for each in members])
    axes.set_xlabel(literal("measurement − fit" + (f" [{average.unit}]" if average.unit else "")))
    legend_above(figure, 2)
    return figure

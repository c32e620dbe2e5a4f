"""Binned measurements, or points on a curve, with their average and a ratio panel."""

from __future__ import annotations

import textwrap
from collections.abc import Sequence
from itertools import cycle, product
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pyhf_gvm.arrays import Array
from pyhf_gvm.combination.predictions import DEFAULT_OBSERVABLE
from pyhf_gvm.errors import InputError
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
    new_figure,
)
from pyhf_gvm.presentation.plot.styling import label, styled, with_math, with_unit
from pyhf_gvm.presentation.style import PLAIN, Style
from pyhf_gvm.results.average_parts import MeasurementSummary
from pyhf_gvm.results.averages import Average
from pyhf_gvm.results.method import stated_epsilons
from pyhf_gvm.results.table import printable

EXPERIMENT_COLOURS = ("black", GREEN, ORANGE, PINK, SKY, GREY)
PREDICTION_COLOURS = (GREEN, PINK, SKY)
_MARKERS = "os^v"
_MOST_NAMED_SOURCES = 3
_MOST_NAMED_TICKS, _MOST_EXPERIMENTS = 30, 12
_LOGARITHMIC = 100
"""Positive values that span more than this ratio get a logarithmic axis."""


def fit_name(average: Average) -> str | None:
    """None if the best fit is BLUE."""
    return "errors on errors" if average.has_epsilon else "likelihood" if average.is_asymmetric else None


def state_epsilons(figure: Figure, average: Average) -> None:
    if epsilons := {each.name: list(each.epsilons.values()) for each in average.sources if each.epsilons}:
        text = textwrap.fill(printable(stated_epsilons(epsilons, _MOST_NAMED_SOURCES)), 90)
        figure.supxlabel("\n".join(map(literal, text.split("\n"))), fontsize=10, x=0.99, ha="right")


def quantity(average: Average, name: str, style: Style) -> str:
    """The label of an observable. One that the file does not name takes the combination's name."""
    if name in style.labels or name != DEFAULT_OBSERVABLE:
        return label(style, name)
    return with_math(average.name or "value")


class _Places(NamedTuple):
    """Of each measurement on the horizontal axis."""

    centres: Array
    half_widths: Array


@styled
def spectrum(average: Average, *, log: bool | None = None, style: Style = PLAIN) -> Figure:
    """Draw each experiment's points with each bin's average, or with the fitted curve.

    The points lie at their "x", or else in the order of the observables.

    Parameters
    ----------
    average : Average
        From `Combination.average`.
    log : bool, optional
        Whether the vertical axis is logarithmic. By default its range decides.
    style : Style, optional
        The experiment, and the labels and units for your names.

    Returns
    -------
    matplotlib.figure.Figure
        The points, above their ratio to the fit. If the fit is not positive throughout, it is the difference.

    Raises
    ------
    InputError
        If a measurement has neither an observable nor an "x".

    Examples
    --------
    >>> import pyhf_gvm as gvm
    >>> curve = gvm.Combination.load(gvm.examples.path("combination/decay_curve.yaml"))
    >>> figure = gvm.plot.spectrum(curve.average())
    """
    members = average.measurements
    has_bins = all(each.observable for each in members)
    has_x = all(each.x is not None for each in members)
    if not (has_bins or has_x):
        raise InputError('a spectrum needs an observable or an "x" for each measurement.')
    figure, (upper, lower) = new_figure(7.5, 6.4, 2, sharex=True, height_ratios=[2, 1])
    places = _places(average, has_x)
    fitted = np.array([each.prediction for each in members])
    is_ratio = bool((fitted > 0).all())
    zeros, ones = np.zeros_like(fitted), np.ones_like(fitted)
    panels = ((upper, zeros, ones), (lower, zeros, fitted) if is_ratio else (lower, fitted, ones))
    for axes, offsets, divisors in panels:
        if has_bins:
            _bins(axes, average, places, offsets, divisors)
        else:
            order = places.centres.argsort()
            axes.plot(places.centres[order], ((fitted - offsets) / divisors)[order], color=RED, label="fit")
        _points(axes, members, places, offsets, divisors, style, has_bins=has_bins)
    if log or (log is None and is_ratio and fitted.max() > _LOGARITHMIC * fitted.min()):
        upper.set_yscale("log")
    if (
        has_x
        and places.centres.min() > 0
        and places.half_widths.max() > 30 * places.half_widths.min()
        and (places.centres > places.half_widths).all()
    ):
        lower.set_xscale("log")
    names = list(average.observables)
    of = "average" if has_bins else "fit"
    if not has_x and len(names) <= _MOST_NAMED_TICKS:
        lower.set_xticks(range(len(names)), [label(style, name) for name in names], rotation=45, ha="right")
    else:
        lower.set_xlabel(with_math(average.x_label or ("x" if has_x else "observable")))
    upper.set_ylabel(with_unit(with_math(average.name or "value"), average.unit))
    lower.set_ylabel(f"ratio to {of}" if is_ratio else f"minus {of}")
    legend_above(figure, 3)
    state_epsilons(figure, average)
    figure.align_ylabels()
    return figure


def _places(average: Average, has_x: bool) -> _Places:
    numbers = {name: number for number, name in enumerate(average.observables)}
    written = [each.x if has_x else numbers[each.observable or ""] for each in average.measurements]
    edges = np.array([np.broadcast_to(np.array(x, dtype=float), 2) for x in written])
    centres = edges.mean(axis=1)
    half_widths = np.abs(np.diff(edges)[:, 0]) / 2
    gaps = np.diff(np.unique(centres))
    return _Places(centres, np.where(half_widths > 0, half_widths, (gaps.min() if len(gaps) else 1) / 2))


def _bins(axes: Axes, average: Average, places: _Places, offsets: Array, divisors: Array) -> None:
    firsts = {each.observable: index for index, each in enumerate(average.measurements)}
    rows = [
        (firsts[name], result.value, *piece)
        for name, result in average.observables.items()
        for piece in result.intervals
    ]
    own = np.array([row[0] for row in rows])
    value, low, high = ((np.array(rows)[:, 1:].T) - offsets[own]) / divisors[own]
    centres = places.centres[own]
    half_widths = places.half_widths[own]
    colour = RED if fit_name(average) else BLUE
    title = f"{fit_name(average) or 'BLUE'}, {100 * average.cl:.3g}%"
    boxes = axes.bar(
        centres, high - low, 2 * half_widths, low, color=colour, alpha=0.25, linewidth=0, label=title
    )
    for box in boxes:
        box.sticky_edges.y.clear()
    axes.hlines(value, centres - half_widths, centres + half_widths, color=colour, linewidth=1.2)
    references = [
        each for tension in average.tensions for each in tension.against if each.observable in firsts
    ]
    if references:
        own = np.array([firsts[each.observable] for each in references])
        value, error = np.transpose([(each.value, each.error) for each in references])
        bottom = (value - error - offsets[own]) / divisors[own]
        height = 2 * error / divisors[own]
        look: dict[str, Any] = {
            "fill": False,
            "hatch": "////",
            "edgecolor": GREEN,
            "linewidth": 0,
            "label": "prediction",
        }
        axes.bar(places.centres[own], height, 2 * places.half_widths[own], bottom, **look)


def _points(
    axes: Axes,
    members: Sequence[MeasurementSummary],
    places: _Places,
    offsets: Array,
    divisors: Array,
    style: Style,
    *,
    has_bins: bool,
) -> None:
    """Side by side within each bin. The ticks on a bar mark the statistical error."""
    names = np.array([each.experiment for each in members])
    if len(set(names)) > min(_MOST_EXPERIMENTS, len(members) - 1):
        names = np.full(len(members), "measurements")
    experiments = list(dict.fromkeys(names.tolist()))
    values = np.array([each.value for each in members])
    errors = np.transpose([each.quoted_errors for each in members])
    inner = np.transpose([each.quoted_statistical_errors for each in members])
    looks = cycle(product(_MARKERS, EXPERIMENT_COLOURS))
    for number, (name, (marker, colour)) in enumerate(zip(experiments, looks, strict=False)):
        own = names == name
        aside = (2 * number + 1) / len(experiments) - 1 if has_bins else 0
        x = (places.centres + 0.7 * aside * places.half_widths)[own]
        y = ((values - offsets) / divisors)[own]
        total = (errors / divisors)[:, own]
        statistical = (inner / divisors)[:, own]
        axes.errorbar(
            x, y, total, fmt=marker, color=colour, markersize=4, linewidth=1, label=label(style, name)
        )
        if statistical.any():
            axes.errorbar(x, y, statistical, fmt="none", color=colour, linewidth=1, capsize=2)

"""Two observables in a plane: each experiment's ellipse, and their average."""

from __future__ import annotations

from itertools import cycle, product
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pyhf_gvm.errors import InputError
from pyhf_gvm.presentation.plot.canvas import BLUE, RED, name_inches, new_figure
from pyhf_gvm.presentation.plot.spectra import EXPERIMENT_COLOURS, fit_name, quantity, state_epsilons
from pyhf_gvm.presentation.plot.styling import label, styled, with_unit
from pyhf_gvm.presentation.style import PLAIN, Style
from pyhf_gvm.results.averages import Average
from pyhf_gvm.results.pieces import piece_around

_ANGLES = np.linspace(0, 2 * np.pi, 200)


@styled
def ellipses(average: Average, *, style: Style = PLAIN) -> Figure:
    """Draw each experiment's ellipse in the plane of two observables, with their average.

    Each curve is that of Δχ² = 1, so that its shadows are the one-sigma intervals. An experiment that
    measures only one observable is a band. The curve with errors on errors is approximate: it spans the two
    intervals, with the correlation at the fitted scales. `likelihood_scan` draws the exact region.

    Parameters
    ----------
    average : Average
        From `Combination.average`. An experiment is a measurement's "experiment", or its name without the
        last word.
    style : Style, optional
        The experiment, and the labels and units for your names.

    Returns
    -------
    matplotlib.figure.Figure
        The plot.

    Raises
    ------
    InputError
        If there are not exactly two observables.

    Examples
    --------
    >>> import pyhf_gvm as gvm
    >>> spec = {
    ...     "measurements": [{"name": f"LEP {x}", "observable": x, "value": 1.0} for x in "ab"],
    ...     "sources": [{"name": "total", "shifts": [0.1, 0.2], "correlation": 0.5}],
    ... }
    >>> figure = gvm.plot.ellipses(gvm.Combination(spec).average())
    """
    if not average.experiments:
        raise InputError("ellipses need two observables, and each measurement must be of one of them.")
    names = list(average.observables)
    measured = {each.name: each for each in average.measurements}
    figure, axes = new_figure(
        6.6 + name_inches(["errors on errors", *(e.name for e in average.experiments)]), 5.4
    )
    for experiment, (dashes, colour) in zip(
        average.experiments, cycle(product(("-", "--"), EXPERIMENT_COLOURS))
    ):
        own = sorted(
            (measured[name] for name in experiment.measurements), key=lambda m: m.observable != names[0]
        )
        sides = [(m.value, *m.quoted_errors) for m in own]
        title = label(style, experiment.name)
        if len(own) == 2:
            _ellipse(axes, sides, experiment.correlation, color=colour, linestyle=dashes, label=title)
        else:
            span = axes.axvspan if own[0].observable == names[0] else axes.axhspan
            span(
                own[0].value - own[0].quoted_errors[0],
                own[0].value + own[0].quoted_errors[1],
                facecolor=(colour, 0.08),
                edgecolor=colour,
                linestyle=dashes,
                label=title,
            )
    results = list(average.observables.values())
    sides = [(each.blue.value, each.blue.error, each.blue.error) for each in results]
    title = "PDG" if average.is_asymmetric else "BLUE"
    _ellipse(axes, sides, average.blue_correlation[0, 1], color=BLUE, linewidth=2.5, label=title)
    if fit_name(average):
        pieces = [piece_around(r.value, r.intervals) for r in results]
        sides = [
            (r.value, r.value - low, high - r.value) for r, (low, high) in zip(results, pieces, strict=True)
        ]
        _ellipse(axes, sides, average.correlation[0, 1], color=RED, linewidth=2.5, label=fit_name(average))
    for tension in average.tensions:
        by_observable = {each.observable: each for each in tension.against}
        if by_observable.keys() >= set(names):
            x, y = (by_observable[name] for name in names)
            title = f"prediction: {tension.sigma:.1f}σ"
            axes.errorbar(x.value, y.value, y.error, x.error, fmt="*", color="black", capsize=3, label=title)
    for set_label, name, result in zip((axes.set_xlabel, axes.set_ylabel), names, results, strict=True):
        set_label(with_unit(quantity(average, name, style), style.units.get(name, result.unit)))
    figure.legend(loc="outside right center", frameon=False)
    state_epsilons(figure, average)
    return figure


def _ellipse(axes: Axes, sides: list[tuple[float, float, float]], correlation: float, **look: Any) -> None:
    """`sides` holds each observable's value, and its errors down and up."""
    units = np.cos(_ANGLES), np.cos(_ANGLES - np.arccos(correlation))
    x, y = (
        value + unit * np.where(unit > 0, up, down)
        for unit, (value, down, up) in zip(units, sides, strict=True)
    )
    axes.plot(x, y, **look)
    axes.plot(sides[0][0], sides[1][0], ".", color=look["color"])

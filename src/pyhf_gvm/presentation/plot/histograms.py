"""Data against the prediction, with a ratio panel."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from scipy.special import gammaincinv, ndtr

from pyhf_gvm.arrays import Array
from pyhf_gvm.errors import InputError
from pyhf_gvm.presentation.plot.canvas import (
    BLUE,
    GREEN,
    ORANGE,
    PINK,
    RED,
    SKY,
    blank_figure,
    dressed,
    legend_above,
    name_inches,
    say_how_many,
    state,
)
from pyhf_gvm.presentation.plot.styling import label, styled, with_math, with_unit
from pyhf_gvm.presentation.style import PLAIN, Style, bin_edges
from pyhf_gvm.results.yields import ChannelYields, Yields
from pyhf_gvm.spec.binning import places_matching
from pyhf_gvm.spec.names import Patterns, as_list

_MOST_PANELS, _COLUMNS = 24, 3
_INCHES = 4.6
_MOST_SAMPLES = 12
"""The smaller ones are stacked as one."""
_OTHERS = "others"
_LOG_RANGE = 50
"""Yields that span more than this get a logarithmic axis."""
_BAND: dict[str, Any] = {
    "fill": True,
    "facecolor": "none",
    "edgecolor": "#404040",
    "hatch": "////",
    "linewidth": 0,
}


class _Panel(NamedTuple):
    """One channel, or all those of a single count side by side."""

    title: str
    channels: list[ChannelYields]
    edges: Array
    ticks: Sequence[str] | None
    xlabel: str

    def joined(self, key: str) -> Array:
        return np.concatenate([getattr(each, key) for each in self.channels])

    def sample(self, names: Sequence[str]) -> Array:
        return np.concatenate(
            [
                sum((each.samples.get(name, 0) for name in names), np.zeros_like(each.total))
                for each in self.channels
            ]
        )

    @property
    def inches(self) -> float:
        return max(_INCHES, 0.26 * len(self.ticks or ()) + 1)


@styled
def yields(
    result: Yields, *, channels: Patterns = "*", log: bool | None = None, style: Style = PLAIN
) -> Figure:
    """Draw the stacked samples under the data, above the ratio of the two.

    The total has a band for its uncertainty, and masked bins are shaded.

    Parameters
    ----------
    result : Yields
        From `pyhf_gvm.infer.yields`.
    channels : str or list of str, default "*"
        The channels to draw, by name or wildcard.
    log : bool, optional
        Whether the axis is logarithmic. By default it is where the yields span a wide range.
    style : Style, optional
        The experiment, and the labels and units for your names.

    Returns
    -------
    matplotlib.figure.Figure
        A panel for each channel, up to 24. Channels of one bin share a panel.

    Raises
    ------
    InputError
        If a name matches no channel, or the style's bin edges do not fit.

    Examples
    --------
    >>> import pyhf_gvm as gvm
    >>> data, model = gvm.examples.measurement()
    >>> figure = gvm.plot.yields(gvm.infer.yields(data, model), channels="SR_*")
    """
    sizes = {name: len(each.total) for name, each in result.channels.items()}
    chosen = {
        name: result.channels[name]
        for pattern in as_list(channels)
        for name in places_matching(pattern, sizes)
        if name in sizes
    }
    if not (every := _panels(chosen, style)):
        raise InputError("name whole channels to draw, not bins.")
    panels = every[:_MOST_PANELS]
    stack = _stack(chosen.values())
    rows = _rows(panels)
    width = max(7, *(sum(panel.inches for panel in row) for row in rows))
    heights = [4.4 + 0.7 * max(name_inches(panel.ticks or ()) for panel in row) for row in rows]
    figure = blank_figure(width, sum(heights) + 0.3 * math.ceil((len(stack) + 2) / (width // 2.3)) + 0.3)
    outer = figure.add_gridspec(len(rows), 1, height_ratios=heights)
    for place, row in enumerate(rows):
        inner = outer[place].subgridspec(
            2, len(row), width_ratios=[p.inches for p in row], height_ratios=[3, 1], hspace=0
        )
        for column, panel in enumerate(row):
            upper = dressed(figure.add_subplot(inner[0, column]))
            _upper(upper, panel, stack, log, result, style)
            _lower(dressed(figure.add_subplot(inner[1, column], sharex=upper)), panel)
    legend_above(figure, int(width // 2.3))
    say_how_many(figure, len(panels), len(every), "first panels")
    return figure


def _panels(channels: dict[str, ChannelYields], style: Style) -> list[_Panel]:
    single = {
        n: c
        for n, c in channels.items()
        if len(c.total) == 1 and c.observed_uncertainty is None and n not in style.axes
    }
    names = [label(style, name) for name in single]
    panels = (
        [_Panel("", list(single.values()), np.arange(len(single) + 1) - 0.5, names, "")] if single else []
    )
    for name, channel in channels.items():
        if name not in single:
            axis = style.axes.get(name, {})
            edges = bin_edges(style, name, len(channel.total))
            ticks = (
                [label(style, each) for each in channel.labels]
                if channel.labels and not edges and len(channel.total) <= 60
                else None
            )
            xlabel = with_unit(with_math(axis.get("label", "" if ticks else "bin")), axis.get("unit"))
            panels.append(
                _Panel(
                    label(style, name),
                    [channel],
                    np.array(edges or np.arange(len(channel.total) + 1) - 0.5),
                    ticks,
                    xlabel,
                )
            )
    return panels


def _rows(panels: list[_Panel]) -> list[list[_Panel]]:
    """As even as they can be. A wide panel has a row of its own."""
    narrow = [panel for panel in panels if panel.inches < 2 * _INCHES]
    length = math.ceil(len(narrow) / (math.ceil(len(narrow) / _COLUMNS) or 1)) or 1
    wide = [[panel] for panel in panels if panel.inches >= 2 * _INCHES]
    return wide + [narrow[first : first + length] for first in range(0, len(narrow), length)]


def _stack(channels: Iterable[ChannelYields]) -> dict[str, tuple[list[str], Any]]:
    """From the bottom up: the samples in each layer, and its colour. Signals lie on top."""
    shares: defaultdict[str, float] = defaultdict(float)
    signals: dict[str, None] = {}
    for channel in channels:
        if channel.observed_uncertainty is None:
            signals |= dict.fromkeys(channel.signals)
            for name, values in channel.samples.items():
                shares[name] += abs(values.sum()) / (abs(channel.total.sum()) or 1)
    backgrounds = sorted(shares.keys() - signals.keys(), key=lambda name: (-shares[name], name))
    named = backgrounds if len(backgrounds) <= _MOST_SAMPLES else backgrounds[: _MOST_SAMPLES - 1]
    colours = [SKY, ORANGE, GREEN, "#f0e442", BLUE, PINK, *colormaps["tab20b"]([2, 6, 9, 18, 15, 4])]
    layers = {name: ([name], colour) for name, colour in zip(named, colours, strict=False)}
    if rest := backgrounds[len(named) :]:
        layers |= {_OTHERS: (rest, "#c8c8c8")}
    reds = colormaps["Reds"](np.linspace(0.65, 0.25, len(signals)))
    return dict(reversed(layers.items())) | {
        name: ([name], red) for name, red in zip(signals, reds, strict=True)
    }


def _data_errors(panel: _Panel) -> Array:
    """(2, bins): down and up. For counts they are Garwood's."""
    if (quoted := panel.channels[0].observed_uncertainty) is not None:
        return np.array([quoted, quoted])
    counts = panel.joined("observed")
    low = np.where(counts > 0, gammaincinv(counts.clip(1e-9), ndtr(-1)), 0)
    return np.array([counts - low, gammaincinv(counts + 1, ndtr(1)) - counts])


def _upper(
    axes: Axes, panel: _Panel, stack: dict[str, Any], log: bool | None, result: Yields, style: Style
) -> None:
    total, error, observed = (panel.joined(key) for key in ("total", "uncertainty", "observed"))
    edges = panel.edges
    is_counted = panel.channels[0].observed_uncertainty is None
    floor = np.zeros_like(total)
    if is_counted:
        for name, (samples, colour) in stack.items():
            if (values := panel.sample(samples)).any():
                axes.stairs(
                    floor + values, edges, baseline=floor, fill=True, color=colour, label=label(style, name)
                )
                floor = floor + values
    axes.stairs(
        total,
        edges,
        baseline=None,
        color="black" if is_counted else RED,
        linewidth=1,
        label=None if is_counted else "prediction",
    )
    axes.stairs(total + error, edges, baseline=total - error, label="uncertainty", **_BAND)
    errors = _data_errors(panel)
    name = "Asimov data" if result.is_asimov else "data"
    axes.errorbar(
        (edges[1:] + edges[:-1]) / 2, observed, errors, fmt="o", color="black", ms=4, linewidth=1, label=name
    )
    low = np.nanmin([total - error, observed - errors[0]])
    high = np.nanmax([total + error, observed + errors[1]])
    least = total[total > 0].min(initial=np.inf)
    if log is None:
        log = is_counted and high > _LOG_RANGE * least
    if log and least < np.inf:
        low = max(least / 20, 1e-9 * high)
        axes.set(yscale="log", ylim=(low, high * (high / low) ** 0.2))
    else:
        low = 0 if is_counted else low - 0.1 * (high - low)
        axes.set_ylim(low, high + 0.25 * (high - low))
    _shade_masked(axes, panel)
    axes.set(ylabel="events" if is_counted else "value", xlim=(edges[0], edges[-1]))
    axes.tick_params(labelbottom=False)
    state(axes, ", ".join(filter(None, [panel.title, result.stage.lower()])))


def _lower(axes: Axes, panel: _Panel) -> None:
    total, error, observed = (panel.joined(key) for key in ("total", "uncertainty", "observed"))
    # A measured value can be near 0, where a ratio says nothing.
    is_ratio = panel.channels[0].observed_uncertainty is None or bool(
        (total > 3 * _data_errors(panel)[0]).all()
    )
    unit = np.where(total > 0, total, np.nan) if is_ratio else np.ones(len(total))
    centre = 1.0 if is_ratio else 0.0
    edges = panel.edges
    errors = _data_errors(panel) / unit
    offsets = (observed - total) / unit
    spread = np.nan_to_num(error / unit)
    axes.stairs(centre + spread, edges, baseline=centre - spread, **_BAND)
    axes.axhline(centre, color="black", linewidth=0.8)
    axes.errorbar(
        (edges[1:] + edges[:-1]) / 2, centre + offsets, errors, fmt="o", color="black", ms=4, linewidth=1
    )
    reach = 1.2 * np.nanmax([1e-12, *spread, *(np.abs(offsets) + errors.min(axis=0))])
    axes.set_ylim((max(1 - reach, 0), 1 + min(reach, 3)) if is_ratio else (-reach, reach))
    for position in ((edges[1:] + edges[:-1]) / 2)[centre + offsets > axes.get_ylim()[1]]:
        axes.plot(position, 0.92, "^", color=RED, ms=5, transform=axes.get_xaxis_transform())
    _shade_masked(axes, panel)
    axes.set(xlabel=panel.xlabel)
    axes.set_ylabel("data / pred." if is_ratio else "data − pred.", fontsize=11, loc="center")
    axes.yaxis.set_major_locator(MaxNLocator(4))
    if panel.ticks:
        axes.set_xticks(
            range(len(total)), panel.ticks, rotation=45, ha="right", rotation_mode="anchor", fontsize=9
        )
    elif edges[0] == -0.5:
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))


def _shade_masked(axes: Axes, panel: _Panel) -> None:
    for index in np.flatnonzero(panel.joined("masked")):
        axes.axvspan(
            *panel.edges[index : index + 2], color="black", alpha=0.08, linewidth=0, zorder=0, label="masked"
        )

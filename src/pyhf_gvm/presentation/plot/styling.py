"""A `Style` on a figure: labels in the place of names, and the experiment's fonts and signature."""

import logging
from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec

from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.mathtext import MathTextParser

from pyhf_gvm.errors import import_extra
from pyhf_gvm.presentation.plot.canvas import literal
from pyhf_gvm.presentation.style import PLAIN, Style
from pyhf_gvm.results.table import printable

Arguments = ParamSpec("Arguments")

_TAKEN_FROM_MPLHEP = (
    "font.family",
    "font.sans-serif",
    "font.serif",
    "xaxis.label",
    "yaxis.label",
)
"""The sizes in its styles suit a figure of one panel only."""


def with_math(text: str) -> str:
    """What lies between dollar signs is set as mathematics, by matplotlib's own parser and never by TeX."""
    if "$" not in text:
        return literal(text)
    try:
        MathTextParser("path").parse(printable(text))
    except ValueError, RecursionError:
        logging.getLogger(__name__).warning(
            'The label "%s" is not valid mathematics, so it is drawn as text.', text
        )
        return literal(text)
    return printable(text)


def label(style: Style, name: str) -> str:
    return with_math(style.labels[name]) if name in style.labels else literal(name)


def with_unit(text: str, unit: str | None) -> str:
    return f"{text} [{with_math(unit)}]" if unit else text


def axis_label(style: Style, name: str) -> str:
    return with_unit(label(style, name), style.units.get(name))


def styled[**Arguments](draw: Callable[Arguments, Figure]) -> Callable[Arguments, Figure]:
    """For a plot that takes `style`. matplotlib's settings change only while it is made or drawn."""

    @wraps(draw)
    def draw_in_style(*results: Arguments.args, **options: Arguments.kwargs) -> Figure:
        style: Any = options.get("style", PLAIN)
        if not (style.experiment or style.luminosity or style.energy):
            return draw(*results, **options)
        mplhep = import_extra("mplhep", "plot")
        own = {name.casefold(): each for name, each in vars(mplhep.style).items() if isinstance(each, dict)}
        chosen = own.get((style.experiment or "").casefold(), mplhep.style.ROOT)
        fonts = {key: value for key, value in chosen.items() if key.startswith(_TAKEN_FROM_MPLHEP)}
        # Our own labels have signs that those fonts lack.
        fonts["font.family"] = [fonts.get("font.family", "sans-serif"), "DejaVu Sans"]
        fonts["mathtext.fontset"] = (
            "stix" if fonts["font.family"][0] in ("serif", "Times New Roman") else "stixsans"
        )
        with rc_context(fonts):
            figure: Any = draw(*results, **options)
            figure.fonts = fonts
            _sign(mplhep, figure, style)
        return figure

    return draw_in_style


def _sign(mplhep: Any, figure: Figure, style: Style) -> None:
    """Above the first panel, where it hides no data."""
    run = [rf"$\sqrt{{s}}$ = {style.energy:g} TeV"] if style.energy else []
    if style.luminosity:
        run.append(f"{style.luminosity:g} fb$^{{-1}}$")
    is_atlas = (style.experiment or "").upper() == "ATLAS"
    axes = figure.axes[0]
    name = mplhep.label.add_text(
        literal(style.experiment or ""),
        loc="over left",
        xpad=0,
        ax=axes,
        fontsize=16,
        fontweight="bold",
        fontstyle="italic" if is_atlas else "normal",
    )
    text = "   ".join(filter(None, [literal(style.status), ", ".join(run)]))
    # Anchored to the name, so that it follows when the layout moves the panel.
    axes.annotate(text, (1, 0), (5, 0), name, "offset points", va="bottom", fontsize=12, in_layout=False)

"""What all plots share: the figure, the colours, and names drawn as they are written."""

from __future__ import annotations

import io
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from types import MappingProxyType
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.offsetbox import AnchoredText

from pyhf_gvm.errors import InputError
from pyhf_gvm.files.reading import FilePath
from pyhf_gvm.files.writing import write_whole
from pyhf_gvm.results.table import printable

# Okabe and Ito's colours, which stay apart for colour-blind readers.
BLUE, RED, GREEN, ORANGE, SKY, PINK = "#0072b2", "#d55e00", "#009e73", "#e69f00", "#56b4e9", "#cc79a7"
GREY = "#707070"
ONE_SIGMA, TWO_SIGMA = "#8fd18f", "#fbec8f"
WITHOUT_EPSILON = "without ε"
"""What a `reference` is called."""
LABEL_SIZE = 13
ROW_INCHES = 0.25
_LONGEST_NAME = 52
_DOTS_PER_INCH = 150


class _Shown(Figure):
    """Shows itself in a notebook, where pyplot would otherwise have to."""

    fonts: Mapping[Any, Any] = MappingProxyType({})
    """matplotlib looks these settings up only when it draws."""

    def savefig(self, *file: Any, **options: Any) -> None:
        with rc_context(dict(self.fonts)):
            super().savefig(*file, **options)

    def _repr_png_(self) -> bytes:
        return image(self, "png")


def new_figure(
    width: float, height: float, rows: int = 1, columns: int = 1, **grid: Any
) -> tuple[Figure, Any]:
    """A figure, in inches, and its axes."""
    figure = blank_figure(width, height)
    axes = figure.subplots(rows, columns, **grid)
    for each in figure.axes:
        dressed(each)
    return figure, axes


def blank_figure(width: float, height: float) -> Figure:
    return _Shown(figsize=(width, height), layout="constrained")


def dressed(axes: Axes) -> Axes:
    axes.tick_params(which="both", labelsize=11, direction="in", top=True, right=True)
    axes.ticklabel_format(useOffset=False)
    axes.xaxis.label.set_fontsize(LABEL_SIZE)
    axes.yaxis.label.set_fontsize(LABEL_SIZE)
    return axes


def literal(name: str) -> str:
    """A name that matplotlib will not read as mathematics, with its middle cut if it is very long."""
    name = printable(name)
    if len(name) > _LONGEST_NAME:
        name = f"{name[: _LONGEST_NAME // 2]}…{name[1 - _LONGEST_NAME // 2 :]}"
    # A legend drops a label that starts with an underscore, unless a zero-width space comes first.
    return ("\u200b" if name.startswith("_") else "") + name.replace("$", r"\$")


def name_inches(names: Sequence[str]) -> float:
    """The room that the longest name needs."""
    return 0.085 * min(max(map(len, names), default=0), _LONGEST_NAME)


def name_rows(axes: Axes, names: Sequence[str], shown: Callable[[str], str] = literal) -> None:
    """Put row i at y = i, the first on top, with alternate rows shaded to lead the eye."""
    labels = {row: shown(name) for row, name in enumerate(names) if name}
    axes.set_yticks(list(labels), list(labels.values()), fontsize=10)
    axes.set_ylim(max(len(names), 1) - 0.5, -0.5)
    axes.tick_params(axis="y", length=0)
    stripes = [[(0, y), (1, y), (1, y + 1), (0, y + 1)] for y in np.arange(0.5, len(names) - 1, 2)]
    shading = PolyCollection(stripes, transform=axes.get_yaxis_transform(), color="black", alpha=0.04, lw=0)
    axes.add_collection(shading, autolim=False)


def legend_above(figure: Figure, columns: int) -> None:
    """One legend for all axes, where it hides nothing."""
    entries: dict[str, Any] = {}
    for axes in figure.axes:
        handles, labels = axes.get_legend_handles_labels()
        entries |= dict(zip(labels, handles, strict=True))
    if entries:
        figure.legend(
            entries.values(), entries, loc="outside upper center", ncols=columns, frameon=False, fontsize=11
        )


def state(axes: Axes, text: str, corner: str = "upper right") -> None:
    """A result, written in a plot."""
    box = AnchoredText(text, corner, prop={"fontsize": 12, "linespacing": 1.4}, pad=0.3)
    box.patch.set(edgecolor="none", alpha=0.85)
    axes.add_artist(box)


def say_how_many(figure: Figure, shown: int, total: int, what: str) -> None:
    if shown < total:
        figure.supxlabel(f"The {shown} {what} of {total}", fontsize=10, x=0.99, ha="right")


def image(figure: Figure, image_format: str) -> bytes:
    """The content of a picture file."""
    stream = io.BytesIO()
    figure.savefig(stream, format=image_format, dpi=_DOTS_PER_INCH)
    return stream.getvalue()


def save(figure: Figure, path: FilePath) -> None:
    """Write a figure to a file, whole or not at all.

    Parameters
    ----------
    figure : matplotlib.figure.Figure
        From any function here.
    path : str or path
        The file. Its suffix, such as ".png", ".pdf" or ".svg", chooses the format.

    Raises
    ------
    InputError
        If the suffix is no picture format, or the file cannot be written.

    Examples
    --------
    >>> import pyhf_gvm as gvm
    >>> combination = gvm.examples.combination()
    >>> gvm.plot.save(gvm.plot.measurements(combination.average()), "average.pdf")
    """
    image_format = Path(path).suffix.lower().removeprefix(".")
    if image_format not in figure.canvas.get_supported_filetypes():
        raise InputError(f"{path}: the name must end in a picture format, such as .png, .pdf or .svg.")
    write_whole(path, image(figure, image_format))

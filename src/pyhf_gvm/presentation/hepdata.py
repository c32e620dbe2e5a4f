"""Grids, their contours and yields as a HEPData submission."""

from __future__ import annotations

import io
import math
import re
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from pyhf_gvm.errors import InputError
from pyhf_gvm.files.reading import FilePath
from pyhf_gvm.files.writing import write_whole
from pyhf_gvm.presentation import plot
from pyhf_gvm.presentation.style import PLAIN, Style, bin_edges
from pyhf_gvm.results.grids import Grid
from pyhf_gvm.results.hypotheses import BAND_COLUMNS
from pyhf_gvm.results.table import printable
from pyhf_gvm.results.yields import ChannelYields, Yields

__all__ = ["write"]

Variable = dict[str, Any]
_LONGEST_NAME = 64


class _Table(NamedTuple):
    name: str
    description: str
    independent: list[Variable]
    dependent: list[Variable]


def write(path: FilePath, *results: Grid | Yields, style: Style = PLAIN) -> None:
    """Write results as a HEPData submission.

    A grid gives its numbers, any limits on cross sections, and over two coordinates its contours, for which
    it needs the ``plot`` extra. Yields give a table for each channel, without the data of masked bins. Add
    the keywords for reactions and observables before you upload.

    Parameters
    ----------
    path : str or path
        A ".zip" file to upload, or else a folder that is new or empty.
    *results : Grid or Yields
        What to publish.
    style : Style, optional
        The labels, units and bin edges, the energy and the luminosity.

    Raises
    ------
    InputError
        If a result is of another kind, or the folder is not empty.

    Examples
    --------
    >>> import pyhf_gvm as gvm
    >>> data, model = gvm.examples.search()
    >>> gvm.hepdata.write("submission.zip", gvm.infer.yields(data, model))
    """
    if not results or not all(isinstance(each, Grid | Yields) for each in results):
        raise InputError("a submission takes one or more results of infer.grid and infer.yields.")
    tables = [
        table
        for each in results
        for table in (_of_grid(each, style) if isinstance(each, Grid) else _of_yields(each, style))
    ]
    files = _files(tables, style)
    if Path(path).suffix.lower() == ".zip":
        write_whole(path, _zipped(files))
        return
    try:
        Path(path).mkdir(exist_ok=True)
        if any(Path(path).iterdir()):
            raise InputError(f"{path}: the folder is not empty. Name a new one, or a .zip file.")
    except OSError as error:
        raise InputError(f"{path}: the folder cannot be made: {error.strerror or error}.") from None
    for name, text in files.items():
        write_whole(Path(path, name), text)


def _files(tables: list[_Table], style: Style) -> dict[str, str]:
    """submission.yaml is last, so that a folder with it is whole."""
    run = [
        ("SQRT(S)", 1000 * style.energy if style.energy else None, "GeV"),
        ("LUMINOSITY", style.luminosity, "fb$^{-1}$"),
    ]
    qualifiers = [{"name": name, "value": value, "units": unit} for name, value, unit in run if value]
    keywords = [{"name": "cmenergies", "values": [1000 * style.energy]}] if style.energy else []
    files = {}
    entries: dict[str, Any] = {}
    for number, table in enumerate(tables, 1):
        name = _ascii(table.name)[:_LONGEST_NAME]
        name = f"{name[: _LONGEST_NAME - 8]} ({number})" if name in entries else name
        file = f"{number}_{re.sub(r'[^a-z0-9+]+', '_', name.lower()).strip('_')}.yaml"
        entries[name] = {
            "name": name,
            "description": printable(table.description),
            "keywords": keywords,
            "data_file": file,
        }
        dependent = [each | ({"qualifiers": qualifiers} if qualifiers else {}) for each in table.dependent]
        files[file] = _yaml([{"independent_variables": table.independent, "dependent_variables": dependent}])
    return files | {"submission.yaml": _yaml([{"comment": "Computed with pyhf-gvm."}, *entries.values()])}


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True


def _yaml(documents: list[Any]) -> str:
    return yaml.dump_all(documents, Dumper=_Dumper, sort_keys=False, default_flow_style=None, width=110)


def _zipped(files: Mapping[str, str]) -> bytes:
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        for name, text in files.items():
            # A ZipInfo has a fixed date, so that equal results give equal files.
            archive.writestr(zipfile.ZipInfo(name), text, zipfile.ZIP_DEFLATED)
    return stream.getvalue()


def _ascii(text: str) -> str:
    return printable(text).replace("−", "-").replace("σ", " sigma")


def _variable(
    name: str, values: Iterable[Any], errors: Iterable[float] | None = None, unit: str | None = None
) -> Variable:
    entries: list[dict[str, Any]] = [{"value": _written(value)} for value in values]
    if errors is not None:
        for entry, error in zip(entries, errors, strict=False):
            if error > 0 and entry["value"] != "-":
                entry["errors"] = [{"symerror": float(f"{error:.4g}"), "label": "total"}]
    return {"header": {"name": _ascii(name)} | ({"units": unit} if unit else {}), "values": entries}


def _written(value: str | float | None) -> str | float:
    """A missing or infinite number is HEPData's dash."""
    if isinstance(value, str):
        return value
    return float(f"{value:.8g}") if value is not None and math.isfinite(value) else "-"


def _named(style: Style, name: str, values: Iterable[Any]) -> Variable:
    return _variable(style.labels.get(name, name), values, unit=style.units.get(name))


def _of_grid(grid: Grid, style: Style) -> Iterator[_Table]:
    points = [point for point in grid.points if point.error is None]
    places = [
        _named(style, name, [point.values[i] for point in points]) for i, name in enumerate(grid.labels)
    ]
    about = f" Calibration: {grid.bartlett}." + (" From Asimov data." if grid.is_asimov else "")
    rows = [
        [
            f"<{value:.3g}" if is_bound else value
            for value, is_bound in zip((p.observed, *(p.expected or ())), p.is_upper_bound, strict=True)
        ]
        for p in points
    ]
    columns = [
        _variable(name, column) for name, column in zip(BAND_COLUMNS, zip(*rows, strict=True), strict=False)
    ]
    yield _Table(grid.title, f"{grid.title}.{about}", places, columns)
    if len(scaled := grid.cross_section_limits()) == len(points):
        limits = zip(*(own for _, own in scaled), strict=True)
        columns = [
            _variable(name, each, unit=grid.unit) for name, each in zip(BAND_COLUMNS, limits, strict=False)
        ]
        errors = [(p.cross_section or 0) * (p.theory_uncertainty or 0) for p in points]
        theory = _variable("theory", [p.cross_section for p in points], errors, grid.unit)
        yield _Table(
            grid.cross_section_title, f"{grid.cross_section_title}.{about}", places, [*columns, theory]
        )
    if grid.spans_a_plane:
        found = plot.contours(grid)
        for name, pieces in found.lines.items():
            for number, piece in enumerate(pieces, 1):
                x, y = (
                    _named(style, label, values) for label, values in zip(found.labels, piece.T, strict=True)
                )
                title = f"Contour, {name}" + (f", piece {number}" if len(pieces) > 1 else "")
                yield _Table(
                    title,
                    f"The {_ascii(name)} exclusion contour at {100 * (1 - grid.level):.4g}% CL.{about}",
                    [x],
                    [y],
                )


def _of_yields(result: Yields, style: Style) -> Iterator[_Table]:
    for name, channel in result.channels.items():
        columns = [
            _variable(
                "Asimov data" if result.is_asimov else "Data", channel.observed, channel.observed_uncertainty
            )
        ]
        columns.append(_variable("Total", channel.total, channel.uncertainty))
        for sample, values in channel.samples.items():
            columns.append(
                _variable(style.labels.get(sample, sample), values, channel.sample_uncertainties[sample])
            )
        about = f"{result.stage} yields in {style.labels.get(name, name)}, with their total uncertainties."
        if channel.masked.any():
            about += " Masked bins are predicted, not fitted."
        yield _Table(f"{result.stage} yields in {name}", about, [_bins(name, channel, style)], columns)


def _bins(name: str, channel: ChannelYields, style: Style) -> Variable:
    axis = style.axes.get(name, {})
    count = len(channel.total)
    variable = _variable(axis.get("label", "bin"), channel.labels or range(count), unit=axis.get("unit"))
    if edges := bin_edges(style, name, count):
        variable["values"] = [{"low": low, "high": high} for low, high in pairwise(edges)]
    return variable

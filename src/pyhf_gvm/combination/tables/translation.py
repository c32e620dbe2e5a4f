"""Translate the table that conveners keep, sources by measurements, into our format."""

import logging
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from pyhf_gvm.combination.tables.cell_meaning import CellReader, LessThan
from pyhf_gvm.combination.tables.common_units import (
    Measurement,
    SourceReader,
    errors_in_values,
    heading_of,
    read_measurements,
)
from pyhf_gvm.combination.tables.earlier_averages import require_no_average
from pyhf_gvm.combination.tables.headings import ANY_ERROR_WORDS, Heading, vocabulary
from pyhf_gvm.combination.tables.orientation import Layout, is_commented_out, layout_of
from pyhf_gvm.combination.tables.roles import is_description, require_errors
from pyhf_gvm.combination.tables.source_rows import TableSource, in_quadrature
from pyhf_gvm.combination.tables.totals import without_totals
from pyhf_gvm.combination.tables.two_sided_errors import joined_pairs
from pyhf_gvm.combination.tables.unit_checks import require_clear_units
from pyhf_gvm.combination.tables.units import Unit
from pyhf_gvm.errors import InputError
from pyhf_gvm.files.numbers import is_nothing
from pyhf_gvm.files.sheets import Sheet

_log = logging.getLogger(__name__)

_LONGEST_TITLE = 50
_CORRELATED = vocabulary("corr correlated common shared")


def from_table(grid: Sheet, less_than: LessThan) -> dict[str, Any]:
    """The combination in our format, with notes on how it was read. Matrices stay as file or sheet names."""
    layout = layout_of(grid)
    cell_reader = CellReader(grid.notation, less_than)
    notes: list[str] = []
    totals_left_out: list[str] = []
    measurements = read_measurements(layout, cell_reader, notes)
    values = np.array([each.value for each in measurements])

    sources = _candidates(layout, SourceReader(measurements, cell_reader, notes))
    sources = joined_pairs(sources, values, notes)
    require_errors(sources, values)
    require_clear_units(sources, measurements, [layout.names.name, *layout.remarks])
    sources = without_totals(sources, totals_left_out, notes)
    if not sources:
        raise InputError(
            'it has values but no errors. Add a row or a column "error", or one for each source.'
        )
    if len({each.observable for each in measurements}) == 1:
        require_no_average([each.name for each in measurements], values, in_quadrature(sources))

    for note in totals_left_out:
        _log.warning("%s", note)
    notes += totals_left_out + _unstated_correlations(sources)
    return {
        **_title(layout),
        **_common_unit(measurements),
        **({"notes": notes} if notes else {}),
        "measurements": [
            {"name": each.name, "value": each.value}
            | ({"observable": each.observable} if each.observable else {})
            | ({"unit": each.unit.text} if each.unit and not _common_unit(measurements) else {})
            for each in measurements
        ],
        "sources": [source.entry(values) for source in sources],
    }


def _candidates(layout: Layout, reader: SourceReader) -> list[TableSource]:
    """Everything that may be an error, or a side or a sum of errors."""
    value_unit = reader.measurements[0].unit
    error_unit = _unit_in_corner(layout, reader.measurements)
    sources = [
        reader.source(line, heading_of(line)) for line in errors_in_values(layout, reader.measurements)
    ]
    ignored = list(layout.skipped)
    for line in layout.others:
        if not line.name:
            if all(map(is_nothing, line.cells)):
                continue
            raise InputError(f"{line.place} has entries but no name. Name the source, or remove it.")
        heading = heading_of(line, value_unit)
        is_in_other_unit = heading.unit not in (None, value_unit) and not any(
            "%" in c for c in (*line.cells, line.name)
        )
        if is_commented_out(line.name) or is_description(heading, line.cells, is_in_other_unit):
            ignored.append(line.name)
            continue
        try:
            sources.append(reader.source(line, replace(heading, unit=heading.unit or error_unit)))
        except InputError as error:
            if heading.has(ANY_ERROR_WORDS) or line.settings:
                raise
            raise InputError(f'{error} If "{line.name}" is not an error, put "# " before it.') from None
    if ignored:
        names = ", ".join(f'"{name}"' for name in ignored)
        reader.notes.insert(0, f"Ignored, as neither errors nor measurements: {names}.")
    return sources


def _unit_in_corner(layout: Layout, measurements: Sequence[Measurement]) -> Unit | None:
    """The unit of all the errors, if the first cell is like "Uncertainty [MeV]" or "Source (%)"."""
    corner = Heading.of(layout.names.name, measurements[0].unit)
    if corner.unit is None or not corner.has(ANY_ERROR_WORDS | vocabulary("source")):
        return None
    if corner.unit.is_fraction and measurements[0].unit is None:
        raise InputError(
            f'"{corner.name}" could be the unit of the values, or make the errors relative. Give the values '
            'their unit, as in "value [pb]" or "value [%]", or put the sign on each relative error.'
        )
    return corner.unit


def _unstated_correlations(sources: Sequence[TableSource]) -> list[str]:
    return [
        f'"{source.name}" has no correlation, so it is taken as uncorrelated despite its name.'
        for source in sources
        if source.heading.has(_CORRELATED)
        and "correlation" not in source.settings
        and not source.heading.has({"un", "non", "not"})
    ]


def _common_unit(measurements: Sequence[Measurement]) -> dict[str, str]:
    unit = measurements[0].unit
    return {"unit": unit.text} if unit and all(each.unit == unit for each in measurements) else {}


def _title(layout: Layout) -> dict[str, str]:
    """What is measured: as in the heading "value (W mass) [GeV]", or in a short line above the table."""
    in_heading = re.search(r"\(([^()]+)\)|: *(\S.*)", Heading.of(layout.values.name).label)
    title = (in_heading[1] or in_heading[2]) if in_heading else layout.title
    return {"name": title} if 0 < len(title) <= _LONGEST_TITLE else {}

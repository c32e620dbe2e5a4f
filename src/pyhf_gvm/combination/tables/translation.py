"""Translate a table of measurements into our format. docs/input-files.md has the rules."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from pyhf_gvm.combination.tables import error_lines, layout, measurements, roles, sides, totals
from pyhf_gvm.combination.tables.cell_meaning import CellReader, LessThan
from pyhf_gvm.combination.tables.headings import Heading
from pyhf_gvm.combination.tables.layout import Line, keyword
from pyhf_gvm.combination.tables.measurements import Measurement
from pyhf_gvm.errors import InputError, near_misses
from pyhf_gvm.files.numbers import tidied
from pyhf_gvm.files.sheets import Sheet

_LONGEST_TITLE = 50


def from_table(sheet: Sheet, less_than: LessThan, value: str | None) -> dict[str, Any]:
    """The combination in our format, with notes on how it was read. Matrices stay as file or sheet names."""

    def is_value(name: str) -> bool:
        if value is None:
            return bool(keyword(name, layout.VALUE_WORDS))
        return tidied(value) in (tidied(name), tidied(Heading.of(name).label))

    notes: list[str] = []
    table, reader = layout.layout_of(sheet, is_value), CellReader(sheet.notation, less_than)
    names, *lines = measurements.only_used(table.names, table.lines, is_value, notes)
    if value and not any(is_value(line.name) for line in lines):
        raise InputError(f'nothing is headed "{value}".{near_misses(value, [line.name for line in lines])}')
    blanks = Line("", "", [""] * len(names.cells))
    observables = next((line for line in lines if keyword(line.name, layout.OBSERVABLE_WORDS)), blanks)
    units = next((line for line in lines if layout.is_units(line.name, line.cells)), blanks)
    lines = [line for line in lines if line not in (observables, units) and line.name]
    quoted = measurements.line_of_values(lines, is_value, reader)
    measured = measurements.read(names.cells, quoted, observables.cells, units.cells, reader, notes)
    values = np.array([each.value for each in measured])

    lines = [line if line is quoted else replace(line, value_unit=measured[0].unit) for line in lines]
    corner, possible = Heading.of(names.name, measured[0].unit), roles.possible_errors(lines, quoted)
    errors = [error_lines.read(line, corner, measured, reader, notes) for line in possible]
    paired = sides.joined_pairs(errors, values, notes)
    in_values = [
        error_lines.read(line, None, measured, reader, notes)
        for line in measurements.errors_in(quoted, measured)
    ]
    errors = roles.errors_among(in_values + paired, values, is_budget=table.is_budget)
    error_lines.require_clear_units(errors[len(in_values) :], measured, [names.name, *table.remarks])
    if not (sources := totals.without_totals(errors, notes)):
        raise InputError(
            'it has values but no errors. Add a row or a column "error", or one for each source.'
        )
    if len(set(observables.cells)) == 1:
        totals.require_no_average(names.cells, values, error_lines.in_quadrature(sources))

    counts = {line.name for line in set(paired).difference(errors)}
    labels = [line for line in lines if line.name in counts or line not in (quoted, *possible)]
    if ignored := [f'"{name}"' for name in (*table.skipped, *(line.name for line in labels))]:
        notes.insert(0, f"Ignored, as neither errors nor measurements: {', '.join(ignored)}.")
    notes += [
        f'"{source.name}" has no correlation, so it is taken as uncorrelated despite its name.'
        for source in sources
        if source.heading.has({"corr", "correlated", "common", "shared"})
        and "correlation" not in source.settings
    ]
    unit = measured[0].unit if len({each.unit for each in measured}) == 1 else None
    document = {
        "name": _title(quoted, sheet),
        "unit": unit and unit.text,
        "notes": list(dict.fromkeys(notes)),
        "measurements": _entries(measured, [names, *labels], has_own_units=not unit),
        "sources": [source.entry(values) for source in sources],
    }
    return {key: entry for key, entry in document.items() if entry}


def _entries(measured: Sequence[Measurement], labels: Sequence[Line], *, has_own_units: bool) -> list[Any]:
    """Where a name repeats, as an experiment's does, the labels after it complete the names."""
    names = [each.name for each in measured]
    for line in labels[1:]:
        if len(set(names)) < len(names) and not layout.is_commented_out(line.name):
            names = [f"{name} {cell}".strip() for name, cell in zip(names, line.cells, strict=True)]
    headed = {line.name.lstrip("# ") or "#": line.cells for line in labels if line.name and labels[1:]}
    entries = []
    for index, (name, each) in enumerate(zip(names, measured, strict=True)):
        optional = {
            "observable": each.observable,
            "unit": has_own_units and each.unit and each.unit.text,
            "labels": {heading: cells[index] for heading, cells in headed.items()},
        }
        entries.append(
            {"name": name, "value": each.value} | {key: given for key, given in optional.items() if given}
        )
    return entries


def _title(values: Line, sheet: Sheet) -> str:
    """What is measured: as in the heading "value (W mass) [GeV]" or "W mass", or in a short first line."""
    label = values.heading.label
    first, *others = filter(None, sheet.rows[0].cells)
    title = "" if others or first.startswith("#") else first
    if not keyword(label, layout.VALUE_WORDS):
        title = label
    elif in_heading := re.search(r"\(([^()]+)\)|: *(\S.*)", label):
        title = in_heading[1] or in_heading[2]
    return title if len(title) <= _LONGEST_TITLE else ""

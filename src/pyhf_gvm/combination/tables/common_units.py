"""Read a table's values and errors into one unit for each observable."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from pyhf_gvm.combination.shifts import checked_numbers
from pyhf_gvm.combination.tables.cell_meaning import CellReader, Shift, last_digit, split_unit, without_markup
from pyhf_gvm.combination.tables.headings import Heading
from pyhf_gvm.combination.tables.orientation import Layout, Line
from pyhf_gvm.combination.tables.source_rows import TableSource
from pyhf_gvm.combination.tables.units import Unit, any_unit, known_unit
from pyhf_gvm.combination.tables.value_notation import QuotedValue, quoted_value
from pyhf_gvm.errors import InputError, naming
from pyhf_gvm.files.numbers import is_nothing

GIVE_UNITS = 'Give each heading its unit, as in "value [GeV]" and "stat [MeV]".'


@dataclass(frozen=True)
class Measurement:
    """One value, as written and in the unit of its observable."""

    name: str
    observable: str
    quoted: QuotedValue
    written_unit: Unit | None
    unit: Unit | None
    value: float


def heading_of(line: Line, value_unit: Unit | None = None) -> Heading:
    """With the unit from the row or column of units, if the heading has none."""
    heading = Heading.of(line.name, value_unit)
    return replace(heading, unit=any_unit(line.unit)) if line.unit and not heading.unit else heading


def read_measurements(layout: Layout, reader: CellReader, notes: list[str]) -> list[Measurement]:
    """The first measurement of each observable sets its unit."""
    blanks = [""] * len(layout.names.cells)
    common = heading_of(layout.values).unit
    first_units: dict[str, Unit | None] = {}
    measurements = []
    for name, cell, observable, own in zip(
        layout.names.cells,
        layout.values.cells,
        layout.observables.cells if layout.observables else blanks,
        layout.units.cells if layout.units else blanks,
        strict=True,
    ):
        with naming(f'{layout.values.place}, measurement "{name}"'):
            quoted = quoted_value(cell)
            stated = any_unit(own.strip("[]() ")) if not is_nothing(own) else _unit_in_name(name)
            written = quoted.unit or stated or common
            unit = first_units.setdefault(observable, written)
            value = reader.value(quoted.value)
            if written != unit:
                if written is None or unit is None:
                    raise InputError("some values have a unit and some have none. Give each its unit.")
                value = _scaled(value, written.factor_to(unit))
                notes.append(f'"{name}" is converted from {written.text} to {unit.text}.')
            checked_numbers(value, "the value")
        measurements.append(Measurement(name, observable, quoted, written, unit, value))
    return measurements


def _unit_in_name(name: str) -> Unit | None:
    """As in "ATLAS [GeV]". In "LHCb (fs)" or "Belle [B]", short brackets are more likely part of the name."""
    found = re.search(r"\[([^\[\]]{2,})\]$|\(([^()]{3,})\)$", name[-40:])
    return known_unit(found[1] or found[2]) if found else None


def errors_in_values(layout: Layout, measurements: Sequence[Measurement]) -> list[Line]:
    """The errors that were written in the values' cells, as lines of their own."""

    def cell(each: Measurement, name: str) -> str:
        size = each.quoted.errors.get(name, "")
        unit = each.quoted.unit
        return f"{size} {unit.text}" if size and unit else size

    names = dict.fromkeys(name for each in measurements for name in each.quoted.errors)
    return [
        Line(layout.values.place, name, [cell(each, name) for each in measurements], {}, "") for name in names
    ]


@dataclass(frozen=True)
class SourceReader:
    """Reads errors into the units of their measurements."""

    measurements: Sequence[Measurement]
    cell_reader: CellReader
    notes: list[str]

    def source(self, line: Line, heading: Heading) -> TableSource:
        place = f'{line.place}, source "{line.name}"'
        settings = {}
        for setting, cell in line.settings.items():
            with naming(f"{place}: {setting}"):
                settings[setting] = self.cell_reader.setting(setting, cell)
        is_relative = settings.pop("relative", False) if _has_fractions(heading) else settings.get("relative")
        if is_relative and any("%" in cell for cell in line.cells):
            raise InputError(f'{place}: percentages are relative already. Empty its "relative" cell.')
        shifts, digits, shares, conversions = [], [], [], {}
        for cell, measurement in zip(line.cells, self.measurements, strict=True):
            with naming(f'{place}, measurement "{measurement.name}"'):
                text, unit = split_unit(without_markup(cell))
                shift = self.cell_reader.shift(text, measurement.value)
                if "%" in text:
                    _require_not_in_percent(measurement)
                    factor = 1.0
                    digit = last_digit(text) * measurement.value / 100
                elif settings.get("relative"):
                    factor = 1.0
                    digit = last_digit(text)
                else:
                    if unit and not unit.is_fraction and not measurement.unit:
                        raise InputError(f'"{cell}" has a unit, but the value has none. {GIVE_UNITS}')
                    factor, conversion = _conversion(unit or heading.unit, measurement)
                    digit = last_digit(text) * factor
                    conversions[conversion] = True
                shares.append("%" in text or _is_share(unit or heading.unit, measurement))
                shifts.append(_scaled_shift(shift, factor))
                digits.append(float(checked_numbers(abs(digit), "the last digit")))
        self.notes.extend(f'"{line.name}" is {conversion}.' for conversion in conversions if conversion)
        return TableSource(line.place, heading, line.cells, shifts, np.array(digits) / 2, settings, shares)


def _has_fractions(heading: Heading) -> bool:
    return heading.unit is not None and heading.unit.is_fraction


def _is_share(unit: Unit | None, measurement: Measurement) -> bool:
    """Whether an error in this unit is relative."""
    return unit is not None and unit.is_fraction and not (measurement.unit and measurement.unit.is_fraction)


def _require_not_in_percent(measurement: Measurement) -> None:
    if measurement.unit is not None and measurement.unit.is_fraction:
        raise InputError(
            f"the value is in {measurement.unit.text}, so this error could be relative or not. "
            "Write it in the value's unit, without the sign."
        )


def _conversion(unit: Unit | None, measurement: Measurement) -> tuple[float, str]:
    """The factor from an error's unit to its value's, and how to tell the user."""
    target = measurement.unit
    if unit is None:
        written = measurement.written_unit
        return (written.factor_to(target) if written and target else 1.0), ""
    if _is_share(unit, measurement):
        return 10.0**unit.exponent * measurement.value, f"read as {unit.text} of each value"
    if target is None:
        return 1.0, ""
    return unit.factor_to(target), "" if unit == target else f"converted from {unit.text} to {target.text}"


def _scaled(number: float, factor: float) -> float:
    # So that 2.4 MeV is 0.0024 GeV, not 0.0024000000000000002.
    return number if factor == 1 else float(f"{number * factor:.15g}")


def _scaled_shift(shift: Shift, factor: float) -> Shift:
    def checked(size: float) -> float:
        return float(checked_numbers(_scaled(size, factor), "the shift"))

    return (
        {side: checked(size) for side, size in shift.items()} if isinstance(shift, dict) else checked(shift)
    )

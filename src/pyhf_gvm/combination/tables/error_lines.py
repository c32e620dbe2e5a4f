"""A table's errors, read into numbers in the unit of the values."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from pyhf_gvm.arrays import Array
from pyhf_gvm.combination.shifts import as_percentage, checked_numbers
from pyhf_gvm.combination.tables.cell_meaning import (
    CellReader,
    Shift,
    last_digit,
    split_unit,
    without_markup,
)
from pyhf_gvm.combination.tables.headings import ANY_ERROR, Heading, words_of
from pyhf_gvm.combination.tables.layout import Line
from pyhf_gvm.combination.tables.measurements import Measurement
from pyhf_gvm.combination.tables.units import known_unit
from pyhf_gvm.errors import InputError, naming

_GIVE_UNITS = 'Give each heading its unit, as in "value [GeV]" and "stat [MeV]".'
_OTHER_UNIT = 100
"""An error this much coarser than the values, and this much larger than their scatter, has another unit."""


@dataclass(frozen=True, eq=False)
class ErrorLine:
    """A source, or one side of one, or a sum of others."""

    place: str
    heading: Heading
    cells: list[str]
    shifts: list[Shift]
    rounding: Array
    """Half the last digit of each shift."""
    settings: dict[str, Any]
    is_share: list[bool]
    """Whether each shift was written as a share of its value. All are held as absolute ones."""

    @property
    def name(self) -> str:
        return self.heading.name

    @cached_property
    def sizes(self) -> Array:
        return np.array(
            [sum(map(abs, s.values())) / 2 if isinstance(s, dict) else abs(s) for s in self.shifts]
        )

    def refusal(self, cause: str) -> InputError:
        return InputError(f'{self.place}, "{self.name}": {cause}')

    def entry(self, values: Array) -> dict[str, Any]:
        """In our format."""
        written = zip(self.shifts, self.is_share, values.tolist(), strict=True)
        shifts = [as_percentage(shift, value) if is_share else shift for shift, is_share, value in written]
        return {"name": self.name, "shifts": shifts, **self.settings}


def in_quadrature(lines: Sequence[ErrorLine]) -> Array:
    return np.sqrt(np.sum([line.sizes**2 for line in lines], axis=0))


def read(
    line: Line,
    corner: Heading | None,
    measurements: Sequence[Measurement],
    reader: CellReader,
    notes: list[str],
) -> ErrorLine:
    """A first cell such as "Uncertainty [MeV]", the table's `corner`, gives the unit of all its errors."""
    place, heading = f'{line.place}, source "{line.name}"', line.heading
    if corner and measurements[0].unit and not heading.unit and corner.has(ANY_ERROR | {"source"}):
        heading = replace(heading, unit=corner.unit)
    settings = {}
    for setting in (each for each in line.settings if each != "unit"):
        with naming(f"{place}: {setting}"):
            settings[setting] = reader.setting(setting, line.settings[setting])
    is_fraction = settings.pop("relative", False) and not (heading.unit and heading.unit.is_fraction)
    shifts, digits, shares = [], [], []
    for cell, each in zip(line.cells, measurements, strict=True):
        with naming(f'{place}, measurement "{each.name}"'):
            text, own_unit = split_unit(without_markup(cell))
            if "%" in text and (is_fraction or (each.unit and each.unit.is_fraction)):
                raise InputError(
                    'beside values in % or a "relative" setting, it could be relative or not. Drop the sign.'
                )
            if own_unit and not own_unit.is_fraction and not each.unit:
                raise InputError(f'"{cell}" has a unit, but the value has none. {_GIVE_UNITS}')
            unit = own_unit or heading.unit or each.written_unit
            is_share = bool(unit and unit.is_fraction and not (each.unit and each.unit.is_fraction))
            if "%" in text or is_fraction:
                factor = each.value
            elif unit and is_share:
                factor = 10.0**unit.exponent * each.value
            else:
                factor = unit.factor_to(each.unit) if unit and each.unit else 1.0
                if unit and each.unit and unit not in (each.unit, each.written_unit):
                    notes.append(f'"{line.name}" is converted from {unit.text} to {each.unit.text}.')
            shifts.append(reader.shift(text, factor))
            shares.append(is_share or is_fraction or "%" in text)
            digits.append(float(checked_numbers(abs(last_digit(text) * factor), "the last digit")))
    return ErrorLine(line.place, heading, line.cells, shifts, np.array(digits) / 2, settings, shares)


def require_clear_units(
    lines: Sequence[ErrorLine], measurements: Sequence[Measurement], captions: Sequence[str]
) -> None:
    """A number with no unit is in the unit of the others, if nothing in the table suggests another."""
    has_shares = any(line.heading.unit and line.heading.unit.is_fraction for line in lines)
    lines = [line for line in lines if line.sizes.any() and not any(line.is_share)]
    bare = [
        line for line in lines if not (line.heading.unit or any(split_unit(cell)[1] for cell in line.cells))
    ]
    units = {line.heading.unit for line in lines}
    for clause in re.split(r"[.;,] | and |\n", "\n".join(captions)[:5000]):
        # Values that are percentages themselves would leave "stat [%]" open too.
        if ANY_ERROR.intersection(words_of(clause)) or (has_shares and "%" in clause):
            units.update(
                map(known_unit, re.findall(r"(?:\bin |[(\[])([^\s()\[\]]+?)[.,:)\]]*(?: |$)", clause))
            )
    has_bare_values = any(each.unit is None for each in measurements)
    stated = {unit for unit in units | {each.written_unit for each in measurements} if unit and any(units)}
    could_be_relative = has_bare_values and any(unit.is_fraction for unit in stated)
    if (bare or (lines and has_bare_values)) and (len(stated) > 1 or could_be_relative):
        raise (bare or lines)[0].refusal(
            f"some numbers have no unit, and the table leaves it open. {_GIVE_UNITS}"
        )
    values, digits = np.transpose([(each.value, last_digit(each.quoted.value)) for each in measurements])
    for line in lines if has_bare_values else bare:
        coarseness = round(np.median((2 * line.rounding / digits)[line.sizes > 0]))
        is_huge = coarseness >= _OTHER_UNIT and 0 < _OTHER_UNIT * values.std() < np.median(line.sizes)
        if is_huge or (line not in bare and (coarseness > 5 or (line.sizes > np.abs(values)).all())):
            raise line.refusal(
                f"by its size and its digits, it may have another unit than the values. {_GIVE_UNITS}"
            )

"""Which line holds the values, which measurements are used, and their values in one unit."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import compress
from typing import NamedTuple

import numpy as np

from pyhf_gvm.combination.shifts import checked_numbers
from pyhf_gvm.combination.tables.cell_meaning import ANSWERS, CellReader, scaled
from pyhf_gvm.combination.tables.headings import ANY_ERROR, TOTAL, USUAL_SOURCES
from pyhf_gvm.combination.tables.layout import SETTINGS, Line, is_commented_out, keyword
from pyhf_gvm.combination.tables.units import Unit, any_unit, known_unit
from pyhf_gvm.combination.tables.value_notation import QuotedValue, holds_errors, quoted_value
from pyhf_gvm.errors import InputError, naming, near_misses, some_of
from pyhf_gvm.files.numbers import are_whole, are_years_or_arxiv, is_nothing, is_number, is_quantity, tidied

OUT_OF_SCALE = 10
"""No error is this many times the others, unless it is marked as one."""


class Measurement(NamedTuple):
    """One value, as written and in the unit of its observable."""

    name: str
    observable: str
    quoted: QuotedValue
    written_unit: Unit | None
    unit: Unit | None
    value: float


def only_used(
    names: Line, lines: Sequence[Line], is_value: Callable[[str], bool], notes: list[str]
) -> list[Line]:
    """All these lines, without the measurements that a line "used" says no to."""
    is_used = [True] * len(names.cells)
    for line in [each for each in lines if not is_value(each.name)]:
        answers = [ANSWERS.get(tidied(cell) or "no") for cell in line.cells]
        if keyword(line.name, ["use", "used", "include", "included"]):
            if None in answers:
                raise InputError(
                    f'{line.place}, "{line.name}": "{line.cells[answers.index(None)]}" is neither yes nor no.'
                )
            is_used = [bool(answer) and before for answer, before in zip(answers, is_used, strict=True)]
            lines = [each for each in lines if each is not line]
        elif set(answers) == {True, False} and not (
            is_commented_out(line.name) or line.settings or line.heading.has(ANY_ERROR)
        ):
            raise InputError(
                f'{line.place}, "{line.name}" may say which measurements to use. If so, head it "used". '
                'If not, put "# " before its heading, or add "error" if it is one.'
            )
    if not any(is_used):
        raise InputError("it has no measurement to use.")
    if unused := [f'"{name}"' for name, used in zip(names.cells, is_used, strict=True) if not used]:
        notes.append(f"Left out, as marked: {', '.join(unused)}.")
    return [replace(line, cells=list(compress(line.cells, is_used))) for line in (names, *lines)]


def line_of_values(lines: Sequence[Line], is_value: Callable[[str], bool], reader: CellReader) -> Line:
    """The one that is headed so; or else the only one that holds its errors, or that the errors follow."""
    numbered = [
        line for line in lines if any(map(is_quantity, line.cells)) and not is_commented_out(line.name)
    ]
    found = [line for line in lines if is_value(line.name)]
    found = found or [line for line in numbered if any(map(holds_errors, line.cells))]
    found = found or _followed_by_errors(numbered, reader)
    if len(found) != 1:
        names = some_of([f'"{line.name}"' for line in found or numbered], 6) or "nowhere"
        raise InputError(
            f'the values could be {names}. Name them with --value (value=), or head only them "value".'
        )
    return found[0]


def _followed_by_errors(lines: list[Line], reader: CellReader) -> list[Line]:
    """The last line before the errors; or all before them, if that one could be an error too."""
    # σ and Δ also start the names of quantities, so they count only where nothing else marks an error.
    marks = (ANY_ERROR - {"σ", "sigma", "δ"} | TOTAL, ANY_ERROR, USUAL_SOURCES | {"+", "-"})
    errors = next((line for words in marks for line in lines[1:] if line.heading.has(words)), None)
    if errors is None or lines[0].heading.is_only(marks[0]):
        return []
    *earlier, last = lines[: lines.index(errors)]
    others = [line for line in earlier if not are_years_or_arxiv(line.cells)]
    if not others or are_years_or_arxiv(last.cells):
        return [*others, last]
    # A value has as many decimals as its error.
    has_decimals = not are_whole(last.cells) and not are_whole(errors.cells)
    if has_decimals and all(are_whole(each.cells) for each in others):
        return [last]
    pairs = [each for each in zip(last.cells, errors.cells, strict=True) if all(map(is_number, each))]
    values, sizes = np.reshape(
        [abs(reader.notation.number(cell)) for each in pairs for cell in each], (-1, 2)
    ).T
    is_too_large = pairs and values.std() < OUT_OF_SCALE * sizes.max() < values.min()
    return [last] if is_too_large and not last.heading.has(USUAL_SOURCES) else [*others, last]


def read(
    names: Sequence[str],
    values: Line,
    observables: Sequence[str],
    units: Sequence[str],
    reader: CellReader,
    notes: list[str],
) -> list[Measurement]:
    """The first measurement of each observable sets its unit."""
    first_units: dict[str, Unit | None] = {}
    measurements = []
    for name, cell, observable, own in zip(names, values.cells, observables, units, strict=True):
        if is_nothing(cell):
            hint = near_misses(name, set(SETTINGS.values())) or ' Give it one, or put "# " before its name.'
            raise InputError(f'{values.place}: "{name}" has no value, and is not a setting.{hint}')
        with naming(f'{values.place}, measurement "{name}"'):
            quoted = quoted_value(cell)
            # In "LHCb (fs)" or "Belle [B]", short brackets are more likely part of the name.
            in_name = re.search(r"\[([^\[\]]{2,})\]$|\(([^()]{3,})\)$", name[-40:])
            stated = known_unit(in_name[1] or in_name[2]) if in_name else None
            stated = stated if is_nothing(own) else any_unit(own.strip("[]() "))
            written = quoted.unit or stated or values.heading.unit
            unit = first_units.setdefault(observable, written)
            value = reader.value(quoted.value)
            if written != unit:
                if written is None or unit is None:
                    raise InputError("some values have a unit and some have none. Give each its unit.")
                value = scaled(value, written.factor_to(unit))
                notes.append(f'"{name}" is converted from {written.text} to {unit.text}.')
            checked_numbers(value, "the value")
        measurements.append(Measurement(name, observable, quoted, written, unit, value))
    return measurements


def errors_in(values: Line, measurements: Sequence[Measurement]) -> list[Line]:
    """The errors in the values' cells, as lines of their own. In a ± b ± c, b is statistical."""
    names = dict.fromkeys(name for each in measurements for name in each.quoted.errors)
    lines = []
    for name in names:
        sizes = [(each.quoted.errors.get(name, ""), each.quoted.unit) for each in measurements]
        cells = [f"{size} {unit.text}" if size and unit else size for size, unit in sizes]
        lines.append(Line(values.place, name, cells, {"statistical": "yes"} if name == "error 1" else {}))
    return lines

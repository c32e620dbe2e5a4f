"""Find a table among a sheet's rows, and turn it so that each measurement has a column."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from pyhf_gvm.combination.tables.headings import ANY_ERROR_WORDS, Heading
from pyhf_gvm.combination.tables.roles import is_named_as_description
from pyhf_gvm.combination.tables.units import known_unit
from pyhf_gvm.errors import InputError, near_misses
from pyhf_gvm.files.numbers import is_nothing, is_number, is_quantity, tidied
from pyhf_gvm.files.sheets import Row, Sheet, without_empty_columns

_OBSERVABLE_WORDS = {"observable", "quantity", "measurand"}
_UNIT_WORDS = {"unit"}
_VALUE_WORDS = {"value", "central", "central value", "measured", "measured value", "result"}
_NAME_WORDS = {"source", "name", "measurement", "label"}
_CORNER_WORDS = _NAME_WORDS | {"uncertainty", "systematic"}
_SETTINGS = {
    **{word: word for word in ("correlation", "epsilon", "samples", "group")},
    **{word: word for word in ("independent", "statistical", "relative", "description")},
    **dict.fromkeys(("rho", "ρ", "corr"), "correlation"),
    **dict.fromkeys(("ε", "ϵ", "eps", "error on error", "error on the error"), "epsilon"),
    **dict.fromkeys(("comment", "note", "remark"), "description"),
    "category": "group",
    "shifts at": "shifts_at",
}
_NO_VALUES = (
    'no row starts with "value". A table needs a row with the names of the measurements, '
    'a row "value" with their values, and a row for each source, named in its first cell.'
)


class Line(NamedTuple):
    """A row of the table, or a column if the measurements run down the page."""

    place: str
    name: str
    cells: list[str]
    """One for each measurement."""
    settings: dict[str, str]
    """The cells that are not empty under "correlation", "epsilon" and so on."""
    unit: str


@dataclass(frozen=True)
class Layout:
    """The parts of a table, still as text."""

    names: Line
    values: Line
    observables: Line | None
    units: Line | None
    """A unit for each measurement."""
    others: list[Line]
    """The sources, and whatever else the table says about each measurement."""
    remarks: list[str]
    """Titles, captions and comments."""
    title: str
    """The first line, if that is one cell above the table and no comment."""
    skipped: list[str]
    """The headings of what runs alongside the measurements but is not one."""


class _Cells(NamedTuple):
    place: str
    cells: list[str]


def layout_of(grid: Sheet) -> Layout:
    """Raises unless there are names and values."""
    (header, *rows), remarks = _turned_rows(grid)
    if (value_row := _only(rows, "value", _VALUE_WORDS)) is None:
        raise InputError(_NO_VALUES)
    settings, measurements, skipped = _columns(header, value_row, rows)
    unit_column = settings.pop("unit", None)

    def line(row: _Cells) -> Line:
        place, cells = row
        stated = {setting: cells[c] for setting, c in settings.items() if not is_nothing(cells[c])}
        unit = cells[unit_column].strip("[]() ") if unit_column else ""
        return Line(
            place, cells[0], [cells[c] for c in measurements], stated, "" if is_nothing(unit) else unit
        )

    observable_row = _only(rows, "observable", _OBSERVABLE_WORDS)
    unit_row = _only(rows, "unit", _UNIT_WORDS) or next((row for row in rows if _is_units(row.cells)), None)
    top = grid.rows[0]
    return Layout(
        names=line(header)._replace(unit=""),
        values=line(value_row),
        observables=line(observable_row) if observable_row else None,
        units=line(unit_row) if unit_row else None,
        others=[line(row) for row in rows if row not in (value_row, observable_row, unit_row)],
        remarks=remarks,
        title=_first(top) if _count(top) == 1 and not _first(top).startswith("#") else "",
        skipped=skipped,
    )


def is_commented_out(cell: str) -> bool:
    return bool(re.match(r"#(\s|$)", cell))


def _is_units(cells: Sequence[str]) -> bool:
    """Whether these are units alone, with no heading."""
    filled = [cell.strip("[]() ") for cell in cells if not is_nothing(cell)]
    is_bracketed = all(re.fullmatch(r"\[\D.*\]|\(\D.*\)", cell) or is_nothing(cell) for cell in cells)
    return not cells[0] and bool(filled) and (is_bracketed or all(map(known_unit, filled)))


def _word(cell: str) -> str:
    """A heading without its case, spacing, unit or colon."""
    label = tidied(Heading.of(cell).label)
    return " ".join(re.split(r"[(\[:]", label)[0].replace("_", " ").replace("-", " ").split())


def _is_one_of(cell: str, words: Collection[str]) -> bool:
    word = _word(cell)
    return word in words or word.removesuffix("s") in words


def _first(row: Row) -> str:
    return next(cell for cell in row.cells if cell)


def _count(row: Row) -> int:
    return sum(map(bool, row.cells))


def _turned_rows(grid: Sheet) -> tuple[list[_Cells], list[str]]:
    """The header and what follows it, equally long; and the text around and between them."""
    uncommented = [row for row in grid.rows if not is_commented_out(_first(row))]
    # Text alone is a title, a heading or a note. As a source it would have no effect.
    rows = [row for row in uncommented if _count(row) > 1]
    start, is_transposed = _start(rows)
    for row in uncommented:
        if row.line > rows[start].line:
            _require_split_like(rows[start], row, grid.is_comma_separated)
    lines = _padded(without_empty_columns(rows[start:]))
    in_table = {row.line for row in rows[start:]}
    remarks = [", ".join(filter(None, row.cells)) for row in grid.rows if row.line not in in_table]
    if not is_transposed:
        return lines, remarks
    columns = zip(*(line.cells for line in lines), strict=True)
    turned = [_Cells(f"column {number}", list(cells)) for number, cells in enumerate(columns, 1)]
    return _names_first(turned), remarks


def _names_first(columns: list[_Cells]) -> list[_Cells]:
    """A first column of numbers may be an index, the values or an error, with the names further on."""

    def holds_numbers(column: _Cells) -> bool:
        return 2 * sum(map(is_quantity, column.cells[1:])) >= sum(map(bool, column.cells[1:]))

    first, *others = columns
    heading = Heading.of(first.cells[0])
    if not holds_numbers(first) or _is_one_of(heading.name, _NAME_WORDS):
        return columns
    names = next((column for column in others if _is_one_of(column.cells[0], _NAME_WORDS)), None)
    if names is None and (not heading.name or is_named_as_description(heading)):
        return columns
    names = names or next((column for column in others if not holds_numbers(column)), None)
    if names is not None:
        # An index has no heading.
        return [names, *(c for c in (columns if heading.name else others) if c is not names)]
    if heading.has(ANY_ERROR_WORDS) or _is_one_of(heading.name, _VALUE_WORDS):
        raise InputError(
            f'the first column, "{heading.name}", must name the measurements. Add one that does.'
        )
    return columns


def _start(rows: list[Row]) -> tuple[int, bool]:
    """Where the header is, and whether the measurements run down the page."""
    for index, row in enumerate(rows):
        if _is_one_of(_first(row), _VALUE_WORDS) and any(map(is_quantity, row.cells)):
            return _header_index(rows[:index], row), False
    for index, row in enumerate(rows):
        is_header = any(_is_one_of(cell, _VALUE_WORDS) for cell in row.cells[1:]) or (
            _is_one_of(row.cells[0], _VALUE_WORDS) and any(_is_one_of(c, _NAME_WORDS) for c in row.cells)
        )
        if is_header and not any(map(is_number, row.cells)):
            return index, True
    raise InputError(_NO_VALUES)


def _require_split_like(header: Row, row: Row, is_comma_separated: bool) -> None:
    if _count(row) == 1 and re.search(
        r"[\s;,][-+]?[0-9.]+[\s;,]+[-+]?[0-9.][-+0-9.,;\s]*$", _first(row)[-200:]
    ):
        raise InputError(
            f'line {row.line}, "{_first(row)[:40]}", is all in one cell. Separate it as the other lines are, '
            'or start it with "# " if it is a note.'
        )
    if is_comma_separated and len(row.cells) > len(header.cells):
        for whole, part in pairwise(row.cells):
            if re.fullmatch(r"[-+]?[0-9]+,[0-9]+", f"{whole},{part}"):
                raise InputError(
                    f"line {row.line} has more cells than the header. If {whole},{part} is one number, "
                    "write it with a point; if not, remove the commas at the end of the line."
                )


def _header_index(above: list[Row], values: Row) -> int:
    numbered = [column for column, cell in enumerate(values.cells) if is_quantity(cell)]
    corner = values.cells.index(_first(values))
    candidates = [
        index
        for index, row in enumerate(above)
        if any(row.cells[numbered[0] : numbered[-1] + 1])
        and not _is_one_of(_first(row), _OBSERVABLE_WORDS | _UNIT_WORDS)
        and not _is_units(row.cells[corner:])
    ]
    if not candidates:
        raise InputError(f"no row above line {values.line} names the measurements. Add one.")

    def is_marked(row: Row) -> bool:
        first = row.cells[corner]
        return (
            not first or _is_one_of(first, _CORNER_WORDS) or any(_is_one_of(c, _SETTINGS) for c in row.cells)
        )

    def holds_shifts(row: Row) -> bool:
        return any(is_number(row.cells[column]) for column in numbered if column < len(row.cells))

    worded = [index for index in candidates if not holds_shifts(above[index])]
    marked = [index for index in candidates if is_marked(above[index])]
    # Names can be numbers, such as years, and sources can stand above the values.
    if both := [index for index in marked if index in worded]:
        return both[-1]
    if marked:
        return marked[0]
    return worded[-1] if worded else candidates[0]


def _is_optional(heading: str) -> bool:
    return _is_one_of(heading, _SETTINGS.keys() | _UNIT_WORDS) or is_named_as_description(Heading.of(heading))


def _padded(rows: Sequence[Row]) -> list[_Cells]:
    """Rows as wide as the header. Only cells that have a default may be left off the end."""
    header = rows[0].cells
    width = max(column for column, cell in enumerate(header) if cell) + 1
    needed = max((c for c in range(width) if header[c] and not _is_optional(header[c])), default=0) + 1
    lines = []
    for line, cells in rows:
        if any(cells[width:]):
            raise InputError(
                f"line {line} has more cells than the header on line {rows[0].line}. Name each column. "
                "If commas both separate cells and mark decimals, save the file with semicolons."
            )
        if len(cells) < needed and not _is_one_of(cells[0], _SETTINGS.keys() | _UNIT_WORDS):
            raise InputError(
                f'line {line}, "{cells[0][:40]}", has {len(cells)} cells, but the header has {needed}. '
                "Give one for each column, 0 or a dash where a source has no effect."
            )
        lines.append(_Cells(f"line {line}", (cells + [""] * width)[:width]))
    return lines


def _only(rows: Sequence[_Cells], what: str, words: Collection[str]) -> _Cells | None:
    found = [row for row in rows if _is_one_of(row.cells[0], words)]
    if len(found) > 1:
        raise InputError(f"{found[0].place} and {found[1].place} both give the {what}s. Keep one.")
    return found[0] if found else None


def _columns(
    header: _Cells, values: _Cells, rows: Sequence[_Cells]
) -> tuple[dict[str, int], list[int], list[str]]:
    """Where each setting is, where the measurements are, and the headings of the other columns."""
    settings: dict[str, int] = {}
    measurements, skipped = [], []
    for column, (name, value) in enumerate(zip(header.cells, values.cells, strict=True)):
        setting = _SETTINGS.get(_word(name)) or _SETTINGS.get(_word(name).removesuffix("s"))
        if not column or (not name and all(is_nothing(row.cells[column]) for row in rows)):
            continue
        if _is_one_of(name, _UNIT_WORDS) or _is_units([name, *(row.cells[column] for row in rows)]):
            setting = "unit"
        elif not name:
            raise InputError(f"{header.place}: entry {column + 1} has no name. Give it one, or remove it.")
        if setting and (is_nothing(value) or setting in ("description", "unit")):
            if settings.setdefault(setting, column) != column:
                raise InputError(f'{header.place}: "{setting}" is given twice. Keep one.')
        elif setting:
            raise InputError(
                f'{values.place}: "{name}" is a setting, so it takes no value. Empty that cell, '
                "or rename it if it is a measurement."
            )
        elif is_commented_out(name) or (is_named_as_description(Heading.of(name)) and not is_quantity(value)):
            skipped.append(name)
        elif is_nothing(value):
            hint = near_misses(name, set(_SETTINGS.values())) or " Give it one, or remove it."
            raise InputError(f'{values.place}: "{name}" has no value, and is not a setting.{hint}')
        else:
            measurements.append(column)
    if not measurements:
        raise InputError(f"{values.place} has no values. Give one for each measurement.")
    return settings, measurements, skipped

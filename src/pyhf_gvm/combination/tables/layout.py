"""Find a table among a sheet's rows, and turn it so that each measurement has a column."""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from pyhf_gvm.combination.tables.cell_meaning import ANSWERS
from pyhf_gvm.combination.tables.headings import ANY_ERROR, Heading
from pyhf_gvm.combination.tables.units import Unit, any_unit, known_unit
from pyhf_gvm.combination.tables.value_notation import holds_errors
from pyhf_gvm.errors import InputError, near_misses
from pyhf_gvm.files.numbers import is_nothing, is_number, is_quantity, tidied
from pyhf_gvm.files.sheets import Row, Sheet, without_empty_columns

VALUE_WORDS = {"value", "central", "central value", "measured", "measured value", "result"}
OBSERVABLE_WORDS = {"observable", "quantity", "measurand"}
_NAME_WORDS = {"source", "name", "measurement", "label"}
SETTINGS = {
    **{word: word for word in ("correlation", "epsilon", "samples", "group", "unit")},
    **{word: word for word in ("independent", "statistical", "relative", "description")},
    **dict.fromkeys(("rho", "ρ", "corr"), "correlation"),
    **dict.fromkeys(("ε", "ϵ", "eps", "error on error", "error on the error"), "epsilon"),
    **dict.fromkeys(("comment", "note", "remark"), "description"),
    **{"category": "group", "shifts at": "shifts_at"},
}


@dataclass(frozen=True, eq=False)
class Line:
    """A row of the table, or a column if the measurements run down the page."""

    place: str
    name: str
    cells: list[str]
    settings: dict[str, str] = field(default_factory=dict)
    """The cells that are not empty under "correlation", "epsilon" and so on."""
    value_unit: Unit | None = None

    @cached_property
    def heading(self) -> Heading:
        """With the unit from the row or column of units, if it has none."""
        heading, unit = Heading.of(self.name, self.value_unit), self.settings.get("unit", "").strip("[]() ")
        return replace(heading, unit=any_unit(unit)) if unit and not heading.unit else heading


class Layout(NamedTuple):
    """A table as text. The cells of each line run over the measurements."""

    names: Line
    lines: list[Line]
    is_budget: bool
    """Whether it is laid out to list sources: they have a row each, or settings."""
    remarks: list[str]
    """Titles, captions and comments."""
    skipped: list[str]
    """The headings of what runs alongside the measurements but is not one."""


def keyword(heading: str, words: Collection[str]) -> str | None:
    """Which of these words a heading is, whatever its case, spacing, unit or plural."""
    word = " ".join(re.sub("[-_]", " ", re.split(r"[(\[:]", tidied(Heading.of(heading).label))[0]).split())
    return next((each for each in (word, word.removesuffix("s")) if each in words), None)


def is_commented_out(cell: str) -> bool:
    return bool(re.match(r"#(\s|$)", cell))


def is_units(name: str, cells: Sequence[str]) -> bool:
    """Whether a line is headed "unit", or holds units alone under no heading."""
    filled = [cell for cell in cells if not is_nothing(cell)]
    are_units = all(known_unit(cell) or re.fullmatch(r"\[\D.*\]|\(\D.*\)", cell) for cell in filled)
    return bool(keyword(name, ["unit"]) or (not name and filled and are_units))


def layout_of(sheet: Sheet, is_value: Callable[[str], bool]) -> Layout:
    """`is_value` knows the heading of the values. Without one, those of the errors show which way it runs."""
    uncommented = [row for row in sheet.rows if not is_commented_out(_filled(row)[0])]
    # Text alone is a title, a heading or a note. As a source it would have no effect.
    rows = [row for row in uncommented if len(_filled(row)) > 1]
    start, is_list = _start(rows, is_value)
    for row in uncommented:
        if row.line > rows[start].line:
            _require_split_like(rows[start], row, sheet.is_comma_separated)
    in_table = {row.line for row in rows[start:]}
    remarks = [", ".join(_filled(row)) for row in sheet.rows if row.line not in in_table]
    grid = _padded(without_empty_columns(rows[start:]))
    lines = [Line(f"line {line}", cells[0], cells[1:]) for line, cells in grid]
    if is_list:
        columns = enumerate(zip(*(row.cells for row in grid), strict=True), 1)
        lines = _names_first(
            [Line(f"column {n}", cells[0], list(cells[1:])) for n, cells in columns], is_value
        )
    if unnamed := [each for each in lines[1:] if not each.name and any(map(is_quantity, each.cells))]:
        raise InputError(f"{unnamed[0].place} has numbers but no name. Name it, or remove it.")
    lines, skipped = _with_settings(lines, is_value)
    return Layout(lines[0], lines[1:], not is_list or any(line.settings for line in lines), remarks, skipped)


def _filled(row: Row) -> list[str]:
    return [cell for cell in row.cells if cell]


def _start(rows: list[Row], is_value: Callable[[str], bool]) -> tuple[int, bool]:
    """Where the header is, and whether the measurements run down the page."""
    worded = [index for index, row in enumerate(rows[:-1]) if not any(map(is_number, row.cells))]
    for is_known in (is_value, lambda cell: Heading.of(cell).is_only(ANY_ERROR)):
        for index, row in enumerate(rows):
            if is_known(_filled(row)[0]) and any(map(is_quantity, row.cells)):
                return _header_above(rows[:index], row), False
        for index in worded:
            if any(map(is_known, rows[index].cells)):
                return index, True
    quoting = [index for index, row in enumerate(rows) if any(map(holds_errors, row.cells))]
    if len(quoting) == 1 and sum(map(holds_errors, rows[quoting[0]].cells)) > 1:
        return _header_above(rows[: quoting[0]], rows[quoting[0]]), False
    for index in worded:
        if any(map(is_quantity, rows[index + 1].cells)):
            return index, True
    raise InputError('it has no header above rows of numbers. Head the columns as in "name, value, error".')


def _header_above(above: list[Row], numbers: Row) -> int:
    """The first row with a cell above each number, unless a later one has the corner of a header."""
    columns = [column for column, cell in enumerate(numbers.cells) if is_quantity(cell)]
    corner = numbers.cells.index(_filled(numbers)[0])
    headers = [
        (bool(cells[corner] and not keyword(cells[corner], _NAME_WORDS)), index)
        for index, (_, cells) in enumerate(above)
        if 2 * sum(any(cells[column : column + 1]) for column in columns) > len(columns)
        and not (is_units(cells[corner], cells[corner + 1 :]) or keyword(cells[corner], OBSERVABLE_WORDS))
    ]
    if not headers:
        raise InputError(f"no row above line {numbers.line} names the measurements. Add one.")
    return min(headers)[1]


def _require_split_like(header: Row, row: Row, is_comma_separated: bool) -> None:
    first, *others = _filled(row)
    if not others and re.search(r"[\s;,][-+]?[0-9.]+[\s;,]+[-+]?[0-9.][-+0-9.,;\s]*$", first[-200:]):
        raise InputError(
            f'line {row.line}, "{first[:40]}", is all in one cell. Separate it as the other lines are, '
            'or start it with "# " if it is a note.'
        )
    for whole, part in pairwise(row.cells if is_comma_separated and row.cells[len(header.cells) :] else ()):
        if re.fullmatch(r"[-+]?[0-9]+,[0-9]+", f"{whole},{part}"):
            raise InputError(
                f"line {row.line} has more cells than the header. If {whole},{part} is one number, write it "
                "with a point, or separate cells with semicolons. If not, remove the line's last commas."
            )


def _padded(rows: Sequence[Row]) -> list[Row]:
    """Rows as wide as the header. Only text and settings may be left off the end."""
    header = rows[0].cells
    width = max(column for column, cell in enumerate(header) if cell) + 1
    numbered = {
        column for row in rows[1:] for column, cell in enumerate(row.cells[:width]) if is_quantity(cell)
    }
    needed = max((column for column in numbered if not keyword(header[column], SETTINGS)), default=0) + 1
    for line, cells in rows:
        if any(cells[width:]):
            raise InputError(
                f"line {line} has more cells than the header on line {rows[0].line}. Name each column."
            )
        if len(cells) < needed and not keyword(cells[0], SETTINGS):
            raise InputError(
                f'line {line}, "{cells[0][:40]}", has {len(cells)} cells, but the header has {needed}. '
                "Give one for each column, 0 or a dash where a source has no effect."
            )
    return [Row(line, (cells + [""] * width)[:width]) for line, cells in rows]


def _names_first(columns: list[Line], is_value: Callable[[str], bool]) -> list[Line]:
    """The names are the first text. A first column of numbers may be an index, the values or an error."""
    texts = [each for each in columns if 2 * sum(map(is_quantity, each.cells)) < sum(map(bool, each.cells))]
    texts = [each for each in texts if not all(cell.lower() in ANSWERS for cell in each.cells if cell)]
    named = [each for each in columns if keyword(each.name, _NAME_WORDS)]
    names = columns[0] if columns[0] in texts else [*named, *texts, columns[0]][0]
    if is_value(names.name) or (names not in texts and names.heading.has(ANY_ERROR)):
        raise InputError(f'the first column, "{names.name}", must name the measurements. Add one that does.')
    return [names, *(each for each in columns if each is not names and (each.name or each is not columns[0]))]


def _with_settings(lines: list[Line], is_value: Callable[[str], bool]) -> tuple[list[Line], list[str]]:
    """The lines with only their measurements' cells, and the headings of the cells that are dropped."""
    header, *others = lines
    settings: dict[str, int] = {}
    measurements, skipped = [], []
    for column, name in enumerate(header.cells):
        cells = [line.cells[column] for line in others]
        has_value = any(is_quantity(line.cells[column]) for line in others if is_value(line.name))
        setting = "unit" if is_units(name, cells) else SETTINGS.get(keyword(name, SETTINGS) or "")
        if setting and has_value and setting not in ("description", "unit"):
            raise InputError(
                f'"{name}" is a setting, so it takes no value. If it is a measurement, rename it.'
            )
        if setting and settings.setdefault(setting, column) != column:
            raise InputError(f'{header.place}: "{setting}" is given twice. Keep one.')
        if setting or (not name and all(map(is_nothing, cells))):
            continue
        if not name:
            raise InputError(f"{header.place}: entry {column + 2} has no name. Give it one, or remove it.")
        is_text = not any(map(is_quantity, cells)) and not all(map(is_nothing, cells))
        is_skipped = is_commented_out(name) or (is_text and not near_misses(name, SETTINGS))
        if is_skipped:
            skipped.append(name)
        else:
            measurements.append(column)
    return [
        replace(
            line,
            cells=[line.cells[column] for column in measurements],
            settings={
                key: line.cells[c]
                for key, c in settings.items()
                if line is not header and not is_nothing(line.cells[c])
            },
        )
        for line in lines
    ], skipped

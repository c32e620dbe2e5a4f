"""Translate the table that conveners keep, sources by measurements, into our format."""

import logging
import re
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from pyhf_gvm.combination.sources import checked_numbers, symmetric_shift
from pyhf_gvm.combination.table_cells import CellReader, LessThan
from pyhf_gvm.errors import InputError, naming, near_misses
from pyhf_gvm.files.grids import Grid, Row, without_empty_columns
from pyhf_gvm.files.numbers import is_nothing, is_number, tidied

_log = logging.getLogger(__name__)

_VALUE_WORDS = {"value", "central", "central value", "measured", "measured value", "result"}
_CORNER_WORDS = {"source", "name", "uncertainty", "systematic", "measurement", "label"}
_SETTINGS = {
    **{word: word for word in ("correlation", "epsilon", "samples", "group")},
    **{word: word for word in ("independent", "statistical", "relative", "description")},
    **dict.fromkeys(("rho", "ρ", "corr"), "correlation"),
    **dict.fromkeys(("ε", "ϵ", "eps", "error on error", "error on the error"), "epsilon"),
    **dict.fromkeys(("comment", "note", "remark"), "description"),
    "category": "group",
}
_NO_VALUES = (
    'no row starts with "value". A table needs a row with the names of the measurements, '
    'a row "value" with their values, and a row for each source, named in its first cell.'
)
_TOTAL = re.compile(r"\b((sub)?total|tot|sum)\b")
# A total printed to two digits, from parts printed to two digits.
_TOTAL_TOLERANCE = 0.1


class _Line(NamedTuple):
    """A row of the table, or a column if the measurements run down the page."""

    place: str
    cells: list[str]


def from_table(grid: Grid, less_than: LessThan) -> dict[str, Any]:
    """The combination in our format. Matrices stay as file or sheet names."""
    reader = CellReader(grid.notation, less_than)
    header, *lines = _lines(grid)
    if (value_line := _only(lines, "value", _VALUE_WORDS)) is None:
        raise InputError(_NO_VALUES)
    settings, columns = _columns(header, value_line)
    measurements: list[dict[str, Any]] = []
    observable_line = _only(lines, "observable", {"observable"})
    for column, name in columns.items():
        with naming(f'{value_line.place}, measurement "{name}"'):
            measurements.append({"name": name, "value": reader.value(value_line.cells[column])})
        if observable_line and observable_line.cells[column]:
            measurements[-1]["observable"] = observable_line.cells[column]
    sources = []
    for line in lines:
        if line is not value_line and line is not observable_line:
            source: dict[str, Any] = {"name": line.cells[0], "shifts": []}
            if not source["name"]:
                raise InputError(f"{line.place} has entries but no name. Name the source, or remove it.")
            for (column, name), measurement in zip(columns.items(), measurements, strict=True):
                with naming(f'{line.place}, source "{source["name"]}", measurement "{name}"'):
                    source["shifts"].append(reader.shift(line.cells[column], measurement["value"]))
            with naming(f'{line.place}, source "{source["name"]}"'):
                sources.append(source | _settings(line, settings, reader))
    return {"measurements": measurements, "sources": _without_totals(sources)}


def _word(cell: str) -> str:
    """A heading without its case, spacing, unit or colon."""
    return " ".join(re.split(r"[(\[:]", tidied(cell))[0].replace("_", " ").replace("-", " ").split())


def _is_one_of(cell: str, words: Any) -> bool:
    return _word(cell) in words or _word(cell).removesuffix("s") in words


def _first(row: Row) -> str:
    return next(cell for cell in row.cells if cell)


def _count(row: Row) -> int:
    return sum(map(bool, row.cells))


def _lines(grid: Grid) -> list[_Line]:
    """The header and what follows it, equally long, without titles and notes."""
    uncommented = [row for row in grid.rows if not re.match(r"#(\s|$)", _first(row))]
    # Text alone is a title, a heading or a note. As a source it would have no effect.
    rows = [row for row in uncommented if _count(row) > 1]
    start, is_transposed = _start(rows)
    for row in uncommented:
        if row.line > rows[start].line:
            _require_split_like(rows[start], row, grid.is_comma_separated)
    lines = _padded(without_empty_columns(rows[start:]))
    if not is_transposed:
        return lines
    columns = zip(*(line.cells for line in lines), strict=True)
    return [_Line(f"column {number}", list(cells)) for number, cells in enumerate(columns, 1)]


def _start(rows: list[Row]) -> tuple[int, bool]:
    """Where the header is, and whether the measurements run down the page."""
    for index, row in enumerate(rows):
        if _is_one_of(_first(row), _VALUE_WORDS) and any(map(is_number, row.cells)):
            return _header_index(rows[:index], row), False
    for index, row in enumerate(rows):
        if any(_is_one_of(cell, _VALUE_WORDS) for cell in row.cells[1:]) and not any(
            map(is_number, row.cells)
        ):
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
    numbered = [column for column, cell in enumerate(values.cells) if is_number(cell)]
    corner = values.cells.index(_first(values))
    candidates = [
        index
        for index, row in enumerate(above)
        if any(row.cells[numbered[0] : numbered[-1] + 1]) and not _is_one_of(_first(row), {"observable"})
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
    return ([i for i in marked if i in worded] or marked[:1] or worded or candidates[:1])[-1]


def _padded(rows: Sequence[Row]) -> list[_Line]:
    """Rows as wide as the header. Only cells that have a default may be left off the end."""
    header = rows[0].cells
    width = max(column for column, cell in enumerate(header) if cell) + 1
    needed = (
        max((c for c in range(width) if header[c] and not _is_one_of(header[c], _SETTINGS)), default=0) + 1
    )
    lines = []
    for line, cells in rows:
        if any(cells[width:]):
            raise InputError(
                f"line {line} has more cells than the header on line {rows[0].line}. Name each column. "
                "If commas both separate cells and mark decimals, save the file with semicolons."
            )
        if len(cells) < needed and not _is_one_of(cells[0], _SETTINGS):
            raise InputError(
                f'line {line}, "{cells[0][:40]}", has {len(cells)} cells, but the header has {needed}. '
                "Give one for each column, 0 or a dash where a source has no effect."
            )
        lines.append(_Line(f"line {line}", (cells + [""] * width)[:width]))
    return lines


def _only(lines: Sequence[_Line], what: str, words: set[str]) -> _Line | None:
    found = [line for line in lines if _is_one_of(line.cells[0], words)]
    if len(found) > 1:
        raise InputError(f"{found[0].place} and {found[1].place} both give the {what}s. Keep one.")
    return found[0] if found else None


def _columns(header: _Line, values: _Line) -> tuple[dict[str, int], dict[int, str]]:
    """Where each setting is, and the measurement in each other column."""
    settings: dict[str, int] = {}
    measurements: dict[int, str] = {}
    for column, (name, value) in enumerate(zip(header.cells, values.cells, strict=True)):
        setting = _SETTINGS.get(_word(name)) or _SETTINGS.get(_word(name).removesuffix("s"))
        if not column:
            continue
        if not name:
            raise InputError(f"{header.place}: entry {column + 1} has no name. Give it one, or remove it.")
        if setting and (is_nothing(value) or setting == "description"):
            if settings.setdefault(setting, column) != column:
                raise InputError(f'{header.place}: "{setting}" is given twice. Keep one.')
        elif setting:
            raise InputError(f'{values.place}: "{name}" is a setting, so it takes no value. Empty that cell.')
        elif is_nothing(value):
            hint = near_misses(name, set(_SETTINGS.values())) or " Give it one, or remove it."
            raise InputError(f'{values.place}: "{name}" has no value, and is not a setting.{hint}')
        else:
            measurements[column] = name
    return settings, measurements


def _settings(line: _Line, settings: dict[str, int], reader: CellReader) -> dict[str, Any]:
    found = {}
    for setting, column in settings.items():
        if not is_nothing(line.cells[column]):
            with naming(setting):
                found[setting] = reader.setting(setting, line.cells[column])
    has_percentages = any("%" in c for i, c in enumerate(line.cells) if i and i not in settings.values())
    if re.search(r"[(\[] ?% ?[)\]]", line.cells[0]) and not has_percentages:
        raise InputError(
            'its name says "%". Put the sign on each relative shift, or take it out of the name.'
        )
    if found.get("relative") and has_percentages:
        raise InputError('percentages are relative already. Empty its "relative" cell.')
    return found


def _without_totals(sources: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """A row that sums others would count them twice."""
    parts = [source for source in sources if not _TOTAL.search(_word(source["name"]))]
    for source in sources:
        if _TOTAL.search(_word(source["name"])):
            if not _sums_a_run(source, parts):
                raise InputError(
                    f'"{source["name"]}" is named like a total, but is not the sum in quadrature of a run of '
                    "other sources. If it is a total, remove it. If it is a source of its own, rename it."
                )
            _log.warning('"%s" is the sum in quadrature of other sources, so it is left out.', source["name"])
    return parts


def _sums_a_run(total: dict[str, Any], parts: list[dict[str, Any]]) -> bool:
    sizes = []
    for source in (total, *parts):
        with naming(f'source "{source["name"]}"'):
            sizes.append(np.abs(checked_numbers([symmetric_shift(s) for s in source["shifts"]], "a shift")))
    squares = np.array(sizes[1:]) ** 2
    runs = (np.sqrt(np.cumsum(squares[start:], axis=0)[1:]) for start in range(len(parts)))
    return any((np.abs(run - sizes[0]) <= _TOTAL_TOLERANCE * sizes[0]).all(axis=1).any() for run in runs)

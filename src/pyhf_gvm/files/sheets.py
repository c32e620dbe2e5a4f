"""Read CSV, text and xlsx files as rows of text cells."""

import csv
import io
import re
import warnings
import zipfile
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from pyhf_gvm.errors import GVMError, InputError, import_extra
from pyhf_gvm.files.numbers import Notation, is_quantity, tidied
from pyhf_gvm.files.reading import FilePath, as_text, read_bytes, require_size

MAX_TABLE_MEGABYTES = 100
MAX_CELLS = 5_000_000
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm")
_WHITESPACE = " "
_LAST_CELL = re.compile(rb'<c r="([A-Z]{1,3})[0-9]+"[^<]*+(?:<(?!c |/row>|row)[^<]*+)*+</row>')


class Row(NamedTuple):
    line: int
    cells: list[str]


@dataclass(frozen=True)
class Sheet:
    """The rows that hold anything, with their cells stripped."""

    rows: list[Row]
    notation: Notation
    is_comma_separated: bool = False


def read_text(path: FilePath) -> str:
    """With one kind of line ending."""
    return io.StringIO(as_text(read_bytes(path, MAX_TABLE_MEGABYTES, "a table")), newline=None).read()


def read_sheet(path: FilePath) -> Sheet:
    """A text file, whatever separates its cells, or the first sheet of a workbook."""
    suffix = Path(path).suffix.lower()
    if suffix in WORKBOOK_SUFFIXES:
        return next(iter(read_sheets(path).values()))
    if suffix in (".xls", ".ods", ".numbers"):
        raise InputError(f"{suffix} files cannot be read. Save the sheet as .xlsx or .csv.")
    text = as_text(read_bytes(path, MAX_TABLE_MEGABYTES, "a table"))
    _require_cells(max(text.count(mark) for mark in ",;\t\n"))
    try:
        separator = _separator(text)
        rows = _filled(_split(text, separator))
    except csv.Error as error:
        raise InputError(f"it is not valid CSV: {error}. Look for a quote that is not closed.") from None
    if not rows:
        raise InputError("it is empty.")
    return Sheet(rows, Notation.of(cell for row in rows for cell in row.cells), separator == ",")


def without_empty_columns(rows: Sequence[Row]) -> list[Row]:
    """Drop the columns that these rows all leave empty."""
    used = sorted({column for row in rows for column, cell in enumerate(row.cells) if cell})
    return [Row(row.line, [row.cells[c] for c in used if c < len(row.cells)]) for row in rows]


def _require_cells(count: int) -> None:
    if count > MAX_CELLS:
        raise InputError(f"it has more than {MAX_CELLS:,} cells, the limit for a table.")


def _filled(rows: Iterable[Row]) -> list[Row]:
    kept, count = [], 0
    for row in rows:
        count += len(row.cells) or 1
        _require_cells(count)
        if any(cells := [cell.strip() for cell in row.cells]):
            kept.append(Row(row.line, cells))
    return kept


def _split(text: str, separator: str) -> Iterator[Row]:
    if separator == _WHITESPACE:
        for line, content in enumerate(io.StringIO(text, newline=None), 1):
            yield Row(line, content.split(maxsplit=MAX_CELLS))
    else:
        reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
        for cells in reader:
            yield Row(reader.line_num, cells)


def _separator(text: str) -> str:
    """The one that leaves the most rows with a number and with no numbers run together."""
    lines = (line for line in io.StringIO(text[:5_000_000], newline=None) if line.strip())
    sample = "\n".join(line[:2000] for line in islice(lines, 100))
    if not (marks := [mark for mark in "\t;," if mark in sample]):
        return _WHITESPACE

    def is_clean(cells: list[str]) -> bool:
        numbers = [is_quantity(cell) for cell in cells]
        rest = (tidied(c) for c, number in zip(cells[1:-1], numbers[1:-1], strict=True) if not number)
        joined = any(re.fullmatch(r"[-+]?[0-9.]+[,;\s][-+0-9.e,;\s]*", cell) for cell in rest)
        return any(numbers[1:]) and not joined

    scores = {
        mark: sum(is_clean(row.cells) for row in _split(sample, mark)) for mark in (*marks, _WHITESPACE)
    }
    # Names hold spaces too, so spaces must win clearly.
    scores[_WHITESPACE] = (scores[_WHITESPACE] + 1) // 2
    best = max(scores, key=lambda mark: scores[mark])
    return best if scores[best] else marks[0]


def read_sheets(path: FilePath) -> dict[str, Sheet]:
    """The visible sheets of a workbook that hold anything, by name and in order."""
    openpyxl = import_extra("openpyxl", "xlsx")
    content = read_bytes(path, MAX_TABLE_MEGABYTES, "a table")
    try:
        archive = zipfile.ZipFile(io.BytesIO(content))
        unpacked = sum(entry.file_size for entry in archive.infolist())
        require_size(unpacked, MAX_TABLE_MEGABYTES, "a table, once unpacked")
        _require_cells(sum(_cells_in(archive.read(name)) for name in archive.namelist() if "sheet" in name))
        with warnings.catch_warnings():
            # They are about styles and data validation, which we do not read.
            warnings.simplefilter("ignore", UserWarning)
            values, formulas = (
                openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=data_only)
                for data_only in (True, False)
            )
            sheets = {
                sheet.title: _filled(_sheet_rows(sheet, formulas[sheet.title]))
                for sheet in values.worksheets
                if sheet.sheet_state == "visible"
            }
    except GVMError:
        raise
    except Exception as error:  # openpyxl passes on whatever its zip and XML readers raise
        raise InputError(f"it is not a readable xlsx workbook ({error}). Save it again as .xlsx.") from None
    if not any(sheets.values()):
        raise InputError("it is empty.")
    return {name: Sheet(rows, Notation()) for name, rows in sheets.items() if rows}


def _cells_in(sheet: bytes) -> int:
    """From a sheet's XML, as openpyxl takes a minute to count that many. A row reaches to its last cell."""
    from openpyxl.utils import column_index_from_string

    last_columns = Counter(row[1] for row in _LAST_CELL.finditer(sheet))
    placed = sum(count * column_index_from_string(name.decode()) for name, count in last_columns.items())
    cells, rows = (sum(sheet.count(tag + end) for end in (b">", b" ", b"/")) for tag in (b"<c", b"<row"))
    return max(placed, cells, rows)


def _sheet_rows(values: Any, formulas: Any) -> Iterator[Row]:
    # Some programs record a wrong size for the sheet, and openpyxl would stop there.
    values.reset_dimensions()
    formulas.reset_dimensions()
    for line, (cells, written) in enumerate(zip(values.iter_rows(), formulas.iter_rows(), strict=True), 1):
        for cell, source in zip(cells, written, strict=True):
            if source.data_type == "f" and cell.value is None and cell.data_type == "n":
                raise InputError(
                    f"cell {source.coordinate} has a formula but no saved result. "
                    "Open the file in a spreadsheet program and save it."
                )
        yield Row(line, [_cell_text(cell) for cell in cells])


def _cell_text(cell: Any) -> str:
    if cell.value is None:
        return ""
    if cell.data_type == "n" and "%" in cell.number_format:
        # A format can also just print a % sign, in quotes or escaped, without scaling the number.
        is_scaled = "%" in re.sub(r'"[^"]*"|\\.', "", cell.number_format)
        return f"{cell.value * (100 if is_scaled else 1):.15g}%"
    return str(cell.value)

"""Read a square matrix from JSON, YAML, CSV, text, xlsx or a HEPData table."""

import math
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np

from pyhf_gvm.arrays import Array
from pyhf_gvm.errors import InputError, naming
from pyhf_gvm.files.documents import DOCUMENT_SUFFIXES, read_document
from pyhf_gvm.files.hepdata import Entry, hepdata_csv_entries, hepdata_entries, is_hepdata_table
from pyhf_gvm.files.labels import LabelledMatrix, Labels, folded, numeric_order, positions, share_a_label
from pyhf_gvm.files.numbers import Notation, is_nothing, is_number
from pyhf_gvm.files.reading import FilePath, display_name
from pyhf_gvm.files.sheets import Row, Sheet, read_sheet, without_empty_columns
from pyhf_gvm.linalg.factorisation import mirrored

_MATRIX_KEYS = ("covariance", "correlation", "matrix")


def read_matrix(path: FilePath, labels: Labels = None) -> Array:
    """The matrix in a file, in the order of `labels` if the file names its rows."""
    with naming(display_name(path)):
        return read_labelled_matrix(path, labels).ordered(labels)


def read_labelled_matrix(path: FilePath, expected: Labels = None) -> LabelledMatrix:
    """The matrix in a file, with an empty triangle mirrored. It is not checked for symmetry.

    `expected` only helps to tell labels that are numbers from entries.
    """
    with naming(display_name(path)):
        if path == "-" or Path(path).suffix.lower() in DOCUMENT_SUFFIXES:
            return _from_document(read_document(path))
        return matrix_in_sheet(read_sheet(path), expected)


def square_matrix(rows: Sequence[Sequence[float] | Array]) -> Array:
    """Full rows, or one triangle with its diagonal, as a full matrix. NaN marks an empty cell."""
    size = len(rows)
    lengths = [len(row) for row in rows]
    is_upper = lengths == list(range(size, 0, -1))
    if not (is_upper or lengths == list(range(1, size + 1)) or set(lengths) == {size}) or not size:
        odd = next((number for number, length in enumerate(lengths, 1) if length != size), 0)
        detail = f", but row {odd} has {lengths[odd - 1]} entries" if odd else ""
        raise InputError(
            f"the matrix has {size} rows{detail}. Give a square matrix, or one triangle with its diagonal."
        )
    matrix = np.full((size, size), np.nan)
    for index, row in enumerate(rows):
        start = index if is_upper else 0
        matrix[index, start : start + len(row)] = row
    return _completed(matrix)


def _completed(matrix: Array) -> Array:
    matrix = np.where(np.isnan(matrix), matrix.T, matrix)
    if (lost := np.isnan(np.diag(matrix)) & np.nan_to_num(matrix).any(axis=1)).any():
        raise InputError(f"row {lost.argmax() + 1} of the matrix has no diagonal entry. Fill it in.")
    return mirrored(np.nan_to_num(matrix))


def _from_document(document: Any) -> LabelledMatrix:
    if is_hepdata_table(document):
        return _from_entries(hepdata_entries(document), Notation())
    labels = None
    if isinstance(document, dict):
        keys = [key for key in _MATRIX_KEYS if key in document]
        if len(keys) != 1:
            raise InputError('it needs exactly one of the keys "covariance", "correlation" and "matrix".')
        document, labels = document[keys[0]], document.get("labels", document.get("bins"))
    if not isinstance(document, list) or not all(isinstance(row, list) for row in document):
        raise InputError("it holds no matrix. Give a list of rows, each a list of numbers.")
    for number, row in enumerate(document, 1):
        if odd := [cell for cell in row if type(cell) not in (int, float)]:
            raise InputError(f"row {number} of the matrix holds {str(odd[0])[:40]!r}, which is not a number.")
    matrix = square_matrix(document)
    if labels is not None and (not isinstance(labels, list) or len(labels) != len(matrix)):
        raise InputError(f"its labels must be a list of {len(matrix)}, one for each row.")
    return LabelledMatrix(matrix, [str(label) for label in labels] if labels else None)


def _from_entries(entries: list[Entry], notation: Notation) -> LabelledMatrix:
    """From one line for each pair of labels."""
    labels = list(dict.fromkeys([row for row, _, _ in entries] + [column for _, column, _ in entries]))
    labels = [labels[index] for index in numeric_order(labels) or range(len(labels))]
    size = len(labels)
    count = len({(row, column) for row, column, _ in entries})
    if not size or count < size * (size + 1) // 2:
        raise InputError(
            f"it has {count} entries over {size} labels, too few for a square matrix or its triangle. "
            "Rows and columns must have the same labels."
        )
    position = {label: index for index, label in enumerate(labels)}
    matrix = np.full((size, size), np.nan)
    for row, column, cell in entries:
        with naming(f"the entry at ({row}, {column})"):
            earlier = matrix[position[row], position[column]]
            value = math.nan if is_nothing(cell) else notation.number(cell)
            if not math.isnan(earlier) and value != earlier:
                raise InputError(
                    f"it is given twice, as {earlier} and as {cell}. Each bin needs a label of its own."
                )
            matrix[position[row], position[column]] = value
    return LabelledMatrix(_completed(matrix), labels)


def matrix_in_sheet(grid: Sheet, expected: Labels = None) -> LabelledMatrix:
    """The matrix among a sheet's rows. It may have titles above it, labels, and notes below."""
    if downloaded := hepdata_csv_entries(grid.rows):
        return _from_entries(downloaded, grid.notation)
    heading, body = _heading_and_body([row for row in grid.rows if not _is_comment(row)])
    body = without_empty_columns(body)
    width = max(len(row.cells) for row in body)
    if width % 2 and width > 1 and all(len(row.cells) == width for row in body):
        firsts = {tuple(row.cells[: width // 2]) for row in body}
        if len(body) > width and len(body) >= len(firsts) * (len(firsts) + 1) // 2:
            half = width // 2
            entries = [(" ".join(c[:half]), " ".join(c[half:-1]), c[-1]) for _, c in body]
            return _from_entries(entries, grid.notation)
    if _opens_with_numeric_labels(body, expected):
        heading = [cell for cell in body[0].cells if cell]
        body = body[1:]
    row_labels: Labels = [row.cells[0] for row in body]
    if _has_row_labels(body, heading, expected):
        body = [Row(line, cells[1:]) for line, cells in body]
    else:
        row_labels = None
    # A row of another length is a title. One more cell than columns is the corner.
    fits = len(heading) == len(body) or (row_labels and len(heading) == len(body) + 1)
    column_labels = heading[-len(body) :] if fits else None
    rows = [_numbers(row, grid.notation) for row in body]
    if row_labels and column_labels and share_a_label(row_labels, column_labels):
        order = positions(row_labels, column_labels)
        if order != sorted(order):
            if any(len(row) != len(rows) for row in rows):
                raise InputError("its rows and columns are in different orders. Give every row in full.")
            rows = [[row[column] for column in order] for row in rows]
    return LabelledMatrix(square_matrix(rows), row_labels or column_labels)


def _is_comment(row: Row) -> bool:
    return row.cells[0].startswith("#")


def _is_numeric(row: Row) -> bool:
    filled = [cell for cell in row.cells[-200:] if cell] or [cell for cell in row.cells if cell]
    numbers = [is_number(cell) or is_nothing(cell) for cell in filled]
    return 2 * sum(numbers) >= len(filled) or (len(filled) == 3 and numbers[-1])


def _heading_and_body(rows: list[Row]) -> tuple[list[str], list[Row]]:
    """The longest run of numeric rows, and the cells of the row above it."""
    runs = [list(run) for numeric, run in groupby(rows, _is_numeric) if numeric]
    if not runs:
        raise InputError("it holds no rows of numbers.")
    body = max(reversed(runs), key=len)
    if other := next((run for run in runs if run is not body and len(run) > 1), None):
        first, second = sorted((other[0].line, body[0].line))
        raise InputError(f"one block of numbers starts on line {first} and another on {second}. Keep one.")
    # A title such as "Run 2" looks like a labelled row, but the rows below it have no labels.
    while len(body) > 2 and _is_text(body[0].cells[0]) and not any(_is_text(r.cells[0]) for r in body[1:]):
        if len(body[0].cells) == len(body) and all(body[0].cells):
            break
        body = body[1:]
    above = [row for row in rows if row.line < body[0].line]
    return [cell for cell in above[-1].cells if cell] if above else [], body


def _is_text(cell: str) -> bool:
    return not (is_number(cell) or is_nothing(cell))


def _could_be_labels(cells: Sequence[str], expected: Labels) -> bool:
    return _counts_up(cells) or sorted(map(folded, cells)) == sorted(map(folded, expected or ()))


def _counts_up(cells: Sequence[str]) -> bool:
    return any(list(cells) == [str(start + i) for i in range(len(cells))] for start in (0, 1))


def _opens_with_numeric_labels(body: list[Row], expected: Labels) -> bool:
    size = len(body) - 1
    labels = [cell for cell in body[0].cells if cell][-size:] if size else []
    if not size or len(labels) != size or any(map(_is_text, labels)):
        return False
    corner = body[0].cells[:-size]
    if corner and is_number(corner[0]):
        return False
    firsts = [row.cells[0] for row in body[1:]]
    if sorted(firsts) != sorted(labels):
        return _could_be_labels(labels, expected) and not (corner and corner[0] and _is_text(firsts[0]))
    # Any symmetric matrix repeats its first row in its first column, so that alone is not enough.
    is_rising = numeric_order(labels) == list(range(size))
    return is_rising or all(map(str.isdecimal, labels)) or _could_be_labels(labels, expected)


def _has_row_labels(body: list[Row], heading: list[str], expected: Labels) -> bool:
    firsts = [row.cells[0] for row in body]
    if all(map(_is_text, firsts)):
        return True
    has_spare_column = max(len(row.cells) for row in body) == len(body) + 1
    repeats_heading = sorted(firsts) == sorted(heading[-len(body) :])
    return has_spare_column and (
        any(map(_is_text, firsts)) or repeats_heading or _could_be_labels(firsts, expected)
    )


def _numbers(row: Row, notation: Notation) -> list[float]:
    if notation.decimal_marks == "." and "_" not in "".join(row.cells):
        try:
            plain = list(map(float, row.cells))
            if all(map(math.isfinite, plain)):
                return plain
        except ValueError:
            pass
    with naming(f"line {row.line}"):
        return [math.nan if is_nothing(cell) else notation.number(cell) for cell in row.cells]

"""The entries of a matrix in a HEPData table: its JSON, YAML or CSV download, or its submission."""

from collections.abc import Sequence
from typing import Any

from pyhf_gvm.errors import InputError
from pyhf_gvm.files.numbers import is_number
from pyhf_gvm.files.sheets import Row, without_empty_columns

Entry = tuple[str, str, str]
"""A row label, a column label and the value as written."""


def is_hepdata_table(document: Any) -> bool:
    if not isinstance(document, dict):
        return False
    rows = document.get("values")
    return "dependent_variables" in document or (
        isinstance(rows, list) and any(isinstance(row, dict) and "x" in row for row in rows)
    )


def hepdata_entries(table: dict[str, Any]) -> list[Entry]:
    """One entry for each row of the table."""
    try:
        if "dependent_variables" in table:
            axes = [variable["values"] for variable in table["independent_variables"]]
            quantities = [variable["values"] for variable in table["dependent_variables"]]
        else:
            axes = list(zip(*(row["x"] for row in table["values"]), strict=True))
            quantities = list(zip(*(row["y"] for row in table["values"]), strict=True))
        if (len(axes), len(quantities)) == (2, 1):
            rows = zip(*axes, *quantities, strict=True)
            return [(_label(row), _label(column), str(cell["value"])) for row, column, cell in rows]
    except KeyError, TypeError, ValueError:
        raise InputError("this HEPData table has missing or unequal columns. Download it again.") from None
    raise InputError(
        f"this HEPData table has {len(axes)} independent and {len(quantities)} dependent variables, "
        "but a matrix has 2 and 1. Choose the record's covariance or correlation table."
    )


def hepdata_csv_entries(rows: Sequence[Row]) -> list[Entry] | None:
    """One entry for each row of a CSV download; None if these rows are something else."""
    uncommented = [row for row in rows if not row.cells[0].startswith("#") and sum(map(bool, row.cells)) > 1]
    table = [row.cells for row in without_empty_columns(uncommented)]
    if len(table) < 2 or any(len(cells) != len(table[0]) for cells in table) or is_number(table[0][-1]):
        return None
    header, *body = table
    axes = _axis_columns(header[:-1])
    if len(axes) != 2 or header[-1].endswith("HIGH"):
        return None
    entries = [(" to ".join(cells[axes[0]]), " to ".join(cells[axes[1]]), cells[-1]) for cells in body]
    # Three plain columns could also be a 3 × 3 matrix under its labels.
    is_marked = len(header) > 3 or any(row.cells[0].startswith("#:") for row in rows)
    return entries if is_marked and {e[0] for e in entries} == {e[1] for e in entries} else None


def _axis_columns(headings: Sequence[str]) -> list[slice]:
    """The columns that label each variable's bins: "X LOW" and "X HIGH" if it has them, else "X"."""
    axes = []
    for column, heading in enumerate(headings):
        if heading.endswith("LOW"):
            axes.append(slice(column, column + 2))
        elif (
            not heading.endswith("HIGH") and f"{heading} LOW".strip() not in headings[column + 1 : column + 2]
        ):
            axes.append(slice(column, column + 1))
    return axes


def _label(point: dict[str, Any]) -> str:
    return f"{point['low']} to {point['high']}" if "low" in point else str(point["value"])

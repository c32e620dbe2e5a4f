"""The entries of a matrix in a HEPData table: its JSON download, or its YAML download or submission."""

from typing import Any

from pyhf_gvm.errors import InputError

Entry = tuple[str, str, str]
"""A row label, a column label and the value as written."""


def is_hepdata_table(document: Any) -> bool:
    return isinstance(document, dict) and (
        "dependent_variables" in document or {"headers", "values"} <= document.keys()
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
    except (KeyError, TypeError, ValueError):
        raise InputError("this HEPData table has missing or unequal columns. Download it again.") from None
    raise InputError(
        f"this HEPData table has {len(axes)} independent and {len(quantities)} dependent variables, "
        "but a matrix has 2 and 1. Choose the record's covariance or correlation table."
    )


def _label(point: dict[str, Any]) -> str:
    return f"{point['low']} to {point['high']}" if "low" in point else str(point["value"])

"""The measurements in a HEPData table: its YAML, or its JSON or CSV download."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

from pyhf_gvm.errors import InputError, naming
from pyhf_gvm.files.numbers import Notation, is_nothing, is_number
from pyhf_gvm.files.sheets import Row, Sheet, without_empty_columns

Place = float | str | tuple[float, float]
"""On one axis: a value, a name, or the edges of a bin."""
Change = float | str
"""A number, or a percentage such as "1.9%"."""


class Point(NamedTuple):
    places: tuple[Place, ...]
    value: float
    errors: dict[str, tuple[Change, Change]]
    """By label: the signed changes up and down."""


class Column(NamedTuple):
    name: str
    unit: str | None
    qualifiers: tuple[str, ...]
    axes: tuple[str, ...]
    points: list[Point]
    """Without those that have no value."""


def columns_in_document(table: dict[str, Any]) -> list[Column]:
    try:
        return _of_yaml(table) if "dependent_variables" in table else _of_json(table)
    except InputError:
        raise
    except KeyError as error:
        raise InputError(f"an entry of this HEPData table lacks {error}. Download it again.") from None
    except TypeError, ValueError, AttributeError, IndexError:
        raise InputError("this HEPData table has missing or unequal columns. Download it again.") from None


def _of_yaml(table: dict[str, Any]) -> list[Column]:
    def titled(header: dict[str, Any]) -> str:
        return str(header["name"]) + (f" [{header['units']}]" if header.get("units") else "")

    axes = table.get("independent_variables") or []
    places = list(zip(*(axis["values"] for axis in axes), strict=True))
    return [
        _column(
            titled(each["header"]),
            [qualifier["value"] for qualifier in each.get("qualifiers") or ()],
            [titled(axis["header"]) for axis in axes],
            zip(places or [()] * len(each["values"]), each["values"], strict=True),
            Notation(),
        )
        for each in table["dependent_variables"]
    ]


def _of_json(table: dict[str, Any]) -> list[Column]:
    """The download merges equal neighbouring headers and qualifiers into one, with a colspan."""
    rows = table["values"]
    axes, count = len(rows[0]["x"]), len(rows[0]["y"])

    def spread(entries: Iterable[dict[str, Any]], key: str) -> list[str]:
        return [str(each[key]) for each in entries for _ in range(min(int(each.get("colspan", 1)), count))]

    numbered = [*(f"x{i + 1}" for i in range(axes)), *(f"y{i + 1}" for i in range(count))]
    titles = spread(table["headers"], "name") if "headers" in table else numbered
    qualifiers = [spread(entries, "value") for entries in (table.get("qualifiers") or {}).values()]
    return [
        _column(
            titles[axes + number],
            [values[number] for values in qualifiers if len(values) == count],
            titles[:axes],
            zip((row["x"] for row in rows), cells, strict=True),
            Notation(),
        )
        for number, cells in enumerate(zip(*(row["y"] for row in rows), strict=True))
    ]


def is_hepdata_sheet(sheet: Sheet) -> bool:
    return any(map(_is_comment, sheet.rows[:2]))


def _is_comment(row: Row) -> bool:
    return next(filter(None, row.cells)).startswith("#:")


def columns_in_sheet(sheet: Sheet) -> list[Column]:
    """The download has a block for each column: its qualifiers, a header, and a row for each bin."""
    rows = sheet.rows
    starts = [index for index, pair in enumerate(pairwise(rows)) if _is_header(*pair)]
    columns = []
    for start, end in pairwise([*starts, len(rows)]):
        header, *body = without_empty_columns([row for row in rows[start:end] if not _is_comment(row)])
        qualifiers = _qualifiers(rows[:start])
        with naming(f"the header on line {header.line}"):
            columns.append(_of_block(header.cells, body, qualifiers, sheet.notation))
    return columns


def _qualifiers(above: Sequence[Row]) -> list[str]:
    """The last cell of each comment just above a header, up to one like "#: name: value"."""
    values: list[str] = []
    for row in reversed(above):
        if not _is_comment(row) or ": " in row.cells[0][3:]:
            break
        values.insert(0, [cell for cell in row.cells if cell][-1])
    return values


def _is_header(row: Row, below: Row) -> bool:
    filled = list(filter(None, row.cells))
    is_words = len(filled) > 1 and not any(is_number(cell) or is_nothing(cell) for cell in filled)
    return (
        is_words
        and not (_is_comment(row) or _is_comment(below))
        and any(is_number(c) or c == "-" for c in below.cells)
    )


def _of_block(header: list[str], body: list[Row], qualifiers: list[str], notation: Notation) -> Column:
    first = len(header)
    while first > 2 and header[first - 2].endswith("+") and header[first - 1] == header[first - 2][:-1] + "-":
        first -= 2
    is_out_of_place = any(re.search(r" [-+]$", title) for title in header[:first])
    if is_out_of_place or header[first - 1].upper().endswith((" LOW", " HIGH")):
        raise InputError(
            'it must have the bins, one value, and then only pairs such as "stat +" and "stat -".'
        )
    axes: dict[str, dict[str, int]] = {}
    for place, title in enumerate(header[: first - 1]):
        name, side = re.fullmatch(r"(?is)(.*?) ?(\bLOW|\bHIGH|)", title).groups()  # type: ignore[union-attr]
        axes.setdefault(name, {})[side.lower() or "value"] = place
    entries = []
    for line, cells in body:
        if len(cells) != len(header):
            raise InputError(f"line {line} has {len(cells)} cells, but its header has {len(header)}.")
        errors = [
            {
                "label": header[place][:-1].strip(),
                "asymerror": {"plus": cells[place], "minus": cells[place + 1]},
            }
            for place in range(first, len(header), 2)
        ]
        places = [{key: cells[place] for key, place in axis.items()} for axis in axes.values()]
        entries.append((places, {"value": cells[first - 1], "errors": errors}))
    return _column(header[first - 1], qualifiers, list(axes), entries, notation)


def _column(
    title: str, qualifiers: Iterable[Any], axes: Sequence[str], entries: Iterable[Any], notation: Notation
) -> Column:
    """`entries` pairs each row's places with its cell, both as the YAML has them."""
    points = []
    for row, (places, cell) in enumerate(entries, 1):
        with naming(f'column "{title}", row {row}'):
            if not is_nothing(str(cell["value"])):
                if "%" in str(cell["value"]):
                    raise InputError("the value has a percent sign, which leaves its errors' unit open.")
                value = notation.number(str(cell["value"]))
                errors = _errors(cell.get("errors") or (), notation)
                points.append(Point(tuple(_place(each, notation) for each in places), value, errors))
    name, unit = re.fullmatch(r"(?s)(.*?)(?: \[([^\[\]]+)\])?", title).groups()  # type: ignore[union-attr]
    return Column(name, unit, tuple(map(str, qualifiers)), tuple(axes), points)


def _place(entry: dict[str, Any], notation: Notation) -> Place:
    def read(cell: Any) -> Any:
        text = str(cell).strip()
        if re.fullmatch(r"[-+]?\.?inf(inity)?", text.lower()):
            return -math.inf if text.startswith("-") else math.inf
        return notation.number(text) if is_number(text) else text

    if "low" in entry and "high" in entry:
        low, high = read(entry["low"]), read(entry["high"])
        if isinstance(low, float) and isinstance(high, float):
            return low if low == high else (low, high)
    if "value" not in entry:
        raise InputError("its bin has no value and no edges.")
    return read(entry["value"])


def _errors(written: Sequence[dict[str, Any]], notation: Notation) -> dict[str, tuple[Change, Change]]:
    def change(cell: Any, sign: int = 1) -> Change:
        text = str("" if cell is None else cell)
        number = 0.0 if is_nothing(text) else sign * notation.number(text)
        return f"{100 * number:.15g}%" if "%" in text and number else number

    labels = [str(each.get("label") or "error").strip() for each in written]
    counts = Counter(labels)
    seen: Counter[str] = Counter()
    errors = {}
    for label, each in zip(labels, written, strict=True):
        # As HEPData's own CSV numbers them.
        seen[label] += 1
        name = f"{label}_{seen[label]}" if counts[label] > 1 else label
        with naming(f'error "{name}"'):
            if "asymerror" in each:
                errors[name] = change(each["asymerror"]["plus"]), change(each["asymerror"]["minus"])
            else:
                errors[name] = change(each["symerror"]), change(each["symerror"], -1)
    return errors

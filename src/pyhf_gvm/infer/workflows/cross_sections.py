"""The cross section of each signal of a grid, from the table in a settings file."""

from collections.abc import Mapping, Sequence

import numpy as np

from pyhf_gvm.errors import InputError
from pyhf_gvm.spec.parameters import Json
from pyhf_gvm.spec.validation import require_known

_NUMBERS = ("value", "uncertainty")


def cross_section(table: Sequence[Json], place: Mapping[str, float | str]) -> tuple[float, float]:
    """The value and its relative uncertainty. Along a single coordinate, the logarithm is interpolated."""
    coordinates = [key for key in table[0] if key not in _NUMBERS]
    require_known("coordinate", coordinates, place)
    if any(row.keys() - set(_NUMBERS) != set(coordinates) for row in table):
        raise InputError(f"every point must have the coordinates of the first: {', '.join(coordinates)}.")
    known = {
        tuple(row[key] for key in coordinates): (row["value"], row.get("uncertainty", 0) / row["value"])
        for row in table
    }
    if len(known) < len(table):
        raise InputError("two points have the same coordinates. Keep one.")
    if any(relative >= 1 for _, relative in known.values()):
        raise InputError(
            "an uncertainty is as large as its value. Give both in the same unit, not in percent."
        )
    if (wanted := tuple(place[key] for key in coordinates)) in known:
        return known[wanted]
    is_line = len(wanted) == 1 and not any(isinstance(each, str) for (each,) in (wanted, *known))
    if not (is_line and min(known) < wanted < max(known)):
        where = ", ".join(f"{key} = {place[key]}" for key in coordinates)
        raise InputError(f"there is none for {where}. Add that point.")
    positions, values, relative = np.array([(*key, *known[key]) for key in sorted(known)]).T
    position = float(wanted[0])
    value = np.exp(np.interp(position, positions, np.log(values)))
    return float(value), float(np.interp(position, positions, relative))

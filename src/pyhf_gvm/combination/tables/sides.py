"""Join the upper and the lower side of an error, given in two rows or columns, into one source."""

import re
from dataclasses import replace

import numpy as np

from pyhf_gvm.arrays import Array
from pyhf_gvm.combination.tables.cell_meaning import Shift
from pyhf_gvm.combination.tables.error_lines import ErrorLine
from pyhf_gvm.combination.tables.headings import ANY_ERROR, TOTAL, Heading
from pyhf_gvm.files.numbers import is_nothing, tidied

_SURE_MARKS = [(r"\+|plus|pos", r"-|minus|neg"), (r"up|↑", r"down|dn|dw|↓")]
_MARKS = [*_SURE_MARKS, (r"upper|high|hi|max|up", r"lower|low|lo|min"), (r"[puh]$", r"[mndl]$")]
"""Of the upper and of the lower side. The later ones also occur in the names of two sources: "high pT"."""
_HOW_TO_PAIR = 'Head the two sides of one error as in "syst up" and "syst down", and two errors otherwise.'


def joined_pairs(lines: list[ErrorLine], values: Array, notes: list[str]) -> list[ErrorLine]:
    """With one asymmetric source in place of each two lines whose headings differ only in such a mark."""
    lower_sides = {key: line for line in lines for key in _stems(line, side=1)}
    joined: dict[ErrorLine, ErrorLine | None] = {}
    for upper in lines:
        for key, name in _stems(upper, side=0).items():
            lower, shared = lower_sides.get(key, upper), Heading.of(name or "error")
            if lower is upper or joined.keys() & {upper, lower}:
                continue
            marks, _, after = key
            if shared.has(ANY_ERROR | TOTAL) or (marks in _SURE_MARKS and after in ("", "variation")):
                joined |= {upper: _joined(upper, lower, shared, values), lower: None}
                notes.append(
                    f'"{upper.name}" and "{lower.name}" are the two sides of one source, "{shared.name}".'
                )
            elif marks in _SURE_MARKS or (marks != _MARKS[-1] and not after):
                raise upper.refusal(f'it and "{lower.name}" could be one error or two. {_HOW_TO_PAIR}')
    for line in lines:
        if line not in joined and re.fullmatch(
            r"\+|-|plus|minus|up|down|upper|lower", " ".join(line.heading.beyond(ANY_ERROR))
        ):
            raise line.refusal(f"it is one side of an error, and no heading matches it. {_HOW_TO_PAIR}")
    return [kept for line in lines if (kept := joined.get(line, line))]


def _stems(line: ErrorLine, side: int) -> dict[tuple[tuple[str, str], str, str], str]:
    """For each way to take a mark out of the heading: the marks and what stands around, and the name left."""
    label, stems = re.sub("[−–₋⁻]", "-", re.sub("[₊⁺]", "+", line.heading.label)), {}
    for marks in _MARKS:
        for found in re.finditer(marks[side], label, re.IGNORECASE):
            before, after = label[: found.start()], re.sub(r"^ ?1 ?(σ|sigma)", "", label[found.end() :])
            name = " ".join(re.sub(r"\(\s*\)|\[\s*\]|\^?\{\s*\}", "", before + after).split()).strip(
                " _-^.,:/"
            )
            before, after = (re.sub(r"[\W_]", "", each.lower()) for each in (before, after))
            stems[marks, before, after] = name
    return stems


def _joined(upper: ErrorLine, lower: ErrorLine, heading: Heading, values: Array) -> ErrorLine:
    ups, downs = (
        np.array([np.nan if isinstance(s, dict) else s for s in each.shifts]) for each in (upper, lower)
    )
    is_half_empty = any(
        is_nothing(a) != is_nothing(b) and not (a and b)
        for a, b in zip(upper.cells, lower.cells, strict=True)
    )
    clashes = [
        key
        for key, given in upper.settings.items()
        if lower.settings.get(key, given) != given and key != "description"
    ]
    for is_wrong, way_out in (
        (
            np.isnan(ups + downs).any() or is_half_empty,
            "Give each one number, and 0 if the error is one-sided.",
        ),
        (clashes, f"Give them the same {' and '.join(clashes)}."),
        (
            ((downs <= values) & (values <= ups)).all(),
            "They look like the ends of an interval: give the distances from the value, at 1σ.",
        ),
    ):
        if is_wrong:
            raise upper.refusal(f'it and "{lower.name}" are the sides of one error. {way_out}')
    # With no sign written anywhere, these are the sizes of the two sides.
    has_signs = any(
        tidied(cell).startswith(("+", "-")) and size for cell, size in zip(lower.cells, downs, strict=True)
    )
    downs = downs if has_signs or (ups < 0).any() else -downs
    shifts: list[Shift] = [
        {"up": up, "down": down + 0.0} for up, down in zip(ups.tolist(), downs.tolist(), strict=True)
    ]
    return replace(
        upper,
        heading=replace(heading, unit=upper.heading.unit),
        cells=[f"{up}/{down}" for up, down in zip(upper.cells, lower.cells, strict=True)],
        shifts=shifts,
        settings=lower.settings | upper.settings,
        is_share=[up or down for up, down in zip(upper.is_share, lower.is_share, strict=True)],
    )

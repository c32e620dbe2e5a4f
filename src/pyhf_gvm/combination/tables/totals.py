"""Leave out the rows or columns that sum or repeat others, so that nothing counts twice."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice, takewhile

import numpy as np

from pyhf_gvm.arrays import Array
from pyhf_gvm.combination.tables.error_lines import ErrorLine, in_quadrature
from pyhf_gvm.combination.tables.headings import ANY_ERROR, ERROR, STATISTICAL, SYSTEMATIC, TOTAL, Heading
from pyhf_gvm.errors import InputError, some_of

Lines = list[ErrorLine]

_TOLERANCE = 0.1
"""A total printed to two digits, from parts printed to two digits, with the smallest perhaps not listed."""
_LONGEST_RUN = 60
_TELLING = 3
"""With so many measurements, a source hardly matches the sum of its neighbours to every digit by chance."""
_WAYS_OUT = 'If it includes them, put "# " before its heading or before theirs. If not, add "separate" to it.'
_AVERAGE = TOTAL | {
    "average",
    "avg",
    "mean",
    "combination",
    "comb",
    "blue",
    "weighted",
    "world",
    "our",
    "pdg",
}


def without_totals(lines: Lines, notes: list[str]) -> Lines:
    """The sources that are left. A total whose parts are not listed is a source itself."""
    kept = list(lines)
    has_split = any(line.heading.has(STATISTICAL | SYSTEMATIC) for line in lines)
    # Smaller ones first, as they may be among the parts of larger ones.
    for line in sorted(lines, key=lambda line: line.sizes.sum()):
        if line.heading.has({"separate"}) or not line.sizes.any():
            continue
        # Where nothing is headed "stat" or "syst", a bare "error" is how people head the statistical one.
        is_grand = _is_grand(line) and (has_split or line.heading.has(TOTAL))
        is_total = is_grand or line.heading.has({"total", "tot", "subtotal"})
        parts = next((each for each in _sums(line, kept, is_total) if _adds_up(line, each, is_total)), None)
        if parts and not (is_total or line.heading.has(ANY_ERROR)):
            raise line.refusal(f"its numbers are about the sum in quadrature of {_names(parts)}. {_WAYS_OUT}")
        if not parts and (twice := next((each for each in kept if _overlaps(line, each)), None)):
            raise line.refusal(f'by its heading, it includes "{twice.name}". {_WAYS_OUT}')
        if parts or is_total:
            place = kept.index(line)
            kept[place : place + 1] = (
                _beyond(line, parts, notes) if parts else [_as_source(line, kept, is_grand, notes)]
            )
    return kept


def _is_grand(line: ErrorLine) -> bool:
    """As "total", "error" and "stat+syst" are, but not "total syst"."""
    is_both = line.heading.has(STATISTICAL) and line.heading.has(SYSTEMATIC)
    return line.heading.is_only(TOTAL | (ANY_ERROR if is_both else ERROR) | {"+", "⊕"})


def _overlaps(line: ErrorLine, other: ErrorLine) -> bool:
    """As "stat error" does with "stat", and "syst incl. lumi" with "lumi"."""
    subject, includes = other.heading.subject, line.heading.has({"incl", "including"})
    is_named = subject == line.heading.subject or (includes and subject and subject < line.heading.subject)
    return bool(is_named and other.name != line.name and (other.sizes * line.sizes).any())


def _names(lines: Lines) -> str:
    return some_of([f'"{line.name}"' for line in lines])


def _sums(line: ErrorLine, lines: Lines, is_total: bool) -> Iterator[Lines]:
    """The sets of lines that this one may be the sum of."""
    place = lines.index(line)
    others = lines[:place] + lines[place + 1 :]
    if is_total and len(others) > 1:
        yield others
        yield [each for each in others if not each.heading.is_only(STATISTICAL | ERROR | TOTAL)] or others
    # As "stat [%]" and "stat [MeV]" do.
    if line.heading.has(ANY_ERROR):
        yield from ([each] for each in others if each.heading.subject == line.heading.subject)
    after = (others[place:end] for end in range(place + 2, len(others) + 1))
    before = (others[start:place] for start in range(place - 2, -1, -1))
    largest = (1 + _TOLERANCE) * line.sizes + line.rounding
    for runs in (after, before):
        yield from takewhile(lambda run: (in_quadrature(run) <= largest).all(), islice(runs, _LONGEST_RUN))


def _adds_up(line: ErrorLine, parts: Lines, is_total: bool) -> bool:
    """A total needs to agree only roughly. Any other line must agree to every digit."""
    summed = in_quadrature(parts)
    rounding = 1.001 * line.rounding + np.max([part.rounding * (part.sizes > 0) for part in parts], axis=0)
    allowed = np.maximum(rounding, _TOLERANCE * line.sizes) if is_total and parts[1:] else rounding
    # A total may stand alone for a measurement whose parts are not known.
    agrees = (np.abs(summed - line.sizes) <= allowed)[(line.sizes > 0) & ((summed > 0) | (not is_total))]
    is_telling = line.sizes - np.max([part.sizes for part in parts], axis=0) > 2 * rounding
    needed = 0 if is_total or len(parts) == 1 else 1 if line.heading.is_only(SYSTEMATIC | ERROR) else _TELLING
    return bool(len(agrees) and agrees.all()) and len(set(line.sizes[is_telling])) >= needed


def _beyond(total: ErrorLine, parts: Lines, notes: list[str]) -> Lines:
    """What is left of a sum: its entries for the measurements that have no parts."""
    is_alone = (in_quadrature(parts) == 0) & (total.sizes > 0)
    where = "for each measurement that has those" if is_alone.any() else "with any settings"
    notes.append(f'"{total.name}" is the sum in quadrature of {_names(parts)}, so it is left out, {where}.')
    logging.getLogger(__name__).warning("%s", notes[-1])
    shifts = [shift if alone else 0.0 for shift, alone in zip(total.shifts, is_alone, strict=True)]
    return [replace(total, shifts=shifts)] if is_alone.any() else []


def _as_source(total: ErrorLine, lines: Lines, is_grand: bool, notes: list[str]) -> ErrorLine:
    """A total that is no sum: itself, if it can hold no other line, or what it adds to "stat"."""
    inside = [each for each in lines if each is not total and (each.sizes * total.sizes).any()]
    if not is_grand or total.heading.is_only(ERROR):
        inside = [each for each in inside if (each.sizes <= total.sizes + total.rounding).mean() > 0.5]
    if not is_grand:
        inside = [
            each for each in inside if not (each.heading.has(STATISTICAL | SYSTEMATIC | TOTAL | {"separate"}))
        ]
    if not inside or (total.heading.has(STATISTICAL) and not is_grand):
        return total
    rest = total.sizes**2 - in_quadrature(inside) ** 2
    is_plain = total.heading.has(TOTAL) and not any(
        map(total.settings.get, ("correlation", "epsilon", "samples"))
    )
    if is_plain and rest.min() >= 0 and all(each.heading.is_only(STATISTICAL | ERROR) for each in inside):
        name = f"rest of {total.heading.label}"
        notes.append(f'"{total.name}" less {_names(inside)}, in quadrature, is the source "{name}".')
        return replace(total, heading=Heading.of(name), shifts=np.sqrt(rest).tolist())
    worst = np.abs(rest).argmax()
    raise total.refusal(
        f"it is named like a total, but is not the sum in quadrature of {_names(inside)}: entry "
        f"{worst + 1} is {total.sizes[worst]:.3g}, and they give {in_quadrature(inside)[worst]:.3g}. "
        + _WAYS_OUT
    )


def require_no_average(names: Sequence[str], values: Array, errors: Array) -> None:
    """Refuse a measurement that, by its name and its numbers, is the average or the sum of the others."""
    for index, name in enumerate(names if len(names) > 2 and errors.all() else ()):
        joins_others = "+" in name and {part.strip() for part in name.split("+")} <= set(names)
        if joins_others or Heading.of(name).is_only(_AVERAGE):
            others, weights = np.delete(values, index), np.delete(errors, index) ** -2.0
            is_mean = abs(values[index] - np.average(others, weights=weights)) < 2 * errors[index]
            if is_mean or np.isclose(values[index], others.sum(), rtol=1e-3, atol=0):
                raise InputError(
                    f'"{name}" looks like the average or sum of the others, which would count twice. '
                    'If it is, put "# " before its name. If it is independent of them, rename it.'
                )

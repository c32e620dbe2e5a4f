"""From a source as it is written to its covariance and its parameters."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from pyhf_gvm.arrays import Array
from pyhf_gvm.errors import InputError, naming
from pyhf_gvm.files.matrices import square_matrix
from pyhf_gvm.linalg.factorisation import ROUNDING, Factorisation, factorise, standardised
from pyhf_gvm.linalg.known_structure import independent_variances, undocumented_rest
from pyhf_gvm.spec.parameters import Json

# Squares and products of such numbers still fit in a float.
_LARGEST = 1e60
_STATISTICAL = {"stat", "stats", "statistic", "statistics", "statistical"}
_BESIDE_STATISTICAL = {
    "data",
    "error",
    "errors",
    "err",
    "unc",
    "uncert",
    "uncertainty",
    "uncertainties",
    "sigma",
    "σ",
}
_FORMS = {
    "shifts": {"correlation", "relative", "structure"},
    "covariance": {"relative", "structure"},
    "total": {"documented"},
}


@dataclass(frozen=True, eq=False)
class Asymmetry:
    """A matrix whose triangles disagree."""

    entries: str
    """The worst of them, in words."""
    half_difference: Array
    """Add this to the covariance to read the upper triangle alone, subtract it for the lower."""


@dataclass(frozen=True, eq=False)
class Source:
    """A source's covariance. Its ε is kept apart, so that combinations can share all of this."""

    name: str
    group: str | None
    covariance: Array
    slots: tuple[str, ...]
    """What a list of ε runs over, and what parameters are named after: measurements, or controls."""
    signs: Array
    """Of the shifts, so that a positive parameter moves a measurement the way that was written."""
    controls: Factorisation | None = None
    """The parameters, if a structure gives them."""
    asymmetry: Asymmetry | None = None
    notes: tuple[str, ...] = ()

    @cached_property
    def parts(self) -> Factorisation:
        if self.controls is not None:
            return self.controls
        parts = factorise(self.covariance)
        return replace(parts, responses=parts.responses * self.signs[list(parts.pivots), None])

    @property
    def labels(self) -> list[str]:
        return [self.slots[pivot] for pivot in self.parts.pivots]

    @cached_property
    def is_uncorrelated(self) -> bool:
        return np.count_nonzero(self.covariance) == np.count_nonzero(np.diag(self.covariance))


def is_statistical(entry: Json) -> bool:
    """As the source says; or else, if it is plainly named so."""
    words = re.findall(r"[^\W_]+", entry["name"].casefold())
    own = [word for word in words if word not in _BESIDE_STATISTICAL]
    return bool(entry.get("statistical", len(own) == 1 and own[0] in _STATISTICAL))


def checked_numbers(given: Any, what: str, largest: float = _LARGEST) -> Array:
    """An array of finite numbers of a size that we can square."""
    try:
        numbers = np.array(given, dtype=float)
    except OverflowError:
        numbers = np.array(np.inf)
    if (wrong := ~(np.abs(numbers) <= largest)).any():
        place = " at position " + ", ".join(map(str, np.argwhere(wrong)[0] + 1)) if numbers.ndim else ""
        shown = f"{numbers[wrong][0]:g}".replace("nan", "NaN")
        raise InputError(f"{what} is {shown}{place}. Give a finite number, below {largest:g}.")
    return np.where(np.abs(numbers) < 1 / largest, 0.0, numbers)


def one_each(given: Sequence[Any], what: str, names: Sequence[str]) -> Array:
    """A number for each measurement."""
    if len(given) != len(names):
        raise InputError(
            f"it has {len(given)} {what}s for {len(names)} measurements. "
            "Give one each, 0 where it has no effect."
        )
    return checked_numbers(given, f"a {what}")


def read_source(
    entry: Json, names: tuple[str, ...], values: Array, documented: Array | None = None
) -> Source:
    """Check one entry of `sources`. `documented` is the covariance that a `total` already holds."""
    form = _form(entry)
    notes: tuple[str, ...] = ()
    signs = np.ones(len(names))
    if form == "shifts":
        shifts = one_each([symmetric_shift(shift) for shift in entry["shifts"]], "shift", names)
        written = _correlation(entry.get("correlation", 0), shifts, names)
        matrix = written * np.outer(shifts, shifts)
        signs = np.where(shifts < 0, -1.0, 1.0)
        if any(isinstance(shift, dict) and shift["up"] != -shift["down"] for shift in entry["shifts"]):
            notes = ("its asymmetric shifts are taken as (up − down)/2.",)
    else:
        matrix = written = _matrix(entry[form], form, names)
    widths, _ = standardised(matrix)
    if entry.get("relative", False):
        if widths.max() > 1:
            raise InputError(
                f"a relative shift is {widths.max():g}, more than the value itself. "
                f"For {widths.max():g}%, write {widths.max() / 100:g}; else give absolute shifts."
            )
        matrix = checked_numbers(matrix * np.outer(values, values), "the covariance", _LARGEST**2)
    covariance = (matrix + matrix.T) / 2
    asymmetry = _asymmetry(matrix, written, names)
    if documented is not None:
        covariance = undocumented_rest(covariance, documented)
    source = Source(entry["name"], entry.get("group"), covariance, names, signs, None, asymmetry, notes)
    return _with_structure(source, entry["structure"]) if "structure" in entry else source


def _form(entry: Json) -> str:
    forms = [form for form in _FORMS if form in entry]
    if len(forms) != 1:
        found = f"it has {' and '.join(forms)}" if forms else "it has no size"
        raise InputError(f'{found}. Give exactly one of "shifts", "covariance" and "total".')
    form = forms[0]
    if extra := entry.keys() & set().union(*_FORMS.values()) - _FORMS[form]:
        raise InputError(f'"{min(extra)}" does not go with "{form}". Remove one of them.')
    if form == "total" and "documented" not in entry:
        raise InputError('a "total" needs "documented": the names of the sources that it includes.')
    return form


def symmetric_shift(shift: Any) -> Any:
    """Half the distance between the two variations: the slope of the line through them."""
    if not isinstance(shift, dict):
        return shift
    up, down = checked_numbers([shift["up"], shift["down"]], "a shift")
    if up * down > 0:
        raise InputError(
            f"a shift has up {up:g} and down {down:g}, with the same sign. Give each its own sign, as in "
            "+0.5 and -0.3. If both really move the same way, choose one number yourself."
        )
    return (up - down) / 2


def _matrix(rows: Any, what: str, names: Sequence[str]) -> Array:
    if isinstance(rows, str):
        raise InputError(f'the {what} is the text "{rows}". Give a number or a matrix.')
    if len(rows) != len(names):
        raise InputError(f"the {what} has {len(rows)} rows for {len(names)} measurements. Give one each.")
    checked = [checked_numbers(row, f"row {n} of the {what}", _LARGEST**2) for n, row in enumerate(rows, 1)]
    return square_matrix(checked)


def _correlation(given: Any, shifts: Array, names: Sequence[str]) -> Array:
    if not isinstance(given, list | str):
        if not abs(given) <= 1:
            hint = f" For {given}%, write {given / 100:g}." if 2 < abs(given) <= 100 else ""
            raise InputError(f"the correlation is {given}, but must be from -1 to 1.{hint}")
        return np.where(np.eye(len(names), dtype=bool), 1.0, given)
    matrix = _matrix(given, "correlation", names)
    diagonal = np.diag(matrix)
    # Tables often leave the row of an unaffected measurement empty.
    if (wrong := (np.abs(diagonal - 1) > 1e-6) & ((diagonal != 0) | (shifts != 0))).any():
        hint = (
            "If it is in percent, divide it by 100."
            if diagonal.max() == 100
            else 'If it is a covariance, give it as "covariance", without shifts.'
        )
        index = wrong.argmax()
        raise InputError(
            f'the correlation has {diagonal[index]:g} on its diagonal at "{names[index]}", not 1. {hint}'
        )
    np.fill_diagonal(matrix, 1.0)
    if (wrong := np.abs(matrix) > 1 + ROUNDING).any():
        row, column = np.argwhere(wrong)[0]
        raise InputError(
            f'the correlation of "{names[row]}" and "{names[column]}" is {matrix[row, column]:g}, '
            "but must be from -1 to 1."
        )
    return matrix


def _asymmetry(matrix: Array, written: Array, names: Sequence[str]) -> Asymmetry | None:
    gaps = np.triu(matrix - matrix.T)
    widths = np.sqrt(np.diag(matrix))
    rows, columns = np.nonzero(np.abs(gaps) > ROUNDING * np.outer(widths, widths))
    if not len(rows):
        return None
    worst = np.argsort(-np.abs(gaps[rows, columns]))[:3]
    entries = [
        f'"{names[i]}" and "{names[j]}" have {written[i, j]:g} above the diagonal and {written[j, i]:g} below'
        for i, j in zip(rows[worst], columns[worst], strict=True)
    ]
    more = f"; and {len(rows) - 3} more" if len(rows) > 3 else ""
    return Asymmetry("; ".join(entries) + more, (gaps + gaps.T) / 2)


def _with_structure(source: Source, structure: Json) -> Source:
    """The source as independent control measurements with known responses."""
    rows = []
    for control, row in structure.items():
        with naming(f'control "{control}"'):
            rows.append(one_each(row, "response", source.slots))
    variances = independent_variances(source.covariance, np.array(rows), list(structure))
    used = np.flatnonzero(variances)
    responses = (np.sqrt(variances)[:, None] * rows)[used]
    none = responses[:0]
    parts = Factorisation(responses, tuple(used.tolist()), none, none, source.parts.lowest_eigenvalue)
    found = ", ".join(f"{control} {value:.4g}" for control, value in zip(structure, variances, strict=True))
    notes = (*source.notes, f"the structure gives the variances {found}.")
    return replace(source, covariance=parts.kept, slots=tuple(structure), controls=parts, notes=notes)

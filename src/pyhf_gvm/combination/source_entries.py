"""From a source as it is written to its parameters."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from pyhf_gvm.arrays import Array, Indices
from pyhf_gvm.combination.asymmetric import Rule, TwoSides
from pyhf_gvm.combination.shifts import LARGEST, Shifts, checked_numbers, one_each
from pyhf_gvm.combination.sources import Asymmetry, Source
from pyhf_gvm.errors import InputError, naming
from pyhf_gvm.files.matrices import square_matrix
from pyhf_gvm.linalg.factorisation import (
    RANK_THRESHOLD,
    ROUNDING,
    Factorisation,
    connected_blocks,
    factorise_blocks,
    standardised,
)
from pyhf_gvm.linalg.known_structure import independent_variances, undocumented_rest
from pyhf_gvm.spec.parameters import Json

_STATISTICAL = {"stat", "stats", "statistic", "statistics", "statistical"}
_BESIDE_STATISTICAL = {
    *("data", "da", "const", "uncor", "sigma", "σ"),
    *("error", "errors", "err", "unc", "uncert", "uncertainty", "uncertainties"),
}
_FORMS = {
    "shifts": {"correlation", "relative", "structure"},
    "covariance": {"relative", "structure"},
    "total": {"documented"},
}
_RELATIVE_TO = {"measured": "the measured values", "poisson": "√(measured × fitted)"}
_NOTES_ON_SIDES = {
    "barlow": "asymmetric errors have the likelihood of a variance that is linear in the true value.",
    "histosys": "asymmetric shifts are nuisance parameters that follow each side.",
    "pdg": "asymmetric errors follow PDG's rule if they are uncorrelated, and else count as (up − down)/2.",
    "mean": "asymmetric shifts are taken as (up − down)/2.",
}
_NO_INDICES = np.zeros(0, np.intp)


def is_statistical(entry: Json) -> bool:
    """As the source says; or else, if it is plainly named so."""
    words = re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", entry["name"]).casefold())
    own = [word for word in words if word not in _BESIDE_STATISTICAL]
    return bool(entry.get("statistical", len(own) == 1 and own[0] in _STATISTICAL))


def needs_matrix(entry: Json) -> bool:
    """Whether it is more than uncorrelated shifts, or fully correlated ones."""
    return "shifts" not in entry or "structure" in entry or entry.get("correlation", 0) not in (0, 1)


def read_source(
    entry: Json, names: tuple[str, ...], values: Array, documented: Array | None = None
) -> Source:
    """Check one entry of `sources`. `documented` is the covariance that a `total` already holds."""
    form = _form(entry)
    shifts_at = entry.get("shifts_at") or "fitted"
    is_relative = np.full(len(names), entry.get("relative", False))
    if form == "shifts":
        shifts = Shifts.of(entry["shifts"], names)
        source = _from_shifts(entry, shifts.symmetric, names)
        _require_fractions(np.abs(shifts.symmetric[is_relative & ~shifts.is_percentage]))
        is_relative |= shifts.is_percentage
    else:
        matrix = _matrix(entry[form], form, names)
        _require_fractions(standardised(matrix)[0][is_relative])
        source = _from_matrix(entry, matrix, matrix, names, documented)
    if _asks_for_private_parts(entry) and source.parts.rank and not source.has_private_parts:
        note = "its correlation is singular, so no measurement has a private part to make independent."
        source = replace(source, notes=(*source.notes, note))
    if "blocks" in entry:
        source = _with_blocks(source, entry["blocks"])
    if form == "shifts" and (shifts.up != -shifts.down).any():
        source = _with_sides(source, shifts, entry)
    is_relative = is_relative & (source.variances != 0)
    if is_relative.any():
        note = f"relative shifts are of {_RELATIVE_TO.get(shifts_at, 'the fitted values')}."
        source = replace(
            source, is_relative=is_relative, is_poisson=shifts_at == "poisson", notes=(*source.notes, note)
        )
        checked_numbers(source.at(values, values).variances, "the covariance", LARGEST**2)
    if "structure" in entry:
        source = _with_structure(source, entry["structure"], values)
    return source.absolute(values, values) if shifts_at == "measured" else source


def _asks_for_private_parts(entry: Json) -> bool:
    """Only by saying so outright. By default, just the uncorrelated blocks are independent."""
    return bool(entry.get("independent")) and "structure" not in entry


def _form(entry: Json) -> str:
    forms = [form for form in _FORMS if form in entry]
    if len(forms) != 1:
        found = f"it has {' and '.join(forms)}" if forms else "it has no size"
        raise InputError(f'{found}. Give exactly one of "shifts", "covariance" and "total".')
    form = forms[0]
    if extra := entry.keys() & (set().union(*_FORMS.values()) - _FORMS[form]):
        raise InputError(f'"{min(extra)}" does not go with "{form}". Remove one of them.')
    if form == "total" and "documented" not in entry:
        raise InputError('a "total" needs "documented": the names of the sources that it includes.')
    if "blocks" in entry and "structure" in entry:
        raise InputError('"blocks" does not go with "structure", whose controls are the blocks.')
    return form


def _require_fractions(sizes: Array) -> None:
    if (largest := sizes.max(initial=0)) > 1:
        raise InputError(
            f"a relative shift is {largest:g}, more than the value itself. "
            f"For {largest:g}%, write {largest / 100:g}; else give absolute shifts."
        )


def _from_shifts(entry: Json, shifts: Array, names: tuple[str, ...]) -> Source:
    if needs_matrix(entry):
        written = _correlation(entry.get("correlation", 0), shifts, names)
        source = _from_matrix(entry, written * np.outer(shifts, shifts), written, names, None)
        # A positive parameter moves a measurement the way that was written.
        responses = source.parts.responses * np.sign(shifts)[list(source.parts.pivots), None]
        lone_shifts = np.copysign(source.lone_shifts, shifts[source.lone])
        return replace(source, parts=replace(source.parts, responses=responses), lone_shifts=lone_shifts)
    moved = np.flatnonzero(shifts)
    none = np.zeros((0, len(names)))
    if entry.get("correlation", 0) and len(moved):
        lowest_eigenvalue = 1.0 if len(moved) == 1 else 0.0
        parts = Factorisation(shifts[None], (int(moved[0]),), none, none, lowest_eigenvalue)
        return Source(entry["name"], entry.get("group"), names, parts, _NO_INDICES, shifts[:0], moved[:1])
    parts = Factorisation(none, (), none, none, lowest_eigenvalue=1.0 if len(moved) else 0.0)
    return Source(entry["name"], entry.get("group"), names, parts, moved, shifts[moved], moved)


def _from_matrix(
    entry: Json, matrix: Array, written: Array, names: tuple[str, ...], documented: Array | None
) -> Source:
    covariance = (matrix + matrix.T) / 2
    if documented is not None:
        covariance = undocumented_rest(covariance, documented)
    widths, correlation = standardised(covariance)
    firsts = connected_blocks(np.abs(correlation) > ROUNDING)
    sizes = np.bincount(firsts, minlength=len(names))
    correlated: list[Indices] = [np.flatnonzero(firsts == first) for first in np.flatnonzero(sizes > 1)]
    own_shares = (sizes == 1).astype(float)
    for block in correlated if _asks_for_private_parts(entry) else ():
        lowest = np.linalg.eigvalsh(correlation[np.ix_(block, block)])[0]
        own_shares[block] = lowest if lowest > RANK_THRESHOLD else 0
    lone = np.flatnonzero(own_shares * widths)
    lone_shifts = widths[lone] * np.sqrt(own_shares[lone])
    parts = factorise_blocks(covariance - np.diag(own_shares * widths**2), correlated)
    if not widths.any() or (correlated and own_shares[np.concatenate(correlated)].all()):
        parts = replace(parts, lowest_eigenvalue=float(own_shares.min()) if widths.any() else 0.0)
    # A private part must not have the number of its block's shared one.
    is_private = sizes[firsts[lone]] > 1
    blocks = np.append(firsts[list(parts.pivots)], lone + len(names) * is_private)
    asymmetry = _asymmetry(matrix, written, names)
    return Source(
        entry["name"], entry.get("group"), names, parts, lone, lone_shifts, blocks, False, asymmetry
    )


def _with_blocks(source: Source, labels: Sequence[Any]) -> Source:
    """Measurements with one label share a scale, and so do any that the source correlates with them."""
    if len(labels) != len(source.slots):
        raise InputError(
            f'it has {len(labels)} "blocks" for {len(source.slots)} measurements. Give one each.'
        )
    numbers = np.unique([str(label) for label in labels], return_inverse=True)[1]
    touched = np.zeros((2 * len(labels), 2 * len(labels)), dtype=bool)
    rows, moved = source.responses.nonzero()
    own = source.blocks[rows]
    labelled = np.unique(numbers, return_index=True)[1][numbers[moved]]
    # Private parts, which are numbered after the measurements, join only each other.
    labelled += len(labels) * (own >= len(labels))
    touched[own, labelled] = touched[labelled, own] = True
    return replace(source, blocks=connected_blocks(touched)[source.blocks])


def _with_sides(source: Source, shifts: Shifts, entry: Json) -> Source:
    rule: Rule = "barlow" if is_statistical(entry) else "histosys"
    if entry.get("shifts_at") == "measured" or "structure" in entry:
        rule = "mean"
    elif entry.get("shifts_at") == "pdg":
        rule = "pdg"
    two_sides = TwoSides((shifts.up + shifts.down) / 2, rule)
    return replace(source, two_sides=two_sides, notes=(*source.notes, _NOTES_ON_SIDES[rule]))


def _matrix(rows: Any, what: str, names: Sequence[str]) -> Array:
    if isinstance(rows, str):
        raise InputError(f'the {what} is the text "{rows}". Give a number or a matrix.')
    if len(rows) != len(names):
        raise InputError(f"the {what} has {len(rows)} rows for {len(names)} measurements. Give one each.")
    checked = [checked_numbers(row, f"row {n} of the {what}", LARGEST**2) for n, row in enumerate(rows, 1)]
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
        row, column = np.argwhere(wrong)[0].tolist()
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


def _with_structure(source: Source, structure: Json, values: Array) -> Source:
    """The source as independent control measurements with known responses, at the measured values."""
    rows = []
    for control, row in structure.items():
        with naming(f'control "{control}"'):
            rows.append(one_each(row, "response", source.slots))
    variances = independent_variances(source.at(values, values).covariance, np.array(rows), list(structure))
    used = np.flatnonzero(variances)
    responses = (np.sqrt(variances)[:, None] * rows)[used]
    if source.is_relative is not None:
        responses /= np.where(source.is_relative & (values != 0), values, 1)
    none = responses[:0]
    found = ", ".join(f"{control} {value:.4g}" for control, value in zip(structure, variances, strict=True))
    return replace(
        source,
        slots=tuple(structure),
        parts=Factorisation(responses, tuple(used.tolist()), none, none, source.parts.lowest_eigenvalue),
        lone=_NO_INDICES,
        lone_shifts=np.zeros(0),
        blocks=used,
        has_controls=True,
        notes=(*source.notes, f"the structure gives the variances {found}."),
    )

"""Read Convino's text files: blocks in brackets, and the measurement that one file describes."""

import re
from collections.abc import Callable, Collection
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pyhf_gvm.arrays import Array
from pyhf_gvm.combination.inputs import MAX_MEASUREMENTS
from pyhf_gvm.combination.shifts import checked_numbers
from pyhf_gvm.errors import InputError, naming, near_misses
from pyhf_gvm.files.matrices import square_matrix
from pyhf_gvm.files.numbers import Notation
from pyhf_gvm.files.sheets import read_text
from pyhf_gvm.spec.validation import require_known, require_unique

MEASUREMENT_BLOCKS = ("hessian", "correlation matrix", "not fitted", "systematics", "estimates")
_SIZE = r"[0-9.,]+(?:[eE][-+]?[0-9]+)?"

Blocks = dict[str, list[str]]
"""The lines of each, without comments."""


def number(text: str) -> float:
    if "%" in text:
        raise InputError(f'"{text[:40]}" has a percent sign, but Convino\'s numbers are absolute.')
    return float(checked_numbers(Notation(".,").number(text), "a number"))


def read_blocks(path: Path, known: Collection[str], on_file: Callable[[Path], None]) -> Blocks:
    """Text between blocks is free."""
    blocks: Blocks = {}
    current = None
    for line in read_text(path).split("\n"):
        content = _uncommented(line).lower()
        if current and (included := re.fullmatch(r"\s*#!FILE\s*=\s*(\S.*?)\s*", line)):
            on_file(path.parent / included[1])
            with naming(included[1]):
                blocks[current] += filter(
                    None, map(_uncommented, read_text(path.parent / included[1]).split("\n"))
                )
        elif marker := re.fullmatch(r"\[\s*(end\s)?([\w\s]+)\]", content):
            name = " ".join(marker[2].split())
            if current != (name if marker[1] else None):
                raise InputError(
                    f"{content} comes where "
                    + (f"[end {current}] is due." if current else "no block is open.")
                )
            if name not in known:
                raise InputError(f"the block [{name}] is not supported.{near_misses(name, known)}")
            current = None if marker[1] else name
            blocks.setdefault(name, [])
        elif current and content:
            blocks[current].append(_uncommented(line))
    if current:
        raise InputError(f"[{current}] has no [end {current}]. Add one.")
    return blocks


def _uncommented(line: str) -> str:
    return line.partition("#")[0].strip()


def assignments(blocks: Blocks, name: str) -> list[tuple[str, str]]:
    pairs = []
    for line in blocks.get(name, ()):
        key, _, value = (part.strip() for part in line.rstrip("; ").partition("="))
        if not key or not value:
            raise InputError(f'[{name}]: "{line[:40]}" is not of the form name = value.')
        pairs.append((key, value))
    return pairs


def numbered(blocks: Blocks, name: str, count_key: str, *prefixes: str) -> list[list[str]]:
    """For each prefix, the values of prefix0, prefix1 and so on."""
    pairs = assignments(blocks, name)
    with naming(f"[{name}]"):
        require_unique("entries", (key for key, _ in pairs))
        stated = dict(pairs)
        if not re.fullmatch(r"[0-9]{1,4}", count := stated.pop(count_key, "")) or not int(count):
            raise InputError(f"{count_key} must be a whole number above 0.")
        keys = [[f"{prefix}{i}" for i in range(int(count))] for prefix in prefixes]
        if odd := stated.keys() ^ {key for own in keys for key in own}:
            raise InputError(
                f"{count_key} is {count}, but {min(odd)} is {'there' if min(odd) in stated else 'missing'}."
            )
    return [[stated[key] for key in own] for own in keys]


class Measurement(NamedTuple):
    """χ² = rᵀ statistical⁻¹ r + λᵀ constraints λ, with r = x + shifts λ − values. It has no prior on λ."""

    names: list[str]
    values: Array
    statistical: Array
    systematics: list[str]
    shifts: Array
    """(estimates, systematics)"""
    constraints: Array
    relative: set[str]


def read_measurement(path: Path, on_file: Callable[[Path], None]) -> Measurement:
    blocks = read_blocks(path, MEASUREMENT_BLOCKS, on_file)
    names, values = numbered(blocks, "estimates", "n_estimates", "name_", "value_")
    require_unique("estimates", names)
    with naming("[not fitted]"):
        external, shifts, errors = _not_fitted(blocks.get("not fitted", []), names)
    if kind := next((kind for kind in ("hessian", "correlation matrix") if blocks.get(kind)), None):
        with naming(f"[{kind}]"):
            fitted, statistical, fitted_shifts, constraints = _from_hessian(
                *_hessian(blocks[kind], kind), names
            )
    elif errors is None:
        raise InputError('it has no [hessian], no [correlation matrix], and no "stat" under [not fitted].')
    else:
        fitted = []
        statistical = np.diag(errors**2)
        fitted_shifts = shifts[:, :0]
        constraints = np.zeros((0, 0))
    systematics = fitted + external
    require_unique("systematics", systematics)
    kinds = dict(assignments(blocks, "systematics"))
    with naming("[systematics]"):
        require_known("systematic", kinds, systematics)
        if other := [name for name, kind in kinds.items() if kind.lower() not in ("absolute", "relative")]:
            raise InputError(
                f'"{other[0]}" is {kinds[other[0]]}, which is not supported. Use absolute or relative.'
            )
    with naming("[estimates]"):
        numbers = np.array(list(map(number, values)))
    relative = {name for name, kind in kinds.items() if kind.lower() == "relative"}
    all_shifts = np.hstack([fitted_shifts, shifts])
    padded = np.pad(constraints, (0, len(external)))
    return Measurement(names, numbers, statistical, systematics, all_shifts, padded, relative)


def _not_fitted(lines: list[str], names: list[str]) -> tuple[list[str], Array, Array | None]:
    """The systematics, their shifts, and the statistical errors if there are any."""
    header, *rows = [line.split() for line in lines] or [[]]
    if not rows:
        return [], np.zeros((len(names), 0)), None
    require_unique("rows", (row[0] for row in rows))
    require_unique("columns", header)
    by_name = {row[0]: row[1:] for row in rows}
    require_known("estimate", by_name, names)
    require_known("row for the estimate", names, by_name)
    table = np.zeros((len(names), len(header)))
    for place, name in enumerate(names):
        with naming(f'"{name}"'):
            if len(by_name[name]) != len(header):
                raise InputError(f"it has {len(by_name[name])} entries for {len(header)} columns.")
            table[place] = list(map(_shift, by_name[name]))
    is_stat = np.array(header) == "stat"
    return (
        [name for name in header if name != "stat"],
        table[:, ~is_stat],
        table[:, is_stat][:, 0] if is_stat.any() else None,
    )


def _shift(cell: str) -> float:
    """(+5-3) is the up and the down variation, and counts as the slope through them."""
    pair = re.fullmatch(rf"\(([-+]{_SIZE})([-+]{_SIZE})\)", cell.replace("−", "-"))
    return (number(pair[1]) - number(pair[2])) / 2 if pair else number(cell)


def _hessian(lines: list[str], kind: str) -> tuple[list[str], Array]:
    if len(lines) > MAX_MEASUREMENTS:
        raise InputError(f"it has more than {MAX_MEASUREMENTS:,} rows, the limit.")
    names, widths, rows = [], [], []
    for size, line in enumerate(lines, 1):
        name, *cells = line.replace("(", " ").replace(")", " ").split() or [""]
        with naming(f'"{name}"'):
            numbers = list(map(number, cells))
            if kind != "hessian" and numbers:
                widths.append(numbers.pop(0))
            if len(numbers) not in (size, len(lines)):
                raise InputError(f"it has {len(numbers)} entries, but row {size} of a triangle has {size}.")
        names.append(name)
        rows.append(numbers[:size])
    require_unique("rows", names)
    matrix = square_matrix(rows)
    if widths and (np.abs(matrix.diagonal() - 1).max() > 1e-6 or min(widths) <= 0):
        raise InputError("each row needs a positive constraint in brackets, and must end in 1.")
    try:
        np.linalg.cholesky(matrix)
    except np.linalg.LinAlgError:
        raise InputError("it is not positive definite. Check its entries, or give more digits.") from None
    return names, np.linalg.inv(matrix) / np.outer(widths, widths) if widths else matrix


def _from_hessian(rows: list[str], hessian: Array, names: list[str]) -> tuple[list[str], Array, Array, Array]:
    """Take the fit apart: the statistical covariance, the shifts, and what it adds to the unit priors."""
    require_known("row for the estimate", names, rows)
    own = list(map(rows.index, names))
    others = [place for place, name in enumerate(rows) if name not in names]
    statistical = np.linalg.inv(hessian[np.ix_(own, own)])
    mixed = hessian[np.ix_(own, others)]
    constraints = hessian[np.ix_(others, others)] - mixed.T @ statistical @ mixed - np.eye(len(others))
    return [rows[place] for place in others], statistical, -statistical @ mixed, constraints

"""From the terms that a file stores to the terms of the likelihood."""

from collections.abc import Iterable, Sequence
from itertools import compress
from typing import Any

import numpy as np

from pyhf_gvm.arrays import Array, Indices
from pyhf_gvm.errors import InputError, naming
from pyhf_gvm.likelihood.terms import Term
from pyhf_gvm.linalg.factorisation import ROUNDING
from pyhf_gvm.spec.parameters import Json, Parameters, ParameterSet

MAX_EPSILON = 2.0


def resolve_terms(stored: Sequence[Json], parameters: Parameters) -> tuple[Term, ...]:
    """Drop fixed components, and split independent terms into one for each component or block."""
    terms: list[Term] = []
    taken: dict[int, str] = {}
    positions = np.arange(len(parameters.owners))[:, None]
    for entry in stored:
        if owner := _lone_scalar(entry, parameters, taken):
            taken[owner.start] = entry["name"]
            terms.append(Term(entry["name"], positions[owner.start], None, float(entry["epsilon"])))
            continue
        with naming(f'term "{entry["name"]}"'):
            terms += _resolve(entry, parameters, taken)
    names: set[str] = set()
    for term in terms:
        if term.name in names:
            raise InputError(f'two terms are named "{term.name}". Rename one.')
        names.add(term.name)
    return tuple(terms)


def check_epsilon(epsilon: float) -> float:
    """The value, if it can be an error on an error."""
    if not 0 <= epsilon <= MAX_EPSILON:
        hint = f" For {epsilon:g}%, write {epsilon / 100:g}." if epsilon > MAX_EPSILON else ""
        raise InputError(f"epsilon is {epsilon:g}, but must be from 0 to {MAX_EPSILON:g}.{hint}")
    return float(epsilon)


def require_gaussian(owner: ParameterSet) -> None:
    """Only a Gaussian constraint has a width that can be uncertain or correlated."""
    if owner.constraint != "normal":
        cause = "has a Poisson constraint" if owner.constraint else "is free"
        raise InputError(
            f'"{owner.name}" is a {owner.kind}, which {cause}, so it has no Gaussian width '
            "to give an error or a correlation to."
        )


def _lone_scalar(entry: Json, parameters: Parameters, taken: dict[int, str]) -> ParameterSet | None:
    """The parameter of a term that only gives it a valid ε. Nearly all are such, so they get a short cut."""
    names = entry["parameters"]
    if len(entry) != 3 or len(names) != 1 or not 0 < entry.get("epsilon", 0) <= MAX_EPSILON:
        return None
    owner = parameters.sets.get(names[0])
    is_plain = owner and owner.is_scalar and owner.constraint == "normal" and not owner.fixed[0]
    return owner if owner and is_plain and owner.start not in taken else None


def _resolve(entry: Json, parameters: Parameters, taken: dict[int, str]) -> list[Term]:
    epsilon = check_epsilon(entry.get("epsilon", 0.0))
    members: list[int] = []
    floating: list[bool] = []
    for name in entry["parameters"]:
        found = parameters.indices(name)
        owner = parameters.owners[found[0]]
        require_gaussian(owner)
        if clash := taken.keys() & found:
            first = min(clash)
            raise InputError(
                f'"{parameters.labels[first]}" is already in term "{taken[first]}". '
                "A parameter can be in one term only, and once."
            )
        taken.update(dict.fromkeys(found, str(entry["name"])))
        members += found
        floating += [not owner.fixed[index - owner.start] for index in found]
    correlation = _correlation(entry.get("correlation", 0), len(members))
    indices = np.array(list(compress(members, floating)), dtype=np.intp)
    if entry.get("independent", False):
        if correlation is not None:
            raise InputError("independent scales need uncorrelated parameters. Drop one of the two settings.")
        labels = parameters.labels
        return [
            Term(labels[first] + (f" and {len(own) - 1} more" if len(own) > 1 else ""), own, None, epsilon)
            for first, own in _blocks(indices, parameters)
        ]
    if correlation is not None:
        correlation = correlation[np.ix_(floating, floating)] if len(indices) > 1 else None
    return [Term(entry["name"], indices, correlation, epsilon)] if len(indices) else []


def _blocks(indices: Indices, parameters: Parameters) -> Iterable[tuple[int, Indices]]:
    """The components that share a scale, though scales are independent: the first of them, and all."""
    blocks: dict[Any, list[int]] = {}
    for index in indices.tolist():
        owner = parameters.owners[index]
        key = index if owner.blocks is None else (owner.name, owner.blocks[index - owner.start])
        blocks.setdefault(key, []).append(index)
    if len(blocks) == len(indices):
        return zip(indices.tolist(), indices[:, None], strict=True)
    return ((members[0], np.array(members)) for members in blocks.values())


def _correlation(given: float | Sequence[Sequence[float]], size: int) -> Array | None:
    """The checked matrix, or None for the identity."""
    if isinstance(given, int | float):
        if given == 0:
            return None
        if not abs(given) <= 1:
            raise InputError(f"the correlation is {given}, but must be between -1 and 1.")
        matrix = np.where(np.eye(size, dtype=bool), 1.0, given)
    else:
        if len(given) != size or any(len(row) != size for row in given):
            raise InputError(f"the correlation must be {size} × {size}, with a row for each parameter.")
        matrix = np.array(given, dtype=float)
        if not np.allclose(np.diag(matrix), 1, rtol=0, atol=ROUNDING):
            raise InputError("the correlation's diagonal is not 1. Is it a covariance?")
        if not (np.abs(matrix) <= 1 + ROUNDING).all():
            raise InputError("the correlation has an entry outside -1 to 1.")
        if not np.allclose(matrix, matrix.T, rtol=0, atol=ROUNDING):
            row, column = np.unravel_index(np.abs(matrix - matrix.T).argmax(), matrix.shape)
            raise InputError(f"the correlation is not symmetric: see row {row + 1}, column {column + 1}.")
    if (smallest := np.linalg.eigvalsh(matrix)[0]) < ROUNDING:
        raise InputError(
            f"the correlation is not positive definite (an eigenvalue is {smallest:.2g}). "
            "To correlate parameters fully, give them the same name."
        )
    return None if np.count_nonzero(matrix) == size else matrix
